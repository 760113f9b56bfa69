"""The three report outlines: the order of their sections, and what goes in the appendices."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from core.analysis.evaluator import Evaluator
from core.base.i18n import LazyString
from core.data.columns.samples import SampleKind, detect_sample_kind
from core.settings.analysis_config import OutlineKey, ReportOptions
from core.views.pages import Page, get_pages
from core.views.profiles import get_profile

# Keys of the tables and charts that support a conclusion but that few readers need.
_DETAIL_KEYS = frozenset(
    {
        *("by_threshold", "lift", "segment_pr"),
        *("subgroup_tests", "cross_rates", "cross_counts"),
        *("cumulative_bands", "at_cutoff", "psi", "bin_order", "bin_shares"),
    }
)
_SINGLE_VARIABLE_KEYS = frozenset({"bins", "bin_outcomes", "bin_rows"})
# These tables answer their section's question, and so precede its charts.
LEADING_TABLES = frozenset({"history", "samples", "periods", "models", "variables", "variables_by_sample"})
# These tables give the cause of a finding. They precede the charts too, and are the last to leave a limited body.
CAUSE_TABLES = frozenset({"broken_feeds", "broken_segments", "score_shift", "auc_change", "weak_spots"})
_FORMAL_SECTION_TITLES = {"overview": LazyString("Performance")}


@dataclass(frozen=True)
class Outline:
    """A report structure. Any tab, table or chart that it does not list goes in the body, in window order."""

    key: OutlineKey
    name: LazyString
    title: LazyString  # The default report title.
    leading_pages: tuple[str, ...] = ()  # The keys of the tabs that come first.
    appendix_pages: tuple[str, ...] = ()  # The keys of the tabs that are entirely detail.
    detail_keys: frozenset[str] = _DETAIL_KEYS
    section_titles: Mapping[str, LazyString] = field(default_factory=dict)  # Overrides of tab titles.
    is_formal: bool = False  # Has a metadata table, numbered sections, a data section, signatures and appendices.
    is_complete: bool = False  # Has contents, a conclusion in each section, and the tables of every input.
    max_body_pages: int | None = None  # What does not fit goes to the appendices, as does the data section.

    def list_pages(self, evaluator: Evaluator) -> list[Page]:
        """Return the reportable tabs in this outline's order."""
        position_by_key = {key: position for position, key in enumerate(self.leading_pages)}
        pages = [page for page in get_pages(evaluator) if page.is_reported(evaluator)]
        return sorted(pages, key=lambda page: position_by_key.get(page.key, len(position_by_key)))

    @property
    def is_signed(self) -> bool:
        """Whether the opinion and signatures are printed even if empty, to be filled in by hand."""
        return self.is_formal and get_profile().has_signatures

    def has_appendices(self, options: ReportOptions) -> bool:
        return self.is_formal if options.appendices is None else options.appendices


SHORT_OUTLINE = Outline(
    "short",
    LazyString("Short evaluation"),
    LazyString("Model evaluation"),
    detail_keys=_DETAIL_KEYS | _SINGLE_VARIABLE_KEYS,
)
VALIDATION_OUTLINE = Outline(
    "validation",
    LazyString("Validation report"),
    LazyString("Model validation report"),
    leading_pages=("overview", "curves", "stability", "calibration"),
    # The Stability tab also plots the event rate by band, and for every sample.
    detail_keys=_DETAIL_KEYS | {"metrics", "band_rates", "diagnostic"},
    section_titles=_FORMAL_SECTION_TITLES,
    is_formal=True,
    is_complete=True,
)
MONITORING_OUTLINE = Outline(
    "monitoring",
    LazyString("Monthly monitoring"),
    LazyString("Model monitoring report"),
    leading_pages=("stability", "variables", "overview"),
    appendix_pages=("curves", "cutoff", "compare"),
    # Population drift and its effect on decisions are the subject of this report.
    detail_keys=(_DETAIL_KEYS - {"at_cutoff", "psi"})
    | _SINGLE_VARIABLE_KEYS
    | {"metrics", "decision_curve", "calibration_tests"},
    section_titles=_FORMAL_SECTION_TITLES,
    is_formal=True,
    max_body_pages=4,
)
OUTLINES = {outline.key: outline for outline in (SHORT_OUTLINE, VALIDATION_OUTLINE, MONITORING_OUTLINE)}


def select_default_outline(evaluator: Evaluator) -> Outline:
    """Return the monitoring outline for a frozen reference or no outcomes, else validation or short.

    Validation needs several samples, with dates or an out-of-time sample. A plain train/test split is an experiment,
    and gets the short outline.
    """
    if evaluator.config.is_frozen or not evaluator.has_outcomes:
        return MONITORING_OUTLINE
    kinds = [detect_sample_kind(str(group.name)) for group in evaluator.samples]
    if len(kinds) > 1 and (evaluator.roles.date or SampleKind.OUT_OF_TIME in kinds):
        return VALIDATION_OUTLINE
    return SHORT_OUTLINE


def resolve_outline(evaluator: Evaluator, options: ReportOptions) -> Outline:
    """Return the outline that `options` name, or else the default for the data."""
    return OUTLINES[options.outline] if options.outline else select_default_outline(evaluator)
