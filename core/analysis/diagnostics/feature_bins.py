"""One variable's observed and predicted outcomes per bin, in each sample."""

from dataclasses import dataclass

import numpy as np

from core.analysis.diagnostics import feature_history
from core.analysis.diagnostics.feature_summary import (
    VariableSummary,
    get_focus_group,
    get_group_bin_counts,
    get_reference_variables,
    get_selected_variable,
    has_frozen_reference,
)
from core.analysis.evaluator import Evaluator
from core.analysis.grouping import Group
from core.analysis.monitoring import stability
from core.analysis.performance import risk_curves
from core.analysis.subset import compute_event_mask
from core.base.arrays import FloatArray, take
from core.base.concurrency import cache_on_instance
from core.base.formatting import MetricValue, make_proportion
from core.data.dataset import OutputType
from core.data.filters import Level
from core.stats import woe
from core.stats.variance import RowTerms


@dataclass(frozen=True)
class VariableBinSummary:
    """One bin on the selected group. `observed` is the event rate, the multiclass accuracy or the mean actual."""

    index: int
    level: Level
    weight_sum: float
    share: MetricValue
    labeled_weight: float
    events: float | None
    woe: float | None
    observed: MetricValue
    predicted: MetricValue


@dataclass(frozen=True)
class SampleBinRates:
    """A sample's event rate in each listed bin, and the bins whose order is reversed from the reference."""

    name: str
    rates: list[MetricValue]
    iv: float | None
    reversed_bins: set[int] | None  # None for the reference itself.
    max_reversal: float  # The largest gap in event rate between two reversed bins, significant or not.


@cache_on_instance
def _get_observed_and_predicted(evaluator: Evaluator) -> tuple[FloatArray, FloatArray | None]:
    """Return the observed value and the active model's prediction for each labeled row of the selected group.

    The predictions are None for a multiclass task, and for a score with no risk curve.
    """
    subset, dataset, model = evaluator.subset, evaluator.dataset, evaluator.model
    values = subset.get_predictions(model)
    if dataset.output is OutputType.VALUES:
        return subset.truth, values
    if dataset.positive is None:
        return (values == subset.truth) * 1.0, None
    events = compute_event_mask(dataset, subset.truth) * 1.0
    if dataset.output is OutputType.LABELS:
        return events, (values == dataset.positive) * 1.0
    if dataset.is_probability(model):
        return events, 1 - values if dataset.get_model(model).low_is_positive else values
    curve = risk_curves.get_reference_curve(evaluator, model, evaluator.selected_group) or risk_curves.get_risk_curve(
        evaluator.grouping.fitting_subset, model
    )
    return events, risk_curves.predict_risk(curve, subset.get_sort_keys(model)) if curve else None


def list_nonempty_bins(evaluator: Evaluator, summary: VariableSummary) -> list[int]:
    """Return the indices of the bins that have rows in any sample, in the reference or in the history."""
    weight_sums = get_group_bin_counts(evaluator, evaluator.grouping.overall_group)[summary.name].total
    group = get_focus_group(evaluator)
    if group and summary.name in get_reference_variables(evaluator, group):
        weight_sums = weight_sums + get_reference_variables(evaluator, group)[summary.name].weight_sums
    for period in feature_history.get_variable_history(evaluator, summary.name).values():
        weight_sums = weight_sums + period.weight_sums
    return list(np.flatnonzero(weight_sums).tolist())


