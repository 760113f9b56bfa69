"""Build the full report from the tabs, in the order of an outline."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from string import ascii_uppercase

from core.analysis.evaluator import Evaluator
from core.analysis.pipeline import Analysis
from core.base.concurrency import Progress
from core.base.i18n import _
from core.export.document import additions, audit, front_matter
from core.export.document.blocks import Block, Document, MarkedChart, Section, TextBlock
from core.export.document.exhibits import Exhibit, collect_exhibits, group_into_blocks
from core.export.document.numbering import number_exhibits
from core.export.document.outlines import (
    CAUSE_TABLES,
    LEADING_TABLES,
    MONITORING_OUTLINE,
    SHORT_OUTLINE,
    Outline,
    resolve_outline,
)
from core.export.document.page_budget import estimate_page_count
from core.views.items import build_for_active_model
from core.views.overview.row_counts import build_row_count_table
from core.views.pages import PAGES, Page
from core.views.profiles import get_profile
from core.views.stability.status_tables import build_model_status_table
from core.views.table import Table
from core.views.variables.variable_tables import build_all_bins_table, iter_bin_tables

# A longer table would fill a page of the body.
_MAX_BODY_ROWS = 40


def _is_printable(exhibit: Exhibit) -> bool:
    table = exhibit.content
    if not isinstance(table, Table):
        return True
    return not table.too_large_to_print and bool(table.rows or table.notes)


def _is_detail(evaluator: Evaluator, exhibit: Exhibit, outline: Outline, has_appendices: bool) -> bool:
    """Return True if `exhibit` belongs in an appendix rather than the body."""
    if exhibit.model != evaluator.model or exhibit.page.key in outline.appendix_pages:
        return True
    if has_appendices and isinstance(exhibit.content, Table) and len(exhibit.content.rows) > _MAX_BODY_ROWS:
        return True
    profile = get_profile()
    if exhibit.key in profile.leading_items:
        return False
    # Population drift is the subject of a monitoring report in any field.
    is_drift = outline is MONITORING_OUTLINE and exhibit.page.key == "stability"
    return exhibit.key in outline.detail_keys or (profile.is_item_secondary(evaluator, exhibit.key) and not is_drift)


def _is_leading_table(exhibit: Exhibit) -> bool:
    return isinstance(exhibit.content, Table) and exhibit.key in LEADING_TABLES | CAUSE_TABLES


def _get_page_conclusions(evaluator: Evaluator, page: Page) -> list[str]:
    deferred_conclusions = (
        page.deferred_section.format_verdict(evaluator)
        if page.deferred_section and page.deferred_section.is_applicable(evaluator)
        else []
    )
    return [*page.format_verdict(evaluator), *deferred_conclusions]


def _build_body_section(evaluator: Evaluator, outline: Outline, page: Page, exhibits: Sequence[Exhibit]) -> Section:
    exhibits = get_profile().sort_items(exhibits, lambda exhibit: exhibit.key)
    blocks = group_into_blocks(sorted(exhibits, key=lambda exhibit: not _is_leading_table(exhibit)))
    if outline.is_complete and (conclusions := _get_page_conclusions(evaluator, page)):
        blocks.insert(0, TextBlock(conclusions, bulleted=len(conclusions) > 1))
    return Section(str(outline.section_titles.get(page.key, page.title)), blocks)


def _build_body_sections(
    evaluator: Evaluator, outline: Outline, pages: Iterable[Page], exhibits: Sequence[Exhibit]
) -> list[Section]:
    return [
        _build_body_section(evaluator, outline, page, [exhibit for exhibit in exhibits if exhibit.page is page])
        for page in pages
    ]


def _rank_for_body(exhibits: Sequence[Exhibit]) -> list[Exhibit]:
    """Return `exhibits` with the cause and leading tables first, then each tab's first ones, its second and so on."""
    seen_counts: Counter[tuple[str, bool]] = Counter()
    ranks = {}
    for exhibit in sorted(exhibits, key=lambda exhibit: not _is_leading_table(exhibit)):
        is_table = isinstance(exhibit.content, Table)
        # Charts fill a row in pairs, and the first tab gets twice the space of the others.
        count_per_rank = (1 if is_table else 2) * (2 if exhibit.page is exhibits[0].page else 1)
        ranks[exhibit] = seen_counts[exhibit.page.key, is_table] // count_per_rank
        seen_counts[exhibit.page.key, is_table] += 1
    return sorted(
        exhibits, key=lambda exhibit: (exhibit.key not in CAUSE_TABLES, not _is_leading_table(exhibit), ranks[exhibit])
    )


