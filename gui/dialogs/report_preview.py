"""The print preview of a report. Only visible pages are rendered, and never on the GUI thread."""

from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QAbstractScrollArea, QFrame

from core.analysis.pipeline import Analysis
from core.base.concurrency import Progress
from core.base.i18n import LazyString, _, override_locale
from core.base.messages import InputError
from core.export.document import report
from gui.painting.pagination import PAGE_HEIGHT, PAGE_WIDTH, PagedDocument
from gui.state.jobs import JobRunner
from gui.widgets import theme

_PAGE_GAP = 12


class ReportPreview(QAbstractScrollArea):
    def __init__(self, jobs: JobRunner) -> None:
        super().__init__()
        self.setAccessibleName(_("Preview"))
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.setMinimumWidth(320)
        self.verticalScrollBar().setSingleStep(40)
        self.verticalScrollBar().valueChanged.connect(lambda _position: self._render_visible_pages())
        self._jobs = jobs
        self._analysis: Analysis | None = None
        self.paged_document: PagedDocument | None = None
        # The visible pages by index. Each is kept until its replacement is ready.
        self.images: dict[int, QImage] = {}
        self._valid_images: dict[int, QImage] = {}  # The images that match the current layout and width.
        self.message: LazyString = LazyString("Preparing the report")

    def show_report(self, analysis: Analysis) -> None:
        """Paginate the report of `analysis` in the background, then show it."""

        def paginate_report(progress: Progress) -> PagedDocument:
            with override_locale(analysis.config.report.language, analysis.domain):
                return PagedDocument(report.build_report(analysis, progress))

        def on_done(paged_document: PagedDocument) -> None:
            self._analysis, self.paged_document = analysis, paged_document
            self._update_layout()

        self._jobs.run((self, "layout"), paginate_report, on_done, self._show_error)

    def cancel_jobs(self) -> None:
        for name in ("layout", "pages"):
            self._jobs.cancel((self, name))

    def _show_error(self, error: InputError) -> None:
        self._jobs.cancel((self, "pages"))
        self.paged_document, self.images, self.message = None, {}, error.text
        self._update_layout()

    def _get_page_rect(self, index: int) -> QRect:
        width = self.viewport().width() - 2 * _PAGE_GAP
        height = round(width * PAGE_HEIGHT / PAGE_WIDTH)
        return QRect(
            _PAGE_GAP, _PAGE_GAP + index * (height + _PAGE_GAP) - self.verticalScrollBar().value(), width, height
        )

    @property
    def _page_count(self) -> int:
        return len(self.paged_document.pages) if self.paged_document else 0

    def _get_visible_pages(self) -> list[int]:
        return [
            index for index in range(self._page_count) if self._get_page_rect(index).intersects(self.viewport().rect())
        ]

    def _update_layout(self) -> None:
        page_count, scroll_bar = self._page_count, self.verticalScrollBar()
        self._valid_images = {}
        scroll_bar.setPageStep(self.viewport().height())
        scroll_bar.setMaximum(
            max(0, page_count * (self._get_page_rect(0).height() + _PAGE_GAP) + _PAGE_GAP - self.viewport().height())
        )
        self._render_visible_pages()

    def _render_visible_pages(self) -> None:
        self.viewport().update()
        paged_document, analysis, visible_pages = self.paged_document, self._analysis, self._get_visible_pages()
        if paged_document is None or analysis is None:
            return
        cached_images, width = (
            self._valid_images,
            round(self._get_page_rect(0).width() * max(2, self.devicePixelRatio())),
        )

        def render_pages(_progress: Progress) -> dict[int, QImage]:
            with override_locale(analysis.config.report.language, analysis.domain):
                return {
                    index: cached_images[index]
                    if index in cached_images
                    else paged_document.render_page_image(index, width)
                    for index in visible_pages
                }

        def on_done(images: dict[int, QImage]) -> None:
            self.images = self._valid_images = images
            self.viewport().update()

        self._jobs.run((self, "pages"), render_pages, on_done, self._show_error)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._update_layout()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self.viewport()) as painter:
            painter.fillRect(event.rect(), QColor(theme.get_current().border))
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            if self.paged_document is None:
                flags = Qt.AlignmentFlag.AlignCenter.value | Qt.TextFlag.TextWordWrap.value
                painter.drawText(self.viewport().rect(), flags, str(self.message))
            for index in self._get_visible_pages():
                painter.fillRect(self._get_page_rect(index), Qt.GlobalColor.white)
                if index in self.images:
                    painter.drawImage(self._get_page_rect(index), self.images[index])
