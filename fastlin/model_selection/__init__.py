"""Estimates of how well a classifier does on rows that it has not seen, and paths of penalties."""

from fastlin.model_selection._estimates import Estimate, bootstrap, hold_out, k_fold
from fastlin.model_selection._path import PenaltyPath, penalty_path

__all__ = ["Estimate", "PenaltyPath", "bootstrap", "hold_out", "k_fold", "penalty_path"]
