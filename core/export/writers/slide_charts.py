"""Native PowerPoint charts. Each is the chart of an Excel workbook, which is embedded as its editable data."""

import io
from typing import Any
from zipfile import ZipFile

from pptx.chart.data import XyChartData
from pptx.enum.chart import XL_CHART_TYPE
from pptx.oxml import parse_xml
from pptx.oxml.ns import nsdecls, qn
from xlsxwriter.workbook import Workbook

from core.export.document.blocks import MarkedChart
from core.export.figures.svg_elements import sanitize_xml_text
from core.export.writers.workbook_charts import ChartDataSheet

_FONT_SIZE = 12
# XlsxWriter omits the elements that have Excel 2007's default value, and later versions assume another value.
# Each entry: the XPath of the parents, the child's tag, its value, and the tags that follow it in the schema.
_EXPLICIT_DEFAULTS = (
    (".", "c:roundedCorners", "0", ("c:chart",)),
    (".//c:valAx | .//c:catAx", "c:delete", "0", ("c:axPos",)),
    (".//c:valAx | .//c:catAx", "c:majorTickMark", "none", ("c:minorTickMark", "c:tickLblPos")),
    (".//c:valAx | .//c:catAx", "c:minorTickMark", "none", ("c:tickLblPos",)),
    (".//c:scatterChart | .//c:lineChart | .//c:barChart", "c:varyColors", "0", ("c:ser",)),
    (".//c:scatterChart/c:ser | .//c:lineChart/c:ser", "c:smooth", "0", ()),
    (".//c:barChart/c:ser", "c:invertIfNegative", "0", ("c:errBars", "c:cat")),
    (".//c:title | .//c:legend", "c:overlay", "0", ("c:spPr", "c:txPr")),
    ("c:chart", "c:dispBlanksAs", "gap", ()),
)


def _build_workbook(marked_chart: MarkedChart) -> bytes:
    """Return an .xlsx file with the points of `marked_chart` on its first sheet, and the chart on its second."""
    output = io.BytesIO()
    with Workbook(output, {"in_memory": True}) as workbook:
        data_sheet = ChartDataSheet(workbook, workbook.add_worksheet("Data"), _FONT_SIZE)
        excel_chart = data_sheet.build_chart(marked_chart)
        excel_chart.set_chartarea({"border": {"none": True}})
        workbook.add_worksheet("Chart").insert_chart(0, 0, excel_chart)
    return output.getvalue()


def _add_explicit_defaults(chart_space: Any) -> None:
    for parent_path, tag, value, following_tags in _EXPLICIT_DEFAULTS:
        for parent in chart_space.xpath(parent_path):
            if parent.find(qn(tag)) is None:
                parent.insert_element_before(parse_xml(f'<{tag} {nsdecls("c")} val="{value}"/>'), *following_tags)


def _store_labels_as_text(chart_space: Any) -> None:
    """Retype the labels that XlsxWriter caches as numbers, which would display "007" as 7."""
    for reference in chart_space.xpath(".//c:cat/c:numRef"):
        reference.tag = qn("c:strRef")
    for format_code in chart_space.xpath(".//c:strRef/c:numCache/c:formatCode"):
        format_code.getparent().remove(format_code)
    for cache in chart_space.xpath(".//c:strRef/c:numCache"):
        cache.tag = qn("c:strCache")


def _equalize_series_lengths(chart_space: Any) -> None:
    """Declare every series as long as the longest, because LibreOffice drops a series that precedes a longer one."""
    point_counts = chart_space.xpath(".//c:xVal//c:ptCount | .//c:yVal//c:ptCount")
    max_count = max((int(point_count.get("val")) for point_count in point_counts), default=0)
    for point_count in point_counts:
        point_count.set("val", str(max_count))


def add_chart(shapes: Any, marked_chart: MarkedChart, bounds: tuple[int, int, int, int]) -> None:
    """Add `marked_chart` to a slide's `shapes`. `bounds` is its left, top, width and height in EMU."""
    workbook_bytes = _build_workbook(marked_chart)
    with ZipFile(io.BytesIO(workbook_bytes)) as archive:
        excel_chart_space = parse_xml(archive.read("xl/charts/chart1.xml"))
    # python-pptx creates the parts, but has no error bars or combined charts, and writes labels as formulas.
    frame = shapes.add_chart(XL_CHART_TYPE.XY_SCATTER, *bounds, XyChartData())
    frame.element.xpath(".//p:cNvPr")[0].set("descr", sanitize_xml_text(marked_chart.chart.title))
    chart_space = frame.chart.element
    chart_space[:] = [*excel_chart_space.xpath("c:chart | c:spPr"), chart_space.externalData]
    _add_explicit_defaults(chart_space)
    _store_labels_as_text(chart_space)
    _equalize_series_lengths(chart_space)
    frame.chart.part.chart_workbook.update_from_xlsx_blob(workbook_bytes)
