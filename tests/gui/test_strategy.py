"""Both thresholds, amounts and profit, driven as a user would."""

import numpy as np
import pandas as pd
import pytest
from PySide6.QtCore import QPoint, Qt

from tests.driver import get_cell_texts
from tests.loans import write_loans


@pytest.fixture
def frame(app, tmp_path):
    frame = write_loans(tmp_path / "loans.csv", "2025-01")
    app.drop_files(tmp_path / "loans.csv")
    app.select_tab("Cutoff")
    return frame


def click_checkbox(app, checkbox):
    app.click_at(checkbox, QPoint(8, checkbox.height() // 2))


def enable_review_zone(app):
    controls = app.view.controls
    app.trigger_action("Strategy: zones, amounts and profit", app.threshold_bar)
    app.select_option(controls.strategy.amount, "amount")
    click_checkbox(app, controls.strategy.review_checkbox)
    app.enter_text(app.threshold_bar.field, "0.4")
    app.enter_text(app.threshold_bar.review_slider.field, "0.1")


def get_column_texts(app, key, heading):
    grid = app.find_table_card(key).grid
    return [row[list(grid.content.headings).index(heading)] for row in get_cell_texts(grid)]


def assert_zones_agree(app, frame):
    reject, review = float(app.threshold_bar.field.text()), float(app.threshold_bar.review_slider.field.text())
    zones = [frame[frame.pd < review], frame[frame.pd.between(review, reject, "left")], frame[frame.pd >= reject]]
    assert get_column_texts(app, "zones", "Count")[:3] == [f"{len(zone):,}" for zone in zones]
    assert get_column_texts(app, "zones", "Amount")[:3] == [f"{zone.amount.sum():,.2f}" for zone in zones]
    assert [marker.x for marker in app.find_plot("ks").markers] == [reject, review]
    assert app.find_plot("approvals").markers[1].x == pytest.approx(len(zones[0]) / len(frame))
    assert app.threshold_bar.zones_label.text().startswith(f"Approves {len(zones[0]) / len(frame):.1%}")


def test_each_marker_drags_its_own_threshold_on_every_chart(app, frame):
    enable_review_zone(app)
    for key, threshold_index, target in [
        ("approvals", 1, (0.3, 0.04)),
        ("approvals_by_amount", 0, (0.8, 0.1)),
        ("gains", 1, (0.55, 0.87)),
        ("ks", 0, (0.6, 0.5)),
        ("by_threshold", 1, (0.25, 0.5)),
    ]:
        plot, other_threshold = app.find_plot(key), app.evaluator.get_policy("pd").thresholds[1 - threshold_index]
        marker = plot.markers[threshold_index]
        start = plot.to_widget_position(marker.x, target[1] if marker.y is None else marker.y)
        app.drag_mouse(plot.viewport(), start.toPoint(), plot.to_widget_position(*target).toPoint())
        assert plot.markers[threshold_index].x == pytest.approx(target[0], abs=0.05), key
        assert app.evaluator.get_policy("pd").thresholds[1 - threshold_index] == other_threshold
        assert_zones_agree(app, frame)
    app.press_key(plot, Qt.Key.Key_Left)
    assert plot.markers[1].x < 0.25 < plot.markers[0].x == other_threshold


def test_the_review_slider_stops_at_the_threshold_and_rows_follow(app, frame):
    enable_review_zone(app)
    slider = app.threshold_bar.review_slider
    app.drag_mouse(slider, QPoint(slider.width() // 3, 10), QPoint(slider.width() - 2, 10))
    assert (slider.value(), get_column_texts(app, "zones", "Count")[1]) == (app.threshold_bar.slider.value(), "0")
    app.press_key(slider, Qt.Key.Key_PageDown)
    assert app.evaluator.threshold == 0.4
    assert_zones_agree(app, frame)
    app.click_cell(app.find_table_card("zones").grid, 1, 0)
    reviewed = frame.pd.between(float(slider.field.text()), 0.4, "left").sum()
    assert [row[3] for row in get_cell_texts(app.view.grid)] == ["Review"] * reviewed != []


def test_best_for_maximises_the_profit_once_there_are_terms(app, frame):
    enable_review_zone(app)
    assert "Maximum profit" not in [action.text() for action in app.threshold_bar.rules_menu.actions()]
    controls = app.view.controls.strategy
    app.enter_text(controls.margin, "12")
    app.enter_text(controls.loss_rate, "60%")
    app.trigger_action("Maximum profit", app.threshold_bar)
    ordered = frame.sort_values("pd")
    cumulative_profit = (ordered.amount * np.where(ordered.bad, -0.6, 0.12)).cumsum()
    assert (frame.pd < app.evaluator.threshold).sum() == cumulative_profit.argmax() + 1
    assert app.find_plot("profit").chart_geometry.points[1].y == pytest.approx([cumulative_profit.max()])

    best_threshold = app.evaluator.threshold
    click_checkbox(app, app.view.controls.strategy_checkbox)
    assert (app.evaluator.threshold, app.evaluator.dataset.amounts) == (best_threshold, None)
    assert not (
        app.threshold_bar.review_slider.isVisible() or app.find_table_card("zones").isVisible() or controls.isVisible()
    )


def test_table_bands_are_independent_of_psi_bands(app, frame):
    edges = app.evaluator.get_binning("pd").edges
    field = app.view.controls.edges
    app.press_key(field, Qt.Key.Key_Down)
    app.click_at(field.menu, field.menu.actionGeometry(field.menu.actions()[1]).center())
    assert field.placeholderText().startswith("20 bands, or type edges: ")
    assert get_column_texts(app, "bands", "Count") == ["50"] * 20 + ["1,000"]
    app.enter_text(app.view.controls.edges, "0.2")
    counts = pd.Series(frame.pd >= 0.2).value_counts()
    assert get_column_texts(app, "bands", "Count")[:2] == [str(counts[True]), str(counts[False])]
    assert app.evaluator.get_binning("pd").edges == edges
    assert not any(action.isChecked() for action in field.menu.actions())
    app.select_tab("Stability")
    app.enter_text(app.view.controls.edges, "0.1, 0.3")
    assert app.evaluator.get_binning("pd").score_edges == (0.1, 0.3)
