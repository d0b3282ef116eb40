"""What all pictures share: the axes, literal text, and the look of classes."""

from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from fastlin._runtime.extras import import_extra
from fastlin._types import Array, Floats, Integers

if TYPE_CHECKING:
    from matplotlib.axes import Axes

GUIDE: dict[str, Any] = {"color": "0.6", "linestyle": ":", "linewidth": 1, "zorder": 1}
# Classes differ in shape too, for readers who cannot tell the colours apart.
_MARKERS = "os^Dv<>PXh*"
_MOST_POINTS = 3_000
_LEAST_CLASS_POINTS = 50
_MOST_LEGEND_ROWS = 10


def matplotlib(module: str) -> Any:
    import_extra("matplotlib", "plot", "fastlin.plot")
    return import_module(f"matplotlib.{module}")


def axes(ax: "Axes | None", *, is_3d: bool = False) -> Any:
    if ax is None:
        figure = matplotlib("pyplot").figure(layout="constrained")
        return figure.add_subplot(projection="3d" if is_3d else None)
    if not isinstance(ax, matplotlib("axes").Axes):
        raise ValueError(
            f"ax must be one Matplotlib Axes, or None for a new figure; got {type(ax).__name__}."
        )
    if (ax.name == "3d") != is_3d:
        way = "with" if is_3d else "without"
        raise ValueError(f"This picture has {2 + is_3d} dimensions. Make ax {way} projection='3d'.")
    return ax


def plain(label: Any) -> str:
    """Text as it is: Matplotlib reads "$" as mathematics, and leaves "_name" out of a legend."""
    text = str(label).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text


def by_name(values: Any, argument: str) -> dict[str, Any]:
    """Each model's value under its plain name; a lone value has an empty name."""
    if not isinstance(values, Mapping):
        return {"": values}
    if not values:
        raise ValueError(f"{argument} is an empty dict. Give it an entry for each model.")
    return {plain(name): value for name, value in values.items()}


def legend(ax: "Axes", place: Literal["best", "lower right", "upper left"] = "best") -> None:
    if count := len(ax.get_legend_handles_labels()[0]):
        ax.legend(loc=place, fontsize="small", framealpha=0.9, ncols=-(-count // _MOST_LEGEND_ROWS))


def class_colours(n_classes: int) -> Floats:
    """An RGB row for each class: the style's colours if they are enough."""
    cycle = matplotlib("pyplot").rcParams["axes.prop_cycle"].by_key().get("color", [])
    if len(cycle) < n_classes <= 20:
        paired = matplotlib("pyplot").colormaps["tab20"].colors
        cycle = paired[::2] + paired[1::2]
    elif len(cycle) < n_classes:
        cycle = matplotlib("pyplot").colormaps["turbo"](np.linspace(0.05, 0.95, n_classes))
    return matplotlib("colors").to_rgba_array(cycle)[:n_classes, :3]


def sign_colours(values: Floats) -> Floats:
    """The first class's colour for what lowers the score, and the second's for what raises it."""
    return class_colours(2)[(values > 0).astype(np.intp)]


def sample_rows(codes: Integers) -> Integers:
    """As many rows as a picture can show, always the same ones; no rare class is lost."""
    sizes = np.bincount(codes)
    chance = np.maximum(_MOST_POINTS / len(codes), _LEAST_CLASS_POINTS / np.maximum(sizes, 1))
    return np.flatnonzero(np.random.default_rng(0).random(len(codes)) < chance[codes])


def scatter_classes(ax: Any, points: Floats, codes: Integers, classes: Array) -> None:
    size = np.clip(6_000 / max(len(points), 1), 6, 24)
    for k, (label, colour) in enumerate(zip(classes.tolist(), class_colours(len(classes)), strict=True)):
        style = {"color": colour, "marker": _MARKERS[k % len(_MARKERS)], "edgecolors": "white"}
        ax.scatter(*points[codes == k].T, s=size, linewidths=size / 60, label=plain(label), zorder=3, **style)
