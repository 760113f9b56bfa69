"""Tables that compare models."""

from dataclasses import replace
from typing import Any

from core.analysis.comparison import metric_differences
from core.analysis.comparison.cross_table import compute_cross_table
from core.analysis.comparison.metric_differences import PairedTestMethod
from core.analysis.comparison.swap_analysis import SWAP_IN, SWAP_OUT, compute_swap_set
from core.analysis.comparison.threshold_matching import plan_threshold_matching
from core.analysis.evaluator import Evaluator
from core.analysis.findings.model_comparison import (
    InsignificantLead,
    SecondaryDifference,
    SignificantLead,
    compare_models,
)
from core.analysis.performance.row_listing import ListingFilter
from core.analysis.tasks import (
    BinaryLabelTask,
    BinaryScoreTask,
)
from core.analysis.thresholds.policy import Zone
from core.base.arrays import FloatArray
from core.base.formatting import MetricValue, NumberFormat, format_number, make_count
from core.base.i18n import _, get_domain
from core.stats.curve_dominance import Dominance
from core.stats.differences import Difference
from core.stats.metrics import AT_THRESHOLD, DIAGNOSTIC, RANKING, Metric
from core.views.cutoff.zone_tables import build_amount_cells
from core.views.items import applies_to, define_item, has_threshold
from core.views.overview.metric_tables import build_metric_cell, format_thresholds_note, get_headline_metrics
from core.views.phrases import build_threshold_cell, format_zone_boundary, to_mid_sentence_case
from core.views.profiles import get_profile
from core.views.table import Cell, Column, ModelLink, Shade, Table, build_data_columns

_MAX_OTHER_METRICS = 4
_DIAGNOSTIC_METRICS = (
    *(AT_THRESHOLD[key] for key in ("recall", "specificity", "precision", "npv")),
    *(DIAGNOSTIC[key] for key in ("lr_positive", "lr_negative")),
)


def list_common_rows_notes(evaluator: Evaluator) -> list[str]:
    """Return a note with the number of common rows if any model has more, otherwise an empty list."""
    subset = evaluator.subset
    if all(subset.for_model(model) is subset for model in evaluator.models):
        return []
    return [_("Compared on the {n} rows that every model covers.", n=f"{subset.labeled_row_count:,}")]


def _has_two_scores(evaluator: Evaluator) -> bool:
    """Return True if the active and the comparison model are scores, and not two scales of one model."""
    if not evaluator.has_scores or evaluator.comparison_model is None:
        return False
    return not evaluator.dataset.are_same_model(evaluator.model, evaluator.comparison_model)


def _list_dominance_notes(evaluator: Evaluator, model_a: str, model_b: str) -> list[str]:
    """Return a note on which model's ROC curve dominates, and one on the PR curves if one of those does.

    If the ROC curves cross, each model's largest lead is given. For PR it is not: precision is too erratic among the
    top-scored rows.
    """
    if evaluator.subset.compare_aucs(model_a, model_b).value is None:
        return []
    roc, precision = evaluator.subset.get_curve_gaps(model_a, model_b)
    winners = {Dominance.FIRST: model_a, Dominance.SECOND: model_b}
    notes = []
    if roc.dominance in winners:
        notes.append(_("The ROC curve of “{model}” encloses the other.", model=winners[roc.dominance]))
    elif roc.dominance is not Dominance.SAME:
        first, second = (format_number(lead, NumberFormat.PERCENT) for lead in (roc.first, roc.second))
        notes.append(
            _(
                "The ROC curves cross: at an equal flagged share, “{a}” leads by up to {first} of the positives, "
                "and “{b}” by up to {second}.",
                a=model_a,
                b=model_b,
                first=first,
                second=second,
            )
        )
    if precision.dominance in winners:
        notes.append(_("The PR curve of “{model}” encloses the other.", model=winners[precision.dominance]))
    return notes


def _build_test_cells(test: Difference, number_format: NumberFormat) -> list[Cell]:
    """Return the cells of a paired test: the difference with its interval, and the p-value."""
    return [
        MetricValue(test.value, number_format, test.low, test.high, test.reason),
        MetricValue(test.p, NumberFormat.P_VALUE, reason=test.reason),
    ]


def _format_matching_note(evaluator: Evaluator) -> str:
    threshold_matching = plan_threshold_matching(evaluator)
    if threshold_matching is None:
        return _("Decisions are made at each model's own threshold.")
    return _(
        "A model with only a default threshold is cut to flag as many rows as “{model}”.",
        model=threshold_matching.anchor,
    )


def _label_models(evaluator: Evaluator, top_model: str) -> dict[str, str]:
    """Return each model's verdict label. `top_model` is "best" only if it significantly beats all tested models."""
    kinds = {
        finding.other_model: finding.kind
        for finding in compare_models(evaluator)
        if finding.model == top_model and not isinstance(finding, SecondaryDifference)
    }
    labels = {SignificantLead.kind: _("behind"), InsignificantLead.kind: _("not clearly behind")}
    model_labels = {model: labels.get(kind, "") for model, kind in kinds.items()}
    title = _("best") if set(kinds.values()) == {SignificantLead.kind} else _("leads")
    return model_labels | {top_model: f"★ {title}"}


