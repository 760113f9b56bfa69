"""Monitoring history in the window: three months are added, one of them twice."""

import pandas as pd
import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QMessageBox
from sklearn.metrics import roc_auc_score

from core.settings import saved_analysis
from core.settings.evaluation_config import AlertLimit
from core.views.plotting import palette
from gui.dialogs.limits import LimitsDialog
from gui.panels.history import HistoryWindow
from tests.driver import get_cell_texts
from tests.loans import compute_decile_psi, write_loans


@pytest.fixture
def development_frame(app, tmp_path):
    frame = write_loans(tmp_path / "development.csv", "2025-01", row_count=3000)
    app.drop_files(tmp_path / "development.csv")
    app.session.loader.save(tmp_path / "m.scorelens", True)
    app.wait_until_idle()
    return frame


def apply_saved_analysis(app, tmp_path, file_name):
    app.mock_open_dialog(tmp_path / "m.scorelens", tmp_path / file_name)
    app.trigger_action("Apply a saved analysis to new data…")


def get_column_texts(grid, heading):
    return [row[list(grid.content.headings).index(heading)] for row in get_cell_texts(grid)]


def get_notice_texts(app):
    return [str(notice.text) for notice in app.window.notices.notices]


def test_history_adds_three_months_and_replaces_one_when_outcomes_arrive(app, tmp_path, development_frame):
    months = {
        f"2025-0{month}": write_loans(tmp_path / f"{month}.csv", f"2025-0{month}", drift)
        for month, drift in ((2, 0), (3, 0.4), (4, 1))
    }
    months["2025-03"].drop(columns="bad").to_csv(tmp_path / "young.csv", index=False)
    apply_saved_analysis(app, tmp_path, "2.csv")
    app.click_button("Add to its history")
    assert get_notice_texts(app)[0] == "Added to the history: “2025-02”."
    app.drop_files(tmp_path / "young.csv")
    app.click_button("Use the settings of", app.window.findChild(QDialog))
    app.click_button("Add to its history")
    app.drop_files(tmp_path / "4.csv")
    app.click_button("Use them")
    app.click_button("Add to its history")
    aucs = [f"{roc_auc_score(frame.bad, frame.pd):.3f}" for frame in (development_frame, *months.values())]
    assert get_column_texts(app.find_table_card("history").grid, "AUC") == [*aucs[:2], "", aucs[3]]

    apply_saved_analysis(app, tmp_path, "3.csv")
    app.click_button("Add to its history")
    assert get_notice_texts(app)[0].startswith("2025-03 was replaced in the history")
    grid = app.find_table_card("history").grid
    assert get_column_texts(grid, "Period") == ["Reference", *months]
    assert get_column_texts(grid, "AUC") == aucs
    expected_psis = [compute_decile_psi(development_frame.pd, frame.pd) for frame in months.values()]
    assert get_column_texts(grid, "PSI")[1:] == [f"{expected_psi:.3f}" for expected_psi in expected_psis]
    assert app.find_plot("history_psi").chart_geometry.points[0].y == pytest.approx(expected_psis)
    assert app.find_plot("history_psi").chart.series[0].colour == palette.get_model_colour(app.evaluator, "pd")
    assert not app.window.isWindowModified()

    for file in tmp_path.glob("*.csv"):
        file.unlink()
    app.drop_files(tmp_path / "m.scorelens")
    history_window = app.window.findChild(HistoryWindow)
    assert get_column_texts(history_window.tables[0].grid, "AUC") == aucs
    threshold = app.evaluator.threshold
    app.press_key(history_window.charts[0].plot, Qt.Key.Key_Left)
    assert app.evaluator.threshold == threshold
    history_window.close()


def test_renaming_a_model_keeps_its_reference_and_continues_its_series(app, tmp_path, development_frame):
    for month in (2, 3):
        write_loans(tmp_path / f"{month}.csv", f"2025-0{month}")
        apply_saved_analysis(app, tmp_path, f"{month}.csv")
        threshold = app.evaluator.threshold
        app.session.loader.rename_model("pd", f"Model {month}")
        app.wait_until_idle()
        assert (app.evaluator.model, app.evaluator.threshold) == (f"Model {month}", threshold)
        app.click_button("Add to its history")
    assert get_column_texts(app.find_table_card("history").grid, "Period") == ["Reference", "2025-02", "2025-03"]


