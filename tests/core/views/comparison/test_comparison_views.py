"""The Compare tab, against SciPy, scikit-learn and hand counts."""

import numpy as np
import pandas as pd
import pytest
from scipy import signal, special, stats
from sklearn import metrics as sk

from core.analysis.comparison import metric_differences
from core.analysis.findings.model_comparison import compare_models
from core.base.i18n import override_locale
from core.views import summaries
from tests.core.views.helpers import (
    build_evaluator,
    find_chart,
    find_table,
    get_column_cells,
    get_column_values,
    get_interval,
    get_row_values,
    to_approx,
)
from tests.core.views.synthetic import TEN_LOANS, compute_wilson_interval


def make_forecasts(row_count=200):
    rng = np.random.default_rng(0)
    actual = rng.uniform(50, 150, row_count)
    errors = {
        name: rng.normal(0, error_sd, row_count) for name, error_sd in (("rough", 20), ("fine", 10), ("twin", 10.1))
    }
    return pd.DataFrame({"actual": actual} | {name: actual + error for name, error in errors.items()})


FORECAST_OPTIONS = "--truth actual --predicted rough --predicted fine --predicted twin"


def compute_losses(frame, model, power=1):
    return (frame[model] - frame.actual).abs() ** power


def test_forecasts_are_ranked_by_their_error_and_drawn_with_paired_intervals(tmp_path):
    frame = make_forecasts()
    evaluator = build_evaluator(tmp_path, frame, FORECAST_OPTIONS)
    best, second = sorted(("fine", "twin"), key=lambda model: compute_losses(frame, model).mean())
    table = find_table(evaluator, "models")
    assert [row[:2] for row in get_row_values(table)] == [
        [best, "★ leads"],
        [second, "not clearly behind"],
        ["rough", "behind"],
    ]
    assert get_column_values(table, "MAE") == to_approx(
        [compute_losses(frame, model).mean() for model in (best, second, "rough")]
    )
    ranking = find_chart(evaluator, "ranking")
    assert ranking.y.categories == ["rough", second, best]
    assert ranking.compute_geometry(ranking.get_full_viewport(600, 400)).points[0].x == pytest.approx(
        [compute_losses(frame, "rough").mean()]
    )
    chart = find_chart(evaluator, "differences")
    assert (chart.title, chart.y.categories) == (f"Paired difference from “{best}”", ["rough", second])
    lowest = chart.compute_geometry(chart.get_full_viewport(600, 400)).points[0]
    test = stats.ttest_rel(compute_losses(frame, "rough"), compute_losses(frame, best))
    assert [*lowest.low, *lowest.high] == to_approx(list(test.confidence_interval()))


def test_ranking_title_reports_truncation(tmp_path):
    frame = make_forecasts(20)[["actual"]]
    frame = frame.assign(**{f"off{error}": frame.actual + error for error in range(1, 14)})
    options = "--truth actual " + " ".join(f"--predicted {name}" for name in frame.columns[1:])
    chart = find_chart(build_evaluator(tmp_path, frame, options), "ranking")
    assert (chart.title, chart.y.categories[0]) == ("MAE by model: the 12 best", "off12")


def test_the_verdict_corrects_for_every_pair(tmp_path):
    frame = make_forecasts(25)
    findings = compare_models(build_evaluator(tmp_path, frame, FORECAST_OPTIONS))
    unadjusted_p_values = [
        stats.ttest_rel(compute_losses(frame, f.model), compute_losses(frame, f.against)).pvalue for f in findings
    ]
    assert min(finding.p.value for finding in findings) == pytest.approx(3 * min(unadjusted_p_values))


