import pytest

from core.views.chart import build_category_axis
from core.views.text_fitting import abbreviate_labels


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["pd_forest_tuned_v1", "pd_boosting_tuned_v2", "Chance"], ["forest…v1", "boosting…v2", "Chance"]),
        (["scorecard-retail-old", "scorecard-retail-new"], ["old", "new"]),
        (["model_a", "model_b"], ["model_a", "model_b"]),
        # A minus sign or a hyphen in a date does not separate words.
        (["[-10000, -5000)", "[-5000, 10000)"], ["[-1000…5000)", "[-5000…0000)"]),
        # Removing the common words would make these two identical.
        (["first_second_third", "third_second_first"], ["first_…third", "third_…first"]),
        (["零售信贷申请评分卡第二版"], ["零售信…二版"]),
    ],
)
def test_abbreviation_keeps_the_distinguishing_words(names, expected):
    assert abbreviate_labels(names, 12) == expected


def test_chinese_names_on_an_axis_do_not_overlap():
    """Each label has six characters, 11 pixels wide each."""
    axis = build_category_axis("", [f"华东第{number}分行" for number in "一二三四五六七八"])
    (first, _name), (second, _other), *_rest = axis.get_ticks(axis.range, 480, horizontal=True)
    assert (second - first) * 480 / 8.2 > 66
