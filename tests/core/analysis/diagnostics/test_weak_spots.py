"""The weak-spot search on synthetic tables, checked against scikit-learn and the injected faults."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from core.analysis.diagnostics.weak_spots import find_weak_spots
from core.base.concurrency import Cancelled, Progress
from core.views.diagnostics import summaries
from tests import synthetic_tables
from tests.core.views.helpers import build_evaluator

ROW_COUNT, VARIABLE_COUNT = 30_000, 12


def run_search(cli, tmp_path, frame, *options):
    frame.to_parquet(path := tmp_path / "table.parquet")
    return cli.run_json(path, "--weak-spots", *options)


def select_spot_rows(frame, spot):
    """Select the rows of `spot` with pandas, from the conditions in the JSON report."""
    conditions = (text if {"<", ">"} & set(text) else "{} == '{}'".format(*text.split("=")) for text in spot["where"])
    return frame.query(" and ".join(conditions))


def assert_matches_injected_segment(table, spot):
    spot_rows = select_spot_rows(table.frame, spot)
    assert set(spot["columns"]) == table.segment_columns
    assert spot["rows"] == len(spot_rows)
    assert table.segment_mask[spot_rows.index].sum() > 0.75 * max(len(spot_rows), table.segment_mask.sum())
    return spot_rows


def test_segment_with_random_scores_is_found(cli, tmp_path):
    table = synthetic_tables.generate_scores(ROW_COUNT, "ranking", variable_count=VARIABLE_COUNT)
    report = run_search(cli, tmp_path, table.frame)
    spot = report["weak_spots"][0]
    spot_rows = assert_matches_injected_segment(table, spot)
    assert (spot["kind"], spot["value"]) == ("ranking", pytest.approx(roc_auc_score(spot_rows.bad, spot_rows.pd)))
    # Each row counts as a positive with weight pd, and as a negative with weight 1 - pd.
    expected = roc_auc_score(
        np.repeat([1, 0], len(spot_rows)), [*spot_rows.pd] * 2, sample_weight=[*spot_rows.pd, *(1 - spot_rows.pd)]
    )
    assert spot["expected"] == pytest.approx(expected, abs=0.01)
    finding = next(finding for finding in report["findings"] if finding["kind"] == "weak_spot")
    assert finding["alarm"]
    assert finding["text"].endswith(
        f"(rows: {len(spot_rows):,}): AUC {spot['value']:.2f}, expected {spot['expected']:.2f}."
    )


def test_excess_events_are_found_for_reversed_score(cli, tmp_path):
    table = synthetic_tables.generate_scores(2 * ROW_COUNT, "level", variable_count=VARIABLE_COUNT)
    points = (600 - 40 * np.log(table.frame.pd / (1 - table.frame.pd))).round()
    (spot,) = run_search(cli, tmp_path, table.frame.drop(columns="pd").assign(points=points))["weak_spots"]
    spot_rows = assert_matches_injected_segment(table, spot)
    assert (spot["kind"], spot["value"]) == ("level", pytest.approx(spot_rows.bad.mean()))
    assert spot["expected"] == pytest.approx(spot_rows.pd.mean(), rel=0.04)
    assert f"{spot['value'] / spot['expected']:.1f} times the expected events" in spot["text"]


def test_segment_with_label_errors_is_found(cli, tmp_path):
    table = synthetic_tables.generate_labels(ROW_COUNT, "errors", variable_count=VARIABLE_COUNT)
    spot = run_search(cli, tmp_path, table.frame)["weak_spots"][0]
    spot_rows = assert_matches_injected_segment(table, spot)
    assert (spot["metric"], spot["value"]) == (
        "error_rate",
        pytest.approx((spot_rows.actual != spot_rows.predicted).mean()),
    )
    assert spot["expected"] == pytest.approx(
        spot_rows.actual.map({"cat": 0.08, "dog": 0.15, "elk": 0.3}).mean(), rel=0.05
    )


@pytest.mark.parametrize(("fault", "metric"), [("bias", "bias"), ("spread", "mae")])
def test_segment_with_regression_errors_is_found(cli, tmp_path, fault, metric):
    table = synthetic_tables.generate_regression(ROW_COUNT, fault, variable_count=VARIABLE_COUNT)
    spot = run_search(cli, tmp_path, table.frame)["weak_spots"][0]
    errors = assert_matches_injected_segment(table, spot).eval("predicted - actual")
    assert (spot["metric"], spot["value"]) == (
        metric,
        pytest.approx((errors if fault == "bias" else abs(errors)).mean()),
    )


@pytest.mark.parametrize(
    "generate_table",
    [synthetic_tables.generate_scores, synthetic_tables.generate_labels, synthetic_tables.generate_regression],
)
def test_correct_model_has_no_weak_spot(cli, tmp_path, generate_table):
    report = run_search(cli, tmp_path, generate_table(ROW_COUNT, variable_count=VARIABLE_COUNT).frame)
    assert report["weak_spots"] == []
    (finding,) = (finding for finding in report["findings"] if finding["kind"] == "no_weak_spot")
    assert not finding["alarm"]
    assert "(variables searched: 12). At this size, a segment with 5% of the rows would show if" in finding["text"]


@pytest.mark.parametrize("fault", [None, "ranking"])
def test_sampled_goods_with_weights(cli, tmp_path, fault):
    table = synthetic_tables.generate_scores(2 * ROW_COUNT, fault, variable_count=VARIABLE_COUNT)
    frame = table.frame[(table.frame.bad == 1) | (table.frame.index % 5 == 0)].assign(weight=lambda f: 5 - 4 * f.bad)
    spots = run_search(cli, tmp_path, frame, "--weight", "weight")["weak_spots"]
    assert [set(spot["columns"]) for spot in spots] == ([table.segment_columns] if fault else [])
    for spot in spots:
        spot_rows = select_spot_rows(frame, spot)
        assert spot["value"] == pytest.approx(
            roc_auc_score(spot_rows.bad, spot_rows.pd, sample_weight=spot_rows.weight)
        )


def test_repeated_customers_do_not_inflate_significance(cli, tmp_path):
    frame = (
        synthetic_tables.generate_scores(3000, variable_count=VARIABLE_COUNT)
        .frame.rename_axis("customer_id")
        .reset_index()
    )
    assert run_search(cli, tmp_path, frame.loc[frame.index.repeat(12)])["weak_spots"] == []


def test_spot_is_found_beyond_pairing_limit(cli, tmp_path):
    table = synthetic_tables.generate_scores(ROW_COUNT, "ranking", variable_count=120)
    assert_matches_injected_segment(table, run_search(cli, tmp_path, table.frame)["weak_spots"][0])


def test_gradual_fault_is_reported_as_one_spot(cli, tmp_path):
    frame = synthetic_tables.generate_labels(ROW_COUNT, variable_count=VARIABLE_COUNT).frame
    is_wrong = np.random.default_rng(1).random(ROW_COUNT) < 0.5 * np.exp(-((frame.x1 / 0.25) ** 2))
    frame.loc[is_wrong, "predicted"] = frame.actual.map({"cat": "dog", "dog": "elk", "elk": "cat"})
    (spot,) = run_search(cli, tmp_path, frame)["weak_spots"]
    assert spot["columns"] == ["x1"]
    assert is_wrong[select_spot_rows(frame, spot).index].sum() > 0.8 * is_wrong.sum()


def test_too_few_rows_are_reported(tmp_path):
    evaluator = build_evaluator(
        tmp_path, synthetic_tables.generate_scores(120, variable_count=VARIABLE_COUNT).frame, "--weak-spots"
    )
    assert summaries.summarize_weak_spots(evaluator) == ["These rows are too few to search for weak spots of “pd”."]


def test_cancelled_search_caches_no_partial_result(tmp_path):
    table = synthetic_tables.generate_scores(ROW_COUNT, "ranking", variable_count=VARIABLE_COUNT)
    evaluator = build_evaluator(tmp_path, table.frame, "--weak-spots")

    def cancel_the_search(stage, _fraction):
        progress.cancelled = str(stage) == "Looking for weak spots"

    with pytest.raises(Cancelled):
        find_weak_spots(evaluator, "pd", evaluator.subset, progress := Progress(cancel_the_search))
    assert set(find_weak_spots(evaluator, "pd", evaluator.subset).spots[0].levels) == table.segment_columns


def test_weak_spots_of_several_models_are_listed_worst_first(cli, tmp_path):
    frame = synthetic_tables.generate_scores(ROW_COUNT, "ranking", variable_count=VARIABLE_COUNT).frame
    report = run_search(cli, tmp_path, frame.assign(rounded=frame.pd.round(1)), "--score", "pd", "--score", "rounded")
    statistics = [spot["statistic"] for spot in report["weak_spots"]]
    assert len(set(statistics)) > 1
    assert statistics == sorted(statistics, reverse=True)
