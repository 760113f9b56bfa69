"""The offline help."""

from PySide6.QtGui import QTextCursor
from PySide6.QtWidgets import QTextBrowser, QWidget

from core.base.i18n import _
from core.views.help import build_help_html
from gui.widgets import theme
from gui.widgets.basic import Dialog, make_column, resize_within_screen
from gui.widgets.fields import make_text_field


class HelpDialog(Dialog):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent, _("Help"))
        self.search = make_text_field(_("Search"), _("Search"))
        self.browser = QTextBrowser(openLinks=False)
        self.browser.setAccessibleName(_("Help"))
        colours, family = theme.get_current(), self.font().family()
        style = f"h2 {{ color: {colours.accent} }} code {{ color: {colours.muted}; font-family: '{family}' }}"
        self.browser.document().setDefaultStyleSheet(style)
        self.browser.document().setDocumentMargin(14)
        self.browser.setHtml(build_help_html())
        self.search.textChanged.connect(self._find_first)
        self.search.returnPressed.connect(self._find_next)
        self.setLayout(make_column(self.search, self.browser, margins=(10, 10, 10, 10)))
        resize_within_screen(self, 720, 620)

    def _find_next(self) -> None:
        if not self.browser.find(self.search.text()):
            self._find_first()

    def _find_first(self) -> None:
        self.browser.moveCursor(QTextCursor.MoveOperation.Start)
        self.browser.find(self.search.text())
