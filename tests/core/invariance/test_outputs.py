"""Equivalent inputs give the same tables, charts, findings and exports.

The outputs are found through `PAGES` and `DETECTORS`, so a new one is tested once a scenario reaches it.
"""

import operator
import re

import numpy as np
import pandas as pd
import pytest

from core.analysis.findings.registry import DETECTORS
from core.analysis.persistence import saving
from core.analysis.tasks import _TASKS
from core.base.concurrency import Progress
from core.views.pages import PAGES
from tests.core.invariance.outputs import are_equal, collect_outputs, get_column_heading, list_differences
from tests.core.invariance.scenarios import SCENARIOS
from tests.core.views.helpers import analyze_frame

LINE_NUMBER_PATHS = ("/json/rows/", "/report/Data/rows/")
# These count the file's rows rather than cases, or state that a count column is in use.
ROW_COUNT_PATHS = (*LINE_NUMBER_PATHS, r"/json/(results|targets)/\d+/rows(_used)?$", r"/table/zones/\d+/notes/")
# Matched against "path heading". The values are in the score's units.
SCORE_PATTERN = re.compile(
    r"threshold |/thresholds/|/mean_score | Mean score$| Threshold \(|/chart/trend/.*/y/"
    r"|/chart/(profit|by_threshold|ks|distribution)/.*/x[/ ]"
)
SCORE_SHIFT_PATTERN = re.compile(r"/json/score_shift/\d+/shift |/table/score_shift/\d+/rows/\d+/1/")
DIRECTIONAL_PATHS = (
    r"/json/results/\d+/low_is_positive",
    r"/chart/distribution/\d+/series/",  # A histogram's bins are closed on the left in either direction.
    r"/chart/decision_curve/\d+/markers/",  # Only a probability of the event can be dragged along this axis.
)


def parametrize_scenarios(scenarios=SCENARIOS):
    return pytest.mark.parametrize("scenario", scenarios, ids=lambda scenario: scenario.name)


def add_counts(frame):
    """Return `frame` with a count column `n` that is constant within each loan id."""
    case_codes = pd.factorize(frame.get("loan_id", frame.index))[0]
    return frame.assign(n=np.random.default_rng(0).integers(1, 4, len(frame))[case_codes])


def expand_counts(frame):
    """Return `n` copies of each row, each with a loan id of its own."""
    expanded = frame.loc[frame.index.repeat(frame.n)].drop(columns="n")
    if "loan_id" in expanded:
        expanded["loan_id"] += expanded.groupby(level=0).cumcount().map("-{}".format)
    return expanded


def count_decisions(exported_rows):
    """Return the number of cases with each pair of decision and result."""
    case_counts = exported_rows["n"].astype(int) if "n" in exported_rows else pd.Series(1, exported_rows.index)
    return case_counts.groupby([exported_rows.iloc[:, 1], exported_rows.iloc[:, 2]]).sum().to_dict()


def run_scenario(scenario, directory, transform=lambda frame: frame, options="--count n", map_threshold=float):
    """Return the outputs of `scenario` after its tables gain the count column `n` and pass through `transform`."""
    options += f" {scenario.options}"
    options += "".join(f" {name}={map_threshold(value)}" for name, value in scenario.threshold_options)
    frame = transform(add_counts(scenario.make_frame()))
    if scenario.make_reference is None:
        return collect_outputs(analyze_frame(directory, frame, options), directory)
    reference = analyze_frame(directory, transform(add_counts(scenario.make_reference())), options, "reference.csv")
    saving.save_analysis(reference, path := directory / "model.scorelens", True, Progress())
    analysis = analyze_frame(directory, frame, "--variables", analysis_path=path)
    return collect_outputs(saving.add_to_history(analysis, path, Progress()).apply_to(analysis), directory)


@pytest.fixture(autouse=True)
def exhaustive_curves(monkeypatch):
    """Start curve decimation from every score. Its usual sample of rows moves the points by under a pixel."""
    monkeypatch.setattr("core.stats.plot_data.decimation._INITIAL_KEY_COUNT", 4096)


@pytest.fixture(scope="module")
def get_baseline(tmp_path_factory):
    """A function that returns a scenario's untransformed outputs, computing them once."""
    outputs_by_name = {}

    def get_outputs(scenario):
        if scenario.name not in outputs_by_name:
            outputs_by_name[scenario.name] = run_scenario(scenario, tmp_path_factory.mktemp("baseline"))
        return outputs_by_name[scenario.name]

    return get_outputs


def test_scenarios_reach_every_task_page_item_and_detector(get_baseline):
    """If this fails for a new item, extend a scenario so that the item applies."""
    reached = set().union(*(get_baseline(scenario).sources for scenario in SCENARIOS))
    items = [item for page in PAGES.values() for item in (*page.charts, *page.all_tables)]
    names = {type(task): type(task).__name__ for task in _TASKS}
    names |= {item: item.build.__name__ for item in items}
    names |= {detector: detector.detect.__name__ for detector in DETECTORS}
    assert [name for source, name in names.items() if source not in reached] == []


@parametrize_scenarios()
def test_counts_equal_expanded_file(scenario, get_baseline, tmp_path):
    counted, expanded = get_baseline(scenario), run_scenario(scenario, tmp_path, expand_counts, "--no-count")
    assert list_differences(counted.values, expanded.values, ROW_COUNT_PATHS) == []
    assert count_decisions(counted.exported_rows) == count_decisions(expanded.exported_rows)


