"""Report columns that were ignored or could take a further role, each with the change that would use it."""

from core.base import column_keywords as keywords
from core.base.i18n import Domain, LazyString
from core.base.messages import Inference, Notice, SuggestedAction, format_name_list
from core.base.options import format_option
from core.data.columns.profile import ColumnProfile, TableProfile
from core.data.dataset import OutputType
from core.data.infer.grades import holds_grades
from core.data.infer.models import Plan
from core.settings.roles import Roles, TaskKind

_MAX_LISTED_COLUMNS = 8
_TASK_SUMMARIES = {
    TaskKind.BINARY: LazyString("the task is binary classification"),
    TaskKind.MULTICLASS: LazyString("the task is multiclass classification"),
    TaskKind.REGRESSION: LazyString("the task is regression"),
    TaskKind.MULTILABEL: LazyString("the task is multi-label classification"),
}
_FIELD_SUMMARIES = {
    "general": LazyString("the field is general"),
    "lending": LazyString("the field is lending"),
    "clinical": LazyString("the field is clinical"),
    "forecasting": LazyString("the field is forecasting"),
}


def build_truth_inference(truth: str, reason: LazyString) -> Inference:
    undo = SuggestedAction(LazyString("Choose another…"), "--truth COL", needs_user_input=True)
    return Inference(LazyString("“{column}” is the truth", column=truth), reason, undo)


def list_basic_inferences(requested: Roles, roles: Roles, field: Domain | None) -> list[Inference]:
    """Return the truth and the task of `roles` unless they were `requested`, and the guessed `field`."""
    if requested.settled:
        return []
    inferences = []
    if requested.truth is None:
        inferences.append(build_truth_inference(str(roles.truth), LazyString("Its name says so.")))
    if requested.task is None and roles.task:
        undo = SuggestedAction(LazyString("Choose another…"), "--task TASK", needs_user_input=True)
        reason = LazyString("The values of the truth and the predictions fit it.")
        inferences.append(Inference(_TASK_SUMMARIES[roles.task], reason, undo))
    if field:
        undo = SuggestedAction(LazyString("Choose another…"), "--vocabulary FIELD", needs_user_input=True)
        reason = LazyString("It is guessed from the names of the columns and classes, and changes no figure.")
        inferences.append(Inference(_FIELD_SUMMARIES[field], reason, undo))
    return inferences


def list_ignored_columns(plan: Plan, profile: TableProfile, roles: Roles) -> list[Inference]:
    """Return an inference for each column that looked like a model and is unused. Past a limit, they share one."""
    role, flag = ("scores", "--score") if plan.output is OutputType.SCORES else ("predicted", "--predicted")
    used_names = {*roles.reserved_columns, *plan.bounds, *plan.confidence_in.values()}
    names = [name for name in profile.columns if name in plan.ignored and name not in used_names]
    choose = SuggestedAction(LazyString("Choose the models…"), f"{flag} COL", needs_user_input=True)
    inferences = []
    for name in names[:_MAX_LISTED_COLUMNS]:
        models, undo = (*getattr(roles, role), name), choose
        if profile[name].is_numeric and not (plan.output is OutputType.LABELS and profile[name].is_fractional):
            undo = SuggestedAction(
                LazyString("Add it"), " ".join(format_option(flag, model) for model in models), {role: models}
            )
        inferences.append(Inference(LazyString("Ignored: “{column}”", column=name), plan.ignored[name], undo, (name,)))
    if remaining := names[_MAX_LISTED_COLUMNS:]:
        summary = LazyString("{n} more columns are ignored", n=len(remaining))
        inferences.append(
            Inference(
                summary, LazyString("They are {names}.", names=format_name_list(remaining)), choose, tuple(remaining)
            )
        )
    return inferences


def _is_body_weight(profile: TableProfile, column: ColumnProfile) -> bool:
    """Return True if a column named "weight" is beside a height, or varies as little as a body weight does."""
    if column.name.casefold() not in ("weight", "wt"):
        return False
    mean = float(column.numbers.mean())
    is_narrow = len(column.classes) > 10 and mean > 2 and column.numbers.std() < 0.35 * mean
    return bool(is_narrow) or any(other.has_keyword(keywords.BODY) for other in profile.columns.values())


def _offer_role(text: LazyString, label: LazyString, key: str, column: str) -> Notice:
    return Notice(text, SuggestedAction(label, format_option(f"--{key}", column), {key: column}))


def list_role_offers(profile: TableProfile, roles: Roles) -> list[Notice]:
    """Return notices that offer an unused column of weights, and one of counts."""
    free_columns = profile.list_columns_except(roles.reserved_columns)
    weights = [c.name for c in free_columns if keywords.WEIGHT.matches(c.name) and c.is_numeric]
    weights = [name for name in weights if not _is_body_weight(profile, profile[name])]
    counts = [c.name for c in free_columns if keywords.COUNT.matches(c.name) and c.is_numeric and not c.is_fractional]
    notices = []
    if weights and roles.weight is None:
        text = LazyString("Column “{column}” looks like sampling weights, and is not applied.", column=weights[0])
        notices.append(_offer_role(text, LazyString("Use as weights"), "weight", weights[0]))
    if counts and roles.count is None:
        text = LazyString(
            "Column “{column}” looks like a count of cases per row, and is not applied.", column=counts[0]
        )
        notices.append(_offer_role(text, LazyString("Use as counts"), "count", counts[0]))
    return notices


def list_possible_models(profile: TableProfile, roles: Roles, output: OutputType) -> tuple[str, ...]:
    """Return the columns that the user could add as models."""
    used_names = roles.reserved_columns - {*roles.predicted, roles.grade}
    free_columns = [column for column in profile.list_columns_except(used_names) if not column.is_id]
    if output is OutputType.LABELS:
        classes = profile[str(roles.truth)].classes
        return tuple(column.name for column in free_columns if not column.is_fractional and column.classes & classes)
    if roles.task is TaskKind.MULTICLASS:
        return ()
    truth, may_be_grades = profile[str(roles.truth)], output is OutputType.SCORES
    return tuple(c.name for c in free_columns if c.is_numeric or (may_be_grades and holds_grades(c, truth)))
