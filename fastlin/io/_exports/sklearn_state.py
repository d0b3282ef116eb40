"""What a counterpart needs beyond the public attributes, family by family.

``*_out`` completes scikit-learn's copy of our model, and ``*_in`` our copy of theirs. scikit-learn has no
public way to set a fitted state, so a few of its private attributes are named here and in
``sklearn_versions``, and nowhere else.
"""

import warnings
from collections.abc import Callable
from copy import deepcopy
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import LabelBinarizer

from fastlin._kernels.jit import filters_lock
from fastlin._linalg.covariance import Covariance
from fastlin._models.evidence import Evidence, GaussianSum, category_evidence, linear_evidence
from fastlin._models.gaussians import IMPOSSIBLE, ClassShapes, class_offsets, separating_axes
from fastlin._models.online import Progress
from fastlin._runtime.warn import warn
from fastlin._stats.counts import CategoryCounts, FeatureCounts
from fastlin._stats.moments import ColumnMoments
from fastlin.estimators.generative.absent import MissingStatistic
from fastlin.estimators.generative.gaussian_nb import LEAST_RELATIVE_VARIANCE, overall_moments
from fastlin.estimators.multiclass.constant import ConstantPredictor

Completion = Callable[[Any, Any], None]

# One library has these, and the other lacks or derives them.
_NOT_COPIED = {"estimators_", "label_binarizer_", "loss_curve_", "mistakes_", "multilabel_", "zero_based_"}
_NO_ROW_COUNT = (
    "This model came from scikit-learn, which does not keep how many rows it saw, so partial_fit and merge "
    "cannot add to it. Call fit on all the rows."
)
_NO_COVARIANCE = (
    "This model came from scikit-learn without the covariance that it predicts with, so it has no density. "
    "Fit it there with solver='eigen', or here."
)


def copy_attributes(model: Any, twin: Any, convert: Callable[[Any], Any], inward: bool) -> None:
    # In scikit-learn, only ridge says which solver ran.
    not_copied = _NOT_COPIED if hasattr(model, "alpha") else {*_NOT_COPIED, "solver_"}
    for name, value in vars(model).items():
        if name.endswith("_") and not name.startswith("_") and name not in not_copied:
            if inward:
                setattr(twin, name, deepcopy(value) if name == "classes_" else _widened(value))
            else:  # Some versions have a read-only property of this name.
                vars(twin)[name] = deepcopy(value)
    if hasattr(model, "_sklearn_output_config"):  # What set_output chose.
        twin._sklearn_output_config = deepcopy(model._sklearn_output_config)
    if hasattr(model, "estimators_"):
        twin.estimators_ = type(model.estimators_)(
            _constant(inner, model) if type(inner).__name__.endswith("ConstantPredictor") else convert(inner)
            for inner in model.estimators_
        )


def _widened(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_widened, value))
    return value.astype(np.float64) if getattr(value, "dtype", None) == np.float32 else deepcopy(value)


def nothing(model: Any, twin: Any) -> None:
    """The public attributes are the whole model."""


def ridge_out(ours: Any, theirs: Any) -> None:
    # Given each label only once, the binarizer would take many classes for a regression target.
    example = ours.classes_.repeat(3)
    if ours._label_form_ is not None:
        example = np.eye(len(ours.classes_), dtype=int)
    theirs._label_binarizer = LabelBinarizer(pos_label=1, neg_label=-1).fit(example)
    theirs._label_binarizer.sparse_input_ = sp.issparse(ours._label_form_)


def ridge_in(theirs: Any, ours: Any) -> None:
    _require_two_classes(theirs)
    binarizer = theirs._label_binarizer
    ours.classes_ = binarizer.classes_.copy()  # Older versions keep them only here.
    if binarizer.y_type_.startswith("multilabel"):
        ours._label_form_ = sp.csr_matrix((0, 0)) if binarizer.sparse_input_ else np.empty((0, 0))


def online_out(ours: Any, theirs: Any) -> None:
    W, b = ours._hyperplanes()
    if not sp.issparse(ours.coef_):
        theirs.coef_ = W.copy()  # scikit-learn's partial_fit needs C order.
    if theirs.average:
        last = getattr(ours, "_progress_", None) or Progress(W, b)
        has_begun = getattr(theirs, "t_", 1.0) > theirs.average
        theirs._standard_coef, theirs._standard_intercept = last.weights.copy(), last.biases.copy()
        theirs._average_coef, theirs._average_intercept = np.multiply(W, has_begun, order="C"), b * has_begun


def online_in(theirs: Any, ours: Any) -> None:
    ours._progress_ = None
    if theirs.average and hasattr(theirs, "_standard_coef"):
        W, b = ours._hyperplanes()
        count = max(float(theirs.t_ - theirs.average), 0.0)
        ours._progress_ = Progress(
            np.array(theirs._standard_coef, np.float64).reshape(W.shape),
            np.array(theirs._standard_intercept, np.float64),
            float(theirs.t_),
            (W * count, b * count, np.full(len(b), count)),
        )


