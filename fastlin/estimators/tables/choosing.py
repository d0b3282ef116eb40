"""Between ``TableClassifier`` and the search: an encoder's output as terms, and terms as its parameters."""

from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np

from fastlin._data.columns.numerals import least_common_count
from fastlin._search.bases import Curve
from fastlin._search.columns import read_candidates
from fastlin._search.crosses import CrossSearch, Limits
from fastlin._search.design import Design, Strengths, Term, lower_bounds
from fastlin._search.scores import Scores
from fastlin._search.search import search
from fastlin._tables.bases import basis_width
from fastlin._tables.crosses import factors_of
from fastlin._tables.ids import DISTINCT_PER_BUCKET
from fastlin._tables.matching import NamedColumns
from fastlin._types import Array, Floats, Input
from fastlin.estimators.tables.encoder import TableEncoder
from fastlin.estimators.tables.request import Request

# With fewer rows, a hold-out could tell nothing from noise.
_LEAST_ROWS = 64
# A row of TF-IDF has length 1, so each of its values is small and needs a large weight.
_TEXT_STRENGTH = 1 / 30
# Words to a row. With fewer, more rows may show that the values are levels after all.
_SURELY_TEXT = 3


class Choice(NamedTuple):
    """The L2 strength of each column, basis and cross; a cross's key is its factors."""

    strengths: Strengths
    n_cross_bins: int | None = None
    loss: float | None = None

    def encoder_parameters(self, plain: TableEncoder) -> dict[str, Any]:
        """Those that differ from the plain encoder's."""
        known = dict(_terms(plain, {}))
        added = [key for key in self.strengths if key not in known]
        curves = [key for key in added if isinstance(key, Curve)]
        crosses = [tuple(map(str, key)) for key in added if type(key) is tuple]
        parameters: dict[str, Any] = {}
        if crosses:
            parameters = {"crosses": [*(plain.crosses or ()), *crosses], "n_cross_bins": self.n_cross_bins}
        if curves:
            parameters["bases"] = {curve.column: curve.shape for curve in curves}
            parameters["n_bins"] = {curve.column: curve.n_bins for curve in curves}
        return parameters

    def model_parameters(
        self, encoder: TableEncoder, signs: dict[str, int], spreads: dict[str, float]
    ) -> dict[str, Any]:
        """C is that of the first number, or else of the first column.

        The encoder ignores weights, so numbers are penalised as if it had scaled them by ``spreads``.
        """
        terms = dict(_terms(encoder, signs))
        first = next((name for name, kind in encoder.kinds_.items() if kind == "number"), next(iter(terms)))
        given = {key[:2] if isinstance(key, Curve) else key: own for key, own in self.strengths.items()}
        unit = given.get(first, 1.0)
        factors = np.repeat([given.get(key, unit) / unit for key in terms], [t.width for t in terms.values()])
        for name, spread in spreads.items():
            if spread and "scale" in (plan := encoder.plans_[name]):
                factors[encoder._encoding().slices[name].start] *= (spread / plan["scale"]) ** 2
        parameters: dict[str, Any] = {
            "C": 1 / unit,
            "penalty_factor": None if (factors == 1).all() else factors,
        }
        if signs:
            by_column = np.concatenate([np.broadcast_to(term.signs, term.width) for term in terms.values()])
            parameters["bounds"] = lower_bounds(by_column), -lower_bounds(-by_column)
        return parameters


def _terms(encoder: TableEncoder, signs: dict[str, int]) -> Iterator[tuple[Hashable, Term]]:
    """In the order of the output columns. A basis lies between its number and that number's flag."""
    encoding = encoder._encoding()
    for name, plan in encoding.terms.items():
        width, sign = encoding.slices[name].stop - encoding.slices[name].start, signs.get(name, 0)
        if plan["method"] == "cross":
            yield factors_of(plan), Term(width, True)
        elif "basis" in plan:
            yield name, Term(1, signs=sign)
            yield (name, plan["basis"]["shape"]), Term(basis_width(plan["basis"]), signs=sign)
            yield (name, "missing"), Term(int(plan["flags_missing"]))
        else:
            is_one_hot = plan["method"] in ("one-hot", "hash")
            yield name, Term(width, is_one_hot, sign and sign * (np.arange(width) == 0))


def text_parameters(plain: TableEncoder, glance: Input) -> dict[str, Any]:
    """N-grams, if a few of the rows show text. Naming the columns spares all rows the inference."""
    seen = TableEncoder(plain.kinds, drop=plain.drop).fit(glance)
    texts = {name: seen.statistics_[name] for name, kind in seen.kinds_.items() if kind == "text"}
    if not (texts := {name: found for name, found in texts.items() if found["count"]}):
        return {}
    sure = [name for name, found in texts.items() if found["words"] >= _SURELY_TEXT * found["count"]]
    return {"kinds": {**(plain.kinds or {}), **dict.fromkeys(sure, "text")}, "word_ngrams": 2}


def choose(
    encoder: TableEncoder,
    frame: NamedColumns,
    encoded: Any,
    y: Array,
    weight: Floats,
    request: Request,
    n_rows: int,
) -> Choice:
    """On a sample of ``n_rows`` rows, as a frame and as the plain encoder's output. y holds codes."""
    terms = dict(_terms(encoder, request.signs))
    texts = [name for name, plan in encoder.plans_.items() if plan["method"] == "ngrams"]
    strengths: Strengths = {key: _TEXT_STRENGTH if key in texts else 1.0 for key in terms}
    n_scores = 1 if y.max() == 1 else int(y.max()) + 1
    holdout = request.hold_out(frame, y, encoded.size * n_scores)
    if len(y) < _LEAST_ROWS or not y.any():
        return Choice(strengths)
    # The search takes each row for one observation, whatever the weights' unit.
    unit = float(weight.mean())
    scores = Scores(holdout, y, weight / unit, np.empty((0, 0, n_scores)))
    numbers, observed = read_candidates(frame, encoder.plans_, encoder.statistics_, request.signs)
    forced, most = [key for key in terms if type(key) is tuple], DISTINCT_PER_BUCKET * encoder.n_buckets
    limits = Limits(least_common_count(len(y)), most, n_rows, forced, request.forbidden)
    crosses = CrossSearch(observed, len(y), limits)
    fit = search(Design(encoded, terms, scores), strengths, texts, numbers, crosses)
    loss = fit.scores.loss / float(holdout.is_held.sum(axis=0) @ scores.weight)
    return Choice({key: strength * unit for key, strength in fit.strengths.items()}, crosses.n_bins, loss)
