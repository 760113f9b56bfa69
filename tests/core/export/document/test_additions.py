"""The validation tables of all inputs, further segment columns, and added cards."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.metrics import roc_auc_score

from core.analysis.persistence.saving import save_analysis, save_recovery_copy
from core.base.concurrency import Progress
from core.base.messages import InputError
from core.export.document.report import build_report
from core.settings.analysis_config import ReportCard
from core.settings.evaluation_config import Condition, GroupingConfig
from core.settings.saved_analysis import read_saved_analysis
from core.stats.collinearity import compute_vif
from tests.core.views.helpers import analyze_frame, get_row_values

OPTIONS = "--truth y --score p --sample sample --outline validation --variables"
INPUTS = ["channel", "region", "product"]


@pytest.fixture
def loans():
    generator, row_count = np.random.default_rng(0), 1800
    risks = generator.normal(size=row_count)
    frame = pd.DataFrame(
        {
            name: np.array(["low", "mid", "top"])[
                np.digitize(risks + generator.normal(0, noise, row_count), [-0.5, 0.5])
            ]
            for name, noise in zip(INPUTS, (0.4, 0.7, 2.0), strict=True)
        }
    )
    frame["p"] = 1 / (1 + np.exp(-risks))
    frame["y"] = (generator.random(row_count) < frame.p).astype(int)
    return frame.assign(
        sample=np.repeat(["train", "train", "oot"], row_count // 3), w=generator.uniform(1, 3, row_count)
    )


def find_rows(document, key):
    return [get_row_values(table) for table in document.tables if table.key == key]


def compute_shares(rows, name):
    return rows.groupby(name).w.sum() / rows.w.sum()


def compute_divergence(first, second):
    return ((first - second) * np.log(first / second)).sum()


def test_iv_psi_correlations_and_vif_match_pandas_and_scikit_learn(tmp_path, loans):
    document = build_report(analyze_frame(tmp_path, loans, f"{OPTIONS} --weight w"), Progress())
    train, oot = (loans[loans["sample"] == name] for name in ("train", "oot"))
    table = next(table for table in document.tables if table.key == "variables_by_sample")
    values = pd.DataFrame(get_row_values(table), columns=table.column_keys).set_index("variable")
    encoded = pd.DataFrame()
    for name in INPUTS:
        for sample, rows in (("oot", oot), ("train", train)):
            goods, bads = (compute_shares(rows[rows.y == outcome], name) for outcome in (0, 1))
            assert values[f"iv:{sample}"][name] == pytest.approx(compute_divergence(goods, bads))
        encoded[name] = train[name].map(np.log(goods / bads))
        expected_psi = compute_divergence(compute_shares(train, name), compute_shares(oot, name))
        assert values["psi:oot"][name] == pytest.approx(expected_psi)
    covariances = np.cov(encoded.T, aweights=train.w)
    expected_correlations = covariances / np.sqrt(np.outer(np.diag(covariances), np.diag(covariances)))
    assert np.array([row[1:] for row in find_rows(document, "correlations")[0]]) == pytest.approx(expected_correlations)
    for name, vif, *_partner in find_rows(document, "vif")[0]:
        arguments = encoded.drop(columns=name), encoded[name], train.w
        assert vif == pytest.approx(1 / (1 - LinearRegression().fit(*arguments).score(*arguments)))
    appendix = next(section for section in document.sections if section.title.endswith("Bins of every variable"))
    assert [table.title.split()[-1] for table in appendix.blocks] == INPUTS


def test_vif_is_infinite_only_for_the_variables_of_an_exact_dependency():
    assert compute_vif(np.array([[1, 1, 0.6], [1, 1, 0.6], [0.6, 0.6, 1]])) == pytest.approx([np.inf, np.inf, 1 / 0.64])


def test_each_segment_column_has_its_own_table(tmp_path, loans):
    options = " ".join(f"--report-segments {name}" for name in INPUTS)
    document = build_report(analyze_frame(tmp_path, loans.drop(columns="w"), f"{OPTIONS} {options}"), Progress())
    tables, oot = [table for table in document.tables if table.key == "segments"], loans[loans["sample"] == "oot"]
    for name, table in zip(INPUTS, tables, strict=True):
        actual = {row[0]: row[table.column_keys.index("roc_auc")] for row in get_row_values(table)}
        assert actual == pytest.approx({level: roc_auc_score(rows.y, rows.p) for level, rows in oot.groupby(name)})


def with_card(analysis, column, value):
    card = ReportCard("overview", "metrics", "p", GroupingConfig(where=(Condition(column, "=", (value,)),)))
    return replace(analysis, config=replace(analysis.config, report=replace(analysis.config.report, cards=(card,))))


def find_card(analysis):
    sections = build_report(analysis, Progress()).sections
    return next(section for section in sections if section.title == "Added charts and tables").blocks[0]


def test_added_card_keeps_its_filter_and_is_saved(tmp_path, loans):
    analysis = with_card(analyze_frame(tmp_path, loans.drop(columns="w"), OPTIONS), "region", "mid")
    table, rows = find_card(analysis), loans.query("sample == 'oot' and region == 'mid'")
    assert table.title.endswith("region = mid")
    assert dict(row[:2] for row in get_row_values(table))["AUC"] == pytest.approx(roc_auc_score(rows.y, rows.p))
    save_analysis(analysis, path := tmp_path / "a.scorelens", False, Progress())
    assert read_saved_analysis(path).analysis.report.cards == analysis.config.report.cards


@pytest.mark.parametrize(("column", "value"), [("absent", "mid"), ("region", "absent")])
def test_card_that_the_data_cannot_fill_is_replaced_by_a_sentence(tmp_path, loans, column, value):
    block = find_card(with_card(analyze_frame(tmp_path, loans.head(200), OPTIONS), column, value))
    assert block.items == ["The card “metrics” does not apply to this data."]


def test_card_filtered_by_a_person_is_never_saved(tmp_path, loans):
    frame = loans.head(200).assign(email=[f"user{index % 5}@example.com" for index in range(200)])
    analysis, path = with_card(analyze_frame(tmp_path, frame, OPTIONS), "email", "user1@example.com"), tmp_path / "a"
    with pytest.raises(InputError, match="identifies a person"):
        save_analysis(analysis, path, False, Progress())
    with pytest.raises(InputError, match="identifies a person"):
        save_recovery_copy(analysis, path, Progress())
    assert not path.exists()
