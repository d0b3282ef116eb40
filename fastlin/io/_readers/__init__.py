"""Data files as a `Dataset`: `scan` picks a reader, one for each format."""
