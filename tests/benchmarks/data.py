"""The synthetic benchmark files. They take minutes to write, so they are cached in build/benchmarks."""

import gzip
import os
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyreadstat
import xlsxwriter
from pyarrow import csv, feather, parquet

from scripts.environment import ROOT
from tests.benchmarks.common import generate_loans, generate_scores

DATA_DIRECTORY = ROOT / "build" / "benchmarks"
MAX_EXCEL_ROWS = 1_048_575


def _decode_labels(codes, *categories):
    """Return an Arrow array with `categories[code]` for each of `codes`."""
    return pa.array(categories).take(codes.astype(np.int32))


def _with_columns(table, **columns):
    return pa.table(dict(zip(table.column_names, table.columns, strict=True)) | columns)


def generate_text_labels(row_count):
    truth, scores = generate_scores(row_count, 0.08, seed=3)
    ids = pc.binary_join_element_wise("C", pa.array(np.arange(row_count) + 10**8).cast(pa.string()), "")
    return pa.table(
        {"customer_id": ids, "outcome": _decode_labels(truth, "Fully paid", "Charged off"), "prob": scores.round(6)}
    )


def generate_integer_scores(row_count):
    truth, scores = generate_scores(row_count, 0.05, seed=4)
    return pa.table({"bad": truth.astype(np.int8), "points": (600 + 40 * np.log(scores / (1 - scores))).astype(int)})


def generate_sorted_loans(row_count):
    return generate_loans(row_count).sort_by([("bad", "ascending"), ("score_a", "descending")])


def generate_rare_positives(row_count):
    truth, scores = generate_scores(row_count, 0.001, seed=5)
    return pa.table({"is_fraud": truth, "score": scores})


def generate_weighted_loans(row_count):
    return _with_columns(
        generate_loans(row_count), weight=np.random.default_rng(6).gamma(2, 1, row_count).round(3) + 0.001
    )


def _generate_variables(row_count):
    """Return 200 model input columns by name: floats, counts and a few categorical ones."""
    rng = np.random.default_rng(7)
    amounts = [pa.array(rng.normal(size=row_count).round(4)) for _ in range(8)]
    counts = pa.array(rng.poisson(20, row_count))
    categories = _decode_labels(rng.integers(0, 4, row_count), "online", "branch", "partner", "telephone")
    columns = [*amounts, counts] * 4 + [categories]
    return {f"x{index}": columns[index % len(columns)] for index in range(200)}


def generate_wide_table(row_count):
    return _with_columns(generate_loans(row_count).drop_columns("month"), **_generate_variables(row_count))


def generate_wide_table_with_scores_last(row_count):
    table = generate_wide_table(row_count)
    return table.select([0, *range(3, table.num_columns), 1, 2])


def generate_wide_chinese_table(row_count):
    table = generate_wide_table(row_count)
    channels = _decode_labels(np.random.default_rng(13).integers(0, 3, row_count), "线上", "网点", "合作方")
    return _with_columns(table, **{field.name: channels for field in table.schema if field.type == pa.string()})


def generate_float32_scores(row_count):
    truth, scores = generate_scores(row_count)
    return pa.table({"bad": truth.astype(np.int8), "score_a": scores.astype(np.float32)})


def generate_multiline_notes(row_count):
    notes = _decode_labels(np.arange(row_count) % 3, "called twice,\nno answer", "paid", 'said "later"\nand rang off')
    return _with_columns(generate_loans(row_count), note=notes)


def generate_chinese_percentages(row_count):
    truth, scores = generate_scores(row_count, seed=8)
    percent = pc.binary_join_element_wise(pa.array((100 * scores).round(2)).cast(pa.string()), "%", "")
    return pa.table(
        {"客户号": np.arange(row_count), "是否违约": _decode_labels(truth, "否", "是"), "违约概率": percent}
    )


def generate_labels(row_count, class_count=2):
    rng = np.random.default_rng(9)
    truth = rng.integers(0, class_count, row_count)
    predicted = np.where(rng.random(row_count) < 0.7, truth, rng.integers(0, class_count, row_count))
    names = [f"kind {index}" for index in range(class_count)]
    return pa.table({"actual": _decode_labels(truth, *names), "predicted": _decode_labels(predicted, *names)})


def generate_many_labels(row_count):
    return generate_labels(row_count, 300)


def generate_class_probabilities(row_count):
    rng, names = np.random.default_rng(10), ("ant", "bee", "cat", "dog", "elk")
    truth = rng.integers(0, 5, row_count)
    odds = rng.exponential(1, (5, row_count)) + 1.5 * (truth == np.arange(5)[:, None])
    probabilities = (odds / odds.sum(axis=0)).round(6)
    return pa.table(
        {"actual": _decode_labels(truth, *names)}
        | {f"p_{name}": column for name, column in zip(names, probabilities, strict=True)}
    )


