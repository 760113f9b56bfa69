"""Ids that recur across dates or folds become clusters by their values, and other columns do not."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

from tests.core.views import helpers

LOAN_COUNT, MONTH_COUNT = 300, 8


def make_snapshots():
    rng = np.random.default_rng(0)
    probabilities = special.expit(rng.normal(-1.5, 1.2, LOAN_COUNT))
    loans = pd.DataFrame({"bad": (rng.random(LOAN_COUNT) < probabilities) * 1, "pd": probabilities.round(4)})
    return pd.concat([loans.assign(month=f"2024-{month + 1:02}") for month in range(MONTH_COUNT)])


def get_cluster_codes(tmp_path, frame, options=""):
    return helpers.build_evaluator(tmp_path, frame, f"--truth bad --score pd {options}").dataset.weights.cluster


@pytest.mark.parametrize("name", ["loan_id", "contract", "借据"])
@pytest.mark.parametrize("is_shuffled", [False, True])
def test_snapshots_are_clustered_by_an_id_of_any_name(tmp_path, name, is_shuffled):
    frame = make_snapshots()
    frame[name] = [f"K{index}" for index in frame.index]
    if is_shuffled:
        frame = frame.sample(frac=1, random_state=0)
    assert (pd.factorize(get_cluster_codes(tmp_path, frame))[0] == pd.factorize(frame[name])[0]).all()
    assert get_cluster_codes(tmp_path, frame, "--no-cluster") is None


def test_copies_of_a_loan_do_not_narrow_the_interval(tmp_path):
    frame = make_snapshots().rename_axis("contract").reset_index()
    widths = []
    for rows in (frame, frame[:LOAN_COUNT]):
        evaluator = helpers.build_evaluator(tmp_path, rows, "--truth bad --score pd")
        auc = evaluator.evaluate_metric(evaluator.task.primary_metric, "pd")
        widths.append(auc.high - auc.low)
    assert widths[0] == pytest.approx(widths[1], rel=0.05)


@pytest.mark.parametrize("fold_format", ["Fold{fold}.Rep{repeat}", "Fold{fold}"])
def test_repeated_cross_validation_is_clustered(tmp_path, fold_format):
    rng, loans = np.random.default_rng(0), make_snapshots()[:LOAN_COUNT].drop(columns="month")
    repeats = [
        loans.assign(fold=[fold_format.format(fold=fold, repeat=repeat) for fold in rng.integers(1, 6, LOAN_COUNT)])
        for repeat in range(3)
    ]
    frame = pd.concat(repeats).rename_axis("rowIndex").reset_index()
    assert len(set(get_cluster_codes(tmp_path, frame))) == LOAN_COUNT


@pytest.mark.parametrize("column", ["income", "row number"])
def test_other_recurring_values_are_no_ids(tmp_path, column):
    rng, row_count = np.random.default_rng(0), LOAN_COUNT * MONTH_COUNT
    incomes = rng.integers(1000, 9000, row_count)
    probabilities = special.expit(-incomes / 2500)
    frame = make_snapshots().assign(pd=probabilities, bad=(rng.random(row_count) < probabilities) * 1)
    frame[column] = incomes if column == "income" else frame.index
    assert get_cluster_codes(tmp_path, frame) is None
