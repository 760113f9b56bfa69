"""Parsers for option values.

argparse names the function in its error message, from which the argument parser strips "parse_": "invalid number
value".
"""

import argparse
import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import cast

from core.analysis.monitoring.alerts import ALERT_RULES
from core.analysis.thresholds.cutoff_rules import RULES
from core.base import limits
from core.base.options import parse_name_list
from core.data.filters import BLANK
from core.settings.evaluation_config import (
    MAX_POSITIVE,
    MIN_POSITIVE,
    AlertLimit,
    BandingConfig,
    Condition,
    Cutoff,
    CutoffRule,
    Operator,
)
from core.settings.feature_snapshots import MAX_EDGES
from core.settings.roles import MAX_SEASON_LENGTH, Scaling, ScoreScale


def parse_number(text: str) -> float:
    """Parse a finite number, which may end in "%"."""
    value = float(re.sub("%$", "e-2", text))
    if not math.isfinite(value):
        raise ValueError(text)
    return value


def parse_positive_number(text: str) -> float:
    value = parse_number(text)
    if not MIN_POSITIVE < value < MAX_POSITIVE:
        raise ValueError(text)
    return value


def parse_prevalence(text: str) -> float:
    value = parse_number(text)
    if not 0 < value < 1:
        raise ValueError(text)
    return value


def parse_resample_count(text: str) -> int:
    if not 2 <= (count := int(text)) <= limits.MAX_RESAMPLES:
        raise ValueError(text)
    return count


def parse_season_length(text: str) -> int:
    if not 1 <= int(text) <= MAX_SEASON_LENGTH:
        raise ValueError(text)
    return int(text)


def parse_edges(text: str) -> tuple[float, ...]:
    """Parse numbers separated by commas, semicolons or whitespace."""
    return tuple(map(parse_number, re.findall(r"[^,;，；\s]+", text)))


def parse_section(text: str) -> str:
    """Return `text` if it is the key of a tab, and otherwise raise ArgumentTypeError."""
    from core.views.pages import PAGES

    if text not in (keys := dict.fromkeys(page.key for page in PAGES.values())):
        raise argparse.ArgumentTypeError(f"invalid choice: {text!r} (choose from {', '.join(keys)})")
    return text


def parse_threshold(text: str) -> float | str:
    """Parse a number, or return `text` unchanged as a possible grade name to be resolved against the data."""
    try:
        return parse_number(text)
    except ValueError:
        return text


def parse_grade_order(text: str) -> tuple[str, tuple[str, ...]]:
    """Parse "[COL=]A,B,C" into the column, which may be empty, and its grades."""
    column, _separator, grades = text.rpartition("=")
    if not parse_name_list(grades):
        raise ValueError(text)
    return column, parse_name_list(grades)


def parse_table_bands(text: str) -> BandingConfig | tuple[float, ...]:
    """Parse "10", "20", "10-equal", "20-equal" or a list of edges. A single integer edge needs a comma."""
    if match := re.fullmatch(r"(10|20)(-equal)?", text):
        return BandingConfig(int(match[1]), bool(match[2]))
    if text.isdigit() or not parse_edges(text):
        raise ValueError(text)
    return parse_edges(text)


def parse_metric_keys(text: str) -> list[str]:
    return text.replace(",", " ").split()


def parse_rule(text: str) -> Cutoff:
    """Parse "RULE" or "RULE=TARGET". A target from 0 to 1 must be given exactly if the rule takes one."""
    name, _separator, target = text.partition("=")
    cutoff_rule = CutoffRule(name)
    if cutoff_rule not in RULES or bool(target) != (RULES[cutoff_rule].default_target is not None):
        raise ValueError(text)
    if target and not 0 <= parse_number(target) <= 1:
        raise ValueError(text)
    return Cutoff(cutoff_rule, parse_number(target or "0"))


def parse_variable_edges(text: str) -> tuple[str, tuple[float, ...]]:
    """Parse "COL=A,B,C" into the column and its bin edges."""
    column, _separator, values = text.rpartition("=")
    if not column or len(parse_edges(values)) > MAX_EDGES:
        raise ValueError(text)
    return column, parse_edges(values)


def parse_condition(text: str) -> Condition:
    """Parse a filter such as "age>=30". An empty value means blank cells."""
    if not (match := re.fullmatch(r"(.+?)\s*(!=|<=|>=|==?|<|>)\s*(.*)", text, re.S)):
        raise ValueError(text)
    column, operator, value = match.groups()
    return Condition(column, cast(Operator, operator.replace("==", "=")), (value.strip() or BLANK,))


def parse_renaming(text: str) -> tuple[str, str]:
    """Parse "COL=VALUE", splitting at the last "=". Neither side may be empty."""
    column, _separator, value = text.rpartition("=")
    if not column or not value.strip():
        raise ValueError(text)
    return column, value.strip()


def parse_scale(text: str) -> tuple[str, ScoreScale]:
    column, value = parse_renaming(text)
    return column, ScoreScale(value)


def parse_scaling(text: str) -> tuple[str, Scaling]:
    column, value = parse_renaming(text)
    base, odds, pdo = map(parse_number, value.split(","))
    return column, Scaling(base, odds, pdo)


def parse_code(text: str) -> tuple[str, tuple[float, ...]]:
    """Parse "COL=A,B" into the column and its special values. "COL=none" gives no values."""
    column, value = parse_renaming(text)
    return column, () if value == "none" else parse_edges(value)


def parse_limit(text: str) -> tuple[str, AlertLimit]:
    """Parse "CHECK=AMBER,RED" into the alert rule's key and its levels."""
    key, _separator, levels = text.partition("=")
    amber, red = parse_edges(levels)
    if (alert_rule := next((alert_rule for alert_rule in ALERT_RULES if alert_rule.key == key), None)) is None:
        raise ValueError(text)
    if validation_error := alert_rule.validate_limit(AlertLimit(amber, red)):
        raise argparse.ArgumentTypeError(str(validation_error).rstrip("."))
    return key, AlertLimit(amber, red)


def parse_pair(text: str) -> tuple[str, str]:
    """Parse "NAME=VALUE", splitting at the first "="."""
    name, separator, value = text.partition("=")
    if not separator:
        raise argparse.ArgumentTypeError(f"{text!r} has no =")
    return name, value


def parse_chart_and_path(text: str) -> tuple[str, Path]:
    key, path = parse_pair(text)
    return key, Path(path)


def build_range_parser(low: float, high: float) -> Callable[[str], float]:
    """Return a parser for numbers from `low` to `high` inclusive."""

    def parse_number(text: str) -> float:
        if not low <= float(text) <= high:
            raise argparse.ArgumentTypeError(f"{text} is not from {low} to {high}")
        return float(text)

    return parse_number


def parse_delimiter(text: str) -> str:
    """Return the delimiter for "tab", a backslash and "t", or "space"; otherwise the first character."""
    return {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text[:1])


def parse_month(text: str) -> str:
    if not re.fullmatch(r"[12]\d{3}-(0[1-9]|1[0-2])", text, re.ASCII):
        raise argparse.ArgumentTypeError(f"expected a month as YYYY-MM, got {text!r}")
    return text
