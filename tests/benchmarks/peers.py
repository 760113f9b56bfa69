"""Benchmarks of whole processes against peer libraries, and at 100 million rows."""

import os
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from core.analysis.pipeline import run_analysis
from core.base.concurrency import Progress
from core.data.columns.store import ColumnStore
from core.files.table import ColumnType
from core.settings.analysis_config import AnalysisConfig, Inputs, Source
from tests.benchmarks import data
from tests.benchmarks.common import MILLION, generate_loans, generate_scores, measure_min_seconds
from tests.benchmarks.data import get_or_create_file
from tests.benchmarks.processes import build_evaluate_command, measure_command, measure_in_window, measure_interleaved

METRIC_OPTIONS = ("--metrics", "roc_auc,average_precision,precision,recall,f1")
# polars may be installed in a separate environment.
PEERS_PYTHON = os.environ.get("PEERS_PYTHON", sys.executable)
_POLARS_SCRIPT = """import sys, polars as pl, polars_ds
rows = {rows}
print(rows.select(polars_ds.query_binary_metrics("bad", "score_a")).collect())"""
_SCAN_CSV = "pl.scan_csv(sys.argv[1])"
# The fastest option, which corrupts the Chinese text.
_SCAN_LOSSY_CSV = "pl.scan_csv(sys.argv[1], encoding='utf8-lossy')"
_SCAN_RAGGED_CSV = "pl.scan_csv(sys.argv[1], truncate_ragged_lines=True)"
_SCAN_PARQUET = "pl.scan_parquet(sys.argv[1])"
_SCAN_JOINED_CSV = "pl.scan_csv(sys.argv[1]).join(pl.scan_csv(sys.argv[2]), on='id')"
_SCAN_FLOAT32_PARQUET = "pl.scan_parquet(sys.argv[1]).cast({'score_a': pl.Float64})"  # polars-ds accepts only float64.
_PANDAS_SCRIPT = """import sys, pandas as pd, sklearn.metrics as m
t = pd.read_csv(sys.argv[1], usecols=["bad", "score_a"])
print(m.roc_auc_score(t.bad, t.score_a), m.average_precision_score(t.bad, t.score_a))
print(m.precision_recall_fscore_support(t.bad, t.score_a >= 0.5, average="binary"))"""
# Each case is (name, a generator per file, row count, file format, polars scan expression, repeat count).
POLARS_CASES = (
    ("10,000 rows, CSV", [generate_loans], 10_000, "csv", _SCAN_CSV, 10),
    ("1M rows, CSV", [generate_loans], MILLION, "csv", _SCAN_CSV, 10),
    ("10M rows, CSV", [generate_loans], 10 * MILLION, "csv", _SCAN_CSV, 3),
    ("1M rows × 203 columns", [data.generate_wide_table], MILLION, "csv", _SCAN_CSV, 3),
    (
        "1M rows × 203 columns, scores last",
        [data.generate_wide_table_with_scores_last],
        MILLION,
        "quoted.csv",
        _SCAN_CSV,
        3,
    ),
    ("300,000 rows × 203 columns, GBK", [data.generate_wide_chinese_table], 300_000, "gbk.csv", _SCAN_LOSSY_CSV, 3),
    (
        "200,000 rows × 203 columns in 100 Parquet parts",
        [data.generate_wide_table],
        200_000,
        "100.parts",
        _SCAN_PARQUET,
        3,
    ),
    ("1M rows, one in 50,000 with a cell too many", [generate_loans], MILLION, "ragged.csv", _SCAN_RAGGED_CSV, 5),
    ("5M JSON Lines", [generate_loans], 5 * MILLION, "jsonl", "pl.scan_ndjson(sys.argv[1])", 3),
    (
        "5M rows joined to their outcomes",
        [data.generate_scores_only, data.generate_outcomes_only],
        5 * MILLION,
        "csv",
        _SCAN_JOINED_CSV,
        3,
    ),
    (
        "5M rows joined by text ids",
        [data.generate_scores_with_text_ids, data.generate_outcomes_with_text_ids],
        5 * MILLION,
        "csv",
        _SCAN_JOINED_CSV,
        3,
    ),
    ("10M float32 rows, Parquet", [data.generate_float32_scores], 10 * MILLION, "parquet", _SCAN_FLOAT32_PARQUET, 3),
    ("1M rows in 100 Parquet parts", [generate_loans], MILLION, "100.parts", _SCAN_PARQUET, 3),
    ("100,000 rows with notes of several lines", [data.generate_multiline_notes], 100_000, "quoted.csv", _SCAN_CSV, 3),
)


