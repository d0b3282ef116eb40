"""scikit-learn as a second opinion: signatures, values, dtypes, warnings and refusals."""

import inspect
import itertools
import warnings

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.metrics
from numpy.testing import assert_allclose
from sklearn.calibration import calibration_curve
from sklearn.linear_model import LogisticRegression

import fastlin.metrics as M
from tests.support import needs_sklearn

THEIRS = {name: getattr(sklearn.metrics, name) for name in M.__all__ if hasattr(sklearn.metrics, name)}
THEIRS["calibration_curve"] = calibration_curve

rng = np.random.default_rng(0)
N = 40
two, three, cells = rng.integers(2, size=N), rng.integers(3, size=N), rng.integers(2, size=(N, 3))
words, zeros = np.array(["no", "yes", "zzz"]), np.zeros(N, int)
score, proba = rng.random(N).round(1), rng.dirichlet([1, 1, 1], N)
tied = rng.multinomial(4, [1 / 3] * 3, N) / 4
WEIGHTS = [None, rng.integers(4, size=N), rng.integers(1, 64, N) / 16]

LABELS = [
    (two, two[::-1]), (three, three[::-1]), (two, three), (words[two], words[two[::-1]]), (two, zeros),
    (zeros, zeros), (zeros + 1, zeros + 1), (2 * two - 1, 1 - 2 * two), (two > 0, two[::-1] > 0),
    (two[:, None], two[::-1] * 1.0), (cells, cells[::-1]), (cells, 0 * cells),
    (sp.csr_array(cells), cells[::-1]), (two, score), (two, cells), (words[two], two),
]  # fmt: skip
SCORES = [
    (two, score), (two, score.astype(np.float32)), (two, three), (2 * two - 1, score - 0.5), (two + 1, score),
    (words[two], score), (zeros, score), (zeros + 1, score), (two > 0, score[:, None]), (three, score),
]  # fmt: skip
MATRICES = [
    (three, proba),
    (three, tied),
    (words[three], proba),
    (two, proba),
    (two, np.c_[1 - score, score]),
]
MULTILABEL = [(cells, tied), (cells * [1, 0, 1], proba), (np.eye(3, dtype=int)[three], proba)]
AVERAGES = [None, "micro", "macro", "weighted", "samples"]
AVERAGED = {"average": [*AVERAGES, "binary"], "labels": [None, [2, 0]], "zero_division": ["warn", 1]}
CURVE = {"pos_label": [None, 0, "yes"], "drop_intermediate": [False, True]}

