"""Detection of repeated ids, and their effect on intervals."""

import numpy as np
import pytest

from core.analysis.pipeline import run_analysis
from core.base.concurrency import Progress
from core.data.columns.clusters import find_clusters
from core.data.columns.store import ColumnStore
from core.settings.analysis_config import AnalysisConfig, Inputs, Source
from tests.command_line import CommandLine
from tests.core.loading import format_csv_lines, make_scored_rows, write_file


def find_clusters_in_ids(tmp_path, ids):
    path = write_file(tmp_path, "customer_id,other\n" + "".join(f"{name},1\n" for name in ids))
    return find_clusters(ColumnStore(Inputs(Source(str(path))), Progress()), "customer_id", Progress())


@pytest.mark.parametrize(
    ("first", "second"), [("7", "3"), ("C7", "C3"), ("110101199001011231", "110101199001011232"), ("007", "7")]
)
def test_equal_ids_share_a_code_and_blanks_do_not(tmp_path, first, second):
    clusters = find_clusters_in_ids(tmp_path, [first, second, "", first, "", second])
    assert clusters.count == 4
    assert (clusters.codes[0], clusters.codes[1]) == (clusters.codes[3], clusters.codes[5])


@pytest.mark.parametrize("ids", [range(500), [*range(500, 0, -1), 7], [f"C{number}" for number in range(500)]])
def test_rarely_repeated_ids_are_not_clusters(tmp_path, ids):
    assert find_clusters_in_ids(tmp_path, ids) is None


def test_repeated_customers_widen_the_intervals_to_those_of_one_row_each(tmp_path, capsys):
    rows = [(index, *row) for index, row in enumerate(make_scored_rows(300))]

    def compute_interval_widths(copies, *options):
        path = write_file(tmp_path, "customer_id,y,prob\n" + format_csv_lines(rows * copies))
        metrics = CommandLine(capsys).run_json(path, *options)["results"][0]["metrics"]
        return np.array([metrics[key]["high"] - metrics[key]["low"] for key in ("roc_auc", "recall", "flagged_rate")])

    assert compute_interval_widths(9) == pytest.approx(compute_interval_widths(1), rel=0.02)
    assert compute_interval_widths(9, "--no-cluster") == pytest.approx(compute_interval_widths(1) / 3, rel=0.03)


@pytest.mark.parametrize("copies", [1, 2])
def test_suffix_sample_detects_whether_ids_repeat(tmp_path, monkeypatch, copies):
    monkeypatch.setattr("core.data.columns.clusters._MIN_UNIQUENESS_SAMPLE", 5)
    clusters = find_clusters_in_ids(tmp_path, [f"C{number}" for number in range(1000)] * copies)
    assert (clusters and clusters.count) == {1: None, 2: 1000}[copies]


def test_ids_are_read_in_the_same_pass_as_the_models(tmp_path, monkeypatch):
    passes, real_read = [], ColumnStore._read_columns
    monkeypatch.setattr(
        ColumnStore, "_read_columns", lambda *arguments: passes.append(set(arguments[1])) or real_read(*arguments)
    )
    path = tmp_path / "loans.csv"
    path.write_text("customer_id,bad,prob\n" + "".join(f"C{row // 2},{row % 2},0.{row + 10}\n" for row in range(60)))
    assert (
        run_analysis(AnalysisConfig(Inputs(Source(str(path)))), Progress()).evaluator.subset.weights.cluster is not None
    )
    assert passes == [{"customer_id", "bad", "prob"}]
