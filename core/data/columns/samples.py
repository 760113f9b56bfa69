"""Classify a sample as training, validation, test or out-of-time from its name."""

from enum import IntEnum

from core.base.column_keywords import load_keywords, tokenize


class SampleKind(IntEnum):
    """Sample types in display order, from the training data to the data furthest from it."""

    TRAINING = 0
    DEVELOPMENT = 1  # The training sample in a bank, but a validation sample beside a training one.
    VALIDATION = 2
    TEST = 3
    OUT_OF_TIME = 4


_KEYWORDS_BY_KIND = {kind: load_keywords(f"{kind.name.lower()}_sample") for kind in SampleKind}
_KIND_BY_KEYWORD = {word: kind for kind, names in _KEYWORDS_BY_KIND.items() for word in (*names.words, *names.terms)}
_IGNORED_SUFFIXES = ("集", "set", "split", "sample", "data", "样本", "数据")  # In the order of removal.
_TRUE_KEYS, _FALSE_KEYS = ("1", "true", "t", "yes", "y", "是"), ("0", "false", "f", "no", "n", "否")


def detect_sample_kind(name: str) -> SampleKind | None:
    """Return the kind of the sample `name`, or None. Digits and words like "set" are ignored.

    "2_Testing", "OOT 2" and "训练集" are all recognised.
    """
    word = "".join(token for token in tokenize(name) if not token.isdigit())
    for ignored_suffix in ("", *_IGNORED_SUFFIXES):
        word = word.removesuffix(ignored_suffix)
        if word in _KIND_BY_KEYWORD:
            return _KIND_BY_KEYWORD[word]
    return None


def map_flag_values_to_samples(column: str) -> dict[str, str]:
    """Return the sample name for each value of a flag column such as "is_train"; empty for other columns."""
    word = "".join(tokenize(column)).removeprefix("is").removeprefix("是否").removesuffix("flag")
    if word == "partind":  # SAS
        return {"1": "train", "0": "validation", "2": "test"}
    kind = detect_sample_kind(word)
    # "valid" alone usually means that the row passed validation.
    if kind in (None, SampleKind.VALIDATION, SampleKind.DEVELOPMENT):
        return {}
    true_sample, false_sample = word, "test" if kind is SampleKind.TRAINING else "train"
    return dict.fromkeys(_TRUE_KEYS, true_sample) | dict.fromkeys(_FALSE_KEYS, false_sample)
