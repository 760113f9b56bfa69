"""The Overview and Cutoff tabs for ten loans, against hand-computed values and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from core.analysis.performance.row_listing import ListingFilter, compute_listing_mask
from core.views.overview import metric_tables, row_counts
from core.views.phrases import format_cutoff_effect
from tests.core.views import synthetic
from tests.core.views.helpers import (
    are_all_points_visible,
    build_evaluator,
    compute_series_points,
    find_chart,
    find_table,
    get_chart_labels,
    get_column_values,
    get_coordinates,
    get_interval,
    get_marker_coordinates,
    get_row_values,
    to_approx,
    to_approx_pairs,
)
from tests.core.views.synthetic import TEN_LOANS, UNWEIGHTED, WEIGHTED_POINTS, parametrize_variants

# Three declined applicants, who therefore have no outcome.
WITH_REJECTED = pd.concat([TEN_LOANS, pd.DataFrame({"a": [0.95, 0.92, 0.65], "b": 0.5, "w": 1})]).astype({"y": "Int64"})


def evaluate_ten_loans(directory, variant=UNWEIGHTED, extra_options="", loans=TEN_LOANS, **options):
    return build_evaluator(
        directory, variant.to_input_frame(loans), f"{variant.build_options(**options)} {extra_options}"
    )


def get_expected_counts(variant):
    """Return TP, FP, FN and TN at threshold 0.5."""
    return (5, 4, 2, 9) if variant.weighted else (3, 2, 1, 4)


@parametrize_variants
def test_matrix_has_actual_rows_and_predicted_columns(tmp_path, variant):
    tp, fp, fn, tn = get_expected_counts(variant)
    table = find_table(evaluate_ten_loans(tmp_path, variant), "confusion")
    assert table.headings == ["Actual ↓  Predicted →", "0", "1", "Total"]
    assert get_row_values(table) == [
        ["0", tn, fp, tn + fp],
        ["1", fn, tp, fn + tp],
        ["Total", tn + fn, fp + tp, tp + fp + fn + tn],
    ]
    assert table.notes == ["Predict y = 1 if a ≤ 600" if variant.points else "Predict y = 1 if a ≥ 0.5"]
    assert [table.shades[cell_index][1] for cell_index in ((0, 1), (0, 2), (1, 1), (1, 2))] == [
        True,
        False,
        False,
        True,
    ]
    assert table.shades[0, 1][0] > table.shades[0, 2][0] > table.shades[0, 3][0] == 0


@pytest.mark.parametrize(
    ("shares", "first_row"),
    [("row", [4 / 6, 2 / 6, 1]), ("column", [4 / 5, 2 / 5, 6 / 10]), ("all", [4 / 10, 2 / 10, 6 / 10])],
)
def test_the_matrix_as_shares(tmp_path, shares, first_row):
    assert get_row_values(find_table(evaluate_ten_loans(tmp_path).replace_config(shares=shares), "confusion"))[0][
        1:
    ] == to_approx(first_row)


def test_the_matrix_keeps_its_order_when_the_first_class_is_positive(tmp_path):
    loans = TEN_LOANS.assign(y=TEN_LOANS.y.map({1: "bad", 0: "good"}))
    evaluator = build_evaluator(tmp_path, loans, "--truth y --positive bad --score a --threshold 0.5")
    assert get_row_values(find_table(evaluator, "confusion"))[:2] == [["bad", 3, 1, 4], ["good", 2, 4, 6]]
    assert compute_listing_mask(evaluator, ListingFilter("cell", 0, 1)).nonzero()[0].tolist() == [6]


@parametrize_variants
def test_each_model_has_its_own_column_of_metrics(tmp_path, variant):
    rows, table = (
        variant.to_reference_frame(TEN_LOANS),
        metric_tables.build_metrics_table(evaluate_ten_loans(tmp_path, variant, "--beta 2")),
    )
    for model in "ab":
        flags, weights = rows[model] >= 0.5, {"sample_weight": rows.w}
        expected = {
            "AUC": synthetic.auc(rows, model),
            "KS": synthetic.ks(rows, model),
            "Average precision": metrics.average_precision_score(rows.y, rows[model], **weights),
            "Threshold": variant.to_score(0.5),
            "Precision": metrics.precision_score(rows.y, flags, **weights),
            "Recall": metrics.recall_score(rows.y, flags, **weights),
            "F-beta (β = 2)": metrics.fbeta_score(rows.y, flags, beta=2, **weights),
            "Approval rate": synthetic.compute_weighted_mean(~flags, rows),
        }
        actual = dict(zip(get_column_values(table, "Metric"), get_column_values(table, model), strict=True))
        assert {name: actual[name] for name in expected} == pytest.approx(expected)
        assert ("Brier score" in actual) is not variant.points


def test_calculation_text_substitutes_the_counts(tmp_path):
    evaluator = evaluate_ten_loans(tmp_path, loans=WITH_REJECTED)
    by_key = {metric.key: metric for metric in evaluator.iter_metrics("a")}
    assert metric_tables.format_calculation(evaluator, by_key["recall"]) == "= 3 ÷ (3 + 1) = 75.0%"
    assert metric_tables.format_calculation(evaluator, by_key["roc_auc"]) == "Positives: 4; negatives: 6"
    assert metric_tables.format_calculation(evaluator, by_key["flagged_rate"]) == "Flagged: 8; not flagged: 5"
    assert get_interval(evaluator.evaluate_metric(by_key["flagged_rate"], "a")) == to_approx(
        synthetic.compute_wilson_interval(8, 13)
    )


def test_the_effect_of_a_cutoff_counts_applicants_with_no_outcome(tmp_path):
    evaluator = evaluate_ten_loans(tmp_path, loans=WITH_REJECTED)
    assert format_cutoff_effect(evaluator) == "Flags 61.5%; precision 60.0%; recall 75.0%"
    assert (
        format_cutoff_effect(evaluator.replace_config(approvals=True)) == "Approves 38.5%; bad rate of approved 20.0%"
    )


def test_row_counts_include_exclusions(tmp_path):
    dataset = evaluate_ten_loans(tmp_path, loans=WITH_REJECTED).dataset
    assert row_counts.format_rows_used(dataset) == "10 of 13 rows used (missing truth: 3)"
    assert get_row_values(row_counts.build_row_count_table(dataset)) == [
        ["Read", 13, ""],
        ["Used", 10, ""],
        ["Left out: missing truth", 3, "line 12, line 13, line 14"],
    ]


@parametrize_variants
def test_roc(tmp_path, variant):
    evaluator, (tp, fp, fn, tn) = evaluate_ten_loans(tmp_path, variant), get_expected_counts(variant)
    chart = find_chart(evaluator, "roc")
    assert get_chart_labels(chart) == ("ROC", "False positive rate", "True positive rate")
    for model in "ab":
        assert get_coordinates(compute_series_points(chart)[model]) == to_approx_pairs(
            *synthetic.compute_roc_curve(variant.to_reference_frame(TEN_LOANS), model)
        )
    assert get_coordinates(compute_series_points(chart)["Chance"]) == [[0, 0], [1, 1]]
    assert get_marker_coordinates(chart, evaluator) == to_approx([[fp / (fp + tn), tp / (tp + fn)]])


def test_marker_is_on_the_active_model(tmp_path):
    evaluator = evaluate_ten_loans(tmp_path).replace_config(model="b")
    chart = find_chart(evaluator, "roc")
    assert [series.name for series in chart.series if series.has_marker] == ["b"]
    assert get_marker_coordinates(chart, evaluator) == to_approx([[3 / 6, 2 / 4]])
    assert chart.get_markers(evaluator)[0].colour == chart.series[1].colour != chart.series[0].colour


@parametrize_variants
def test_precision_and_recall(tmp_path, variant):
    evaluator, (tp, fp, fn, tn) = evaluate_ten_loans(tmp_path, variant), get_expected_counts(variant)
    chart = find_chart(evaluator, "pr")
    assert get_chart_labels(chart) == ("Precision–recall", "Recall", "Precision")
    assert get_coordinates(compute_series_points(chart)["a"]) == to_approx_pairs(
        *synthetic.compute_pr_curve(variant.to_reference_frame(TEN_LOANS))
    )
    assert compute_series_points(chart)["Prevalence"].y.tolist() == to_approx([(tp + fn) / (tp + fp + fn + tn)] * 2)
    # The top P rows end inside the tie at 0.6: half of it, or weighted a third.
    break_even = (4 + 1 / 3) / 7 if variant.weighted else (2 + 1 / 2) / 4
    assert get_coordinates(compute_series_points(chart)["Break-even"]) == to_approx([[break_even, break_even]])
    assert get_marker_coordinates(chart, evaluator) == to_approx([[tp / (tp + fn), tp / (tp + fp)]])
    x, y = compute_series_points(chart)["a"].path
    assert np.trapezoid(y, x) == pytest.approx(
        metrics.average_precision_score(TEN_LOANS.y, TEN_LOANS.a, sample_weight=variant.to_reference_frame(TEN_LOANS).w)
    )


@parametrize_variants
def test_gains_and_lift(tmp_path, variant):
    evaluator = evaluate_ten_loans(tmp_path, variant)
    if variant.weighted:
        flagged, caught = np.divide([1, 4, 6, 9, 13, 15, 16, 17, 20], 20), np.divide([1, 4, 4, 5, 5, 7, 7, 7, 7], 7)
    else:
        flagged, caught = np.divide([1, 2, 3, 5, 6, 7, 8, 9, 10], 10), np.divide([1, 2, 2, 3, 3, 4, 4, 4, 4], 4)
    gains, lift = find_chart(evaluator, "gains"), find_chart(evaluator, "lift")
    assert get_chart_labels(gains) == ("Cumulative gains", "Share of rows flagged", "Share of positives caught")
    assert get_coordinates(compute_series_points(gains)["a"]) == [[0, 0], *to_approx_pairs(flagged, caught)]
    assert get_marker_coordinates(gains, evaluator) == to_approx([[flagged[3], caught[3]]])
    assert get_chart_labels(lift) == ("Cumulative lift", "Share of rows flagged", "Lift")
    assert get_coordinates(compute_series_points(lift)["a"]) == to_approx_pairs(flagged, caught / flagged)
    assert get_marker_coordinates(lift, evaluator) == to_approx([[flagged[3], caught[3] / flagged[3]]])
    assert get_coordinates(compute_series_points(lift)["Chance"]) == [[0, 1], [1, 1]]
    assert are_all_points_visible(lift)


@parametrize_variants
def test_each_class_has_its_own_histogram(tmp_path, variant):
    evaluator, rows = evaluate_ten_loans(tmp_path, variant), variant.to_reference_frame(TEN_LOANS)
    chart = find_chart(evaluator, "distribution")
    assert get_chart_labels(chart) == ("Scores by class", "a", "Share of the class")
    assert get_marker_coordinates(chart, evaluator) == [[variant.to_score(0.5), None]]
    for name, members in (("Positive: 1", rows[rows.y == 1]), ("Negative: 0", rows[rows.y == 0])):
        points = compute_series_points(chart)[name]
        edges = np.unique(points.outline[0])
        bins = pd.cut(variant.to_score(members.a), edges, right=variant.points)
        assert points.y.tolist() == to_approx(list(members.w.groupby(bins, observed=False).sum() / members.w.sum()))
        assert points.y.sum() == pytest.approx(1)


def get_value_at_threshold(points, threshold):
    return points.y[np.isclose(points.x, threshold)].item()


@parametrize_variants
def test_metrics_by_threshold(tmp_path, variant):
    evaluator, (tp, fp, fn, _tn) = evaluate_ten_loans(tmp_path, variant, "--beta 2"), get_expected_counts(variant)
    chart = find_chart(evaluator, "by_threshold")
    actual = {
        name: get_value_at_threshold(points, variant.to_score(0.6))
        for name, points in compute_series_points(chart).items()
    }
    expected = {"Precision": tp / (tp + fp), "Recall": tp / (tp + fn), "F2": 5 * tp / (5 * tp + 4 * fn + fp)}
    assert actual == pytest.approx(expected)
    assert get_marker_coordinates(chart, evaluator) == [[variant.to_score(0.5), None]]


@parametrize_variants
def test_the_ks_chart_has_both_classes_and_their_gap(tmp_path, variant):
    lines, (tp, fp, fn, tn) = (
        compute_series_points(find_chart(evaluate_ten_loans(tmp_path, variant), "ks")),
        get_expected_counts(variant),
    )
    actual = [
        get_value_at_threshold(lines[name], variant.to_score(0.6)) for name in ("Positive: 1", "Negative: 0", "Gap")
    ]
    assert actual == to_approx([tp / (tp + fn), fp / (fp + tn), tp / (tp + fn) - fp / (fp + tn)])


BAND_COLUMNS = "Score range", "Count", "Share", "Events", "Event rate", "Captured", "Lift", "KS"


def get_band_rows(table):
    return [list(row) for row in zip(*(get_column_values(table, heading) for heading in BAND_COLUMNS), strict=True)]


def test_bands(tmp_path):
    table = find_table(evaluate_ten_loans(tmp_path, edges=(0.3, 0.7)), "bands")
    assert get_band_rows(table) == to_approx(
        [
            ["≥ 0.7", 3, 0.3, 2, 2 / 3, 2 / 4, (2 / 3) / 0.4, 2 / 4 - 1 / 6],
            ["[0.3, 0.7)", 4, 0.4, 2, 2 / 4, 4 / 4, (2 / 4) / 0.4, 4 / 4 - 3 / 6],
            ["< 0.3", 3, 0.3, 0, 0, 1, 0, 0],
        ]
    )
    assert table.notes[:2] == ["Banded KS: 0.500.", "The event rate never rises from one band to the next."]
    assert not table.warning_rows


def test_bands_of_weighted_points_with_one_out_of_order(tmp_path):
    table = find_table(evaluate_ten_loans(tmp_path, WEIGHTED_POINTS, edges=(0.4, 0.8)), "bands")
    assert get_band_rows(table) == to_approx(
        [
            ["≤ 480", 4, 4 / 20, 4, 1, 4 / 7, 20 / 7, 4 / 7],
            ["(480, 640]", 9, 9 / 20, 1, 1 / 9, 5 / 7, 20 / 63, 5 / 7 - 8 / 13],
            ["> 640", 7, 7 / 20, 2, 2 / 7, 1, 40 / 49, 0],
        ]
    )
    assert (table.warning_rows, get_column_values(table, "Rank order")) == ({2}, ["", "", "out of order"])
    assert table.notes[0] == "Banded KS: 0.571."


def test_bands_approve_a_share_of_all_applicants(tmp_path):
    table = find_table(
        evaluate_ten_loans(tmp_path, loans=WITH_REJECTED, edges=(0.3, 0.7)).replace_config(approvals=True),
        "cumulative_bands",
    )
    assert get_column_values(table, "Approval rate") == to_approx([8 / 13, 3 / 13, 0])
    assert get_column_values(table, "Bad rate of approved") == to_approx([2 / 7, 0, ""])


@pytest.mark.parametrize(
    ("variant", "sizes", "events", "rows", "note"),
    [
        (UNWEIGHTED, [2, 2, 3, 3], [2, 1, 1, 0], [5, 6], "“a” flags 50.0% at 0.5; “b” flags 50.0% at 0.55."),
        (WEIGHTED_POINTS, [4, 4, 5, 7], [4, 0, 1, 2], [5], "“a” flags 45.0% at 600; “b” flags 45.0% at 540."),
    ],
)
def test_the_swap_set(tmp_path, variant, sizes, events, rows, note):
    evaluator = evaluate_ten_loans(tmp_path, variant)
    table = find_table(evaluator, "swaps")
    assert get_column_values(table, "Decision") == [
        "Flagged only by a",
        "Flagged only by b",
        "Flagged by both",
        "Cleared by both",
    ]
    assert (get_column_values(table, "Count"), get_column_values(table, "Events")) == (sizes, events)
    assert get_column_values(table, "Share") == to_approx(np.divide(sizes, sum(sizes)))
    assert get_column_values(table, "Event rate") == to_approx(np.divide(events, sizes))
    assert compute_listing_mask(evaluator, table.row_links[1]).nonzero()[0].tolist() == rows
    assert table.notes == [note, "“a” is the champion."]
