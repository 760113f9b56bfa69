"""Comparisons with a live reference, and the values that a frozen one stores."""

import pandas as pd
import pytest
from scipy import stats

from core.analysis.reference import compute_primary_metric_change
from tests.core.datasets import find_group
from tests.core.views.helpers import analyze_with_frozen_reference, build_evaluator
from tests.core.views.synthetic import auc, compute_auc_variance, make_portfolio


def test_auc_change_is_welchs_test_on_small_samples(tmp_path):
    loans = make_portfolio().dropna().assign(w=1)
    train, test = loans.iloc[:35].assign(sample="train"), loans.iloc[35:235].assign(sample="test")
    evaluator = build_evaluator(tmp_path, pd.concat([train, test])[["y", "a", "sample"]], "--truth y --score a")
    summaries = [(auc(rows), (compute_auc_variance(rows) * len(rows)) ** 0.5, len(rows)) for rows in (test, train)]
    expected = stats.ttest_ind_from_stats(*summaries[0], *summaries[1], equal_var=False)
    change = compute_primary_metric_change(evaluator, "a", find_group(evaluator, "test"))
    assert change.p == pytest.approx(expected.pvalue, rel=1e-9)


def test_filter_on_the_baseline_column_does_not_empty_the_reference(tmp_path):
    loans = make_portfolio()[["y", "a", "region"]]
    options = "--truth y --score a --group region --baseline east --where region=north"
    assert (
        build_evaluator(tmp_path, loans, options).grouping.reference.subset.row_count == (loans.region == "east").sum()
    )


def test_frozen_reference_stores_the_share_of_each_zone(tmp_path):
    loans = make_portfolio()[["y", "a"]]
    options = "--truth y --score a --threshold 0.6 --review-threshold 0.3"
    stored = analyze_with_frozen_reference(tmp_path, loans, options, loans[:500]).evaluator.get_reference("a").stored
    expected = (loans.a >= 0.6).mean(), loans.a.between(0.3, 0.6, inclusive="left").mean()
    assert (stored.flagged, stored.reviewed) == pytest.approx(expected)
