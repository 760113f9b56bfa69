"""The report options dialog, with a live preview."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from PySide6.QtWidgets import QCheckBox, QFormLayout, QGridLayout, QLineEdit, QPlainTextEdit, QWidget

from core.base.i18n import LANGUAGES, LazyString, _, get_language
from core.export.document.outlines import OUTLINES, SHORT_OUTLINE, Outline, select_default_outline
from core.settings.analysis_config import ReportOptions
from gui.dialogs.exports import export_report
from gui.dialogs.files import ask_open_path
from gui.dialogs.report_additions import ReportAdditions
from gui.dialogs.report_preview import ReportPreview
from gui.state.session import Session
from gui.widgets.basic import (
    Dialog,
    ElidedLabel,
    make_button,
    make_column,
    make_label,
    make_row,
    make_scroll_area,
    make_timer,
    resize_within_screen,
)
from gui.widgets.fields import ValueComboBox

_PREVIEW_DELAY_MS = 300  # Time from the last edit to the preview update.
_FORMAT_NAMES = {
    ".pdf": LazyString("PDF"),
    ".docx": LazyString("Word"),
    ".html": LazyString("Web page"),
    ".xlsx": LazyString("Excel workbook"),
}
# How each format differs from the paginated preview.
_FORMAT_NOTES = {
    ".docx": LazyString("Word has the same content, and breaks its own pages."),
    ".html": LazyString("A web page has the same content, on one long page."),
    ".xlsx": LazyString("A workbook has a sheet for each section, with all tables and charts of every model."),
}
# Keyed by the field names of `ReportOptions`.
_METADATA_FIELDS = {
    "model_name": LazyString("Model"),
    "model_version": LazyString("Model version"),
    "outcome_definition": LazyString("Definition of the outcome"),
    "author": LazyString("Prepared by"),
}
_SIGNER_FIELDS = {"reviewer": LazyString("Reviewed by"), "approver": LazyString("Approved by")}


def _make_text_area(text: str, height: int) -> QPlainTextEdit:
    field = QPlainTextEdit(text, tabChangesFocus=True)
    field.setFixedHeight(height)
    return field


class ReportDialog(Dialog):
    def __init__(self, parent: QWidget, session: Session) -> None:
        super().__init__(parent, _("Report"))
        self._session, self._saved_options = session, session.analysis.config.report
        self._default_outline = select_default_outline(session.evaluator)
        session.dataset_closing.connect(self.reject)
        self._preview_timer = make_timer(self, _PREVIEW_DELAY_MS, self._update_preview)
        self.preview, self._format_note = ReportPreview(session.jobs), ElidedLabel(variant="muted")
        self._create_selectors(self._saved_options)
        self._create_text_inputs(self._saved_options)
        self.additions = ReportAdditions(session, self._on_edited)
        self._form_layout = self._build_form(self._create_section_checkboxes(self._saved_options))
        self._initial_options = self._get_options()
        self.save_button = make_button(_("Save…"), self._save, "primary")
        self.save_button.setDefault(True)
        settings = make_scroll_area(make_column(self._form_layout, None, margins=(0, 0, 10, 0)))
        settings.setFixedWidth(460)
        buttons = make_row((self._format_note, 1), make_button(_("Close"), self.reject), self.save_button)
        self.setLayout(
            make_column((make_row(settings, (self.preview, 1)), 1), buttons, spacing=12, margins=(16, 16, 16, 12))
        )
        resize_within_screen(self, 1160, 700)
        self._update_visibility()
        self._update_preview()

    def _create_selectors(self, options: ReportOptions) -> None:
        self.outline = ValueComboBox(_("Outline"), self._on_outline_selected)
        outlines = [(outline, outline.name) for outline in OUTLINES.values()]
        self.outline.set_options(outlines, OUTLINES[options.outline or self._default_outline.key])
        self.file_format = ValueComboBox(_("Format"), lambda _suffix: self._update_visibility())
        self.file_format.set_options(_FORMAT_NAMES.items(), ".docx" if options.template else ".pdf")
        self.language = ValueComboBox(_("Language"), self._on_edited)
        self.language.set_options(LANGUAGES.items(), options.language or get_language())
        self._template, self._template_name = options.template, ElidedLabel()
        self._remove_template_button = make_button(_("Remove"), lambda: self._set_template(""), "link")
        self._template_row = make_row(
            (self._template_name, 1), self._remove_template_button, make_button(_("Choose…"), self._browse_template)
        )

    def _create_text_inputs(self, options: ReportOptions) -> None:
        self.title = QLineEdit(options.title)
        self.text_inputs = {name: QLineEdit(getattr(options, name)) for name in _METADATA_FIELDS | _SIGNER_FIELDS}
        self.text_inputs["model_name"].setPlaceholderText(self._session.evaluator.model)
        if self._session.analysis.domain == "lending":
            self.text_inputs["outcome_definition"].setPlaceholderText(_("Such as: 90 days past due within 12 months"))
        self.opinion, self.notes = _make_text_area(options.opinion, 76), _make_text_area(options.notes, 56)
        self._previous_opinion_button = make_button(
            _("Start from the opinion on the earlier data"),
            lambda: self.opinion.setPlainText(options.earlier_opinion),
            "link",
        )
        self._previous_opinion_row = make_row(self._previous_opinion_button, None)
        for text_input in (self.title, *self.text_inputs.values()):
            text_input.textChanged.connect(self._on_edited)
        for field in (self.opinion, self.notes):
            field.textChanged.connect(self._on_edited)

    def _create_section_checkboxes(self, options: ReportOptions) -> QGridLayout:
        self.sections = {
            page.key: QCheckBox(str(page.title)) for page in SHORT_OUTLINE.list_pages(self._session.evaluator)
        }
        self.appendices = QCheckBox(_("Appendices"))
        self.appendices.setChecked(self.outline.value.has_appendices(options))
        self.appendices.setToolTip(_("Further detail, and the tables and charts of the other models."))
        checkbox_grid = QGridLayout()
        for index, checkbox in enumerate([*self.sections.values(), self.appendices]):
            checkbox_grid.addWidget(checkbox, *divmod(index, 3))
            checkbox.toggled.connect(self._on_edited)
        for key, checkbox in self.sections.items():
            checkbox.setChecked(key not in options.omitted)
        return checkbox_grid

    def _build_form(self, checkbox_grid: QGridLayout) -> QFormLayout:
        form = QFormLayout()
        form.addRow(_("Outline"), self.outline)
        form.addRow(_("Format"), self.file_format)
        form.addRow(_("Template"), self._template_row)
        form.addRow(_("Language"), self.language)
        form.addRow(_("Title"), self.title)
        for name, text in (_METADATA_FIELDS | _SIGNER_FIELDS).items():
            form.addRow(str(text), self.text_inputs[name])
        form.addRow(_("Opinion"), self.opinion)
        form.addRow("", self._previous_opinion_row)
        form.addRow(_("Notes"), self.notes)
        sections_note = make_label(_("The summary and the audit record are always included."), "small", wrap=True)
        form.addRow(_("Sections"), make_column(checkbox_grid, sections_note, spacing=4))
        form.addRow(_("Segment columns"), self.additions.segment_button)
        form.addRow(_("Added cards"), self.additions.card_button)
        return form

    def _get_options(self) -> ReportOptions:
        """Return the entered options. Defaults are stored as None, so that other data gets its own outline."""
        outline: Outline = self.outline.value
        has_appendices = self.appendices.isChecked()
        # An omitted section that does not apply to this data stays omitted.
        omitted = [key for key in self._saved_options.omitted if key not in self.sections]
        omitted += (key for key, checkbox in self.sections.items() if not checkbox.isChecked())
        options = replace(
            self._saved_options,
            title=self.title.text().strip(),
            notes=self.notes.toPlainText(),
            opinion=self.opinion.toPlainText(),
            omitted=tuple(omitted),
            language=self.language.value,
            outline=None if outline is self._default_outline else outline.key,
            appendices=None if has_appendices == outline.is_formal else has_appendices,
            template=self._template,
            segment_columns=self.additions.segment_columns,
            cards=self.additions.cards,
        )
        text_values: dict[str, Any] = {name: field.text().strip() for name, field in self.text_inputs.items()}
        return replace(options, **text_values)

    def _update_visibility(self) -> None:
        """Show the fields that the outline uses, and any other non-empty field, since it will be printed."""
        outline, suffix, form_layout = self.outline.value, self.file_format.value, self._form_layout
        self.title.setPlaceholderText(str(outline.title))
        for name, field in self.text_inputs.items():
            is_in_outline = outline.is_signed if name in _SIGNER_FIELDS else outline.is_formal
            form_layout.setRowVisible(field, is_in_outline or bool(field.text()))
        for page in outline.list_pages(self._session.evaluator):
            self.sections[page.key].setText(str(outline.section_titles.get(page.key, page.title)))
        has_opinion = bool(self.opinion.toPlainText())
        form_layout.setRowVisible(self.opinion, outline.is_formal or has_opinion)
        can_reuse_opinion = outline.is_formal and bool(self._saved_options.earlier_opinion) and not has_opinion
        form_layout.setRowVisible(self._previous_opinion_row, can_reuse_opinion)
        form_layout.setRowVisible(self._template_row, suffix == ".docx")
        self._template_name.setText(Path(self._template).name or _("None"))
        self._remove_template_button.setVisible(suffix == ".docx" and bool(self._template))
        form_layout.setRowVisible(self.additions.segment_button, self.additions.has_segment_columns)
        form_layout.setRowVisible(self.additions.card_button, bool(self._saved_options.cards))
        self.appendices.setEnabled(suffix != ".xlsx")
        self._format_note.setText(str(_FORMAT_NOTES.get(suffix, "")))

    def _on_outline_selected(self, outline: Outline) -> None:
        self.appendices.setChecked(outline.is_formal)
        self._update_visibility()
        self._on_edited()

    def _browse_template(self) -> None:
        if path := ask_open_path(self, _("A Word file with your styles, header and footer"), "*.docx"):
            self._set_template(path)

    def _set_template(self, path: str) -> None:
        self._template = path
        self._update_visibility()

    def _on_edited(self, *_change: object) -> None:
        if self.opinion.toPlainText() and self._previous_opinion_button.isVisible():
            self._form_layout.setRowVisible(self._previous_opinion_row, False)
        self._preview_timer.start()

    def _update_preview(self) -> None:
        self._preview_timer.stop()
        analysis = self._session.analysis
        self.preview.show_report(replace(analysis, config=replace(analysis.config, report=self._get_options())))

    def _save(self) -> None:
        self._session.set_report_options(self._get_options())
        if export_report(self, self._session, {self.file_format.value: str(_FORMAT_NAMES[self.file_format.value])}):
            self.accept()

    def done(self, result: int) -> None:
        """Store edited options in the analysis, however the dialog is closed."""
        self._preview_timer.stop()
        self.preview.cancel_jobs()
        self.additions.cancel_jobs()
        if self._get_options() != self._initial_options:
            self._session.set_report_options(self._get_options())
        super().done(result)
