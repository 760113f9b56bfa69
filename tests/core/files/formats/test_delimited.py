"""Delimited text: encodings, layouts, invalid rows after the head sample, and dates."""

import pytest

from core.base import limits
from core.settings.analysis_config import Source
from core.settings.roles import TaskKind
from tests.core.files.column_helpers import get_input_error
from tests.core.loading import (
    format_csv_lines,
    get_exclusion_counts,
    get_level_names,
    get_load_error,
    get_truth_prediction_pairs,
    load_file,
    make_scored_rows,
    write_file,
)

ROWS = [(0, 0.1), (0, 0.4), (1, 0.35), (1, 0.8)]
BODY = format_csv_lines(ROWS)


@pytest.mark.parametrize(
    ("encoding", "first", "second"),
    [
        ("gbk", "好", "坏"),
        ("gbk", "否", "是"),
        ("gbk", "正常", "违约"),
        ("gbk", "猫", "狗"),
        ("cp1252", "réglé", "défaut"),
        ("cp1252", "gut", "säumig"),
        ("cp1252", "não", "sí"),
        ("cp1252", "Größe", "Maß"),
        ("utf-16", "好", "坏"),
        ("utf-16-le", "no", "yes"),
        ("utf-16-be", "no", "yes"),
        ("utf-8", "é", "à"),
        ("utf-8", "sí", "réglé"),
        ("utf-8", "±", "°C"),
        ("gbk", "未知", "通过"),
    ],
)
def test_encoding_of_a_tiny_file_is_detected(tmp_path, encoding, first, second):
    text = f"label,score\n{first},0.1\n{second},0.8\n{first},0.3\n"
    assert set(load_file(write_file(tmp_path, text, encoding=encoding)).labels) == {first, second}


@pytest.mark.parametrize(("encoding", "word"), [("gbk", "华东"), ("cp1252", "Zürich"), ("utf-8", "华东")])
def test_encoding_is_detected_from_late_non_ascii_text(tmp_path, monkeypatch, encoding, word):
    monkeypatch.setattr(limits, "MAX_LINE_BYTES", 500)
    text = "y,p,region\n" + format_csv_lines(
        (*row, "north" if i < 900 else word) for i, row in enumerate(make_scored_rows(1000))
    )
    assert set(get_level_names(load_file(write_file(tmp_path, text, encoding=encoding)), "region")) == {"north", word}


@pytest.mark.parametrize("cell", ["−7.5", "-£7.5", "-7.5 €"])
def test_a_lone_sign_in_utf8(tmp_path, cell):
    text = "actual,predicted\n" + format_csv_lines((i + 0.5, i) for i in range(300)) + f"{cell},3\n"
    assert get_truth_prediction_pairs(load_file(write_file(tmp_path, text)))[-1] == (-7.5, 3)


@pytest.mark.parametrize("note", ["\x01\x01\x01", "a\x01\x01", "😀\x01"])
def test_tiny_utf8_file_with_control_characters_is_not_detected_as_gbk(tmp_path, note):
    text = f"label,score,note\n坏坏,0.1,{note}\nb,0.8,x\nb,0.3,y\n"
    assert set(load_file(write_file(tmp_path, text)).labels) == {"坏坏", "b"}


def test_an_unusual_encoding_can_be_named(tmp_path):
    path = write_file(tmp_path, "label,score\n壞,0.9\n好,0.1\n", encoding="big5")
    assert set(load_file(Source(str(path), encoding="big5")).labels) == {"壞", "好"}


