"""Multiclass charts: one-vs-rest curves and the confusion heat map."""

from dataclasses import replace

import numpy as np

from core.analysis.evaluator import Evaluator
from core.analysis.performance.confusion import get_sparse_confusion
from core.base.i18n import _
from core.stats.plot_data.confusion import build_confusion_grid
from core.views.chart import Axis, Chart, DensityGrid
from core.views.items import define_item
from core.views.overview.binary_charts import PR, ROC, CurveSpec, build_chance_line
from core.views.plotting import palette

_HEAT_MAP_OPACITIES = tuple(level / 16 for level in range(17))


def _build_one_vs_rest_chart(evaluator: Evaluator, curve: CurveSpec) -> Chart | None:
    """Plot `curve` for each of the largest classes. Return None if the model has no class probabilities."""
    subset, classes, model = evaluator.subset, evaluator.dataset.classes, evaluator.model
    if not evaluator.dataset.get_model(model).probabilities:
        return None
    support = subset.get_class_scores(model).support
    largest_indices = np.argsort(-support, kind="stable")[: palette.MAX_SERIES].tolist()
    class_indices = sorted(index for index in largest_indices if support[index])
    series = [
        curve.build_series(classes[index], colour, subset.get_class_sweep(model, index))
        for index, colour in zip(class_indices, palette.get_series_colours(len(class_indices)), strict=True)
    ]
    if curve is ROC and len(class_indices) < palette.MAX_SERIES:
        series.append(build_chance_line())
    if np.count_nonzero(support) > palette.MAX_SERIES:
        title = _("{curve}: the {n} largest classes, each against the rest", curve=curve.title, n=palette.MAX_SERIES)
    else:
        title = _("{curve}: each class against the rest", curve=curve.title)
    return replace(curve.build_chart(series), key=f"class_{curve.key}", title=title)


@define_item(per_model=True)
def build_class_roc_chart(evaluator: Evaluator) -> Chart | None:
    return _build_one_vs_rest_chart(evaluator, ROC)


@define_item(per_model=True)
def build_class_precision_recall_chart(evaluator: Evaluator) -> Chart | None:
    return _build_one_vs_rest_chart(evaluator, PR)


def build_confusion_heat_map(evaluator: Evaluator) -> Chart:
    """Return the row-normalised confusion matrix as a heat map, for too many classes to show as numbers."""
    cells, classes = get_sparse_confusion(evaluator, evaluator.model), evaluator.dataset.classes
    axis_range = -0.5, len(classes) - 0.5
    compute_levels = build_confusion_grid(cells, len(classes), len(_HEAT_MAP_OPACITIES))
    x, y = Axis(_("Predicted"), axis_range, categories=classes), Axis(_("Actual"), axis_range, categories=classes[::-1])
    density = DensityGrid(palette.get_model_colour(evaluator, evaluator.model), compute_levels, _HEAT_MAP_OPACITIES)
    return Chart("heat_map", _("Confusion matrix"), x, y, (), density=density)
