"""The one-page summary as a 16:9 slide. The unit is one point on a slide 13⅓ inches wide."""

import re
from collections.abc import Iterator, Sequence

from core.base.i18n import _, get_language
from core.export import style
from core.export.document.blocks import ChartBlock, Document, KeyMetricsBlock, MarkedChart, TextBlock
from core.export.figures.figure import RenderedFigure
from core.export.figures.sizes import PRESETS
from core.export.figures.svg import build_small_plot
from core.export.figures.svg_elements import (
    FONT_SIZE,
    HALF_WIDTH,
    render_line,
    render_svg_document,
    render_text,
    render_title,
)
from core.views.table import Table, format_cell
from core.views.text_fitting import get_text_width, truncate_to_width

_WIDTH, _HEIGHT, _MARGIN, _GAP = 960, 540, 32, 14
_TILES_TOP, _TILE_HEIGHT, _BODY_TOP = 98, 66, 180
_BODY_HEIGHT = _HEIGHT - _BODY_TOP - 24
_CHART_AREA_WIDTH, _MATRIX_HEIGHT = 560, 102
_FINDINGS_LEFT = _MARGIN + _CHART_AREA_WIDTH + _GAP
_FINDING_FONT_SIZES = (15, 14, 13, 12, 11, 10, 9)
_MAX_CELL_HALF_WIDTHS = 24
# A line may break after a space or a Chinese character, but not before closing punctuation.
_UNBREAKABLE_RUN_PATTERN = re.compile(
    r"[“（]*(?:[\u2e80-\u9fff]|[^\s\u2e80-\u9fff\uff00-\uffef]{1,30}|\S)[”）。，、；：]*\s*"
)


def _to_half_widths(width: float, font_size: float) -> float:
    """Return how many half-width characters fit in `width` at `font_size`."""
    return width / (HALF_WIDTH * font_size / FONT_SIZE)


def _wrap_text(text: str, max_half_widths: float) -> list[str]:
    lines = [""]
    for run in _UNBREAKABLE_RUN_PATTERN.findall(text):
        line = lines[-1] + run.rstrip()
        # A Chinese font renders quotation marks at full width.
        quote_count = line.count("“") + line.count("”") if get_language() == "zh" else 0
        if lines[-1] and get_text_width(line) + quote_count > max_half_widths:
            lines.append("")
        lines[-1] += run
    return [line.rstrip() for line in lines]


