"""The conventional order of rating grades, from best to worst."""

import re
import unicodedata
from collections.abc import Iterable

type GradeSortKey = tuple[int, ...]

_WORD_SCALES = (
    ("正常", "关注", "次级", "可疑", "损失"),
    ("pass", "special mention", "substandard", "doubtful", "loss"),
    ("极低", "很低", "低", "较低", "中低", "中", "中高", "较高", "高", "很高", "极高"),
    ("very low", "low", "moderate", "medium", "high", "very high"),
)
# Moody's grades and the selective-default grades, mapped to the other agencies' letters.
_GRADE_ALIASES = {"baa": "bbb", "ba": "bb", "caa": "ccc", "ca": "cc", "sd": "dd", "rd": "dd"}
_UNRATED = frozenset({"nr", "wr", "n/r", "na", "unrated", "not rated", "ungraded", "未评级", "无评级"})


def _normalize_grade(grade: str) -> str:
    text = unicodedata.normalize("NFKC", grade).casefold().strip().replace("−", "-").replace("–", "-")
    return re.sub(r"^grade\s*|\s*(risk|风险|类|(?<!次)级)$", "", text)


def is_unrated(grade: str) -> bool:
    return grade.strip().casefold() in _UNRATED


def _find_last_scale_letter(grades: list[str]) -> str:
    """Return the last letter that counts as a grade: H, or later if `grades` continue consecutively from H.

    An isolated letter after H is more likely the initial of a word.
    """
    normalized, last_letter = set(map(_normalize_grade, grades)), "h"
    while {last_letter, chr(ord(last_letter) + 1)} <= normalized:
        last_letter = chr(ord(last_letter) + 1)
    return last_letter


def _compute_letter_sort_key(grade: str, last_letter: str) -> GradeSortKey | None:
    """Return a key that sorts AAA before AA+, AA and AA-, and A1 before A2 and B1; None for a non-grade."""
    if not (match := re.fullmatch(r"([a-z]{0,3})\s*(\d{0,2})\s*(\+{0,2}|-{0,2})", _normalize_grade(grade))):
        return None
    letters, number, signs = _GRADE_ALIASES.get(match[1], match[1]), match[2], match[3]
    if len(set(letters)) > 1 or not (number or "a" <= letters[:1] <= last_letter):
        return None
    return ord(letters[:1] or " "), -len(letters), int(number or 0), signs.count("-") - signs.count("+")


def compute_conventional_sort_keys(grades: Iterable[str]) -> dict[str, GradeSortKey]:
    """Return sort keys for the `grades` on the known scale that covers most of them. Lower is better."""
    names = list(grades)
    scales: list[dict[str, GradeSortKey]] = [
        {name: (scale.index(_normalize_grade(name)),) for name in names if _normalize_grade(name) in scale}
        for scale in _WORD_SCALES
    ]
    last_letter = _find_last_scale_letter(names)
    scales.append({name: sort_key for name in names if (sort_key := _compute_letter_sort_key(name, last_letter))})
    return max(scales, key=len)
