"""A seeded random sequence of user actions, many without waiting. WALKS=50 runs 50 seeds."""

import os
import random
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import shiboken6
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QAction, QGuiApplication
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QDialog, QFileDialog, QLineEdit, QListWidget, QMenu, QMessageBox, QSlider

from core.settings.demos import DEMO_DIRECTORY, NEXT_MONTH_FILE
from gui.dialogs.columns import ColumnsDialog
from gui.plots.view import PlotView
from gui.widgets.fields import ValueComboBox
from gui.widgets.grid import Grid
from tests.gui.consistency import check_against_fresh_evaluation

STEP_COUNT = 100
Key = Qt.Key
KEYS = (Key.Key_Left, Key.Key_Right, Key.Key_PageUp, Key.Key_PageDown, Key.Key_Home, Key.Key_End)
INPUT_TEXTS = ("0.3", "2", "640", "0", "-1", "1e308", "-1e308", "1e-320", "inf", "abc", "", "15%", "0.1, 0.2, 0.5")
EDGE_CASE_FILES = {
    "one row.csv": "y,score\n1,0.5\n",
    "one class.csv": "id,y,score,month\n1,0,0.1,2026-01\n2,0,0.4,2026-02\n3,0,0.4,2026-02\n",
    "extremes.csv": "y,score,pd\n1,inf,0\n0,1e308,1\n1,-1e299,0.5\n0,1e299,1e-320\n1,3,1\n0,-inf,0.2\n",
    "huge values.csv": "actual,predicted,forecast\n1e299,-1e299,1.5\n-1e299,1e299,2\n1.5,2.5,1e-300\n0,0,0\n",
    "ambiguous.csv": "a,b,c\n1,0,0.2\n0,1,0.7\n1,1,0.4\n0,0,0.1\n",
    "damaged.xlsx": "PK\x03\x04",
}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    directory, rng = tmp_path_factory.mktemp("walk"), np.random.default_rng(0)
    for sample in DEMO_DIRECTORY.iterdir():
        shutil.copy(sample, directory)
    for name, text in EDGE_CASE_FILES.items():
        (directory / name).write_text(text)
    classes = rng.integers(0, 30, (3, 600))
    pd.DataFrame({"label": classes[0], "pred": classes[1], "fold": classes[2] % 3}).add_prefix("y_").to_csv(
        directory / "many classes.csv"
    )
    # Large enough that jobs use several threads and are still running at the next action.
    risk = rng.random((3, 210_000))
    columns = {"bad": risk[0] < risk[1], "score_a": risk[1].round(3), "score_b": risk[1:].mean(axis=0)}
    pd.DataFrame(columns | {"segment": (risk[2] * 3).astype(int)}).to_parquet(directory / "large.parquet")
    return sorted(directory.iterdir())


