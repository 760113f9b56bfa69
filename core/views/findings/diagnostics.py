"""Formatters for the diagnostic findings: weak spots, data quality and the causes of a change."""

from collections.abc import Sequence

from core.analysis.findings.change_attribution import (
    AucChangeFinding,
    BrokenSegmentFinding,
    PerformanceEstimateFinding,
    ScoreShiftFinding,
)
from core.analysis.findings.data_quality import BrokenFeedFinding, LeakFinding, VariableDriftFinding
from core.analysis.findings.weak_spots import NoWeakSpotFinding, WeakSpotFinding
from core.base.formatting import NumberFormat, format_number
from core.base.i18n import _
from core.base.messages import format_name_list
from core.data.filters import BLANK, format_level_name
from core.stats.weak_spots.slice_test import SliceMetric
from core.views.findings.formatter import (
    MAX_LISTED_NAMES,
    append_affected_groups,
    build_placeholders,
    format_finding,
    format_merged,
)
from core.views.findings.phrases import (
    format_issue_segment,
    format_measure,
    format_percent,
    format_weak_spot_condition,
    format_weak_spot_effect,
)

# One failed source can break dozens of variables, so only the first few get a sentence, and the next are only named.
_MAX_DESCRIBED_FEEDS, _MAX_LISTED_FEEDS = 3, 10


@format_finding.register
def _format_weak_spot(finding: WeakSpotFinding) -> str:
    return _(
        "“{model}” is weak where {where} (rows: {n}): {shortfall}.",
        model=finding.model,
        where=format_weak_spot_condition(finding.spot),
        n=format_number(finding.spot.case_count, NumberFormat.COUNT),
        shortfall=format_weak_spot_effect(finding.spot),
    )


@format_finding.register
def _format_no_weak_spot(finding: NoWeakSpotFinding) -> str:
    search = finding.search
    if search.slice_fraction is None:
        return _("These rows are too few to search for weak spots of “{model}”.", model=finding.model)
    effects: list[str] = []
    for measure, effect_size in search.detectable_effects:
        if measure is SliceMetric.AUC:
            effects.insert(0, _("an AUC {gap} below the expected", gap=f"{effect_size:.2f}"))
        elif measure is SliceMetric.EVENT_RATE:
            effects.append(_("{ratio} times the expected events", ratio=f"{effect_size:.2f}"))
        else:
            effects.append(_("{ratio} times the expected errors", ratio=f"{effect_size:.2f}"))
    return _(
        "No weak spot of “{model}” was found (variables searched: {n}). At this size, a segment with {share} of the "
        "rows would show if it had {faults}.",
        model=finding.model,
        n=search.variable_count,
        share=f"{search.slice_fraction:.0%}",
        faults=_("{first} or {second}", first=effects[0], second=effects[1]) if len(effects) > 1 else effects[0],
    )


@format_finding.register
def _format_broken_segment(finding: BrokenSegmentFinding) -> str:
    """Include the reference's expected value, since the predictions may have changed while the metric has not."""
    segment, baseline = finding.segment, finding.segment.reference_result
    placeholders = build_placeholders(finding) | {
        "against": segment.reference_name,
        "where": format_weak_spot_condition(segment.spot),
        "shortfall": format_weak_spot_effect(segment.spot),
        "value": format_measure(baseline.metric, baseline.value),
        "expected": format_measure(baseline.metric, baseline.expected),
    }
    return _(
        "In {place}, “{model}” has broken where {where}: {shortfall}. In “{against}” it was {value}, expected "
        "{expected}.",
        **placeholders,
    )


