"""Grades as a score, against their PD and over time, checked against SciPy and hand counts."""

import random

import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from core.data.build.grades import infer_grade_order
from core.views.phrases import format_zone_rule
from tests.core.views.helpers import (
    build_evaluator,
    compute_series_points,
    find_chart,
    find_table,
    get_column_cells,
    get_column_values,
    get_interval,
    get_row_values,
    to_approx,
)

# Each grade's PD, rows and defaults.
GRADE_SCALE = {"AA": (0.01, 50, 0), "A": (0.02, 100, 6), "BBB": (0.1, 30, 3), "B": (0.3, 20, 8)}


def make_firms(names=None):
    rows = [
        {"grade": (names or {}).get(grade, grade), "pd": pd_, "bad": int(row < defaults)}
        for grade, (pd_, size, defaults) in GRADE_SCALE.items()
        for row in range(size)
    ]
    return pd.DataFrame(rows).sample(frac=1, random_state=0)


def get_auc(output):
    return output["results"][0]["metrics"]["roc_auc"]["value"]


@pytest.fixture
def write_csv(tmp_path):
    def write(frame, name="a.csv"):
        frame.to_csv(tmp_path / name, index=False)
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    "scale",
    [
        "AAA AA+ AA AA- A+ A A- BBB+ BBB BB B CCC CC C SD D",
        "Aaa Aa1 Aa3 A1 A2 Baa1 Baa3 Ba2 B1 Caa1 Ca C",
        "A1 A2 A5 B1 C3 G5",
        "R1 R2 R9 R10",
        "1+ 1 1- 2 10",
        "A级 B级 C级",
        "正常类 关注类 次级类 可疑类 损失类",
        "正常 次级 损失",
        "低风险 中风险 高风险",
        "Low Medium High",
    ],
)
def test_conventional_grade_orders_are_inferred(scale):
    grades = scale.split()
    assert infer_grade_order(random.Random(0).sample(grades, len(grades)), None)[0] == grades


@pytest.mark.parametrize("names", ["M F", "Y N", "north south", "A B HR"])
def test_other_words_have_no_inferred_order(names):
    assert infer_grade_order(names.split(), None) is None


def test_each_grade_against_its_pd(tmp_path):
    evaluator = build_evaluator(tmp_path, make_firms(), "")
    table = find_table(evaluator, "grades")
    assert get_row_values(table) == to_approx(
        [
            [grade, n / 200, n, d, p, d / n, stats.beta.cdf(p, d + 0.5, n - d + 0.5), stats.binom.sf(d - 1, n, p)]
            for grade, (p, n, d) in GRADE_SCALE.items()
        ]
    )
    wilson = [list(stats.binomtest(d, n).proportion_ci(method="wilson")) for _p, n, d in GRADE_SCALE.values()]
    assert list(map(get_interval, get_column_cells(table, "Event rate"))) == to_approx(wilson)
    assert table.warning_rows == {1}
    assert f"is {0.25**2 + 0.5**2 + 0.15**2 + 0.1**2:.3f} over 4 grades" in table.notes[1]
    lines = compute_series_points(find_chart(evaluator, "grade_rates"))
    assert lines["Mean probability"].x.tolist() == to_approx([0.01, 0.02, 0.1, 0.3])
    assert lines["Event rate"].x.tolist() == to_approx([0, 0.06, 0.1, 0.4])


def test_a_table_of_counts_gives_the_same_tests(tmp_path):
    counted = make_firms().groupby(["grade", "pd", "bad"]).size().reset_index(name="n")
    table = find_table(build_evaluator(tmp_path, counted, "--truth bad --score pd --count n --grade grade"), "grades")
    assert get_row_values(table) == to_approx(
        get_row_values(find_table(build_evaluator(tmp_path, make_firms(), ""), "grades"))
    )


def test_grade_unrelated_to_the_model_is_not_a_rating(tmp_path):
    tumours = make_firms().assign(grade=["A", "B", "C", "D"] * 50)
    assert find_table(build_evaluator(tmp_path, tumours, ""), "grades") is None


GRADE_WORDS = {"AA": "platinum", "A": "gold", "BBB": "silver", "B": "bronze"}


@pytest.mark.parametrize(
    ("names", "columns", "options"),
    [
        (None, ["grade", "bad"], ""),
        (GRADE_WORDS, ["grade", "pd", "bad"], "--score grade"),
        ({"AA": "B", "A": "D", "BBB": "A", "B": "C"}, ["grade", "pd", "bad"], "--score grade"),
        (GRADE_WORDS, ["grade", "bad"], "--score grade --grade-order Platinum,gold,silver,bronze,tin"),
    ],
    ids=["custom", "words by PD", "PD before custom", "the user's"],
)
def test_grades_are_a_score(cli, write_csv, names, columns, options):
    frame = make_firms(names)
    assert get_auc(cli.run_json(write_csv(frame[columns]), *options.split())) == pytest.approx(
        roc_auc_score(frame.bad, frame.pd)
    )


