"""An encoder's output columns as the search's terms, and the chosen terms as parameters."""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from fastlin._search.bases import BasisKey
from fastlin._search.design import Term, relevance_factors, sign_bounds
from fastlin._tables.bases import basis_width
from fastlin._tables.clock import CYCLES
from fastlin._tables.crosses import factors_of
from fastlin._tables.layout import width
from fastlin._tables.plans import ColumnPlan
from fastlin._types import Floats
from fastlin.estimators.tables.encoder import TableEncoder

# A row of TF-IDF has length 1, so each of its values is small and needs a large weight.
_TEXT_STRENGTH = 1 / 30


class ExtraKey(NamedTuple):
    """The key of a further output of a number or a date: a cycle, its stray words, or its flag of gaps."""

    column: str
    part: str


def terms_of(encoder: TableEncoder, signs: Mapping[str, int]) -> dict[Hashable, Term]:
    """In the order of the output. A column's key is its name, and a cross's is a tuple of its factors."""
    terms: dict[Hashable, Term] = {}
    for name, plan in encoder._encoding().terms.items():
        if plan["method"] == "scale":
            terms.update(_of_number(name, plan, encoder.n_bins, signs.get(name, 0)))
        elif plan["method"] == "cross":
            terms[factors_of(plan)] = Term(width(plan), is_one_hot=True)
        else:
            terms[name] = Term(width(plan), plan["method"] in ("one-hot", "hash"), plan["method"] == "ngrams")
    return terms


def _of_number(name: str, plan: ColumnPlan, n_bins: Any, sign: int) -> Iterator[tuple[Hashable, Term]]:
    yield name, Term(1, sign=sign)
    for cycle in plan["cycles"]:
        yield ExtraKey(name, cycle), Term(len(CYCLES[cycle]))
    if "basis" in plan:
        yield (
            BasisKey(name, plan["basis"]["shape"], n_bins[name]),
            Term(basis_width(plan["basis"]), sign=sign),
        )
    if "labels" in plan:
        yield ExtraKey(name, "labels"), Term(width(plan["labels"]), is_one_hot=True)
    if plan["flags_missing"]:
        yield ExtraKey(name, "missing"), Term(1)


def first_strengths(terms: Mapping[Hashable, Term]) -> dict[Hashable, float]:
    return {key: _TEXT_STRENGTH if term.is_text else 1.0 for key, term in terms.items()}


class Choice(NamedTuple):
    """What the search found: each term's L2 strength, and the texts that are penalised by relevance."""

    strengths: dict[Hashable, float]
    by_relevance: tuple[Hashable, ...] = ()
    n_cross_bins: int | None = None
    loss: float | None = None

    def encoder_parameters(self, plain: TableEncoder) -> dict[str, Any]:
        """Those that differ from the plain encoder's."""
        known, parameters = terms_of(plain, {}), dict[str, Any]()
        added = [key for key in self.strengths if key not in known]
        if crosses := [tuple(map(str, key)) for key in added if type(key) is tuple]:
            parameters = {"crosses": [*(plain.crosses or ()), *crosses], "n_cross_bins": self.n_cross_bins}
        if curves := [key for key in added if isinstance(key, BasisKey)]:
            parameters["bases"] = {curve.column: curve.shape for curve in curves}
            parameters["n_bins"] = {curve.column: curve.n_bins for curve in curves}
        return parameters

    def model_parameters(
        self,
        encoder: TableEncoder,
        signs: Mapping[str, int],
        spreads: Mapping[str, float],
        counts: Floats | None,
    ) -> dict[str, Any]:
        """C is that of most columns. ``counts`` has each class's rows that have each output column.

        The encoder ignores weights, so numbers are penalised as if it had scaled them by ``spreads``.
        """
        terms, slices = terms_of(encoder, signs), encoder._encoding().slices
        unit = Counter(own for key, own in self.strengths.items() if type(key) is str).most_common(1)[0][0]
        widths = [term.width for term in terms.values()]
        factors = np.repeat([self.strengths.get(key, unit) / unit for key in terms], widths)
        for name, plan in encoder.plans_.items():
            if spreads.get(name) and "scale" in plan:
                factors[slices[name].start] *= (spreads[name] / plan["scale"]) ** 2
            if name in self.by_relevance and counts is not None:
                factors[slices[name]] *= relevance_factors(counts[:, slices[name]])
        parameters: dict[str, Any] = {"C": 1 / unit} | (
            {} if (factors == 1).all() else {"penalty_factor": factors}
        )
        if signs:
            by_column = np.repeat([term.sign for term in terms.values()], widths)
            parameters["bounds"] = sign_bounds(by_column)
        return parameters
