"""Pictures of a penalty path."""

from typing import TYPE_CHECKING, Any

import numpy as np

from fastlin._data.encoded import encoded_names
from fastlin._types import Floats
from fastlin.plot._axes import GUIDE, axes, by_name, legend, matplotlib, plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MEASURES = ("auto", "score", "coefficients")
_MOST_NAMED, _MOST_DRAWN = 10, 500


def penalty_path(path: Any, *, measure: str = "auto", ax: "Axes | None" = None) -> "Axes":
    """Draw a path's validation scores or its coefficients against C.

    Parameters
    ----------
    path : PenaltyPath, or for scores, a dict of them by name
        From ``fastlin.model_selection.penalty_path``. A point at ``C=np.inf`` is left out.
    measure : {"auto", "score", "coefficients"}
        "auto" draws the scores if there are any. With more than two classes, a column's line is the length of
        its weights over all classes. The 500 greatest lines are drawn, and the first 10 named.
    ax : matplotlib.axes.Axes, optional
    """
    if measure not in _MEASURES:
        raise ValueError(f"measure must be one of {list(_MEASURES)}; got {measure!r}.")
    paths = by_name(path, "path")
    for each in paths.values():
        if not hasattr(each, "stopped_early"):
            raise ValueError(
                f"path must be a result of model_selection.penalty_path; got {type(each).__name__}."
            )
        if np.isinf(each.Cs[0]):
            raise ValueError("The path has no finite C, so there is nothing to draw against it.")
    has_scores = all(each.scores is not None for each in paths.values())
    draws_scores = has_scores if measure == "auto" else measure == "score"
    if draws_scores and not has_scores:
        raise ValueError("The path has no scores. Give penalty_path validation=(X, y).")
    if not draws_scores and len(paths) > 1:
        raise ValueError(
            "Only scores can be compared, and every path needs them. Draw each one's coefficients alone."
        )
    ax, first = axes(ax), next(iter(paths.values()))
    ax.set_xscale("log")
    if draws_scores:
        _draw_scores(ax, paths)
    else:
        _draw_coefficients(ax, first)
    ax.set_xlabel("C = 1 / alpha" if all(hasattr(each[0], "alpha") for each in paths.values()) else "C")
    legend(ax)
    return ax


def _draw_scores(ax: Any, paths: dict[str, Any]) -> None:
    for name, path in paths.items():
        shown, best = np.isfinite(path.Cs), path.best_index
        label = f"{name}: " * bool(name) + f"best {path.scores[best]:.4g} at C={path.Cs[best]:.3g}"
        (line,) = ax.plot(path.Cs[shown], path.scores[shown], marker="o", markersize=4, label=label)
        if shown[best]:
            ax.axvline(path.Cs[best], **GUIDE | {"color": line.get_color()})
    names = {path.scoring for path in paths.values()}
    ax.set_ylabel(f"Validation {names.pop() if len(names) == 1 else 'score'}")


def _draw_coefficients(ax: Any, path: Any) -> None:
    Cs = path.Cs[np.isfinite(path.Cs)]
    values = np.array([_by_column(model) for model in path[: len(Cs)]])
    sizes = np.abs(values).max(axis=0)
    order = np.argsort(-sizes, kind="stable")[: min(np.count_nonzero(sizes), _MOST_DRAWN)]
    names = _column_names(path[0])
    for j in order[:_MOST_NAMED].tolist():
        ax.plot(
            Cs, values[:, j], marker="o" * (len(Cs) == 1), label=plain(names[j]) if names else f"Column {j}"
        )
    others = [np.column_stack([Cs, values[:, j]]) for j in order[_MOST_NAMED:]]
    ax.add_collection(
        matplotlib("collections").LineCollection(others, colors="0.75", linewidths=0.6, zorder=1)
    )
    ax.axhline(0, **GUIDE)
    if path.scores is not None and path.best_index < len(Cs):
        ax.axvline(Cs[path.best_index], **GUIDE)
    ax.set_ylabel("Coefficient" if len(path[0].classes_) == 2 else "Length of a column's coefficients")


def _by_column(model: Any) -> Floats:
    W, _ = model._hyperplanes()
    return W[0] if len(W) == 1 else np.linalg.norm(W, axis=0)


def _column_names(model: Any) -> list[str]:
    if hasattr(model, "feature_names_in_"):
        return list(model.feature_names_in_)
    return encoded_names(getattr(model, "_schema_", None)) or []
