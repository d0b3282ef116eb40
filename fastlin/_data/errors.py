"""An error about one row. The row is a field, so that whoever knows where the rows came from can move it."""

from typing import Any, SupportsIndex


class RowError(ValueError):
    """Its message is ``before``, then "at row 7" or "at row 7 of part 2", then ``after``."""

    def __init__(self, before: str, row: SupportsIndex, after: str, part: int | None = None) -> None:
        self.before, self.row, self.after, self.part = before, int(row), after, part
        super().__init__(self._message())

    def locate(self, part: int, first_row: int | None) -> None:
        """Count the row from the start of all parts; or name its part, if ``first_row`` is not known."""
        if first_row is None:
            self.part = part
        else:
            self.row += first_row
        self.args = (self._message(),)

    def _message(self) -> str:
        of_part = "" if self.part is None else f" of part {self.part}"
        return f"{self.before}at row {self.row}{of_part}{self.after}"

    def __reduce__(self) -> tuple[Any, ...]:
        """An exception is unpickled from its ``args``, which here hold only the message."""
        return type(self), (self.before, self.row, self.after, self.part), vars(self)
