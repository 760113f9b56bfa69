"""Short phrases that describe bins, segments and weak spots."""

from collections.abc import Mapping
from dataclasses import replace

from core.analysis.diagnostics.clauses import Clause
from core.analysis.diagnostics.data_quality import FeedFailure
from core.analysis.diagnostics.weak_spots import WeakSpot
from core.analysis.evaluator import Evaluator
from core.base.formatting import MetricValue, NumberFormat, format_number
from core.base.i18n import LazyString, _
from core.data.filters import BLANK, OTHER, Level, format_level_name
from core.data.variables.variable_bins import OPERATOR_SYMBOLS, build_edge_condition
from core.stats.weak_spots.slice_test import SliceMetric
from core.views.phrases import to_mid_sentence_case
from core.views.table import GroupLink

MEASURE_NAMES = {
    SliceMetric.AUC: LazyString("AUC"),
    SliceMetric.EVENT_RATE: LazyString("Event rate"),
    SliceMetric.ERROR_RATE: LazyString("Error rate"),
    SliceMetric.BIAS: LazyString("Bias"),
    SliceMetric.MAE: LazyString("MAE"),
}
_MEASURE_FORMATS = {
    SliceMetric.AUC: NumberFormat.DECIMAL,
    SliceMetric.EVENT_RATE: NumberFormat.PERCENT,
    SliceMetric.ERROR_RATE: NumberFormat.PERCENT,
}
_MIN_ONE_DECIMAL_RATIO = 1.45  # Smaller ratios are shown with two decimals.


def to_metric_value(measure: SliceMetric, value: float) -> MetricValue:
    return MetricValue(value, _MEASURE_FORMATS.get(measure, NumberFormat.MEASURE))


def format_measure(measure: SliceMetric, value: float) -> str:
    """Format `value` for a sentence. A segment's AUC gets two decimals, since it is no more precise than that."""
    return f"{value:.2f}" if measure is SliceMetric.AUC else to_metric_value(measure, value).text


def format_percent(share: float) -> str:
    return format_number(share, NumberFormat.PERCENT)


def format_level(column: str, level: Level) -> str:
    if level.name == BLANK:
        return _("{column} is blank", column=column)
    if level.name == OTHER:
        return _("{column} is a rare value", column=column)
    return f"{column} = {format_level_name(level.name)}"


def format_issue_segment(issue: FeedFailure) -> str:
    """Return the segment that a data quality issue is confined to, or "" if it affects all rows."""
    return next((format_level(column, level) for column, level in issue.channel.items()), "")


def _format_clause(clause: Clause) -> str:
    column = clause.bins.column
    if clause.bin is not None:
        level = clause.level
        is_range = (
            clause.bins.categories is None and clause.bin < clause.bins.value_bin_count and not clause.bins.points
        )
        return _("{column} has a value", column=column) if is_range else format_level(column, level)
    bounds = [build_edge_condition(clause.bins, limit, side == "low") for side, limit in clause.limits.items()]
    text = f"{column} {OPERATOR_SYMBOLS[bounds[-1].operator]} {bounds[-1].values[0]}"
    if len(bounds) == 1:
        return text
    lower_symbol = "<" if bounds[0].operator == ">" else "≤"
    return f"{bounds[0].values[0]} {lower_symbol} {text}"


def format_weak_spot_condition(spot: WeakSpot) -> str:
    first, *second = map(_format_clause, spot.clauses)
    return _("{first} and {second}", first=first, second=second[0]) if second else first


def format_weak_spot_effect(spot: WeakSpot) -> str:
    """Return a phrase that compares the weak spot's observed value with its expected value."""
    test_result, ratio = spot.test_result, spot.ratio
    value, expected = (
        format_measure(test_result.metric, number) for number in (test_result.value, test_result.expected)
    )
    values = {"value": value, "expected": expected, "metric": to_mid_sentence_case(MEASURE_NAMES[test_result.metric])}
    if ratio is None:
        return _("{metric} {value}, expected {expected}", **values)
    values["ratio"] = f"{ratio:.1f}" if ratio >= _MIN_ONE_DECIMAL_RATIO else f"{ratio:.2f}"
    if test_result.metric is SliceMetric.EVENT_RATE:
        return _("{ratio} times the expected events ({value} against {expected})", **values)
    if test_result.metric is SliceMetric.ERROR_RATE:
        return _("{ratio} times the expected errors ({value} against {expected})", **values)
    return _("errors {ratio} times the expected size (MAE {value} against {expected})", **values)


def build_drill_down_link(evaluator: Evaluator, levels: Mapping[str, Level]) -> GroupLink:
    """Return a link to the currently filtered rows that have `levels`.

    Following a link replaces the filter on each of its columns, so the active conditions on them are included.
    """
    narrowed = {}
    for column, level in levels.items():
        active_conditions = {condition for condition in evaluator.grouping.row_filter if condition.column == column}
        narrowed[column] = replace(level, row_filter=level.row_filter | active_conditions)
    return GroupLink(narrowed)
