"""Rows that are in memory."""
