"""Short phrases shared by charts, tables, summaries and the window."""

import re
from collections.abc import Sized

import numpy as np

from core.analysis.evaluator import Evaluator
from core.analysis.grouping import Group
from core.analysis.performance import strategy
from core.analysis.thresholds.policy import Zone
from core.analysis.thresholds.routing import format_rule
from core.base import column_keywords
from core.base.formatting import MetricValue, NumberFormat, format_number
from core.base.i18n import LazyString, _, get_language
from core.data.filters import format_filter, format_level_name
from core.settings.evaluation_config import Cutoff, CutoffRule, SegmentCutoff
from core.stats.binning import format_grade_range

_COMMON_NOUN_PATTERN = re.compile("(?!Brier|Cohen|Gini|Herfindahl|Hosmer|Spearman|Spiegelhalter)[A-Z][a-z]")


def _format_positive_outcome(evaluator: Evaluator) -> str:
    """Return the positive label, prefixed by the truth column if it is meaningless alone, like 1, yes or >30."""
    label, truth = str(evaluator.dataset.positive_label), evaluator.roles.truth
    if truth and label.startswith(tuple("<>≤≥≠=")):
        return f"{truth} {label}"
    if truth and (column_keywords.BOOLEAN.matches(label) or not any(map(str.isalpha, label))):
        return f"{truth} = {label}"
    return f"“{label}”"


def build_threshold_cell(evaluator: Evaluator, model: str, score: float) -> str | MetricValue:
    """Return the grade name for `score`, or else its exact value: a rounded threshold would flag other rows."""
    return dict(evaluator.dataset.get_model(model).grades).get(score) or MetricValue(score, NumberFormat.EXACT)


def format_zone_boundary(evaluator: Evaluator, model: str, zone: Zone) -> tuple[str, str]:
    """Return the comparison sign and the threshold at which `zone` starts.

    For grades, return "=" and the grades in the zone, since "≥ BB" is ambiguous.
    """
    policy = evaluator.get_policy(model)
    if grades := evaluator.dataset.get_model(model).grades:
        zone_indices = policy.assign_zones(np.array([rank for rank, _name in grades])).tolist()
        zone_grades = [
            name
            for (_rank, name), zone_index in zip(grades, zone_indices, strict=True)
            if policy.zones[zone_index] is zone
        ]
        return "=", format_grade_range(zone_grades)
    flagged_sign, approved_sign = ("≤", ">") if policy.low_is_positive else ("≥", "<")
    threshold = policy.threshold if zone is Zone.REJECT else policy.thresholds[-1]
    return approved_sign if zone is Zone.APPROVE else flagged_sign, format_number(threshold, NumberFormat.EXACT)


def format_decision_rule(evaluator: Evaluator, model: str) -> str:
    sign, threshold = format_zone_boundary(evaluator, model, Zone.REJECT)
    return _(
        "Predict {outcome} if {model} {sign} {threshold}",
        outcome=_format_positive_outcome(evaluator),
        model=model,
        sign=sign,
        threshold=threshold,
    )


def format_segment_cutoff(evaluator: Evaluator, model: str, cutoff: SegmentCutoff) -> str:
    """Return the scores or the grades that `cutoff` rejects, such as "≤ 555"."""
    segment_evaluator = evaluator.with_config(
        evaluator.config.with_model(model, cutoff=Cutoff(CutoffRule.FIXED, cutoff.threshold))
    )
    return " ".join(format_zone_boundary(segment_evaluator, model, Zone.REJECT))


def list_strategy_steps(evaluator: Evaluator, model: str) -> list[str]:
    """Return a phrase for each step that precedes the general cutoff of `model`, in order of precedence."""
    steps = evaluator.get_policy(model).strategy
    phrases = [_("Reject by rule: {rule}", rule=format_rule(rule)) for rule in steps.rules]
    if steps.matrix:
        phrases.append(
            _("Decision matrix with “{column}”", column=evaluator.config.get_display_name(steps.matrix.second_score))
        )
    for cutoff in steps.segment_cutoffs:
        text, segment = format_segment_cutoff(evaluator, model, cutoff), format_filter(cutoff.conditions)
        phrases.append(_("Cutoff {cutoff} where {filter}", cutoff=text, filter=segment))
    return phrases