def test_an_order_is_never_taken_from_the_outcomes(cli, write_csv):
    path = write_csv(make_firms(GRADE_WORDS)[["grade", "bad"]])
    assert "In which order do the grades of “grade” run?" in cli.run_expecting_error(path, "--score", "grade")
    assert "lacks “bronze”" in cli.run_expecting_error(
        path, "--score", "grade", "--grade-order", "platinum,gold,silver"
    )


def test_unrated_and_invalid_grades_are_counted_separately(cli, write_csv):
    frame = make_firms()[["grade", "bad"]]
    frame.iloc[:3, 0] = ["NR", "", "??"]
    excluded = cli.run_json(write_csv(frame))["rows"]["excluded"]
    assert {entry["reason"]: entry["count"] for entry in excluded} == {"missing score": 2, "score is not a number": 1}


def test_thresholds_zones_and_bands_are_named_by_grades(tmp_path):
    evaluator = build_evaluator(tmp_path, make_firms(), "--score grade --threshold b --review-threshold A")
    assert format_zone_rule(evaluator, "grade") == "Reject if grade = B; review if = A, BBB"
    assert [row[1:3] for row in get_row_values(find_table(evaluator, "zones"))[:3]] == [
        ["AA", 50],
        ["A, BBB", 130],
        ["B", 20],
    ]
    assert get_column_values(find_table(evaluator, "bands"), "Score range") == ["B", "BBB", "A", "AA", "Total"]


def test_a_grade_that_first_appears_next_month_moves_no_frozen_cutoff(cli, write_csv, tmp_path):
    analysis_path = tmp_path / "a.scorelens"
    cli.run_text(write_csv(make_firms()), "--score", "grade", "--threshold", "BBB", "--save-analysis", analysis_path)
    new_data_path = write_csv(
        pd.DataFrame({"grade": ["AAA", "A", "A-", "bbb", "BB", "CCC"], "bad": [0, 0, 0, 1, 1, 1]}), "b.csv"
    )
    output = cli.run_json(new_data_path, "--analysis", analysis_path)
    assert (output["results"][0]["confusion"]["counts"], get_auc(output)) == ([[3, 0], [0, 3]], 1)
    reordered = "--grade-order", "AAA,A,AA,A-,BBB,BB,B,CCC"
    assert "frozen with its grades in another order" in cli.run_expecting_error(
        new_data_path, "--analysis", analysis_path, *reordered
    )


def make_panel():
    """Return panel data in which firm 3 is graded twice in March, 4 leaves, 5 loses its grade, and 6 is new."""
    grades = {
        "2025-01-31": {1: "A", 2: "A", 3: "B", 4: "B", 5: "C"},
        "2025-02-28": {1: "C"},
        "2025-03-31": {1: "A", 2: "B", 3: "A", 5: "NR", 6: "C"},
        "2025-03-02": {3: "C"},
    }
    rows = [(firm, date, grade) for date, grade_by_firm in grades.items() for firm, grade in grade_by_firm.items()]
    frame = pd.DataFrame(rows, columns=["firm_id", "date", "grade"])
    return frame.assign(bad=[0, 1] * 6, sector=["x", "y", "x", "x", "y", *"zzzzzzz"])


def test_migration_between_the_periods_that_share_most_ids(tmp_path):
    table = find_table(build_evaluator(tmp_path, make_panel(), "--score grade"), "migration")
    assert (table.title, table.headings[2:]) == ("Migration from 2025-01 to 2025-03", ["A", "B", "C", "No grade"])
    assert get_row_values(table) == [["A", 2, 0.5, 0.5, "", ""], ["B", 2, 0.5, "", "", 0.5], ["C", 1, "", "", "", 1]]
    assert table.notes[1].startswith("Of the 3 in “firm_id” that have both grades, 33.3% kept theirs, 33.3% got")


def test_migration_of_chosen_periods_and_of_a_filtered_cohort(cli, write_csv):
    def get_transitions(*options):
        transitions = cli.run_json(write_csv(make_panel()), "--score", "grade", *options)["migration"]
        return [(transition["from"], transition["to"], transition["count"]) for transition in transitions]

    assert get_transitions("--migration", "2025-02,2025-03") == [("C", "A", 1)]
    assert get_transitions("--where", "sector=x") == [("A", "A", 1), ("B", "A", 1), ("B", None, 1)]
    assert "no period “2024-01”" in cli.run_expecting_error(
        write_csv(make_panel()), "--score", "grade", "--migration", "2024-01,2025-03"
    )


def test_no_migration_where_no_id_recurs(tmp_path):
    assert (
        find_table(build_evaluator(tmp_path, make_panel().assign(firm_id=range(12)), "--score grade"), "migration")
        is None
    )


def test_concentration_is_the_sum_of_the_squared_shares(cli, write_csv):
    metrics = cli.run_json(write_csv(make_firms()), "--score", "pd", "--grade", "grade")["results"][0]["metrics"]
    assert metrics["herfindahl"]["value"] == pytest.approx(0.25**2 + 0.5**2 + 0.15**2 + 0.1**2)
