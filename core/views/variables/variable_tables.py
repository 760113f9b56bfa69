"""Tables of all variables, and of the selected variable's bins."""

from collections.abc import Iterator

from core.analysis.diagnostics import data_quality, feature_bins, feature_distribution, feature_summary
from core.analysis.evaluator import Evaluator
from core.base.formatting import MetricValue, NumberFormat, make_count
from core.base.i18n import _
from core.base.messages import format_name_list
from core.data.filters import format_level_name
from core.views.findings.phrases import build_drill_down_link
from core.views.items import define_item
from core.views.phrases import format_group_name, format_sample_name, number_labels, quote_group_name
from core.views.table import Cell, Column, Shade, Table, VariableLink, blank_if_undefined

# A change in share of at least this size gets the full shade.
_FULL_SHADE_SHARE_CHANGE = 0.15
# Bins are numbered instead if their names have this many characters in total.
_MAX_HEADING_CHARACTERS = 60


def get_outcome_headings(evaluator: Evaluator) -> tuple[str, str]:
    """Return the headings of a bin's observed value and predicted value."""
    observed, predicted = evaluator.task.outcome_headings
    return str(observed), str(predicted)


def get_bin_names(evaluator: Evaluator) -> list[str]:
    return [format_level_name(bin_.level.name) for bin_ in feature_bins.get_selected_variable_bins(evaluator)]


@define_item()
def build_variable_table(evaluator: Evaluator) -> Table:
    primary_group, variable_summaries = (
        feature_summary.get_focus_group(evaluator),
        feature_summary.summarize_variables(evaluator),
    )
    table_rows: list[list[Cell]] = []
    for summary in variable_summaries:
        drift = summary.drifts.get(primary_group) if primary_group else None
        worst_drift = summary.worst_period if len(evaluator.periods) > 1 else None
        missing, iv = (
            MetricValue(summary.missing_rate, NumberFormat.PERCENT),
            blank_if_undefined(MetricValue(summary.counts.iv)),
        )
        worst_cells: list[Cell] = (
            [MetricValue(worst_drift.psi), format_group_name(worst_drift.group)] if worst_drift else ["", ""]
        )
        table_rows.append([summary.name, missing, iv, MetricValue(drift.psi) if drift else "", *worst_cells])
    columns = [
        Column("variable", _("Variable")),
        Column("missing", _("Missing")),
        Column("iv", _("IV")),
        Column("psi", _("PSI")),
        Column("worst_psi", _("Worst PSI")),
        Column("period", _("Period")),
    ]
    notes = [_("Missing counts blanks and special values.")]
    if primary_group and any(summary.drifts for summary in variable_summaries):
        notes.append(_("PSI is that of {place} against the reference.", place=quote_group_name(primary_group)))
    elif feature_summary.has_frozen_reference(evaluator):
        notes.append(_("No PSI: the frozen reference holds no variables for these rows."))
    highlighted_names = {
        summary.name
        for summary in variable_summaries
        if summary.is_leak or (summary.worst_drift and summary.worst_drift.is_large)
    }
    highlighted_names |= {issue.variable for issue in data_quality.detect_feed_failures(evaluator)}
    warning_rows = frozenset(
        index for index, summary in enumerate(variable_summaries) if summary.name in highlighted_names
    )
    links = [VariableLink(summary.name) for summary in variable_summaries]
    return Table(
        "variables", _("Variables"), columns, table_rows, notes, warning_rows, row_links=links
    ).drop_empty_columns()


def _build_bin_columns(evaluator: Evaluator) -> list[Column]:
    return [
        Column("bin", _("Bin")),
        Column("count", _("Count")),
        Column("share", _("Share")),
        Column("labeled", _("With outcome")),
        Column("events", _("Events")),
        *map(Column, ("observed", "predicted"), get_outcome_headings(evaluator), strict=True),
        Column("woe", _("WOE")),
    ]


def _build_bin_cells(evaluator: Evaluator, bin_: feature_bins.VariableBinSummary) -> list[Cell]:
    has_unlabeled = evaluator.has_outcomes and len(evaluator.subset.unlabeled_rows) > 0
    counts = (
        MetricValue(bin_.labeled_weight if has_unlabeled else None, NumberFormat.COUNT),
        MetricValue(bin_.events, NumberFormat.COUNT),
    )
    metric_values = *counts, bin_.observed, bin_.predicted, MetricValue(bin_.woe)
    return [
        format_level_name(bin_.level.name),
        make_count(bin_.weight_sum),
        bin_.share,
        *map(blank_if_undefined, metric_values),
    ]


@define_item(per_model=True)
def build_bin_table(evaluator: Evaluator) -> Table:
    name, bin_stats = (
        feature_summary.get_selected_variable(evaluator).name,
        feature_bins.get_selected_variable_bins(evaluator),
    )
    table_rows = [[str(number), *_build_bin_cells(evaluator, bin_)] for number, bin_ in enumerate(bin_stats, 1)]
    links = [build_drill_down_link(evaluator, {name: bin_.level}) for bin_ in bin_stats]
    title = _("Bins of {variable}", variable=name)
    return Table(
        "bins", title, [Column("number", "#"), *_build_bin_columns(evaluator)], table_rows, row_links=links
    ).drop_empty_columns()


