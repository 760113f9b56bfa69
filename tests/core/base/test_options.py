"""Options that messages suggest are valid shell arguments."""

import shlex

import pytest

from core.base.options import format_option


@pytest.mark.parametrize("value", ["pd", "sample weight", "样本 权重", "score (new.csv)", "a&b", "p>0", "it's", "a;b"])
def test_value_round_trips_through_shell(value):
    assert shlex.split(format_option("--weight", value)) == ["--weight", value]


def test_values_are_quoted_only_when_necessary():
    options = [format_option("--score", value) for value in ("模型_1", "my score", "-1")]
    assert options == ["--score 模型_1", '--score "my score"', "--score=-1"]