CASES = [
    ("accuracy_score", LABELS, {"normalize": [True, False]}),
    ("zero_one_loss", LABELS, {"normalize": [True, False]}),
    ("confusion_matrix", LABELS, {"labels": [None, [2, 0, 7], [9]],
                                  "normalize": [None, "true", "pred", "all"]}),
    ("multilabel_confusion_matrix", LABELS, {"labels": [None, [2, 0]], "samplewise": [False, True]}),
    ("balanced_accuracy_score", LABELS, {"adjusted": [False, True]}),
    ("matthews_corrcoef", LABELS, {}),
    ("hamming_loss", LABELS, {}),
    ("ndcg_score", MULTILABEL, {"k": [None, 2]}),
    ("label_ranking_average_precision_score", MULTILABEL, {}),
    ("cohen_kappa_score", LABELS, {"labels": [None, [2, 0, 1]], "weights": [None, "linear", "quadratic"]}),
    ("precision_recall_fscore_support", LABELS, AVERAGED | {"zero_division": ["warn", np.nan]}),
    ("jaccard_score", LABELS, AVERAGED),
    ("fbeta_score", LABELS[:6], {"beta": [0, 0.5, np.inf], "average": ["binary", "macro"]}),
    ("precision_score", LABELS, {"pos_label": [1, 0, "yes"]}),
    ("recall_score", LABELS, {"pos_label": [1, 0]}),
    ("f1_score", LABELS, {"zero_division": ["warn", 1.0]}),
    ("classification_report", LABELS[:4] + LABELS[8:11], {"labels": [None, [1, 0]],
                                                          "output_dict": [False, True]}),
    ("classification_report", LABELS[:2], {"target_names": [["a very long name", "b", "c"]], "digits": [4]}),
    ("precision_recall_curve", SCORES, CURVE),
    ("roc_curve", SCORES, CURVE),
    ("det_curve", SCORES[:-1], {"drop_intermediate": [False, True]}),
    ("det_curve", SCORES[5:6], {"pos_label": ["no", "yes"]}),
    ("confusion_matrix_at_thresholds", SCORES, {"pos_label": [None, 1]}),
    ("roc_auc_score", SCORES, {"max_fpr": [None, 0.05, 0.5, 1]}),
    ("roc_auc_score", MATRICES, {"multi_class": ["raise", "ovr", "ovo"], "average": AVERAGES}),
    ("roc_auc_score", MATRICES[3:4], {"multi_class": ["ovr", "ovo"], "labels": [[0, 1, 2], [2, 1, 0]],
                                      "average": ["macro", "weighted"]}),
    ("roc_auc_score", MULTILABEL, {"average": AVERAGES[:-1], "max_fpr": [None, 0.3]}),
    ("roc_auc_score", MULTILABEL[2:], {"average": ["samples"], "max_fpr": [None, 0.3]}),
    ("average_precision_score", SCORES, {"pos_label": [1, 0, "yes"]}),
    ("average_precision_score", MATRICES[:4] + MULTILABEL[:2], {"average": AVERAGES}),
    ("log_loss", SCORES + MATRICES + MULTILABEL, {"normalize": [True, False]}),
    ("log_loss", SCORES[:1] + SCORES[6:8] + MATRICES, {"labels": [[0, 1], [0, 1, 2], [2, 1, 0]]}),
    ("brier_score_loss", SCORES + MATRICES + MULTILABEL, {"scale_by_half": ["auto", True, False]}),
    ("brier_score_loss", SCORES, {"pos_label": [0, "yes"]}),
    ("hinge_loss", SCORES + MATRICES[:4], {"labels": [None, [0, 1, 2]]}),
    ("top_k_accuracy_score", SCORES + MATRICES[:4], {"k": [1, 2, 3], "normalize": [True, False]}),
    ("top_k_accuracy_score", MATRICES[3:4], {"labels": [[0, 1, 2], [0, 2, 1]]}),
    ("mean_squared_error", [(two, score), (proba, tied), (proba, score)],
     {"multioutput": ["uniform_average", "raw_values", [1, 2, 3]]}),
    ("calibration_curve", SCORES, {"n_bins": [1, 5, 10], "strategy": ["uniform", "quantile"]}),
    ("auc", [(np.sort(score), two), (np.sort(score)[::-1], three), (score, two), ([1], [1])], {}),
]  # fmt: skip


def outcome(function, data, options):
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        try:
            return function(*data, **options), bool(seen)
        except (ValueError, NotImplementedError):
            return "refused", None


def warns_needlessly(name, options):
    """scikit-learn warns about an inner 1 x 1 matrix, and about undefined samples that have no weight."""
    weightless = options.get("average") == "samples" and not np.all(options.get("sample_weight", 1))
    return weightless or name in ("matthews_corrcoef", "balanced_accuracy_score")


def assert_same(ours, theirs, rtol):
    if isinstance(theirs, dict):
        assert list(ours) == list(theirs)
        ours, theirs = tuple(ours.values()), tuple(theirs.values())
    if isinstance(theirs, tuple):
        assert isinstance(ours, tuple)
        for mine, expected in zip(ours, theirs, strict=True):
            assert_same(mine, expected, rtol)
    elif theirs is None or isinstance(theirs, str) or isinstance(ours, str):
        assert ours == theirs
    else:
        assert np.shape(ours) == np.shape(theirs)
        assert_allclose(ours, theirs, rtol=rtol, atol=1e-14)


