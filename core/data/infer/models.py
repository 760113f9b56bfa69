"""Build the plan for reading a table: its task, and how each model's columns are read."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace

from core.base import column_keywords as keywords
from core.base import limits
from core.base.i18n import LazyString
from core.base.messages import InputError, format_name_list
from core.data.columns.column_buffers import TooManyLabelsError
from core.data.columns.labels import is_number, sort_label_keys
from core.data.columns.outcome_rules import NumericOutcomeRule
from core.data.columns.prediction_intervals import IntervalColumns, find_interval_columns
from core.data.columns.profile import TableProfile
from core.data.dataset import OutputType
from core.data.infer import class_columns
from core.data.infer.class_columns import Family, find_probability_families
from core.data.infer.identities import MAX_FEW_CLASSES, has_same_scale, holds_labels
from core.data.infer.name_evidence import classify_output_name
from core.data.infer.outcomes import build_too_many_classes_error
from core.data.infer.questions import ModelColumns, infer_models
from core.files.table import ColumnType
from core.settings.roles import Roles, ScoreScale, TaskKind


@dataclass(frozen=True)
class Plan:
    """The columns to read, and how to interpret them."""

    roles: Roles
    output: OutputType
    class_families: dict[str, Family] = field(default_factory=dict)  # By model, the column of each of many classes.
    class_pairs: tuple[Family, ...] = ()  # Binary models that have a column for each class.
    logit_pairs: tuple[Family, ...] = ()  # Likewise, but the score is their difference.
    confidence_in: dict[str, str] = field(default_factory=dict)  # Predicted label columns, by score column.
    in_percent: frozenset[str] = frozenset()  # The scores that other columns show to be in percent.
    decisions: tuple[str, ...] = ()
    intervals: dict[str, list[IntervalColumns]] = field(default_factory=dict)  # By model.
    number_rule: NumericOutcomeRule | None = None
    ignored: dict[str, LazyString] = field(default_factory=dict)  # Why each likely column is no model.

    @property
    def column_kinds(self) -> dict[str, ColumnType]:
        """The kind to read the truth and each model column as."""
        label_kind = ColumnType.NUMBER if self.output is OutputType.VALUES else ColumnType.LABEL
        kinds = {str(self.roles.truth): ColumnType.NUMBER if self.number_rule else label_kind}
        kinds |= dict.fromkeys([*self.roles.predicted, *self.confidence_in.values()], label_kind)
        return kinds | dict.fromkeys(self.roles.scores, ColumnType.NUMBER)

    @property
    def bounds(self) -> list[str]:
        return [name for pairs in self.intervals.values() for pair in pairs for name in (pair.lower, pair.upper)]

    @property
    def all_column_kinds(self) -> dict[str, ColumnType]:
        return (
            dict.fromkeys(self.decisions, ColumnType.LABEL)
            | dict.fromkeys(self.bounds, ColumnType.NUMBER)
            | self.column_kinds
        )


def _group_class_scores(
    profile: TableProfile, roles: Roles, classes: Collection[str], inferred: ModelColumns
) -> list[Family]:
    """Partition `roles.scores` into families with a column for each class; return none if that fails."""
    for family in class_columns.find_families(roles.scores, classes):
        if len(family) == len(roles.scores):
            return [family]
    label = profile[next(iter(roles.predicted), str(roles.truth))]
    families = find_probability_families(profile, roles.scores, classes) or list(inferred.families)
    shares = class_columns.find_shares([profile[name] for name in roles.scores])
    families = families or class_columns.match_family_by_values(shares, label, classes)
    return families if sum(map(len, families)) == len(roles.scores) else []


def _build_cutoff_question(truth: str) -> InputError:
    text = LazyString(
        "Column “{column}” holds numbers that the scores do not predict. Say which are positive, such as >30, "
        "or choose regression.",
        column=truth,
    )
    return InputError(text, "outcomes")


def _build_unmatched_scores_error(roles: Roles, classes: Collection[str]) -> InputError:
    # Class codes are consecutive, while days past due are many or far apart.
    are_numbers = len(classes) > 3 and all(map(is_number, classes)) and len(roles.scores) < len(classes) / 2
    if are_numbers and (len(classes) > 12 or max(map(float, classes)) > 3 * len(classes)):
        return _build_cutoff_question(str(roles.truth))
    if len(classes) > 2 and (len(roles.scores) == 1 or len(classes) == 3):
        return build_too_many_classes_error(sort_label_keys(classes))
    text = LazyString(
        "The score columns {columns} cannot be matched by name to the classes {classes}. Each class needs a column "
        "named after it; or choose a positive class to evaluate it against the rest.",
        columns=format_name_list(roles.scores),
        classes=format_name_list(sort_label_keys(classes)),
    )
    return InputError(text, "positive")


def _list_percent_columns(profile: TableProfile, families: Iterable[Family]) -> frozenset[str]:
    """Return the columns of each of `families` that sums to 100."""
    groups = [[profile[name] for name in family.values()] for family in families]
    return frozenset(column.name for group in groups if class_columns.sum_to(group, 100) for column in group)


def _plan_classification(profile: TableProfile, roles: Roles, classes: Collection[str], inferred: ModelColumns) -> Plan:
    truth = profile[str(roles.truth)]
    if truth.is_fractional and len(classes) > MAX_FEW_CLASSES:
        text = LazyString(
            "Column “{column}” holds amounts, not classes. Choose regression, or another truth.", column=truth.name
        )
        raise InputError(text, "task")
    if len(classes) > limits.MAX_CLASSES:
        raise TooManyLabelsError(truth.name, len(classes))
    per_class = list(inferred.families) or find_probability_families(profile, roles.scores, classes)
    is_multiclass = len(classes) > 2 or any(len(family) > 2 for family in per_class)
    predictions = [profile[name] for name in roles.predicted]
    if (
        not roles.scores
        and not is_multiclass
        and all(c.is_fractional and not holds_labels(c, classes) for c in predictions)
    ):
        roles = replace(roles, scores=roles.predicted, predicted=())
    if not roles.scores:
        return Plan(roles, OutputType.LABELS)
    if is_multiclass or roles.task is TaskKind.MULTICLASS:
        if families := _group_class_scores(profile, roles, classes, inferred):
            by_model = dict(zip(class_columns.build_family_names(families), families, strict=True))
            roles = replace(roles, task=TaskKind.MULTICLASS)
            return Plan(roles, OutputType.LABELS, by_model, in_percent=_list_percent_columns(profile, families))
        if roles.positive is None:
            raise _build_unmatched_scores_error(roles, classes)
    return _plan_binary_scores(profile, roles, classes, per_class)


def _find_confidence_labels(profile: TableProfile, roles: Roles, classes: Collection[str]) -> dict[str, str]:
    """Return the predicted label column of each score that is the confidence in it."""
    outputs = [c for c in profile.list_columns_except({roles.truth, *roles.scores}) if classify_output_name(profile, c)]
    label_columns = [column for column in outputs if holds_labels(column, classes)]
    labels = {}
    for name in roles.scores:
        if name == "prediction_score" and "prediction_label" in profile.columns and len(classes) > 2:
            text = LazyString(
                "Column “{column}” is the confidence in the predicted label. With more than two classes, "
                "that is not the probability of any one class.",
                column=name,
            )
            raise InputError(text, "scores")
        # What was saved as a plain score stays one.
        may_be_percent = roles.scales.get(name) is ScoreScale.PERCENT or (
            name not in roles.scales and not roles.settled
        )
        label = class_columns.find_confidence_label(profile[name], label_columns, classes)
        if label and (may_be_percent or profile[name].is_probability):
            labels[name] = label
    return labels


def _plan_binary_scores(profile: TableProfile, roles: Roles, classes: Collection[str], families: list[Family]) -> Plan:
    roles = replace(roles, task=TaskKind.BINARY, predicted=())
    confidence_in = _find_confidence_labels(profile, roles, classes)
    logit_names = [name for name in roles.scores if name in roles.scales or not roles.settled]
    logit_pairs = tuple(class_columns.find_logit_pairs(profile, logit_names, classes))
    class_pairs = tuple(family for family in families if len(family) == 2 and family not in logit_pairs)
    in_percent = _list_percent_columns(profile, class_pairs) | {
        n for n in confidence_in if not profile[n].is_probability
    }
    return Plan(roles, OutputType.SCORES, {}, class_pairs, logit_pairs, confidence_in, in_percent)


def _plan_regression(profile: TableProfile, roles: Roles) -> Plan:
    truth, models = profile[str(roles.truth)], [profile[name] for name in roles.models]
    is_on_scale = any(column.is_blank or has_same_scale(truth.values, column.values) for column in models)
    # Points do not predict days past due, but whether those pass some limit.
    if roles.task is None and not is_on_scale and all(keywords.is_score(column.title) for column in models):
        raise _build_cutoff_question(truth.name)
    roles = replace(roles, task=TaskKind.REGRESSION, scores=(), predicted=roles.models, positive=None)
    return Plan(roles, OutputType.VALUES, intervals=find_interval_columns(profile, truth.name, roles.models))


def build_plan(profile: TableProfile, roles: Roles, classes: Collection[str]) -> Plan:
    """Return the plan for `roles.truth`, which holds `classes` as far as is known."""
    if roles.truth in roles.models:
        text = LazyString("Column “{column}” cannot be both the truth and a prediction.", column=roles.truth)
        raise InputError(text, "scores")
    inferred = ModelColumns(roles.task is TaskKind.REGRESSION)
    if not (roles.models and roles.task and roles.settled):
        inferred = infer_models(profile, roles, classes)
        roles = replace(roles, scores=inferred.scores, predicted=inferred.predicted)
    if inferred.is_regression:
        plan = _plan_regression(profile, roles)
    else:
        plan = _plan_classification(profile, roles, classes, inferred)
    if plan.output is OutputType.SCORES:
        plan = replace(plan, decisions=inferred.decisions if roles.decisions is None else roles.decisions)
    count = len(plan.roles.models) - len(plan.class_pairs)
    if count > limits.MAX_MODELS and not plan.class_families:
        text = LazyString(
            "There are {n} model columns; the limit is {limit}. Choose fewer.", n=count, limit=limits.MAX_MODELS
        )
        raise InputError(text, "scores")
    return replace(plan, ignored=inferred.ignored)
