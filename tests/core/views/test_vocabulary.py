"""The vocabulary of each domain, which changes wording and nothing else."""

import json
import re

import pytest

from core.base.i18n import _, override_locale
from core.data.infer.vocabulary import guess_domain
from core.settings.roles import Roles

pytestmark = pytest.mark.usefixtures("inferred_vocabulary")

# At 0.5 four of the ten are flagged: three of the five positives, and one negative.
TEN_ROWS = [(1, 0.9), (1, 0.8), (0, 0.7), (1, 0.6), (1, 0.4), (0, 0.35), (0, 0.3), (1, 0.25), (0, 0.2), (0, 0.1)]


def write_ten_rows(tmp_path, header, labels=("0", "1")):
    path = tmp_path / "ten.csv"
    path.write_text(header + "\n" + "".join(f"{labels[y]},{score}\n" for y, score in TEN_ROWS), "utf-8")
    return path


@pytest.mark.parametrize(
    ("truth", "positive", "other_columns", "expected"),
    [
        ("bad", "1", "score", "lending"),
        ("是否违约", "是", "模型分", "lending"),
        ("好坏标签", "坏", "评分", "lending"),
        ("max_dpd", ">30", "score", "lending"),
        ("loan_status", "Charged Off", "score", "lending"),
        ("y", "1", "pd", "lending"),
        ("label", "bad", "score loan_id", "lending"),
        ("outcome", "Poor", "s100b wfns age", "clinical"),
        ("diagnosis", "malignant", "prob", "clinical"),
        ("disease", "1", "rating", "clinical"),
        ("y_true", "1", "prob patient_id", "clinical"),
        ("y_true", "1", "y_score", "general"),
        ("churn", "1", "prob", "general"),
        ("quality", "bad", "prob", "general"),
        ("y", "yes", "prob default loan housing", "general"),
        # The domain's terms would describe the classes the wrong way round.
        ("bad", "0", "pd", "general"),
        ("good", "1", "credit_score loan_id", "general"),
        ("approved", "1", "prob loan_id", "general"),
        ("status", "non-default", "pd", "general"),
        ("disease_free", "1", "prob patient_id", "general"),
        ("survived", "1", "prob patient_id", "general"),
        ("outcome", "Good", "s100b wfns", "general"),
    ],
)
def test_domain_inference(truth, positive, other_columns, expected):
    columns = other_columns.split()
    assert guess_domain(Roles(truth=truth, positive=positive, scores=(columns[0],)), [truth, *columns]) == expected


@pytest.mark.parametrize(
    ("header", "labels", "language", "sentence"),
    [
        (
            "churn,prob",
            ("0", "1"),
            "en",
            "Predict churn = 1 if prob ≥ 0.5: that flags 40.0% of rows, with a recall of 60.0% and a precision of 75",
        ),
        ("label,prob", ("ham", "spam"), "en", "Predict “spam” if prob ≥ 0.5: that flags 40.0%"),
        (
            "bad,pd",
            ("0", "1"),
            "en",
            "Reject if pd ≥ 0.5: that rejects 40.0% of rows and catches 60.0% of the bads. "
            "The bad rate of the rejected is 75.0%.",
        ),
        (
            "bad,pd",
            ("0", "1"),
            "zh",
            "pd ≥ 0.5 时拒绝：拒绝率为 40.0%，坏样本捕获率为 60.0%，拒绝样本坏样本率为 75.0%。",
        ),
        (
            "disease,prob",
            ("0", "1"),
            "en",
            "Test positive if prob ≥ 0.5: 40.0% of rows test positive, with a sensitivity of 60.0% and a PPV of 75.0%.",
        ),
        ("disease,prob", ("0", "1"), "zh", "时判为阳性：检测阳性率为 40.0%，灵敏度为 60.0%，阳性预测值为 75.0%。"),
    ],
)
def test_the_rule_is_a_sentence_about_the_outcome(cli, tmp_path, header, labels, language, sentence):
    report = tmp_path / "report.html"
    cli.run_text(
        write_ten_rows(tmp_path, header, labels), "--threshold", "0.5", "--language", language, "--out", report
    )
    assert sentence in report.read_text("utf-8")


