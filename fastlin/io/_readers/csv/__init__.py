"""Delimited text as people saved it: bytes to UTF-8, to records, to cells, to typed columns."""
