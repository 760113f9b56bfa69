"""Detect aggregated tables: cells with a count, or bands with the cases of both classes."""

from collections import Counter
from dataclasses import dataclass
from itertools import permutations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from core.base import column_keywords as keywords
from core.base.sorting import is_rank_equivalent
from core.data.columns.profile import ColumnProfile, TableProfile
from core.data.infer.identities import ROUNDING_TOLERANCE
from core.data.infer.name_evidence import classify_output_name, classify_truth_name
from core.data.reshape.bands import holds_bands
from core.files.table import ColumnType, compute_sample_size
from core.settings.roles import Roles

# With this many scores in both classes, and none twice in one, chance is ruled out.
_MIN_SHARED_CELLS = 6
_MAX_KEY_COLUMNS = 4
# A wider table, or a longer one with a rate in it, is a table of cases.
_MAX_COLUMNS, _MAX_BANDS = 40, 100
_COUNT_WORDS = keywords.COUNT | keywords.LOOSE_COUNT | keywords.TOTAL_COUNT | keywords.COUNT_FILLER


def _is_named_count(column: ColumnProfile) -> bool:
    named = keywords.COUNT.occurs_in(column.title) or keywords.LOOSE_COUNT.occurs_in(column.title)
    return (named or keywords.WEIGHT.matches(column.name) or column.name.casefold() == "value") and column.is_count_like


def _count_distinct_rows(table: pa.Table) -> int:
    # `Table.group_by` needs Acero, which the bundles leave out.
    codes = np.zeros(len(table), np.int64)
    for column in table.columns:
        values = column.unique()
        column_codes = pc.index_in(column, values).to_numpy()
        codes = np.unique(codes * len(values) + column_codes, return_inverse=True)[1]
    return int(codes.max(initial=-1)) + 1


def _are_rows_cells(profile: TableProfile, truth: ColumnProfile, keys: list[ColumnProfile]) -> bool:
    """Return True if no two rows share `keys` and `truth`, while enough rows share `keys` to rule out chance."""
    table = pa.table({column.name: list(column.keys) for column in (*keys, truth)})
    if len(table) < 3 or _count_distinct_rows(table) < len(table):
        return False
    shared_count = len(table) - _count_distinct_rows(table.drop_columns(truth.name))
    is_partial_sample = len(table) > 0.9 * compute_sample_size(len(profile.columns))
    if shared_count < _MIN_SHARED_CELLS and is_partial_sample and len(keys) <= _MAX_KEY_COLUMNS:
        # A sample of a long table seldom holds both outcomes of one score.
        profile.store.read(dict.fromkeys(table.column_names, ColumnType.TEXT), profile.progress)
        table = pa.table({name: profile.store.texts[name] for name in table.column_names})
        shared_count = len(table) - _count_distinct_rows(table.drop_columns(truth.name))
        return shared_count >= _MIN_SHARED_CELLS and _count_distinct_rows(table) == len(table)
    rarest_count = min(Counter(truth.keys).values())
    is_short = len(table) <= 4 * _MIN_SHARED_CELLS
    return shared_count >= _MIN_SHARED_CELLS or (is_short and shared_count >= max(1, rarest_count / 2))


def detect_count_column(profile: TableProfile, roles: Roles) -> str | None:
    """Return a column that is named as a count, if the table has one row for each prediction and outcome."""
    truth, free_columns = profile[str(roles.truth)], profile.list_columns_except(roles.reserved_columns)
    counts = [c for c in free_columns if _is_named_count(c) and not keywords.is_model_output(c.name)]
    if not counts or truth.is_fractional:
        return None
    columns = [column for column in profile.columns.values() if column is not truth and column not in counts]
    outputs = [column for column in columns if column.name in roles.models or classify_output_name(profile, column)]
    segments = [c for c in columns if len(set(c.keys)) < len(c.keys) and not keywords.is_percent(c.name)]
    # Shares and rates differ between the outcomes of one score, so the first attempt omits them.
    key_sets = (outputs + [column for column in segments if not column.is_fractional], outputs + segments)
    if not any(keys and _are_rows_cells(profile, truth, keys) for keys in key_sets):
        return None
    return max(counts, key=lambda c: (keywords.COUNT.matches(c.name), c.has_keyword(keywords.COUNT))).name