def benchmark_polars():
    """Time from process start to five printed metrics. `$ONLY` selects cases by a substring of their name."""
    print("| File | Scorelens | polars + polars-ds | Speed | Speed by processor time | Memory |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, generators, row_count, file_format, scan_expression, repeat_count in POLARS_CASES:
        if os.environ.get("ONLY", "") not in name:
            continue
        path, *outcome_paths = (get_or_create_file(generator, row_count, file_format) for generator in generators)
        options = [*METRIC_OPTIONS, *(["--truth-file", *outcome_paths] if outcome_paths else [])]
        peer_command = [PEERS_PYTHON, "-c", _POLARS_SCRIPT.format(rows=scan_expression), path, *outcome_paths]
        scorelens_cost, peer_cost = measure_interleaved(
            [build_evaluate_command(path, *options), peer_command], repeat_count
        )
        cpu_ratio = f"{peer_cost.cpu_seconds / scorelens_cost.cpu_seconds:.2f}x" if scorelens_cost.cpu_seconds else ""
        ratios = f"{peer_cost.seconds / scorelens_cost.seconds:.2f}x | {cpu_ratio} | "
        ratios += f"{scorelens_cost.megabytes / peer_cost.megabytes:.2f}x"
        print(f"| {name} | {scorelens_cost} | {peer_cost} | {ratios} |", flush=True)


def benchmark_pandas():
    for row_count in (10_000, MILLION, 10 * MILLION):
        path = get_or_create_file(generate_loans, row_count)
        scorelens_cost, peer_cost = measure_interleaved(
            [build_evaluate_command(path, *METRIC_OPTIONS), [sys.executable, "-c", _PANDAS_SCRIPT, path]], 2
        )
        print(
            f"{row_count:,} rows: {scorelens_cost}; pandas + scikit-learn {peer_cost} "
            f"({peer_cost.seconds / scorelens_cost.seconds:.1f}x)"
        )
        launch_cost = min(measure_in_window(path, steps=["at once"])["launch"] for _ in range(3))
        print(f"  From the launch to a finished first screen: {launch_cost}", flush=True)


def generate_two_columns(row_count):
    truth, scores = generate_scores(row_count)
    return pa.table({"bad": truth.astype(np.int8), "score": scores})


def benchmark_hundred_million():
    paths = [
        get_or_create_file(generate_two_columns, row_count, "parquet") for row_count in (10 * MILLION, 100 * MILLION)
    ]
    for name, measure in (
        ("Command line", lambda path: measure_command(build_evaluate_command(path), 2)),
        ("Window", lambda path: min(measure_in_window(path)["open"] for _ in range(2))),
    ):
        small_cost, large_cost = map(measure, paths)
        print(
            f"{name}: 10M rows {small_cost}; 100M rows {large_cost} ({large_cost.seconds / small_cost.seconds:.1f}x)",
            flush=True,
        )
    print(f"Longest stall at 100M rows: {large_cost.max_stall_ms:.0f} ms")


def _read_with_arrow(path):
    """Read the same two columns with plain Arrow, which fails on the first invalid cell and cannot be cancelled."""
    types = {"bad": pa.dictionary(pa.int32(), pa.string()), "score_a": pa.float64()}
    table = csv.read_csv(path, convert_options=csv.ConvertOptions(include_columns=list(types), column_types=types))
    return table["bad"].combine_chunks().indices.to_numpy(), table["score_a"].to_numpy()


def benchmark_reading():
    path, requested_columns = (
        get_or_create_file(generate_loans, 10 * MILLION),
        {"bad": ColumnType.LABEL, "score_a": ColumnType.NUMBER},
    )
    scorelens_seconds = measure_min_seconds(
        lambda: ColumnStore(Inputs(Source(str(path))), Progress()).read(requested_columns, Progress()), 5
    )
    arrow_seconds = measure_min_seconds(lambda: _read_with_arrow(path), 5)
    print(
        f"Two columns of 10M rows: {scorelens_seconds:.2f} s; strict Arrow {arrow_seconds:.2f} s "
        f"({scorelens_seconds / arrow_seconds - 1:+.0%})"
    )
    workbook_path = get_or_create_file(generate_loans, 200_000, "xlsx")
    scorelens_seconds = measure_min_seconds(
        lambda: run_analysis(AnalysisConfig(Inputs(Source(str(workbook_path)))), Progress())
    )
    openpyxl_seconds = measure_min_seconds(lambda: pd.read_excel(workbook_path, engine="openpyxl"), 1)
    print(
        f"200,000-row xlsx, opened and evaluated: {scorelens_seconds:.2f} s; openpyxl {openpyxl_seconds:.1f} s "
        f"({openpyxl_seconds / scorelens_seconds:.0f}x)"
    )
