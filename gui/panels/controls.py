"""Controls for the settings of a single page."""

import re
from collections.abc import Callable, Sequence

from PySide6.QtWidgets import QWidget

from core.analysis.comparison import metric_differences
from core.analysis.evaluator import Evaluator
from core.base.formatting import NumberFormat, format_number
from core.base.i18n import LazyString, _
from core.settings.feature_snapshots import MAX_EDGES
from core.stats.bootstrap import DEFAULT_RESAMPLE_COUNT
from gui.state.session import Session
from gui.widgets.basic import make_button, make_row
from gui.widgets.fields import LabeledField, SettingField, ValueComboBox, parse_number, to_options


def revert_on_abort(session: Session, *combo_boxes: ValueComboBox) -> None:
    """Restore `combo_boxes` whenever a foreground job fails or is cancelled, since the selection was not applied."""
    for combo_box in combo_boxes:
        session.jobs.aborted.connect(combo_box.restore_selection)


class PageControls(QWidget):
    def update_controls(self, evaluator: Evaluator) -> None:
        """Show the settings and the available options of `evaluator`."""
        raise NotImplementedError


class EdgesField(SettingField):
    """An input for one model's band edges or one variable's bin edges. Clearing it restores the defaults."""

    def __init__(self, session: Session, name: str, on_entered: Callable[[tuple[float, ...] | None], object]) -> None:
        super().__init__(name, self._parse_edges)
        self._session, self._on_edges_entered = session, on_entered

    def show_edges(self, edges: Sequence[float] | None) -> None:
        edges = sorted(edges or ())
        self.show_text(", ".join(format_number(edge, NumberFormat.EXACT) for edge in edges))

    def _parse_edges(self, entered_text: str) -> None:
        # Users who write decimal commas separate numbers with semicolons.
        separators = r"[;；\s]+" if ";" in entered_text else r"[,，；\s]+"
        numbers = [parse_number(text) for text in re.split(separators, entered_text) if text]
        edges = tuple(number for number in numbers if number is not None)
        if len(edges) < len(numbers) or len(edges) > MAX_EDGES:
            text = LazyString("Edges must be at most {limit} numbers, separated by commas.", limit=MAX_EDGES)
            self._session.error_occurred.emit(text)
            return
        self._session.error_occurred.emit(None)
        self._on_edges_entered(edges or None)


class CompareControls(PageControls):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.rank_by = ValueComboBox(_("Rank by"), lambda key: session.update_config_async(rank_by=key))
        revert_on_abort(session, self.rank_by)
        self.comparison_model = ValueComboBox(
            _("Comparison model"), lambda model: session.update_config(comparison_model=model)
        )
        self._labeled_comparison_model = LabeledField(self.comparison_model)
        self._labeled_comparison_model.setContentsMargins(12, 0, 0, 0)
        self.bootstrap_button = make_button(
            _("Bootstrap"), lambda: session.update_config_async(resamples=DEFAULT_RESAMPLE_COUNT), "link"
        )
        self.setLayout(
            make_row(
                LabeledField(self.rank_by),
                self.bootstrap_button,
                self._labeled_comparison_model,
                None,
                margins=(4, 0, 0, 0),
            )
        )

    def update_controls(self, evaluator: Evaluator) -> None:
        options = [(metric.key, metric.name) for metric in metric_differences.list_comparable_metrics(evaluator)]
        self.rank_by.set_options(options, metric_differences.get_ranking_metric(evaluator).key, fit_width=True)
        self.bootstrap_button.setVisible(metric_differences.needs_bootstrap(evaluator))
        other_models = [model for model in evaluator.models if model != evaluator.model]
        self.comparison_model.set_options(to_options(other_models), evaluator.comparison_model, fit_width=True)
        self._labeled_comparison_model.set_label(_("Compare “{model}” with", model=evaluator.model))
        self._labeled_comparison_model.setVisible(len(other_models) > 1)