@pytest.mark.parametrize(
    "text",
    [
        BODY,
        "y,p\r" + BODY.replace("\n", "\r"),
        "y,p\r\r\n" + BODY.replace("\n", "\r\r\n"),
        "sep=;\ny;p\n" + BODY.replace(",", ";"),
        "# model v2, run 7\n# by: Ann\ny,p\n" + BODY,
        "Report date:,2024-01-31\nRows:,4\n\ny,p\n" + BODY,
        "y,p\n" + BODY + "\n(4 rows affected)\n",
        "y,p\n" + BODY + "Total,1.65\n",
        "y,p\n" + BODY + "\x1a",
        "y,p\n0,0.1\n0,0.4\ny,p\n1,0.35\n1,0.8\n",
        "y,p,\n" + BODY.replace("\n", ",\n"),
        '"y","p"\n' + format_csv_lines((f'"{i}"', *row) for i, row in enumerate(ROWS, 1)),
        "y,p\n-,-\n" + BODY,
        "| y | p |\n|---|---|\n" + "".join(f"| {y} | {p} |\n" for y, p in ROWS),
        "y,p\n" + "".join(f"{y},[{p}]\n" for y, p in ROWS),
        "y,p,note\n" + BODY.replace("\n", ",a\0b\n", 1),
        "y,p,note\n" + "".join(f'{y},{p},5" pipe\n' for y, p in ROWS),
    ],
)
def test_layouts(tmp_path, text):
    assert get_truth_prediction_pairs(load_file(write_file(tmp_path, text))) == ROWS


@pytest.mark.parametrize("cell", ["-1,234.50", "(1,234.50)", "−1234.5", "–1234.5", "-$1,234.50", "1234.5-", "-1 234.5"])
def test_negative_amount_formats(tmp_path, cell):
    text = f'actual,predicted\n10.5,11\n"{cell}",3\n7.25,8\n'
    source = Source(str(write_file(tmp_path, text)), encoding="utf-8")
    assert load_file(source).dataset.truth.tolist() == [10.5, -1234.5, 7.25]


def test_ambiguous_comma_is_rejected(tmp_path):
    assert "decimal mark" in get_load_error(
        write_file(tmp_path, "actual;predicted\n1,234;1,100\n2,500;2,400\n3,000;2,900\n")
    )


def test_ambiguous_point_is_rejected(tmp_path):
    assert "decimal mark" in get_load_error(
        write_file(tmp_path, "actual;predicted\n1.234;1.100\n2.500;2.400\n3.000;2.900\n")
    )


@pytest.mark.parametrize("mark", ".,")
def test_thousands_beside_smaller_whole_numbers(tmp_path, mark):
    text = "actual;predicted\n1_200;1_150\n900;950\n12_500;12_001\n".replace("_", mark)
    assert get_truth_prediction_pairs(load_file(write_file(tmp_path, text))) == [
        (1200, 1150),
        (900, 950),
        (12500, 12001),
    ]


def test_trailing_statistics_rows_are_excluded(tmp_path):
    text = "id,actual,predicted\n1,1.5,2\n2,2.5,2\n3,5,5\nAvg,3,3\nMax,5,5\nCount,3,3\n"
    assert get_exclusion_counts(load_file(write_file(tmp_path, text))) == {"total row": 3}
    assert not get_exclusion_counts(
        load_file(write_file(tmp_path, "name,actual,predicted\nAnn,1.5,2\nBo,2.5,2\nMax,5,5\n"))
    )


def test_a_time_in_a_label_is_kept(tmp_path):
    text = "truth,pred\nslot a 10:30,slot a 10:30\nslot a 11:30,slot a 10:30\n"
    assert load_file(write_file(tmp_path, text)).labels == ("slot a 10:30", "slot a 11:30")


def test_subtotals_are_excluded(tmp_path):
    text = "region,actual,predicted\n"
    for region in ("East", "West"):
        text += format_csv_lines((region, i + 0.5, i) for i in range(10)) + f"{region} Total,50,45\n"
    load_result = load_file(write_file(tmp_path, text + "Grand Total,100,90\n"))
    assert (load_result.dataset.rows_used, get_exclusion_counts(load_result)) == (20, {"total row": 3})


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("1,oops", "score is not a number"),
        ("1,inf", "score is not a number"),
        ("1,#N/A", "missing score"),
        (",0.5", "missing truth"),
        ("tbd,0.5", "truth is neither class"),
        ("1,0,5", "more cells than the header"),
        ("y,p", "repeated header"),
    ],
)
def test_late_invalid_row_is_counted_with_its_line_number(tmp_path, monkeypatch, line, reason):
    monkeypatch.setattr(limits, "MAX_LINE_BYTES", 1000)
    rows = make_scored_rows(600)
    load_result = load_file(
        write_file(tmp_path, f"y,p\n{format_csv_lines(rows[:500])}{line}\n{format_csv_lines(rows[500:])}")
    )
    assert (get_truth_prediction_pairs(load_result), get_exclusion_counts(load_result)) == (rows, {reason: 1})
    assert load_result.dataset.exclusions[0].examples[0].line == 502


