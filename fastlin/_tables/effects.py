"""What each column and cross adds to a linear model's scores, as a function of the raw cells.

A plan and its weights fold into a sum of three kinds of part: a `Curve`, a `Wave` and a `Lookup`.
Explanations, plots and exports read those, and know no plan. The last axis of every effect is the score.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fastlin._data.columns.times import DAY
from fastlin._tables.bases import DEGREE, Basis, basis_width, padded_knots, spline_values
from fastlin._tables.clock import CYCLES, YEAR, cycle_values, wall_clock
from fastlin._tables.crosses import CrossPlan
from fastlin._tables.encoding import Encoding
from fastlin._tables.factors import FactorPlan, number_codes, size
from fastlin._tables.frequencies import combination_counts, label_counts, number_counts
from fastlin._tables.ids import bucket_counts
from fastlin._tables.layout import width
from fastlin._tables.moments import ColumnSummary
from fastlin._tables.plans import ColumnPlan
from fastlin._types import Array, Floats

_PERIODS = {"year": YEAR, "day": DAY}
# A cubic's values at these four points give its coefficients.
_NODES = np.linspace(0, 1, DEGREE + 1)
_FROM_NODES = np.linalg.inv(np.vander(_NODES, increasing=True))


class Curve(NamedTuple):
    """A polynomial of t = (x - origin) / scale on each piece. An edge is the least x of the next piece."""

    column: str
    edges: Floats
    origins: Floats
    scale: float
    coefficients: Floats  # (pieces, rising powers, scores)
    of_gap: Floats

    def at(self, x: Floats) -> Floats:
        piece = self.edges.searchsorted(x, "right")
        t = (x - self.origins[piece]) / self.scale
        powers = t[:, None] ** np.arange(self.coefficients.shape[1])
        values = np.einsum("np,npk->nk", powers, self.coefficients[piece])
        return np.where(np.isnan(x)[:, None], self.of_gap, values)


class Wave(NamedTuple):
    """A sine and a cosine of the zone's clock, and 0 for a gap."""

    column: str
    zone: str | None
    period: float
    sine: Floats
    cosine: Floats

    def at(self, x: Floats) -> Floats:
        angle = 2 * np.pi * (wall_clock(x, self.zone) / self.period % 1)[:, None]
        return np.nan_to_num(np.sin(angle) * self.sine + np.cos(angle) * self.cosine)


class Lookup(NamedTuple):
    """A value for each listed combination of the factors' codes, and ``other`` for the rest.

    A gap's code is its factor's size. A factor with ``by_stem`` drops the digits of a cell first.
    """

    factors: list[FactorPlan]
    combinations: Array
    values: Floats
    other: Floats
    counts: Array  # of the fit's rows, for each combination

    def at(self, x: Floats) -> Floats:
        """For a lookup of one factor, where x is a number or a date. A number is none of its levels."""
        (factor,) = self.factors
        by_code = np.tile(self.other, (size(factor) + 2, 1))
        by_code[self.combinations[:, 0]] = self.values
        return by_code[size(factor) + (x == x) if "levels" in factor else number_codes(factor, x)]


Part = Curve | Wave | Lookup


class Effect(NamedTuple):
    """One term. ``typical`` is its mean over the fit's rows, and ``spread`` about its deviation there.

    A cycle is averaged over its period, and the typical text has no words. Text and hashed values have
    no parts, since only the encoder can read them.
    """

    kind: str  # "number", "date", "levels", "cross", "empty"; "text" or "hashed"
    parts: list[Part]
    typical: Floats
    spread: Floats


def term_effects(
    encoding: Encoding, statistics: dict[str, ColumnSummary], n_rows: int, W: Floats
) -> dict[str, Effect]:
    """``statistics`` has those of the columns and of the crosses."""
    makers = {"scale": _of_number, "one-hot": _of_levels, "hash": _of_hash, "cross": _of_cross}
    return {
        name: makers.get(plan["method"], _of_text)(
            name, plan, statistics[name], n_rows, W[:, encoding.slices[name]].T
        )
        for name, plan in encoding.terms.items()
    }


def _moments(values: Floats, counts: Array, other: Floats, n_rows: int) -> tuple[Floats, Floats]:
    """The mean and the deviation, where the rows that are not counted have the value ``other``."""
    values, shares = np.vstack([values, other]), np.append(counts, n_rows - counts.sum()) / n_rows
    mean = shares @ values
    return mean, np.sqrt(np.abs(shares @ (values - mean) ** 2))