def test_pairwise_table_uses_a_paired_t_test_for_each_loss(tmp_path):
    frame = make_forecasts()
    table = find_table(build_evaluator(tmp_path, frame, FORECAST_OPTIONS), "differences")
    rmse_values = [compute_losses(frame, model, 2).mean() ** 0.5 for model in ("rough", "fine")]
    p = stats.ttest_rel(compute_losses(frame, "rough", 2), compute_losses(frame, "fine", 2)).pvalue
    assert get_row_values(table)[1] == to_approx(
        ["RMSE", *rmse_values, rmse_values[0] - rmse_values[1], p, "fine", "paired t"]
    )


def test_lower_mae_with_higher_rmse_is_a_trade_off(tmp_path):
    frame = make_forecasts(2000)
    frame["wild"] = frame.actual + np.where(np.arange(2000) % 20, 1, 90)
    evaluator = build_evaluator(tmp_path, frame, "--truth actual --predicted fine --predicted wild")
    assert (
        "“wild” leads “fine” in MAE, but is behind in RMSE: 20.15 against"
        in summaries.summarize_comparison(evaluator)[1]
    )
    assert metric_differences.rank_models(evaluator.replace_config(rank_by="rmse")) == ["fine", "wild"]


def test_time_series_gets_the_wider_diebold_mariano_interval(tmp_path):
    frame = make_forecasts(300)
    for model in ("rough", "fine"):
        frame[model] = frame.actual + signal.lfilter([1], [1, -0.9], frame[model] - frame.actual)
    frame["date"] = pd.date_range("2024-01-01", periods=300)
    options = "--truth actual --predicted rough --predicted fine"
    tables = [
        find_table(
            build_evaluator(tmp_path, frame.sample(frac=1, random_state=0), options + extra_options), "differences"
        )
        for extra_options in ("", " --no-date")
    ]
    assert [get_column_values(table, "Test")[0] for table in tables] == ["Diebold–Mariano", "paired t"]
    serial_width, independent_width = (
        np.ptp(get_interval(get_column_cells(table, "Difference")[0])) for table in tables
    )
    assert serial_width > 2 * independent_width


def make_scores(row_count=3000):
    rng = np.random.default_rng(1)
    shared_signal, extra_signal = rng.normal(size=(2, row_count))
    truth = rng.random(row_count) < special.expit(shared_signal + extra_signal - 1)
    sharp, honest = special.expit(shared_signal + extra_signal), special.expit(0.83 * (shared_signal - 1))
    return pd.DataFrame({"y": truth * 1, "honest": honest, "sharp": sharp})


SCORE_OPTIONS = "--truth y --score honest --score sharp --threshold 0.3 --threshold 0.5"


def test_better_at_ranking_and_worse_calibrated(tmp_path):
    frame = make_scores()
    evaluator = build_evaluator(tmp_path, frame, SCORE_OPTIONS)
    better, trade_off = summaries.summarize_comparison(evaluator)
    area_values = [sk.roc_auc_score(frame.y, frame[model]) for model in ("sharp", "honest")]
    assert better.startswith(
        f"“sharp” ranks better than “honest”: AUC {area_values[0]:.3f} against {area_values[1]:.3f}"
    )
    assert trade_off.startswith("“sharp” is better at ranking than “honest”, but worse calibrated")
    assert compare_models(evaluator)[1].value.value == pytest.approx(frame.y.sum() / frame.sharp.sum())
    assert get_row_values(find_table(evaluator, "models"))[0][:2] == ["sharp", "★ best"]


def test_points_and_their_probability_are_not_ranked(tmp_path):
    frame = make_scores(400)[["y", "sharp"]]
    frame["points"] = (600 - 40 * special.logit(frame.sharp)).round()
    evaluator = build_evaluator(tmp_path, frame, "--truth y --score sharp --score points --low-is-positive points")
    assert find_table(evaluator, "models") is None


