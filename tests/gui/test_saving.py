import shutil

import pytest
from PySide6.QtWidgets import QMessageBox

from tests.command_line import get_demo_path
from tests.driver import get_cell_texts


@pytest.fixture
def saved_analysis_path(app, tmp_path, monkeypatch):
    app.drop_files(shutil.copy(get_demo_path("credit"), tmp_path))
    app.select_option(app.filter_bar.sample, "test")
    app.enter_text(app.threshold_bar.field, "0.17")
    app.select_option(app.view.matrix.normalization, "% of column")
    app.click_button("All metrics")
    monkeypatch.setattr(QMessageBox, "exec", lambda _box: QMessageBox.StandardButton.Save)
    app.mock_save_dialog(tmp_path / "review")
    app.trigger_action("Save analysis")
    return tmp_path / "review.scorelens"


def test_reopening_restores_the_window(app, saved_analysis_path):
    before = app.get_summary(), get_cell_texts(app.view.matrix.grid), app.threshold_bar.rule_label.text()
    app.drop_files(get_demo_path("animals"))
    app.drop_files(saved_analysis_path)
    assert (app.get_summary(), get_cell_texts(app.view.matrix.grid), app.threshold_bar.rule_label.text()) == before
    assert not any("has changed" in str(notice.text) for notice in app.window.notices.notices)


def test_reopening_reports_changed_data(app, saved_analysis_path):
    with saved_analysis_path.with_name("credit.csv").open("a") as data:
        data.write("1,oot,2025-12,app,1,0.5,600\n")
    app.drop_files(saved_analysis_path)
    assert "data has changed" in str(app.window.notices.notices[0].text)
    assert (app.evaluator.selected_group.name, app.evaluator.config.frozen) == ("test", {})


def test_closing_asks_only_after_a_saved_analysis_has_changed(app, saved_analysis_path, monkeypatch):
    prompts = []
    monkeypatch.setattr(QMessageBox, "question", lambda *_: prompts.append(1) or QMessageBox.StandardButton.Cancel)
    app.select_tab("Segments")
    assert not app.session.loader.has_unsaved_changes
    app.enter_text(app.threshold_bar.field, "0.3")
    assert not app.window.close()
    assert prompts == [1]
    app.trigger_action("Save analysis")
    assert app.window.close()
    assert prompts == [1]


def test_never_saved_analysis_closes_without_a_prompt(app, monkeypatch):
    monkeypatch.setattr(QMessageBox, "question", pytest.fail)
    app.drop_files(get_demo_path("textbook"))
    app.enter_text(app.threshold_bar.field, "0.3")
    assert app.window.close()


def test_a_month_with_outcomes_opens_on_stability_whatever_tab_was_saved(app, saved_analysis_path):
    app.mock_open_dialog(saved_analysis_path, get_demo_path("credit"))
    app.trigger_action("Apply a saved analysis to new data…")
    assert app.view.page.key == "stability"


def test_applying_to_next_months_file_without_outcomes(app, saved_analysis_path, tmp_path):
    (december := tmp_path / "december.csv").write_text("pd,points\n" + "0.3,600\n0.05,700\n" * 20)
    app.mock_open_dialog(saved_analysis_path, december)
    app.trigger_action("Apply a saved analysis to new data…")
    assert app.evaluator.threshold == 0.17
    assert float(get_cell_texts(app.find_table_card("psi").grid)[-1][-1]) > 0.25
    for title in app.tab_titles:
        app.select_tab(title)
    assert app.window.notices.error is None
    app.session.loader.assign_roles(low_is_positive=())
    app.wait_until_idle()
    assert "frozen in the other direction" in str(app.window.notices.error)
    december.write_text("bad,pd,points\n" + "1,0.3,600\n0,0.05,700\n" * 20)
    app.trigger_action("Reload")
    app.select_tab("Stability")
    app.view.controls.reference.activated.emit(app.view.controls.reference.findText("Unfreeze"))
    app.wait_until_idle()
    assert not app.evaluator.config.frozen
