"""The status, the findings, the history and `--fail-on` agree, on a synthetic scorecard in points."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from core.analysis.diagnostics.precompute import prepare_report
from core.base.concurrency import Progress
from core.cli.evaluate import run_command
from core.views.summaries import summarize_stability
from tests.command_line import get_demo_path
from tests.core.views.helpers import build_evaluator

CUTOFF = 580


def generate_applications(seed, month="2026-01", row_count=5000, log_odds_shift=0.0, has_broken_feed=False):
    """Return loans whose points fall by 30 for each unit of log-odds. A broken feed zeroes the brokers' arrears."""
    rng = np.random.default_rng(seed)
    channel = rng.choice(["app", "branch", "broker"], row_count, p=[0.4, 0.4, 0.2])
    arrears, utilisation = rng.poisson(1.0, row_count), rng.random(row_count).round(2)
    other_risk = 2 * utilisation + rng.normal(0, 0.3, row_count) - 3.3
    bad = rng.random(row_count) < expit(0.9 * arrears + other_risk + log_odds_shift)
    if has_broken_feed:
        arrears = np.where(channel == "broker", 0, arrears)
    points = (560 - 30 * (0.9 * arrears + other_risk)).round()
    columns = {"channel": channel, "arrears": arrears, "utilisation": utilisation, "points": points, "bad": bad * 1}
    return pd.DataFrame({"month": month} | columns)


@pytest.fixture
def monitor(cli, tmp_path, capsys):
    """Return a function that judges a month under a saved analysis, and returns the report and the exit status."""
    analysis_path = tmp_path / "m.scorelens"
    generate_applications(0, "2025-06", 12_000).to_csv(tmp_path / "development.csv", index=False)
    cli.run_text(tmp_path / "development.csv", "--threshold", CUTOFF, "--save-analysis", analysis_path)

    def run_month(frame, *options):
        frame.to_csv(tmp_path / "month.csv", index=False)
        arguments = [tmp_path / "month.csv", "--analysis", analysis_path, "--save-analysis", analysis_path, *options]
        exit_status = run_command([*map(str, arguments), "--format", "json", "--fail-on", "amber"], None)
        return json.loads(capsys.readouterr().out), exit_status

    return run_month


def get_levels(report):
    return {entry["check"]: entry["status"] for entry in report["status"]}


def list_alarm_kinds(report):
    return [finding["kind"] for finding in report["findings"] if finding["alarm"]]


def test_healthy_month_is_green_everywhere(monitor):
    report, exit_status = monitor(generate_applications(1))
    assert set(get_levels(report).values()) == {"green"}
    assert {"data_quality", "variable_psi", "segment", "skill", "observed_expected"} <= get_levels(report).keys()
    assert (list_alarm_kinds(report), report["history"][0]["status"], exit_status) == ([], "green", 0)


def test_broken_feed_is_red_with_no_reassurance(monitor):
    report, exit_status = monitor(generate_applications(2, has_broken_feed=True), "--group", "channel")
    assert (get_levels(report)["data_quality"], report["history"][0]["status"], exit_status) == ("red", "red", 3)
    # The alarms about the channel give way to the feed. The drop in the AUC of all rows may have other causes.
    assert list_alarm_kinds(report) == ["worse", "broken_feed"]
    assert not {"stable", "harder", "no_weak_spot"} & {finding["kind"] for finding in report["findings"]}


def test_diagnostics_can_be_disabled(monitor):
    report, _exit_status = monitor(generate_applications(2, has_broken_feed=True), "--no-variables", "--no-weak-spots")
    assert not {"data_quality", "variable_psi", "segment"} & get_levels(report).keys()
    assert not {"variables", "weak_spots"} & report.keys()


def test_points_are_compared_with_reference_event_rates(monitor):
    month, development = generate_applications(3, log_odds_shift=0.9), generate_applications(0, "2025-06", 12_000)
    report, exit_status = monitor(month)
    edges = [-np.inf, *np.quantile(development.points, np.arange(1, 10) / 10), np.inf]
    band_rates = development.bad.groupby(pd.cut(development.points, edges), observed=False).mean()
    expected_events = (pd.cut(month.points, edges).value_counts(sort=False) * band_rates).sum()
    (entry,) = (entry for entry in report["status"] if entry["check"] == "observed_expected")
    assert entry["value"] == pytest.approx(month.bad.sum() / expected_events, rel=1e-3)
    assert (entry["status"], report["history"][0]["status"], exit_status) == ("red", "red", 3)
    assert list_alarm_kinds(report) == ["limit"]


