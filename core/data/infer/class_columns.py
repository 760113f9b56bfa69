"""Match probability columns to classes: p0 and p1, .pred_cat and .pred_dog, or the predicted class."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from core.base import column_keywords as keywords
from core.base.arrays import FloatArray
from core.data.columns.association import MIN_ROWS
from core.data.columns.labels import convert_boolean_to_digit, is_number, to_label_key
from core.data.columns.profile import ColumnProfile, TableProfile
from core.data.columns.values import is_within_range
from core.files.table import make_unique_names

Family = dict[str, str]  # One model's columns, by the key of the class that each is of.


def _list_affixes(name: str, key: str) -> list[tuple[str, str]]:
    """Return each prefix and suffix that surround the class `key` in `name`."""
    folded = name.casefold()
    pattern = r"(?<![\d.])-?\d+(\.\d+)?" if is_number(key) else re.sub(r"\W", ".", key)
    results = re.finditer(f"(?=({pattern}))", folded)
    return [
        (folded[: match.start(1)], folded[match.end(1) :])
        for match in results
        if not is_number(key) or to_label_key(match[1]) == key
    ]


def _normalize_class(key: str) -> str:
    """Remove spaces and punctuation from `key`, as R and SAS do to make a column name."""
    return key if is_number(key) else re.sub(r"[\W_]", "", key) or key


def find_families(column_names: Collection[str], classes: Collection[str]) -> list[Family]:
    """Return each set of names that differ only in the class and cover `classes`. It may have further classes."""
    if not classes:
        return []
    known = {_normalize_class(key): key for key in classes}
    results = []
    affixes = [affix for name in column_names for affix in _list_affixes(name, max(classes, key=len))]
    for prefix, suffix in dict.fromkeys(affixes):
        family = {}
        for name in column_names:
            folded = name.casefold()
            if folded.startswith(prefix) and folded.endswith(suffix) and len(folded) > len(prefix + suffix):
                key = to_label_key(folded[len(prefix) : len(folded) - len(suffix)])
                family[known.get(_normalize_class(key), key)] = name
        if len(family) > 1 and family.keys() >= set(classes):
            results.append(family)
    return results


def sum_to(columns: Sequence[ColumnProfile], total: float) -> bool:
    """Return True if `columns` sum to `total` in nearly every row, up to rounding."""
    sums = np.sum([column.values for column in columns], axis=0)
    sums = sums[~np.isnan(sums)]
    return bool(len(sums) and np.mean(np.abs(sums / total - 1) < 0.051) > 0.9)


def are_shares(columns: Sequence[ColumnProfile]) -> bool:
    return sum_to(columns, 1) or sum_to(columns, 100)


def find_probability_families(
    profile: TableProfile, column_names: Sequence[str], classes: Collection[str]
) -> list[Family]:
    """Return the families that sum to 1 or 100, which score_0 and score_1 of two models would not."""
    numeric = [name for name in column_names if profile[name].is_numeric]
    results = []
    for family in find_families(numeric, classes):
        known_classes = {key: name for key, name in family.items() if key in classes}
        all_classes = {
            key: name
            for key, name in family.items()
            if key in classes or (profile[name].is_probability and not profile[name].is_metadata)
        }
        if len(known_classes) > 1 and are_shares([profile[name] for name in known_classes.values()]):
            results.append(known_classes)
        elif len(all_classes) > 1 and are_shares([profile[name] for name in all_classes.values()]):
            results.append(all_classes)
        elif len(known_classes) > 2 and all(map(keywords.is_model_output, known_classes.values())):
            results.append(known_classes)
    return results


def find_logit_pairs(profile: TableProfile, column_names: Sequence[str], classes: Collection[str]) -> list[Family]:
    """Return each pair of logits, named after two `classes`, whose difference is one model's score."""
    logits = [name for name in column_names if keywords.LOGIT.occurs_in(name) and profile[name].is_numeric]
    pairs = [family for family in find_families(logits, classes) if len(family) == 2]
    return [pair for pair in pairs if not are_shares([profile[name] for name in pair.values()])]


