"""Evaluations of synthetic models that are either correct or have one injected fault."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy import special

from core.analysis.evaluator import EnabledAnalyses, Evaluator
from core.analysis.findings.registry import collect_findings
from core.analysis.findings.status import build_status_reports, collect_report_findings
from core.base.arrays import Weights
from core.base.concurrency import Progress
from core.data.columns.profile import TableProfile
from core.data.columns.store import ColumnStore
from core.data.dataset import Dataset, Model, OutputType
from core.data.variables.column_index import ColumnIndex, ColumnTypeResolver
from core.settings.analysis_config import Inputs, Source
from core.settings.evaluation_config import AlertLimits, EvaluationConfig, GroupingConfig
from core.settings.roles import Roles


@dataclass(frozen=True)
class GroupDesign:
    """`group_count` months or segments of `rows_per_group` rows each.

    A fault affects the last third of the months, or one segment.
    """

    column: str | None
    group_count: int
    rows_per_group: int
    has_recurring_ids: bool = False  # True if the same customers appear in every group.

    @property
    def group_indices(self):
        return np.repeat(np.arange(self.group_count), self.rows_per_group)

    @property
    def fault_mask(self):
        if self.column == "month":
            return self.group_indices >= 2 * self.group_count // 3
        return self.group_indices == self.group_count // 4

    def get_segment_parameter(self, low, high):
        """Return a per-row parameter that runs from `low` to `high` over the segments, or its midpoint otherwise."""
        return (
            np.linspace(low, high, self.group_count)[self.group_indices] if self.column == "shop" else (low + high) / 2
        )

    def draw_normal(self, rng):
        """Draw one standard normal value per row, with a correlation of 0.7 within a recurring customer."""
        values = rng.normal(size=self.group_count * self.rows_per_group)
        if not self.has_recurring_ids:
            return values
        return np.sqrt(0.3) * values + np.sqrt(0.7) * np.tile(rng.normal(size=self.rows_per_group), self.group_count)


def generate_probabilities(rng, design, fault):
    """Generate probabilities with an AUC near 0.78 and about 18% positives. Segments differ in mean and spread."""
    risk, fault_mask = design.draw_normal(rng), design.fault_mask
    logits = design.get_segment_parameter(-2.3, -1.5) + design.get_segment_parameter(1.4, 1.0) * (
        risk + 0.5 * fault_mask * (fault == "shift")
    )
    event_probabilities = special.expit(logits)
    event_probabilities = event_probabilities * np.where(
        fault_mask, {"level": 1.35, "gross level": 2.0}.get(fault, 1), 1
    )
    if fault == "bend":
        # Too few events in the middle and too many at both ends, which leaves the intercept and slope about right.
        event_probabilities = special.expit(logits + 0.35 * ((risk - 0.6) ** 2 - 1))
    if fault == "slope":
        logits = 1.5 * logits + 0.45
    truth = special.ndtr(design.draw_normal(rng)) < event_probabilities
    if fault in ("drop", "gross drop"):
        # The scores keep their distribution, but lose about 0.11 of AUC, or all discrimination.
        correlation = 0.6 if fault == "drop" else 0.0
        noisy_risk = correlation * risk + np.sqrt(1 - correlation**2) * design.draw_normal(rng)
        logits = np.where(
            fault_mask,
            design.get_segment_parameter(-2.3, -1.5) + design.get_segment_parameter(1.4, 1.0) * noisy_risk,
            logits,
        )
    return Dataset(OutputType.SCORES, truth, (Model("a", special.expit(logits)),), ("0", "1"), 1)


def generate_undersampled_negatives(rng, design, _fault):
    """Generate all of 1% positives and one negative in twenty. The classes' scores are normal, 1.2 SD apart."""
    truth = special.ndtr(design.draw_normal(rng)) < 0.01 / (0.01 + 0.99 / 20)
    logits = special.logit(0.01) + 1.2 * (design.draw_normal(rng) + 1.2 * truth) - 1.2**2 / 2
    weights = Weights(np.where(truth, 1.0, 20.0))
    return Dataset(OutputType.SCORES, truth, (Model("a", special.expit(logits)),), ("0", "1"), 1, weights)


def generate_labels(rng, design, fault):
    """Generate three classes with recalls of 90%, 80% and 70%. Segments differ in their class mix."""
    truth = np.digitize(design.draw_normal(rng) + design.get_segment_parameter(-0.5, 0.5), [-0.4, 0.4])
    recall = np.array([0.9, 0.8, 0.7])[truth] - 0.15 * design.fault_mask * (fault == "drop")
    wrong_labels = (truth + rng.integers(1, 3, len(truth))) % 3
    predicted = np.where(special.ndtr(design.draw_normal(rng)) < recall, truth, wrong_labels)
    return Dataset(OutputType.LABELS, truth, (Model("a", predicted),), tuple("xyz"))


