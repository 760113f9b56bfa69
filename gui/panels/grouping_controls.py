"""The controls of the Segments and Stability tabs."""

from dataclasses import replace
from functools import partial
from itertools import zip_longest
from typing import Literal

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QMenu, QWidget

from core.analysis.evaluator import Evaluator
from core.analysis.grades.migration import get_migration
from core.analysis.monitoring import stability
from core.analysis.performance.segments import get_selected_segment_metrics, list_segment_metrics
from core.base.i18n import LazyString, _
from core.data.filters import format_level_name
from core.settings.evaluation_config import Baseline
from gui.dialogs.limits import LimitsDialog
from gui.panels.controls import EdgesField, PageControls, revert_on_abort
from gui.state.session import Session
from gui.widgets import basic
from gui.widgets.basic import ElidedLabel, add_checkable_action, make_button, make_row
from gui.widgets.fields import LabeledField, ValueComboBox, to_options

_PERIOD_NAMES = {
    "day": LazyString("Day"),
    "week": LazyString("Week"),
    "month": LazyString("Month"),
    "quarter": LazyString("Quarter"),
    "year": LazyString("Year"),
}


class SegmentControls(PageControls):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.first_column = ValueComboBox(_("Split by"), lambda _name: self._apply_segment_columns())
        self.second_column = ValueComboBox(_("Crossed with"), lambda _name: self._apply_segment_columns())
        self.binning_buttons = [make_button("", partial(self._toggle_binning, index), "link") for index in (0, 1)]
        self.metrics_menu = QMenu(self)
        metrics_button = make_button(_("Metrics…"))
        metrics_button.setMenu(self.metrics_menu)
        hint = ElidedLabel(_("Click a row of a table to show only those rows."), "small")
        hint.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        layout_items = (
            LabeledField(self.first_column),
            self.binning_buttons[0],
            LabeledField(self.second_column),
            self.binning_buttons[1],
        )
        self.setLayout(make_row(*layout_items, metrics_button, (hint, 1), margins=(4, 0, 0, 0)))
        revert_on_abort(session, self.first_column, self.second_column)

    def _apply_segment_columns(self) -> None:
        self._session.update_grouping(
            segments=tuple(dict.fromkeys(filter(None, (self.first_column.value, self.second_column.value))))
        )

    def _toggle_binning(self, index: int) -> None:
        """Switch segment column `index` between binned and one segment per value."""
        grouping_config = self._session.grouping_config
        column = self._session.evaluator.grouping.config.segments[index]
        binned = tuple(name for name in grouping_config.binned if name != column)
        unbinned = tuple(name for name in grouping_config.unbinned if name != column)
        if self._session.evaluator.grouping.column_index.type_resolver.is_binned(column, grouping_config):
            self._session.update_grouping(binned=binned, unbinned=(*unbinned, column))
        else:
            self._session.update_grouping(binned=(*binned, column), unbinned=unbinned)

    def _toggle_metric(self, key: str) -> None:
        keys = [metric.key for metric in get_selected_segment_metrics(self._session.evaluator)]
        if key in keys:
            keys.remove(key)
        else:
            # The newest metric goes first, since the chart and the heat map show the first.
            keys.insert(0, key)
        self._session.update_config(segment_metrics=tuple(keys))

    def _update_columns(self, evaluator: Evaluator) -> None:
        grouping = evaluator.grouping
        segment_columns = grouping.config.segments or (grouping.roles.fold,)
        columns = dict.fromkeys(
            [*grouping.column_index.attribute_columns, *self._session.analysis.load_result.columns.table.names]
        )
        self.first_column.set_options(to_options(columns), segment_columns[0], fit_width=True)
        other_columns = (name for name in columns if name != segment_columns[0])
        self.second_column.set_options(
            to_options(other_columns, _("none")), next(iter(segment_columns[1:]), None), fit_width=True
        )
        for binning_button, column in zip_longest(self.binning_buttons, grouping.config.segments):
            binning_button.setVisible(column is not None and grouping.column_index.type_resolver.is_number(column))
            if column is not None:
                is_binned = grouping.column_index.type_resolver.is_binned(column, grouping.config)
                binning_button.setText(_("Keep each value") if is_binned else _("Put into bins"))

    def update_controls(self, evaluator: Evaluator) -> None:
        grouping = evaluator.grouping
        suggested_column = grouping.column_index.suggested_segment
        if suggested_column and not (self._session.grouping_config.segments or grouping.roles.fold):
            self._session.update_grouping(segments=(suggested_column,))
        self._update_columns(evaluator)
        self.metrics_menu.clear()
        selected_metrics = get_selected_segment_metrics(evaluator)
        for metric in list_segment_metrics(evaluator):
            add_checkable_action(
                self.metrics_menu,
                str(metric.name),
                partial(self._toggle_metric, metric.key),
                metric in selected_metrics,
            )


