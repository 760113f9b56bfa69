"""The model that is active before the user selects one."""

import json

import numpy as np
import pandas as pd
import pytest

from core.analysis.persistence import saving
from core.analysis.pipeline import run_analysis
from core.base.concurrency import Progress
from core.export.json_report.serializer import render_json
from core.settings.analysis_config import AnalysisConfig, Inputs, Source
from core.settings.evaluation_config import Cutoff, CutoffRule


@pytest.fixture
def analysis(tmp_path):
    """Three models, of which the second has the least noise and the first the most."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"y": rng.integers(0, 2, 600)})
    for name, noise in (("score_a", 2.0), ("score_b", 0.6), ("score_c", 1.2)):
        frame[name] = frame.y + rng.normal(0, noise, 600)
    frame.to_csv(tmp_path / "a.csv", index=False)
    return run_analysis(AnalysisConfig(Inputs(Source(str(tmp_path / "a.csv")))), Progress())


def test_best_model_is_active_unless_another_is_selected_or_has_a_cutoff(analysis):
    evaluator = analysis.evaluator
    assert evaluator.model == "score_b"
    assert evaluator.replace_config(model="score_a").model == "score_a"
    assert evaluator.apply_cutoffs({"score_c": Cutoff(CutoffRule.FIXED, 0.5)}, ()).model == "score_c"
    assert evaluator.apply_cutoffs(dict.fromkeys(evaluator.models, Cutoff(CutoffRule.KS)), ()).model == "score_b"


def test_json_compares_the_models_in_column_order(analysis):
    tables = json.loads(render_json(analysis, Progress()))["tables"]
    assert next(table for table in tables if table["key"] == "cross_rates")["columns"][0] == "score_a \\ score_b"


def test_saved_analysis_keeps_its_active_model(analysis):
    saved = saving.to_saved_analysis(analysis, freeze=False)
    assert run_analysis(saved.analysis, Progress()).evaluator.model == "score_b"
    # Formats 1 and 2 have no `default_model`, and opened on the first model.
    older = saved.with_choices(analysis.config.choices)
    assert run_analysis(older.analysis, Progress()).evaluator.model == "score_a"
