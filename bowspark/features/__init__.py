"""From terms to counts, a vocabulary and weighted vectors."""
