"""The standard tab layout: verdict and controls, then a grid of charts, then tables."""

from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QGridLayout, QSizePolicy

from core.analysis.pipeline import Analysis
from core.base.i18n import _, get_domain
from core.views.conclusions import build_tab_verdict
from core.views.pages import Page, TableItem
from core.views.profiles import get_profile
from gui.panels.cards import Card, ChartCard, TableCard
from gui.panels.controls import PageControls
from gui.panels.deferred import DeferredPanel
from gui.panels.page import PageContent, PageView
from gui.state.session import Session
from gui.widgets.basic import (
    LayoutItem,
    escape_ampersands,
    format_tooltip,
    make_button,
    make_column,
    make_row,
    make_scroll_area,
    make_timer,
)

_MAX_LISTED_TITLES = 3
_MIN_CHART_WIDTH, _MAX_CHART_HEIGHT = 225, 440
# Divisible by 1 to 4, so that a row of up to four charts fills the grid.
_GRID_COLUMNS = 12


def is_minimal_dataset(analysis: Analysis) -> bool:
    """Return True if there is one model, no other variable, and the general vocabulary."""
    evaluator = analysis.evaluator
    return (
        analysis.domain == "general"
        and len(evaluator.models) == 1
        and not evaluator.grouping.column_index.attribute_columns
    )


