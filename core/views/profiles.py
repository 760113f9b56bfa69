"""Field profiles: which metrics, charts and tables each field leads with, and which are behind "More".

A profile only orders and collapses content. No value depends on it, and the JSON has everything.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from core.analysis.evaluator import Evaluator
from core.base.i18n import Domain, LazyString, get_domain
from core.stats.metrics import Metric


@dataclass(frozen=True)
class FieldProfile:
    """Metrics are named by `Metric.key`, and items by `Chart.key` or `Table.key`. Others keep their usual position."""

    name: LazyString
    leading_metrics: tuple[str, ...]  # In order.
    secondary_metrics: frozenset[str]
    leading_items: tuple[str, ...]  # In order. The tables among them precede their tab's charts.
    secondary_items: frozenset[str]
    threshold_curves: tuple[str, ...] = ("precision", "recall", "f_beta")  # The lines of the chart by threshold.
    has_calibration_band: bool = False
    has_signatures: bool = True  # Whether a formal report prints an empty opinion and signature form.

    def is_metric_shown(self, evaluator: Evaluator, metric: Metric[Any]) -> bool:
        """Return True if a short summary lists `metric`."""
        if metric.key in self.leading_metrics:
            return True
        return evaluator.is_prominent(metric) and metric.key not in self.secondary_metrics

    def sort_metrics(self, metrics: Iterable[Metric[Any]]) -> list[Metric[Any]]:
        """Return `metrics` with the leading ones first."""
        return sorted(metrics, key=lambda metric: _get_rank(self.leading_metrics, metric.key))

    def sort_items[T](self, items: Iterable[T], get_key: Callable[[T], str]) -> list[T]:
        """Return `items` with the leading ones first and the secondary ones last."""
        return sorted(
            items,
            key=lambda item: (get_key(item) in self.secondary_items, _get_rank(self.leading_items, get_key(item))),
        )

    def is_item_secondary(self, evaluator: Evaluator, key: str) -> bool:
        """Return True if the chart or table `key` is behind "More". Without outcomes, PSI is all that there is."""
        return key in self.secondary_items and evaluator.has_outcomes


def _get_rank(keys: tuple[str, ...], key: str) -> int:
    return keys.index(key) if key in keys else len(keys)


_BAND_ITEMS = frozenset(
    {"bands", "cumulative_bands", "band_rates", "jeffreys", "rank_order", "cross_rates", "cross_counts"}
)
_PSI_ITEMS = frozenset({"psi", "psi_trend", "shift"})
_CLINICAL_ITEMS = frozenset({"cutoffs", "decision_curve", "calibration_tests", "subgroup_tests"})

PROFILES: dict[Domain, FieldProfile] = {
    "general": FieldProfile(
        LazyString("General"),
        leading_metrics=("roc_auc", "average_precision"),
        secondary_metrics=frozenset({"gini", "ks", "psi"}),
        leading_items=(),
        secondary_items=_BAND_ITEMS | _PSI_ITEMS | _CLINICAL_ITEMS | {"ks", "swaps"},
    ),
    "lending": FieldProfile(
        LazyString("Lending"),
        leading_metrics=("ks", "roc_auc", "gini", "event_rate", "approval_rate", "approved_bad_rate", "psi"),
        secondary_metrics=frozenset({"average_precision", "accuracy", "specificity", "f1", "log_loss"}),
        leading_items=(),
        secondary_items=_CLINICAL_ITEMS | {"by_threshold", "diagnostic", "segment_pr"},
    ),
    "clinical": FieldProfile(
        LazyString("Clinical"),
        leading_metrics=(
            *("roc_auc", "event_rate", "recall", "specificity", "precision", "npv"),
            *("lr_positive", "lr_negative", "observed_expected", "calibration_slope"),
        ),
        secondary_metrics=frozenset({"gini", "ks", "average_precision", "f1", "log_loss", "psi"}),
        leading_items=("diagnostic", "by_threshold", "reliability", "decision_curve", "subgroup_tests"),
        secondary_items=_BAND_ITEMS | _PSI_ITEMS | {"ks", "gains", "lift", "swaps", "segment_pr"},
        threshold_curves=("recall", "specificity"),
        has_calibration_band=True,
        has_signatures=False,
    ),
    "forecasting": FieldProfile(
        LazyString("Forecasting"),
        leading_metrics=("wape", "percent_bias", "relative_mae", "mae", "bias", "rmse"),
        secondary_metrics=frozenset({"mse", "r2", "median_ae", "max_error", "psi"}),
        leading_items=("outcome_trend", "trend", "bias_trend"),
        secondary_items=_BAND_ITEMS | _PSI_ITEMS | {"volume"},
    ),
}


def get_profile(domain: Domain | None = None) -> FieldProfile:
    """Return the profile of `domain`, by default that of the window or of the export being written."""
    return PROFILES[domain or get_domain()]
