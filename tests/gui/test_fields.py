"""The field chooses the content, and the left panel says how the file was read."""

import numpy as np
import pandas as pd
import pytest
from PySide6.QtCore import QPoint
from PySide6.QtWidgets import QLabel
from scipy import stats

from core.settings.roles import ROLES
from gui.dialogs.columns import ColumnsDialog
from tests.command_line import get_demo_path
from tests.driver import get_cell_texts

pytestmark = pytest.mark.usefixtures("inferred_vocabulary")


@pytest.fixture
def patients(app, tmp_path):
    rng = np.random.default_rng(0)
    risk = rng.beta(2, 3, 800).round(4)
    frame = pd.DataFrame({"sex": rng.choice(["F", "M"], 800), "disease": (rng.random(800) < risk) * 1, "risk": risk})
    frame.to_csv(tmp_path / "a.csv", index=False)
    app.drop_files(tmp_path / "a.csv")
    return frame


def get_visible_keys(app):
    cards = [card for card in (*app.view.charts.values(), *app.view.tables.values()) if card.isVisible()]
    return [card.key for card in sorted(cards, key=lambda card: (card.y(), card.x()))]


def test_lending_summary_leads_with_ks_and_has_the_bad_rate(app):
    app.open_sample("credit")
    bad_rate = pd.read_csv(get_demo_path("credit")).query("sample == 'oot'").bad.mean()
    assert (list(app.get_summary())[1], app.get_summary()["Bad rate"]) == ("KS", f"{bad_rate:.1%}")
    app.select_option(app.sidebar.field, "General")
    assert list(app.get_summary())[1] == "AUC" and "KS" not in app.get_summary()
    app.click_button("All metrics")
    assert "KS" in app.get_summary()


def test_clinical_tabs_open_on_diagnostic_accuracy(app, patients):
    app.select_tab("Cutoff", show_more=False)
    assert get_visible_keys(app) == ["diagnostic", "by_threshold", "cutoffs"]
    assert [series.name for series in app.find_plot("by_threshold").chart.legend] == ["Sensitivity", "Specificity"]
    app.select_tab("Calibration", show_more=False)
    assert "95% confidence band" in [series.name for series in app.find_plot("reliability").chart.legend]


def test_clinical_subgroups_are_tested(app, patients):
    app.select_tab("Segments", show_more=False)
    cases = patients[patients.disease == 1]
    expected = stats.chi2_contingency(pd.crosstab(cases.sex, cases.risk >= app.evaluator.threshold), correction=False)
    assert get_visible_keys(app)[0] == "subgroup_tests"
    row = get_cell_texts(app.find_table_card("subgroup_tests").grid)[1]
    assert row[:4] == ["Sensitivity", f"{expected.statistic:.3f}", "1", f"{expected.pvalue:.3f}"]


def test_two_column_file_shows_no_field_and_no_reading(app):
    app.drop_files(get_demo_path("textbook"))
    assert not app.sidebar.field.isVisible() and not app.sidebar.reading.isVisible()


def test_ignored_column_has_a_reason_and_an_undo(app, tmp_path):
    frame = pd.read_csv(get_demo_path("credit"), nrows=2000)[["bad", "pd"]].dropna()
    frame.assign(prob_old=0.5).to_csv(tmp_path / "a.csv", index=False)
    app.drop_files(tmp_path / "a.csv")
    reading = app.sidebar.reading
    app.click_at(reading.links["Ignored"], QPoint(8, 8))
    texts = [label.text() for label in reading.popup.findChildren(QLabel)]
    assert texts == ["Ignored: “prob_old”", "It has the same value in every row."]
    app.click_button("Add it", reading.popup)
    assert app.evaluator.models == ("pd", "prob_old") and "Ignored" not in reading.links


def test_role_menu_has_every_role_once_under_a_heading(app):
    app.open_sample("credit")
    app.click_button("Columns")
    dialog = app.window.findChild(ColumnsDialog)
    app.click_cell(dialog.grid, dialog.grid.column_names.index("month"), 1)
    actions = dialog.grid.menu.actions()
    role_names = ["Other", *(str(role.name) for role in ROLES)]
    assert sorted(action.text() for action in actions if action.isCheckable()) == sorted(role_names)
    assert [action.text() for action in actions if action.isChecked()] == ["Date"]
    assert (actions[0].text(), actions[0].isEnabled()) == ("Outcome", False)
    dialog.grid.menu.close()
    dialog.reject()
