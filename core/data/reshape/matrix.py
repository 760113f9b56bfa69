"""Detect and parse a table that is a confusion matrix."""

import re
from dataclasses import dataclass
from itertools import compress

import numpy as np

from core.base import column_keywords as keywords
from core.base.arrays import FloatArray
from core.base.i18n import LazyString
from core.base.messages import InputError
from core.data.columns.labels import normalize_label, to_label_key
from core.files.parsing.numbers import parse_cells
from core.files.table import TableReader, compute_sample_size


def _compile_keywords(keyword_set: keywords.KeywordSet) -> re.Pattern[str]:
    return re.compile(rf"(?i)(?<![a-z])({'|'.join(sorted(keyword_set.words))})(?![a-z])|{'|'.join(keyword_set.terms)}")


_ACTUAL, _PREDICTED = _compile_keywords(keywords.MATRIX_ACTUAL), _compile_keywords(keywords.MATRIX_PREDICTED)
_NEGATIVE = re.compile(rf"{_compile_keywords(keywords.NEGATIVE_LABEL).pattern}|^(no|non|not)\b|[-−]$|^[无非未否]")


@dataclass(frozen=True)
class Matrix:
    """`rows_are_actual` is None where the labels do not say."""

    row_classes: list[str]
    column_classes: list[str]
    counts: FloatArray
    lines: list[int]
    rows_are_actual: bool | None
    is_chinese: bool = False  # Whether its sides are named in Chinese.


def _strip_side_words(labels: list[str]) -> list[str]:
    """Remove the word that all `labels` share, as "Predicted cat" and "Predicted dog" do."""
    for word in (_ACTUAL, _PREDICTED):
        bare = [re.sub(r"^[\s_:：=为]+|[\s_:：]+$", "", word.sub("", label, count=1)) for label in labels]
        if all(map(word.search, labels)) and all(bare):
            return bare
    return labels


def _detect_orientation(corner: str, row_labels: list[str], column_labels: list[str]) -> bool | None:
    """Return True if the rows are actual, or None if unknown. A `corner` with both sides names the rows first."""
    for labels, of_rows in ((row_labels, True), (column_labels, False)):
        if all(map(_PREDICTED.search, labels)):
            return not of_rows
        if all(map(_ACTUAL.search, labels)):
            return of_rows
    actual, predicted = _ACTUAL.search(corner), _PREDICTED.search(corner)
    if actual and predicted:
        return actual.start() < predicted.start()
    if actual or predicted:
        return bool(actual)
    return None


def _is_numbering(labels: list[str]) -> bool:
    return labels == [str(index) for index in range(len(labels))]


def _align_classes(
    rows: list[str], columns: list[str], rows_are_actual: bool | None, signs: tuple[str, str]
) -> tuple[list[str], list[str]] | None:
    """Return both sides in one spelling, or None if they differ. `signs` name the positive and the negative."""
    row_keys, column_keys = set(map(to_label_key, rows)), set(map(to_label_key, columns))
    if len(row_keys) < max(len(rows), 2) or len(column_keys) < max(len(columns), 2) or "" in row_keys | column_keys:
        return None
    # A cross table lacks the column of a class that was never predicted.
    if len(row_keys & column_keys) >= max(2, 0.6 * len(row_keys | column_keys)):
        return rows, columns
    if len(rows) != len(columns):
        return None
    if _is_numbering(rows) and not any(map(keywords.is_familiar, columns)):
        return columns, columns
    if _is_numbering(columns):
        return rows, rows
    row_signs, column_signs = ([bool(_NEGATIVE.search(label)) for label in side] for side in (rows, columns))
    if len(rows) == 2 and sum(row_signs) == sum(column_signs) == 1 and rows_are_actual is not None:
        # "Test positive" is a prediction of "Disease".
        name_of = {False: signs[0], True: signs[1]}
        return [name_of[sign] for sign in row_signs], [name_of[sign] for sign in column_signs]
    return None


def _parse_counts(grid: list[list[str]]) -> FloatArray | None:
    """Return `grid` as whole numbers, or None. A blank cell is 0, as in a pivot table."""
    parsed = parse_cells([cell for row in grid for cell in row], None)
    counts = np.nan_to_num(parsed.values)
    if len(parsed.unparsable_rows) or (counts < 0).any() or (counts % 1).any() or not counts.any():
        return None
    return counts.reshape(len(grid), -1)