@dataclass(frozen=True)
class ClassCounts:
    """Each row's positives, as a count or a rate, and its negatives or else all its cases."""

    positives: ColumnProfile
    others: ColumnProfile
    others_are_all: bool = True
    rate_out_of: float | None = None  # 1 or 100, if `positives` is a rate.

    @property
    def names(self) -> set[str]:
        return {self.positives.name, self.others.name}


def _get_counted_subject(column: ColumnProfile) -> str:
    """Return "bad" for "n_bad" and for "number of bads"."""
    return keywords.get_stem(column.title, _COUNT_WORDS)


def _list_counts(profile: TableProfile) -> list[ColumnProfile]:
    return [column for column in profile.columns.values() if column.is_count_like and column.numbers.max() > 2]


def _list_totals(profile: TableProfile) -> list[ColumnProfile]:
    return [column for column in _list_counts(profile) if not _get_counted_subject(column)]


def _list_rates(profile: TableProfile) -> list[ColumnProfile]:
    rates = [c for c in profile.columns.values() if c.has_keyword(keywords.RATE) and c.is_fractional]
    return [c for c in rates if profile.row_count <= _MAX_BANDS and not classify_output_name(profile, c)]


def _match_by_names(profile: TableProfile) -> ClassCounts | None:
    """Match counts named like "goods" and "bads", or like "total" and "defaults"."""
    positives = [c for c in _list_counts(profile) if keywords.POSITIVE_COUNT.matches(_get_counted_subject(c))]
    negatives = [c for c in _list_counts(profile) if keywords.NEGATIVE_COUNT.matches(_get_counted_subject(c))]
    totals = _list_totals(profile)
    if negatives and not positives:
        positives = [column for column in totals if column.name.casefold() == "cases"]
    if len(positives) != 1 or len(negatives or totals) != 1:
        return None
    if negatives:
        return ClassCounts(positives[0], negatives[0], others_are_all=False)
    if np.any(positives[0].values > totals[0].values):
        return None
    return ClassCounts(positives[0], totals[0])


def _match_by_ratio(profile: TableProfile) -> ClassCounts | None:
    """Match two counts, under any names, whose ratio the table gives as a rate."""
    for rate in _list_rates(profile)[:5]:
        for part, total in permutations(_list_counts(profile)[:20], 2):
            ratio = part.values / np.where(total.values > 0, total.values, np.nan)
            is_rate = any(np.allclose(ratio, rate.values / top, atol=ROUNDING_TOLERANCE, rtol=0) for top in (1, 100))
            if is_rate and ratio.max() <= 1 and np.ptp(ratio) > 0.02 and not part.has_keyword(keywords.NEGATIVE_COUNT):
                return ClassCounts(part, total)
    return None


def _match_event_rate(profile: TableProfile) -> ClassCounts | None:
    """Match a total and a rate, such as "n" and "bad_rate"."""
    rates = [
        column
        for column in _list_rates(profile)
        if column.has_keyword(keywords.EVENT) and not column.has_negative_values
    ]
    totals = _list_totals(profile)
    if len(rates) != 1 or len(totals) != 1 or rates[0].numbers.max() > 100:
        return None
    return ClassCounts(rates[0], totals[0], rate_out_of=1 if rates[0].is_probability else 100)


def _is_band(column: ColumnProfile) -> bool:
    return column.has_keyword(keywords.BAND) or (not column.is_numeric and holds_bands(column))


