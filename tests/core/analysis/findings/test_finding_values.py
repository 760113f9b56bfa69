"""The values behind findings, checked against independent computations."""

import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn.metrics import roc_auc_score

from core.analysis.diagnostics.feature_summary import get_focus_group
from core.analysis.findings import significance
from core.analysis.findings.registry import collect_findings
from core.analysis.monitoring.group_summary import get_date_range
from core.analysis.performance.band_table import find_rank_inversions
from tests.core.views import helpers


def generate_scores(row_count, seed=0, shift=0.0):
    rng = np.random.default_rng(seed)
    risk = rng.normal(shift, 1, row_count)
    return pd.DataFrame({"y": (rng.random(row_count) < special.expit(1.5 * risk - 1)) * 1, "score": risk})


def filter_findings(evaluator, *kinds):
    return [finding for finding in collect_findings(evaluator) if finding.kind in kinds]


@pytest.mark.parametrize("degraded_shop", "abcde")
def test_segment_is_compared_with_mean_of_other_segments(tmp_path, degraded_shop):
    frame = generate_scores(7500).assign(shop=np.repeat(list("abcde"), [500, 1000, 1500, 2000, 2500]))
    frame.loc[frame.shop == degraded_shop, "score"] = frame.score[frame.shop == degraded_shop].to_numpy()[::-1]
    other_shops = frame[frame.shop != degraded_shop].groupby("shop")
    mean = np.average(
        [roc_auc_score(shop_rows.y, shop_rows.score) for _shop, shop_rows in other_shops], weights=other_shops.size()
    )
    matches = filter_findings(helpers.build_evaluator(tmp_path, frame, "--group shop"), "worse")
    assert [finding.group.name for finding in matches] == [degraded_shop]
    assert matches[0].reference.value == pytest.approx(mean)


@pytest.mark.parametrize(("reference_size", "kind"), [(30, "too_few"), (3000, "stable")])
def test_psi_test_accounts_for_frozen_reference_size(tmp_path, reference_size, kind):
    # The population is the same. Against 30 rows, its PSI is about 9 / 30 by chance alone.
    evaluator = helpers.analyze_with_frozen_reference(
        tmp_path, generate_scores(reference_size), "", generate_scores(3000, 1)
    ).evaluator
    psi_findings = [finding for finding in collect_findings(evaluator) if finding.metric.key == "psi"]
    assert [(finding.kind, finding.is_alarm) for finding in psi_findings] == [(kind, False)]


def test_insignificant_miscalibration_is_inconclusive(tmp_path):
    # 136 events where 150 are predicted: not significant, but too far off to report as calibrated.
    def list_calibration_kinds(events, band_size=100):
        probabilities = np.repeat([0.2, 0.5, 0.8], band_size)
        truth = np.concatenate([np.arange(band_size) < count for count in events])
        frame = pd.DataFrame({"y": truth * 1, "pd": probabilities})
        kinds = "calibrated", "miscalibrated", "too_few"
        return [finding.kind for finding in filter_findings(helpers.build_evaluator(tmp_path, frame, ""), *kinds)]

    assert list_calibration_kinds([200, 500, 800], band_size=1000) == ["calibrated"]
    # The slope is exactly 1, but 300 rows leave its interval wider than 0.8 to 1.2.
    assert list_calibration_kinds([20, 50, 80]) == ["too_few"]
    assert list_calibration_kinds([15, 44, 77]) == ["too_few"]


@pytest.mark.parametrize(("model_count", "pair_count"), [(3, 3), (4, 6), (5, 4)])
def test_few_models_are_compared_in_every_pair_and_many_with_the_best(tmp_path, model_count, pair_count):
    frame = generate_scores(400)
    noise = np.random.default_rng(1).normal(size=(model_count, 400))
    frame = frame[["y"]].assign(**{f"score_{n}": frame.score + n * noise[n] for n in range(model_count)})
    assert len(filter_findings(helpers.build_evaluator(tmp_path, frame, ""), "better", "alike")) == pair_count


def test_alpha_is_divided_over_models_and_test_families(tmp_path):
    frame = generate_scores(200).assign(month=["2025-01", "2025-02"] * 100, shop=np.repeat(["a", "b"], 100))
    frame = frame.assign(pd_a=special.expit(frame.score), pd_b=special.expit(frame.score.to_numpy()[::-1]))
    evaluator = helpers.build_evaluator(tmp_path, frame, "--score pd_a --score pd_b --group shop")
    alphas = [significance.compute_alpha(evaluator, family) for family in significance.TestFamily]
    assert 2 * sum(alphas) == pytest.approx(0.04)


def mask_rejected_outcomes(frame):
    """Remove the outcome from 90% of the rows whose score is above 0.3."""
    is_rejected = (frame.score > 0.3) & (np.random.default_rng(5).random(len(frame)) < 0.9)
    return frame.assign(y=frame.y.mask(is_rejected))


