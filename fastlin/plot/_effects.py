"""Pictures of what each column and cross adds to the score."""

import numbers
from collections import defaultdict
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fastlin._data.columns.times import DAY
from fastlin._data.schema import BOOLEAN, DATETIME, DURATION, TIME, ZONED
from fastlin._tables.clock import wall_clock
from fastlin._tables.effects import Curve, Effect, Lookup, Part, Wave
from fastlin._tables.frequencies import number_summary
from fastlin._tables.histograms import quantiles
from fastlin._tables.ngrams import EXACT, spelt_ngrams
from fastlin._tables.phrases import factor_title, factor_values, shown
from fastlin._text import some
from fastlin._types import Array, Floats, Input
from fastlin.estimators.explanations.explaining import explain
from fastlin.estimators.explanations.explanation import class_position
from fastlin.estimators.explanations.scorer import Scorer
from fastlin.plot._axes import GUIDE, axes, class_colours, legend, matplotlib, plain, sign_colours

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_BARS, _MOST_CLASSES, _MOST_CELLS, _MOST_TICKS = 16, 5, 40, 16
_POINTS, _CHARACTERS_ACROSS = 1_000, 40
# Over a longer time, the cycles of the day and the week are too dense to draw.
_LONGEST_WITH_CYCLES = 45 * DAY
_TAIL = 0.005


class _Term(NamedTuple):
    """``scores`` are the positions of those to draw, and ``labels`` their classes."""

    scorer: Scorer
    encoder: Any
    name: str
    effect: Effect
    scores: list[int]
    labels: list[Any]

    def centred(self, values: Floats) -> Floats:
        return (values - self.effect.typical)[:, self.scores]

    def first_class(self) -> "_Term":
        return self._replace(scores=self.scores[:1], labels=self.labels[:1])

    @property
    def measure(self) -> str:
        return "Effect on the score" + (f" for {plain(self.labels[0])}" if len(self.labels) == 1 else "")


def effect(model: Any, term: str, X: Input = None, *, label: Any = None, ax: "Axes | None" = None) -> "Axes":
    """Draw what one column or cross adds to the score, measured from the typical row as in ``explain``.

    A number or a date is a curve in its own units, levels and words are bars, and a cross is a grid.

    Parameters
    ----------
    model : estimator
        A ``TableClassifier``, or a pipeline of a ``TableEncoder`` and a linear classifier.
    term : str
        A column, or a cross such as "job & age".
    X : data frame or texts, optional
        Rows that supply the words or values of a hashed column, which the model cannot spell.
    label : label, optional
        With more than two classes, whose score. By default, curves and bars show the five that the term
        moves most, and the other pictures the first of those.
    ax : matplotlib.axes.Axes, optional
    """
    scorer = _scorer(model, "plot.effect")
    if not (isinstance(term, str) and term in (known := scorer.effects())):
        raise ValueError(f"The model has no term {term!r}. It has {some(map(repr, scorer.effects()), 20)}.")
    if reason := _why_not(scorer, term, X):
        raise ValueError(f"The effect of {term!r} cannot be drawn: {reason}")
    own, classes = known[term], scorer.model.classes_
    scores = np.argsort(-own.spread, kind="stable")[:_MOST_CLASSES].tolist()
    if label is not None:
        scores = [min(class_position(classes, label), len(scorer.W) - 1)]
    labels = classes[[1] if len(scorer.W) == 1 else scores].tolist()
    drawn, ax = _Term(scorer, scorer.encoder, term, own, scores, labels), axes(ax)
    if own.kind in ("text", "hashed"):
        _draw_words(ax, drawn.first_class(), model, X)
    elif own.kind == "cross":
        _draw_cross(ax, drawn.first_class())
    elif own.kind == "levels" or drawn.encoder.plans_[term]["type"] == BOOLEAN:
        _draw_levels(ax, drawn)
    else:
        _draw_curve(ax, drawn)
    ax.set_title(plain(shown(term)))
    return ax


