"""Diagnosis of injected changes since the reference, checked against pandas and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from scipy.stats import chi2_contingency
from sklearn.linear_model import LinearRegression
from sklearn.metrics import roc_auc_score

from core.analysis.diagnostics.data_quality import _compute_likelihood_ratio
from core.base.concurrency import Progress
from core.settings import saved_analysis
from core.stats.additive_model import fit_bin_effects
from tests.loans import compute_psi_from_counts

ROW_COUNT = 12_000


def generate_sample(name, month, seed, mean_usage=0.0, partner_share=0.2, row_count=ROW_COUNT):
    """Generate one month. The column "twin" correlates with "usage", but is not in the model."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"sample": name, "month": month, "usage": rng.normal(mean_usage, 1, row_count).round(2)})
    frame["twin"] = (0.8 * frame.usage + 0.6 * rng.normal(size=row_count)).round(2)
    frame["debt"] = rng.normal(size=row_count).round(2)
    frame["income"] = rng.integers(1000, 9000, row_count) * 1.0
    frame["channel"] = rng.choice(
        ["app", "branch", "partner"], row_count, p=[0.85 - partner_share, 0.15, partner_share]
    )
    frame["pd"] = expit(-2 + frame.usage + 0.6 * frame.debt).round(6)
    return frame.assign(bad=(rng.random(row_count) < frame.pd) * 1)


def shuffle_partner_outcomes(frame):
    """Shuffle the outcomes of the partner channel in place, so that they are independent of the scores."""
    is_partner = frame.channel == "partner"
    frame.loc[is_partner, "bad"] = np.random.default_rng(5).permutation(frame.bad[is_partner])
    return frame


def run_report(cli, tmp_path, *frames, options=()):
    pd.concat(frames).to_csv(path := tmp_path / "data.csv", index=False)
    return cli.run_json(path, "--variables", *options)


def run_frozen_report(cli, tmp_path, old, new, *options):
    """Return the report for `new` under an analysis that was saved on `old`."""
    old.drop(columns="sample").to_csv(tmp_path / "old.csv", index=False)
    if not (analysis_path := tmp_path / "model.scorelens").exists():
        cli.run_text(tmp_path / "old.csv", "--save-analysis", analysis_path)
    return run_report(cli, tmp_path, new.drop(columns="sample"), options=("--analysis", analysis_path, *options))


def filter_findings(report, kind):
    return [finding for finding in report["findings"] if finding["kind"] == kind]


def filter_by_group(entries, group):
    return [entry for entry in entries if entry["group"] == group]


def compute_auc(frame):
    return roc_auc_score(frame.bad, frame.pd)


def test_the_effects_of_bins_are_those_of_least_squares():
    rng = np.random.default_rng(0)
    first = rng.integers(0, 4, 5000)
    codes, row_weights = [first, (first + rng.integers(0, 2, 5000)) % 3], rng.uniform(0.5, 2, 5000)
    values = codes[0] ** 2 - codes[1] + rng.normal(size=5000)
    dummies = pd.get_dummies(pd.DataFrame(np.transpose(codes)).astype(str))
    expected = LinearRegression().fit(dummies, values, row_weights).predict(dummies) - np.average(
        values, weights=row_weights
    )
    effects = fit_bin_effects(values, row_weights, codes, [4, 3], Progress())
    assert effects[0][codes[0]] + effects[1][codes[1]] == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("is_frozen", [False, True])
def test_score_shift_is_attributed_to_cause_not_correlate(cli, tmp_path, is_frozen):
    old, new = generate_sample("train", "2025-01", 0), generate_sample("oot", "2025-02", 1, mean_usage=0.6)
    report = run_frozen_report(cli, tmp_path, old, new) if is_frozen else run_report(cli, tmp_path, old, new)
    contributions = {entry["variable"]: entry for entry in filter_by_group(report["score_shift"], "2025-02")}
    assert sum(entry["shift"] for entry in contributions.values()) == pytest.approx(
        logit(new.pd).mean() - logit(old.pd).mean()
    )
    assert contributions["usage"]["share"] > 0.85
    assert abs(contributions["twin"]["share"]) < 0.1
    assert [finding["columns"] for finding in filter_findings(report, "score_shift")] == [["usage"]]


