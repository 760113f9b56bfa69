"""Order grades by risk, and convert a grade column to a numeric score."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from core.base.arrays import Array, FloatArray, count_codes, take
from core.base.concurrency import Progress
from core.base.i18n import LazyString
from core.base.messages import Inference, InputError, SuggestedAction, format_name_list
from core.base.options import format_option
from core.data.columns.column_buffers import NumericColumn
from core.data.columns.grade_scales import compute_conventional_sort_keys, is_unrated
from core.data.columns.levels import EncodedColumn, get_natural_sort_key, to_level_key
from core.data.columns.profile import TableProfile
from core.data.columns.store import MAX_EXAMPLES
from core.data.filters import BLANK
from core.data.infer.grades import detect_graded_scores, find_pd_column
from core.files.table import ColumnType
from core.settings.roles import Roles, ScoreScale

# Up to this fraction of rows, values on no known scale are typos; above it they are grades of another scale.
_MAX_OFF_SCALE_FRACTION = 0.01


@dataclass(frozen=True)
class GradePds:
    """The mean PD of each grade that has rows."""

    means: dict[str, float]
    is_master_scale: bool  # Each grade has one PD.

    @classmethod
    def from_codes(cls, names: Sequence[str], codes: Array, pd_values: FloatArray) -> GradePds:
        """Compute each grade's mean PD. `codes` index into `names`, and a negative code means no grade."""
        is_known = (codes >= 0) & ~np.isnan(pd_values)
        codes, pd_values = codes[is_known], pd_values[is_known]
        row_counts = np.bincount(codes, minlength=len(names))
        means = np.bincount(codes, pd_values, len(names)) / np.maximum(row_counts, 1)
        mean_by_grade = {
            name: mean for name, mean, row_count in zip(names, means.tolist(), row_counts, strict=True) if row_count
        }
        return cls(mean_by_grade, bool(np.allclose(pd_values, means[codes], rtol=1e-6, atol=0)))


def infer_grade_order(names: Sequence[str], grade_pds: GradePds | None) -> tuple[list[str], LazyString] | None:
    """Return the grades `names` from best to worst with the reason, or None if no order can be inferred.

    The conventional order takes precedence over mean PD, which can swap two small grades by chance. A master scale
    overrides both.
    """
    sort_keys = compute_conventional_sort_keys(names)
    is_conventional = len(sort_keys) == len(names)
    default_order = sorted(names, key=sort_keys.__getitem__ if is_conventional else get_natural_sort_key)
    if grade_pds and grade_pds.means.keys() >= set(names):
        pd_order = sorted(default_order, key=lambda name: float(f"{grade_pds.means[name]:.9g}"))
        if grade_pds.is_master_scale or not is_conventional:
            return pd_order, LazyString("That is the order of their PD.")
        middle = (len(names) - 1) / 2
        covariance = sum(default_order.index(name) * (position - middle) for position, name in enumerate(pd_order))
        if covariance < 0:
            return default_order[::-1], LazyString("That is the order of their PD.")
    if is_conventional:
        return default_order, LazyString("That is their customary order.")
    return None


def resolve_requested_order(column: str, names: Sequence[str], order: Sequence[str]) -> list[str]:
    """Return the user's `order` in the file's spelling. Raise InputError if it omits any of `names`."""
    name_by_key = {to_level_key(name): name for name in names}
    resolved_order = list(dict.fromkeys(name_by_key.get(to_level_key(name), name) for name in order))
    if missing := [name for name in names if name not in resolved_order]:
        text = LazyString("The order of “{column}” lacks {grades}.", column=column, grades=format_name_list(missing))
        raise InputError(text, "grade_order", [column])
    return resolved_order


def _assign_ranks(order: Sequence[str], saved_ranks: Mapping[str, float]) -> dict[str, float]:
    """Return a rank for each grade in `order`, starting at 1 and preserving `saved_ranks` if they agree.

    Saved thresholds and bands are ranks, so a new grade is interpolated between saved ones and shifts none.
    """
    rank_by_key = {to_level_key(name): rank for name, rank in saved_ranks.items()}
    anchors = [
        (position, rank_by_key[to_level_key(name)])
        for position, name in enumerate(order)
        if to_level_key(name) in rank_by_key
    ]
    if not anchors or any(before[1] >= after[1] for before, after in pairwise(anchors)):
        return {name: position + 1.0 for position, name in enumerate(order)}
    # Grades before the first saved one are spread between 0 and its rank; those after the last continue in steps of
    # 1.
    last_position, last_rank = anchors[-1]
    positions, ranks = zip((-1, 0.0), *anchors, (len(order), last_rank + len(order) - last_position), strict=True)
    return dict(zip(order, np.interp(range(len(order)), positions, ranks).tolist(), strict=True))


def _build_unknown_order_error(column: str, names: Sequence[str]) -> InputError:
    text = LazyString(
        "In which order do the grades of “{column}” run? They are {grades}.",
        column=column,
        grades=format_name_list(names),
    )
    return InputError(text, "grade_order", [column])


