"""The intercept and slope that would correct a miscalibrated model, with its metrics before and after."""

import math
from contextlib import suppress

from core.analysis.evaluator import Evaluator
from core.analysis.findings.calibration import detect_miscalibration
from core.analysis.maturity import select_mature_rows
from core.base.formatting import MetricValue, format_exact
from core.base.i18n import _
from core.settings.roles import Scaling
from core.stats.metrics import CALIBRATION, PROBABILITY
from core.stats.metrics.calibration import Recalibration, recalibrate
from core.stats.metrics.definition import UndefinedMetricError
from core.views.items import define_item
from core.views.table import Cell, Column, Table

_METRICS = (CALIBRATION["observed_expected"], CALIBRATION["ece"], PROBABILITY["brier"], PROBABILITY["log_loss"])


def format_scaling(scaling: Scaling) -> str:
    return _(
        "odds of {odds} to 1 at {base} points, PDO {pdo}",
        odds=format_exact(scaling.odds),
        base=format_exact(scaling.base),
        pdo=format_exact(scaling.pdo),
    )


def _list_scaling_notes(evaluator: Evaluator, correction: Recalibration) -> list[str]:
    """Return a note with the scaling that applies `correction`, if the active model is points."""
    model = evaluator.dataset.get_model(evaluator.model)
    if model.scaling is None:
        return []
    shift = -correction.intercept if model.low_is_positive else correction.intercept
    with suppress(OverflowError, ValueError):
        odds = math.exp(shift + correction.slope * math.log(model.scaling.odds))
        scaling = Scaling(
            model.scaling.base, float(f"{odds:.4g}"), float(f"{model.scaling.pdo / correction.slope:.4g}")
        )
        return [_("As a scaling: {scaling}.", scaling=format_scaling(scaling))]
    return []


@define_item(per_model=True)
def build_recalibration_table(evaluator: Evaluator) -> Table | None:
    """Return the table if the active model has a calibration alarm. Like that alarm, it excludes immature periods."""
    model = evaluator.model
    if not any(finding.is_alarm for finding in detect_miscalibration(evaluator, model)):
        return None
    subset = select_mature_rows(evaluator.grouping, model, evaluator.selected_group).subset
    try:
        correction = subset.get_or_compute(
            ("recalibration", model), lambda: recalibrate(subset.get_probabilities(model))
        )
    except UndefinedMetricError:
        return None
    table_rows: list[list[Cell]] = [
        [_("Intercept##correction"), MetricValue(0.0), MetricValue(correction.intercept)],
        [_("Slope##correction"), MetricValue(1.0), MetricValue(correction.slope)],
    ]
    for metric in _METRICS:
        before = evaluator.evaluate_subset(metric, model, subset, with_interval=False)
        table_rows.append([str(metric.name), before, metric.evaluate(correction.probabilities, with_interval=False)])
    notes = [
        _("Corrected log-odds = intercept + slope × log-odds. The ranking does not change."),
        *_list_scaling_notes(evaluator, correction),
        _("It is fitted on these rows, so confirm it on later ones."),
    ]
    columns = [
        Column("metric", _("Metric")),
        Column("before", _("Before##correction")),
        Column("after", _("After##correction")),
    ]
    return Table("recalibration", _("Recalibration"), columns, table_rows, notes)
