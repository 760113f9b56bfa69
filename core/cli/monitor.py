"""Run `scorelens monitor`."""

import argparse
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from core.analysis.portfolio.runner import run_portfolio
from core.base.concurrency import Progress
from core.base.i18n import LANGUAGES
from core.cli.evaluate import EXIT_ALERT, execute_command, use_utf8_streams
from core.cli.options import ArgumentParser
from core.export.output_files import REPORT_SUFFIXES, QtRenderer, check_suffix
from core.export.portfolio_report import build_portfolio_document, render_portfolio_json, write_portfolio_report
from core.export.writers import text
from core.files.writing import check_targets_distinct
from core.settings.evaluation_config import AlertLevel
from core.views.findings.formatter import format_finding


def _build_parser() -> argparse.ArgumentParser:
    parser = ArgumentParser(
        "scorelens monitor",
        description="Apply every saved analysis to its new files, and add them to the histories.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("directory", metavar="DIRECTORY", type=Path, help="the saved analyses")
    add("--data", metavar="DIRECTORY", type=Path, required=True, help="the new files")
    suffixes = " ".join(REPORT_SUFFIXES)
    add("--out", metavar="PATH", type=Path, action="append", default=[], help=f"a report: {suffixes}; repeatable")
    add("--format", choices=["text", "json"], default="text")
    add("--fail-on", choices=["amber", "red"], help="exit with status 3 on this light or worse, or a missing result")
    add("--language", choices=list(LANGUAGES))
    return parser


def _run_monitor(options: argparse.Namespace, render_with_qt: QtRenderer, progress: Progress) -> tuple[str, int]:
    """Run the command, and return the text to print and the exit status."""
    for path in options.out:
        check_suffix(path, REPORT_SUFFIXES)
    check_targets_distinct(options.out)
    portfolio = run_portfolio(options.directory, options.data, format_finding, progress)
    for path in options.out:
        write_portfolio_report(portfolio, path, render_with_qt, progress)
    exit_status = 0
    if options.fail_on and any(model.is_failing(AlertLevel(options.fail_on)) for model in portfolio.models):
        exit_status = EXIT_ALERT
    if options.format == "json":
        return render_portfolio_json(portfolio), exit_status
    return text.render_document(build_portfolio_document(portfolio, has_details=False)), exit_status


def run_monitor_command(arguments: Sequence[str], render_with_qt: QtRenderer) -> int:
    """Run `scorelens monitor` with `arguments`, and return the exit status."""
    use_utf8_streams()
    options = _build_parser().parse_args(arguments)
    return execute_command(partial(_run_monitor, options, render_with_qt), options.language)
