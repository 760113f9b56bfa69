"""One table gives the same rows in every format, encoding and layout."""

import csv
import gzip
import io
import random
import zipfile

import pandas as pd
import pytest

from core.base import limits
from core.settings.analysis_config import Source
from tests.core.loading import get_exclusion_counts, get_truth_prediction_pairs, load_file, make_scored_rows, write_file
from tests.formats import ROWS, WRITERS, write_sample_table

FULL_WIDTH = str.maketrans("0123456789.", "０１２３４５６７８９．")
HEADERS = [
    ("id", "label", "score"),
    ("ID", " Is_Bad ", "PD"),
    ("", "y_true", "y_prob"),
    ("客户号", "是否违约", "违约概率"),
]
LABELS = [(["0"], ["1"]), (["0.0", "0"], ["1.0", " 1"]), (["no", "No ", "NO"], ["yes", "YES"]), (["FALSE"], ["TRUE"])]


def make_messy_grid(rng, rows, use_chinese, decimal):
    """Return `rows` in a random hand-made layout, and the number of rows that must be excluded."""
    header = list(rng.choice(HEADERS if use_chinese else HEADERS[:-1]))
    labels = rng.choice([*LABELS, (["否"], ["是"])] if use_chinese else LABELS)
    formatters = [str, lambda p: f"{p * 100:.2f}%", lambda p: f"  {p:.6f} ", lambda p: f"{p:.3E}"]
    format_score = rng.choice([*formatters, lambda p: str(p).translate(FULL_WIDTH)] if use_chinese else formatters)
    body = [[str(i), rng.choice(labels[y]), format_score(p).replace(".", decimal)] for i, (y, p) in enumerate(rows)]
    if rng.random() < 0.5:
        header.append("comment")
        for row in body:
            row.append(
                rng.choice(["", "fine", "a, b; c", 'said "no"', "two\nlines", "营业部" if use_chinese else "café"])
            )
    padding = [""] * (len(header) - 3)
    unusable = [
        ["x", labels[0][0], rng.choice(["", "n/a", "#DIV/0!", "error"]), *padding] for _ in range(rng.randrange(3))
    ]
    for row in [*unusable, *[[""] * len(header)] * rng.randrange(3)]:
        body.insert(rng.randrange(len(body)), row)
    footer_rows = rng.choice([[], [["Total", "31", "45", *padding]], [["Source: the warehouse", "", "", *padding]]])
    title_rows = rng.choice([[], [["Validation of the model", "", "", *padding], [""] * len(header)]])
    grid = [*title_rows, header, *body, *footer_rows]
    return [["", *row] for row in grid] if rng.random() < 0.2 else grid, len(unusable) + len(footer_rows)


def compress_randomly(rng, data):
    if (compression := rng.choice(["plain", "plain", "gzip", "zip"])) == "zip":
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
            archive.writestr("export/data.csv", data)
            archive.writestr("__MACOSX/._data.csv", "x")
        return buffer.getvalue()
    return gzip.compress(data) if compression == "gzip" else data


@pytest.mark.parametrize("seed", range(150))
def test_text_in_any_form_gives_the_same_rows(tmp_path, monkeypatch, seed):
    rng, rows = random.Random(seed), make_scored_rows(120, seed)
    monkeypatch.setattr(limits, "MAX_LINE_BYTES", rng.choice([700, 2**20]))
    encoding = rng.choice(["utf-8", "utf-8-sig", "utf-16", "gbk", "cp1252"])
    delimiter = rng.choice(",;\t|")
    grid, unusable = make_messy_grid(rng, rows, encoding != "cp1252", rng.choice(".,"))
    text, quoting = io.StringIO(), rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    csv.writer(text, delimiter=delimiter, lineterminator=rng.choice(["\n", "\r\n"]), quoting=quoting).writerows(grid)
    load_result = load_file(
        write_file(tmp_path, compress_randomly(rng, text.getvalue().encode(encoding)), "export.dat")
    )
    assert get_truth_prediction_pairs(load_result) == rows
    assert sum(get_exclusion_counts(load_result).values()) == unusable


@pytest.mark.parametrize("seed", range(16))
def test_a_workbook_in_any_form_gives_the_same_rows(tmp_path, seed):
    rng, rows = random.Random(seed), make_scored_rows(40, seed)
    grid, unusable = make_messy_grid(rng, rows, True, ".")
    with pd.ExcelWriter(path := tmp_path / ("book.xlsx" if seed % 4 else "book.ods")) as workbook:
        pd.DataFrame([["About this book"], ["Made in March"]]).to_excel(workbook, sheet_name="Notes", index=False)
        pd.DataFrame(grid).to_excel(workbook, sheet_name="Data", header=False, index=False, startrow=seed % 3)
    load_result = load_file(path)
    assert get_truth_prediction_pairs(load_result) == rows
    assert sum(get_exclusion_counts(load_result).values()) == unusable


@pytest.mark.parametrize("suffix", WRITERS)
def test_every_format_gives_the_same_rows(tmp_path, suffix):
    assert get_truth_prediction_pairs(load_file(write_sample_table(suffix, tmp_path))) == ROWS


def test_pasted_cells_give_the_same_rows():
    rows = make_scored_rows(10)
    text = "label\tscore\r\n" + "".join(f"{y}\t{p}\r\n" for y, p in rows)
    assert get_truth_prediction_pairs(load_file(Source("pasted", pasted=text))) == rows
