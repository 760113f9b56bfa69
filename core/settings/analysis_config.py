"""The input files and all settings of an analysis. These classes also define the stored format."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Annotated, Literal

from msgspec import Meta

from core.settings.evaluation_config import EvaluationConfig, GroupingConfig
from core.settings.roles import Roles

DecimalSeparator = Literal[".", ","]
OutlineKey = Literal["short", "validation", "monitoring"]


@dataclass(frozen=True)
class Source:
    """A file or directory, and the options for reading it. Options that are None are inferred."""

    path: str
    sheet: str | None = None
    encoding: str | None = None
    header_row: int | None = None  # 1-based; 0 means that there is no header.
    delimiter: Annotated[str, Meta(min_length=1, max_length=1)] | None = None
    decimal: DecimalSeparator | None = None
    pasted: str | None = field(default=None, repr=False)
    keeps_blank_rows: bool = False  # Whether a row of blank cells before the last filled row is read.


@dataclass(frozen=True)
class Inputs:
    """The data sources of an analysis, and how they are joined: on the column `id`, or by row order."""

    main: Source
    appended: tuple[Source, ...] = ()
    truth_file: Source | None = None
    model_files: tuple[Source, ...] = ()
    id: str | None = None
    by_row_order: bool = False
    month: str | None = None  # As YYYY-MM: the period in the history of data that has no dates.

    @property
    def sources(self) -> tuple[Source, ...]:
        return (self.main, *self.appended, *self.model_files, *filter(None, [self.truth_file]))

    def with_sources(self, convert: Callable[[Source], Source]) -> Inputs:
        """Return a copy with `convert` applied to every source."""
        return replace(
            self,
            main=convert(self.main),
            appended=tuple(map(convert, self.appended)),
            model_files=tuple(map(convert, self.model_files)),
            truth_file=self.truth_file and convert(self.truth_file),
        )


@dataclass(frozen=True)
class DisplayConfig:
    page: str = "overview"
    all_metrics: bool = False


@dataclass(frozen=True)
class ReportCard:
    """A chart or table that the user added to the report, with the settings under which it was shown."""

    page: str
    key: str
    model_column: str
    slicing: GroupingConfig = field(default_factory=GroupingConfig)
    variable: str | None = None
    trend: str | None = None
    segment_metrics: tuple[str, ...] = ()


@dataclass(frozen=True)
class ReportOptions:
    title: str = ""
    notes: str = ""
    omitted: tuple[str, ...] = ()
    language: Literal["en", "zh"] | None = None
    outline: OutlineKey | None = None  # None selects the outline from the data.
    appendices: bool | None = None  # None uses the outline's default.
    template: str = ""  # The path of a .docx whose styles, header and footer a Word report takes.
    model_name: str = ""
    model_version: str = ""
    outcome_definition: str = ""
    author: str = ""
    reviewer: str = ""
    approver: str = ""
    opinion: str = ""
    earlier_opinion: str = ""  # Written about previous data, so it is stored but not printed.
    segment_columns: tuple[str, ...] = ()  # Each gets a table, besides the columns of the Segments tab.
    cards: tuple[ReportCard, ...] = ()


@dataclass(frozen=True)
class AnalysisConfig:
    """Everything that defines an analysis: inputs, column roles, and evaluation, display and report settings."""

    inputs: Inputs
    roles: Roles = field(default_factory=Roles)
    choices: EvaluationConfig = field(default_factory=EvaluationConfig)
    display: DisplayConfig = field(default_factory=DisplayConfig)
    report: ReportOptions = field(default_factory=ReportOptions)

    def with_new_data(self) -> AnalysisConfig:
        """Return a copy for new data, with the report's `opinion` moved to `earlier_opinion`.

        If a reference is frozen, `adds_to_history` is set, because the new periods are not yet in the history.
        """
        report = replace(self.report, opinion="", earlier_opinion=self.report.opinion or self.report.earlier_opinion)
        return replace(self, choices=replace(self.choices, adds_to_history=self.choices.is_frozen), report=report)
