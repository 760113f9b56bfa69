"""The report as blocks that are independent of pagination and file format."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from core.base.formatting import MetricValue
from core.settings.evaluation_config import AlertLevel
from core.views.chart import Chart, Marker, SeriesStyle
from core.views.table import Table


@dataclass(frozen=True)
class MarkedChart:
    """A chart with its threshold markers."""

    chart: Chart
    marks: Sequence[Marker]

    @property
    def is_empty(self) -> bool:
        """Whether the chart would show only axes and guide lines."""
        if self.chart.density:
            return False
        viewport = self.chart.get_full_viewport(width=8, height=8)
        for series in self.chart.series:
            points = series.get_points(viewport)
            is_visible = points.y > 0 if series.style is SeriesStyle.AREA else np.isfinite(points.x + points.y)
            if series.style is not SeriesStyle.REFERENCE_LINE and is_visible.any():
                return False
        return True


@dataclass(frozen=True)
class ChartBlock:
    items: Sequence[MarkedChart]
    title: str = ""


@dataclass(frozen=True)
class KeyMetricsBlock:
    """The headline metrics of one model, as (name, value) pairs."""

    model: str
    items: Sequence[tuple[str, MetricValue]]


@dataclass(frozen=True)
class TextBlock:
    items: Sequence[str]
    title: str = ""
    bulleted: bool = True
    alarm_levels: Mapping[str, AlertLevel] = field(default_factory=dict)  # Of the items that are alarms, by text.


@dataclass(frozen=True)
class StatusBlock:
    """The overall status, as a banner in the colour of `level`."""

    level: AlertLevel
    label: str
    text: str


class FormTable(Table):
    """A full-width table whose cells are tall enough to fill in by hand."""


@dataclass(frozen=True)
class TableOfContents:
    """A placeholder for the list of the document's sections. It starts a page."""


type Block = ChartBlock | KeyMetricsBlock | StatusBlock | TextBlock | Table | TableOfContents


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]
    number: str = ""
    starts_page: bool = False

    @property
    def heading(self) -> str:
        return f"{self.number}\u2002{self.title}" if self.number else self.title


@dataclass(frozen=True)
class Document:
    title: str
    subtitle: str
    language: str
    sections: Sequence[Section]
    metadata_table: FormTable | None = None  # Below the title: model, version, author and date.
    template: str = ""  # The path of the .docx whose styles the Word export uses.

    @property
    def tables(self) -> list[Table]:
        return [block for section in self.sections for block in section.blocks if isinstance(block, Table)]
