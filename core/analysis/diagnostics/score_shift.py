"""Attribution of a shift in the mean score to variables.

All variables are fitted jointly, so that one that merely correlates with the cause is not reported.
"""

from dataclasses import dataclass

import numpy as np

from core.analysis.diagnostics.feature_binning import get_binned_variables, get_frozen_variables
from core.analysis.diagnostics.feature_counts import get_bin_counts
from core.analysis.diagnostics.feature_summary import (
    get_focus_group,
    get_reference_variables,
    has_frozen_reference,
    list_compared_groups,
)
from core.analysis.diagnostics.leakage import detect_leaks
from core.analysis.evaluator import Evaluator
from core.analysis.grouping import Group
from core.analysis.subset import Subset
from core.analysis.tasks import detect_task
from core.analysis.training_sample import get_input_reference
from core.base.arrays import FloatArray, find_true_indices, take
from core.base.concurrency import Progress, cache_on_instance
from core.data.dataset import OutputType
from core.stats.additive_model import fit_bin_effects

_MAX_FIT_ROWS = 50_000
_MIN_CASES = 100
# A shift is attributed only if it reaches this fraction of the reference's SD, and this many standard errors.
_MIN_SHIFT, _MIN_Z = 0.05, 3.5
# The share of the shift that a variable needs to be named in a sentence, and to get its own table row.
_MIN_DRIVER_SHARE, _MIN_LISTED_SHARE = 0.2, 0.02
_MAX_LISTED_VARIABLES = 6


@dataclass(frozen=True)
class AdditiveScoreFit:
    """The mean and SD of a reference's scores, and the additive effect of each bin of each variable."""

    mean: float
    sd: float
    effects: dict[str, tuple[float, ...]]


@dataclass(frozen=True)
class ScoreShift:
    """A group's mean score minus the reference's: in log-odds for a probability, as a share for binary labels."""

    group: Group
    total: float
    contributions: dict[str, float]  # By variable, the largest first.
    is_notable: bool

    @property
    def unexplained(self) -> float:
        return self.total - sum(self.contributions.values())

    def _filter_contributions(self, min_share: float) -> dict[str, float]:
        return {
            name: contribution
            for name, contribution in self.contributions.items()
            if abs(self.compute_share(contribution) or 0) >= min_share
        }

    @property
    def drivers(self) -> dict[str, float]:
        """The share of the shift of each variable that explains at least 20% of it."""
        shares = {
            name: contribution / self.total
            for name, contribution in self._filter_contributions(_MIN_DRIVER_SHARE).items()
        }
        return {name: share for name, share in shares.items() if share > 0}

    @property
    def top_contributions(self) -> tuple[dict[str, float], float | None]:
        """The largest contributions by variable, and the sum of the others (None if there are none)."""
        top = dict(list(self._filter_contributions(_MIN_LISTED_SHARE).items())[:_MAX_LISTED_VARIABLES])
        remaining = [contribution for name, contribution in self.contributions.items() if name not in top]
        return top, sum(remaining) if remaining else None

    def compute_share(self, contribution: float) -> float | None:
        """Return `contribution` ÷ `total`, or None if the shift is too small for shares to be meaningful."""
        return contribution / self.total if self.is_notable else None


def _select_scored_rows(subset: Subset, model: str) -> Subset:
    is_scored = subset.dataset.compute_prediction_mask(
        take(subset.dataset.get_model(model).values, subset.row_selection)
    )
    if is_scored.all():
        return subset
    return Subset(subset.dataset, subset.row_filter, subset.to_dataset_indices(find_true_indices(is_scored)))


def _get_additive_scores(subset: Subset, model: str) -> tuple[FloatArray, FloatArray]:
    """Return the scores on the additive scale (log-odds for a probability), and their row weights."""
    dataset = subset.dataset
    values = take(dataset.get_model(model).values, subset.row_selection)
    values = detect_task(dataset).to_additive_scale(dataset, model, values)
    return np.clip(values * 1.0, -1e100, 1e100), dataset.weights[subset.row_selection].to_array(subset.row_count)