def test_declining_risky_applicants_is_distribution_effect(cli, tmp_path):
    old, new = (
        generate_sample("train", "2025-01", 0),
        generate_sample("oot", "2025-02", 1, row_count=2 * ROW_COUNT).query("pd < 0.25"),
    )
    report = run_report(cli, tmp_path, old, new)
    (change,) = filter_by_group(report["auc_change"], "oot")
    assert change["total"] == pytest.approx(compute_auc(new) - compute_auc(old))

    def compute_expected_auc(frame):
        return roc_auc_score(np.repeat([1, 0], len(frame)), [*frame.pd] * 2, sample_weight=[*frame.pd, *(1 - frame.pd)])

    assert change["spread"] == pytest.approx(compute_expected_auc(new) - compute_expected_auc(old), abs=0.02)
    assert change["low"] < 0 < change["high"]
    assert filter_findings(report, "auc_change")
    assert (
        not filter_findings(report, "broken_segment")
        + filter_findings(report, "worse")
        + filter_findings(report, "broken_feed")
    )


def test_degraded_segment_is_reported(cli, tmp_path):
    old, new = generate_sample("train", "2025-01", 0), shuffle_partner_outcomes(generate_sample("oot", "2025-02", 1))
    report = run_report(cli, tmp_path, old, new)
    reference_auc, current_auc = (compute_auc(frame.query("channel == 'partner'")) for frame in (old, new))
    (finding,) = filter_findings(report, "broken_segment")
    assert finding["text"].startswith(
        f"In “oot”, “pd” has broken where channel = partner: AUC {current_auc:.2f}, expected"
    )
    assert f"In “train” it was {reference_auc:.2f}, expected" in finding["text"]
    assert filter_by_group(report["auc_change"], "oot")[0]["high"] < -0.02


def test_growth_of_known_weak_spot_is_mix_effect(cli, tmp_path):
    old, new = (
        shuffle_partner_outcomes(generate_sample("train", "2025-01", 0)),
        shuffle_partner_outcomes(generate_sample("oot", "2025-02", 1, partner_share=0.45)),
    )
    report = run_report(cli, tmp_path, old, new)
    (change,) = filter_by_group(report["auc_change"], "oot")
    # The training rows, weighted to the new share of partners.
    weights = np.where(old.channel == "partner", 0.45 / 0.2, 0.55 / 0.8)
    assert change["mix"] == pytest.approx(
        roc_auc_score(old.bad, old.pd, sample_weight=weights) - compute_auc(old), abs=0.01
    )
    assert not filter_findings(report, "broken_segment")


@pytest.mark.parametrize("is_frozen", [False, True])
@pytest.mark.parametrize(("value", "expected_text"), [(np.nan, "is blank"), (0, "is stuck at <")])
def test_a_feed_that_fails_in_one_small_channel_is_found_before_any_outcome(
    cli, tmp_path, is_frozen, value, expected_text
):
    old, new = (
        generate_sample("train", "2025-01", 0, partner_share=0.03),
        generate_sample("oot", "2025-02", 1, partner_share=0.03),
    )
    for frame in (old, new):
        frame.loc[frame.index % 20 == 0, "income"] = np.nan
    new.loc[new.channel == "partner", "income"] = value
    new["bad"] = np.nan
    report = run_frozen_report(cli, tmp_path, old, new) if is_frozen else run_report(cli, tmp_path, old, new)
    assert next(entry for entry in report["variables"] if entry["name"] == "income")["psi"]["2025-02"] < 0.1
    (finding,) = filter_findings(report, "broken_feed")
    assert finding["alarm"]
    assert finding["text"].startswith(f"In “2025-02”, “income” {expected_text}")
    assert "in 100.0% of the rows where channel = partner" in finding["text"]


@pytest.mark.parametrize("is_frozen", [False, True])
def test_growth_of_always_blank_channel_is_no_feed_failure(cli, tmp_path, is_frozen):
    old, new = (
        generate_sample("train", "2025-01", 0, partner_share=0.1),
        generate_sample("oot", "2025-02", 1, partner_share=0.2),
    )
    for frame in (old, new):
        frame.loc[frame.channel == "partner", "income"] = np.nan
    report = run_frozen_report(cli, tmp_path, old, new) if is_frozen else run_report(cli, tmp_path, old, new)
    assert not filter_findings(report, "broken_feed")


