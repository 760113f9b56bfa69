"""Charts that fill the window, the square ROC, line patterns, and table headings on a scrolling page."""

import pytest
from PySide6.QtCore import QPoint, Qt

from gui.plots.view import PlotView
from tests.gui.consistency import check_against_fresh_evaluation


def get_visible_plots(app):
    return [plot for plot in app.window.findChildren(PlotView) if plot.isVisible()]


def test_every_chart_fills_the_window_by_its_button(app):
    app.open_sample("credit")
    for tab in ("Overview", "Calibration"):
        app.select_tab(tab)
        view = app.view
        for card in [card for card in view.expandable_cards.values() if card.isVisible()]:
            app.click_at(card.expand_button, card.expand_button.rect().center())
            assert app.view.card.title.text() == card.title.text()
            assert app.view.card.width() > 0.95 * app.window.width()
            app.click_button("Back to the tab")
            assert app.view is view and app.sidebar.isVisible()


def test_keys_expand_the_focused_chart_which_follows_the_slider(app, qtbot):
    app.open_sample("credit")
    app.window.activateWindow()
    qtbot.waitUntil(app.window.isActiveWindow)
    plot = app.find_plot("pr")
    plot.setFocus()
    app.press_key(plot, Qt.Key.Key_F11)
    (expanded_plot,) = get_visible_plots(app)
    assert expanded_plot.chart.key == "pr" and expanded_plot.hasFocus()
    app.enter_text(app.threshold_bar.field, "0.3")
    check_against_fresh_evaluation(app)
    app.press_key(expanded_plot, Qt.Key.Key_Escape)
    assert plot.isVisible() and plot.hasFocus()
    check_against_fresh_evaluation(app)
    app.press_key(plot, Qt.Key.Key_F11)
    app.open_sample("house_prices")
    check_against_fresh_evaluation(app)
    assert app.sidebar.isVisible()


@pytest.mark.parametrize("size", [(1366, 740), (1100, 1200)])
def test_roc_is_square(app, size):
    app.open_sample("credit")
    app.window.resize(*size)
    app.wait_until_idle()
    viewport = app.find_plot("roc").get_visible_viewport()
    assert viewport.width == pytest.approx(viewport.height, abs=1.5)


def test_table_headings_stay_in_view_while_the_page_scrolls(app):
    app.open_sample("credit")
    app.select_tab("Cutoff")
    area = app.view.scroll_area
    grid = app.find_table_card("bands").grid
    app.window.resize(1366, 400)
    app.wait_until_idle()
    area.verticalScrollBar().setValue(grid.mapTo(area.widget(), QPoint()).y() + 40)
    assert grid.mapTo(area.viewport(), QPoint()).y() == -40
    assert grid.horizontalHeader().mapTo(area.viewport(), QPoint()).y() == 0
    area.verticalScrollBar().setValue(0)
    assert grid.horizontalHeader().y() == 0