def format_zone_rule(evaluator: Evaluator, model: str) -> str:
    """Return the general thresholds of `model` as a rule, and say which kinds of step precede them."""
    steps = evaluator.get_policy(model).strategy
    kinds = {_("rules"): steps.rules, _("the matrix"): steps.matrix, _("segment cutoffs"): steps.segment_cutoffs}
    if not steps:
        return _format_general_rule(evaluator, model)
    names = _(", ").join(name for name, is_used in kinds.items() if is_used)
    return _("{rule}, after {steps}", rule=_format_general_rule(evaluator, model), steps=names)


def _format_general_rule(evaluator: Evaluator, model: str) -> str:
    sign, reject = format_zone_boundary(evaluator, model, Zone.REJECT)
    values = {"model": model, "sign": sign, "reject": reject}
    if evaluator.has_review_zone(model):
        _sign, review = format_zone_boundary(evaluator, model, Zone.REVIEW)
        return _("Reject if {model} {sign} {reject}; review if {sign} {review}", review=review, **values)
    return _("Reject if {model} {sign} {reject}", **values)


def format_zone_shares(evaluator: Evaluator) -> str:
    """Return the approved, reviewed and rejected shares of the active model."""
    shares = {zone: share.text for zone, share in strategy.compute_zone_shares(evaluator).items()}
    if Zone.REVIEW not in shares:
        return _("Approves {approve}; rejects {reject}", **shares)
    return _("Approves {approve}; reviews {review}; rejects {reject}", **shares)


def format_cutoff_effect(evaluator: Evaluator) -> str:
    """Return the share of rows approved or flagged at the threshold, with outcome metrics if rows are labeled."""
    model = evaluator.model
    texts = {
        metric.key: evaluator.evaluate_metric(metric, model, with_interval=False).text
        for metric in evaluator.cutoff_metrics
    }
    if evaluator.config.approvals:
        if evaluator.has_outcomes:
            return _("Approves {approval_rate}; bad rate of approved {approved_bad_rate}", **texts)
        return _("Approves {approval_rate}", **texts)
    if evaluator.has_outcomes and not evaluator.lacks_flagged_outcomes(model, evaluator.subset):
        return _("Flags {flagged_rate}; precision {precision}; recall {recall}", **texts)
    return _("Flags {flagged_rate}", **texts)


def to_mid_sentence_case(name: LazyString) -> str:
    """Lower-case the first letter of an English metric name, unless it is an abbreviation or a person's name."""
    text = str(name)
    if get_language() == "en" and _COMMON_NOUN_PATTERN.match(text):
        return text[0].lower() + text[1:]
    return text


def format_group_name(group: Group) -> str:
    return " / ".join(format_level_name(level.name) for level in group.levels.values()) or _("All rows")


def quote_group_name(group: Group) -> str:
    """Return the group's name in quotation marks, or "this data" if it has none."""
    return f"“{format_group_name(group)}”" if group.name else _("this data")


def format_sample_name(name: str | None) -> str:
    """Return the display name of a sample or period, or "This data" if `name` is None, as for a whole file."""
    return format_level_name(name) if name else _("This data")


def format_group_columns(group: Group) -> str:
    """Return the name of the column, or of the crossed columns, that defines `group`."""
    return " / ".join(group.levels)


def number_labels(names: Sized) -> list[str]:
    """Return "1", "2" and so on, to replace `names` that are too long for an axis or a heading."""
    return [str(number) for number in range(1, len(names) + 1)]


def describe_selection(evaluator: Evaluator) -> str:
    """Return the active one of several targets, the selected sample and the filter as text; "" if there is none."""
    restrictions = []
    if evaluator.dataset.targets:
        restrictions.append(_("target “{name}”", name=evaluator.dataset.targets.active_name))
    if evaluator.selected_group.name:
        restrictions.append(_("sample “{name}”", name=format_group_name(evaluator.selected_group)))
    if evaluator.row_filter:
        restrictions.append(format_filter(evaluator.row_filter))
    return _("; ").join(restrictions)