def _select_within_pages(
    evaluator: Evaluator, outline: Outline, status_section: Section, exhibits: Sequence[Exhibit], max_page_count: int
) -> list[Exhibit]:
    """Return the most important of `exhibits` that fit in `max_page_count` pages after `status_section`."""
    pages = dict.fromkeys(exhibit.page for exhibit in exhibits)
    selected: list[Exhibit] = []
    for candidate in _rank_for_body(exhibits):
        trial = [exhibit for exhibit in exhibits if exhibit is candidate or exhibit in selected]
        sections = [status_section, *_build_body_sections(evaluator, outline, pages, trial)]
        if estimate_page_count(section.blocks for section in sections) <= max_page_count:
            selected = trial
    return selected


def _split_after_one_page(section: Section) -> tuple[Section, Section]:
    """Return the blocks of `section` that fit on one page, and the others under the same title."""
    fitting_blocks: list[Block] = []
    other_blocks: list[Block] = []
    for block in section.blocks:
        (fitting_blocks if estimate_page_count([[*fitting_blocks, block]]) == 1 else other_blocks).append(block)
    return replace(section, blocks=fitting_blocks), replace(section, blocks=other_blocks)


def _iter_appendices(evaluator: Evaluator, outline: Outline, exhibits: Sequence[Exhibit]) -> Iterator[Section]:
    """Yield the active model's appendix of further detail, then an appendix for each other model."""
    yield Section(
        _("Further detail"), group_into_blocks([exhibit for exhibit in exhibits if exhibit.model == evaluator.model])
    )
    for model_evaluator in evaluator.per_model_evaluators:
        if model_evaluator.model == evaluator.model:
            continue
        model_exhibits = [exhibit for exhibit in exhibits if exhibit.model == model_evaluator.model]
        blocks = group_into_blocks(
            [
                model_exhibit
                for model_exhibit in model_exhibits
                if isinstance(model_exhibit.content, Table) or model_exhibit.key not in outline.detail_keys
            ]
        )
        if status_table := build_for_active_model(model_evaluator, build_model_status_table):
            blocks.insert(0, status_table)
        yield Section(_("Model “{model}”", model=model_evaluator.model), blocks)


def _build_audit_section(
    analysis: Analysis, outline: Outline, sections: Sequence[Section], progress: Progress
) -> Section:
    row_count_table = build_row_count_table(analysis.evaluator.dataset)
    # The Data section of a formal report has the same table, but without line numbers.
    has_row_counts = not outline.is_formal or "examples" in row_count_table.column_keys
    blocks = [
        audit.build_files_table(analysis, progress),
        *([row_count_table] if has_row_counts else []),
        *front_matter.iter_line_notice_blocks(analysis),
        audit.build_settings_table(analysis),
        audit.build_definitions_table(analysis.evaluator, sections),
    ]
    return Section(_("Audit record"), blocks)


def _drop_empty_sections(sections: Sequence[Section]) -> list[Section]:
    return [section for section in sections if section.blocks]


def _label_appendix(index: int, section: Section) -> Section:
    """Return `section` titled as appendix number `index`: A to Z, then AA, BB and so on."""
    cycle_count, letter_index = divmod(index, len(ascii_uppercase))
    title = _(
        "Appendix {letter}: {title}", letter=ascii_uppercase[letter_index] * (cycle_count + 1), title=section.title
    )
    return replace(section, title=title)


def _build_body_and_appendices(
    analysis: Analysis, outline: Outline, progress: Progress
) -> tuple[list[Section], list[Section]]:
    """Return the sections of the body, and the appendices but for the audit record. Some may be empty."""
    evaluator, has_appendices = analysis.evaluator, outline.has_appendices(analysis.config.report)
    exhibits_by_page = collect_exhibits(analysis, outline, progress, with_charts=True)
    exhibits = list(filter(_is_printable, chain.from_iterable(exhibits_by_page.values())))
    body_exhibits = [exhibit for exhibit in exhibits if not _is_detail(evaluator, exhibit, outline, has_appendices)]
    body = front_matter.build_opening_sections(analysis, outline)
    data_section = front_matter.build_data_section(analysis, outline)
    card_section = Section(_("Added charts and tables"), list(additions.iter_card_blocks(analysis, progress)))
    if outline.max_body_pages:
        body[-1], overflow_section = _split_after_one_page(body[-1])
        body_exhibits = _select_within_pages(evaluator, outline, body[-1], body_exhibits, outline.max_body_pages - 1)
        body += _build_body_sections(evaluator, outline, exhibits_by_page, body_exhibits)
        appendices = [overflow_section, card_section, data_section]
    else:
        body += [data_section, *_build_body_sections(evaluator, outline, exhibits_by_page, body_exhibits), card_section]
        appendices = []
    if has_appendices:
        appendices += _iter_appendices(evaluator, outline, [item for item in exhibits if item not in body_exhibits])
        if outline.is_complete and PAGES["variables"] in exhibits_by_page:
            appendices.append(Section(_("Bins of every variable"), list(iter_bin_tables(evaluator))))
    return body, appendices


