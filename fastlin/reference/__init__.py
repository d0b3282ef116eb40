"""What the compiled code computes, in plain NumPy, as the textbook writes it.

These functions are slow and check nothing. They import nothing else of fastlin, so that tests can compare
the two.
"""

from fastlin.reference._discriminant import (
    class_moments,
    fisher_directions,
    gaussian_log_joint,
    ledoit_wolf_covariance,
    ridge,
)

__all__ = [
    "class_moments",
    "fisher_directions",
    "gaussian_log_joint",
    "ledoit_wolf_covariance",
    "ridge",
]