@define_item(depends_on_threshold=has_threshold)
def build_ranking_table(evaluator: Evaluator) -> Table:
    """Return the models from best to worst, followed by those for which the ranking metric is undefined."""
    metric, ranked = metric_differences.get_ranking_metric(evaluator), metric_differences.rank_models(evaluator)
    models = [
        *ranked,
        *(model for model in evaluator.distinct_models if set(ranked).isdisjoint(evaluator.list_aliases(model))),
    ]
    other_metrics = [other_metric for other_metric in get_headline_metrics(evaluator) if other_metric is not metric][
        :_MAX_OTHER_METRICS
    ]
    verdicts = _label_models(evaluator, models[0])
    common_group = replace(evaluator.selected_group, subset=evaluator.subset.common)
    table_rows: list[list[Cell]] = []
    for model in models:
        metric_values = (
            build_metric_cell(evaluator, other_metric, model, common_group, with_interval=False)
            for other_metric in other_metrics
        )
        ranking_value = metric_differences.compute_compared_value(evaluator, metric, model) if model in ranked else ""
        table_rows.append([model, verdicts.get(model, ""), ranking_value, *metric_values])
    columns = [
        Column("model", _("Model")),
        Column("verdict", _("Verdict")),
        *map(Column.from_metric, [metric, *other_metrics]),
    ]
    title = _("Models, ranked by {metric}", metric=to_mid_sentence_case(metric.name))
    notes = list_common_rows_notes(evaluator)
    if evaluator.depends_on_threshold(metric):
        notes.append(_format_matching_note(evaluator))
    return Table("models", title, columns, table_rows, notes, row_links=list(map(ModelLink, models)))


def _get_test_name(evaluator: Evaluator, metric: Metric[Any]) -> str:
    labels = {
        PairedTestMethod.DELONG: "DeLong",
        PairedTestMethod.MCNEMAR: "McNemar",
        PairedTestMethod.PAIRED_T: _("paired t"),
        PairedTestMethod.DIEBOLD_MARIANO: "Diebold–Mariano",
        PairedTestMethod.RESAMPLING: _("resampling"),
    }
    return labels[metric_differences.select_test_method(evaluator, metric)]


@define_item(depends_on_threshold=has_threshold)
def build_pairwise_table(evaluator: Evaluator) -> Table:
    """Compare the active model with the comparison model on each metric that has a paired test."""
    model_a, model_b = evaluator.model, str(evaluator.comparison_model)
    table_rows: list[list[Cell]] = []
    # The verdict on the ranking metric is corrected for all pairs of models.
    insignificant_pairs = [
        (finding.metric, {finding.model, finding.other_model})
        for finding in compare_models(evaluator)
        if isinstance(finding, InsignificantLead)
    ]
    for metric in metric_differences.list_tested_metrics(evaluator, model_a, model_b):
        test = metric_differences.compute_difference(evaluator, metric, model_a, model_b)
        values = (
            metric_differences.compute_compared_value(evaluator, metric, model, with_interval=False)
            for model in (model_a, model_b)
        )
        winner = metric_differences.get_better_model(test, metric, model_a, model_b)
        if (metric, {model_a, model_b}) in insignificant_pairs:
            winner = ""
        table_rows.append(
            [
                str(metric.name),
                *values,
                *_build_test_cells(test, metric.number_format),
                winner,
                _get_test_name(evaluator, metric),
            ]
        )
    columns = [
        Column("metric", _("Metric")),
        Column("a", model_a),
        Column("b", model_b),
        Column("difference", _("Difference")),
        Column("p", "p"),
        Column("better", _("Better")),
        Column("test", _("Test")),
    ]
    notes = [*list_common_rows_notes(evaluator), _("Each p stands alone, with no correction for the number of tests.")]
    if evaluator.has_scores:
        notes += [_format_matching_note(evaluator), *_list_dominance_notes(evaluator, model_a, model_b)]
    return Table("differences", _("“{a}” against “{b}”", a=model_a, b=model_b), columns, table_rows, notes)


def _build_crosstab_table(
    evaluator: Evaluator, key: str, title: str, values: FloatArray, number_format: NumberFormat
) -> Table:
    """Return `values` as a table of the active model's bands (rows) by the comparison model's bands (columns)."""
    crosstab = compute_cross_table(evaluator)
    table_rows: list[list[Cell]] = [[name, *[""] * len(crosstab.column_labels)] for name in crosstab.row_labels]
    for row, column in zip(*crosstab.weight_sums.nonzero(), strict=True):
        table_rows[row][column + 1] = MetricValue(float(values[row, column]), number_format)
    note = _(
        "Rows are the bands of “{a}”, and columns those of “{b}”.", a=evaluator.model, b=evaluator.comparison_model
    )
    return Table(
        key,
        title,
        [
            Column("band", f"{evaluator.model} \\ {evaluator.comparison_model}"),
            *build_data_columns("band", crosstab.column_labels),
        ],
        table_rows,
        [note, *list_common_rows_notes(evaluator)],
    )


