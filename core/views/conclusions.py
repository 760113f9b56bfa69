"""The verdict that opens a tab, and the other findings behind it, each with the location of its evidence."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from core.analysis.diagnostics.precompute import should_show_weak_spots
from core.analysis.evaluator import Evaluator
from core.analysis.findings.finding import Finding, Severity
from core.analysis.findings.model_comparison import ComparisonFinding
from core.analysis.findings.registry import DETECTORS, get_model_evaluator
from core.analysis.findings.skill import detect_no_skill
from core.analysis.findings.status import (
    LimitBreach,
    build_status_report,
    collect_report_findings,
    compute_overall_status,
    disable_diagnostics,
)
from core.analysis.monitoring.alerts import AlertLevel
from core.analysis.monitoring.stability import has_stability_content
from core.analysis.tasks import RegressionTask
from core.views.findings import FindingText, format_findings
from core.views.pages import Page, get_pages
from core.views.summaries import describe_cutoff, describe_performance, select_best_model_comparisons

_LEVEL_BY_SEVERITY = {Severity.WARNING: AlertLevel.AMBER, Severity.CRITICAL: AlertLevel.RED}
_REASSURING_KINDS = ("stable", "calibrated", "no_weak_spot")
# By a finding's `kind`, the keys of the charts and tables that show it, best first. Any other kind links to its tab.
_EVIDENCE_KEYS = {
    **dict.fromkeys(("better", "alike", "incomparable"), ("models",)),
    **dict.fromkeys(("trade_off", "better_calibrated"), ("differences",)),
    **dict.fromkeys(("calibrated", "miscalibrated", "down_sampled"), ("reliability", "outcome_trend", "segments")),
    **dict.fromkeys(("worse", "too_few", "varies"), ("trend", "by_segment", "samples")),
    **dict.fromkeys(("shifted", "stable"), ("psi_trend", "shift", "psi")),
    **dict.fromkeys(("harder", "auc_change"), ("auc_change", "trend")),
    **dict.fromkeys(("leak", "variable_shifted"), ("variables",)),
    "biased": ("bias_trend", "segments", "residuals"),
    "broken_feed": ("broken_feeds", "variables"),
    "broken_segment": ("broken_segments",),
    "estimate": ("estimates",),
    "immature": ("outcome_trend",),
    "limit": ("status",),
    "no_skill": ("roc", "fit"),
    "overfit": ("samples",),
    "score_shift": ("score_shift",),
    "weak_spot": ("weak_spots",),
}


@dataclass(frozen=True)
class Conclusion:
    """One sentence, with its level and its link."""

    text: str
    level: AlertLevel = AlertLevel.UNKNOWN  # Amber or red for an alarm, green for a passed check, else unknown.
    model: str | None = None  # The model that the link activates.
    page_key: str | None = None  # None is the tab that lists it.
    evidence_keys: tuple[str, ...] = ()

    @property
    def is_alarm(self) -> bool:
        return self.level.is_alarm


@dataclass(frozen=True)
class Verdict:
    headline: Conclusion
    others: Sequence[Conclusion]  # Worst first.
    status: AlertLevel | None = None  # The overall status, which only the overview has.


def _to_conclusion(sentence: str, page_key: str | None = None) -> Conclusion:
    if not isinstance(sentence, FindingText):
        return Conclusion(sentence, page_key=page_key)
    level = _LEVEL_BY_SEVERITY.get(sentence.severity, AlertLevel.UNKNOWN)
    if sentence.kind in _REASSURING_KINDS:
        level = AlertLevel.GREEN
    return Conclusion(str(sentence), level, sentence.model, page_key, _EVIDENCE_KEYS.get(sentence.kind, ()))


def _get_severity_rank(conclusion: Conclusion) -> tuple[bool, bool]:
    return conclusion.level is not AlertLevel.RED, not conclusion.is_alarm


def _build_verdict(headline: Conclusion, conclusions: Iterable[Conclusion], status: AlertLevel | None) -> Verdict:
    conclusion_by_text = {conclusion.text: conclusion for conclusion in conclusions if conclusion.text != headline.text}
    return Verdict(headline, sorted(conclusion_by_text.values(), key=_get_severity_rank), status)


def build_tab_verdict(sentences: Sequence[str], active_model: str) -> Verdict | None:
    """Return the verdict of a tab's `sentences`: the worst alarm of `active_model` or of the data, else the first."""
    conclusions = list(map(_to_conclusion, sentences))
    if not conclusions:
        return None
    alarms = (entry for entry in conclusions if entry.is_alarm and entry.model in (None, active_model))
    return _build_verdict(min(alarms, key=_get_severity_rank, default=conclusions[0]), conclusions, None)


