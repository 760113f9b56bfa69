"""Widget and layout factories. Labels are plain text, so a column name is never interpreted as markup."""

from collections.abc import Callable, Iterable
from html import escape

from PySide6.QtCore import QMargins, QObject, QPoint, QSize, Qt, QTimer, Signal
from PySide6.QtGui import QAction, QKeyEvent, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QBoxLayout,
    QDialog,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QMenu,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)


def format_tooltip(text: str) -> str:
    """Return `text` as escaped rich text, since Qt would otherwise guess whether a tooltip is markup."""
    return f"<qt>{escape(text)}</qt>"


def escape_ampersands(text: str) -> str:
    """Escape `text` for a button or a menu, where & marks a mnemonic."""
    return text.replace("&", "&&")


class _WrappingLabel(QLabel):
    """A label that can wrap within a Chinese list of quoted names.

    Unicode allows no line break before a quotation mark, so a zero-width space is inserted.
    """

    def setText(self, text: str) -> None:
        super().setText(text.replace("、“", "、\u200b“"))

    def text(self) -> str:
        return super().text().replace("、\u200b“", "、“")


def make_label(text: str = "", variant: str = "", wrap: bool = False) -> QLabel:
    """Return a plain-text label. `variant` selects its style sheet rule."""
    widget = _WrappingLabel(wordWrap=True) if wrap else QLabel()
    widget.setTextFormat(Qt.TextFormat.PlainText)
    widget.setText(text)
    widget.setProperty("variant", variant)
    return widget


def make_frame(name: str, layout: QLayout) -> QFrame:
    """Return a frame around `layout`. The object name `name` selects its style sheet rule."""
    widget = QFrame()
    widget.setObjectName(name)
    widget.setLayout(layout)
    return widget


def make_timer(parent: QObject, interval_ms: int, callback: Callable[[], object]) -> QTimer:
    """Return a single-shot timer that calls `callback`. It is not started."""
    timer = QTimer(parent, singleShot=True, interval=interval_ms)
    timer.timeout.connect(callback)
    return timer


def add_checkable_action(menu: QMenu, text: str, callback: Callable[[], object], is_checked: bool) -> QAction:
    action = menu.addAction(text)
    action.triggered.connect(lambda: callback())
    action.setCheckable(True)
    action.setChecked(is_checked)
    return action


class ElidedLabel(QLabel):
    """A one-line label that is elided to fit. Changing its text does not trigger a relayout."""

    def __init__(self, text: str = "", variant: str = "") -> None:
        super().__init__()
        self.setProperty("variant", variant)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.setText(text)

    def setText(self, text: str) -> None:
        self._text = text
        self.setToolTip(format_tooltip(text))
        self.setAccessibleName(text)
        self.update()

    def text(self) -> str:
        return self._text

    def minimumSizeHint(self) -> QSize:
        return QSize(20, self.fontMetrics().height())

    def paintEvent(self, event: QPaintEvent) -> None:
        # A title is often a file name, whose end is the most informative part.
        mode = Qt.TextElideMode.ElideMiddle if self.font().bold() else Qt.TextElideMode.ElideRight
        with QPainter(self) as painter:
            area = self.contentsRect()
            painter.drawText(area, self.alignment(), self.fontMetrics().elidedText(self._text, mode, area.width()))


def make_button(text: str, on_click: Callable[[], object] | None = None, variant: str = "") -> QPushButton:
    widget = QPushButton(escape_ampersands(text), autoDefault=False)
    widget.setProperty("variant", variant)
    if variant == "link":
        widget.setCursor(Qt.CursorShape.PointingHandCursor)
    if on_click:
        widget.clicked.connect(lambda: on_click())
    return widget


class Dialog(QDialog):
    """A dialog that is deleted on close, which releases the data that it refers to."""

    def __init__(self, parent: QWidget, title: str) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)


type LayoutItem = QWidget | QLayout | tuple[QWidget | QLayout, int] | None
type Margins = tuple[int, int, int, int]


def _populate_layout(layout: QBoxLayout, items: Iterable[LayoutItem], spacing: int, margins: Margins) -> None:
    """Add `items` to `layout`. An (item, stretch) pair sets a stretch factor, and None adds a spacer."""
    layout.setSpacing(spacing)
    layout.setContentsMargins(*margins)
    for entry in items:
        item, stretch = entry if isinstance(entry, tuple) else (entry, 0)
        if item is None:
            layout.addStretch(1)
        elif isinstance(item, QLayout):
            layout.addLayout(item, stretch)
        else:
            layout.addWidget(item, stretch)


def make_row(*items: LayoutItem, spacing: int = 8, margins: Margins = (0, 0, 0, 0)) -> QHBoxLayout:
    """Return a horizontal layout of `items`: widgets, layouts, (item, stretch) pairs, or None for a spacer."""
    layout = QHBoxLayout()
    _populate_layout(layout, items, spacing, margins)
    return layout


def make_column(*items: LayoutItem, spacing: int = 8, margins: Margins = (0, 0, 0, 0)) -> QVBoxLayout:
    """Return a vertical layout of `items`: widgets, layouts, (item, stretch) pairs, or None for a spacer."""
    layout = QVBoxLayout()
    _populate_layout(layout, items, spacing, margins)
    return layout


def resize_within_screen(window: QWidget, width: int, height: int) -> None:
    title_bar = QMargins(0, 32, 0, 0)
    window.resize(window.screen().availableSize().shrunkBy(title_bar).boundedTo(QSize(width, height)))


def make_scroll_area(content: QLayout, parent: QWidget | None = None) -> QScrollArea:
    """Return a frameless area that scrolls only if `content` does not fit."""
    area, inner = QScrollArea(parent, widgetResizable=True), QWidget()
    # Parented top-down, because each new ancestor makes Qt restyle all the content.
    area.setWidget(inner)
    inner.setLayout(content)
    area.setFrameShape(QFrame.Shape.NoFrame)
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    return area


def clear_layout(layout: QLayout) -> None:
    while item := layout.takeAt(0):
        if widget := item.widget():
            widget.hide()
            widget.deleteLater()
        elif inner := item.layout():
            clear_layout(inner)


class LinkFrame(QFrame):
    """A frame whose whole area is a link. A click, Enter or Space emits `activated`."""

    activated = Signal()

    def __init__(self, accessible_name: str) -> None:
        super().__init__()
        self.setObjectName("link")
        self.setAccessibleName(accessible_name)
        self.setAttribute(Qt.WidgetAttribute.WA_Hover)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        event.accept()  # Otherwise the release would go to the parent.

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton and self.rect().contains(event.position().toPoint()):
            self.activated.emit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Space):
            self.activated.emit()
        else:
            super().keyPressEvent(event)


def show_popup_at(popup: QWidget, position: QPoint) -> None:
    """Show `popup` at the global `position`, raised if it would pass the screen's lower edge, and focus it."""
    area = popup.screen().availableGeometry()
    popup.move(position.x(), max(min(position.y(), area.bottom() - popup.height()), area.top()))
    popup.show()
    popup.focusNextChild()
