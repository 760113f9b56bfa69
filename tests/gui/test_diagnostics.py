"""Variables, weak spots and drift diagnostics, driven by clicks and keys."""

import threading

import numpy as np
import pandas as pd
import pytest
from PySide6.QtCore import QPoint
from sklearn.metrics import roc_auc_score

from core.base.i18n import LazyString
from core.data.variables.encoder import VariableEncoder
from core.settings import saved_analysis
from tests import synthetic_tables
from tests.driver import get_cell_texts
from tests.loans import write_loans


@pytest.fixture(scope="module")
def weak_spot_data(tmp_path_factory):
    table = synthetic_tables.generate_scores(30_000, "ranking", variable_count=9)
    table.frame.to_csv(path := tmp_path_factory.mktemp("why") / "planted.csv", index=False)
    return path, table


@pytest.fixture
def binning_release_event(monkeypatch):
    """An event that blocks the reading of variables until it is set."""
    release_event, original = threading.Event(), VariableEncoder._fit_and_encode

    def call_after_release(coder, recipes, cases, reference, progress):
        while not release_event.wait(0.01):
            progress.report(LazyString("Reading the variables"), 0.5)
        return original(coder, recipes, cases, reference, progress)

    monkeypatch.setattr(VariableEncoder, "_fit_and_encode", call_after_release)
    yield release_event
    release_event.set()


def find_deferred_card(app, key):
    return next(card for card in app.view.deferred_panel.tables.values() if card.table.key == key)


def get_row_names(card):
    return [row[0] for row in get_cell_texts(card.grid)]


def select_variable(app, name):
    app.click_cell(app.view.variable_list.grid, get_row_names(app.view.variable_list).index(name), 0)


def test_two_column_file_has_no_diagnostics(app, weak_spot_data, tmp_path):
    weak_spot_data[1].frame[["bad", "pd"]].to_csv(path := tmp_path / "two.csv", index=False)
    app.drop_files(path)
    assert app.tab_titles == ["Overview", "Cutoff", "Calibration", "Rows"]
    assert not app.view.verdict.isVisible()


def test_overview_appears_before_the_weak_spot_is_reported(app, qtbot, weak_spot_data, binning_release_event):
    app.wait_after_action = False
    app.drop_files(weak_spot_data[0])
    qtbot.waitUntil(lambda: app.window.workbench.isVisible() and app.view.summary.is_ready, timeout=30_000)
    assert app.get_summary()["AUC"] == f"{roc_auc_score(weak_spot_data[1].frame.bad, weak_spot_data[1].frame.pd):.3f}"
    binning_release_event.set()
    app.wait_after_action = True
    app.wait_until_idle()
    assert app.get_findings_text().startswith("“pd” is weak where")
    app.click_at(app.view.verdict.headline, QPoint(4, 8))
    assert app.view.page.key == "segments"


def test_a_click_makes_a_weak_spot_the_filter(app, weak_spot_data):
    app.drop_files(weak_spot_data[0])
    app.select_tab("Segments")
    card = find_deferred_card(app, "weak_spots")
    _where, row_count_text, _share, metric, observed, _expected = get_cell_texts(card.grid)[0]
    app.click_cell(card.grid, 0, 0)
    assert {condition.column for condition in app.session.grouping_config.where} == weak_spot_data[1].segment_columns
    assert f"{app.evaluator.subset.row_count:,}" == row_count_text
    app.select_tab("Overview")
    assert app.get_summary()[metric] == observed


def test_weak_spot_search_can_be_cancelled_and_resumed(app, qtbot, weak_spot_data, binning_release_event, monkeypatch):
    monkeypatch.setattr("core.analysis.diagnostics.feature_binning._MAX_AUTOMATIC_CELLS", 0)
    app.drop_files(weak_spot_data[0])
    app.wait_after_action = False
    app.select_tab("Segments")
    qtbot.waitUntil(
        lambda: (
            app.window.status.stage_label.text() == "Reading the variables"
            and app.view.deferred_panel.placeholder.isVisible()
        )
    )
    assert get_cell_texts(app.find_table_card("segments").grid)
    app.wait_after_action = True
    app.click_button("Cancel")
    assert app.view.deferred_panel.placeholder.status_label.text() == "Looking for weak spots: stopped."
    binning_release_event.set()
    app.click_button("Resume")
    assert find_deferred_card(app, "weak_spots").isVisible()