def _lookup_moments(lookup: Lookup, n_rows: int) -> tuple[Floats, Floats]:
    return _moments(lookup.values, lookup.counts, lookup.other, n_rows)


def _of_text(name: str, plan: ColumnPlan, found: ColumnSummary, n_rows: int, w: Floats) -> Effect:
    """Also for a column that had no values."""
    zeros = np.zeros(w.shape[1])
    if plan["method"] == "ignore":
        return Effect("empty", [], zeros, zeros)
    # As if every word were as common as any other.
    per_row = 1 if plan["method"] == "ngrams" else found["words"] / n_rows
    return Effect("text", [], zeros, np.sqrt(per_row * (w**2).sum(axis=0) / max(len(w), 1)))


def _of_cross(name: str, plan: CrossPlan, found: ColumnSummary, n_rows: int, w: Floats) -> Effect:
    counts = combination_counts(plan, found)
    lookup = Lookup(plan["factors"], plan["combinations"], w, np.zeros(w.shape[1]), counts)
    return Effect("cross", [lookup], *_lookup_moments(lookup, n_rows))


def _pool_and_gap(plan: ColumnPlan, w: Floats) -> tuple[Floats, Floats]:
    pool = w[-1 - plan["flags_missing"]] if plan["pools"] else np.zeros(w.shape[1])
    return pool, w[-1] if plan["flags_missing"] else pool


def _of_hash(name: str, plan: ColumnPlan, found: ColumnSummary, n_rows: int, w: Floats) -> Effect:
    pool, gap = _pool_and_gap(plan, w)
    _, buckets, counts = bucket_counts(found)
    counts = counts[buckets.searchsorted(plan["buckets"])]
    values, counts = np.vstack([w[: len(counts)], gap]), np.append(counts, n_rows - found["count"])
    return Effect("hashed", [], *_moments(values, counts, pool, n_rows))


def _of_levels(name: str, plan: ColumnPlan, found: ColumnSummary, n_rows: int, w: Floats) -> Effect:
    (pool, gap), levels = _pool_and_gap(plan, w), plan["levels"]
    values = [w[: len(levels)], gap]
    if plan["reference"] is not None:
        levels = [*levels, plan["reference"]]
        values.insert(1, np.zeros_like(gap))
    factor = {"column": name, "part": None, "levels": levels, "by_stem": "by_stem" in plan}
    counts = np.append(label_counts(found, levels, factor["by_stem"]), n_rows - found["count"])
    lookup = Lookup([factor], np.arange(len(counts))[:, None], np.vstack(values), pool, counts)
    return Effect("levels", [lookup], *_lookup_moments(lookup, n_rows))


def _of_number(name: str, plan: ColumnPlan, found: ColumnSummary, n_rows: int, w: Floats) -> Effect:
    flag = w[-1] if plan["flags_missing"] else np.zeros(w.shape[1])
    curve, kind, others = _curve(name, plan, w), "date" if plan["clock"] else "number", []
    for cycle, lift in _cycles(name, plan, w[1:], found["count"]):
        curve = _raised(curve, lift)
        if isinstance(cycle, Wave):
            others.append(Effect(kind, [cycle], 0 * lift, np.hypot(cycle.sine, cycle.cosine) / np.sqrt(2)))
        else:
            others.append(Effect(kind, [cycle], *_lookup_moments(cycle, n_rows)))
    if "labels" in plan:
        stop = len(w) - plan["flags_missing"]
        own = np.vstack([w[stop - width(plan["labels"]) : stop], flag])
        flag, of_labels = _of_parsed(name, plan, found, n_rows, own)
        others.append(of_labels)
    curve = curve._replace(of_gap=curve.of_gap + flag)
    values, counts = number_counts(plan, found)
    effects = [Effect(kind, [curve], *_moments(curve.at(values), counts, curve.of_gap, n_rows)), *others]
    typical = np.sum([effect.typical for effect in effects], axis=0)
    spread = np.linalg.norm([effect.spread for effect in effects], axis=0)
    if effects[-1].kind == "hashed":
        return Effect("hashed", [], typical, spread)
    return Effect(kind, [part for effect in effects for part in effect.parts], typical, spread)


