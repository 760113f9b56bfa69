"""Page sections that are computed in the background, because they read every variable."""

from collections.abc import Callable
from dataclasses import dataclass

from core.analysis.diagnostics import precompute
from core.analysis.evaluator import Evaluator
from core.base.concurrency import Progress
from core.base.i18n import LazyString
from core.views.diagnostics import summaries, tables
from core.views.items import ViewItem
from core.views.stability.status_tables import build_diagnostic_status_table
from core.views.table import Table


@dataclass(frozen=True)
class DeferredSection:
    """A section shown at the top of its page once `prepare` has run. The rest of the page does not wait for it."""

    progress_text: LazyString
    is_applicable: Callable[[Evaluator], bool]
    prepare: Callable[[Evaluator, Progress], None]
    format_verdict: Callable[[Evaluator], list[str]]
    leading_tables: tuple[ViewItem[Table | None], ...]
    trailing_tables: tuple[ViewItem[Table | None], ...] = ()  # Shown below the page's charts.


WEAK_SPOTS = DeferredSection(
    LazyString("Looking for weak spots"),
    precompute.should_show_weak_spots,
    precompute.prepare_weak_spots,
    summaries.summarize_weak_spots,
    (tables.build_weak_spot_table,),
)
CHANGES = DeferredSection(
    LazyString("Finding what changed"),
    precompute.should_show_changes,
    precompute.prepare_changes,
    summaries.summarize_changes,
    (build_diagnostic_status_table,),
    (
        tables.build_data_quality_table,
        tables.build_degraded_segment_table,
        tables.build_score_drift_table,
        tables.build_auc_decomposition_table,
        tables.build_estimated_performance_table,
    ),
)
