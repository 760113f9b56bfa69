"""Relations between the sampled values of columns. None of them depends on a column name or on row order."""

from collections.abc import Collection, Sequence

import numpy as np

from core.base.arrays import FloatArray
from core.data.columns.association import MIN_ROWS, compute_correlation, drop_missing
from core.data.columns.labels import convert_boolean_to_digit
from core.data.columns.profile import ColumnProfile
from core.data.infer.outcomes import is_unknown_outcome

MIN_CLASS_ROWS = 5
# Whole numbers with more distinct values are more likely amounts than classes.
MAX_FEW_CLASSES = 20
# The largest error of a share that is written with two decimals.
ROUNDING_TOLERANCE = 0.006


def has_same_scale(first: FloatArray, second: FloatArray) -> bool:
    """Return True if the magnitudes are within a factor of 2, or `second` is near `first` row by row."""
    first, second = drop_missing(first, second)
    if not len(first):
        return False
    magnitude = np.abs(first).mean()
    is_near = np.abs(first - second).mean() < 1.5 * first.std()
    return bool(is_near or magnitude / 2 < np.abs(second).mean() < magnitude * 2)


def measure_separation(indicator: FloatArray, scores: FloatArray) -> float | None:
    """Return the gap between the scores of class 0 and class 1, relative to the distance of their medians.

    A threshold on `scores` leaves a gap near 0. The result is None if the classes overlap, or have too few rows.
    """
    indicator, scores = drop_missing(indicator, scores)
    sides = [scores[indicator == 0], scores[indicator == 1]]
    if len(scores) < MIN_ROWS or min(map(len, sides)) < MIN_CLASS_ROWS:
        return None
    lower, upper = sorted(sides, key=np.mean)
    if lower.max() > upper.min() or not (np.ptp(lower) or np.ptp(upper)):
        return None
    # Rounding may leave a few rows of both classes at the threshold itself.
    if lower.max() == upper.min() and np.mean(scores == upper.min()) > 0.02:
        return None
    return float((upper.min() - lower.max()) / (np.median(upper) - np.median(lower)))


def measure_argmax_gap(columns: Sequence[ColumnProfile]) -> float:
    """Return the smallest lead of a row's greatest value over its second, relative to the median lead."""
    second, first = np.partition(np.nan_to_num([column.values for column in columns]), -2, axis=0)[-2:]
    return float((first - second).min() / (np.median(first - second) or 1))


def is_threshold_of(flag: ColumnProfile, scores: FloatArray) -> bool:
    """Return True if `flag` has two classes, and a threshold on `scores` reproduces them."""
    if flag.is_fractional or len(flag.classes) != 2:
        return False
    return measure_separation(np.where(flag.has_class, flag.class_codes, np.nan), scores) is not None


def holds_labels(column: ColumnProfile, classes: Collection[str]) -> bool:
    """Return True if the values of `column` are labels from `classes`."""
    if column.is_blank or (column.is_fractional and column.is_varied):
        return False
    labels, allowed = set(map(convert_boolean_to_digit, column.classes)), set(map(convert_boolean_to_digit, classes))
    if not column.is_numeric:
        return not classes or bool(labels & allowed)
    if len(allowed) < 2:
        allowed |= {"0", "1"}
    # A language model's unparsable answer is often written as -1.
    if labels <= allowed or {key for key in labels if not is_unknown_outcome(key)} == allowed:
        return True
    return not column.is_fractional and len(allowed) > 2 and bool(labels & allowed)


def are_whole_amounts(truth: ColumnProfile, prediction: ColumnProfile) -> bool:
    """Return True if two columns of whole numbers are amounts: a wrong label is arbitrary, a wrong amount is near."""
    actual, predicted = drop_missing(truth.values, prediction.values)
    if len(truth.classes) <= 2 or not len(actual):
        return False
    if len(truth.classes) <= MAX_FEW_CLASSES:
        return len(prediction.classes - truth.classes) > len(prediction.classes) / 2
    is_miss = actual != predicted
    is_sparse = np.ptp(actual) > 2 * len(truth.classes) and is_miss.mean() > 0.9 and actual.min() > 10
    return bool(is_sparse or compute_correlation(actual[is_miss], predicted[is_miss]) > 0.35)


