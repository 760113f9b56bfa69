"""The cost of five targets, against that of one target in the same file."""

import numpy as np
import pyarrow as pa

from tests.benchmarks.common import MILLION
from tests.benchmarks.data import get_or_create_file
from tests.benchmarks.processes import build_evaluate_command, measure_interleaved

_TRUTHS = [f"mob{months}_dpd30" for months in (1, 3, 6, 9, 12)]
_OUTPUT_OPTIONS = {"AUC and KS": ("--metrics", "roc_auc,ks"), "Full JSON": ("--format", "json")}


def generate_five_targets(row_count):
    """Return a PD and five outcomes. Each later outcome is more common, and is blank in a further tenth of the rows."""
    rng = np.random.default_rng(14)
    probability, draw, age = rng.beta(1, 12, row_count), rng.random(row_count), rng.random(row_count)
    outcomes = {
        name: pa.array((draw < probability * (1 + index / 2)).astype(np.int8), mask=age < index / 10)
        for index, name in enumerate(_TRUTHS)
    }
    return pa.table({"pd": probability, **outcomes})


def benchmark_targets(row_count=10 * MILLION):
    path = get_or_create_file(generate_five_targets, row_count)
    print(f"{row_count:,} rows. The goal is at most 3×.")
    for name, options in _OUTPUT_OPTIONS.items():
        commands = [
            build_evaluate_command(path, "--score", "pd", *(f"--truth={truth}" for truth in truths), *options)
            for truths in (_TRUTHS[:1], _TRUTHS)
        ]
        one, five = measure_interleaved(commands, repeat_count=3)
        print(
            f"{name}: one target {one}, five {five}; {five.seconds / one.seconds:.2f}×. "
            f"CPU time {one.cpu_seconds:.2f} s and {five.cpu_seconds:.2f} s."
        )
