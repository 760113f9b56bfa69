"""Column roles. Each is declared once in `ROLES`, from which options, menus and parsing are derived."""

from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from enum import Enum, StrEnum, auto
from typing import Annotated, Any, Literal

from msgspec import Meta

from core.base.i18n import LazyString

DateOrder = Literal["day-first", "month-first"]
# Assigns a role to no column, which disables its inference.
NO_COLUMN = ""
MAX_SEASON_LENGTH = 100_000


class TaskKind(StrEnum):
    BINARY = "binary"
    MULTICLASS = "multiclass"
    REGRESSION = "regression"
    MULTILABEL = "multilabel"  # Several binary targets, each with its own predictions.


class ScoreScale(StrEnum):
    """The unit of a score column."""

    PROBABILITY = "probability"
    PERCENT = "percent"
    SCORE = "score"


@dataclass(frozen=True)
class Scaling:
    """A scorecard's scaling: the good-to-bad `odds` at `base` points, which double with every `pdo` more points."""

    base: float
    odds: float
    pdo: float

    def __post_init__(self) -> None:
        if not (abs(self.base) < 1e9 and 1e-9 < self.odds < 1e9 and 1e-9 < self.pdo < 1e9):
            raise ValueError("odds and pdo must be positive, and each value below 1e9")


class ValueType(Enum):
    """The type of values that a role requires, which determines how its column is parsed."""

    BY_TASK = auto()
    NUMBERS = auto()
    LABELS = auto()
    DATES = auto()


@dataclass(frozen=True)
class Role:
    """A column role. `key` names its field in `Roles`, which is a tuple if the role takes several columns."""

    key: str
    name: LazyString
    option: str
    help: str
    holds: ValueType
    several: bool = False
    is_optional: bool = False  # New data may lack the column.


ROLES = (
    Role("truth", LazyString("Truth"), "--truth", "the actual outcome", ValueType.BY_TASK),
    Role(
        "scores", LazyString("Score"), "--score", "a model's score, or one class's probability", ValueType.BY_TASK, True
    ),
    Role("predicted", LazyString("Prediction"), "--predicted", "a predicted label or value", ValueType.BY_TASK, True),
    Role("decisions", LazyString("Decision"), "--decision", "what was decided on a score", ValueType.BY_TASK, True),
    Role(
        "duration",
        LazyString("Duration"),
        "--duration",
        "the time to the event, or to the end of follow-up",
        ValueType.NUMBERS,
        is_optional=True,
    ),
    Role("weight", LazyString("Weight"), "--weight", "sampling weights", ValueType.NUMBERS),
    Role("count", LazyString("Count"), "--count", "cases per row", ValueType.NUMBERS),
    Role(
        "amount",
        LazyString("Amount"),
        "--amount",
        "the sum at stake, such as a loan",
        ValueType.NUMBERS,
        is_optional=True,
    ),
    Role(
        "grade",
        LazyString("Grade"),
        "--grade",
        "rating grades, to test against a PD",
        ValueType.LABELS,
        is_optional=True,
    ),
    Role("sample", LazyString("Sample"), "--sample", "train, test and out-of-time", ValueType.LABELS, is_optional=True),
    Role("date", LazyString("Date"), "--date", "when each row was scored", ValueType.DATES, is_optional=True),
    Role(
        "series",
        LazyString("Series##role"),
        "--series",
        "which series a forecast belongs to",
        ValueType.LABELS,
        several=True,
        is_optional=True,
    ),
    Role(
        "lead_time",
        LazyString("Lead time"),
        "--lead-time",
        "how many periods ahead a row was forecast, or on which date",
        ValueType.LABELS,
        is_optional=True,
    ),
    Role("fold", LazyString("Fold"), "--fold", "the folds of a cross-validation", ValueType.LABELS, is_optional=True),
    Role(
        "model_column",
        LazyString("Model name"),
        "--model-column",
        "each row's model",
        ValueType.LABELS,
        is_optional=True,
    ),
    Role("cluster", LazyString("Person id"), "--cluster", "an id that may repeat", ValueType.LABELS, is_optional=True),
    Role(
        "features",
        LazyString("Model input"),
        "--input",
        "an input of the model; only these are then variables",
        ValueType.BY_TASK,
        several=True,
        is_optional=True,
    ),
)


