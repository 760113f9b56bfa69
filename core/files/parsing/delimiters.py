"""Detect the delimiter of a text table."""

from collections import Counter

from core.files.parsing.quotes import HIVE_DELIMITER, create_csv_reader

# In order of preference: decimal commas must not outweigh the semicolons between them.
DELIMITERS = (HIVE_DELIMITER, "\t", ";", "|", ",", "，", " ")


def _score_delimiter(lines: list[str], delimiter: str) -> float:
    """Return a score from 0 to 1 for how consistently `delimiter` splits `lines` into rows of one width."""
    widths = [len(row) for row in create_csv_reader(lines, delimiter)]
    if not widths:
        return 0.0
    ((modal_width, modal_row_count),) = Counter(widths).most_common(1)
    if delimiter == " ":
        return 0.5 * modal_row_count / len(widths) if modal_width > 1 else 0.0
    if modal_width <= 1 and modal_row_count >= len(widths) / 2:
        return 0.0
    return (modal_row_count + sum(width > 1 for width in widths)) / 2 / len(widths)


def infer_delimiter(lines: list[str]) -> str:
    """Return the most preferred delimiter that scores within 10% of the best, or a tab if none splits `lines`."""
    lines = [line for line in lines[:400] if line.strip()][:200]
    scores = {delimiter: _score_delimiter(lines, delimiter) for delimiter in DELIMITERS}
    best_score = max(scores.values())
    if not best_score:
        return "\t"
    candidates = [delimiter for delimiter, score in scores.items() if score >= 0.9 * best_score]
    # A list within a cell, such as "a | b", splits every line but the header.
    if candidates[0] == "|" and "|" not in lines[0] and best_score == 1:
        return max(candidates, key=scores.__getitem__)
    return candidates[0]
