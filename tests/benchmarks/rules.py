"""Benchmarks of a strategy with 20 rules: its table beside hscredit's, and its slider and switches."""

import json
import os
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from core.analysis.pipeline import run_analysis
from core.analysis.thresholds.reject_rules import read_strategy_columns, summarize_rules
from core.base.concurrency import Progress
from core.settings.analysis_config import AnalysisConfig, Inputs, Source
from core.settings.evaluation_config import Condition, RejectRule, SegmentCutoff, Strategy
from core.views.cutoff.strategy_tables import build_rule_table, build_waterfall_table
from scripts.environment import ROOT
from tests.benchmarks.common import MILLION, generate_loans
from tests.benchmarks.data import get_or_create_file
from tests.benchmarks.gui_actions import measure_until_idle
from tests.benchmarks.peer_environment import run_peer_script
from tests.benchmarks.window import ROW_COUNT, _measure_open, _measure_slider_steps, _open_window

PEER_ENVIRONMENT = Path(os.environ.get("RULE_PEERS", ROOT / "build" / "rule-peers"))
FLAG_RULES = tuple(RejectRule(f"rule_{index}") for index in range(18))
CONDITIONS = Condition("age", "<", ("19",)), Condition("age", ">", ("78",))
RULES = (*FLAG_RULES, *(RejectRule(conditions=(condition,)) for condition in CONDITIONS))
SEGMENT_CUTOFFS = tuple(SegmentCutoff((Condition("channel", "=", (name,)),), 0.3) for name in "abcde")


def generate_rule_flags(row_count):
    """Return loans with 18 flags that each hit 2% of the rows, an age and a channel."""
    rng, table = np.random.default_rng(4), generate_loans(row_count).drop_columns(["id", "month"])
    for rule in FLAG_RULES:
        table = table.append_column(rule.flag, pa.array((rng.random(row_count, np.float32) < 0.02).view(np.int8)))
    table = table.append_column("age", pa.array(rng.integers(18, 80, row_count, np.int8)))
    return table.append_column("channel", pa.array(list("abcdefgh")).take(rng.integers(0, 8, row_count)))


def _measure_cpu_seconds(function):
    start = time.process_time()
    function()
    return time.process_time() - start


def benchmark_rules_beside_peers():
    path = get_or_create_file(generate_rule_flags, MILLION, "parquet")
    evaluator = run_analysis(AnalysisConfig(Inputs(Source(str(path)))), Progress()).evaluator
    evaluator = evaluator.replace_config(reject_rules=RULES)
    read_seconds = _measure_cpu_seconds(
        partial(read_strategy_columns, evaluator.grouping.column_index, Strategy(RULES), Progress())
    )
    seconds = _measure_cpu_seconds(lambda: (build_rule_table(evaluator), build_waterfall_table(evaluator)))
    expressions = [*(f"{rule.flag} == 1" for rule in FLAG_RULES), "age < 19", "age > 78"]
    peer = json.loads(run_peer_script(PEER_ENVIRONMENT, "rule", [path], json.dumps(expressions)))
    summaries = summarize_rules(evaluator.subset, RULES)
    assert [summary.incremental_hits.counts.total for summary in summaries] == peer["incremental_hits"]
    print(f"20 rules, {MILLION:,} rows: {seconds:.3f} CPU s, and {read_seconds:.3f} to read their columns")
    print(f"  hscredit: {peer['cpu_seconds']:.2f} CPU s ({peer['cpu_seconds'] / seconds:.1f}x)")


def benchmark_strategy():
    with _open_window() as window:
        session = window.session
        _measure_open(window, generate_rule_flags, ROW_COUNT)
        config = session.evaluator.config.with_model(session.evaluator.model, segment_cutoffs=SEGMENT_CUTOFFS)
        measure_until_idle(
            window, partial(session.update_config_async, reject_rules=RULES, models=config.models, approvals=True)
        )
        measure_until_idle(window, partial(session.update_display, page="cutoff"))
        print(f"{ROW_COUNT:,} rows, 20 rules, 5 segment cutoffs: threshold {_measure_slider_steps(window)}")
        for index in range(3):
            rules = (*RULES[:index], replace(RULES[index], is_enabled=False), *RULES[index + 1 :])
            start = time.process_time()
            seconds, max_stall_ms, _end = measure_until_idle(
                window, partial(session.update_config_async, reject_rules=rules)
            )
            cpu_seconds = time.process_time() - start
            print(f"  Switching a rule: {seconds:.2f} s; {cpu_seconds:.2f} CPU s; stall {max_stall_ms:.0f} ms")
