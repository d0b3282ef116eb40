"""The Cython extensions, built from ``src_ext/``."""
