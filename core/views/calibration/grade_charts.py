"""The chart of predicted and observed event rate by grade."""

from core.analysis.evaluator import Evaluator
from core.analysis.grades.grade_calibration import summarize_grades
from core.base.formatting import MetricValue, NumberFormat
from core.base.i18n import _
from core.views.chart import Axis, Chart, SeriesStyle, build_category_axis, get_value_range
from core.views.items import define_item
from core.views.plotting import palette
from core.views.plotting.series import build_metric_series


@define_item(per_model=True)
def build_grade_rate_chart(evaluator: Evaluator) -> Chart | None:
    if not evaluator.dataset.has_probabilities(evaluator.model):
        return None
    tests = {grade.level.name: grade.test for grade in summarize_grades(evaluator, evaluator.model) if grade.test}
    if not tests:
        return None
    observed = [MetricValue(test.event_rate, NumberFormat.PERCENT, *test.interval) for test in tests.values()]
    predicted = [MetricValue(test.mean_probability) for test in tests.values()]
    positions, colour = range(len(tests))[::-1], palette.get_model_colour(evaluator, evaluator.model)
    series = [
        build_metric_series(
            _("Mean probability"), palette.NEUTRAL, SeriesStyle.LINE_WITH_DOTS, predicted, positions, horizontal=True
        ),
        build_metric_series(_("Event rate"), colour, SeriesStyle.DOTS, observed, positions, horizontal=True),
    ]
    x_axis = Axis(
        _("Event rate"), get_value_range([MetricValue(0.0), *observed, *predicted], 0.04), NumberFormat.PERCENT
    )
    return Chart(
        "grade_rates", _("Event rate by grade"), x_axis, build_category_axis(_("Grade"), list(tests)[::-1]), series
    )
