"""95% confidence intervals and tests that several metric families share."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

type Interval = tuple[float, float]
ALPHA = 0.05
Z_CRITICAL = 1.9599639845400536  # The normal quantile at 1 − ALPHA ÷ 2.
# Above this, Student's t differs from the normal by less than 1 in 10,000, so SciPy need not be imported.
_MAX_STUDENT_DEGREES = 20_000
_MAX_EXPONENT = 700  # exp() of this does not overflow.


@dataclass(frozen=True)
class Estimate:
    """A point estimate, its variance (NaN if unknown), and the degrees of freedom of that variance."""

    value: float
    variance: float = math.nan
    degrees_of_freedom: float = math.inf

    @property
    def has_variance(self) -> bool:
        return 0 < self.variance < math.inf

    @property
    def _margin(self) -> float:
        if self.degrees_of_freedom > _MAX_STUDENT_DEGREES:
            return Z_CRITICAL * math.sqrt(self.variance)
        from scipy.special import stdtrit

        return float(stdtrit(self.degrees_of_freedom, 1 - ALPHA / 2)) * math.sqrt(self.variance)

    @property
    def interval(self) -> Interval | None:
        if not self.has_variance:
            return None
        return self.value - self._margin, self.value + self._margin

    @property
    def log_interval(self) -> Interval | None:
        """The interval that is symmetric on the log scale, for a positive, right-skewed estimate."""
        if not self.has_variance or self.value <= 0:
            return None
        factor = math.exp(min(self._margin / self.value, _MAX_EXPONENT))
        return self.value / factor, self.value * factor

    @property
    def statistic(self) -> float:
        return self.value / math.sqrt(self.variance)

    @property
    def p(self) -> float:
        """The two-sided p-value against a true value of 0."""
        if self.degrees_of_freedom == math.inf:
            return compute_normal_p(self.statistic)
        if self.degrees_of_freedom > _MAX_STUDENT_DEGREES:
            # The normal deviate with the same tail probability, accurate to at least six digits.
            square = (self.degrees_of_freedom - 0.5) * math.log1p(
                self.statistic * self.statistic / self.degrees_of_freedom
            )
            return compute_normal_p(math.sqrt(square))
        from scipy.special import stdtr

        return float(2 * stdtr(self.degrees_of_freedom, -abs(self.statistic)))

    @property
    def upper_p(self) -> float:
        """The one-sided p-value for the alternative that the true value is above 0."""
        return self.p / 2 if self.value > 0 else 1 - self.p / 2

    def subtract(self, other: Estimate) -> Estimate:
        """Return the difference from the independent estimate `other`, with Welch's degrees of freedom."""
        variance = self.variance + other.variance
        if not 0 < variance < math.inf:
            return Estimate(self.value - other.value, variance)
        inverse = sum((estimate.variance / variance) ** 2 / estimate.degrees_of_freedom for estimate in (self, other))
        return Estimate(self.value - other.value, variance, 1 / inverse if inverse else math.inf)


def pool_estimates(estimates: Sequence[Estimate], weights: Sequence[float]) -> Estimate:
    """Return the weighted mean of independent `estimates`."""
    weight_sum = sum(weights)
    pairs = [(estimate, weight / weight_sum) for estimate, weight in zip(estimates, weights, strict=True)]
    value = sum(estimate.value * fraction for estimate, fraction in pairs)
    variance = sum(estimate.variance * fraction * fraction for estimate, fraction in pairs)
    return Estimate(value, variance, sum(estimate.degrees_of_freedom for estimate in estimates))


def estimate_rate_difference(a: Estimate, b: Estimate) -> Estimate:
    """Return `a` - `b` for two metrics in [0, 1], with the variance under the hypothesis that they are equal.

    A sample that scores high by chance also gets a small variance, which would make all others look worse. So each
    estimate is treated as a rate with the sample size that gives a Wilson interval of its width, and both use the
    variance of the pooled rate.
    """

    def compute_sample_size(estimate: Estimate) -> float:
        linear = estimate.value * (1 - estimate.value) - 2 * Z_CRITICAL**2 * estimate.variance
        root = math.sqrt(
            max(linear**2 + estimate.variance * Z_CRITICAL**2 * (1 - 4 * Z_CRITICAL**2 * estimate.variance), 0.0)
        )
        return max((linear + root) / (2 * estimate.variance), 1.0)

    pooled_rate = (a.value * compute_sample_size(a) + b.value * compute_sample_size(b)) / (
        compute_sample_size(a) + compute_sample_size(b)
    )
    unit_variance = max(pooled_rate * (1 - pooled_rate), 1e-12)
    return replace(a, variance=unit_variance / compute_sample_size(a)).subtract(
        replace(b, variance=unit_variance / compute_sample_size(b))
    )


def compute_implied_variance(low: float, high: float) -> float:
    """Return the variance of a normal estimate whose 95% interval is from `low` to `high`."""
    return ((high - low) / (2 * Z_CRITICAL)) ** 2


def compute_normal_p(z: float) -> float:
    """Return the two-sided p-value of the standard normal statistic `z`."""
    return math.erfc(abs(z) / math.sqrt(2))


def compute_chi_squared_p(statistic: float, degrees_of_freedom: float) -> float:
    from scipy.special import chdtrc

    return float(chdtrc(degrees_of_freedom, statistic))


def compute_effective_size(
    hits: float, misses: float, hit_squares: float, miss_squares: float, cross_products: float = 0.0
) -> float:
    """Return the unweighted sample size whose rate has the same variance as `hits` ÷ (`hits` + `misses`).

    `hit_squares` and `miss_squares` are sums of squared weights. For clusters they are sums of squared cluster totals,
    and `cross_products` is the sum of hits × misses. Kish's size is too small when weights depend on the outcome, as
    when only goods are sampled, so it is used only where the rate is 0 or 1.
    """
    weight_sum = hits + misses
    rate, miss_rate = hits / weight_sum, misses / weight_sum
    scaled_variance = hit_squares * miss_rate**2 + miss_squares * rate**2 - 2 * cross_products * rate * miss_rate
    if scaled_variance > 0 and rate * miss_rate > 0:
        return rate * miss_rate * weight_sum**2 / scaled_variance
    # The squares of very small weights can round to zero in a prefix sum, although the rows exist.
    squares = hit_squares + miss_squares + 2 * cross_products
    return weight_sum**2 / squares if squares > 0 else 1.0


def compute_wilson_interval(rate: float, sample_size: float) -> Interval:
    center = rate + Z_CRITICAL**2 / (2 * sample_size)
    margin = Z_CRITICAL * math.sqrt(max(rate * (1 - rate), 0.0) / sample_size + Z_CRITICAL**2 / (4 * sample_size**2))
    scale = 1 + Z_CRITICAL**2 / sample_size
    return min(rate, (center - margin) / scale), max(rate, (center + margin) / scale)


def compute_logit_interval(rate: float, variance: float) -> Interval:
    """Return the interval that is symmetric in the log-odds, for a `rate` strictly between 0 and 1."""
    factor = math.exp(min(Z_CRITICAL * math.sqrt(variance) / (rate * (1 - rate)), _MAX_EXPONENT))
    return rate / (rate + (1 - rate) * factor), rate / (rate + (1 - rate) / factor)
