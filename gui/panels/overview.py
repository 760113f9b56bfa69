"""The Overview tab: a grid of charts that fills the window, with the verdict above and the summary beside it."""

from PySide6.QtWidgets import QGridLayout, QWidget

from core.base.i18n import _
from core.settings.evaluation_config import EvaluationConfig
from core.views.pages import Page, TableItem
from gui.panels.cards import TableCard
from gui.panels.conclusions import OverviewVerdictJob
from gui.panels.page import PageContent, PageView
from gui.panels.summary import SummaryPanel
from gui.state.session import Session
from gui.widgets.basic import make_column, make_label, make_row, make_scroll_area, make_timer

# The verdict follows the threshold only once the slider has rested for this long.
_VERDICT_DELAY_MS = 500


class OverviewView(PageView):
    def __init__(self, session: Session, page: Page) -> None:
        super().__init__(session, page)
        self.summary, self.verdict_job = SummaryPanel(session), OverviewVerdictJob(session, self.verdict)
        self._verdict_timer = make_timer(self, _VERDICT_DELAY_MS, self.verdict_job.start)
        self._verdict_config: EvaluationConfig | None = None
        cards: list[QWidget] = list(self.charts.values())
        if self.matrix:
            cards.append(self.matrix)
        grid = self._grid = QGridLayout()
        grid.setSpacing(8)
        # With an odd number of cards, the first one takes a whole row.
        extra_span = len(cards) % 2
        for index, card in enumerate(cards):
            if index:
                row_index, column_index = divmod(index + extra_span, 2)
                grid.addWidget(card, row_index, column_index)
            else:
                row_index = column_index = 0
                grid.addWidget(card, 0, 0, 1, 1 + extra_span)
            grid.setRowStretch(row_index, 1)
            grid.setColumnStretch(column_index, 1)
        self._table_row = QWidget()
        self._table_row.setLayout(make_row(*zip(self.tables.values(), (3, 2), strict=False)))
        no_curves_text = _("There are no curves, because predicted labels have no score to set a threshold on.")
        self.no_curves_label = make_label(no_curves_text, "muted")
        content = make_column((make_row((grid, 1), self.summary), 2), (self._table_row, 1), self.no_curves_label)
        self.setLayout(make_column(self.verdict, (make_scroll_area(content), 1)))
        self._table_row.hide()
        self.no_curves_label.hide()

    def _create_table_card(self, view_item: TableItem) -> TableCard:
        return TableCard(self.session, scrolls=True, sortable=True)

    def show_content(self, content: PageContent) -> None:
        self._table_row.setVisible(any(content.tables.values()))
        super().show_content(content)
        if len(self.charts) % 2 and not self.matrix:
            # A hidden first chart, such as the one over time without dates, leaves no empty row.
            self._grid.setRowStretch(0, int(content.charts[self.page.charts[0]] is not None))
        has_probabilities = any(model.probabilities for model in self.session.evaluator.dataset.models)
        self.no_curves_label.setVisible(not self.charts and not has_probabilities)
        self._verdict_config = content.config
        self.verdict_job.start()

    def _update_verdict(self) -> None:
        """Do nothing, since `verdict_job` fills the bar."""

    def update_threshold(self) -> None:
        super().update_threshold()
        config = self.session.evaluator.config
        if config is not self._verdict_config and self.verdict.verdict:
            self._verdict_config = config
            self.verdict_job.cancel()
            self._verdict_timer.start()

    def release_data(self) -> None:
        self.verdict.show_verdict(None)
        super().release_data()

    def invalidate(self) -> None:
        """Grey out the stale verdict. It stays visible so that the layout does not shift."""
        self._verdict_timer.stop()
        self.verdict_job.cancel()
        self.verdict.setEnabled(False)
        super().invalidate()
