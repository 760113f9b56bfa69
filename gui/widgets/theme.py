"""The light and dark themes: colours, fonts and the style sheet."""

from dataclasses import dataclass
from functools import cache

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QFont, QFontDatabase, QGuiApplication, QPalette
from PySide6.QtWidgets import QApplication

from core import RESOURCES_DIRECTORY
from core.export import style

Role = QPalette.ColorRole
_LATIN_FAMILIES = ("Segoe UI", "Noto Sans", "Liberation Sans", "DejaVu Sans")
_CHINESE_FAMILIES = ("Microsoft YaHei UI", "Microsoft YaHei", "PingFang SC", "WenQuanYi Micro Hei", "Noto Sans CJK SC")


@dataclass(frozen=True)
class Theme:
    background: str
    card: str
    foreground: str
    muted: str
    border: str
    accent: str
    selection: str
    notice: str
    warning: str
    error: str
    # The text colours of the status levels, named as the values of `AlertLevel`.
    green: str
    amber: str
    red: str


LIGHT = Theme(
    background="#f1f3f6",
    card="#ffffff",
    foreground=style.TEXT_COLOUR,
    muted=style.MUTED_COLOUR,
    border=style.BORDER_COLOUR,
    accent=style.ACCENT_COLOUR,
    selection="#dcebf8",
    notice="#e4eef8",
    warning=style.WARNING_COLOUR,
    error="#fbe3e0",
    green="#1a7f45",
    amber="#a35f00",
    red="#c0271d",
)
DARK = Theme(
    background="#171b21",
    card="#21262e",
    foreground="#e4e8ee",
    muted="#9aa5b2",
    border="#363e49",
    accent="#5aa5e6",
    selection="#29425a",
    notice="#223447",
    warning="#4a3c20",
    error="#552b2a",
    green="#5cc98a",
    amber="#f0b24a",
    red="#ff8378",
)

_current = LIGHT


def get_current() -> Theme:
    return _current


def get_card_rgb() -> tuple[int, int, int]:
    card = QColor(_current.card)
    return card.red(), card.green(), card.blue()


@cache
def get_font_families() -> list[str]:
    """Return an installed Latin font followed by the Chinese ones, so that Chinese never uses a Japanese font."""
    for bundled in (RESOURCES_DIRECTORY / "fonts").glob("*.tt[cf]"):
        if not any(map(QFontDatabase.hasFamily, _CHINESE_FAMILIES)):
            QFontDatabase.addApplicationFont(str(bundled))
    latin = next(filter(QFontDatabase.hasFamily, _LATIN_FAMILIES), QGuiApplication.font().family())
    return [latin, *filter(QFontDatabase.hasFamily, _CHINESE_FAMILIES)]


def create_font(pixel_size: int) -> QFont:
    """Return the interface font at `pixel_size`, with tabular digits."""
    font = QFont(get_font_families())
    font.setPixelSize(pixel_size)
    font.setFeature(QFont.Tag("tnum"), 1)
    return font


def _build_palette(theme: Theme) -> QPalette:
    palette = QPalette(QColor(theme.card), QColor(theme.background))
    for role in (Role.Base, Role.ToolTipBase, Role.AlternateBase, Role.HighlightedText):
        palette.setColor(role, QColor(theme.card))
    for role in (Role.Text, Role.WindowText, Role.ButtonText, Role.ToolTipText):
        palette.setColor(role, QColor(theme.foreground))
    for role in (Role.Highlight, Role.Link, Role.Accent):
        palette.setColor(role, QColor(theme.accent))
    palette.setColor(Role.PlaceholderText, QColor(theme.muted))
    for role in (Role.Text, Role.WindowText, Role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, role, QColor(theme.muted))
    return palette


def apply_theme(application: QApplication, theme_name: str) -> None:
    """Apply the theme `theme_name`. Any name other than "light" and "dark" follows the system."""
    global _current
    system_theme = DARK if application.styleHints().colorScheme() == Qt.ColorScheme.Dark else LIGHT
    _current = {"light": LIGHT, "dark": DARK}.get(theme_name, system_theme)
    style_sheet = _build_style_sheet(_current)
    if application.styleSheet() == style_sheet:
        return
    application.setPalette(_build_palette(_current))
    # Setting a style sheet resets the fonts, so it must come first.
    application.setStyleSheet(style_sheet)
    application.setFont(create_font(13))
    # Windows gives these classes their own font, whose digits may not be tabular.
    for widget_class in (
        "QAbstractItemView",
        "QHeaderView",
        "QMenu",
        "QMenuBar",
        "QStatusBar",
        "QMessageBox",
        "QTipLabel",
    ):
        application.setFont(create_font(13), widget_class)  # type: ignore[arg-type]


