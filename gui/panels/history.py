"""The window that shows the history of a saved analysis whose data file is missing."""

from PySide6.QtWidgets import QWidget

from core.analysis.persistence.saving import HistoryOnlyAnalysis
from core.base.i18n import _
from core.views.stability.history_charts import CHART_BUILDERS
from core.views.stability.history_tables import build_history_table, build_variable_psi_table
from gui.panels.cards import ChartCard, TableCard
from gui.state.session import Session
from gui.widgets.basic import Dialog, make_column, make_label, make_row, make_scroll_area, resize_within_screen


class HistoryWindow(Dialog):
    def __init__(self, parent: QWidget, session: Session, saved_history: HistoryOnlyAnalysis) -> None:
        super().__init__(parent, _("History"))
        config = saved_history.analysis_config.choices
        self.charts: list[ChartCard] = []
        for chart in filter(None, (build(config.history, config.limits) for build in CHART_BUILDERS)):
            card = ChartCard(session)
            self.charts.append(card)
            card.setMinimumHeight(260)
            card.ignores_wheel = True
            card.set_chart(chart)
        self.tables: list[TableCard] = []
        for table in filter(
            None, [build_history_table(config.history, config.limits), build_variable_psi_table(config.history)]
        ):
            self.tables.append(TableCard(session))
            self.tables[-1].set_table(table)
        for content_card in (*self.charts, *self.tables):
            content_card.remove_image_actions()
        content = make_column(
            make_label(str(saved_history.text), wrap=True), make_row(*self.charts), *self.tables, None
        )
        self.setLayout(make_column(make_scroll_area(content), margins=(12, 10, 12, 10)))
        resize_within_screen(self, 1200, 680)
