"""Pictures of scores and of models. They need Matplotlib, which the ``plot`` extra installs.

Each function draws on ``ax``, or else on a new figure, and returns the axes.
"""

from fastlin.plot._curves import calibration, precision_recall, roc, thresholds
from fastlin.plot._effects import effect, effects
from fastlin.plot._matrix import confusion_matrix
from fastlin.plot._models import fisher_projection, training_progress
from fastlin.plot._paths import penalty_path
from fastlin.plot._reasons import reasons
from fastlin.plot._regions import decision_regions

__all__ = [
    "calibration",
    "confusion_matrix",
    "decision_regions",
    "effect",
    "effects",
    "fisher_projection",
    "penalty_path",
    "precision_recall",
    "reasons",
    "roc",
    "thresholds",
    "training_progress",
]
