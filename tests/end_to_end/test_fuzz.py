"""Corrupt or nonsensical input produces either a result or a one-line error message."""

import json
import random
import shutil

import pytest

from tests.end_to_end.fuzzing import EDGE_CASE_CELLS, FUZZ_MULTIPLIER, assert_result_or_error, mutate_json
from tests.formats import FIXTURES, ROWS, WRITERS, write_sample_table

COLUMN_NAMES = (
    "y",
    "label",
    "actual",
    "score",
    "pd",
    "pred",
    "predicted",
    "p0",
    "p1",
    "p_0",
    "id",
    "month",
    "n",
    "weight",
)
COLUMN_OPTIONS = (
    "--truth",
    "--score",
    "--predicted",
    "--group",
    "--sample",
    "--date",
    "--fold",
    "--weight",
    "--count",
    "--low-is-positive",
)


def corrupt_bytes(rng, data):
    """Return `data` with up to 20 random overwrites, insertions or truncations."""
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 3, 20])):
        offset, size = rng.randrange(len(data) + 1), rng.choice([1, 1, 8, 200])
        noise = rng.choice([rng.randbytes(size), b"\xff" * size, bytes(size), rng.choice(EDGE_CASE_CELLS).encode()])
        data[offset : offset + rng.choice([len(noise), len(noise), 0, size, len(data)])] = noise
    return bytes(data)


@pytest.mark.parametrize("seed", range(300 * FUZZ_MULTIPLIER))
def test_random_cells_in_random_roles(qapp, tmp_path, capsys, seed):
    rng = random.Random(seed)
    column_names = rng.sample(COLUMN_NAMES, rng.randint(1, 5))
    valid_generators = [
        lambda: rng.choice("01"),
        lambda: f"{rng.random():.2f}",
        lambda: rng.choice("abc"),
        lambda: str(rng.randrange(99)),
    ]
    cell_generators = [
        rng.choice(
            [
                *valid_generators,
                *valid_generators[:2],
                lambda choices=rng.sample(EDGE_CASE_CELLS, 3): rng.choice(choices),  # noqa: B008
            ]
        )
        for _ in column_names
    ]
    edge_case_rate, row_count = rng.choice([0, 0.05, 0.5]), rng.choice([0, 1, 2, 5, 40])
    rows = [
        [
            rng.choice(EDGE_CASE_CELLS) if rng.random() < edge_case_rate else generate_cell()
            for generate_cell in cell_generators
        ]
        for _ in range(row_count)
    ]
    text = "\n".join(map(rng.choice(",,;\t ").join, [column_names, *rows]))
    (path := tmp_path / "data.csv").write_bytes(corrupt_bytes(rng, text.encode()) if seed % 5 == 0 else text.encode())
    options = ["--truth", column_names[0], rng.choice(COLUMN_OPTIONS[1:3]), column_names[-1]] if seed % 2 else []
    options += [
        argument
        for name in rng.sample(COLUMN_OPTIONS, rng.choice([0, 0, 1, 2]))
        for argument in (name, rng.choice(column_names))
    ]
    options += rng.choice([[], [], ["--task", rng.choice(["binary", "multiclass", "regression"])], ["--bootstrap", 5]])
    options += ["--out", tmp_path / f"report.{rng.choice(['html', 'html', 'docx', 'xlsx', 'svg'])}"]
    assert_result_or_error(
        capsys,
        path,
        *options,
        "--rows-out",
        tmp_path / rng.choice(["rows.csv", "rows.xlsx"]),
        "--save-analysis",
        tmp_path / "a.scorelens",
    )
    if (tmp_path / "a.scorelens").exists():
        assert_result_or_error(capsys, path, "--analysis", tmp_path / "a.scorelens")


@pytest.mark.parametrize("suffix", WRITERS)
def test_random_corruption_of_every_format(tmp_path, capsys, suffix):
    path = write_sample_table(suffix, tmp_path)
    original_bytes = path.read_bytes()
    for seed in range(12 * FUZZ_MULTIPLIER):
        path.write_bytes(corrupt_bytes(random.Random(seed), original_bytes))
        assert_result_or_error(capsys, path)


@pytest.mark.parametrize("seed", range(150 * FUZZ_MULTIPLIER))
def test_random_mutation_of_a_saved_analysis(qapp, tmp_path, capsys, seed):
    rng, original_bytes = random.Random(seed), (FIXTURES / "version-1.scorelens").read_bytes()
    data_path, document = (
        shutil.copy(FIXTURES / "version-1.csv", tmp_path),
        mutate_json(rng, json.loads(original_bytes)),
    )
    (path := tmp_path / "a.scorelens").write_bytes(
        corrupt_bytes(rng, original_bytes) if seed % 6 == 0 else json.dumps(document).encode()
    )
    assert_result_or_error(capsys, path, "--out", tmp_path / "report.html")
    assert_result_or_error(capsys, data_path, "--analysis", path, "--out", tmp_path / "report.html")


@pytest.mark.parametrize(("option", "cause"), [("--truth", "different values"), ("--group", "different values")])
def test_id_column_is_rejected_as_truth_or_group(tmp_path, cli, option, cause):
    lines = "".join(f"C{index:06},{y},{p}\n" for index, (y, p) in enumerate(ROWS * 120))
    (path := tmp_path / "data.csv").write_text(f"id,label,score\n{lines}")
    assert f"“id” has 6,000 {cause}" in cli.run_expecting_error(path, option, "id")
