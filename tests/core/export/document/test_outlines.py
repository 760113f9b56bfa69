"""The default outline for each kind of data, where each puts its content, and its data description."""

from dataclasses import replace

import pytest

from core.analysis.persistence import saving
from core.base.concurrency import Progress
from core.export.document import report
from core.export.document.blocks import ChartBlock, TableOfContents, TextBlock
from core.settings import saved_analysis
from core.views import pages
from core.views.items import define_item
from core.views.table import Column, Table
from tests.core.views.helpers import analyze_frame, analyze_with_frozen_reference, get_row_values, to_approx
from tests.core.views.synthetic import (
    TEN_LOANS,
    UNWEIGHTED,
    auc,
    event_rate,
    make_portfolio,
    make_shop_sales,
    parametrize_variants,
    select_labeled,
)

LOANS = make_portfolio()
UNDATED = UNWEIGHTED.to_input_frame(LOANS).drop(columns=["sample", "date"])


def build_loan_report(directory, frame=None, options=""):
    frame = UNWEIGHTED.to_input_frame(LOANS) if frame is None else frame
    return report.build_report(analyze_frame(directory, frame, f"{UNWEIGHTED.build_options()} {options}"), Progress())


def list_block_keys(section):
    block_keys = []
    for block in section.blocks:
        if isinstance(block, ChartBlock):
            block_keys += [marked_chart.chart.key for marked_chart in block.items]
        else:
            block_keys.append(getattr(block, "key", None) or getattr(block, "title", type(block).__name__))
    return block_keys


def list_keys_by_section(document):
    return {section.title: list_block_keys(section) for section in document.sections}


def find_table(document, key):
    return next(candidate for candidate in document.tables if candidate.key == key)


def test_the_outline_is_chosen_from_the_data_and_can_be_changed(tmp_path):
    split = UNWEIGHTED.to_input_frame(LOANS).query("sample != 'oot'").drop(columns="date")
    assert build_loan_report(tmp_path, UNDATED).title == "Model evaluation"
    assert build_loan_report(tmp_path, split).title == "Model evaluation"
    assert build_loan_report(tmp_path).title == "Model validation report"
    assert build_loan_report(tmp_path, options="--outline short").title == "Model evaluation"
    month = analyze_with_frozen_reference(tmp_path, UNDATED.head(900), UNWEIGHTED.build_options(), UNDATED[900:1200])
    assert report.build_report(month, Progress()).title == "Model monitoring report"


def test_a_validation_report_opens_with_its_conclusions_and_keeps_detail_for_the_appendices(tmp_path):
    document = build_loan_report(tmp_path)
    summary, status, data, performance, stability = document.sections[:5]
    assert list_block_keys(summary)[:3] == ["StatusBlock", "Findings", "KeyMetricsBlock"]
    assert {"status", "side_by_side", "status_of_models"} <= set(list_block_keys(status))
    assert list_block_keys(summary)[-3:] == ["Opinion", "signatures", TableOfContents.__name__]
    assert [section.heading for section in (data, performance, stability)] == [
        "3\u2002Data",
        "4\u2002Performance",
        "5\u2002Stability",
    ]
    assert list_block_keys(stability)[1:3] == ["samples", "periods"]
    appendices = [section for section in document.sections if not section.number]
    assert [section.title for section in appendices] == [
        "Appendix A: Further detail",
        "Appendix B: Model “b”",
        "Appendix C: Audit record",
    ]
    assert {"metrics", "psi", "lift"} <= set(list_block_keys(appendices[0]))
    model_b_titles = [block.title for block in appendices[1].blocks if isinstance(block, Table)]
    assert model_b_titles == [candidate.title for candidate in document.tables if candidate.title.endswith(" · b")]
    assert {"Confusion matrix · b", "Status: oot against train · b"} <= {
        title.split(". ")[1] for title in model_b_titles
    }


