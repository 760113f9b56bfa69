"""Cards: a chart or a table in a titled frame with a menu."""

from collections.abc import Callable
from functools import cached_property

from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QIcon, QResizeEvent
from PySide6.QtWidgets import QDialog, QFrame, QMenu

from core import RESOURCES_DIRECTORY
from core.analysis.evaluator import Evaluator
from core.base.formatting import MetricValue
from core.base.i18n import LazyString, _
from core.export import style
from core.export.document.blocks import ChartBlock, MarkedChart
from core.settings.evaluation_config import AlertLevel
from core.views.chart import Chart
from core.views.stability.status_tables import get_status_level
from core.views.table import Cell, Table, format_cell
from gui.dialogs.exports import BlockBuilder, add_card_to_report, copy_block_image, save_block_image
from gui.dialogs.figure import FigureDialog
from gui.plots.legend import LegendLabel
from gui.plots.view import PlotView
from gui.state.session import Session
from gui.widgets import theme
from gui.widgets.basic import ElidedLabel, format_tooltip, make_button, make_column, make_label, make_row
from gui.widgets.grid import ROW_HEIGHT, STACKED_ROW_HEIGHT, Grid
from gui.widgets.grid_content import GridContent, StyledCell


def _build_no_block(_evaluator: Evaluator) -> None:
    """Return None, as the block builder of a card that has no content yet."""


class Card(QFrame):
    def __init__(self, session: Session, build_block: BlockBuilder = _build_no_block) -> None:
        """`build_block` runs in the background to build the card's content for an image export."""
        super().__init__()
        self.session, self._build_block = session, build_block
        self.content_key = ""  # The key of the chart or table shown.
        self.setObjectName("card")
        self.key = ""  # That of the chart or table shown.
        self.title = ElidedLabel(variant="title")
        self.menu = QMenu(self)
        self.menu.addAction(_("Copy as picture"), lambda: copy_block_image(session, self._build_block))
        self._report_action = self.menu.addAction(
            _("Add to the report"), lambda: add_card_to_report(session, self.content_key)
        )
        self.menu.aboutToShow.connect(self._update_report_action)
        self._menu_button = make_button("···", variant="link")
        self._menu_button.setAccessibleName(_("Copy or save"))
        self._menu_button.setToolTip(_("Copy or save"))
        self._menu_button.setMenu(self.menu)
        self.header = make_row((self.title, 1), self._menu_button, spacing=6, margins=(4, 0, 0, 0))
        self.body = make_column(self.header, spacing=2, margins=(8, 6, 8, 6))
        self.setLayout(self.body)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.customContextMenuRequested.connect(self._show_context_menu)

    def _update_report_action(self) -> None:
        # A card in a dialog is on no tab, so a report could not rebuild it.
        self._report_action.setVisible(bool(self.content_key) and not isinstance(self.window(), QDialog))

    def _show_context_menu(self, position: QPoint) -> None:
        self.menu.popup(self.mapToGlobal(position))

    def set_highlighted(self, is_highlighted: bool) -> None:
        """Mark the card as the evidence for a finding, or remove the mark."""
        self.setProperty("isEvidence", is_highlighted)
        self.style().polish(self)

    def add_expand_button(self, is_expanded: bool, on_click: Callable[[], object]) -> None:
        """Add the button that fills the window with this card or, if `is_expanded`, returns to its tab."""
        self.expand_button = make_button(_("Back to the tab") if is_expanded else "", on_click, "link")
        if not is_expanded:
            self.expand_button.setIcon(QIcon(str(RESOURCES_DIRECTORY / "expand.svg")))
            self.expand_button.setAccessibleName(_("Fill the window"))
            self.expand_button.setToolTip(_("Fill the window"))
        self.header.insertWidget(self.header.indexOf(self._menu_button), self.expand_button)

    def remove_image_actions(self) -> None:
        """Remove the image and report actions, which use the session's evaluator, from a card that shows other data."""
        for action in self.menu.actions()[:3]:
            self.menu.removeAction(action)
        if self.menu.isEmpty():
            self._menu_button.hide()

    def add_table_actions(self, grid: Grid) -> None:
        """Add the menu actions that save the card as an image and copy `grid`."""
        self.menu.addAction(
            _("Save as picture…"), lambda: save_block_image(self, self.session, self.title.text(), self._build_block)
        )
        self.menu.addAction(_("Copy the table"), lambda: grid.copy_cells(whole_table=True))
        connect_copy_limit_error(self.session, grid)


