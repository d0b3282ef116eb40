"""An error that reading a column as another type would avoid."""


class ColumnTypeError(ValueError):
    """``without_retyping`` is the message less that advice, for a caller whose model has fixed the types."""

    def __init__(self, message: str, without_retyping: str = "") -> None:
        super().__init__(message)
        self.without_retyping = without_retyping


def mistyped(text: str, column: str, kind: str = "text", joiner: str = ", or pass") -> ColumnTypeError:
    """``text`` ends in the other ways out, with no full stop."""
    return ColumnTypeError(f"{text}{joiner} types={{{column!r}: {kind!r}}}.", f"{text}.")
