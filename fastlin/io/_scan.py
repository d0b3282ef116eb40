"""`scan`: a lazy `Dataset` over files."""

from collections.abc import Iterator, Mapping, Sequence
from glob import glob
from typing import Any

from fastlin._data.dataset import Batch, Dataset
from fastlin._extras import import_extra


def scan(
    path: Any,
    *,
    target: str | int | None = None,
    weight: str | int | None = None,
    columns: Sequence[str | int] | None = None,
    format: str | None = None,
    types: Mapping[str | int, str] | None = None,
) -> Dataset:
    """Read clean Parquet or CSV files in batches."""
    pa = import_extra("pyarrow", "files", "Reading tables")
    datasets = import_extra("pyarrow.dataset", "files", "Reading tables")
    paths = sorted(glob(str(path)))
    format = format or ("parquet" if paths[0].endswith(".parquet") else "csv")
    source = datasets.dataset(paths, format=format)
    names = source.schema.names
    label, mass, *chosen = [names[c] if isinstance(c, int) else c for c in (target, weight, *(columns or ()))]
    features = chosen or [name for name in names if name not in (label, mass)]

    def read() -> Iterator[Batch]:
        for batch in source.to_batches(batch_readahead=1, fragment_readahead=1):
            table = pa.Table.from_batches([batch])
            extras = [None if name is None else table[name].to_numpy() for name in (label, mass)]
            yield Batch(table.select(features), *extras)

    detected = {"format": format, "columns": names}
    return Dataset._of(read, name=str(path), is_binary=format == "parquet", detected=detected)