def find_shares(columns: Sequence[ColumnProfile]) -> list[ColumnProfile]:
    """Return the probabilities among `columns` if they sum to 1, or else those named as outputs if these do."""
    probabilities = [column for column in columns if column.is_probability]
    named = [column for column in probabilities if keywords.is_model_output(column.title)]
    for group in (probabilities, named):
        if len(group) > 1 and sum_to(group, 1):
            return group
    return []


def _is_significantly_higher(higher: FloatArray, lower: FloatArray) -> bool:
    """Return True if the means differ by two standard errors."""
    return bool(higher.mean() - lower.mean() > 2 * np.sqrt(higher.var() / len(higher) + lower.var() / len(lower)))


def match_family_by_values(
    shares: Sequence[ColumnProfile], label: ColumnProfile, classes: Collection[str]
) -> list[Family]:
    """Match probabilities that sum to 1 to `classes`, if each is clearly highest in one class of `label`."""
    if len(shares) != len(classes) or len(shares) < 2 or label.classes != set(classes):
        return []
    family, keys = {}, label.classes_by_first_appearance
    for column in shares:
        row_mask = label.has_class & ~np.isnan(column.values)
        values, codes = column.values[row_mask], label.class_codes[row_mask]
        counts = np.bincount(codes, minlength=len(keys))
        if len(values) < MIN_ROWS or not counts.all():
            return []
        likeliest = int((np.bincount(codes, values) / counts).argmax())
        if _is_significantly_higher(values[codes == likeliest], values[codes != likeliest]):
            family[keys[likeliest]] = column.name
    return [family] if len(family) == len(classes) else []


def build_family_names(families: Sequence[Family]) -> list[str]:
    """Return a model name for each of `families`: the name of its columns without the class."""
    if len(families) == 1:
        return ["probabilities"]
    results = []
    for family in families:
        key, column = max(family.items(), key=lambda item: len(item[0]))
        prefix, suffix = next(reversed(_list_affixes(column, key)), (column, ""))
        parts = (column[: len(prefix)], column[len(column) - len(suffix) :])
        results.append(" ".join(filter(None, (part.strip(" _.-[]()") for part in parts))) or "probabilities")
    return make_unique_names(results)


def _is_separated_by(label: ColumnProfile, score: ColumnProfile) -> bool:
    """Return True if all scores of one of the two classes of `label` are at least those of the other."""
    first, second = (score.values[(label.class_codes == index) & ~np.isnan(score.values)] for index in (0, 1))
    return not (len(first) and len(second)) or bool(first.min() >= second.max() or second.min() >= first.max())


def _is_at_least_half(score: ColumnProfile) -> bool:
    """Return True if `score` could be the probability of the likelier of two classes, in percent or not."""
    if not score.is_numeric:
        return False
    low, high = score.numbers.min(), score.numbers.max()
    if score.is_probability:
        return bool(low >= 0.5)
    title = score.title
    is_named = (
        keywords.is_percent(title) or keywords.CONFIDENCE.occurs_in(title) or keywords.PROBABILITY.occurs_in(title)
    )
    return bool(low >= 50) and is_within_range(low, high, 100) and is_named


def is_ambiguous_confidence(score: ColumnProfile, label_columns: Sequence[ColumnProfile]) -> bool:
    """Return True if `score` is named as a confidence, and no threshold on it reproduces one of `label_columns`."""
    if not label_columns or not keywords.CONFIDENCE.occurs_in(score.title):
        return False
    return not any(len(label.classes) == 2 and _is_separated_by(label, score) for label in label_columns)


def find_confidence_label(
    score: ColumnProfile, label_columns: Sequence[ColumnProfile], classes: Collection[str]
) -> str | None:
    """Return the one of `label_columns` whose predicted class `score` is the probability of, for two `classes`."""
    if len(classes) != 2 or not _is_at_least_half(score):
        return None
    # Of several models' labels, the one whose name is most like the score's comes first.
    words = set(keywords.tokenize(score.name))
    for label in sorted(label_columns, key=lambda column: -len(words & set(keywords.tokenize(column.name)))):
        if not set(map(convert_boolean_to_digit, label.classes)) <= set(map(convert_boolean_to_digit, classes)):
            continue
        is_named = keywords.CONFIDENCE.matches(score.name) or (label.name + score.name).casefold() == "labelscore"
        if is_named or not _is_separated_by(label, score):
            return label.name
    return None
