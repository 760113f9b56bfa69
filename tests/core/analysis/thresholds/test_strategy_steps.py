"""Rules, segment cutoffs, the decision matrix and the impact ratio through the command line, against pandas."""

import numpy as np
import pandas as pd
import pytest

from tests.command_line import CommandLine
from tests.strategy_loans import assign_zones, compute_hits, make_applications

_SCORE = ("--truth", "bad", "--score", "points", "--low-is-positive", "points")
_RULES = ("--rule", "rule_inquiries", "--rule", "rule_blacklist", "--rule", "age<21")
_STRATEGY = (*_SCORE, *_RULES, "--segment-threshold", "channel=partner:555")


@pytest.fixture
def cli(capsys):
    return CommandLine(capsys)


@pytest.fixture
def frame():
    return make_applications()


@pytest.fixture
def path(frame, tmp_path):
    frame.to_csv(tmp_path / "loans.csv", index=False)
    return tmp_path / "loans.csv"


def select_entries(entries, **fields):
    return [entry for entry in entries if fields.items() <= entry.items()]


def get_table(report, key):
    table = select_entries(report["tables"], key=key)[0]
    return pd.DataFrame(table["rows"], columns=table["column_keys"])


def get_metric(report, key, group=None):
    return select_entries(report["results"], group=group)[0]["metrics"][key]["value"]


def compute_bad_rate(rows, weights):
    labeled_weights = weights[rows.index][rows.bad.notna()]
    return (labeled_weights * rows.bad.dropna()).sum() / labeled_weights.sum()


@pytest.mark.parametrize("group", [None, "2025-02"])
def test_rule_statistics_by_count_and_amount(cli, frame, path, group):
    report = cli.run_json(path, *_SCORE, *_RULES, "--amount", "amount", "--count", "cases")
    frame = frame[frame.apply_date.str.startswith(group or "")]
    hits, amounts = compute_hits(frame), frame.amount.fillna(0) * frame.cases
    for index, (name, is_hit) in enumerate(hits.items()):
        is_unique, is_new = is_hit & (hits.sum(axis=1) == 1), is_hit & ~hits.iloc[:, :index].any(axis=1)
        expected = {
            "rule": name,
            "hits": frame.cases[is_hit].sum(),
            "lift": compute_bad_rate(frame[is_hit], frame.cases) / compute_bad_rate(frame, frame.cases),
            "unique_hits": frame.cases[is_unique].sum(),
            "incremental_hits": frame.cases[is_new].sum(),
            "incremental_event_rate": compute_bad_rate(frame[is_new], frame.cases),
            "amount": amounts[is_hit].sum(),
            "unique_amount": amounts[is_unique].sum(),
            "lift_by_amount": compute_bad_rate(frame[is_hit], amounts) / compute_bad_rate(frame, amounts),
        }
        (entry,) = select_entries(report["rules"], position=index + 1, group=group)
        assert {key: entry[key] for key in expected} == pytest.approx(expected)
        if group:
            hit_rate = get_table(report, "rule_hit_rates")[f"period:{group}"][index]
            assert hit_rate == pytest.approx(expected["hits"] / frame.cases.sum())
            assert get_table(report, "rule_lifts")[f"period:{group}"][index] == pytest.approx(expected["lift"])


def test_zones_profit_waterfall_and_rows_follow_the_whole_strategy(cli, frame, path, tmp_path):
    options = ("--threshold", 530, "--review-threshold", 545, "--margin", 0.1, "--loss-rate", 0.5, "--amount", "amount")
    report = cli.run_json(path, *_STRATEGY, *options, "--rows-out", tmp_path / "rows.csv")
    zones = assign_zones(frame, 530, 545)
    for zone in ("approve", "review", "reject"):
        rows, (entry,) = frame[zones == zone], select_entries(report["zones"], group=None, zone=zone)
        profit = 0.1 * rows.amount[rows.bad == 0].sum() - 0.5 * rows.amount[rows.bad == 1].sum()
        assert [entry["count"], entry["event_rate"], entry["profit"]] == pytest.approx(
            [len(rows), rows.bad.mean(), profit]
        )
    expected_rates = [(zones == "approve").sum() / (zones != "").sum(), frame.bad[zones == "approve"].mean()]
    keys = ["approval_rate", "approved_bad_rate"]
    assert [get_metric(report, key) for key in keys] == pytest.approx(expected_rates)
    waterfall = get_table(report, "waterfall")
    assert list(waterfall.iloc[-1][keys]) == pytest.approx(expected_rates)
    assert list(waterfall.remaining[:2]) == [(zones != "").sum(), ((zones != "") & (frame.rule_inquiries == 0)).sum()]
    exported = pd.read_csv(tmp_path / "rows.csv", keep_default_na=False)
    assert list(exported.iloc[:, 3].str.lower()) == list(zones)
    is_blacklisted = (frame.rule_blacklist == "Y") & (frame.rule_inquiries == 0)
    assert list(exported["Decided by"] == "rule_blacklist") == list(is_blacklisted)