@pytest.mark.parametrize(("log_odds_shift", "level"), [(0.0, "green"), (0.9, "red")])
def test_outcomes_of_approved_loans_are_compared_like_for_like(monitor, log_odds_shift, level):
    month = generate_applications(4, log_odds_shift=log_odds_shift)
    report, _exit_status = monitor(month.assign(bad=month.bad.where(month.points > CUTOFF)))
    levels = get_levels(report)
    assert (levels["auc_fall"], levels["ks"], levels["observed_expected"]) == ("green", "unknown", level)
    assert report["history"][0]["status"] == level
    metrics = report["results"][0]["metrics"]
    assert metrics["recall"]["value"] is None
    assert metrics["approved_bad_rate"]["value"] == pytest.approx(month.bad[month.points > CUTOFF].mean())


def test_value_past_limit_within_chance_is_too_few(monitor):
    report, exit_status = monitor(generate_applications(5, row_count=300), "--limit", "observed_expected=1,1")
    assert (get_levels(report)["observed_expected"], list_alarm_kinds(report), exit_status) == ("too_few", [], 0)


def test_shift_in_several_months_is_one_finding(monitor):
    months = [generate_applications(seed, f"2026-0{seed}", 3000) for seed in (1, 2, 3, 4)]
    months[1:] = [month[(month.points < 610) | (month.index % 4 == 0)] for month in months[1:]]
    report, _exit_status = monitor(pd.concat(months))
    (finding,) = (finding for finding in report["findings"] if finding["kind"] == "shifted")
    assert set(finding["groups"]) - {None} == {"2026-02", "2026-03", "2026-04"}
    assert [entry["status"] == "green" for entry in report["history"]] == [True, False, False, False]


@pytest.mark.parametrize(("options", "level"), [((), "amber"), (("--limit", "psi=0.05,0.1"), "red")])
def test_shifted_variable_is_named_under_configured_limits(monitor, options, level):
    month = generate_applications(6)
    month["channel"] = np.random.default_rng(7).choice(["app", "branch", "broker"], len(month), p=[0.58, 0.3, 0.12])
    report, _exit_status = monitor(month, *options)
    (alarm,) = (finding for finding in report["findings"] if finding["alarm"])
    assert (alarm["check"], get_levels(report)["variable_psi"]) == ("variable_psi", level)
    assert alarm["text"].startswith("The PSI of “channel” is 0.1")
    assert report["history"][0]["status"] == level


@pytest.mark.parametrize("has_broken_feed", [False, True])
def test_stability_tab_says_stable_only_without_broken_feed(tmp_path, has_broken_feed):
    months = generate_applications(8), generate_applications(9, "2026-02", has_broken_feed=has_broken_feed)
    evaluator = build_evaluator(tmp_path, pd.concat(months), "--variables")
    assert ("is stable" in " ".join(summarize_stability(evaluator))) != has_broken_feed


@pytest.mark.parametrize("has_broken_feed", [False, True])
def test_a_large_file_is_not_called_stable_before_its_variables_are_read(tmp_path, monkeypatch, has_broken_feed):
    monkeypatch.setattr("core.analysis.diagnostics.feature_binning._MAX_AUTOMATIC_CELLS", 0)
    months = generate_applications(8), generate_applications(9, "2026-02", has_broken_feed=has_broken_feed)
    evaluator = build_evaluator(tmp_path, pd.concat(months), "--variables")
    assert "is stable" not in " ".join(summarize_stability(evaluator))
    prepare_report(evaluator, Progress())
    assert ("is stable" in " ".join(summarize_stability(evaluator))) != has_broken_feed


def test_a_red_check_is_not_explained_by_an_amber_finding(cli):
    report = cli.run_json(get_demo_path("credit"), "--score", "pd", "--best-for", "ks")
    levels = {status["check"]: status["status"] for status in report["status"]}
    assert (levels["psi"], levels["approval_change"]) == ("amber", "red")
    assert [finding["kind"] for finding in report["findings"] if finding["alarm"]] == ["shifted", "limit"]
