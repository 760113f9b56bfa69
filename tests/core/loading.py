"""Load a file as the window and the command line do, and reduce the result to comparable values."""

import random

import pytest

from core.base.concurrency import Progress
from core.base.messages import InputError
from core.data.columns.store import ColumnStore
from core.data.load import load_dataset
from core.settings.analysis_config import Inputs, Source
from core.settings.evaluation_config import GroupingConfig
from core.settings.roles import Roles


def load_file(source, **roles):
    """Load `source`, a path, Source or Inputs, with the requested `roles`, and return the LoadResult."""
    if not isinstance(source, Inputs):
        source = Inputs(source if isinstance(source, Source) else Source(str(source)))
    return load_dataset(ColumnStore(source, Progress()), Roles(**roles), Progress())


def get_load_error(source, **roles):
    """Assert that loading `source` raises InputError, and return its message."""
    with pytest.raises(InputError) as caught:
        load_file(source, **roles)
    return str(caught.value.text)


def get_truth_prediction_pairs(load_result):
    """Return (truth, first model's prediction) for each row that the metrics use."""
    dataset = load_result.dataset
    labeled_rows = slice(None) if dataset.labeled is None else dataset.labeled
    return list(zip(dataset.truth[labeled_rows].tolist(), dataset.models[0].values[labeled_rows].tolist(), strict=True))


def get_level_names(load_result, column, **grouping_options):
    """Return the level names of a split by `column`."""
    return tuple(
        level.name
        for level in load_result.dataset.column_index.get_split(column, GroupingConfig(**grouping_options)).levels
    )


def get_exclusion_counts(load_result):
    """Return the number of excluded rows, by reason."""
    return {str(exclusion.reason): exclusion.count for exclusion in load_result.dataset.exclusions}


def join_notices(load_result):
    return " ".join(str(notice.text) for notice in load_result.dataset.notices)


def make_scored_rows(row_count, seed=0):
    """Return `row_count` correlated (outcome, score) pairs, with both classes in the first two rows."""
    rng = random.Random(seed)
    outcomes = [0, 1, *(int(rng.random() < 0.3) for _ in range(row_count - 2))]
    return [(outcome, round(min(0.99, max(0.01, rng.gauss(0.3 + 0.3 * outcome, 0.2))), 4)) for outcome in outcomes]


def format_csv_lines(rows):
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


def write_file(directory, content, name="data.csv", encoding="utf-8"):
    """Write `content`, text or bytes, to `name` in `directory`, and return the path."""
    path = directory / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
    return path
