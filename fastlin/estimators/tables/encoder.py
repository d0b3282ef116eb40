"""Mixed tables as model input."""

import copy
import weakref
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn import get_config
from sklearn.base import TransformerMixin
from sklearn.exceptions import NotFittedError

from fastlin._data.dask.parts import is_dask, lazy_rows
from fastlin._data.encoded import remember_origin
from fastlin._data.inputs import check_shape
from fastlin._data.schema import Schema
from fastlin._data.streams.dataset import Dataset
from fastlin._tables.crosses import CrossPlan
from fastlin._tables.encoding import Encoding
from fastlin._tables.layout import unique_names
from fastlin._tables.matching import NamedColumns
from fastlin._tables.moments import ColumnSummary
from fastlin._tables.ngrams import CountedColumn
from fastlin._tables.outputs import as_frame
from fastlin._tables.plans import ColumnPlan
from fastlin._tables.statistics import TableStatistics
from fastlin._types import Array, Input
from fastlin.estimators._columns import check_columns
from fastlin.estimators._storable import Storable
from fastlin.estimators.tables.measuring import measure_rows
from fastlin.estimators.tables.parameters import DEFAULT_BINS, check_encoder_parameters
from fastlin.estimators.tables.planning import fitted_attributes
from fastlin.estimators.tables.schemas import EncoderSchema

_MOST_FRAME_CELLS = 1 << 30

# Each encoder's look-up tables, kept outside it so that its attributes are exactly what is stored.
_ENCODINGS: "weakref.WeakKeyDictionary[TableEncoder, Encoding]" = weakref.WeakKeyDictionary()