@pytest.mark.parametrize("outline", ["short", "validation", "monitoring"])
def test_with_its_appendices_an_outline_loses_no_table_and_repeats_none(tmp_path, outline):
    analysis = analyze_frame(
        tmp_path,
        UNWEIGHTED.to_input_frame(LOANS),
        f"{UNWEIGHTED.build_options()} --group region --outline {outline} --appendices",
    )
    report_tables = [(entry.key, get_row_values(entry)) for entry in report.build_report(analysis, Progress()).tables]
    all_tables = [
        (entry.key, get_row_values(entry))
        for entry in report.build_plain_report(analysis, Progress()).tables
        # In a paged report each model has its own status table.
        if not entry.too_large_to_print and entry.key != "status"
    ]
    assert [report_tables.count(entry) for entry in all_tables] == [all_tables.count(entry) for entry in all_tables]


def test_short_outline_has_no_appendix_unless_requested(tmp_path):
    titles = ["Summary", "Overview", "Cutoff", "Calibration", "Compare"]
    ten_loans = UNWEIGHTED.to_input_frame(TEN_LOANS)
    assert list(list_keys_by_section(document := build_loan_report(tmp_path, ten_loans))) == [*titles, "Audit record"]
    assert document.metadata_table is None
    assert list(list_keys_by_section(build_loan_report(tmp_path, ten_loans, "--appendices")))[5:7] == [
        "Appendix A: Further detail",
        "Appendix B: Model “b”",
    ]


def test_an_omitted_tab_is_in_no_appendix_either(tmp_path):
    included_keys = {
        key
        for section_keys in list_keys_by_section(
            build_loan_report(tmp_path, options="--omit cutoff --omit overview")
        ).values()
        for key in section_keys
    }
    assert "samples" in included_keys
    assert included_keys.isdisjoint({"bands", "lift", "ks", "roc", "confusion", "metrics"})


def test_unlisted_table_stays_in_its_section_unless_it_is_long(tmp_path, monkeypatch):
    def make_table_item(key, row_count):
        return define_item()(
            lambda _evaluator: Table(key, key, [Column("n", "n")], [[str(number)] for number in range(row_count)])
        )

    page = pages.PAGES["cutoff"]
    monkeypatch.setitem(
        pages.PAGES,
        "cutoff",
        replace(page, tables=(*page.tables, make_table_item("new", 5), make_table_item("long", 50))),
    )
    sections = list_keys_by_section(build_loan_report(tmp_path))
    assert sections["Cutoff"][-1] == "new"
    assert "long" in sections["Appendix A: Further detail"]
    assert list_keys_by_section(build_loan_report(tmp_path, options="--no-appendices"))["Cutoff"][-2:] == [
        "new",
        "long",
    ]


@parametrize_variants
def test_the_data_is_described_sample_by_sample(tmp_path, variant):
    document = report.build_report(
        analyze_frame(tmp_path, variant.to_input_frame(LOANS), variant.build_options()), Progress()
    )
    loans = variant.to_reference_frame(LOANS)
    rows_by_sample = {name: loans[loans["sample"] == name] for name in ("train", "test", "oot")} | {"All rows": loans}
    expected = [
        [
            name,
            f"{rows.date.min()} to {rows.date.max()}",
            len(rows),
            len(select_labeled(rows)),
            rows.w[rows.y == 1].sum(),
            event_rate(rows),
        ]
        for name, rows in rows_by_sample.items()
    ]
    assert get_row_values(find_table(document, "coverage")) == to_approx(expected)
    assert expected[2][1] in document.metadata_table.rows[0]
    assert ["Outcome", "In column “y”, “1” is positive and “0” is negative."] in get_row_values(
        find_table(document, "scope")
    )
    assert get_row_values(find_table(document, "rows"))[2][1] == LOANS.y.isna().sum()


