"""Worked examples of the JSON report and of exported rows."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from core.analysis.performance.row_listing import ListingFilter
from core.base.concurrency import Progress
from core.export.rows.file_rows import FileRows
from core.export.rows.listing import RowListing
from tests.core.views import synthetic
from tests.core.views.helpers import analyze_frame, to_approx
from tests.core.views.synthetic import TEN_LOANS, UNWEIGHTED, auc, make_portfolio, parametrize_variants, select_labeled

LOANS = make_portfolio()


def write_cli_arguments(directory, frame, options):
    """Write `frame` as a CSV file, and return its path followed by the split `options`."""
    frame.to_csv(path := directory / "data.csv", index=False)
    return path, *options.split()


@parametrize_variants
def test_json_has_each_model_in_each_group(cli, tmp_path, variant):
    options = f"{variant.build_options()} --period year --group region --where channel=app"
    report = cli.run_json(*write_cli_arguments(tmp_path, variant.to_input_frame(LOANS), options))
    assert (report["headline"], report["baseline"]) == ("oot", "train")
    assert (report["rows"]["read"], report["rows"]["used"]) == (1800, len(select_labeled(LOANS)))
    groups = [None, "train", "test", "oot", "2024", "east", "north", "west"]
    assert [(result["model"], result["group"]) for result in report["results"]] == [
        (m, g) for m in "ab" for g in groups
    ]
    for result in report["results"]:
        rows, model = variant.to_reference_frame(LOANS).assign(date="2024"), result["model"]
        for name, value in result["slice"].items():
            rows = rows[rows[name] == value]
        assert result["slice"]["channel"] == "app"
        assert (result["rows"], result["threshold"]) == (len(rows), variant.to_score(0.5))
        assert (result["positive"], result["low_is_positive"]) == ("1", variant.points)
        assert result["metrics"]["roc_auc"]["value"] == pytest.approx(auc(rows, model))
        counts = (
            select_labeled(rows)
            .groupby(["y", select_labeled(rows)[model] >= 0.5])
            .w.sum()
            .unstack()
            .to_numpy()
            .tolist()
        )
        assert result["confusion"] == {"labels": ["0", "1"], "counts": counts}


def test_json_has_intervals_comparisons_and_tables(cli, tmp_path):
    rows = UNWEIGHTED.to_reference_frame(select_labeled(LOANS).head(300))[["y", "a", "b", "w"]]
    report = cli.run_json(
        *write_cli_arguments(tmp_path, UNWEIGHTED.to_input_frame(rows), UNWEIGHTED.build_options(edges=(0.5,)))
    )
    metric_value = report["results"][0]["metrics"]["roc_auc"]
    assert [metric_value["low"], metric_value["high"]] == to_approx(synthetic.compute_auc_interval(rows))
    difference, sides = (
        auc(rows) - auc(rows, "b"),
        zip(*(synthetic.compute_placements(rows, model) for model in "ab"), strict=True),
    )
    standard_error = sum((a - b).var(ddof=1) / len(a) for a, b in sides) ** 0.5
    expected = [
        "a",
        "b",
        difference,
        *stats.norm.interval(0.95, difference, standard_error),
        difference / standard_error,
        2 * stats.norm.sf(abs(difference / standard_error)),
    ]
    assert [report["comparisons"][0][key] for key in ("a", "b", "difference", "low", "high", "z", "p")] == to_approx(
        expected
    )
    table = next(table for table in report["tables"] if table["title"] == "Bands · b")
    band = dict(zip(table["columns"], table["rows"][0], strict=True))
    assert [band["Count"], band["Event rate"]] == to_approx([(rows.b >= 0.5).sum(), rows.y[rows.b >= 0.5].mean()])


def test_json_has_the_findings_and_the_differences(cli, tmp_path):
    report = cli.run_json(
        *write_cli_arguments(
            tmp_path, UNWEIGHTED.to_input_frame(LOANS.drop(columns="date")), UNWEIGHTED.build_options()
        )
    )
    train, rows = (UNWEIGHTED.to_reference_frame(LOANS[LOANS["sample"] == name]) for name in ("train", "oot"))
    fields = "kind", "alarm", "model", "against", "metric", "slice"
    finding_rows = [
        [*map(finding.get, fields), *list(finding["figures"].values())[:2]] for finding in report["findings"]
    ]
    assert (
        to_approx(["better", False, "b", "a", "roc_auc", {"sample": "oot"}, auc(rows, "b"), auc(rows)]) in finding_rows
    )
    assert to_approx(["worse", True, "a", "train", "roc_auc", {"sample": "oot"}, auc(rows), auc(train)]) in finding_rows
    entry = next(entry for entry in report["differences"] if (entry["group"], entry["metric"]) == ("oot", "roc_auc"))
    assert [entry["a"], entry["b"], entry["difference"]] == to_approx(["a", "b", auc(rows) - auc(rows, "b")])
    assert entry["low"] < entry["difference"] < entry["high"]


def test_json_has_the_mean_and_the_deviation_over_folds(cli, tmp_path):
    rows = UNWEIGHTED.to_reference_frame(LOANS.head(300))[["y", "a", "w"]].assign(fold=[1, 2, 3] * 100)
    report = cli.run_json(*write_cli_arguments(tmp_path, rows.drop(columns="w"), "--truth y --score a --fold fold"))
    areas = [auc(fold_rows) for _fold, fold_rows in rows.groupby("fold")]
    fold_summary = next(entry for entry in report["folds"] if entry["metric"] == "roc_auc")
    assert [fold_summary["mean"], fold_summary["sd"]] == to_approx([np.mean(areas), np.std(areas, ddof=1)])


@parametrize_variants
@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_each_row_that_passes_the_filter_gets_its_decision(cli, tmp_path, variant, suffix):
    loans = TEN_LOANS.astype({"y": "Int64"}).assign(shop=list("qqqpqqqqpq"))
    loans.loc[1, "y"] = None
    path = tmp_path / f"rows{suffix}"
    cli.run_text(
        *write_cli_arguments(tmp_path, variant.to_input_frame(loans), f"{variant.build_options(0.6)} --where shop=q"),
        "--rows-out",
        path,
    )
    exported = pd.read_csv(path) if suffix == ".csv" else pd.read_excel(path)
    assert exported.columns[1] == (
        "Decision (Predict y = 1 if a ≤ 560)" if variant.points else "Decision (Predict y = 1 if a ≥ 0.6)"
    )
    assert exported.Line.tolist() == [2, 3, 4, 6, 7, 8, 9, 11]
    assert exported.iloc[:, 1].tolist() == [1, 1, 1, 1, 0, 0, 0, 0]
    assert exported.Result.tolist() == ["TP", "left out", "FP", "FP", "TN", "FN", "TN", "TN"]
    assert exported.a.tolist() == variant.to_score(loans.a[loans.shop == "q"]).tolist()


def list_first_rows(analysis, row_query, sort_spec=None):
    """Return the first three cells of each of the first ten listed rows."""
    listing = RowListing.build(FileRows(analysis.load_result, Progress()), analysis.evaluator, row_query, sort_spec)
    return [row[:3] for row in listing.get_rows(0, 10)]


@parametrize_variants
def test_largest_errors_are_listed_first(tmp_path, variant):
    loans = TEN_LOANS.assign(a=TEN_LOANS.a.replace(0.3, 0.35))
    analysis = analyze_frame(tmp_path, variant.to_input_frame(loans), variant.build_options())
    assert list_first_rows(analysis, ListingFilter("errors")) == [("4", "1", "FP"), ("8", "0", "FN"), ("6", "1", "FP")]
    assert [row[0] for row in list_first_rows(analysis, ListingFilter("cell", 1, 1), (5, False))] == ["3", "5", "2"][
        :: -1 if variant.points else 1
    ]


def test_amounts_are_listed_by_the_size_of_their_error(tmp_path):
    rows = pd.DataFrame({"y": [1.0, 20, 30, 40], "a": [1.1, 15, 33, 42]})
    analysis = analyze_frame(tmp_path, rows, "--task regression --truth y --score a --tolerance 2")
    expected = [("3", "-5", "outside"), ("4", "3", "outside"), ("5", "2", "within"), ("2", "0.1", "within")]
    assert list_first_rows(analysis, ListingFilter("all")) == expected
    assert [row[1] for row in list_first_rows(analysis, ListingFilter("all"), (1, True))] == ["3", "2", "0.1", "-5"]
