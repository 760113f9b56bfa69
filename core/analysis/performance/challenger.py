"""What the champion and the challenger each approve, on the rows that both score."""

from dataclasses import replace

from core.analysis.comparison.swap_analysis import find_matching_threshold, select_champion_and_challenger
from core.analysis.comparison.threshold_matching import with_matched_thresholds
from core.analysis.evaluator import Evaluator
from core.analysis.performance.strategy import ZoneTotals, compute_zone_totals


def compare_approvals(evaluator: Evaluator) -> dict[str, ZoneTotals]:
    """Return the approve zone of the champion and then of the challenger, by model.

    A challenger without its own cutoff or review threshold gets one that flags as many rows as the champion's.
    """
    champion, challenger = select_champion_and_challenger(evaluator)
    group = replace(evaluator.selected_group, subset=evaluator.subset.common)
    evaluator = with_matched_thresholds(evaluator)
    if evaluator.has_review_zone(champion) and not evaluator.has_review_zone(challenger):
        counts = group.subset.get_sweep(champion).compute_counts(evaluator.get_policy(champion).thresholds[-1])
        review_threshold = find_matching_threshold(group.subset, challenger, counts)
        evaluator = evaluator.with_config(evaluator.config.with_model(challenger, review_threshold=review_threshold))
    return {model: compute_zone_totals(evaluator, model, group)[0] for model in (champion, challenger)}
