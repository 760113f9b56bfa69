"""Timing and data generation shared by the benchmarks."""

import time

import numpy as np
import pyarrow as pa

MILLION = 1_000_000


def measure_min_seconds(function, repeat_count=3):
    """Return the shortest wall time, in seconds, of `repeat_count` calls of `function`."""
    durations = []
    for _ in range(repeat_count):
        start = time.perf_counter()
        function()
        durations.append(time.perf_counter() - start)
    return min(durations)


def generate_scores(row_count, positive_rate=0.2, model_count=1, seed=0):
    """Return a boolean truth array, followed by one array of probabilities per model."""
    rng = np.random.default_rng(seed)
    truth = rng.random(row_count) < positive_rate
    logits = (
        rng.normal(size=row_count) + (1.2 - 0.1 * model_index) * truth - 1.8 for model_index in range(model_count)
    )
    return truth, *(1 / (1 + np.exp(-logit)) for logit in logits)


def generate_loans(row_count, model_count=1):
    """Return an Arrow table with `id`, `bad`, a score column per model, and `month` (24 values)."""
    truth, *scores = generate_scores(row_count, model_count=model_count)
    months = pa.array([f"{2024 + index // 12}-{index % 12 + 1:02}" for index in range(24)])
    return pa.table(
        {
            "id": np.arange(row_count) + 10**9,
            "bad": truth.astype(np.int8),
            **{f"score_{name}": column for name, column in zip("abcde", scores, strict=False)},
            "month": months.take(np.random.default_rng(1).integers(0, 24, row_count)),
        }
    )
