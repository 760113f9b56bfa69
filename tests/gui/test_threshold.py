import pandas as pd
import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QInputDialog
from sklearn import metrics as sk

from tests.command_line import get_demo_path
from tests.driver import NO_MODIFIER, get_cell_texts

LOANS = pd.read_csv(get_demo_path("credit")).dropna(subset="bad")


def assert_overview_agrees(app):
    threshold = float(app.threshold_bar.field.text())
    flagged = LOANS.pd >= threshold
    (tn, fp), (fn, tp) = sk.confusion_matrix(LOANS.bad, flagged)
    assert [row[:2] for row in get_cell_texts(app.view.matrix.grid)[:2]] == [
        [f"{tn:,}", f"{fp:,}"],
        [f"{fn:,}", f"{tp:,}"],
    ]
    assert app.get_summary()["F1"] == f"{sk.f1_score(LOANS.bad, flagged):.3f}"
    (roc,), (pr,), (line,) = (app.find_plot(key).markers for key in ("roc", "pr", "distribution"))
    assert (roc.x, roc.y) == pytest.approx((fp / (fp + tn), tp / (tp + fn)))
    assert (pr.x, pr.y) == pytest.approx((tp / (tp + fn), tp / (tp + fp)))
    assert line.x == threshold
    assert app.threshold_bar.rule_label.text().startswith(f"Predict bad = 1 if pd ≥ {app.threshold_bar.field.text()}")


@pytest.mark.parametrize(
    ("tab", "key", "target"),
    [
        ("Overview", "roc", (0.3, 0.72)),
        ("Overview", "pr", (0.8, 0.2)),
        ("Overview", "distribution", (0.2, 0.05)),
        ("Cutoff", "by_threshold", (0.2, 0.5)),
        ("Cutoff", "ks", (0.7, 0.5)),
        ("Cutoff", "gains", (0.35, 0.72)),
        ("Cutoff", "lift", (0.5, 1.7)),
        ("Calibration", "distribution", (0.3, 0.05)),
    ],
)
def test_dragging_a_marker_moves_every_other_view(app, tab, key, target):
    app.drop_and_select_all_rows(get_demo_path("credit"))
    app.select_tab(tab)
    plot, slider_before = app.find_plot(key), app.threshold_bar.slider.value()
    (marker,) = plot.markers
    start = plot.to_widget_position(marker.x, target[1] if marker.y is None else marker.y)
    app.drag_mouse(plot.viewport(), start.toPoint(), plot.to_widget_position(*target).toPoint())
    assert plot.markers[0].x == pytest.approx(target[0], abs=0.03)
    assert app.threshold_bar.slider.value() != slider_before
    app.select_tab("Overview")
    assert_overview_agrees(app)


