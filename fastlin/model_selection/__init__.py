"""Estimates of how well a classifier does on rows that it has not seen, with their spread."""

from fastlin.model_selection._estimates import Estimate, bootstrap, hold_out, k_fold

__all__ = ["Estimate", "bootstrap", "hold_out", "k_fold"]
