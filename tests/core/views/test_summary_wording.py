"""Summaries do not repeat findings or use terms that do not apply."""

import numpy as np
import pandas as pd
import pytest

from core.base.i18n import override_locale
from core.cli.metrics_table import format_metrics_table
from core.stats.metrics import FAMILY_BY_METRIC
from core.views import summaries
from core.views.comparison import tables
from core.views.overview.metric_tables import build_sample_comparison_table
from core.views.phrases import to_mid_sentence_case
from tests.core.views.helpers import (
    analyze_frame,
    analyze_with_frozen_reference,
    build_evaluator,
    compute_series_points,
    find_chart,
    find_table,
    get_column_values,
)
from tests.loans import write_loans


@pytest.fixture
def months(tmp_path):
    """A January training sample and a drifted February sample."""
    january, february = write_loans(tmp_path / "1.csv", "2025-01"), write_loans(tmp_path / "2.csv", "2025-02", drift=1)
    return pd.concat([january.assign(sample="train"), february.assign(sample="oot")], ignore_index=True)


@pytest.fixture
def demand():
    """Two forecasts, of which the new one is 4 too high in shop B. No column explains the rise in February."""
    index = np.arange(800)
    frame = pd.DataFrame({"shop": np.where(index % 2, "B", "A"), "date": np.where(index < 400, "2025-01", "2025-02")})
    frame["actual"] = 20.5 + index // 2 % 10 + 30 * (index >= 400)
    return frame.assign(forecast_old=frame.actual + 2, forecast_new=frame.actual + np.where(index % 2, 4, 1))


def test_month_selected_by_a_filter_is_reported_once(tmp_path, months):
    evaluator = build_evaluator(tmp_path, months, "--where apply_date=2025-02")
    assert "Also affected" not in " ".join(summaries.summarize_stability(evaluator))
    assert find_table(evaluator, "samples") is None
    assert [row[0] for row in find_table(evaluator, "at_cutoff").rows] == ["2025-02"]


def test_single_month_file_is_reported_once_against_a_frozen_reference(tmp_path, months):
    old, new = (rows.drop(columns="sample") for _name, rows in months.groupby("sample", sort=False))
    evaluator = analyze_with_frozen_reference(tmp_path, old, "", new).evaluator
    assert "shifted markedly" in (summary_text := " ".join(summaries.summarize_stability(evaluator)))
    assert "Also affected" not in summary_text
    assert [row[0] for row in find_table(evaluator, "periods").rows] == ["2025-02", "old.csv (frozen reference)"]


def test_metrics_output_mentions_the_filter(tmp_path, months):
    output = format_metrics_table(analyze_frame(tmp_path, months, "--where channel=app"), ["roc_auc"])
    assert "Only rows with channel = app are counted." in output


@pytest.mark.parametrize("language", ["en", "zh"])
def test_indeterminate_outcomes_are_not_called_immature(tmp_path, months, language):
    months["bad"] = months.bad.astype(str).mask(months.index % 10 == 0, "indeterminate")
    evaluator = build_evaluator(tmp_path, months, "--best-for approval_rate=0.8")
    with override_locale(language, "lending"):
        summary_text = " ".join([*summaries.build_report_summary(evaluator), *find_table(evaluator, "zones").headings])
    assert "900" in summary_text
    assert "matured" not in summary_text
    assert "表现期" not in summary_text
    assert build_sample_comparison_table(evaluator).rows[0][1] == "With outcome"


def test_only_abbreviations_and_people_keep_their_capitals_within_a_sentence(tmp_path, demand):
    names = {to_mid_sentence_case(metric.name) for metric in FAMILY_BY_METRIC}
    assert names >= {"average precision", "partial AUC", "AUC", "F1", "Gini", "Brier score", "Hosmer–Lemeshow p"}
    evaluator = build_evaluator(tmp_path, demand, "").replace_config(rank_by="median_ae")
    assert tables.build_ranking_table(evaluator).title == "Models, ranked by median absolute error"


def test_segment_chart_includes_every_model(tmp_path, demand):
    series = compute_series_points(find_chart(build_evaluator(tmp_path, demand, "--group shop"), "by_segment"))
    b, a = (demand.actual[demand.shop == shop].mean() for shop in "BA")
    assert series["forecast_old"].x.tolist() == pytest.approx([2 / b, 2 / a])
    assert series["forecast_new"].x.tolist() == pytest.approx([4 / b, 1 / a])


def test_a_shift_that_no_variable_explains_has_no_table(tmp_path, demand):
    evaluator = build_evaluator(tmp_path, demand, "--variables")
    assert get_column_values(find_table(evaluator, "periods"), "PSI")[1] > 1
    assert find_table(evaluator, "score_shift") is None


def test_worsening_error_metric_is_not_described_as_falling(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"shop": list("ABCD") * 15, "actual": rng.normal(50, 10, 60)})
    evaluator = build_evaluator(tmp_path, frame.assign(forecast=frame.actual + rng.normal(0, 5, 60)), "--group shop")
    assert "a fair test of the WAPE of “forecast”" in " ".join(summaries.summarize_segments(evaluator))
