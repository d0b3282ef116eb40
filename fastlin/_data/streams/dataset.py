"""Rows that are read in batches, as often as a model needs them."""

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from copy import copy
from typing import Any, NamedTuple, Self

from fastlin._data.columns.frames import eager
from fastlin._data.encoded import Origin, origin_of, remember_origin
from fastlin._data.streams.batch_cache import BatchCache
from fastlin._data.streams.parts import Part, count_rows, rows_located
from fastlin._data.streams.progress import row_counter
from fastlin._data.streams.read_ahead import read_ahead
from fastlin._runtime.threads import Merged

# A generator, so that it can be closed. That ends its reading thread, which a traceback would keep alive.
PartReader = Generator[Part, None, None]


class Batch(NamedTuple):
    """Consecutive rows of a `Dataset`."""

    X: Any
    y: Any = None
    weight: Any = None


class Dataset:
    """Rows, with their labels and weights, that are read a batch at a time and never held whole.

    Make one with `scan` or `Dataset.from_batches`, and pass it as ``X`` alone: ``model.fit(dataset)``.

    Attributes
    ----------
    detected : dict
        How `scan` reads the files, by the names of its options. Empty for other datasets.
    """

    detected: Mapping[str, Any]
    _read: Callable[[], Iterable[Batch]]
    _name: str
    _is_binary: bool
    _verbose: bool
    _transforms: tuple[Callable[[Any], Any], ...] = ()
    _n_rows: int | None = None
    _may_cache = True
    # Given a fitted model, reads the same files with its column types and formats; None if they would not
    # differ.
    _for_model: "Callable[[Any], Dataset | None] | None" = None
    # Reads X alone, including the unlabelled rows that a fit skips or refuses.
    _read_features: Callable[[], Iterable[Batch]] | None = None
    # Reads the labels and weights alone, if that is cheaper. Every batch's X then has the same dense columns.
    _read_labels: Callable[[], Iterable[Batch]] | None = None

    def __init__(self) -> None:
        raise TypeError("Make a Dataset with fastlin.scan or Dataset.from_batches.")

    @classmethod
    def _of(
        cls,
        read: Callable[[], Iterable[Batch]],
        *,
        name: str,
        is_binary: bool = False,
        detected: Mapping[str, Any] | None = None,
        verbose: bool = False,
        reads_ahead: bool = True,
    ) -> Self:
        """``is_binary`` says that reading again costs about as much as reading a cache would."""
        dataset = object.__new__(cls)
        dataset._read = (lambda: read_ahead(read())) if reads_ahead else read
        dataset._name, dataset._is_binary, dataset._verbose = name, is_binary, verbose
        dataset.detected = {} if detected is None else detected
        return dataset

    @classmethod
    def from_batches(
        cls, batches: Callable[[], Iterable[Any]], *, cache: bool = True, verbose: bool = False
    ) -> Self:
        """Wrap any source of rows.

        Parameters
        ----------
        batches : callable
            Takes no argument, and returns an iterable of ``(X, y)``, ``(X, y, weight)`` or ``X``, in any
            form that ``fit`` takes. Each call must give the same rows. It runs in the caller's thread.
        cache : bool, default=True
            Whether a fit of several passes keeps the batches in a temporary file, rather than call again.
        verbose : bool, default=False
            Show a progress bar for each pass, if standard error is a terminal.

        Returns
        -------
        Dataset
        """
        if not callable(batches):
            raise TypeError(
                f"from_batches needs a function that returns the batches, since a fit may read them more "
                f"than once; got {type(batches).__name__}. For a list, pass lambda: batches."
            )

        def read() -> Iterator[Batch]:
            for batch in batches():
                if isinstance(batch, tuple) and not 1 <= len(batch) <= 3:
                    raise ValueError(f"A batch must be X, (X, y) or (X, y, weight); got {len(batch)} items.")
                X, *others = batch if isinstance(batch, tuple) else (batch,)
                yield Batch(eager(X), *others)

        # Do not read ahead: a database connection may refuse another thread, and a reader may reuse its
        # buffer.
        dataset = cls._of(read, name="batches", is_binary=not cache, verbose=verbose, reads_ahead=False)
        dataset._may_cache = cache
        return dataset

    def batches(self) -> Iterator[Batch]:
        """Read the rows once, as named tuples ``(X, y, weight)``; the last two are None where absent."""
        return (Batch(*part[:3]) for part in self._shown(self._parts()))

    def map(self, transformer: Any) -> "Dataset":
        """Return a lazy dataset in which each batch's X is transformed. Labels and weights stay.

        Parameters
        ----------
        transformer : fitted transformer or callable
            Its ``transform``, or else the function itself, must return one row for each row.

        Returns
        -------
        Dataset
        """
        transform = getattr(transformer, "transform", transformer)
        if not callable(transform):
            raise TypeError(f"map needs a fitted transformer or a function; got {transformer!r}.")
        mapped = copy(self._fitted_to(getattr(transformer, "__self__", transformer)))
        mapped._transforms, mapped._for_model = (*mapped._transforms, transform), None
        return mapped

    @contextmanager
    def cached(self) -> Iterator["Dataset"]:
        """Give a dataset that is parsed only once inside a ``with`` block, however many fits use it.

        Its first whole pass fills a temporary file, which is gone when the block ends.
        """
        if self._is_direct:
            yield self
            return

        def finish(part: Part) -> tuple[Part, str | None]:
            part = self._transformed(part)
            return part, origin.digest if (origin := origin_of(part.X)) else None

        def restored(part: Part, digest: str | None) -> Batch:
            if digest:
                remember_origin(part.X, Origin(digest))
            return Batch(*part[:3])

        with closing(BatchCache(self._raw_parts, finish, bool(self._transforms))) as cache:
            cached = copy(self)
            cached._read = lambda: (restored(*kept) for kept in cache())
            cached._transforms, cached._is_binary, cached._read_features = (), True, None
            cached._read_labels = None
            yield cached

    def reduce(self, summarise: Callable[[Part], Merged]) -> Merged:
        """Merge ``summarise(part)`` over the batches, in order. See `fastlin.backend.Parts`.

        Parameters
        ----------
        summarise : callable
            Takes a `Part`, and returns an object with ``merge``.
        """
        return self._reduce(summarise, self._parts())

    def __repr__(self) -> str:
        return f"<Dataset of {self._name}{', mapped' * bool(self._transforms)}>"

    @property
    def _is_direct(self) -> bool:
        """Whether to read the batches without a cache, which would save nothing or was turned off."""
        return self._is_binary and not (self._transforms and self._may_cache)

    def _fitted_to(self, model: Any) -> "Dataset":
        if self._for_model is None or not hasattr(model, "n_features_in_"):
            return self
        matched = self._for_model(model) or self
        matched._verbose = self._verbose
        return matched

    def _to_predict(self) -> "Dataset":
        """With a row for each row of the files, so that predictions line up with them."""
        if (read := self._read_features) is None:
            return self
        every = copy(self)
        every._read = lambda: read_ahead(read())
        return every

    def _labels_alone(self) -> "Dataset | None":
        """The same rows with a stand-in for X; None if X must be read to know its columns."""
        if (read := self._read_labels) is None or self._transforms:
            return None
        labels = copy(self)
        labels._read = lambda: read_ahead(read())
        return labels

    def _raw_parts(self) -> Iterator[Part]:
        """The batches that hold any rows."""
        number = first_row = 0
        for batch in self._read():
            if n_rows := count_rows(batch.X):
                yield Part(*batch, number, first_row)
                number, first_row = number + 1, first_row + n_rows
        if not number:
            raise ValueError(
                f"The dataset of {self._name} has no rows."
                + " Its function must return them afresh at each call." * (self._name == "batches")
            )

    def _parts(self) -> PartReader:
        for part in self._raw_parts():
            yield self._transformed(part)

    def _transformed(self, part: Part) -> Part:
        X = part.X
        with rows_located(part):
            for transform in self._transforms:
                X = eager(transform(X))
        if count_rows(X) != count_rows(part.X):
            raise ValueError(
                f"The function given to map turned {count_rows(part.X)} rows into {count_rows(X)}, so they "
                "would lose their labels. To choose rows, use Dataset.from_batches."
            )
        return part._replace(X=X)

    def _shown(self, parts: PartReader) -> PartReader:
        n_rows = 0
        with closing(parts), row_counter(self._verbose, f"Reading {self._name}", self._n_rows) as count:
            for part in parts:
                yield part
                count(count_rows(part.X))
                n_rows += count_rows(part.X)
        self._n_rows = n_rows

    def _reduce(self, summarise: Callable[[Part], Merged], parts: PartReader) -> Merged:
        with closing(self._shown(parts)) as shown:
            total = summarise(next(shown))
            for part in shown:
                total.merge(summarise(part))
        return total
