"""Formatters for a model's skill, its training sample, and outcomes that have not matured."""

from core.analysis.findings.maturity import DecliningEvents, EventsOnly
from core.analysis.findings.skill import (
    InconclusiveSkill,
    NearPerfectModel,
    NoSkill,
    WorseThanNaive,
    WorseThanNaiveAtLeadTime,
)
from core.analysis.findings.training_sample import DownSampledTraining, Overfit
from core.base.i18n import _
from core.base.messages import format_name_list
from core.stats.metrics import REGRESSION
from core.views.findings.formatter import MAX_LISTED_NAMES, build_placeholders, format_finding, join_sentences


@format_finding.register
def _format_no_skill(finding: NoSkill) -> str:
    placeholders = build_placeholders(finding) | {"value": finding.value}
    if finding.only_class is not None:
        return _("“{model}” has no skill: it predicts “{name}” for every row.", name=finding.only_class, **placeholders)
    if finding.metric in REGRESSION.metrics:
        return _("“{model}” is no better than predicting the mean: its {metric} is {value}.", **placeholders)
    return _("“{model}” is little or no better than chance: its {metric} is {value}.", **placeholders)


@format_finding.register
def _format_inconclusive_skill(finding: InconclusiveSkill) -> str:
    placeholders = build_placeholders(finding) | {"value": finding.value}
    return _("These rows are too few to show that “{model}” has any skill: its {metric} is {value}.", **placeholders)


@format_finding.register
def _format_worse_than_naive(finding: WorseThanNaive) -> str:
    if finding.lag.value == 1:
        return _(
            "“{model}” is worse than repeating the previous actual value: MAE {value} against {reference}. This "
            "assumes a lead time of one period.",
            **build_placeholders(finding),
        )
    return _(
        "“{model}” is worse than repeating the actual value of {lag} periods earlier: MAE {value} against "
        "{reference}. This assumes a lead time of at most {lag} periods.",
        **build_placeholders(finding),
    )


@format_finding.register
def _format_worse_than_naive_at_lead_time(finding: WorseThanNaiveAtLeadTime) -> str:
    if finding.season_length.value == 1:
        return _(
            "“{model}” is worse than the naive forecast at the same lead time: MAE {value} against {reference}.",
            **build_placeholders(finding),
        )
    return _(
        "“{model}” is worse than the seasonal naive forecast at the same lead time: MAE {value} against {reference}.",
        **build_placeholders(finding),
    )


@format_finding.register
def _format_near_perfect_model(finding: NearPerfectModel) -> str:
    return _(
        "“{model}” has a near-perfect AUC of {value}. Check for target leakage, and that it was not trained on "
        "these rows.",
        **build_placeholders(finding),
    )


@format_finding.register
def _format_overfit(finding: Overfit) -> str:
    placeholders = build_placeholders(finding)
    text = _(
        "“{model}” is overfitted: its {metric} is {reference} in “{against}”, but {value} in {place}.", **placeholders
    )
    if finding.replaces_reference:
        return join_sentences(text, _("Its reference is therefore {place}.", **placeholders))
    return text


@format_finding.register
def _format_down_sampled_training(finding: DownSampledTraining) -> str:
    placeholders = build_placeholders(finding) | {"weight": f"{finding.weight.value:.1f}"}
    text = _(
        "The negatives in “{against}” appear to be down-sampled to 1 in {weight}: the event rate is {reference}, "
        "against {value} in {place}, and the scores of “{model}” differ accordingly.",
        **placeholders,
    )
    if finding.replaces_reference:
        return join_sentences(text, _("Its PSI weights them by that factor."))
    return text


@format_finding.register
def _format_declining_events(finding: DecliningEvents) -> str:
    return _(
        "Outcomes from {place} on appear immature: observed ÷ expected of “{model}” falls steadily from {reference} "
        "to {ratio} in “{last}”. Calibration is judged on the earlier periods.",
        last=finding.last_period_name,
        **build_placeholders(finding),
    )


@format_finding.register
def _format_events_only(finding: EventsOnly) -> str:
    if not finding.periods:
        return _(
            "Outcomes are immature: only {share} of the rows have one, and {value} of those are events. They are "
            "excluded from the metrics.",
            **build_placeholders(finding),
        )
    return _(
        "Outcomes in {periods} are immature: only {share} of the rows have one, and {value} of those are events. They "
        "are excluded from the metrics.",
        periods=format_name_list(finding.periods, MAX_LISTED_NAMES),
        **build_placeholders(finding),
    )
