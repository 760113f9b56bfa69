"""Counts, confusion matrices and stacked models."""

import random
from dataclasses import replace

import pytest

from core.base.concurrency import Progress
from core.data.load import load_dataset
from core.settings.analysis_config import Inputs, Source
from core.settings.roles import Roles, TaskKind
from tests.core.data.infer.tables import ROWS, columns_file, inferred, table, undone
from tests.core.loading import format_csv_lines, get_exclusion_counts, get_load_error, load_file, write_file

# Hanley and McNeil (1982): the normal and the abnormal patients at each rating.
RATINGS = [(1, 33, 3), (2, 6, 2), (3, 6, 2), (4, 11, 11), (5, 2, 33)]
CELLS = {(rating, bool(sick)): counts[sick] for rating, *counts in RATINGS for sick in (0, 1)}
LONG = [(rating, int(sick), count) for (rating, sick), count in CELLS.items()]


def cells(result):
    dataset = result.dataset
    rows = zip(dataset.models[0].values.tolist(), dataset.truth.tolist(), dataset.weights.count.tolist(), strict=True)
    return {(value, truth): count for value, truth, count in rows}


def saved_and_reopened(source, result):
    return load_file(source, **vars(replace(result.roles, settled=True)))


@pytest.mark.parametrize(
    "rows",
    [
        [("rating", "disease", "pop"), *LONG],
        [("score", "y", "COUNT(*)"), *LONG],
        [("评分", "是否违约", "客户数"), *LONG],
        [("rating", "normal", "abnormal"), *RATINGS],
        [("score", "n_good", "n_bad", "bad_rate"), *((*row, row[2] / sum(row[1:])) for row in RATINGS)],
        [("score", "total", "bads"), *((rating, good + bad, bad) for rating, good, bad in RATINGS)],
        [
            ("rating", "seen", "ill", "rate"),
            *((rating, good + bad, bad, bad / (good + bad)) for rating, good, bad in RATINGS),
        ],
        [
            ("band", "n", "bad_rate"),
            *((f"{k - 0.5}-{k + 0.5}", good + bad, bad / (good + bad)) for k, good, bad in RATINGS),
        ],
        [("min_score", "mean_score", "goods", "bads"), *((row[0] - 0.5, *row) for row in RATINGS)],
    ],
    ids=lambda rows: " ".join(rows[0]),
)
def test_a_table_of_counts(tmp_path, rows):
    result = load_file(path := write_file(tmp_path, format_csv_lines(rows)))
    assert cells(result) == cells(saved_and_reopened(path, result)) == CELLS


def test_counts_can_be_declined(tmp_path):
    result = load_file(path := write_file(tmp_path, format_csv_lines([("score", "y", "n"), *LONG])))
    assert undone(path, result).dataset.weights.count is None


@pytest.mark.parametrize(
    "description", ["count:age,y:y,prob:p", "n:age,y:y,score:decile", "x:noise,n:age,y:y,pred:cut"]
)
def test_a_feature_named_count_is_none(tmp_path, description):
    assert load_file(table(tmp_path, description)).dataset.weights.count is None


def confusion(result):
    names = result.dataset.classes
    return {f"{names[actual]}>{names[predicted]}": count for (predicted, actual), count in cells(result).items()}


