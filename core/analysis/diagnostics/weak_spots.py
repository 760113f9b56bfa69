"""The search for slices where outcomes deviate from predictions. docs/definitions.md gives the method."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, pairwise

import numpy as np

from core.analysis.diagnostics.clauses import Clause, ClauseMatcher, LimitSide, build_search_axis
from core.analysis.diagnostics.feature_binning import BinnedVariables, get_binned_variables
from core.analysis.diagnostics.leakage import detect_leaks
from core.analysis.evaluator import Evaluator
from core.analysis.subset import Subset
from core.analysis.tasks import detect_task
from core.base.arrays import BoolArray, FloatArray, find_true_indices
from core.base.concurrency import Progress
from core.base.formatting import find_shortest_decimal
from core.data.filters import Level
from core.stats.metrics.ranking import roc_auc
from core.stats.weak_spots.screen import SliceCandidate, compute_screen_sums, count_slices, screen_slices
from core.stats.weak_spots.slice_test import MAX_SLICE_FRACTION, SliceMetric, SliceTest, SliceTestResult

# Bonferroni's correction is so conservative for overlapping slices that the false alarm rate is far below this.
_ALPHA = 0.02
_MAX_SPOTS = 5
# The screen is approximate, so slices that reach this fraction of the critical value are tested, in batches.
_SCREEN_STATISTIC_FRACTION = 0.6
_BATCH_SIZE, _MAX_TESTED_CANDIDATES = 6, 30
_MIN_CASES = 100
# What a second condition must add to the statistic: about the chance maximum over some hundred useless conditions.
_CONDITION_PENALTY = 14.0
# An edge with fewer digits is preferred if it lowers the statistic by at most this.
_ROUNDING_ALLOWANCE = 3.0
_EDGE_CANDIDATE_COUNT = 200
# A negative result reports the effect detectable with 80% power in the smallest testable of these slice sizes.
_POWER_SLICE_FRACTIONS = (0.05, 0.1, 0.2, 0.5)
_POWER_Z = 0.84

type Clauses = tuple[Clause, ...]


@dataclass(frozen=True)
class WeakSpot:
    clauses: Clauses
    test_result: SliceTestResult
    case_count: float
    share: float

    @property
    def levels(self) -> dict[str, Level]:
        return {clause.bins.column: clause.level for clause in self.clauses}

    @property
    def ratio(self) -> float | None:
        """Observed ÷ expected; None for AUC and bias, and if the expected value is not positive."""
        test_result = self.test_result
        has_ratio = test_result.metric not in (SliceMetric.AUC, SliceMetric.BIAS) and test_result.expected > 0
        return test_result.value / test_result.expected if has_ratio else None


@dataclass(frozen=True)
class WeakSpotSearchResult:
    """The weak spots, worst first, and the effects detectable in a slice with `slice_fraction` of the rows."""

    spots: tuple[WeakSpot, ...] = ()
    variable_count: int = 0
    leaked_variables: tuple[str, ...] = ()  # Excluded from the search.
    slice_fraction: float | None = None  # None if there are too few rows to search.
    detectable_effects: tuple[tuple[SliceMetric, float], ...] = ()


def _compute_complexity_penalty(clauses: Clauses) -> float:
    return _CONDITION_PENALTY * sum(max(len(clause.limits), 1) for clause in clauses)


def _find_worst_result(test_results: list[SliceTestResult]) -> SliceTestResult | None:
    """Return the result with the largest statistic among those with a large effect, or None."""
    return max(
        (test_result for test_result in test_results if test_result.is_large),
        key=lambda result: result.statistic,
        default=None,
    )


def _merge_clauses(first: Clauses, second: Clauses) -> Clauses:
    """Return the clauses that cover both slices, or () unless they differ only in their limits."""
    merged = tuple(filter(None, (clause.merge(other) for clause in first for other in second)))
    return merged if len(merged) == len(first) == len(second) else ()


def _list_candidate_edges(values: FloatArray) -> list[float]:
    """Return short decimals between about 200 consecutive quantiles of `values`."""
    quantiles = np.unique(
        np.sort(values)[np.linspace(0, len(values) - 1, _EDGE_CANDIDATE_COUNT).astype(np.intp)]
    ).tolist()
    edges = []
    for low, high in pairwise(quantiles):
        edge = find_shortest_decimal(low, high)
        edges.append(edge if edge > low else high)
    return edges


def _count_significant_digits(edge: float) -> int:
    return len(f"{abs(edge):.14e}".partition("e")[0].replace(".", "").rstrip("0"))


class _WeakSpotSearcher:
    def __init__(self, evaluator: Evaluator, model: str, subset: Subset, binned_variables: BinnedVariables) -> None:
        self._leaked_variables = detect_leaks(evaluator, subset)
        subset = subset.for_model(model)
        self._model, self._subset = model, subset
        usable = (variable for variable in binned_variables.variables if variable.name not in self._leaked_variables)
        axis_pairs = [pair for variable in usable if (pair := build_search_axis(variable, subset.labeled_rows))]
        self._axes, self._clauses = [axis for axis, _clauses in axis_pairs], [clauses for _axis, clauses in axis_pairs]
        self._matcher = ClauseMatcher(evaluator.grouping.column_index, binned_variables.variables, subset)
        self._hypothesis_count = 2 * count_slices(self._axes) * len(evaluator.models)

    def _get_clauses(self, candidate: SliceCandidate) -> Clauses:
        return tuple(self._clauses[axis_index][condition_index] for axis_index, condition_index in candidate.conditions)

    def _score_slice(self, test: SliceTest, clauses: Clauses, critical_value: float = 0.0) -> float:
        """Return the slice's statistic minus its complexity penalty; -inf if its effect is small or insignificant."""
        test_result = _find_worst_result(test.evaluate_slice(self._matcher.match(clauses)))
        if test_result is None or test_result.statistic < critical_value:
            return -np.inf
        return test_result.statistic - _compute_complexity_penalty(clauses)

    def _find_best_slice(self, test: SliceTest, critical_value: float, progress: Progress) -> Clauses | None:
        """Return the best-scoring slice whose statistic reaches `critical_value`, or None."""
        candidates = [
            candidate
            for candidate in screen_slices(test, self._axes, progress)
            if candidate.statistic > _SCREEN_STATISTIC_FRACTION * critical_value
        ]
        candidates.sort(
            key=lambda candidate: candidate.statistic - _compute_complexity_penalty(self._get_clauses(candidate)),
            reverse=True,
        )
        for start in range(0, min(len(candidates), _MAX_TESTED_CANDIDATES), _BATCH_SIZE):
            batch = map(self._get_clauses, candidates[start : start + _BATCH_SIZE])
            scores = {clauses: self._score_slice(test, clauses, critical_value) for clauses in batch}
            if max(scores.values()) > -np.inf:
                best = max(scores, key=scores.__getitem__)
                # Most later spots also appear in this screen, so prefetch their columns.
                self._matcher.prefetch_columns(best, chain.from_iterable(map(self._get_clauses, candidates)), progress)
                return best
        return None

    def _optimize_limit(self, test: SliceTest, clause: Clause, side: LimitSide, other_clauses: Clauses) -> Clause:
        """Return `clause` with its `side` limit moved to the best short decimal.

        Decile edges miss the true boundary, which would leave a narrow remainder to be found as another spot.
        """
        values = self._matcher.read_values(clause.bins)
        open_clause = clause.with_limit(side, None)
        eligible_mask = self._matcher.match((*other_clauses, open_clause)) & test.active_mask
        eligible_values = values[eligible_mask]
        edges = _list_candidate_edges(eligible_values) if len(eligible_values) else []
        if not edges:
            return clause
        codes = np.full(len(values), len(edges) + 1, np.uint8)
        codes[eligible_mask] = np.searchsorted(edges, eligible_values, "right")
        sums = compute_screen_sums(test, codes, len(edges) + 2)[:, :-1]
        below = np.cumsum(sums, axis=1)[:, :-1]
        statistics = test.compute_screen_statistic(below if side == "high" else sums.sum(axis=1, keepdims=True) - below)
        near_best = np.flatnonzero(statistics >= statistics.max() - _ROUNDING_ALLOWANCE).tolist()
        best = min(near_best, key=lambda index: (_count_significant_digits(edges[index]), -statistics[index]))
        return clause.with_limit(side, edges[best]) if statistics[best] else clause

    def _optimize_limits(self, test: SliceTest, clauses: Clauses) -> Clauses:
        optimized = list(clauses)
        for index, clause in enumerate(clauses):
            for side in clause.limits:
                optimized[index] = self._optimize_limit(
                    test, optimized[index], side, (*optimized[:index], *optimized[index + 1 :])
                )
        return tuple(optimized)

    def _refine_slice(self, test: SliceTest, clauses: Clauses) -> Clauses:
        """Return `clauses` with optimised limits, dropping a condition that only compensated for a poor limit."""
        variants = [clauses, *([(clause,) for clause in clauses] if len(clauses) > 1 else [])]
        scores = {
            variant: self._score_slice(test, variant) for variant in map(partial(self._optimize_limits, test), variants)
        }
        # Keep the screened slice if its limits were already right.
        scores.setdefault(clauses, self._score_slice(test, clauses) - _ROUNDING_ALLOWANCE)
        return max(scores, key=scores.__getitem__)

    def _build_spot(self, clauses: Clauses, test_result: SliceTestResult, slice_mask: BoolArray) -> WeakSpot:
        subset, spot_subset = self._subset, self._subset.select_labeled(find_true_indices(slice_mask))
        if test_result.metric is SliceMetric.AUC:
            test_result = replace(test_result, value=roc_auc(spot_subset.get_sweep(self._model)))
        return WeakSpot(
            clauses,
            test_result,
            spot_subset.labeled_case_count,
            spot_subset.labeled_case_count / subset.labeled_case_count,
        )

    def _add_spot(
        self, spots: list[WeakSpot], clauses: Clauses, create_test: Callable[[BoolArray], SliceTest]
    ) -> list[WeakSpot]:
        """Return `spots` with the slice added, merged with any overlapping spot on the same variables.

        `spots` is returned unchanged if the resulting slice has no large effect, or if merging makes it over half the
        rows.
        """
        other_spots, slice_mask = list(spots), self._matcher.match(clauses)
        for earlier in spots:
            merged = _merge_clauses(earlier.clauses, clauses)
            if merged and (slice_mask & self._matcher.match(earlier.clauses)).any():
                other_spots.remove(earlier)
                clauses, slice_mask = merged, self._matcher.match(merged)
        # Test all of its rows, as its filter will display them, against the rows that are in no spot.
        is_outside_spots = ~np.any([self._matcher.match(spot.clauses) for spot in other_spots], axis=0)
        test_result = _find_worst_result(create_test(slice_mask | is_outside_spots).evaluate_slice(slice_mask))
        if test_result is None or (other_spots != spots and slice_mask.mean() > MAX_SLICE_FRACTION):
            return spots
        return [*other_spots, self._build_spot(clauses, test_result, slice_mask)]

    def _refit_jointly(self, spots: list[WeakSpot], test: SliceTest) -> list[WeakSpot]:
        """Return `spots` with expected values from one joint fit, without those that the others explain.

        `spots` is sorted worst first, and the last one that has no effect of its own is removed before each refit.
        """
        while spots:
            results = test.evaluate_jointly([(self._matcher.match(spot.clauses), spot.test_result) for spot in spots])
            explained = [spot for spot, result in zip(spots, results, strict=True) if not result.is_large]
            if not explained:
                return [replace(spot, test_result=result) for spot, result in zip(spots, results, strict=True)]
            spots = [spot for spot in spots if spot is not explained[-1]]
        return spots

    def search(self, progress: Progress) -> WeakSpotSearchResult:
        """Find up to 5 weak spots greedily, removing each one's rows before searching for the next."""
        from scipy.special import chdtri

        empty_result = WeakSpotSearchResult((), len(self._axes), self._leaked_variables)
        if not self._axes:
            return empty_result
        create_test, critical_value = (
            detect_task(self._subset.dataset).build_slice_test_factory(self._subset, self._model),
            float(chdtri(1, _ALPHA / self._hypothesis_count)),
        )
        active_mask = np.ones(self._subset.labeled_row_count, bool)
        initial_test = test = create_test(active_mask)
        spots: list[WeakSpot] = []
        for step in range(_MAX_SPOTS):
            if step:
                test = create_test(active_mask)
            best_clauses = self._find_best_slice(test, critical_value, progress.create_subtask(step, step + 1))
            if best_clauses is None:
                break
            clauses = self._refine_slice(test, best_clauses)
            spots = self._add_spot(spots, clauses, create_test)
            active_mask = active_mask & ~self._matcher.match(clauses)
        spots.sort(key=lambda spot: spot.test_result.statistic, reverse=True)
        spots = self._refit_jointly(spots, initial_test)
        for fraction in _POWER_SLICE_FRACTIONS:
            if detectable_effects := initial_test.compute_detectable_effects(fraction, critical_value**0.5 + _POWER_Z):
                return replace(
                    empty_result,
                    spots=tuple(spots),
                    slice_fraction=fraction,
                    detectable_effects=tuple(detectable_effects.items()),
                )
        return replace(empty_result, spots=tuple(spots))


def find_weak_spots(
    evaluator: Evaluator, model: str, subset: Subset, progress: Progress | None = None
) -> WeakSpotSearchResult:
    """Return the model's weak spots in `subset`. The search runs once, and is cached on `subset`."""
    binned_variables = get_binned_variables(evaluator, progress)
    if subset.for_model(model).labeled_case_count < _MIN_CASES or not binned_variables.variables:
        return WeakSpotSearchResult(variable_count=len(binned_variables.variables))
    key = "weak spots", model, binned_variables.cache_key
    return subset.get_or_compute(
        key, lambda: _WeakSpotSearcher(evaluator, model, subset, binned_variables).search(progress or Progress())
    )
