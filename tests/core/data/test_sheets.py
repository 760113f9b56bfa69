"""A workbook's sheet is chosen by its reading where the headers mislead."""

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from tests.core.data.infer.corpus import generate_table

RESULTS = generate_table("stroke:y,xgboost:p", seed=0, row_count=120)


@pytest.fixture
def path(tmp_path):
    with pd.ExcelWriter(tmp_path / "data.xlsx") as writer:
        generate_table("id:id,age:age,label:coin,income:amount", seed=1).to_excel(writer, sheet_name="Raw", index=False)
        RESULTS.to_excel(writer, sheet_name="Results", index=False)
    return tmp_path / "data.xlsx"


def test_sheet_with_the_only_clear_reading_is_read_and_saved(cli, path, tmp_path):
    first = cli.run_json(path, "--save-analysis", tmp_path / "a.scorelens")
    assert "Sheet “Results” holds the predictions" in [inference["decision"] for inference in first["inferences"]]
    for report in (first, cli.run_json(tmp_path / "a.scorelens")):
        auc = report["results"][0]["metrics"]["roc_auc"]["value"]
        assert auc == pytest.approx(roc_auc_score(RESULTS["stroke"], RESULTS["xgboost"]))


def test_requested_sheet_or_column_keeps_the_sheet(cli, path):
    assert "Sheet “Raw”" in cli.run_expecting_error(path, "--sheet", "Raw")
    assert cli.run_json(path, "--truth", "label", "--score", "age")["rows"]["used"] == 400
