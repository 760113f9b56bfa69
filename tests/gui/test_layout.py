"""The content fits and fills a window 1366 pixels wide."""

import numpy as np
import pandas as pd
from PySide6.QtGui import QGuiApplication

from core.views.variables.charts import build_bin_share_chart


def write_dataset(path, models, variable_count=0):
    rng = np.random.default_rng(1)
    truth = rng.integers(0, 2, 400)
    columns = {name: (truth + 2 * rng.random(400)) / 3 for name in models}
    columns |= {f"kind_{index}": rng.choice(["a", "b", "c"], 400) for index in range(variable_count)}
    pd.DataFrame({"y": truth, **columns}).to_csv(path, index=False)
    return path


def test_the_diagnostic_table_needs_no_scrolling_and_is_copied_with_its_intervals_apart(app, tmp_path):
    app.drop_files(write_dataset(tmp_path / "a.csv", ["score_random_forest", "score_logistic"]))
    app.select_tab("Compare")
    card = app.find_table_card("diagnostic")
    assert card.grid.horizontalScrollBar().maximum() == 0
    assert card.grid.rowViewportPosition(1) + card.grid.rowHeight(1) <= card.grid.viewport().height()
    auc = card.table.rows[0][1]
    assert card.grid.content.get_cell(0, 1).interval == auc.interval_text
    app.trigger_action("Copy the table", card)
    assert QGuiApplication.clipboard().text().splitlines()[1].split("\t")[1:3] == [auc.text, auc.interval_text]


def test_long_names_with_a_common_prefix_are_abbreviated(app, tmp_path):
    app.drop_files(write_dataset(tmp_path / "a.csv", [f"gradient_boosting_depth{depth}_score" for depth in (3, 6)]))
    assert [app.sidebar.models.topLevelItem(index).text(0) for index in range(2)] == ["depth3", "depth6"]


def test_a_short_list_of_variables_has_a_chart_under_it(app, tmp_path):
    for variables, is_under in ((2, True), (9, False), (3, True)):
        app.drop_files(write_dataset(tmp_path / f"{variables}.csv", ["score"], variables))
        app.select_tab("Variables")
        chart = app.view.charts[build_bin_share_chart]
        assert chart.isVisible()
        assert (chart.mapTo(app.view, chart.rect().topLeft()).x() == 0) == is_under


def test_overview_charts_stay_tall_with_two_forecasts(app, tmp_path):
    actual = np.arange(100.0, 200.0)
    frame = pd.DataFrame({"actual": actual, "forecast_a": actual + actual % 7, "forecast_b": actual - actual % 3})
    frame.to_csv(tmp_path / "a.csv", index=False)
    app.drop_files(tmp_path / "a.csv")
    assert min(card.height() for card in app.view.charts.values()) > 240
