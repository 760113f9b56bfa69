"""The JSON report, error messages and outputs of `scorelens evaluate`."""

import hashlib

import pandas as pd
import pytest
from sklearn import metrics as sk

from tests.command_line import get_demo_path

LOANS = pd.read_csv(get_demo_path("credit")).dropna(subset="bad")
MONTHS = [f"2025-{month:02}" for month in range(1, 13)]


def test_json_has_the_public_shape(cli):
    report = cli.run_json(
        get_demo_path("credit"),
        "--low-is-positive",
        "points",
        "--group",
        "sample",
        "--threshold",
        "0.2",
        "--threshold",
        "600",
    )
    assert report["task"] == "binary"
    assert (report["rows"]["read"], report["rows"]["used"]) == (12_000, len(LOANS))
    assert [(entry["reason"], entry["count"]) for entry in report["rows"]["excluded"]] == [
        ("missing truth", 12_000 - len(LOANS))
    ]
    results = {(entry["model"], entry["group"]): entry for entry in report["results"]}
    assert list(results) == [
        (model, group) for model in ("pd", "points") for group in (None, "train", "test", "oot", *MONTHS)
    ]
    points = results["points", None]
    assert points["confusion"] == {
        "labels": ["0", "1"],
        "counts": sk.confusion_matrix(LOANS.bad, LOANS.points <= 600).tolist(),
    }
    assert points["metrics"]["brier"]["value"] is None
    assert "not probabilities" in points["metrics"]["brier"]["reason"]
    assert ["psi" in entry["metrics"] for entry in report["results"][:4]] == [False, False, True, True]
    difference = sk.roc_auc_score(LOANS.bad, LOANS.pd) - sk.roc_auc_score(LOANS.bad, -LOANS.points)
    assert report["comparisons"][0]["difference"] == pytest.approx(difference, abs=1e-12)
    assert {"bands", "jeffreys", "swaps", "psi"} <= {table["key"] for table in report["tables"]}


def test_keys_are_not_translated(cli):
    english, chinese = (cli.run_json(get_demo_path("credit"), "--language", language) for language in ("en", "zh"))
    assert (chinese["rows"], chinese["tables"]) == (english["rows"], english["tables"])
    assert chinese["notices"] != english["notices"]


def test_selected_metrics_have_no_intervals(cli):
    (result,) = cli.run_json(get_demo_path("textbook"), "--metrics", "roc_auc,ks")["results"]
    assert result["metrics"] == {"roc_auc": {"value": 0.75}, "ks": {"value": 0.5}}
    assert "0.750" in cli.run_text(get_demo_path("textbook"), "--metrics", "roc_auc")


def test_rule_is_fitted_on_the_baseline_and_applied_to_other_groups(cli):
    results = cli.run_json(
        get_demo_path("credit"), "--score", "pd", "--group", "sample", "--baseline", "test", "--best-for", "recall=80%"
    )["results"]
    bads = LOANS[(LOANS["sample"] == "test") & (LOANS.bad == 1)].pd
    assert {result["threshold"] for result in results} == {
        max(score for score in bads if (bads >= score).mean() >= 0.8)
    }


def test_negative_option_values_are_parsed(cli):
    assert (
        cli.run_json(get_demo_path("textbook"), "--threshold", "-1e-3", "--bands", "-1,0.5")["results"][0]["threshold"]
        == -0.001
    )


@pytest.mark.parametrize(
    ("name", "options", "expected_message"),
    [
        ("textbook", ["--score", "score"], "“y_score”"),
        ("textbook", ["--threshold", "nan"], "--threshold"),
        ("textbook", ["--beta", "0"], "--beta"),
        ("textbook", ["--metrics", "auc"], "roc_auc"),
        ("textbook", ["--out", "report.doc"], ".pdf"),
        ("textbook", ["--rows-out", "a.scorelens"], ".csv"),
        ("textbook", ["--best-for", "recall"], "--best-for"),
        ("credit", ["--group", "sample", "--baseline", "dev"], "“train”"),
        (
            "credit",
            ["--best-for", "bad_rate=0", "--score", "points", "--high-is-positive", "points", "--no-sample"],
            "No threshold reaches",
        ),
        ("textbook", ["--review-threshold", "BB"], "is no score of “y_score”. (--review-threshold)"),
        ("credit", ["--segment-metrics", "auc"], "“event_rate”"),
        ("screening", ["--threshold", "0.5"], "needs the scores"),
        ("nothing", [], "not found"),
    ],
)
def test_errors_name_the_cause(cli, name, options, expected_message):
    assert expected_message in cli.run_expecting_error(get_demo_path(name), *options)


def test_a_report_ends_with_the_audit_record(cli, tmp_path):
    cli.run_text(get_demo_path("credit"), "--out", tmp_path / "a.html")
    audit = (tmp_path / "a.html").read_text("utf-8").partition("Audit record")[2]
    for fact in (
        hashlib.sha256(get_demo_path("credit").read_bytes()).hexdigest(),
        "missing truth",
        "Band edges of pd",
        "Scorelens 0.",
    ):
        assert fact in audit


def test_metrics_option_keeps_the_periods_of_a_figure(cli, tmp_path):
    cli.run_text(get_demo_path("credit"), "--metrics", "ks", "--figure", f"trend={tmp_path / 'trend.csv'}")
    points = pd.read_csv(tmp_path / "trend.csv").query("Series == 'pd'")
    expected = {month: sk.roc_auc_score(rows.bad, rows.pd) for month, rows in LOANS.groupby("month")}
    assert dict(zip(points.month.str.strip(), points.AUC, strict=True)) == pytest.approx(expected)


def test_history_without_data_uses_the_report_options(cli, tmp_path):
    analysis, report = tmp_path / "a.scorelens", tmp_path / "a.html"
    LOANS[["bad", "pd"]].to_csv(data := tmp_path / "old.csv", index=False)
    cli.run_text(data, "--language", "zh", "--save-analysis", analysis)
    pd.read_csv(get_demo_path("credit_2026-01")).to_csv(month := tmp_path / "new.csv", index=False)
    cli.run_text(month, "--analysis", analysis, "--save-analysis", analysis)
    data.unlink()
    month.unlink()
    assert "only the history is shown" in cli.run_text(analysis, "--title", "Retail", "--out", report)
    page = report.read_text("utf-8")
    assert '<html lang="zh">' in page and "<h1>Retail</h1>" in page
