"""Time each task, format, tab and export, on the command line and in the window, at three sizes."""

import os
import tempfile

from tests.benchmarks import data
from tests.benchmarks.common import MILLION, generate_loans
from tests.benchmarks.data import get_or_create_file
from tests.benchmarks.processes import build_evaluate_command, measure_command, measure_in_window

ROW_COUNTS = [int(size) for size in os.environ.get("ROWS", "").split()] or [10_000, MILLION, 10 * MILLION]
# Each case is (name, generator, file format, options, tabs to open).
FILE_CASES = (
    ("Scores, CSV", generate_loans, "csv", (), ()),
    ("Text labels", data.generate_text_labels, "csv", (), ()),
    ("Integer scores", data.generate_integer_scores, "csv", (), ()),
    ("Sorted input", data.generate_sorted_loans, "csv", (), ()),
    ("0.1% positives", data.generate_rare_positives, "csv", (), ()),
    ("Weights", data.generate_weighted_loans, "csv", ("--weight", "weight"), ()),
    ("203 columns, up to 1M rows", data.generate_wide_table, "csv", (), ()),
    ("GBK, percent signs", data.generate_chinese_percentages, "gbk.csv", (), ()),
    ("Outcomes in a second file", data.generate_scores_only, "csv", ("--truth-file", data.generate_outcomes_only), ()),
    ("Two labels", data.generate_labels, "csv", (), ()),
    ("300 labels", data.generate_many_labels, "csv", (), ()),
    ("Five class probabilities", data.generate_class_probabilities, "csv", (), ("curves",)),
    ("Regression", data.generate_regression, "csv", (), ()),
    ("Gzip", generate_loans, "csv.gz", (), ()),
    ("Parquet", generate_loans, "parquet", (), ()),
    ("24 Parquet parts", generate_loans, "parts", (), ()),
    ("Feather", generate_loans, "feather", (), ()),
    ("JSON Lines", generate_loans, "jsonl", (), ()),
    ("Excel, up to its limit", generate_loans, "xlsx", (), ()),
    ("SPSS", generate_loans, "sav", (), ()),
    ("Stata", generate_loans, "dta", (), ()),
    ("SAS transport", generate_loans, "xpt", (), ()),
)
# Run in this order in one window. Each value is the equivalent command-line options, or None if there are none.
STEPS = {
    **dict.fromkeys(("best cutoff", "cutoff", "calibration", "compare")),
    "segments": ("--weak-spots",),
    "stability": None,
    "variables": ("--variables",),
    **dict.fromkeys(("rows", "sort rows", "overview")),
    **{suffix: ("--out", f"{{directory}}/report.{suffix}") for suffix in ("pdf", "docx", "html", "xlsx", "png", "svg")},
    "every row": ("--rows-out", "{directory}/rows.csv"),
    "every row to Excel": ("--rows-out", "{directory}/rows.xlsx"),
    "analysis": ("--save-analysis", "{directory}/saved.scorelens"),
    **dict.fromkeys(("screenshot", "copy summary", "reverse", "narrow", "dark", "preview", "help", "chinese")),
}
# These are timed on the command line only.
COMMAND_ONLY_STEPS = {
    "JSON": ("--format", "json"),
    "slide": ("--slide", "{directory}/slide.png"),
    "figure": ("--figure", "roc={directory}/roc.tif"),
}


def _print_row(name, command_costs, window_costs):
    def format_cost(cost):
        return f"{cost.seconds:.2f} ({cost.megabytes:,.0f})" if cost else ""

    max_stall_ms = max(cost.max_stall_ms for cost in window_costs if cost) if any(window_costs) else None
    print(
        f"| {name} | {' | '.join(map(format_cost, (*command_costs, *window_costs)))} | "
        f"{'' if max_stall_ms is None else round(max_stall_ms)} |",
        flush=True,
    )


def _print_header():
    column_titles = [f"{interface}, {row_count:,}" for interface in ("Command", "Window") for row_count in ROW_COUNTS]
    print(f"| Seconds (peak MB) | {' | '.join(column_titles)} | Stall, ms |\n|---|{'--:|' * (len(column_titles) + 1)}")


def benchmark_files():
    _print_header()
    for name, generator, file_format, options, tabs in FILE_CASES:
        if os.environ.get("ONLY", "") not in name:
            continue
        command_costs, window_costs = [], []
        for size in ROW_COUNTS:
            row_count = min(
                size,
                data.MAX_EXCEL_ROWS
                if file_format == "xlsx"
                else MILLION
                if generator is data.generate_wide_table
                else size,
            )
            path, resolved_options = (
                get_or_create_file(generator, row_count, file_format),
                [get_or_create_file(option, row_count) if callable(option) else option for option in options],
            )
            command_costs.append(measure_command(build_evaluate_command(path, *resolved_options), 2))
            window_costs.append(measure_in_window(path, resolved_options, tabs))
        _print_row(name, command_costs, [costs["open"] for costs in window_costs])
        for tab in tabs:
            _print_row(f"… {tab}", [None] * len(ROW_COUNTS), [costs[tab] for costs in window_costs])


def benchmark_steps():
    _print_header()
    paths = [get_or_create_file(data.generate_lending_table, row_count) for row_count in ROW_COUNTS]
    steps_by_size = [
        [step for step in STEPS if row_count <= data.MAX_EXCEL_ROWS or "Excel" not in step] for row_count in ROW_COUNTS
    ]
    window_costs = [
        measure_in_window(path, (), step_names) for path, step_names in zip(paths, steps_by_size, strict=True)
    ]
    with tempfile.TemporaryDirectory() as directory:
        for step, options in {"open": (), **STEPS, **COMMAND_ONLY_STEPS}.items():
            arguments = [option.format(directory=directory) for option in options or ()]
            command_costs = [
                measure_command(build_evaluate_command(path, *arguments))
                if options is not None and (step in costs or step in COMMAND_ONLY_STEPS)
                else None
                for path, costs in zip(paths, window_costs, strict=True)
            ]
            _print_row(step, command_costs, [costs.get(step) for costs in window_costs])
