"""From batches of text to terms. Every rule about a word is here."""