def _render_rectangle(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" fill="{colour}"/>'


def _render_metric_tiles(block: KeyMetricsBlock) -> Iterator[str]:
    yield render_title(_MARGIN, _TILES_TOP - 8, truncate_to_width(block.model, 110))
    step = (_WIDTH - 2 * _MARGIN + 8) / max(len(block.items), 1)
    for index, (name, metric_value) in enumerate(block.items):
        left = _MARGIN + index * step
        yield _render_rectangle(left, _TILES_TOP, step - 8, _TILE_HEIGHT, style.PANEL_COLOUR)
        yield render_text(left + 10, _TILES_TOP + 17, truncate_to_width(name, _to_half_widths(step - 20, 11)))
        yield render_title(left + 10, _TILES_TOP + 41, metric_value.text, 22)
        yield render_text(left + 10, _TILES_TOP + 57, metric_value.interval_text)


def _render_findings(block: TextBlock, block_top: float) -> Iterator[str]:
    """Yield the findings as SVG in the largest font that fits. Any that overflow the smallest are counted."""
    width, bottom = _WIDTH - _MARGIN - _FINDINGS_LEFT - 12, _BODY_TOP + _BODY_HEIGHT
    for font_size in _FINDING_FONT_SIZES:
        paragraphs = [_wrap_text(item, _to_half_widths(width, font_size)) for item in block.items]
        if sum(len(lines) + 0.4 for lines in paragraphs) * 1.3 * font_size <= bottom - block_top - 24:
            break
    yield render_title(_FINDINGS_LEFT, block_top + 16, block.title)
    top, line_height = block_top + 24.0, 1.3 * font_size
    for index, lines in enumerate(paragraphs):
        if top + len(lines) * line_height > bottom:
            yield render_text(_FINDINGS_LEFT + 12, top + font_size, _("{n} more", n=len(paragraphs) - index), font_size)
            return
        yield render_text(_FINDINGS_LEFT, top + font_size, "•", font_size, style.ACCENT_COLOUR)
        for line_index, line in enumerate(lines):
            yield render_text(
                _FINDINGS_LEFT + 12, top + font_size + line_index * line_height, line, font_size, style.TEXT_COLOUR
            )
        top += (len(lines) + 0.4) * line_height


def _render_table(table: Table, width: float, height: float) -> Iterator[str]:
    """Yield `table` as SVG elements, positioned from the origin."""
    text_rows = [list(table.headings), *([format_cell(cell) for cell in row] for row in table.rows)]
    column_half_widths = [
        min(max(map(get_text_width, column)), _MAX_CELL_HALF_WIDTHS) + 3 for column in zip(*text_rows, strict=True)
    ]
    row_height = min(44, (height - 26) / len(text_rows))
    font_size = min(16, 0.6 * row_height, FONT_SIZE * width / (HALF_WIDTH * sum(column_half_widths)))
    yield render_title(4, 16, table.title)
    yield _render_rectangle(0, 26, width, row_height, style.PANEL_COLOUR)
    for row, texts in enumerate(text_rows):
        left, top = 0.0, 26 + row * row_height
        for column, (text, half_widths) in enumerate(zip(texts, column_half_widths, strict=True)):
            cell_width, baseline = (
                width * half_widths / sum(column_half_widths),
                top + row_height / 2 + 0.35 * font_size,
            )
            if background := style.get_cell_background(table, row - 1, column):
                yield _render_rectangle(left, top, cell_width, row_height, background)
            x, anchor = (left + cell_width - font_size / 2, "end") if column else (left + font_size / 2, "start")
            yield render_text(
                x,
                baseline,
                truncate_to_width(text, _MAX_CELL_HALF_WIDTHS),
                round(font_size, 1),
                style.TEXT_COLOUR,
                anchor,
            )
            left += cell_width
        yield render_line(0, top + row_height, width, top + row_height, style.BORDER_COLOUR)


def _render_exhibits(marked_charts: Sequence[MarkedChart], tables: Sequence[Table]) -> Iterator[str]:
    """Yield the charts side by side or, without charts, the confusion matrix in their area."""
    items: Sequence[MarkedChart | Table] = marked_charts or tables
    step = (_CHART_AREA_WIDTH + _GAP) / max(len(items), 1)
    for index, item in enumerate(items):
        yield f'<g transform="translate({_MARGIN + index * step:.1f} {_BODY_TOP})">'
        if isinstance(item, Table):
            yield from _render_table(item, step - 2 * _GAP, _BODY_HEIGHT)
        else:
            yield from build_small_plot(item, step - _GAP, _BODY_HEIGHT).elements
        yield "</g>"


def render_slide(summary: Document) -> RenderedFigure:
    """Render the one-page `summary` document as a slide."""
    blocks = summary.sections[0].blocks
    elements = [
        render_title(_MARGIN, 44, truncate_to_width(summary.title, 62), 24),
        render_text(_MARGIN, 64, truncate_to_width(summary.subtitle, _to_half_widths(_WIDTH - 2 * _MARGIN, FONT_SIZE))),
    ]
    marked_charts = [marked_chart for block in blocks if isinstance(block, ChartBlock) for marked_chart in block.items]
    elements += _render_exhibits(marked_charts, summary.tables)
    findings_top = _BODY_TOP
    if marked_charts and summary.tables:
        matrix = _render_table(summary.tables[0], _WIDTH - _MARGIN - _FINDINGS_LEFT, _MATRIX_HEIGHT)
        elements += [f'<g transform="translate({_FINDINGS_LEFT} {_BODY_TOP})">', *matrix, "</g>"]
        findings_top += _MATRIX_HEIGHT + 6
    for block in blocks:
        if isinstance(block, KeyMetricsBlock):
            elements += _render_metric_tiles(block)
        elif isinstance(block, TextBlock):
            elements += _render_findings(block, findings_top)
    figure_size = PRESETS["slide"].size
    return RenderedFigure(
        render_svg_document(elements, _WIDTH, _HEIGHT, size_attributes=figure_size.svg_attributes),
        figure_size,
        summary.title,
    )
