import os

# scikit-learn skips its array API check without this, which must be set before SciPy is imported.
os.environ.setdefault("SCIPY_ARRAY_API", "1")