def effects(model: Any, X: Input = None, *, n: int = 9, label: Any = None) -> list["Axes"]:
    """Draw the effects of the terms that move the score most, on a new figure, and return their axes.

    Parameters
    ----------
    model : estimator
        As for `effect`.
    X : data frame or texts, optional
        Without it, hashed columns are left out.
    n : int, default=9
    label : label, optional
        With more than two classes, whose score.
    """
    if not (isinstance(n, numbers.Integral) and n >= 1):
        raise ValueError(f"n must be an integer of 1 or more; got {n!r}.")
    scorer = _scorer(model, "plot.effects")
    k = slice(None) if label is None else min(class_position(scorer.model.classes_, label), len(scorer.W) - 1)
    sizes = {
        name: own.spread[k].max() for name, own in scorer.effects().items() if not _why_not(scorer, name, X)
    }
    if not sizes:
        first = next(iter(scorer.effects()))
        raise ValueError(f"No effect can be drawn. For {first!r}, {_why_not(scorer, first, X)}")
    terms = sorted(sizes, key=lambda name: -sizes[name])[:n]
    n_columns = 2 if len(terms) == 4 else min(len(terms), 3)
    n_rows = -(-len(terms) // n_columns)
    figure = matplotlib("pyplot").figure(figsize=(5 * n_columns, 3.8 * n_rows), layout="constrained")
    return [
        effect(model, term, X, label=label, ax=figure.add_subplot(n_rows, n_columns, place))
        for place, term in enumerate(terms, 1)
    ]


def _scorer(model: Any, caller: str) -> Scorer:
    if (scorer := Scorer.of(model, caller)).encoder is None:
        raise ValueError(f"{caller} needs a TableClassifier, or a pipeline that begins with a TableEncoder.")
    return scorer


def _why_not(scorer: Scorer, term: str, X: Input) -> str | None:
    assert scorer.encoder is not None
    own, plan = scorer.effects()[term], scorer.encoder._encoding().terms[term]
    if own.kind == "empty" or (own.kind == "cross" and not len(plan["combinations"])):
        return "the fit saw no value of it often enough, so it has none."
    if not own.parts and X is None and plan.get("key_bits") != EXACT:
        return "it is hashed, so the model cannot spell its values. Pass some rows as X."
    return None


def _bars(ax: Any, term: _Term, names: list[str], values: Floats) -> None:
    """Sorted, with the greatest on top."""
    order, n = np.argsort(values[:, 0], kind="stable"), len(term.scores)
    for j, (own, label, colour) in enumerate(zip(values[order].T, term.labels, _colours(term), strict=True)):
        places = np.arange(len(names)) + 0.8 * (0.5 - (j + 0.5) / n)
        style = {"color": colour, "label": plain(label)} if n > 1 else {"color": sign_colours(own)}
        ax.barh(places, own, 0.8 / n, **style)
    ax.set_yticks(range(len(names)), [plain(names[j]) for j in order], fontsize="small")
    ax.axvline(0, **GUIDE)
    ax.set_xlabel(term.measure)
    legend(ax)


def _colours(term: _Term) -> Floats:
    """A class has one colour in all pictures."""
    return class_colours(len(term.scorer.W))[term.scores]


def _draw_levels(ax: Any, term: _Term) -> None:
    part, plan = term.effect.parts[0], term.encoder.plans_[term.name]
    if isinstance(part, Curve):
        n = 2 + plan["flags_missing"]
        _bars(ax, term, ["false", "true", "missing"][:n], term.centred(part.at(np.array([0, 1, np.nan][:n]))))
        return
    assert isinstance(part, Lookup)
    names = [*factor_values(part.factors[0], plan["type"]), "rare or unseen"]
    counts = np.append(part.counts, term.encoder.n_samples_seen_ - part.counts.sum())
    chosen = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), _MOST_BARS)]
    _bars(ax, term, [names[j] for j in chosen], term.centred(np.vstack([part.values, part.other])[chosen]))
    if len(chosen) < np.count_nonzero(counts):
        ax.set_ylabel(f"The commonest {len(chosen)} of {np.count_nonzero(counts):,}")


