"""Closed forms and epoch drivers, and what is worked out from a fitted model."""