class RandomUser:
    def __init__(self, app, files, directory, seed, monkeypatch):
        self.app, self.files, self.rng, self.action_log = app, files, random.Random(seed), []
        rng, button = self.rng, QMessageBox.StandardButton

        def choose_save_path(_parent, _title, suggestion, name_filters):
            return str(directory / f"{rng.randrange(3)}{Path(suggestion).suffix}"), ""

        def choose_open_path(_parent, _title, _directory, name_filters):
            saved_paths = sorted(directory.glob("*.scorelens"))
            return str(
                rng.choice(
                    saved_paths if saved_paths and "*.scorelens" in name_filters and rng.random() < 0.7 else files
                )
            )

        monkeypatch.setattr(QFileDialog, "getSaveFileName", choose_save_path)
        monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *arguments: (choose_open_path(*arguments), ""))
        monkeypatch.setattr(QFileDialog, "getOpenFileNames", lambda *arguments: ([choose_open_path(*arguments)], ""))
        monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: "")
        monkeypatch.setattr(QMessageBox, "exec", lambda _box: button.Save)
        monkeypatch.setattr(QMessageBox, "about", lambda *_: None)
        answers = (button.Save, button.Discard, button.Cancel, button.Yes)
        monkeypatch.setattr(QMessageBox, "question", lambda *_: rng.choice(answers))
        QGuiApplication.clipboard().setText("y\tscore\n1\t0.8\n0\t0.3\n1\t0.2\n")

    @property
    def dialog(self):
        return next((dialog for dialog in self.app.window.findChildren(QDialog)[::-1] if dialog.isVisible()), None)

    def choose_widget(self, widget_type, predicate=lambda _widget: True):
        """Return a random enabled, visible `widget_type` that satisfies `predicate`, or None."""
        children = (self.dialog or self.app.window).findChildren(widget_type)
        usable = [widget for widget in children if widget.isEnabled() and widget.isVisible() and predicate(widget)]
        if selected := self.rng.choice(usable) if usable else None:
            self.action_log.append(selected.text() if hasattr(selected, "text") else selected.accessibleName())
        return selected

    def choose_point(self, widget):
        return QPoint(self.rng.randrange(max(widget.width(), 1)), self.rng.randrange(max(widget.height(), 1)))

    def drop_files(self):
        self.app.drop_files(*(paths := self.rng.sample(self.files, self.rng.choice([1] * 9 + [2]))))
        self.action_log.append([path.name for path in paths])

    def add_filter(self):
        if self.app.filter_bar.add_button.isVisible():
            self.app.click_at(self.app.filter_bar.add_button, self.app.filter_bar.add_button.rect().center())
            for action in (self.select_option, self.select_option, self.enter_text, self.click_list_item):
                action()
            if self.dialog:
                self.app.press_key(self.dialog, Key.Key_Return)

    def click_list_item(self):
        if list_widget := self.choose_widget(QListWidget):
            self.app.click_at(list_widget.viewport(), QPoint(10, self.rng.randrange(60)))

    def press_escape(self):
        self.app.press_key(self.dialog or self.app.window, Key.Key_Escape)

    def select_tab(self):
        if self.app.tab_titles:
            self.app.select_tab(self.rng.choice(self.app.tab_titles))

    def select_option(self):
        if combo_box := self.choose_widget(ValueComboBox, lambda widget: widget.count()):
            combo_box.showPopup()
            combo_box.view().setCurrentIndex(combo_box.model().index(self.rng.randrange(combo_box.count()), 0))
            self.action_log.append(combo_box.view().currentIndex().data())
            self.app.press_key(combo_box.view(), Key.Key_Return)

    def click_button(self):
        if button := self.choose_widget(
            QAbstractButton, lambda widget: widget.text() and not getattr(widget, "menu", bool)()
        ):
            self.app.click_at(button, QPoint(8, button.height() // 2))

    def trigger_action(self):
        def is_usable(action):
            menu = action.parent()
            if not isinstance(menu, QMenu) or not action.text() or action.menu() or action.text() in ("Quit", "退出"):
                return False
            owner = menu.parent()
            return menu.isEnabled() and (isinstance(owner, QMenu) or (owner.isVisible() and owner.isEnabled()))

        if action := self.choose_widget(QAction, is_usable):
            action.trigger()

    def click_cell(self):
        if grid := self.choose_widget(Grid):
            viewport = self.rng.choice([grid, grid, grid.horizontalHeader()]).viewport()
            self.app.click_at(viewport, self.choose_point(viewport))

    def click_model(self):
        models = self.app.sidebar.models
        if models.isVisible():
            item_rect = models.visualItemRect(models.topLevelItem(self.rng.randrange(models.topLevelItemCount())))
            x = self.rng.choice([10, 80, models.viewport().width() - 10])
            self.app.click_at(models.viewport(), QPoint(x, item_rect.center().y()))

    def drag_slider(self):
        if slider := self.choose_widget(QSlider):
            self.app.drag_mouse(slider, self.choose_point(slider), self.choose_point(slider))
            # A pending theme or language change may have deleted the slider by now.
            if self.rng.random() < 0.5 and shiboken6.isValid(slider):
                self.app.press_key(slider, self.rng.choice(KEYS))

    def drag_chart(self):
        if plot := self.choose_widget(PlotView, lambda widget: widget.chart_geometry):
            marker = next(iter(plot.markers), None)
            starts_on_marker = marker and marker.x is not None and self.rng.random() < 0.7
            start = (
                plot.to_widget_position(
                    marker.x, plot.get_visible_viewport().y[0] if marker.y is None else marker.y
                ).toPoint()
                if starts_on_marker
                else None
            )
            QTest.keyClicks(plot, self.rng.choice(["", "", "+", "+++", "0"]))
            self.app.drag_mouse(plot.viewport(), start or self.choose_point(plot), self.choose_point(plot))

    def enter_text(self):
        if field := self.choose_widget(QLineEdit):
            self.action_log.append(text := self.rng.choice(INPUT_TEXTS))
            self.app.enter_text(field, text)

    def undo_or_redo(self):
        menus = self.app.window.menus
        for action in self.rng.choices([menus.undo_action, menus.redo_action], [2, 1], k=self.rng.randint(1, 3)):
            self.action_log.append(action.text())
            action.trigger()

    def check_undo_round_trip(self):
        """Check that undoing every step and redoing it returns to the displayed settings."""
        self.app.wait_after_action = True
        self.app.wait_until_idle()
        session, history = self.app.session, self.app.session.undo_history
        if self.dialog or not history.stack.canUndo():
            return
        self.app.select_tab(self.app.tab_titles[0])
        expected, step_count = session.analysis.config, history.stack.index()
        for move in (history.undo, history.redo):
            for _step in range(step_count):
                move()
            self.app.wait_until_idle()
            check_against_fresh_evaluation(self.app)
        actual = session.analysis.config
        assert (actual.inputs, actual.report) == (expected.inputs, expected.report)
        assert actual.choices.cutoffs == expected.choices.cutoffs
        assert actual.choices.slicing.where == expected.choices.slicing.where
        assert actual.roles.low_is_positive == expected.roles.low_is_positive

    def run_step(self):
        common_actions = [
            self.press_escape,
            self.select_option,
            self.select_option,
            self.click_button,
            self.click_button,
            self.click_cell,
            self.enter_text,
        ]
        window_actions = [
            self.drop_files,
            self.select_tab,
            self.select_tab,
            self.trigger_action,
            self.trigger_action,
            self.click_model,
            self.drag_slider,
            self.drag_chart,
        ]
        window_actions += [self.add_filter, self.drag_slider, self.undo_or_redo, self.undo_or_redo]
        action = self.rng.choice(
            [*common_actions, self.press_escape, self.click_button] if self.dialog else common_actions + window_actions
        )
        self.action_log.append(action.__name__)
        self.app.wait_after_action = self.rng.random() < 0.6
        action()
        if self.app.wait_after_action:
            self.app.wait_until_idle()
            # A prompt for another file switches to the general vocabulary until it is closed.
            if self.app.session.current_analysis and not isinstance(self.dialog, ColumnsDialog):
                check_against_fresh_evaluation(self.app)


def open_lending_analysis(app, cli, directory):
    """Open an analysis with zones, a filter and a history, a state that random actions would seldom reach."""
    analysis_path, month_path = directory / "0.scorelens", DEMO_DIRECTORY / NEXT_MONTH_FILE
    options = "--score pd --threshold 0.3 --review-threshold 0.1 --amount amount --where channel!=broker"
    cli.run_text(DEMO_DIRECTORY / "credit.csv", *options.split(), "--metrics", "ks", "--save-analysis", analysis_path)
    cli.run_text(month_path, "--analysis", analysis_path, "--metrics", "ks", "--save-analysis", analysis_path)
    app.drop_files(analysis_path)
    assert app.evaluator.config.history and app.threshold_bar.review_slider.isVisible()


@pytest.mark.usefixtures("inferred_vocabulary")
@pytest.mark.parametrize("seed", range(int(os.environ.get("WALKS", "2"))))
def test_window_matches_a_fresh_evaluation_after_random_actions(app, cli, files, tmp_path, monkeypatch, seed):
    user = RandomUser(app, files, tmp_path, seed, monkeypatch)
    if seed % 2:
        open_lending_analysis(app, cli, tmp_path)
    else:
        app.drop_files(files[seed // 2 % len(files)])
    try:
        for _step in range(STEP_COUNT):
            user.run_step()
        user.check_undo_round_trip()
    finally:
        print(user.action_log[-40:])
    # The fixture closes the window, here in the middle of a job.
    monkeypatch.setattr(QMessageBox, "question", lambda *_: QMessageBox.StandardButton.Yes)
    app.session.loader.open_paths([str(files[0].with_name("large.parquet"))])