@pytest.mark.parametrize(
    ("text", "first", "second"),
    [
        ("actual \\ predicted,cat,dog\ncat,5,3\ndog,2,7\n", "cat", "dog"),
        (",dog,cat\ncat,3,5\ndog,7,2\n", "cat", "dog"),
        ("predicted/actual,cat,dog\ncat,5,2\ndog,3,7\n", "cat", "dog"),
        (",Actual cat,Actual dog\nPredicted cat,5,2\nPredicted dog,3,7\n", "cat", "dog"),
        ("actual,cat,dog,All\ncat,5,3,8\ndog,2,7,9\nAll,7,10,17\n", "cat", "dog"),
        (",,Predicted,\n,,cat,dog\nActual,cat,5,3\n,dog,2,7\n", "cat", "dog"),
        (",Prediksi_cat,Prediksi_dog\nAktual_cat,5,3\nAktual_dog,2,7\n", "cat", "dog"),
        ("cat,dog\n5,3\n2,7\n", "cat", "dog"),
        ("\t预测为好\t预测为坏\n实际为好\t5\t3\n实际为坏\t2\t7\n", "好", "坏"),
        (",Disease,No disease\nTest positive,7,3\nTest negative,2,5\n", "negative", "positive"),
        (",0,1\n0,5,3\n1,2,7\n", "0", "1"),
        (",1,2\n1,5,3\n2,2,7\n", "1", "2"),
        ("TP,FP,FN,TN\n7,3,2,5\n", "negative", "positive"),
        ("0,1\n5,3\n2,7\n", "0", "1"),
        ("5\t3\n2\t7\n", "0", "1"),
    ],
)
def test_a_confusion_matrix(tmp_path, text, first, second):
    result = load_file(path := write_file(tmp_path, text))
    wanted = {f"{first}>{first}": 5, f"{first}>{second}": 3, f"{second}>{first}": 2, f"{second}>{second}": 7}
    assert confusion(result) == confusion(saved_and_reopened(path, result)) == wanted
    assert confusion(undone(path, result))[f"{first}>{second}"] == 2


@pytest.mark.parametrize(
    "text", ["y_true,y_pred\n5,3\n2,7\n", "y,pred\n0,1\n1,0\n", "id,y,score\n1,0,3\n2,1,8\n3,1,9\n"]
)
def test_a_very_short_table_is_no_matrix(tmp_path, text):
    assert load_file(write_file(tmp_path, text)).dataset.weights.count is None


KINDS = {"lr": "p", "rf": "p2", "mine": "p3"}
STACKED = [(row["id"], row["y"], row[kind], model) for model, kind in KINDS.items() for row in ROWS]
SIDE_BY_SIDE = sorted((row["y"], *(row[kind] for kind in KINDS.values())) for row in ROWS)


def paired(result):
    dataset = result.dataset
    return sorted(
        zip(dataset.truth.tolist(), *(dataset.get_model(name).values.tolist() for name in KINDS), strict=True)
    )


@pytest.mark.parametrize(
    "rows",
    [
        [("id", "y", "prob", "model"), *random.Random(0).sample(STACKED, len(STACKED))],
        [("y", "prob", "variant"), *(row[1:] for row in STACKED)],
        [("", "y", "prob", "model"), *((index, *row[1:]) for index, row in enumerate(STACKED))],
        [
            ("image", "y", "prob", "run"),
            *((f"{row[0]}.png", *row[1:]) for row in random.Random(0).sample(STACKED, 600)),
        ],
    ],
    ids=["by id", "by order", "beside a running index", "by a name"],
)
def test_stacked_models_are_paired(tmp_path, rows):
    result = load_file(path := write_file(tmp_path, format_csv_lines(rows)))
    assert paired(result) == paired(saved_and_reopened(path, result)) == SIDE_BY_SIDE
    assert undone(path, result).dataset.rows_used == 600


def test_paired_columns_are_used_again(tmp_path):
    first = load_file(write_file(tmp_path, format_csv_lines([("id", "y", "prob", "model"), *STACKED])))
    again = load_dataset(first.columns, Roles(scores=("rf",)), Progress())
    assert (again.columns is first.columns, again.roles.scores) == (True, ("rf",))


def test_a_case_that_one_model_lacks_is_counted(tmp_path):
    result = load_file(write_file(tmp_path, format_csv_lines([("id", "y", "prob", "model"), *STACKED[:-3]])))
    assert get_exclusion_counts(result) == {"missing score": 3}


