"""Run `scorelens evaluate`."""

import argparse
import io
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING

from core.analysis.evaluator import Evaluator
from core.analysis.monitoring.alerts import AlertLevel
from core.analysis.performance.targets import list_target_metric_keys
from core.analysis.pipeline import Analysis, run_analysis
from core.base.concurrency import Progress
from core.base.formatting import override_decimals
from core.base.i18n import LazyString, set_domain, set_language
from core.base.messages import OUT_OF_MEMORY, InputError, Notice, format_name_list
from core.cli.build_config import apply_input_options, apply_options
from core.cli.metrics_table import format_metrics_table
from core.cli.options import is_report_or_figure_requested, parse_arguments
from core.cli.post_load_options import apply_post_load_options, select_named_target
from core.data.columns.store import ColumnStore
from core.settings import saved_analysis
from core.settings.analysis_config import AnalysisConfig, Inputs, Source

if TYPE_CHECKING:
    from core.analysis.persistence.saving import HistoryOnlyAnalysis
    from core.export.output_files import QtRenderer

_EXIT_INPUT_ERROR = 2
EXIT_ALERT = 3  # An alert is at or above the `--fail-on` level.
# The options for settings that have no option of the same name.
_OPTIONS_BY_SETTING = {
    "scores": "--score / --predicted",
    "truth_file": "--truth / --truth-file",
    "id": "--id / --by-row-order",
    "renamed_truth": "--truth / --no-outcomes",
    "outcomes": "--positive / --leave-out",
    "model_column": "--group / --where / --no-model-column",
}


def _show_progress(stage: LazyString, fraction: float | None) -> None:
    percentage = "" if fraction is None else f"{fraction:.0%}"
    sys.stderr.write(f"{stage} {percentage}".ljust(40) + "\r")


def _load_base_config(options: argparse.Namespace, progress: Progress) -> tuple[AnalysisConfig, tuple[Notice, ...]]:
    """Return the configuration that the options modify, saved or new, and any notices from reopening it."""
    if options.analysis:
        return saved_analysis.read_saved_analysis(options.analysis).build_config_for_file(options.file), ()
    if options.file.lower().endswith(saved_analysis.ANALYSIS_SUFFIX):
        from core.analysis.persistence.saving import reopen_analysis

        return reopen_analysis(saved_analysis.read_saved_analysis(Path(options.file)), progress)
    return AnalysisConfig(Inputs(Source(options.file))), ()


def _check_metric_keys(evaluator: Evaluator, keys: Sequence[str]) -> None:
    model_group_pairs = product(evaluator.models, evaluator.grouping.reported_groups)
    known_keys = {
        metric.key: None
        for pair in model_group_pairs
        for metric in evaluator.iter_metrics(*pair, applicable_only=False)
    }
    known_keys |= dict.fromkeys(list_target_metric_keys(evaluator))
    if unknown_keys := [key for key in keys if key not in known_keys]:
        names = ", ".join(known_keys)
        raise InputError(
            LazyString(
                "There is no metric {name} here. The metrics are {names}.",
                name=format_name_list(unknown_keys),
                names=names,
            )
        )


def _compute_exit_status(evaluator: Evaluator, fail_on: str | None) -> int:
    """Return 3 if an alert is at or above the `fail_on` level, and otherwise 0."""
    if fail_on is None:
        return 0
    from core.analysis.findings.status import build_status_reports, compute_overall_status

    if not build_status_reports(evaluator):
        raise InputError(LazyString("Limits need a reference: a saved analysis, a sample or a date."), "fail_on")
    return EXIT_ALERT if compute_overall_status(evaluator).level in (AlertLevel.RED, AlertLevel(fail_on)) else 0


