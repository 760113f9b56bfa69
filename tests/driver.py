"""Drives the window as a user would, through clicks, drags and keys."""

from PySide6.QtCore import QMimeData, QPoint, QPointF, Qt, QTimer, QUrl
from PySide6.QtGui import QAction, QDragEnterEvent, QDropEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QFileDialog, QPushButton

from core.settings.demos import DEMOS

LEFT_BUTTON = Qt.MouseButton.LeftButton
NO_MODIFIER = Qt.KeyboardModifier.NoModifier


def get_cell_texts(grid):
    model = grid.model()
    return [
        [model.index(row, column).data() for column in range(model.columnCount())] for row in range(model.rowCount())
    ]


class WindowDriver:
    def __init__(self, window, qtbot, monkeypatch):
        self.window, self.session = window, window.session
        self._qtbot, self._monkeypatch = qtbot, monkeypatch
        self.wait_after_action = True  # Whether each action waits until the window is idle.

    @property
    def evaluator(self):
        return self.session.evaluator

    @property
    def view(self):
        return self.window.workbench.current_view

    @property
    def threshold_bar(self):
        return self.window.workbench.threshold_bar

    @property
    def sidebar(self):
        return self.window.workbench.sidebar

    @property
    def filter_bar(self):
        return self.window.workbench.filter_bar

    @property
    def tab_titles(self):
        tabs = self.window.workbench.tabs
        return [tabs.tabText(index) for index in range(tabs.count())]

    def wait_until_idle(self):
        """Process events until no job or short timer is pending, or only once if `wait_after_action` is False."""

        def is_idle():
            QApplication.processEvents()
            has_pending_timer = any(
                timer.isActive() and timer.interval() < 1000
                for timer in self.window.findChildren(QTimer)
                if timer.isSingleShot()
            )
            return self.session.jobs.is_idle and not has_pending_timer

        QApplication.processEvents()
        for _ in range(2 * self.wait_after_action):
            self._qtbot.waitUntil(is_idle, timeout=60_000)

    def drop_files(self, *paths):
        mime_data = QMimeData()
        mime_data.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
        arguments = Qt.DropAction.CopyAction, mime_data, LEFT_BUTTON, NO_MODIFIER
        QApplication.sendEvent(self.window, QDragEnterEvent(QPointF(500, 300), *arguments))
        QApplication.sendEvent(self.window, QDropEvent(QPointF(500, 300), *arguments))
        self.wait_until_idle()

    def drop_and_select_all_rows(self, path):
        """Drop `path` and select "All rows", so that the metrics cover every sample."""
        self.drop_files(path)
        self.select_option(self.filter_bar.sample, "All rows")

    def open_sample(self, name):
        self.trigger_action(next(str(demo.title) for demo in DEMOS if demo.file == f"{name}.csv"))

    def trigger_action(self, text, owner=None):
        next(action for action in (owner or self.window.menus).findChildren(QAction) if action.text() == text).trigger()
        self.wait_until_idle()

    def click_button(self, text, owner=None):
        """Click the first visible button in `owner`, or in the window, whose text starts with `text`."""
        buttons = (owner or self.window).findChildren(QPushButton)
        QTest.mouseClick(
            next(button for button in buttons if button.text().startswith(text) and button.isVisible()), LEFT_BUTTON
        )
        self.wait_until_idle()

    def select_tab(self, title, show_more=True):
        """Click the tab `title`. With `show_more`, also show the cards that the field's profile collapses."""
        tabs = self.window.workbench.tabs
        self.click_at(tabs, tabs.tabRect(self.tab_titles.index(title)).center())
        if show_more and getattr(self.view, "collapsed_cards", None):
            self.view.show_collapsed_cards()
            self.wait_until_idle()

    def get_findings_text(self):
        """Return the current tab's verdict and the findings behind it, one on each line."""
        return "\n".join(conclusion.text for conclusion in self.view.verdict.conclusions)

    def click_at(self, widget, position):
        QTest.mouseClick(widget, LEFT_BUTTON, pos=position)
        self.wait_until_idle()

    def click_cell(self, grid, row, column):
        self.click_at(grid.viewport(), grid.visualRect(grid.model().index(row, column)).center())

    def click_heading(self, grid, text):
        header, column = grid.horizontalHeader(), list(grid.content.headings).index(text)
        self.click_at(header.viewport(), QPoint(header.sectionViewportPosition(column) + 15, 8))

    def select_option(self, combo_box, text):
        combo_box.showPopup()
        combo_box.view().setCurrentIndex(combo_box.model().index(combo_box.findText(text), 0))
        QTest.keyClick(combo_box.view(), Qt.Key.Key_Return)
        self.wait_until_idle()
        assert combo_box.currentText() == text

    def enter_text(self, field, text):
        """Replace the text of `field` and press Enter."""
        field.selectAll()
        QTest.keyClicks(field, text)
        self.press_key(field, Qt.Key.Key_Return)

    def press_key(self, widget, key, modifier=NO_MODIFIER):
        QTest.keyClick(widget, key, modifier)
        self.wait_until_idle()

    def drag_mouse(self, widget, start, end):
        QTest.mousePress(widget, LEFT_BUTTON, pos=start)
        QTest.mouseMove(widget, (start + end) / 2)
        QTest.mouseMove(widget, end)
        QTest.mouseRelease(widget, LEFT_BUTTON, pos=end)
        self.wait_until_idle()

    def find_plot(self, key):
        return next(card.plot for card in self.view.charts.values() if card.plot.chart and card.plot.chart.key == key)

    def find_table_card(self, key):
        return next(card for card in self.view.tables.values() if card.table.key == key)

    def get_summary(self):
        """Return the displayed value of each row of the summary panel, keyed by its name."""
        return {name: value for name, value, *_others in get_cell_texts(self.view.summary.grid)}

    def mock_save_dialog(self, path):
        self._monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(path), ""))

    def mock_open_dialog(self, *paths):
        remaining = iter(paths)
        self._monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(next(remaining)), ""))
        self._monkeypatch.setattr(QFileDialog, "getOpenFileNames", lambda *_: ([str(path) for path in remaining], ""))