def _fit_additive_model(
    evaluator: Evaluator, model: str, subset: Subset, progress: Progress
) -> AdditiveScoreFit | None:
    leaked = detect_leaks(evaluator, subset)
    variables = [variable for variable in get_binned_variables(evaluator).variables if variable.name not in leaked]
    subset = _select_scored_rows(subset, model)
    if subset.case_count < _MIN_CASES or not variables:
        return None
    values, row_weights = _get_additive_scores(subset, model)
    mean = float(np.average(values, weights=row_weights))
    sd = float(np.average((values - mean) ** 2, weights=row_weights)) ** 0.5
    row_weights = row_weights * (subset.case_count / row_weights.sum())
    sample_positions = np.sort(
        np.random.default_rng(0).choice(subset.row_count, min(subset.row_count, _MAX_FIT_ROWS), replace=False)
    )
    codes, bin_totals = (
        [coded_variable.codes[subset.to_dataset_indices(sample_positions)] for coded_variable in variables],
        [coded_variable.bins.bin_count for coded_variable in variables],
    )
    counts, effects = get_bin_counts(subset, get_binned_variables(evaluator).variables), {}
    for variable, effect in zip(
        variables,
        fit_bin_effects(values[sample_positions], row_weights[sample_positions], codes, bin_totals, progress),
        strict=True,
    ):
        effects[variable.name] = tuple((effect - np.average(effect, weights=counts[variable.name].total)).tolist())
    return AdditiveScoreFit(mean, sd, effects)


def get_score_fit(
    evaluator: Evaluator, model: str, subset: Subset, progress: Progress | None = None
) -> AdditiveScoreFit | None:
    """Return the additive fit of the model's scores on the variables, cached on `subset`.

    The result is None for multiclass labels, which have no mean, and for fewer than 100 cases.
    """
    if subset.dataset.output is OutputType.LABELS and subset.dataset.positive is None:
        return None
    key = "score fit", model, get_binned_variables(evaluator).cache_key
    return subset.get_or_compute(key, lambda: _fit_additive_model(evaluator, model, subset, progress or Progress()))


def get_reference_fit(
    evaluator: Evaluator, model: str, group: Group, progress: Progress | None = None
) -> AdditiveScoreFit | None:
    """Return the additive fit on the frozen reference or on the live reference of `group`; None if unavailable."""
    if not has_frozen_reference(evaluator):
        reference = get_input_reference(evaluator.grouping, model, group)
        return get_score_fit(evaluator, model, reference.subset, progress) if reference else None
    frozen = evaluator.get_reference(model).stored
    if frozen is None or frozen.score_moments is None or not evaluator.get_reference(model).is_like_for_like:
        return None
    effects = {
        name: snapshot.effects for name, snapshot in get_frozen_variables(evaluator, model).items() if snapshot.effects
    }
    return AdditiveScoreFit(*frozen.score_moments, effects)


def _compute_score_shift(evaluator: Evaluator, model: str, group: Group) -> ScoreShift | None:
    fit, subset = get_reference_fit(evaluator, model, group), _select_scored_rows(group.subset, model)
    if fit is None or not subset.row_count:
        return None
    values, row_weights = _get_additive_scores(subset, model)
    total, counts = (
        float(np.average(values, weights=row_weights)) - fit.mean,
        get_bin_counts(subset, get_binned_variables(evaluator).variables),
    )
    contributions = {
        name: float(np.average(effects, weights=counts[name].total))
        for name, effects in fit.effects.items()
        if name in counts
    }
    reference_cases = max(
        (snapshot.cases for snapshot in get_reference_variables(evaluator, group).values()), default=0.0
    )
    relative_error = (1 / subset.effective_size + 1 / max(reference_cases, 1.0)) ** 0.5
    is_notable = abs(total) > fit.sd * max(_MIN_SHIFT, _MIN_Z * relative_error)
    return ScoreShift(group, total, dict(sorted(contributions.items(), key=lambda pair: -abs(pair[1]))), is_notable)


@cache_on_instance
def compute_score_shifts(evaluator: Evaluator, model: str) -> list[ScoreShift]:
    """Return the score shift of each compared group that has a reference fit."""
    return [
        shift for group in list_compared_groups(evaluator) if (shift := _compute_score_shift(evaluator, model, group))
    ]


def get_main_score_shift(evaluator: Evaluator, model: str) -> ScoreShift | None:
    """Return the focus group's shift if it is notable, else the largest notable shift, else None."""
    notable = [shift for shift in compute_score_shifts(evaluator, model) if shift.is_notable]
    focus_group = get_focus_group(evaluator)
    return max(notable, key=lambda shift: (shift.group is focus_group, abs(shift.total)), default=None)
