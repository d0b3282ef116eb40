"""Where a classifier predicts each class, for one, two or three columns."""

from dataclasses import dataclass
from importlib import import_module
from numbers import Integral
from typing import TYPE_CHECKING, Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy.ndimage import gaussian_filter
from sklearn.utils import get_tags

from fastlin._data.classes import encode_as, label_column
from fastlin._data.columns.frames import eager
from fastlin._data.inputs import as_table
from fastlin._data.memory.resident import ResidentSource
from fastlin._data.memory.table import Table
from fastlin._data.rows import to_dense
from fastlin._types import Array, Floats, Input, Integers
from fastlin.plot._axes import axes, class_colours, legend, plain, sample_rows, scatter_classes
from fastlin.plot._surfaces import boundary_quads

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_RESOLUTION = {1: 2_000, 2: 500, 3: 24}
_MOST_NODES = 1 << 24
_MARGIN = 0.06
_TINT = 0.2
_ELEVATION = 20
_AMBIGUOUS = np.array([0.0, 0.0, 0.0])


def decision_regions(
    model: Any,
    X: Input,
    y: Input = None,
    *,
    ambiguous: bool = False,
    resolution: int | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw the regions of a fitted classifier over the range of X, and the rows if y is given.

    One column gives bands, under the probabilities if the model has them; two give areas; three give the
    surfaces between the regions. Of more than 3,000 rows, a fixed sample of about that many is drawn.

    Parameters
    ----------
    model : fitted classifier or pipeline
        Anything with ``classes_`` and ``predict``.
    X : array-like, sparse matrix or data frame of shape (n_samples, 1, 2 or 3)
    y : array-like of shape (n_samples,), optional
    ambiguous : bool, default=False
        Make a grey region of the places that ``model.ambiguous`` marks, as the multiclass wrappers do.
    resolution : int, optional
        The points to predict along each axis; by default 2000, 500 or 24.
    ax : matplotlib.axes.Axes, optional
        For three columns, made with ``projection="3d"``.
    """
    X = eager(X)
    table = as_table(X)
    d = table.shape[1]
    if d > 3:
        raise ValueError(
            f"X has {d} columns, but regions can be drawn for 1, 2 or 3. Fit a model on fewer columns, "
            "or use fisher_projection."
        )
    n = _RESOLUTION[d] if resolution is None else resolution
    if not (isinstance(n, Integral) and n >= 2 and int(n) ** d <= _MOST_NODES):
        raise ValueError(
            f"resolution must be a whole number from 2 to {_MOST_NODES ** (1 / d):.0f}; got {n!r}."
        )
    if not hasattr(model, "classes_"):
        raise ValueError(f"This {type(model).__name__} has no classes_. Pass a fitted classifier.")
    if ambiguous and not hasattr(model, "ambiguous"):
        raise ValueError(f"{type(model).__name__} has no method ambiguous. Leave out ambiguous=True.")
    regions = _Regions(model, np.unique(model.classes_), ambiguous, X, table.names)
    codes = None if y is None else encode_as(label_column(y, table.shape[0]), regions.classes)
    limits = _limits(table)
    nodes = np.stack(np.meshgrid(*(np.linspace(*ends, n) for ends in limits), indexing="ij"), axis=-1)
    found = regions.classify(nodes.reshape(-1, d)).reshape(nodes.shape[:-1])

    canvas = axes(ax, is_3d=d == 3)
    colours = np.vstack([class_colours(len(regions.classes)), _AMBIGUOUS])
    {1: _draw_bands, 2: _draw_areas, 3: _draw_surfaces}[d](canvas, regions, nodes, found, colours)
    keyed = [*enumerate(regions.classes.tolist())] if codes is None and d < 3 else []
    if codes is not None:
        rows = sample_rows(codes)
        points = to_dense(table.take(rows))
        if d == 1:
            points = np.column_stack([points, _strips(codes[rows], len(regions.classes), model)])
        scatter_classes(canvas, points, codes[rows], regions.classes)
    for k, label in keyed + [(-1, "Ambiguous")] * (bool(ambiguous) and d < 3):
        canvas.fill(
            [], [], facecolor=(*colours[k], _TINT), edgecolor=colours[k], linewidth=0.5, label=plain(label)
        )
    names = [f"x{j}" for j in range(d)] if table.names is None else table.names
    for axis, name, ends in zip("xyz", names, limits, strict=False):
        canvas.set(**{f"{axis}label": plain(name), f"{axis}lim": ends})
    # Otherwise the strips are labelled, and need no legend.
    if d > 1 or codes is None or ambiguous or hasattr(model, "predict_proba"):
        legend(canvas, "upper left" if d == 3 else "best")
    return canvas


@dataclass
class _Regions:
    model: Any
    classes: Array
    has_ambiguous: bool
    X: Input
    names: Array | None

    def rows(self, points: Floats) -> Input:
        """A model that was given a frame expects the same kind again."""
        if hasattr(self.model, "__sklearn_tags__") and get_tags(self.model).input_tags.positive_only:
            points = np.maximum(points, 0)  # The plot's margin may reach below 0, which this model refuses.
        if self.names is None:
            return points
        columns = dict(zip(self.names.tolist(), np.ascontiguousarray(points.T), strict=True))
        return nw.from_dict(columns, backend=nw.get_native_namespace(self.X)).to_native()

    def classify(self, points: Floats) -> Integers:
        """The number of each point's class; the number after the last where it is ambiguous."""
        rows = self.rows(points)
        codes = encode_as(label_column(self.model.predict(rows), len(points)), self.classes)
        return np.where(self.model.ambiguous(rows), len(self.classes), codes) if self.has_ambiguous else codes


def _limits(table: Table) -> Floats:
    """Each column's range, with a margin."""
    source = ResidentSource(table)
    source.require_finite()
    low, high = np.full(table.shape[1], np.inf), np.full(table.shape[1], -np.inf)
    for visit in source.walk():
        values = to_dense(visit.block.X)
        low, high = np.minimum(low, values.min(axis=0)), np.maximum(high, values.max(axis=0))
    margin = _MARGIN * np.where(high > low, high - low, np.maximum(np.abs(high), 1))
    return np.column_stack([low - margin, high + margin])


def _strips(codes: Integers, n_classes: int, model: Any) -> Floats:
    """Heights for rows of one column: a strip for each class, under the probabilities if there are any."""
    heights = codes + np.random.default_rng(0).uniform(-0.25, 0.25, len(codes))
    return -0.3 + 0.27 * (heights + 0.5) / n_classes if hasattr(model, "predict_proba") else heights


def _draw_bands(ax: Any, regions: _Regions, nodes: Floats, found: Integers, colours: Floats) -> None:
    x, changes = nodes[:, 0], np.flatnonzero(np.diff(found))
    edges = np.r_[x[0], (x[changes] + x[changes + 1]) / 2, x[-1]]
    for left, right, k in zip(edges, edges[1:], found[np.r_[changes, -1]], strict=False):
        ax.axvspan(left, right, facecolor=(*colours[k], _TINT), linewidth=0, zorder=0)
    for edge in edges[1:-1]:
        ax.axvline(edge, color="0.25", linewidth=0.9)
    if hasattr(regions.model, "predict_proba"):
        proba = np.asarray(regions.model.predict_proba(regions.rows(nodes)))
        for column, k in zip(proba.T, np.searchsorted(regions.classes, regions.model.classes_), strict=True):
            ax.plot(x, column, color=colours[k])
        ax.set(ylabel="Probability", ylim=(-0.32, 1.03), yticks=np.linspace(0, 1, 5))
    else:
        ax.set_yticks(range(len(regions.classes)), [plain(label) for label in regions.classes.tolist()])
        ax.set(ylabel="True class", ylim=(-0.6, len(regions.classes) - 0.4))


def _draw_areas(ax: Any, regions: _Regions, nodes: Floats, found: Integers, colours: Floats) -> None:
    for k in np.unique(found):
        # A slight blur turns the grid's staircase into a smooth outline, and leaves a straight one in place.
        is_inside = (found == k).astype(np.float64)
        grid = nodes[..., 0], nodes[..., 1], gaussian_filter(is_inside, len(found) / 400, mode="nearest")
        ax.contourf(*grid, [0.5, 2], colors=[(*colours[k], _TINT)], zorder=0)
        if not is_inside.all():
            ax.contour(*grid, [0.5], colors="0.25", linewidths=0.8, zorder=1)


def _draw_surfaces(ax: Any, regions: _Regions, nodes: Floats, found: Integers, colours: Floats) -> None:
    quads, sides = boundary_quads(regions.classify, nodes, found)
    if not len(quads):
        return
    # Shading shows a surface's shape. It is worked out in the box as drawn, whatever the columns' units.
    in_box = quads / (nodes[-1, -1, -1] - nodes[0, 0, 0])
    normals = np.cross(in_box[:, 2] - in_box[:, 0], in_box[:, 3] - in_box[:, 1])
    light = np.abs(normals @ [0.3, -0.5, 0.8]) / np.maximum(np.linalg.norm(normals, axis=1), 1e-300)
    faces = np.column_stack(
        [colours[sides].mean(axis=1) * (0.6 + 0.4 * light[:, None]), np.full(len(quads), 0.35)]
    )
    art = import_module("mpl_toolkits.mplot3d.art3d")
    ax.add_collection3d(art.Poly3DCollection(quads, facecolors=faces, linewidths=0))
    # Look along the surfaces, so that the classes lie to their sides, but not so exactly that they vanish.
    turns, rise = np.radians(np.arange(-170, -5, 5)), np.radians(_ELEVATION)
    turns = turns[np.abs(np.sin(2 * turns)) > 0.7]  # Face on, the box would lose an axis.
    views = np.array(
        [np.cos(turns) * np.cos(rise), np.sin(turns) * np.cos(rise), np.full(len(turns), np.sin(rise))]
    )
    seen = np.abs(normals @ views).sum(axis=0) - 0.2 * np.linalg.norm(normals, axis=1).sum()
    ax.view_init(_ELEVATION, np.degrees(turns[np.abs(seen).argmin()]))
    ax.set_box_aspect(None, zoom=0.8)
