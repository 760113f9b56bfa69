"""The summary panel: the active model's leading metrics beside the other models', expandable to all metrics."""

from collections.abc import Callable
from dataclasses import dataclass
from html import escape
from typing import Any

from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QFontMetrics, QResizeEvent

from core.analysis.evaluator import Evaluator
from core.base.i18n import _
from core.settings.evaluation_config import EvaluationConfig
from core.stats.bootstrap import DEFAULT_RESAMPLE_COUNT
from core.stats.metrics import FAMILY_BY_METRIC, THRESHOLD_FAMILIES, Metric, MetricFamily
from core.views.overview import metric_tables
from core.views.overview.summary_grid import (
    ComparisonColumn,
    SummaryEntry,
    build_comparison_columns,
    format_column_headings,
    list_summary_entries,
)
from gui.panels.cards import Card
from gui.panels.metric_parameters import MetricParameters
from gui.panels.view import LazyView
from gui.state.session import Session
from gui.widgets import theme
from gui.widgets.basic import make_button, make_column, make_row, make_timer
from gui.widgets.fields import LabeledField, NumberField
from gui.widgets.grid import ROW_HEIGHT, Grid
from gui.widgets.grid_content import EMPTY_CONTENT, GridContent, StyledCell

_MIN_ROW_HEIGHT, _INTERVAL_WIDTH = 19, 112
_ACTIVE_COLUMN_COUNT = 3  # The metric's name, and the active model's value and interval.


class _SummaryGrid(Grid):
    def fit_rows(self) -> None:
        """Reduce the row height, down to `_MIN_ROW_HEIGHT`, to avoid scrolling."""
        height = self.height() // max(self.content.row_count, 1)
        self.verticalHeader().setDefaultSectionSize(min(max(height, _MIN_ROW_HEIGHT), ROW_HEIGHT))

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self.fit_rows()


@dataclass(frozen=True)
class SummaryContent:
    entries: list[SummaryEntry]
    columns: list[ComparisonColumn]


def _build_metric_cell(evaluator: Evaluator, metric: Metric[Any], column: int) -> StyledCell:
    """Return a cell of the active model's row for `metric`: 0 is the name, 1 the value, and 2 the interval."""
    muted = theme.get_current().muted
    if column == 0:
        return StyledCell(metric_tables.format_metric_name(evaluator, metric))
    if column == 2:
        return StyledCell(evaluator.evaluate_metric(metric, evaluator.model).interval_text, foreground=muted)
    # Threshold-independent metrics are cached with their interval; a request without it would recompute them.
    metric_value = evaluator.evaluate_metric(metric, evaluator.model, with_interval=not _follows_slider(metric))
    if metric_value.value is None:
        return StyledCell(metric_value.text, foreground=muted)
    return StyledCell(metric_value.text, bold=True)


def _follows_slider(entry: SummaryEntry) -> bool:
    return isinstance(entry, Metric) and FAMILY_BY_METRIC.get(entry) in THRESHOLD_FAMILIES


