"""Evaluation settings: cutoffs, bands, filters, grouping and the reference."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum, auto
from typing import Annotated, Any, Literal

from msgspec import Meta

from core.base.formatting import DEFAULT_DECIMALS, MAX_DECIMALS, MIN_DECIMALS
from core.base.i18n import Domain
from core.base.limits import MAX_RESAMPLES
from core.settings.feature_snapshots import RiskCurve, VariablePeriod, VariableSnapshot
from core.settings.roles import Roles


class CutoffRule(StrEnum):
    FIXED = "fixed"
    F_BETA = "f_beta"
    KS = "ks"
    BREAK_EVEN = "break_even"
    COST = "cost"
    RECALL = "recall"
    PRECISION = "precision"
    FPR = "fpr"
    APPROVAL_RATE = "approval_rate"
    BAD_RATE = "bad_rate"
    PROFIT = "profit"
    # Format 1 chose thresholds with these two rules, and its files keep them.
    WIDEST_GAP = "widest_gap"
    HALF_OR_WIDEST_GAP = "half_or_widest_gap"


MIN_POSITIVE, MAX_POSITIVE = 1e-100, 1e100
PositiveFloat = Annotated[float, Meta(gt=MIN_POSITIVE, lt=MAX_POSITIVE)]
PeriodLength = Literal["day", "week", "month", "quarter", "year"]
Operator = Literal["=", "!=", "<", "<=", ">", ">="]
# The value of `GroupingConfig.headline` that selects all samples together.
ALL_SAMPLES = ""
MatrixNormalization = Literal["counts", "row", "column", "all"]


@dataclass(frozen=True)
class Cutoff:
    """The rule that sets a threshold, with its parameter."""

    rule: CutoffRule
    value: float = 0.0  # The threshold itself for a fixed cutoff, otherwise the rule's target.

    @property
    def is_approval_rule(self) -> bool:
        return self.rule in (CutoffRule.APPROVAL_RATE, CutoffRule.BAD_RATE, CutoffRule.PROFIT)


@dataclass(frozen=True)
class ProfitTerms:
    """The profit on an approved good account and the loss on an approved bad one, as fractions of its amount."""

    margin: PositiveFloat
    loss_rate: PositiveFloat


@dataclass(frozen=True)
class BandingConfig:
    """How the band table bins a score: into `count` quantiles, or `count` equal widths."""

    count: Annotated[int, Meta(ge=2, le=100)] = 10
    equal_widths: bool = False


@dataclass(frozen=True, order=True)
class Condition:
    """A filter condition on one column. With `=` a cell may equal any of `values`, and with `!=` none."""

    column: str
    operator: Operator
    values: Annotated[tuple[str, ...], Meta(min_length=1)]


type Conditions = Annotated[tuple[Condition, ...], Meta(min_length=1)]
ZoneKey = Literal["reject", "review", "approve"]


@dataclass(frozen=True)
class RejectRule:
    """Reject the rows in which the column `flag`, if given, is set and all `conditions` hold."""

    flag: str | None = None
    conditions: tuple[Condition, ...] = ()
    is_enabled: bool = True

    def __post_init__(self) -> None:
        if self.flag is None and not self.conditions:
            raise ValueError("a rule needs a flag or conditions")


@dataclass(frozen=True)
class SegmentCutoff:
    """The reject threshold of the rows in which all `conditions` hold."""

    conditions: Conditions
    threshold: float


@dataclass(frozen=True)
class MatrixCell:
    """The zone of one cell of a `DecisionMatrix`. Bands are indexed from 0, riskiest first."""

    row: Annotated[int, Meta(ge=0)]
    column: Annotated[int, Meta(ge=0)]
    zone: ZoneKey


@dataclass(frozen=True)
class DecisionMatrix:
    """A model's bands (rows) crossed with a second score's (columns). Cells not in `cells` follow the cutoffs."""

    second_score: str  # Its source column.
    row_edges: Annotated[tuple[float, ...], Meta(max_length=20)]  # In score units.
    column_edges: Annotated[tuple[float, ...], Meta(max_length=20)]
    cells: tuple[MatrixCell, ...] = ()

    def with_cell(self, row: int, column: int, zone: ZoneKey | None) -> DecisionMatrix:
        """Return a copy in which one cell has `zone`, or follows the cutoffs if that is None."""
        cells = [cell for cell in self.cells if (cell.row, cell.column) != (row, column)]
        if zone:
            cells.append(MatrixCell(row, column, zone))
        return replace(self, cells=tuple(sorted(cells, key=lambda cell: (cell.row, cell.column))))


@dataclass(frozen=True)
class Strategy:
    """What decides a row before a model's general cutoff does, in order of precedence. It is falsy if nothing does."""

    rules: tuple[RejectRule, ...] = ()
    matrix: DecisionMatrix | None = None
    segment_cutoffs: tuple[SegmentCutoff, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.rules or self.matrix or self.segment_cutoffs)

    @property
    def conditions(self) -> list[Condition]:
        """The conditions of every rule and segment cutoff."""
        rule_conditions = [condition for rule in self.rules for condition in rule.conditions]
        return rule_conditions + [condition for cutoff in self.segment_cutoffs for condition in cutoff.conditions]

    @property
    def flags(self) -> list[str]:
        return [rule.flag for rule in self.rules if rule.flag]


