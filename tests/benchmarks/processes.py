"""Measure the time and peak memory of whole processes."""

import json
import os
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from typing import NamedTuple

import psutil

from scripts.environment import ROOT


class ProcessCost(NamedTuple):
    seconds: float
    megabytes: float
    max_stall_ms: float = 0.0  # The longest time that the window did not handle events.
    cpu_seconds: float = 0.0  # Summed over all cores; less sensitive to other load than wall time. Not on Windows.

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"


@contextmanager
def _monitor_process(command):
    """Start `command`, and yield the process and a list that receives its resident memory in MB every 4 ms."""
    memory_samples = []

    def sample_memory():
        with suppress(psutil.Error):
            while not stop_event.wait(0.004):
                memory_samples.append(process.memory_info().rss / 1e6)

    with psutil.Popen(list(map(str, command)), stdout=subprocess.PIPE, cwd=ROOT) as process:
        stop_event, sampler_thread = threading.Event(), threading.Thread(target=sample_memory)
        sampler_thread.start()
        yield process, memory_samples
        process.communicate()
        stop_event.set()
        sampler_thread.join()
    assert process.returncode == 0, (process.returncode, command)


def _get_child_cpu_seconds():
    times = os.times()
    return times.children_user + times.children_system


def measure_command(command, repeat_count=1):
    """Run `command` `repeat_count` times and return the `ProcessCost` of the fastest run."""
    costs = []
    for _ in range(repeat_count):
        start, cpu_start = time.perf_counter(), _get_child_cpu_seconds()
        with _monitor_process(command) as (_process, memory_samples):
            pass
        costs.append(
            ProcessCost(
                time.perf_counter() - start, max(memory_samples), cpu_seconds=_get_child_cpu_seconds() - cpu_start
            )
        )
    return min(costs)


def measure_interleaved(commands, repeat_count):
    """Return the fastest run of each command. Runs are interleaved, so that background load affects all alike."""
    rounds = [[measure_command(command) for command in commands] for _ in range(repeat_count)]
    return [min(costs) for costs in zip(*rounds, strict=True)]


def build_evaluate_command(path, *options):
    return [sys.executable, ROOT / "main.py", "evaluate", path, *options]


def measure_in_window(path, options=(), steps=()):
    """Return the `ProcessCost` of opening `path` in a new window (`open`) and of each of `steps`, by name.

    The entry `launch` is `open` plus the application's start-up.
    """
    costs, start = {}, time.time()
    command = [sys.executable, "-m", "tests.benchmarks.gui_actions", json.dumps(steps), path, *options]
    with _monitor_process(command) as (process, memory_samples):
        cpu_seconds = 0
        for step, seconds, max_stall_ms, end_time in map(json.loads, process.stdout):
            previous_cpu_seconds, cpu_seconds = cpu_seconds, sum(process.cpu_times()[:2])
            costs[step] = ProcessCost(seconds, max(memory_samples), max_stall_ms, cpu_seconds - previous_cpu_seconds)
            costs.setdefault("launch", ProcessCost(end_time - start, max(memory_samples)))
            del memory_samples[:-1]
    return costs