def iter_bin_tables(evaluator: Evaluator) -> Iterator[Table]:
    """Yield a table of bins for each variable, for the appendix of a validation report."""
    for summary in feature_summary.summarize_variables(evaluator):
        table_rows = [_build_bin_cells(evaluator, bin_) for bin_ in feature_bins.summarize_bins(evaluator, summary)]
        title = _("Bins of {variable}", variable=summary.name)
        yield Table("bins", title, _build_bin_columns(evaluator), table_rows).drop_empty_columns()


def build_all_bins_table(evaluator: Evaluator) -> Table:
    """Return the bins of every variable as one long table, for the workbook export."""
    table_rows: list[list[Cell]] = []
    for summary in feature_summary.summarize_variables(evaluator):
        table_rows += (
            [summary.name, *_build_bin_cells(evaluator, bin_)]
            for bin_ in feature_bins.summarize_bins(evaluator, summary)
        )
    columns = [Column("variable", _("Variable")), *_build_bin_columns(evaluator)]
    return Table("every_bin", _("Bins of every variable"), columns, table_rows).drop_empty_columns()


@define_item()
def build_bin_order_table(evaluator: Evaluator) -> Table | None:
    """Return the event rate by bin in each sample, highlighting bins whose order differs from the first sample."""
    if not (samples := feature_bins.compute_sample_bin_rates(evaluator)):
        return None
    bin_stats, names = feature_bins.get_selected_variable_bins(evaluator), get_bin_names(evaluator)
    table_rows: list[list[Cell]] = [
        [name, *(blank_if_undefined(entry.rates[row]) for entry in samples)] for row, name in enumerate(names)
    ]
    table_rows.append([_("IV"), *(blank_if_undefined(MetricValue(sample.iv)) for sample in samples)])
    consistent_samples = [format_sample_name(sample.name) for sample in samples[1:] if not sample.max_reversal]
    inverted_samples = [format_sample_name(sample.name) for sample in samples[1:] if sample.reversed_bins]
    notes = []
    if consistent_samples:
        notes.append(
            _(
                "The order of “{against}” holds in: {names}.",
                against=samples[0].name,
                names=format_name_list(consistent_samples),
            )
        )
    notes += (
        _(
            "In {name}, bins change order by up to {gap} points, which is not significant.",
            name=format_sample_name(sample.name),
            gap=f"{100 * sample.max_reversal:.2g}",
        )
        for sample in samples[1:]
        if sample.max_reversal and not sample.reversed_bins
    )
    if inverted_samples:
        notes.append(_("The marked bins clearly change places in: {names}.", names=format_name_list(inverted_samples)))
    inverted_bins = {index for sample in samples for index in sample.reversed_bins or ()}
    return Table(
        "bin_order",
        _(
            "Event rate by bin of {variable}, in each sample",
            variable=feature_summary.get_selected_variable(evaluator).name,
        ),
        [
            Column("bin", _("Bin")),
            *(Column(f"sample:{sample.name}", format_sample_name(sample.name)) for sample in samples),
        ],
        table_rows,
        notes,
        frozenset(row for row, entry in enumerate(bin_stats) if entry.index in inverted_bins),
    )


@define_item()
def build_bin_share_table(evaluator: Evaluator) -> Table | None:
    """Return the share of rows by bin in each period or sample, shaded by its change from the reference."""
    distributions = feature_distribution.compute_distribution_trend(evaluator).distributions
    if feature_summary.has_frozen_reference(evaluator) and (
        pair := feature_distribution.compare_with_reference(evaluator)
    ):
        distributions = [pair[0], *distributions]
    if len(distributions) < 2:
        return None
    table_rows: list[list[Cell]] = []
    shades = {}
    for row, distribution in enumerate(distributions):
        table_rows.append(
            [
                format_sample_name(distribution.name),
                *(MetricValue(share, NumberFormat.PERCENT) for share in distribution.shares),
            ]
        )
        for column, change in enumerate(distribution.changes, 1):
            shades[row, column] = Shade(min(abs(change) / _FULL_SHADE_SHARE_CHANGE, 1.0), change > 0)
    names = get_bin_names(evaluator)
    if sum(map(len, names)) >= _MAX_HEADING_CHARACTERS:
        names = number_labels(names)
    return Table(
        "bin_shares",
        _("Share of rows by bin of {variable}", variable=feature_summary.get_selected_variable(evaluator).name),
        [Column("group", _("Group")), *(Column(f"bin:{number}", name) for number, name in enumerate(names, 1))],
        table_rows,
        [_("Blue is a larger share than in the reference, and orange a smaller one.")],
        shades=shades,
    )