def test_slider_typed_value_and_keys_all_move_the_same_threshold(app):
    app.drop_and_select_all_rows(get_demo_path("credit"))
    slider = app.threshold_bar.slider
    app.drag_mouse(slider, QPoint(slider.width() // 2, 10), QPoint(slider.width() // 4, 10))
    assert app.evaluator.threshold < 0.2
    assert_overview_agrees(app)
    app.enter_text(app.threshold_bar.field, "0.123456789")
    assert app.evaluator.threshold == 0.123456789
    assert_overview_agrees(app)
    for widget in (slider, app.find_plot("roc")):
        before = app.evaluator.get_counts("pd")
        app.press_key(widget, Qt.Key.Key_Right)
        after = app.evaluator.get_counts("pd")
        assert after.tp + after.fp < before.tp + before.fp
        assert_overview_agrees(app)


def test_slider_extremes_flag_all_rows_and_no_rows(app):
    app.drop_and_select_all_rows(get_demo_path("credit"))
    app.press_key(app.threshold_bar.slider, Qt.Key.Key_Home)
    assert app.get_summary()["Flagged"] == "100.0%"
    app.press_key(app.threshold_bar.slider, Qt.Key.Key_End)
    assert (app.get_summary()["Flagged"], app.get_summary()["Precision"]) == ("0.0%", "undefined")


def test_invalid_input_keeps_the_threshold(app):
    app.drop_files(get_demo_path("textbook"))
    app.enter_text(app.threshold_bar.field, "abc")
    assert (app.evaluator.threshold, app.threshold_bar.field.text()) == (0.5, "0.5")


def test_cutoff_rules_set_the_threshold(app, tmp_path):
    LOANS[["bad", "pd"]].to_csv(tmp_path / "loans.csv", index=False)
    app.drop_files(tmp_path / "loans.csv")
    app.trigger_action("Maximum KS (Youden)", app.threshold_bar)
    fpr, tpr, thresholds = sk.roc_curve(LOANS.bad, LOANS.pd, drop_intermediate=False)
    assert app.evaluator.threshold == thresholds[(tpr - fpr).argmax()]
    assert_overview_agrees(app)
    app.trigger_action("Recall of at least…", app.threshold_bar)
    dialog = app.window.findChild(QInputDialog)
    dialog.setDoubleValue(90)
    app.click_button("OK", dialog)
    assert app.get_summary()["Recall"] == "90.0%"


def test_an_unreachable_target_leaves_the_threshold(app, tmp_path):
    (path := tmp_path / "a.csv").write_text("y,p\n0,0.9\n1,0.8\n0,0.1\n1,0.7\n")
    app.drop_files(path)
    app.trigger_action("Precision of at least…", app.threshold_bar)
    dialog = app.window.findChild(QInputDialog)
    dialog.setDoubleValue(99)
    app.click_button("OK", dialog)
    assert "No threshold reaches 99.0%" in str(app.window.notices.error)
    assert app.evaluator.threshold == 0.5


def test_zoom_hover_and_reset(app):
    app.drop_and_select_all_rows(get_demo_path("credit"))
    plot = app.find_plot("roc")
    centre = plot.to_widget_position(0.3, 0.72)
    wheel = QWheelEvent(
        centre,
        QPointF(plot.mapToGlobal(centre)),
        QPoint(),
        QPoint(0, 600),
        Qt.MouseButton.NoButton,
        NO_MODIFIER,
        Qt.ScrollPhase.NoScrollPhase,
        False,
    )
    QApplication.sendEvent(plot.viewport(), wheel)
    app.wait_until_idle()
    low, high = plot.chart_geometry.viewport.x
    assert high - low < 0.5
    QTest.mouseMove(plot.viewport(), centre.toPoint())
    assert "Threshold: 0.1" in plot.hover_label[1]
    app.click_button("Reset zoom")
    assert plot.chart_geometry.viewport.x == plot.chart.x.range


def test_a_tooltip_fills_the_counts_into_the_formula(app):
    app.drop_files(get_demo_path("textbook"))
    grid = app.view.summary.grid
    tooltip_text = grid.model().index(list(app.get_summary()).index("Recall"), 1).data(Qt.ItemDataRole.ToolTipRole)
    assert "TP ÷ (TP + FN)" in tooltip_text
    assert "= 1 ÷ (1 + 1) = 50.0%" in tooltip_text


def test_the_other_metrics_and_beta_are_one_click_away(app):
    app.drop_files(get_demo_path("textbook"))
    assert "MCC" not in app.get_summary()
    app.click_button("All metrics")
    app.enter_text(app.view.summary.beta, "2")
    assert app.get_summary()["F-beta (β = 2)"] == "0.556"


def test_the_matrix_shows_shares_and_copies_for_excel(app):
    app.drop_files(get_demo_path("textbook"))
    app.select_option(app.view.matrix.normalization, "% of row")
    app.press_key(app.view.matrix.grid, Qt.Key.Key_C, Qt.KeyboardModifier.ControlModifier)
    assert QApplication.clipboard().text().splitlines()[:3] == [
        "\t0\t1\tTotal",
        "0\t100.0%\t0.0%\t100.0%",
        "1\t50.0%\t50.0%\t100.0%",
    ]
