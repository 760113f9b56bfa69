"""The blank 16:9 presentation, with its master and layouts. Lengths are in points."""

from typing import Any

from pptx import Presentation
from pptx.oxml import parse_xml
from pptx.oxml.ns import nsdecls
from pptx.util import Pt

from core.export import style

SLIDE_WIDTH, SLIDE_HEIGHT, MARGIN = 960, 540, 36
CONTENT_WIDTH = SLIDE_WIDTH - 2 * MARGIN
TITLE_TOP, TITLE_HEIGHT, TITLE_FONT_SIZE = 20, 66, 24
COVER_LAYOUT, CONTENT_LAYOUT = "Title Slide", "Title Only"


def _set_bounds(shape: Any, top: float, height: float) -> None:
    shape.left, shape.top, shape.width, shape.height = Pt(MARGIN), Pt(top), Pt(CONTENT_WIDTH), Pt(height)
    shape.text_frame.margin_left = shape.text_frame.margin_right = 0


def _style_titles(master: Any) -> None:
    """Make the master's titles left-aligned and bold, so that a slide added later matches."""
    (properties,) = master.element.xpath("p:txStyles/p:titleStyle/a:lvl1pPr")
    properties.set("algn", "l")
    font = (
        f'<a:defRPr {nsdecls("a")} sz="{100 * TITLE_FONT_SIZE}" b="1">'
        f'<a:solidFill><a:srgbClr val="{style.TEXT_COLOUR[1:]}"/></a:solidFill>'
        '<a:latin typeface="Arial"/><a:ea typeface="Microsoft YaHei"/></a:defRPr>'
    )
    properties.replace(properties[-1], parse_xml(font))
    _set_bounds(master.placeholders[0], TITLE_TOP, TITLE_HEIGHT)


def create_blank_presentation() -> Any:
    """Return python-pptx's default presentation, widened from 4:3 and restyled."""
    presentation: Any = Presentation()
    scale = Pt(SLIDE_WIDTH) / presentation.slide_width
    presentation.slide_width, presentation.slide_height = Pt(SLIDE_WIDTH), Pt(SLIDE_HEIGHT)
    presentation.element.sldSz.attrib.pop("type", None)
    for layout in (presentation.slide_master, *presentation.slide_layouts):
        for transform in layout.element.xpath(".//p:sp//a:xfrm"):
            transform.x, transform.cx = round(transform.x * scale), round(transform.cx * scale)
    _style_titles(presentation.slide_master)
    title, subtitle, *_footers = presentation.slide_layouts.get_by_name(COVER_LAYOUT).placeholders
    _set_bounds(title, 150, 110)
    _set_bounds(subtitle, 270, 170)
    # The default template's thumbnail shows an unrelated slide.
    package = presentation.part.package
    for relationship in list(package._rels.values()):
        if relationship.reltype.endswith("/thumbnail"):
            package.drop_rel(relationship.rId)
    return presentation
