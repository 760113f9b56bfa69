"""Alert statuses, checked against values computed with SciPy and scikit-learn."""

import json

import pytest
from scipy.stats import ks_2samp
from sklearn.metrics import roc_auc_score

from core.analysis.monitoring.alerts import evaluate_alert_rules
from core.cli.evaluate import run_command
from core.settings.evaluation_config import Snapshot
from tests.command_line import get_demo_path
from tests.loans import compute_decile_psi, write_loans


@pytest.fixture
def frames(cli, tmp_path):
    before = write_loans(tmp_path / "old.csv", "2025-01", row_count=3000)
    cli.run_text(tmp_path / "old.csv", "--threshold", 0.2, "--save-analysis", tmp_path / "m.scorelens")
    return before, write_loans(tmp_path / "new.csv", "2025-02", drift=0.4)


def get_apply_arguments(tmp_path):
    return tmp_path / "new.csv", "--analysis", tmp_path / "m.scorelens"


def test_five_alert_rules_match_reference_values(cli, tmp_path, frames):
    old, new = frames
    expected = {
        "psi": (compute_decile_psi(old.pd, new.pd), "amber"),
        "ks": (ks_2samp(new.pd[new.bad == 1], new.pd[new.bad == 0]).statistic, "green"),
        "auc_fall": (roc_auc_score(old.bad, old.pd) - roc_auc_score(new.bad, new.pd), "green"),
        "observed_expected": (new.bad.sum() / new.pd.sum(), "green"),
        "approval_change": ((new.pd < 0.2).mean() - (old.pd < 0.2).mean(), "red"),
    }
    report = cli.run_json(*get_apply_arguments(tmp_path))
    assert {entry["check"]: (entry["value"], entry["status"]) for entry in report["status"][:5]} == {
        check: (pytest.approx(value), status) for check, (value, status) in expected.items()
    }
    assert report["tables"][0]["rows"][0] == ["PSI", "▲ Amber", pytest.approx(expected["psi"][0]), "> 0.1", "> 0.25"]


@pytest.mark.parametrize(
    ("metric_values", "statuses"),
    [
        ({"psi": 0.1, "ks": 0.3, "roc_auc": 0.77, "observed_expected": 0.8}, ["green"] * 4),
        ({"psi": 0.25, "ks": 0.2, "roc_auc": 0.75, "observed_expected": 0.7}, ["amber"] * 4),
        ({"psi": 0.26, "ks": 0.19, "roc_auc": 0.74, "observed_expected": 0.6}, ["red"] * 4),
        ({"roc_auc": 0.99, "observed_expected": 1.51}, ["unknown", "unknown", "green", "red"]),
    ],
)
def test_alert_requires_exceeding_limit(metric_values, statuses):
    sizes = {"cases": 20_000, "rows": 20_000, "variance": 1e-5}
    reference = Snapshot("", 0.5, False, (0.5,), (10_000, 10_000, 0), metrics={"roc_auc": 0.8}, **sizes)
    rates = {"event_rate": 0.1 * metric_values["observed_expected"], "mean_probability": 0.1}
    current = Snapshot("", 0.5, False, (0.5,), (14_000, 6_000, 0), metrics=metric_values | rates, **sizes)
    assert [status.level for status in evaluate_alert_rules(current, reference, None)][:4] == statuses


def test_small_unlabeled_data_raises_no_alert(cli, tmp_path, frames):
    frames[1].head(25).drop(columns="bad").to_csv(tmp_path / "new.csv", index=False)
    statuses = [
        entry["status"] for entry in cli.run_json(*get_apply_arguments(tmp_path), "--fail-on", "amber")["status"]
    ]
    assert statuses == ["too_few", "unknown", "unknown", "unknown", "too_few", "too_few", "too_few"]
    assert "No outcomes yet" in cli.run_text(*get_apply_arguments(tmp_path))


@pytest.mark.parametrize(
    ("options", "exit_code"),
    [
        ([], 0),
        (["--fail-on", "red"], 3),
        (["--fail-on", "red", "--limit", "approval_change=20%,30%"], 0),
        (["--fail-on", "amber", "--limit", "approval_change=20%,30%"], 3),
    ],
)
def test_alert_sets_exit_code_and_results_are_printed(tmp_path, frames, capsys, options, exit_code):
    assert run_command([*map(str, get_apply_arguments(tmp_path)), "--format", "json", *options], None) == exit_code
    assert json.loads(capsys.readouterr().out)["rows"]["used"] == 1000


def test_custom_limits_are_saved(cli, tmp_path, frames):
    cli.run_text(tmp_path / "old.csv", "--limit", "ks=0.9,0.8", "--save-analysis", tmp_path / "m.scorelens")
    (ks,) = (entry for entry in cli.run_json(*get_apply_arguments(tmp_path))["status"] if entry["check"] == "ks")
    assert (ks["amber"], ks["red"], ks["status"]) == (0.9, 0.8, "red")


@pytest.mark.parametrize(
    "limit", ["psi=0.3,0.1", "ks=0.2,0.3", "ks=30,20", "observed_expected=0.8,2", "psi=1", "x=1,2"]
)
def test_invalid_limits_are_rejected(cli, limit):
    assert "--limit" in cli.run_expecting_error(get_demo_path("textbook"), "--limit", limit)


def test_fail_on_is_rejected_without_reference(cli):
    assert cli.run_json(get_demo_path("textbook"))["status"] == []
    assert "reference" in cli.run_expecting_error(get_demo_path("textbook"), "--fail-on", "red")


def test_approval_alert_requires_explicit_cutoff(cli):
    def list_rule_keys(*options):
        return [entry["check"] for entry in cli.run_json(get_demo_path("credit"), "--score", "pd", *options)["status"]]

    assert list_rule_keys() == ["psi", "ks", "auc_fall", "observed_expected", "skill"]
    assert "approval_change" in list_rule_keys("--threshold", 0.2)


def test_several_models_share_one_table(cli):
    report = cli.run_json(get_demo_path("credit"))
    (table,) = (table for table in report["tables"] if table["key"] == "status")
    assert table["columns"] == ["Check", "pd", "Value · pd", "points", "Value · points", "Amber", "Red"]
    aucs = {(result["model"], result["group"]): result["metrics"]["roc_auc"]["value"] for result in report["results"]}
    auc_drops = [pytest.approx(aucs[model, "train"] - aucs[model, "oot"]) for model in ("pd", "points")]
    assert table["rows"][2][:5] == ["Fall in AUC", "○ Green", auc_drops[0], "▲ Amber", auc_drops[1]]


@pytest.mark.parametrize(("psi_limits", "kind"), [("0.1,0.25", "shifted"), ("0.3,0.5", "stable")])
def test_findings_use_custom_psi_limit(cli, tmp_path, frames, psi_limits, kind):
    findings = cli.run_json(*get_apply_arguments(tmp_path), "--limit", f"psi={psi_limits}")["findings"]
    assert [finding["kind"] for finding in findings if finding["metric"] == "psi"][:1] == [kind]
