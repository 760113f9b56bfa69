"""Alert rules, which turn a snapshot's metrics and findings into green, amber or red under the user's limits."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from core.analysis.evaluator import Evaluator
from core.analysis.monitoring import measurements
from core.analysis.monitoring.measurements import Measurement
from core.base.formatting import MetricValue, NumberFormat
from core.base.i18n import LazyString
from core.settings.evaluation_config import AlertLevel as AlertLevel
from core.settings.evaluation_config import AlertLimit, AlertLimits, Snapshot

_NO_VALUE = MetricValue(None)


def _to_symmetric_ratio(ratio: float) -> float:
    """Return the larger of `ratio` and its reciprocal."""
    return max(ratio, 1 / ratio) if ratio else math.inf


@dataclass(frozen=True)
class AlertRule:
    """One row of the status table. Findings name it as their `alert_rule`."""

    key: str  # The JSON's `check`.
    name: LazyString


@dataclass(frozen=True)
class LimitRule(AlertRule):
    """A rule that also has a value, which is compared with the user's limits."""

    measure: Callable[[Snapshot, Snapshot, AlertLimit], Measurement | None]  # From the current and baseline snapshots.
    needs_outcomes: bool = False
    to_limit_scale: Callable[[float], float] = float
    number_format: NumberFormat = NumberFormat.DECIMAL
    is_lower_limit: bool = False  # Values below the limit breach it.
    limit_range: tuple[float, float] = (0.0, 1.0)  # The valid amber and red limits.
    limit_key: str | None = None  # The field of `AlertLimits`, if it is not `key`.

    def is_breached(self, scaled_value: float, threshold: float) -> bool:
        """Return True if `scaled_value` is strictly on the alarming side of `threshold`."""
        # Rounded, so that floating-point error does not make 0.8 − 0.75 exceed 0.05.
        scaled_value = round(scaled_value, 12)
        return scaled_value < threshold if self.is_lower_limit else scaled_value > threshold

    def get_value_level(self, value: float, limit: AlertLimit) -> AlertLevel:
        """Return the level of `value` under `limit`, regardless of evidence."""
        if self.is_breached(self.to_limit_scale(value), limit.red):
            return AlertLevel.RED
        if self.is_breached(self.to_limit_scale(value), limit.amber):
            return AlertLevel.AMBER
        return AlertLevel.GREEN

    def validate_limit(self, limit: AlertLimit) -> LazyString | None:
        """Return an error message if `limit` is out of range or has red before amber, and else None."""
        low, high = self.limit_range
        if not all(low <= threshold <= high for threshold in (limit.amber, limit.red)):
            return LazyString(
                "The levels of “{check}” must lie from {low:g} to {high:g}.", check=self.name, low=low, high=high
            )
        if self.is_breached(limit.amber, limit.red):
            return LazyString("For “{check}”, the amber level must be reached before the red one.", check=self.name)
        return None


PSI_RULE = LimitRule("psi", LazyString("PSI"), measurements.measure_psi, limit_range=(0.0, 100.0))
KS_RULE = LimitRule("ks", LazyString("KS"), measurements.measure_ks, needs_outcomes=True, is_lower_limit=True)
AUC_DROP_RULE = LimitRule("auc_fall", LazyString("Fall in AUC"), measurements.measure_auc_drop, needs_outcomes=True)
OBSERVED_EXPECTED_RULE = LimitRule(
    "observed_expected",
    LazyString("Observed ÷ expected"),
    measurements.measure_observed_expected,
    needs_outcomes=True,
    to_limit_scale=_to_symmetric_ratio,
    limit_range=(1.0, 100.0),
)
APPROVAL_CHANGE_RULE = LimitRule(
    "approval_change",
    LazyString("Change in approval rate"),
    measurements.measure_approval_change,
    to_limit_scale=abs,
    number_format=NumberFormat.PERCENT,
)
VARIABLE_PSI_RULE = LimitRule(
    "variable_psi", LazyString("Variable PSI"), measurements.measure_variable_psi, limit_key="psi"
)
SKILL_RULE = AlertRule("skill", LazyString("Predictive skill"))
DATA_QUALITY_RULE = AlertRule("data_quality", LazyString("Data quality"))
SEGMENT_RULE = AlertRule("segment", LazyString("Segment performance"))
BIAS_RULE = AlertRule("bias", LazyString("Bias"))
DEGRADATION_RULE = AlertRule("degradation", LazyString("Performance degradation"))
# The rules whose limits the user sets.
ALERT_RULES = (PSI_RULE, KS_RULE, AUC_DROP_RULE, OBSERVED_EXPECTED_RULE, APPROVAL_CHANGE_RULE)
# The rules that read every input variable.
DIAGNOSTIC_RULES = (DATA_QUALITY_RULE, VARIABLE_PSI_RULE, SEGMENT_RULE)
ALL_RULES = (*ALERT_RULES, DEGRADATION_RULE, BIAS_RULE, SKILL_RULE, *DIAGNOSTIC_RULES)