def connect_copy_limit_error(session: Session, grid: Grid) -> None:
    """Show an error message whenever a selection of `grid` is too large for the clipboard."""
    grid.copy_limit_exceeded.connect(
        lambda: session.error_occurred.emit(LazyString("That is too much for the clipboard. Export it instead."))
    )


class ChartCard(Card):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.ignores_wheel = False  # True on a scrolling page.
        self.menu.addAction(_("Export a figure…"), self._export_figure)
        self._legend = LegendLabel()
        self.reset_button = make_button(_("Reset zoom"), lambda: self.plot.reset_zoom(), "link")
        self.header.insertWidget(1, self.reset_button)
        self.reset_button.hide()
        self.setEnabled(False)
        self.body.addWidget(self._legend)

    @cached_property
    def plot(self) -> PlotView:
        """The plot, created on first use: a tab has up to a dozen cards, and many stay empty for most data."""
        plot, session = PlotView(self.session.jobs), self.session
        plot.ignores_wheel = self.ignores_wheel
        self.body.addWidget(plot, 1)
        plot.marker_dragged.connect(session.threshold_controller.drag_to)
        plot.marker_stepped.connect(session.threshold_controller.step_by)
        session.undo_history.merge_gestures_of(plot)
        session.undo_history.merge_gestures_of(plot.viewport())
        session.dataset_changed.connect(plot.reset_zoom)
        plot.zoom_changed.connect(self.reset_button.setVisible)
        return plot

    def release_data(self) -> None:
        self.setEnabled(False)
        self._build_block = _build_no_block
        if "plot" in vars(self):
            self.plot.release_data()

    def _export_figure(self) -> None:
        assert self.plot.chart is not None
        FigureDialog(self.window(), self.session, [self.plot.chart]).open()

    def set_chart(self, chart: Chart) -> None:
        self.setEnabled(True)
        self.key = chart.key
        self.title.setText(chart.title)
        self.content_key = chart.key
        self._legend.set_chart(chart)
        self._build_block = lambda evaluator: ChartBlock([MarkedChart(chart, chart.get_markers(evaluator))])
        self.plot.set_chart(chart)

    def update_markers(self) -> None:
        if self.plot.chart:
            self.plot.set_markers(self.plot.chart.get_markers(self.session.evaluator))


def _get_sort_key(cell: Cell) -> tuple[bool, float, str]:
    """Return a key that sorts numbers first, and shorter texts before longer ones so that "9" precedes "10"."""
    if isinstance(cell, MetricValue):
        return cell.value is None, cell.value or 0.0, ""
    return True, 0.0, cell.casefold().zfill(12)


