"""A linear model, with its encoder, as one SELECT."""

import math
import string
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from fastlin._data.columns.column import label
from fastlin._data.schema import NUMBER
from fastlin._tables.effects import Curve
from fastlin.estimators._base import ProbabilisticClassifier
from fastlin.estimators._linear import LinearClassifier
from fastlin.estimators._shapes import is_multilabel
from fastlin.estimators.explanations.scorer import Scorer
from fastlin.io._exports.sql_dialects import DIALECTS, Dialect, identifier, number
from fastlin.io._exports.sql_scores import Addend, Addends
from fastlin.io._exports.tables import CellFormat, cell_formats, refusal, score_parts

# SQLite joins at most 64 tables, passes at most 127 arguments, and nests a sum at most 1,000 deep.
_MOST_JOINS, _MOST_OPERANDS = 48, 50
# Both engines ignore the case of ASCII letters in a name, even in quotes.
_FOLDED = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


def to_sql(
    model: Any,
    table: str | Sequence[str],
    *,
    dialect: str,
    keep: Sequence[str] = (),
    columns: Mapping[str, str] | None = None,
) -> str:
    """Return a SELECT that predicts for each row of a table as a fitted model does.

    Its columns are those of ``keep``, then ``label``, and then ``probability_<class>`` for each class. A
    model without ``predict_proba`` has instead ``score``, or ``score_<class>`` with more than two classes.

    Parameters
    ----------
    model : estimator
        A `TableClassifier`, a pipeline of a `TableEncoder` and one of fastlin's linear models, or such a
        model alone.
    table : str or tuple of str
        The name of a table or a view, or its parts, such as ``("main", "loans")``. Each is quoted.
    dialect : {"sqlite", "duckdb"}
    keep : list of str, default=()
        Columns of the table to pass through, such as its key.
    columns : dict, optional
        From a column's name in the fit to its name in the table, where they differ.

    Returns
    -------
    str

    Raises
    ------
    ValueError
        If SQL cannot express the model or a column, such as one of text. The message names it.
    """
    if not (isinstance(dialect, str) and dialect in DIALECTS):
        raise ValueError(f"dialect must be one of {list(DIALECTS)}; got {dialect!r}.")
    scorer, engine = Scorer.of(model, "to_sql"), DIALECTS[dialect]
    if not isinstance(scorer.model, LinearClassifier) or is_multilabel(scorer.model):
        raise ValueError(
            f"to_sql cannot export this {type(scorer.model).__name__}. It takes one of fastlin's linear "
            "models, with one label for each row. A model of scikit-learn's can pass through from_sklearn."
        )
    source, keep = _names(table, "table"), _names(keep, "keep")
    if not source:
        raise ValueError("table must be the name of a table or a view; got none.")
    parts, constant = score_parts(scorer, "to_sql")
    if scorer.encoder is None:
        known = {part.column: CellFormat(NUMBER) for part in parts if isinstance(part, Curve)}
    else:
        known = cell_formats(scorer.encoder)
    prefix = "fastlin_"
    while source[-1].translate(_FOLDED).startswith(prefix):
        prefix = f"_{prefix}"
    cell = _cell_finder(list(getattr(scorer.encoder, "feature_names_in_", known)), columns or {})
    builder = Addends(engine, known, cell, prefix)
    addends = list(map(builder.of, parts))

    query = _Query(engine, prefix, [addend.table for addend in addends if addend.table], builder.widest)
    kept = {f"k{j}": f"p.{identifier(name)}" for j, name in enumerate(keep)}
    query.start(".".join(map(identifier, source)), {"position": "row_number() OVER ()"} | kept)
    query.step({name: own for own, name in builder.cells.items()}, carries=True)
    if builder.clocks:
        query.step({name: own for own, name in builder.clocks.items()}, carries=True)
    scores = list(map(number, constant.tolist()))
    for group in _groups(addends):
        sums = [_nested(own, _sum) for own in zip(scores, *(addend.scores for addend in group), strict=True)]
        scores = query.step(_numbered("s", sums), [addend.join for addend in group if addend.join])
    query.drop({*builder.cells.values(), *builder.clocks.values()})
    answers = _answers(query, engine, scorer.model, scores)
    folded = {name.translate(_FOLDED) for name in answers}
    for name in keep:
        if name.translate(_FOLDED) in folded:
            raise ValueError(
                f"keep has {name!r}, which names another column of the result. Rename it in a view."
            )
        folded.add(name.translate(_FOLDED))
    return query.finish({name: f"p.{own}" for name, own in zip(keep, kept, strict=True)} | answers)


