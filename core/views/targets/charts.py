"""The ROC and precision–recall curves of all targets."""

from dataclasses import replace

from core.analysis.evaluator import Evaluator
from core.analysis.performance.targets import list_target_evaluators
from core.base.i18n import _
from core.views.chart import Chart, SeriesStyle
from core.views.items import define_item
from core.views.overview.binary_charts import PR, ROC, CurveSpec, build_chance_line
from core.views.plotting import palette


def _build_curve_chart(evaluator: Evaluator, curve: CurveSpec) -> Chart | None:
    """Plot `curve` for each target that has scores and both classes. Return None for under two, or for too many."""
    sweeps = {}
    for target in list_target_evaluators(evaluator):
        if target.evaluator.has_scores:
            sweep = target.get_group(evaluator.selected_group).subset.get_sweep(target.evaluator.model)
            if sweep.positives and sweep.negatives:
                sweeps[target.name] = sweep
    if not 2 <= len(sweeps) <= palette.MAX_SERIES:
        return None
    series = [
        curve.build_series(name, colour, sweep, SeriesStyle.THIN_LINE)
        for (name, sweep), colour in zip(sweeps.items(), palette.get_series_colours(len(sweeps)), strict=True)
    ]
    if curve is ROC:
        series.append(replace(build_chance_line(), name=""))
    title = _("{chart} by target", chart=curve.title)
    return replace(curve.build_chart(series), key=f"target_{curve.key}", title=title)


@define_item()
def build_target_roc_chart(evaluator: Evaluator) -> Chart | None:
    return _build_curve_chart(evaluator, ROC)


@define_item()
def build_target_precision_recall_chart(evaluator: Evaluator) -> Chart | None:
    return _build_curve_chart(evaluator, PR)
