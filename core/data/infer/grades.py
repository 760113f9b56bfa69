"""Infer the columns that hold rating grades."""

import numpy as np

from core.base import column_keywords as keywords
from core.base.i18n import LazyString
from core.data.columns.association import compute_correlation, compute_ranks, drop_missing
from core.data.columns.grade_scales import compute_conventional_sort_keys, is_unrated
from core.data.columns.profile import ColumnProfile, TableProfile
from core.settings.roles import Roles, TaskKind

MAX_GRADES = 60
# A rating's grades follow its model. Those of a tumour or a pupil follow a model far less.
_MIN_CORRELATION = 0.8


def _get_grades(column: ColumnProfile) -> set[str]:
    return {key for key in column.classes if not is_unrated(key)}


def _is_on_standard_scale(column: ColumnProfile) -> bool:
    """Return True if nearly all nonblank cells of `column` are standard grades."""
    grades = _get_grades(column)
    positions = compute_conventional_sort_keys(grades)
    return len(positions) > 1 and bool(np.mean([key in positions for key in column.keys if key in grades]) > 0.95)


def _is_named_as_pd(column: ColumnProfile) -> bool:
    return column.is_probability and keywords.PROBABILITY.occurs_in(column.title)


def _has_one_value_per_grade(column: ColumnProfile, grade: ColumnProfile) -> bool:
    known = grade.has_class & ~np.isnan(column.values)
    pairs = set(zip(grade.class_codes[known].tolist(), column.values[known].tolist(), strict=True))
    return len(pairs) == len(np.unique(grade.class_codes[known])) < int(known.sum())


def find_pd_column(profile: TableProfile, grade: ColumnProfile) -> str | None:
    """Return a PD column, preferring one that has a single value for each `grade`."""
    pds = [column for column in profile.columns.values() if _is_named_as_pd(column)]
    pds.sort(key=lambda column: not _has_one_value_per_grade(column, grade))
    return pds[0].name if pds else None


def holds_grades(column: ColumnProfile, truth: ColumnProfile) -> bool:
    """Return True if the text in `column` can serve as a score."""
    if column.is_numeric or len(set(column.cells)) > 2 * MAX_GRADES or not 1 < len(_get_grades(column)) <= MAX_GRADES:
        return False
    if column.classes & truth.classes:
        return False
    return keywords.GRADE.occurs_in(column.title) or _is_on_standard_scale(column)


def detect_graded_scores(profile: TableProfile, roles: Roles) -> tuple[str, ...]:
    """Return the scores that hold grades. Without any other sign of a model, letter grades are the model."""
    truth = profile[str(roles.truth)]
    if roles.task is TaskKind.REGRESSION:
        return ()
    if roles.models:
        known = roles.grade_orders.keys() | roles.grade_ranks.keys()
        text_columns = (profile[name] for name in roles.scores if not profile[name].is_numeric)
        return tuple(column.name for column in text_columns if column.name in known or holds_grades(column, truth))
    others = profile.list_columns_except(roles.reserved_columns - {roles.grade})
    graded = [column for column in others if keywords.GRADE.occurs_in(column.title) and holds_grades(column, truth)]
    if not graded or len(truth.classes) != 2:
        return ()
    for column in others:
        if column not in graded and (keywords.is_model_output(column.title) or keywords.MODEL.occurs_in(column.title)):
            return ()
    if any(column.is_probability for column in others):
        return ()
    return tuple(column.name for column in graded if _is_on_standard_scale(column) or column.name in roles.grade_orders)


def _is_correlated(grade: ColumnProfile, score: ColumnProfile) -> bool:
    positions = compute_conventional_sort_keys(_get_grades(grade))
    order = sorted(positions.values())
    all_ranks = np.array([order.index(positions[key]) if key in positions else np.nan for key in grade.keys])
    ranks, scores = drop_missing(all_ranks, score.values)
    correlation = compute_correlation(ranks, compute_ranks(scores))
    return min(len(set(ranks)), len(set(scores))) > 2 and abs(correlation) > _MIN_CORRELATION


def find_grade(profile: TableProfile, roles: Roles) -> tuple[str, LazyString] | None:
    """Return a column of standard grades that follows one of the scores, with the reason."""
    if roles.grade is not None or roles.settled or roles.grade_ranks:
        return None
    for name, column in profile.columns.items():
        if not keywords.GRADE.occurs_in(column.title) or roles.get_role(name) or len(column.classes) > MAX_GRADES:
            continue
        for score in roles.scores:
            if _is_on_standard_scale(column) and _is_correlated(column, profile[score]):
                return name, LazyString("It is named so, and follows “{model}”.", model=score)
    return None
