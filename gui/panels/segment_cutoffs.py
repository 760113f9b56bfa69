"""The fields that set the active model's cutoffs for single segments."""

from collections.abc import Iterable
from functools import partial

from PySide6.QtWidgets import QWidget

from core.analysis.evaluator import Evaluator
from core.base.i18n import _
from core.data.filters import format_filter
from core.settings.evaluation_config import Condition, SegmentCutoff
from core.views.text_fitting import elide_middle
from gui.state.session import Session
from gui.widgets.basic import ElidedLabel, clear_layout, make_button, make_column, make_label, make_row
from gui.widgets.fields import LabeledField, NumberField

_MAX_FILTER_LENGTH = 40
_FIELD_WIDTH = 80


def set_segment_cutoff(session: Session, conditions: Iterable[Condition], threshold: float | None) -> None:
    """Set the active model's cutoff where `conditions` hold, or remove it if `threshold` is None.

    A new cutoff goes first, so that it applies to all of its rows.
    """
    model, config, sorted_conditions = session.evaluator.model, session.pending_config, tuple(sorted(conditions))
    cutoffs = config.get_model_config(model).segment_cutoffs
    thresholds: dict[tuple[Condition, ...], float | None] = {
        tuple(sorted(cutoff.conditions)): cutoff.threshold for cutoff in cutoffs
    }
    if sorted_conditions not in thresholds:
        thresholds = {sorted_conditions: threshold, **thresholds}
    thresholds[sorted_conditions] = threshold
    cutoffs = tuple(SegmentCutoff(key, value) for key, value in thresholds.items() if value is not None)
    session.update_config_async(
        models=config.with_model(model, segment_cutoffs=cutoffs).models, model=model, approvals=True
    )


def _format_label(conditions: Iterable[Condition]) -> str:
    return _("Cutoff where {filter}", filter=elide_middle(format_filter(conditions), _MAX_FILTER_LENGTH))


class SegmentCutoffList(QWidget):
    """A field for each segment cutoff, in order of precedence."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.fields: dict[tuple[Condition, ...], NumberField] = {}
        self._layout = make_column(spacing=4)
        self.setLayout(self._layout)

    def _add_row(self, conditions: tuple[Condition, ...]) -> None:
        set_cutoff = partial(set_segment_cutoff, self._session, conditions)
        self.fields[conditions] = field = NumberField(_format_label(conditions), set_cutoff, _FIELD_WIDTH)
        remove_button = make_button("×", lambda: set_cutoff(None), "link")
        remove_button.setAccessibleName(_("Remove the cutoff"))
        remove_button.setToolTip(_("Remove the cutoff"))
        row = QWidget()
        row.setLayout(make_row(LabeledField(field), remove_button, None))
        self._layout.addWidget(row)

    def update_from(self, evaluator: Evaluator) -> None:
        cutoffs = evaluator.config.get_model_config(evaluator.model).segment_cutoffs
        # The rows are kept while only thresholds change, so that a field keeps the focus.
        if [cutoff.conditions for cutoff in cutoffs] != list(self.fields):
            clear_layout(self._layout)
            self.fields = {}
            for cutoff in cutoffs:
                self._add_row(cutoff.conditions)
        for cutoff in cutoffs:
            grades = evaluator.dataset.get_model(evaluator.model).grades
            self.fields[cutoff.conditions].show_number(cutoff.threshold, grades)
        self.setVisible(bool(cutoffs))


class FilterCutoffRow(QWidget):
    """Under a filter, the field that sets a cutoff for only those rows, as opposed to the slider above it."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.field = NumberField("", self._set_cutoff, _FIELD_WIDTH)
        self._label, self._hint = make_label(variant="muted"), ElidedLabel(variant="small")
        self.setLayout(make_row(self._label, self.field, (self._hint, 1)))
        self.hide()

    def _set_cutoff(self, threshold: float) -> None:
        set_segment_cutoff(self._session, self._session.evaluator.grouping.reference_filter, threshold)

    def update_from(self, evaluator: Evaluator) -> None:
        """Show the filter's own cutoff if it has one, else the general one. It runs at every slider step."""
        # A sample or a period is no segment: later data would not have it.
        conditions = evaluator.grouping.reference_filter
        is_shown = evaluator.has_scores and bool(conditions)
        if self.isHidden() == is_shown:
            self.setVisible(is_shown)
        if not is_shown:
            return
        cutoffs = evaluator.config.get_model_config(evaluator.model).segment_cutoffs
        thresholds = [cutoff.threshold for cutoff in cutoffs if set(cutoff.conditions) == conditions]
        self._label.setText(_format_label(conditions))
        self.field.setAccessibleName(self._label.text())
        if thresholds:
            self._hint.setText(_("It decides these rows' approvals. The confusion matrix uses the threshold above."))
        else:
            self._hint.setText(_("The threshold above applies to all rows. Type here to set one for these rows only."))
        grades = evaluator.dataset.get_model(evaluator.model).grades
        self.field.show_number(next(iter(thresholds), evaluator.threshold), grades)
