import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk

from tests.command_line import get_demo_path
from tests.driver import get_cell_texts

LOANS = pd.read_csv(get_demo_path("credit"), dtype={"loan_id": str})


def get_listing_column(app, name):
    listing = app.view.listing
    return [row[listing.headings.index(name)] for row in listing.get_rows(0, len(listing.row_indices))]


def test_predicted_labels_hide_the_slider_and_explain_missing_curves(app):
    app.drop_files(get_demo_path("screening"))
    assert app.tab_titles == ["Overview", "Rows"]
    assert app.view.no_curves_label.isVisible()
    assert not app.threshold_bar.isVisible()


def test_class_table_sorts_and_clicking_a_class_makes_it_positive(app):
    app.drop_files(get_demo_path("animals"))
    grid = app.find_table_card("classes").grid
    app.click_heading(grid, "Support")
    assert [row[0] for row in get_cell_texts(grid)] == ["rabbit", "dog", "cat"]
    app.click_cell(grid, 0, 0)
    animals = pd.read_csv(get_demo_path("animals"))
    assert app.get_summary()["AUC"] == f"{sk.roc_auc_score(animals.actual == 'rabbit', animals.p_rabbit):.3f}"
    assert app.threshold_bar.isVisible()
    app.select_option(app.sidebar.positive, "All classes")
    assert get_cell_texts(app.view.matrix.grid)[3][3] == "900"


def test_a_thousand_classes(app, tmp_path):
    actual = np.arange(5000) % 1000
    predicted = np.where(actual == 7, 8, actual)
    pd.DataFrame({"label": actual, "predicted": predicted}).to_csv(tmp_path / "a.csv", index=False)
    app.drop_files(tmp_path / "a.csv")
    levels = app.view.matrix.heat_map.chart_geometry.density_levels
    assert np.array_equal(levels[::-1] > 0, np.eye(len(levels)) + np.pad([[0, 1]], ((0, 124), (0, 123))))
    app.click_button("Show figures")
    assert app.view.matrix.grid.isVisible()
    assert app.view.matrix.grid.model().rowCount() == 1001
    assert get_cell_texts(app.find_table_card("confused").grid) == [["7", "8", "5", "100.0%"]]


def test_dragging_the_tolerance_updates_the_row_listing(app):
    app.drop_files(get_demo_path("house_prices"))
    plot = app.find_plot("errors")
    app.drag_mouse(
        plot.viewport(),
        plot.to_widget_position(app.evaluator.tolerance, 0.02).toPoint(),
        plot.to_widget_position(80, 0.02).toPoint(),
    )
    assert app.evaluator.tolerance == pytest.approx(80, abs=2)
    houses = pd.read_csv(get_demo_path("house_prices"))
    errors = (houses.pred_boosted - houses.actual_price).abs().round(6)
    assert app.threshold_bar.rule_label.text().startswith(f"{(errors <= app.evaluator.tolerance).mean():.1%} of rows")
    app.select_tab("Rows")
    listed_errors = [abs(float(text)) for text in get_listing_column(app, "Error")]
    assert listed_errors == sorted(errors[errors > app.evaluator.tolerance], reverse=True)


def test_a_matrix_cell_opens_its_rows_worst_first_and_they_follow_the_threshold(app, tmp_path):
    app.drop_and_select_all_rows(data := shutil.copy(get_demo_path("credit"), tmp_path))
    app.click_cell(app.view.matrix.grid, 0, 1)
    for threshold in (0.5, 0.3):
        app.enter_text(app.threshold_bar.field, str(threshold))
        false_positives = LOANS[(LOANS.bad == 0) & (LOANS.pd >= threshold)]
        assert sorted(get_listing_column(app, "loan_id")) == sorted(false_positives.loan_id)
        assert list(map(float, get_listing_column(app, "pd"))) == sorted(false_positives.pd, reverse=True)
    app.click_heading(app.view.grid, "points")
    assert list(map(int, get_listing_column(app, "points"))) == sorted(false_positives.points)
    app.mock_save_dialog(tmp_path / "alarms.csv")
    app.click_button("Export these rows")
    assert list(pd.read_csv(tmp_path / "alarms.csv").points) == sorted(false_positives.points)
    app.mock_save_dialog(data)
    app.click_button("Export these rows")
    assert "“credit.csv” is an input" in str(app.window.notices.error)


def test_the_swap_set_follows_the_threshold_and_opens_into_rows(app):
    app.open_sample("credit")
    app.select_tab("Compare")
    before = get_cell_texts(app.find_table_card("swaps").grid)[0][1]
    app.enter_text(app.threshold_bar.field, "0.2")
    swapped = get_cell_texts(app.find_table_card("swaps").grid)[0][1]
    assert swapped != before
    app.click_cell(app.find_table_card("swaps").grid, 0, 0)
    assert f"{len(app.view.listing.row_indices):,}" == swapped
    assert min(map(float, get_listing_column(app, "pd"))) >= 0.2  # Swap-in: the champion rejects these rows.


def test_costs_and_band_edges_are_editable(app):
    app.drop_files(get_demo_path("credit"))
    app.select_tab("Cutoff")
    app.trigger_action("Lowest cost", app.threshold_bar)
    equal_cost_threshold = app.evaluator.threshold
    app.enter_text(app.view.controls.cost_fn, "10")
    assert app.evaluator.threshold < equal_cost_threshold
    app.enter_text(app.view.controls.edges, "0.1, 0.3")
    assert [row[0] for row in get_cell_texts(app.find_table_card("bands").grid)] == [
        "≥ 0.3",
        "[0.1, 0.3)",
        "< 0.1",
        "Total",
    ]


def test_the_bootstrap_adds_intervals(app):
    app.drop_files(get_demo_path("credit"))
    app.click_button("All metrics")

    def get_interval(name):
        return next(row for row in get_cell_texts(app.view.summary.grid) if row[0] == name)[2]

    assert get_interval("KS").startswith("[0.") and not get_interval("Break-even point")
    app.click_button("Bootstrap")
    assert get_interval("Break-even point").startswith("[0.")
