"""Page definitions. Each page lists the charts and tables of one window tab and one report section."""

from collections.abc import Callable
from dataclasses import dataclass

from core.analysis.diagnostics.precompute import should_show_variables
from core.analysis.evaluator import Evaluator
from core.analysis.monitoring.stability import has_stability_content
from core.analysis.performance.segments import get_segment_groups
from core.base.i18n import LazyString
from core.views import summaries
from core.views.calibration import charts as calibration_charts
from core.views.calibration import grade_charts, grade_tables
from core.views.calibration.recalibration import build_recalibration_table
from core.views.chart import Chart
from core.views.comparison import charts as compare_charts
from core.views.comparison import tables as compare_tables
from core.views.comparison import value_tables
from core.views.cutoff import band_tables, strategy_tables, threshold_tables, zone_tables
from core.views.cutoff import charts as cutoff_charts
from core.views.diagnostics.sections import CHANGES, WEAK_SPOTS, DeferredSection
from core.views.diagnostics.summaries import summarize_variables
from core.views.forecast import charts as forecast_charts
from core.views.forecast import tables as forecast_tables
from core.views.forecast.sentences import summarize_errors
from core.views.items import ViewItem
from core.views.overview import binary_charts, confusion_tables, metric_tables, multiclass_charts, regression_charts
from core.views.segments import charts as segment_charts
from core.views.segments import tables as segment_tables
from core.views.segments.subgroup_tests import build_subgroup_test_table
from core.views.stability import charts as stability_charts
from core.views.stability import history_charts, history_tables, status_tables
from core.views.stability import tables as stability_tables
from core.views.survival import charts as survival_charts
from core.views.survival import tables as survival_tables
from core.views.table import Table
from core.views.targets import charts as target_charts
from core.views.targets import tables as target_tables
from core.views.variables import charts as variable_charts
from core.views.variables import variable_tables

type ChartItem = ViewItem[Chart | None]
type TableItem = ViewItem[Table | None]


def _has_outcomes(evaluator: Evaluator) -> bool:
    return evaluator.has_outcomes


@dataclass(frozen=True)
class Page:
    key: str  # The tab's key. The overview pages of all tasks share one.
    title: LazyString
    charts: tuple[ChartItem, ...] = ()
    tables: tuple[TableItem, ...] = ()
    is_applicable: Callable[[Evaluator], bool] = _has_outcomes
    # Returns the sentences at the top of the tab. A report lists them among its findings.
    format_verdict: Callable[[Evaluator], list[str]] = lambda _evaluator: []
    is_reported: Callable[[Evaluator], bool] = lambda _evaluator: True
    leading_tables: tuple[TableItem, ...] = ()  # The subset of `tables` shown above the charts.
    verdict_depends_on_threshold: bool = False
    deferred_section: DeferredSection | None = None
    one_page_charts: tuple[ChartItem, ...] = ()  # Follow `charts` in the one-page report.

    @property
    def all_tables(self) -> tuple[TableItem, ...]:
        """The tables including those of the deferred section, for a report."""
        return (
            (*self.deferred_section.leading_tables, *self.tables, *self.deferred_section.trailing_tables)
            if self.deferred_section
            else self.tables
        )


def _has_probabilities(evaluator: Evaluator) -> bool:
    return evaluator.has_outcomes and any(map(evaluator.dataset.has_probabilities, evaluator.models))


def _can_segment(evaluator: Evaluator) -> bool:
    """Return True if segments or folds are configured, or a column can be suggested to segment by."""
    if evaluator.config.slicing.segments or evaluator.roles.fold:
        return True
    has_metrics = evaluator.has_outcomes or evaluator.has_scores
    return has_metrics and evaluator.suggested_segment is not None


_OVERVIEW = LazyString("Overview")
_STRATEGY_TABLES = (
    strategy_tables.build_decision_matrix_table,
    strategy_tables.build_waterfall_table,
    strategy_tables.build_rule_table,
    zone_tables.build_zone_table,
)

