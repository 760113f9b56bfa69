"""Write reports, figures and other files. Imported lazily, since printing only metrics does not need it."""

import argparse
from dataclasses import replace
from pathlib import Path

from core.analysis.evaluator import Evaluator
from core.analysis.persistence import saving
from core.analysis.persistence.history import HistoryUpdate
from core.analysis.pipeline import Analysis
from core.base.concurrency import Progress
from core.base.formatting import override_decimals
from core.base.i18n import LazyString, _, override_locale, set_domain
from core.cli.build_config import override_fields
from core.cli.metrics_table import format_metrics_table
from core.cli.post_load_options import build_unknown_name_error
from core.data.infer.vocabulary import guess_domain
from core.export.document import report
from core.export.figures.figure import FIGURE_SUFFIXES, IMAGE_SUFFIXES, FigureOptions
from core.export.figures.sizes import PRESETS, SIZE_LIMITS
from core.export.json_report import monitoring, serializer
from core.export.output_files import (
    REPORT_SUFFIXES,
    QtRenderer,
    check_suffix,
    write_document,
    write_figure,
    write_report,
    write_slide,
)
from core.export.rows.writer import ROW_SUFFIXES, write_all_rows
from core.export.writers import text
from core.files.writing import check_target_not_input, check_targets_distinct, write_atomically
from core.settings import saved_analysis
from core.settings.analysis_config import Inputs
from core.views.chart import Chart
from core.views.pages import get_pages


def check_output_paths(options: argparse.Namespace, inputs: Inputs) -> None:
    """Raise InputError if an output path has a wrong suffix, is an input, or is repeated.

    Call this before any work is done or any file is written.
    """
    outputs: list[tuple[Path | None, tuple[str, ...]]] = [
        *((path, REPORT_SUFFIXES) for path in options.out),
        (options.rows_out, ROW_SUFFIXES),
        (options.save_analysis, (saved_analysis.ANALYSIS_SUFFIX,)),
        (options.slide, IMAGE_SUFFIXES),
        *((path, FIGURE_SUFFIXES) for _key, path in options.figure),
    ]
    for path, suffixes in outputs:
        if path:
            check_suffix(path, suffixes)
            check_target_not_input(path, inputs)
    check_targets_distinct([path for path, _suffixes in outputs if path])


def _build_figure_options(options: argparse.Namespace) -> FigureOptions:
    preset, title = PRESETS[options.figure_preset], options.figure_title
    size_overrides = {key: value for key in SIZE_LIMITS if (value := getattr(options, f"figure_{key}"))}
    return FigureOptions(
        replace(preset.size, **size_overrides),
        title=title if title is not None or preset.has_title else "",
        x_label=options.figure_x_label,
        y_label=options.figure_y_label,
        series_names=dict(options.figure_name),
        show_areas="areas" not in options.figure_without,
        show_marker="marker" not in options.figure_without,
        is_square="square" not in options.figure_without,
        is_greyscale=options.figure_grey,
    )


def _find_chart(evaluator: Evaluator, key: str) -> Chart:
    available_keys = []
    for page in get_pages(evaluator):
        for chart in filter(None, (source(evaluator) for source in page.charts)):
            if chart.key == key:
                return chart
            available_keys.append(chart.key)
    raise build_unknown_name_error(LazyString("chart"), key, list(dict.fromkeys(available_keys)), "figure")


def write_history_outputs(
    history: saving.HistoryOnlyAnalysis, options: argparse.Namespace, render_with_qt: QtRenderer, progress: Progress
) -> str:
    """Write the reports of a saved analysis whose data is missing, and return the text to print."""
    analysis_config = replace(history.analysis_config, report=override_fields(history.analysis_config.report, options))
    decimals = options.decimals or analysis_config.choices.decimals
    analysis_config = replace(analysis_config, choices=replace(analysis_config.choices, decimals=decimals))
    history = replace(history, analysis_config=analysis_config)
    check_output_paths(options, analysis_config.inputs)
    set_domain(options.vocabulary or analysis_config.choices.vocabulary or guess_domain(analysis_config.roles))
    for path in options.out:
        write_document(
            lambda _suffix: monitoring.build_history_document(history), analysis_config, path, render_with_qt, progress
        )
    if options.format == "json":
        return monitoring.render_history_json(history)
    with override_decimals(decimals):
        return text.render_document(monitoring.build_history_document(history))


def _format_suggested_options(analysis: Analysis) -> str:
    suggestions = ""
    for notice in analysis.list_notices():
        if notice.action and notice.action.option:
            suggestions += f"  {notice.action.option}: {notice.text}\n"
    for inference in analysis.load_result.inferences:
        suggestions += f"  {inference.undo_action.option}: {inference.undo_action.label}\n"
    return f"\n{_('Options that may apply')}\n{suggestions}" if suggestions else ""


def _format_stdout(analysis: Analysis, options: argparse.Namespace, progress: Progress) -> str:
    """Return the text to print: JSON, the --metrics table, or the text report with suggested options."""
    # JSON that a script reads must not depend on the inferred vocabulary.
    is_inferred_for_json = options.format == "json" and analysis.evaluator.config.vocabulary is None
    set_domain("general" if is_inferred_for_json else analysis.domain)
    if options.format == "json":
        return serializer.render_json(analysis, progress, options.metrics)
    if options.metrics:
        return format_metrics_table(analysis, options.metrics)
    return text.render_document(report.build_plain_report(analysis, progress)) + _format_suggested_options(analysis)


def _save_analysis(analysis: Analysis, options: argparse.Namespace, progress: Progress) -> HistoryUpdate:
    """Save to `--save-analysis`. New data changes only the history there, unless `--update-settings` is given."""
    path = options.save_analysis
    if not options.update_settings and saving.is_monitored_by(analysis, path):
        return saving.add_to_history(analysis, path, progress)
    return saving.save_analysis(analysis, path, True, progress, options.replace_reference)


def write_outputs(
    analysis: Analysis, options: argparse.Namespace, render_with_qt: QtRenderer, progress: Progress
) -> str:
    """Write the files that `options` request, and return the text to print."""
    with override_locale(None, analysis.domain):
        figures = [(_find_chart(analysis.evaluator, key), path) for key, path in options.figure]
    if options.save_analysis:
        # Saved first, so that the history in the reports includes this data.
        analysis = _save_analysis(analysis, options, progress).apply_to(analysis)
    output_text = _format_stdout(analysis, options, progress)
    for path in options.out:
        write_report(analysis, path, render_with_qt, progress)
    if options.slide:
        write_slide(analysis, options.slide, render_with_qt, progress)
    with override_locale(None, analysis.domain):
        for chart, path in figures:
            write_figure(analysis, chart, _build_figure_options(options), path, render_with_qt, progress)
        if options.rows_out:
            with write_atomically(options.rows_out, analysis.config.inputs) as temporary_path:
                write_all_rows(
                    temporary_path, options.rows_out.suffix, analysis.load_result, analysis.evaluator, progress
                )
    return output_text