def counts_out(ours: Any, theirs: Any) -> None:
    if ours._evidence_.zeros is not None:
        raise ValueError(
            f"With alpha=0 this {type(ours).__name__} has probabilities of exactly 0, from which "
            "scikit-learn's would predict NaN. Fit it with a small alpha, such as 1e-10."
        )


def counts_in(theirs: Any, ours: Any) -> None:
    K = len(ours.classes_)
    statistic: CategoryCounts | FeatureCounts
    if hasattr(ours, "category_count_"):
        statistic = CategoryCounts(K, np.array([table.shape[1] for table in ours.category_count_], np.int64))
        statistic.counts[:] = np.hstack(ours.category_count_)
    else:
        is_binary, threshold = hasattr(ours, "binarize"), getattr(ours, "binarize", None)
        statistic = FeatureCounts(K, ours.n_features_in_, is_binary, threshold)
        statistic.counts[:] = ours.feature_count_
    statistic.weight[:] = ours.class_count_
    fitted = ours._solved(statistic, ours.classes_, None)
    given, derived = np.hstack(ours.feature_log_prob_), np.hstack(fitted["feature_log_prob_"])
    defined = np.isfinite(given)
    if given.shape != derived.shape or not np.allclose(given[defined], derived[defined], 1e-9, 1e-12):
        raise ValueError(
            f"The feature_log_prob_ of this {type(ours).__name__} does not follow from its counts and "
            "parameters, so one of them was changed after the fit. Undo that, or fit it again."
        )
    if defined.all():  # Predict from their very bits, as a model that is saved and loaded will.
        logged = fitted["feature_log_prob_"] = ours.feature_log_prob_
        if isinstance(statistic, CategoryCounts):
            fitted["_evidence_"] = category_evidence(np.hstack(logged), fitted["n_categories_"])
        else:
            fitted["_evidence_"] = linear_evidence(logged, fitted.get("_log_absent_"), statistic.threshold)
    vars(ours).update(fitted, class_log_prior_=ours.class_log_prior_)


def gaussian_out(ours: Any, theirs: Any) -> None:
    theirs.class_prior_ = ours.class_prior_ * np.isfinite(ours._log_prior())
    # scikit-learn cannot divide by a variance of 0. A column that we ignore gets 1 in every class, which has
    # no effect.
    scale = ours._evidence_.log_product.scale
    for k, j in np.argwhere(ours.var_ == 0):
        theirs.var_[k, j] = 0.5 / scale[k, j] ** 2 if scale[k, j] else 1.0


def gaussian_in(theirs: Any, ours: Any) -> None:
    moments = ours._statistic_ = ColumnMoments(*ours.theta_.shape)
    moments.weight[:], moments.mean[:] = ours.class_count_, ours.theta_
    moments.scatter[:] = np.maximum(ours.var_ - ours.epsilon_, 0) * moments.weight[:, None]
    variance = np.where(ours.var_ > 0, ours.var_, LEAST_RELATIVE_VARIANCE * overall_moments(moments)[1])
    ours._evidence_ = Evidence(GaussianSum(moments.mean.copy(), variance))


def lda_out(ours: Any, theirs: Any) -> None:
    ours._require_model()
    theirs._max_components = theirs._n_features_out = ours._n_features_out


def lda_in(theirs: Any, ours: Any) -> None:
    _require_two_classes(theirs)
    shares, most = ours.priors_ / ours.priors_.sum(), theirs._max_components
    ours.intercept_ = ours.intercept_.clip(IMPOSSIBLE, -IMPOSSIBLE)
    ours._shares_, ours._statistic_ = shares, MissingStatistic(_NO_ROW_COUNT, shares, ours.means_)
    ours.xbar_ = getattr(ours, "xbar_", shares @ ours.means_)
    # Its "svd" solver predicts from the rows' own shares, but stores a covariance that follows the priors.
    if hasattr(ours, "covariance_") and (ours.solver != "svd" or ours.priors is None):
        ours._shape_ = Covariance.of(ours.covariance_ / _stored_over_used(ours), ours.tol)
    else:
        ours._shape_ = MissingStatistic(_NO_COVARIANCE, shares, ours.means_)
    if not hasattr(ours, "scalings_"):  # Its "lsqr" solver does not project.
        whitened = ours._shape_.whiten(class_offsets(shares, ours.means_)[1])
        axes, variances = separating_axes(whitened, shares, ours.tol)
        ours.scalings_ = ours._shape_.weights(axes).T
        ours.explained_variance_ratio_ = (variances / (variances.sum() or 1.0))[:most]
    W = ours.scalings_.T[:most].copy()
    ours._projection_ = (W, np.zeros(len(W)) if ours.solver == "eigen" else -(W @ ours.xbar_))


