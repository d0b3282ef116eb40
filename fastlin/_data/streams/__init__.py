"""Rows that come in parts."""
