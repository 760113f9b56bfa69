"""The window discards no typed text, column roles or frozen outcome definition without asking."""

import shutil

import pandas as pd
import pytest
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QMessageBox
from sklearn.metrics import roc_auc_score

from core.settings.demos import DEMOS
from gui.dialogs.report import ReportDialog
from tests.command_line import get_demo_path

Button = QMessageBox.StandardButton


def mock_question(monkeypatch, answer):
    """Answer every question with `answer`, and return the list that collects the questions."""
    questions = []
    monkeypatch.setattr(QMessageBox, "question", lambda *arguments: questions.append(arguments[2]) or answer)
    return questions


def type_opinion(app):
    dialog = ReportDialog(app.window, app.session)
    dialog.open()
    QTest.keyClicks(dialog.opinion, "Fit for use.")
    dialog.reject()
    app.wait_until_idle()


def change_positive_class(app):
    app.select_option(app.sidebar.positive, "0")


@pytest.mark.parametrize("edit", [type_opinion, change_positive_class])
def test_leaving_asks_before_discarding_unsaved_work(app, monkeypatch, edit):
    app.drop_files(get_demo_path("credit"))
    edit(app)
    questions = mock_question(monkeypatch, Button.Cancel)
    app.drop_files(get_demo_path("textbook"))
    assert not app.window.close()
    assert (len(questions), app.session.analysis.file_name) == (2, "credit.csv")
    mock_question(monkeypatch, Button.Discard)
    app.drop_files(get_demo_path("textbook"))
    assert app.session.analysis.file_name == "textbook.csv"
    assert not app.session.loader.has_unsaved_changes


def test_the_dropped_file_opens_after_the_first_save(app, monkeypatch, tmp_path):
    app.drop_files(shutil.copy(get_demo_path("credit"), tmp_path))
    type_opinion(app)
    mock_question(monkeypatch, Button.Save)
    monkeypatch.setattr(QMessageBox, "exec", lambda _box: Button.Save)
    app.mock_save_dialog(tmp_path / "review")
    app.drop_files(get_demo_path("textbook"))
    assert "Fit for use." in (tmp_path / "review.scorelens").read_text("utf-8")
    assert app.session.analysis.file_name == "textbook.csv"


def test_looking_at_files_asks_nothing(app, monkeypatch, tmp_path):
    questions = mock_question(monkeypatch, Button.Cancel)
    for demo in DEMOS:
        app.trigger_action(str(demo.title))
    app.drop_files(get_demo_path("credit"))
    app.select_tab("Segments")
    app.enter_text(app.threshold_bar.field, "0.3")
    (tmp_path / "two.csv").write_text("y,prob\n0,0.1\n0,0.4\n1,0.35\n1,0.8\n")
    app.drop_files(tmp_path / "two.csv")
    change_positive_class(app)
    assert app.window.close()
    assert questions == []


@pytest.mark.parametrize("outcome_column", ["label", "y_true"])
def test_added_outcomes_keep_the_frozen_positive_class(app, cli, tmp_path, outcome_column):
    loans = pd.read_csv(get_demo_path("credit")).dropna(subset=["bad", "pd"])
    loans = pd.DataFrame({"id": range(len(loans)), "label": 1 - loans["bad"].astype(int), "pd": loans["pd"]})
    loans[::2].to_csv(tmp_path / "development.csv", index=False)
    month = loans[1::2]
    month[["id", "pd"]].to_csv(tmp_path / "month.csv", index=False)
    month[["id", "label"]].set_axis(["id", outcome_column], axis=1).to_csv(tmp_path / "outcomes.csv", index=False)
    cli.run_text(tmp_path / "development.csv", "--positive", "0", "--save-analysis", tmp_path / "model.scorelens")
    app.mock_open_dialog(tmp_path / "model.scorelens", tmp_path / "month.csv", tmp_path / "outcomes.csv")
    app.trigger_action("Apply a saved analysis to new data…")
    app.trigger_action("Add outcomes from a file…")
    app.select_tab("Overview")
    assert app.get_summary()["AUC"].startswith(f"{roc_auc_score(month['label'] == 0, month['pd']):.3f}")
