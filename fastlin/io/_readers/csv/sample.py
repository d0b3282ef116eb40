"""The types of one text file's columns, from its first rows and from as many more as they leave open."""

from collections.abc import Collection
from contextlib import closing
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastlin.io._readers.cells import NUMBER_MARKERS, strings, trimmed
from fastlin.io._readers.csv.chunks import split_columns
from fastlin.io._readers.csv.column_types import (
    DECIMAL_QUESTION,
    ColumnProfile,
    open_question,
    profile_column,
)
from fastlin.io._readers.csv.records import data_chunks
from fastlin.io._readers.csv.text_file import TextFile
from fastlin.io._readers.roles import Roles

# The files share these: what is sampled, and what is searched for values that the sample lacks.
SAMPLE_BYTES = 1 << 20
REACH_BYTES = 256 << 20


class Sample:
    """``profiles`` has an entry for each needed column, unless the file has no rows."""

    def __init__(self, file: TextFile, roles: Roles, missing: Collection[str] | None, files: int) -> None:
        self.file, self._roles, self._missing = file, roles, missing
        self.profiles: dict[str, ColumnProfile] = {}
        self._first: dict[str, Any] = {}
        self._cells: dict[str, Any] = {}
        size = max(SAMPLE_BYTES // 16, min(SAMPLE_BYTES, 4 * SAMPLE_BYTES // files))
        questions, reach = dict.fromkeys(roles.needed, ""), REACH_BYTES // files
        with closing(data_chunks(file, size)) as chunks:
            for chunk in chunks:
                has_marks = b"," in chunk.data or b"." in chunk.data
                if asked := [name for name in questions if has_marks or questions[name] != DECIMAL_QUESTION]:
                    for name, cells in split_columns(file, chunk, asked).items():
                        self._add(name, pc.utf8_trim_whitespace(cells), questions[name])
                questions, reach = self._open_questions(), reach - len(chunk.data)
                if not questions or reach < 0:
                    return

    def _add(self, name: str, cells: Any, question: str) -> None:
        markers = NUMBER_MARKERS if self._missing is None else self._missing
        if not question:
            self._first[name] = cells
        elif pc.any(pc.match_substring_regex(trimmed(cells, markers), question)).as_py():
            cells = pa.concat_arrays([self._first[name], cells])
        else:
            return
        self._cells[name] = cells
        declared = "number" if name == self._roles.weight else self._roles.types.get(name)
        self.profiles[name] = profile_column(
            trimmed(cells, markers).drop_null(), declared, name == self._roles.target
        )

    def _open_questions(self) -> dict[str, str]:
        settled = set(self.file.given)
        settled |= {"decimal" for found in self.profiles.values() if found.decimals}
        settled |= {"day_first" for found in self.profiles.values() if found.day_firsts}
        asked = {
            name: open_question(found, self.file.delimiter, settled) for name, found in self.profiles.items()
        }
        return {name: question for name, question in asked.items() if question}

    def markers_in(self, name: str, markers: Collection[str]) -> set[str]:
        cells = self._cells.get(name, strings([]))
        return set(pc.unique(cells.filter(pc.is_in(cells, strings(markers)))).to_pylist())

    def has_words(self, name: str) -> bool:
        """Whether a column without values has markers that would be values in a column of text."""
        return self._missing is None and bool(self.markers_in(name, ("None", "none")))

    def line_of(self, name: str, cell: str) -> int:
        with closing(data_chunks(self.file, 1 << 20)) as chunks:
            for chunk in chunks:
                cells = pc.utf8_trim_whitespace(split_columns(self.file, chunk, [name])[name])
                if (row := pc.index(cells, cell).as_py()) >= 0:
                    return int(chunk.lines[row])
        raise ValueError(f"{self.file.path} changed while it was read.")


def nameless_leftovers(file: TextFile, files: int) -> dict[str, str]:
    """The nameless columns that hold no data: "empty" ones, and the "index" that pandas and R write."""
    positions = file.unnamed if file.header else {len(file.names) - 1}
    empty, index = [file.names[i] for i in positions], {}
    size, reach, is_first = SAMPLE_BYTES // 16, REACH_BYTES // 8 // files, True
    with closing(data_chunks(file, size)) as chunks:
        while empty and reach >= 0 and (chunk := next(chunks, None)):
            columns = {name: trimmed(cells, ()) for name, cells in split_columns(file, chunk, empty).items()}
            empty = [name for name, cells in columns.items() if cells.null_count == len(cells)]
            if is_first and 0 in file.unnamed:
                index = {file.names[0]: "index"} if _numbers_rows(columns[file.names[0]]) else {}
            reach, is_first = reach - len(chunk.data), False
    return dict.fromkeys(empty, "empty") | index


def _numbers_rows(cells: Any) -> bool:
    """Whole numbers that are distinct, or that count up and start again, as after ``pandas.concat``."""
    if not pc.all(pc.ascii_is_decimal(cells), skip_nulls=False).as_py():
        return False
    steps = np.diff(cells.cast(pa.float64()).to_numpy())
    return bool(len(pc.unique(cells)) == len(cells) or np.mean(steps == 1) > 0.75)