def test_variables_are_sorted_and_chosen_and_a_bin_becomes_the_filter(app, weak_spot_data):
    app.drop_files(weak_spot_data[0])
    app.select_tab("Variables")
    for _click in range(2):
        app.click_heading(app.view.variable_list.grid, "IV")
        values = [float(row[2]) for row in get_cell_texts(app.view.variable_list.grid)]
        assert values in (sorted(values), sorted(values, reverse=True))
    select_variable(app, "product")
    sizes = weak_spot_data[1].frame["product"].value_counts().sort_index()
    assert [row[1:3] for row in get_cell_texts(app.find_table_card("bins").grid)] == [
        [name, f"{n:,}"] for name, n in sizes.items()
    ]
    assert not app.view.edge_controls.edges.isVisible()
    app.click_cell(app.find_table_card("bins").grid, 2, 1)
    assert app.evaluator.subset.row_count == sizes["payday"]


def test_bin_edges_are_entered_validated_cleared_and_frozen(app, tmp_path):
    frame = write_loans(tmp_path / "development.csv", "2025-01", row_count=3000)
    app.drop_files(tmp_path / "development.csv")
    app.select_tab("Variables")
    select_variable(app, "utilisation")
    edges, default_edges = app.view.edge_controls.edges, app.view.edge_controls.edges.text()

    def get_displayed_counts():
        return [row[2] for row in get_cell_texts(app.find_table_card("bins").grid)]

    def compute_expected_counts(rows):
        return [f"{n:,}" for n in np.bincount(np.digitize(rows.utilisation, [-1, 0.5]))]

    app.enter_text(edges, "0.5, -1")
    assert (edges.text(), get_displayed_counts()) == ("-1, 0.5", compute_expected_counts(frame))
    app.enter_text(edges, "1, many")
    assert get_displayed_counts() == compute_expected_counts(frame)
    app.enter_text(edges, " ")
    assert edges.text() == default_edges
    app.enter_text(edges, "-1, 0.5")
    app.session.loader.save(path := tmp_path / "model.scorelens", True)
    app.wait_until_idle()
    new_data = write_loans(tmp_path / "later.csv", "2025-02", drift=1)
    app.session.loader.start_analysis(
        saved_analysis.read_saved_analysis(path).build_config_for_file(str(tmp_path / "later.csv"))
    )
    app.wait_until_idle()
    app.select_tab("Variables")
    assert get_displayed_counts() == compute_expected_counts(new_data)
    assert app.view.edge_controls.edges.isReadOnly()
    assert "“utilisation” has shifted markedly" in app.get_findings_text()


def test_stability_reports_the_drift_driver_and_the_data_quality_issue(app, tmp_path):
    months = [
        write_loans(tmp_path / "month.csv", f"2025-0{month}", drift=month // 3, row_count=2000) for month in (1, 2, 3)
    ]
    months[2]["amount"] = months[2].amount.where(months[2].channel == "app")
    pd.concat(months).to_csv(path := tmp_path / "months.csv", index=False)
    app.drop_files(path)
    app.select_tab("Stability")
    verdict = app.get_findings_text()
    assert (
        "In “2025-03”, “amount” is blank in 100.0% of the rows where channel = branch, against 0.0% before." in verdict
    )
    app.click_cell(find_deferred_card(app, "score_shift").grid, 0, 0)
    assert (app.view.page.key, app.view.edge_controls.name_label.text()) == ("variables", "utilisation")
    app.select_tab("Stability")
    app.click_cell(find_deferred_card(app, "broken_feeds").grid, 0, 0)
    assert app.evaluator.subset.row_count == (months[2].channel == "branch").sum()
