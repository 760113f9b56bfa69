"""Which rows each metric is computed on, checked against pandas and scikit-learn."""

import gc
import weakref
from math import log

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from core.analysis import subset_cache
from core.analysis.pipeline import run_analysis
from core.base.concurrency import Progress
from core.settings.analysis_config import AnalysisConfig, Inputs, Source
from core.settings.evaluation_config import Condition, GroupingConfig


def _generate_loans(row_count=1500):
    rng = np.random.default_rng(0)
    days = pd.Timestamp("2025-01-01") + pd.to_timedelta(rng.integers(0, 181, row_count), "D")
    risk = rng.normal(size=row_count) + 0.5 * (days.month > 4)
    return pd.DataFrame(
        {
            "day": days.strftime("%Y-%m-%d"),
            "sample": np.where(days.month > 4, "oot", rng.choice(["train", "test"], row_count)),
            "channel": rng.choice(["app", "App ", "web", ""], row_count),
            "age": np.where(rng.random(row_count) < 0.1, np.nan, rng.integers(18, 70, row_count)),
            "income": rng.lognormal(8, 0.5, row_count).round(2),
            "store": rng.integers(101, 131, row_count),
            "bad": (rng.random(row_count) < 1 / (1 + np.exp(1 - risk))) * 1,
            "pd": (1 / (1 + np.exp(1 - risk))).round(4),
        }
    )


LOANS = _generate_loans()
CHANNEL = LOANS.channel.str.strip().str.lower()
TRAIN, OOT = LOANS["sample"] == "train", LOANS["sample"] == "oot"


@pytest.fixture
def path(tmp_path):
    LOANS.to_csv(tmp_path / "loans.csv", index=False)
    return tmp_path / "loans.csv"


def index_by_group(report):
    return {result["group"]: result for result in report["results"]}


def get_metric_value(result, key="roc_auc"):
    return result["metrics"][key]["value"]


def compute_expected_auc(row_mask):
    return pytest.approx(roc_auc_score(LOANS.bad[row_mask], LOANS.pd[row_mask]), abs=1e-12)


def compute_expected_psi(reference_mask, current_mask, edges=(0.2, 0.4)):
    shares = (
        np.bincount(np.digitize(LOANS.pd[row_mask], edges)) / row_mask.sum()
        for row_mask in (reference_mask, current_mask)
    )
    return pytest.approx(
        sum(
            (current_share - reference_share) * log(current_share / reference_share)
            for reference_share, current_share in zip(*shares, strict=True)
        ),
        abs=1e-12,
    )


@pytest.mark.parametrize(
    ("options", "headline"),
    [
        ([], "oot"),
        (["--where", "day<2025-05"], "test"),
        (["--where", "sample=train"], None),
        (["--headline", "Train"], "train"),
        (["--headline", "all"], None),
        (["--no-sample"], None),
    ],
)
def test_default_and_explicit_selected_sample(cli, path, options, headline):
    assert cli.run_json(path, *options)["headline"] == headline


def test_unlabeled_out_of_time_sample_is_not_selected(cli, path):
    LOANS.assign(bad=LOANS.bad.mask(OOT)).to_csv(path, index=False)
    assert cli.run_json(path)["headline"] == "test"


@pytest.mark.parametrize(
    ("conditions", "row_mask"),
    [
        (["channel=APP"], CHANNEL == "app"),
        (["channel!=app"], CHANNEL != "app"),
        (["channel=app", "channel="], CHANNEL != "web"),
        (["age>=30", "age < 50"], LOANS.age.between(30, 49)),
        (["age=(blank)"], LOANS.age.isna()),
        (["age!=40"], LOANS.age != 40),
        (["store>120"], LOANS.store > 120),
        (["store=101", "store=102"], LOANS.store <= 102),
        (["day=2025Q2", "day<=2025-05"], LOANS.day.between("2025-04-01", "2025-05-31")),
        (["day>2025-05-30"], LOANS.day > "2025-05-30"),
        (["pd>0.2"], LOANS.pd > 0.2),
    ],
)
def test_filter_selects_expected_rows(cli, path, tmp_path, conditions, row_mask):
    options = [argument for condition in conditions for argument in ("--where", condition)]
    report = cli.run_json(
        path, *options, "--rows-out", tmp_path / "rows.csv", "--save-analysis", tmp_path / "a.scorelens"
    )
    assert (report["results"][0]["rows"], get_metric_value(report["results"][0])) == (
        row_mask.sum(),
        compute_expected_auc(row_mask),
    )
    assert pd.read_csv(tmp_path / "rows.csv").income.tolist() == LOANS.income[row_mask].tolist()
    assert cli.run_json(tmp_path / "a.scorelens")["results"] == report["results"]


@pytest.mark.parametrize(
    ("options", "expected_text"),
    [
        (["--where", "channel=ap"], "“web”"),
        (["--where", "chanel=app"], "“channel”"),
        (["--where", "channel>app"], "no numbers or dates"),
        (["--where", "age>old"], "cannot be compared"),
        (["--where", "age>200"], "No row has age > 200"),
        (["--headline", "holdout"], "“oot”"),
        (["--date", "channel"], "does not hold dates"),
        (["--no-date", "--period", "week"], "column of dates"),
        (["--group", "income", "--unbinned", "income"], "at most 500"),
        (["--group", "age", "--group", "store", "--group", "channel"], "two columns"),
        (["--group", "age", "--segment-metrics", "auc"], "“roc_auc”"),
    ],
)
def test_invalid_grouping_option_is_rejected(cli, path, options, expected_text):
    assert expected_text in cli.run_expecting_error(path, *options)