def test_decisions_get_mcnemars_test_and_probabilities_a_paired_t(tmp_path):
    frame = make_scores(400)
    table = find_table(build_evaluator(tmp_path, frame, SCORE_OPTIONS), "differences")
    p = dict(zip(get_column_values(table, "Metric"), get_column_values(table, "p"), strict=True))
    is_correct = pd.DataFrame({"a": (frame.honest >= 0.3) == frame.y, "b": (frame.sharp >= 0.5) == frame.y})
    for name, rows in (
        ("Accuracy", is_correct),
        ("Recall", is_correct[frame.y == 1]),
        ("Specificity", is_correct[frame.y == 0]),
    ):
        assert p[name] == pytest.approx(stats.binomtest(sum(rows.a > rows.b), sum(rows.a != rows.b)).pvalue)
    assert p["Brier score"] == pytest.approx(
        stats.ttest_rel((frame.honest - frame.y) ** 2, (frame.sharp - frame.y) ** 2).pvalue
    )


def test_bootstrap_runs_automatically_only_on_small_data(tmp_path):
    frame = make_scores(6000)
    evaluator = build_evaluator(tmp_path, frame, SCORE_OPTIONS + " --rank-by average_precision")
    assert compare_models(evaluator)[0].kind == "incomparable" and metric_differences.needs_bootstrap(evaluator)
    gap = compare_models(evaluator.replace_config(resamples=50))[0].gap
    area_values = [sk.average_precision_score(frame.y, frame[model]) for model in ("sharp", "honest")]
    assert 0 < gap.low < gap.value == pytest.approx(area_values[0] - area_values[1])
    assert not metric_differences.needs_bootstrap(
        build_evaluator(tmp_path, make_scores(100), SCORE_OPTIONS + " --rank-by ks")
    )


def test_labels_are_compared_on_a_resampled_table_of_their_cells(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"y": rng.choice(["ash", "elm", "oak"], 9000)})
    for model, correct_share in (("a", 0.5), ("b", 0.6)):
        frame[model] = frame.y.where(rng.random(9000) < correct_share, rng.choice(["ash", "elm", "oak"], 9000))
    evaluator = build_evaluator(
        tmp_path, frame, "--truth y --predicted a --predicted b --rank-by f1_macro --bootstrap 200"
    )
    finding = compare_models(evaluator)[0]
    f1 = [sk.f1_score(frame.y, frame[model], average="macro") for model in "ba"]
    assert (finding.kind, finding.model, finding.gap.value) == (
        "better",
        "b",
        pytest.approx(f1[0] - f1[1]),
    )
    # With balanced classes, macro F1 has about the same variance as accuracy.
    margin = 1.96 * stats.sem((frame.a == frame.y) * 1 - (frame.b == frame.y))
    assert np.ptp(get_interval(finding.gap)) == pytest.approx(2 * margin, rel=0.2)


def test_crossing_curves_report_each_models_lead(tmp_path):
    """Of four positives, `a` and `b` have two and none in their top two rows, and three and four in the top six."""
    frame = pd.DataFrame({"y": [1, 1, 1, 1, 0, 0, 0, 0], "a": [8, 7, 4, 1, 6, 5, 3, 2], "b": [6, 5, 4, 3, 8, 7, 2, 1]})
    table = find_table(build_evaluator(tmp_path, frame, "--truth y --score a --score b"), "differences")
    assert "“a” leads by up to 50.0% of the positives, and “b” by up to 25.0%" in table.notes[-1]


def test_the_cross_table_counts_rows_and_events_by_both_bands(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"y": rng.integers(0, 2, 300), "a": rng.integers(1, 4, 300), "b": rng.integers(5, 9, 300)})
    evaluator = build_evaluator(
        tmp_path, frame, "--truth y --score a --score b --high-is-positive a --low-is-positive b"
    )
    for key, how in (("cross_counts", "count"), ("cross_rates", "mean")):
        expected, table = frame.pivot_table("y", "a", "b", how)[::-1], find_table(evaluator, key)
        assert list(table.headings) == ["a \\ b", "5", "6", "7", "8"]
        assert get_row_values(table) == to_approx(
            [[str(a), *row] for a, row in zip(expected.index, expected.values, strict=True)]
        )


