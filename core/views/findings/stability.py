"""Formatters for degradation, score drift and a tuned threshold."""

from core.analysis.findings.degradation import Degradation, HarderCaseMix, InconclusiveDegradation
from core.analysis.findings.finding import PooledBaseline, Severity
from core.analysis.findings.group_bias import PeriodVariation
from core.analysis.findings.score_drift import InconclusiveDrift, OddFirstPeriod, ScoreDrift, SeriesScores, StableScores
from core.analysis.findings.threshold_tuning import TunedThreshold
from core.base.i18n import _
from core.data.filters import format_filter
from core.views.findings.formatter import build_placeholders, format_finding


@format_finding.register
def _format_degradation(finding: Degradation) -> str:
    placeholders = build_placeholders(finding)
    if finding.is_lasting:
        return _("“{model}” is worse from {place} on: {metric} {value}, against {reference} before.", **placeholders)
    if finding.baseline is PooledBaseline.OTHER_GROUPS:
        conditions = (condition for level in finding.group.levels.values() for condition in level.row_filter)
        return _(
            "“{model}” is worse where {place}: {metric} {value}, against {reference} in the other segments.",
            **placeholders | {"place": format_filter(conditions)},
        )
    return _("“{model}” is worse in {place} than in “{against}”: {metric} {value} against {reference}.", **placeholders)


@format_finding.register
def _format_harder_case_mix(finding: HarderCaseMix) -> str:
    if finding.is_lasting:
        return _(
            "The {metric} of “{model}” is lower from {place} on, {value} against {reference}, but these rows are "
            "harder: an unchanged model would get {expected}.",
            **build_placeholders(finding),
        )
    return _(
        "The {metric} of “{model}” is lower in {place}, {value} against {reference}, but these rows are harder: an "
        "unchanged model would get {expected}.",
        **build_placeholders(finding),
    )


@format_finding.register
def _format_inconclusive_degradation(finding: InconclusiveDegradation) -> str:
    return _(
        "Taken one by one, the groups are too small for a fair test of the {metric} of “{model}”.",
        **build_placeholders(finding),
    )


@format_finding.register
def _format_score_drift(finding: ScoreDrift) -> str:
    placeholders = build_placeholders(finding)
    if finding.is_lasting:
        return _(
            "The population of “{model}” has shifted from {place} on: PSI is {value} against before.", **placeholders
        )
    if finding.severity is Severity.CRITICAL:
        return _(
            "The population of “{model}” has shifted markedly from “{against}”: PSI is {value} in {place}.",
            **placeholders,
        )
    return _(
        "The population of “{model}” has shifted somewhat from “{against}”: PSI is {value} in {place}.", **placeholders
    )


@format_finding.register
def _format_odd_first_period(finding: OddFirstPeriod) -> str:
    return _(
        "The population of “{model}” in the first period, {place}, differs from the next ones: PSI is {value}. Later "
        "periods are tested against “{against}”.",
        **build_placeholders(finding),
    )


@format_finding.register
def _format_series_scores(finding: SeriesScores) -> str:
    return _(
        "The PSI of “{model}” is not tested: in a time series it follows the trend and the seasons.",
        model=finding.model,
    )


@format_finding.register
def _format_period_variation(finding: PeriodVariation) -> str:
    return _(
        "The outcomes of whole periods vary around the predictions of “{model}” by about ±{spread}, beyond sampling "
        "error. The tests and intervals of its bias allow for that.",
        **build_placeholders(finding),
    )


@format_finding.register
def _format_stable_scores(finding: StableScores) -> str:
    return _(
        "The population of “{model}” is stable against “{against}”: PSI is at most {value}, in {place}.",
        **build_placeholders(finding),
    )


@format_finding.register
def _format_inconclusive_drift(finding: InconclusiveDrift) -> str:
    return _(
        "The PSI of “{model}” is {value} in {place}, which has too few rows to tell that from chance.",
        **build_placeholders(finding),
    )


@format_finding.register
def _format_tuned_threshold(finding: TunedThreshold) -> str:
    return _(
        "The threshold of “{model}” was chosen on rows that it is judged on, so it will do a little worse on new ones.",
        model=finding.model,
    )
