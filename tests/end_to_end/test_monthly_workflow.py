"""A new user's scorecard workflow: choose a cutoff, then open the next month's file."""

import numpy as np
import openpyxl
import pandas as pd
import pytest
from pypdf import PdfReader
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QDialog, QInputDialog

from tests.driver import get_cell_texts


def write_month(path, drift=0, include_outcomes=True):
    """Write 2,000 loans with two scores, lowered by `drift` points, to `path`, and return the full frame."""
    rng = np.random.default_rng(drift)
    bad = rng.random(2000) < 0.1
    points = {
        name: (rng.normal(650 - drift - separation * bad, 40)).astype(int)
        for name, separation in (("old_score", 30), ("new_score", 50))
    }
    (frame := pd.DataFrame({"bad": bad * 1} | points)).iloc[:, int(not include_outcomes) :].to_csv(path, index=False)
    return frame


@pytest.fixture
def development_frame(app, tmp_path):
    frame = write_month(tmp_path / "development.csv")
    app.drop_files(tmp_path / "development.csv")
    app.trigger_action("Approval rate of at least…", app.threshold_bar)
    app.threshold_bar.findChild(QInputDialog).accept()
    app.wait_until_idle()
    return frame


def test_approval_rule_applies_to_every_model_and_uses_lending_terms(app, development_frame):
    assert app.evaluator.model == "new_score"  # The best model is active at first.
    for model in app.evaluator.models:
        assert 0.8 <= (development_frame[model] > app.evaluator.get_policy(model).threshold).mean() < 0.82
    approved = development_frame[development_frame.new_score > app.evaluator.threshold]
    approval_rate, bad_rate = f"{len(approved) / 2000:.1%}", f"{approved.bad.mean():.1%}"
    assert app.threshold_bar.effect_label.text().startswith(
        f"Approves {approval_rate}; bad rate of approved {bad_rate}"
    )
    assert (app.get_summary()["Approval rate"], app.get_summary()["Bad rate of approved"]) == (approval_rate, bad_rate)
    app.select_tab("Cutoff")
    first_band = get_cell_texts(app.find_table_card("cumulative_bands").grid)[0]
    above_first_band = development_frame[development_frame.new_score > float(first_band[0][2:])]
    assert first_band[4:6] == [f"{len(above_first_band) / 2000:.1%}", f"{above_first_band.bad.mean():.1%}"]
    app.select_tab("Compare")
    assert app.get_findings_text().startswith("“new_score” ranks better than “old_score”")


def test_cutoff_rule_keeps_a_manual_threshold(app, development_frame):
    app.enter_text(app.threshold_bar.field, "601")
    app.session.update_config(model="old_score")
    app.trigger_action("Maximum KS (Youden)", app.threshold_bar)
    assert app.evaluator.get_policy("new_score").threshold == 601


@pytest.mark.parametrize("outcomes", [True, False])
def test_next_months_file_is_offered_the_same_cutoff(app, development_frame, tmp_path, outcomes):
    threshold, july = app.evaluator.threshold, write_month(tmp_path / "july.csv", 25, outcomes)
    app.drop_files(tmp_path / "july.csv")
    app.click_button("Use them") if outcomes else app.click_button("Use the settings of", app.window.findChild(QDialog))
    assert (app.session.analysis.file_name, app.evaluator.threshold) == ("july.csv", threshold)
    assert outcomes or app.tab_titles == ["Stability", "Rows"]
    app.select_tab("Stability")
    assert "shifted markedly from “development.csv”" in app.get_findings_text()
    current_rate, reference_rate = (
        f"{(frame.new_score > threshold).mean():.1%}" for frame in (july, development_frame)
    )
    assert [row[1] for row in get_cell_texts(app.find_table_card("at_cutoff").grid)] == [current_rate, reference_rate]
    app.mock_save_dialog(report_path := tmp_path / "july.pdf")
    app.trigger_action("Report…")
    app.click_button("Save…")
    text = " ".join(page.extract_text() for page in PdfReader(report_path).pages)
    assert "undefined" not in text
    assert all(rate in text for rate in (current_rate, reference_rate))


def test_outlier_errors_are_reported_and_exported_to_excel(app, tmp_path, monkeypatch):
    actual = np.arange(1000.0, 1500)
    predicted = actual + np.random.default_rng(0).normal(0, 5, 500).round(1)
    predicted[[7, 300]] += 9000, 5000
    ids = [f"{index:05}" for index in range(500)]
    pd.DataFrame({"id": ids, "actual": actual, "predicted": predicted, "note": "=1+1"}).to_csv(
        tmp_path / "losses.csv", index=False
    )
    app.drop_files(tmp_path / "losses.csv")
    assert "(rows: 2)" in str(app.window.notices.notices[0].text)
    app.click_button("Show them")
    app.enter_text(app.threshold_bar.field, "100")
    app.mock_save_dialog(output_path := tmp_path / "worst.xlsx")
    app.click_button("Export these rows (2)")
    rows = list(openpyxl.load_workbook(output_path).active.iter_rows(min_row=2))
    assert [[cell.value for cell in row[3:]] for row in rows] == [
        [ids[i], actual[i], predicted[i], "=1+1"] for i in (7, 300)
    ]
    assert rows[0][-1].data_type == "s"
    monkeypatch.setattr(QDesktopServices, "openUrl", (opened_urls := []).append)
    app.click_button("Open it")
    assert [url.toLocalFile() for url in opened_urls] == [output_path.as_posix()]


@pytest.mark.parametrize("name", ["credit", "house_prices"])
def test_the_window_fits_full_hd_at_double_scale(app, name):
    app.open_sample(name)
    for tab in app.tab_titles:
        app.select_tab(tab)
    assert app.window.minimumSizeHint().width() <= 960
    assert app.window.minimumSizeHint().height() <= 480
