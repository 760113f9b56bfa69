"""Kaplan–Meier, censoring weights and Harrell's C against brute force."""

import numpy as np
import pytest
from pytest import approx

from core.base.arrays import Weights
from core.stats.intervals import compute_logit_interval, compute_wilson_interval
from core.stats.metrics.concordance import CONCORDANCE, Concordance
from core.stats.survival import LifeTable, compute_censoring_weights
from tests.survival_tables import compute_kaplan_meier, compute_pair_matrices

for_each_seed = pytest.mark.parametrize("seed", range(12))


def make_rows(seed, row_count=120):
    """Return durations, events and risks. Odd seeds tie the durations, and two seeds in three the risks."""
    rng = np.random.default_rng(seed)
    durations, risks = rng.exponential(4, row_count), rng.normal(size=row_count)
    durations = np.floor(durations) if seed % 2 else durations
    return durations, rng.random(row_count) < 0.6, risks.round() if seed % 3 else risks


@for_each_seed
def test_rate_and_interval_match_kaplan_meier_and_greenwood(seed):
    durations, has_event, _risks = make_rows(seed)
    for time in (1, 2.5, 6):
        expected_rate, variance = compute_kaplan_meier(durations, has_event, time)
        rate = LifeTable.from_durations(durations, has_event, Weights()).estimate_rate(time)
        assert (rate.value, rate.at_risk) == approx((expected_rate, (durations >= time).sum()))
        sample_size = expected_rate * (1 - expected_rate) / variance
        assert rate.interval == approx(compute_wilson_interval(expected_rate, sample_size))


def test_no_rate_beyond_the_longest_duration():
    table = LifeTable.from_durations(np.array([1.0, 2, 3]), np.array([False, True, True]), Weights())
    assert [table.estimate_rate(time).value for time in (0.5, 2, 3)] == [0, 0.5, 1]
    assert table.estimate_rate(3.01) is None


def test_scale_of_sampling_weights_changes_no_interval():
    durations, has_event, _risks = make_rows(1)
    plain, scaled = (
        LifeTable.from_durations(durations, has_event, weights).estimate_rate(3)
        for weights in (Weights(), Weights(np.full(len(durations), 50.0)))
    )
    assert scaled.interval == approx(plain.interval)


@for_each_seed
def test_censoring_weights_reproduce_kaplan_meier_and_the_total(seed):
    durations, has_event, _risks = make_rows(seed)
    weight = np.random.default_rng(seed).uniform(0.5, 3, len(durations))
    adjusted = weight * compute_censoring_weights(durations, has_event, Weights(weight), 4)
    assert adjusted.sum() == approx(weight.sum())
    expected_rate = compute_kaplan_meier(durations, has_event, 4, weight)[0]
    assert adjusted[has_event & (durations <= 4)].sum() / weight.sum() == approx(expected_rate)


@for_each_seed
def test_concordance_and_its_interval_match_all_pairs(seed):
    durations, has_event, risks = make_rows(seed)
    weight = np.random.default_rng(seed).uniform(0.5, 3, len(durations))
    concordant, comparable = (
        np.outer(weight, weight) * matrix for matrix in compute_pair_matrices(durations, has_event, risks)
    )
    expected_index = concordant.sum() / comparable.sum()
    residuals = (concordant - expected_index * comparable) / comparable.sum()
    variance = ((residuals.sum(0) + residuals.sum(1)) ** 2).sum() * len(weight) / (len(weight) - 1)
    concordance = Concordance.from_durations(durations, has_event, risks, Weights(weight))
    assert concordance.compute_index() == approx(expected_index)
    assert concordance.compute_interval() == approx(compute_logit_interval(expected_index, variance))


def test_counts_equal_repeated_rows():
    columns, counts = make_rows(5), np.random.default_rng(0).integers(1, 4, 120)
    counted = Concordance.from_durations(*columns, Weights(count=counts * 1.0))
    repeated = Concordance.from_durations(*(np.repeat(column, counts) for column in columns), Weights())
    assert (counted.compute_index(), *counted.compute_interval()) == approx(
        (repeated.compute_index(), *repeated.compute_interval())
    )


@pytest.mark.parametrize("has_event", [[], [False, False], [False, True]])
def test_concordance_is_undefined_without_a_comparable_pair(has_event):
    values = np.arange(len(has_event)) * 1.0
    concordance = Concordance.from_durations(values, np.array(has_event, bool), values, Weights())
    assert "No row is followed" in str(CONCORDANCE["c_index"].evaluate(concordance).reason)
