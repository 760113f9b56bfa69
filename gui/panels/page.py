"""The base of tabs of charts and tables: builds a `Page`'s items and updates them with the threshold."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtGui import QHideEvent
from PySide6.QtWidgets import QScrollArea

from core.analysis.evaluator import Evaluator
from core.settings.evaluation_config import EvaluationConfig
from core.views.chart import Chart
from core.views.conclusions import build_tab_verdict, format_tab_sentences
from core.views.items import ViewItem
from core.views.overview import confusion_tables
from core.views.overview.confusion_tables import ConfusionView
from core.views.overview.multiclass_charts import build_confusion_heat_map
from core.views.pages import ChartItem, Page, TableItem
from core.views.table import Table
from gui.panels.cards import Card, ChartCard, TableCard
from gui.panels.confusion_matrix import MatrixCard
from gui.panels.verdict import VerdictBar
from gui.panels.view import LazyView
from gui.state.session import Session
from gui.widgets.basic import make_timer


@dataclass(frozen=True)
class PageContent:
    """A page's charts, tables and verdict, built in the background under `config`."""

    charts: dict[ChartItem, Chart | None]
    tables: dict[TableItem, Table | None]
    matrix: ConfusionView | None
    heat_map: Chart | None
    sentences: list[str]
    config: EvaluationConfig


