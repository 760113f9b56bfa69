"""Binning of a dataset's input variables under the current settings."""

from dataclasses import dataclass

from core.analysis.evaluator import Evaluator
from core.analysis.subset_cache import SubsetCache
from core.base.concurrency import Progress, cache_on_instance
from core.data.variables.encoder import BinnedVariable, BinningSpec, VariableEncoder
from core.data.variables.selection import detect_variable_types, has_any_variable
from core.files.table import ColumnType
from core.settings.feature_snapshots import VariableBins, VariableSnapshot

_MAX_AUTOMATIC_CELLS = 5_000_000


@dataclass(frozen=True)
class BinnedVariables:
    """The binned variables. `cache_key` identifies their bins without holding any rows."""

    variables: tuple[BinnedVariable, ...]

    @property
    def cache_key(self) -> tuple[VariableBins, ...]:
        return tuple(variable.bins for variable in self.variables)


def has_variables(evaluator: Evaluator) -> bool:
    """Return True if the data has any input variable. It is fast enough for the GUI thread."""
    return evaluator.dataset.column_index is not None and has_any_variable(evaluator.grouping.column_index)


def is_cheap_to_bin(evaluator: Evaluator) -> bool:
    """Return True if the variables have few enough cells to be read without the user requesting it."""
    return evaluator.dataset.rows_read * len(evaluator.grouping.column_index.attribute_columns) <= _MAX_AUTOMATIC_CELLS


def get_frozen_variables(evaluator: Evaluator, model: str) -> dict[str, VariableSnapshot]:
    """Return the variable snapshots of the model's frozen reference, by column."""
    frozen = evaluator.get_reference(model).stored
    return {variable.bins.column: variable for variable in frozen.variables} if frozen else {}


@cache_on_instance
def _get_encoder(subset_cache: SubsetCache) -> VariableEncoder:
    assert subset_cache.dataset.column_index is not None
    return VariableEncoder(subset_cache.dataset.column_index.columns, subset_cache.dataset.weights.count)


@cache_on_instance
def _build_binning_specs(evaluator: Evaluator) -> dict[str, BinningSpec]:
    """Return how to bin each variable: with its frozen bins if it has any, else fitted on the fitting rows."""
    grouping, specs = evaluator.grouping, {}
    frozen = {
        name: snapshot
        for model in evaluator.models
        for name, snapshot in get_frozen_variables(evaluator, model).items()
    }
    # A frozen variable keeps its type, even if its current values are all blank or constant.
    for name, kind in detect_variable_types(grouping.column_index).items():
        if name in frozen:
            bins = frozen[name].bins
            specs[name] = BinningSpec(
                ColumnType.NUMBER if bins.categories is None else ColumnType.LABEL, frozenset(), frozen=bins
            )
        else:
            edges = evaluator.config.variable_edges.get(name)
            specs[name] = BinningSpec(kind, grouping.fitting_subset.row_filter, grouping.roles.special.get(name), edges)
    return specs


def is_binning_cached(evaluator: Evaluator) -> bool:
    """Return True if `get_binned_variables` would return without reading the file."""
    # The first check avoids inspecting thousands of columns on the GUI thread.
    has_started = has_variables(evaluator) and _get_encoder(evaluator.grouping.subset_cache).has_cached_variables
    return has_started and not _get_encoder(evaluator.grouping.subset_cache).find_uncached(
        _build_binning_specs(evaluator)
    )


def get_binned_variables(evaluator: Evaluator, progress: Progress | None = None) -> BinnedVariables:
    """Return every input variable in its bins, reading the columns unless they are cached."""
    if not has_variables(evaluator):
        return BinnedVariables(())
    grouping = evaluator.grouping
    encoder, row_selection = _get_encoder(grouping.subset_cache), grouping.unfiltered_subset.row_selection
    return BinnedVariables(
        tuple(
            encoder.encode_variables(
                _build_binning_specs(evaluator),
                row_selection,
                grouping.fitting_subset.row_selection,
                progress or Progress(),
            )
        )
    )