class TableEncoder(TransformerMixin, Storable, auto_wrap_output_keys=None):
    """Turn a pandas, Polars or Arrow table, a `Dataset` or a Dask frame into model input, in one pass.

    Numbers are standardised, missing values are filled and flagged, categories become one-hot with rare
    and unseen levels pooled, dates become a trend and cycles, and free text is hashed. Strings that
    spell amounts or ISO 8601 dates are learnt as those. Bins, splines, crosses and TF-IDF come on request.

    Columns are matched by name, and those of an array by position. X may also be a dict for one
    row, a list of such dicts, a dict of columns, or a list or Series of texts.

    Parameters
    ----------
    kinds : dict, optional
        From a column's name or position to "number", "category", "date" or "text". The rest are inferred.
    drop : list, optional
        Names or positions of columns to leave out.
    bases : str or dict, optional
        "bins", "steps", "ramps" or "splines", added to every number; or a dict from columns to those.
        Steps and ramps never fall, so weights of at least 0 make a column's effect monotone.
    n_bins : int or dict, default=16
        Each basis cuts the rows into about so many equal shares. A dict leaves other columns at 16.
    crosses : list of tuple, optional
        Two or three columns each, whose common combinations get a column. "name:bins" bins a number that
        has few values; a date is "name:date", "name:month", "name:day", "name:weekday" or "name:hour".
    n_cross_bins : int, default=8
        ``n_bins`` for the numbers in a cross.
    word_ngrams, char_ngrams : int or (int, int), optional
        Make text TF-IDF of runs of so many words, or characters within a word, in rows of length 1. A pair
        is the least and the greatest number, and n stands for (1, n). A list of strings is then always text.
    sublinear_tf : bool, default=True
        An n-gram that a text has c times counts as 1 + log c, and otherwise as c.
    max_ngrams : int, default=8388608
        So many distinct n-grams of a column are counted exactly. Past that they share columns, by a hash.
    min_count : int or "auto", default="auto"
        Levels seen fewer times are pooled. "auto" is one for every 50 rows, rounded up, and at most 5;
        but 1 in a column whose values recur and would mostly be pooled. N-grams in fewer rows are left out;
        for them "auto" is at most 2.
    max_categories : int, default=1000
        A column with more distinct values is taken to hold ids or text.
    n_buckets : int, default=262144
        The most output columns for one column of ids or text, or for one cross. Up to 8 times as many ids
        or combinations are counted exactly; past that, a cross is refused, and ids are counted by a hash
        with 32 times as many buckets, of which the fullest get the columns.
    drop_reference : bool, default=False
        Leave out each category's commonest level, as an unpenalised fit needs.
    non_negative : bool, default=False
        Scale numbers to [0, 1] and never go below 0, for count models.
    sparse : bool or "auto", default="auto"
        Whether the output is CSR. "auto" decides at the fit, by the share of zeros.

    Attributes
    ----------
    kinds_ : dict
        The kind of each column that is not dropped. An array's columns are "x0", "x1", ...
    sparse_ : bool
    dtype_ : str
        "float32" if every column is, and otherwise "float64".
    n_samples_seen_, n_features_in_ : int
    feature_names_in_ : ndarray of str
        If the table had names. It includes the dropped columns.
    plans_ : dict of dict
        For each column, all that ``transform`` uses: ``kind``, the values' ``type``, ``flags_missing``
        and a ``method``. "scale" has ``shift``, ``scale``, ``fill``, ``non_negative``, ``clock``, ``zone``
        and ``cycles``; "one-hot" has ``levels``, ``reference`` and ``pools``; "hash" has ``n_buckets``,
        ``buckets`` and ``pools``; "tokens" has ``n_buckets`` and ``buckets``; "ignore" had no values.
        "ngrams" has their ``keys`` and ``spellings``, and the ``counts`` of rows that have each.
        If a "scale" reads strings, ``labels`` is the plan for those that are levels. Its ``basis`` has a
        ``shape``, its edges or knots as ``points``, and the ``fill`` for a gap.
    crosses_ : dict of dict
        If there are crosses: for each, its ``factors``, and the ``combinations`` of their codes that have
        an output column.
    statistics_ : dict of dict
        For each column, what ``partial_fit`` and ``merge`` add to: ``count``, ``type``, ``is_float32`` and
        the settings ``override``, ``max_categories`` and ``n_buckets``. Numbers have ``mean``, its rounding
        ``remainder``, ``std``, ``min`` and ``max``; dates also ``clock``, ``zones`` and ``has_hours``.
        Labels have ``words``, and either ``levels`` with their counts, rare ones included, or
        ``buckets``, ``tokens``, their counts, ``ids`` or ``id_buckets``, and how the values are spelt.
        If n-grams were asked for, ``ngrams`` has all those of a column that may be text.
    cross_statistics_ : dict of dict
        For each cross, the ``counts`` of all its ``combinations``, rare ones included.
    """

    _stored_as = EncoderSchema()
    kinds_: dict[str, str]
    plans_: dict[str, ColumnPlan]
    statistics_: dict[str, ColumnSummary]
    crosses_: dict[str, CrossPlan]
    cross_statistics_: dict[str, ColumnSummary]
    sparse_: bool
    dtype_: str
    n_samples_seen_: int
    n_features_in_: int
    _schema_ = Schema()

    def __init__(
        self,
        kinds: Mapping[Any, str] | None = None,
        *,
        drop: Iterable[str | int] | None = None,
        bases: str | Mapping[Any, str] | None = None,
        n_bins: int | Mapping[Any, int] = DEFAULT_BINS,
        crosses: Sequence[Sequence[str | int]] | None = None,
        n_cross_bins: int = 8,
        word_ngrams: int | tuple[int, int] | None = None,
        char_ngrams: int | tuple[int, int] | None = None,
        sublinear_tf: bool = True,
        max_ngrams: int = 1 << 23,
        min_count: int | str = "auto",
        max_categories: int = 1_000,
        n_buckets: int = 1 << 18,
        drop_reference: bool = False,
        non_negative: bool = False,
        sparse: bool | str = "auto",
    ) -> None:
        self.kinds = kinds
        self.drop = drop
        self.bases = bases
        self.n_bins = n_bins
        self.crosses = crosses
        self.n_cross_bins = n_cross_bins
        self.word_ngrams = word_ngrams
        self.char_ngrams = char_ngrams
        self.sublinear_tf = sublinear_tf
        self.max_ngrams = max_ngrams
        self.min_count = min_count
        self.max_categories = max_categories
        self.n_buckets = n_buckets
        self.drop_reference = drop_reference
        self.non_negative = non_negative
        self.sparse = sparse

    def fit(self, X: Input, y: Input = None) -> Self:
        """Learn each column's encoding, and return self. ``y`` is not used.

        If that fails, an earlier fit stays as it was.

        Parameters
        ----------
        X : data frame, array-like, Dataset or Dask data frame
        y : ignored
        """
        return self._fit(X)

    def fit_transform(self, X: Input, y: Input = None) -> Any:
        """``fit``, and then ``transform`` of the same rows. Text in memory is split into n-grams only once.

        Parameters
        ----------
        X : data frame, array-like, Dataset or Dask data frame
        y : ignored
        """
        if self.word_ngrams is None and self.char_ngrams is None:
            return self.fit(X, y).transform(X)
        kept: dict[str, CountedColumn] = {}
        return self._fit(X, kept)._transform(X, kept)

    def _fit(self, X: Input, keep: dict[str, CountedColumn] | None = None) -> Self:
        self._check_parameters()
        found = measure_rows(type(self)(**self.get_params()), X, keep)
        check_shape((found.n_rows, len(found.names)))
        return self._replace_fitted(fitted_attributes(self, found, has_all_rows=True))

    def partial_fit(self, X: Input, y: Input = None) -> Self:
        """Add rows, if there are any, and return self. The output's columns may change.

        A model that was fitted on the earlier output refuses the new, until it is fitted again.

        Parameters
        ----------
        X : data frame, array-like, Dataset or Dask data frame
        y : ignored
        """
        self._check_parameters()
        return self._add(measure_rows(self, X))

    def merge(self, other: "TableEncoder") -> Self:
        """Add the rows that another encoder has seen, and return self. ``other`` is not changed.

        Parameters
        ----------
        other : TableEncoder
            Fitted, with the same parameters and columns.
        """
        if not isinstance(other, TableEncoder):
            raise ValueError(f"A TableEncoder merges only with another; got {type(other).__name__}.")
        self._check_parameters()
        return self._add(other._statistics())

    def transform(self, X: Input) -> Any:
        """Encode the rows. Columns may come in any order, and extra ones are ignored.

        Parameters
        ----------
        X : data frame, array-like, Dataset or Dask data frame

        Returns
        -------
        ndarray or csr_array of shape (n_samples, n_features_out)
            Or the data frame that ``set_output`` asks for. A `Dataset` gives a lazy `Dataset`, and a Dask
            collection a lazy Dask array; a later fit changes neither.
        """
        return self._transform(X, {})

    def _transform(self, X: Input, kept: dict[str, CountedColumn]) -> Any:
        encoding = self._encoding()
        library = self._output_library()
        record = self._as_record(X) if library == "default" else None
        output = None if record is None else encoding.apply_to_record(record, self.sparse_)
        if output is None:
            if isinstance(X, Dataset):
                return X.map(copy.copy(self).set_output(transform=library))
            output = self._lazy_rows(X, encoding) if is_dask(X) else self._rows(X, encoding, library, kept)
        remember_origin(output, encoding.origin)
        return output

    def _as_record(self, X: Input) -> dict[str, Any] | None:
        """X as a dict, if it is one row in a plain form."""
        if type(X) is list and len(X) == 1 and type(X[0]) is str and self.n_features_in_ == 1:
            return dict.fromkeys(self.plans_, X[0])
        return X if type(X) is dict and hasattr(self, "feature_names_in_") else None

    def _lazy_rows(self, X: Input, encoding: Encoding) -> Any:
        if hasattr(X, "columns"):
            self._matched(X._meta)
        like = np.zeros((0, encoding.width), self.dtype_)
        matrices = copy.copy(self).set_output(transform="default")
        return lazy_rows(matrices.transform, X, sp.csr_array(like) if self.sparse_ else like)

    def _rows(self, X: Input, encoding: Encoding, library: str, kept: dict[str, CountedColumn]) -> Any:
        frame = self._matched(X)
        if library == "default":
            return encoding.apply(frame, self.sparse_, kept)
        if self.sparse_ and (self.sparse != "auto" or frame.n_rows * encoding.width > _MOST_FRAME_CELLS):
            raise ValueError(
                f"The output is sparse, with {encoding.width:,} columns, but a {library} frame is dense. Use "
                "set_output(transform='default'), whose names also reach summary, or sparse=False."
            )
        values = encoding.apply(frame, False, kept)
        return as_frame(library, values, unique_names(encoding.terms), X)

    def get_feature_names_out(self, input_features: Input = None) -> Array:
        """Return the output's column names, such as "age", "age:missing" and "job=clerk".

        Parameters
        ----------
        input_features : array-like of str, optional
            If given, the names of the fit's columns.
        """
        encoding, known = self._encoding(), self._statistics()
        given = known.names if input_features is None else list(map(str, input_features))
        if known.is_named and given != known.names:
            raise ValueError("input_features is not equal to feature_names_in_. Leave it out.")
        if len(given) != len(known.names):
            raise ValueError(
                f"input_features should have length equal to the {len(known.names)} columns of the fit; "
                f"got {len(given)}."
            )
        return np.array(
            unique_names(encoding.terms, dict(zip(known.names, given, strict=True))), dtype=object
        )

    def set_output(self, *, transform: str | None = None) -> Self:
        """Make ``transform`` give "pandas" or "polars" frames, which are dense, or "default" matrices.

        Parameters
        ----------
        transform : {"default", "pandas", "polars"}, optional
            None changes nothing.
        """
        if transform not in (None, "default", "pandas", "polars"):
            raise ValueError(f"transform must be 'default', 'pandas', 'polars' or None; got {transform!r}.")
        if transform is not None:
            # scikit-learn's clone copies the attribute of this name.
            self._sklearn_output_config = {"transform": transform}
        return self

    def _output_library(self) -> str:
        chosen = getattr(self, "_sklearn_output_config", {})
        return chosen.get("transform") or get_config()["transform_output"]

    def _check_parameters(self) -> None:
        check_encoder_parameters(self)

    def _names(self) -> tuple[list[str], bool]:
        """Those of the fit's columns, and whether they were given."""
        given = getattr(self, "feature_names_in_", None)
        return (
            ([f"x{j}" for j in range(self.n_features_in_)], False) if given is None else (list(given), True)
        )

    def _statistics(self) -> TableStatistics:
        if not self.__sklearn_is_fitted__():
            return TableStatistics([], False, 0, {})
        marks, crosses = replace(self._schema_, types=None), getattr(self, "cross_statistics_", {})
        return TableStatistics(*self._names(), self.n_samples_seen_, self.statistics_, marks, crosses)

    def _add(self, later: TableStatistics) -> Self:
        total = self._statistics()
        total.merge(later)
        return (
            self._replace_fitted(fitted_attributes(self, total, has_all_rows=False)) if total.n_rows else self
        )

    def _encoding(self) -> Encoding:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError("This TableEncoder instance is not fitted yet. Call fit first.")
        encoding = _ENCODINGS.get(self)
        if encoding is None or encoding.plans is not self.plans_:
            encoding = _ENCODINGS[self] = Encoding(
                self.plans_,
                self.statistics_,
                getattr(self, "crosses_", {}),
                self.dtype_,
                self._schema_.gap_markers,
            )
        return encoding

    def _known_levels(self) -> dict[str, set[str]]:
        """For the file readers. An empty cell is the level "" only if the fit had no gaps."""
        known = {}
        for name, plan in self.plans_.items():
            levels = self.statistics_[name].get("levels") or plan.get("labels", plan).get("levels", ())
            known[name] = set(levels)
            if plan["flags_missing"]:
                known[name].discard("")
        return known

    def _matched(self, X: Input) -> NamedColumns:
        frame, (names, is_named) = NamedColumns(X), self._names()
        if not is_named:
            frame.spread()
        frame.match(names, list(self.plans_), is_named)
        if self._schema_.notations:
            self._schema_.require_alike(frame.frame.schema)
        if frame.is_named != is_named and not frame.is_texts:
            check_columns(self, np.array(frame.names) if frame.is_named else None, len(frame.names))
        return frame

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "plans_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
