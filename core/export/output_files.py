"""Write a report, a figure or the slide in the format that the file suffix selects."""

from collections.abc import Callable
from pathlib import Path

from core.analysis.pipeline import Analysis
from core.base.concurrency import Progress
from core.base.formatting import override_decimals
from core.base.i18n import LazyString, override_locale
from core.base.messages import InputError
from core.export.document import blocks, deck, report
from core.export.document.one_page import build_one_page_summary, build_slide_summary
from core.export.figures.figure import (
    FIGURE_SUFFIXES,
    IMAGE_SUFFIXES,
    FigureOptions,
    RenderedFigure,
    format_points_table,
    render_figure,
)
from core.export.figures.slide import render_slide
from core.export.writers import html
from core.files.writing import check_target_not_input, write_atomically
from core.settings.analysis_config import AnalysisConfig, Inputs, Source
from core.views.chart import Chart

# PDF pages, images and Word's charts need Qt, so the caller injects the renderer.
type QtRenderer = Callable[[blocks.Document | RenderedFigure, str, Progress], bytes]

REPORT_SUFFIXES = (".pdf", ".docx", ".html", ".xlsx", ".pptx", ".png", ".svg")


def check_suffix(path: Path, suffixes: tuple[str, ...]) -> str:
    """Return the lower-case suffix of `path`. Raise InputError if it is not in `suffixes`."""
    if (suffix := path.suffix.lower()) not in suffixes:
        raise InputError(
            LazyString("“{file}” must end in one of {endings}.", file=path.name, endings=" ".join(suffixes))
        )
    return suffix


def _write_bytes(content: bytes, path: Path, inputs: Inputs, progress: Progress) -> None:
    # The last cancellation point, while the existing file is still intact.
    progress.report(LazyString("Working"), 1.0)
    with write_atomically(path, inputs) as temporary_path:
        temporary_path.write_bytes(content)


def write_report(analysis: Analysis, path: Path, render_with_qt: QtRenderer, progress: Progress) -> None:
    """Write the report to `path`: the one-page summary for .png and .svg, slides for .pptx, else the full report."""

    def build_for_suffix(suffix: str) -> blocks.Document:
        if suffix in (".png", ".svg"):
            return build_one_page_summary(analysis, progress)
        if suffix == ".pptx":
            return deck.build_deck(analysis, progress)
        if suffix == ".xlsx":
            return report.build_workbook_report(analysis, progress)
        return report.build_report(analysis, progress)

    with override_locale(None, analysis.domain):
        write_document(build_for_suffix, analysis.config, path, render_with_qt, progress)


def write_document(
    build_document: Callable[[str], blocks.Document],
    analysis_config: AnalysisConfig,
    path: Path,
    render_with_qt: QtRenderer,
    progress: Progress,
) -> None:
    """Write `build_document(suffix)` to `path`, building and rendering it in the report's language."""
    suffix = check_suffix(path, REPORT_SUFFIXES)
    check_target_not_input(path, analysis_config.inputs)
    if analysis_config.report.template:
        check_target_not_input(path, Inputs(Source(analysis_config.report.template)))
    with override_locale(analysis_config.report.language), override_decimals(analysis_config.choices.decimals):
        if suffix == ".xlsx":
            from core.export.writers import workbook

            content = workbook.render_document(build_document(suffix))
        elif suffix == ".pptx":
            from core.export.writers import slides

            content = slides.render_document(build_document(suffix), progress)
        elif suffix == ".html":
            content = html.render_document(build_document(suffix)).encode()
        else:
            content = render_with_qt(build_document(suffix), suffix, progress)
    _write_bytes(content, path, analysis_config.inputs, progress)


def _encode_figure(
    rendered_figure: RenderedFigure, suffix: str, render_with_qt: QtRenderer, progress: Progress
) -> bytes:
    return rendered_figure.svg.encode() if suffix == ".svg" else render_with_qt(rendered_figure, suffix, progress)


def write_figure(
    analysis: Analysis, chart: Chart, options: FigureOptions, path: Path, render_with_qt: QtRenderer, progress: Progress
) -> None:
    """Write `chart` to `path` as an image or, for .csv, as a table of its points."""
    if (suffix := check_suffix(path, FIGURE_SUFFIXES)) == ".csv":
        # Without a byte-order mark, Excel reads the file in the system code page.
        content = format_points_table(chart, options).encode("utf-8-sig")
    else:
        content = _encode_figure(render_figure(chart, analysis.evaluator, options), suffix, render_with_qt, progress)
    _write_bytes(content, path, analysis.config.inputs, progress)


def write_slide(analysis: Analysis, path: Path, render_with_qt: QtRenderer, progress: Progress) -> None:
    suffix = check_suffix(path, IMAGE_SUFFIXES)
    with (
        override_locale(analysis.config.report.language, analysis.domain),
        override_decimals(analysis.config.choices.decimals),
    ):
        content = _encode_figure(
            render_slide(build_slide_summary(analysis, progress)), suffix, render_with_qt, progress
        )
    _write_bytes(content, path, analysis.config.inputs, progress)
