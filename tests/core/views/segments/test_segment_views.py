"""Segments and folds, against pandas and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from tests.core.views import synthetic
from tests.core.views.helpers import (
    are_all_points_visible,
    build_evaluator,
    compute_series_points,
    find_chart,
    find_table,
    get_chart_labels,
    get_column_cells,
    get_column_values,
    get_coordinates,
    get_interval,
    get_row_values,
    to_approx,
    to_approx_pairs,
)
from tests.core.views.synthetic import UNWEIGHTED, auc, make_portfolio, make_shop_sales, parametrize_variants

REGIONS = ["east", "north", "west"]
LOANS = make_portfolio()
OUT_OF_TIME = LOANS[LOANS["sample"] == "oot"]


def evaluate_segments(directory, variant=UNWEIGHTED, extra_options="--group region"):
    return build_evaluator(directory, variant.to_input_frame(LOANS), f"{variant.build_options()} {extra_options}")


def compute_by_region(compute_metric, rows):
    return [compute_metric(rows[rows.region == region]) for region in REGIONS]


def assert_metrics_and_gaps(table, rows, metric_functions):
    assert get_column_values(table, "region") == REGIONS
    assert get_column_values(table, "Rows") == compute_by_region(len, rows)
    for heading, compute_metric in metric_functions.items():
        complement_values = [compute_metric(rows[rows.region != region]) for region in REGIONS]
        assert get_column_values(table, heading) == to_approx(compute_by_region(compute_metric, rows))
        assert get_column_values(table, f"{heading} gap") == to_approx(
            np.subtract(compute_by_region(compute_metric, rows), complement_values)
        )


@parametrize_variants
def test_segments_of_the_held_out_sample_beside_its_other_rows(tmp_path, variant):
    table, rows = find_table(evaluate_segments(tmp_path, variant), "segments"), variant.to_reference_frame(OUT_OF_TIME)
    assert_metrics_and_gaps(table, rows, {"AUC": auc, "Flagged": synthetic.flagged_rate, "Recall": synthetic.recall})
    assert get_column_values(table, "Event rate") == to_approx(compute_by_region(synthetic.event_rate, rows))
    assert [link.levels["region"].name for link in table.row_links] == REGIONS
    assert "PSI" not in table.headings


@parametrize_variants
def test_metrics_that_the_user_picks_under_a_filter(tmp_path, variant):
    options = "--group region --headline train --where channel=app --segment-metrics ks,precision,event_rate"
    rows = variant.to_reference_frame(LOANS).query("sample == 'train' and channel == 'app'")
    metric_functions = {"KS": synthetic.ks, "Precision": synthetic.precision, "Event rate": synthetic.event_rate}
    assert_metrics_and_gaps(
        find_table(evaluate_segments(tmp_path, variant, options), "segments"), rows, metric_functions
    )


def test_regression_segments(tmp_path):
    rows = make_shop_sales()
    evaluator = build_evaluator(tmp_path, rows, "--truth y --score a --weight w --group region")
    table = find_table(evaluator, "segments")
    assert_metrics_and_gaps(table, rows, {"WAPE": synthetic.wape, "Bias": synthetic.bias, "MAE": synthetic.mae})
    assert get_column_values(table, "Mean actual") == to_approx(
        compute_by_region(lambda subset: synthetic.compute_weighted_mean(subset.y, subset), rows)
    )
    assert table.warning_rows == {REGIONS.index("north")}
    for region, points in compute_series_points(find_chart(evaluator, "segment_within")).items():
        subset, tolerance = rows[rows.region == region], points.x[200]
        assert points.y[200] == pytest.approx(
            synthetic.compute_weighted_mean((subset.a - subset.y).abs() <= tolerance, subset)
        )


def test_multiclass_segments(tmp_path):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"y": rng.choice(list("pqr"), 150), "region": rng.choice(REGIONS, 150)})
    rows = rows.assign(a=rows.y.where(rng.random(150) < 0.6, "p"), w=rng.integers(1, 4, 150))
    evaluator = build_evaluator(tmp_path, rows, "--truth y --predicted a --weight w --group region")
    metric_functions = {
        "Accuracy": lambda subset: metrics.accuracy_score(subset.y, subset.a, sample_weight=subset.w),
        "Balanced accuracy": lambda subset: metrics.balanced_accuracy_score(subset.y, subset.a, sample_weight=subset.w),
    }
    assert_metrics_and_gaps(find_table(evaluator, "segments"), rows, metric_functions)


def test_a_segment_that_is_all_rows_has_no_gap(tmp_path):
    table = find_table(evaluate_segments(tmp_path, extra_options="--group region --where region=west"), "segments")
    assert table.headings == ["region", "Rows", "Event rate", "AUC", "Flagged", "Recall"]


def test_the_chart_has_the_first_segment_on_top_with_its_interval(tmp_path):
    evaluator, rows = evaluate_segments(tmp_path), UNWEIGHTED.to_reference_frame(OUT_OF_TIME)
    chart, expected = find_chart(evaluator, "by_segment"), compute_by_region(synthetic.compute_auc_interval, rows)
    assert get_chart_labels(chart) == ("AUC by region", "AUC", "region")
    assert chart.y.categories == REGIONS[::-1]
    assert get_coordinates(compute_series_points(chart)["a"]) == to_approx_pairs(
        compute_by_region(auc, rows)[::-1], [0, 1, 2]
    )
    assert np.column_stack(compute_series_points(chart)["a"].error_bars).tolist() == to_approx_pairs(
        np.ravel(expected[::-1]), [0, 0, 1, 1, 2, 2]
    )
    assert compute_series_points(chart)["Overall"].x.tolist() == to_approx([auc(rows)] * 2)
    assert are_all_points_visible(chart)
    assert list(map(get_interval, get_column_cells(find_table(evaluator, "segments"), "AUC"))) == to_approx(expected)


def test_the_chart_keeps_the_largest_of_many_segments(tmp_path):
    sizes = {name: 4 + (5 * index) % 13 for index, name in enumerate("ABCDEFGHIJKLM")}
    rows = make_shop_sales().head(sum(sizes.values())).assign(region=np.repeat(list(sizes), list(sizes.values())))
    chart = find_chart(build_evaluator(tmp_path, rows, "--truth y --score a --group region"), "by_segment")
    assert chart.title == "WAPE by region: the 12 largest"
    assert sorted(chart.y.categories) == sorted(name for name, size in sizes.items() if size > 4)


@parametrize_variants
def test_each_segment_has_its_curves(tmp_path, variant):
    evaluator, rows = evaluate_segments(tmp_path, variant), variant.to_reference_frame(OUT_OF_TIME)
    for key, curve in (("segment_roc", synthetic.compute_roc_curve), ("segment_pr", synthetic.compute_pr_curve)):
        lines = compute_series_points(find_chart(evaluator, key))
        assert [get_coordinates(lines[region]) for region in REGIONS] == [
            to_approx_pairs(*points) for points in compute_by_region(curve, rows)
        ]


@pytest.mark.parametrize(
    ("rows", "options", "name", "compute_metric", "high_is_better"),
    [
        (LOANS, f"{UNWEIGHTED.build_options()} --weight w --headline all", "AUC", auc, True),
        (
            make_shop_sales().assign(channel=["app", "shop"] * 120),
            "--truth y --score a --weight w",
            "WAPE",
            synthetic.wape,
            False,
        ),
    ],
    ids=["scores", "amounts"],
)
def test_two_columns_crossed(tmp_path, rows, options, name, compute_metric, high_is_better):
    table = find_table(build_evaluator(tmp_path, rows, f"{options} --group region --group channel"), "crossed")
    assert (table.title, table.headings) == (f"{name} by region / channel", ["region ↓  channel →", "app", "shop"])
    assert get_column_values(table, table.headings[0]) == REGIONS
    gaps = {}
    for (region, channel), subset in rows.groupby(["region", "channel"]):
        row, position = REGIONS.index(region), table.headings.index(channel)
        assert get_row_values(table)[row][position] == pytest.approx(compute_metric(subset))
        assert [level.name for level in table.cell_links[row, position].levels.values()] == [region, channel]
        if len(subset) >= 30:
            gaps[row, position] = compute_metric(subset) - compute_metric(rows.drop(subset.index))
    max_gap = max(map(abs, gaps.values()))
    expected = {
        position: (pytest.approx(abs(gap) / max_gap), (gap > 0) == high_is_better) for position, gap in gaps.items()
    }
    assert table.shades == expected


def test_a_cell_of_few_rows_has_no_colour(tmp_path):
    rows = make_shop_sales().assign(channel=["app"] * 234 + ["shop"] * 6)
    table = find_table(build_evaluator(tmp_path, rows, "--truth y --score a --group region --group channel"), "crossed")
    assert set(table.shades) == {(0, 1), (1, 1), (2, 1)}


FOLD_DATA = LOANS.head(300)[["y", "a", "b", "w"]].assign(fold=[1, 2, 3] * 100)


@parametrize_variants
def test_folds_give_a_mean_and_a_sample_standard_deviation(tmp_path, variant):
    evaluator = build_evaluator(tmp_path, variant.to_input_frame(FOLD_DATA), f"{variant.build_options()} --fold fold")
    folds = [subset for _fold, subset in variant.to_reference_frame(FOLD_DATA).groupby("fold")]
    actual = {
        (model, metric): statistics for model, metric, *statistics in get_row_values(find_table(evaluator, "folds"))
    }
    for key, values in {
        ("a", "AUC"): [auc(subset) for subset in folds],
        ("b", "AUC"): [auc(subset, "b") for subset in folds],
        ("a", "Recall"): [synthetic.recall(subset) for subset in folds],
    }.items():
        assert actual[key] == to_approx([np.mean(values), np.std(values, ddof=1), 3])
    table = find_table(evaluator, "segments")
    assert (table.title, get_column_values(table, "AUC")) == ("Folds", to_approx(map(auc, folds)))
    assert "AUC gap" not in table.headings


def test_folds_are_drawn_against_their_mean_and_not_against_held_out_rows(tmp_path):
    rows = (
        UNWEIGHTED.to_reference_frame(LOANS.head(1200))
        .drop(columns="date")
        .assign(fold=["1", "2", "3"] * 300 + [""] * 300)
    )
    lines = compute_series_points(
        find_chart(
            build_evaluator(tmp_path, UNWEIGHTED.to_input_frame(rows), f"{UNWEIGHTED.build_options()} --fold fold"),
            "by_segment",
        )
    )
    assert lines["Mean"].x.tolist() == to_approx([np.mean([auc(rows[rows.fold == fold]) for fold in "123"])] * 2)


def test_the_mean_roc_averages_the_folds_at_each_false_positive_rate(tmp_path):
    # The first fold's curve is at 1/2 until a rate of 1/2, and then at 1. The second's is the diagonal of one tie.
    rows = pd.DataFrame({"y": [1, 0, 1, 0] * 2, "a": [0.9, 0.7, 0.5, 0.3] + [0.5] * 4, "fold": [1] * 4 + [2] * 4})
    evaluator = build_evaluator(tmp_path, rows, "--truth y --score a --fold fold --threshold 0.5")
    mean = compute_series_points(find_chart(evaluator, "segment_roc"))["Mean"]
    assert get_coordinates(mean)[:2] == to_approx([[0, 0], [0, 0.25]])
    assert list(np.interp([0.2, 0.5, 0.8, 1], mean.x, mean.y)) == to_approx([0.35, 0.75, 0.9, 1])


def test_chart_shows_the_worst_segments_with_enough_rows(tmp_path):
    # Each shop's percentage error equals its number. The last shop has too few rows to be ranked.
    shop = np.repeat(np.arange(1, 17), [40] * 15 + [5])
    actual = 100.0 + np.arange(len(shop)) % 37
    frame = pd.DataFrame({"shop": [f"s{n:02}" for n in shop], "actual": actual, "predicted": actual * (1 + shop / 100)})
    chart = find_chart(build_evaluator(tmp_path, frame, "--task regression --group shop"), "by_segment")
    assert chart.title == "WAPE by shop: the 12 worst"
    assert list(chart.y.categories) == [f"s{number:02}" for number in range(4, 16)]
    assert compute_series_points(chart)["predicted"].x.tolist() == to_approx(np.arange(4, 16) / 100)