def _is_margin(label: str, header: list[str], rows: dict[str, list[str]]) -> bool:
    """Return True if `label` is a total. A class is in both `header` and `rows`, and is no sum of the others."""
    if not keywords.MARGIN_OR_CLASS.matches(label):
        return keywords.MARGIN.matches(label)
    if label not in rows or not any(name.endswith(label) for name in header):
        return True
    others = [cells for other, cells in rows.items() if other != label and not keywords.MARGIN.matches(other)]
    counted = [not keywords.MARGIN.matches(name) for name in header]
    counts = _parse_counts([list(compress(cells, counted)) for cells in (rows[label], *others)])
    # One total that was typed wrongly makes no class.
    return counts is None or bool(np.mean(counts[0] == counts[1:].sum(axis=0)) >= 0.5)


def _parse_labeled(header: list[str], body: list[list[str]], lines: list[int], label_index: int) -> Matrix | None:
    start = label_index + 1
    by_label = {row[label_index]: row[start:] for row in body}
    margins = {label for label in (*by_label, *header[start:]) if _is_margin(label, header[start:], by_label)}
    rows = [index for index, row in enumerate(body) if row[label_index] not in margins]
    columns = [index for index in range(start, len(header)) if header[index] not in margins]
    row_labels, column_labels = [body[index][label_index] for index in rows], [header[index] for index in columns]
    corner = " ".join([*(row[0] for row in body if label_index), *header[:start]])
    rows_are_actual = _detect_orientation(corner, row_labels, column_labels)
    is_chinese = bool(re.search("[\u4e00-\u9fff]", "".join([corner, *row_labels])))
    signs = ("阳性", "阴性") if is_chinese else ("positive", "negative")
    classes = _align_classes(_strip_side_words(row_labels), _strip_side_words(column_labels), rows_are_actual, signs)
    if classes is None:
        return None
    cells = [[body[row][column] for column in columns] for row in rows]
    counts = _parse_counts(cells)
    if counts is None:
        shares = parse_cells([cell for row in cells for cell in row]).values
        if set(row_labels) == set(column_labels) and (shares >= 0).all():
            raise InputError(
                LazyString("The confusion matrix holds shares. It needs the number of cases in each cell.")
            )
        return None
    return Matrix(*classes, counts, [lines[index] for index in rows], rows_are_actual, is_chinese)


def _parse_square(header: list[str] | None, body: list[list[str]], lines: list[int]) -> Matrix | None:
    """Parse a square of whole numbers, with or without class names in `header`."""
    if len(body) != len(body[0]) or len(body) < 2 or (counts := _parse_counts(body)) is None:
        return None
    # A column of zeros and ones is more likely the outcomes of very few cases.
    if counts.max(axis=0).min() <= 1 or np.trace(counts) < counts.sum() / len(counts) / 2:
        return None
    labels = header or [str(index) for index in range(len(body))]
    classes = _strip_side_words(labels)
    if any(keywords.is_familiar(label) and to_label_key(label) not in keywords.OPPOSITES for label in classes):
        return None
    return Matrix(classes, classes, counts, lines, _detect_orientation("", [""], labels))


def _parse_four_cells(table: TableReader) -> Matrix | None:
    """Parse one row under TP, FP, FN and TN."""
    cells = {name.casefold(): column for name, column in table.head.columns.items()}
    if len(table.head.line_numbers) != 1 or not cells.keys() >= {"tp", "fp", "fn", "tn"}:
        return None
    counts, classes = _parse_counts([cells["tn"] + cells["fp"], cells["fn"] + cells["tp"]]), ["negative", "positive"]
    return None if counts is None else Matrix(classes, classes, counts, table.head.line_numbers * 2, True)


def find_matrix(table: TableReader) -> Matrix | None:
    """Return the confusion matrix that the whole `table` is, if any."""
    lines, width = table.head.line_numbers, len(table.names)
    if not 2 <= len(lines) <= min(2 * width + 2, compute_sample_size(width) - 1) or width < 2:
        return _parse_four_cells(table)
    body = [[normalize_label(cell) for cell in row] for row in zip(*table.head.columns.values(), strict=True)]
    header = [re.sub(r"^column \d+$", "", name) for name in table.names]
    if table.source.header_row == 0:
        if body[0][0] and (bare := _parse_square(None, body, lines)):
            return bare
        header, body, lines = body[0], body[1:], lines[1:]
        if _is_numbering(header):
            return _parse_square(header, body, lines)
    elif all(header) and (bare := _parse_square(header, body, lines)):
        return bare
    return _parse_labeled(header, body, lines, 0) or _parse_labeled(header, body, lines, 1)
