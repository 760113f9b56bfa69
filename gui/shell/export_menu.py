"""The entries of the Export menu."""

from functools import partial

from PySide6.QtWidgets import QMenu, QWidget

from core.base.i18n import _
from core.views.chart import Chart
from gui.dialogs import exports
from gui.dialogs.figure import FigureDialog
from gui.dialogs.report import ReportDialog
from gui.panels.cards import ChartCard
from gui.panels.workbench import Workbench
from gui.state.session import Session


def _get_visible_charts(workbench: Workbench) -> list[Chart]:
    cards = workbench.findChildren(ChartCard)
    return [card.plot.chart for card in cards if card.isVisible() and card.plot.chart]


def populate_export_menu(menu: QMenu, workbench: Workbench, window: QWidget, session: Session) -> None:
    def export_report() -> None:
        ReportDialog(window, session).open()

    def export_figure() -> None:
        if charts := _get_visible_charts(workbench):
            FigureDialog(window, session, charts).open()

    menu.addAction(_("Report…"), export_report).setShortcut("Ctrl+E")
    slides_menu = menu.addMenu(_("Slides"))
    slides_menu.addAction(_("Save as PowerPoint…"), partial(exports.save_deck, window, session))
    slides_menu.addAction(_("Save the summary as a slide…"), partial(exports.save_slide, window, session))
    slides_menu.addAction(_("Copy the summary as a slide"), partial(exports.copy_slide, session))
    slides_menu.addSeparator()
    slides_menu.addAction(_("Save the one-page summary…"), partial(exports.save_summary, window, session))
    copy_action = slides_menu.addAction(_("Copy the one-page summary"), partial(exports.copy_summary, session))
    copy_action.setShortcut("Ctrl+Shift+C")
    figure_action = menu.addAction(_("Figure…"), export_figure)
    menu.aboutToShow.connect(lambda: figure_action.setEnabled(bool(_get_visible_charts(workbench))))
    screenshot_menu = menu.addMenu(_("Screenshot"))
    screenshot_menu.addAction(_("Save a screenshot…"), partial(exports.save_screenshot, workbench, session))
    screenshot_menu.addAction(_("Copy a screenshot"), partial(exports.copy_screenshot, workbench, session))
    menu.addAction(_("Data…"), lambda: exports.export_rows(window, session))
