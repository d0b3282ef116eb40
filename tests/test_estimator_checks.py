"""scikit-learn's own contract, for every estimator that fastlin exports."""

import warnings

import pytest
import sklearn
from sklearn.base import BaseEstimator
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

import fastlin
from tests.support import SKLEARN

# What a meta-estimator wraps, by its name.
INNER = {
    "OneVsRestClassifier": "LogisticRegression",
    "OneVsOneClassifier": "LogisticRegression",
    "EMClassifier": "GaussianNB",
}

_STEP_BY_STEP = "a weight scales one step, while a repeated row takes several: the iterates differ"
_SINGULAR = "a class in the check's table has a singular covariance, which needs reg_param"
_WEIGHT_CHECKS = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
_NEGATIVE_COUNTS = {"check_class_weight_classifiers": "it fits on negative values, which cannot be counts"}
EXPECTED_FAILURES = {
    **dict.fromkeys(["CategoricalNB", "ComplementNB", "MultinomialNB"], _NEGATIVE_COUNTS),
    "QuadraticDiscriminantAnalysis": dict.fromkeys(
        [*_WEIGHT_CHECKS, "check_sample_weights_shape", "check_sample_weights_not_overwritten"],
        _SINGULAR,
    ),
    "LogisticRegressionCV": {"check_sparsify_coefficients": "3 rows of each class cannot fill 5 folds"},
    "Perceptron": dict.fromkeys(_WEIGHT_CHECKS, _STEP_BY_STEP),
    "SGDClassifier": dict.fromkeys(_WEIGHT_CHECKS, _STEP_BY_STEP),
}
if sklearn.__version__ == "1.6.0":
    _OWN_FAULT = {"check_positive_only_tag_during_fit": "the check subtracts floats from integers in place"}
    EXPECTED_FAILURES["CategoricalNB"] = _NEGATIVE_COUNTS | _OWN_FAULT
    _DENSE_ONLY = {_WEIGHT_CHECKS[1]: "the check ignores the tag that refuses sparse input"}
    EXPECTED_FAILURES |= dict.fromkeys(["NaiveBayes", "TableClassifier"], _DENSE_ONLY)
if SKLEARN < (1, 8):  # Later versions gave these checks more rows.
    EXPECTED_FAILURES["QuadraticDiscriminantAnalysis"] |= dict.fromkeys(
        ["check_dtype_object", "check_n_features_in_after_fitting"], _SINGULAR
    )


def exported_estimators():
    for name in fastlin.__all__:
        value = getattr(fastlin, name)
        if isinstance(value, type) and issubclass(value, BaseEstimator):
            yield value(getattr(fastlin, INNER[name])()) if name in INNER else value()


ESTIMATORS = list(exported_estimators())


@parametrize_with_checks(
    ESTIMATORS, expected_failed_checks=lambda model: EXPECTED_FAILURES.get(type(model).__name__, {})
)
def test_scikit_learn_contract(estimator, check):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # The checks fit tiny, separable tables.
        check(estimator)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda model: type(model).__name__)
def test_column_names_are_kept_and_checked(estimator):
    if isinstance(estimator, fastlin.TableEncoder | fastlin.TableClassifier):
        pytest.skip("it takes its columns by name, in any order")
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)