@format_finding.register
def _format_broken_feed(finding: BrokenFeedFinding) -> str:
    feed = finding.feed
    placeholders = build_placeholders(finding) | {
        "variable": feed.variable,
        "value": format_level_name(feed.level.name),
        "share": format_percent(feed.share),
        "usual": format_percent(feed.reference_share),
        "rows": _("the rows where {where}", where=format_issue_segment(feed)) if feed.channel else _("the rows"),
    }
    if feed.level.name == BLANK:
        text = _("In {place}, “{variable}” is blank in {share} of {rows}, against {usual} before.", **placeholders)
    elif feed.is_missing:
        text = _("In {place}, “{variable}” is {value} in {share} of {rows}, against {usual} before.", **placeholders)
    else:
        text = _(
            "In {place}, “{variable}” is stuck at {value} in {share} of {rows}, against {usual} before.", **placeholders
        )
    return append_affected_groups(text, feed.groups[1:])


@format_merged.register
def _format_merged_broken_feeds(first: BrokenFeedFinding, others: Sequence[BrokenFeedFinding]) -> list[str]:
    findings = [first, *others]
    texts = [format_finding(finding) for finding in findings[:_MAX_DESCRIBED_FEEDS]]
    other_variables = dict.fromkeys(finding.feed.variable for finding in findings[_MAX_DESCRIBED_FEEDS:])
    if other_variables:
        texts.append(_("Other feeds that broke: {names}.", names=format_name_list(other_variables, _MAX_LISTED_FEEDS)))
    return texts


@format_finding.register
def _format_leak(finding: LeakFinding) -> str:
    return _(
        "“{variable}” alone tells the outcome better than the model does, so it may be recorded after the outcome. It "
        "is left out of the search for weak spots.",
        variable=finding.variable,
    )


@format_finding.register
def _format_variable_drift(finding: VariableDriftFinding) -> str:
    variable, *other_variables = finding.variables
    placeholders = build_placeholders(finding)
    placeholders |= {"against": finding.reference_name, "variable": variable, "value": f"{finding.value.value:.2f}"}
    text = _("“{variable}” has shifted markedly from “{against}”: PSI is {value} in {place}.", **placeholders)
    if not other_variables:
        return text
    return _(
        "{finding} Also shifted: {others}.", finding=text, others=format_name_list(other_variables, MAX_LISTED_NAMES)
    )


@format_finding.register
def _format_score_shift(finding: ScoreShiftFinding) -> str:
    shift, placeholders = finding.shift, build_placeholders(finding) | {"against": finding.reference_name}
    if shift.total > 0:
        text = _("The scores of “{model}” are higher in {place} than in “{against}”.", **placeholders)
    else:
        text = _("The scores of “{model}” are lower in {place} than in “{against}”.", **placeholders)
    if not shift.drivers:
        return _("{finding} No one variable in this file explains much of that.", finding=text)
    drivers = [
        _("“{variable}” ({share})", variable=name, share=f"{share:.0%}") for name, share in shift.drivers.items()
    ]
    return _("{finding} The shift comes from {drivers}.", finding=text, drivers=_(", ").join(drivers))


@format_finding.register
def _format_auc_change(finding: AucChangeFinding) -> str:
    change = finding.change
    low, high = change.model_effect.interval or (change.model_effect.value, change.model_effect.value)
    components = {"total": change.total, "spread": change.distribution_effect, "mix": change.mix_effect or 0.0}
    components |= {"within": change.model_effect.value, "low": low, "high": high}
    placeholders = build_placeholders(finding) | {name: f"{value:+z.3f}" for name, value in components.items()}
    if round(components["mix"], 3):
        return _(
            "The AUC of “{model}” changes by {total} in {place}: {spread} from another population, {mix} from the "
            "size of known weak spots, and {within} [{low}, {high}] from the model itself.",
            **placeholders,
        )
    return _(
        "The AUC of “{model}” changes by {total} in {place}: {spread} from another population, and {within} "
        "[{low}, {high}] from the model itself.",
        **placeholders,
    )


@format_finding.register
def _format_performance_estimate(finding: PerformanceEstimateFinding) -> str:
    return _(
        "There are no outcomes yet in {place}. From the scores of “{model}”, the event rate should be {rate}: an "
        "estimate, which follows the population and cannot see a broken model.",
        rate=finding.event_rate.text,
        **build_placeholders(finding),
    )
