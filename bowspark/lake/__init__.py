"""Files: where they are, how input is read, and what we write."""