def get_date_levels(tmp_path, days, footer="", **grouping_options):
    text = "date,y,p\n" + format_csv_lines((day, *row) for day in days for row in ROWS) + footer
    return get_level_names(load_file(write_file(tmp_path, text), date="date"), "date", **grouping_options)


@pytest.mark.parametrize(
    "days",
    [
        ("2024-01-05", "2024-01-31", "2024-02-01"),
        ("2024/1/5 9:30", "2024/1/31 10:00", "2024/2/1 0:00"),
        ("2024-01-05T09:30:00Z", "2024-01-31T10:00:00Z", "2024-02-01T00:00:00Z"),
        ("05.01.2024", "31.01.2024", "01.02.2024"),
        ("1/5/2024", "1/31/2024", "2/1/2024"),
        ("2024年1月5日", "2024年1月31日", "2024年2月1日"),
        ("20240105", "20240131", "20240201"),
        ("05JAN2024", "31JAN2024", "01FEB2024"),
        ("45296", "45322", "45323"),
    ],
)
def test_dates_become_months(tmp_path, days):
    assert get_date_levels(tmp_path, days) == ("2024-01", "2024-02")


def test_words_among_dates(tmp_path):
    days = ("2024-01-05", "unknown", "2024-01-31", "2024-04-01")
    assert get_date_levels(tmp_path, days, "Source: table 7,,\n", period="quarter") == ("2024Q1", "2024Q2", "unknown")


def test_ambiguous_date_order_is_rejected(tmp_path):
    text = "date,y,p\n" + format_csv_lines((day, *row) for day in ("01/02/2024", "03/04/2024") for row in ROWS)
    assert "date order" in get_input_error(
        lambda: get_level_names(load_file(write_file(tmp_path, text), date="date"), "date")
    )


def test_classes_that_appear_late(tmp_path):
    text = "truth,pred\n" + "ant,ant\n" * 2500 + "bee,ant\n" * 10 + "cat,cat\n"
    assert load_file(write_file(tmp_path, text)).labels == ("ant", "bee", "cat")


@pytest.mark.parametrize("start", ["0,0\n", ",0.5\n", "0,\n"])
def test_scores_after_a_uniform_start(tmp_path, start):
    rows = make_scored_rows(100)
    load_result = load_file(write_file(tmp_path, "y_true,y_pred\n" + start * 2500 + format_csv_lines(rows)))
    assert (load_result.roles.scores, get_truth_prediction_pairs(load_result)[-100:]) == (("y_pred",), rows)


@pytest.mark.parametrize("start", ["0,0\n", "0,1.5\n", ",7.5\n", "3.5,\n", "3,\n"])
def test_amounts_after_a_uniform_start(tmp_path, start):
    text = "actual,forecast\n" + start * 2500 + format_csv_lines((i * 7, i * 7 + i % 5 - 2) for i in range(150))
    assert load_file(write_file(tmp_path, text)).dataset.task is TaskKind.REGRESSION


def test_late_values_beyond_the_class_limit_imply_regression(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CLASSES", 5)
    text = "actual,forecast\n" + format_csv_lines((max(0, i - 2500) / 2, i / 3) for i in range(2700))
    assert load_file(write_file(tmp_path, text)).dataset.task is TaskKind.REGRESSION


def test_confidence_in_a_file_sorted_by_label(tmp_path):
    text = "y,pred,confidence\n" + "0,0,0.75\n0,0,0.9\n" * 1200 + "1,1,0.6\n1,1,0.8\n" * 20
    assert get_truth_prediction_pairs(load_file(write_file(tmp_path, text)))[0] == (0, 0.25)