def _draw_words(ax: Any, term: _Term, model: Any, X: Input) -> None:
    """With rows, the mean effect of the words or values that add most over all of them."""
    if X is None:
        plan, span = term.encoder.plans_[term.name], term.encoder._encoding().slices[term.name]
        values = term.scorer.W[term.scores[0], span][: len(plan["keys"])]
        names = [words.replace(" ", "_") if is_run else words for words, is_run in spelt_ngrams(plan)]
        totals = values
    else:
        explanation, found, name = explain(model, X), defaultdict(list), shown(term.name)
        for row in explanation._largest(None, explanation._positions(term.labels[0]), is_signed=False):
            for _, text, value in (reason for reason in row if reason.term == term.name):
                found[text.removeprefix(f"{name} has ").removeprefix(f"{name} = ")].append(value)
        names, totals = list(found), np.array(list(map(sum, found.values())))
        values = np.array(list(map(np.mean, found.values())))
    order = np.argsort(totals, kind="stable")
    chosen = np.unique([*order[: _MOST_BARS // 2], *order[-_MOST_BARS // 2 :]]).astype(np.intp)
    _bars(ax, term, [names[j] for j in chosen], values[chosen, None])
    if X is None:
        ax.set_xlabel(term.measure.replace("Effect on", "Weight in"))


def _draw_curve(ax: Any, term: _Term) -> None:
    plan, parts = term.encoder.plans_[term.name], term.effect.parts
    found, of_type = number_summary(plan, term.encoder.statistics_[term.name]), plan["clock"] or plan["type"]
    low, high = _range(found)
    curve = parts[0]
    assert isinstance(curve, Curve)
    # Both sides of each edge, so that a step is upright.
    edges = curve.edges[(curve.edges > low) & (curve.edges <= high)]
    x = np.unique(np.concatenate([np.linspace(low, high, _POINTS), edges, np.nextafter(edges, -np.inf)]))
    fast = [part for part in parts if _is_fast(part) and high - low > _LONGEST_WITH_CYCLES]
    values = term.centred(_sum([part for part in parts if not (fast and _is_fast(part))], x))
    places, title = _on_axis(x, of_type, plan["zone"])
    gap = term.centred(_sum(parts, np.array([np.nan])))[0]
    for j, (label, colour) in enumerate(zip(term.labels, _colours(term), strict=True)):
        name = plain(label) if len(term.labels) > 1 else None
        ax.plot(places, values[:, j], color=colour, label=name, marker="o" * (len(x) == 1))
        if fast:
            week = _sum(fast, low + np.arange(7 * 24) * 3600.0)[:, term.scores[j]]
            band = {"color": colour, "alpha": 0.15, "linewidth": 0, "label": None if j else "within a week"}
            ax.fill_between(places, values[:, j] + week.min(), values[:, j] + week.max(), **band)
        if plan["flags_missing"]:
            ax.axhline(gap[j], color=colour, linestyle="--", linewidth=1, label=None if j else "missing")
    if "histogram" in found:
        deciles = _on_axis(quantiles(found["histogram"], np.arange(1, 10) / 10), of_type, None)[0]
        ax.plot(deciles, np.full(9, 0.02), "|", color="0.3", transform=ax.get_xaxis_transform())
    if of_type in (DATETIME, ZONED):
        ax.xaxis.set_major_formatter(matplotlib("dates").ConciseDateFormatter(ax.xaxis.get_major_locator()))
    ax.axhline(0, **GUIDE)
    ax.set(xlabel=plain(shown(term.name)) + title, ylabel=term.measure)
    legend(ax)


def _sum(parts: list[Part], x: Floats) -> Floats:
    return np.array(np.sum([part.at(x) for part in parts], axis=0))


def _is_fast(part: Part) -> bool:
    return (
        part.period == DAY
        if isinstance(part, Wave)
        else isinstance(part, Lookup) and "values" in part.factors[0]
    )


def _range(found: dict[str, Any]) -> tuple[float, float]:
    """That of the fit, unless a few far values would leave the others under a quarter of the axis."""
    if "histogram" in found:
        low, high = quantiles(found["histogram"], [_TAIL, 1 - _TAIL])
        if 0 < 4 * (high - low) < found["max"] - found["min"]:
            return low, high
    return found["min"], found["max"]


def _on_axis(x: Floats, of_type: str, zone: str | None) -> tuple[Array, str]:
    if of_type in (DATETIME, ZONED):
        return (wall_clock(x, zone) * 1e6).astype("M8[us]"), ""
    return (x / 3600, ", in hours") if of_type in (TIME, DURATION) else (x, "")


def _draw_cross(ax: Any, term: _Term) -> None:
    """The factor with the most values runs across, and the others down. Only the commonest are drawn."""
    cross = term.effect.parts[0]
    assert isinstance(cross, Lookup)
    names = [factor_values(own, term.encoder.plans_[own["column"]]["type"]) for own in cross.factors]
    widest = int(np.argmax(list(map(len, names))))
    sides = []
    for factors, axis in ([j for j in range(len(names)) if j != widest], ax.yaxis), ([widest], ax.xaxis):
        codes, places = np.unique(cross.combinations[:, factors], axis=0, return_inverse=True)
        kept = np.sort(np.argsort(-np.bincount(places.ravel(), cross.counts), kind="stable")[:_MOST_CELLS])
        moved = np.full(len(codes), -1)
        moved[kept] = np.arange(len(kept))
        sides.append(moved[places.ravel()])
        ticks = [
            ", ".join(names[j][code] for j, code in zip(factors, own, strict=True)) for own in codes[kept]
        ]
        # Levels have no order from which to guess those between two ticks.
        has_levels = any("levels" in cross.factors[j] for j in factors)
        step = 1 if has_levels else -(-len(ticks) // _MOST_TICKS)
        size = "small" if len(ticks[::step]) <= _MOST_TICKS else 5
        axis.set_ticks(range(0, len(ticks), step), list(map(plain, ticks[::step])), fontsize=size)
        title = ", ".join(plain(factor_title(cross.factors[j])) for j in factors)
        axis.set_label_text(
            title + f" (the commonest {len(kept)} of {len(codes):,})" * (len(kept) < len(codes))
        )
    if max(map(len, ticks[::step])) * len(ticks[::step]) > _CHARACTERS_ACROSS:
        matplotlib("pyplot").setp(ax.get_xticklabels(), rotation=45, ha="right", rotation_mode="anchor")
    down, across = sides
    grid, is_drawn = np.full((down.max() + 1, across.max() + 1), np.nan), (down >= 0) & (across >= 0)
    grid[down[is_drawn], across[is_drawn]] = term.centred(cross.values)[is_drawn, 0]
    limit = np.abs(np.nan_to_num(grid)).max() or 1.0
    below, above = sign_colours(np.array([-1.0, 1.0]))
    colours = matplotlib("colors").LinearSegmentedColormap.from_list("effect", [below, "white", above])
    image = ax.imshow(grid, cmap=colours.with_extremes(bad="0.85"), vmin=-limit, vmax=limit, aspect="auto")
    ax.figure.colorbar(image, ax=ax, label=term.measure)
