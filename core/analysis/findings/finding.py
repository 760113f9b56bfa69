"""The base classes of all findings."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from enum import Enum, IntEnum, auto
from typing import Any, ClassVar

from core.analysis.grouping import Group
from core.analysis.monitoring.alerts import AlertRule
from core.base.formatting import MetricValue
from core.stats.metrics import Metric


class Severity(IntEnum):
    """`WARNING` and `CRITICAL` are alarms, and correspond to amber and red."""

    INFO = auto()
    WARNING = auto()
    CRITICAL = auto()


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One conclusion about a group of rows.

    A subclass has one set of fields and one formatter in `core.views.findings`. Several subclasses may share a `kind`.
    """

    kind: ClassVar[str]  # The JSON's `kind`.
    alert_rule: ClassVar[AlertRule | None] = None  # The row of the status table that has the same subject.
    priority: ClassVar[int] = 100  # Lower values are listed first.
    is_caveat: ClassVar[bool] = False  # It qualifies the headline metrics, so the overview shows it like an alarm.

    model: str | None  # None if the finding is about the data alone.
    group: Group
    severity: Severity = Severity.INFO
    other_groups: tuple[Group, ...] = ()  # Further samples, periods or segments with the same cause.

    @property
    def groups(self) -> tuple[Group, ...]:
        return self.group, *self.other_groups

    @property
    def rule(self) -> AlertRule | None:
        """`alert_rule`, unless the instances of a class differ in it."""
        return self.alert_rule

    @property
    def is_alarm(self) -> bool:
        return self.severity > Severity.INFO

    @property
    def against(self) -> str | None:
        """The name of the model or the reference that `model` is compared with, if any."""
        return None

    @property
    def is_lasting(self) -> bool:
        """Whether the finding holds from the period `group` onward."""
        return False

    @property
    def metric_values(self) -> dict[str, MetricValue]:
        """The JSON's `figures`: by default each field that holds a metric value, so those field names are public."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if isinstance(value, MetricValue)}

    @property
    def merge_key(self) -> tuple[object, ...]:
        """Consecutive findings with equal keys are formatted together."""
        return type(self), self.model

    def supersedes(self, other: Finding) -> bool:
        """Return True if this finding makes `other` redundant in a summary."""
        return False

    def waives(self, rule: AlertRule, group: Group) -> bool:
        """Return True if this finding makes the value of `rule` in `group` meaningless. Its level is then unknown."""
        return False


@dataclass(frozen=True, kw_only=True)
class MetricFinding(Finding):
    """A finding about one metric of one model."""

    model: str
    metric: Metric[Any]


class PooledBaseline(Enum):
    """What a group is compared with, other than a named reference."""

    OTHER_GROUPS = auto()
    EARLIER_PERIODS = auto()  # The group and all later periods are pooled.


@dataclass(frozen=True, kw_only=True)
class GroupFinding(MetricFinding):
    """A finding that compares a sample, a period or a segment with a baseline."""

    baseline: str | PooledBaseline  # A string is the name of the reference.

    @property
    def against(self) -> str | None:
        return self.baseline if isinstance(self.baseline, str) else None

    @property
    def is_lasting(self) -> bool:
        return self.baseline is PooledBaseline.EARLIER_PERIODS

    @property
    def merge_key(self) -> tuple[object, ...]:
        return type(self), self.model, self.baseline


@dataclass(frozen=True, kw_only=True)
class DiagnosticFinding(Finding):
    """A finding about a cause, from `docs/why.md`'s analyses."""

    @property
    def columns(self) -> tuple[str, ...]:
        """The input variables that the finding names."""
        return ()


def sort_by_priority(findings: Iterable[Finding]) -> list[Finding]:
    """Return `findings` by ascending `priority`. The sort is stable."""
    return sorted(findings, key=lambda finding: finding.priority)


def remove_superseded(findings: Sequence[Finding]) -> list[Finding]:
    """Return the findings that no other member of `findings` supersedes."""
    return [finding for finding in findings if not any(other.supersedes(finding) for other in findings)]