class SummaryPanel(LazyView):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.entries: list[SummaryEntry] = []
        self._columns: list[ComparisonColumn] = []
        self._built_config: EvaluationConfig | None = None  # That of `_columns`.
        self._column_timer = make_timer(self, 120, self._rebuild_columns)
        self._card = Card(session, metric_tables.build_metrics_table)
        self._card.content_key = "metrics"
        self.grid = _SummaryGrid(_("Summary"))
        self.grid.horizontalHeader().hide()
        self.grid.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._card.add_table_actions(self.grid)
        self.grid.cell_activated.connect(self._on_cell_activated)
        self.expand_button = make_button("", self._toggle_all_metrics, "link")
        self.beta = NumberField("β", lambda beta: session.update_config(beta=beta), 48, positive=True)
        self._labeled_beta = LabeledField(self.beta)
        self.bootstrap_button = make_button(
            _("Bootstrap"), lambda: session.update_config_async(resamples=DEFAULT_RESAMPLE_COUNT), "link"
        )
        self.bootstrap_button.setToolTip(_("Resample to get an interval for the break-even point."))
        self._card.body.addWidget(self.grid, 1)
        self.metric_parameters = MetricParameters(session)
        self._card.body.addWidget(self.metric_parameters)
        self._card.body.addLayout(make_row(self.expand_button, None, self.bootstrap_button, self._labeled_beta))
        self.setLayout(make_column(self._card))
        self.setFixedWidth(330)

    def _toggle_all_metrics(self) -> None:
        self.session.update_display(all_metrics=not self.session.analysis.config.display.all_metrics)
        self.invalidate()

    def make_builder(self) -> Callable[[Evaluator], SummaryContent]:
        show_all = self.session.analysis.config.display.all_metrics

        def build_content(evaluator: Evaluator) -> SummaryContent:
            entries = list_summary_entries(evaluator, show_all)
            for entry in entries:
                if isinstance(entry, Metric):
                    evaluator.evaluate_metric(entry, evaluator.model)  # Cached for painting.
            return SummaryContent(entries, build_comparison_columns(evaluator, entries, show_all))

        return build_content

    def show_content(self, content: SummaryContent) -> None:
        evaluator, show_all = self.session.evaluator, self.session.analysis.config.display.all_metrics
        self.entries, self._columns, self._built_config = content.entries, content.columns, evaluator.config
        has_models = len(evaluator.models) > 1
        self._card.title.setText(_("Summary") if has_models else _("Summary: {model}", model=evaluator.model))
        self.expand_button.setText(_("Fewer metrics") if show_all else _("All metrics"))
        self.expand_button.setVisible(show_all or not set(evaluator.iter_metrics(evaluator.model)) <= set(self.entries))
        self.metric_parameters.update_inputs(evaluator)
        self.beta.show_number(evaluator.config.beta)
        for widget in (self.metric_parameters, self._labeled_beta):
            widget.setVisible(show_all and bool(evaluator.dataset.classes))
        self.bootstrap_button.setVisible(show_all and evaluator.has_scores and not evaluator.config.resamples)
        self.grid.set_content(self._build_grid_content(evaluator))
        self.grid.showColumn(2)
        # The headings are bold, and so wider than `fit_columns` allows for.
        metrics = QFontMetrics(self.grid.bold_font)
        headings = format_column_headings(evaluator, self._columns)
        widths = [max(metrics.horizontalAdvance(heading) + 20, 60) for heading in headings]
        self.grid.fit_columns([0, widths[0], _INTERVAL_WIDTH if evaluator.dataset.classes else 0, *widths[1:]])
        # Beside two or more other models, the intervals would squeeze the charts. The tooltips have them too.
        width = self.grid.natural_width
        if len(evaluator.models) > 2 and not show_all:
            width -= self.grid.columnWidth(2)
            self.grid.hideColumn(2)
        self.setFixedWidth(min(width + 28, 440 + 70 * len(self._columns)))
        self.grid.fit_rows()

    def release_data(self) -> None:
        if not self.isVisible():
            self.entries = []
            self.grid.set_content(EMPTY_CONTENT)

    def _get_threshold_rect(self, columns: range) -> QRect:
        """Return the area of `columns` in the rows that follow the slider, which is empty if there are none."""
        rows = [index for index, entry in enumerate(self.entries) if _follows_slider(entry)]
        if not rows:
            return QRect()
        top, bottom = self.grid.rowViewportPosition(rows[0]), self.grid.rowViewportPosition(rows[-1])
        width, height = sum(map(self.grid.columnWidth, columns)), bottom - top + self.grid.rowHeight(0)
        return QRect(self.grid.columnViewportPosition(columns[0]), top, width, height)

    def update_threshold(self) -> None:
        dirty_rect = self._get_threshold_rect(range(1, _ACTIVE_COLUMN_COUNT))
        if dirty_rect.isEmpty():
            return
        self.grid.set_content(self._build_grid_content(self.session.evaluator), dirty_rect)
        if not self._columns or self.session.evaluator.config is self._built_config:
            return
        # Other samples follow the slider, so they are throttled. Other models rarely do, so they wait for it to rest.
        if self._columns[-1].model or not self._column_timer.isActive():
            self._column_timer.start()

    def _rebuild_columns(self) -> None:
        """Recompute the other models' or samples' values in the background, so that they cost the slider nothing."""
        evaluator, entries = self.session.evaluator, self.entries
        show_all = self.session.analysis.config.display.all_metrics

        def show_columns(columns: list[ComparisonColumn]) -> None:
            self._built_config = evaluator.config
            if columns != self._columns:
                self._columns = columns
                dirty_rect = self._get_threshold_rect(range(_ACTIVE_COLUMN_COUNT, _ACTIVE_COLUMN_COUNT + len(columns)))
                self.grid.set_content(self._build_grid_content(self.session.evaluator), dirty_rect)

        if self.is_ready:
            self.session.jobs.run(
                (self, "columns"),
                lambda _progress: build_comparison_columns(evaluator, entries, show_all),
                show_columns,
            )

    def invalidate(self) -> None:
        self.session.jobs.cancel((self, "columns"))
        super().invalidate()

    def _on_cell_activated(self, _row: int, column: int) -> None:
        if column >= _ACTIVE_COLUMN_COUNT and (model := self._columns[column - _ACTIVE_COLUMN_COUNT].model):
            self.session.update_config(model=model)

    def _build_grid_content(self, evaluator: Evaluator) -> GridContent:
        entries, columns, colours = self.entries, self._columns, theme.get_current()
        names = format_column_headings(evaluator, columns)
        first_row_headings = names[0], _("95% interval"), *names[1:]

        def get_cell(index: int, column: int) -> StyledCell:
            entry = entries[index]
            if isinstance(entry, Metric) and column >= _ACTIVE_COLUMN_COUNT:
                other = columns[column - _ACTIVE_COLUMN_COUNT]
                return StyledCell(other.texts[entry], foreground=None if other.model else colours.muted)
            if isinstance(entry, Metric):
                return _build_metric_cell(evaluator, entry, column)
            if column == 0:
                return StyledCell(
                    metric_tables.format_family_title(evaluator, entry), colours.background, colours.muted, bold=True
                )
            heading = first_row_headings[column - 1] if index == 0 else ""
            return StyledCell(heading, colours.background, colours.muted, bold=column != 2)

        def get_tooltip(index: int, _column: int) -> str:
            metric = entries[index]
            if isinstance(metric, MetricFamily):
                return ""
            metric_value = evaluator.evaluate_metric(metric, evaluator.model)
            lines = [
                str(metric.description),
                str(metric.formula),
                metric_tables.format_calculation(evaluator, metric),
                str(metric_value.reason or ""),
                metric_value.interval_text and f"{_('95% interval')} {metric_value.interval_text}",
            ]
            return f"<b>{escape(str(metric.name))}</b>" + "".join(f"<p>{escape(line)}</p>" for line in lines if line)

        headings = _("Metric"), names[0], "", *names[1:]
        return GridContent(len(entries), headings, (False, *[True] * (len(headings) - 1)), get_cell, get_tooltip)
