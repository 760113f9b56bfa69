"""The JSON entries for zones, rules, added scores, grades and grade migration. See docs/command-line.md."""

from collections.abc import Iterator
from itertools import product
from typing import Any

from core.analysis.comparison.incremental_value import compute_incremental_value
from core.analysis.evaluator import Evaluator
from core.analysis.grades.grade_calibration import summarize_grades
from core.analysis.grades.migration import get_migration
from core.analysis.performance import strategy
from core.analysis.thresholds.reject_rules import compute_lift, get_population_totals, summarize_rules
from core.analysis.thresholds.routing import format_rule
from core.base.formatting import make_proportion
from core.base.i18n import override_locale


def iter_zone_entries(evaluator: Evaluator) -> Iterator[dict[str, Any]]:
    if not strategy.is_strategy_enabled(evaluator):
        return
    for model, group in product(evaluator.models, evaluator.reported_groups):
        for zone_totals in strategy.compute_zone_totals(evaluator, model, group)[:-1]:
            counts, amounts = zone_totals.counts, zone_totals.amounts
            yield {
                "model": model,
                "group": group.name,
                "zone": zone_totals.zone,
                "count": counts.total,
                "share": zone_totals.count_share.value,
                "no_outcome": counts.unlabeled,
                "events": counts.positives,
                "event_rate": counts.event_rate.value,
                "amount": amounts and amounts.total,
                "event_amount": amounts and amounts.positives,
                "event_rate_by_amount": amounts and amounts.event_rate.value,
                "profit": zone_totals.profit,
            }


def iter_rule_entries(evaluator: Evaluator) -> Iterator[dict[str, Any]]:
    """Yield an entry per enabled rule and group. Rules need no score, so the entries name no model."""
    rules = evaluator.config.enabled_rules
    if not (evaluator.has_scores and rules):
        return
    with override_locale("en", "general"):
        names = list(map(format_rule, rules))
    for group in evaluator.reported_groups:
        population = get_population_totals(group.subset)
        for index, summary in enumerate(summarize_rules(group.subset, rules)):
            hits, unique, incremental = summary.hits, summary.unique_hits, summary.incremental_hits
            amount_lift = hits.amounts and population.amounts and compute_lift(hits.amounts, population.amounts)
            yield {
                "position": index + 1,
                "rule": names[index],
                "group": group.name,
                "hits": hits.counts.total,
                "hit_rate": make_proportion(hits.counts.total, population.counts.total).value,
                "event_rate": hits.counts.event_rate.value,
                "lift": compute_lift(hits.counts, population.counts).value,
                "unique_hits": unique.counts.total,
                "unique_event_rate": unique.counts.event_rate.value,
                "incremental_hits": incremental.counts.total,
                "incremental_event_rate": incremental.counts.event_rate.value,
                "amount": hits.amounts and hits.amounts.total,
                "event_rate_by_amount": hits.amounts and hits.amounts.event_rate.value,
                "lift_by_amount": amount_lift and amount_lift.value,
                "unique_amount": unique.amounts and unique.amounts.total,
                "incremental_amount": incremental.amounts and incremental.amounts.total,
            }


def iter_incremental_entries(evaluator: Evaluator) -> Iterator[dict[str, Any]]:
    """Yield what each other score adds to the active one, for labeled groups other than periods and folds."""
    if not evaluator.has_scores:
        return
    for model, group in product(evaluator.models, evaluator.reported_groups):
        if model == evaluator.model or group in (*evaluator.periods, *evaluator.folds):
            continue
        if group.subset.for_model(evaluator.model).labeled_row_count:
            value = compute_incremental_value(group.subset, evaluator.model, model)
            yield {
                "model": model,
                "group": group.name,
                "coverage": value.coverage.value,
                "missed_event_rate": value.missed_event_rate.value,
                "auc_gain": value.auc_gain.value,
                "low": value.auc_gain.low,
                "high": value.auc_gain.high,
                "ks_gain": value.ks_gain,
            }


def iter_grade_entries(evaluator: Evaluator) -> Iterator[dict[str, Any]]:
    """Yield an entry per grade, group and probability model. Without such a model, the tests are null."""
    models = list(filter(evaluator.dataset.has_probabilities, evaluator.models)) or [evaluator.model]
    for model, group in product(models, evaluator.reported_groups):
        for grade in summarize_grades(evaluator, model, group):
            test = grade.test
            yield {
                "model": model,
                "group": group.name,
                "grade": grade.level.name,
                "share": grade.share.value,
                "count": grade.weight_sum,
                "events": grade.events,
                "pd": test and test.mean_probability,
                "jeffreys_p": test and test.jeffreys_p,
                "binomial_p": test and test.binomial_p,
            }


def iter_migration_entries(evaluator: Evaluator) -> Iterator[dict[str, Any]]:
    """Yield an entry per nonzero cell of the migration matrix. "to" is None for cases with no end grade."""
    if (migration_matrix := get_migration(evaluator)) is None:
        return
    for start_grade, weight_sums in zip(migration_matrix.grades, migration_matrix.weight_sums.tolist(), strict=True):
        for end_grade, weight_sum in zip([*migration_matrix.grades, None], weight_sums, strict=True):
            if weight_sum:
                yield {
                    "start": migration_matrix.start,
                    "end": migration_matrix.end,
                    "from": start_grade,
                    "to": end_grade,
                    "count": weight_sum,
                }
