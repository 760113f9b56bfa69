"""Figure sizes and their presets."""

from dataclasses import dataclass

from core.base.i18n import LazyString

MM_PER_INCH, POINTS_PER_INCH = 25.4, 72
# The minimum and maximum of each `FigureSize` field.
SIZE_LIMITS = {"width": (40, 500), "height": (30, 500), "dpi": (72, 1200), "text_size": (5, 36)}


@dataclass(frozen=True)
class FigureSize:
    width: float  # In millimetres, as is the height.
    height: float
    dpi: float
    text_size: float  # In points.

    @property
    def pixels(self) -> tuple[int, int]:
        return round(self.width / MM_PER_INCH * self.dpi), round(self.height / MM_PER_INCH * self.dpi)

    @property
    def svg_attributes(self) -> str:
        return f'width="{self.width:g}mm" height="{self.height:g}mm"'


@dataclass(frozen=True)
class FigurePreset:
    name: LazyString
    size: FigureSize
    has_title: bool  # False for journals, which typeset the caption.


PRESETS = {
    "column": FigurePreset(LazyString("Journal, one column"), FigureSize(85, 100, 600, 8), has_title=False),
    "two-columns": FigurePreset(LazyString("Journal, two columns"), FigureSize(175, 110, 600, 9), has_title=False),
    "slide": FigurePreset(LazyString("Slide (16:9)"), FigureSize(338.7, 190.5, 144, 18), has_title=True),
}
