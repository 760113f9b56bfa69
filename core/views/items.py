"""Page items: the builder of a chart or table, and what its output depends on."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import wraps
from typing import Any

from core.analysis.evaluator import Evaluator
from core.views.chart import Chart
from core.views.table import Table


@dataclass(frozen=True)
class ViewItem[T]:
    build: Callable[[Evaluator], T]  # Returns None if the item does not apply.
    per_model: bool  # Shows only the active model, so a report repeats it for each model.
    # Returns True if the item must be rebuilt when the threshold changes.
    depends_on_threshold: Callable[[Evaluator], bool]

    def __call__(self, evaluator: Evaluator) -> T:
        return self.build(evaluator)


def _return_false(_evaluator: Evaluator) -> bool:
    return False


def has_threshold(evaluator: Evaluator) -> bool:
    """Return True if any metric follows a threshold. Used as `depends_on_threshold` by items that always use it."""
    return bool(evaluator.task.threshold_families)


def applies_to[T](
    *task_types: type,  # Subclasses of `Task`. mypy rejects an abstract class as a `type[Task]`.
) -> Callable[[Callable[[Evaluator], T]], Callable[[Evaluator], T | None]]:
    """Return a decorator that makes a builder return None unless the task is an instance of one of `task_types`."""

    def decorate(build: Callable[[Evaluator], T]) -> Callable[[Evaluator], T | None]:
        @wraps(build)
        def build_if_applicable(evaluator: Evaluator) -> T | None:
            return build(evaluator) if isinstance(evaluator.task, task_types) else None

        return build_if_applicable

    return decorate


def define_item[T](
    per_model: bool = False, depends_on_threshold: Callable[[Evaluator], bool] = _return_false
) -> Callable[[Callable[[Evaluator], T]], ViewItem[T]]:
    """Return a decorator that wraps a chart or table builder in a `ViewItem`."""
    return lambda build: ViewItem(build, per_model, depends_on_threshold)


def build_for_active_model[Content: (Chart, Table)](
    evaluator: Evaluator, view_item: ViewItem[Content | None]
) -> Content | None:
    """Build `view_item`. If it is per-model and there are several models, append the model name to its title."""
    content = view_item(evaluator)
    if content is None or not view_item.per_model or len(evaluator.models) == 1:
        return content
    return replace(content, title=f"{content.title} · {evaluator.model}")


def _is_redundant(evaluator: Evaluator, view_item: ViewItem[Any], model: str) -> bool:
    """Return True if `view_item` is already shown for another scale of `model`, such as the points of a PD."""
    representative = evaluator.list_aliases(model)[0]
    if model == representative or (model in evaluator.config.cutoffs and view_item.depends_on_threshold(evaluator)):
        return False
    return view_item(evaluator.per_model_evaluators[evaluator.models.index(representative)]) is not None


def build_for_each_model[Content: (Chart, Table)](
    evaluator: Evaluator, items: Iterable[ViewItem[Content | None]]
) -> Iterator[tuple[Content, Evaluator]]:
    """Yield each applicable chart or table with its evaluator, repeating per-model items for every model.

    Another scale of the same model gets only the items that its representative lacks, or that show its own cutoff.
    """
    for view_item in items:
        is_repeated = view_item.per_model and len(evaluator.models) > 1
        for model_evaluator in evaluator.per_model_evaluators if is_repeated else [evaluator]:
            if _is_redundant(evaluator, view_item, model_evaluator.model):
                continue
            if (content := build_for_active_model(model_evaluator, view_item)) is not None:
                yield content, model_evaluator