def _is_share_of(share: ColumnProfile, total: ColumnProfile) -> bool:
    """Return True if each `share` of `total` is a whole number. A mean, such as a loss given default, is not."""
    digits = max(len(cell.strip().partition(".")[2]) + (2 if "%" in cell else 0) for cell in share.cells)
    cases = share.values * total.values
    tolerance = (0.5 * 10.0**-digits * total.values + 1e-6)[~np.isnan(cases)]
    cases = cases[~np.isnan(cases)]
    # Few digits of a large total fit whatever the value is, and then the name must tell.
    is_conclusive = np.prod(np.minimum(2 * tolerance, 1)) < 0.1 or share.has_keyword(keywords.EVENT)
    return bool(is_conclusive and (np.abs(cases - cases.round()) <= tolerance).all())


def _match_calibration_table(profile: TableProfile) -> ClassCounts | None:
    """Match each band's case count, mean probability and observed event rate."""
    columns, totals = list(profile.columns.values()), _list_totals(profile)
    if len(totals) != 1 or profile.row_count > _MAX_BANDS or not any(map(_is_band, columns)):
        return None
    shares = [column for column in columns if column.is_probability and not _is_band(column)]
    predicted = [column for column in shares if classify_output_name(profile, column)]
    observed = [c for c in shares if c not in predicted and classify_truth_name(profile, c)]
    observed = [column for column in observed if _is_share_of(column, totals[0])]
    return ClassCounts(observed[0], totals[0], rate_out_of=1) if predicted and len(observed) == 1 else None


def detect_class_counts(profile: TableProfile) -> ClassCounts | None:
    """Return the columns that count each class. None if another column is a truth, or predicts an amount."""
    if len(profile.columns) > _MAX_COLUMNS:
        return None
    counts = _match_by_names(profile) or _match_by_ratio(profile) or _match_event_rate(profile)
    counts = counts or _match_calibration_table(profile)
    if counts is None:
        return None
    remaining, truth_keys = profile.list_columns_except(counts.names), {"actual_name"}
    # Beside "observed_rate", a "class" or a "label" only tells what was counted.
    if not counts.positives.has_keyword(keywords.TRUTH):
        truth_keys |= {"y_name", "target_name"}
    for column in remaining:
        key = None if column.has_keyword(keywords.RATE) else classify_truth_name(profile, column)
        is_truth = key in truth_keys or (key == "event_name" and len(column.classes) <= 3 and not column.is_fractional)
        if is_truth or (keywords.is_prediction(column.title) and not column.is_probability and not _is_band(column)):
            return None
    return counts if remaining else None


def find_event_rate_column(profile: TableProfile) -> ColumnProfile | None:
    """Return the event rate. Where it is blank, the cases of a row have no outcome yet."""
    return next((column for column in _list_rates(profile) if column.has_keyword(keywords.EVENT)), None)


def list_summary_columns(profile: TableProfile) -> list[str]:
    """Return the columns of a table of bands that are no segments. Segments hold words or repeating numbers."""
    columns = profile.columns.values()
    return [c.name for c in columns if _is_band(c) or c.is_fractional or (c.is_numeric and not c.has_repeats)]


def select_band_scores(profile: TableProfile, counts: ClassCounts) -> list[ColumnProfile]:
    """Return the score columns. Of a band's minimum, mean and maximum score, only the mean is kept."""
    remaining = profile.list_columns_except(counts.names)
    named = [column for column in remaining if column.is_numeric and classify_output_name(profile, column)]
    scores: list[ColumnProfile] = []
    for column in sorted(named, key=lambda c: (not c.has_keyword(keywords.AVERAGE), not c.is_probability)):
        if not any(is_rank_equivalent(column.values, other.values, min_row_count=3) for other in scores):
            scores.append(column)
    if scores:
        return scores
    bands = [c for c in remaining if c.is_numeric or holds_bands(c)]
    bands = [c for c in bands if c not in _list_totals(profile) and not c.has_keyword(keywords.DERIVED_STATISTIC)]
    named = [column for column in bands if column.has_keyword(keywords.BAND, keywords.SCORE)]
    return named[:1] or (bands if len(bands) == 1 else [])
