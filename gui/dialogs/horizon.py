"""The field for the horizon of a time-to-event outcome."""

from PySide6.QtWidgets import QWidget

from core.base.formatting import format_exact
from core.base.i18n import LazyString, _
from core.base.messages import InputError
from core.settings.evaluation_config import MAX_POSITIVE, MIN_POSITIVE
from gui.widgets.basic import make_label, make_row
from gui.widgets.fields import make_text_field, parse_number


class HorizonEditor(QWidget):
    """A labeled field that starts at `horizon`. A frozen reference fixes a horizon that is set."""

    def __init__(self, horizon: float | None, is_frozen: bool) -> None:
        super().__init__()
        self.field = make_text_field(_("Horizon"), text="" if horizon is None else format_exact(horizon))
        self.field.setFixedWidth(90)
        self.field.setEnabled(not (is_frozen and horizon))
        unit_label = make_label(_("In the duration's unit"), "muted")
        self.setLayout(make_row(make_label(_("Horizon")), self.field, unit_label, None, spacing=10))
        self.hide()

    def parse_horizon(self) -> float:
        """Return the horizon. Raise InputError unless the field holds a positive number."""
        text = self.field.text().strip()
        if not text:
            raise InputError(LazyString("Enter the horizon: the time at which the predictions are judged."), "horizon")
        horizon = parse_number(text)
        if horizon is None or not MIN_POSITIVE < horizon < MAX_POSITIVE:
            raise InputError(LazyString("The horizon must be a positive number, not “{text}”.", text=text), "horizon")
        return horizon
