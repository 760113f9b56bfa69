"""Every metric, by family."""

from typing import Any

from core.stats.metrics.calibration import CALIBRATION
from core.stats.metrics.concentration import CONCENTRATION
from core.stats.metrics.concordance import CONCORDANCE
from core.stats.metrics.definition import Metric, MetricFamily
from core.stats.metrics.diagnostic import AT_PREVALENCE, BENEFIT, DIAGNOSTIC
from core.stats.metrics.forecast import FORECAST, QUANTILES
from core.stats.metrics.impact import IMPACT
from core.stats.metrics.matrix import MULTICLASS, ORDINAL
from core.stats.metrics.multiclass import CLASS_PROBABILITY
from core.stats.metrics.probability import PROBABILITY
from core.stats.metrics.ranking import RANKING
from core.stats.metrics.regression import PREDICTION_INTERVALS, REGRESSION
from core.stats.metrics.stability import STABILITY
from core.stats.metrics.threshold import AT_THRESHOLD

__all__ = [
    "AT_PREVALENCE",
    "AT_THRESHOLD",
    "BENEFIT",
    "CALIBRATION",
    "CLASS_PROBABILITY",
    "CONCENTRATION",
    "CONCORDANCE",
    "DIAGNOSTIC",
    "FAMILIES",
    "FAMILY_BY_METRIC",
    "FORECAST",
    "IMPACT",
    "MULTICLASS",
    "ORDINAL",
    "PREDICTION_INTERVALS",
    "PROBABILITY",
    "QUANTILES",
    "RANKING",
    "REGRESSION",
    "STABILITY",
    "THRESHOLD_FAMILIES",
    "Metric",
    "MetricFamily",
]

FAMILIES: tuple[MetricFamily[Any], ...] = (
    RANKING,
    CONCORDANCE,
    AT_THRESHOLD,
    DIAGNOSTIC,
    AT_PREVALENCE,
    BENEFIT,
    PROBABILITY,
    CALIBRATION,
    CONCENTRATION,
    MULTICLASS,
    ORDINAL,
    CLASS_PROBABILITY,
    REGRESSION,
    FORECAST,
    PREDICTION_INTERVALS,
    QUANTILES,
    STABILITY,
    IMPACT,
)
# The families that are computed from TP, FP, FN and TN, and so depend on the threshold.
THRESHOLD_FAMILIES = (AT_THRESHOLD, DIAGNOSTIC, AT_PREVALENCE, BENEFIT)
FAMILY_BY_METRIC = {metric: family for family in FAMILIES for metric in family.metrics}
