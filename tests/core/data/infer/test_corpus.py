"""Each layout of the corpus is read as expected, and neither row order nor column names give another answer."""

import numpy as np
import pandas as pd
import pytest

from core.base.messages import InputError
from tests.core.data.infer.corpus import LAYOUTS, generate_table
from tests.core.loading import load_file

QUESTION = ("question", None, None)
for_each_layout = pytest.mark.parametrize("layout", LAYOUTS, ids=[layout[0] for layout in LAYOUTS])


def infer_reading(path, frame):
    frame.to_csv(path, index=False)
    try:
        result = load_file(path)
    except InputError:
        return QUESTION
    return str(result.dataset.task), result.roles.truth, [model.name for model in result.dataset.models]


@for_each_layout
@pytest.mark.parametrize("seed", range(3))
def test_expected_reading(tmp_path, layout, seed):
    assert infer_reading(tmp_path / "data.csv", generate_table(layout[0], seed)) == layout[1:]


@for_each_layout
def test_row_order_does_not_change_the_reading(tmp_path, layout):
    frame = generate_table(layout[0], seed=3, row_count=4_500)
    orders = [frame.sample(frac=1, random_state=0), frame.sort_values(list(frame.columns[1:]))]
    assert [infer_reading(tmp_path / "data.csv", order) for order in orders] == [layout[1:]] * 2


@for_each_layout
@pytest.mark.parametrize("seed", range(2))
def test_meaningless_names_give_the_same_reading_or_a_question(tmp_path, layout, seed):
    description, task, truth, models = layout
    frame = generate_table(description, seed)
    new_names = {name: f"zq{chr(ord('k') + index)}" for index, name in enumerate(frame.columns)}
    reading = infer_reading(tmp_path / "data.csv", frame.rename(columns=new_names))
    if reading != QUESTION:
        assert reading[0] == task
        # Either of two equal columns may be named.
        assert frame.rename(columns=new_names)[reading[1]].equals(frame[truth])
        # Without its name, another scale of the first model is not evaluated a second time.
        ranks = frame[models].rank()
        distinct = [name for name in models[1:] if task != "binary" or abs(ranks[name].corr(ranks[models[0]])) < 0.999]
        assert reading[2] == [new_names[name] for name in (models[0], *distinct)]


def test_stacked_models_with_nested_names_keep_their_own_labels_and_probabilities(tmp_path):
    frame = generate_table("id:id,y_true:code,y_pred:guess_code,p0:cat,p1:dog,p2:fox", seed=0)
    names = ["ensemble+tta", "ensemble", "resnet+tta", "resnet"]
    outputs = ["y_pred", "p0", "p1", "p2"]
    parts = [
        frame.assign(model=name, **{column: np.roll(frame[column], shift) for column in outputs})
        for shift, name in enumerate(names)
    ]
    pd.concat(parts).to_csv(tmp_path / "data.csv", index=False)
    models = load_file(tmp_path / "data.csv").dataset.models
    assert [model.name.split()[0] for model in models] == names
    for model, part in zip(models, parts, strict=True):
        assert np.array_equal(model.values, part["y_pred"])
        assert np.allclose(model.probabilities[0], part["p0"])


def test_true_probability_is_no_model(tmp_path):
    """Only the name distinguishes it from a model, so this layout cannot be in LAYOUTS."""
    frame = generate_table("y:y,true_prob:p,pred_prob:p2", seed=0)
    assert infer_reading(tmp_path / "data.csv", frame) == ("binary", "y", ["pred_prob"])


def test_match_flag_shows_that_near_numbers_are_class_codes(tmp_path):
    rng = np.random.default_rng(0)
    indices = rng.integers(60, size=900)
    predicted_indices = np.clip(indices + rng.choice([-1, 0, 0, 1], 900), 0, 59)
    frame = pd.DataFrame({"actual": 1000 + 37 * indices, "predicted": 1000 + 37 * predicted_indices})
    frame["correct"] = indices == predicted_indices
    assert infer_reading(tmp_path / "data.csv", frame) == ("multiclass", "actual", ["predicted"])
