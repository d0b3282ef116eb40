"""The largest inputs that the file readers take. Each is checked before memory is spent on it."""

# A row of a text file or of a .npy file. A quoted cell that spans lines counts as one line.
MAX_LINE_BYTES = 64 << 20
# The columns of a table, each of which costs some kilobytes in every batch.
MAX_COLUMNS = 100_000
# In a LIBSVM file, where one stray index would make every vector of a fit gigabytes long.
GREATEST_INDEX = 100_000_000


def check_line_bytes(size: int, place: str) -> None:
    if size > MAX_LINE_BYTES:
        raise ValueError(
            f"{place}: the row is longer than the limit of {MAX_LINE_BYTES:,} bytes. "
            "Check that the file is a table, and that it is not damaged."
        )


def check_columns(count: int, place: str) -> None:
    if count > MAX_COLUMNS:
        raise ValueError(
            f"{place}: {count:,} columns are more than the limit of {MAX_COLUMNS:,}. "
            "Keep data this wide as LIBSVM or .npy."
        )
