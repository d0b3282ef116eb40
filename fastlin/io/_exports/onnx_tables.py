"""An encoder and a linear model's scores as a part of an ONNX graph, with an input for each raw column."""

from typing import Any

import numpy as np

from fastlin._data.columns.times import DAY
from fastlin._data.schema import BOOLEAN, NUMBER
from fastlin._tables.clock import DATE_PARTS, date_part
from fastlin._tables.crosses import combined
from fastlin._tables.effects import Curve, Lookup, Wave
from fastlin._tables.factors import FactorPlan, level_codes, size
from fastlin.estimators.explanations.scorer import Scorer
from fastlin.estimators.tables.encoder import TableEncoder
from fastlin.io._exports.onnx_bayes import holds_exactly
from fastlin.io._exports.onnx_graph import Graph, Value
from fastlin.io._exports.tables import cell_formats, refusal, score_parts, zone_offsets

# The calendar repeats after 400 years.
_DAYS_PER_ERA = 146_097
_MONTH_STARTS = np.arange(400 * 12).astype("M8[M]").astype("M8[D]").astype(float)


class RawColumns:
    """The inputs are those that the scores of ``model`` need. Any model on that encoder needs the same."""

    def __init__(self, g: Graph, encoder: TableEncoder, missing: str, model: Any) -> None:
        self._g, self._encoder, self._missing, self._formats = g, encoder, missing, cell_formats(encoder)
        self._texts: dict[str, Value] = {}
        self._numbers: dict[str, Value] = {}
        self._scores: dict[int, Value] = {}
        self.scores(model)
        inputs = [*self._numbers.values(), *self._texts.values()]
        if not inputs:
            raise ValueError("This encoder has seen no value in any column, so there is nothing to export.")
        self.any_input = inputs[0]

    def scores(self, model: Any) -> Value:
        if id(model) not in self._scores:
            parts, constant = score_parts(Scorer.of_pair(self._encoder, model, "to_onnx"), "to_onnx")
            makers: dict[type, Any] = {Curve: self._curve, Wave: self._wave, Lookup: self._lookup}
            total = self._g("Identity", constant)
            for part in parts:
                total = self._g("Add", total, makers[type(part)](part))
            self._scores[id(model)] = total
        return self._scores[id(model)]

    def _number(self, name: str) -> Value:
        if name not in self._numbers:
            format = self._formats[name]
            if format.has_levels or name in self._texts:
                raise self._of_two_types(name)
            # float32 holds a moment only to two minutes.
            dtype = self._g.dtype if format.type in (NUMBER, BOOLEAN) else np.float64
            self._numbers[name] = self._g.cast(self._g.input(name, dtype))
        return self._numbers[name]

    def _text(self, name: str) -> Value:
        if name in self._numbers:
            raise self._of_two_types(name)
        if name not in self._texts:
            self._texts[name] = self._g.input(name, object)
        return self._texts[name]

    def _of_two_types(self, name: str) -> ValueError:
        reason = (
            "its strings are read both as numbers or dates and as levels, and an input has one type. Convert "
            "them, with gaps for any stray words, and fit again."
        )
        return refusal("to_onnx", name, reason)

    def _clock(self, name: str, zone: str | None) -> Value:
        g, x, (changes, offsets) = self._g, self._number(name), zone_offsets(zone)
        return g("Add", x, g("Gather", offsets, g.position(changes, x))) if offsets.any() else x

    def _unless_gap(self, x: Value, values: Value, of_gap: Any) -> Value:
        return self._g("Where", self._g("Unsqueeze", self._g("Equal", x, x), [1]), values, of_gap)

    def _curve(self, curve: Curve) -> Value:
        g, x = self._g, self._number(curve.column)
        piece = g.position(curve.edges, x)
        t = g("Unsqueeze", g("Div", g("Sub", x, g("Gather", curve.origins, piece)), curve.scale), [1])
        total, *lower = (g("Gather", own, piece) for own in curve.coefficients.swapaxes(0, 1)[::-1])
        for coefficient in lower:
            total = g("Add", coefficient, g("Mul", t, total))
        return self._unless_gap(x, total, curve.of_gap)

    def _wave(self, wave: Wave) -> Value:
        g, local = self._g, self._clock(wave.column, wave.zone)
        turns = g("Div", local, wave.period)
        angle = g("Unsqueeze", g("Mul", g("Sub", turns, g.floor(turns)), 2 * np.pi), [1])
        # As one shifted sine, since ONNX Runtime long had no cosine of float64.
        shifted = g("Sin", g("Add", angle, np.arctan2(wave.cosine, wave.sine)))
        return self._unless_gap(local, g("Mul", shifted, np.hypot(wave.sine, wave.cosine)), 0.0)

    def _lookup(self, lookup: Lookup) -> Value:
        g, sizes = self._g, [size(factor) + 2 for factor in lookup.factors]
        key, *others = map(self._codes, lookup.factors)
        for codes, radix in zip(others, sizes[1:], strict=True):
            key = g("Add", g("Mul", key, radix), codes)
        keys = combined(list(lookup.combinations.T), sizes).tolist()
        return g("Gather", np.vstack([lookup.values, lookup.other]), g.codes(key, keys, len(keys)))

    def _codes(self, factor: FactorPlan) -> Value:
        """A gap's is the factor's size, and an unseen value's is one more."""
        g, name, gap = self._g, factor["column"], size(factor)
        if "levels" in factor and (gap or name not in self._numbers):
            return self._level_codes(factor)
        x = self._date_part(factor) if factor["part"] in DATE_PARTS else self._number(name)
        if "edges" in factor:
            codes = g.position(factor["edges"], x)
        else:
            values = factor.get("values", np.empty(0))
            is_rounded = self._formats[name].type == NUMBER
            if is_rounded and not all(holds_exactly(g.dtype, value) for value in values.tolist()):
                raise refusal("to_onnx", name, "float32 cannot hold all its levels. Use dtype=np.float64.")
            codes = g.position(values, x)
            is_known = g("Equal", x, g("Gather", np.append(np.nan, values), codes))
            codes = g("Where", is_known, g("Sub", codes, 1), gap + 1)
        return g("Where", g("Equal", x, x), codes, gap)

    def _level_codes(self, factor: FactorPlan) -> Value:
        name, levels = factor["column"], factor["levels"]
        if factor.get("by_stem"):
            reason = "its levels are its values without their digits. Remove those yourself, and fit again."
            raise refusal("to_onnx", name, reason)
        if self._missing in levels:
            reason = f"its level {self._missing!r} would stand for a gap. Pass another string as missing=."
            raise refusal("to_onnx", name, reason)
        codes, format = level_codes(factor), self._formats[name]
        if format.was_trimmed:  # ONNX cannot trim, but the usual padding is one space after a comma.
            codes |= {" " + level: code for level, code in codes.items()}
        codes |= dict.fromkeys([self._missing, *format.gap_labels], len(levels))
        return self._g.look_up(self._text(name), codes, len(levels) + 1)

    def _date_part(self, factor: FactorPlan) -> Value:
        g, part, local = self._g, factor["part"], self._clock(factor["column"], factor["zone"])
        days = g.floor(g("Div", local, DAY))
        if part == "hour":
            return g.floor(g("Div", g("Sub", local, g("Mul", days, DAY)), 3600.0))
        if part == "date":
            return days
        if part == "weekday":
            return self._remainder(g("Add", days, 3.0), 7.0)
        days = self._remainder(days, float(_DAYS_PER_ERA))
        month = g.position(_MONTH_STARTS[1:], days)
        if part == "day":
            return g("Sub", days, g("Gather", _MONTH_STARTS - 1, month))
        # days - days is 0, but carries a gap through.
        return g("Add", g("Gather", date_part(part, _MONTH_STARTS * DAY), month), g("Sub", days, days))

    def _remainder(self, x: Value, divisor: float) -> Value:
        g = self._g
        return g("Sub", x, g("Mul", g.floor(g("Div", x, divisor)), divisor))
