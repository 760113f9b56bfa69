"""The view in which one chart of a tab fills the window."""

from core.views.overview.confusion_tables import build_confusion_table
from core.views.pages import ChartItem, Page
from gui.panels.page import PageContent, PageView
from gui.state.session import Session
from gui.widgets.basic import make_column


class ExpandedChartView(PageView):
    def __init__(self, session: Session, page: Page, chart_item: ChartItem | None) -> None:
        """Show `chart_item` of `page`, or the confusion matrix if it is None."""
        if chart_item is None:
            super().__init__(session, Page(page.key, page.title, tables=(build_confusion_table,)))
        else:
            super().__init__(session, Page(page.key, page.title, charts=(chart_item,)))
        self.card = self.expandable_cards[chart_item]
        self.setLayout(make_column(self.card))

    @property
    def is_expanded(self) -> bool:
        return True

    def show_content(self, content: PageContent) -> None:
        super().show_content(content)
        if self.card.isHidden():  # The chart does not apply under the new settings.
            self.expansion_toggled.emit(None)
        elif self.hasFocus():
            for card in self.charts.values():
                card.plot.setFocus()
