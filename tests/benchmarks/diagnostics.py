"""Benchmarks of weak spots and variables: detection rates, speed against peers, and wide tables."""

import json
import os
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from core.analysis.diagnostics import feature_summary
from core.analysis.diagnostics.feature_counts import get_bin_counts
from core.analysis.diagnostics.weak_spots import find_weak_spots
from core.analysis.pipeline import run_analysis
from core.base.concurrency import Progress, map_items
from core.data.columns.store import CONVERTERS
from core.data.variables.encoder import BinnedVariable
from core.data.variables.variable_bins import assign_category_bins, assign_numeric_bins
from core.files.table import ColumnType
from core.settings.analysis_config import AnalysisConfig, Inputs, Source
from core.stats.metrics.stability import DistributionShift
from scripts.environment import ROOT
from tests import synthetic_tables
from tests.benchmarks.common import MILLION
from tests.benchmarks.data import get_or_create_file
from tests.benchmarks.peer_environment import run_peer_script
from tests.benchmarks.processes import build_evaluate_command, measure_command, measure_in_window

TABLE_COUNT = 20
# The peers need an older numpy than Scorelens does.
PEER_ENVIRONMENT = Path(os.environ.get("VARIABLE_PEERS", ROOT / "build" / "variable-peers"))


def _load_evaluator(path):
    return run_analysis(AnalysisConfig(Inputs(Source(str(path)))), Progress()).evaluator


def _search_weak_spots(evaluator):
    return find_weak_spots(evaluator, evaluator.model, evaluator.subset).spots


def _is_segment_detected(table):
    """Return whether the top weak spot has the injected segment's columns and a Jaccard index of at least 0.5.

    Return None if no weak spot is reported.
    """
    with tempfile.TemporaryDirectory() as directory:
        table.frame.to_parquet(path := Path(directory, "table.parquet"))
        evaluator = _load_evaluator(path)
        if not (spots := _search_weak_spots(evaluator)):
            return None
        conditions = frozenset(condition for level in spots[0].levels.values() for condition in level.row_filter)
        detected_mask = np.zeros(len(table.frame), bool)
        detected_mask[evaluator.grouping.subset_cache.get_subset(conditions).row_selection] = True
    jaccard_index = (detected_mask & table.segment_mask).sum() / (detected_mask | table.segment_mask).sum()
    return bool(set(spots[0].levels) == table.segment_columns and jaccard_index >= 0.5)


def benchmark_weak_spots_found():
    faults = {
        synthetic_tables.generate_scores: ("ranking", "level"),
        synthetic_tables.generate_labels: ("errors",),
        synthetic_tables.generate_regression: ("bias", "spread"),
    }
    for generator, fault_types in faults.items():
        false_alarm_count = sum(
            _is_segment_detected(generator(50_000, None, seed)) is not None for seed in range(TABLE_COUNT)
        )
        print(
            f"{generator.__name__.removeprefix('generate_')}, 50,000 × 30: anything reported in {false_alarm_count} "
            f"of {TABLE_COUNT} sound tables",
            flush=True,
        )
        for fault in fault_types:
            detected_count = sum(
                bool(_is_segment_detected(generator(50_000, fault, 100 + seed))) for seed in range(TABLE_COUNT)
            )
            print(f"  {fault}: ranked first in {detected_count} of {TABLE_COUNT}", flush=True)


def _to_arrow_array(column):
    if column.dtype.kind in "fi":
        return pa.array(column.to_numpy(), from_pandas=True)
    codes, texts = column.factorize()
    return pa.array(list(map(str, texts))).take(codes)


def generate_weak_spot_table(row_count, variable_count=30):
    return pa.table(
        {
            name: _to_arrow_array(column)
            for name, column in synthetic_tables.generate_scores(row_count, "ranking", 0, variable_count).frame.items()
        }
    )