def test_json_keys_and_values_do_not_depend_on_the_vocabulary(cli, tmp_path):
    data = write_ten_rows(tmp_path, "bad,pd")
    general = cli.run_json(data, "--vocabulary", "general")
    guessed = cli.run_json(data)
    assert guessed["inferences"].pop()["decision"] == "The field is lending"
    assert guessed == general
    lending = cli.run_json(data, "--vocabulary", "lending", "--language", "zh")
    assert lending["tables"] == general["tables"]
    assert lending["results"][0]["metrics"]["recall"] == general["results"][0]["metrics"]["recall"]


def test_a_chosen_vocabulary_is_saved(cli, tmp_path):
    analysis_path, report = tmp_path / "ten.scorelens", tmp_path / "report.html"
    cli.run_text(write_ten_rows(tmp_path, "bad,pd"), "--vocabulary", "clinical", "--save-analysis", analysis_path)
    assert json.loads(analysis_path.read_text())["analysis"]["choices"]["vocabulary"] == "clinical"
    cli.run_text(analysis_path, "--out", report)
    assert "Test positive if pd" in report.read_text("utf-8")


def test_chinese_output_has_no_untranslated_text(cli, tmp_path):
    data, report, rows = tmp_path / "数据.csv", tmp_path / "report.html", tmp_path / "rows.csv"
    lines = (f"{'甲乙丙'[row % 3]},{row % 17 / 17:.2f},{['', '东', '西', ''][row % 4]}\n" for row in range(240))
    data.write_text("类别,概率,地区\n" + "".join(lines), "utf-8")
    options = "--truth", "类别", "--score", "概率", "--positive", "甲", "--where", "地区=(blank)"
    cli.run_text(data, *options, "--language", "zh", "--out", report, "--rows-out", rows)
    visible_text = re.sub(r"<style>.*?</style>|<.*?>", " ", report.read_text("utf-8"), flags=re.DOTALL)
    assert "非甲" in visible_text and "地区 = （空白）" in visible_text and "非甲" in rows.read_text("utf-8")
    assert re.findall(r"\b(?:not|blank|if|and|the|of)\b", visible_text) == []
    (result, *_others) = cli.run_json(data, *options, "--language", "zh")["results"]
    assert (result["confusion"]["labels"], result["slice"]) == (["not 甲", "甲"], {"地区": "(blank)"})


def test_chinese_lending_terms_appear_only_in_the_lending_vocabulary(cli, tmp_path):
    prices = [(row % 2, row % 7 + 9 * (row % 2)) for row in range(600)]
    lines = (
        f"2025-0{1 + month},{'甲乙丙'[row % 3]},{price},{price + row % 5}.5,{price}\n"
        for row, (month, price) in enumerate(prices)
    )
    (data := tmp_path / "销量.csv").write_text("date,shop,price,actual,forecast\n" + "".join(lines), "utf-8")
    options = "--predicted", "forecast", "--task", "regression", "--group", "shop", "--variables", "--language", "zh"
    general = cli.run_text(data, *options)
    assert "子群" in general and "预测值高于" in general and not re.search("客群|分数", general)
    with override_locale("zh", "lending"):
        assert [_("Weak spots"), _("no score")] == ["薄弱客群", "无分数"]


def test_chinese_matrix_axes_keep_their_chinese_names(cli, tmp_path):
    (data := tmp_path / "矩阵.csv").write_text("实际 \\ 预测,猫,狗\n猫,30,10\n狗,5,55\n", "utf-8")
    cli.run_text(data, "--save-analysis", analysis_path := tmp_path / "矩阵.scorelens")
    for output in (cli.run_json(data), cli.run_json(analysis_path)):
        result = output["results"][0]
        assert (output["truth"], result["model"], result["metrics"]["accuracy"]["value"]) == ("实际", "预测", 0.85)


def test_user_label_starting_with_not_is_not_translated(cli, tmp_path):
    report = tmp_path / "report.html"
    cli.run_text(write_ten_rows(tmp_path, "label,prob", ("not spam", "spam")), "--language", "zh", "--out", report)
    assert "not spam" in report.read_text("utf-8") and "非 spam" not in report.read_text("utf-8")