@define_item()
def build_crosstab_rate_table(evaluator: Evaluator) -> Table | None:
    """Return the event rate by both models' bands.

    A rate that varies along a row shows information in the comparison model that the active model lacks.
    """
    if not _has_two_scores(evaluator):
        return None
    crosstab = compute_cross_table(evaluator)
    table = _build_crosstab_table(
        evaluator, "cross_rates", _("Event rate by both models' bands"), crosstab.event_rates, NumberFormat.PERCENT
    )
    return replace(
        table,
        shades={(row, column + 1): Shade(intensity) for (row, column), intensity in crosstab.shading_levels.items()},
    )


@define_item()
def build_crosstab_count_table(evaluator: Evaluator) -> Table | None:
    if not _has_two_scores(evaluator):
        return None
    weight_sums = compute_cross_table(evaluator).weight_sums
    return _build_crosstab_table(
        evaluator, "cross_counts", _("Count by both models' bands"), weight_sums, NumberFormat.COUNT
    )


@define_item(depends_on_threshold=has_threshold)
def build_swap_set_table(evaluator: Evaluator) -> Table | None:
    if not _has_two_scores(evaluator):
        return None
    swap_analysis = compute_swap_set(evaluator)
    champion, challenger = swap_analysis.champion, swap_analysis.challenger
    decision_labels = {
        SWAP_IN: _("Flagged only by {champion}", champion=champion.model),
        SWAP_OUT: _("Flagged only by {challenger}", challenger=challenger.model),
        (1, 1): _("Flagged by both"),
        (0, 0): _("Cleared by both"),
    }
    table_rows: list[list[Cell]] = []
    for decisions, name in decision_labels.items():
        swap = swap_analysis.cells[decisions]
        amounts = build_amount_cells(swap.amounts)
        table_rows.append(
            [name, make_count(swap.weight_sum), swap.share, make_count(swap.events), swap.event_rate, *amounts.values()]
        )
    note = _(
        "“{model}” flags {share} at {threshold}; “{rival}” flags {rival_share} at {rival_threshold}.",
        model=champion.model,
        share=swap_analysis.champion_flagged_rate.text,
        threshold=build_threshold_cell(evaluator, *champion),
        rival=challenger.model,
        rival_share=swap_analysis.challenger_flagged_rate.text,
        rival_threshold=build_threshold_cell(evaluator, *challenger),
    )
    columns = [
        Column("decision", _("Decision")),
        Column("count", _("Count")),
        Column("share", _("Share")),
        Column("events", _("Events")),
        Column("event_rate", _("Event rate")),
        *amounts,
    ]
    notes = [note, _("“{model}” is the champion.", model=champion.model), *list_common_rows_notes(evaluator)]
    if evaluator.subset.outcome_row_count < evaluator.subset.row_count:
        notes.append(_("Only rows with an outcome count here."))
    links = [ListingFilter("swap", *decisions) for decisions in decision_labels]
    return Table("swaps", _("Swap set at an equal flagged share"), columns, table_rows, notes, row_links=links)


def _opens_cutoff_tab(evaluator: Evaluator) -> bool:
    return evaluator.has_scores and "diagnostic" in get_profile().leading_items


@define_item(depends_on_threshold=has_threshold)
def build_leading_accuracy_table(evaluator: Evaluator) -> Table | None:
    """Return the diagnostic accuracy for the Cutoff tab, if the field's profile leads with it."""
    return _build_accuracy_table(evaluator) if _opens_cutoff_tab(evaluator) else None


@define_item(depends_on_threshold=has_threshold)
@applies_to(BinaryScoreTask, BinaryLabelTask)
def build_diagnostic_accuracy_table(evaluator: Evaluator) -> Table | None:
    """Return the diagnostic accuracy for the Compare tab, or None for lending and if the Cutoff tab has it."""
    if get_domain() == "lending" or _opens_cutoff_tab(evaluator):
        return None
    return _build_accuracy_table(evaluator)


def _build_accuracy_table(evaluator: Evaluator) -> Table:
    """Return a journal-style table with a row for each model at its own threshold."""
    auc = RANKING["roc_auc"]
    table_rows: list[list[Cell]] = []
    for model in evaluator.models:
        threshold = " ".join(format_zone_boundary(evaluator, model, Zone.REJECT)) if evaluator.has_scores else ""
        metric_values = (evaluator.evaluate_metric(metric, model) for metric in _DIAGNOSTIC_METRICS)
        table_rows.append(
            [model, build_metric_cell(evaluator, auc, model), threshold.removeprefix("= "), *metric_values]
        )
    columns = [
        Column("model", _("Model")),
        Column.from_metric(auc),
        Column("threshold", _("Threshold")),
        *map(Column.from_metric, _DIAGNOSTIC_METRICS),
    ]
    notes = [format_thresholds_note(evaluator)] if evaluator.has_scores else []
    title = _("Diagnostic accuracy, with 95% intervals")
    return Table("diagnostic", title, columns, table_rows, notes, stacks_intervals=True).drop_empty_columns()
