"""Select, add and remove the targets of an analysis."""

from collections.abc import Iterator
from dataclasses import replace

from core.analysis.evaluator import Evaluator
from core.analysis.performance.targets import build_target_config
from core.analysis.pipeline import Analysis
from core.data.targets import select_target
from core.settings.analysis_config import AnalysisConfig
from core.settings.evaluation_config import Cutoff, CutoffRule
from core.settings.roles import Target


def build_config_for_target(analysis: Analysis, index: int) -> AnalysisConfig:
    """Return the settings of `analysis` with the target at `index` active."""
    roles = select_target(analysis.config.roles, analysis.load_result, index)
    choices = build_target_config(analysis.evaluator, analysis.evaluator.dataset.select_target(index))
    return replace(analysis.config, roles=roles, choices=choices)


def activate_target(analysis: Analysis, index: int) -> Analysis:
    """Return `analysis` with the target at `index` active, from the datasets that it has loaded."""
    config, load_result = build_config_for_target(analysis, index), analysis.load_result
    roles = load_result.roles.with_targets(load_result.roles.targets, index)
    dataset = load_result.dataset.select_target(index)
    if dataset.is_label:
        roles = replace(roles, task=dataset.task)
    columns = [model.column for model in dataset.models]
    choices = config.choices.with_references_for(config.roles, columns)
    evaluator = replace(Evaluator.from_dataset(dataset, choices), enabled_analyses=analysis.evaluator.enabled_analyses)
    load_result = replace(load_result, roles=roles, dataset=dataset, labels=dataset.classes)
    return replace(analysis, config=replace(config, choices=choices), load_result=load_result, evaluator=evaluator)


def iter_other_targets(analysis: Analysis) -> Iterator[Analysis]:
    """Yield `analysis` with each other target active. A model that they share keeps its current threshold."""
    evaluator = analysis.evaluator
    targets = evaluator.dataset.targets
    if targets is None:
        return
    if evaluator.has_scores and not evaluator.dataset.is_label:
        cutoffs = {model: Cutoff(CutoffRule.FIXED, evaluator.get_policy(model).threshold) for model in evaluator.models}
        analysis = analysis.with_choices(evaluator.config.with_model_cutoffs(cutoffs))
    for index in range(len(targets.names)):
        if index != targets.active_index:
            yield activate_target(analysis, index)


def add_target(analysis: Analysis, target: Target) -> AnalysisConfig:
    """Return the settings of `analysis` with `target` after its targets, and with the Targets tab open."""
    roles = replace(analysis.config.roles, truth=analysis.load_result.roles.truth)
    targets = (*roles.targets, target)
    if roles.active_target.models:
        # The new target needs its own models too, so all are paired again.
        targets = tuple(replace(other, scores=(), predicted=(), decisions=None) for other in targets)
        roles = replace(roles, scores=(), predicted=(), decisions=None, settled=False)
    display = replace(analysis.config.display, page="targets")
    return replace(analysis.config, roles=roles.with_targets(targets, roles.target_index), display=display)


def remove_active_target(analysis: Analysis) -> AnalysisConfig:
    """Return the settings of `analysis` without its active target, and with the first of the others active."""
    roles = analysis.config.roles
    remaining_roles = roles.with_targets(roles.other_targets)
    if analysis.evaluator.dataset.is_label:
        remaining_roles = replace(remaining_roles, task=roles.task if remaining_roles.other_targets else None)
    return replace(analysis.config, roles=remaining_roles)