def generate_table_with_samples(row_count):
    """Return `generate_weak_spot_table` with a `sample` column, whose first half is the reference."""
    return generate_weak_spot_table(row_count).append_column(
        "sample", pa.array(np.where(np.arange(row_count) < row_count // 2, "train", "oot"))
    )


def _measure_on_file(function, path):
    """Return the result of `function(evaluator)` and its minimum (wall, CPU) seconds over five runs.

    Each run reloads `path`, so that the variables are not cached.
    """
    durations = []
    for _ in range(5):
        evaluator = _load_evaluator(path)
        start = time.perf_counter(), time.process_time()
        result = function(evaluator)
        durations.append((time.perf_counter() - start[0], time.process_time() - start[1]))
    return result, np.min(durations, axis=0)


def _run_peer(name, path, bins=None):
    """Run the peer `name` on `path` in `PEER_ENVIRONMENT`, and return its `seconds` and `result`."""
    return json.loads(run_peer_script(PEER_ENVIRONMENT, "variable", [name, path], json.dumps(bins)))


def _format_comparison(scorelens_seconds, peer_output):
    wall_ratio, cpu_ratio = np.array(peer_output["seconds"]) / scorelens_seconds
    wall_seconds, cpu_seconds = peer_output["seconds"]
    return f"{wall_seconds:.2f} s ({wall_ratio:.1f}x); processor {cpu_seconds:.2f} s ({cpu_ratio:.1f}x)"


def benchmark_variables_beside_peers():
    spots, scorelens_seconds = _measure_on_file(
        _search_weak_spots, path := get_or_create_file(generate_weak_spot_table, 200_000, "parquet")
    )
    print(
        f"Weak spots, 200,000 × 30: {scorelens_seconds[0]:.2f} s; processor {scorelens_seconds[1]:.2f} s; first "
        f"{sorted(spots[0].levels)}"
    )
    for name in ("pysubgroup_apriori", "pysubgroup_depth_first", "pysubgroup_beam"):
        peer_output = _run_peer(name, path)
        print(
            f"  {name}: {_format_comparison(scorelens_seconds, peer_output)}; first {peer_output['result']}", flush=True
        )
    _compare_iv_and_psi(get_or_create_file(generate_table_with_samples, 200_000, "parquet"))


def _compute_iv_and_psi(evaluator, table, all_bins):
    """Return (IV, PSI) per variable from in-memory columns and fixed bins: the steps that the peers also run."""

    def encode_variable(bins):
        if bins.categories is None:
            return BinnedVariable(bins, assign_numeric_bins(bins, CONVERTERS[ColumnType.NUMBER](table[bins.column])))
        return BinnedVariable(bins, assign_category_bins(bins, CONVERTERS[ColumnType.LABEL](table[bins.column])))

    coded_variables = tuple(map_items(encode_variable, all_bins, len(table)))
    reference_counts, current_counts = (
        get_bin_counts(group.subset, coded_variables) for group in evaluator.grouping.samples
    )
    return [
        (current_counts[name].iv, DistributionShift(reference_counts[name].total, current_counts[name].total).psi)
        for name in current_counts
    ]


def _compare_iv_and_psi(path):
    summaries, total_seconds = _measure_on_file(feature_summary.summarize_variables, path)
    all_bins = [summary.variable.bins for summary in summaries]
    (table,) = parquet.read_table(path).combine_chunks().to_batches()
    iv_psi_pairs, scorelens_seconds = _measure_on_file(
        lambda evaluator: _compute_iv_and_psi(evaluator, table, all_bins), path
    )
    assert iv_psi_pairs == [(summary.counts.iv, summary.worst_drift.psi) for summary in summaries]
    print(f"IV and PSI, 200,000 × 30: {scorelens_seconds[0]:.3f} s; processor {scorelens_seconds[1]:.3f} s")
    print(
        f"  With reading the file and choosing the bins: {total_seconds[0]:.3f} s; processor {total_seconds[1]:.3f} s"
    )
    for name in ("toad", "optbinning"):
        peer_output = _run_peer(name, path, {bins.column: bins.categories or bins.edges for bins in all_bins})
        max_difference = np.abs(np.array(peer_output["result"]) - iv_psi_pairs).max()
        print(
            f"  {name}: {_format_comparison(scorelens_seconds, peer_output)}; figures differ by at most "
            f"{max_difference:.1e}",
            flush=True,
        )


def _get_or_create_wide_file(row_count, variable_count, file_format="parquet"):
    def generate_table(row_count):
        return generate_weak_spot_table(row_count, variable_count)

    generate_table.__name__ = f"weak_spot_table_{variable_count}"
    return get_or_create_file(generate_table, row_count, file_format)


def benchmark_wide_tables():
    long_shapes = [(row_count, 200) for row_count in (250_000, 500_000, MILLION)]
    for shape in (
        *long_shapes,
        (MILLION, 200, "csv"),
        *((50_000, variable_count) for variable_count in (200, 1000, 2000)),
    ):
        path = _get_or_create_wide_file(*shape)
        baseline_cost, total_cost = (
            measure_command(build_evaluate_command(path, *options)) for options in ((), ("--variables", "--weak-spots"))
        )
        print(
            f"{shape}: {total_cost}, processor {total_cost.cpu_seconds:.1f} s; without them "
            f"{baseline_cost.cpu_seconds:.1f} s",
            flush=True,
        )
    for step, cost in measure_in_window(
        _get_or_create_wide_file(MILLION, 200), steps=["variables", "segments"]
    ).items():
        print(f"Window, {step}: {cost}, processor {cost.cpu_seconds:.1f} s; longest stall {cost.max_stall_ms:.0f} ms")
