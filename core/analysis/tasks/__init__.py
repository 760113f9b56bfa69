"""One `Task` class per prediction type: scores, binary or multiclass labels, probabilities, regression."""

from core.analysis.tasks.base import ClassificationTask, Task
from core.analysis.tasks.forecast import ForecastTask
from core.analysis.tasks.labels import BinaryLabelTask, MulticlassLabelTask, MulticlassProbabilityTask
from core.analysis.tasks.regression import RegressionTask
from core.analysis.tasks.scores import BinaryScoreTask
from core.data.dataset import Dataset

__all__ = [
    "BinaryLabelTask",
    "BinaryScoreTask",
    "ClassificationTask",
    "ForecastTask",
    "MulticlassLabelTask",
    "MulticlassProbabilityTask",
    "RegressionTask",
    "Task",
    "detect_task",
]

# The first task that supports a dataset is selected.
_TASKS: tuple[Task, ...] = (
    BinaryScoreTask(),
    ForecastTask(),
    RegressionTask(),
    BinaryLabelTask(),
    MulticlassProbabilityTask(),
    MulticlassLabelTask(),
)


def detect_task(dataset: Dataset) -> Task:
    return next(task for task in _TASKS if task.supports(dataset))