@pytest.mark.parametrize(("name", "datasets", "grid"), CASES, ids=[case[0] for case in CASES])
@needs_sklearn(1, 9)  # Older versions lack some options, and refuse and warn of other things.
def test_same_outcome(name, datasets, grid):
    takes_weights = "sample_weight" in inspect.signature(THEIRS[name]).parameters
    answered = 0
    for (d, data), (i, values) in itertools.product(
        enumerate(datasets), enumerate(itertools.product(*grid.values()))
    ):
        # scikit-learn is slow, so large grids take the weights in turn.
        turns = WEIGHTS if np.prod([len(v) for v in grid.values()]) <= 4 else [WEIGHTS[(d + i + i // 3) % 3]]
        for weight in turns if takes_weights else [None]:
            options = dict(zip(grid, values, strict=True)) | (
                {} if weight is None else {"sample_weight": weight}
            )
            if isinstance(options.get("labels"), list) and np.asarray(data[0]).dtype.kind == "U":
                options["labels"] = words[np.minimum(options["labels"], 2)][
                    : 2 if name != "hinge_loss" else 3
                ]
            ours, theirs = outcome(getattr(M, name), data, options), outcome(THEIRS[name], data, options)
            try:
                single = getattr(data[1], "dtype", None) == np.float32
                assert_same(ours[0], theirs[0], 1e-6 if single else 1e-12)
                assert ours[1] == theirs[1] or (not ours[1] and warns_needlessly(name, options))
            except AssertionError as error:
                error.add_note(f"data set {d}, {options}")
                raise
            answered += theirs[1] is not None
    assert answered


@pytest.mark.parametrize("name", THEIRS)
@needs_sklearn(1, 9)
def test_same_signature(name):
    def parameters(function):
        return [(p.name, p.kind, repr(p.default)) for p in inspect.signature(function).parameters.values()]

    expected = parameters(THEIRS[name])
    # scikit-learn 1.10 warns that these defaults will change, and then uses them.
    meant = {"average": "None", "n_bins": "5", "strategy": "'uniform'"}
    expected = [(n, kind, meant.get(n, d) if d == "'warn'" else d) for n, kind, d in expected]
    assert parameters(getattr(M, name)) == expected


@pytest.mark.parametrize("weight", WEIGHTS)
@needs_sklearn(1, 9)
def test_same_dtypes(weight):
    ours, theirs = (
        f(three, two, sample_weight=weight) for f in (M.confusion_matrix, THEIRS["confusion_matrix"])
    )
    assert ours.dtype == theirs.dtype
    for name in "precision_recall_curve", "roc_curve", "confusion_matrix_at_thresholds":
        ours, theirs = (
            f(two, score.astype("f4"), sample_weight=weight) for f in (getattr(M, name), THEIRS[name])
        )
        # Beside float32 scores scikit-learn 1.10 counts in float32, which is inexact above 2^24.
        assert [a.dtype for a in ours] == [np.float64] * (len(theirs) - 1) + [theirs[-1].dtype]


@pytest.mark.parametrize(
    ("name", "y", "options"),
    [
        ("f1_score", words[two], {"pos_label": "no"}),
        ("jaccard_score", three, {"average": "macro"}),
        ("matthews_corrcoef", three, {}),
        ("cohen_kappa_score", three, {}),
        ("balanced_accuracy_score", three, {}),
        ("roc_auc_score", words[two], {"response_method": "decision_function"}),
        ("roc_auc_score", three, {"response_method": "predict_proba", "multi_class": "ovo"}),
        ("average_precision_score", two, {"response_method": "predict_proba", "pos_label": 0}),
        ("log_loss", words[three], {"response_method": "predict_proba", "greater_is_better": False}),
        ("brier_score_loss", two, {"response_method": "predict_proba"}),
        ("hinge_loss", three, {"response_method": "decision_function"}),
        ("top_k_accuracy_score", three, {"response_method": "predict_proba"}),
    ],
)
@pytest.mark.filterwarnings("ignore:'C' was deprecated:FutureWarning")
def test_make_scorer(name, y, options):
    model = LogisticRegression(C=100).fit(tied, y)
    ours, theirs = (sklearn.metrics.make_scorer(f, **options) for f in (getattr(M, name), THEIRS[name]))
    assert ours(
        model, tied, y, sample_weight=WEIGHTS[2] if "multi_class" not in options else None
    ) == pytest.approx(
        theirs(model, tied, y, sample_weight=WEIGHTS[2] if "multi_class" not in options else None)
    )


def test_log_loss_accepts_the_old_name_with_a_warning():
    with pytest.warns(FutureWarning, match="y_proba"):
        assert M.log_loss(three, y_pred=proba) == M.log_loss(three, proba)
