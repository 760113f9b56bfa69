"""The audit record: the files, settings and definitions needed to reproduce the results."""

from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

from core import __version__
from core.analysis.evaluator import Evaluator
from core.analysis.monitoring.stability import get_reference_name
from core.analysis.performance.band_table import shorten_band_edges
from core.analysis.pipeline import Analysis
from core.base.concurrency import Progress
from core.base.formatting import NumberFormat, format_number
from core.base.i18n import LazyString, _
from core.export.document.blocks import ChartBlock, KeyMetricsBlock, Section
from core.settings.evaluation_config import CutoffRule
from core.settings.roles import ROLES, ScoreScale, TaskKind
from core.stats import bootstrap
from core.views.calibration.recalibration import format_scaling
from core.views.overview.metric_tables import format_metric_name
from core.views.phrases import describe_selection, format_decision_rule, format_zone_rule, list_strategy_steps
from core.views.table import Column, Table

type Setting = tuple[str, str | None]  # A (label, value) pair. It is omitted if the value is empty.

TASK_NAMES = {
    TaskKind.BINARY: LazyString("Binary"),
    TaskKind.MULTICLASS: LazyString("Multiclass"),
    TaskKind.REGRESSION: LazyString("Regression"),
    TaskKind.MULTILABEL: LazyString("Multi-label"),
}


def build_files_table(analysis: Analysis, progress: Progress) -> Table:
    """Return a table with the name and SHA-256 of each input."""
    digests = analysis.load_result.columns.provenance.compute_digests(progress)
    table_rows = [
        [Path(source.path).name, digest] for source, digest in zip(analysis.config.inputs.sources, digests, strict=True)
    ]
    return Table("files", _("Files"), [Column("file", _("File")), Column("sha256", "SHA-256")], table_rows)


def _format_exact_value(value: float) -> str:
    return format_number(value, NumberFormat.EXACT)


def _iter_data_settings(analysis: Analysis) -> Iterator[Setting]:
    evaluator, roles, inputs = analysis.evaluator, analysis.load_result.roles, analysis.config.inputs
    yield _("Sheet"), analysis.load_result.columns.table.source.sheet
    if inputs.truth_file or inputs.model_files:
        yield _("Files matched by"), _("row order") if inputs.by_row_order else inputs.id or _("id")
    yield _("Task"), str(TASK_NAMES[evaluator.dataset.task])
    for role in ROLES:
        yield str(role.name), ", ".join(roles.get_columns(role))
    if evaluator.dataset.targets:
        yield _("Targets"), "; ".join(target.outcome_id for target in roles.targets)
    yield _("Positive class"), evaluator.dataset.positive_label
    if evaluator.dataset.follow_up:
        yield _("Horizon"), _format_exact_value(evaluator.dataset.follow_up.horizon)
    yield _("Left out"), ", ".join(roles.leave_out or ())
    yield _("Segments"), ", ".join(evaluator.config.slicing.segments)
    yield _("Reference"), get_reference_name(evaluator)
    yield _("Showing"), describe_selection(evaluator)
    if evaluator.dataset.classes:
        yield "β", _format_exact_value(evaluator.config.beta)


def _iter_model_settings(analysis: Analysis, model_name: str) -> Iterator[Setting]:
    evaluator, model = analysis.evaluator, analysis.evaluator.dataset.get_model(model_name)
    yield _("Column of {model}", model=model_name), model.renamed_from
    if analysis.load_result.roles.scales.get(model.column) is ScoreScale.PERCENT:
        yield _("Scale of {model}", model=model_name), _("percent, divided by 100")
    if model.scaling:
        yield _("Scale of {model}", model=model_name), format_scaling(model.scaling)
    if evaluator.has_scores:
        direction = _("low is positive") if model.low_is_positive else _("high is positive")
        yield _("Direction of {model}", model=model_name), direction
        yield (
            _("Threshold of {model}", model=model_name),
            f"{format_decision_rule(evaluator, model_name)} ({evaluator.get_policy(model_name).rationale})",
        )
    yield _("Grades of “{column}”, from the best", column=model.column), ", ".join(dict(model.grades).values())
    if evaluator.has_scores:
        yield _("Strategy of {model}", model=model_name), " → ".join(list_strategy_steps(evaluator, model_name))
    if evaluator.has_review_zone(model_name):
        yield _("Zones of {model}", model=model_name), format_zone_rule(evaluator, model_name)
    if evaluator.has_scores or (not evaluator.dataset.classes and get_reference_name(evaluator)):
        yield (
            _("Band edges of {model}", model=model_name),
            ", ".join(map(_format_exact_value, shorten_band_edges(evaluator, model_name))),
        )


