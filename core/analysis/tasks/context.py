"""The part of the evaluator that tasks read. The evaluator imports the tasks, so they cannot import it."""

from typing import Any, Protocol

from core.analysis.grouping import Grouping
from core.analysis.subset import Subset
from core.analysis.thresholds.policy import DecisionPolicy
from core.base.formatting import MetricValue
from core.data.dataset import Dataset
from core.settings.evaluation_config import EvaluationConfig
from core.stats.metrics import Metric


class TaskContext(Protocol):
    """`Evaluator` implements and documents these members."""

    @property
    def dataset(self) -> Dataset: ...
    @property
    def config(self) -> EvaluationConfig: ...
    @property
    def grouping(self) -> Grouping: ...
    @property
    def subset(self) -> Subset: ...
    @property
    def models(self) -> tuple[str, ...]: ...
    @property
    def model(self) -> str: ...
    @property
    def tolerance(self) -> float: ...
    def get_policy(self, model: str) -> DecisionPolicy: ...
    def evaluate_subset(
        self, metric: Metric[Any], model: str, subset: Subset, with_interval: bool = True
    ) -> MetricValue: ...