@pytest.mark.parametrize(("answer", "expected"), [("Cancel", "development.csv"), ("Replace the reference", "2.csv")])
def test_saving_other_data_over_a_reference_needs_confirmation(app, tmp_path, development_frame, answer, expected):
    write_loans(tmp_path / "2.csv", "2025-02")
    app.drop_files(tmp_path / "2.csv")
    app.session.loader.save(tmp_path / "m.scorelens", True)
    app.wait_until_idle()
    box = app.window.findChild(QMessageBox)
    assert "holds the frozen reference “development.csv”" in box.text()
    app.click_button(answer, box)
    assert saved_analysis.read_saved_analysis(tmp_path / "m.scorelens").for_new_data["pd"].name == expected


def test_custom_limits_change_alert_status_and_are_saved(app, tmp_path, development_frame):
    write_loans(tmp_path / "2.csv", "2025-02", drift=0.4)
    apply_saved_analysis(app, tmp_path, "2.csv")
    app.select_tab("Stability")
    assert get_cell_texts(app.find_table_card("status").grid)[0][:2] == ["PSI", "▲ Amber"]
    app.click_button("Limits…")
    dialog = app.window.findChild(LimitsDialog)
    amber_field, red_field = dialog.fields["psi"]
    app.enter_text(red_field, "0.08")
    assert "amber level must be reached before" in dialog.error_label.text()
    app.enter_text(amber_field, "0.05")
    assert get_cell_texts(app.find_table_card("status").grid)[0][:2] == ["PSI", "■ Red"]
    app.session.loader.save(tmp_path / "m.scorelens", True)
    app.wait_until_idle()
    assert saved_analysis.read_saved_analysis(tmp_path / "m.scorelens").analysis.choices.limits.psi == AlertLimit(
        0.05, 0.08
    )
    assert get_column_texts(app.find_table_card("history").grid, "Status") == ["", "■ Red"]


@pytest.mark.parametrize("is_large", [False, True])
def test_reusing_previous_settings_includes_variables_and_later_months(app, tmp_path, monkeypatch, is_large):
    if is_large:
        monkeypatch.setattr("gui.state.load_job.is_cheap_to_bin", lambda _evaluator: False)
    frames = [write_loans(tmp_path / f"{month}.csv", f"2025-0{month}", drift=month // 3) for month in (1, 2, 3)]
    pd.concat([frames[0].assign(sample="train"), frames[1].assign(sample="oot")]).to_csv(
        tmp_path / "a.csv", index=False
    )
    frames[2].assign(bad="").to_csv(tmp_path / "3.csv", index=False)
    app.drop_files(tmp_path / "a.csv")
    app.session.loader.save(tmp_path / "m.scorelens", True)
    app.wait_until_idle()
    app.drop_files(tmp_path / "3.csv")
    dialog = app.window.findChild(QDialog)
    assert dialog.message.text().startswith("No outcomes were found.")
    app.press_key(dialog, Qt.Key.Key_Return)
    app.click_button("Add to its history")
    assert get_column_texts(app.find_table_card("history").grid, "Period") == ["Reference", "2025-02", "2025-03"]
    (series,) = saved_analysis.read_saved_analysis(tmp_path / "m.scorelens").analysis.choices.history
    assert "utilisation" in series.periods[-1].variable_counts


def test_variables_of_a_large_file_are_read_when_its_settings_are_reused(app, tmp_path, monkeypatch):
    monkeypatch.setattr("core.analysis.diagnostics.feature_binning._MAX_AUTOMATIC_CELLS", 10)
    for month in (1, 2):
        write_loans(tmp_path / f"{month}.csv", f"2025-0{month}")
    app.drop_files(tmp_path / "1.csv")
    app.session.update_config(beta=2.0)
    app.drop_files(tmp_path / "2.csv")
    assert not any(frozen.variables for frozen in app.session.loader.reusable_settings.settings.for_new_data.values())
    app.click_button("Use them")
    frozen = app.session.analysis.config.choices.frozen
    assert frozen and all(
        "utilisation" in [variable.bins.column for variable in model.variables] for model in frozen.values()
    )
