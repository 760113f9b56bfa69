"""The Compare tab's ranking metric, metric parameters and idle jobs."""

import time

import numpy as np
import pytest

from core.analysis import pipeline
from tests.command_line import get_demo_path
from tests.core.loading import format_csv_lines, make_scored_rows, write_file


def test_ranking_uses_the_selected_metric(app, tmp_path):
    rows = [(100 + row, 100 + row + (-1) ** row * 8, 100 + row + (1 if row % 20 else 90)) for row in range(600)]
    app.drop_files(write_file(tmp_path, "actual,forecast_even,forecast_wild\n" + format_csv_lines(rows)))
    app.select_tab("Compare")
    assert list(app.find_table_card("models").table.rows[0][:2]) == ["forecast_wild", "★ best"]
    app.select_option(app.view.controls.rank_by, "RMSE")
    assert list(app.find_table_card("models").table.rows[0][:2]) == ["forecast_even", "★ best"]
    assert app.get_findings_text().startswith("“forecast_even” is better than “forecast_wild”: RMSE 8.000")


def test_clicking_a_cutoff_sets_the_threshold_and_clears_the_tuning_note(app, tmp_path):
    app.drop_files(write_file(tmp_path, "y,score\n" + "1,90\n0,70\n1,60\n1,50\n0,30\n0,20\n" * 2))
    app.select_tab("Cutoff")
    assert "chosen on rows" in app.view.footnote.text()
    app.trigger_action("Maximum KS (Youden)", app.threshold_bar)
    assert "chosen on rows" in app.get_findings_text()
    app.click_cell(app.find_table_card("cutoffs").grid, 1, 0)
    assert app.evaluator.threshold == 70
    assert "chosen on rows" not in app.get_findings_text()


def test_a_typed_prevalence_adds_its_predictive_values(app, tmp_path):
    app.drop_files(write_file(tmp_path, "y,p\n1,0.9\n1,0.6\n1,0.1\n0,0.7\n0,0.15\n"))
    app.click_button("All metrics")
    app.enter_text(app.view.summary.metric_parameters.prevalence, "10%")
    assert app.get_summary()["Precision at that prevalence"] == "12.9%"
    app.enter_text(app.view.summary.metric_parameters.prevalence, "10")
    assert app.evaluator.config.prevalence == pytest.approx(0.1)


def test_a_typed_order_adds_weighted_kappa(app):
    app.drop_files(get_demo_path("animals"))
    app.click_button("All metrics")
    app.enter_text(app.view.summary.metric_parameters.order, app.evaluator.dataset.classes[0])
    assert "Kappa, quadratic" not in app.get_summary()
    app.enter_text(app.view.summary.metric_parameters.order, ", ".join(app.evaluator.dataset.classes))
    assert "Kappa, quadratic" in app.get_summary()


def test_repeated_ids_in_a_large_file_are_found_after_the_first_screen(app, tmp_path, monkeypatch):
    monkeypatch.setattr(pipeline, "_MAX_EAGER_CLUSTER_CELLS", 0)
    clustered = []
    app.session.dataset_changed.connect(lambda: clustered.append(app.evaluator.dataset.weights.cluster is not None))
    rows = [(index, *row) for index, row in enumerate(make_scored_rows(300))]
    app.drop_files(write_file(tmp_path, "customer_id,y,prob\n" + format_csv_lines(rows * 4)))
    assert clustered == [False, True]
    assert len(np.unique(app.evaluator.dataset.weights.cluster)) == 300


def test_idle_job_starts_after_all_other_jobs(app, qtbot):
    jobs, order = app.session.jobs, []
    jobs.run_when_idle((app.session, "last"), lambda _progress: list(order), order.append)
    jobs.run((app.session, "first"), lambda _progress: time.sleep(0.05), lambda _result: order.append("first"))
    qtbot.waitUntil(lambda: jobs.is_idle)
    assert order == ["first", ["first"]]
