"""Factorisations in NumPy and SciPy that know nothing of rows."""