def _build_style_sheet(theme: Theme) -> str:
    up, down, tick = ((RESOURCES_DIRECTORY / f"{name}.svg").as_posix() for name in ("up", "down", "tick"))
    return f"""
    QFrame#card {{ background: {theme.card}; border: 1px solid {theme.border}; border-radius: 6px }}
    QFrame#drop {{ background: {theme.card}; border: 2px dashed {theme.border}; border-radius: 12px }}
    QFrame#decisions {{ background: {theme.card}; border: 1px solid {theme.muted} }}
    QFrame#notice {{ background: {theme.notice}; border-radius: 5px }}
    QFrame#error {{ background: {theme.error}; border-radius: 5px }}
    QFrame#link {{ border-radius: 4px }}
    QFrame#link:hover, QFrame#link:focus {{ background: {theme.selection} }}
    QFrame#card[isEvidence="true"] {{ border-color: {theme.accent} }}
    QScrollArea#transparent, QScrollArea#transparent > QWidget > QWidget {{ background: transparent }}
    QLabel[variant="green"] {{ color: {theme.green}; font-weight: 600 }}
    QLabel[variant="amber"] {{ color: {theme.amber}; font-weight: 600 }}
    QLabel[variant="red"] {{ color: {theme.red}; font-weight: 600 }}
    QLabel[variant="title"] {{ font-weight: 600 }}
    QLabel[variant="headline"] {{ font-size: 22px; font-weight: 600 }}
    QLabel[variant="busy"] {{ background: #d0{theme.background[1:]}; color: {theme.muted}; font-size: 16px }}
    QLabel[variant="muted"] {{ color: {theme.muted} }}
    QLabel[variant="small"] {{ color: {theme.muted}; font-size: 12px }}
    QPushButton, QComboBox, QLineEdit {{
        background: {theme.card}; border: 1px solid {theme.border}; border-radius: 4px; padding: 3px 7px;
        min-height: 18px }}
    QAbstractSpinBox {{ min-height: 24px }}
    QPushButton {{ padding: 3px 12px }}
    QPushButton:hover, QComboBox:hover, QPushButton:focus, QComboBox:focus, QLineEdit:focus {{
        border-color: {theme.accent} }}
    QPushButton[variant="primary"] {{ background: {theme.accent}; color: {theme.card}; border-color: {theme.accent};
        font-weight: 600 }}
    QPushButton[variant="primary"]:disabled {{
        background: {theme.border}; color: {theme.muted}; border-color: {theme.border} }}
    QPushButton[variant="primary"]:focus {{ border-color: {theme.foreground} }}
    QPushButton[variant="link"] {{ background: none; border-color: transparent; color: {theme.accent}; padding: 1px 4px;
        text-align: left }}
    QPushButton[variant="link"]:hover, QPushButton[variant="link"]:focus {{ background: {theme.selection} }}
    QPushButton[variant="link"]:focus {{ border-color: {theme.accent} }}
    ReportPreview {{ border: 1px solid {theme.border} }}
    ReportPreview:focus {{ border-color: {theme.accent} }}
    QCheckBox:focus, QRadioButton:focus {{ background: {theme.selection} }}
    QPushButton[variant="chip"] {{ background: {theme.warning}; border-radius: 11px; font-weight: 600 }}
    QPushButton::menu-indicator {{ image: none; width: 0 }}
    QComboBox {{ combobox-popup: 0 }}
    QComboBox::drop-down {{ border: none; width: 18px }}
    QComboBox::down-arrow {{ image: url("{down}"); width: 10px; height: 10px }}
    QTabBar::tab {{ padding: 6px 14px; color: {theme.muted}; border: none; border-bottom: 2px solid transparent }}
    QTabBar::tab:hover {{ color: {theme.foreground} }}
    QTabBar::tab:selected {{ color: {theme.foreground}; border-bottom-color: {theme.accent} }}
    QTabBar::tab:focus {{ background: {theme.selection} }}
    QHeaderView {{ background: {theme.card} }}
    QHeaderView::section, QTableCornerButton::section {{
        background: {theme.card}; color: {theme.muted}; border: none; padding: 3px 8px }}
    QHeaderView::section:horizontal {{ border-bottom: 1px solid {theme.border} }}
    QHeaderView::up-arrow, QHeaderView::down-arrow {{
        subcontrol-origin: border; subcontrol-position: top center; width: 8px; height: 7px }}
    QHeaderView::down-arrow {{ image: url("{down}") }}
    QHeaderView::up-arrow {{ image: url("{up}") }}
    QCheckBox::indicator, QTreeWidget::indicator, QListWidget::indicator {{
        width: 12px; height: 12px; border: 1px solid {theme.muted}; border-radius: 3px; background: {theme.card} }}
    QCheckBox::indicator:checked, QTreeWidget::indicator:checked, QListWidget::indicator:checked {{
        image: url("{tick}"); background: {theme.accent}; border-color: {theme.accent} }}
    QRadioButton::indicator {{ width: 12px; height: 12px; border: 1px solid {theme.muted}; border-radius: 7px }}
    QRadioButton::indicator:checked {{ width: 6px; height: 6px; border: 4px solid {theme.accent} }}
    QRadioButton::indicator:focus {{ background: {theme.foreground} }}
    QSlider {{ min-height: 22px }}
    QSlider::groove:horizontal {{ height: 4px; background: {theme.border}; border-radius: 2px }}
    QSlider::handle:horizontal {{ width: 14px; margin: -7px 0; border-radius: 9px; background: {theme.card};
        border: 2px solid {theme.accent} }}
    QSlider::handle:horizontal:focus {{ background: {theme.accent} }}
    QProgressBar {{ border: none; background: {theme.border}; border-radius: 3px; max-height: 6px }}
    QProgressBar::chunk {{ background: {theme.accent}; border-radius: 3px }}
    QScrollBar, QAbstractScrollArea::corner {{ background: transparent; border: none }}
    QScrollBar:vertical {{ width: 10px }}
    QScrollBar:horizontal {{ height: 10px }}
    QScrollBar::handle {{ background: #808993a0; border-radius: 3px; margin: 2px; min-height: 28px; min-width: 28px }}
    QScrollBar::handle:vertical {{ min-width: 0 }}
    QScrollBar::handle:horizontal {{ min-height: 0 }}
    QScrollBar::add-line, QScrollBar::sub-line {{ width: 0; height: 0 }}
    QScrollBar::add-page, QScrollBar::sub-page {{ background: none }}
    QStatusBar::item {{ border: none }}
    QToolTip {{ background: {theme.card}; color: {theme.foreground}; border: 1px solid {theme.border}; padding: 6px }}
    """
