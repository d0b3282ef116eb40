"""Dask collections as parts."""
