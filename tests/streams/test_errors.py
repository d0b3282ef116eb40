"""An error carries its row in a field, so no other text in a message is ever rewritten."""

import pickle

import numpy as np
import pandas as pd
import pytest

import fastlin as fl
from tests.streams.support import Remote
from tests.support import classification


def test_a_column_name_that_looks_like_a_place_is_kept():
    batches = [(pd.DataFrame({"at row 1": values}), [0, 1]) for values in ([0.0, 1.0], [2.0, np.nan])]
    with pytest.raises(ValueError, match=r"column 'at row 1' \(first at row 3\)"):
        fl.GaussianNB().fit(fl.Dataset.from_batches(lambda: batches))


def test_the_error_of_a_users_function_is_kept():
    def transform(X):
        if X[0, 0]:
            raise ValueError("no key at row 5 of the lookup table")
        return X

    rows = fl.Dataset.from_batches(lambda: [(np.full((2, 1), k), [0, 1]) for k in (0.0, 1.0)])
    with pytest.raises(ValueError, match=r"^no key at row 5 of the lookup table$"):
        fl.GaussianNB().fit(rows.map(transform))


def test_a_located_error_survives_pickling():
    X, y = classification()
    X[107, 3] = np.nan
    with pytest.raises(ValueError, match="at row 7 of part 3") as caught:
        fl.GaussianNB().fit(Remote(X, y))
    caught.value.add_note("A note.")
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (copy.args, copy.row, copy.part, copy.__notes__) == (caught.value.args, 7, 3, ["A note."])
