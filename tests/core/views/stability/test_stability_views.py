"""Samples and periods against a live or frozen reference, checked against pandas, SciPy and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from core.views.overview import metric_tables
from tests.core.views import synthetic
from tests.core.views.helpers import (
    analyze_with_frozen_reference,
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
from tests.core.views.synthetic import (
    UNWEIGHTED,
    auc,
    compute_band_weights,
    event_rate,
    make_portfolio,
    make_shop_sales,
    parametrize_variants,
    select_labeled,
)

LOANS, EDGES = make_portfolio(), (0.2, 0.4, 0.6)
SAMPLES, MONTHS = ["train", "test", "oot"], [f"2024-0{month}" for month in range(1, 7)]


def evaluate_by_month(directory, variant=UNWEIGHTED, extra_options="", loans=LOANS):
    return build_evaluator(
        directory, variant.to_input_frame(loans), f"{variant.build_options(edges=EDGES)} --period month {extra_options}"
    )


def split_by_sample(variant=UNWEIGHTED, loans=LOANS):
    return [variant.to_reference_frame(loans[loans["sample"] == name]) for name in SAMPLES]


def split_by_month(rows):
    return [subset for _month, subset in rows.groupby(rows.date.str[:7])]


def compute_psi(reference, current, model="a"):
    return synthetic.compute_psi_terms(
        compute_band_weights(reference, EDGES, model), compute_band_weights(current, EDGES, model)
    ).sum()


def compute_band_rates(rows):
    return list(
        compute_band_weights(select_labeled(rows).query("y == 1"), EDGES)
        / compute_band_weights(select_labeled(rows), EDGES)
    )


def compute_welch_p(first, second):
    sizes = [len(select_labeled(rows)) for rows in (first, second)]
    sample_statistics = [
        (auc(rows), (synthetic.compute_auc_variance(rows) * n) ** 0.5, n)
        for rows, n in zip((first, second), sizes, strict=True)
    ]
    return stats.ttest_ind_from_stats(*sample_statistics[0], *sample_statistics[1], equal_var=False).pvalue


@parametrize_variants
def test_samples_against_the_training_sample(tmp_path, variant):
    table, subsets = find_table(evaluate_by_month(tmp_path, variant), "samples"), split_by_sample(variant)
    train, *later = subsets
    assert get_column_values(table, "sample") == ["train (reference)", "test", "oot"]
    assert get_column_values(table, "Rows") == [900, 300, 600]
    assert get_column_values(table, "With outcome") == [len(select_labeled(subset)) for subset in subsets]
    assert get_column_values(table, "Mean score") == to_approx(
        synthetic.compute_weighted_mean(variant.to_score(subset.a), subset) for subset in subsets
    )
    for heading, compute_metric in (("Event rate", event_rate), ("AUC", auc), ("KS", synthetic.ks)):
        assert get_column_values(table, heading) == to_approx(map(compute_metric, subsets))
    assert get_column_values(table, "AUC change") == to_approx(["", *(auc(subset) - auc(train) for subset in later)])
    assert get_column_values(table, "PSI") == to_approx(["", *(compute_psi(train, subset) for subset in later)])
    assert table.warning_rows == {2}
    assert [link.levels["sample"].name for link in table.row_links] == SAMPLES


def test_a_change_has_the_p_of_an_unpaired_delong_test(tmp_path):
    table, (train, test, oot) = find_table(evaluate_by_month(tmp_path), "samples"), split_by_sample()
    assert get_column_values(table, "p") == to_approx(["", compute_welch_p(test, train), compute_welch_p(oot, train)])
    assert get_interval(get_column_cells(table, "AUC")[1]) == to_approx(synthetic.compute_auc_interval(test))


def test_sample_comparison_starts_with_the_selected_sample(tmp_path):
    table = metric_tables.build_sample_comparison_table(evaluate_by_month(tmp_path))
    assert table.headings == ["Model", "Metric", "oot", "test", "train"]
    assert get_row_values(table)[0][2:] == [len(select_labeled(subset)) for subset in split_by_sample()[::-1]]
    for model in "ab":
        assert to_approx([model, "AUC", *(auc(subset, model) for subset in split_by_sample()[::-1])]) in get_row_values(
            table
        )


@parametrize_variants
def test_unlabeled_month_has_only_label_free_metrics(tmp_path, variant):
    table, train, subsets = (
        find_table(evaluate_by_month(tmp_path, variant), "periods"),
        split_by_sample(variant)[0],
        split_by_month(variant.to_reference_frame(LOANS)),
    )
    assert (get_column_values(table, "date"), get_column_values(table, "Rows")) == (MONTHS, [300] * 6)
    assert get_column_values(table, "AUC") == to_approx([*map(auc, subsets[:5]), ""])
    assert get_column_values(table, "Mean score") == to_approx(
        synthetic.compute_weighted_mean(variant.to_score(subset.a), subset) for subset in subsets
    )
    assert get_column_values(table, "PSI") == to_approx(compute_psi(train, subset) for subset in subsets)
    assert table.warning_rows == {4, 5}


def test_without_samples_periods_are_compared_with_the_first(tmp_path):
    table = find_table(evaluate_by_month(tmp_path, loans=LOANS.drop(columns="sample")), "periods")
    first, *later = split_by_month(UNWEIGHTED.to_reference_frame(LOANS))
    assert get_column_values(table, "date")[:2] == ["2024-01 (reference)", "2024-02"]
    assert get_column_values(table, "PSI") == to_approx(["", *(compute_psi(first, subset) for subset in later)])


def test_a_named_reference_replaces_the_training_sample(tmp_path):
    table, (train, test, oot) = (
        find_table(evaluate_by_month(tmp_path, extra_options="--baseline test"), "samples"),
        split_by_sample(),
    )
    assert get_column_values(table, "sample") == ["train", "test (reference)", "oot"]
    assert get_column_values(table, "PSI") == to_approx([compute_psi(test, train), "", compute_psi(test, oot)])


def test_a_filtered_slice_is_compared_with_the_reference_under_the_same_filter(tmp_path):
    table = find_table(evaluate_by_month(tmp_path, extra_options="--where region=east"), "samples")
    train, _test, oot = split_by_sample(loans=LOANS[LOANS.region == "east"])
    assert [get_column_values(table, name)[2] for name in ("AUC change", "PSI")] == to_approx(
        [auc(oot) - auc(train), compute_psi(train, oot)]
    )


@parametrize_variants
def test_the_same_cutoff_throughout(tmp_path, variant):
    evaluator, subsets = (
        evaluate_by_month(tmp_path, variant),
        [*split_by_sample(variant), *split_by_month(variant.to_reference_frame(LOANS))],
    )
    table, flagged = find_table(evaluator, "at_cutoff"), np.array(list(map(synthetic.flagged_rate, subsets)))
    assert get_column_values(table, "Data") == ["train (reference)", "test", "oot", *MONTHS]
    assert get_column_values(table, "Flagged") == to_approx(flagged)
    assert get_column_values(table, "Precision") == to_approx([*map(synthetic.precision, subsets[:-1]), ""])
    assert get_column_values(table, "Recall") == to_approx([*map(synthetic.recall, subsets[:-1]), ""])
    assert get_column_values(table, "Bad rate of approved") == to_approx(
        [*(event_rate(subset[subset.a < 0.5]) for subset in subsets[:-1]), ""]
    )
    assert get_column_values(
        find_table(evaluator.replace_config(approvals=True), "at_cutoff"), "Approval rate"
    ) == to_approx(1 - flagged)


@parametrize_variants
def test_rank_order_in_each_sample(tmp_path, variant):
    evaluator, rates = (
        evaluate_by_month(tmp_path, variant),
        dict(zip(SAMPLES, map(compute_band_rates, split_by_sample(variant)), strict=True)),
    )
    table, chart = find_table(evaluator, "rank_order"), find_chart(evaluator, "rank_order")
    assert get_chart_labels(chart) == ("Event rate by band", "Band, riskiest first", "Event rate")
    assert chart.x.categories == get_column_values(table, "Band") == ["1", "2", "3", "4"]
    assert get_column_values(table, "Score range")[0] == ("≤ 560" if variant.points else "≥ 0.6")
    for name in SAMPLES:
        assert get_column_values(table, name) == to_approx(rates[name])
        assert get_coordinates(compute_series_points(chart)[name]) == to_approx_pairs(range(4), rates[name])
    rising = [
        "",
        *(", ".join(name for name in SAMPLES if rates[name][band] > rates[name][band - 1]) for band in (1, 2, 3)),
    ]
    assert get_column_values(table, "Out of order in") == rising
    assert table.warning_rows == {band for band in range(4) if rising[band]} != set()


@parametrize_variants
def test_psi_band_by_band(tmp_path, variant):
    evaluator, (train, _test, oot) = evaluate_by_month(tmp_path, variant), split_by_sample(variant)
    reference, current = compute_band_weights(train, EDGES), compute_band_weights(oot, EDGES)
    table, psi_terms = find_table(evaluator, "psi"), synthetic.compute_psi_terms(reference, current)
    assert table.title == "PSI by band: oot against train"
    for heading, values in {
        "Reference count": reference,
        "Reference share": reference / reference.sum(),
        "Count": current,
        "Share": current / current.sum(),
        "Part of PSI": psi_terms,
    }.items():
        assert get_column_values(table, heading) == to_approx([*values, values.sum()])
    lines = compute_series_points(find_chart(evaluator, "shift"))
    assert get_coordinates(lines["train"]) == to_approx_pairs(np.arange(4) - 0.2, reference / reference.sum())
    assert get_coordinates(lines["oot"]) == to_approx_pairs(np.arange(4) + 0.2, current / current.sum())


def test_psi_table_shows_the_largest_shift_if_the_reference_is_selected(tmp_path):
    train, may = split_by_sample()[0], split_by_month(UNWEIGHTED.to_reference_frame(LOANS))[4]
    table = find_table(evaluate_by_month(tmp_path, extra_options="--headline train"), "psi")
    assert table.title == "PSI by band: 2024-05 against train"
    assert get_column_values(table, "Part of PSI")[-1] == pytest.approx(compute_psi(train, may))


def test_rows_with_no_score_are_a_band_and_an_empty_band_gets_half_a_case(tmp_path):
    scores = [0.1, 0.1, 0.1, 0.9, 0.1, 0.9, 0.9, None, None]
    rows = pd.DataFrame({"y": [0, 1] * 4 + [0], "a": scores, "sample": ["train"] * 4 + ["test"] * 5})
    table = find_table(build_evaluator(tmp_path, rows, "--truth y --score a --threshold 0.5 --bands 0.5"), "psi")
    assert get_column_values(table, "Score range")[:3] == ["≥ 0.5", "< 0.5", "no score"]
    reference, current = np.array([1, 3, 0.5]) / 4, np.array([2, 1, 2]) / 5
    assert get_column_values(table, "Part of PSI")[:3] == to_approx((current - reference) * np.log(current / reference))
    assert table.notes == ["A band that is empty on one side is given a count of 0.5."]


def test_predicted_labels_are_their_own_bands(tmp_path):
    rows = pd.DataFrame(
        {"y": list("pqrpqrpqrpqr"), "a": list("pppqqr" + "pqrrrr"), "sample": ["train"] * 6 + ["test"] * 6}
    )
    evaluator = build_evaluator(tmp_path, rows, "--truth y --predicted a")
    table = find_table(evaluator, "psi")
    assert get_column_values(table, "Predicted")[:3] == find_chart(evaluator, "shift").x.categories == ["p", "q", "r"]
    assert get_column_values(table, "Part of PSI")[:3] == to_approx(synthetic.compute_psi_terms([3, 2, 1], [1, 1, 4]))
    assert get_column_values(find_table(evaluator, "samples"), "Accuracy") == to_approx([3 / 6, 4 / 6])


def test_the_auc_over_time(tmp_path):
    chart, subsets = (
        find_chart(evaluate_by_month(tmp_path), "trend"),
        split_by_month(UNWEIGHTED.to_reference_frame(LOANS))[:5],
    )
    assert (get_chart_labels(chart), chart.x.categories) == (("AUC over time", "date", "AUC"), MONTHS)
    lines = compute_series_points(chart)
    for model in "ab":
        assert get_coordinates(lines[model]) == to_approx_pairs(range(5), [auc(subset, model) for subset in subsets])
    assert np.column_stack((lines["a"].low, lines["a"].high)).tolist() == to_approx(
        map(synthetic.compute_auc_interval, subsets)
    )
    assert lines["a in train"].y.tolist() == to_approx([auc(split_by_sample()[0])] * 2)
    assert are_all_points_visible(chart)


@parametrize_variants
@pytest.mark.parametrize(("key", "approves"), [("flagged_rate", False), ("approval_rate", True)])
def test_a_chosen_metric_over_time(tmp_path, variant, key, approves):
    lines = compute_series_points(find_chart(evaluate_by_month(tmp_path, variant).replace_config(trend=key), "trend"))
    flagged = np.array(
        [
            synthetic.flagged_rate(subset)
            for subset in (split_by_sample(variant)[0], *split_by_month(variant.to_reference_frame(LOANS)))
        ]
    )
    reference, *by_month = 1 - flagged if approves else flagged
    assert get_coordinates(lines["a"]) == to_approx_pairs(range(6), by_month)
    assert lines["a in train"].y.tolist() == to_approx([reference] * 2)


def test_without_dates_the_trend_runs_over_the_samples(tmp_path):
    evaluator = build_evaluator(
        tmp_path, UNWEIGHTED.to_input_frame(LOANS.drop(columns="date")), UNWEIGHTED.build_options()
    )
    chart = find_chart(evaluator, "trend")
    assert (chart.title, chart.x.categories) == ("AUC by sample", SAMPLES)
    assert get_coordinates(compute_series_points(chart)["a"]) == to_approx_pairs(
        range(3), list(map(auc, split_by_sample()))
    )
    assert find_chart(evaluator, "volume") is None


@parametrize_variants
def test_psi_and_volume_over_time(tmp_path, variant):
    evaluator, train, subsets = (
        evaluate_by_month(tmp_path, variant),
        split_by_sample(variant)[0],
        split_by_month(variant.to_reference_frame(LOANS)),
    )
    lines = compute_series_points(find_chart(evaluator, "psi_trend"))
    assert get_coordinates(lines["b"]) == to_approx_pairs(
        range(6), [compute_psi(train, subset, "b") for subset in subsets]
    )
    assert (lines["0.1 and 0.25"].y.tolist(), lines[""].y.tolist()) == ([0.1, 0.1], [0.25, 0.25])
    lines = compute_series_points(find_chart(evaluator, "volume"))
    assert get_coordinates(lines["Rows"]) == to_approx_pairs(range(6), [300] * 6)
    assert get_coordinates(lines["With outcome"]) == to_approx_pairs(
        range(6), [len(select_labeled(subset)) for subset in subsets]
    )
    assert np.trapezoid(*lines["Rows"].path[::-1]) == pytest.approx(0.8 * 1800)


@pytest.mark.parametrize("reverse", [False, True])
def test_the_event_rate_beside_the_mean_probability_of_the_same_rows(tmp_path, reverse):
    loans = LOANS.assign(a=1 - LOANS.a) if reverse else LOANS
    options = "--truth y --score a --weight w --period month --threshold 0.5" + (
        " --low-is-positive a" if reverse else ""
    )
    lines, (*subsets, june) = (
        compute_series_points(find_chart(build_evaluator(tmp_path, loans, options), "outcome_trend")),
        split_by_month(LOANS),
    )
    assert get_coordinates(lines["Event rate"]) == to_approx_pairs(range(5), list(map(event_rate, subsets)))
    expected = [synthetic.compute_weighted_mean(subset.a, subset) for subset in (*map(select_labeled, subsets), june)]
    assert get_coordinates(lines["Mean probability"]) == to_approx_pairs(range(6), expected)


def test_regression_metrics_over_time(tmp_path):
    evaluator = build_evaluator(tmp_path, make_shop_sales(), "--truth y --score a --weight w --period month")
    table, subsets = find_table(evaluator, "periods"), split_by_month(make_shop_sales())
    lines = compute_series_points(find_chart(evaluator, "outcome_trend"))
    for heading, name in (("Mean actual", "y"), ("Mean predicted", "a")):
        means = [synthetic.compute_weighted_mean(subset[name], subset) for subset in subsets]
        assert (get_column_values(table, heading), get_coordinates(lines[heading])) == (
            to_approx(means),
            to_approx_pairs(range(3), means),
        )
    assert get_coordinates(compute_series_points(find_chart(evaluator, "bias_trend"))["a"]) == to_approx_pairs(
        range(3), list(map(synthetic.bias, subsets))
    )
    first, *later = map(synthetic.wape, subsets)
    assert get_column_values(table, "WAPE change") == to_approx(["", *np.subtract(later, first)])
    assert table.warning_rows >= {2}


def evaluate_with_frozen_reference(directory, variant, old, new, extra_options=""):
    return analyze_with_frozen_reference(
        directory,
        variant.to_input_frame(old),
        variant.build_options(edges=EDGES),
        variant.to_input_frame(new),
        extra_options,
    ).evaluator


OLD, NEW = (LOANS[LOANS["sample"] == name].drop(columns="sample") for name in ("train", "oot"))


@parametrize_variants
def test_a_frozen_reference_keeps_its_performance(tmp_path, variant):
    evaluator, old, new = (
        evaluate_with_frozen_reference(tmp_path, variant, OLD, NEW, "--period month"),
        variant.to_reference_frame(OLD),
        variant.to_reference_frame(NEW),
    )
    table = find_table(evaluator, "samples")
    assert get_column_values(table, "Data") == ["All rows", "old.csv (frozen reference)"]
    for heading, compute_metric in (("Event rate", event_rate), ("AUC", auc), ("KS", synthetic.ks)):
        assert get_column_values(table, heading) == to_approx([compute_metric(new), compute_metric(old)])
    assert get_column_values(table, "With outcome") == [len(select_labeled(new)), len(select_labeled(old))]
    assert (get_column_values(table, "PSI"), table.warning_rows) == (to_approx([compute_psi(old, new), ""]), {0})
    may, june = split_by_month(new)
    table = find_table(evaluator, "periods")
    assert get_column_values(table, "AUC change") == to_approx([auc(may) - auc(old), ""])
    assert get_column_values(table, "PSI") == to_approx([compute_psi(old, may), compute_psi(old, june)])
    assert get_column_values(find_table(evaluator, "at_cutoff"), "Flagged") == to_approx(
        map(synthetic.flagged_rate, (new, may, june, old))
    )
    table = find_table(evaluator, "rank_order")
    assert [get_column_values(table, "old.csv"), get_column_values(table, "This data")] == to_approx(
        [compute_band_rates(old), compute_band_rates(new)]
    )
    assert compute_series_points(find_chart(evaluator, "trend"))["a in old.csv"].y.tolist() == to_approx([auc(old)] * 2)


def test_a_frozen_reference_gives_the_same_p_as_a_live_one(tmp_path):
    table = find_table(
        evaluate_with_frozen_reference(
            tmp_path, UNWEIGHTED, OLD, LOANS.query("sample == 'test'").drop(columns="sample")
        ),
        "periods",
    )
    assert get_column_values(table, "p")[0] == pytest.approx(
        compute_welch_p(split_by_sample()[1], split_by_sample()[0])
    )


def test_a_frozen_flagged_share_is_not_shown_at_another_threshold(tmp_path):
    table = find_table(evaluate_with_frozen_reference(tmp_path, UNWEIGHTED, OLD, NEW, "--threshold 0.3"), "at_cutoff")
    assert get_column_values(table, "Flagged")[0] == pytest.approx((NEW.a >= 0.3).mean())
    assert get_column_values(table, "Flagged")[-1] == ""


def test_unlabeled_scores_are_plotted(tmp_path):
    june = split_by_month(NEW)[1]
    points = compute_series_points(
        find_chart(evaluate_with_frozen_reference(tmp_path, UNWEIGHTED, OLD, june), "distribution")
    )["No outcomes yet"]
    assert points.y.tolist() == to_approx(np.histogram(june.a, np.unique(points.outline[0]))[0] / 300)
