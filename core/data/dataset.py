"""The whole table as arrays, ready to evaluate, with a record of every row excluded from the metrics."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from core.base.arrays import UNWEIGHTED, Array, BoolArray, FloatArray, RowSelection, Weights, sum_weights
from core.base.concurrency import cache_on_instance
from core.base.i18n import LazyString, _
from core.base.messages import Notice
from core.base.sorting import compute_min_max, is_rank_equivalent
from core.data.columns.timeline import ForecastIndex
from core.settings.roles import Scaling, TaskKind
from core.stats.logit_link import LogitLink, compute_sigmoid

if TYPE_CHECKING:
    from core.data.columns.store import Clusters, ExcludedCell
    from core.data.variables.column_index import ColumnIndex


class OutputType(Enum):
    """What the models produce."""

    SCORES = auto()
    LABELS = auto()
    VALUES = auto()


@dataclass(frozen=True)
class PredictionInterval:
    """A prediction interval. `level` is its nominal coverage, if the column names state it."""

    lower: FloatArray
    upper: FloatArray
    level: float | None
    columns: tuple[str, str]


@dataclass(frozen=True)
class Model:
    """One model's predictions for every row."""

    name: str
    values: Array  # Scores, indices into the classes, or predicted values.
    low_is_positive: bool = False
    probabilities: tuple[FloatArray, ...] = ()  # One per class.
    is_plain_score: bool = False  # Not a probability, even if it lies within 0 to 1.
    implied_threshold: float | None = None  # The threshold that reproduces the file's decision column.
    intervals: tuple[PredictionInterval, ...] = ()  # The widest first.
    renamed_from: str | None = None
    # Ascending (value, grade name) pairs, if the column holds grades.
    grades: tuple[tuple[float, str], ...] = ()
    # Mask of the rows with an outcome and this model's prediction. None if it equals `Dataset.labeled`.
    labeled: BoolArray | None = None
    scaling: Scaling | None = None  # Converts points to probabilities.

    @cached_property
    def is_probability(self) -> bool:
        """Whether the values are probabilities. The whole column decides, so that all subsets agree."""
        if self.is_plain_score:
            return False
        low, high = compute_min_max(self.values)
        return not (low < 0 or high > 1)

    @property
    def logit_link(self) -> LogitLink | None:
        """The map from sort keys to log-odds under `scaling`. Reversed points give the probability of a good."""
        if self.scaling is None:
            return None
        factor = math.log(2) / self.scaling.pdo
        good_logit_at_zero = math.log(self.scaling.odds) - factor * self.scaling.base
        return LogitLink(-good_logit_at_zero if self.low_is_positive else good_logit_at_zero, -factor)

    def to_probabilities(self, scores: FloatArray) -> FloatArray:
        """Convert `scores`, which are probabilities or scaled points, to probabilities of the positive class."""
        if link := self.logit_link:
            return compute_sigmoid(link.to_logits(scores if self.low_is_positive else -scores))
        return 1 - scores if self.low_is_positive else scores

    @property
    def column(self) -> str:
        """The model's column name in the file and in the roles."""
        return self.renamed_from or self.name


@dataclass(frozen=True)
class Exclusion:
    """The number of rows excluded for one reason, with the first few cells as examples."""

    reason: LazyString
    count: int
    examples: tuple[ExcludedCell, ...] = ()


@dataclass(frozen=True)
class TargetSet:
    """The names of all targets, and the datasets of those that are not active. Their rows are the active one's."""

    names: tuple[str, ...]
    active_index: int
    other_datasets: tuple[Dataset, ...]

    @property
    def active_name(self) -> str:
        return self.names[self.active_index]


@dataclass(frozen=True)
class FollowUp:
    """The time from the prediction to the event or to the end of observation, from the duration `column`."""

    column: str
    horizon: float
    durations: FloatArray
    has_event: BoolArray  # At any time, unlike `Dataset.truth`.
    snapshot_id: str | None = None  # The id column, if the file has a row for each id and age.
    cohort_months: FloatArray | None = None  # 12 × year + month − 1 at age 0, if the date column is the snapshot's.

    @cached_property
    def is_censored(self) -> BoolArray:
        """The mask of the rows whose observation ends before the horizon, with no event."""
        return ~self.has_event & (self.durations < self.horizon)