class ScrollingPage(PageView):
    def __init__(self, session: Session, page: Page, controls: PageControls | None = None) -> None:
        super().__init__(session, page)
        self.controls = controls
        self.deferred_panel = DeferredPanel(session, page.deferred_section) if page.deferred_section else None
        self.collapsed_cards: list[Card] = []
        self._is_expanded, self._domain = False, get_domain()  # Another field collapses its cards again.
        self._scroll_target: Card | None = None
        # Delayed until the page has been laid out again.
        self._scroll_timer = make_timer(self, 20, self._scroll_to_target)
        self.more_button = make_button("", lambda: self._scroll_to_card(self.collapsed_cards[0]), "link")
        self.more_button.setSizePolicy(QSizePolicy.Policy.Maximum, QSizePolicy.Policy.Fixed)
        self.more_button.setMinimumWidth(60)
        self.footer = make_row(self.more_button, None)
        self._chart_rows: list[list[ChartCard]] = []
        self._chart_grid = QGridLayout()
        self._chart_grid.setSpacing(8)
        for index in range(_GRID_COLUMNS):
            self._chart_grid.setColumnStretch(index, 1)
        for card in self.charts.values():
            card.setMinimumHeight(275)
            card.setMaximumHeight(_MAX_CHART_HEIGHT)
            card.ignores_wheel = bool(self.tables)
            self._chart_grid.addWidget(card, 0, 0)
        self._build_layout()
        # Shown once they have content.
        for widget in (self.more_button, *self.charts.values(), *self.tables.values()):
            widget.hide()

    def _create_table_card(self, view_item: TableItem) -> TableCard:
        return TableCard(self.session, sortable=self.page.key == "segments")

    def _build_layout(self) -> None:
        self._upper_tables, self._lower_tables = make_column(), make_column(*self.tables.values())
        above: list[LayoutItem] = [*filter(None, [self.controls]), self._upper_tables]
        below: list[LayoutItem] = [self._lower_tables]
        if self.deferred_panel:
            self.deferred_panel.content_changed.connect(self._update_verdict)
            self.deferred_panel.content_changed.connect(self._evidence_timer.start)
            # A section that continues below the charts follows the controls, which apply to it too.
            above.insert(len(above) if self.deferred_panel.trailing_cards else 0, self.deferred_panel)
            below[:0] = self.deferred_panel.trailing_cards
        content = make_column(*above, (self._chart_grid, 100), *below, self.footer, None)
        self.scroll_area = make_scroll_area(content, self)
        self.setLayout(make_column(self.verdict, (self.scroll_area, 1)))

    def _arrange_tables(self) -> None:
        """Put the leading tables above the charts, and the others below them in the order of the field's profile."""
        profile = get_profile()
        for view_item, card in profile.sort_items(self.tables.items(), lambda entry: entry[1].key):
            is_leading = view_item in self.page.leading_tables or card.key in profile.leading_items
            for layout in (self._upper_tables, self._lower_tables):
                layout.removeWidget(card)
            (self._upper_tables if is_leading else self._lower_tables).addWidget(card)

    def _arrange_charts(self) -> None:
        sorted_cards = get_profile().sort_items(self.charts.values(), lambda card: card.key)
        visible_cards = [card for card in sorted_cards if not card.isHidden()]
        column_count = max(len(visible_cards), 1) if len(visible_cards) <= 4 else 3
        if self.width() < _MIN_CHART_WIDTH * column_count:
            column_count = 2
        chart_rows = [
            visible_cards[start : start + column_count] for start in range(0, len(visible_cards), column_count)
        ]
        if chart_rows == self._chart_rows:
            return
        self._chart_rows = chart_rows
        for index, cards in enumerate(chart_rows):
            span = _GRID_COLUMNS // len(cards)
            for position, card in enumerate(cards):
                self._chart_grid.removeWidget(card)
                self._chart_grid.addWidget(card, index, position * span, 1, span)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._arrange_charts()

    def _collapse_secondary_cards(self) -> None:
        """Hide the cards that the field's profile lists under "More", unless that would leave the tab empty."""
        profile, evaluator = get_profile(), self.session.evaluator
        cards = [card for card in (*self.charts.values(), *self.tables.values()) if not card.isHidden()]
        self.collapsed_cards = [card for card in cards if profile.is_item_secondary(evaluator, card.key)]
        if self._is_expanded or self.collapsed_cards == cards:
            self.collapsed_cards = []
        for card in self.collapsed_cards:
            card.hide()
        titles = [card.title.text() for card in self.collapsed_cards]
        self.more_button.setToolTip(format_tooltip(_(", ").join(titles)))
        if len(titles) > _MAX_LISTED_TITLES:
            titles[_MAX_LISTED_TITLES:] = ["…"]
        self.more_button.setText(escape_ampersands(_("More: {titles}", titles=_(", ").join(titles))))
        self.more_button.setVisible(bool(self.collapsed_cards))

    def show_collapsed_cards(self) -> None:
        self._is_expanded = True
        self.more_button.hide()
        while self.collapsed_cards:
            self.collapsed_cards.pop().show()
        self._arrange_charts()
        self.update_threshold()

    def _list_available_cards(self) -> list[Card]:
        return [*super()._list_available_cards(), *self.collapsed_cards]

    def _scroll_to_card(self, card: Card) -> None:
        if card in self.collapsed_cards:
            self.show_collapsed_cards()
        self._scroll_target = card
        self._scroll_timer.start()

    def _scroll_to_target(self) -> None:
        assert self._scroll_target is not None
        super()._scroll_to_card(self._scroll_target)

    def _update_verdict(self) -> None:
        sentences = [*self.sentences, *(self.deferred_panel.sentences if self.deferred_panel else ())]
        self.verdict.show_verdict(build_tab_verdict(sentences, self.session.evaluator.model))

    def show_content(self, content: PageContent) -> None:
        super().show_content(content)
        self._collapse_secondary_cards()
        self._arrange_tables()
        self._arrange_charts()
        if self.controls:
            self.controls.update_controls(self.session.evaluator)
        if self.deferred_panel:
            self.deferred_panel.schedule_job()

    def release_data(self) -> None:
        self._is_expanded = self._is_expanded and self._domain == get_domain()
        self._domain = get_domain()
        if self.deferred_panel:
            self.deferred_panel.clear_content()
        super().release_data()

    def invalidate(self) -> None:
        if self.deferred_panel:
            self.deferred_panel.mark_stale()
        super().invalidate()
