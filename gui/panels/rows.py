"""The Rows tab, which lists the data rows behind a metric or a matrix cell."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial

from core.analysis.evaluator import Evaluator
from core.analysis.performance.row_listing import ListingFilter, get_added_headings
from core.base.i18n import _
from core.export.rows.file_rows import CellCache, FileRows
from core.export.rows.listing import RowListing, SortSpec
from gui.dialogs.exports import export_rows
from gui.panels.cards import connect_copy_limit_error
from gui.panels.view import LazyView
from gui.state.session import Session
from gui.widgets import theme
from gui.widgets.basic import ElidedLabel, make_button, make_column, make_frame, make_row, make_timer
from gui.widgets.fields import ValueComboBox
from gui.widgets.grid import Grid
from gui.widgets.grid_content import EMPTY_CONTENT, GridContent, StyledCell

_PAGE_SIZE = 64


def _build_grid_content(listing: RowListing) -> GridContent:
    muted = theme.get_current().muted

    @lru_cache(32)
    def get_page(number: int) -> list[tuple[str, ...]]:
        return listing.get_rows(number * _PAGE_SIZE, (number + 1) * _PAGE_SIZE)

    def get_cell(index: int, column: int) -> StyledCell:
        return StyledCell(
            get_page(index // _PAGE_SIZE)[index % _PAGE_SIZE][column], foreground=None if column else muted
        )

    return GridContent(
        len(listing.row_indices),
        listing.headings,
        listing.numeric_flags,
        get_cell,
        has_rows_loaded=listing.has_cached_rows,
    )


class RowsView(LazyView):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._file_rows: FileRows | None = None
        self.listing: RowListing | None = None
        self._displayed_filter = session.row_filter
        self.filter = ValueComboBox(_("Which rows"), session.follow_link)
        self._count_label = ElidedLabel(variant="muted")
        self.grid = Grid(_("Rows##tab"))
        connect_copy_limit_error(session, self.grid)
        self.grid.enable_sorting(lambda: self._rebuild_listing(foreground=True))
        self._listing_timer = make_timer(self, 60, self._rebuild_listing)
        # Debounced, so that rows passed while dragging the scroll bar are not read.
        self._scroll_timer = make_timer(self, 100, self._load_visible_cells)
        self.grid.verticalScrollBar().valueChanged.connect(lambda: self._scroll_timer.start())
        self._are_columns_fitted = False
        self.export_button = make_button(
            _("Export these rows…"), lambda: export_rows(self, session, self._make_listing_builder())
        )
        self.export_button.setEnabled(False)
        export_all_button = make_button(_("Export every row with its decision…"), lambda: export_rows(self, session))
        self.retry_button = make_button(_("Read the rows"), self._retry_loading, "link")
        card = make_frame("card", make_column(self.grid, margins=(8, 6, 8, 6)))
        self.setLayout(
            make_column(
                make_row(self.filter, self.retry_button, (self._count_label, 1), self.export_button, export_all_button),
                (card, 1),
            )
        )
        self.retry_button.hide()
        session.jobs.progress_changed.connect(self._update_retry_button)
        session.jobs.finished.connect(self._update_retry_button)
        session.display_changed.connect(self._on_display_changed)

    @property
    def _sorting(self) -> SortSpec | None:
        """The sort order as a column index of the next listing, whose zone column depends on the strategy."""
        current_headings = self.grid.content.headings
        sorting = self.grid.get_sort_order(len(current_headings))
        if sorting is None or self._file_rows is None:
            return None
        column, descending = sorting
        next_headings = [*get_added_headings(self.session.evaluator, self._file_rows.names), *self._file_rows.names]
        if next_headings == current_headings:
            return sorting
        return (
            (next_headings.index(current_headings[column]), descending)
            if current_headings[column] in next_headings
            else None
        )

    def _on_display_changed(self) -> None:
        if self.session.row_filter != self._displayed_filter:
            self.invalidate()

    def make_builder(self) -> Callable[[Evaluator], None]:
        return lambda _evaluator: None

    def show_content(self, content: None) -> None:
        evaluator = self.session.evaluator
        self._displayed_filter = self.session.row_filter
        filters = []
        if evaluator.has_outcomes:
            filters = [ListingFilter("errors"), ListingFilter("all")]
            if len(evaluator.dataset.classes) == 2:
                filters += [ListingFilter("cell", actual, predicted) for actual in (0, 1) for predicted in (0, 1)]
        if self._displayed_filter not in filters:
            filters.append(self._displayed_filter)
        self.filter.set_options(
            [(row_filter, row_filter.describe(evaluator)) for row_filter in filters],
            self._displayed_filter,
            fit_width=True,
        )
        if self._file_rows is None:
            self._read_file()

    def release_data(self) -> None:
        for name in ("read", "list"):
            self.session.jobs.cancel((self, name))
        self._file_rows = self.listing = None
        self._are_columns_fitted = False
        self.export_button.setEnabled(False)
        self.grid.set_sort_indicator(None)
        self.grid.set_content(EMPTY_CONTENT)
        self._count_label.setText("")

    def _read_file(self) -> None:
        load_result = self.session.analysis.load_result
        self.session.jobs.run(
            (self, "read"), lambda progress: FileRows(load_result, progress), self._on_file_read, foreground=True
        )

    @property
    def _visible_row_range(self) -> tuple[int, int]:
        top = self.grid.verticalScrollBar().value()
        # Two pages, so that the rows are loaded even if the window is made taller.
        return top, top + 2 * _PAGE_SIZE

    @property
    def _has_unloaded_cells(self) -> bool:
        return self.listing is not None and not self.listing.has_cached_rows(*self._visible_row_range)

    def _load_visible_cells(self) -> None:
        if self.listing and self._has_unloaded_cells and not self.session.jobs.is_running((self, "read")):
            work = partial(self.listing.read_window, self._visible_row_range[0])
            self.session.jobs.run((self, "read"), work, self._on_cells_loaded, foreground=True)

    def _on_cells_loaded(self, cells: CellCache) -> None:
        assert self.listing is not None
        self._show_listing(replace(self.listing, cells=cells))

    def _retry_loading(self) -> None:
        if self._file_rows is None:
            self._read_file()
        self._load_visible_cells()

    def _update_retry_button(self) -> None:
        is_incomplete = self._file_rows is None or self._has_unloaded_cells
        self.retry_button.setVisible(is_incomplete and not self.session.jobs.is_running((self, "read")))

    def _on_file_read(self, file_rows: FileRows) -> None:
        self._file_rows = file_rows
        self.retry_button.hide()
        self.export_button.setEnabled(True)
        self._rebuild_listing()

    def update_threshold(self) -> None:
        if not self._listing_timer.isActive():
            self._listing_timer.start()

    def _make_listing_builder(self) -> Callable[..., RowListing]:
        """Return a function that builds the listing for the current evaluator, row filter and sort order."""
        assert self._file_rows is not None
        return partial(
            RowListing.build, self._file_rows, self.session.evaluator, self.session.row_filter, self._sorting
        )

    def _rebuild_listing(self, foreground: bool = False) -> None:
        if self._file_rows:
            self.session.jobs.run(
                (self, "list"), self._make_listing_builder(), self._on_listing_built, foreground=foreground
            )

    def _on_listing_built(self, listing: RowListing) -> None:
        # Most cells loaded for the previous listing are needed by this one too.
        if self.listing:
            listing = replace(listing, cells=self.listing.cells)
        sorting = self._sorting
        if listing.headings != self.grid.content.headings:
            self._are_columns_fitted = False
        self._show_listing(listing)
        self.grid.set_sort_indicator(sorting)

    def _show_listing(self, listing: RowListing) -> None:
        self.listing = listing
        scroll_position = self.grid.verticalScrollBar().value()
        self.grid.set_content(_build_grid_content(listing))
        if not self._are_columns_fitted:
            self.grid.fit_columns([90] * len(listing.headings))
            self._are_columns_fitted = len(listing.row_indices) > 0 and listing.has_cached_rows(0, 1)
        self.grid.verticalScrollBar().setValue(scroll_position)
        self._load_visible_cells()
        self._update_retry_button()
        row_count_text = f"{len(listing.row_indices):,}"
        self.export_button.setText(_("Export these rows ({n})…", n=row_count_text))
        if self._sorting or not listing.evaluator.has_outcomes:
            self._count_label.setText(_("Rows: {n}", n=row_count_text))
        else:
            self._count_label.setText(_("Rows: {n}, worst first", n=row_count_text))
