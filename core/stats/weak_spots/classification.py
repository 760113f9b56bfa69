"""Test whether a slice's event rate matches its scores, and whether they rank it as well as other rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from core.base.arrays import Array, BoolArray, FloatArray, RowSelection, Weights, compute_dot_product, take
from core.base.concurrency import map_blocks
from core.stats import risk_curve
from core.stats.case_mix import compute_binned_auc, compute_expected_auc
from core.stats.intervals import Estimate
from core.stats.risk_curve import ScorePools, fit_ridge_logistic, to_probability
from core.stats.sweep import SortedScores
from core.stats.weak_spots.slice_test import (
    MIN_EFFECT_RATIO,
    STRATUM_COUNT,
    SliceMetric,
    SliceTest,
    SliceTestResult,
    Strata,
    compute_stratum_means,
)

_MIN_AUC_DROP = 0.05
# The Σ p(1 − p) of a slice below which its statistics are far from normal.
_MIN_INFORMATION = 10.0
# The screen is approximate, so it passes a smaller ratio than matters, and any slope flatter by this fraction.
_SCREEN_MIN_RATIO, _SCREEN_MIN_FLATTENING = MIN_EFFECT_RATIO**0.7, 0.1
# Below this ratio of slope information to intercept information, a slice's scores are treated as constant.
_MIN_SLOPE_INFORMATION_RATIO = 1e-6
_SLICE_TERM_PENALTY = 1e-2
# The deviance that a slice's terms must explain given the other slices: χ²(1) at p = 0.001.
_MIN_JOINT_DEVIANCE = 10.8


@dataclass(frozen=True)
class EventRows:
    """Binary outcomes, with each row's pool of similar risk. With `are_errors`, an event is a wrong label."""

    is_event: BoolArray
    pool_indices: Array
    weights: Weights
    are_errors: bool

    @classmethod
    def from_keys(cls, is_event: BoolArray, keys: FloatArray, weights: Weights, are_errors: bool = False) -> EventRows:
        """Pool the rows by `keys`, where a lower key means a higher predicted risk."""
        edges = ScorePools.from_partitions([SortedScores.from_unsorted(keys.astype(float), weights)]).edges
        pools = map_blocks(lambda block: edges[:-1].searchsorted(keys[block]).astype(np.int16), len(keys))
        return cls(is_event, np.concatenate(pools), weights, are_errors)


