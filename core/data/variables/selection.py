"""Select the columns that are variables: possible model inputs, as opposed to outputs and outcomes."""

from collections.abc import Iterator

from core.base import column_keywords
from core.base.concurrency import cache_on_instance
from core.base.limits import MAX_MODELS
from core.data.columns.association import is_monotone_transform
from core.data.columns.labels import to_label_key
from core.data.columns.profile import ColumnProfile
from core.data.variables.column_index import ColumnIndex
from core.files.table import ColumnType
from core.settings.evaluation_config import GroupingConfig
from core.stats.binning import MAX_DISCRETE_VALUES

_OUTPUT_KEYWORD_SETS = (
    column_keywords.PREDICTION,
    column_keywords.SCORE,
    column_keywords.MODEL,
    column_keywords.DECISION,
    column_keywords.CORRECT,
    column_keywords.SCORE_BAND,
    column_keywords.RESIDUAL,
)
_OUTCOME_KEYWORD_SETS = (
    column_keywords.TRUTH,
    column_keywords.TARGET,
    column_keywords.EVENT,
    column_keywords.FILLER,
    column_keywords.PERCENT,
    column_keywords.OUTPUT_QUALIFIER,
)


def _is_model_output(column: str, truth: str) -> bool:
    """Return True for names like "pd_old", "risk_grade" and "abs_error".

    "bureau_score" has a word that is unrelated to the outcome, and so is an input.
    """
    # SAS writes the outcome and its predictions as F_bad, I_bad and U_bad.
    if column.casefold() in (f"{prefix}_{truth}".casefold() for prefix in "fiu"):
        return True
    if not any(keyword_set.occurs_in(column) for keyword_set in _OUTPUT_KEYWORD_SETS):
        return False
    remaining_words = set(column_keywords.remove_keywords(column, *_OUTPUT_KEYWORD_SETS, *_OUTCOME_KEYWORD_SETS)) - set(
        column_keywords.tokenize(truth)
    )
    return all(word.isdigit() for word in remaining_words)


def _is_identifier_like(column: ColumnProfile) -> bool:
    """Return True for ids, names and free text, which are useless in bins and must not be saved."""
    non_blank_cells = [cell for cell in column.cells if cell]
    distinct_count = len(set(non_blank_cells))
    if column.is_id and not column_keywords.ENTITY.occurs_in(column.name):
        return distinct_count > min(MAX_DISCRETE_VALUES, len(non_blank_cells) / 2)
    return (
        distinct_count > max(MAX_DISCRETE_VALUES, len(non_blank_cells) / 2)
        or distinct_count == len(non_blank_cells) > 2
    )


def _is_restatement(column: ColumnProfile, column_index: ColumnIndex) -> bool:
    """Return True if `column` ranks the rows as a score does. So may an input, so it must also look like an output."""
    if not column.is_numeric:
        return False
    holds_points = column.is_count_like and column.numbers.min() >= 100 and column.numbers.max() <= 1_000
    if not holds_points and not column.has_keyword(*_OUTPUT_KEYWORD_SETS):
        return False
    profile = column_index.type_resolver.profile
    scores = [profile[name] for name in column_index.roles.scores[:MAX_MODELS] if name in profile.columns]
    return any(is_monotone_transform(column.values, score.values) for score in scores)


def _may_be_input(column: ColumnProfile, column_index: ColumnIndex) -> bool:
    """Return True if `column` is in `Roles.features` or, if that is empty, has no role and is no model output."""
    roles, profile = column_index.roles, column_index.type_resolver.profile
    if roles.features:
        return column.name in roles.features
    role = roles.get_role(column.name)
    if (role and role.key not in ("amount", "series")) or _is_model_output(column.name, str(roles.truth)):
        return False
    classes = profile[str(roles.truth)].classes if roles.truth in profile.columns else set()
    is_class_probability = to_label_key(column.name) in classes and column.is_probability
    return not is_class_probability and not _is_restatement(column, column_index)


def _iter_variable_types(column_index: ColumnIndex) -> Iterator[tuple[str, ColumnType]]:
    type_resolver = column_index.type_resolver
    for name in column_index.attribute_columns:
        column_profile = type_resolver.profile[name]
        if not _may_be_input(column_profile, column_index) or type_resolver.is_date(name):
            continue
        # A column that is populated late is blank in the head sample. Its later cells are most likely numbers.
        if column_profile.is_blank or type_resolver.is_binned(name, GroupingConfig()):
            yield name, ColumnType.NUMBER
        elif not _is_identifier_like(column_profile):
            yield name, ColumnType.LABEL


@cache_on_instance
def detect_variable_types(column_index: ColumnIndex) -> dict[str, ColumnType]:
    """Return NUMBER or LABEL for each variable, from the head sample alone so that nothing is read."""
    return dict(_iter_variable_types(column_index))


@cache_on_instance
def has_any_variable(column_index: ColumnIndex) -> bool:
    """Return True at the first variable found, since the tabs call this on files with thousands of columns."""
    return any(_iter_variable_types(column_index))