class _GradeColumn:
    """A column of grades, with the matching PD column if there is one."""

    def __init__(self, profile: TableProfile, name: str, progress: Progress) -> None:
        columns = profile.store
        self._columns, self.name, self._pd_column = columns, name, find_pd_column(profile, profile[name])
        columns.read(
            {name: ColumnType.LABEL} | ({self._pd_column: ColumnType.NUMBER} if self._pd_column else {}), progress
        )
        labels = columns.labels[name]
        self._row_counts = count_codes(labels.codes, len(labels.texts)).tolist()
        self._encoded = EncodedColumn(name, labels.codes, labels.texts, self._row_counts)
        self._spellings = [BLANK if is_unrated(text) else text for text in self._encoded.get_canonical_spellings()]
        self.grades = sorted(set(self._spellings) - {BLANK}, key=get_natural_sort_key)

    def _map_to_rows(self, value_by_grade: Mapping[str, float], default: float) -> Array:
        """Return each row's entry in `value_by_grade`, or `default` if its grade has none."""
        return take(np.array([value_by_grade.get(text, default) for text in self._spellings]), self._encoded.codes)

    def _drop_off_scale_grades(self) -> list[str]:
        """Return the grades on the known scale if the others cover at most 1% of rows, and otherwise all grades."""
        sort_keys = compute_conventional_sort_keys(self.grades)
        counts_by_spelling = zip(self._spellings, self._row_counts, strict=True)
        off_scale_count = sum(
            row_count for text, row_count in counts_by_spelling if text != BLANK and text not in sort_keys
        )
        return list(sort_keys) if off_scale_count <= _MAX_OFF_SCALE_FRACTION * self._columns.row_count else self.grades

    def infer_order(self) -> tuple[list[str], LazyString]:
        """Return the grades from best to worst with the reason. Raise InputError if the order is unknown."""
        grade_pds = None
        if self._pd_column:
            codes = self._map_to_rows({name: position for position, name in enumerate(self.grades)}, -1)
            grade_pds = GradePds.from_codes(self.grades, codes, self._columns.numbers[self._pd_column].values)
        has_master_scale = grade_pds and grade_pds.is_master_scale and len(grade_pds.means) == len(self.grades)
        if order_and_reason := infer_grade_order(
            self.grades if has_master_scale else self._drop_off_scale_grades(), grade_pds
        ):
            return order_and_reason
        raise _build_unknown_order_error(self.name, self.grades)

    def extend_saved_order(self, saved_ranks: Mapping[str, float]) -> list[str]:
        """Return the order of `saved_ranks`, with new grades at their conventional positions.

        Raise InputError if there are new grades and the saved order is neither conventional nor its reverse.
        """
        order, keys = sorted(saved_ranks, key=saved_ranks.__getitem__), set(map(to_level_key, saved_ranks))
        new_grades = [name for name in self._drop_off_scale_grades() if to_level_key(name) not in keys]
        if not new_grades:
            return order
        conventional_order, _reason = infer_grade_order([*order, *new_grades], None) or ([], None)
        for candidate_order in (conventional_order, conventional_order[::-1]):
            if [name for name in candidate_order if name in saved_ranks] == order:
                return candidate_order
        raise _build_unknown_order_error(self.name, [*order, *new_grades])

    def to_numbers(self, ranks: Mapping[str, float]) -> NumericColumn:
        """Return each row's rank. Grades that are absent from `ranks` count as unparsable."""
        rank_by_key = {to_level_key(name): rank for name, rank in ranks.items()}
        rank_by_grade = {
            name: rank_by_key[to_level_key(name)] for name in self.grades if to_level_key(name) in rank_by_key
        }
        unranked_rows = np.flatnonzero(
            self._map_to_rows(dict.fromkeys(set(self.grades) - set(rank_by_grade), True), False)
        )
        cells = {row: self._encoded.texts[self._encoded.codes[row]] for row in unranked_rows[:MAX_EXAMPLES].tolist()}
        return NumericColumn(self._map_to_rows(rank_by_grade, np.nan), unranked_rows, cells)


def _build_order_inference(column: str, order: Sequence[str], reason: LazyString) -> Inference:
    undo = SuggestedAction(
        LazyString("Give another order…"),
        format_option("--grade-order", f"{column}={','.join(order)}"),
        needs_user_input=True,
    )
    summary = LazyString("“{column}” runs from {best} to {worst}", column=column, best=order[0], worst=order[-1])
    return Inference(
        summary,
        LazyString("From the best: {grades}. {reason}", grades=format_name_list(order, 40), reason=reason),
        undo,
    )


def resolve_graded_scores(
    profile: TableProfile, roles: Roles, inferences: list[Inference], progress: Progress
) -> Roles:
    """Convert each score column of grades to ranks, and return `roles` with those ranks.

    The ranks are cached in the profile's column store as if the file held them. Inferred orders are appended to
    `inferences`.
    """
    grade_columns = detect_graded_scores(profile, roles)
    ranks = {}
    for name in grade_columns:
        column, saved_ranks = _GradeColumn(profile, name, progress), roles.grade_ranks.get(name, {})
        if name in roles.grade_orders:
            order = resolve_requested_order(name, column.grades, roles.grade_orders[name])
        elif saved_ranks:
            order = column.extend_saved_order(saved_ranks)
        else:
            order, reason = column.infer_order()
            inferences.append(_build_order_inference(name, order, reason))
        ranks[name] = _assign_ranks(order, saved_ranks)
        profile.store.numbers[name] = column.to_numbers(ranks[name])
    return replace(
        roles,
        scores=roles.scores or grade_columns,
        grade_ranks=ranks,
        scales=roles.scales | dict.fromkeys(grade_columns, ScoreScale.SCORE),
        special=roles.special | dict.fromkeys(grade_columns, ()),
    )
