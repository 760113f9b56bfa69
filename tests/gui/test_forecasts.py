"""Forecasts in the window: the chart over time, the Errors tab and the season length."""

import numpy as np
import pytest

from gui.dialogs.columns import ColumnsDialog
from tests.driver import get_cell_texts
from tests.skill_tables import generate_backtest


@pytest.fixture
def backtest(app, tmp_path):
    frame = generate_backtest(np.random.default_rng(0))
    frame.to_csv(tmp_path / "backtest.csv", index=False)
    app.drop_files(tmp_path / "backtest.csv")
    return frame


def get_line_values(app, name):
    chart = app.find_plot("over_time").chart
    (series,) = (series for series in chart.series if series.name == name)
    return series.get_points(chart.get_full_viewport(800, 300)).y


def test_the_overview_plots_the_mean_of_the_series_until_one_is_clicked(app, backtest):
    latest = backtest[backtest.horizon == 1]
    for name, column in (("Actual", "actual"), ("forecast", "forecast"), ("forecast_ets", "forecast_ets")):
        np.testing.assert_allclose(get_line_values(app, name), latest.groupby("date")[column].mean())
    assert {"Relative MAE", "Percent bias"} <= app.get_summary().keys()
    app.select_tab("Errors")
    grid = app.find_table_card("series_winners").grid
    assert [row[:2] for row in get_cell_texts(grid)] == [
        ["north", "forecast"],
        ["south", "forecast"],
        ["west", "forecast_ets"],
    ]
    app.click_cell(grid, 2, 0)
    app.select_tab("Overview")
    np.testing.assert_allclose(get_line_values(app, "Actual"), latest[latest.shop == "west"].actual)


def test_the_season_length_changes_the_naive_forecast(app, backtest):
    app.click_button("Columns")
    dialog = app.window.findChild(ColumnsDialog)
    app.enter_text(dialog.season_length, "7")
    app.wait_until_idle()
    naive_errors = backtest.groupby(["shop", "horizon"]).actual.diff(7).abs().dropna()
    errors = (backtest[app.evaluator.model] - backtest.actual).abs()[naive_errors.index]
    assert app.get_summary()["Relative MAE"] == f"{errors.mean() / naive_errors.mean():.3f}"


def test_plain_regression_has_no_errors_tab(app):
    app.open_sample("house_prices")
    assert "Errors" not in app.tab_titles
    assert "Relative MAE" not in app.get_summary()


def test_forecasts_without_dates_leave_no_empty_row_on_the_overview(app, tmp_path):
    generate_backtest(np.random.default_rng(0)).drop(columns="date").to_csv(tmp_path / "undated.csv", index=False)
    app.drop_files(tmp_path / "undated.csv")
    assert "Errors" in app.tab_titles
    assert app.find_plot("fit").height() > 0.7 * app.view.summary.height()