class StabilityControls(PageControls):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.reference = ValueComboBox(_("Reference"), self._on_reference_selected)
        self.period = ValueComboBox(_("Period"), lambda period: session.update_grouping(period=period))
        self.trend = ValueComboBox(_("Chart"), lambda key: session.update_config(trend=key))
        self.edges = EdgesField(session, _("Bands of PSI"), lambda edges: session.configure_model(psi_edges=edges))
        self.edges.setFixedWidth(130)
        self.edges.setPlaceholderText(_("Deciles"))
        fields: tuple[QWidget, ...] = self.reference, self.period, self.trend, self.edges
        self._labeled_fields = {field: LabeledField(field) for field in fields}
        self.limits_button = make_button(_("Limits…"), lambda: LimitsDialog(self, session).open())
        self.start_period, self.end_period = (
            ValueComboBox(_("Migration from"), self._on_migration_period_selected),
            ValueComboBox(_("until"), self._on_migration_period_selected),
        )
        self._migration_row = QWidget()
        self._migration_row.setLayout(make_row(LabeledField(self.start_period), LabeledField(self.end_period), None))
        self._migration_row.hide()
        first_row = make_row(*self._labeled_fields.values(), self.limits_button, None)
        self.setLayout(basic.make_column(first_row, self._migration_row, margins=(4, 0, 0, 0)))
        revert_on_abort(session, self.reference, self.period)

    def _on_migration_period_selected(self, _name: str) -> None:
        self._session.update_config(migration=(self.start_period.value, self.end_period.value))

    def _update_migration_periods(self, evaluator: Evaluator) -> None:
        """List the periods of the migration matrix, which the page has already computed and cached."""
        transitions = get_migration(evaluator)
        self._migration_row.setVisible(transitions is not None and len(transitions.periods) > 2)
        if transitions:
            self.start_period.set_options(
                to_options(transitions.periods[: transitions.periods.index(transitions.end)]),
                transitions.start,
                fit_width=True,
            )
            self.end_period.set_options(
                to_options(transitions.periods[transitions.periods.index(transitions.start) + 1 :]),
                transitions.end,
                fit_width=True,
            )

    def _on_reference_selected(self, baseline: Baseline | Literal[True] | None) -> None:
        """Use `baseline` as the reference and discard the frozen one. True selects the frozen one, and does nothing."""
        if baseline is not True:
            self._session.update_config_async(
                slicing=replace(self._session.grouping_config, baseline=baseline), is_frozen=False
            )

    def _update_references(self, evaluator: Evaluator) -> None:
        options: dict[Baseline | Literal[True] | None, str] = {}
        if frozen := evaluator.get_reference().stored:
            options[True] = _("{name} (frozen)", name=frozen.name)
            if evaluator.dataset.rows_used:
                options[None] = _("Unfreeze")
            self.reference.set_options(options.items(), True, fit_width=True)
            return
        options[None], selected_baseline = _("Automatic: {name}", name=stability.get_reference_name(evaluator)), None
        for group in stability.list_reference_candidates(evaluator):
            for column, level in group.levels.items():
                options[Baseline(column, level.name)] = format_level_name(level.name)
        if evaluator.grouping.explicit_baseline:
            column, level = evaluator.grouping.explicit_baseline
            selected_baseline = Baseline(column, level.name)
            options |= {None: _("Automatic"), selected_baseline: format_level_name(level.name)}
        self.reference.set_options(options.items(), selected_baseline, fit_width=True)

    def update_controls(self, evaluator: Evaluator) -> None:
        grouping = evaluator.grouping
        self._update_references(evaluator)
        self._labeled_fields[self.reference].setVisible(bool(stability.get_reference_name(evaluator)))
        self.limits_button.setVisible(evaluator.has_scores)
        self._update_migration_periods(evaluator)
        periods = grouping.column_index.list_periods(grouping.roles.date) if grouping.roles.date else []
        if periods:
            current_period = grouping.column_index.get_period(str(grouping.roles.date), grouping.config)
            self.period.set_options(
                [(period, _PERIOD_NAMES[period]) for period in periods], current_period, fit_width=True
            )
        self._labeled_fields[self.period].setVisible(len(periods) > 1)
        metrics = stability.list_trend_metrics(evaluator) if len(stability.list_trend_groups(evaluator)) > 1 else []
        self.trend.set_options(
            [(metric.key, metric.name) for metric in metrics], evaluator.config.trend, fit_width=True
        )
        self._labeled_fields[self.trend].setVisible(bool(metrics))
        self.edges.show_edges(evaluator.config.get_model_config(evaluator.model).psi_edges)
        self.edges.setEnabled(not evaluator.dataset.get_model(evaluator.model).grades)
        self._labeled_fields[self.edges].setVisible(evaluator.has_scores and not evaluator.get_reference().is_frozen)
