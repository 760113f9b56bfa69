"""Complete summary sentences, with their values computed independently."""

import numpy as np
import pandas as pd
import pytest

from core.views import summaries
from tests.core.views import synthetic
from tests.core.views.helpers import analyze_with_frozen_reference, build_evaluator
from tests.core.views.synthetic import (
    TEN_LOANS,
    UNWEIGHTED,
    auc,
    compute_band_weights,
    make_portfolio,
    make_shop_sales,
    parametrize_variants,
    select_labeled,
    wape,
)

LOANS = make_portfolio().drop(columns="date")
TRAIN, TEST, OUT_OF_TIME = (
    UNWEIGHTED.to_reference_frame(LOANS[LOANS["sample"] == name]) for name in ("train", "test", "oot")
)


def summarize_frame(directory, rows, options, summarize=summaries.build_report_summary):
    return summarize(build_evaluator(directory, rows, options))


@parametrize_variants
def test_introduction_names_the_rows_and_their_metrics(tmp_path, variant):
    rows = variant.to_reference_frame(LOANS).query("sample == 'oot' and region == 'east'")
    rule = "a ≤ 600" if variant.points else "a ≥ 0.5"
    assert summarize_frame(tmp_path, variant.to_input_frame(LOANS), f"{variant.build_options()} --where region=east")[
        :5
    ] == [
        f"These figures are for the out-of-time sample “oot” (rows: {len(rows)}).",
        f"Of these, {len(select_labeled(rows))} have an outcome.",
        "Only rows with region = east are counted.",
        f"“a” has an AUC of {auc(rows):.3f} and a KS of {synthetic.ks(rows):.3f}.",
        f"Predict y = 1 if {rule}: that flags {synthetic.flagged_rate(rows):.1%} of rows, with a recall of "
        f"{synthetic.recall(rows):.1%} and a precision of {synthetic.precision(rows):.1%}.",
    ]


@pytest.mark.parametrize(
    ("extra_options", "expected"),
    [
        ("--where sample!=oot", "These figures are for the held-out sample “test” (rows: 300)."),
        ("--headline train", "These figures are for the sample “train” (rows: 900)."),
        ("--headline all", "These figures pool the samples “train”, “test”, “oot”."),
    ],
)
def test_introduction_names_the_sample_type(tmp_path, extra_options, expected):
    assert (
        summarize_frame(tmp_path, UNWEIGHTED.to_input_frame(LOANS), f"{UNWEIGHTED.build_options()} {extra_options}")[0]
        == expected
    )


def test_approvals(tmp_path):
    summary_sentences = summarize_frame(
        tmp_path, UNWEIGHTED.to_input_frame(TEN_LOANS), "--truth y --score a --best-for approval_rate=0.7"
    )
    assert "It approves 70.0% of rows, and their bad rate is 28.6%." in summary_sentences


def test_multiclass_summary(tmp_path):
    rows = pd.DataFrame({"y": list("pppppqqqrr"), "guess": list("ppqqqqqrrp")})
    assert summarize_frame(tmp_path, rows, "--truth y --predicted guess") == [
        "“guess” has an accuracy of 50.0%.",
        "Its most frequent error is to predict “p” as “q” (60.0% of that class).",
    ]


@pytest.mark.parametrize(("sign", "direction"), [(1, "high"), (-1, "low")])
def test_biased_regression(tmp_path, sign, direction):
    rows = pd.DataFrame({"y": [80, 120] * 20})
    rows["a"] = rows.y + sign * np.array([5, 5, 5, 25] * 10)
    first, second = summarize_frame(tmp_path, rows, "--task regression --truth y --score a --tolerance 6")
    assert first == "“a” has an MAE of 10.00, and 75.0% of rows are within ±6."
    assert second.startswith(f"“a” predicts 10.0% too {direction} on average: the bias is {sign * 10:.2f} [")


@pytest.mark.parametrize(("events", "comparison_word", "ratio"), [(300, "more", "1.500"), (100, "fewer", "0.500")])
def test_probabilities_that_are_too_low_or_too_high(tmp_path, events, comparison_word, ratio):
    rows = pd.DataFrame({"y": [1] * events + [0] * (1000 - events), "p": [0.1, 0.3] * 500})
    (sentence,) = summarize_frame(
        tmp_path, rows, "--truth y --score p --threshold 0.2", summaries.summarize_calibration
    )
    assert sentence.startswith(f"“p” is poorly calibrated: there are {comparison_word} events than it predicts.")
    assert f"Observed ÷ expected is {ratio} [" in sentence


def test_out_of_time_degradation(tmp_path):
    psi = synthetic.compute_psi_terms(
        compute_band_weights(TRAIN, [0.5]), compute_band_weights(OUT_OF_TIME, [0.5])
    ).sum()
    assert summarize_frame(
        tmp_path, UNWEIGHTED.to_input_frame(LOANS), UNWEIGHTED.build_options(edges=[0.5]), summaries.summarize_stability
    ) == [
        f"“a” is worse in “oot” than in “train”: AUC {auc(OUT_OF_TIME):.3f} against {auc(TRAIN):.3f}.",
        f"The population of “a” has shifted markedly from “train”: PSI is {psi:.3f} in “oot”.",
    ]


def test_a_model_that_got_better_is_not_called_worse(tmp_path):
    summary_sentences = summarize_frame(
        tmp_path,
        UNWEIGHTED.to_input_frame(LOANS),
        f"{UNWEIGHTED.build_options()} --baseline oot",
        summaries.summarize_stability,
    )
    assert "shifted" in " ".join(summary_sentences)
    assert "worse" not in " ".join(summary_sentences)


