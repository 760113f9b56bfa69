"""Loading neither excludes a row for a similar value nor invents a missing one."""

import shlex

import numpy as np

from core.analysis.persistence.saving import to_saved_analysis
from core.analysis.pipeline import run_analysis
from core.base.concurrency import Progress
from core.settings.analysis_config import AnalysisConfig, Inputs, Source
from core.settings.evaluation_config import EvaluationConfig, GroupingConfig
from tests.core.data.infer.tables import ROWS, columns_file, table
from tests.core.loading import get_exclusion_counts, get_level_names, load_file

OUTCOMES, SCORES = ([row[kind] for row in ROWS] for kind in ("y", "p"))


def test_excluding_code_01_keeps_code_1(tmp_path):
    source = columns_file(tmp_path, y=["01", "1", "2", "2"] * 50, pd=SCORES)
    assert get_exclusion_counts(load_file(source, positive="1", leave_out=("01",))) == {"outcome left out": 50}


def test_a_rare_grade_beyond_h_is_the_next_on_the_scale(tmp_path):
    grades = ["I", *("ABCDEFGH"[int(8 * score)] for score in SCORES[1:])]
    load_result = load_file(columns_file(tmp_path, bad=OUTCOMES, grade=grades))
    assert load_result.roles.grade_ranks["grade"]["I"] == 9 and not get_exclusion_counts(load_result)


def test_confidence_without_its_label_is_a_missing_score(tmp_path):
    labels = ["", *(row["cut"] for row in ROWS[1:])]
    source = columns_file(tmp_path, y=OUTCOMES, pred=labels, confidence=[row["sure"] for row in ROWS])
    values = load_file(source).dataset.models[0].values
    assert np.isnan(values[0]) and np.allclose(values[1:], SCORES[1:])


def test_months_that_pandas_wrote_as_floats_are_dates(tmp_path):
    load_result = load_file(
        columns_file(tmp_path, bad=OUTCOMES, pd=SCORES, month=["202401.0", "202410.0", "202410.0", ""] * 50)
    )
    assert load_result.roles.date == "month" and get_level_names(load_result, "month") == (
        "2024-01",
        "2024-10",
        "(blank)",
    )


def test_the_option_that_adds_a_model_can_be_pasted(tmp_path):
    (inference,) = load_file(table(tmp_path, "bad:y,my pd:p,score band:decile")).inferences
    assert shlex.split(inference.undo_action.option) == ["--score", "my pd", "--score", "score band"]


def test_special_value_is_a_separate_segment_after_saving(tmp_path):
    incomes = [-999] * 8 + [1000 + 37 * row for row in range(192)]
    source = Source(str(columns_file(tmp_path, bad=OUTCOMES, pd=SCORES, income=incomes)))
    grouping_config = GroupingConfig(segments=("income",))

    def count_rows_by_level(analysis):
        split = analysis.load_result.dataset.column_index.get_split("income", grouping_config)
        return {level.name: int((split.codes == code).sum()) for code, level in enumerate(split.levels)}

    analysis = run_analysis(
        AnalysisConfig(Inputs(source), choices=EvaluationConfig(slicing=grouping_config)), Progress()
    )
    assert count_rows_by_level(analysis)["-999"] == 8
    assert count_rows_by_level(
        run_analysis(to_saved_analysis(analysis, freeze=False).analysis, Progress())
    ) == count_rows_by_level(analysis)
    # An analysis that was saved without the code keeps the bins that it had.
    assert "-999" not in get_level_names(load_file(source, truth="bad", scores=("pd",), settled=True), "income")
