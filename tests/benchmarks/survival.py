"""Benchmarks of censored outcomes: speed against peers, the coverage of the intervals, and false alarms."""

import json
import os
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

from core.analysis.evaluator import Evaluator
from core.analysis.findings.status import collect_report_findings
from core.analysis.pipeline import run_analysis
from core.base.arrays import Weights
from core.base.concurrency import Progress
from core.data.dataset import Dataset, FollowUp, Model, OutputType
from core.settings.analysis_config import AnalysisConfig, Inputs, Source
from core.settings.evaluation_config import Cutoff, CutoffRule, EvaluationConfig
from core.settings.roles import Roles
from core.stats.metrics import FAMILY_BY_METRIC
from core.stats.survival import LifeTable
from scripts.environment import ROOT
from tests.benchmarks.common import MILLION
from tests.benchmarks.peer_environment import run_peer_script
from tests.survival_tables import make_loans, make_patients

PEER_ENVIRONMENT = Path(os.environ.get("SURVIVAL_PEERS", ROOT / "build" / "survival-peers"))
_METRICS = {metric.key: metric for metric in reversed(FAMILY_BY_METRIC)}
_COVERED_KEYS = ("roc_auc", "c_index", "brier", "observed_expected", "calibration_slope", "recall", "specificity")
_SAMPLE_COUNT, _REPORT_COUNT = 400, 40


def _to_arrays(frame, duration="time", event="event", risk="risk"):
    return frame[duration].to_numpy(float), frame[event].to_numpy(bool), frame[risk].to_numpy()


def _build_evaluator(durations, has_event, risks, horizon):
    follow_up = FollowUp("time", horizon, durations, has_event)
    truth = has_event & (durations <= horizon)
    dataset = Dataset(OutputType.SCORES, truth, (Model("risk", risks),), ("0", "1"), 1, follow_up=follow_up)
    config = EvaluationConfig().with_model("risk", cutoff=Cutoff(CutoffRule.FIXED, 0.25))
    return Evaluator.from_dataset(dataset, config)


def _measure_scorelens(arrays, with_interval):
    """Return the AUC and C at a horizon of 5, and the least CPU seconds of three runs."""
    durations = []
    for _ in range(3):
        start = time.process_time()
        evaluator = _build_evaluator(*arrays, 5)
        values = [
            evaluator.evaluate_metric(_METRICS[key], "risk", None, with_interval).value for key in _COVERED_KEYS[:2]
        ]
        durations.append(time.process_time() - start)
    return values, min(durations)


def benchmark_survival_beside_peers():
    arrays = _to_arrays(make_patients(MILLION))
    (auc, c_index), seconds = _measure_scorelens(arrays, with_interval=False)
    print(f"Scorelens, CPU: {seconds:.2f} s; with both intervals {_measure_scorelens(arrays, True)[1]:.2f} s")
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "patients.npz"
        np.savez(path, **dict(zip(("durations", "has_event", "risks"), arrays, strict=True)))
        peers = json.loads(run_peer_script(PEER_ENVIRONMENT, "survival", [path, "5"]))
    for name, key, value in (("scikit-survival's AUC", "auc", auc), ("lifelines' C", "c_index", c_index)):
        print(f"{name}: {peers[key]['seconds']:.2f} s; differs by {abs(peers[key]['result'] - value):.1e}")
    print(f"scikit-survival's C on 20,000 of the rows: {peers['quadratic']['seconds']:.2f} s")
    print(f"The faster peer for each takes {(peers['auc']['seconds'] + peers['c_index']['seconds']) / seconds:.1f}x")


def _estimate_all(arrays, horizon):
    """Return (value, low, high) for each metric, and for the Kaplan–Meier rate."""
    evaluator = _build_evaluator(*arrays, horizon)
    values = {key: evaluator.evaluate_metric(_METRICS[key], "risk") for key in _COVERED_KEYS}
    rate = LifeTable.from_durations(*arrays[:2], Weights()).estimate_rate(horizon)
    estimates = {key: (value.value, value.low, value.high) for key, value in values.items()}
    return estimates | {"kaplan_meier": (rate.value, *rate.interval)}


def _print_coverage(name, make_arrays, row_count, horizon):
    population, hit_counts = _estimate_all(make_arrays(MILLION, _SAMPLE_COUNT), horizon), Counter()
    for seed in range(_SAMPLE_COUNT):
        for key, (_value, low, high) in _estimate_all(make_arrays(row_count, seed), horizon).items():
            hit_counts[key] += low is not None and low <= population[key][0] <= high
    print(name, {key: round(100 * count / _SAMPLE_COUNT, 1) for key, count in hit_counts.items()})


def _count_false_alarms(make_frame, roles):
    alarm_count = 0
    with tempfile.TemporaryDirectory() as directory:
        for seed in range(_REPORT_COUNT):
            make_frame(seed).to_csv(path := Path(directory) / f"{seed}.csv", index=False)
            evaluator = run_analysis(AnalysisConfig(Inputs(Source(str(path))), roles), Progress()).evaluator
            alarm_count += any(finding.is_alarm for finding in collect_report_findings(evaluator))
    return alarm_count


def benchmark_survival_coverage():
    _print_coverage("1,000 patients", lambda n, seed: _to_arrays(make_patients(n, seed)), 1000, 5)
    _print_coverage("150 patients", lambda n, seed: _to_arrays(make_patients(n, seed)), 150, 5)
    _print_coverage("Heavy censoring", lambda n, seed: _to_arrays(make_patients(n, seed, 5, 0.35)), 1000, 5)
    _print_coverage("1,200 loans", lambda n, seed: _to_arrays(make_loans(n // 12, seed), "mob", "bad", "pd"), 1200, 6)
    patients = _count_false_alarms(lambda seed: make_patients(1500, seed), Roles(duration="time", horizon=5))
    loans = _count_false_alarms(lambda seed: make_loans(400, seed), Roles(duration="mob", horizon=6))
    print(f"Sound models with an alarm, of {_REPORT_COUNT}: patients {patients}, loans {loans}")
