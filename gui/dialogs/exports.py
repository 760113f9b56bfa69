"""Export actions: each asks for a path if it needs one, then runs in the background."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QPoint
from PySide6.QtGui import QGuiApplication, QImage
from PySide6.QtWidgets import QWidget

from core.analysis.evaluator import Evaluator
from core.base.concurrency import Progress
from core.base.i18n import LazyString, _, override_locale
from core.export.document.additions import capture_card
from core.export.document.blocks import Block
from core.export.document.one_page import build_one_page_summary, build_slide_summary
from core.export.figures.slide import render_slide
from core.export.output_files import write_report, write_slide
from core.export.rows.listing import RowListing
from core.export.rows.writer import write_all_rows, write_listed_rows
from core.files.writing import write_atomically
from gui.dialogs.files import ask_save_path
from gui.painting import documents as painting
from gui.painting import figures
from gui.painting.devices import encode_image
from gui.painting.typeset import LayoutBox, Typesetter
from gui.state.session import Session

_IMAGE_FILE_TYPES = {".png": "PNG", ".svg": "SVG"}
type BlockBuilder = Callable[[Evaluator], Block | None]


def _start_write_job(session: Session, path: Path, work: Callable[[Progress], object]) -> None:
    """Run `work`, which writes `path`, in the background and report the saved file."""

    def on_done(_result: object) -> None:
        session.report_saved(path)
        session.exported.emit(path)

    session.jobs.run_write(str(path), work, on_done)


def _write_bytes(session: Session, path: Path, render: Callable[[], bytes]) -> None:
    inputs = session.analysis.config.inputs

    def write_file(_progress: Progress) -> None:
        with write_atomically(path, inputs) as temporary_path:
            temporary_path.write_bytes(render())

    _start_write_job(session, path, write_file)


def _set_clipboard_image(session: Session, image: QImage) -> None:
    QGuiApplication.clipboard().setImage(image)
    session.status_message.emit(LazyString("Copied to the clipboard."))


def _start_copy_job(session: Session, paint: Callable[[Progress], QImage]) -> None:
    """Run `paint` in the background and put its image on the clipboard."""
    session.jobs.run((session, "copy"), paint, partial(_set_clipboard_image, session), foreground=True)


def _typeset_block(block: Block | None) -> list[LayoutBox]:
    assert block is not None
    return list(Typesetter().typeset_block(block))


def copy_block_image(session: Session, build_block: BlockBuilder) -> None:
    evaluator = session.evaluator
    _start_copy_job(session, lambda _progress: painting.render_image(_typeset_block(build_block(evaluator))))


def save_block_image(parent: QWidget, session: Session, name: str, build_block: BlockBuilder) -> None:
    evaluator = session.evaluator
    if path := ask_save_path(parent, name, _IMAGE_FILE_TYPES):
        _write_bytes(
            session, path, lambda: painting.encode_boxes(_typeset_block(build_block(evaluator)), path.suffix.lower())
        )


def add_card_to_report(session: Session, key: str) -> None:
    """Add the current tab's chart or table `key` to the report, under the current filter."""
    options, card = session.analysis.config.report, capture_card(session.analysis, key)
    if card not in options.cards:
        session.set_report_options(replace(options, cards=(*options.cards, card)))
    session.status_message.emit(LazyString("Added to the report."))


def copy_summary(session: Session) -> None:
    analysis = session.analysis
    _start_copy_job(
        session,
        lambda progress: painting.render_image(
            list(Typesetter().typeset_document(build_one_page_summary(analysis, progress)))
        ),
    )


def save_summary(parent: QWidget, session: Session) -> None:
    export_report(parent, session, _IMAGE_FILE_TYPES)


def save_deck(parent: QWidget, session: Session) -> None:
    export_report(parent, session, {".pptx": "PowerPoint"})


def copy_slide(session: Session) -> None:
    analysis = session.analysis
    _start_copy_job(
        session, lambda progress: figures.render_figure_image(render_slide(build_slide_summary(analysis, progress)))
    )


def save_slide(parent: QWidget, session: Session) -> None:
    analysis = session.analysis
    if path := ask_save_path(
        parent, _("{name} slide", name=Path(analysis.file_name).stem), _IMAGE_FILE_TYPES | {".pdf": "PDF"}
    ):
        _start_write_job(session, path, lambda progress: write_slide(analysis, path, painting.render_file, progress))


def export_report(parent: QWidget, session: Session, file_types: dict[str, str]) -> bool:
    """Ask for a path and write the report in the background. Return False if the user cancelled."""
    analysis = session.analysis
    if path := ask_save_path(parent, _("{name} report", name=Path(analysis.file_name).stem), file_types):
        _start_write_job(session, path, lambda progress: write_report(analysis, path, painting.render_file, progress))
    return path is not None


def export_rows(parent: QWidget, session: Session, build_listing: Callable[[], RowListing] | None = None) -> None:
    """Ask for a path and export all rows, or the rows that `build_listing` returns in the background."""
    analysis = session.analysis
    file_types = {".csv": "CSV", ".xlsx": _("Excel workbook")}
    path = ask_save_path(parent, _("{name} rows", name=Path(analysis.file_name).stem), file_types)
    if path is None:
        return

    def write_rows(progress: Progress) -> None:
        with override_locale(None, analysis.domain), write_atomically(path, analysis.config.inputs) as temporary_path:
            if build_listing:
                write_listed_rows(temporary_path, path.suffix, build_listing(), progress)
            else:
                write_all_rows(temporary_path, path.suffix, analysis.load_result, analysis.evaluator, progress)

    _start_write_job(session, path, write_rows)


def _take_screenshot(widget: QWidget) -> QImage:
    image = QImage(widget.size() * 2, QImage.Format.Format_RGB32)
    image.setDevicePixelRatio(2)
    widget.render(image, QPoint())
    return image


def copy_screenshot(widget: QWidget, session: Session) -> None:
    _set_clipboard_image(session, _take_screenshot(widget))


def save_screenshot(widget: QWidget, session: Session) -> None:
    image = _take_screenshot(widget)
    if path := ask_save_path(widget, Path(session.analysis.file_name).stem, {".png": "PNG"}):
        _write_bytes(session, path, lambda: encode_image(image))
