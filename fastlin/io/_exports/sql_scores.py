"""The parts of a score as SQL: a CASE where a part is small, and else a join to a table of constants.

An engine hashes or indexes such a table, so a row's cost does not grow with the number of levels.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from fastlin._tables.bases import lower_bound
from fastlin._tables.effects import Curve, Lookup, Part, Wave
from fastlin._tables.factors import FactorPlan
from fastlin._types import Floats
from fastlin.io._exports.sql_dialects import Dialect, exact_number, number
from fastlin.io._exports.tables import CellFormat, refusal, zone_offsets

_MOST_BRANCHES = 64
# Of one CASE in a search. SQLite's parser allows about 15 nested ones.
_FAN_OUT = 20
# A number's key where it is missing, since NULL would match nothing.
_NO_NUMBER = "1.7e308"


class Addend(NamedTuple):
    """An expression for each score, over the step ``p``; and any table that it needs, with its join."""

    scores: list[str]
    table: str = ""
    join: str = ""


class Addends:
    """``cells`` and then ``clocks`` gain the expressions for earlier steps to compute, with names."""

    def __init__(
        self, dialect: Dialect, formats: dict[str, CellFormat], cell: Callable[[str], str], prefix: str
    ) -> None:
        self._dialect, self._formats, self._cell, self._prefix = dialect, formats, cell, prefix
        self.cells: dict[str, str] = {}
        self.clocks: dict[str, str] = {}
        self.widest = self._n_tables = 0

    def of(self, part: Part) -> Addend:
        if isinstance(part, Curve):
            return self._curve(part)
        return self._wave(part) if isinstance(part, Wave) else self._lookup(part)

    def _number(self, column: str) -> str:
        format = self._formats[column]
        if format.has_unit:
            reason = (
                "its amounts have a unit or marks between thousands. Convert them to numbers, and fit again."
            )
            raise refusal("to_sql", column, reason)
        value = self._unless_marked(column, self._dialect.read(self._cell(column), format))
        return "p." + self.cells.setdefault(value, f"c{len(self.cells)}")

    def _unless_marked(self, column: str, value: str) -> str:
        """NULL where the cell is a marker of a gap."""
        if not (markers := ", ".join(map(self._dialect.string, self._formats[column].gap_labels))):
            return value
        text = f'CAST({self._cell(column)} AS TEXT) COLLATE "binary"'
        return f"CASE WHEN {text} NOT IN ({markers}) THEN {value} END"

    def _level(self, factor: FactorPlan) -> str:
        """A mark comes before the level, so that a gap can be the empty string."""
        column = factor["column"]
        text = self._dialect.level(column, self._cell(column), self._formats[column])
        for digit in range(10 * factor.get("by_stem", False)):
            text = f"replace({text}, '{digit}', '')"
        key = f"coalesce('=' || {self._unless_marked(column, text)}, '') COLLATE \"binary\""
        return "p." + self.cells.setdefault(key, f"c{len(self.cells)}")

    def _clock(self, column: str, zone: str | None) -> str:
        moment, (changes, offsets) = self._number(column), zone_offsets(zone)
        if not offsets.any():
            return moment
        local = f"{moment} + {_search(moment, changes, list(map(number, offsets.tolist())))}"
        return "p." + self.clocks.setdefault(local, f"t{len(self.clocks)}")

    def _wave(self, wave: Wave) -> Addend:
        turns = f"{self._clock(wave.column, wave.zone)} / {number(wave.period)}"
        angle = f"{number(2 * np.pi)} * ({turns} - floor({turns}))"
        pairs = zip(wave.sine.tolist(), wave.cosine.tolist(), strict=True)
        return Addend(
            [f"coalesce({number(a)} * sin({angle}) + {number(b)} * cos({angle}), 0e0)" for a, b in pairs]
        )

    def _curve(self, curve: Curve) -> Addend:
        x, (n_pieces, n_powers, n_scores) = self._number(curve.column), curve.coefficients.shape
        origins = list(map(exact_number, curve.origins.tolist()))

        def polynomial(origin: str, coefficients: Sequence[str]) -> str:
            t, total = f"(({x} - {origin}) / {number(curve.scale)})", coefficients[-1]
            for coefficient in coefficients[-2::-1]:
                total = f"({coefficient} + {t} * {total})"
            return total

        if n_pieces * n_scores <= max(_MOST_BRANCHES, 2 * n_scores):
            by_score = [
                [polynomial(origin, _without_zeros(own)) for origin, own in zip(origins, pieces, strict=True)]
                for pieces in curve.coefficients.transpose(2, 0, 1).tolist()
            ]
            addend = Addend([_search(x, curve.edges, pieces) for pieces in by_score])
        else:
            codes = list(map(str, range(n_pieces)))
            values = curve.coefficients.transpose(0, 2, 1).reshape(n_pieces, -1)
            rows = [[origin, *map(number, own)] for origin, own in zip(origins, values.tolist(), strict=True)]
            addend = self._joined([_search(x, curve.edges, codes)], [[code] for code in codes], rows)
            origin, *names = addend.scores
            starts = range(0, len(names), n_powers)
            addend = addend._replace(scores=[polynomial(origin, names[j : j + n_powers]) for j in starts])
        pairs = zip(curve.of_gap.tolist(), addend.scores, strict=True)
        return addend._replace(
            scores=[f"CASE WHEN {x} IS NULL THEN {number(gap)} ELSE {own} END" for gap, own in pairs]
        )

    def _lookup(self, lookup: Lookup) -> Addend:
        keys, spellings = zip(*map(self._key, lookup.factors), strict=True)
        spelt = [list(map(list.__getitem__, spellings, codes)) for codes in lookup.combinations.tolist()]
        rows = [list(map(number, own)) for own in lookup.values.tolist()]
        others = list(map(number, lookup.other.tolist()))
        if len(keys) > 1 or lookup.values.size > _MOST_BRANCHES:
            addend = self._joined(keys, spelt, rows)
            pairs = zip(addend.scores, others, strict=True)
            return addend._replace(scores=[f"coalesce({own}, {other})" for own, other in pairs])
        cases = [
            " ".join(f"WHEN {key} THEN {row[k]}" for (key,), row in zip(spelt, rows, strict=True))
            for k in range(len(others))
        ]
        return Addend(
            [f"CASE {keys[0]} {own} ELSE {other} END" for own, other in zip(cases, others, strict=True)]
        )

    def _key(self, factor: FactorPlan) -> tuple[str, list[str]]:
        """An expression that is never NULL, and its value for each code."""
        if "levels" in factor:
            return self._level(factor), [
                *(self._dialect.string("=" + level) for level in factor["levels"]),
                "''",
            ]
        if "edges" in factor:
            x, codes = self._number(factor["column"]), list(map(str, range(len(factor["edges"]) + 2)))
            return (
                f"CASE WHEN {x} IS NULL THEN {codes[-1]} ELSE {_search(x, factor['edges'], codes[:-1])} END",
                codes,
            )
        x = self._date_part(factor) if factor["part"] else self._number(factor["column"])
        return f"coalesce({x}, {_NO_NUMBER})", [*map(exact_number, factor["values"].tolist()), _NO_NUMBER]

    def _date_part(self, factor: FactorPlan) -> str:
        local = self._clock(factor["column"], factor["zone"])
        days = f"floor({local} / 86400e0)"
        own = {
            "date": days,
            "hour": f"floor(({local} - {days} * 86400e0) / 3600e0)",
            "weekday": f"{days} + 3e0 - 7e0 * floor(({days} + 3e0) / 7e0)",
        }
        return own.get(factor["part"]) or self._dialect.calendar(factor["part"], days)

    def _joined(self, keys: Sequence[str], spelt: list[list[str]], rows: list[list[str]]) -> Addend:
        """Its ``scores`` are the table's columns of values, which are NULL where no row matches."""
        self._n_tables += 1
        table, alias = f"{self._prefix}table{self._n_tables}", f"j{self._n_tables}"
        key_names, names = [f"k{j}" for j in range(len(keys))], [f"v{j}" for j in range(len(rows[0]))]
        self.widest = max(self.widest, len(keys) + len(names))
        lines = ",\n".join(f"  ({', '.join(key + row)})" for key, row in zip(spelt, rows, strict=True))
        matches = " AND ".join(f"{alias}.{name} = {key}" for name, key in zip(key_names, keys, strict=True))
        return Addend(
            [f"{alias}.{name}" for name in names],
            f"{table}({', '.join(key_names + names)}) {self._dialect.step} (VALUES\n{lines}\n)",
            f"LEFT JOIN {table} AS {alias} ON {matches}",
        )


def _without_zeros(coefficients: list[float]) -> list[str]:
    while len(coefficients) > 1 and not coefficients[-1]:
        coefficients = coefficients[:-1]
    return list(map(number, coefficients))


def _search(x: str, edges: Floats, results: list[str]) -> str:
    """The result for the piece that x lies in."""
    if len(results) == 1:
        return results[0]
    step, branches = -(-len(results) // _FAN_OUT), []
    for start in range(0, len(results), step):
        inner = _search(x, edges[start : start + step - 1], results[start : start + step])
        if start + step < len(results):
            bound, is_open = lower_bound(float(edges[start + step - 1]))
            branches.append(f"WHEN {x} {'<=' if is_open else '<'} {exact_number(bound)} THEN {inner}")
    return f"CASE {' '.join(branches)} ELSE {inner} END"
