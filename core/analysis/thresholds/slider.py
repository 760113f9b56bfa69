"""The mapping between slider positions and thresholds or tolerances."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from core.analysis.subset import Subset
from core.analysis.thresholds.cutoff_rules import round_threshold
from core.analysis.thresholds.policy import DecisionPolicy, clamp_review_threshold, with_cutoffs
from core.base.arrays import FloatArray
from core.base.concurrency import cache_on_instance
from core.base.formatting import find_shortest_decimal
from core.base.i18n import LazyString
from core.settings.evaluation_config import Cutoff, CutoffRule, EvaluationConfig
from core.stats.binning import Grades
from core.stats.sweep import ThresholdSweep, find_previous_key, orient, sample_keys

MAX_POSITION = 1000


@dataclass(frozen=True)
class SliderScale:
    """A scale that is half linear in value and half in rank, so that it stays usable where values cluster."""

    values: FloatArray
    positions: FloatArray

    @classmethod
    def from_samples(cls, samples: FloatArray, low: float, high: float) -> SliderScale:
        values = np.unique(np.concatenate(([low, high], samples)))
        # Normalise first, because the range itself may overflow.
        scaled = values / max(-low, high)
        linear_fractions = (scaled - scaled[0]) / (scaled[-1] - scaled[0]) if high > low else scaled * 0
        return cls(values, (linear_fractions + np.linspace(0, 1, len(values))) / 2 * MAX_POSITION)

    def to_value(self, position: int) -> float:
        """Return a short decimal for the value at slider `position`."""
        if not 0 < position < MAX_POSITION:
            return float(self.values[0 if position <= 0 else -1])
        return find_shortest_decimal(*np.interp([position - 0.4, position + 0.4], self.positions, self.values).tolist())

    def to_position(self, value: float) -> int:
        # Between nearly equal values, the interpolation slope overflows.
        max_position = self.positions.take(self.values.searchsorted(value), mode="clip")
        return round(float(np.fmin(np.interp(value, self.values, self.positions), max_position)))


@cache_on_instance
def build_threshold_scale(sweep: ThresholdSweep) -> SliderScale:
    """Return a scale on which one end flags every row and the other end flags none."""
    low, high = sorted(sweep.orient(key) for key in (sweep.key_flagging_none, sweep.key_range[1]))
    return SliderScale.from_samples(sweep.orient(sample_keys(sweep.partitions, 200)), low, high)


@cache_on_instance
def build_tolerance_scale(subset: Subset) -> SliderScale:
    """Return a scale from 0 to the largest finite absolute error of any model."""
    samples = sample_keys([subset.get_errors(model.name).sorted_absolute for model in subset.dataset.models], 200)
    samples = samples[np.isfinite(samples)]
    return SliderScale.from_samples(samples, 0.0, float(samples.max(initial=0.0)) or 1.0)


def step_threshold(sweep: ThresholdSweep, scale: SliderScale, threshold: float, step_count: int) -> float:
    """Return `threshold` moved by `step_count` positions, and at least far enough to reclassify one row."""
    target = orient(scale.to_value(scale.to_position(threshold) + step_count), sweep.low_is_positive)
    key = orient(threshold, sweep.low_is_positive)
    if (step_count > 0) == sweep.low_is_positive:
        return float(sweep.orient(max(target, sweep.get_key_after(key))))
    last_flagged = find_previous_key(sweep.partitions, np.nextafter(key, np.inf))
    previous_key = key if last_flagged is None else sweep.get_key_before(last_flagged)
    return float(sweep.orient(min(target, previous_key)))


@dataclass(frozen=True)
class ToleranceSlider:
    name: ClassVar[LazyString] = LazyString("Tolerance (±)")
    grades: ClassVar[Grades] = ()
    value: float
    scale: SliderScale

    def snap_value(self, value: float) -> float:
        return value

    def step_value(self, step_count: int) -> float:
        return self.scale.to_value(self.scale.to_position(self.value) + step_count)

    def apply_value(self, config: EvaluationConfig, value: float) -> EvaluationConfig:
        """Return `config` with the tolerance set to |`value`|."""
        return replace(config, tolerance=abs(value))


@dataclass(frozen=True)
class ThresholdSlider:
    name: ClassVar[LazyString] = LazyString("Threshold")
    value: float
    scale: SliderScale
    model: str
    sweep: ThresholdSweep
    grades: Grades

    def _snap_to_grade(self, value: float) -> float:
        """Return the rank of the least risky grade that `value` flags, so that it has a label; else `value`."""
        keys = [self.sweep.orient(rank) for rank, _name in self.grades]
        flagged_keys = [key for key in keys if key <= self.sweep.orient(value)]
        return float(self.sweep.orient(max(flagged_keys))) if flagged_keys else value

    def snap_value(self, value: float) -> float:
        """Return a threshold with fewer digits than the dragged `value` that flags the same rows."""
        return round_threshold(self.sweep, value)

    def step_value(self, step_count: int) -> float:
        return step_threshold(self.sweep, self.scale, self.value, step_count)

    def apply_value(self, config: EvaluationConfig, value: float) -> EvaluationConfig:
        """Return `config` with the model's threshold fixed at `value`."""
        return with_cutoffs(config, {self.model: Cutoff(CutoffRule.FIXED, self._snap_to_grade(value))})


@dataclass(frozen=True)
class ReviewSlider(ThresholdSlider):
    name: ClassVar[LazyString] = LazyString("Review from")
    policy: DecisionPolicy

    def apply_value(self, config: EvaluationConfig, value: float) -> EvaluationConfig:
        """Return `config` with the model's review threshold at `value`, clamped to the reject threshold."""
        value = clamp_review_threshold(self._snap_to_grade(value), self.policy.threshold, self.policy.low_is_positive)
        return config.with_model(self.model, review_threshold=value)


type Slider = ToleranceSlider | ThresholdSlider
