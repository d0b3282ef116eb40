"""The types of one text file's columns, from its first rows and from as many more as they leave open."""

from collections.abc import Collection
from contextlib import closing
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from fastlin.io._cells import NUMBER_MARKERS, strings, trimmed
from fastlin.io._column_types import Survey, open_question, survey
from fastlin.io._csv_chunks import split_columns
from fastlin.io._records import data_chunks
from fastlin.io._roles import Roles
from fastlin.io._text_file import TextFile


class Sample:
    """``surveys`` has an entry for each column asked for, unless the file has no rows."""

    def __init__(
        self, file: TextFile, names: list[str], roles: Roles, missing: Collection[str] | None
    ) -> None:
        self.file, self._names, self._roles, self._missing = file, names, roles, missing
        self.surveys: dict[str, Survey] = {}
        self._cells: dict[str, Any] = {}

    def read(self, size: int, reach: int) -> None:
        """Survey ``size`` bytes, and look through up to ``reach`` more."""
        questions = dict.fromkeys(self._names, "")
        with closing(data_chunks(self.file, size)) as chunks:
            for chunk in chunks:
                for name, cells in split_columns(self.file, chunk, questions).items():
                    self._add(name, pc.utf8_trim_whitespace(cells), questions[name])
                questions = self._open_questions()
                reach -= len(chunk.data)
                if not questions or reach < 0:
                    return

    def _add(self, name: str, cells: Any, question: str) -> None:
        markers = NUMBER_MARKERS if self._missing is None else self._missing
        if question:
            if not pc.any(pc.match_substring_regex(trimmed(cells, markers), question)).as_py():
                return
            cells = pa.concat_arrays([self._cells[name], cells])
        self._cells[name] = cells
        declared = "number" if name == self._roles.weight else self._roles.types.get(name)
        self.surveys[name] = survey(trimmed(cells, markers).drop_null(), declared, name == self._roles.target)

    def _open_questions(self) -> dict[str, str]:
        settled = set(self.file.given)
        settled |= {"decimal" for found in self.surveys.values() if found.decimals}
        settled |= {"day_first" for found in self.surveys.values() if found.day_firsts}
        asked = {
            name: open_question(found, self.file.delimiter, settled) for name, found in self.surveys.items()
        }
        return {name: question for name, question in asked.items() if question}

    def markers_in(self, name: str, markers: Collection[str]) -> set[str]:
        cells = self._cells.get(name, strings([]))
        return set(pc.unique(cells.filter(pc.is_in(cells, strings(markers)))).to_pylist())

    def has_words(self, name: str) -> bool:
        """Whether a column without values has markers that would be values in a column of text."""
        return self._missing is None and bool(self.markers_in(name, ("None", "none")))

    def leftovers(self) -> set[str]:
        """The nameless columns that hold no data: empty ones, and the row numbers of pandas and R."""
        file = self.file
        nameless = {file.names[i] for i in (file.unnamed if file.header else [len(file.names) - 1])}
        empty = {name for name in nameless if name in self.surveys and not any(self._cells[name].to_pylist())}
        first = self._cells.get(file.names[0])
        if 0 in file.unnamed and first is not None and len(file.unnamed) < len(file.names):
            if pc.all(pc.ascii_is_decimal(first)).as_py() and len(pc.unique(first)) == len(first):
                return empty | {file.names[0]}
        return empty

    def line_of(self, name: str, cell: str) -> int:
        with closing(data_chunks(self.file, 1 << 20)) as chunks:
            for chunk in chunks:
                cells = pc.utf8_trim_whitespace(split_columns(self.file, chunk, [name])[name])
                if (row := pc.index(cells, cell).as_py()) >= 0:
                    return int(chunk.lines[row])
        raise ValueError(f"{self.file.path} changed while it was read.")
