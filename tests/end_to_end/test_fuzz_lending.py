"""Fuzz filters, roles, zones and history on a small portfolio, and mutate the analysis that it saves."""

import json
import random

import numpy as np
import pandas as pd
import pytest

from core.cli.evaluate import run_command
from tests.end_to_end.fuzzing import EDGE_CASE_CELLS, FUZZ_MULTIPLIER, assert_result_or_error, mutate_json

MONTHS = ("2025-01", "2025-02", "2025-03", "2025-04")
COLUMNS = ("sample", "month", "channel", "age", "amount", "grade", "id", "pd", "points", "bad")
LEVELS = ("train", "oot", "all", "app", "2025-02", "2025Q1", "30", "0.2", "B", "1", "", "-999", "1e308", "abc")
NUMBERS = ("0", "0.05", "0.2", "0.5", "1", "600", "-1", "1e300")


def generate_portfolio(seed, row_count, edge_case_rate=0.0):
    """Return a table of loans as strings, with a share `edge_case_rate` of its cells replaced by edge cases."""
    numpy_rng, rng = np.random.default_rng(seed), random.Random(seed)
    risk = numpy_rng.beta(1, 4, row_count).round(3)
    frame = pd.DataFrame(
        {
            "id": numpy_rng.integers(0, rng.choice([row_count // 2 + 1, 10**6]), row_count),
            "sample": numpy_rng.choice(["train", "test", "oot"], row_count),
            "month": numpy_rng.choice(MONTHS[: rng.randint(1, 4)], row_count),
            "channel": numpy_rng.choice(["app", "branch", ""], row_count),
            "age": numpy_rng.choice([-999, *range(18, 70)], row_count),
            "amount": numpy_rng.integers(0, 9000, row_count),
            "grade": np.array(list("ABCD"))[np.digitize(risk, [0.1, 0.2, 0.4])],
            "pd": risk,
            "points": (700 - 300 * risk + numpy_rng.normal(0, 20, row_count)).astype(int),
            "bad": np.where(
                numpy_rng.random(row_count) < rng.choice([0, 0.2]), "", (numpy_rng.random(row_count) < risk) * 1
            ),
        }
    )
    return frame.astype(str).map(lambda cell: rng.choice(EDGE_CASE_CELLS) if rng.random() < edge_case_rate else cell)


def generate_options(rng):
    """Return the command-line arguments of one to four random options."""
    pick_column, pick_level, pick_number = (lambda pool=pool: rng.choice(pool) for pool in (COLUMNS, LEVELS, NUMBERS))
    candidates = [
        *(("--where", f"{pick_column()}{rng.choice(['=', '=', '!=', '<', '>='])}{pick_level()}") for _ in range(2)),
        *(("--group", pick_column()) for _ in range(2)),
        (rng.choice(["--sample", "--date", "--fold", "--cluster", "--weight", "--amount", "--grade"]), pick_column()),
        (rng.choice(["--no-sample", "--no-date", "--no-cluster"]),),
        (rng.choice(["--headline", "--baseline"]), pick_level()),
        ("--period", rng.choice(["day", "month", "quarter", "year"])),
        (rng.choice(["--binned", "--unbinned", "--variable"]), pick_column()),
        ("--variable-edges", f"{pick_column()}={pick_number()},{pick_number()}"),
        ("--bands", f"{pick_number()},{pick_number()}"),
        ("--threshold", pick_number()),
        ("--review-threshold", pick_number()),
        ("--score", "pd", "--threshold", "0.3", "--review-threshold", "0.1", "--amount", "amount"),
        ("--best-for", rng.choice(["ks", "approval_rate=0.7", "bad_rate=0.1", "profit"])),
        ("--margin", pick_number(), "--loss-rate", pick_number()),
        ("--score", rng.choice(["grade", "points", "age"])),
        ("--variables",),
        ("--weak-spots",),
        ("--language", "zh"),
        ("--outline", rng.choice(["short", "validation", "monitoring"])),
    ]
    return [argument for option in rng.sample(candidates, rng.randint(1, 4)) for argument in option]


@pytest.mark.parametrize("seed", range(30 * FUZZ_MULTIPLIER))
def test_random_options_on_consecutive_months(qapp, tmp_path, capsys, seed):
    rng, path, analysis_path = random.Random(seed), tmp_path / "data.csv", tmp_path / "a.scorelens"
    for month_index in range(3):
        frame = generate_portfolio(3 * seed + month_index, rng.choice([3, 40, 400]), rng.choice([0, 0, 0.02]))
        frame.drop(columns=rng.sample(COLUMNS, rng.choice([0, 0, 1]))).to_csv(path, index=False)
        options = ["--analysis", analysis_path] if analysis_path.exists() else []
        options += generate_options(rng) if not options or rng.random() < 0.4 else []
        report_path = tmp_path / f"report.{rng.choice(['html', 'html', 'xlsx'])}"
        assert_result_or_error(
            capsys,
            path,
            *options,
            "--save-analysis",
            analysis_path,
            "--out",
            report_path,
            "--rows-out",
            tmp_path / "rows.csv",
        )
    if analysis_path.exists():
        assert_result_or_error(capsys, analysis_path)


@pytest.fixture(scope="module")
def history_directory(tmp_path_factory):
    """A directory with two months of data, and an analysis in the current format with every section populated."""
    directory = tmp_path_factory.mktemp("history")
    for seed, name in enumerate(("old.csv", "new.csv")):
        generate_portfolio(seed, 400).assign(month=MONTHS[seed]).to_csv(directory / name, index=False)
    analysis_path = str(directory / "a.scorelens")
    options = "--score pd --where channel!=branch --group age --amount amount --variables --threshold 0.3"
    options += " --review-threshold 0.1 --limit psi=0.2,0.3 --author Validation"
    assert run_command([str(directory / "old.csv"), *options.split(), "--save-analysis", analysis_path], None) == 0
    assert (
        run_command([str(directory / "new.csv"), "--analysis", analysis_path, "--save-analysis", analysis_path], None)
        == 0
    )
    return directory


@pytest.mark.parametrize("seed", range(60 * FUZZ_MULTIPLIER))
def test_random_mutation_of_an_analysis_with_history(qapp, history_directory, tmp_path, capsys, seed):
    document = json.loads((history_directory / "a.scorelens").read_bytes())
    assert document["analysis"]["choices"]["models"]["pd"]["history"]
    (path := history_directory / "altered.scorelens").write_text(json.dumps(mutate_json(random.Random(seed), document)))
    capsys.readouterr()
    assert_result_or_error(capsys, path, "--out", tmp_path / "report.html")
    assert_result_or_error(
        capsys, history_directory / "old.csv", "--analysis", path, "--variables", "--save-analysis", path
    )
