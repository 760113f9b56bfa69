"""Helpers shared by the fuzz tests. FUZZ=20 multiplies the number of cases by 20."""

import json
import os

import pytest

from core.cli.evaluate import run_command
from gui.painting.documents import render_file

FUZZ_MULTIPLIER = int(os.environ.get("FUZZ", "1"))
EDGE_CASE_CELLS = (
    *(
        "",
        " ",
        "0",
        "1",
        "2",
        "-1",
        "0.5",
        "1e308",
        "-1e308",
        "1e299",
        "-1e299",
        "1e-320",
        "5e-324",
        "inf",
        "-inf",
        "nan",
    ),
    *(
        "1e999",
        "9" * 400,
        "1,234",
        "1.234,5",
        "12%",
        "1e5%",
        "%",
        "(3)",
        "¥5",
        "０．５",
        "²",
        "٣",
        "-",
        "+",
        ".",
        "1.2.3",
    ),
    *('"', '""', 'a"b', "=1+1", "<b>", "{0}", "\\", "\0", "\x1a", "\r", "\u2028", "\ufeff", "是", "否", "TRUE", "None"),
    *("Total", "合计", "2026-02-30", "2026-01", "01/02/2026", "20260101", "[0.1]", "y", "score", "good", "bad"),
)
EDGE_CASE_JSON_VALUES = (
    None,
    True,
    -1,
    0,
    0.5,
    2,
    10**30,
    1e308,
    -1e308,
    5e-324,
    "",
    "x",
    "\0",
    "bad",
    "pd",
    [],
    [1e308],
    {},
    [[]],
)


def assert_result_or_error(capsys, *arguments):
    """Run `evaluate` and assert a one-line error with exit code 2, or valid JSON whose row counts add up."""
    try:
        exit_code = run_command([*map(str, arguments), "--format", "json"], render_file)
    except SystemExit as system_exit:
        exit_code = system_exit.code
    captured = capsys.readouterr()
    if exit_code:
        assert (exit_code, captured.out, captured.err.count("\n")) == (2, "", 1)
    else:
        row_counts = json.loads(captured.out, parse_constant=pytest.fail)["rows"]
        assert row_counts["used"] + sum(excluded["count"] for excluded in row_counts["excluded"]) == row_counts["read"]


def _iter_json_entries(tree):
    """Yield (container, key) for every value in the JSON `tree`, recursively."""
    for key in list(tree) if isinstance(tree, dict) else range(len(tree)):
        yield tree, key
        if isinstance(tree[key], dict | list):
            yield from _iter_json_entries(tree[key])


def mutate_json(rng, document):
    """Replace up to four random values of `document` in place with edge cases, numbers with numbers; return it."""
    for container, key in rng.sample(list(_iter_json_entries(document)), rng.choice([1, 1, 2, 4])):
        candidates = [
            value
            for value in EDGE_CASE_JSON_VALUES
            if isinstance(value, int | float) == isinstance(container[key], int | float)
        ]
        container[key] = rng.choice(candidates)
    return document