def build_report(analysis: Analysis, progress: Progress) -> Document:
    """Build the report for PDF, Word and HTML. The body covers the active model and compares it with others."""
    outline = resolve_outline(analysis.evaluator, analysis.config.report)
    body, appendices = map(_drop_empty_sections, _build_body_and_appendices(analysis, outline, progress))
    appendices.append(_build_audit_section(analysis, outline, [*body, *appendices], progress))
    if outline.is_formal:
        # The first page stands alone, unless the contents have started the second.
        body = [
            replace(section, number=str(number), starts_page=number == 2 and not outline.is_complete)
            for number, section in enumerate(body, 1)
        ]
        appendices[0] = replace(appendices[0], starts_page=True)
    if outline.is_formal or len(appendices) > 1:
        appendices = [_label_appendix(index, section) for index, section in enumerate(appendices)]
    return front_matter.build_titled_document(analysis, number_exhibits([*body, *appendices]), outline, is_brief=True)


def _iter_tab_sections(evaluator: Evaluator, exhibits_by_page: dict[Page, list[Exhibit]]) -> Iterator[Section]:
    """Yield a section per tab, with other models' charts and oversized tables last."""
    for page, exhibits in exhibits_by_page.items():
        main_exhibits, other_charts, long_tables = [], [], []
        for exhibit in exhibits:
            if isinstance(exhibit.content, MarkedChart) and exhibit.model != evaluator.model:
                other_charts.append(exhibit)
            elif isinstance(exhibit.content, Table) and exhibit.content.too_large_to_print:
                long_tables.append(exhibit)
            else:
                main_exhibits.append(exhibit)
        yield Section(
            str(page.title),
            [*group_into_blocks(main_exhibits), *group_into_blocks(other_charts), *group_into_blocks(long_tables)],
        )


def _build_front_sections(analysis: Analysis, outline: Outline) -> list[Section]:
    return [front_matter.build_summary_section(analysis, outline), front_matter.build_data_section(analysis, outline)]


def build_workbook_report(analysis: Analysis, progress: Progress) -> Document:
    """Build the report for a workbook, in which each tab's section has all of its tables and charts."""
    outline = resolve_outline(analysis.evaluator, analysis.config.report)
    exhibits_by_page = collect_exhibits(analysis, outline, progress, with_charts=True)
    if (page := PAGES["variables"]) in exhibits_by_page:
        exhibits_by_page[page].append(Exhibit(build_all_bins_table(analysis.evaluator), page, analysis.evaluator.model))
    tab_sections = list(_iter_tab_sections(analysis.evaluator, exhibits_by_page))
    card_section = Section(_("Added charts and tables"), list(additions.iter_card_blocks(analysis, progress)))
    sections = [*_build_front_sections(analysis, outline), *tab_sections, card_section]
    sections.append(_build_audit_section(analysis, outline, sections, progress))
    return front_matter.build_titled_document(analysis, _drop_empty_sections(sections), outline)


def build_plain_report(analysis: Analysis, progress: Progress) -> Document:
    """Build the report for the terminal and JSON: every table, no charts, and no pass to hash the files."""
    evaluator = analysis.evaluator
    tab_sections = list(
        _iter_tab_sections(evaluator, collect_exhibits(analysis, SHORT_OUTLINE, progress, with_charts=False))
    )
    audit_section = Section(
        _("Audit record"), [build_row_count_table(evaluator.dataset), audit.build_settings_table(analysis)]
    )
    return front_matter.build_titled_document(
        analysis,
        _drop_empty_sections([*_build_front_sections(analysis, SHORT_OUTLINE), *tab_sections, audit_section]),
    )
