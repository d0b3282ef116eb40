"""Metrics for classifiers: scikit-learn's, and tools to choose thresholds and weigh evidence."""

from fastlin._runtime.sources import set_module as _set_module
from fastlin.metrics._agreement import (
    accuracy_score,
    balanced_accuracy_score,
    cohen_kappa_score,
    confusion_matrix,
    error_rate,
    matthews_corrcoef,
    multilabel_confusion_matrix,
    zero_one_loss,
)
from fastlin.metrics._areas import average_precision_score, roc_auc_score
from fastlin.metrics._calibration import calibration_curve, calibration_error
from fastlin.metrics._curves import (
    auc,
    break_even_point,
    confusion_matrix_at_thresholds,
    det_curve,
    precision_recall_curve,
    roc_curve,
)
from fastlin.metrics._gains import GainsTable, gains_table
from fastlin.metrics._groups import GroupScores, scores_by_group
from fastlin.metrics._intervals import (
    AucComparison,
    ErrorComparison,
    Interval,
    delong_test,
    mcnemar_test,
    wilson_interval,
)
from fastlin.metrics._label_ranking import (
    hamming_loss,
    label_ranking_average_precision_score,
    ndcg_score,
    precision_at_k_score,
)
from fastlin.metrics._losses import (
    brier_score_loss,
    hinge_loss,
    log_loss,
    mean_squared_error,
    top_k_accuracy_score,
)
from fastlin.metrics._precision_recall import (
    f1_score,
    fbeta_score,
    jaccard_score,
    precision_recall_fscore_support,
    precision_score,
    recall_score,
)
from fastlin.metrics._ranking import OperatingPoint, Ranking
from fastlin.metrics._report import classification_report
from fastlin.metrics._sketch import RankingSketch
from fastlin.metrics._streams import ConfusionMatrix

__all__ = [
    "AucComparison",
    "ConfusionMatrix",
    "ErrorComparison",
    "GainsTable",
    "GroupScores",
    "Interval",
    "OperatingPoint",
    "Ranking",
    "RankingSketch",
    "accuracy_score",
    "auc",
    "average_precision_score",
    "balanced_accuracy_score",
    "break_even_point",
    "brier_score_loss",
    "calibration_curve",
    "calibration_error",
    "classification_report",
    "cohen_kappa_score",
    "confusion_matrix",
    "confusion_matrix_at_thresholds",
    "delong_test",
    "det_curve",
    "error_rate",
    "f1_score",
    "fbeta_score",
    "gains_table",
    "hamming_loss",
    "label_ranking_average_precision_score",
    "ndcg_score",
    "precision_at_k_score",
    "hinge_loss",
    "jaccard_score",
    "log_loss",
    "matthews_corrcoef",
    "mcnemar_test",
    "mean_squared_error",
    "multilabel_confusion_matrix",
    "precision_recall_curve",
    "precision_recall_fscore_support",
    "precision_score",
    "recall_score",
    "roc_auc_score",
    "roc_curve",
    "scores_by_group",
    "top_k_accuracy_score",
    "wilson_interval",
    "zero_one_loss",
]

# Pickles must name the classes, and a function that a model holds as its scoring, by the public path.
for _name in __all__:
    if isinstance(_value := globals()[_name], type):
        _set_module(_value, __name__)
    else:
        _value.__module__ = __name__
