"""The Variables tab, checked against hand calculations and pandas."""

import numpy as np
import openpyxl
import pandas as pd
import pytest

from core.analysis.diagnostics import feature_summary
from core.data.variables.selection import detect_variable_types
from core.views.diagnostics import summaries
from core.views.pages import get_pages
from tests.core.views.helpers import (
    analyze_with_frozen_reference,
    build_evaluator,
    compute_series_points,
    find_chart,
    find_table,
    get_bar_heights,
    get_column_values,
    get_row_values,
    to_approx,
)
from tests.loans import compute_psi_from_counts

OPTIONS = "--truth y --score p --variables"
EDGES = [30, 50]
BINS = ["< 30", "[30, 50)", "≥ 50", "-999", "(blank)"]


def generate_applicants(seed=0, row_count=6000):
    """Generate three months. In the last, applicants are older and their age is blank more often."""
    rng = np.random.default_rng(seed)
    month = np.repeat(["2025-01", "2025-02", "2025-03"], row_count // 3)
    is_late = month == "2025-03"
    age = rng.integers(20, 60, row_count) + 15.0 * is_late
    p = (0.5 - age / 200 + rng.uniform(-0.1, 0.1, row_count)).round(4)
    age[rng.random(row_count) < 0.03] = -999
    age[rng.random(row_count) < 0.05 + 0.05 * is_late] = np.nan
    columns = {
        "y": (rng.random(row_count) < p) * 1,
        "p": p,
        "month": month,
        "sample": np.where(is_late, "oot", "train"),
    }
    return pd.DataFrame(columns | {"age": age, "job": rng.choice(["clerk", "nurse", "pilot"], row_count)})


def bin_ages(frame):
    ranges = pd.cut(frame.age, [0, *EDGES, 200], right=False, labels=BINS[:3]).cat.add_categories(BINS[3:])
    return ranges.mask(frame.age == -999, "-999").fillna("(blank)")


def count_age_bins(frame):
    return bin_ages(frame).value_counts(sort=False).to_numpy()


def compute_age_iv(frame):
    return compute_psi_from_counts(count_age_bins(frame[frame.y == 1]), count_age_bins(frame[frame.y == 0]))


FRAME = generate_applicants()
TRAIN, OOT = FRAME[FRAME["sample"] == "train"], FRAME[FRAME["sample"] == "oot"]
MONTHS = [rows for _month, rows in FRAME.groupby("month")]


@pytest.fixture(scope="module")
def evaluator(tmp_path_factory):
    options = f"{OPTIONS} --period month --variable age --variable-edges age=30,50"
    return build_evaluator(tmp_path_factory.mktemp("variables"), FRAME, options)


def compute_smoothed_psi(reference_counts, current_counts):
    """Return the PSI with an empty bin counted as 0.5, because nobody in the last month is under 30."""
    shares = [
        np.where(bin_counts > 0, bin_counts, 0.5) / bin_counts.sum()
        for bin_counts in (reference_counts, current_counts)
    ]
    return float(((shares[1] - shares[0]) * np.log(shares[1] / shares[0])).sum())


def test_woe_and_iv_by_hand(tmp_path):
    # Owners: 1 of the 4 positives and 4 of the 6 negatives. Tenants: 3 and 2.
    frame = pd.DataFrame({"y": [1, 0, 0, 0, 0, 1, 1, 1, 0, 0], "p": np.arange(1, 11) / 20})
    evaluator = build_evaluator(tmp_path, frame.assign(home=["own"] * 5 + ["rent"] * 5), OPTIONS)
    owner_woe, tenant_woe = np.log((4 / 6) / (1 / 4)), np.log((2 / 6) / (3 / 4))
    assert get_row_values(find_table(evaluator, "bins")) == to_approx(
        [["1", "own", 5, 0.5, 1, 0.2, 0.15, owner_woe], ["2", "rent", 5, 0.5, 3, 0.6, 0.4, tenant_woe]]
    )
    assert get_row_values(find_table(evaluator, "variables")) == to_approx(
        [["home", 0, (4 / 6 - 1 / 4) * owner_woe + (2 / 6 - 3 / 4) * tenant_woe]]
    )


def test_the_list_has_missing_rate_iv_psi_and_the_worst_period(evaluator):
    table, shift = find_table(evaluator, "variables"), compute_smoothed_psi(count_age_bins(TRAIN), count_age_bins(OOT))
    filled = OOT.assign(bin=bin_ages(OOT)).groupby("bin", observed=True).y
    expected_iv = compute_psi_from_counts(filled.sum(), filled.size() - filled.sum())
    missing = (OOT.age.isna() | (OOT.age == -999)).mean()
    assert get_row_values(table)[0] == to_approx(["age", missing, expected_iv, shift, shift, "2025-03"])
    jobs = [rows.job.value_counts().sort_index() for rows in (TRAIN, OOT)]
    assert get_column_values(table, "PSI")[1] == pytest.approx(compute_psi_from_counts(*jobs))
    assert table.warning_rows == {0}
    assert summaries.summarize_variables(evaluator)[0] == (
        f"“age” has shifted markedly from “train”: PSI is {shift:.2f} in “oot”."
    )


def test_blanks_and_special_values_have_bins_of_their_own(evaluator):
    table, by_bin = find_table(evaluator, "bins"), OOT.groupby(bin_ages(OOT), observed=True)
    assert get_column_values(table, "Bin") == BINS
    assert get_column_values(table, "Share") == to_approx(list(count_age_bins(OOT) / len(OOT)))
    assert get_column_values(table, "Event rate")[1:] == to_approx(list(by_bin.y.mean()))
    assert get_column_values(table, "Predicted rate")[1:] == to_approx(list(by_bin.p.mean()))
    assert list(compute_series_points(find_chart(evaluator, "bin_outcomes"))["Event rate"].y) == to_approx(
        list(by_bin.y.mean())[:2]
    )
    shares = compute_series_points(find_chart(evaluator, "bin_rows"))
    assert list(get_bar_heights(shares["train"]).values()) == to_approx(list(count_age_bins(TRAIN) / len(TRAIN)))


def test_unlabeled_rows_count_only_in_share(tmp_path):
    frame = pd.DataFrame({"y": [1, 0, None, 0, 1, 1, None, None], "p": np.arange(1, 9) / 10, "home": [*"aaaabbbb"]})
    table = find_table(build_evaluator(tmp_path, frame, OPTIONS), "bins")
    assert [row[2:7] for row in get_row_values(table)] == to_approx([[4, 0.5, 3, 1, 1 / 3], [4, 0.5, 2, 2, 1]])


def test_bin_filter_selects_its_rows(evaluator):
    subset_cache = evaluator.grouping.subset_cache
    sizes = [
        subset_cache.get_subset(link.levels["age"].row_filter).row_count
        for link in find_table(evaluator, "bins").row_links
    ]
    assert sizes == list(count_age_bins(FRAME))


def test_bin_shares_missing_rate_and_psi_by_period(evaluator):
    shares = [[frame.month.iloc[0], *count_age_bins(frame) / len(frame)] for frame in MONTHS]
    assert get_row_values(find_table(evaluator, "bin_shares")) == to_approx(shares)
    assert list(compute_series_points(find_chart(evaluator, "variable_missing"))["age"].y) == to_approx(
        [sum(row[4:]) for row in shares]
    )
    shifts = [compute_smoothed_psi(count_age_bins(TRAIN), count_age_bins(frame)) for frame in MONTHS]
    assert list(compute_series_points(find_chart(evaluator, "variable_psi"))["age"].y) == to_approx(shifts)


def test_reversed_bin_order_is_marked(tmp_path):
    rates = {("train", "a"): 10, ("train", "b"): 30, ("test", "a"): 12, ("test", "b"): 28}
    rates |= {("oot", "a"): 30, ("oot", "b"): 10}
    rows = [(sample, job, int(row < events)) for (sample, job), events in rates.items() for row in range(100)]
    frame = pd.DataFrame(rows, columns=["sample", "job", "y"]).assign(p=np.linspace(0.1, 0.3, 600))
    table = find_table(build_evaluator(tmp_path, frame, OPTIONS), "bin_order")
    assert get_row_values(table)[:2] == to_approx([["a", 0.1, 0.12, 0.3], ["b", 0.3, 0.28, 0.1]])
    assert table.notes == ["The order of “train” holds in: “test”.", "The marked bins clearly change places in: “oot”."]


def test_weights_count_as_repeated_rows(tmp_path):
    frame = TRAIN.drop(columns=["sample", "month"]).assign(w=np.arange(len(TRAIN)) % 3 + 1)
    evaluator = build_evaluator(tmp_path, frame, f"{OPTIONS} --weight w --variable-edges age=30,50")
    assert get_column_values(find_table(evaluator, "variables"), "IV")[0] == pytest.approx(
        compute_age_iv(frame.loc[frame.index.repeat(frame.w)])
    )


def test_frozen_bins_are_kept_and_drift_needs_no_outcomes(tmp_path):
    old, new = (rows.drop(columns=["sample", "month"]) for rows in (TRAIN, OOT))
    options = f"{OPTIONS} --variable-edges age=30,50"
    evaluator = analyze_with_frozen_reference(tmp_path, old, options, new.drop(columns="y"), "--variables").evaluator
    table = find_table(evaluator, "variables")
    assert table.headings == ["Variable", "Missing", "PSI"]
    assert get_column_values(table, "PSI")[0] == pytest.approx(
        compute_smoothed_psi(count_age_bins(TRAIN), count_age_bins(OOT))
    )
    assert get_column_values(find_table(evaluator, "bins"), "Bin") == BINS


def test_frozen_edges_cannot_be_edited(cli, tmp_path):
    TRAIN.to_csv(path := tmp_path / "a.csv", index=False)
    cli.run_text(path, "--save-analysis", analysis_path := tmp_path / "a.scorelens")
    assert "“age” are frozen" in cli.run_expecting_error(
        path, "--analysis", analysis_path, "--variable-edges", "age=40"
    )
    assert "job" in cli.run_expecting_error(path, "--variable-edges", "job=40")


def test_text_keeps_its_twenty_commonest_values(tmp_path):
    towns = [f"t{number}" for number in range(25) for _row in range(40 - number)]
    frame = pd.DataFrame({"town": towns}).assign(y=lambda f: f.index % 2, p=lambda f: f.index / 1000)
    table = find_table(build_evaluator(tmp_path, frame, OPTIONS), "bins")
    assert get_column_values(table, "Bin") == [*(f"t{number}" for number in range(20)), "(other)"]
    assert get_column_values(table, "Count")[-1] == 20 + 19 + 18 + 17 + 16


def test_leaking_column_is_reported(tmp_path):
    calls = np.where(np.random.default_rng(1).random(len(FRAME)) < 0.9, FRAME.y, 0) * 3
    evaluator = build_evaluator(tmp_path, FRAME.assign(calls=calls), f"{OPTIONS} --weak-spots")
    assert summaries.summarize_variables(evaluator)[0].startswith(
        "“calls” alone tells the outcome better than the model does"
    )
    assert find_table(evaluator, "weak_spots") is None


def test_ids_dates_and_model_outputs_are_not_variables(tmp_path):
    row_indices = np.arange(len(FRAME))
    extra_columns = {
        "loan_id": row_indices,
        "customer_id": row_indices // 12,
        "contract_id": [f"C{row // 6}" for row in row_indices],
    }
    extra_columns |= {
        "remark": [f"note {row}" for row in row_indices],
        "risk_grade": "A",
        "pd_old": FRAME.p / 2,
        "F_y": FRAME.y,
    }
    extra_columns |= {"store_id": row_indices % 40, "bureau_score": 500 + row_indices % 300}
    evaluator = build_evaluator(tmp_path, FRAME.assign(**extra_columns), OPTIONS)
    assert [summary.name for summary in feature_summary.summarize_variables(evaluator)] == [
        "age",
        "job",
        "store_id",
        "bureau_score",
    ]


def test_variables_that_are_blank_in_first_rows(tmp_path):
    is_late, row_indices = FRAME["sample"] == "oot", FRAME.index
    late_columns = {
        "visits": row_indices % 50,
        "tier": np.where(row_indices % 4, "gold", "iron"),
        "remark": [f"R{row}" for row in row_indices],
    }
    frame = FRAME.assign(**{name: pd.Series(cells).where(is_late) for name, cells in late_columns.items()})
    evaluator = build_evaluator(tmp_path, frame, f"{OPTIONS} --variable-edges visits=10")
    tables = {name: find_table(evaluator.replace_config(variable=name), "bins") for name in ("visits", "tier")}
    assert [row[1:3] for row in get_row_values(tables["tier"])] == [["gold", 1500], ["iron", 500], ["(blank)", 0]]
    assert "remark" not in detect_variable_types(evaluator.dataset.column_index)
    assert (
        evaluator.grouping.subset_cache.get_subset(tables["visits"].row_links[0].levels["visits"].row_filter).row_count
        == 400
    )


def test_two_columns_show_nothing_new(tmp_path):
    evaluator = build_evaluator(tmp_path, FRAME[["y", "p"]], f"{OPTIONS} --weak-spots")
    assert [page.key for page in get_pages(evaluator)] == ["overview", "cutoff", "calibration"]
    assert summaries.summarize_diagnostics(evaluator) == []


def test_streamed_table_gives_same_counts(tmp_path, monkeypatch):
    monkeypatch.setattr("core.data.variables.encoder._MAX_IN_MEMORY_CELLS", 100)
    monkeypatch.setattr("core.data.variables.encoder._MIN_SAMPLED_ROWS", 1000)
    evaluator = build_evaluator(tmp_path, FRAME, f"{OPTIONS} --variable-edges age=30,50")
    assert get_column_values(find_table(evaluator, "bins"), "Count") == list(count_age_bins(OOT))


def test_the_workbook_has_the_bins_of_every_variable(cli, tmp_path):
    FRAME.to_csv(path := tmp_path / "a.csv", index=False)
    cli.run_text(path, "--variable-edges", "age=30,50", "--out", workbook_path := tmp_path / "a.xlsx")
    rows = [row[:3] for sheet in openpyxl.load_workbook(workbook_path) for row in sheet.values]
    expected = [("age", *pair) for pair in zip(BINS, count_age_bins(OOT), strict=True)]
    expected += [("job", *pair) for pair in OOT.job.value_counts().items()]
    assert set(expected) <= set(rows)