class PageView(LazyView):
    """A view with a card for each item of `page`. Subclasses lay out the cards."""

    expansion_toggled = Signal(object)  # The key of a card in `expandable_cards`.

    def __init__(self, session: Session, page: Page) -> None:
        super().__init__(session)
        self.page, self.verdict = page, VerdictBar(session)
        self.sentences: list[str] = []  # Those of `page`, without its deferred section.
        self._highlighted_card: Card | None = None
        # Delayed until the page has been laid out again.
        self._evidence_timer = make_timer(self, 30, self._reveal_evidence)
        session.evidence_requested.connect(self._evidence_timer.start)
        self.charts = {view_item: ChartCard(session) for view_item in page.charts}
        self.matrix = MatrixCard(session) if confusion_tables.build_confusion_table in page.tables else None
        self.tables = {
            view_item: self._create_table_card(view_item)
            for view_item in page.tables
            if view_item is not confusion_tables.build_confusion_table
        }
        # Threshold-dependent items are rebuilt on timers: tables are throttled while the slider moves, and charts are
        # debounced.
        self._table_timer = make_timer(self, 120, self._rebuild_tables)
        self._chart_timer = make_timer(self, 150, self._rebuild_charts)
        self._built_config: EvaluationConfig | None = None
        # The confusion matrix has no chart item, so its key is None.
        self.expandable_cards: dict[ChartItem | None, Card] = {}
        self.expandable_cards.update(self.charts.items())
        if self.matrix:
            self.expandable_cards[None] = self.matrix
        for chart_item, card in self.expandable_cards.items():
            card.add_expand_button(self.is_expanded, partial(self.expansion_toggled.emit, chart_item))

    @property
    def is_expanded(self) -> bool:
        """Whether this view is a single card that fills the window."""
        return False

    def _create_table_card(self, view_item: TableItem) -> TableCard:
        raise NotImplementedError

    def make_builder(self) -> Callable[[Evaluator], PageContent]:
        charts, tables, has_matrix = list(self.charts), list(self.tables), self.matrix is not None
        page = self.page

        def build_content(evaluator: Evaluator) -> PageContent:
            matrix = ConfusionView.from_evaluator(evaluator) if has_matrix else None
            return PageContent(
                {view_item: view_item(evaluator) for view_item in charts},
                {view_item: view_item(evaluator) for view_item in tables},
                matrix,
                build_confusion_heat_map(evaluator) if matrix and matrix.is_large else None,
                format_tab_sentences(evaluator, page),
                evaluator.config,
            )

        return build_content

    def show_content(self, content: PageContent) -> None:
        self._built_config = content.config
        for chart_item, chart in content.charts.items():
            self.charts[chart_item].setVisible(chart is not None)
            if chart:
                self.charts[chart_item].set_chart(chart)
        for table_item, table in content.tables.items():
            self.tables[table_item].setVisible(table is not None)
            if table:
                self.tables[table_item].set_table(table)
        if self.matrix and content.matrix:
            self.matrix.set_matrix(content.matrix, content.heat_map)
        self._set_sentences(content.sentences)
        self._evidence_timer.start()

    def _set_sentences(self, sentences: list[str]) -> None:
        self.sentences = sentences
        self._update_verdict()

    def _update_verdict(self) -> None:
        self.verdict.show_verdict(build_tab_verdict(self.sentences, self.session.evaluator.model))

    def _list_available_cards(self) -> list[Card]:
        """Return the cards that have current content."""
        return [card for card in self.findChildren(Card) if card.isVisible() and card.isEnabled()]

    def _scroll_to_card(self, card: Card) -> None:
        for area in self.findChildren(QScrollArea):
            content = area.widget()
            if content and content.isAncestorOf(card):
                # A card that is taller than the view is shown from its top.
                top = card.mapTo(content, card.rect().topLeft()).y()
                area.ensureVisible(0, top + card.height(), 0, 4)
                area.ensureVisible(0, top, 0, 4)

    def _highlight_card(self, card: Card | None) -> None:
        if self._highlighted_card:
            self._highlighted_card.set_highlighted(False)
        self._highlighted_card = card
        if card:
            card.set_highlighted(True)

    def _reveal_evidence(self) -> None:
        """Scroll to the first card of `session.evidence_keys`. They stay pending until one has content."""
        if not (self.session.evidence_keys and self.is_ready and self.isVisible()):
            return
        cards = self._list_available_cards()
        card = next((card for key in self.session.evidence_keys for card in cards if card.key == key), None)
        if card:
            self.session.evidence_keys = ()
            self._highlight_card(card)
            self._scroll_to_card(card)

    def hideEvent(self, event: QHideEvent) -> None:
        self.session.evidence_keys = ()
        self._highlight_card(None)

    def release_data(self) -> None:
        # Visible charts stay until their replacements are ready, to avoid flicker.
        if not self.isVisible():
            for card in self.charts.values():
                card.release_data()

    def update_threshold(self) -> None:
        evaluator = self.session.evaluator
        for card in self.charts.values():
            if card.isVisible():
                card.update_markers()
        if self.matrix and evaluator.has_scores:
            self.matrix.update_values(ConfusionView.from_evaluator(evaluator))
        if evaluator.config is not self._built_config:
            if not self._table_timer.isActive():
                self._table_timer.start()
            self._chart_timer.start()

    def _rebuild_items[T](self, channel_name: str, updates: dict[ViewItem[T | None], Callable[[T], None]]) -> None:
        """Rebuild the threshold-dependent keys of `updates` in the background and pass each result to its callback."""
        evaluator = self.session.evaluator
        items = [item for item in updates if item.depends_on_threshold(evaluator)]

        def on_done(contents: list[T | None]) -> None:
            for item, content in zip(items, contents, strict=True):
                if content is not None:
                    updates[item](content)

        if items and self.is_ready:
            self.session.jobs.run((self, channel_name), lambda _progress: [item(evaluator) for item in items], on_done)

    def _rebuild_tables(self) -> None:
        self._rebuild_items("tables", {item: card.update_values for item, card in self.tables.items()})

    def _rebuild_charts(self) -> None:
        self._rebuild_items("charts", {item: card.set_chart for item, card in self.charts.items()})
        if self.page.verdict_depends_on_threshold and self.is_ready:
            evaluator, page = self.session.evaluator, self.page
            self.session.jobs.run(
                (self, "verdict"), lambda _progress: format_tab_sentences(evaluator, page), self._set_sentences
            )

    def invalidate(self) -> None:
        for name in ("tables", "charts", "verdict"):
            self.session.jobs.cancel((self, name))
        super().invalidate()