def _of_parsed(
    name: str, plan: ColumnPlan, found: ColumnSummary, n_rows: int, w: Floats
) -> tuple[Floats, Effect]:
    """For strings that spell numbers: what every cell adds that spells none, and what levels and gaps add."""
    labels, stray = plan["labels"] | {"flags_missing": True}, np.zeros(w.shape[1])
    if labels["method"] == "hash":
        return stray, _of_hash(name, labels, found, n_rows, w)
    if plan["kind"] != "category":  # Then a number has no level, not even the pooled one.
        stray, _ = _pool_and_gap(labels, w)
    return stray, _of_levels(name, labels, found, n_rows, w - stray)


def _cycles(name: str, plan: ColumnPlan, w: Floats, count: int) -> Iterator[tuple[Wave | Lookup, Floats]]:
    """Each with the constant that ``non_negative`` adds, by taking a wave v as (v + 1) / 2."""
    for cycle in plan["cycles"]:
        own, w = w[: len(CYCLES[cycle])].copy(), w[len(CYCLES[cycle]) :]
        own[:2] /= 1 + plan["non_negative"]
        lift = own[:2].sum(axis=0) * plan["non_negative"]
        if cycle != "week":
            yield Wave(name, plan["zone"], _PERIODS[cycle], *own), lift
            continue
        days: Array = np.arange(7)
        factor = {"column": name, "part": "weekday", "zone": plan["zone"], "values": days.astype(float)}
        # 5 January 1970 was a Monday.
        values = np.column_stack(cycle_values(cycle, (days + 4.0) * DAY)) @ own
        yield Lookup([factor], days[:, None], values, np.zeros_like(lift), np.full(7, count / 7)), lift


def _raised(curve: Curve, by: Floats) -> Curve:
    coefficients = curve.coefficients.copy()
    coefficients[:, 0] += by
    return curve._replace(coefficients=coefficients, of_gap=curve.of_gap + by)


def _curve(name: str, plan: ColumnPlan, w: Floats) -> Curve:
    """The number's own column and its basis. A gap counts as the fill of each."""
    shift, scale, basis = plan["shift"], plan["scale"], plan.get("basis")
    edges = np.union1d(basis["points"] if basis else [], [shift] * plan["non_negative"])
    starts = np.append(-np.inf, edges)
    origins = np.append(edges[0] if len(edges) else shift, edges)
    coefficients, of_gap = np.zeros((len(starts), 2, w.shape[1])), np.zeros(w.shape[1])
    if basis:
        pieces = _basis_pieces(basis, w[1 : 1 + basis_width(basis)], scale)
        coefficients = pieces[basis["points"].searchsorted(starts, "right")]
        (of_gap,) = Curve(name, edges, origins, scale, coefficients, of_gap).at(np.array([basis["fill"]]))
    is_live = starts >= (shift if plan["non_negative"] else -np.inf)
    coefficients[is_live, 0] += np.outer((origins[is_live] - shift) / scale, w[0])
    coefficients[is_live, 1] += w[0]
    return Curve(name, edges, origins, scale, coefficients, of_gap + (plan["fill"] - shift) / scale * w[0])


def _basis_pieces(basis: Basis, w: Floats, scale: float) -> Floats:
    """The polynomials before the first point and from each point on."""
    points, shape = basis["points"], basis["shape"]
    pieces = np.zeros((len(points) + 1, DEGREE + 1 if shape == "splines" else 2, w.shape[1]))
    lengths = np.diff(points)
    if shape == "bins":
        pieces[:, 0] = w
    elif shape == "steps":
        pieces[1:, 0] = w.cumsum(axis=0)
    elif shape == "ramps":
        pieces[2:, 0], pieces[1:-1, 1] = w.cumsum(axis=0), w * (scale / lengths)[:, None]
    else:
        pieces[0, 0], pieces[-1, 0], padded = w[0], w[-1], np.array(padded_knots(points.tolist()))
        for j, length in enumerate(lengths):
            splines = np.column_stack(spline_values(_NODES * length, j, padded - points[j]))
            units = (scale / length) ** np.arange(DEGREE + 1)
            pieces[j + 1] = units[:, None] * (_FROM_NODES @ splines @ w[j : j + DEGREE + 1])
    return pieces
