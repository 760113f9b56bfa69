"""A saved analysis holds only what describes groups of people. All data is synthetic."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from core.analysis.persistence import saving
from core.analysis.privacy.identifiers import is_identifier, lists_people

CHANNELS = ["app", "branch", "Home Loan Desk", "100000-5000000"]


def build_panel(person_count, month_count, year=2020, **value_formats):
    """Return one row per person and month. Each of `value_formats` maps a person's index to a column's value."""
    generator = np.random.default_rng(year)
    people, months = np.divmod(np.arange(person_count * month_count), month_count)
    scores = generator.random(len(people)).round(4)
    return pd.DataFrame(
        {
            "month": [f"{year + month // 12}-{month % 12 + 1:02}" for month in months],
            "bad": (generator.random(len(people)) < scores).astype(int),
            "pd": scores,
            "channel": generator.choice(CHANNELS, len(people)),
            **{column: list(map(format_value, people)) for column, format_value in value_formats.items()},
        }
    )


@pytest.fixture
def save(cli, tmp_path):
    def save_table(table, *options):
        table.to_csv(tmp_path / "data.csv", index=False)
        path = tmp_path / "model.scorelens"
        cli.run_text(tmp_path / "data.csv", "--score", "pd", "--save-analysis", path, *options)
        return path

    return save_table


def read_model(path):
    return json.loads(path.read_text("utf-8"))["analysis"]["choices"]["models"]["pd"]


def read_categories(path, column):
    bins = [variable["bins"] for variable in read_model(path)["reference"]["variables"]]
    return next(entry["categories"] for entry in bins if entry["column"] == column)


def find_leaks(path, values):
    text = path.read_text("utf-8")
    return [value for value in set(values) if re.search(rf"(?<![\w.]){re.escape(str(value))}(?!\d)", text)]


def format_handle(index):
    return "zq" + "".join(chr(ord("a") + int(digit)) for digit in f"{index:03}")


VALUE_FORMATS = {
    "email": lambda index: f"{format_handle(index)}@example.com",
    "latin name": lambda index: f"{['Mary', 'John', 'Xy'][index % 3]} {format_handle(index).title()}",
    "chinese name": lambda index: "王李张"[index % 3] + chr(0x5B50 + index),
    "address": lambda index: f"{index + 1} Example Street",
    "chinese address": lambda index: f"示例路{index + 1}号",
    "phone": lambda index: f"202-555-{index + 100:04}",
    "iban": lambda index: f"XX00SYN{index:012}",
    "account number": lambda index: 622200000001 + index * 7919,
}


@pytest.mark.parametrize("person_count", [12, 60])
@pytest.mark.parametrize("kind", VALUE_FORMATS)
def test_recurring_identifiers_are_not_saved_whatever_the_column_name(save, kind, person_count):
    table = build_panel(person_count, 40, region=VALUE_FORMATS[kind], x7=VALUE_FORMATS[kind]).drop(columns="month")
    path = save(table)
    assert find_leaks(path, table["x7"]) == []
    assert set(read_categories(path, "channel")) == set(CHANNELS)


@pytest.mark.parametrize("format_value", [format_handle, lambda index: 40_013 + index * 731])
@pytest.mark.parametrize("evidence", ["month", "customer_id"])
def test_dates_or_ids_reveal_values_that_belong_to_one_person(save, evidence, format_value):
    table = build_panel(15, 36, x7=format_value, customer_id=lambda index: index)
    path = save(table[["bad", "pd", "channel", "x7", evidence]])
    assert find_leaks(path, table["x7"]) == []
    assert set(read_categories(path, "channel")) == set(CHANNELS)


def test_a_table_with_one_row_per_date_keeps_its_categories(save):
    table = build_panel(400, 1).assign(month=pd.date_range("2020-01-01", periods=400))
    assert set(read_categories(save(table), "channel")) == set(CHANNELS)


def test_a_tiny_file_stores_no_rows_scores_or_outcomes(save):
    table = build_panel(12, 1, income=lambda index: 3011 + 97 * index)
    reference = read_model(save(table))["reference"]
    assert (reference["edges"], reference["weight_sums"]) == ([], [12, 0])
    assert reference["event_rates"] == [pytest.approx(table["bad"].mean())]
    assert all(not entry["bins"]["edges"] and not entry["bins"]["points"] for entry in reference["variables"])


def test_a_period_of_one_row_stores_neither_its_score_nor_its_outcome(save):
    path = save(build_panel(300, 1))
    save(build_panel(40, 1, year=2021).assign(month=["2021-01"] * 39 + ["2021-02"]), "--analysis", path)
    january, february = read_model(path)["history"][0]["periods"]
    assert "roc_auc" in january["metrics"]
    assert (february["metrics"], set(february["event_rates"]), february["variable_counts"]) == ({}, {None}, {})


def test_a_month_merged_from_sparse_bands_keeps_its_positives(save):
    path = save(build_panel(300, 1).assign(month="2020-01-01"))
    month = build_panel(60, 1, year=2021).assign(month=["2021-01-05"] * 30 + ["2021-01-20"] * 30)
    save(month[:30], "--analysis", path)
    save(month[30:], "--analysis", path)
    (period,) = read_model(path)["history"][0]["periods"]
    assert all(None in part["event_rates"] for part in period["parts"])
    assert period["metrics"]["event_rate"] == pytest.approx(month["bad"].mean())
    assert period["metrics"]["roc_auc"] == pytest.approx(roc_auc_score(month["bad"], month["pd"]), abs=0.05)


def test_a_shift_of_categories_is_still_measured(cli, save, tmp_path):
    table = build_panel(100, 12, email=VALUE_FORMATS["email"])
    path = save(table.drop(columns="month"))
    later = table.assign(channel=np.resize([*CHANNELS, "app", "app"], len(table)))
    later.drop(columns="month").to_csv(tmp_path / "later.csv", index=False)
    report = cli.run_json(tmp_path / "later.csv", "--analysis", path, "--variables")
    before, after = (data["channel"].value_counts(normalize=True) for data in (table, later))
    (psi,) = next(variable["psi"] for variable in report["variables"] if variable["name"] == "channel").values()
    assert psi == pytest.approx(((after - before) * np.log(after / before)).sum())


def test_an_existing_file_is_cleaned_and_keeps_its_series(save, monkeypatch):
    def build_year(year):
        return build_panel(30, 12, year, x7=VALUE_FORMATS["email"]).assign(month=f"{year}-01")

    with monkeypatch.context() as patch:
        # Earlier releases stored everything.
        patch.setattr(saving.Anonymizer, "anonymize", lambda _anonymizer, choices: choices)
        path = save(build_year(2020))
        save(build_year(2021), "--analysis", path)
    assert "@example.com" in path.read_text("utf-8")
    (old_series,) = read_model(path)["history"]
    save(build_year(2022), "--analysis", path)
    save(build_year(2023), "--analysis", path)
    assert "@example.com" not in path.read_text("utf-8")
    (series,) = read_model(path)["history"]
    assert [period["name"] for period in series["periods"]] == ["2021-01", "2022-01", "2023-01"]
    assert series["periods"][0]["metrics"] == old_series["periods"][0]["metrics"]
    assert series["periods"][0]["variable_counts"]["x7"]["weight_sums"] == [360, 0]


def test_a_filter_by_a_person_is_not_saved(cli, tmp_path):
    build_panel(30, 12, x7=VALUE_FORMATS["email"]).to_csv(tmp_path / "data.csv", index=False)
    path = tmp_path / "model.scorelens"
    message = cli.run_expecting_error(
        tmp_path / "data.csv", "--where", "x7!=zqaaa@example.com", "--save-analysis", path
    )
    assert "identifies a person" in message
    assert not path.exists()


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("city", ["San Jose", "St Paul", "New York", "Los Angeles", "Chicago", "Houston", "Salt Lake City"]),
        ("省份", ["江苏", "江西", "黑龙江", "广东", "北京", "河南"]),
        ("学历", ["高中", "大专", "本科", "硕士"]),
        ("customer", ["new", "existing"]),
        ("product_name", [f"Card {letter}" for letter in "ABCDEFGHIJ"]),
        ("band", ["[0.1234567, 0.25)", "1000000-2500000", "4 wheel drive", "20240131", "MS degree"]),
        ("机构号", ["310100123", "310100456"]),
    ],
)
def test_ordinary_categories_are_not_taken_for_people(column, values):
    assert not lists_people(column, values)
    assert not any(is_identifier(column, value, is_common=True) for value in values)


def test_a_category_is_stored_from_20_rows(save):
    channels = ["app"] * 361 + ["branch"] * 20 + ["phone"] * 19
    table = build_panel(400, 1).assign(channel=channels)
    assert read_categories(save(table), "channel") == ["app", "branch"]