@dataclass(frozen=True)
class Baseline:
    """The column level that the user selected as the reference."""

    column: str | None  # None means whichever of the segment, sample and date columns has the level.
    level: str | None  # None means the column's first level.


@dataclass(frozen=True)
class GroupingConfig:
    """The row filter, the columns to group by, and the reference group."""

    where: tuple[Condition, ...] = ()
    headline: str | None = None  # The selected sample; by default the held-out one.
    segments: Annotated[tuple[str, ...], Meta(max_length=2)] = ()
    binned: tuple[str, ...] = ()  # Numeric columns forced to be binned, or to be categorical.
    unbinned: tuple[str, ...] = ()
    period: PeriodLength | None = None
    baseline: Baseline | None = None


class AlertLevel(StrEnum):
    """In ascending order of severity. The values are the JSON's `status`."""

    UNKNOWN = auto()
    TOO_FEW = auto()
    GREEN = auto()
    AMBER = auto()
    RED = auto()

    @property
    def is_alarm(self) -> bool:
        return self in (AlertLevel.AMBER, AlertLevel.RED)


@dataclass(frozen=True)
class Snapshot:
    """One model's cutoff, bands, counts and metrics on one group, stored for comparison with later data."""

    name: str
    threshold: float | None
    low_is_positive: bool
    edges: tuple[float, ...]
    weight_sums: tuple[float, ...]  # Weight sum per band, most positive first, then that of the unscored rows.
    classes: tuple[str, ...] = ()  # The bands, for a model that predicts labels.
    flagged: float | None = None  # The fraction of rows that the threshold flags.
    review_threshold: float | None = None
    reviewed: Annotated[float, Meta(ge=0, le=1)] | None = 0.0  # Fraction in review; None if unknown.
    strategy: Strategy = Strategy()  # With one, `flagged` and `reviewed` are the shares of its zones.
    event_rates: tuple[float | None, ...] = ()  # One per band; the mean actual value for amounts.
    metrics: dict[str, float] = field(default_factory=dict)  # Metric values, by key.
    variance: Annotated[float, Meta(ge=0, lt=MAX_POSITIVE)] | None = None  # Of the task's primary metric.
    cases: Annotated[float, Meta(ge=0, lt=MAX_POSITIVE)] = 0.0  # Labeled cases.
    rows: Annotated[float, Meta(ge=0, lt=MAX_POSITIVE)] = 0.0  # All cases.
    where: tuple[Condition, ...] = ()  # The filter that was applied to the rows.
    variables: tuple[VariableSnapshot, ...] = ()  # Set for a reference.
    # Set for a history period; by column.
    variable_counts: dict[str, VariablePeriod] = field(default_factory=dict)
    curve: RiskCurve | None = None
    score_moments: tuple[float, float] | None = None  # The mean and SD, on the scale of the variables' effects.
    design_effect: Annotated[float, Meta(ge=1, lt=MAX_POSITIVE)] = 1.0  # `rows` ÷ their effective sample size.
    # By the key of an alert rule, the level that findings give it. Set for a history period.
    finding_levels: dict[str, AlertLevel] = field(default_factory=dict)
    # The rest lets a period of the history be completed by a later file.
    daily_rows: tuple[Annotated[int, Meta(ge=0)], ...] = ()  # The row count of each day from the period's start.
    labeled_weight_sums: tuple[float, ...] = ()  # The weight with an outcome: by band for scores, otherwise one total.
    parts: tuple[Snapshot, ...] = ()  # One for each file, if the period was merged from several.
    outcome: str = ""  # For a reference, the `Target.outcome_id` that its metrics were computed on.

    def without_outcomes(self) -> Snapshot:
        """Return a copy without the values that depend on the outcome."""
        return replace(self, metrics={}, event_rates=(), variance=None, cases=0.0)

    @property
    def approval_rate(self) -> float | None:
        """The fraction of rows that are neither flagged nor reviewed; None if either is unknown."""
        if self.flagged is None or self.reviewed is None:
            return None
        return 1 - self.flagged - self.reviewed


