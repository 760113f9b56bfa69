"""Benchmarks of each report format, and of the row export to xlsx against plain XlsxWriter."""

import tempfile
import time
from itertools import product
from pathlib import Path

import xlsxwriter

from core.analysis.pipeline import run_analysis
from core.base.concurrency import Progress
from core.export.rows.writer import write_all_rows
from core.settings.analysis_config import AnalysisConfig, Inputs, Source
from tests.benchmarks.common import MILLION, generate_loans
from tests.benchmarks.data import generate_three_models, get_or_create_file
from tests.benchmarks.processes import build_evaluate_command, measure_command


def _measure_call(function):
    """Call `function` and return its wall time and CPU time in seconds."""
    wall_start, cpu_start = time.perf_counter(), time.process_time()
    function()
    return time.perf_counter() - wall_start, time.process_time() - cpu_start


def _write_with_xlsxwriter(table, path):
    """Write the same cells one by one from memory. Scorelens also reads the file and computes the decisions."""
    with xlsxwriter.Workbook(path, {"constant_memory": True}) as workbook:
        sheet, row_index = workbook.add_worksheet(), 1
        for batch in table.to_batches(10_000):
            for identifier, bad, score, month in zip(*batch.to_pydict().values(), strict=True):
                for column_index, cell in enumerate((row_index + 1, "0", "TN", str(identifier), bad, score, month)):
                    (sheet.write_string if isinstance(cell, str) else sheet.write_number)(row_index, column_index, cell)
                row_index += 1


def benchmark_rows_to_excel(row_count=MILLION):
    analysis = run_analysis(
        AnalysisConfig(Inputs(Source(str(get_or_create_file(generate_loans, row_count, "csv"))))), Progress()
    )
    table = generate_loans(row_count)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "rows.xlsx"
        for name, function in {
            "Scorelens": lambda: write_all_rows(path, ".xlsx", analysis.load_result, analysis.evaluator, Progress()),
            "XlsxWriter": lambda: _write_with_xlsxwriter(table, path),
        }.items():
            wall_seconds, cpu_seconds = _measure_call(function)
            print(
                f"{name}, {row_count:,} rows of 7 cells: {wall_seconds:.1f} s, CPU {cpu_seconds:.1f} s, "
                f"{path.stat().st_size / 1e6:.0f} MB"
            )


def benchmark_reports(row_counts=(10_000, MILLION)):
    """Time whole processes: a validation report on three models and 24 months, and the same run without one."""
    print("| Rows | Form | Seconds | CPU seconds | Peak MB | File, MB |\n|--:|---|--:|--:|--:|--:|")
    for row_count, suffix in product(row_counts, ("", ".html", ".pdf", ".xlsx", ".docx")):
        with tempfile.TemporaryDirectory() as directory:
            output_options = ("--out", Path(directory) / f"report{suffix}") if suffix else ()
            cost = measure_command(
                build_evaluate_command(
                    get_or_create_file(generate_three_models, row_count, "csv"),
                    "--outline",
                    "validation",
                    *output_options,
                )
            )
            megabytes = sum(file.stat().st_size for file in Path(directory).iterdir()) / 1e6
        cells = f"{cost.seconds:.1f} | {cost.cpu_seconds:.1f} | {cost.megabytes:.0f} | {megabytes:.1f}"
        print(f"| {row_count:,} | {suffix or 'none'} | {cells} |", flush=True)
