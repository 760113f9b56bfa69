"""Formatters for the calibration of probabilities and the bias of amounts."""

from core.analysis.findings.calibration import (
    BandDeviation,
    BandMiscalibration,
    InconclusiveCalibration,
    RatioMiscalibration,
    SlopeMiscalibration,
    WellCalibrated,
)
from core.analysis.findings.group_bias import GroupBias, GroupMiscalibration
from core.analysis.findings.overall_bias import CoverageMismatch, OverallBias
from core.base.formatting import MetricValue, format_number
from core.base.i18n import _
from core.views.findings.formatter import build_placeholders, format_finding, join_sentences


@format_finding.register
def _format_well_calibrated(finding: WellCalibrated) -> str:
    text = _(
        "“{model}” is well calibrated: observed ÷ expected is {ratio} and the slope is {slope}.",
        model=finding.model,
        ratio=finding.ratio,
        slope=finding.slope,
    )
    if finding.has_significant_test:
        return join_sentences(text, _("A test detects a deviation, but no band is clearly 1.25 times off."))
    return text


@format_finding.register
def _format_band_deviation(finding: BandDeviation) -> str:
    return _(
        "“{model}” is miscalibrated in the band where it predicts {predicted}: the event rate there is {observed}.",
        model=finding.model,
        predicted=finding.predicted,
        observed=finding.observed,
    )


@format_finding.register
def _format_inconclusive_calibration(finding: InconclusiveCalibration) -> str:
    return _(
        "These rows are too few to judge the calibration of “{model}”: observed ÷ expected is {ratio} and the "
        "slope is {slope}.",
        model=finding.model,
        ratio=finding.ratio,
        slope=finding.slope,
    )


def _format_wrong_slope(slope: MetricValue) -> str:
    if (slope.low or 0) <= 0:
        return _("Its probabilities do not rise with the event rate: the slope is {slope}.", slope=slope)
    if (slope.value or 0) < 1:
        return _("Its probabilities are too extreme: the slope is {slope}.", slope=slope)
    return _("Its probabilities are under-confident: the slope is {slope}.", slope=slope)


@format_finding.register
def _format_ratio_miscalibration(finding: RatioMiscalibration) -> str:
    placeholders = {"model": finding.model, "ratio": finding.ratio}
    if (finding.ratio.value or 0) > 1:
        text = _(
            "“{model}” is poorly calibrated: there are more events than it predicts. Observed ÷ expected is {ratio}.",
            **placeholders,
        )
    else:
        text = _(
            "“{model}” is poorly calibrated: there are fewer events than it predicts. Observed ÷ expected is {ratio}.",
            **placeholders,
        )
    if finding.has_wrong_slope:
        return join_sentences(text, _format_wrong_slope(finding.slope))
    return text


@format_finding.register
def _format_slope_miscalibration(finding: SlopeMiscalibration) -> str:
    return _("“{model}” is poorly calibrated. {slope}", model=finding.model, slope=_format_wrong_slope(finding.slope))


@format_finding.register
def _format_band_miscalibration(finding: BandMiscalibration) -> str:
    return _(
        "“{model}” is poorly calibrated: in some bands the event rate is far from the probability. ECE is {ece}.",
        model=finding.model,
        ece=finding.ece,
    )


@format_finding.register
def _format_group_miscalibration(finding: GroupMiscalibration) -> str:
    if finding.is_lasting:
        return _(
            "“{model}” is poorly calibrated from {place} on: observed ÷ expected is {ratio}, against {reference} "
            "before.",
            **build_placeholders(finding),
        )
    return _(
        "“{model}” is poorly calibrated in {place}: observed ÷ expected is {ratio}, against {reference} elsewhere.",
        **build_placeholders(finding),
    )


@format_finding.register
def _format_coverage_mismatch(finding: CoverageMismatch) -> str:
    return _(
        "The limits of “{model}” hold {value} of the actual values, where they claim {claimed}.",
        **build_placeholders(finding),
    )


def _format_magnitude(metric_value: MetricValue) -> str:
    return format_number(abs(metric_value.value or 0), metric_value.number_format)


@format_finding.register
def _format_overall_bias(finding: OverallBias) -> str:
    placeholders = {"model": finding.model, "size": _format_magnitude(finding.relative), "value": finding.value}
    if (finding.relative.value or 0) > 0:
        return _("“{model}” predicts {size} too high on average: the bias is {value}.", **placeholders)
    return _("“{model}” predicts {size} too low on average: the bias is {value}.", **placeholders)


@format_finding.register
def _format_group_bias(finding: GroupBias) -> str:
    placeholders = build_placeholders(finding) | {"size": _format_magnitude(finding.relative)}
    is_too_high = (finding.relative.value or 0) > 0
    if finding.is_lasting and is_too_high:
        return _(
            "“{model}” predicts {size} too high from {place} on; before, its bias was {reference}.", **placeholders
        )
    if finding.is_lasting:
        return _("“{model}” predicts {size} too low from {place} on; before, its bias was {reference}.", **placeholders)
    if is_too_high:
        return _("“{model}” predicts {size} too high in {place}; elsewhere its bias is {reference}.", **placeholders)
    return _("“{model}” predicts {size} too low in {place}; elsewhere its bias is {reference}.", **placeholders)