def test_amounts_are_described_by_their_mean(tmp_path):
    rows = make_shop_sales().drop(columns="w")
    document = report.build_report(
        analyze_frame(tmp_path, rows, "--truth y --score a --outline validation"), Progress()
    )
    assert get_row_values(find_table(document, "coverage")) == to_approx(
        [["All rows", "2024-01-15 to 2024-03-15", 240, rows.y.mean()]]
    )


def test_model_status_table_has_alerts_per_model(tmp_path):
    train, oot = (UNWEIGHTED.to_reference_frame(LOANS[LOANS["sample"] == name]) for name in ("train", "oot"))
    assert auc(train, "b") - auc(oot, "b") < 0.1 < 0.15 < auc(train) - auc(oot)
    status_table = find_table(build_loan_report(tmp_path, options="--limit auc_fall=0.1,0.15"), "status_of_models")
    auc_drop_column = status_table.headings.index("Fall in AUC")
    assert [(row[0], row[auc_drop_column]) for row in status_table.rows] == [("a", "■ Red"), ("b", "○ Green")]
    assert (0, auc_drop_column) in status_table.shades
    assert (1, auc_drop_column) not in status_table.shades


def test_a_month_without_outcomes_has_no_empty_chart_and_defines_only_what_it_prints(tmp_path):
    month = analyze_with_frozen_reference(tmp_path, UNDATED.head(900), UNWEIGHTED.build_options(), UNDATED.tail(300))
    document = report.build_report(month, Progress())
    sections = list_keys_by_section(document)
    assert list(sections)[:4] == ["Summary", "Status and findings", "Stability", "Variables"]
    assert {"shift", "distribution"} <= set(sections["Stability"])
    defined = {row[0] for row in find_table(document, "definitions").rows}
    assert "PSI" in defined
    assert defined.isdisjoint({"Gini", "F1", "MCC"})


def test_curves_undefined_for_one_class_are_omitted(tmp_path):
    loans = UNWEIGHTED.to_input_frame(TEN_LOANS).assign(shop=lambda rows: rows.y.map({0: "north", 1: "south"}))
    overview_keys = list_keys_by_section(build_loan_report(tmp_path, loans, "--where shop=north"))["Overview"]
    assert "distribution" in overview_keys
    assert "roc" not in overview_keys


def test_the_fields_stay_with_the_analysis_but_an_opinion_is_not_printed_on_other_data(tmp_path):
    fields = "--model-name Retail --model-version 3.1 --author Unit1 --approver Board --opinion Sound"
    template = tmp_path / "old" / "house.docx"
    template.parent.mkdir()
    analysis = analyze_frame(
        template.parent,
        UNWEIGHTED.to_input_frame(LOANS),
        f"{UNWEIGHTED.build_options()} {fields} --template {template}",
    )
    saving.save_analysis(analysis, template.parent / "a.scorelens", True, Progress())
    path = template.parent.rename(tmp_path / "new") / "a.scorelens"
    moved = replace(analysis.config.report, template=str(tmp_path / "new" / "house.docx"))
    assert saved_analysis.read_saved_analysis(path).analysis.report == moved

    def list_opinions(document):
        blocks = document.sections[0].blocks
        return [block.items for block in blocks if isinstance(block, TextBlock) and block.title == "Opinion"]

    month = analyze_frame(tmp_path, UNDATED.tail(600), "", "month.csv", path)
    document = report.build_report(month, Progress())
    assert document.metadata_table.rows[0][:3] == ["Retail", "3.1", "Unit1"]
    assert [row[1] for row in find_table(document, "signatures").rows] == ["Unit1", "", "Board"]
    assert list_opinions(document) == [["No opinion has been given yet."]]
    assert month.config.report.earlier_opinion == "Sound"
    assert list_opinions(
        report.build_report(analyze_frame(tmp_path, UNDATED, f"{UNWEIGHTED.build_options()} {fields}"), Progress())
    ) == [["Sound"]]
