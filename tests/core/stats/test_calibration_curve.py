import numpy as np
import pytest
from scipy.special import expit

from core.stats.calibration_curve import fit_calibration_curve

LOGITS = np.linspace(-3, 2, 100)
SIZES = np.full(100, 8.0)


def test_curve_recovers_a_logistic_miscalibration():
    true_rates = expit(0.4 + 0.7 * LOGITS)
    assert fit_calibration_curve(expit(LOGITS), true_rates, SIZES).rates == pytest.approx(true_rates)


def test_band_covers_the_true_rate_95_percent_of_the_time():
    rng, true_rates = np.random.default_rng(0), expit(0.4 + 0.7 * LOGITS)
    curves = [fit_calibration_curve(expit(LOGITS), rng.binomial(8, true_rates) / 8, SIZES) for _ in range(600)]
    coverage = np.mean([(curve.low <= true_rates) & (true_rates <= curve.high) for curve in curves])
    assert coverage == pytest.approx(0.95, abs=0.015)


def test_separated_classes_and_few_groups_have_no_curve():
    assert fit_calibration_curve(expit(LOGITS), (LOGITS > 0) * 1.0, SIZES) is None
    assert fit_calibration_curve(np.array([0.2, 0.5, 0.7]), np.array([0.1, 0.5, 0.6]), SIZES[:3]) is None
