"""Direction, scale, special values, the positive class and the file's own decisions."""

from dataclasses import replace

import numpy as np
import pytest

from core.base.sorting import is_rank_equivalent
from core.data.build.decision_columns import find_implied_threshold
from core.settings.roles import ScoreScale
from tests.core.data.infer.tables import SCORED, columns_file, inferred, undone
from tests.core.loading import get_exclusion_counts, get_load_error, join_notices, load_file

Y, P = map(np.array, zip(*SCORED, strict=True))
POINTS = (800 - 400 * P).round()
NOISE = np.random.default_rng(1).integers(300, 900, len(Y))


def model_of(result):
    (model,) = result.dataset.models
    return model


def test_points_are_reversed_with_a_reason_and_an_undo(tmp_path):
    path = columns_file(tmp_path, bad=Y, points=POINTS)
    result = load_file(path)
    assert (model_of(result).low_is_positive, result.roles.low_is_positive) == (True, ("points",))
    assert inferred(result) == ["low “points” is positive"]
    assert not model_of(undone(path, result)).low_is_positive


@pytest.mark.parametrize("score", [1 - P, 2 - 8 * P, NOISE, -NOISE + 1200, 400 * P])
def test_a_probability_a_margin_or_chance_is_never_reversed(tmp_path, score):
    result = load_file(columns_file(tmp_path, y=Y, score=score))
    assert (model_of(result).low_is_positive, result.roles.positive, inferred(result)) == (False, "1", [])


def test_nothing_that_was_saved_is_inferred_again(tmp_path):
    path = columns_file(tmp_path, bad=Y, points=np.where(np.arange(200) < 9, -1, POINTS), prob=100 * P, pred=P > 0.3)
    result = load_file(path, truth="bad", scores=("points", "prob"), settled=True)
    assert [(m.low_is_positive, m.is_probability, m.implied_threshold) for m in result.dataset.models] == [
        (False, False, None)
    ] * 2
    assert (result.dataset.rows_used, inferred(result)) == (200, [])
    assert "-1 looks like a code" in join_notices(result)


def test_the_roles_in_force_give_the_same_dataset_once_saved(tmp_path):
    grey = np.where(np.arange(200) % 20 == 19, -1, Y)
    path = columns_file(tmp_path, bad=grey, points=np.where(np.arange(200) < 9, -1, POINTS), prob=100 * P, pred=P > 0.3)
    first = load_file(path)
    again = load_file(path, **vars(replace(first.roles, settled=True)))
    assert get_exclusion_counts(again) == get_exclusion_counts(first)
    for old, new in zip(first.dataset.models, again.dataset.models, strict=True):
        assert replace(old, values=None, labeled=None) == replace(new, values=None, labeled=None)
        np.testing.assert_array_equal(old.labeled, new.labeled)
        np.testing.assert_array_equal(old.values, new.values)


@pytest.mark.parametrize("name", ["probability_pct", "PD (%)", "违约概率", "prob"])
def test_a_probability_in_percent(tmp_path, name):
    model = model_of(load_file(columns_file(tmp_path, y=Y, **{name: (100 * P).round(2)})))
    assert (model.is_probability, model.values.tolist()) == (True, P.tolist())


@pytest.mark.parametrize("name", ["score", "pd_score", "risk_score"])
def test_a_score_out_of_100_is_no_probability(tmp_path, name):
    assert not model_of(load_file(columns_file(tmp_path, y=Y, **{name: (100 * P).round(2)}))).is_probability


def test_a_rounding_error_is_cut_off(tmp_path):
    model = model_of(load_file(columns_file(tmp_path, y=Y, prob=[-1e-9, 1.0000001, *P[2:]])))
    assert (model.is_probability, model.values[:2].tolist()) == (True, [0, 1])


def test_rows_well_outside_are_named_and_can_be_left_out(tmp_path):
    path = columns_file(tmp_path, y=Y, prob=[*P[:5], 1.7, *P[6:]])
    result = load_file(path)
    assert (model_of(result).is_probability, result.dataset.rows_used) == (False, 200)
    assert "lines 7 (1.7)" in join_notices(result)
    mended = load_file(path, **result.dataset.notices[0].action.roles)
    assert (model_of(mended).is_probability, get_exclusion_counts(mended)) == (True, {"probability outside 0 to 1": 1})


def test_a_scale_can_be_given(tmp_path):
    path = columns_file(tmp_path, y=Y, prob=P, points=POINTS)
    assert not model_of(load_file(path, scores=("prob",), scales={"prob": ScoreScale.SCORE})).is_probability
    assert "outside 0 to 1" in get_load_error(path, scales={"points": ScoreScale.PROBABILITY})