@dataclass(frozen=True)
class Dataset:
    """Each array has an entry for every row of the file. A missing prediction is NaN, or a negative index."""

    output: OutputType
    truth: Array  # With scores, True for a positive row; otherwise encoded like the models' values.
    models: tuple[Model, ...]
    classes: tuple[str, ...] = ()
    positive: int | None = None
    weights: Weights = UNWEIGHTED
    amounts: FloatArray | None = None  # The exposure of each case; NaN where it is unknown.
    # Mask of the cases, without totals or repeated headers. None means all rows.
    population: BoolArray | None = None
    # Mask of the rows with an outcome and every prediction. None means all rows.
    labeled: BoolArray | None = None
    # Mask of the rows with an outcome, with or without predictions. None means all rows.
    has_outcome: BoolArray | None = None
    follow_up: FollowUp | None = (
        None  # If set, `truth` is the event by the horizon, and the masks include censored rows.
    )
    column_index: ColumnIndex | None = None
    forecast_index: ForecastIndex | None = None
    exclusions: tuple[Exclusion, ...] = ()
    notices: tuple[Notice, ...] = ()
    # The negative class has no single label in the file, and is named "not …".
    has_generated_negative_name: bool = False
    targets: TargetSet | None = None  # None if there is only this target.
    is_label: bool = False  # This is one label of a multi-label task.

    @property
    def task(self) -> TaskKind:
        if self.is_label:
            return TaskKind.MULTILABEL
        if self.output is OutputType.VALUES:
            return TaskKind.REGRESSION
        return TaskKind.MULTICLASS if self.positive is None else TaskKind.BINARY

    @property
    def rows_read(self) -> int:
        return len(self.truth)

    @cached_property
    def rows_used(self) -> int:
        return self.rows_read if self.labeled is None else int(np.count_nonzero(self.labeled))

    @property
    def has_partial_coverage(self) -> bool:
        """Whether a model has labeled rows for which another model has no prediction."""
        return any(model.labeled is not None for model in self.models)

    def get_labeled_mask(self, model: str) -> BoolArray | None:
        """Return the mask of the rows with an outcome and a prediction of `model`. None means all rows."""
        model_mask = self.get_model(model).labeled
        return self.labeled if model_mask is None else model_mask

    def exclude_outcomes(self, row_mask: BoolArray) -> Dataset:
        """Return a copy in which the rows of `row_mask` are unlabeled, for every model."""

        def clear_rows(mask: BoolArray | None) -> BoolArray:
            return ~row_mask if mask is None else mask & ~row_mask

        models = tuple(
            model if model.labeled is None else replace(model, labeled=clear_rows(model.labeled))
            for model in self.models
        )
        return replace(self, models=models, labeled=clear_rows(self.labeled), has_outcome=clear_rows(self.has_outcome))

    @cache_on_instance
    def count_rows_used(self, model: str) -> int:
        mask = self.get_labeled_mask(model)
        return self.rows_read if mask is None else int(np.count_nonzero(mask))

    @property
    def positive_label(self) -> str | None:
        return None if self.positive is None else self.classes[self.positive]

    @property
    def class_names(self) -> tuple[str, ...]:
        """The class names for display. Settings and JSON use `classes`."""
        if not self.has_generated_negative_name:
            return self.classes
        negative_name = _("not {name}", name=self.positive_label)
        return tuple(name if index == self.positive else negative_name for index, name in enumerate(self.classes))

    def with_clusters(self, clusters: Clusters) -> Dataset:
        """Return a copy with the cluster codes in its weights, and a notice that intervals allow for them."""
        text = LazyString(
            "Rows with the same “{column}” are not independent, and intervals and tests allow for that (ids: {n}).",
            column=clusters.column,
            n=f"{clusters.count:,}",
        )
        weights = replace(self.weights, cluster=clusters.codes)
        return replace(self, weights=weights, notices=(*self.notices, Notice(text)))

    def map_targets(self, convert: Callable[[Dataset], Dataset]) -> Dataset:
        """Return this dataset and those of the other targets after `convert`."""
        if self.targets is None:
            return convert(self)
        other_datasets = tuple(map(convert, self.targets.other_datasets))
        return replace(convert(self), targets=replace(self.targets, other_datasets=other_datasets))

    def select_target(self, index: int) -> Dataset:
        """Return the dataset of the target at `index`, with this one among its other targets."""
        assert self.targets is not None
        datasets = list(self.targets.other_datasets)
        datasets.insert(self.targets.active_index, replace(self, targets=None))
        dataset = datasets.pop(index)
        return replace(dataset, targets=TargetSet(self.targets.names, index, tuple(datasets)))

    def get_model(self, name: str) -> Model:
        return next(model for model in self.models if model.name == name)

    def build_reversed_directions(self, model_names: Collection[str]) -> dict[str, tuple[str, ...]]:
        """Return the role changes that reverse the score direction of `model_names` and keep all others."""
        low_columns = tuple(
            model.column for model in self.models if model.low_is_positive != (model.name in model_names)
        )
        high_columns = tuple(model.column for model in self.models if model.column not in low_columns)
        return {"low_is_positive": low_columns, "high_is_positive": high_columns}

    def compute_prediction_mask(self, values: Array) -> BoolArray:
        """Return a mask of the entries of a model's `values` that are not missing."""
        return values >= 0 if self.output is OutputType.LABELS else ~np.isnan(values)

    def has_any_prediction(self, selection: RowSelection) -> BoolArray:
        """Return a mask over `selection` of the rows in which at least one model has a prediction."""
        return np.asarray(
            np.any([self.compute_prediction_mask(model.values[selection]) for model in self.models], axis=0)
        )

    def is_probability(self, name: str) -> bool:
        return self.output is OutputType.SCORES and self.get_model(name).is_probability

    def has_probabilities(self, name: str) -> bool:
        """Return True if the scores of model `name` are probabilities, or points with a scaling."""
        return self.is_probability(name) or self.get_model(name).scaling is not None

    @cache_on_instance
    def have_same_ranking(self, first_name: str, second_name: str) -> bool:
        """Return True if two score models rank the rows equivalently, as scorecard points and their PD do."""
        return self.output is OutputType.SCORES and is_rank_equivalent(
            self.get_model(first_name).values, self.get_model(second_name).values
        )

    def are_same_model(self, first_name: str, second_name: str) -> bool:
        """Return True for a score and a probability that rank the same rows alike, such as points and their PD."""
        return (
            self.is_probability(first_name) != self.is_probability(second_name)
            and self.count_rows_used(first_name) == self.count_rows_used(second_name)
            and self.have_same_ranking(first_name, second_name)
        )

    @cached_property
    def unit_case_weight(self) -> float:
        """The weight of one case: 1, or the mean sampling weight if that is smaller."""
        if self.weights.weight is None or not self.rows_used:
            return 1.0
        weights = self.weights if self.labeled is None else self.weights[self.labeled]
        return min(1.0, sum_weights(weights.row_weights, self.rows_used) / weights.count_cases(self.rows_used))
