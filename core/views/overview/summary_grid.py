"""The rows and columns of the overview's summary."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from core.analysis.descriptives import EVENT_RATE
from core.analysis.evaluator import Evaluator
from core.analysis.grouping import Group
from core.base.i18n import LazyString
from core.stats.metrics import Metric, MetricFamily
from core.views.overview.metric_tables import build_metric_cell
from core.views.phrases import format_group_name
from core.views.profiles import get_profile
from core.views.table import format_cell
from core.views.text_fitting import abbreviate_labels, get_text_width

type SummaryEntry = MetricFamily[Any] | Metric[Any]

_OUTCOMES = MetricFamily[Any](LazyString("Outcomes"), (EVENT_RATE,))
_MAX_OTHER_MODELS = 3  # More columns would squeeze the charts. The Compare tab has every model.
_MAX_HEADING_WIDTH = 12  # In half-width characters.


@dataclass(frozen=True)
class ComparisonColumn:
    """The formatted values of another model, or of the active model on another sample."""

    name: str
    texts: dict[Metric[Any], str]
    model: str | None  # None for a sample.


def list_summary_entries(evaluator: Evaluator, show_all: bool) -> list[SummaryEntry]:
    """Return each family followed by its metrics: all of them, or those of the field's profile."""
    profile, families = get_profile(), evaluator.list_families(evaluator.model)
    if evaluator.dataset.positive is not None:
        families.insert(1, _OUTCOMES)
    entries: list[SummaryEntry] = []
    for family in families:
        metrics = [metric for metric in family.metrics if show_all or profile.is_metric_shown(evaluator, metric)]
        if metrics:
            entries += [family, *profile.sort_metrics(metrics)]
    return entries


def build_comparison_columns(
    evaluator: Evaluator, entries: Sequence[SummaryEntry], show_all: bool
) -> list[ComparisonColumn]:
    """Return a column for each of the best other models, then for each other sample of the active model.

    The samples are listed if there is no other model, or if there is just one and `show_all` is set.
    """

    def format_values(model: str, group: Group | None) -> dict[Metric[Any], str]:
        return {
            entry: format_cell(build_metric_cell(evaluator, entry, model, group, with_interval=False))
            for entry in entries
            if isinstance(entry, Metric)
        }

    other_models = [model for model in evaluator.model_ranking or evaluator.models if model != evaluator.model]
    columns = [ComparisonColumn(model, format_values(model, None), model) for model in other_models[:_MAX_OTHER_MODELS]]
    if not columns or (show_all and len(columns) == 1):
        for group in evaluator.grouping.comparison_samples:
            columns.append(ComparisonColumn(format_group_name(group), format_values(evaluator.model, group), None))
    return columns


def strip_common_prefix(names: list[str]) -> list[str]:
    """Return `names` without the leading words that all share, such as "prob_", if one is too wide for a heading."""
    if max(map(get_text_width, names)) < _MAX_HEADING_WIDTH:
        return names
    prefixes = (names[0][: match.end()] for match in re.finditer(r"[_ .-]", names[0]))
    shared_prefixes = (prefix for prefix in prefixes if all(name[:-1].startswith(prefix) for name in names))
    longest_prefix = max(shared_prefixes, key=len, default="")
    return [name.removeprefix(longest_prefix) for name in names]


def format_column_headings(evaluator: Evaluator, columns: Sequence[ComparisonColumn]) -> list[str]:
    """Return the heading of the active model's own column, which is blank if it stands alone, then of `columns`."""
    if not columns:
        return [""]
    first_name = evaluator.model if columns[0].model else format_group_name(evaluator.selected_group)
    return abbreviate_labels(
        strip_common_prefix([first_name, *(column.name for column in columns)]), _MAX_HEADING_WIDTH
    )