@parametrize_scenarios()
def test_row_order_changes_only_line_numbers(scenario, get_baseline, tmp_path):
    expected = get_baseline(scenario)
    actual = run_scenario(scenario, tmp_path, lambda frame: frame.sample(frac=1, random_state=0))
    assert list_differences(actual.values, expected.values, LINE_NUMBER_PATHS) == []
    assert sorted(actual.exported_rows.values[:, 1:].tolist()) == sorted(expected.exported_rows.values[:, 1:].tolist())


@parametrize_scenarios()
def test_batch_size_changes_nothing(scenario, get_baseline, tmp_path, monkeypatch):
    expected = get_baseline(scenario)
    monkeypatch.setattr("core.base.limits.MAX_LINE_BYTES", 2_000)  # Also the size of a CSV chunk.
    monkeypatch.setattr("core.base.concurrency._BLOCK_ROWS", 97)
    monkeypatch.setattr("core.stats.weak_spots.screen._BLOCK_ROWS", 97)
    monkeypatch.setattr("core.stats.plot_data.regression._BLOCK_SIZE", 97)
    actual = run_scenario(scenario, tmp_path)
    assert list_differences(actual.values, expected.values) == []
    pd.testing.assert_frame_equal(actual.exported_rows, expected.exported_rows)


@parametrize_scenarios([scenario for scenario in SCENARIOS if scenario.models])
def test_display_names_change_only_text(scenario, get_baseline, tmp_path):
    names = dict(zip(scenario.models, ("Zulu", "Kilo"), strict=False))  # In reverse alphabetical order.
    name_options = " ".join(f"--name {model}={name}" for model, name in names.items())
    expected, actual = get_baseline(scenario), run_scenario(scenario, tmp_path, options=f"--count n {name_options}")
    assert actual.values["/json/results/0/model"] == "Zulu"
    for path, value in actual.values.items():
        if isinstance(value, str):
            actual.values[path] = value.replace("Zulu", "first").replace("Kilo", "second")
    assert list_differences(actual.values, expected.values) == []
    assert actual.exported_rows.values.tolist() == expected.exported_rows.values.tolist()


def run_with_mapped_scores(scenario, directory, map_score, direction_option):
    def map_columns(frame):
        return frame.assign(**{model: map_score(frame[model]) for model in scenario.models})

    options = " ".join(f"{direction_option} {model}" for model in scenario.models)
    return run_scenario(scenario, directory, map_columns, f"--count n {options}", map_score)


def remove_direction(text, reverse):
    """Return the words and numbers of `text` in a form that is the same for a score and its reverse."""
    numbers = [float(number.replace(",", "")) for number in re.findall(r"\d[\d,]*(?:\.\d+)?", text)]
    words = [word for word in re.findall("[A-Za-z]+", text) if word not in ("higher", "lower")]
    return words, sorted(round(max(number, reverse(number)), 6) for number in numbers)


def list_unmirrored_differences(actual, expected, reverse):
    """Return the differences that applying `reverse` to the scores does not explain."""
    differences = []
    for path, actual_value, expected_value in list_differences(actual, expected, DIRECTIONAL_PATHS):
        subject = f"{path} {get_column_heading(expected, path)}"
        finding_kind = expected.get(path.replace("/figures/value", "/kind"))
        if isinstance(actual_value, str) and isinstance(expected_value, str):
            is_explained = remove_direction(actual_value, reverse) == remove_direction(expected_value, reverse)
        elif not isinstance(expected_value, float):
            is_explained = False
        elif SCORE_SHIFT_PATTERN.match(subject) or finding_kind == "score_shift":
            is_explained = are_equal(actual_value, -expected_value)
        else:
            is_explained = SCORE_PATTERN.search(subject) and are_equal(actual_value, reverse(expected_value))
        if not is_explained:
            differences.append((subject, actual_value, expected_value))
    return differences


@parametrize_scenarios([scenario for scenario in SCENARIOS if scenario.has_scores])
def test_reversed_probability_equals_its_complement(scenario, get_baseline, tmp_path):
    def complement(probability):
        return np.round(1 - probability, 12)

    expected = get_baseline(scenario)
    actual = run_with_mapped_scores(scenario, tmp_path, complement, "--low-is-positive")
    assert list_unmirrored_differences(actual.values, expected.values, complement) == []
    assert count_decisions(actual.exported_rows) == count_decisions(expected.exported_rows)


@parametrize_scenarios([scenario for scenario in SCENARIOS if scenario.name in ("monitoring", "folds")])
def test_reversed_score_equals_its_negation(scenario, tmp_path_factory):
    def to_points(probability):
        return np.round(200 + 700 * probability, 1)

    create_directory = tmp_path_factory.mktemp
    expected = run_with_mapped_scores(scenario, create_directory("points"), to_points, "--high-is-positive")
    actual = run_with_mapped_scores(
        scenario, create_directory("negated"), lambda probability: -to_points(probability), "--low-is-positive"
    )
    assert list_unmirrored_differences(actual.values, expected.values, operator.neg) == []
    assert count_decisions(actual.exported_rows) == count_decisions(expected.exported_rows)