@pytest.mark.parametrize("rule", ["approval_rate=0.5", "bad_rate=0.12", "profit"])
def test_cutoff_rule_is_solved_for_the_whole_strategy(cli, frame, path, rule):
    report = cli.run_json(path, *_STRATEGY, "--best-for", rule, "--margin", 0.1, "--loss-rate", 0.5)
    candidates = []
    for threshold in range(440, 680):
        zones = assign_zones(frame, threshold)
        outcomes = frame.bad[zones == "approve"]
        profit = 0.1 * (outcomes == 0).sum() - 0.5 * (outcomes == 1).sum()
        candidates.append((len(outcomes), len(outcomes) / (zones != "").sum(), outcomes.mean(), profit))
    counts, rates, bad_rates, profits = np.array(candidates).T
    expected_counts = {
        "approval_rate=0.5": counts[rates >= 0.5].min(),
        "bad_rate=0.12": counts[bad_rates <= 0.12].max(),
        "profit": counts[profits.round(9).argmax()],
    }
    assert select_entries(report["zones"], group=None, zone="approve")[0]["count"] == expected_counts[rule]


def test_matrix_cells_override_the_cutoffs_but_not_the_rules(cli, frame, path):
    models = ("--score", "bureau_score", "--low-is-positive", "bureau_score", "--active-model", "points")
    cells = ("--matrix-cell", "1,2=approve", "--matrix-cell", "2,1=review", "--matrix-cell", "3,3=reject")
    options = ("--bands", "520,600", "--threshold", 530, "--decision-matrix", "bureau_score")
    report = cli.run_json(path, *_STRATEGY, *models, *cells, *options)
    zones, passes_rules = assign_zones(frame, 530), ~compute_hits(frame).any(axis=1)
    row, column = (
        pd.cut(frame[name], [-np.inf, 520, 600, np.inf], labels=False) + 1 for name in ("points", "bureau_score")
    )
    for row_number, column_number, zone in [(1, 2, "approve"), (2, 1, "review"), (3, 3, "reject")]:
        zones[passes_rules & (row == row_number) & (column == column_number)] = zone
    entries = select_entries(report["zones"], group=None, model="points")
    assert {entry["zone"]: entry["count"] for entry in entries} == zones[zones != ""].value_counts().to_dict()
    outcomes = frame.bad[passes_rules & (row == 1) & (column == 2)]
    assert get_table(report, "decision_matrix").iloc[0, 2] == f"Approve · {len(outcomes)} · {outcomes.mean():.1%}"


def test_history_is_recorded_under_the_frozen_strategy(cli, path, tmp_path):
    saved, new_path = tmp_path / "model.scorelens", tmp_path / "april.csv"
    cli.run_text(path, *_STRATEGY, "--threshold", 530, "--save-analysis", saved)
    april = make_applications(1, ["2025-04"])
    april.to_csv(new_path, index=False)
    cli.run_text(new_path, "--analysis", saved, "--rule", "age<40", "--save-analysis", saved)
    report, zones = cli.run_json(new_path, "--analysis", saved), assign_zones(april, 530)
    expected_rate = (zones == "approve").sum() / (zones != "").sum()
    assert get_metric(report, "approval_rate") == pytest.approx(expected_rate)
    (month,) = select_entries(report["history"], period="2025-04")
    assert month["approval_rate"] == pytest.approx(expected_rate)
    april.drop(columns="rule_blacklist").to_csv(new_path, index=False)
    assert "rule_blacklist" in cli.run_expecting_error(new_path, "--analysis", saved)


