"""The Cutoff tab and its settings: misclassification costs, table bands and the lending strategy."""

from dataclasses import replace
from functools import partial

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QIcon, QKeyEvent
from PySide6.QtWidgets import QCheckBox, QLineEdit, QMenu, QWidget

from core import RESOURCES_DIRECTORY
from core.analysis.evaluator import Evaluator
from core.analysis.performance import band_table, strategy
from core.base.formatting import NumberFormat, format_number
from core.base.i18n import LazyString, _
from core.settings.evaluation_config import MAX_POSITIVE, MIN_POSITIVE, BandingConfig, CutoffRule, ProfitTerms
from core.settings.roles import NO_COLUMN
from core.views.cutoff.band_tables import build_band_table
from core.views.cutoff.strategy_tables import build_decision_matrix_table
from core.views.cutoff.threshold_tables import build_threshold_table
from core.views.findings import FindingText
from core.views.pages import Page, TableItem
from gui.panels.cards import TableCard
from gui.panels.controls import EdgesField, PageControls, revert_on_abort
from gui.panels.page import PageContent
from gui.panels.scrolling_page import ScrollingPage, is_minimal_dataset
from gui.panels.strategy_steps import DecisionMatrixCard, StrategyStepControls
from gui.state.session import Session
from gui.widgets.basic import add_checkable_action, make_column, make_label, make_row
from gui.widgets.fields import LabeledField, NumberField, SettingField, ValueComboBox, parse_number, to_options

_THRESHOLD_TABLE_HEIGHT = 360


def _uses_costs(evaluator: Evaluator) -> bool:
    """Return True if the economics are two costs. In a strategy they are a margin and a loss rate instead."""
    has_cost_rule = any(cutoff.rule is CutoffRule.COST for cutoff in evaluator.config.cutoffs.values())
    return has_cost_rule or not strategy.is_strategy_enabled(evaluator)