def _names(given: Any, parameter: str) -> list[str]:
    names = list(given) if isinstance(given, list | tuple) else [given]
    if odd := [name for name in names if not _can_name(name)]:
        raise ValueError(f"{parameter} must hold names, which are not empty and have no NUL; got {odd[0]!r}.")
    return names


def _can_name(name: Any) -> bool:
    return isinstance(name, str) and bool(name) and "\0" not in name


def _cell_finder(fitted: list[str], columns: Mapping[str, str]) -> Callable[[str], str]:
    """From a column of the fit to its cell in the table, which is ``p``."""
    if odd := [name for name in columns if name not in fitted]:
        raise ValueError(f"columns has {odd[0]!r}, which is no column of the fit. Correct it.")
    holders: dict[str, list[str]] = {}
    for name in fitted:
        holders.setdefault(str(columns.get(name, name)).translate(_FOLDED), []).append(name)

    def cell(name: str) -> str:
        own, advice = columns.get(name, name), f"Pass columns={{{name!r}: its name in the table}}."
        if not _can_name(own):
            raise refusal("to_sql", name, f"a name in SQL cannot be empty or have NUL. {advice}")
        if others := [other for other in holders[own.translate(_FOLDED)] if other != name]:
            raise refusal(
                "to_sql", name, f"SQL ignores case, and cannot tell it from {others[0]!r}. {advice}"
            )
        # Alone, SQLite would take an absent column's quoted name for a string.
        return f"p.{identifier(own)}"

    return cell


class _Query:
    """A chain of steps, each of which reads the one before as ``p``."""

    def __init__(self, dialect: Dialect, prefix: str, tables: list[str], widest: int) -> None:
        self._dialect, self._prefix, self._clauses, self._widest = dialect, prefix, tables, widest
        self._source, self._n_steps = "", 0
        self._carried: dict[str, str] = {}

    def start(self, source: str, carried: dict[str, str]) -> None:
        self._source, self._carried = source, carried

    def step(self, new: dict[str, str], joins: Sequence[str] = (), carries: bool = False) -> list[str]:
        """Returns the new columns, as the next step names them. With ``carries``, later steps keep them."""
        self._n_steps += 1
        name, columns = f"{self._prefix}step{self._n_steps}", self._carried | new
        self._clauses.append(f"{name} {self._dialect.step} (\n{self._select(columns, joins)}\n)")
        self._source, self._carried = (
            name,
            {own: f"p.{own}" for own in (columns if carries else self._carried)},
        )
        return [f"p.{own}" for own in new]

    def drop(self, names: set[str]) -> None:
        self._carried = {name: own for name, own in self._carried.items() if name not in names}

    def finish(self, columns: dict[str, str]) -> str:
        select = self._select({identifier(name): own for name, own in columns.items()}, ())
        if self._widest > self._dialect.most_columns:
            raise ValueError(
                f"This model has so many columns or classes that its query needs {self._widest:,} columns in "
                f"one step, and SQLite allows {self._dialect.most_columns:,}. Use dialect='duckdb'."
            )
        # A join may change the order of the rows.
        return "WITH " + ",\n".join(self._clauses) + f"\n{select}\nORDER BY p.position"

    def _select(self, columns: dict[str, str], joins: Sequence[str]) -> str:
        self._widest = max(self._widest, len(columns))
        listed = ",\n".join(f"  {own} AS {name}" for name, own in columns.items())
        return "\n".join([f"SELECT\n{listed}\nFROM {self._source} AS p", *joins])


