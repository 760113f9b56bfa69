"""The cells and the shape of a table in the window, independent of the view that draws them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from PySide6.QtCore import Qt

ALIGN_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
ALIGN_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
ALIGN_CENTRE = Qt.AlignmentFlag.AlignCenter


class StyledCell(NamedTuple):
    text: str
    background: str | None = None
    foreground: str | None = None
    bold: bool = False
    caption: str = ""  # Drawn in small type above the text.
    interval: str = ""  # Drawn in a muted colour below the text.


@dataclass(frozen=True)
class GridContent:
    """The shape of a grid, and callbacks that supply its cells on demand."""

    row_count: int
    headings: Sequence[str]
    numeric: Sequence[bool]
    get_cell: Callable[[int, int], StyledCell]
    get_tooltip: Callable[[int, int], str] = lambda _row, _column: ""
    row_headings: Sequence[str] = ()
    centred: bool = False
    # Whether rows start to stop can be copied.
    has_rows_loaded: Callable[[int, int], bool] = lambda _start, _stop: True
    # Draw each unnamed column below the previous one. It is still copied as a separate column.
    stacked: bool = False

    def get_indent(self, column: int) -> int:
        """Return the left indent of a text column after a numeric one. An unnamed interval column gets none."""
        follows_number = column > 0 and self.numeric[column - 1] and not self.numeric[column]
        return 14 if follows_number and self.headings[column] else 0

    def get_alignment(self, column: int) -> Qt.AlignmentFlag:
        if self.centred:
            return ALIGN_CENTRE
        return ALIGN_RIGHT if self.numeric[column] else ALIGN_LEFT


EMPTY_CONTENT = GridContent(0, (), (), lambda _row, _column: StyledCell(""))
