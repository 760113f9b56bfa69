"""SVG, Word and Excel output stays well-formed XML when a name contains a control character."""

from xml.etree import ElementTree
from zipfile import ZipFile

import pytest

from gui.painting.documents import render_file
from tests.command_line import CommandLine
from tests.core.loading import format_csv_lines, make_scored_rows, write_file


def test_svg_summary_is_well_formed(qapp, tmp_path, capsys):
    csv_text = format_csv_lines((("go\x1bod", "ba\x10d\ufffe")[y], p) for y, p in make_scored_rows(200))
    path = write_file(tmp_path, "label,sco\x1bre\n" + csv_text)
    CommandLine(capsys, render_file).run_text(path, "--out", tmp_path / "summary.svg", "--title", "a\x02b")
    assert "a b" in "".join(ElementTree.parse(tmp_path / "summary.svg").getroot().itertext())


@pytest.mark.parametrize("suffix", ["docx", "xlsx"])
def test_office_report_is_well_formed(qapp, tmp_path, capsys, suffix):
    csv_text = format_csv_lines((("<r>go&od</r>", "ba\x10d\ufffe")[y], p) for y, p in make_scored_rows(200))
    path, output_path = write_file(tmp_path, "label,sco\x1bre\uffff\n" + csv_text), tmp_path / f"report.{suffix}"
    options = ["--positive", "<r>go&od</r>", "--title", "a\x02b", "--opinion", "c\x0bd", "--outline", "validation"]
    CommandLine(capsys, render_file).run_text(path, *options, "--out", output_path)
    with ZipFile(output_path) as package:
        parts = [ElementTree.fromstring(package.read(name)) for name in package.namelist() if name.endswith(".xml")]
    assert "<r>go&od</r>" in {text.strip() for part in parts for text in part.itertext()}