def make_two_grade_samples(**risky_counts):
    """Return samples of 1,000 rows. `risky_counts` gives, by sample, how many have the riskier of two scores."""
    frames = (
        pd.DataFrame({"sample": name, "a": [60] * risky + [20] * (1000 - risky)})
        for name, risky in risky_counts.items()
    )
    rows = pd.concat(frames, ignore_index=True)
    return rows.assign(y=(rows.index % 5 < rows.a / 20).astype(int))


def format_expected_psi(risky):
    return f"{synthetic.compute_psi_terms([500, 500], [risky, 1000 - risky]).sum():.3f}"


@pytest.mark.parametrize(
    ("risky", "sentence"),
    [
        (650, "is stable against “train”: PSI is at most {}, in “oot”."),
        (660, "has shifted somewhat from “train”: PSI is {} in “oot”."),
        (735, "has shifted somewhat from “train”: PSI is {} in “oot”."),
        (740, "has shifted markedly from “train”: PSI is {} in “oot”."),
    ],
)
def test_psi_wording_changes_at_the_conventional_limits(tmp_path, risky, sentence):
    rows = make_two_grade_samples(train=500, test=520, oot=risky)
    summary_sentences = summarize_frame(
        tmp_path, rows, "--truth y --score a --threshold 40", summaries.summarize_stability
    )
    assert f"The population of “a” {sentence.format(format_expected_psi(risky))}" in summary_sentences


def test_shifts_are_one_sentence_that_leads_with_the_worst(tmp_path):
    rows = make_two_grade_samples(train=500, test=670, valid=760, oot=800)
    summary_sentences = summarize_frame(
        tmp_path, rows, "--truth y --score a --threshold 40", summaries.summarize_stability
    )
    assert [sentence for sentence in summary_sentences if "shifted" in sentence] == [
        f"The population of “a” has shifted markedly from “train”: PSI is {format_expected_psi(800)} in “oot”. "
        "Also affected: “valid”, “test”.",
    ]


SHOPS = make_shop_sales().drop(columns="date").assign(w=1)
EAST, NORTH, WEST = (rows for _region, rows in SHOPS.groupby("region"))


def test_segment_is_compared_with_the_mean_of_the_others(tmp_path):
    other_segments_wape = np.average([wape(EAST), wape(WEST)], weights=[len(EAST), len(WEST)])
    summary_sentences = summarize_frame(
        tmp_path, SHOPS, "--truth y --score a --group region", summaries.summarize_segments
    )
    assert (
        summary_sentences[0] == f"“a” is worse where region = north: WAPE {wape(NORTH):.1%}, "
        f"against {other_segments_wape:.1%} in the other segments."
    )


def test_segments_are_compared_with_a_named_reference(tmp_path):
    summary_sentences = summarize_frame(
        tmp_path, SHOPS, "--truth y --score a --group region --baseline east", summaries.summarize_segments
    )
    assert (
        summary_sentences[0]
        == f"“a” is worse in “north” than in “east”: WAPE {wape(NORTH):.1%} against {wape(EAST):.1%}."
    )


def test_similar_segments_are_summarized_by_their_range(tmp_path):
    rows = pd.DataFrame({"y": 100 + np.arange(4000) % 3 - 1.0, "region": np.repeat(["east", "west"], 2000)})
    rows["a"] = rows.y + np.where(rows.region == "east", 10.2, 10) * np.resize([1, -1], 4000)
    assert summarize_frame(
        tmp_path, rows, "--task regression --truth y --score a --group region", summaries.summarize_segments
    ) == ["The WAPE of “a” runs from 10.0% in “west” to 10.2% in “east”. No segment is clearly worse."]


def test_folds(tmp_path):
    rows = TRAIN.drop(columns="sample").assign(fold=[1, 2, 3] * 300)
    areas = [auc(subset) for _fold, subset in rows.groupby("fold")]
    sentence = f"Over 3 folds, the AUC of “a” is {np.mean(areas):.3f} ± {np.std(areas, ddof=1):.3f} (mean ± SD)."
    evaluator = build_evaluator(tmp_path, UNWEIGHTED.to_input_frame(rows), f"{UNWEIGHTED.build_options()} --fold fold")
    assert summaries.summarize_segments(evaluator) == [sentence]
    assert sentence in summaries.build_report_summary(evaluator)


def test_flagged_rate_is_reported_with_the_frozen_rate(tmp_path):
    old, new = TRAIN.drop(columns="sample"), OUT_OF_TIME.drop(columns="sample").assign(y=None)
    evaluator = analyze_with_frozen_reference(
        tmp_path, UNWEIGHTED.to_input_frame(old), UNWEIGHTED.build_options(), UNWEIGHTED.to_input_frame(new)
    ).evaluator
    reference_rate, current_rate = synthetic.flagged_rate(old), synthetic.flagged_rate(new)
    assert summaries.build_report_summary(evaluator)[:3] == [
        "No row has an outcome.",
        f"Predict y = 1 if a ≥ 0.5: Flags {current_rate:.1%}.",
        f"In “old.csv” the same cutoff flagged {reference_rate:.1%}.",
    ]
    assert f"In “old.csv” the same cutoff approved {1 - reference_rate:.1%}." in summaries.build_report_summary(
        evaluator.replace_config(approvals=True)
    )


def test_the_data_that_was_frozen_has_not_shifted_however_it_is_segmented(tmp_path):
    rows = UNWEIGHTED.to_input_frame(TRAIN.drop(columns="sample").assign(risk=np.where(TRAIN.b > 0.3, "high", "low")))
    evaluator = analyze_with_frozen_reference(
        tmp_path, rows, f"{UNWEIGHTED.build_options()} --group risk", rows
    ).evaluator
    assert summaries.summarize_stability(evaluator) == [
        "The population of “a” is stable against “old.csv”: PSI is at most 0.000, in this data."
    ]
