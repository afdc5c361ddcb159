"""Several labels a row: each label has its own score, probability and threshold."""
