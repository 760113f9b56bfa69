"""The confusion matrix card, for two to thousands of classes."""

from functools import partial
from html import escape

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QStackedWidget, QWidget

from core.analysis.evaluator import Evaluator
from core.analysis.performance.row_listing import ListingFilter
from core.base.formatting import make_count
from core.base.i18n import _
from core.export import style
from core.export.document.blocks import Block, ChartBlock, MarkedChart
from core.views.chart import Chart
from core.views.overview import confusion_tables
from core.views.overview.confusion_tables import ConfusionView
from core.views.overview.multiclass_charts import build_confusion_heat_map
from gui.panels.cards import Card
from gui.plots.view import PlotView
from gui.state.session import Session
from gui.widgets import theme
from gui.widgets.basic import make_button, make_column, make_label, make_row
from gui.widgets.fields import ValueComboBox
from gui.widgets.grid import Grid
from gui.widgets.grid_content import GridContent, StyledCell


def _build_export_block(evaluator: Evaluator) -> Block | None:
    """Return the matrix for an image export: a heat map if it is large, otherwise a table."""
    if ConfusionView.from_evaluator(evaluator).is_large:
        return ChartBlock([MarkedChart(build_confusion_heat_map(evaluator), ())])
    return confusion_tables.build_confusion_table(evaluator)


def _format_tooltip(matrix: ConfusionView, row: int, column: int) -> str:
    if len(matrix.classes) in (row, column):
        return ""
    cell_names = {
        "TP": _("True positives"),
        "FP": _("False positives"),
        "FN": _("False negatives"),
        "TN": _("True negatives"),
    }
    actual, predicted = matrix.classes[row], matrix.classes[column]
    lines = [
        cell_names.get(matrix.get_cell_label(row, column), ""),
        _("Actual “{actual}”, predicted “{predicted}”", actual=actual, predicted=predicted),
        make_count(matrix.get_weight_sum(row, column)).text,
        _("Click to see these rows."),
    ]
    return "<qt>" + "<br>".join(map(escape, filter(None, lines))) + "</qt>"


class _VerticalLabel(QWidget):
    def __init__(self, text: str) -> None:
        super().__init__()
        self._text = text
        self.setFixedWidth(18)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setPen(QColor(theme.get_current().muted))
            painter.rotate(-90)
            painter.drawText(-self.height(), 0, self.height(), self.width(), Qt.AlignmentFlag.AlignCenter, self._text)


class _MatrixGrid(Grid):
    _totals_index = 0

    def fit_cells(self) -> None:
        """Size the cells to fill the viewport, down to a legible minimum beyond which the matrix scrolls."""
        content, metrics = self.content, self.fontMetrics()
        if not content.row_count:
            return
        self.verticalHeader().setFixedWidth(min(max(map(metrics.horizontalAdvance, content.row_headings)) + 20, 130))
        available_size = self.maximumViewportSize()
        totals_index = content.row_count - 1
        min_width = (
            max(metrics.horizontalAdvance(content.get_cell(index, index).text) for index in range(totals_index)) + 10
        )
        totals_width = (
            max(
                map(
                    metrics.horizontalAdvance,
                    (content.get_cell(totals_index, totals_index).text, content.headings[totals_index]),
                )
            )
            + 28
        )
        heading_width = min(max(map(metrics.horizontalAdvance, content.headings)) + 20, 84)
        width = max((available_size.width() - totals_width) // totals_index, min_width, heading_width)
        height = min(max((available_size.height() - 32) // totals_index, 22), 220)
        for header, size, totals_size in (
            (self.horizontalHeader(), width, totals_width),
            (self.verticalHeader(), height, 30),
        ):
            header.setDefaultSectionSize(size)
            header.resizeSection(self._totals_index, size)
            header.resizeSection(totals_index, totals_size)
        self._totals_index = totals_index

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self.fit_cells()


class MatrixCard(Card):
    def __init__(self, session: Session) -> None:
        super().__init__(session, _build_export_block)
        self.content_key = "confusion"
        self.title.setText(_("Confusion matrix"))
        self.grid = _MatrixGrid(_("Confusion matrix"))
        self.grid.verticalHeader().show()
        self.grid.viewport().setCursor(Qt.CursorShape.PointingHandCursor)
        self.normalization = ValueComboBox(_("Counts or shares"), lambda shares: session.update_config(shares=shares))
        self.header.insertWidget(1, self.normalization)
        caption = make_label(_("Predicted"), "muted")
        caption.setAlignment(Qt.AlignmentFlag.AlignCenter)
        grid_view = QWidget()
        grid_view.setLayout(
            make_column(caption, (make_row(_VerticalLabel(_("Actual")), (self.grid, 1), spacing=0), 1), spacing=2)
        )
        self.heat_map = PlotView(session.jobs)
        self._view_stack = QStackedWidget()
        self._view_stack.addWidget(grid_view)
        self._view_stack.addWidget(self.heat_map)
        self.body.addWidget(self._view_stack, 1)
        self.toggle_button = make_button(
            "", lambda: self._set_heat_map_visible(self._view_stack.currentWidget() is grid_view), "link"
        )
        self.header.insertWidget(1, self.toggle_button)
        self._classes: tuple[str, ...] = ()
        self.add_table_actions(self.grid)
        self.grid.cell_activated.connect(self._on_cell_activated)

    def _set_heat_map_visible(self, visible: bool) -> None:
        self._view_stack.setCurrentIndex(int(visible))
        self.toggle_button.setText(_("Show figures") if visible else _("Show the whole as a heat map"))
        self.normalization.setVisible(not visible)

    def set_matrix(self, matrix: ConfusionView, heat_map_chart: Chart | None) -> None:
        """Show `matrix`. `heat_map_chart` is given if it is too large to read as numbers."""
        self.toggle_button.setVisible(heat_map_chart is not None)
        if heat_map_chart:
            self.heat_map.set_chart(heat_map_chart)
        if matrix.classes != self._classes:
            self._classes = matrix.classes
            self._set_heat_map_visible(len(matrix.classes) > 20)
        options = {"counts": _("Counts"), "row": _("% of row"), "column": _("% of column"), "all": _("% of all")}
        self.normalization.set_options(options.items(), matrix.normalization, fit_width=True)
        self.update_values(matrix)
        self.grid.fit_cells()

    def update_values(self, matrix: ConfusionView) -> None:
        colours, class_count = theme.get_current(), len(matrix.classes)
        background = theme.get_card_rgb()

        def get_cell(row: int, column: int) -> StyledCell:
            if matrix.is_large and not matrix.get_weight_sum(row, column):
                return StyledCell("")
            text = matrix.get_value(row, column).text
            if class_count in (row, column):
                return StyledCell(text, foreground=colours.muted)
            shade = style.compute_shade_colour(max(matrix.get_intensity(row, column), 0.04), row == column, background)
            return StyledCell(text, shade, bold=not matrix.is_large, caption=matrix.get_cell_label(row, column))

        headings, get_tooltip = matrix.headings, partial(_format_tooltip, matrix)
        self.grid.set_content(
            GridContent(
                class_count + 1, headings, [True] * (class_count + 1), get_cell, get_tooltip, headings, centred=True
            )
        )

    def _on_cell_activated(self, row: int, column: int) -> None:
        if max(row, column) < self.grid.content.row_count - 1:
            self.session.follow_link(ListingFilter("cell", row, column))
