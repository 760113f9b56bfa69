"""The window that monitors a directory of saved analyses, and shows their models by periods."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QGridLayout, QLineEdit, QProgressBar, QWidget

from core.analysis.portfolio.results import Failure, PeriodStatus, Portfolio
from core.analysis.portfolio.runner import run_portfolio
from core.base.concurrency import Progress
from core.base.i18n import LazyString, _
from core.base.messages import InputError
from core.export import style
from core.export.portfolio_report import write_portfolio_report
from core.settings.evaluation_config import AlertLevel
from core.views.findings.formatter import format_finding
from core.views.stability import portfolio_tables as tables
from gui.dialogs.files import ask_directory, ask_save_path
from gui.painting.documents import render_file
from gui.state import preferences
from gui.state.session import Session
from gui.widgets.basic import (
    Dialog,
    ElidedLabel,
    format_tooltip,
    make_button,
    make_column,
    make_label,
    make_row,
    resize_within_screen,
)
from gui.widgets.grid import Grid
from gui.widgets.grid_content import EMPTY_CONTENT, GridContent, StyledCell

_JOB_NAME = "portfolio"
_ANALYSES_KEY, _DATA_KEY = "portfolio_analyses", "portfolio_data"


def _build_status_cell(entry: PeriodStatus | None) -> StyledCell:
    if entry is None:
        return StyledCell("")
    level = AlertLevel.UNKNOWN if isinstance(entry.status, Failure) else entry.status
    foreground, background = style.get_status_colours(level)
    is_urgent = level.is_alarm or isinstance(entry.status, Failure)
    return StyledCell(tables.format_status(entry.status), background, foreground, bold=is_urgent)


class PortfolioWindow(Dialog):
    def __init__(self, parent: QWidget, session: Session, open_model: Callable[[Path, Path | None], None]) -> None:
        """`open_model` receives a saved analysis, and the data file of the period that was clicked if there is one."""
        super().__init__(parent, _("Portfolio monitoring"))
        self._session, self._open_model = session, open_model
        self._portfolio: Portfolio | None = None
        self._periods: list[str] = []
        self._job_name: str | None = None  # That of the running job.
        form = QGridLayout()
        self.analyses_field = self._add_directory_field(form, _("Folder of saved analyses"), _ANALYSES_KEY)
        self.data_field = self._add_directory_field(form, _("Folder of new files"), _DATA_KEY)
        self.run_button = make_button(_("Add to the histories"), self._start_run, "primary")
        self.export_button = make_button(_("Export a report…"), self._export_report)
        self.cancel_button = make_button(_("Cancel"), self._cancel_job, "link")
        self.progress_bar = QProgressBar(textVisible=False)
        self.progress_bar.setFixedWidth(180)
        self.status_label = ElidedLabel(variant="muted")
        self.verdict_label = make_label(variant="title", wrap=True)
        self.notes_label = make_label(
            _("A file belongs to the analysis whose own data file has the same name, apart from its date."),
            "muted",
            wrap=True,
        )
        self.grid = Grid(_("Status of every model"))
        self.grid.cell_activated.connect(self._on_cell_activated)
        actions = make_row(
            self.run_button, self.progress_bar, self.cancel_button, (self.status_label, 1), self.export_button
        )
        self.setLayout(
            make_column(form, actions, self.verdict_label, (self.grid, 1), self.notes_label, margins=(12, 10, 12, 10))
        )
        session.jobs.progress_changed.connect(self._show_progress)
        session.jobs.aborted.connect(self._on_aborted)
        self._set_job(None)
        resize_within_screen(self, 1200, 600)

    def _add_directory_field(self, form: QGridLayout, label: str, key: str) -> QLineEdit:
        field, row = QLineEdit(str(preferences.open_settings().value(key, ""))), form.rowCount()
        field.setAccessibleName(label)

        def browse_directory() -> None:
            field.setText(ask_directory(self, label, field.text()) or field.text())

        for column, widget in enumerate((make_label(label), field, make_button(_("Choose…"), browse_directory))):
            form.addWidget(widget, row, column)
        return field

    def _set_job(self, name: str | None, status: str = "") -> None:
        self._job_name = name
        self.progress_bar.setVisible(name is not None)
        self.cancel_button.setVisible(name is not None)
        self.run_button.setEnabled(name is None)
        self.export_button.setEnabled(name is None and self._portfolio is not None)
        self.status_label.setText(status)

    def _start_job[T](self, name: str, work: Callable[[Progress], T], on_done: Callable[[T], None]) -> None:
        self._set_job(name)
        self._session.jobs.run_write(name, work, on_done, self._show_error)

    def _show_progress(self, stage: LazyString, fraction: float | None) -> None:
        if self._job_name:
            self.status_label.setText(str(stage))
            self.progress_bar.setValue(round(100 * (fraction or 0)))

    def _show_error(self, error: InputError) -> None:
        self._set_job(None)
        self.verdict_label.setText(str(error.text))

    def _cancel_job(self) -> None:
        if self._job_name:
            self._session.jobs.cancel((self._session.jobs, self._job_name))
        self._on_aborted()

    def _on_aborted(self) -> None:
        if self._job_name and not self._session.jobs.is_running((self._session.jobs, self._job_name)):
            self._set_job(None, _("Cancelled. Finished months stay in the histories."))

    def done(self, result: int) -> None:
        self._cancel_job()
        super().done(result)

    def _start_run(self) -> None:
        directories = {_ANALYSES_KEY: self.analyses_field.text().strip(), _DATA_KEY: self.data_field.text().strip()}
        if not all(directories.values()):
            self.verdict_label.setText(_("Choose both folders."))
            return
        for key, directory in directories.items():
            preferences.open_settings().setValue(key, directory)
        self._portfolio = None
        self.grid.set_content(EMPTY_CONTENT)
        self.verdict_label.clear()
        work = partial(run_portfolio, Path(directories[_ANALYSES_KEY]), Path(directories[_DATA_KEY]), format_finding)
        self._start_job(_JOB_NAME, work, self._show_portfolio)

    def _get_entry(self, row: int, column: int) -> PeriodStatus | None:
        """Return the period of a cell, which outside the period columns is the model's current status."""
        assert self._portfolio is not None
        model = self._portfolio.models[row]
        if 1 <= column <= len(self._periods):
            return model.periods.get(self._periods[column - 1])
        return model.current

    def _show_portfolio(self, portfolio: Portfolio) -> None:
        self._portfolio, self._periods = portfolio, tables.list_portfolio_periods(portfolio)
        self._set_job(None, tables.format_portfolio_counts(portfolio))
        self.verdict_label.setText(tables.format_portfolio_verdict(portfolio))
        self.notes_label.setText("\n".join([_("Click a model to open it."), *tables.list_portfolio_notes(portfolio)]))
        cells, tooltips = [], []
        for row, model in enumerate(portfolio.models):
            entries = [self._get_entry(row, column) for column in range(len(self._periods) + 2)]
            cells.append(
                [
                    StyledCell(tables.format_model_name(portfolio, model)),
                    *map(_build_status_cell, entries[1:-1]),
                    StyledCell(tables.format_period_text(model.current)),
                ]
            )
            texts = [tables.format_period_text(entry) if entry else "" for entry in entries]
            tooltips.append([text and format_tooltip(text) for text in texts])
        headings = [_("Model"), *self._periods, _("Worst finding")]
        self.grid.set_content(
            GridContent(
                len(cells),
                headings,
                [False] * len(headings),
                lambda row, column: cells[row][column],
                lambda row, column: tooltips[row][column],
            )
        )
        self.grid.fit_columns()

    def _on_cell_activated(self, row: int, column: int) -> None:
        if self._portfolio and (entry := self._get_entry(row, column)):
            self._open_model(self._portfolio.models[row].analysis_path, entry.data_path)
            # This window would cover the model. The File menu shows it again, with its results.
            self.hide()

    def _export_report(self) -> None:
        portfolio = self._portfolio
        assert portfolio is not None
        file_types = {".pdf": "PDF", ".docx": "Word", ".xlsx": _("Excel workbook"), ".html": "HTML", ".png": "PNG"}
        if (path := ask_save_path(self, _("Portfolio monitoring"), file_types)) is None:
            return

        def on_done(_result: None) -> None:
            self._set_job(None, tables.format_portfolio_counts(portfolio))
            self._session.report_saved(path)
            self._session.exported.emit(path)

        self._start_job(str(path), partial(write_portfolio_report, portfolio, path, render_file), on_done)
