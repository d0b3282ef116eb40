"""How SQLite and DuckDB spell constants, and read a cell as text, as a number or as seconds."""

import math
from fractions import Fraction
from itertools import count

from fastlin._data.columns.numerals import GREATEST, NUMERAL
from fastlin._data.columns.times import ISO
from fastlin._data.schema import BOOLEAN, DATETIME, DURATION, TIME, ZONED
from fastlin.io._exports.tables import CellFormat

# DuckDB's read_csv makes a BOOLEAN column of these, in any case.
_WORDS_FOR_BOOLS = {"true": ("true", "t", "yes"), "false": ("false", "f", "no")}


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def number(x: float) -> str:
    """With an exponent, without which DuckDB would compute in decimals."""
    text = repr(x + 0.0)
    return "NULL" if x != x else text if "e" in text else text + "e0"


def exact_number(x: float) -> str:
    """For a comparison. SQLite may misread a numeral that is nearly halfway between two floats."""
    is_safe = abs(Fraction(repr(x)) - Fraction(x)) <= math.ulp(x) * 0.45
    return number(x) if is_safe else f"{x:.17e}"


class Dialect:
    character: str
    greatest: str
    # What keeps an engine from copying a step's expressions into each place that uses them.
    step: str
    most_columns = math.inf

    def string(self, text: str) -> str:
        if "\0" not in text:
            return "'" + text.replace("'", "''") + "'"
        # NUL would end the statement.
        mark = next(chr(code) for code in count(0xE000) if chr(code) not in text)
        return f"replace({self.string(text.replace(chr(0), mark))}, '{mark}', {self.character}(0))"

    def read(self, cell: str, format: CellFormat) -> str:
        """NULL for a gap, and for a string that spells no number."""
        if format.type == BOOLEAN:
            cases = "WHEN 'true' THEN 1e0 WHEN 'false' THEN 0e0"
            return f"CASE lower(trim(CAST({cell} AS TEXT))) {cases} ELSE {self._number(cell)} END"
        if format.type in (DATETIME, ZONED, TIME, DURATION):
            return self._seconds(cell, format)
        if not format.is_in_strings:
            return self._number(cell)
        value = self._numeral(cell)
        return f"CASE WHEN abs({value}) <= {number(GREATEST)} THEN {value} END"

    def level(self, name: str, cell: str, format: CellFormat) -> str:
        """The cell as the fit would have spelt it."""
        text = f"CAST({cell} AS TEXT)"
        return f"trim({text}, ' ')" if format.was_trimmed else text

    def calendar(self, part: str, days: str) -> str:
        """The "month" or "day" of a count of days from 1970."""
        raise NotImplementedError

    def _number(self, cell: str) -> str:
        raise NotImplementedError

    def _numeral(self, cell: str) -> str:
        return self._number(cell)

    def _seconds(self, cell: str, format: CellFormat) -> str:
        raise NotImplementedError


class SQLite(Dialect):
    character, greatest, step, most_columns = "char", "max", "AS MATERIALIZED", 2_000

    def calendar(self, part: str, days: str) -> str:
        return f"CAST(strftime('%{part[0]}', {days} * 86400, 'unixepoch') AS REAL)"

    def _number(self, cell: str) -> str:
        # A cast alone would read any word as 0. The comparison converts a string only if it is a numeral.
        return f"CASE WHEN CAST({cell} AS NUMERIC) = {cell} THEN CAST({cell} AS REAL) END"

    def _seconds(self, cell: str, format: CellFormat) -> str:
        if format.type == DURATION:
            return self._number(cell)
        text = f"('1970-01-01 ' || trim({cell}))" if format.type == TIME else f"trim({cell})"
        # SQLite rounds to milliseconds, so the seconds are read apart; and it wants a zone as +05:30.
        zone = f"replace(ltrim(substr({text}, 17), ':.0123456789 '), ':', '')"
        offset = f"substr({zone}, 1, 3) || ':' || substr({zone} || '00', 4, 2)"
        zone = f"CASE WHEN length({zone}) > 1 THEN {offset} ELSE {zone} END"
        minutes = f"strftime('%s', substr({text}, 1, 16) || {zone})"
        rest = f"CASE substr({text}, 17, 1) WHEN ':' THEN CAST(substr({text}, 18) AS REAL) ELSE 0e0 END"
        # It would also take 'now', a numeral or 30 February for a date.
        day = f"substr({text}, 1, 10)"
        return f"CASE WHEN date({day}, '+0 days') = {day} THEN {minutes} + {rest} END"


class DuckDB(Dialect):
    character, greatest, step = "chr", "greatest", "AS"

    def level(self, name: str, cell: str, format: CellFormat) -> str:
        text, cases = super().level(name, cell, format), ""
        for truth, words in _WORDS_FOR_BOOLS.items():
            levels = sorted(level for level in format.levels if level.lower() in words)
            if len(levels) > 1:
                listed = " and ".join(map(repr, levels))
                message = f"Column {name!r} is BOOLEAN, but the fit had the levels {listed}. Read it as text."
                cases += f" WHEN '{truth}' THEN error({self.string(message)})"
            elif levels:
                cases += f" WHEN '{truth}' THEN {self.string(levels[0])}"
        if not cases:
            return text
        return f"CASE typeof({cell}) WHEN 'BOOLEAN' THEN CASE {text}{cases} ELSE {text} END ELSE {text} END"

    def calendar(self, part: str, days: str) -> str:
        return f"{part}(DATE '1970-01-01' + CAST({days} AS INTEGER))"

    def _number(self, cell: str) -> str:
        return f"nullif(CAST({cell} AS DOUBLE), CAST('NaN' AS DOUBLE))"

    def _numeral(self, cell: str) -> str:
        return f"CASE WHEN {self._matches(cell, NUMERAL.pattern)} THEN TRY_CAST({cell} AS DOUBLE) END"

    def _seconds(self, cell: str, format: CellFormat) -> str:
        of_type = {DATETIME: "TIMESTAMP", ZONED: "TIMESTAMPTZ", TIME: "TIME"}.get(
            str(format.type), "INTERVAL"
        )
        if not format.is_in_strings:
            return f"epoch(CAST({cell} AS {of_type}))"
        # DuckDB wants the seconds before a zone.
        text = rf"regexp_replace(trim(CAST({cell} AS TEXT)), '^(.{{11}}\d\d:\d\d)([^:])', '\1:00\2')"
        return f"CASE WHEN {self._matches(cell, ISO.pattern)} THEN epoch(TRY_CAST({text} AS {of_type})) END"

    def _matches(self, cell: str, pattern: str) -> str:
        return f"regexp_full_match(CAST({cell} AS TEXT), {self.string(pattern)})"


DIALECTS = {"sqlite": SQLite(), "duckdb": DuckDB()}