class StrategyControls(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.review_checkbox = QCheckBox(_("Review zone"))
        self.review_checkbox.clicked.connect(self._toggle_review)
        self.amount = ValueComboBox(_("Amount"), lambda name: session.loader.assign_roles(amount=name or NO_COLUMN))
        revert_on_abort(session, self.amount)
        self.margin = SettingField(_("Margin on goods (%)"), self._on_terms_entered)
        self.loss_rate = SettingField(_("Loss rate on bads (%)"), self._on_terms_entered)
        self.margin.setFixedWidth(60)
        self.loss_rate.setFixedWidth(60)
        self._displayed_terms: ProfitTerms | None = None
        self._hint = make_label(_("Give both to see the profit."), "small")
        fields = list(map(LabeledField, (self.amount, self.margin, self.loss_rate)))
        self._labeled_terms = fields[1:]
        self.setLayout(make_row(*fields, self._hint, self.review_checkbox, None, margins=(4, 0, 0, 0)))

    def _toggle_review(self, checked: bool) -> None:
        evaluator = self._session.evaluator
        threshold = strategy.suggest_review_threshold(evaluator) if checked else None
        config = evaluator.config.with_model(evaluator.model, review_threshold=threshold)
        self._session.update_config(models=config.models, approvals=True)

    def _on_terms_entered(self, _text: str) -> None:
        texts = [field.text().strip().rstrip("%％") for field in (self.margin, self.loss_rate)]
        rates = [round((parse_number(text) or 0.0) / 100, 15) for text in texts if text]
        if not all(MIN_POSITIVE < rate < MAX_POSITIVE for rate in rates):
            self._session.error_occurred.emit(LazyString("The margin and the loss rate must be percentages above 0."))
            return
        self._session.error_occurred.emit(None)
        # Set before the config changes, so that `present` does not clear one rate while the other is still empty.
        self._displayed_terms = ProfitTerms(*rates) if len(rates) == 2 else None
        if self._displayed_terms:
            self._session.update_config(terms=self._displayed_terms, approvals=True)
        else:
            self._session.update_config(
                terms=None, models=strategy.fix_profit_cutoffs(self._session.evaluator).models, approvals=True
            )

    def update_controls(self, evaluator: Evaluator) -> None:
        variables, terms = evaluator.grouping.column_index, evaluator.config.terms
        self.review_checkbox.setChecked(evaluator.model in evaluator.config.review_thresholds)
        numeric_columns = (name for name in variables.attribute_columns if variables.type_resolver.is_number(name))
        available_columns = [
            name for name in numeric_columns if name == variables.roles.amount or variables.roles.is_plain_column(name)
        ]
        self.amount.set_options(to_options(available_columns, _("none")), variables.roles.amount, fit_width=True)
        self.amount.setEnabled(bool(available_columns))
        if terms != self._displayed_terms:
            self.margin.show_text(f"{100 * terms.margin:.12g}" if terms else "")
            self.loss_rate.show_text(f"{100 * terms.loss_rate:.12g}" if terms else "")
        self._displayed_terms = terms
        has_terms = terms is not None or not _uses_costs(evaluator)
        for field in self._labeled_terms:
            field.setVisible(has_terms)
        self._hint.setVisible(has_terms and terms is None)


def _get_banding_options(evaluator: Evaluator) -> dict[BandingConfig | None, str]:
    """Return the label of each banding. None selects the PSI bands, which are deciles unless frozen or custom."""
    names: dict[BandingConfig | None, str] = {None: _("Bands of PSI")}
    for banding in band_table.BANDING_PRESETS:
        if banding.equal_widths:
            names[banding] = _("{n} equal widths", n=banding.count)
        else:
            names[banding] = _("{n} bands", n=banding.count)
    if evaluator.get_reference().edges is None:
        names[None] = names.pop(BandingConfig())
    return names


class BandsField(EdgesField):
    """An input for the band table's edges, with a drop-down menu of standard bandings."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, _("Band edges"), lambda edges: session.configure_model(table_edges=edges))
        self.menu = QMenu(self)
        # The same size as a combo box's arrow.
        icon = QIcon(str(RESOURCES_DIRECTORY / "down.svg")).pixmap(QSize(10, 10), self.devicePixelRatio())
        arrow = self.addAction(QIcon(icon), QLineEdit.ActionPosition.TrailingPosition)
        arrow.setText(_("Bands"))
        arrow.triggered.connect(self._show_menu)

    def _show_menu(self) -> None:
        corner = self.mapToGlobal(self.rect().bottomRight())
        corner.setX(corner.x() - self.menu.sizeHint().width())
        self.menu.popup(corner)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Down:
            self._show_menu()
        else:
            super().keyPressEvent(event)

    def _select_banding(self, banding: BandingConfig | None) -> None:
        evaluator = self._session.evaluator
        self._session.update_config(
            banding=banding, models=evaluator.config.with_model(evaluator.model, table_edges=None).models
        )

    def show_bands(self, evaluator: Evaluator) -> None:
        config, bandings = evaluator.config, _get_banding_options(evaluator)
        table_edges = config.get_model_config(evaluator.model).table_edges
        self.show_edges(table_edges)
        self.menu.clear()
        for banding, name in bandings.items():
            is_active = banding == config.banding and table_edges is None
            add_checkable_action(self.menu, name, partial(self._select_banding, banding), is_active)
        has_grades = bool(evaluator.dataset.get_model(evaluator.model).grades)
        self.setReadOnly(has_grades)
        hint = bandings.get(config.banding) or _("{n} bands", n=(config.banding or BandingConfig()).count)
        if not has_grades:
            example = ", ".join(
                format_number(edge, NumberFormat.AMOUNT)
                for edge in evaluator.get_binning(evaluator.model).cut_points[2::4]
            )
            hint = _("{bands}, or type edges: {example}", bands=hint, example=example)
        self.setPlaceholderText(hint)


class CutoffControls(PageControls):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.cost_fp = NumberField("", lambda cost: session.update_config(cost_fp=cost), positive=True)
        self.cost_fn = NumberField("", lambda cost: session.update_config(cost_fn=cost), positive=True)
        self._labeled_cost_fp, self._labeled_cost_fn = LabeledField(self.cost_fp), LabeledField(self.cost_fn)
        self.beta = NumberField("β", lambda beta: session.update_config(beta=beta), 48, positive=True)
        self.edges = BandsField(session)
        self.labeled_edges = LabeledField(self.edges)
        self.strategy_checkbox = QCheckBox(_("Strategy"))
        self.strategy_checkbox.setToolTip(_("Approve, review and reject, with amounts and profit."))
        self.strategy_checkbox.clicked.connect(self._toggle_strategy)
        self.strategy = StrategyControls(session)
        self.steps = StrategyStepControls(session)
        self.steps.hide()
        self.strategy_checkbox.hide()
        self.strategy.hide()
        fields = self._labeled_cost_fp, self._labeled_cost_fn, LabeledField(self.beta), (self.labeled_edges, 100)
        self.setLayout(
            make_column(
                make_row(*fields, self.strategy_checkbox, None, margins=(4, 0, 8, 0)), self.strategy, self.steps
            )
        )

    def _toggle_strategy(self, checked: bool) -> None:
        session, evaluator = self._session, self._session.evaluator
        if checked:
            session.update_config(approvals=True)
            return
        config = strategy.fix_profit_cutoffs(evaluator).with_all_models(
            review_threshold=None, segment_cutoffs=(), matrix=None
        )
        rules = tuple(replace(rule, is_enabled=False) for rule in config.reject_rules)
        session.update_config(approvals=False, terms=None, models=config.models, reject_rules=rules)
        if evaluator.dataset.amounts is not None:
            session.loader.assign_roles(amount=NO_COLUMN)

    def update_controls(self, evaluator: Evaluator) -> None:
        config, has_strategy = evaluator.config, strategy.is_strategy_enabled(evaluator)
        self._labeled_cost_fp.set_label(_("Cost of a false positive"))
        self._labeled_cost_fn.set_label(_("Cost of a false negative"))
        for field in (self._labeled_cost_fp, self._labeled_cost_fn):
            field.setVisible(_uses_costs(evaluator))
        self.steps.update_controls(evaluator)
        self.cost_fp.show_number(config.cost_fp)
        self.cost_fn.show_number(config.cost_fn)
        self.beta.show_number(config.beta)
        self.edges.show_bands(evaluator)
        self.strategy_checkbox.setChecked(has_strategy)
        # Outside lending, the strategy is enabled from the "Best for…" menu.
        self.strategy_checkbox.setVisible(has_strategy or self._session.analysis.domain == "lending")
        self.strategy.setVisible(has_strategy)
        if has_strategy:
            self.strategy.update_controls(evaluator)


class CutoffPage(ScrollingPage):
    def __init__(self, session: Session, page: Page) -> None:
        super().__init__(session, page, CutoffControls(session))
        self.footnote = make_label(variant="muted", wrap=True)
        self.footnote.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.footer.addWidget(self.footnote, 100)
        self.footnote.hide()

    def _create_table_card(self, view_item: TableItem) -> TableCard:
        if view_item is build_decision_matrix_table:
            return DecisionMatrixCard(self.session)
        card = TableCard(self.session, scrolls=view_item is build_threshold_table)
        if view_item is build_threshold_table:
            card.setFixedHeight(_THRESHOLD_TABLE_HEIGHT)
        return card

    def _update_verdict(self) -> None:
        """Show a footnote instead of a verdict for a minimal dataset with no cutoff or strategy set."""
        evaluator, footnote = self.session.evaluator, ""
        if (
            is_minimal_dataset(self.session.analysis)
            and not evaluator.config.cutoffs
            and not strategy.is_strategy_enabled(evaluator)
        ):
            footnote = " ".join(sentence for sentence in self.sentences if isinstance(sentence, FindingText))
            self.verdict.show_verdict(None)
        else:
            super()._update_verdict()
        self.footnote.setText(footnote)
        self.footnote.setVisible(bool(footnote))

    def show_content(self, content: PageContent) -> None:
        super().show_content(content)
        self._update_edges_field()

    def show_collapsed_cards(self) -> None:
        super().show_collapsed_cards()
        self._update_edges_field()

    def _update_edges_field(self) -> None:
        """Show the band edges only together with the band table."""
        assert isinstance(self.controls, CutoffControls)
        self.controls.labeled_edges.setVisible(self.tables[build_band_table] not in self.collapsed_cards)