@pytest.mark.parametrize(
    "option",
    [
        ("--rule", "phone=13800138007"),
        ("--segment-threshold", "phone=13800138007:500"),
        ("--rule", "phone>=13800138007 & phone<=13800138007"),
    ],
)
def test_condition_on_a_person_is_not_saved(cli, frame, path, tmp_path, option):
    frame.assign(phone=13800138000 + frame.index).to_csv(path, index=False)
    error = cli.run_expecting_error(path, *_SCORE, *option, "--save-analysis", tmp_path / "model.scorelens")
    assert "identifies a person" in error
    assert not (tmp_path / "model.scorelens").exists()


@pytest.mark.parametrize(
    ("options", "expected_text"),
    [
        (("--rule", "channel"), "is not a flag"),
        (("--rule", "agee<21"), "agee"),
        (("--rule", "channel=web"), "has no value “web”"),
        (("--segment-threshold", "channel=web:500"), "(--segment-threshold)"),
        (("--segment-threshold", "channel=app"), "--segment-threshold"),
        (("--segment-threshold", "channel=app:1", "--segment-threshold", "channel=app:2"), "two cutoffs"),
        (("--matrix-cell", "1,1=reject"), "needs a second score"),
    ],
)
def test_invalid_step_is_refused(cli, path, options, expected_text):
    assert expected_text in cli.run_expecting_error(path, *_SCORE, *options)


def test_rule_flags_are_neither_models_nor_applied(cli, frame, path):
    frame.drop(columns="bureau_score").to_csv(path, index=False)
    report = cli.run_json(path)
    assert (report["truth"], report["rules"], report["zones"]) == ("bad", [], [])
    assert {result["model"] for result in report["results"]} == {"points"}


def test_rule_with_several_conditions(cli, frame, path):
    report = cli.run_json(path, *_SCORE, "--rule", "age<25 & channel=app")
    assert report["rules"][0]["hits"] == ((frame.age < 25) & (frame.channel == "app")).sum()


def test_impact_ratio_and_its_note(cli, frame, path):
    report = cli.run_json(path, *_STRATEGY, "--threshold", 530, "--group", "channel")
    zones = assign_zones(frame, 530)
    rates = (zones == "approve")[zones != ""].groupby(frame.channel).mean()
    ratios = (rates / rates.max()).to_dict()
    assert {name: get_metric(report, "impact_ratio", name) for name in ratios} == pytest.approx(ratios)
    assert list(get_table(report, "segments").impact_ratio) == pytest.approx(list(ratios.values()))
    (finding,) = select_entries(report["findings"], kind="impact_ratio")
    assert (finding["groups"], finding["alarm"]) == (["partner"], False)
    assert finding["figures"]["value"] == pytest.approx(ratios["partner"])
    report = cli.run_json(path, *_SCORE, *_RULES, "--threshold", 530, "--group", "channel")
    assert not select_entries(report["findings"], kind="impact_ratio")


def test_rule_at_a_horizon_counts_censored_rows_in_each_period(cli, tmp_path):
    rng, row_count = np.random.default_rng(0), 800
    risk, follow_up = rng.uniform(0.05, 0.6, row_count), rng.uniform(3, 30, row_count)
    event_time = rng.exponential(12 / -np.log1p(-risk))
    columns = {
        "date": rng.choice(["2025-11-05", "2025-12-05"], row_count),
        "event": (event_time < follow_up).astype(int),
        "months": np.minimum(event_time, follow_up),
        "pd": risk,
        "blacklist": rng.binomial(1, 0.1, row_count),
    }
    table = pd.DataFrame(columns)
    table.to_csv(tmp_path / "loans.csv", index=False)
    options = ("--truth", "event", "--score", "pd", "--duration", "months", "--horizon", 12, "--rule", "blacklist")
    hits = {entry["group"]: entry["hits"] for entry in cli.run_json(tmp_path / "loans.csv", *options)["rules"]}
    expected_hits = table.groupby(table["date"].str[:7])["blacklist"].sum().to_dict()
    assert hits == pytest.approx({None: table["blacklist"].sum(), **expected_hits})