def is_recoding(first: ColumnProfile, second: ColumnProfile) -> bool:
    """Return True if two columns are duplicates, or partition the rows alike as a code and its name do."""
    if first.is_varied or second.is_varied:
        return first.cells == second.cells or (first.is_numeric and np.array_equal(first.values, second.values, True))
    has_repeats = 1 < len(first.classes) <= len(first.cells) / 3
    return has_repeats and np.array_equal(first.class_codes, second.class_codes)


def is_error_of(column: ColumnProfile, truth: ColumnProfile, prediction: ColumnProfile) -> bool:
    """Return True if `column` is the signed, absolute, squared or relative error of `prediction`.

    The probability that `prediction` gives to the actual class counts too.
    """
    row_mask = ~np.isnan(column.values + truth.values + prediction.values)
    sizes, errors = np.abs(column.values[row_mask]), np.abs(truth.values - prediction.values)[row_mask]
    if len(sizes) < 5 or not errors.any():
        return False
    # On the positive rows alone, the probability of the actual class is the prediction itself, so all rows count.
    pairs = [(sizes, errors), (sizes, errors**2)]
    if prediction.is_probability:
        pairs.append((sizes, 1 - errors))
    actual_sizes = np.abs(truth.values[row_mask])
    is_nonzero = actual_sizes > 1e-70
    if np.count_nonzero(is_nonzero) >= 5:
        relative = errors[is_nonzero] / actual_sizes[is_nonzero]
        pairs += [(sizes[is_nonzero], relative), (sizes[is_nonzero], 100 * relative)]
    return any(np.abs(values - form).sum() < 0.02 * form.sum() for values, form in pairs)


def is_match_flag_of(column: ColumnProfile, first: ColumnProfile, second: ColumnProfile) -> bool:
    """Return True if `column` flags the rows in which the labels of `first` and `second` are equal."""
    if column.is_fractional or len(column.classes) != 2 or len(column.cells) < MIN_ROWS:
        return False
    matches = first.labels == second.labels
    if first.is_constant or second.is_constant or matches.all() or not matches.any():
        return False
    return len(np.unique(2 * column.class_codes + matches)) == 2


def is_confidence_of(column: ColumnProfile, probabilities: FloatArray) -> bool:
    """Return True if `column` is the greater of a probability and its complement, in percent or not."""
    confidences, values = drop_missing(column.values, probabilities)
    if len(values) < 3 or not 0 <= values.min() < 0.48 or values.max() < 0.5:
        return False
    expected = np.maximum(values, 1 - values)
    return any(np.allclose(confidences / scale, expected, atol=ROUNDING_TOLERANCE) for scale in (1, 100))


def is_equal_or_complement(first: FloatArray, second: FloatArray) -> bool:
    """Return True if two probabilities are equal or sum to 1, up to rounding."""
    first, second = drop_missing(first, second)
    tolerance = min(ROUNDING_TOLERANCE, float(first.std()) / 20) if len(first) >= MIN_ROWS else -1
    return any(np.abs(first - form).max(initial=0) <= tolerance for form in (second, 1 - second))


def find_side(values: FloatArray, predictions: FloatArray) -> int:
    """Return 1 if `values` follow `predictions` from above in every row, -1 if from below, and otherwise 0."""
    values, predictions = drop_missing(values, predictions)
    if len(values) < MIN_ROWS or compute_correlation(values, predictions) < 0.5:
        return 0
    sides = np.sign(values - predictions)
    return int(np.median(sides)) if np.ptp(sides) < 2 else 0


def is_rounding_of(column: ColumnProfile, other: ColumnProfile) -> bool:
    """Return True if `column` holds the fractional values of `other`, rounded to whole numbers."""
    rounded, exact = drop_missing(column.values, other.values)
    if column.is_fractional or not other.is_fractional or len(rounded) < MIN_ROWS:
        return False
    return bool(np.mean(np.abs(rounded - exact) <= 0.5) > 0.95 and np.ptp(rounded) > 1)
