"""Sample, date and fold are found by name or by values, and their look-alikes are left alone."""

import pytest

from tests.core.loading import format_csv_lines, get_level_names, join_notices, load_file, make_scored_rows, write_file


def with_columns(directory, **columns):
    rows = [
        (*row, *(values[index % len(values)] for values in columns.values()))
        for index, row in enumerate(make_scored_rows(60))
    ]
    return write_file(directory, format_csv_lines([("label", "score", *columns), *rows]))


@pytest.mark.parametrize(
    ("name", "values", "role"),
    [
        ("sample", ["train", "test", "Q4 batch"], "sample"),
        ("type", ["Train", "OOT 2", "holdout"], "sample"),
        ("类型", ["训练集", "测试集", "时间外样本"], "sample"),
        ("Partition", ["1_Training", "2_Testing"], "sample"),
        ("is_train", [0, 1], "sample"),
        ("is_train", ["Y", "N"], "sample"),
        ("source", ["train_dataset", "test_split", "oot_data_set"], "sample"),
        ("来源", ["训练数据集", "测试样本集"], "sample"),
        ("kfold", [0, 1, 2], "fold"),
        ("id2", ["Fold01", "Fold02"], "fold"),
        ("when", ["2025-01-05", "2025-02-11"], "date"),
        ("申请月份", [202501, 202502], "date"),
        ("arm", ["test", "control"], None),
        ("status", ["valid", "invalid"], None),
        ("is_valid", [0, 1], None),
        ("transport", ["train", "bus"], None),
        ("sample", ["blood", "urine"], None),
        ("sample", ["test"], None),
        ("fold_change", [0.5, 1.75], None),
        ("birth_date", ["1980-01-05", "1991-02-11"], None),
        ("account", [200101, 200102], None),
        ("month", [1, 2, 3], None),
    ],
)
def test_the_role_of_a_column(tmp_path, name, values, role):
    found = load_file(with_columns(tmp_path, **{name: values})).roles.get_role(name)
    assert (found and found.key) == role


def test_all_three_at_once_and_the_date_of_scoring_among_several(tmp_path):
    days = ["2025-01-05", "2025-02-11"]
    result = load_file(with_columns(tmp_path, pay_date=days, apply_date=days, split=["test", "train"], fold=[1, 2, 3]))
    assert (result.roles.sample, result.roles.date, result.roles.fold) == ("split", "apply_date", "fold")
    assert [inference.undo_action.option for inference in result.inferences][-3:] == [
        "--no-sample",
        "--no-fold",
        "--no-date",
    ]


def test_a_flag_names_its_samples(tmp_path):
    assert get_level_names(load_file(with_columns(tmp_path, is_oot=[1, 0])), "is_oot") == ("train", "oot")


def test_a_file_sorted_by_sample(tmp_path):
    rows = [(*row, "train" if index < 2500 else "test") for index, row in enumerate(make_scored_rows(2600))]
    assert load_file(write_file(tmp_path, "y,p,kind\n" + format_csv_lines(rows))).roles.sample == "kind"


def test_a_date_that_nobody_asked_for_does_not_stop_the_file(tmp_path):
    result = load_file(with_columns(tmp_path, date=["01/02/2024", "03/04/2024"]))
    assert result.roles.date is None
    assert "day or the month first" in join_notices(result)