@pytest.mark.parametrize(("cause", "kind"), [("broken", "worse"), ("declined", "harder")])
def test_unlabeled_reference_rows_do_not_hide_degradation(tmp_path, cause, kind):
    old, new = mask_rejected_outcomes(generate_scores(30_000)), generate_scores(30_000, 1)
    if cause == "broken":
        new = mask_rejected_outcomes(new.assign(score=0.85 * new.score + 0.53 * generate_scores(30_000, 2).score))
    else:
        new = new[new.score < -0.2]
    evaluator = helpers.analyze_with_frozen_reference(tmp_path, old, "--truth y --score score", new).evaluator
    (match,) = filter_findings(evaluator, "worse", "harder")
    aucs = [roc_auc_score(labeled.y, labeled.score) for labeled in (new.dropna(), old.dropna())]
    assert match.kind == kind and [match.value.value, match.reference.value] == pytest.approx(aucs)


def test_tiny_first_period_does_not_prevent_later_tests(tmp_path):
    frame = generate_scores(6000).assign(month=np.repeat([f"2025-0{month}" for month in range(1, 7)], 1000))
    frame.loc[frame.month == "2025-04", "score"] = generate_scores(1000, 4).score.to_numpy()
    (match,) = filter_findings(helpers.build_evaluator(tmp_path, frame[990:], "--truth y --score score"), "worse")
    assert (match.group.name, match.against, match.is_lasting) == ("2025-04", "2025-01 – 2025-02", False)
    pooled = frame[990:2000]
    assert match.reference.value == pytest.approx(roc_auc_score(pooled.y, pooled.score))


def test_rows_with_no_date_are_not_the_latest_period(tmp_path):
    frame = generate_scores(400).assign(month=np.repeat(["2025-01", "2025-02", "2025-03", ""], 100))
    assert get_focus_group(helpers.build_evaluator(tmp_path, frame, "--truth y --score score")).name == "2025-03"


def test_equal_rates_are_not_an_inversion():
    assert find_rank_inversions([0.5, 0.2, None, 0.2, 0.3, 0.0, 0.0]) == {4}


def test_sample_date_range(tmp_path):
    frame = generate_scores(8).assign(
        sample=["train", "oot"] * 4, date=[f"2025-03-{day:02}" for day in (9, 20, 2, 28, 5, 11, 7, 15)]
    )
    evaluator = helpers.build_evaluator(tmp_path, frame, "--truth y --score score")
    date_ranges = [get_date_range(evaluator, group) for group in evaluator.grouping.samples]
    assert [(dates.first.name, dates.last.name) for dates in date_ranges] == [
        ("2025-03-02", "2025-03-09"),
        ("2025-03-11", "2025-03-28"),
    ]


def test_outlier_notice_gives_share_of_squared_error(tmp_path):
    errors = np.append(np.resize([1.0, -1.0], 298), [30, -40])
    frame = pd.DataFrame({"actual": 100.5 + np.arange(300), "predicted": 100.5 + np.arange(300) + errors})
    (notice,) = helpers.analyze_frame(tmp_path, frame, "").list_notices()
    assert f"make {2500 / 2798:.1%} of the squared error" in str(notice.text) and "(rows: 2)" in str(notice.text)


def test_auc_is_undefined_only_for_absent_class(tmp_path):
    # Class b is predicted correctly once and missed once.
    probabilities = [[0.8, 0.1, 0.1], [0.2, 0.1, 0.7], [0.1, 0.8, 0.1], [0.6, 0.3, 0.1], [0.7, 0.2, 0.1]]
    frame = pd.DataFrame(probabilities, columns=["p_a", "p_b", "p_c"]).assign(actual=list("aabba"))
    analysis = helpers.analyze_frame(tmp_path, frame, "--truth actual --score p_a --score p_b --score p_c")
    (text,) = (str(notice.text) for notice in analysis.list_notices() if str(notice.text).startswith("AUC"))
    assert "undefined for “c”," in text


@pytest.mark.parametrize("cause", ["declined", "broken"])
def test_auc_alert_notes_population_effect(tmp_path, cause):
    late = generate_scores(20_000, 1)
    if cause == "declined":
        late = late[late.score < late.score.quantile(0.7)]
    else:
        late["score"] = 0.6 * late.score + 0.8 * generate_scores(20_000, 2).score
    frame = pd.concat([generate_scores(20_000).assign(sample="train"), late.assign(sample="oot")])
    table = helpers.find_table(helpers.build_evaluator(tmp_path, frame, ""), "status")
    assert ["Fall in AUC", "■ Red"] in [row[:2] for row in table.rows]
    assert any("harder to tell apart" in note for note in table.notes) == (cause == "declined")
