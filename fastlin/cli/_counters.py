"""Columns that only number the rows. In a file that is sorted by label, they give the label away.

Days or doses may count up too, so the values alone do not tell: the name must fit as well.
"""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from fastlin._types import Floats
from fastlin.cli._reading import scan_data

_WORDS = re.compile(
    r"(row|line|record|rec|seq|serial|s|sl|sr|u|p|c)?(id|no|nr|num|number|index|idx)|rows?|rownames?|line|"
    r"record|unnamed|obs|observation|seq|sequence|serial|sn|counter|key|pk|instant|instance|ix|nummer|numero|"
    r"número|zeile|ligne|fila|номер|\w{3,}id"
)
_NAMES = re.compile(
    r"case|sample|subject|participant|respondent|patient|person|customer|student|entry|item|#|№|n[°º]|"
    r"\.\.\.1|level_0|.*(编号|序号|番号|번호)"
)
# Names that may be a row counter's or a measurement's, and those that programs give an unnamed first column.
_VAGUE_NAMES = re.compile(r"[0in]|rn|order|ordinal|example|user|count|_c0|(col|column|v|var)_?0*[01]")
_TIMES = {"time", "hour", "day", "week", "month", "year"}
# The rows to examine: fewer may count up by chance, and more add no certainty.
_FEWEST_ROWS, _MOST_ROWS = 10, 200_000


def row_counters(data: list[str], options: Mapping[str, Any], names: Sequence[str]) -> list[str]:
    """Those among ``names`` that are counters. A first column without a name is called "0"."""
    suspects = [name for name in names if _is_vague(name) or _names_rows(name)]
    found: dict[str, list[Floats]] = {name: [] for name in suspects}
    n_rows = 0
    with suppress(ValueError):  # The fit reports what is wrong with the files.
        for X, _, _ in scan_data(data, {**options, "columns": suspects}).batches() if suspects else ():
            for position, runs in enumerate(found.values()):
                runs.append(_as_numbers(X, position))
            if (n_rows := n_rows + len(X)) >= _MOST_ROWS:
                break
    return [
        name
        for name, runs in found.items()
        if n_rows >= _FEWEST_ROWS and (_numbers_rows(runs) if _names_rows(name) else _counts_from_one(runs))
    ]


def counting_columns(X: Any) -> list[str]:
    """The columns of a batch that equal their row's number, whatever they are called."""
    if not hasattr(X, "column_names") or len(X) < _FEWEST_ROWS:
        return []
    return [
        name
        for position, name in enumerate(X.column_names)
        if X.column(position)[0].as_py() in (0, 1) and _counts_from_one([_as_numbers(X, position)])
    ]


def _is_vague(name: str) -> bool:
    return bool(_VAGUE_NAMES.fullmatch(name.lower()))


def _names_rows(name: str) -> bool:
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    if _TIMES.intersection(words):
        return False
    # R calls a saved index X.
    return name == "X" or bool(_NAMES.fullmatch(name.lower())) or any(map(_WORDS.fullmatch, words))


def _as_numbers(X: Any, position: int) -> Floats:
    """Without the missing values, and with none at all if the column holds anything but numbers."""
    if isinstance(X, np.ndarray):
        return X[:, position].astype(float)
    try:
        return X.column(position).drop_null().cast("float64", safe=False).to_numpy()
    except (ValueError, NotImplementedError):
        return np.empty(0)


def _counts_up(runs: list[Floats]) -> bool:
    """It may start again in each file, or now and then, as after ``pandas.concat``."""
    steps = np.concatenate([np.diff(run) for run in runs])
    return len(steps) > 0 and bool(np.mean(steps == 1) > 0.97)


def _counts_from_one(runs: list[Floats]) -> bool:
    return _counts_up(runs) and runs[0][:1].tolist() in ([0], [1])


def _numbers_rows(runs: list[Floats]) -> bool:
    """Rows that were shuffled, split or filtered still have distinct numbers, with few gaps between them."""
    values = np.concatenate(runs)
    if len(values) < _FEWEST_ROWS or not (values == np.floor(values)).all():
        return False
    return _counts_up(runs) or (
        len(np.unique(values)) == len(values) and bool(np.ptp(values) <= 10 * len(values))
    )