def format_tab_sentences(evaluator: Evaluator, page: Page) -> list[str]:
    """Return the sentences of `page`, with the effect of the cutoff, and any light that no finding explains."""
    sentences = page.format_verdict(evaluator)
    has_zone_sentence = evaluator.has_review_zone(evaluator.model) or evaluator.config.get_strategy(evaluator.model)
    if page.key == "cutoff" and evaluator.has_scores and not has_zone_sentence:
        return [describe_cutoff(evaluator), *sentences]
    if page.key == "stability" and (report := build_status_report(disable_diagnostics(evaluator), evaluator.model)):
        return [*sentences, *format_findings(item for item in report.findings if isinstance(item, LimitBreach))]
    return sentences


def has_conclusions(evaluator: Evaluator) -> bool:
    """Return True if there is a second model, a reference or an input variable to compare with.

    Otherwise the summary table is sufficient, except for amounts, which have no Calibration tab to report a bias, and
    for a model with no skill or with too much.
    """
    has_comparison = len(evaluator.models) > 1 or has_stability_content(evaluator) or should_show_weak_spots(evaluator)
    if not evaluator.has_outcomes:
        return False
    if has_comparison or isinstance(evaluator.task, RegressionTask):
        return True
    return any(finding.is_alarm or finding.is_caveat for finding in detect_no_skill(evaluator, evaluator.model))


def _get_source_key(finding: Finding) -> tuple[object, ...]:
    """Return what identifies `finding` among its detector's results, even after it was merged with others."""
    return type(finding), finding.model, finding.group


def _map_findings_to_pages(evaluator: Evaluator) -> dict[tuple[object, ...], str]:
    """Return the key of the tab that lists each finding, by `_get_source_key`."""
    available_keys = {page.key for page in get_pages(evaluator)}
    page_keys: dict[tuple[object, ...], str] = {}
    for detector in DETECTORS:
        page_key = next((key for key in detector.pages if key in available_keys), "overview")
        for model in evaluator.models if detector.is_per_model else [evaluator.model]:
            for finding in detector.detect(get_model_evaluator(evaluator, model), model):
                page_keys.setdefault(_get_source_key(finding), page_key)
    return page_keys


def build_overview_verdict(evaluator: Evaluator) -> Verdict:
    """Return the active model's overall status and every finding of a report.

    The headline is the finding behind that status, else a caveat, else the best model's main comparison, else the
    main metrics. With the diagnostics enabled, call `precompute.prepare_report` first.
    """
    status, page_keys = compute_overall_status(evaluator, evaluator.model), _map_findings_to_pages(evaluator)

    def convert_finding(finding: Finding) -> Conclusion:
        # A `LimitBreach` has no detector.
        return _to_conclusion(format_findings([finding])[0], page_keys.get(_get_source_key(finding), "stability"))

    findings = collect_report_findings(evaluator)
    comparisons = select_best_model_comparisons([item for item in findings if isinstance(item, ComparisonFinding)])
    caveats = [finding for finding in findings if finding.is_caveat and finding.model in (None, evaluator.model)]
    findings.sort(key=lambda finding: (finding.model not in (None, evaluator.model), finding.priority))
    leading_findings = filter(None, (status.worst_finding, *caveats, *comparisons))
    conclusions = [*map(convert_finding, leading_findings)] or [Conclusion(next(describe_performance(evaluator)))]
    return _build_verdict(conclusions[0], [*conclusions, *map(convert_finding, findings)], status.level)
