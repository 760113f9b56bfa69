"""Which spellings are one class, and which are distinct codes."""

import pytest

from core.data.columns.labels import has_numeric_codes, to_label_keys
from tests.core.loading import load_file, write_file


@pytest.mark.parametrize("codes", [["01", "001", "1"], ["1.1", "1.10"], ["0", "00"], ["1" * 40, "1" * 39 + "2"]])
def test_codes_remain_distinct(codes):
    assert to_label_keys(codes) == codes


def test_codes_are_distinguished_from_amounts_in_two_formats():
    assert has_numeric_codes(["1.1", "1.10", "1.2"])
    assert not has_numeric_codes(["1.1", "1.2", "2", "2.0"])
    assert not has_numeric_codes(["0.1", "0.10", "0.25"])
    assert not has_numeric_codes(
        [f"{1 + step / 10:.{decimal_places}f}" for step in range(50) for decimal_places in (1, 2)]
    )


def test_spellings_of_one_number_are_one_class():
    assert to_label_keys(["1", "1.0", "+1", " 1 ", "1.000e+00", "1,0", "-0.0", "0"]) == ["1"] * 6 + ["0"] * 2


def test_leading_zeros_lost_in_one_column_do_not_split_a_class(tmp_path):
    dataset = load_file(write_file(tmp_path, "label,pred\n01,1\n02,2\n03,3\n01,2\n")).dataset
    assert (dataset.truth.tolist(), dataset.models[0].values.tolist()) == ([0, 1, 2, 0], [0, 1, 2, 1])


def test_codes_are_separate_classes(tmp_path):
    load_result = load_file(write_file(tmp_path, "label,pred\n01,01\n001,001\n1,1\n01,001\n"))
    assert (load_result.labels, load_result.dataset.models[0].values.tolist()) == (("001", "01", "1"), [1, 0, 2, 0])