@dataclass(frozen=True)
class MonitoringSeries:
    """The periods of one model that share an outcome and a reference, and are therefore comparable."""

    column: str  # The model's source column.
    model: str  # Its display name, which `Choices.with_history` keeps current.
    outcome: str
    primary_metric: str  # The key of the primary metric.
    length: PeriodLength
    reference: Snapshot
    periods: Annotated[tuple[Snapshot, ...], Meta(min_length=1)] = ()  # Each is named after its period.
    index: int = 0  # The position among the series of all models, in order of creation.
    target: str = ""  # The target's name, if the analysis has several.


MonitoringHistory = tuple[MonitoringSeries, ...]


@dataclass(frozen=True)
class AlertLimit:
    amber: float
    red: float


@dataclass(frozen=True)
class AlertLimits:
    """The amber and red limits of each alert rule. The defaults are the customary values."""

    psi: AlertLimit = AlertLimit(0.1, 0.25)
    ks: AlertLimit = AlertLimit(0.3, 0.2)
    auc_fall: AlertLimit = AlertLimit(0.03, 0.05)
    observed_expected: AlertLimit = AlertLimit(1.25, 1.5)  # A ratio, in either direction.
    approval_change: AlertLimit = AlertLimit(0.05, 0.1)  # In either direction.


@dataclass(frozen=True)
class ModelConfig:
    """Everything that is configured or stored for one model."""

    display_name: str | None = None  # None is the name of the source column.
    cutoff: Cutoff | None = None
    review_threshold: float | None = None  # Rows from here to the cutoff are reviewed.
    segment_cutoffs: tuple[SegmentCutoff, ...] = ()  # A row takes the first that matches.
    matrix: DecisionMatrix | None = None
    psi_edges: tuple[float, ...] | None = None
    table_edges: tuple[float, ...] | None = None  # These take precedence over `Choices.banding`.
    reference: Snapshot | None = None  # Frozen for new data; in force only if `Choices.is_frozen`.
    opening_series: MonitoringSeries | None = None  # The periods after the reference in the data that was frozen.
    history: MonitoringHistory = ()
    # Like `reference` and `opening_series`, for the other targets.
    other_references: tuple[Snapshot, ...] = ()
    other_opening_series: MonitoringHistory = ()