def get_psi_limit(evaluator: Evaluator) -> AlertLimit:
    """Return the configured PSI limit. Findings and charts use it too, so that they agree with the status table."""
    return (evaluator.config.limits or AlertLimits()).psi


@dataclass(frozen=True)
class AlertStatus:
    """The result of one alert rule."""

    rule: AlertRule
    level: AlertLevel
    value: MetricValue = _NO_VALUE
    limit: AlertLimit | None = None  # None unless `rule` is a `LimitRule`.
    value_level: AlertLevel = AlertLevel.UNKNOWN  # That of `value` alone, without evidence or findings.
    variable: str | None = None  # The input variable that `value` describes, if any.


def get_worst_level(levels: Iterable[AlertLevel]) -> AlertLevel:
    return max(levels, key=list(AlertLevel).index, default=AlertLevel.UNKNOWN)


def _evaluate_limit_rule(rule: LimitRule, limits: AlertLimits, current: Snapshot, baseline: Snapshot) -> AlertStatus:
    limit: AlertLimit = getattr(limits, rule.limit_key or rule.key)
    measurement, finding_level = rule.measure(current, baseline, limit), current.finding_levels.get(rule.key)
    if measurement is None:
        return AlertStatus(rule, finding_level or AlertLevel.UNKNOWN, MetricValue(None, rule.number_format), limit)
    value_level = rule.get_value_level(measurement.value, limit)
    level, has_evidence = value_level, measurement.is_significant and finding_level is not AlertLevel.TOO_FEW
    if finding_level and finding_level.is_alarm:
        level = get_worst_level([value_level, finding_level])
    elif finding_level is AlertLevel.UNKNOWN:
        level = finding_level
    elif not measurement.has_enough_data or (value_level.is_alarm and not has_evidence):
        level = AlertLevel.TOO_FEW
    return AlertStatus(
        rule, level, MetricValue(measurement.value, rule.number_format), limit, value_level, measurement.variable
    )


def evaluate_alert_rules(current: Snapshot, baseline: Snapshot, limits: AlertLimits | None) -> list[AlertStatus]:
    """Return the status of each limit rule, and of each other rule in `current.finding_levels`.

    The status table, the history and `--fail-on` all use this. If `limits` is None, the default limits apply.
    """
    statuses = []
    for rule in ALL_RULES:
        if isinstance(rule, LimitRule):
            statuses.append(_evaluate_limit_rule(rule, limits or AlertLimits(), current, baseline))
        elif rule.key in current.finding_levels:
            statuses.append(AlertStatus(rule, current.finding_levels[rule.key]))
    return statuses


def compute_period_level(period: Snapshot, baseline: Snapshot, limits: AlertLimits | None) -> AlertLevel:
    """Return the overall level of a period of the history."""
    return get_overall_level(evaluate_alert_rules(period, baseline, limits))


def get_overall_level(statuses: Iterable[AlertStatus]) -> AlertLevel:
    """Return the worst level of `statuses`.

    Green needs a measured value, and gives way to a value that is past its limit but within chance.
    """
    statuses = list(statuses)
    level = get_worst_level(status.level for status in statuses)
    if level.is_alarm:
        return level
    if any(status.level is AlertLevel.TOO_FEW and status.value_level.is_alarm for status in statuses):
        return AlertLevel.TOO_FEW
    measured_levels = [status.level for status in statuses if status.value.value is not None]
    if measured_levels and get_worst_level(measured_levels) is AlertLevel.TOO_FEW:
        return AlertLevel.TOO_FEW
    return level