def test_stacked_labels_and_decisions(tmp_path):
    cuts = {"lr": 0.3, "rf": 0.4, "mine": 0.5}
    rows = [(*row, int(row[2] >= cuts[row[3]])) for row in STACKED]
    path = write_file(tmp_path, format_csv_lines([("id", "y", "prob", "model", "pred"), *rows]))
    assert {model.name: model.implied_threshold for model in load_file(path).dataset.models} == cuts
    assert [model.name for model in load_file(path, predicted=("pred",)).dataset.models] == list(cuts)


def test_models_that_cannot_be_paired_are_a_question(tmp_path):
    rows = random.Random(0).sample([row[1:] for row in STACKED], 500)
    assert "“model” names the models" in get_load_error(
        write_file(tmp_path, format_csv_lines([("y", "prob", "model"), *rows]))
    )


def test_a_model_of_car_is_no_model(tmp_path):
    result = load_file(table(tmp_path, "model:animal,price:amount,predicted_price:near"))
    assert (result.roles.predicted, result.dataset.rows_used) == (("predicted_price",), 200)


def several(directory, files):
    main, *others = (Source(str(columns_file(directory, f"{name}.csv", **columns))) for name, columns in files.items())
    return load_file(Inputs(main, tuple(others)))


def column(kind, rows=ROWS):
    return [row[kind] for row in rows]


def test_files_with_the_same_cases_are_models(tmp_path):
    result = several(
        tmp_path, {name: {"id": column("id"), "y": column("y"), "prob": column(kind)} for name, kind in KINDS.items()}
    )
    assert (paired(result), inferred(result)) == (SIDE_BY_SIDE, ["each file is a model"])


def test_files_with_the_same_ids_and_other_outcomes_are_more_rows(tmp_path):
    files = {
        name: {"id": column("id"), "y": column("y", rows), "prob": column("p", rows)}
        for name, rows in (("east", ROWS), ("west", ROWS[::-1]))
    }
    assert several(tmp_path, files).dataset.rows_used == 400


def test_a_matrix_of_shares_is_refused(tmp_path):
    assert "holds shares" in get_load_error(write_file(tmp_path, ",a,b\na,0.9,0.1\nb,0.2,0.8\n"))


def test_a_column_that_restates_the_truth_pairs_nothing(tmp_path):
    assert "no id shows" in get_load_error(table(tmp_path, "model:sign_coin,y:y,y_name:yes,prob:p"))


BANDS = [("(0, 0.1]", 40, 0.05, 0.075), ("(0.1, 0.5]", 30, 0.3, 0.2), ("(0.5, 1]", 20, 0.7, 0.85)]
BAND_CELLS = {(0.05, False): 37, (0.05, True): 3, (0.3, False): 24, (0.3, True): 6, (0.7, False): 3, (0.7, True): 17}


@pytest.mark.parametrize(
    "header",
    ["bin,n,mean_pred,actual", "b,sample_count,p,y", "Predicted risk bin,customers,Mean predicted,Observed rate"],
)
def test_a_calibration_table_holds_counts(tmp_path, header):
    rows = [(f'"{band}"', *rest) for band, *rest in BANDS]
    source = write_file(tmp_path, format_csv_lines([header.split(","), *rows]))
    result = load_file(source)
    assert cells(result) == cells(saved_and_reopened(source, result)) == BAND_CELLS
    assert undone(source, result).roles.task is TaskKind.REGRESSION


def test_mean_losses_by_band_are_amounts(tmp_path):
    source = columns_file(
        tmp_path, band=[1, 2, 3], n=[40, 30, 20], predicted=[0.1, 0.3, 0.7], actual=[0.113, 0.29, 0.68]
    )
    assert load_file(source).roles.task is TaskKind.REGRESSION