@dataclass(frozen=True)
class EvaluationConfig:
    """`models` is keyed by source column. Methods and properties identify a model by its display name."""

    models: dict[str, ModelConfig] = field(default_factory=dict)
    model: str | None = None
    default_model: str | None = None  # The source column of the model that was active when the analysis was saved.
    slicing: GroupingConfig = GroupingConfig()
    beta: PositiveFloat = 1.0
    cost_fp: PositiveFloat = 1.0
    cost_fn: PositiveFloat = 1.0
    terms: ProfitTerms | None = None
    reject_rules: tuple[RejectRule, ...] = ()  # In order, and shared by all models.
    banding: BandingConfig | None = None  # For the band table only. None uses the PSI bands.
    is_frozen: bool = False  # Whether the data is compared with the stored references, not with its own rows.
    adds_to_history: bool = False  # New data under a saved analysis, so saving records its periods.
    shares_default_threshold_rule: bool = True  # In analyses of formats 1 and 2, each model has its own rule.
    limits: AlertLimits | None = None
    tolerance: float | None = None
    resamples: Annotated[int, Meta(ge=0, le=MAX_RESAMPLES)] = 0
    comparison_model: str | None = None
    rank_by: str | None = None  # The key of the metric on which models are compared.
    prevalence: Annotated[float, Meta(gt=0, lt=1)] | None = None  # For predictive values in another population.
    class_order: tuple[str, ...] = ()
    trend: str | None = None
    # Start and end periods of the grade migration.
    migration: Annotated[tuple[str, ...], Meta(max_length=2)] = ()
    variable: str | None = None  # The variable whose bins are shown.
    variable_edges: dict[str, tuple[float, ...]] = field(default_factory=dict)  # By column.
    segment_metrics: tuple[str, ...] = ()
    shares: MatrixNormalization = "counts"
    vocabulary: Domain | None = None  # None infers the domain from the columns.
    decimals: Annotated[int, Meta(ge=MIN_DECIMALS, le=MAX_DECIMALS)] = DEFAULT_DECIMALS  # Of displayed metrics.
    approvals: bool = False  # Describe a cutoff by approved rows, as in lending, instead of flagged rows.

    def get_display_name(self, column: str) -> str:
        return self.models.get(column, ModelConfig()).display_name or column

    def get_column(self, model: str) -> str:
        """Return the source column of the model whose display name is `model`."""
        return next((column for column, config in self.models.items() if config.display_name == model), model)

    def get_model_config(self, model: str) -> ModelConfig:
        return self.models.get(self.get_column(model), ModelConfig())

    def collect_values[T](self, get_value: Callable[[ModelConfig], T | None]) -> Mapping[str, T]:
        """Return one setting of every model that has it, keyed by display name."""
        names = map(self.get_display_name, self.models)
        values = {name: get_value(self.get_model_config(name)) for name in names}
        return {name: value for name, value in values.items() if value is not None}

    @property
    def cutoffs(self) -> Mapping[str, Cutoff]:
        return self.collect_values(lambda config: config.cutoff)

    @property
    def review_thresholds(self) -> Mapping[str, float]:
        return self.collect_values(lambda config: config.review_threshold)

    @property
    def enabled_rules(self) -> tuple[RejectRule, ...]:
        return tuple(rule for rule in self.reject_rules if rule.is_enabled)

    def get_strategy(self, model: str) -> Strategy:
        """Return the enabled rules, with the segment cutoffs of `model` and its matrix if any cell is set."""
        config = self.get_model_config(model)
        matrix = config.matrix if config.matrix and config.matrix.cells else None
        return Strategy(self.enabled_rules, matrix, config.segment_cutoffs)

    def with_strategy(self, model: str, strategy: Strategy) -> EvaluationConfig:
        config = self.with_model(model, matrix=strategy.matrix, segment_cutoffs=strategy.segment_cutoffs)
        return replace(config, reject_rules=strategy.rules)

    @property
    def frozen(self) -> Mapping[str, Snapshot]:
        """The stored references that are in force."""
        if not self.is_frozen:
            return {}
        return self.collect_values(lambda config: config.reference)

    @property
    def history(self) -> MonitoringHistory:
        """The series of all models, in order of creation."""
        all_series = (series for config in self.models.values() for series in config.history)
        return tuple(sorted(all_series, key=lambda series: series.index))

    def with_columns(self, columns: Iterable[str], **changes: Any) -> EvaluationConfig:
        """Return a copy in which `changes` replace those fields of `ModelConfig` for each source column."""
        models = dict(self.models)
        for column in columns:
            models[column] = replace(models.get(column, ModelConfig()), **changes)
        # Without default entries, equal settings compare equal.
        return replace(self, models={column: config for column, config in models.items() if config != ModelConfig()})

    def with_model(self, model: str, **changes: Any) -> EvaluationConfig:
        """Return a copy in which `changes` replace those fields of one model's `ModelConfig`."""
        return self.with_columns([self.get_column(model)], **changes)

    def with_all_models(self, **changes: Any) -> EvaluationConfig:
        """Return a copy in which `changes` replace those fields of every existing `ModelConfig`."""
        return self.with_columns(self.models, **changes)

    def with_model_cutoffs(self, cutoffs: Mapping[str, Cutoff]) -> EvaluationConfig:
        """Return a copy with these cutoffs. Other models keep theirs."""
        choices = self
        for model, cutoff in cutoffs.items():
            choices = choices.with_model(model, cutoff=cutoff)
        return choices

    def with_references_for(self, roles: Roles, columns: Iterable[str]) -> EvaluationConfig:
        """Return a copy in which each of `columns` has its reference for the active target of `roles`.

        A target that was added after freezing gets the same bands and no metrics. A reference of format 1 or 2
        names no outcome, and belongs to the first target.
        """
        choices, outcome = self, roles.active_target.outcome_id
        for column in columns:
            config = self.models.get(column)
            if config is None or config.reference is None or config.reference.outcome == outcome:
                continue
            references = {
                snapshot.outcome or roles.targets[0].outcome_id: snapshot
                for snapshot in (config.reference, *config.other_references)
            }
            reference = references.pop(
                outcome, replace(config.reference.without_outcomes(), outcome=outcome, curve=None)
            )
            choices = choices.with_columns([column], reference=reference, other_references=tuple(references.values()))
        return choices

    def with_history(self, history: MonitoringHistory) -> EvaluationConfig:
        """Return a copy whose whole history is `history`, with each series stored under its source column."""
        choices = self.with_all_models(history=())
        for index, series in enumerate(history):
            earlier_series = choices.models.get(series.column, ModelConfig()).history
            stored_series = replace(series, model=self.get_display_name(series.column), index=index)
            choices = choices.with_columns([series.column], history=(*earlier_series, stored_series))
        return choices

    def with_display_names(self, names: Mapping[str, str]) -> EvaluationConfig:
        """Return a copy with the display names in `names`, which is keyed by source column."""
        choices = self
        for column, name in names.items():
            choices = choices.with_columns([column], display_name=None if name == column else name)
        model, rival = (
            name and choices.get_display_name(self.get_column(name)) for name in (self.model, self.comparison_model)
        )
        return replace(choices, model=model, comparison_model=rival).with_history(self.history)
