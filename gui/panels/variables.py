"""The Variables tab: all variables on the left, and the selected variable on the right."""

from PySide6.QtWidgets import QWidget

from core.analysis.diagnostics import feature_summary
from core.analysis.diagnostics.feature_binning import get_frozen_variables, is_binning_cached
from core.analysis.diagnostics.precompute import prepare_variables
from core.analysis.evaluator import Evaluator
from core.base.i18n import LazyString, _
from core.views.pages import Page, TableItem
from core.views.variables import variable_tables
from gui.panels.cards import TableCard
from gui.panels.controls import EdgesField
from gui.panels.deferred import JobPlaceholder
from gui.panels.page import PageContent, PageView
from gui.state.session import Session
from gui.widgets.basic import make_column, make_label, make_row, make_scroll_area
from gui.widgets.fields import LabeledField

_MAX_LIST_WIDTH_SHARE = 0.46
# A list of at most this many variables leaves space for a chart below it.
_MAX_SHORT_LIST_ROWS = 6
_MIN_LIST_WIDTH_SHARE_WITH_CHART = 0.35


class EdgeControls(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.name_label = make_label(variant="title")
        self._session = session
        self.edges = EdgesField(session, _("Edges"), self._set_edges)
        self.edges.setToolTip(_("Type other edges and press Enter. Clear them to get the usual bins back."))
        self._labeled_edges = LabeledField(self.edges)
        self.setLayout(make_row(self.name_label, (self._labeled_edges, 100), None, margins=(4, 0, 0, 0)))

    def _set_edges(self, edges: tuple[float, ...] | None) -> None:
        column, variable_edges = self.name_label.text(), dict(self._session.evaluator.config.variable_edges)
        variable_edges.pop(column, None)
        if edges:
            variable_edges[column] = edges
        self._session.update_config(variable=column, variable_edges=variable_edges)

    def update_controls(self, evaluator: Evaluator) -> None:
        """Show the selected variable's bin edges. The variables of `evaluator` must already be binned."""
        bins = feature_summary.get_selected_variable(evaluator).variable.bins
        is_frozen = bins.column in get_frozen_variables(evaluator, evaluator.model)
        self.name_label.setText(bins.column)
        self.edges.show_edges(bins.cut_points or evaluator.config.variable_edges.get(bins.column))
        self.edges.setReadOnly(is_frozen)
        self._labeled_edges.set_label(_("Frozen edges") if is_frozen else _("Edges"))
        self._labeled_edges.setVisible(bins.categories is None)


class VariablesView(PageView):
    def __init__(self, session: Session, page: Page) -> None:
        super().__init__(session, page)
        # The slider may replace the session's evaluator while this one is displayed.
        self._displayed_evaluator: Evaluator | None = None
        self.placeholder = JobPlaceholder(self.session, LazyString("Reading the variables"), self._refresh_content)
        self.edge_controls, self.variable_list = (
            EdgeControls(self.session),
            self.tables[variable_tables.build_variable_table],
        )
        for chart in self.charts.values():
            chart.setMinimumHeight(225)
            chart.ignores_wheel = True
            chart.hide()
        # The first two charts label bins by number, so the table that names them comes next.
        outcomes, shares, *trends = ((chart, 1) for chart in self.charts.values())
        bin_card, *other_cards = (card for card in self.tables.values() if card is not self.variable_list)
        self._share_chart, self._bin_chart_row, self._left_column = (
            shares[0],
            make_row(outcomes, shares),
            make_column((self.variable_list, 1)),
        )
        self.scroll_area = make_scroll_area(
            make_column(self._bin_chart_row, bin_card, make_row(*trends), *other_cards, None)
        )
        self._left_area, self._body = make_scroll_area(self._left_column), QWidget()
        self._body.setLayout(make_row(self._left_area, (make_column(self.edge_controls, (self.scroll_area, 1)), 1)))
        self.setLayout(make_column(self.placeholder, self.verdict, (self._body, 100), None))
        self._body.hide()

    def _create_table_card(self, view_item: TableItem) -> TableCard:
        is_list = view_item is variable_tables.build_variable_table
        return TableCard(self.session, scrolls=is_list, sortable=is_list)

    def _refresh_content(self) -> None:
        self._displayed_evaluator = evaluator = self.session.evaluator
        if is_binning_cached(evaluator):
            super()._refresh_content()
            return
        self._subset_cache = evaluator.grouping.subset_cache
        self._body.setEnabled(False)
        self.placeholder.run_job(
            lambda progress: prepare_variables(evaluator, progress), lambda _result: self._on_variables_prepared()
        )

    def _on_variables_prepared(self) -> None:
        self._displayed_evaluator = self.session.evaluator
        super()._refresh_content()

    def invalidate(self) -> None:
        self.placeholder.cancel_job()
        self._displayed_evaluator = None
        super().invalidate()

    def release_data(self) -> None:
        self.verdict.show_verdict(None)
        self._body.hide()
        super().release_data()

    def show_content(self, content: PageContent) -> None:
        assert self._displayed_evaluator is not None
        super().show_content(content)
        self._body.setEnabled(True)
        self._body.show()
        self.edge_controls.update_controls(self._displayed_evaluator)
        width = max(min(self.variable_list.grid.natural_width + 32, round(_MAX_LIST_WIDTH_SHARE * self.width())), 240)
        if len(self.variable_list.table.rows) <= _MAX_SHORT_LIST_ROWS:
            width = max(width, round(_MIN_LIST_WIDTH_SHARE_WITH_CHART * self.width()))
            self._left_column.addWidget(self._share_chart, 1)
        else:
            self._bin_chart_row.addWidget(self._share_chart, 1)
        self._left_area.setFixedWidth(width)
        self.variable_list.highlight_row(self.edge_controls.name_label.text())
