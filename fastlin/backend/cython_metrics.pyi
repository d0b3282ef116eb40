"""Nothing for Python: Cython code cimports this module, as ``cython_metrics.pxd`` describes."""
