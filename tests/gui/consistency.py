"""Checks everything that the window displays against a fresh evaluation of the same config."""

from dataclasses import replace

import numpy as np

from core.analysis.diagnostics.precompute import prepare_report
from core.analysis.pipeline import run_analysis
from core.base.concurrency import Progress
from core.base.formatting import NumberFormat, format_number
from core.export.rows.file_rows import FileRows
from core.export.rows.listing import RowListing
from core.stats.metrics import Metric
from core.views.conclusions import build_overview_verdict, format_tab_sentences
from core.views.overview.confusion_tables import ConfusionView
from core.views.overview.row_counts import format_rows_used
from core.views.overview.summary_grid import build_comparison_columns
from core.views.pages import get_pages
from core.views.phrases import format_decision_rule, format_zone_shares
from core.views.profiles import get_profile
from core.views.table import format_cell
from gui.panels.cutoff import CutoffPage
from gui.panels.overview import OverviewView
from gui.panels.rows import RowsView
from gui.panels.scrolling_page import ScrollingPage
from tests.driver import get_cell_texts


def _check_window_controls(app, analysis):
    evaluator, roles, sidebar = analysis.evaluator, analysis.load_result.roles, app.sidebar
    assert app.tab_titles[:-1] == [str(page.title) for page in get_pages(evaluator)]
    assert app.window.status.rows_label.text().startswith(format_rows_used(evaluator.dataset))
    assert [str(notice.text) for notice in app.window.notices.notices] == [str(n.text) for n in analysis.list_notices()]
    for role in ("task", "truth", "weight", "count"):
        assert getattr(sidebar, role).value == (getattr(roles, role) or None), role
    assert (app.filter_bar.sample.value or None) == evaluator.selected_group.name
    items = map(sidebar.models.topLevelItem, range(sidebar.models.topLevelItemCount()))
    assert {item.text(0) for item in items if item.checkState(0).value} == set(evaluator.models)
    if evaluator.has_scores:
        assert sidebar.positive.value == roles.positive
        assert app.threshold_bar.rule_label.text() == format_decision_rule(evaluator, evaluator.model)
        if app.threshold_bar.review_slider.isVisible():
            assert app.threshold_bar.zones_label.text() == format_zone_shares(evaluator)
    if app.threshold_bar.isVisible():
        assert app.threshold_bar.field.text() == format_number(
            evaluator.threshold if evaluator.has_scores else evaluator.tolerance, NumberFormat.EXACT
        )


def _check_chart(card, chart, evaluator):
    assert card.isVisible() == (chart is not None)
    if chart:
        assert (card.title.text(), list(card.plot.markers)) == (chart.title, list(chart.get_markers(evaluator)))
        expected = chart.compute_geometry(card.plot.chart_geometry.viewport)
        for displayed_points, points in zip(card.plot.chart_geometry.points, expected.points, strict=True):
            np.testing.assert_array_equal([displayed_points.x, displayed_points.y], [points.x, points.y], chart.key)
        np.testing.assert_array_equal(card.plot.chart_geometry.density_levels, expected.density_levels)


def _check_verdict(view, evaluator):
    if isinstance(view, OverviewView):
        if view.verdict.verdict and view.verdict.verdict.status:
            prepare_report(evaluator, Progress())
            assert view.verdict.verdict == build_overview_verdict(evaluator)
        return
    sentences = format_tab_sentences(evaluator, view.page)
    assert view.sentences == sentences
    if view.page.deferred_section and view.deferred_panel.sentences:
        view.page.deferred_section.prepare(evaluator, Progress())
        sentences = [*sentences, *view.page.deferred_section.format_verdict(evaluator)]
    if view.verdict.isVisible() or not isinstance(view, CutoffPage):
        assert {conclusion.text for conclusion in view.verdict.conclusions} == set(sentences)


def _check_page(view, evaluator):
    _check_verdict(view, evaluator)
    collapsed_cards = view.collapsed_cards if isinstance(view, ScrollingPage) else []
    assert not collapsed_cards or view.more_button.isVisible()

    for view_item, card in view.charts.items():
        _check_chart(card, None if card in collapsed_cards else view_item(evaluator), evaluator)
    for view_item, card in view.tables.items():
        table = None if card in collapsed_cards else view_item(evaluator)
        assert card.isVisible() == (table is not None)
        if table:
            assert sorted(get_cell_texts(card.grid)) == sorted(
                list(map(format_cell, row)) for row in table.with_separate_intervals().rows
            )
            assert (card.title.text(), list(card.table.notes)) == (table.title, list(table.notes))
    if view.matrix:
        matrix, grid_content = ConfusionView.from_evaluator(evaluator), view.matrix.grid.content
        assert grid_content.headings == matrix.headings
        for row, column in np.column_stack([matrix.matrix.actual, matrix.matrix.predicted])[:50].tolist():
            assert grid_content.get_cell(row, column).text == matrix.get_value(row, column).text
    if isinstance(view, OverviewView):
        leading_metrics = [
            metric
            for metric in evaluator.iter_metrics(evaluator.model)
            if get_profile().is_metric_shown(evaluator, metric)
        ]
        assert set(leading_metrics) <= set(view.summary.entries)
        show_all = view.session.analysis.config.display.all_metrics
        assert view.summary._columns == build_comparison_columns(evaluator, view.summary.entries, show_all)
        for entry, (_name, value, interval, *_other_samples) in zip(
            view.summary.entries, get_cell_texts(view.summary.grid), strict=True
        ):
            if isinstance(entry, Metric):
                metric_value = evaluator.evaluate_metric(entry, evaluator.model)
                assert (value, interval) == (metric_value.text, metric_value.interval_text), entry.key


def _check_rows(view, analysis):
    if not view.retry_button.isVisible():
        sorting = view.grid.get_sort_order(len(view.grid.content.headings))
        listing = RowListing.build(
            FileRows(analysis.load_result, Progress()), analysis.evaluator, view.session.row_filter, sorting
        )
        content = view.grid.content
        assert (content.row_count, list(content.headings)) == (len(listing.row_indices), listing.headings)
        for index, row in enumerate(listing.get_rows(0, 5)):
            assert tuple(content.get_cell(index, column).text for column in range(len(row))) == row


def check_against_fresh_evaluation(app):
    displayed_analysis = app.session.analysis
    analysis = replace(
        run_analysis(displayed_analysis.config, Progress()), extra_notices=displayed_analysis.extra_notices
    )
    _check_window_controls(app, analysis)
    if isinstance(app.view, RowsView):
        _check_rows(app.view, analysis)
    else:
        _check_page(app.view, analysis.evaluator)