def generate_regression(row_count):
    rng = np.random.default_rng(11)
    actual = rng.lognormal(5, 0.5, row_count)
    return pa.table({"actual": actual.round(2), "predicted": actual + rng.normal(0, 20, row_count)})


def generate_three_models(row_count):
    return generate_loans(row_count, 3)


def generate_lending_table(row_count):
    """Return three models, 24 months in three samples and 20 variables, so that every tab has content."""
    table, rng = generate_loans(row_count, 3), np.random.default_rng(13)
    sample_codes = sum(
        pc.greater_equal(table["month"], month).to_numpy().astype(int) for month in ("2025-01", "2025-07")
    )
    table = _with_columns(
        table,
        sample=_decode_labels(sample_codes, "train", "test", "oot"),
        channel=_decode_labels(rng.integers(0, 4, row_count), "online", "branch", "partner", "telephone"),
        amount=rng.lognormal(9, 0.7, row_count).round(-2),
    )
    risk = table["score_a"].to_numpy()
    return _with_columns(
        table, **{f"x{index}": (rng.normal(size=row_count) + risk * index / 9).round(3) for index in range(18)}
    )


def generate_scores_only(row_count):
    return generate_loans(row_count).drop_columns("bad")


def generate_outcomes_only(row_count):
    return generate_loans(row_count).select(["id", "bad"]).take(np.random.default_rng(12).permutation(row_count))


def _with_text_ids(table):
    return _with_columns(table, id=pc.binary_join_element_wise("LN", table["id"].cast(pa.string()), ""))


def generate_scores_with_text_ids(row_count):
    return _with_text_ids(generate_scores_only(row_count))


def generate_outcomes_with_text_ids(row_count):
    return _with_text_ids(generate_outcomes_only(row_count))


def _write_csv(table, path):
    csv.write_csv(table, path, csv.WriteOptions(quoting_style="none"))


def _make_transcoding_writer(open_target):
    """Return a writer that writes a table as CSV through the text stream that `open_target(path)` returns."""

    def write(table, path):
        _write_csv(table, temporary_path := path.with_name("plain.csv"))
        with temporary_path.open(encoding="utf-8") as source, open_target(path) as target:
            shutil.copyfileobj(source, target)
        temporary_path.unlink()

    return write


def _write_ragged_csv(table, path):
    """Write `table` as CSV with an extra field on every 50,000th line."""
    _write_csv(table, path)
    lines = path.read_bytes().splitlines()
    lines[50_000::50_000] = [line + b",more" for line in lines[50_000::50_000]]
    path.write_bytes(b"\n".join([*lines, b""]))


def _write_xlsx(table, path):
    with xlsxwriter.Workbook(path, {"constant_memory": True}) as workbook:
        sheet = workbook.add_worksheet()
        for row_index, row in enumerate([table.column_names, *zip(*table.to_pydict().values(), strict=True)]):
            sheet.write_row(row_index, 0, row)


def _write_json_lines(table, path):
    with path.open("w") as stream:
        for batch in table.to_batches(500_000):
            batch.to_pandas().to_json(stream, orient="records", lines=True, double_precision=15)


_WRITERS = {
    "csv": _write_csv,
    "quoted.csv": csv.write_csv,
    "ragged.csv": _write_ragged_csv,
    "gbk.csv": _make_transcoding_writer(lambda path: path.open("w", encoding="gbk", newline="\r\n")),
    "csv.gz": _make_transcoding_writer(lambda path: gzip.open(path, "wt", 6, "utf-8")),  # noqa: SIM115
    "parquet": parquet.write_table,
    "parts": lambda table, path: parquet.write_to_dataset(table, path, ["month"], basename_template="part-{i}.parquet"),
    "100.parts": lambda table, path: parquet.write_to_dataset(
        table,
        path,
        basename_template="part-{i}.parquet",
        max_rows_per_file=len(table) // 100,
        row_group_size=len(table) // 100,
    ),
    "feather": feather.write_feather,
    "jsonl": _write_json_lines,
    "xlsx": _write_xlsx,
    "sav": lambda table, path: pyreadstat.write_sav(table.to_pandas(), path),
    "dta": lambda table, path: table.to_pandas().to_stata(path, write_index=False),
    "xpt": lambda table, path: pyreadstat.write_xport(table.to_pandas(), path),
}


def get_or_create_file(generator, row_count, file_format="csv"):
    """Return the path of the cached file for `generator(row_count)`, writing it first if it is missing."""
    if not (path := DATA_DIRECTORY / f"{generator.__name__}-{row_count}.{file_format}").exists():
        DATA_DIRECTORY.mkdir(parents=True, exist_ok=True)
        _WRITERS[file_format](generator(row_count), temporary_path := path.with_name(f"draft-{path.name}"))
        temporary_path.rename(path)
        if hasattr(os, "sync"):
            # Otherwise the OS would flush the file during the first measurement.
            os.sync()
    return path
