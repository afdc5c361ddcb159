"""One module for each format. Each gives a `Layout`, which reads the rows for any engine."""