def test_a_code_is_counted_apart_with_its_event_rate(tmp_path):
    path = columns_file(tmp_path, y=[1, 0, 0, 0, *Y[4:]], prob=[-999] * 4 + [*P[4:]])
    result = load_file(path)
    assert get_exclusion_counts(result) == {"special value -999 in “prob” (event rate 25.0%)": 4}
    assert model_of(result).is_probability
    assert undone(path, result).dataset.rows_used == 200


def test_a_code_for_no_actual_value(tmp_path):
    result = load_file(columns_file(tmp_path, actual=[-999, -999, *POINTS[2:]], predicted=POINTS + 0.5))
    assert get_exclusion_counts(result) == {"special value -999 in “actual”": 2}


@pytest.mark.parametrize("classes", [("sick", "well"), ("bad", "good"), ("1", "2")])
@pytest.mark.parametrize("score", [1 - P, 4 - 8 * P], ids=["probability", "margin"])
def test_a_guessed_class_is_the_one_that_the_score_points_to(tmp_path, classes, score):
    path = columns_file(tmp_path, label=np.where(Y, *classes), score=score)
    result = load_file(path)
    assert (result.roles.positive, undone(path, result).roles.positive) == classes[::-1]


def test_a_probability_of_default_is_about_the_bads(tmp_path):
    assert load_file(columns_file(tmp_path, label=np.where(Y, "bad", "good"), pd=1 - P)).roles.positive == "bad"


def test_a_confidence_in_percent(tmp_path):
    sure = (100 * np.maximum(P, 1 - P)).round(2)
    result = load_file(columns_file(tmp_path, truth=Y, predicted=(P > 0.5) * 1, **{"Confidence (%)": sure}))
    assert model_of(result).values == pytest.approx(P)


def test_decisions_set_the_threshold(tmp_path):
    path = columns_file(tmp_path, y=Y, prob=P, pred=(P >= 0.3) * 1)
    result = load_file(path)
    assert model_of(result).implied_threshold == 0.3
    assert model_of(undone(path, result)).implied_threshold is None


def test_decisions_in_words_on_points(tmp_path):
    path = columns_file(tmp_path, bad=Y, points=POINTS, decision=np.where(POINTS <= 640, "decline", "approve"))
    assert ((model_of(load_file(path)).implied_threshold >= POINTS) == (POINTS <= 640)).all()


def test_decisions_that_no_threshold_reproduces_are_a_model(tmp_path):
    decided = (P + NOISE / 2000 > 0.7) * 1
    path = columns_file(tmp_path, y=Y, prob=P, pred=decided)
    score, own = load_file(path).dataset.models
    assert (score.implied_threshold, own.name, own.values.tolist()) == (None, "pred", decided.tolist())
    assert model_of(load_file(path, scores=("prob",))).name == "prob"


@pytest.mark.parametrize(
    ("flagged", "threshold"),
    [("0000111", 0.5), ("0111111", 0.2), ("0001111", 0.4), ("0000001", 0.8), ("0101111", None), ("0000000", None)],
)
def test_the_roundest_threshold_that_reproduces(flagged, threshold):
    scores, flags = np.array([0.11, 0.23, 0.4, 0.4, 0.62, 0.7, 0.9]), np.array(list(flagged)) == "1"
    assert find_implied_threshold(scores, flags, ~flags, low_is_positive=False) == threshold


def test_points_rank_like_their_own_probability():
    assert is_rank_equivalent(P, POINTS)
    assert is_rank_equivalent(POINTS, P)
    assert not is_rank_equivalent(P, P + NOISE / 9000)


def test_the_score_of_two_logits_is_their_difference(tmp_path):
    result = load_file(columns_file(tmp_path, label=Y, logit_0=NOISE - 600, logit_1=NOISE - 600 + P))
    assert model_of(result).values == pytest.approx(P)


def test_a_score_that_starts_constant_is_a_model(tmp_path):
    grades = np.repeat([0.1, 0.3], 2500)
    result = load_file(columns_file(tmp_path, y=np.tile(Y, 25), old_prob=grades, pd=np.tile(P, 25)))
    assert result.roles.scores == ("old_prob", "pd")


def test_an_approval_sets_the_threshold_or_is_left_alone(tmp_path):
    assert model_of(load_file(columns_file(tmp_path, bad=Y, pd=P, approved=(P < 0.3) * 1))).implied_threshold == 0.3
    assert model_of(load_file(columns_file(tmp_path, bad=Y, pd=P, approved=NOISE % 2))).implied_threshold is None