@pytest.mark.parametrize("sample_options", [["--no-sample"], []])
def test_cutoff_and_bands_are_invariant_to_filter_and_grouping(cli, path, sample_options):
    def get_thresholds_and_edges(*options):
        report = cli.run_json(path, "--best-for", "recall=80%", *sample_options, *options)
        settings = dict(next(table for table in report["tables"] if table["key"] == "settings")["rows"])
        return {result["threshold"] for result in report["results"]}, settings["Band edges of pd"]

    positive_scores = LOANS.pd[(LOANS.bad == 1) & (TRAIN | bool(sample_options))]
    assert get_thresholds_and_edges()[0] == {
        max(score for score in positive_scores if (positive_scores >= score).mean() >= 0.8)
    }
    for options in (["--group", "age"], ["--where", "age>60"], ["--period", "week"], ["--where", "day=2025-06"]):
        assert get_thresholds_and_edges(*options) == get_thresholds_and_edges()


def test_filter_also_applies_to_reference(cli, path):
    results = index_by_group(
        cli.run_json(path, "--bands", "0.2,0.4", "--where", "channel=web", "--where", "day>=2025-05")
    )
    web = CHANNEL == "web"
    assert get_metric_value(results["oot"], "psi") == compute_expected_psi(TRAIN & web, OOT & web)
    assert get_metric_value(results["2025-06"], "psi") == compute_expected_psi(
        TRAIN & web, LOANS.day.str.startswith("2025-06") & web
    )


def test_first_period_is_default_reference_and_segments_have_no_psi(cli, path):
    results = index_by_group(
        cli.run_json(path, "--no-sample", "--bands", "0.2,0.4", "--period", "quarter", "--group", "channel")
    )
    assert get_metric_value(results["2025Q2"], "psi") == compute_expected_psi(
        LOANS.day < "2025-04", LOANS.day >= "2025-04"
    )
    assert [name for name, result in results.items() if "psi" in result["metrics"]] == ["2025Q2"]


def test_a_named_segment_is_the_reference(cli, path):
    results = index_by_group(cli.run_json(path, "--bands", "0.2,0.4", "--group", "channel", "--baseline", "web"))
    assert get_metric_value(results["(blank)"], "psi") == compute_expected_psi(CHANNEL == "web", CHANNEL == "")


def test_numbers_are_binned_and_codes_are_not_unless_switched(cli, path):
    def evaluate_segments(*options):
        return index_by_group(cli.run_json(path, "--no-sample", "--no-date", "--group", *options))

    ages = evaluate_segments("age")
    assert (len(ages), get_metric_value(ages["(blank)"])) == (12, compute_expected_auc(LOANS.age.isna()))
    low, high = map(float, list(ages)[3].strip("[)").split(","))
    assert get_metric_value(list(ages.values())[3]) == compute_expected_auc((LOANS.age >= low) & (LOANS.age < high))
    assert list(evaluate_segments("store"))[1:] == [str(store) for store in range(101, 131)]
    assert len(evaluate_segments("store", "--binned", "store")) == 11
    assert len(evaluate_segments("age", "--unbinned", "age")) == 2 + LOANS.age.nunique()


@pytest.mark.parametrize(
    "columns", [("age",), ("income",), ("channel", "sample"), ("day", "age"), ("store", "channel")]
)
def test_a_segment_has_the_rows_that_its_conditions_select(path, columns):
    """A split finds all its groups in one pass, while a click on one selects it again by its conditions."""
    evaluator = run_analysis(AnalysisConfig(Inputs(Source(str(path)))), Progress()).evaluator.replace_config(
        slicing=GroupingConfig(segments=columns)
    )
    groups, empty_cache = (
        evaluator.grouping.get_segments(evaluator.grouping.overall_group),
        subset_cache.SubsetCache(evaluator.dataset),
    )
    assert sorted(np.concatenate([group.subset.row_selection for group in groups])) == list(range(len(LOANS)))
    for group in groups:
        assert (
            group.subset.row_selection.tolist()
            == empty_cache.get_subset(group.subset.row_filter).row_selection.tolist()
        ), group.name


def test_subsets_of_old_filters_are_evicted(path, monkeypatch):
    monkeypatch.setattr(subset_cache, "_MIN_CAPACITY_ROWS", 10_000)
    evaluator, sweeps = run_analysis(AnalysisConfig(Inputs(Source(str(path)))), Progress()).evaluator, []
    gc.disable()
    try:
        for age in range(20, 60):
            evaluator = evaluator.replace_config(slicing=GroupingConfig(where=(Condition("age", ">", (str(age),)),)))
            sweeps.append(weakref.ref(evaluator.subset.get_sweep("pd")))
        assert 1 <= sum(sweep() is not None for sweep in sweeps) <= 3
    finally:
        gc.enable()


def test_rejected_applicants_count_in_the_approval_rate_and_in_its_rule(cli, tmp_path):
    rows = "".join(f"{'' if index >= 7 else index % 2},0.{index}5\n" for index in range(10))
    (path := tmp_path / "applicants.csv").write_text(f"bad,pd\n{rows}")
    (result,) = cli.run_json(path, "--best-for", "approval_rate=60%")["results"]
    assert (
        result["threshold"],
        get_metric_value(result, "approval_rate"),
        get_metric_value(result, "flagged_rate"),
    ) == (0.65, 0.6, 0.4)
    assert get_metric_value(result, "approved_bad_rate") == 0.5
