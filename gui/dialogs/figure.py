"""The dialog that exports a chart as a publication figure, with a live preview."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication, QImage, QPixmap, QResizeEvent
from PySide6.QtWidgets import QCheckBox, QDoubleSpinBox, QFormLayout, QLineEdit, QSizePolicy, QWidget

from core.base.i18n import LazyString, _
from core.base.messages import InputError
from core.export.figures.figure import FigureOptions, can_be_square, format_points_table, render_figure
from core.export.figures.sizes import PRESETS, SIZE_LIMITS, FigureSize
from core.export.output_files import write_figure
from core.views.chart import Chart
from core.views.text_fitting import elide_middle
from gui.dialogs.files import ask_save_path
from gui.painting.documents import render_file
from gui.painting.figures import render_figure_image
from gui.state import preferences
from gui.state.session import Session
from gui.widgets.basic import (
    Dialog,
    make_button,
    make_column,
    make_label,
    make_row,
    make_scroll_area,
    make_timer,
    resize_within_screen,
)
from gui.widgets.fields import ValueComboBox, make_text_field


class FigureDialog(Dialog):
    """Configure and export a figure. Stays open after saving, since journals often require several formats."""

    def __init__(self, parent: QWidget, session: Session, charts: Sequence[Chart]) -> None:
        super().__init__(parent, _("Export a figure"))
        self._session, self._analysis, self._is_open = session, session.analysis, True
        self._preview_timer = make_timer(self, 40, self._update_preview)
        self.chart = ValueComboBox(_("Chart"), lambda _chart: self._on_chart_selected())
        self.chart.set_options([(chart, chart.title) for chart in charts], charts[0])
        self.preset = ValueComboBox(_("Preset"), lambda _key: self._on_preset_selected())
        presets = [(key, preset.name) for key, preset in PRESETS.items()]
        self.preset.set_options(presets, preferences.open_settings().value("figure_preset"))
        self.size_fields = {
            "width": self._make_spin_box("width", _("Width"), " mm", decimals=1),
            "height": self._make_spin_box("height", _("Height"), " mm", decimals=1),
            "dpi": self._make_spin_box("dpi", _("Resolution"), " dpi"),
            "text_size": self._make_spin_box("text_size", _("Text size"), " pt"),
        }
        self.title, self.x_label, self.y_label = map(
            self._make_text_input, (_("Title"), _("Horizontal axis"), _("Vertical axis"))
        )
        self.legend_fields: dict[str, QLineEdit] = {}
        self.areas_checkbox = self._make_checkbox(_("Area and its interval in the legend"), checked=True)
        self.marker_checkbox = self._make_checkbox(_("Mark the threshold"), checked=True)
        self.square_checkbox = self._make_checkbox(_("Square plot"), checked=True)
        self.greyscale_checkbox = self._make_checkbox(_("Greyscale, with patterned lines"), checked=False)
        self._form = QFormLayout()
        width, height, *other_fields = self.size_fields.values()
        for combo_box in (self.chart, self.preset):
            self._form.addRow(combo_box.accessibleName(), combo_box)
        self._form.addRow(_("Size"), make_row((width, 1), make_label("×"), (height, 1)))
        for spin_box in other_fields:
            self._form.addRow(spin_box.accessibleName(), spin_box)
        self._form.setRowVisible(self.chart, len(charts) > 1)
        self._form.addRow(
            make_column(
                self.areas_checkbox,
                self.marker_checkbox,
                self.square_checkbox,
                self.greyscale_checkbox,
                spacing=4,
                margins=(0, 6, 0, 6),
            )
        )
        for text_input in (self.title, self.x_label, self.y_label):
            self._form.addRow(text_input.accessibleName(), text_input)
        self._build_layout()
        self._on_chart_selected()
        self._on_preset_selected()

    def _build_layout(self) -> None:
        settings = make_scroll_area(make_column(self._form, None, margins=(0, 0, 8, 0)))
        settings.setFixedWidth(340)
        self.preview = make_label(wrap=True)
        self.preview.setAccessibleName(_("Preview"))
        self.preview.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.preview.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.status = make_label(variant="muted", wrap=True)
        self.file_format = ValueComboBox(_("Format"))
        self._file_types = {".png": "PNG", ".tif": "TIFF", ".svg": "SVG", ".pdf": "PDF", ".csv": _("Points as CSV")}
        self.file_format.set_options(self._file_types.items(), ".png", fit_width=True)
        copy_buttons = (
            make_button(_("Copy as picture"), self._copy_image),
            make_button(_("Copy the points"), self._copy_points),
        )
        save_controls = (
            self.file_format,
            make_button(_("Save…"), self._save, "primary"),
            make_button(_("Close"), self.reject),
        )
        buttons = make_row((self.status, 1), *copy_buttons, *save_controls)
        self.setLayout(
            make_column((make_row(settings, (self.preview, 1)), 1), buttons, spacing=12, margins=(16, 16, 16, 16))
        )
        resize_within_screen(self, 1040, 640)

    def _make_spin_box(self, key: str, name: str, unit: str, decimals: int = 0) -> QDoubleSpinBox:
        field = QDoubleSpinBox(decimals=decimals, suffix=unit)
        field.setRange(*SIZE_LIMITS[key])
        field.setAccessibleName(name)
        field.valueChanged.connect(lambda: self._preview_timer.start())
        return field

    def _make_text_input(self, name: str, text: str = "") -> QLineEdit:
        field = make_text_field(name, _("none"), text)
        field.textChanged.connect(lambda: self._preview_timer.start())
        return field

    def _make_checkbox(self, text: str, checked: bool) -> QCheckBox:
        box = QCheckBox(text)
        box.setChecked(checked)
        box.toggled.connect(lambda: self._preview_timer.start())
        return box

    def _on_chart_selected(self) -> None:
        chart: Chart = self.chart.value
        self.title.setText(chart.title if PRESETS[self.preset.value].has_title else "")
        self.x_label.setText(chart.x.label)
        self.y_label.setText(chart.y.label)
        for field in self.legend_fields.values():
            self._form.removeRow(field)
        self.legend_fields = {series.name: self._make_text_input(series.name, series.name) for series in chart.legend}
        for name, field in self.legend_fields.items():
            self._form.addRow(make_label(elide_middle(name, 16)), field)
        self.areas_checkbox.setVisible(any(series.compute_area for series in chart.legend))
        self.marker_checkbox.setVisible(bool(chart.get_markers(self._analysis.evaluator)))
        self.square_checkbox.setVisible(can_be_square(chart))
        self._preview_timer.start()

    def _on_preset_selected(self) -> None:
        preset = PRESETS[self.preset.value]
        preferences.open_settings().setValue("figure_preset", self.preset.value)
        for key, value in asdict(preset.size).items():
            self.size_fields[key].setValue(value)
        if not self.title.isModified():
            self.title.setText(self.chart.value.title if preset.has_title else "")

    @property
    def options(self) -> FigureOptions:
        return FigureOptions(
            FigureSize(**{key: field.value() for key, field in self.size_fields.items()}),
            title=self.title.text().strip(),
            x_label=self.x_label.text().strip(),
            y_label=self.y_label.text().strip(),
            series_names={name: field.text().strip() for name, field in self.legend_fields.items()},
            show_areas=self.areas_checkbox.isChecked(),
            show_marker=self.marker_checkbox.isChecked(),
            is_square=self.square_checkbox.isChecked(),
            is_greyscale=self.greyscale_checkbox.isChecked(),
        )

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._preview_timer.start()

    def _update_preview(self) -> None:
        chart, evaluator, options = self.chart.value, self._analysis.evaluator, self.options
        ratio = self.devicePixelRatioF()
        max_size = self.preview.size() * ratio

        def show_image(rendered_image: QImage) -> None:
            rendered_image.setDevicePixelRatio(ratio)
            self.preview.setPixmap(QPixmap.fromImage(rendered_image))

        width, height = options.size.pixels
        self._show_status(LazyString("{width} × {height} pixels", width=f"{width:,}", height=f"{height:,}"))
        self._session.jobs.run(
            (self, "preview"),
            lambda _progress: render_figure_image(render_figure(chart, evaluator, options), max_size),
            show_image,
            lambda error: self.preview.setText(str(error.text)),
        )

    def done(self, result: int) -> None:
        self._is_open = False
        super().done(result)

    def _show_status(self, text: LazyString) -> None:
        """Show `text` in the dialog, or in the status bar if the dialog was closed while a file was being written."""
        if self._is_open:
            self.status.setText(str(text))
        else:
            self._session.status_message.emit(text)

    def _show_error(self, error: InputError) -> None:
        if self._is_open:
            self.status.setText(str(error.text))
        else:
            self._session.error_occurred.emit(error.text)

    def _copy_image(self) -> None:
        chart, evaluator, options = self.chart.value, self._analysis.evaluator, self.options

        def on_done(rendered_image: QImage) -> None:
            QGuiApplication.clipboard().setImage(rendered_image)
            self._show_status(LazyString("Copied to the clipboard."))

        self._session.jobs.run(
            (self._session, "copy"),
            lambda _progress: render_figure_image(render_figure(chart, evaluator, options)),
            on_done,
            self._show_error,
        )

    def _copy_points(self) -> None:
        chart, options = self.chart.value, self.options

        def on_done(table: str) -> None:
            QGuiApplication.clipboard().setText(table)
            self._show_status(LazyString("Copied to the clipboard."))

        self._session.jobs.run(
            (self._session, "copy"),
            lambda _progress: format_points_table(chart, options, "\t"),
            on_done,
            self._show_error,
        )

    def _save(self) -> None:
        chart, analysis, options, suffix = self.chart.value, self._analysis, self.options, self.file_format.value
        file_types = {suffix: self._file_types[suffix]} | self._file_types | {".tiff": "TIFF"}
        path = ask_save_path(self, options.title or chart.title, file_types)
        if path is None:
            return

        def on_done(_result: None) -> None:
            self._show_status(LazyString("Saved “{file}”.", file=path.name))
            self._session.exported.emit(path)

        self._session.jobs.run_write(
            str(path), partial(write_figure, analysis, chart, options, path, render_file), on_done, self._show_error
        )
