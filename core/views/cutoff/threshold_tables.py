"""The table of metrics at each candidate threshold."""

from core.analysis.evaluator import Evaluator
from core.analysis.performance import curves
from core.base.formatting import make_count
from core.base.i18n import _
from core.stats.metrics import AT_THRESHOLD, DIAGNOSTIC
from core.views.items import define_item
from core.views.phrases import build_threshold_cell
from core.views.table import Cell, Column, Table, ThresholdLink, blank_if_undefined

_METRICS_WITH_INTERVALS = (AT_THRESHOLD["recall"], AT_THRESHOLD["specificity"])
_METRICS_WITHOUT_INTERVALS = (
    AT_THRESHOLD["precision"],
    AT_THRESHOLD["npv"],
    DIAGNOSTIC["lr_positive"],
    DIAGNOSTIC["lr_negative"],
)
# With at most this many cases, the band table already has a row for each.
_MAX_CASES_IN_BAND_TABLE = 10


@define_item(per_model=True)
def build_threshold_table(evaluator: Evaluator) -> Table | None:
    if evaluator.subset.labeled_case_count <= _MAX_CASES_IN_BAND_TABLE:
        return None
    cutoffs, metrics = curves.compute_cutoff_counts(evaluator), (*_METRICS_WITH_INTERVALS, *_METRICS_WITHOUT_INTERVALS)
    table_rows: list[list[Cell]] = []
    for threshold, counts in zip(cutoffs.thresholds, cutoffs.counts, strict=True):
        metric_values = (metric.evaluate(counts, metric in _METRICS_WITH_INTERVALS) for metric in metrics)
        count_cells = (make_count(counts.tp), make_count(counts.fp))
        first_cell = build_threshold_cell(evaluator, evaluator.model, threshold)
        table_rows.append([first_cell, *count_cells, *map(blank_if_undefined, metric_values)])
    title = _("Every cutoff") if cutoffs.is_complete else _("Cutoffs at every half percent of the rows")
    sign = "≤" if evaluator.dataset.get_model(evaluator.model).low_is_positive else "≥"
    columns = [
        Column("threshold", f"{_('Threshold')} ({sign})"),
        Column("tp", "TP"),
        Column("fp", "FP"),
        *map(Column.from_metric, metrics),
    ]
    links = list(map(ThresholdLink, cutoffs.thresholds))
    return Table("cutoffs", title, columns, table_rows, row_links=links, too_large_to_print=True)
