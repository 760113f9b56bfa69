"""The main workspace: tabs, with the sidebar beside them and the slider below."""

import shiboken6
from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QMenu, QScrollArea, QStackedWidget, QTabBar, QWidget

from core.base.i18n import _
from core.views.pages import ChartItem, Page, get_pages
from gui.panels.controls import CompareControls
from gui.panels.cutoff import CutoffPage
from gui.panels.expanded_chart import ExpandedChartView
from gui.panels.filters import FilterBar
from gui.panels.grouping_controls import SegmentControls, StabilityControls
from gui.panels.overview import OverviewView
from gui.panels.page import PageView
from gui.panels.rows import RowsView
from gui.panels.scrolling_page import ScrollingPage
from gui.panels.sidebar import Sidebar
from gui.panels.threshold import ThresholdBar
from gui.panels.variables import VariablesView
from gui.panels.view import LazyView
from gui.state.session import Session
from gui.widgets.basic import make_button, make_column, make_row

_VIEWS = {"overview": OverviewView, "cutoff": CutoffPage, "variables": VariablesView}
_CONTROLS = {"compare": CompareControls, "segments": SegmentControls, "stability": StabilityControls}


def _create_view(session: Session, page: Page | None) -> LazyView:
    """Return the view for `page`. None creates the Rows tab, which has no report page."""
    if page is None:
        return RowsView(session)
    if page.key in _VIEWS:
        return _VIEWS[page.key](session, page)
    if page.key in _CONTROLS:
        return ScrollingPage(session, page, _CONTROLS[page.key](session))
    return ScrollingPage(session, page)


class Workbench(QWidget):
    def __init__(self, session: Session, export_menu: QMenu) -> None:
        super().__init__()
        self._session = session
        self._pages: dict[str, Page | None] = {}
        self._views: dict[Page | None, LazyView] = {}
        self._expanded_view: ExpandedChartView | None = None
        self._previous_focus: QWidget | None = None  # Where the focus returns when the expanded chart closes.
        self.sidebar = Sidebar(session)
        self.threshold_bar = ThresholdBar(session)
        self.tabs = QTabBar(drawBase=False, expanding=False, usesScrollButtons=False)
        self.tabs.setAccessibleName(_("Tabs"))
        self.tabs.currentChanged.connect(self._on_tab_selected)
        self.filter_bar = FilterBar(session)
        export_button = make_button(_("Export"), variant="primary")
        export_button.setMenu(export_menu)
        self._stack = QStackedWidget()
        self._tab_row = make_row(self.tabs, None, export_button)
        self.main_layout = make_column(self._tab_row, self.filter_bar, (self._stack, 1), self.threshold_bar, spacing=6)
        self.filter_bar.own_row_needed.connect(self._position_filter_bar)
        self.setLayout(make_row(self.sidebar, (self.main_layout, 1)))
        for signal in (session.dataset_changed, session.config_changed, session.display_changed):
            signal.connect(self._show_current_page)
        session.dataset_closing.connect(self._scroll_to_top)
        session.dataset_changed.connect(self.collapse_chart)

    @property
    def current_view(self) -> QWidget | None:
        return self._stack.currentWidget()

    def _position_filter_bar(self, in_own_row: bool) -> None:
        if in_own_row and self._tab_row.indexOf(self.filter_bar) >= 0:
            self._tab_row.removeWidget(self.filter_bar)
            self.filter_bar.setContentsMargins(0, 0, 0, 0)
            self.main_layout.insertWidget(1, self.filter_bar)
        elif not in_own_row and self.main_layout.indexOf(self.filter_bar) >= 0:
            self.main_layout.removeWidget(self.filter_bar)
            self.filter_bar.setContentsMargins(24, 0, 0, 0)
            # The high stretch factor gives it the free space before the spacer.
            self._tab_row.insertWidget(1, self.filter_bar, 100)

    def _expand_chart(self, chart_item: ChartItem | None) -> None:
        view = self.current_view
        assert isinstance(view, PageView)
        self._previous_focus = self.focusWidget()
        self._expanded_view = ExpandedChartView(self._session, view.page, chart_item)
        self._expanded_view.expansion_toggled.connect(self.collapse_chart)
        self._stack.addWidget(self._expanded_view)
        self._stack.setCurrentWidget(self._expanded_view)
        self.sidebar.hide()
        self._expanded_view.setFocus()

    def collapse_chart(self) -> None:
        """Return from the chart that fills the window, if there is one, to its tab."""
        view, self._expanded_view = self._expanded_view, None
        if view is None:
            return
        self.sidebar.show()
        self._show_current_page()
        self._stack.removeWidget(view)
        view.deleteLater()
        if self._previous_focus and shiboken6.isValid(self._previous_focus) and self._previous_focus.isVisible():
            self._previous_focus.setFocus()

    def toggle_chart_expansion(self) -> None:
        """Fill the window with the chart that has the focus, or else with the tab's first; or return to the tab."""
        view, focus_widget = self.current_view, self.focusWidget() or self
        if self._expanded_view:
            self.collapse_chart()
        elif isinstance(view, PageView):
            items = [item for item, card in view.expandable_cards.items() if card.isVisible()]
            items.sort(key=lambda item: not view.expandable_cards[item].isAncestorOf(focus_widget))
            if items:
                self._expand_chart(items[0])

    def _scroll_to_top(self) -> None:
        """Scroll every tab to the top, so that a new file's tabs start at their verdicts."""
        for area in self._stack.findChildren(QScrollArea):
            area.verticalScrollBar().setValue(0)

    def _on_tab_selected(self, index: int) -> None:
        self._session.update_display(page=list(self._pages)[index])

    def _update_tabs(self, current_key: str) -> None:
        # A page's title depends on the vocabulary.
        titles = [str(page.title) if page else _("Rows##tab") for page in self._pages.values()]
        with QSignalBlocker(self.tabs):
            if titles != [self.tabs.tabText(index) for index in range(self.tabs.count())]:
                while self.tabs.count():
                    self.tabs.removeTab(0)
                for title in titles:
                    self.tabs.addTab(title)
            self.tabs.setCurrentIndex(list(self._pages).index(current_key))

    def _show_current_page(self) -> None:
        self._pages = {page.key: page for page in get_pages(self._session.evaluator)}
        self._pages["rows"] = None
        key = self._session.analysis.config.display.page
        if key not in self._pages:
            key = next(iter(self._pages))
        self._update_tabs(key)
        if self._expanded_view:
            if self._expanded_view.page.key != key:
                self.collapse_chart()
            return
        page = self._pages[key]
        if page not in self._views:
            view = self._views[page] = _create_view(self._session, page)
            self._stack.addWidget(view)
            if isinstance(view, PageView):
                view.expansion_toggled.connect(self._expand_chart)
        self._stack.setCurrentWidget(self._views[page])
        # Removed last: removing the current view would show another obsolete view on data of the wrong task.
        for obsolete_page in [page for page in self._views if page not in self._pages.values()]:
            view = self._views.pop(obsolete_page)
            self._stack.removeWidget(view)
            view.deleteLater()
