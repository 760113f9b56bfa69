"""The options that change or add metrics."""

import pandas as pd
import pytest
from sklearn import metrics as sk

from tests.command_line import get_demo_path
from tests.core.loading import write_file

GRADES = "y,guess\nlow,low\nlow,mid\nmid,high\nhigh,high\nhigh,low\nmid,mid\nhigh,mid\n"


def get_first_metrics(cli, *arguments):
    return cli.run_json(*arguments)["results"][0]["metrics"]


def test_weighted_kappa_needs_an_order_or_numbers(tmp_path, cli):
    path, options = write_file(tmp_path, GRADES), ("--truth", "y", "--predicted", "guess", "--task", "multiclass")
    frame = pd.read_csv(path)
    expected = sk.cohen_kappa_score(frame.y, frame.guess, labels=["low", "mid", "high"], weights="quadratic")
    assert get_first_metrics(cli, path, *options)["kappa_quadratic"]["value"] is None
    metric_values = get_first_metrics(cli, path, *options, "--class-order", "low,mid,high")
    assert metric_values["kappa_quadratic"]["value"] == pytest.approx(expected)
    assert "“high”" in cli.run_expecting_error(path, *options, "--class-order", "low,mid")
    write_file(tmp_path, GRADES.replace("low", "2").replace("mid", "9").replace("high", "10"))
    assert get_first_metrics(cli, path, *options)["kappa_quadratic"]["value"] == pytest.approx(expected)


def test_prevalence_and_net_benefit_follow_the_threshold(tmp_path, cli):
    path = write_file(tmp_path, "y,p\n1,0.9\n1,0.3\n1,0.1\n0,0.25\n0,0.15\n")
    metric_values = get_first_metrics(cli, path, "--threshold", 0.2, "--prevalence", "10%")
    assert metric_values["precision_at_prevalence"]["value"] == pytest.approx((0.2 / 3) / (0.2 / 3 + 0.45))
    assert metric_values["net_benefit"]["value"] == pytest.approx((2 - 1 / 4) / 5)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("credit", "--rank-by mae"),
        ("credit", "--prevalence 5"),
        ("animals", "--prevalence 0.1"),
        ("house_prices", "--class-order a,b"),
    ],
)
def test_inapplicable_option_is_named_in_the_error(cli, name, options):
    assert options.split()[0] in cli.run_expecting_error(get_demo_path(name), *options.split())