def _stored_over_used(lda: Any) -> float:
    """Older versions of "svd" store a scatter over n, and predict with it over n - K, as the axes show."""
    if lda.solver != "svd" or not lda.scalings_.size:
        return 1.0
    return float(lda.scalings_[:, 0] @ lda.covariance_ @ lda.scalings_[:, 0])


def qda_out(ours: Any, theirs: Any) -> None:
    """scikit-learn predicts from the axes, which collinear columns or far-apart units leave inexact."""
    ours._require_model()
    shapes, (K, d) = ours._shapes_, ours.means_.shape
    theirs.priors_ = ours._shares_.copy()
    for k, whitening in enumerate(shapes.whitening.reshape(d, K, -1).swapaxes(0, 1)):
        variances = np.where(ours.scalings_[k] > 0, ours.scalings_[k], 1.0)
        excess = shapes.log_determinants[k] - np.log(variances).sum()
        turned = shapes.colouring[k] @ ours.rotations_[k] / np.sqrt(variances)
        is_exact = np.allclose(turned.T @ turned, np.eye(len(turned)), 0, 1e-11) and abs(excess) < 1e-10
        if len(variances) < d or not is_exact:
            variances[-1] *= np.exp(excess)
            turn = np.linalg.svd(shapes.colouring[k], full_matrices=False)[0]
            theirs.rotations_[k], theirs.scalings_[k] = whitening @ turn * np.sqrt(variances), variances


def qda_in(theirs: Any, ours: Any) -> None:
    axes, deviations = np.array(ours.rotations_), np.sqrt(ours.scalings_)[:, None, :]
    ours._shares_ = ours.priors_.astype(np.float64)
    ours._statistic_ = MissingStatistic(_NO_ROW_COUNT, ours._shares_, ours.means_)
    ours._centre_, offsets = class_offsets(ours._shares_ / ours._shares_.sum(), ours.means_)
    ours._whitened_means_ = np.einsum("kj,kjr->kr", offsets, axes / deviations)
    ours._shapes_ = ClassShapes(
        np.hstack(axes / deviations),
        (axes * deviations).swapaxes(1, 2).copy(),
        np.log(ours.scalings_).sum(axis=1),
    )


def rest_out(ours: Any, theirs: Any) -> None:
    theirs.label_binarizer_ = ours.label_binarizer_
    _warn_of_moved_threshold(ours)


def rest_in(theirs: Any, ours: Any) -> None:
    _require_two_classes(theirs)
    ours.multilabel_ = theirs.multilabel_
    ours._sparse_labels_ = theirs.multilabel_ and bool(theirs.label_binarizer_.sparse_input_)
    for inner in ours.estimators_:  # After partial_fit, only they have the names.
        if hasattr(inner, "feature_names_in_"):
            ours.feature_names_in_ = inner.feature_names_in_
    _warn_of_moved_threshold(ours)


def pairs_out(ours: Any, theirs: Any) -> None:
    """scikit-learn's wrapper checks the columns' names itself, and hands its models plain arrays."""
    for inner in theirs.estimators_:
        vars(_first_step(inner)).pop("feature_names_in_", None)


def pairs_in(theirs: Any, ours: Any) -> None:
    for inner in ours.estimators_:
        if hasattr(ours, "feature_names_in_") and hasattr(inner, "n_features_in_"):
            _first_step(inner).feature_names_in_ = ours.feature_names_in_


def _first_step(model: Any) -> Any:
    return _first_step(model[0]) if isinstance(model, Pipeline) and hasattr(model[0], "fit") else model


def _constant(stand_in: Any, wrapper: Any) -> Any:
    """The other library's stand-in for the model of a label that every row has, or none."""
    if not isinstance(stand_in, ConstantPredictor):
        return ConstantPredictor(int(stand_in.y_[0]))
    from sklearn.dummy import DummyClassifier
    from sklearn.multiclass import OneVsRestClassifier

    # Its class is private, but a fit of constant labels makes one.
    with filters_lock, warnings.catch_warnings(action="ignore", category=UserWarning):
        theirs = OneVsRestClassifier(DummyClassifier()).fit([[0], [0]], [[0, 1], [0, 1]])
    made = theirs.estimators_[stand_in.answer]
    vars(made).pop("n_features_in_", None)
    if hasattr(wrapper, "feature_names_in_"):
        made.feature_names_in_ = wrapper.feature_names_in_.copy()
    return made


def _warn_of_moved_threshold(ours: Any) -> None:
    if isinstance(ours.estimators_[0], ConstantPredictor) and hasattr(ours.estimator, "decision_function"):
        warn(
            "The first label of this OneVsRestClassifier is constant. scikit-learn then gives a row a label "
            "where its score exceeds 0.5, and fastlin where it exceeds 0, so predict can differ."
        )


def _require_two_classes(theirs: Any) -> None:
    if len(theirs.classes_) < 2:
        raise ValueError(f"This {type(theirs).__name__} has only one class; fastlin's needs at least 2.")
