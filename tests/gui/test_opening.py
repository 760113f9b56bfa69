import threading

import pandas as pd
import pytest
from PySide6.QtCore import QMimeData, QPoint, Qt
from PySide6.QtWidgets import QApplication

from core.base.i18n import LazyString
from core.settings.demos import DEMOS
from gui.dialogs.columns import ColumnsDialog
from gui.state import load_job, preferences
from tests.command_line import get_demo_path
from tests.core.files.formats.test_sheets import format_displayed_text, make_spreadsheet_xml
from tests.driver import get_cell_texts


def find_columns_dialog(app):
    return next((dialog for dialog in app.window.findChildren(ColumnsDialog) if dialog.isVisible()), None)


@pytest.mark.parametrize("demo", DEMOS, ids=lambda demo: demo.file)
def test_every_sample_opens_from_the_welcome_page_and_fills_every_tab(app, demo):
    app.click_button(str(demo.title))
    assert find_columns_dialog(app) is None
    for title in app.tab_titles:
        app.select_tab(title)
        if title == "Rows":
            assert app.view.grid.model().rowCount() > 0
        else:
            visible_cards = [
                card
                for card in (*app.view.charts.values(), *app.view.tables.values(), app.view.matrix)
                if card and card.isVisible()
            ]
            assert visible_cards
            assert all(
                card.plot.chart_geometry if hasattr(card, "plot") else card.grid.content.row_count
                for card in visible_cards
            )
    assert app.window.notices.error is None
    assert app.window.minimumSizeHint().width() <= 1366


def test_files_of_different_tasks_can_be_opened_in_sequence(app):
    for name in ("credit", "animals", "house_prices", "screening", "credit_counts", "house_prices", "credit"):
        app.open_sample(name)
        assert app.window.workbench.tabs.currentIndex() == 0
        for title in (*app.tab_titles, "Overview"):
            app.select_tab(title)
    app.select_option(app.sidebar.task, "Regression")
    assert "RMSE" in app.get_summary()
    assert app.window.notices.error is None


def test_a_bad_file_names_the_cause_and_leaves_the_results(app, tmp_path):
    app.drop_files(get_demo_path("textbook"))
    (tmp_path / "cut.parquet").write_bytes(b"PAR1\x15\x00\x00")
    app.drop_files(tmp_path / "cut.parquet")
    assert "damaged or cut short" in str(app.window.notices.error)
    assert app.get_summary()["AUC"] == "0.750"


def test_cancel_stops_a_load_and_leaves_the_results(app, monkeypatch, qtbot):
    app.drop_files(get_demo_path("textbook"))
    started = threading.Event()

    def run_forever(_analysis, progress, *_args, **_kwargs):
        while True:
            started.set()
            progress.report(LazyString("Reading the data"), 0.5)
            threading.Event().wait(0.01)

    monkeypatch.setattr(load_job, "run_analysis", run_forever)
    app.session.loader.open_paths([str(get_demo_path("credit"))])
    qtbot.waitUntil(lambda: started.is_set() and app.window.status.stage_label.text() == "Reading the data")
    app.click_button("Cancel")
    assert app.session.analysis.file_name == "textbook.csv"
    assert not app.window.status.cancel_button.isVisible()


def test_ambiguous_file_opens_the_columns_dialog(app, tmp_path):
    (path := tmp_path / "a.csv").write_text("outcome,age,marker\nGood,50,3\nGood,41,5\nPoor,38,4\nPoor,66,9\n")
    app.drop_files(path)
    dialog = find_columns_dialog(app)
    assert "“age”, “marker”" in dialog.message.text()
    assert [row[0] for row in get_cell_texts(dialog.grid)] == ["age", "marker", "outcome"]
    app.click_cell(dialog.grid, 1, 1)
    app.trigger_action("Score", dialog.grid.menu)
    dialog.grid.menu.close()
    assert [row[1] for row in get_cell_texts(dialog.grid)] == ["Other ▾", "Score ▾", "Truth ▾"]
    app.click_button("Evaluate", dialog)
    assert (app.evaluator.models, app.get_summary()["AUC"]) == (("marker",), "0.750")


def test_a_file_without_outcomes_offers_to_add_them(app, tmp_path):
    (tmp_path / "scores.csv").write_text("id,score\na,0.1\nb,0.4\nc,0.35\nd,0.8\n")
    (tmp_path / "outcomes.csv").write_text("id,bad\nd,1\nc,1\nb,0\na,0\n")
    app.drop_files(tmp_path / "scores.csv")
    assert "no truth column" in find_columns_dialog(app).message.text()
    app.mock_open_dialog(tmp_path / "outcomes.csv")
    app.click_button("Add outcomes", find_columns_dialog(app))
    app.click_button("Evaluate", find_columns_dialog(app))
    assert app.get_summary()["AUC"] == "0.750"


