"""Benchmarks of the real window over many slider steps, filters and reloads."""

import os
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from unittest.mock import patch

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.compute as pc
from PySide6.QtCore import QEventLoop, QTimer
from PySide6.QtWidgets import QApplication, QMessageBox

from core.settings.evaluation_config import Condition, ProfitTerms
from core.views.pages import get_pages
from gui.shell.application import configure_application
from gui.shell.main_window import MainWindow
from tests.benchmarks.common import MILLION, generate_loans, measure_min_seconds
from tests.benchmarks.data import generate_three_models, get_or_create_file
from tests.benchmarks.gui_actions import measure_until_idle

ROW_COUNT = max(map(int, os.environ.get("ROWS", "").split()), default=10 * MILLION)


def generate_five_models(row_count):
    rng = np.random.default_rng(2)
    channel = pa.array(["app", "branch", "partner", "phone"]).take(rng.integers(0, 4, row_count))
    table = generate_loans(row_count, 5).drop_columns("month").append_column("channel", channel)
    return table.append_column("age", pa.array(rng.integers(18, 80, row_count)))


def generate_five_models_with_samples(row_count):
    months = generate_loans(row_count)["month"]
    is_late = pc.greater(months, "2025-06").to_numpy()
    samples = np.where(is_late, 2, np.random.default_rng(3).random(row_count) < 0.25).astype(np.int32)
    table = generate_five_models(row_count).append_column("month", months)
    return table.append_column("sample", pa.array(["train", "test", "oot"]).take(samples))


def _measure_open(window, generator, row_count, file_format="parquet"):
    """Open the generated file and return the seconds until the first screen is complete."""
    return measure_until_idle(
        window, partial(window.session.loader.open_paths, [str(get_or_create_file(generator, row_count, file_format))])
    )[0]


def _list_tab_keys(window):
    return [*(page.key for page in get_pages(window.session.evaluator)), "rows"]


def _format_resident_memory():
    return f"{psutil.Process().memory_info().rss / 1e6:,.0f} MB"


def _measure_slider_steps(window, slider_name="slider"):
    """Format the 95th percentile of the time of a slider step and its repaint, at about 60 steps a second."""
    measure_until_idle(window)
    slider, durations, loop = getattr(window.workbench.threshold_bar, slider_name), [], QEventLoop()
    for position in [*range(100, 900, 5), *range(900, 100, -5)]:
        start = time.perf_counter(), time.thread_time()
        slider.setValue(position)
        QApplication.processEvents()
        durations.append((time.perf_counter() - start[0], time.thread_time() - start[1]))
        QTimer.singleShot(12, loop.quit)
        loop.exec()
    wall_ms, cpu_ms = 1000 * np.percentile(durations, 95, axis=0)
    return f"{wall_ms:.1f} ms ({cpu_ms:.1f} of CPU time)"


@contextmanager
def _open_window():
    with tempfile.TemporaryDirectory() as os.environ["SCORELENS_HOME"]:
        if (application := QApplication.instance()) is None:
            configure_application(application := QApplication([]))
        window = MainWindow(application)
        window.resize(1366, 740)
        window.show()
        yield window
        with patch.object(QMessageBox, "question", return_value=QMessageBox.StandardButton.Discard):
            window.close()