def test_bands_without_a_bad_rate_have_no_outcome_yet(tmp_path):
    source = columns_file(tmp_path, pd=[0.1, 0.4, 0.2], loans=[50, 20, 900], bads=[5, 10, 0], bad_rate=[0.1, 0.5, ""])
    dataset = load_file(source).dataset
    counts = dataset.weights.count
    assert (counts[dataset.labeled].sum(), counts[~dataset.labeled].sum()) == (70, 900)


def test_the_bands_of_several_models_are_not_pooled(tmp_path):
    source = columns_file(
        tmp_path, model=["old", "old", "new", "new"], score=[1, 2, 1, 2], goods=[9, 4, 11, 2], bads=[3, 7, 1, 9]
    )
    assert "names the models" in get_load_error(source)


def test_a_band_that_starts_at_zero_is_kept(tmp_path):
    edges = [0, 400, 450, 500, 550]
    source = columns_file(tmp_path, score_min=edges, goods=[1, 2, 5, 8, 9], bads=[9, 8, 5, 2, 1])
    assert cells(load_file(source))[0, True] == 9


def test_only_the_segments_of_a_table_of_bands_are_variables(tmp_path):
    source = columns_file(
        tmp_path,
        channel=["app", "app", "shop", "shop"],
        band=["0-1", "1-2"] * 2,
        pd=[0.1, 0.4] * 2,
        goods=[9, 4, 11, 2],
        bads=[3, 7, 1, 9],
        bad_rate=[0.25, 0.636, 0.083, 0.818],
    )
    assert load_file(source).dataset.column_index.attribute_columns == ["channel"]


@pytest.mark.parametrize("name", ["ALL", "support", "error"])
def test_a_class_that_is_named_like_a_margin_stays_in_the_matrix(tmp_path, name):
    rows = [("", name, "b", "c", "All"), (name, 10, 2, 1, 13), ("b", 3, 9, 1, 13), ("c", 1, 1, 8, 10)]
    dataset = load_file(write_file(tmp_path, format_csv_lines([*rows, ("All", 14, 12, 10, 36)]))).dataset
    assert (set(dataset.classes), dataset.weights.count.sum()) == ({name, "b", "c"}, 36)


def bands_file(directory, bands):
    rows = [(f'"{band}"', 10 + 30 * place, 40 - 10 * place) for place, band in enumerate(bands)]
    return write_file(directory, format_csv_lines([("band", "goods", "bads"), *rows]))


@pytest.mark.parametrize(
    "bands",
    [
        "(-inf, 600]|(600, inf]",
        "0|1|2|>2",
        "[-inf,500)|[500,600)|[600,+inf)",
        "500分以下|500至550|550～600|600及以上",
        "0-1%|1-2%|2%-5%|5%+",
        "<1,000|1,000-2,000|2,000-10,000|10,000+",
    ],
)
def test_each_band_has_a_place_of_its_own_in_order(tmp_path, bands):
    result = load_file(bands_file(tmp_path, bands.split("|")))
    places = result.dataset.models[0].values[::2].tolist()
    assert places == sorted(set(places)) and len(places) == len(bands.split("|")) and not get_exclusion_counts(result)


def test_the_band_of_the_unscored_is_counted_apart(tmp_path):
    result = load_file(bands_file(tmp_path, ["<500", "500-600", "600+", "Missing"]))
    assert get_exclusion_counts(result) == {"missing score": 2}


def test_stacked_models_may_spell_their_outcomes_differently(tmp_path):
    outcomes = [row["y"] for row in ROWS[1:]]
    source = columns_file(
        tmp_path,
        id=[row["id"] for row in ROWS] * 2,
        model=["xgb"] * len(ROWS) + ["rf"] * len(ROWS),
        y=["NA", *outcomes, "", *map(bool, outcomes)],
        p=[row[kind] for kind in ("p", "p2") for row in ROWS],
    )
    result = load_file(source)
    assert result.roles.scores == ("xgb", "rf") and get_exclusion_counts(result) == {"missing truth": 1}
