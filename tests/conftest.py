import os

# scikit-learn skips its array API check without this, which must be set before SciPy is imported.
os.environ.setdefault("SCIPY_ARRAY_API", "1")
# The references' BLAS threads would spin against those of the other test processes.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# Small tests must reach the machine code, whatever the cache holds.
os.environ.setdefault("FASTLIN_INTERPRET", "0")
