"""The thresholds at which models' decisions are compared.

Default thresholds are arbitrary: 0.5 for one model, Youden's for another. Accuracy depends on the flagged rate far more
than on the model, so a model with only a default gets the threshold that flags as many rows as another model.
"""

from dataclasses import dataclass

from core.analysis.comparison.swap_analysis import find_matching_threshold
from core.analysis.evaluator import Evaluator
from core.analysis.subset import Subset
from core.base.concurrency import cache_on_instance
from core.settings.evaluation_config import Cutoff, CutoffRule


@dataclass(frozen=True)
class ThresholdMatching:
    anchor: str  # The model that keeps its threshold.
    matched: tuple[str, ...]  # The models whose thresholds are set to flag as many rows.


def _has_explicit_threshold(evaluator: Evaluator, model: str) -> bool:
    """Return True if the user or the data file set the model's threshold."""
    if model in evaluator.config.cutoffs and not evaluator.get_policy(model).fallback_reason:
        return True
    return evaluator.dataset.get_model(model).implied_threshold is not None


def _flags_any_positive(evaluator: Evaluator, model: str) -> bool:
    return bool(
        evaluator.grouping.fitting_subset.get_sweep(model).compute_counts(evaluator.get_policy(model).threshold).tp
    )


def plan_threshold_matching(evaluator: Evaluator) -> ThresholdMatching | None:
    """Return which models' thresholds to match, or None if they are already comparable.

    They are comparable if each was set explicitly, or if all are the same probability.
    """
    models = evaluator.models
    if not evaluator.has_scores:
        return None
    thresholds = {evaluator.get_policy(model).threshold for model in models}
    if len(thresholds) == 1 and all(map(evaluator.dataset.is_probability, models)):
        return None
    anchor = max(
        models, key=lambda model: (_has_explicit_threshold(evaluator, model), _flags_any_positive(evaluator, model))
    )
    matched = tuple(model for model in models if model != anchor and not _has_explicit_threshold(evaluator, model))
    return ThresholdMatching(anchor, matched) if matched else None


@cache_on_instance
def _build_matched_evaluator(evaluator: Evaluator, subset: Subset) -> Evaluator | None:
    """Return an evaluator with matched thresholds, or None if no threshold changes.

    Returning `evaluator` itself would create a reference cycle through its cache.
    """
    matching = plan_threshold_matching(evaluator)
    if matching is None:
        return None
    counts = evaluator.classification_task.compute_counts(evaluator, matching.anchor, subset)
    cutoffs = {
        model: Cutoff(CutoffRule.FIXED, find_matching_threshold(subset, model, counts)) for model in matching.matched
    }
    # Fix the anchor's threshold too, or it would in turn be matched to the others.
    cutoffs[matching.anchor] = Cutoff(CutoffRule.FIXED, evaluator.get_policy(matching.anchor).threshold)
    return evaluator.with_config(evaluator.config.with_model_cutoffs(cutoffs))


def with_matched_thresholds(evaluator: Evaluator, subset: Subset | None = None) -> Evaluator:
    """Return an evaluator with the thresholds for comparing models on `subset`, by default the selected one."""
    return _build_matched_evaluator(evaluator, (subset or evaluator.subset).common) or evaluator