def _iter_evaluation_settings(evaluator: Evaluator) -> Iterator[Setting]:
    config = evaluator.config
    if any(cutoff.rule is CutoffRule.COST for cutoff in config.cutoffs.values()):
        yield _("Costs"), f"FP {_format_exact_value(config.cost_fp)}, FN {_format_exact_value(config.cost_fn)}"
    if config.terms:
        yield _("Margin on goods (%)"), f"{100 * config.terms.margin:.12g}"
        yield _("Loss rate on bads (%)"), f"{100 * config.terms.loss_rate:.12g}"
    if config.prevalence:
        yield _("Prevalence"), _format_exact_value(config.prevalence)
    if evaluator.class_ranks:
        yield _("Class order"), " < ".join(config.class_order)
    if config.resamples:
        yield _("Bootstrap"), _("{n} Poisson resamples, seed {seed}", n=config.resamples, seed=bootstrap.SEED)
    yield _("Version"), f"Scorelens {__version__}"


def build_settings_table(analysis: Analysis) -> Table:
    entries = list(_iter_data_settings(analysis))
    for model in analysis.evaluator.models:
        entries += _iter_model_settings(analysis, model)
    entries += _iter_evaluation_settings(analysis.evaluator)
    table_rows = [[name, value] for name, value in entries if value]
    return Table("settings", _("Settings"), [Column("setting", _("Setting")), Column("value", _("Value"))], table_rows)


def _iter_labels(sections: Sequence[Section]) -> Iterator[str]:
    """Yield every heading, row label and axis label in `sections` that could be a metric's name."""
    for block in (block for section in sections for block in section.blocks):
        if isinstance(block, Table):
            yield from block.headings
            yield from (cell for row in block.rows for cell in row[:2] if isinstance(cell, str))
        elif isinstance(block, KeyMetricsBlock):
            yield from (name for name, _metric_value in block.items)
        elif isinstance(block, ChartBlock):
            yield from (axis.label for picture in block.items for axis in (picture.chart.x, picture.chart.y))


def _iter_method_notes(evaluator: Evaluator, labels: set[str]) -> Iterator[str]:
    yield str(evaluator.task.interval_note)
    yield _("An alarm needs a size that matters, and a test that passes Holm's correction over the whole report.")
    yield from map(str, evaluator.task.method_notes)
    if _("Jeffreys p") in labels:
        yield _("The Jeffreys p of a band with N rows and D events is BetaCDF(mean probability; D + ½, N − D + ½).")
    if evaluator.dataset.weights.weight is not None:
        yield _(
            "Weights are sampling weights: they change the figures, while uncertainty comes from the rows there are."
        )
    if evaluator.dataset.follow_up:
        yield _(
            "Rows that are censored before the horizon are represented by inverse probability of censoring weights "
            "(Kaplan–Meier, within each group). Harrell's C has a jackknife interval, and curves Greenwood's variance."
        )
    if not evaluator.dataset.classes:
        yield _("Error is predicted minus actual.")


def build_definitions_table(evaluator: Evaluator, sections: Sequence[Section]) -> Table:
    """Return the formula of each metric that `sections` name, with notes on the statistical methods."""
    labels, model_group_pairs = (
        set(_iter_labels(sections)),
        product(evaluator.models, evaluator.reported_groups),
    )
    metrics = dict.fromkeys(
        metric for model, group in model_group_pairs for metric in evaluator.iter_metrics(model, group)
    )
    table_rows = [
        [str(metric.name), str(metric.formula)] for metric in metrics if format_metric_name(evaluator, metric) in labels
    ]
    return Table(
        "definitions",
        _("Definitions"),
        [Column("metric", _("Metric")), Column("formula", _("Formula"))],
        table_rows,
        list(_iter_method_notes(evaluator, labels)),
    )