def benchmark_slider():
    with _open_window() as window:
        for generator, row_count in (
            (generate_loans, 10_000),
            (generate_loans, ROW_COUNT),
            (generate_five_models_with_samples, ROW_COUNT),
        ):
            _measure_open(window, generator, row_count)
            print(f"{row_count:,} rows, {generator.__name__}: {_measure_slider_steps(window)}", flush=True)
        for page in _list_tab_keys(window)[1:]:
            seconds, max_stall_ms, _end = measure_until_idle(window, partial(window.session.update_display, page=page))
            line = f"  {page}: opens in {seconds:.2f} s (stall {max_stall_ms:.0f} ms, {_format_resident_memory()})"
            line += f"; {_measure_slider_steps(window)}"
            if area := getattr(window.workbench.current_view, "scroll_area", None):
                area.verticalScrollBar().setValue(area.verticalScrollBar().maximum() * 2 // 3)
                line += f"; scrolled down {_measure_slider_steps(window)}"
            print(line, flush=True)


def generate_loans_with_amounts(row_count):
    amounts = np.random.default_rng(4).integers(10, 500, row_count) * 100
    return generate_loans(row_count, 2).drop_columns("month").append_column("amount", pa.array(amounts))


def benchmark_handles():
    """Time both threshold sliders of a strategy. The other is moved to its limit first, so that no step is clamped."""
    with _open_window() as window:
        session = window.session
        _measure_open(window, generate_loans_with_amounts, ROW_COUNT)
        measure_until_idle(window, partial(session.loader.assign_roles, amount="amount"))
        models = session.evaluator.config.with_model(session.evaluator.model, review_threshold=0.0).models
        measure_until_idle(
            window, partial(session.update_config, approvals=True, terms=ProfitTerms(0.08, 0.6), models=models)
        )
        for page in ("overview", "cutoff", "compare"):
            seconds, max_stall_ms, _end = measure_until_idle(window, partial(session.update_display, page=page))
            session.threshold_controller.set_value(0.0, 1)
            threshold_timing = _measure_slider_steps(window)
            session.threshold_controller.set_value(1.0)
            review_timing = _measure_slider_steps(window, "review_slider")
            open_timing = f"opens in {seconds:.2f} s (stall {max_stall_ms:.0f} ms, {_format_resident_memory()})"
            print(
                f"{ROW_COUNT:,} rows, {page}: {open_timing}; threshold {threshold_timing}, review {review_timing}",
                flush=True,
            )


def benchmark_slices():
    with _open_window() as window:
        session, generators = window.session, (generate_five_models, generate_five_models_with_samples)
        for file_format in ("csv", "parquet"):
            ungrouped_seconds, grouped_seconds = np.min(
                [
                    [_measure_open(window, generator, ROW_COUNT, file_format) for generator in generators]
                    for _ in range(2)
                ],
                axis=0,
            )
            print(
                f"First screen, {file_format}: {grouped_seconds:.2f} s; without samples and months "
                f"{ungrouped_seconds:.2f} s",
                flush=True,
            )
        print(f"One np.sort: {measure_min_seconds(partial(np.sort, np.random.default_rng(0).random(ROW_COUNT))):.2f} s")

        def measure_grouping_change(name, **changes):
            seconds, max_stall_ms, _end = measure_until_idle(window, partial(session.update_grouping, **changes))
            print(f"{name}: {seconds:.2f} s, longest stall {max_stall_ms:.0f} ms", flush=True)

        measure_grouping_change("Filter on a column not yet read", where=(Condition("channel", "=", ("app",)),))
        measure_grouping_change("Another filter", where=(Condition("channel", "!=", ("phone",)),))
        measure_grouping_change("No filter", where=())
        measure_grouping_change("Another sample", headline="train")
        measure_grouping_change("All rows", headline="")
        measure_grouping_change("The held-out sample", headline=None)
        measure_until_idle(window, partial(session.update_display, page="segments"))
        measure_grouping_change("Split by a column not yet read", segments=("age",))
        measure_grouping_change("Another split", segments=("month",))
        measure_grouping_change("Crossed", segments=("channel", "age"))
        measure_until_idle(window, partial(session.update_display, page="overview"))
        measure_grouping_change("No split", segments=())
        for iteration in range(201):
            where = (
                Condition("age", ">=", (str(18 + iteration % 40),)),
                Condition("age", "<", (str(80 - iteration // 40),)),
            )
            measure_until_idle(window, partial(session.update_grouping, where=where))
            if iteration % 50 == 0 or iteration == 12:
                print(f"After {iteration} filters: {_format_resident_memory()}", flush=True)


def benchmark_reloads():
    with _open_window() as window:
        _measure_open(window, generate_three_models, 200_000, "csv")
        tabs = _list_tab_keys(window)
        for iteration in range(201):
            measure_until_idle(window, partial(window.session.update_display, page=tabs[iteration % len(tabs)]))
            measure_until_idle(window, window.session.loader.reload)
            if iteration % 50 == 0 or iteration == 12:
                print(f"After {iteration} reloads: {_format_resident_memory()}", flush=True)