# Each task lists its pages by these keys.
PAGES = {
    "scores": Page(
        "overview",
        _OVERVIEW,
        (
            binary_charts.build_roc_chart,
            binary_charts.build_precision_recall_chart,
            binary_charts.build_score_distribution_chart,
        ),
        (confusion_tables.build_confusion_table,),
        one_page_charts=(binary_charts.build_ks_chart,),
    ),
    "labels": Page(
        "overview",
        _OVERVIEW,
        tables=(
            confusion_tables.build_confusion_table,
            confusion_tables.build_per_class_table,
            confusion_tables.build_confused_pairs_table,
        ),
    ),
    "amounts": Page(
        "overview",
        _OVERVIEW,
        (
            regression_charts.build_predicted_vs_actual_chart,
            regression_charts.build_residual_chart,
            regression_charts.build_error_distribution_chart,
            regression_charts.build_within_tolerance_chart,
        ),
    ),
    "targets": Page(
        "targets",
        LazyString("Targets"),
        (target_charts.build_target_roc_chart, target_charts.build_target_precision_recall_chart),
        target_tables.TABLE_ITEMS,
        leading_tables=target_tables.TABLE_ITEMS,
        is_applicable=lambda evaluator: evaluator.dataset.targets is not None,
        format_verdict=target_tables.summarize_targets,
        verdict_depends_on_threshold=True,
    ),
    "forecasts": Page(
        "overview",
        _OVERVIEW,
        (
            forecast_charts.build_time_course_chart,
            regression_charts.build_predicted_vs_actual_chart,
            regression_charts.build_within_tolerance_chart,
        ),
        one_page_charts=(forecast_charts.build_lead_time_chart, regression_charts.build_error_distribution_chart),
    ),
    "errors": Page(
        "errors",
        LazyString("Errors##tab"),
        (
            forecast_charts.build_lead_time_chart,
            regression_charts.build_residual_chart,
            regression_charts.build_error_distribution_chart,
        ),
        (
            forecast_tables.build_series_winner_table,
            forecast_tables.build_lead_time_table,
            forecast_tables.build_series_error_table,
            forecast_tables.build_quantile_table,
        ),
        format_verdict=summarize_errors,
    ),
    "curves": Page(
        "curves",
        LazyString("Curves"),
        (multiclass_charts.build_class_roc_chart, multiclass_charts.build_class_precision_recall_chart),
    ),
    "cutoff": Page(
        "cutoff",
        LazyString("Cutoff"),
        (
            cutoff_charts.build_approval_count_chart,
            cutoff_charts.build_approval_amount_chart,
            cutoff_charts.build_profit_chart,
            binary_charts.build_metrics_by_threshold_chart,
            binary_charts.build_ks_chart,
            binary_charts.build_gains_chart,
            binary_charts.build_lift_chart,
            cutoff_charts.build_band_event_rate_chart,
        ),
        (
            compare_tables.build_leading_accuracy_table,
            *_STRATEGY_TABLES,
            strategy_tables.build_rule_amount_table,
            band_tables.build_band_table,
            band_tables.build_cumulative_band_table,
            threshold_tables.build_threshold_table,
        ),
        leading_tables=_STRATEGY_TABLES,
        format_verdict=summaries.summarize_cutoff,
        verdict_depends_on_threshold=True,
    ),
    "calibration": Page(
        "calibration",
        LazyString("Calibration"),
        (
            grade_charts.build_grade_rate_chart,
            calibration_charts.build_reliability_chart,
            calibration_charts.build_decision_curve_chart,
            binary_charts.build_score_distribution_chart,
        ),
        (
            grade_tables.build_grade_test_table,
            metric_tables.build_calibration_metrics_table,
            build_recalibration_table,
            metric_tables.build_calibration_tests_table,
            band_tables.build_jeffreys_table,
        ),
        _has_probabilities,
        summaries.summarize_calibration,
    ),
    "survival": Page(
        "survival",
        LazyString("Time to event"),
        (survival_charts.build_vintage_chart, survival_charts.build_kaplan_meier_chart),
        (
            survival_tables.build_cohort_triangle,
            survival_tables.build_band_triangle,
            survival_tables.build_horizon_table,
        ),
        lambda evaluator: evaluator.dataset.follow_up is not None and evaluator.subset.outcome_row_count > 0,
        survival_tables.summarize_follow_up,
    ),
    "compare": Page(
        "compare",
        LazyString("Compare"),
        (compare_charts.build_ranking_chart, compare_charts.build_difference_chart),
        (
            compare_tables.build_ranking_table,
            value_tables.build_challenger_value_table,
            value_tables.build_incremental_table,
            compare_tables.build_pairwise_table,
            compare_tables.build_swap_set_table,
            compare_tables.build_crosstab_rate_table,
            compare_tables.build_crosstab_count_table,
            compare_tables.build_diagnostic_accuracy_table,
        ),
        is_applicable=lambda evaluator: evaluator.has_outcomes and len(evaluator.distinct_models) > 1,
        format_verdict=summaries.summarize_comparison,
        verdict_depends_on_threshold=True,
    ),
    "segments": Page(
        "segments",
        LazyString("Segments"),
        (
            segment_charts.build_segment_metric_chart,
            segment_charts.build_segment_roc_chart,
            segment_charts.build_segment_precision_recall_chart,
            segment_charts.build_segment_tolerance_chart,
        ),
        (
            segment_tables.build_segment_heat_map,
            segment_tables.build_fold_summary_table,
            segment_tables.build_segment_table,
            build_subgroup_test_table,
        ),
        _can_segment,
        summaries.summarize_segments,
        lambda evaluator: bool(get_segment_groups(evaluator)[1]) or WEAK_SPOTS.is_applicable(evaluator),
        deferred_section=WEAK_SPOTS,
    ),
    "stability": Page(
        "stability",
        LazyString("Stability"),
        (
            *history_charts.CHART_ITEMS,
            stability_charts.build_trend_chart,
            stability_charts.build_bias_trend_chart,
            stability_charts.build_outcome_trend_chart,
            stability_charts.build_psi_trend_chart,
            stability_charts.build_volume_chart,
            stability_charts.build_band_share_chart,
            stability_charts.build_rank_order_chart,
            stability_charts.build_unlabeled_score_chart,
        ),
        (
            status_tables.build_metric_status_table,
            history_tables.build_model_history_table,
            history_tables.build_variable_history_table,
            zone_tables.build_unlabeled_zone_table,
            strategy_tables.build_unlabeled_rule_table,
            stability_tables.build_sample_table,
            stability_tables.build_period_table,
            grade_tables.build_migration_table,
            stability_tables.build_fixed_cutoff_table,
            strategy_tables.build_rule_hit_trend_table,
            strategy_tables.build_rule_lift_trend_table,
            stability_tables.build_rank_order_table,
            stability_tables.build_psi_contribution_table,
        ),
        has_stability_content,
        summaries.summarize_stability,
        leading_tables=(status_tables.build_metric_status_table,),
        verdict_depends_on_threshold=True,
        deferred_section=CHANGES,
    ),
    "variables": Page(
        "variables",
        LazyString("Variables"),
        (
            variable_charts.build_bin_outcome_chart,
            variable_charts.build_bin_share_chart,
            variable_charts.build_psi_trend_chart,
            variable_charts.build_missing_rate_chart,
        ),
        (
            variable_tables.build_variable_table,
            variable_tables.build_bin_table,
            variable_tables.build_bin_order_table,
            variable_tables.build_bin_share_table,
        ),
        should_show_variables,
        summarize_variables,
    ),
}


def get_pages(evaluator: Evaluator) -> list[Page]:
    """Return the applicable pages in tab order. Fast enough to call on the GUI thread."""
    pages = [PAGES[key] for key in ("targets", *evaluator.task.page_keys) if PAGES[key].is_applicable(evaluator)]
    if not evaluator.has_outcomes:
        # Without outcomes only population drift can be measured, so Stability comes first.
        pages.sort(key=lambda page: page.key != "stability")
    return pages
