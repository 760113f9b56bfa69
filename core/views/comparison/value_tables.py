"""What a change is worth: replacing the champion, or adding a second score."""

from core.analysis.comparison.incremental_value import compute_incremental_value
from core.analysis.evaluator import Evaluator
from core.analysis.performance.challenger import compare_approvals
from core.analysis.performance.strategy import ZoneTotals, is_strategy_enabled
from core.base.formatting import MetricValue, NumberFormat
from core.base.i18n import _, get_domain
from core.views.comparison.tables import list_common_rows_notes
from core.views.items import define_item, has_threshold
from core.views.table import Cell, Column, Table, blank_if_undefined


def _list_approval_values(totals: ZoneTotals) -> list[MetricValue]:
    profit = MetricValue(totals.profit, NumberFormat.MONEY)
    return [totals.count_share, totals.counts.event_rate, profit]


@define_item(depends_on_threshold=has_threshold)
def build_challenger_value_table(evaluator: Evaluator) -> Table | None:
    """Return one row with the challenger's approval rate, bad rate and profit, each with its change."""
    comparison_model = evaluator.comparison_model
    if not (comparison_model and is_strategy_enabled(evaluator)):
        return None
    if evaluator.dataset.are_same_model(evaluator.model, comparison_model):
        return None
    (champion, before), (challenger, after) = compare_approvals(evaluator).items()
    row: list[Cell] = [challenger]
    for old, new in zip(_list_approval_values(before), _list_approval_values(after), strict=True):
        if old.value is None or new.value is None:
            row += ["", ""]
        else:
            row += [MetricValue(new.value, new.number_format), MetricValue(new.value - old.value, new.number_format)]
    columns = [Column("model", _("Model"))]
    labels = {"approval_rate": _("Approval rate"), "event_rate": _("Bad rate of approved"), "profit": _("Profit")}
    for key, label in labels.items():
        columns += [Column(key, label), Column(f"{key}_change", _("Change##value"))]
    notes = [
        _("Without a cutoff of its own, a model flags as many rows as the other."),
        *list_common_rows_notes(evaluator),
    ]
    title = _("If “{challenger}” replaced “{champion}”", challenger=challenger, champion=champion)
    return Table("challenger_value", title, columns, [row], notes).drop_empty_columns()


@define_item()
def build_incremental_table(evaluator: Evaluator) -> Table | None:
    """Return what each other score adds to the active one: in lending, or if a score misses rows."""
    is_relevant = get_domain() == "lending" or is_strategy_enabled(evaluator) or evaluator.dataset.has_partial_coverage
    if not (evaluator.has_scores and is_relevant):
        return None
    models = [model for model in evaluator.distinct_models if model != evaluator.model]
    if not models:
        return None
    table_rows: list[list[Cell]] = []
    for model in models:
        value = compute_incremental_value(evaluator.subset, evaluator.model, model)
        auc_gain = MetricValue(value.auc_gain.value, NumberFormat.DECIMAL, value.auc_gain.low, value.auc_gain.high)
        cells = value.coverage, value.missed_event_rate, auc_gain, MetricValue(value.ks_gain)
        table_rows.append([model, *map(blank_if_undefined, cells)])
    columns = [
        Column("model", _("Model")),
        Column("coverage", _("Coverage##score")),
        Column("missed_event_rate", _("Event rate of rows without it")),
        Column("auc_gain", _("AUC added")),
        Column("ks_gain", _("KS added")),
    ]
    note = _(
        "The two scores are combined by a cross-validated logistic regression. A row with only the first keeps it."
    )
    title = _("What each score adds to “{model}”", model=evaluator.model)
    return Table("incremental", title, columns, table_rows, [note]).drop_empty_columns()
