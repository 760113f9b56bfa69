import pytest

from core.analysis.persistence.file_month import detect_month
from core.base.messages import InputError
from tests.loans import write_loans


@pytest.mark.parametrize(
    ("file_name", "expected"),
    [
        ("scorecard_v202406_202601.csv", "2026-01"),
        ("202601_scorecardV2024.06.csv", "2026-01"),
        ("2026-01 version 2024-06.csv", "2026-01"),
        ("评分卡v202406_2026年1月.csv", "2026-01"),
        ("scorecard_202312_202601.csv", "2026-01"),
        ("scores_20260101_20260131.csv", "2026-01"),
        ("dev202601.csv", "2026-01"),
        ("nov_202511.csv", "2025-11"),
        ("scorecard_v202406.csv", None),
        ("scores_v2.1.csv", None),
    ],
)
def test_a_version_is_not_the_month(file_name, expected):
    assert detect_month(file_name, "development_202312.csv") == expected


def test_two_unmarked_months_are_ambiguous():
    with pytest.raises(InputError, match=r"“2024-06”.*“2026-01”"):
        detect_month("scorecard_202406_202601.csv", "development.csv")


def test_the_month_option_resolves_an_ambiguous_name(cli, tmp_path):
    for path, month in ((tmp_path / "development.csv", "2025-01"), (data := tmp_path / "202406_202502.csv", "2025-02")):
        write_loans(path, month).drop(columns="apply_date").to_csv(path, index=False)
    cli.run_text(tmp_path / "development.csv", "--save-analysis", analysis_path := tmp_path / "m.scorelens")
    arguments = [data, "--analysis", analysis_path, "--save-analysis", analysis_path]
    assert "--month" in cli.run_expecting_error(*arguments)
    assert "YYYY-MM" in cli.run_expecting_error(*arguments, "--month", "2025-13")
    assert [entry["period"] for entry in cli.run_json(*arguments, "--month", "2025-02")["history"]] == ["2025-02"]