def summarize_bins(evaluator: Evaluator, summary: VariableSummary) -> list[VariableBinSummary]:
    """Return the variable's non-empty bins, summarised on the selected group."""
    variable, counts, subset = summary.variable, summary.counts, evaluator.subset
    codes = take(variable.codes, subset.labeled_rows)
    number_format = evaluator.task.outcome_format

    def compute_bin_means(values: FloatArray | None) -> list[MetricValue]:
        if values is None:
            return [MetricValue(None, number_format)] * variable.bins.bin_count
        sums = RowTerms.from_values(values, subset.weights).sum_by_code(codes, variable.bins.bin_count).tolist()
        pairs = zip(sums, counts.labeled.tolist(), strict=True)
        return [MetricValue(total / weight_sum if weight_sum else None, number_format) for total, weight_sum in pairs]

    observed, predicted = map(compute_bin_means, _get_observed_and_predicted(evaluator))
    has_events, woe_values = evaluator.has_outcomes and evaluator.dataset.positive is not None, counts.woe
    return [
        VariableBinSummary(
            index,
            variable.levels[index],
            float(counts.total[index]),
            make_proportion(float(counts.total[index]), float(counts.total.sum())),
            float(counts.labeled[index]),
            float(counts.positives[index]) if has_events else None,
            woe_values[index],
            observed[index],
            predicted[index],
        )
        for index in list_nonempty_bins(evaluator, summary)
    ]


@cache_on_instance
def get_selected_variable_bins(evaluator: Evaluator) -> list[VariableBinSummary]:
    return summarize_bins(evaluator, get_selected_variable(evaluator))


@dataclass(frozen=True)
class _SampleBinCounts:
    """A variable's effective numbers of events and cases per bin in one sample."""

    name: str
    events: FloatArray
    cases: FloatArray
    iv: float | None


def _build_live_sample(evaluator: Evaluator, group: Group, variable: str) -> _SampleBinCounts:
    counts = get_group_bin_counts(evaluator, group)[variable]
    cases_per_weight = group.subset.effective_size / counts.total.sum()
    return _SampleBinCounts(
        group.name or "", counts.positives * cases_per_weight, counts.labeled * cases_per_weight, counts.iv
    )


def _build_frozen_sample(evaluator: Evaluator, variable: str) -> _SampleBinCounts | None:
    reference_variable = get_reference_variables(evaluator, evaluator.selected_group).get(variable)
    frozen = evaluator.get_reference().stored
    if not (frozen and reference_variable and reference_variable.event_rates and any(reference_variable.weight_sums)):
        return None
    rates = np.array(reference_variable.event_rates, float)
    cases = np.where(np.isnan(rates), 0.0, reference_variable.weight_sums) * (
        frozen.cases / sum(reference_variable.weight_sums)
    )
    events = cases * np.nan_to_num(rates)
    return _SampleBinCounts(frozen.name, events, cases, woe.compute_information_value(events, cases - events))


def _list_labeled_samples(evaluator: Evaluator, variable: str) -> list[_SampleBinCounts]:
    """Return the bin counts of `variable` in each labeled sample, the reference first."""
    groups = [group for group in stability.list_sample_groups(evaluator) if group.subset.labeled_row_count]
    if not has_frozen_reference(evaluator):
        groups.sort(key=lambda group: group.reference is not None)
    samples = [_build_live_sample(evaluator, group, variable) for group in groups]
    if has_frozen_reference(evaluator) and (frozen := _build_frozen_sample(evaluator, variable)):
        samples.insert(0, frozen)
    return samples


def compute_sample_bin_rates(evaluator: Evaluator) -> list[SampleBinRates]:
    """Return the selected variable's event rates per bin in the reference and each other labeled sample.

    The result is empty if there are fewer than two samples or no positive class.
    """
    if evaluator.dataset.positive is None:
        return []
    summary = get_selected_variable(evaluator)
    samples, bin_indices = _list_labeled_samples(evaluator, summary.name), list_nonempty_bins(evaluator, summary)
    if len(samples) < 2:
        return []
    reference_sample, sample_rates = samples[0], []
    for sample in samples:
        rates = [make_proportion(float(sample.events[index]), float(sample.cases[index])) for index in bin_indices]
        counts = (reference_sample.events, reference_sample.cases), (sample.events, sample.cases)
        reversed_bins = woe.find_reversed_bins(*counts)
        sample_rates.append(
            SampleBinRates(
                sample.name,
                rates,
                sample.iv,
                None if sample is reference_sample else reversed_bins,
                woe.compute_max_reversal(*counts),
            )
        )
    return sample_rates
