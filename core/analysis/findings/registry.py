"""The registry of detectors, through which the tabs, the overview, the reports and the JSON get their findings."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from core.analysis.diagnostics.feature_binning import is_binning_cached, is_cheap_to_bin
from core.analysis.diagnostics.precompute import should_show_variables
from core.analysis.evaluator import Evaluator
from core.analysis.findings.calibration import detect_miscalibration
from core.analysis.findings.change_attribution import detect_change_causes
from core.analysis.findings.data_quality import detect_broken_feeds, detect_leaks, detect_variable_drift
from core.analysis.findings.finding import Finding, remove_superseded
from core.analysis.findings.group_comparison import detect_instability, detect_segment_differences
from core.analysis.findings.impact import detect_low_impact_ratio
from core.analysis.findings.maturity import detect_declining_events, detect_events_only
from core.analysis.findings.model_comparison import compare_models
from core.analysis.findings.overall_bias import detect_overall_bias
from core.analysis.findings.reconciliation import remove_alias_duplicates, remove_contradicted
from core.analysis.findings.skill import detect_no_skill
from core.analysis.findings.threshold_tuning import detect_tuned_threshold
from core.analysis.findings.training_sample import detect_training_faults
from core.analysis.findings.weak_spots import detect_weak_spots
from core.base.concurrency import cache_on_instance


@dataclass(frozen=True)
class Detector:
    """A function from an evaluator and a model to findings, and where those are shown."""

    detect: Callable[[Evaluator, str], Sequence[Finding]]
    pages: tuple[str, ...]  # The keys of the tabs that list the findings. The overview links to the first.
    is_per_model: bool = True  # If False, a report runs it once, with the active model.
    is_diagnostic: bool = False  # It may read every input variable, so the window runs it after the others.
    is_on_overview: bool = True  # Whether the overview shows its alarms.


# In the order in which the findings are reported.
DETECTORS = (
    Detector(detect_no_skill, ("overview",)),
    Detector(detect_training_faults, ("stability",)),
    Detector(detect_events_only, ("stability",), is_per_model=False),
    Detector(detect_declining_events, ("stability", "calibration")),
    Detector(detect_tuned_threshold, ("cutoff",), is_per_model=False),
    Detector(lambda evaluator, _model: compare_models(evaluator), ("compare",), is_per_model=False),
    Detector(detect_miscalibration, ("calibration",)),
    Detector(detect_overall_bias, ("calibration",)),
    Detector(detect_instability, ("stability",)),
    Detector(detect_segment_differences, ("segments",), is_on_overview=False),
    Detector(detect_low_impact_ratio, ("segments",), is_on_overview=False),
    Detector(detect_broken_feeds, ("stability", "variables"), is_per_model=False, is_diagnostic=True),
    Detector(detect_leaks, ("variables",), is_per_model=False, is_diagnostic=True, is_on_overview=False),
    Detector(detect_variable_drift, ("variables",), is_per_model=False, is_diagnostic=True, is_on_overview=False),
    Detector(detect_weak_spots, ("segments",), is_diagnostic=True),
    Detector(detect_change_causes, ("stability",), is_diagnostic=True, is_on_overview=False),
)


def _select_detectors(is_diagnostic: bool) -> list[Detector]:
    return [detector for detector in DETECTORS if detector.is_diagnostic == is_diagnostic]


@cache_on_instance
def _activate_model(evaluator: Evaluator, model: str) -> Evaluator:
    return evaluator.replace_config(model=model)


def get_model_evaluator(evaluator: Evaluator, model: str) -> Evaluator:
    """Return an evaluator whose active model is `model`. Diagnostics read that model's frozen variables."""
    # Caching `evaluator` on itself would be a reference cycle.
    return evaluator if model == evaluator.model else _activate_model(evaluator, model)


@cache_on_instance
def collect_model_findings(evaluator: Evaluator) -> list[Finding]:
    """Return the findings about the active model and about the data, from all enabled detectors."""
    detectors = (detector for detector in DETECTORS if detector.is_per_model or detector.is_diagnostic)
    return remove_contradicted(
        [finding for detector in detectors for finding in detector.detect(evaluator, evaluator.model)]
    )


def collect_findings(evaluator: Evaluator, *, is_diagnostic: bool = False) -> list[Finding]:
    """Return the findings of all models, from either the diagnostic detectors or the others.

    A reassurance is omitted if an alarm of any enabled detector contradicts it.
    """
    detectors = _select_detectors(is_diagnostic)
    findings: list[Finding] = []
    for detector in detectors:
        if not detector.is_per_model:
            findings += detector.detect(evaluator, evaluator.model)
    for model in evaluator.models:
        model_evaluator = get_model_evaluator(evaluator, model)
        for detector in detectors:
            if detector.is_per_model:
                model_findings = detector.detect(model_evaluator, model)
                findings += remove_contradicted(model_findings, collect_model_findings(model_evaluator))
    return remove_alias_duplicates(evaluator, findings)


def _has_unread_feeds(evaluator: Evaluator) -> bool:
    """Return True if a broken feed cannot be ruled out without a slow pass over the variables."""
    return should_show_variables(evaluator) and not (is_cheap_to_bin(evaluator) or is_binning_cached(evaluator))


def collect_page_findings(
    evaluator: Evaluator, page: str, model: str | None = None, *, is_diagnostic: bool = False
) -> list[Finding]:
    """Return the findings that the tab with the key `page` lists. `model` defaults to the active model."""
    model = model or evaluator.model
    findings: list[Finding] = []
    for detector in _select_detectors(is_diagnostic):
        if page in detector.pages:
            findings += detector.detect(evaluator, model)
    findings = remove_superseded(findings)
    # Other tabs' detectors are slow, so they run only if they could contradict a finding of this one.
    kinds = {finding.kind for finding in findings}
    if "calibrated" in kinds:
        group_findings = (*detect_instability(evaluator, model), *detect_segment_differences(evaluator, model))
        findings += (finding for finding in group_findings if finding.is_alarm and finding.kind == "miscalibrated")
    if "stable" in kinds and _has_unread_feeds(evaluator):
        findings = [finding for finding in findings if finding.kind != "stable"]
        kinds.remove("stable")
    if kinds & {"harder", "stable"}:
        return remove_contradicted(findings, detect_broken_feeds(evaluator, model))
    return remove_contradicted(findings)


def iter_overview_alarms(
    evaluator: Evaluator, model: str, *, is_diagnostic: bool = False
) -> Iterator[tuple[str, list[Finding]]]:
    """Yield the page key and the alarms and caveats of each detector that is on the overview and has any."""
    for detector in _select_detectors(is_diagnostic):
        if not detector.is_on_overview:
            continue
        alarms = [finding for finding in detector.detect(evaluator, model) if finding.is_alarm or finding.is_caveat]
        if alarms:
            yield detector.pages[0], alarms