@dataclass(frozen=True)
class Target:
    """One definition of the outcome. Each field has the meaning of the field of `Roles` with the same name."""

    truth: str
    task: TaskKind | None = None
    positive: str | None = None
    also_positive: tuple[str, ...] = ()
    leave_out: tuple[str, ...] | None = None
    is_label_set: bool = False
    # Without these, the target shares the models of the active one.
    scores: tuple[str, ...] = ()
    predicted: tuple[str, ...] = ()
    decisions: tuple[str, ...] | None = None

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.truth, *self.models, *(self.decisions or ()))

    @property
    def models(self) -> tuple[str, ...]:
        return self.scores + self.predicted

    @property
    def outcome_id(self) -> str:
        """The truth column and its class settings, as a language-independent identifier."""
        positives = ", ".join(filter(None, (self.positive, *self.also_positive)))
        outcome_id = self.truth
        if positives:
            outcome_id += f" = {positives}"
        if self.leave_out:
            outcome_id += f" (≠ {', '.join(self.leave_out)})"
        return outcome_id


@dataclass(frozen=True)
class Roles:
    """The columns assigned to each role. A field that is None or empty is inferred, except weight and amount.

    The fields that `Target` also has describe the active target.
    """

    task: TaskKind | None = None
    truth: str | None = None
    scores: tuple[str, ...] = ()
    predicted: tuple[str, ...] = ()
    positive: str | None = None  # With many classes, this one is evaluated against the rest.
    also_positive: tuple[str, ...] = ()
    leave_out: tuple[str, ...] | None = None  # Outcomes that are neither class.
    is_label_set: bool = False  # Each cell of the truth lists labels, of which `positive` is evaluated.
    other_targets: tuple[Target, ...] = ()
    target_index: int = 0  # The position of the active target among `other_targets`.
    low_is_positive: tuple[str, ...] = ()
    high_is_positive: tuple[str, ...] = ()
    scales: dict[str, ScoreScale] = field(default_factory=dict)
    scalings: dict[str, Scaling] = field(default_factory=dict)  # By column of points.
    special: dict[str, tuple[float, ...]] = field(default_factory=dict)  # Missing-value codes, by column.
    decisions: tuple[str, ...] | None = None
    duration: str | None = None
    horizon: Annotated[float, Meta(gt=0)] | None = None  # When predictions are judged, in the duration's unit.
    weight: str | None = None
    count: str | None = None
    amount: str | None = None
    grade: str | None = None
    # User-defined, best first, by column.
    grade_orders: dict[str, tuple[str, ...]] = field(default_factory=dict)
    grade_ranks: dict[str, dict[str, float]] = field(default_factory=dict)  # For each score column of grades.
    sample: str | None = None
    date: str | None = None
    series: tuple[str, ...] | None = None
    lead_time: str | None = None
    season_length: Annotated[int, Meta(ge=1, le=MAX_SEASON_LENGTH)] | None = None  # In steps of the date.
    fold: str | None = None
    model_column: str | None = None
    stacked: tuple[str, ...] = ()  # Columns with separate values for each model in `model_column`.
    cluster: str | None = None
    features: tuple[str, ...] = ()  # The model's inputs. If empty, any column without a role may be one.
    rows_are_actual: bool | None = None  # The orientation of a confusion matrix.
    date_order: DateOrder | None = None
    settled: bool = False  # These roles were saved, so their columns' interpretation is not inferred again.
    set_aside: tuple[str, ...] = ()  # Columns known to be neither the truth nor a model.

    def get_columns(self, role: Role) -> tuple[str, ...]:
        value = getattr(self, role.key)
        if role.several:
            return tuple(value or ())
        return (value,) if value else ()

    @property
    def models(self) -> tuple[str, ...]:
        """The columns of scores, then those of predicted labels or values."""
        return self.scores + self.predicted

    @property
    def reserved_columns(self) -> set[str]:
        """Every column that has a role, or that inference must ignore."""
        role_columns = (column for role in ROLES for column in self.get_columns(role))
        return {*self.set_aside, *role_columns, *self.other_target_columns}

    @property
    def other_target_columns(self) -> set[str]:
        """The truth and model columns of `other_targets`."""
        return {column for target in self.other_targets for column in target.columns}

    def get_role(self, column: str) -> Role | None:
        """Return the role of `column` for the active target, or else for another one."""
        if role := next((role for role in ROLES if column in self.get_columns(role)), None):
            return role
        for target in self.other_targets:
            if column in target.columns:
                return Roles(**vars(target)).get_role(column)
        return None

    @property
    def active_target(self) -> Target:
        values = {item.name: getattr(self, item.name) for item in fields(Target)}
        values["truth"] = self.truth or ""
        if not any(target.models for target in self.other_targets):
            values |= {"scores": (), "predicted": (), "decisions": None}
        return Target(**values)

    @property
    def targets(self) -> tuple[Target, ...]:
        """All targets in order, including the active one."""
        return (*self.other_targets[: self.target_index], self.active_target, *self.other_targets[self.target_index :])

    def with_targets(self, targets: Sequence[Target], active_index: int = 0) -> Roles:
        """Return a copy that has `targets`, of which the one at `active_index` is active."""
        values = vars(targets[active_index]).copy()
        if not targets[active_index].models:
            del values["scores"], values["predicted"], values["decisions"]
        other_targets = (*targets[:active_index], *targets[active_index + 1 :])
        return replace(self, **values, other_targets=other_targets, target_index=active_index)

    def select_targets(self, predicate: Callable[[Target], bool]) -> Roles:
        """Return a copy with the active target, and those of `other_targets` that satisfy `predicate`."""
        target_index = sum(map(predicate, self.other_targets[: self.target_index]))
        return replace(self, other_targets=tuple(filter(predicate, self.other_targets)), target_index=target_index)

    def is_plain_column(self, column: str) -> bool:
        """Return True if `column` has no role other than being an input of the model or naming a series."""
        role = self.get_role(column)
        return role is None or role.key in ("features", "series")

    def with_columns_renamed(self, rename: Callable[[str, Role], str | None]) -> Roles:
        """Return a copy with `rename` applied to each column. A column that maps to None loses its role."""
        changes: dict[str, Any] = {}
        for role in filter(self.get_columns, ROLES):
            names = [rename(column, role) for column in self.get_columns(role)]
            if role.several:
                changes[role.key] = tuple(dict.fromkeys(filter(None, names)))
            else:
                changes[role.key] = names[0] or None
        return replace(self, **changes)

    def restrict_to(self, columns: Container[str]) -> Roles:
        """Return a copy in which only `columns` keep their roles."""
        return self.with_columns_renamed(lambda name, _role: name if name in columns else None)

    def with_settings_renamed(self, rename: Callable[[str], Iterable[str]]) -> Roles:
        """Return a copy with each column's direction, scale and special values moved to the names from `rename`."""
        return replace(
            self,
            low_is_positive=tuple(dict.fromkeys(new for old in self.low_is_positive for new in rename(old))),
            high_is_positive=tuple(dict.fromkeys(new for old in self.high_is_positive for new in rename(old))),
            scales={new: scale for old, scale in self.scales.items() for new in rename(old)},
            scalings={new: scaling for old, scaling in self.scalings.items() for new in rename(old)},
            special={new: codes for old, codes in self.special.items() for new in rename(old)},
        )

    def with_truth(self, truth: str | None, is_frozen: bool = False) -> Roles:
        """Replace the truth column and reset its classes, unless the reference `is_frozen` and so fixes them."""
        if is_frozen:
            return replace(self, truth=truth)
        return replace(self.with_targets([Target("")]), truth=truth, task=None if self.other_targets else self.task)

    def with_role(self, column: str, role: Role | None) -> Roles:
        """Return a copy in which `column` has only `role`, or no role if that is None.

        A single-column role that it vacates, other than the truth, is set to `NO_COLUMN` so that inference does not
        reassign it.
        """
        roles, previous_role = (
            self.with_columns_renamed(lambda name, _role: None if name == column else name),
            self.get_role(column),
        )
        roles = roles.select_targets(lambda target: column not in target.columns)
        changes: dict[str, Any] = {}
        if previous_role and not previous_role.several and previous_role.key != "truth":
            changes[previous_role.key] = NO_COLUMN
        if role:
            changes[role.key] = (*roles.get_columns(role), column) if role.several else column
        return replace(roles, **changes)
