"""The result of a portfolio run. It holds no rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum, auto
from pathlib import Path

from core.analysis.monitoring.alerts import AlertStatus
from core.base.i18n import Domain, LazyString
from core.settings.evaluation_config import AlertLevel, AlertLimits, MonitoringHistory


class Failure(StrEnum):
    """Why a period was not evaluated. The values are the JSON's `status`."""

    NO_DATA = auto()
    ERROR = auto()


type Status = AlertLevel | Failure
# In descending order of urgency.
STATUS_ORDER: tuple[Status, ...] = (
    AlertLevel.RED,
    Failure.ERROR,
    Failure.NO_DATA,
    AlertLevel.AMBER,
    AlertLevel.TOO_FEW,
    AlertLevel.UNKNOWN,
    AlertLevel.GREEN,
)


@dataclass(frozen=True)
class PeriodStatus:
    period: str | None  # None for a failure that belongs to no period.
    status: Status
    text: LazyString | str = ""  # The worst finding, or the cause of the failure. A history stores neither.
    worst_alert: AlertStatus | None = None
    data_path: Path | None = None  # The file that this run evaluated.
    other_target: str = ""  # The target that has this status, unless it is the active one.


@dataclass(frozen=True)
class ModelStatus:
    """One model of one saved analysis."""

    analysis_path: Path
    model: str | None  # None if the analysis is unreadable.
    run_periods: Sequence[PeriodStatus]  # What this run evaluated or failed to, in chronological order. Never empty.
    stored_periods: Sequence[PeriodStatus] = ()
    history: MonitoringHistory = ()
    limits: AlertLimits | None = None
    domain: Domain = "general"

    @property
    def periods(self) -> dict[str, PeriodStatus]:
        """The stored periods and this run's, by name. A failure takes precedence."""
        entries = sorted((*self.stored_periods, *self.run_periods), key=lambda entry: isinstance(entry.status, Failure))
        return {entry.period: entry for entry in entries if entry.period}

    @property
    def current(self) -> PeriodStatus:
        """The most urgent of this run's failures and its latest evaluated period."""
        failures = [entry for entry in self.run_periods if isinstance(entry.status, Failure)]
        evaluated = [entry for entry in self.run_periods if entry not in failures]
        return min((*reversed(failures), *evaluated[-1:]), key=lambda entry: STATUS_ORDER.index(entry.status))

    def is_failing(self, level: AlertLevel) -> bool:
        """Return True if the current status is `level` or worse, or if the model could not be evaluated."""
        status = self.current.status
        return isinstance(status, Failure) or STATUS_ORDER.index(status) <= STATUS_ORDER.index(level)


@dataclass(frozen=True)
class Portfolio:
    models: Sequence[ModelStatus]  # The most urgent first, then by file name.
    matched_paths: Sequence[Path]
    unmatched_paths: Sequence[Path]