def test_many_bands_are_merged_into_quintiles(tmp_path):
    counts = np.array(
        [
            row[1:]
            for row in get_row_values(
                find_table(build_evaluator(tmp_path, make_scores(), SCORE_OPTIONS), "cross_counts")
            )
        ]
    )
    counts = np.where(counts == "", 0, counts).astype(float)
    assert counts.sum(axis=0).tolist() == counts.sum(axis=1).tolist() == [600] * 5


def test_ties_prevent_the_comparison_model_from_flagging_an_equal_share(tmp_path):
    frame = pd.DataFrame({"y": [1, 1, 0, 1, 0, 0, 0, 0], "a": np.linspace(0.9, 0.2, 8), "b": [0.8] * 4 + [0.1] * 4})
    table = find_table(build_evaluator(tmp_path, frame, "--truth y --score a --score b --threshold 0.65"), "swaps")
    assert table.notes[0].startswith("“a” flags 37.5% at 0.65; “b” flags 50.0% at ")


@pytest.fixture
def diagnostic_table(tmp_path):
    """At 0.5, `a` has TP 3, FP 2, FN 1 and TN 4. `b` is reversed, and at 0.4 has TP 2, FP 2, FN 2 and TN 4."""
    options = "--truth y --score a --score b --low-is-positive b --threshold 0.5 --threshold 0.4"
    return find_table(build_evaluator(tmp_path, TEN_LOANS.drop(columns="w"), options), "diagnostic")


def test_diagnostic_table_has_a_row_for_each_model(diagnostic_table):
    assert diagnostic_table.headings == [
        "Model",
        "AUC",
        "Threshold",
        "Recall",
        "Specificity",
        "Precision",
        "NPV",
        "LR+",
        "LR−",
    ]
    auc_b = sk.roc_auc_score(TEN_LOANS.y, -TEN_LOANS.b)
    assert get_row_values(diagnostic_table) == to_approx(
        [
            ["a", 19.5 / 24, "≥ 0.5", 3 / 4, 4 / 6, 3 / 5, 4 / 5, (3 / 4) / (2 / 6), (1 / 4) / (4 / 6)],
            ["b", auc_b, "≤ 0.4", 2 / 4, 4 / 6, 2 / 4, 4 / 6, (2 / 4) / (2 / 6), (2 / 4) / (4 / 6)],
        ]
    )
    assert get_interval(get_column_cells(diagnostic_table, "NPV")[0]) == to_approx(compute_wilson_interval(4, 5))
    assert get_interval(get_column_cells(diagnostic_table, "LR+")[0]) == to_approx(
        list(stats.contingency.relative_risk(3, 4, 2, 6).confidence_interval())
    )


def test_print_layout_stacks_intervals_below_values(diagnostic_table):
    low, high = compute_wilson_interval(3, 4)
    assert diagnostic_table.to_print_layout().headings == diagnostic_table.headings
    assert diagnostic_table.to_print_layout().rows[0][3].text == f"75.0%\n{100 * low:.1f}–{high:.1%}"


def test_tests_that_give_only_a_label_have_no_auc_and_no_threshold(tmp_path):
    frame = TEN_LOANS[["y"]].assign(a=(TEN_LOANS.a >= 0.5) * 1, b=(TEN_LOANS.b >= 0.5) * 1)
    table = find_table(build_evaluator(tmp_path, frame, "--truth y --predicted a --predicted b"), "diagnostic")
    assert (table.headings[:2], get_column_values(table, "Recall")) == (["Model", "Recall"], [3 / 4, 2 / 4])


def test_lending_vocabulary_omits_the_diagnostic_table(tmp_path):
    with override_locale("en", "lending"):
        assert find_table(build_evaluator(tmp_path, TEN_LOANS, "--truth y --score a --score b"), "diagnostic") is None