class TableCard(Card):
    def __init__(self, session: Session, scrolls: bool = False, sortable: bool = False) -> None:
        """Unless `scrolls` is True, the card is as tall as its rows and the page scrolls instead."""
        super().__init__(session)
        self._scrolls = scrolls
        self.table = Table("", "", (), ())
        self._row_order: list[int] = []
        self._highlighted_name: str | None = None
        self.grid = Grid()
        self._notes = make_label(variant="muted", wrap=True)
        self._notes.setIndent(8)
        self._notes.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.body.addWidget(self.grid, 1)
        self.body.addWidget(self._notes)
        self._notes.hide()
        self.add_table_actions(self.grid)
        self.grid.cell_activated.connect(self._on_cell_activated)
        if not scrolls:
            self.grid.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        if sortable:
            self.grid.enable_sorting(lambda: self.update_values(self.table))

    def set_table(self, table: Table) -> None:
        self.key = table.key
        self.title.setText(table.title)
        self.grid.setAccessibleName(table.title)
        has_links = table.row_links or table.cell_links
        self.grid.viewport().setCursor(Qt.CursorShape.PointingHandCursor if has_links else Qt.CursorShape.ArrowCursor)
        self.update_values(table)
        self.grid.fit_columns()
        self._fit_height()

    def highlight_row(self, name: str) -> None:
        """Highlight the row whose first cell is `name`."""
        self._highlighted_name = name
        self.update_values(self.table)
        self.grid.viewport().update()

    def update_values(self, table: Table) -> None:
        """Show the values of `table` in the current sort order, without refitting the column widths."""
        row_count_changed = len(table.rows) != len(self.table.rows)
        self.table, display_table, colours = table, table.with_separate_intervals(), theme.get_current()
        self._build_block, self.content_key = lambda _evaluator: table, table.key
        order = list(range(len(display_table.rows)))
        if sorting := self.grid.get_sort_order(len(display_table.columns)):
            sort_column, descending = sorting
            order.sort(key=lambda index: _get_sort_key(display_table.rows[index][sort_column]), reverse=descending)
        self._row_order = order
        card_colour = theme.get_card_rgb()

        def get_cell(view_row: int, column: int) -> StyledCell:
            value = display_table.rows[order[view_row]][column]
            is_muted = not display_table.headings[column] or (isinstance(value, MetricValue) and value.value is None)
            background = None
            if display_table.rows[order[view_row]][0] == self._highlighted_name:
                background = colours.selection
            elif shade := display_table.shades.get((order[view_row], column)):
                background = style.compute_shade_colour(*shade, card_colour)
            elif order[view_row] in display_table.warning_rows:
                background = colours.warning
            if level := get_status_level(value):
                # A red cell's own shade is too dark for coloured text.
                background = colours.error if level is AlertLevel.RED else background
                return StyledCell(format_cell(value), background, getattr(colours, level.value), bold=True)
            interval = value.interval_text if table.stacks_intervals and isinstance(value, MetricValue) else ""
            return StyledCell(format_cell(value), background, colours.muted if is_muted else None, interval=interval)

        def get_tooltip(view_row: int, column: int) -> str:
            value = display_table.rows[order[view_row]][column]
            return format_tooltip(str(value.reason)) if isinstance(value, MetricValue) and value.reason else ""

        numeric = [display_table.is_numeric(column) for column in range(len(display_table.columns))]
        self.grid.update_content(
            GridContent(
                len(order), display_table.headings, numeric, get_cell, get_tooltip, stacked=table.stacks_intervals
            )
        )
        notes = "\n".join(table.notes)
        if notes != self._notes.text():
            self._notes.setText(notes)
            self._notes.setVisible(bool(notes))
        if row_count_changed:
            self._fit_height()

    def _fit_height(self) -> None:
        if not self._scrolls:
            row_height = STACKED_ROW_HEIGHT if self.table.stacks_intervals else ROW_HEIGHT
            self.grid.verticalHeader().setDefaultSectionSize(row_height)
            height = self.grid.horizontalHeader().sizeHint().height() + row_height * len(self.table.rows)
            if self.grid.natural_width > self.grid.width():
                height += 12  # For the scroll bar.
            self.grid.setFixedHeight(height)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit_height()

    def _on_cell_activated(self, view_row: int, column: int) -> None:
        if link := self.table.cell_links.get((self._row_order[view_row], column)):
            self.session.follow_link(link)
        elif self.table.row_links:
            self.session.follow_link(self.table.row_links[self._row_order[view_row]])