def _numbered(letter: str, expressions: list[str]) -> dict[str, str]:
    return {f"{letter}{k}": own for k, own in enumerate(expressions)}


def _groups(addends: list[Addend]) -> Iterator[list[Addend]]:
    group, n_joins = list[Addend](), 0
    for addend in addends:
        if addend.join and (n_joins := n_joins + 1) > _MOST_JOINS:
            yield group
            group, n_joins = [], 1
        group.append(addend)
    yield group


def _sum(operands: Sequence[str]) -> str:
    return "(" + "\n    + ".join(operands) + ")"


def _nested(operands: Sequence[str], combine: Callable[[Sequence[str]], str]) -> str:
    while len(operands) > 1:
        runs = (operands[j : j + _MOST_OPERANDS] for j in range(0, len(operands), _MOST_OPERANDS))
        operands = [combine(run) if len(run) > 1 else run[0] for run in runs]
    return operands[0]


def _answers(query: _Query, dialect: Dialect, model: Any, scores: list[str]) -> dict[str, str]:
    """The label, and the probabilities or the scores."""

    def greatest(operands: Sequence[str]) -> str:
        return _nested(operands, lambda run: f"{dialect.greatest}({', '.join(run)})")

    classes, is_binary = model.classes_.tolist(), len(scores) == 1
    suffixes = [label(own) if isinstance(own, int | float) else str(own) for own in classes]
    if len({own.translate(_FOLDED) for own in suffixes}) < len(classes) or "\0" in "".join(suffixes):
        suffixes = list(map(str, range(len(classes))))
    # A single score is the second class's lead over the first, which wins a tie.
    each = [f"0e0 * {scores[0]}", *scores] if is_binary else scores
    *each, best = query.step(_numbered("z", each) | {"best": greatest(each)})
    cases = (f"WHEN {z} THEN {_literal(dialect, own)}" for z, own in zip(each, classes, strict=True))
    predicted = {"label": f"CASE {best} {' '.join(cases)} END"}
    if not hasattr(model, "predict_proba"):
        names = ["score"] if is_binary else [f"score_{suffix}" for suffix in suffixes]
        return predicted | dict(zip(names, each[is_binary:], strict=True))
    if isinstance(model, ProbabilisticClassifier) or (model.loss == "log_loss" and is_binary):
        claims = [f"exp({z} - {best})" for z in each]
    elif model.loss == "log_loss":  # Each sigmoid, times a common factor that keeps the best from underflow.
        lift = greatest([f"-{best}", "0e0"])
        claims = [f"1e0 / (exp(-{lift}) + exp(-{z} - {lift}))" for z in each]
    else:
        margins = [f"-{each[1]}", each[1]] if is_binary else each
        claims = [
            f"CASE WHEN {z} < -1e0 THEN 0e0 WHEN {z} > 1e0 THEN 2e0 ELSE {z} + 1e0 END" for z in margins
        ]
    total = _nested(claims, _sum)
    chosen, total, *claims = query.step(predicted | {"total": total} | _numbered("e", claims))
    shares = [
        f"CASE {total} WHEN 0e0 THEN {number(1 / len(claims))} ELSE {own} / {total} END" for own in claims
    ]
    return {"label": chosen} | {
        f"probability_{name}": own for name, own in zip(suffixes, shares, strict=True)
    }


def _literal(dialect: Dialect, value: Any) -> str:
    if isinstance(value, str):
        return dialect.string(value)
    if isinstance(value, int):
        return str(value).upper()
    if isinstance(value, float) and math.isfinite(value):
        return number(value)
    raise ValueError(f"to_sql has no type for labels such as {value!r}. Fit on strings or integers.")