def test_a_month_without_outcomes_has_an_estimate(cli, tmp_path):
    new = generate_sample("oot", "2025-02", 1, mean_usage=0.5)
    report = run_frozen_report(cli, tmp_path, generate_sample("train", "2025-01", 0), new.drop(columns="bad"))
    (estimate,) = filter_by_group(report["estimates"], "2025-02")
    assert estimate["event_rate"] == pytest.approx(new.pd.mean(), abs=0.01)
    assert estimate["roc_auc"] == pytest.approx(compute_auc(new), abs=0.02)
    table = next(table for table in report["tables"] if table["key"] == "estimates")
    assert table["rows"] == [["2025-02", ROW_COUNT, estimate["event_rate"], estimate["roc_auc"]]]
    assert "an estimate, which follows the population" in filter_findings(report, "estimate")[0]["text"]


def test_unchanged_model_has_no_diagnostic_findings(cli, tmp_path):
    months = (
        generate_sample("oot" if month > 2 else "train", f"2025-0{month}", month, row_count=3000)
        for month in range(1, 7)
    )
    kinds = {finding["kind"] for finding in run_report(cli, tmp_path, *months)["findings"] if "columns" in finding}
    assert kinds == set()


def test_history_keeps_variables_after_data_is_deleted(cli, tmp_path):
    old, analysis_path = generate_sample("train", "2025-01", 0, row_count=3000), tmp_path / "model.scorelens"
    months = [
        generate_sample("oot", "2025-02", 1, row_count=2000),
        generate_sample("oot", "2025-03", 2, partner_share=0.6, row_count=2000),
    ]
    for month in months:
        report = run_frozen_report(cli, tmp_path, old, month, "--save-analysis", analysis_path, "--variable", "channel")
    shares = next(table for table in report["tables"] if table["key"] == "bin_shares")["rows"]
    counts = [frame.channel.value_counts(normalize=True).sort_index().tolist() for frame in (old, *months)]
    assert [row[0] for row in shares] == ["old.csv", "2025-02", "2025-03"]
    assert np.array([row[1:] for row in shares]) == pytest.approx(np.array(counts))
    # The same month is saved again, from a file without the variables.
    run_frozen_report(cli, tmp_path, old, months[1][["sample", "month", "pd", "bad"]], "--save-analysis", analysis_path)
    (tmp_path / "data.csv").unlink()
    shifts = [compute_psi_from_counts(counts[0], month) for month in counts[1:]]
    for entry, shift in zip(cli.run_json(analysis_path)["history"], shifts, strict=True):
        assert {"name": "channel", "psi": pytest.approx(shift), "missing_rate": 0} in entry["variables"]
    printed = cli.run_text(analysis_path).partition("History of the variables' PSI")[2]
    assert f"{shifts[1]:.3f}" in printed


def test_other_edges_start_a_new_series(cli, tmp_path):
    old, analysis_path = generate_sample("train", "2025-01", 0, row_count=2000), tmp_path / "model.scorelens"
    run_frozen_report(
        cli, tmp_path, old, generate_sample("oot", "2025-02", 1, row_count=2000), "--save-analysis", analysis_path
    )
    cli.run_text(
        tmp_path / "old.csv", "--variable-edges", "debt=0", "--save-analysis", analysis_path, "--replace-reference"
    )
    run_frozen_report(
        cli, tmp_path, old, generate_sample("oot", "2025-03", 2, row_count=2000), "--save-analysis", analysis_path
    )
    history = saved_analysis.read_saved_analysis(analysis_path).analysis.choices.history
    assert [len(series.periods[0].variable_counts["debt"].weight_sums) for series in history] == [12, 4]


def test_shift_of_binary_labels_is_attributed_to_its_variable(cli, tmp_path):
    samples = [
        generate_sample("train", "2024-01", 1, row_count=1000),
        generate_sample("oot", "2024-02", 2, mean_usage=1.0, row_count=1000),
    ]
    train, oot = (sample.assign(predicted=(sample.pd > 0.2) * 1).drop(columns="pd") for sample in samples)
    report = run_report(cli, tmp_path, train, oot, options=("--truth", "bad", "--predicted", "predicted"))
    entries = filter_by_group(report["score_shift"], "oot")
    assert entries[0]["variable"] == "usage"
    assert sum(entry["shift"] for entry in entries) == pytest.approx(oot.predicted.mean() - train.predicted.mean())


def test_feed_failure_statistic_is_the_g_test():
    expected = chi2_contingency([[30, 70], [20, 380]], correction=False, lambda_="log-likelihood").statistic
    shares, reference_shares, cases, reference_cases = np.array([[0.3], [0.05], [100], [400]])
    assert _compute_likelihood_ratio(shares, reference_shares, cases, reference_cases) == pytest.approx([expected])
