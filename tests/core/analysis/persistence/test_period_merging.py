"""Files that each hold part of a month, against metrics that scikit-learn computes on the whole month."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp
from sklearn import metrics

from tests.loans import compute_decile_psi, write_loans


class Monitor:
    """An analysis that is frozen on 2025-01, to which rows of `month` (2025-02) are added."""

    def __init__(self, cli, directory, transform=lambda frame: frame, options=("--threshold", 0.2)):
        self.cli, self.data_path, self.path = cli, directory / "data.csv", directory / "m.scorelens"
        self.reference, self.month = (
            transform(write_loans(self.data_path, name, row_count=2000)) for name in ("2025-01", "2025-02")
        )
        self.reference.to_csv(self.data_path, index=False)
        cli.run_text(self.data_path, *options, "--save-analysis", self.path)

    def select_days(self, first, last):
        return self.month[self.month.apply_date.str[-2:].astype(int).between(first, last)]

    def add(self, frame):
        frame.to_csv(self.data_path, index=False)
        self.report = self.cli.run_json(self.data_path, "--analysis", self.path, "--save-analysis", self.path)
        (entry,) = self.report["history"]
        return entry


@pytest.fixture
def monitor(cli, tmp_path):
    return Monitor(cli, tmp_path)


@pytest.mark.parametrize(
    "day_ranges", [[(1, 15), (16, 28)], [(20, 28), (1, 3), (4, 19)], [(1, 20), (16, 28)], [(1, 20), (5, 28)]]
)
def test_parts_add_up_to_the_whole_month(monitor, day_ranges):
    for day_range in day_ranges:
        entry = monitor.add(monitor.select_days(*day_range))
    month = monitor.month
    expected = {
        "rows": 2000,
        "with_outcome": 2000,
        "psi": compute_decile_psi(monitor.reference.pd, month.pd),
        "event_rate": month.bad.mean(),
        "mean_score": month.pd.mean(),
        "observed_expected": month.bad.sum() / month.pd.sum(),
        "approval_rate": (month.pd < 0.2).mean(),
    }
    assert {key: entry[key] for key in expected} == pytest.approx(expected)
    assert entry["estimated"] == ["roc_auc", "ks"]
    assert entry["roc_auc"] == pytest.approx(metrics.roc_auc_score(month.bad, month.pd), abs=0.005)
    assert entry["ks"] == pytest.approx(
        ks_2samp(month.pd[month.bad == 1], month.pd[month.bad == 0]).statistic, abs=0.03
    )
    assert monitor.report["notices"][0].startswith("2025-02 was extended in the history")

    content = monitor.path.read_bytes()
    for day_range in day_ranges:
        monitor.add(monitor.select_days(*day_range))
        assert monitor.path.read_bytes() == content

    whole_entry = monitor.add(month)
    assert (whole_entry["estimated"], whole_entry["rows"]) == ([], 2000)
    assert whole_entry["roc_auc"] == pytest.approx(metrics.roc_auc_score(month.bad, month.pd))
    assert entry["variables"] == whole_entry["variables"] != []


def test_files_that_are_cut_during_a_day_lose_no_row(monitor):
    ordered_rows = monitor.month.sort_values("apply_date")
    cut_index = len(monitor.select_days(1, 14)) + 10
    monitor.add(ordered_rows[:cut_index])
    assert monitor.add(ordered_rows[cut_index:])["rows"] == 2000
    assert "are estimates: 2025-02." in monitor.cli.run_text(monitor.path)


@pytest.mark.parametrize("immature_ranges", [[(1, 15), (16, 28)], [(1, 28)]])
def test_matured_parts_replace_immature_ones(monitor, immature_ranges):
    for day_range in immature_ranges:
        monitor.add(monitor.select_days(*day_range).drop(columns="bad"))
    first_half = monitor.select_days(1, 15)
    assert monitor.add(first_half)["roc_auc"] == pytest.approx(metrics.roc_auc_score(first_half.bad, first_half.pd))
    monitor.add(monitor.select_days(16, 28))
    entry = monitor.add(first_half.drop(columns="bad"))
    assert (entry["rows"], entry["with_outcome"]) == (2000, 2000)
    assert entry["event_rate"] == pytest.approx(monitor.month.bad.mean())


def test_a_month_exported_again_under_another_date_is_not_counted_twice(monitor):
    monitor.add(monitor.month.assign(apply_date="2025-02-01"))
    assert monitor.add(monitor.month.assign(apply_date="2025-02-28"))["rows"] == 2000


def test_weights_and_reversed_scores_add_up(cli, tmp_path):
    def add_points(frame):
        return frame.assign(points=(700 - 300 * frame.pd).round(), w=np.where(frame.bad, 1, 5)).drop(columns="pd")

    monitor = Monitor(cli, tmp_path, add_points, ["--score", "points", "--weight", "w"])
    monitor.add(monitor.select_days(1, 8))
    entry, month = monitor.add(monitor.select_days(9, 28)), monitor.month
    assert entry["event_rate"] == pytest.approx(np.average(month.bad, weights=month.w))
    assert entry["roc_auc"] == pytest.approx(
        metrics.roc_auc_score(month.bad, -month.points, sample_weight=month.w), abs=0.005
    )


def test_metrics_of_predicted_labels_add_up(cli, tmp_path):
    def predict_labels(frame):
        return frame[["apply_date", "bad"]].assign(predicted=(frame.pd > 0.3).astype(int))

    monitor = Monitor(cli, tmp_path, predict_labels, [])
    monitor.add(monitor.select_days(1, 8))
    entry, month = monitor.add(monitor.select_days(9, 28)), monitor.month
    for key in ("accuracy", "precision", "recall"):
        assert entry[key] == pytest.approx(getattr(metrics, f"{key}_score")(month.bad, month.predicted))
    assert entry["psi"] == pytest.approx(monitor.add(month)["psi"])


def test_metrics_of_forecasts_add_up(cli, tmp_path):
    def predict_amounts(frame):
        predicted = frame.amount + 1000 * frame.utilisation
        return pd.DataFrame({"apply_date": frame.apply_date, "actual": frame.amount, "predicted": predicted})

    monitor = Monitor(cli, tmp_path, predict_amounts, [])
    monitor.add(monitor.select_days(1, 8))
    entry, month = monitor.add(monitor.select_days(9, 28)), monitor.month
    errors = month.predicted - month.actual
    expected = errors.mean(), errors.abs().mean(), errors.abs().sum() / month.actual.sum()
    assert (entry["bias"], entry["mae"], entry["wape"]) == pytest.approx(expected)
