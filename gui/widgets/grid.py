"""The table view used by every table in the window. It requests only the visible cells."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from PySide6.QtCore import (
    QAbstractTableModel,
    QModelIndex,
    QPersistentModelIndex,
    QPoint,
    QRect,
    QSize,
    Qt,
    Signal,
)
from PySide6.QtGui import (
    QColor,
    QFocusEvent,
    QFont,
    QGuiApplication,
    QKeyEvent,
    QKeySequence,
    QPainter,
    QRegion,
    QResizeEvent,
    QShowEvent,
)
from PySide6.QtWidgets import (
    QFrame,
    QHeaderView,
    QScrollArea,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTableView,
    QWidget,
)

from core.export.rows.listing import SortSpec
from gui.widgets import theme
from gui.widgets.clipboard import build_mime_data
from gui.widgets.grid_content import ALIGN_CENTRE, ALIGN_RIGHT, EMPTY_CONTENT, GridContent

type AnyModelIndex = QModelIndex | QPersistentModelIndex
ROW_HEIGHT = 24
STACKED_ROW_HEIGHT = 42
_PADDING = 8
_MAX_COPIED_CELLS = 1_100_000
_SELECTED, _FOCUSED = QStyle.StateFlag.State_Selected.value, QStyle.StateFlag.State_HasFocus.value


_get_colour = lru_cache(64)(QColor)


class _GridModel(QAbstractTableModel):
    content = EMPTY_CONTENT

    def rowCount(self, parent: AnyModelIndex = QModelIndex()) -> int:  # noqa: B008
        return self.content.row_count

    def columnCount(self, parent: AnyModelIndex = QModelIndex()) -> int:  # noqa: B008
        return len(self.content.headings)

    def data(self, index: AnyModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role == Qt.ItemDataRole.DisplayRole:
            return self.content.get_cell(index.row(), index.column()).text
        if role == Qt.ItemDataRole.ToolTipRole:
            return self.content.get_tooltip(index.row(), index.column()) or None
        return None

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role not in (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.TextAlignmentRole):
            return None
        content, is_horizontal = self.content, orientation == Qt.Orientation.Horizontal
        headings = content.headings if is_horizontal else content.row_headings
        if section >= len(headings):
            return None
        if role == Qt.ItemDataRole.TextAlignmentRole:
            return content.get_alignment(section) if is_horizontal else ALIGN_RIGHT
        if is_horizontal and content.get_indent(section):
            return f"\u2002\u2002{headings[section]}"
        return headings[section]


class _CellDelegate(QStyledItemDelegate):
    """A delegate that fetches each cell in one call, where the default would query the model seven times."""

    def __init__(self, view: Grid) -> None:
        super().__init__(view)
        self._view = view

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: AnyModelIndex) -> None:
        content, colours, column = self._view.content, theme.get_current(), index.column()
        cell, box, state = content.get_cell(index.row(), column), option.rect, option.state.value
        background = cell.background
        # A matrix cell's shade carries information, so the selection does not replace it.
        if state & _SELECTED and not (content.centred and background):
            background = colours.selection
        if background:
            painter.fillRect(box.adjusted(1, 1, -1, -1) if content.centred else box, QColor(background))
        if state & _FOCUSED:
            painter.setPen(QColor(colours.accent))
            painter.drawRect(box.adjusted(0, 0, -1, -1))
        if not cell.text:
            return
        padding = 2 if content.centred else _PADDING
        inner = box.adjusted(padding + content.get_indent(column), 0, -padding, 0)
        if cell.caption and box.height() > 38:
            painter.setFont(self._view.small_font)
            painter.setPen(QColor(colours.foreground))
            painter.drawText(QRect(box.x(), box.center().y() - 19, box.width(), 16), ALIGN_CENTRE, cell.caption)
            inner.translate(0, 8)
        if content.stacked:
            painter.setFont(self._view.plain_font)
            painter.setPen(_get_colour(colours.muted))
            painter.drawText(inner.translated(0, 8), content.get_alignment(column), cell.interval)
            inner.translate(0, -8)
        painter.setFont(self._view.bold_font if cell.bold else self._view.plain_font)
        painter.setPen(_get_colour(cell.foreground or colours.foreground))
        text = painter.fontMetrics().elidedText(cell.text, Qt.TextElideMode.ElideRight, inner.width())
        if text == cell.text or not content.centred:
            painter.drawText(inner, content.get_alignment(column), text)


class Grid(QTableView):
    cell_activated = Signal(int, int)  # Row and column. Emitted by a click, Enter or Space.
    copy_limit_exceeded = Signal()
    _page_viewport: QWidget | None = None  # That of the scroll area around this table, once it has been shown.

    def __init__(self, name: str = "") -> None:
        super().__init__(showGrid=False, wordWrap=False, cornerButtonEnabled=False)
        self.setTabKeyNavigation(False)
        self.setAccessibleName(name)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setHorizontalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        self._model = _GridModel(self)
        self._widths: list[int] = []
        self.setModel(self._model)
        self.setItemDelegate(_CellDelegate(self))
        self.plain_font, self.bold_font, self.small_font = (QFont(self.font()) for _copy in range(3))
        self.bold_font.setWeight(QFont.Weight.DemiBold)
        self.small_font.setPixelSize(11)
        for header in (self.horizontalHeader(), self.verticalHeader()):
            header.setHighlightSections(False)
            header.setMinimumSectionSize(4)
            header.setTextElideMode(Qt.TextElideMode.ElideRight)
        self.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.verticalHeader().setDefaultSectionSize(ROW_HEIGHT)
        self.verticalHeader().hide()
        self.clicked.connect(self._on_clicked)

    @property
    def content(self) -> GridContent:
        return self._model.content

    def set_content(self, content: GridContent, dirty_region: QRect | QRegion | None = None) -> None:
        """Show `content`. If its shape is unchanged, keep the scroll position and repaint only `dirty_region`."""
        previous_content = self.content
        if (previous_content.row_count, previous_content.headings, previous_content.row_headings) == (
            content.row_count,
            content.headings,
            content.row_headings,
        ):
            self._model.content = content
            self.viewport().update(self.viewport().rect() if dirty_region is None else dirty_region)
            return
        self._model.beginResetModel()
        self._model.content = content
        self._model.endResetModel()

    def update_content(self, content: GridContent) -> None:
        """Show `content`, repainting only the visible columns that differ, which keeps slider updates fast."""
        previous_content, visible_rect = self.content, self.viewport().visibleRegion().boundingRect()
        if (previous_content.row_count, previous_content.headings) != (
            content.row_count,
            content.headings,
        ) or visible_rect.isEmpty():
            self.set_content(content)
            return
        last_row = self.rowAt(visible_rect.bottom())
        visible_rows = range(
            max(self.rowAt(visible_rect.top()), 0), content.row_count if last_row < 0 else last_row + 1
        )
        dirty_region = QRegion()
        for column in range(len(content.headings)):
            if any(previous_content.get_cell(row, column) != content.get_cell(row, column) for row in visible_rows):
                dirty_region += QRect(self.columnViewportPosition(column), 0, self.columnWidth(column), self.height())
        self.set_content(content, dirty_region)

    def enable_sorting(self, on_sort_changed: Callable[[], None]) -> None:
        """Enable the sort indicator. The grid does not sort: `on_sort_changed` must supply the reordered rows."""
        header = self.horizontalHeader()
        self.set_sort_indicator(None)
        header.setSortIndicatorShown(True)
        header.setSortIndicatorClearable(True)
        header.sortIndicatorChanged.connect(on_sort_changed)

    def set_sort_indicator(self, sorting: SortSpec | None) -> None:
        column, descending = sorting or (-1, False)
        self.horizontalHeader().setSortIndicator(column, Qt.SortOrder(descending))

    def get_sort_order(self, column_count: int) -> SortSpec | None:
        """Return (column, descending), or None if unsorted or if the column is not below `column_count`."""
        header = self.horizontalHeader()
        if not (header.isSortIndicatorShown() and 0 <= header.sortIndicatorSection() < column_count):
            return None
        return header.sortIndicatorSection(), header.sortIndicatorOrder() == Qt.SortOrder.DescendingOrder

    def fit_columns(self, min_widths: Sequence[int] = ()) -> None:
        """Fit each column to the longest texts of the first rows, and to at least its entry in `min_widths`."""
        content, metrics = self.content, self.fontMetrics()
        sampled_rows = range(min(content.row_count, max(3, 3000 // max(len(content.headings), 1)), 200))
        self._widths = []
        for column, heading in enumerate(content.headings):
            longest_texts = sorted(
                (content.get_cell(row, column).text for row in sampled_rows), key=lambda text: len(text.encode())
            )[-3:]
            text_width = max(map(metrics.horizontalAdvance, [heading, *longest_texts]))
            width = round(1.04 * text_width) + 2 * _PADDING + 2 + content.get_indent(column)
            if min_widths:
                width = max(width, min_widths[column])
            max_width = 720 if column == len(content.headings) - 1 else 340
            self._widths.append(min(width, max_width))
            self.setColumnHidden(column, bool(content.stacked) and not heading)
            if self.isColumnHidden(column):
                self._widths[-2:] = max(self._widths[-2:]), 0
        self._distribute_width()

    def _distribute_width(self) -> None:
        """Distribute spare width equally among the named columns, so that an unnamed one stays by its neighbour."""
        headings = self.content.headings
        if len(self._widths) != len(headings):
            return
        extra_width = max(0, self.viewport().width() - sum(self._widths)) // max(sum(map(bool, headings)), 1)
        extra_width = min(extra_width, 110)
        for column, width in enumerate(self._widths):
            self.setColumnWidth(column, width + extra_width if headings[column] else width)

    def sizeHint(self) -> QSize:
        """Return a small size, so that a page scrolls only when it must."""
        return QSize(200, 110)

    @property
    def natural_width(self) -> int:
        return sum(self._widths)

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        ancestor = self.parentWidget()
        while ancestor and not isinstance(ancestor, QScrollArea):
            ancestor = ancestor.parentWidget()
        if isinstance(ancestor, QScrollArea) and self._page_viewport is None:
            self._page_viewport = ancestor.viewport()
            ancestor.verticalScrollBar().valueChanged.connect(self._pin_header)
        self._pin_header()

    def updateGeometries(self) -> None:
        super().updateGeometries()
        self._pin_header()

    def _pin_header(self) -> None:
        """Keep the column headings at the top of the scrolling page for as long as rows are in view."""
        if self._page_viewport is None:
            return
        header = self.horizontalHeader()
        hidden_height = -self.mapTo(self._page_viewport, QPoint()).y()
        header.move(header.x(), max(min(hidden_height, self.height() - header.height() - ROW_HEIGHT), 0))
        header.raise_()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._distribute_width()

    def _on_clicked(self, index: QModelIndex) -> None:
        selection = self.selectionModel().selection()
        if selection.count() == 1 and selection.first().width() == selection.first().height() == 1:
            self.cell_activated.emit(index.row(), index.column())

    def focusOutEvent(self, event: QFocusEvent) -> None:
        if event.reason() != Qt.FocusReason.PopupFocusReason:
            self.clearSelection()
        super().focusOutEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.matches(QKeySequence.StandardKey.Copy):
            self.copy_cells()
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Space) and self.currentIndex().isValid():
            self.cell_activated.emit(self.currentIndex().row(), self.currentIndex().column())
        elif event.text().lower() == "s" and self.horizontalHeader().isSortIndicatorShown():
            self._cycle_sort_order(self.currentIndex().column())
        else:
            super().keyPressEvent(event)

    def _cycle_sort_order(self, column: int) -> None:
        """Cycle `column` through ascending, descending and unsorted, as clicks on its heading do."""
        order = self.get_sort_order(len(self.content.headings))
        if order == (column, True):
            self.set_sort_indicator(None)
        else:
            self.set_sort_indicator((column, order == (column, False)))

    def keyboardSearch(self, search: str) -> None:
        """Do nothing: Qt's implementation would read every one of up to ten million rows."""

    def copy_cells(self, whole_table: bool = False) -> None:
        """Copy the selection with its headings, or all cells if `whole_table` or at most one cell is selected."""
        content, selection = self.content, self.selectionModel().selection()
        row_range, column_range = range(content.row_count), range(len(content.headings))
        if not whole_table and selection.count() and selection.first().width() * selection.first().height() > 1:
            selected_range = selection.first()
            row_range, column_range = (
                range(selected_range.top(), selected_range.bottom() + 1),
                range(selected_range.left(), selected_range.right() + 1),
            )
        if len(row_range) * len(column_range) > _MAX_COPIED_CELLS or not content.has_rows_loaded(
            row_range.start, row_range.stop
        ):
            self.copy_limit_exceeded.emit()
            return
        QGuiApplication.clipboard().setMimeData(build_mime_data(content, row_range, column_range))
