"""Basic SVG elements: text, lines and the enclosing document."""

import re
from collections.abc import Iterable
from html import escape

from core.export.style import MUTED_COLOUR, TEXT_COLOUR

FONTS = "'Segoe UI', 'Microsoft YaHei', 'PingFang SC', 'Noto Sans', 'Noto Sans CJK SC', sans-serif"
FONT_SIZE, HALF_WIDTH = 11, 5.9
TITLE_SIZE = 13


def sanitize_xml_text(text: str) -> str:
    """Return `text` with a space for each character that XML forbids."""
    return re.sub("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]", " ", text)


def render_text(
    x: float,
    y: float,
    text: str,
    font_size: float = FONT_SIZE,
    colour: str = MUTED_COLOUR,
    anchor: str = "start",
    extra_attributes: str = "",
) -> str:
    escaped = escape(sanitize_xml_text(text))
    attributes = f'x="{x:.1f}" y="{y:.1f}" font-size="{font_size}" fill="{colour}" text-anchor="{anchor}"'
    return f"<text {attributes}{extra_attributes}>{escaped}</text>"


def render_title(x: float, y: float, text: str, font_size: float = TITLE_SIZE) -> str:
    return render_text(x, y, text, font_size, TEXT_COLOUR, extra_attributes=' font-weight="600"')


def render_line(
    x1: float, y1: float, x2: float, y2: float, colour: str, width: float = 1, extra_attributes: str = ""
) -> str:
    return (
        f'<path d="M{x1:.1f} {y1:.1f}L{x2:.1f} {y2:.1f}" stroke="{colour}" stroke-width="{width}"{extra_attributes}/>'
    )


def format_dash_attribute(pattern: str) -> str:
    return f' stroke-dasharray="{pattern}"' if pattern else ""


def format_path_data(vertices: Iterable[tuple[float, float]]) -> str:
    return "M" + "L".join(f"{x:.1f} {y:.1f}" for x, y in vertices)


def render_svg_document(
    elements: Iterable[str], width: float, height: float, fonts: str = FONTS, size_attributes: str = ""
) -> str:
    """Wrap `elements` in an SVG document. `size_attributes` set a printed size other than the view box's."""
    default_size = f'width="{width:g}" height="{height:g}"'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size_attributes or default_size} viewBox="0 0 {width:g} {height:g}" '
        f'font-family="{fonts}"><rect {default_size} fill="#fff"/>{"".join(elements)}</svg>'
    )
