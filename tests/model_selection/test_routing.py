"""LogisticRegressionCV under scikit-learn's metadata routing."""

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import get_scorer, log_loss, make_scorer
from sklearn.model_selection import GroupKFold, KFold
from sklearn.pipeline import make_pipeline

from fastlin import LogisticRegressionCV
from tests.support import classification

X, y = classification()
weight, groups = 1.0 + np.arange(len(y)) % 5, np.arange(len(y)) % 7


def search(**options):
    return LogisticRegressionCV(Cs=[0.1, 1], use_legacy_attributes=False, **options)


def routing():
    return sklearn.config_context(enable_metadata_routing=True)


@pytest.mark.parametrize("cv", [GroupKFold(3), 3])
def test_groups_reach_the_folds_through_a_pipeline(cv):
    expected = search(cv=cv).fit(X, y, groups=groups).scores_
    with routing():
        model = search(cv=cv).set_fit_request(groups=True) if cv == 3 else search(cv=cv)
        make_pipeline(model).fit(X, y, groups=groups)
    assert_array_equal(model.scores_, expected)


def test_a_splitter_gets_what_it_requests():
    class ByTime(KFold):
        __metadata_request__split = {"time": True}

        def split(self, X, y=None, groups=None, time=None):
            yield np.flatnonzero(time < 4), np.flatnonzero(time >= 4)

    expected = search(cv=list(ByTime().split(X, time=groups))).fit(X, y).scores_
    with routing():
        assert_array_equal(search(cv=ByTime()).fit(X, y, time=groups).scores_, expected)


def test_a_scorer_gets_its_own_weights_for_the_rows_that_it_scores():
    train, test = np.arange(80), np.arange(80, len(y))
    with routing():
        scorer = make_scorer(log_loss, response_method="predict_proba").set_score_request(
            sample_weight="cost"
        )
        model = search(cv=[(train, test)], scoring=scorer, refit=False).fit(X, y, cost=weight)
        scored = model.score(X[test], y[test], cost=weight[test])
    expected = log_loss(y[test], model.predict_proba(X[test]), sample_weight=weight[test])
    assert_allclose([model.scores_.max(), scored], expected)


def test_weights_that_the_scorer_declines_weigh_only_the_fits():
    weighted = search(scoring=get_scorer("neg_log_loss")).fit(X, y, weight)
    with routing():
        model = search(scoring=get_scorer("neg_log_loss").set_score_request(sample_weight=False))
        model.fit(X, y, weight)
        with pytest.raises(TypeError, match="sample_weight"):
            model.score(X, y, weight)
    assert_array_equal(model.coefs_paths_, weighted.coefs_paths_)
    assert not np.allclose(model.scores_, weighted.scores_)


def test_a_keyword_that_nothing_takes_is_refused():
    with pytest.raises(ValueError, match="enable_metadata_routing"):
        search().fit(X, y, cost=weight)
    with routing(), pytest.raises(TypeError, match="cost"):
        search().fit(X, y, cost=weight)
