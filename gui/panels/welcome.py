"""The welcome page, shown until a file is open."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QLabel, QWidget

from core import RESOURCES_DIRECTORY
from core.base.i18n import _
from core.settings.demos import DEMOS
from gui.state import preferences
from gui.state.session import Session
from gui.widgets.basic import (
    ElidedLabel,
    format_tooltip,
    make_button,
    make_column,
    make_frame,
    make_label,
    make_row,
    make_scroll_area,
)


def _build_drop_zone(browse: Callable[[], None], enter_matrix: Callable[[], None]) -> QWidget:
    labels = [
        QLabel(pixmap=QIcon(str(RESOURCES_DIRECTORY / "icon.svg")).pixmap(64, 64)),
        make_label(_("Drop a file of outcomes and predictions"), "headline"),
        make_label(_("CSV, Excel, Parquet, SAS, SPSS, Stata and more; or paste cells from Excel."), "muted"),
    ]
    for text_label in labels:
        text_label.setAlignment(Qt.AlignmentFlag.AlignCenter)
    buttons = (
        make_button(_("Open a file…"), browse, "primary"),
        make_button(_("Type a confusion matrix…"), enter_matrix),
    )
    return make_frame(
        "drop", make_column(*labels, make_row(None, *buttons, None), spacing=14, margins=(70, 44, 70, 44))
    )


def _build_recovery_offer(file_name: str, reopen: Callable[[], None]) -> QWidget:
    label = ElidedLabel(_("Last analysis: {file}", file=file_name))
    return make_frame("notice", make_row((label, 1), make_button(_("Reopen"), reopen), margins=(12, 6, 6, 6)))


class WelcomePage(QWidget):
    def __init__(self, session: Session, browse: Callable[[], None], enter_matrix: Callable[[], None]) -> None:
        super().__init__()
        drop_zone = _build_drop_zone(browse, enter_matrix)
        samples = [
            make_button(str(sample.title), partial(session.loader.start_analysis, sample.analysis_config), "link")
            for sample in DEMOS
        ]
        link_lists = [(_("Samples (synthetic)"), samples)]
        if recent := preferences.get_recent_files()[: len(DEMOS)]:
            links = [
                make_button(Path(path).name[:40], partial(session.loader.open_paths, [path]), "link") for path in recent
            ]
            for link, path in zip(links, recent, strict=True):
                link.setToolTip(format_tooltip(path))
            link_lists.insert(0, (_("Recent files"), links))
        columns = [
            (make_column(make_label(f" {title}", "title"), *links, None, spacing=4), 1) for title, links in link_lists
        ]
        offline_note = make_label(_("Scorelens works offline, and never changes your files."), "small")
        offline_note.setAlignment(Qt.AlignmentFlag.AlignCenter)
        content = make_column(drop_zone, make_row(*columns, spacing=30), offline_note, spacing=22)
        if file_name := session.recovery.previous_file_name:
            content.insertWidget(0, _build_recovery_offer(file_name, session.open_last_analysis))
        centred = make_column(None, make_row(None, content, None), None)
        self.setLayout(make_column(make_scroll_area(centred)))