def _generate_regression(rng, design, fault, power):
    """Generate errors of about 20% at a value of 100 that scale with the value to `power`.

    The largest segment's values are twenty times the smallest's.
    """
    mean = 100 * np.exp(design.get_segment_parameter(-1.5, 1.5) + 0.4 * design.draw_normal(rng))
    relative_sd = 0.2 * (mean / 100) ** (power - 1) * np.where(design.fault_mask & (fault == "drop"), 1.8, 1)
    actual = mean * np.exp(relative_sd * design.draw_normal(rng) - relative_sd**2 / 2)
    predicted = mean * np.where(design.fault_mask & (fault == "level"), 0.88, 1)
    return Dataset(OutputType.VALUES, actual, (Model("a", predicted),))


def generate_proportional_errors(rng, design, fault):
    return _generate_regression(rng, design, fault, 1.0)


def generate_poisson_like_errors(rng, design, fault):
    return _generate_regression(rng, design, fault, 0.5)


def generate_heavy_tailed_errors(rng, design, _fault):
    """Generate errors of constant scale from Student's t with three degrees of freedom."""
    mean = 100 * np.exp(design.get_segment_parameter(-1.5, 1.5) + 0.4 * design.draw_normal(rng))
    return Dataset(OutputType.VALUES, mean + 10 * rng.standard_t(3, len(mean)), (Model("a", mean),))


EXPECTED_FINDING_TYPES = {"drop": {"worse"}, "level": {"miscalibrated", "biased"}, "shift": {"shifted"}}
EXPECTED_FINDING_TYPES |= {"slope": {"miscalibrated"}, "bend": {"miscalibrated"}}


@cache
def _build_column_index(design):
    names = [
        f"{2024 + group // 12}-{group % 12 + 1:02}" if design.column == "month" else f"s{group:02}"
        for group in design.group_indices
    ]
    text = f"{design.column},other\n" + "".join(f"{name},x\n" for name in names)
    columns = ColumnStore(Inputs(Source("planted", header_row=1, pasted=text)), Progress())
    roles = Roles(date="month" if design.column == "month" else None)
    return ColumnIndex(
        columns, ColumnTypeResolver(TableProfile(columns), roles), Dataset(OutputType.VALUES, design.group_indices, ())
    )


def build_evaluator(generate_dataset, design, fault=None, seed=0):
    """Return an evaluator for the dataset that `generate_dataset` makes with `design` and `fault`."""
    dataset = generate_dataset(np.random.default_rng(seed), design, fault)
    if design.has_recurring_ids:
        dataset = replace(
            dataset,
            weights=replace(dataset.weights, cluster=np.tile(np.arange(design.rows_per_group), design.group_count)),
        )
    if design.column:
        dataset = replace(dataset, column_index=_build_column_index(design))
    grouping_config = GroupingConfig(segments=("shop",)) if design.column == "shop" else GroupingConfig(period="month")
    return Evaluator.from_dataset(dataset, EvaluationConfig(slicing=grouping_config))


def enable_monitoring(evaluator):
    """Return `evaluator` with the status table at its default limits, and without the search for weak spots."""
    monitored = evaluator.replace_config(limits=AlertLimits())
    return replace(monitored, enabled_analyses=EnabledAnalyses(weak_spots=False))


def is_accused(evaluator):
    """Return True if the report holds any alarm, or any amber or red light."""
    statuses = (status for report in build_status_reports(evaluator) for status in report.statuses)
    has_alarm = any(finding.is_alarm for finding in collect_report_findings(evaluator))
    return has_alarm or any(status.level.is_alarm for status in statuses)


def classify_trial(evaluator, design, fault):
    """Return "found" if the model is accused, else "unsure" if the sample is too small, else "silent".

    With a `fault`, only an alarm of the expected type counts, and for segments only in the affected one.
    """
    evaluator = enable_monitoring(evaluator)
    if not fault:
        return "found" if is_accused(evaluator) else "silent"
    findings = collect_findings(evaluator)
    expected_kinds = EXPECTED_FINDING_TYPES[fault.split()[-1]]
    alarms = [finding for finding in findings if finding.is_alarm and finding.kind in expected_kinds]
    if design.column == "shop":
        alarms = [finding for finding in alarms if finding.group.name == f"s{design.group_count // 4:02}"]
    if alarms:
        return "found"
    return "unsure" if any(finding.kind == "too_few" for finding in findings) else "silent"


def count_trial_results(generate_dataset, design, fault, trial_count):
    return Counter(
        classify_trial(build_evaluator(generate_dataset, design, fault, seed), design, fault)
        for seed in range(trial_count)
    )


def estimate_alarm_rate(generate_dataset, design, fault, trial_count):
    return count_trial_results(generate_dataset, design, fault, trial_count)["found"] / trial_count
