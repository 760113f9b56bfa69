"""The verdict of each tab, and the findings behind it."""

import numpy as np
import pandas as pd
import pytest
from PySide6.QtCore import QPoint, Qt
from sklearn.metrics import roc_auc_score

from tests.command_line import get_demo_path
from tests.driver import get_cell_texts


@pytest.fixture
def overfitted(tmp_path):
    """The first model has seen the training outcomes, and is mostly noise elsewhere."""
    rng = np.random.default_rng(0)
    risk, noise = rng.normal(size=(2, 6000))
    bad, is_training = rng.random(6000) < 1 / (1 + np.exp(1.5 - risk)), np.arange(6000) < 3000
    frame = pd.DataFrame({"sample": np.where(is_training, "train", "oot"), "y": bad * 1})
    frame["score_b"] = 0.3 * risk + noise + 3 * (is_training * (bad - 0.2))
    frame["score_a"] = risk
    frame.to_csv(tmp_path / "a.csv", index=False)
    return tmp_path / "a.csv", frame


def format_auc(frame, sample, model):
    rows = frame[frame["sample"] == sample]
    return f"{roc_auc_score(rows.y, rows[model]):.3f}"


def test_overview_opens_on_the_best_model_and_lists_the_overfitted_one_first(app, overfitted):
    path, frame = overfitted
    app.drop_files(path)
    auc_a, auc_b = (format_auc(frame, "oot", model) for model in ("score_a", "score_b"))
    headline = app.view.verdict.headline
    assert (app.evaluator.model, headline.symbol.text()) == ("score_a", "○ Green")
    assert headline.label.text().startswith(f"“score_a” ranks better than “score_b”: AUC {auc_a} against {auc_b}")
    app.click_button(app.view.verdict.list_button.text())
    lines = app.view.verdict.lines
    assert lines[0].symbol.text() in "■▲" and lines[-1].symbol.text() in "○•"
    line = next(line for line in lines if format_auc(frame, "train", "score_b") in line.label.text())
    app.click_at(line, QPoint(line.width() - 4, 8))
    assert (app.view.page.key, app.evaluator.model) == ("stability", "score_b")
    assert app.view.verdict.headline.symbol.text() in "■▲"


def test_summary_and_model_list_show_the_models_side_by_side(app, overfitted):
    path, frame = overfitted
    app.drop_files(path)
    auc_a, auc_b = (format_auc(frame, "oot", model) for model in ("score_a", "score_b"))
    headings, auc_row = get_cell_texts(app.view.summary.grid)[:2]
    assert (headings[1::2], auc_row[1::2]) == (["score_a", "score_b"], [auc_a, auc_b])
    assert [app.sidebar.models.topLevelItem(index).text(3) for index in range(2)] == [auc_b, auc_a]
    app.click_cell(app.view.summary.grid, 1, 3)
    assert (app.evaluator.model, app.get_summary()["AUC"]) == ("score_b", auc_b)


def test_verdict_uses_the_selected_sample(app, overfitted):
    app.drop_files(overfitted[0])
    app.select_option(app.filter_bar.sample, "train")
    assert "“score_b” ranks better than “score_a”" in app.get_findings_text()


def test_large_file_runs_the_checks_only_on_request(app, overfitted, monkeypatch):
    monkeypatch.setattr("gui.panels.conclusions._MAX_AUTOMATIC_PREDICTIONS", 10_000)
    app.drop_files(overfitted[0])
    assert "score_a" not in app.get_findings_text()
    app.click_button("Run the checks")
    assert app.get_findings_text().startswith("“score_a” ranks better")


def test_single_model_and_sample_has_no_verdict(app):
    app.drop_files(get_demo_path("textbook"))
    assert not app.view.verdict.isVisible()


def test_tab_lists_the_finding_of_every_model(app, tmp_path):
    rng = np.random.default_rng(0)
    risk = rng.uniform(0.1, 0.5, 3000)
    probabilities = {f"prob_{index}": 1.6 * risk + rng.uniform(0, 0.03 * index, 3000) for index in range(1, 7)}
    pd.DataFrame({"y": (rng.random(3000) < risk) * 1, **probabilities}).to_csv(tmp_path / "a.csv", index=False)
    app.drop_files(tmp_path / "a.csv")
    app.select_tab("Calibration")
    assert all(f"“{model}”" in app.get_findings_text() for model in probabilities)


def test_keyboard_opens_the_table_of_a_weak_spot(app, tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"shop": rng.choice(list("ABCDEF"), 1200), "actual": rng.normal(100, 20, 1200)})
    frame["forecast_old"] = frame.actual + rng.normal(0, 10, 1200)
    frame["forecast_new"] = frame.actual + rng.normal(0, 3, 1200) + 12 * (frame.shop == "C")
    frame.to_csv(tmp_path / "a.csv", index=False)
    app.drop_files(tmp_path / "a.csv")
    app.click_button(app.view.verdict.list_button.text())
    lines = [app.view.verdict.headline, *app.view.verdict.lines]
    line = next(line for line in lines if line.label.text().startswith("“forecast_new” is weak where shop = C"))
    app.press_key(line, Qt.Key.Key_Return)
    assert (app.view.page.key, app.evaluator.model) == ("segments", "forecast_new")
    (card,) = app.view.deferred_panel.tables.values()
    assert card.property("isEvidence") and not card.visibleRegion().isEmpty()
