"""Every control is reachable by the Tab key and has an accessible name."""

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QAccessible
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QApplication,
    QComboBox,
    QDialog,
    QGraphicsView,
    QHeaderView,
    QLineEdit,
    QRadioButton,
    QSlider,
    QWidget,
)

from tests.driver import get_cell_texts

CONTROL_TYPES = (QAbstractButton, QAbstractItemView, QComboBox, QGraphicsView, QLineEdit, QSlider)


def get_accessible_name(widget):
    return widget.accessibleName() or QAccessible.queryAccessibleInterface(widget).text(QAccessible.Text.Name)


def collect_tab_stops(window):
    window.activateWindow()
    QApplication.processEvents()
    QTest.keyClick(QApplication.focusWidget() or window, Qt.Key.Key_Tab)
    stops = []
    while (widget := QApplication.focusWidget()) not in stops:
        stops.append(widget)
        QTest.keyClick(widget, Qt.Key.Key_Tab)
    return stops


def check_accessibility(window):
    stops = collect_tab_stops(window)
    assert [type(widget).__name__ for widget in stops if not get_accessible_name(widget).strip("·× ")] == []
    controls = [
        widget
        for widget in window.findChildren(QWidget)
        if isinstance(widget, CONTROL_TYPES)
        and not isinstance(widget, QHeaderView)
        # The arrow keys reach the other buttons of a group.
        and not (isinstance(widget, QRadioButton) and not widget.isChecked())
        and widget.isVisible()
        and widget.isEnabled()
    ]
    assert [
        get_accessible_name(widget) for widget in controls if widget not in stops and widget.parent() not in stops
    ] == []


@pytest.mark.parametrize("name", ["credit", "animals", "house_prices", "screening"])
def test_every_control_of_every_tab(app, name):
    check_accessibility(app.window)
    app.open_sample(name)
    for tab in app.tab_titles:
        app.select_tab(tab)
        check_accessibility(app.window)


@pytest.mark.parametrize("item", ["Columns…", "Type a confusion matrix…", "Report…", "Metrics and first steps"])
def test_every_control_of_every_dialog(app, item):
    app.open_sample("credit")
    app.trigger_action(item)
    check_accessibility(app.window.findChild(QDialog))


@pytest.mark.parametrize("item", ["Next tab", "Columns…", "Report…"])
def test_focus_is_visible_on_every_control(app, item):
    app.open_sample("credit")
    app.trigger_action(item)
    window, unchanged_names = app.window.findChild(QDialog) or app.window, []
    for _stop in collect_tab_stops(window):
        widget = QApplication.focusWidget()
        focused_image = widget.grab().toImage()
        QTest.keyClick(widget, Qt.Key.Key_Tab)
        if widget.grab().toImage() == focused_image:
            unchanged_names.append(f"{type(widget).__name__} {get_accessible_name(widget)}")
    assert unchanged_names == []


@pytest.mark.parametrize("text", ["+ Filter", "Figure…", "Fill the window with a chart"])
def test_every_control_of_the_filter_and_chart_views(app, text):
    app.open_sample("credit")
    if text == "+ Filter":
        app.click_button(text)
    else:
        app.trigger_action(text, app.window)
    check_accessibility(app.window.findChild(QDialog) or app.window)


def test_the_s_key_sorts_by_the_current_column(app):
    app.open_sample("textbook")
    app.select_tab("Rows")
    app.select_option(app.view.filter, "All rows")
    app.click_cell(app.view.grid, 0, 0)
    orders = []
    for _press in range(3):
        app.press_key(app.view.grid, Qt.Key.Key_S)
        orders.append([row[0] for row in get_cell_texts(app.view.grid)])
    assert orders[:2] == [["2", "3", "4", "5"], ["5", "4", "3", "2"]]
    assert app.view.grid.get_sort_order(9) is None