def _load_history_only(options: argparse.Namespace) -> HistoryOnlyAnalysis | None:
    """Return the history of a saved analysis whose data is missing; None otherwise or if an option needs rows."""
    options_needing_rows = ("analysis", "save_analysis", "rows_out", "fail_on", "metrics", "figure", "slide")
    if not options.file.lower().endswith(saved_analysis.ANALYSIS_SUFFIX) or any(
        getattr(options, name) for name in options_needing_rows
    ):
        return None
    from core.analysis.persistence.saving import get_history_only

    return get_history_only(saved_analysis.read_saved_analysis(Path(options.file)))


def _run_from_options(options: argparse.Namespace, writes_files: bool, progress: Progress) -> Analysis:
    """Load the data and return the analysis that `options` describe, checking output paths first."""
    analysis_config, reopening_notices = _load_base_config(options, progress)
    inputs = apply_input_options(analysis_config.inputs, options)
    if writes_files:
        from core.cli.outputs import check_output_paths

        check_output_paths(options, inputs)
    columns = ColumnStore(inputs, progress)
    has_intervals = is_report_or_figure_requested(options) or not options.metrics
    analysis = run_analysis(apply_options(analysis_config, options, columns), progress, columns, has_intervals)
    if options.active_target:
        analysis = select_named_target(analysis, options.active_target)
    analysis = apply_post_load_options(replace(analysis, extra_notices=reopening_notices), options, progress)
    _check_metric_keys(analysis.evaluator, options.metrics)
    return analysis


def _evaluate(options: argparse.Namespace, render_with_qt: QtRenderer, progress: Progress) -> tuple[str, int]:
    """Run the command, and return the text to print and the exit status."""
    if history := _load_history_only(options):
        from core.cli.outputs import write_history_outputs

        return write_history_outputs(history, options, render_with_qt, progress), 0
    writes_files = is_report_or_figure_requested(options) or bool(options.rows_out or options.save_analysis)
    analysis = _run_from_options(options, writes_files, progress)
    exit_status = _compute_exit_status(analysis.evaluator, options.fail_on)
    if options.metrics and options.format == "text" and not writes_files:
        set_domain(analysis.domain)
        with override_decimals(analysis.config.choices.decimals):
            return format_metrics_table(analysis, options.metrics), exit_status
    from core.cli.outputs import write_outputs

    with override_decimals(analysis.config.choices.decimals):
        return write_outputs(analysis, options, render_with_qt, progress), exit_status


def _format_input_error(error: InputError) -> str:
    """Return the message of `error`, followed by the options that would fix it."""
    text = str(error.text).strip()
    if not error.setting:
        return text
    option = _OPTIONS_BY_SETTING.get(error.setting, "--" + error.setting.replace("_", "-"))
    answers = "".join(f" | {answer.label} ({answer.option})" for answer in error.answers)
    return f"{text} ({option}){answers}"


def use_utf8_streams() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")


def execute_command(command: Callable[[Progress], tuple[str, int]], language: str | None) -> int:
    """Run `command`, print the text that it returns or its error, and return the exit status."""
    set_language(language or "en")
    set_domain("general")
    is_terminal = sys.stderr.isatty()
    try:
        output_text, exit_status = command(Progress(_show_progress if is_terminal else None))
    except MemoryError:
        output_text, exit_status = f"scorelens: {OUT_OF_MEMORY}\n", _EXIT_INPUT_ERROR
    except InputError as error:
        output_text, exit_status = f"scorelens: {_format_input_error(error)}\n", _EXIT_INPUT_ERROR
    if is_terminal:
        sys.stderr.write(" " * 60 + "\r")
    print(output_text, end="", file=sys.stderr if exit_status == _EXIT_INPUT_ERROR else sys.stdout)
    return exit_status


def run_command(arguments: Sequence[str], render_with_qt: QtRenderer) -> int:
    """Run `scorelens evaluate` with `arguments`, and return the exit status."""
    use_utf8_streams()
    options = parse_arguments(arguments)
    return execute_command(partial(_evaluate, options, render_with_qt), options.language)