def test_columns_dialog_changes_the_sheet(app, tmp_path):
    with pd.ExcelWriter(path := tmp_path / "a.xlsx", engine="xlsxwriter") as workbook:
        pd.read_csv(get_demo_path("credit"), nrows=200)[["bad", "pd"]].to_excel(
            workbook, sheet_name="large", index=False
        )
        pd.read_csv(get_demo_path("textbook")).to_excel(workbook, sheet_name="small", index=False)
    app.drop_files(path)
    assert app.evaluator.dataset.rows_used == 200
    app.click_button("Columns")
    app.select_option(find_columns_dialog(app).sheet, "small")
    app.click_button("Evaluate", find_columns_dialog(app))
    assert app.get_summary()["AUC"] == "0.750"


def test_cells_pasted_from_excel(app):
    QApplication.clipboard().setText("是否违约\t违约概率\r\n否\t10%\r\n否\t40%\r\n是\t35%\r\n是\t80%\r\n")
    app.trigger_action("Paste a table")
    assert (app.evaluator.dataset.positive_label, app.get_summary()["AUC"]) == ("是", "0.750")


def test_pasted_cells_keep_the_digits_that_excel_does_not_display(app):
    rows = [(0, 0.1), (0, 0.351), (1, 0.354), (1, 0.8)]
    mime_data = QMimeData()
    mime_data.setText(format_displayed_text(rows))
    mime_data.setData(
        'application/x-qt-windows-mime;value="XML Spreadsheet"', make_spreadsheet_xml([("y", "p"), *rows])
    )
    QApplication.clipboard().setMimeData(mime_data)
    app.trigger_action("Paste a table")
    QApplication.clipboard().clear()
    assert app.get_summary()["AUC"] == "1.000"


def test_copied_labels_stay_text_in_excel(app, tmp_path):
    (path := tmp_path / "a.csv").write_text("actual,predicted\n1-30,1-30\n31-60,1-30\n61+,61+\n")
    app.drop_files(path)
    app.press_key(app.view.matrix.grid, Qt.Key.Key_C, Qt.KeyboardModifier.ControlModifier)
    assert QApplication.clipboard().text().splitlines()[:2] == [
        '\t"\t1-30"\t"\t31-60"\t61+\tTotal',
        '"\t1-30"\t1\t0\t0\t1',
    ]


def test_opened_files_become_recent(app, tmp_path):
    (path := tmp_path / "a.csv").write_bytes(get_demo_path("textbook").read_bytes())
    app.mock_open_dialog(path)
    app.click_button("Open a file")
    assert preferences.get_recent_files() == [str(path)]


def click_model(app, name, x):
    models = app.sidebar.models
    item = next(
        item for index in range(models.topLevelItemCount()) if (item := models.topLevelItem(index)).text(0) == name
    )
    app.click_at(models.viewport(), QPoint(x % models.viewport().width(), models.visualItemRect(item).center().y()))


def test_models_are_activated_reversed_and_hidden_in_one_click(app):
    app.drop_and_select_all_rows(get_demo_path("credit"))
    click_model(app, "points", 90)
    assert (app.evaluator.model, app.get_summary()["AUC"]) == ("points", "0.750")
    click_model(app, "points", -32)
    assert app.get_summary()["AUC"] == "0.250"
    assert "points ≥" in app.threshold_bar.rule_label.text()
    click_model(app, "pd", 10)
    assert app.evaluator.models == ("points",)
    assert "Compare" not in app.tab_titles
    click_model(app, "pd", 10)
    assert set(app.evaluator.models) == {"pd", "points"}


def test_notice_button_applies_the_suggested_action(app, tmp_path):
    (path := tmp_path / "a.csv").write_text("y,margin\n1,-2\n1,0.5\n0,-1\n0,3\n")
    app.drop_files(path)
    assert app.get_summary()["AUC"] == "0.250"
    app.click_button("Reverse it")
    assert app.get_summary()["AUC"] == "0.750"


def test_the_positive_class_changes_in_one_click(app):
    app.drop_files(get_demo_path("textbook"))
    app.select_option(app.sidebar.positive, "0")
    assert app.get_summary()["AUC"] == "0.250"


def test_language_changes_without_losing_state(app):
    app.drop_files(get_demo_path("textbook"))
    app.enter_text(app.threshold_bar.field, "0.35")
    app.trigger_action("简体中文")
    assert app.get_summary()["召回率"] == "100.0%"
    assert QApplication.translate("QPlatformTheme", "Cancel") == "取消"
    app.trigger_action("English")
    assert app.get_summary()["Recall"] == "100.0%"
