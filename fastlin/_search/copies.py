"""Finds the rows that are copies of one observation, as after oversampling or a careless join.

Copies on both sides of a hold-out would reward a model for memorising them. But in a table of a few
categories, equal rows are separate observations, and holding them out together would hide every cross.
"""

import math
from typing import Any

import numpy as np
import scipy.sparse as sp

from fastlin._types import Array, Floats

# Fewer repeated rows cannot sway a choice.
_LEAST_SHARE = 0.005
# Equal rows are copies if independent columns would give fewer than this many such rows.
_MOST_EXPECTED = 0.1
# A measurement that no other row has counts as this share of one occurrence.
_LONE_VALUE = 1e-3
# Copies have one label. Equal rows are chance if theirs differ this often, as a share of any two rows' rate.
_MOST_DISAGREEMENT = 0.2


def observations(encoded: Any, y: Array) -> Array | None:
    """A code from 0 for each row, which its copies share; None if too few rows are copies."""
    n, keys = len(y), np.random.default_rng(0).standard_normal(encoded.shape[1])
    fingerprints = encoded @ keys if sp.issparse(encoded) else np.einsum("ij,j->i", encoded, keys)
    _, first, codes, counts = np.unique(fingerprints, True, True, True)
    if n - len(first) < _LEAST_SHARE * n:
        return None
    is_unlikely = _log_chances(sp.csr_array(encoded[first]), keys) < math.log(_MOST_EXPECTED / n)
    is_copied = (is_unlikely & (counts > 1))[codes]
    later = np.flatnonzero(is_copied & (first[codes] != np.arange(n)))
    by_chance = 1 - np.square(np.bincount(y) / n).sum()
    disagreements = np.count_nonzero(y[later] != y[first[codes[later]]])
    if len(later) < _LEAST_SHARE * n or disagreements > _MOST_DISAGREEMENT * by_chance * len(later):
        return None
    return np.unique(np.where(is_copied, first[codes], np.arange(n)), return_inverse=True)[1]


def _log_chances(rows: sp.csr_array, keys: Floats) -> Floats:
    """Of each of some distinct rows, if each of its values were drawn on its own from that column."""
    _, entry, counts = np.unique(keys[rows.indices] * rows.data, return_inverse=True, return_counts=True)
    occurrences = np.where((counts[entry] == 1) & (rows.data != 1), _LONE_VALUE, counts[entry])
    logarithms = np.log(occurrences / rows.shape[0])
    return sp.csr_array((logarithms, rows.indices, rows.indptr), rows.shape).sum(axis=1)
