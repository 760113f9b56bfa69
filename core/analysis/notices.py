"""Notices about conditions that affect how the metrics should be interpreted."""

from collections.abc import Iterator

from core.analysis import reference
from core.analysis.evaluator import Evaluator
from core.base.i18n import LazyString
from core.base.messages import Notice, format_name_list
from core.stats.metrics.calibration import count_excluded_cases

_NO_OUTCOMES = LazyString(
    "None of these rows has an outcome yet, so only their distribution and its PSI can be measured."
)


def collect_notices(evaluator: Evaluator) -> list[Notice]:
    """Return the notices for the selected group. They are cheap enough for the first screen."""
    general_notices = [] if evaluator.has_outcomes else [Notice(_NO_OUTCOMES)]
    if not all(evaluator.get_reference(model).is_like_for_like for model in evaluator.models):
        text = LazyString(
            "The reference was frozen under another filter, so these rows are not compared with their like."
        )
        general_notices.append(Notice(text))
    return [*general_notices, *evaluator.task.iter_notices(evaluator), *evaluator.dataset.notices]


def iter_empty_band_notices(evaluator: Evaluator) -> Iterator[Notice]:
    """Yield a notice for each model whose PSI needed smoothing of an empty band in any reported group."""
    for model in evaluator.models:
        shifts = {
            group: reference.compute_shift(evaluator, model, group) for group in evaluator.grouping.reported_groups
        }
        sparse_group_names = [
            group.name or LazyString("All rows") for group, shift in shifts.items() if shift and shift.has_empty_band
        ]
        if sparse_group_names:
            text = LazyString(
                "For the PSI of “{model}”, a band that is empty on one side was given a count of 0.5 in {groups}.",
                model=model,
                groups=format_name_list(sparse_group_names, 4),
            )
            yield Notice(text)


def build_calibration_notices(evaluator: Evaluator) -> Iterator[Notice]:
    """Yield a notice for each model whose calibration slope and intercept exclude some of the rows in view."""
    for model in filter(evaluator.dataset.has_probabilities, evaluator.models):
        if excluded_count := count_excluded_cases(evaluator.subset.get_probabilities(model)):
            text = LazyString(
                "The calibration slope and intercept of “{model}” exclude probabilities of exactly 0 or 1, which have "
                "no logit (rows: {n}).",
                model=model,
                n=f"{excluded_count:,.0f}",
            )
            yield Notice(text)
