"""Predicted labels and class probabilities, against hand-computed values and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from core.analysis.performance.row_listing import compute_listing_mask
from core.views.overview import metric_tables
from core.views.overview.multiclass_charts import build_confusion_heat_map
from tests.core.views import synthetic
from tests.core.views.helpers import (
    build_evaluator,
    compute_series_points,
    find_chart,
    find_table,
    get_chart_labels,
    get_column_values,
    get_coordinates,
    get_row_values,
    to_approx,
    to_approx_pairs,
)

CLASSES = ["cat", "dog", "fox"]
# The most probable classes are: cat, cat, dog, dog, dog | dog, dog, fox | fox, cat.
ANIMALS = pd.DataFrame(
    {
        "y": ["cat"] * 5 + ["dog"] * 3 + ["fox"] * 2,
        "p_cat": [0.7, 0.5, 0.3, 0.2, 0.35, 0.1, 0.25, 0.2, 0.1, 0.6],
        "p_dog": [0.2, 0.1, 0.6, 0.5, 0.45, 0.8, 0.4, 0.3, 0.2, 0.1],
        "p_fox": [0.1, 0.4, 0.1, 0.3, 0.2, 0.1, 0.35, 0.5, 0.7, 0.3],
        "w": [1, 2, 1, 1, 1, 3, 1, 5, 2, 1],
    }
)
PREDICTED = ANIMALS.filter(like="p_").idxmax(axis=1).str.removeprefix("p_")


@pytest.fixture(params=[False, True], ids=["plain", "weighted"])
def weighted(request):
    return request.param


@pytest.fixture
def rows(weighted):
    return ANIMALS if weighted else ANIMALS.assign(w=1)


@pytest.fixture
def evaluator(tmp_path, weighted):
    if weighted:
        return build_evaluator(tmp_path, ANIMALS, "--truth y --weight w")
    return build_evaluator(tmp_path, ANIMALS.drop(columns="w"), "--truth y")


def test_confusion_matrix(evaluator, rows):
    table = find_table(evaluator, "confusion")
    assert table.headings[1:] == get_column_values(table, table.headings[0]) == [*CLASSES, "Total"]
    expected = pd.crosstab(rows.y, PREDICTED, rows.w, aggfunc="sum", margins=True).fillna(0)
    assert [row[1:] for row in get_row_values(table)] == expected.to_numpy().tolist()


def test_one_vs_rest_metrics(evaluator, rows):
    table = find_table(evaluator, "classes")
    expected = metrics.precision_recall_fscore_support(rows.y, PREDICTED, average=None, sample_weight=rows.w)
    for heading, values in zip(("Precision", "Recall", "F1", "Support"), expected, strict=True):
        assert get_column_values(table, heading) == to_approx(values)
    for heading, area in (("AUC", metrics.roc_auc_score), ("Average precision", metrics.average_precision_score)):
        assert get_column_values(table, heading) == to_approx(
            area(rows.y == c, rows[f"p_{c}"], sample_weight=rows.w) for c in CLASSES
        )
    assert get_column_values(table, "Class") == [link.name for link in table.row_links] == CLASSES


def test_most_frequent_confusions_come_first(evaluator, weighted):
    table = find_table(evaluator, "confused")
    if weighted:
        expected, first_link_rows = [["dog", "fox", 5, 5 / 9], ["cat", "dog", 3, 3 / 6], ["fox", "cat", 1, 1 / 3]], [7]
    else:
        expected, first_link_rows = (
            [["cat", "dog", 3, 3 / 5], ["dog", "fox", 1, 1 / 3], ["fox", "cat", 1, 1 / 2]],
            [2, 3, 4],
        )
    assert table.headings == ["Actual", "Predicted", "Count", "Of actual"]
    assert get_row_values(table) == to_approx(expected)
    assert compute_listing_mask(evaluator, table.row_links[0]).nonzero()[0].tolist() == first_link_rows


def test_each_class_has_its_curves(evaluator, rows):
    roc, precision_recall = find_chart(evaluator, "class_roc"), find_chart(evaluator, "class_pr")
    assert get_chart_labels(roc) == ("ROC: each class against the rest", "False positive rate", "True positive rate")
    assert get_chart_labels(precision_recall)[1:] == ("Recall", "Precision")
    for name in CLASSES:
        one_vs_rest = rows.assign(y=rows.y == name, a=rows[f"p_{name}"])
        assert get_coordinates(compute_series_points(roc)[name]) == to_approx_pairs(
            *synthetic.compute_roc_curve(one_vs_rest)
        )
        assert get_coordinates(compute_series_points(precision_recall)[name]) == to_approx_pairs(
            *synthetic.compute_pr_curve(one_vs_rest)
        )


def test_the_curves_are_those_of_the_active_model(tmp_path):
    reversed_rows = {f"q_{name}": ANIMALS[f"p_{name}"].to_numpy()[::-1] for name in CLASSES}
    rows = ANIMALS.assign(**reversed_rows, w=1)
    evaluator = build_evaluator(tmp_path, rows.drop(columns="w"), "--truth y")
    lines = compute_series_points(find_chart(evaluator.replace_config(model="q"), "class_roc"))
    assert get_coordinates(lines["dog"]) == to_approx_pairs(
        *synthetic.compute_roc_curve(rows.assign(y=rows.y == "dog"), "q_dog")
    )


def test_many_classes_become_a_heat_map_with_actual_classes_from_the_top(tmp_path):
    names = list("ABCDEFGHIJKLM")
    frame = pd.DataFrame({"y": names * 4, "guess": names * 3 + ["C", *names[1:]]})
    evaluator = build_evaluator(tmp_path, frame, "--truth y --predicted guess")
    assert find_table(evaluator, "confusion").too_large_to_print
    chart = build_confusion_heat_map(evaluator)
    assert get_chart_labels(chart)[1:] == ("Predicted", "Actual")
    levels = chart.compute_geometry(chart.get_full_viewport(400, 400)).density_levels
    shaded = {
        (chart.y.categories[y], chart.x.categories[x]): levels[y, x] for y, x in zip(*np.nonzero(levels), strict=True)
    }
    assert set(shaded) == {("A", "C"), *zip(names, names, strict=True)}
    assert shaded["A", "C"] < shaded["A", "A"] < shaded["B", "B"]
    assert chart.y.categories[-1] == chart.x.categories[0] == "A"


@pytest.mark.parametrize(
    ("positive", "precision", "recall", "flagged"), [("no", 3 / 4, 3 / 5, 4), ("yes", 2 / 4, 2 / 3, 4)]
)
def test_two_labels(tmp_path, positive, precision, recall, flagged):
    rows = [("yes", "yes")] * 2 + [("yes", "no")] + [("no", "yes")] * 2 + [("no", "no")] * 3 + [("", "yes")]
    frame = pd.DataFrame(rows, columns=["y", "guess"])
    evaluator = build_evaluator(tmp_path, frame, f"--truth y --predicted guess --positive {positive}")
    assert get_row_values(find_table(evaluator, "confusion"))[:2] == [["no", 3, 2, 5], ["yes", 1, 2, 3]]
    values_by_metric = dict(get_row_values(metric_tables.build_metrics_table(evaluator)))
    # The last row has no outcome, but it is flagged if "yes" is positive.
    expected = [5 / 8, precision, recall, (flagged + (positive == "yes")) / 9]
    assert [values_by_metric[name] for name in ("Accuracy", "Precision", "Recall", "Flagged")] == to_approx(expected)