class EventSliceTest(SliceTest):
    def __init__(self, rows: EventRows, active_mask: BoolArray) -> None:
        super().__init__(rows.weights, active_mask)
        self._rows, self._pool_count = rows, int(rows.pool_indices.max()) + 1
        self._cells = 2 * rows.pool_indices + rows.is_event
        self._events, self._cases = self._sum_by_pool(slice(None))
        self._are_events_rarer = self._events.sum() <= self.total_weight / 2
        # Effective cases per unit of weight: estimated first from the minority class, then from the residuals.
        minority_indices = np.flatnonzero(active_mask & (rows.is_event == self._are_events_rarer))
        minority_weight, squares = (
            float(self.row_weights[minority_indices].sum()),
            self.compute_sum_variance(np.ones(len(minority_indices)), minority_indices),
        )
        self._cases_per_weight = minority_weight / squares if squares else 1 / self.total_weight
        self._basis = risk_curve.build_spline_basis(self._cases, self._cases_per_weight * minority_weight)
        self._penalties = risk_curve.build_spline_penalties(self._basis)
        self._fit_risk_curve()
        if squares and not rows.weights.is_iid:
            active_indices = np.flatnonzero(active_mask)
            variance = self.compute_sum_variance(self._compute_residuals(active_indices), active_indices)
            self._cases_per_weight = compute_dot_product(self._cases, self._variance) / variance
            self._fit_risk_curve()

    def _sum_by_pool(self, selection: RowSelection) -> tuple[FloatArray, FloatArray]:
        """Return the event weight and the total weight of `selection` in each pool."""
        weight_sums = (
            np.bincount(self._cells[selection], self.row_weights[selection], 2 * self._pool_count).reshape(-1, 2) * 1.0
        )
        return weight_sums[:, 1], weight_sums.sum(axis=1)

    def _fit_risk_curve(self) -> None:
        events, cases = self._cases_per_weight * self._events, self._cases_per_weight * self._cases
        coefficients, self._deviance = fit_ridge_logistic(self._basis, events, cases, self._penalties)
        self._log_odds = self._basis @ coefficients
        self._risk = to_probability(self._log_odds)
        self._variance = self._risk * (1 - self._risk)

    def _compute_residuals(self, row_indices: Array) -> FloatArray:
        return np.asarray(self._rows.is_event[row_indices] - self._risk[self._rows.pool_indices[row_indices]])

    def _stratify(self) -> Strata:
        """Stratify by run of pools and by outcome. Rows with the same pool and outcome are aggregated first."""
        information = self._cases * self._variance
        shares = (self._cases / self.total_weight + information / information.sum()) / 2
        run_indices = np.minimum(
            (np.cumsum(shares) - shares / 2) * (STRATUM_COUNT // 2), STRATUM_COUNT // 2 - 1
        ).astype(np.uint8)
        pool, is_event = np.divmod(np.arange(2 * self._pool_count), 2)
        weight_sums = np.column_stack((self._cases - self._events, self._events)).ravel()
        t = (self._log_odds - compute_dot_product(information, self._log_odds) / information.sum())[pool]
        p, v = self._risk[pool], self._variance[pool]
        r, strata = is_event - p, (2 * run_indices[pool] + is_event).astype(np.uint8)
        return Strata(
            take(strata, self._cells), compute_stratum_means(strata, weight_sums, [r, r * t, p, v, v * t, v * t * t])
        )

    def _compute_ratio(self, excess: FloatArray, expected: FloatArray, weight_sum: FloatArray) -> FloatArray:
        """Return observed ÷ expected for the minority class, since a rate of 95% cannot rise by a quarter."""
        if self._are_events_rarer or self._rows.are_errors:
            return np.asarray(1 + excess / expected)
        return np.asarray(1 - excess / (weight_sum - expected))

    def _exceeds_ratio(self, ratio: FloatArray, limit: float) -> BoolArray:
        """Return True where `ratio` is beyond `limit` in either direction. For label errors, only an excess counts."""
        return (ratio >= limit) | ((ratio <= 1 / limit) & (not self._rows.are_errors))

    @np.errstate(divide="ignore", invalid="ignore")
    def compute_screen_statistic(self, sums: FloatArray, ignore_effect_size: bool = False) -> FloatArray:
        # Sums over the rows of the residual r, the risk p, v = p(1 − p), and products with the log-odds t.
        weight_sum, r, rt, p, v, vt, vtt = sums
        # The curve was also fitted to this slice, which absorbs that fraction of the effect and of its variance.
        complement_fraction = 1 - weight_sum / self.total_weight
        exceeds_ratio = self._exceeds_ratio(
            self._compute_ratio(r / complement_fraction, p, weight_sum),
            1.0 if ignore_effect_size else _SCREEN_MIN_RATIO,
        )
        rate_statistic = np.where(exceeds_ratio, r * r / v, 0.0)
        slope_score, information = rt - r * vt / v, vtt - vt * vt / v
        min_slope_score = 0.0 if ignore_effect_size else _SCREEN_MIN_FLATTENING * information
        is_flatter = (
            (slope_score < -min_slope_score)
            & (information > _MIN_SLOPE_INFORMATION_RATIO * v)
            & (not self._rows.are_errors)
        )
        slope_statistic = np.where(is_flatter, slope_score * slope_score / information, 0.0)
        is_testable = self.has_testable_size(weight_sum) & (v * self._cases_per_weight >= _MIN_INFORMATION)
        return np.asarray(
            np.where(
                is_testable,
                self._cases_per_weight * np.maximum(rate_statistic, slope_statistic) / complement_fraction,
                0.0,
            )
        )

    def _estimate_effect(
        self, row_indices: Array, events: FloatArray, cases: FloatArray, direction: FloatArray
    ) -> tuple[Estimate, float]:
        """Return one Newton step along `direction`, and the variance inflation due to weights and clusters."""
        information, inflation = compute_dot_product(cases * self._variance, direction**2), 1.0
        if not self.weights.is_iid:
            values = self._compute_residuals(row_indices) * direction[self._rows.pool_indices[row_indices]]
            inflation = max(self._cases_per_weight * self.compute_sum_variance(values, row_indices) / information, 1.0)
        step = compute_dot_product(events - cases * self._risk, direction) / information
        return Estimate(step, inflation / (self._cases_per_weight * information)), inflation

    def _fit_with_slice_terms(
        self, events: FloatArray, cases: FloatArray, directions: list[FloatArray]
    ) -> tuple[FloatArray, float]:
        """Refit with extra terms for the slice, one per direction. Return the other rows' risks and the deviance."""
        deviations = np.column_stack(directions)
        basis = np.block([[self._basis, np.zeros_like(deviations)], [self._basis, deviations]])
        stacked_counts = (
            np.append(totals - slice_totals, slice_totals)
            for totals, slice_totals in ((self._events, events), (self._cases, cases))
        )
        all_events, all_cases = (self._cases_per_weight * np.maximum(counts, 0) for counts in stacked_counts)
        penalties = np.append(self._penalties, np.full(len(directions), _SLICE_TERM_PENALTY))
        coefficients, deviance = fit_ridge_logistic(basis, all_events, all_cases, penalties)
        return to_probability(self._basis @ coefficients[: self._basis.shape[1]]), deviance

    def evaluate_slice(self, slice_mask: BoolArray) -> list[SliceTestResult]:
        row_indices = np.flatnonzero(slice_mask & self.active_mask)
        events, cases = self._sum_by_pool(row_indices)
        information = compute_dot_product(cases, self._variance)
        other_information = compute_dot_product(self._cases, self._variance) - information
        if self._cases_per_weight * min(information, other_information) < _MIN_INFORMATION / 2:
            return []
        ones, weight_sum, observed = np.ones(self._pool_count), cases.sum(), events.sum()
        risk, deviance = self._fit_with_slice_terms(events, cases, [ones])
        expected = compute_dot_product(cases, risk)
        effect, inflation = self._estimate_effect(row_indices, events, cases, ones)
        ratio = self._compute_ratio(np.asarray(observed - expected), np.asarray(expected), np.asarray(weight_sum))
        is_large = bool(self._exceeds_ratio(ratio, MIN_EFFECT_RATIO))
        measure = SliceMetric.ERROR_RATE if self._rows.are_errors else SliceMetric.EVENT_RATE
        statistic = (self._deviance - deviance) / inflation
        rate_result = SliceTestResult(
            measure, statistic, is_large, float(observed / weight_sum), float(expected / weight_sum), effect
        )
        t = self._log_odds - compute_dot_product(cases * self._variance, self._log_odds) / information
        auc = compute_binned_auc(events, cases - events)
        if (
            self._rows.are_errors
            or math.isnan(auc)
            or compute_dot_product(cases * self._variance, t * t) < _MIN_SLOPE_INFORMATION_RATIO * information
        ):
            return [rate_result]
        risk, sloped_deviance = self._fit_with_slice_terms(events, cases, [ones, t])
        expected = compute_expected_auc(cases, risk)
        effect, inflation = self._estimate_effect(row_indices, events, cases, t)
        statistic = (deviance - sloped_deviance) / inflation
        return [
            rate_result,
            SliceTestResult(SliceMetric.AUC, statistic, expected - auc >= _MIN_AUC_DROP, auc, expected, effect),
        ]

    def _sum_by_membership(self, slice_masks: Sequence[BoolArray]) -> tuple[Array, Array, FloatArray, FloatArray]:
        """Return the membership bits, pool index, event weight and total weight of each non-empty cell.

        Bit i of a cell's membership is set if its rows are in `slice_masks[i]`.
        """
        memberships = np.zeros(len(self._cells), np.int32)
        for index, slice_mask in enumerate(slice_masks):
            memberships[slice_mask] += 1 << index
        codes, code_count = memberships * (2 * self._pool_count) + self._cells, 2 * self._pool_count << len(slice_masks)
        weight_sums = np.bincount(codes, self.row_weights, code_count).reshape(-1, 2)
        cell_indices = np.flatnonzero(weight_sums.sum(axis=1))
        cell_memberships, pool_indices = np.divmod(cell_indices, self._pool_count)
        return cell_memberships, pool_indices, weight_sums[cell_indices, 1], weight_sums[cell_indices].sum(axis=1)

    def evaluate_jointly(self, slices: Sequence[tuple[BoolArray, SliceTestResult]]) -> list[SliceTestResult]:
        """Fit the risk curve with terms for all `slices`. Each one's expected value has its own terms set to 0."""
        memberships, pool_indices, events, cases = self._sum_by_membership([mask for mask, _result in slices])
        columns, owners = list(self._basis[pool_indices].T), [-1] * self._basis.shape[1]
        for index, (_slice_mask, test_result) in enumerate(slices):
            indicator = (memberships >> index & 1) * 1.0
            terms = [indicator]
            if test_result.metric is SliceMetric.AUC:
                terms.append(indicator * self._log_odds[pool_indices])
            columns += terms
            owners += [index] * len(terms)
        basis = np.column_stack(columns)
        penalties = np.append(self._penalties, np.full(len(owners) - len(self._penalties), _SLICE_TERM_PENALTY))
        counts = self._cases_per_weight * events, self._cases_per_weight * cases
        coefficients, deviance = fit_ridge_logistic(basis, *counts, penalties)
        joint_results = []
        for index, (_slice_mask, test_result) in enumerate(slices):
            is_other_term, slice_cases = np.array(owners) != index, cases * (memberships >> index & 1)
            expected_events = slice_cases * to_probability(basis[:, is_other_term] @ coefficients[is_other_term])
            if test_result.metric is SliceMetric.AUC:
                pool_cases, pool_events = (np.bincount(pool_indices, sums) for sums in (slice_cases, expected_events))
                expected = compute_binned_auc(pool_events, pool_cases - pool_events)
                is_large = expected - test_result.value >= _MIN_AUC_DROP
            else:
                expected = float(expected_events.sum() / slice_cases.sum())
                ratio = self._compute_ratio(np.asarray(test_result.value - expected), np.asarray(expected), np.ones(()))
                is_large = bool(self._exceeds_ratio(ratio, MIN_EFFECT_RATIO))
            reduced_deviance = fit_ridge_logistic(basis[:, is_other_term], *counts, penalties[is_other_term])[1]
            is_large = is_large and reduced_deviance - deviance >= _MIN_JOINT_DEVIANCE
            joint_results.append(replace(test_result, expected=expected, is_large=is_large))
        return joint_results

    def compute_detectable_effects(self, fraction: float, z: float) -> dict[SliceMetric, float]:
        information = self._cases_per_weight * fraction * compute_dot_product(self._cases, self._variance)
        if information < _MIN_INFORMATION:
            return {}
        events = self._cases_per_weight * fraction * float(self._events.sum())
        ratio = max(1 + z * math.sqrt(information / (1 - fraction)) / events, MIN_EFFECT_RATIO)
        if self._rows.are_errors:
            return {SliceMetric.ERROR_RATE: ratio}
        # Express the smallest detectable flattening of the slope as a loss of AUC.
        weights = self._cases * self._variance
        t = self._log_odds - np.average(self._log_odds, weights=weights)
        flattening = z / math.sqrt(information * (1 - fraction) * max(np.average(t * t, weights=weights), 1e-12))
        if flattening > 1:
            return {SliceMetric.EVENT_RATE: ratio}
        flattened_auc = compute_expected_auc(self._cases, to_probability(self._log_odds - flattening * t))
        auc_drop = max(compute_expected_auc(self._cases, self._risk) - flattened_auc, _MIN_AUC_DROP)
        return {SliceMetric.EVENT_RATE: ratio, SliceMetric.AUC: auc_drop}
