"""Detection of legacy encodings, and its entry among the inferences."""

import json
import locale

import pandas as pd
import pytest

from core.base import limits
from core.files.encoding import detect_encoding
from core.settings.analysis_config import Inputs, Source
from tests.core.files.column_helpers import open_columns, read_labels
from tests.core.loading import load_file, write_file


@pytest.fixture(autouse=True)
def set_system_locale(monkeypatch):
    def set_locale(code_page, name):
        monkeypatch.setattr(locale, "getencoding", lambda: code_page)
        monkeypatch.setattr(locale, "setlocale", lambda *_arguments: name)

    set_locale("UTF-8", "en_US.UTF-8")
    return set_locale


def build_csv(words):
    return "y,p,segment\n" + "".join(f"{index % 2},0.{index + 1},{word}\n" for index, word in enumerate(words * 3))


def get_encoding_inferences(result):
    return [str(inference) for inference in result.inferences if inference.undo_action.option == "--encoding NAME"]


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("gbk", "华东 华南"),
        ("gbk", "男 女"),
        ("gbk", "０．１ ０．２５"),
        ("gbk", "￥5"),
        ("big5", "好 壞"),
        ("big5", "台北 高雄"),
        ("big5", "正常 違約"),
        ("cp1252", "€"),
        ("cp1252", "°C"),
        ("cp1252", "don’t"),
        ("cp1252", "DÉFAUT SAIN"),
        ("cp1252", "Málaga Córdoba"),
    ],
)
def test_common_encodings_are_detected_in_an_english_locale(tmp_path, encoding, text):
    path = write_file(tmp_path, build_csv(text.split()), encoding=encoding)
    assert read_labels(open_columns(path), "segment") == text.split() * 3


@pytest.mark.parametrize(
    ("code_page", "locale_name", "encoding", "text"),
    [
        ("cp936", "Chinese (Simplified)_China.936", "gbk", "猫 狗"),
        ("cp950", "Chinese (Traditional)_Taiwan.950", "big5", "貓 狗"),
        ("UTF-8", "ja_JP.UTF-8", "cp932", "東京 大阪 デフォルト"),
        ("cp949", "Korean_Korea.949", "cp949", "정상 연체"),
        ("cp1251", "Russian_Russia.1251", "cp1251", "Москва Казань"),
        ("UTF-8", "pl_PL.UTF-8", "cp1250", "Łódź Gdańsk"),
    ],
)
def test_candidates_follow_the_system_language(set_system_locale, code_page, locale_name, encoding, text):
    set_system_locale(code_page, locale_name)
    data = build_csv(text.split()).encode(encoding)
    assert data.decode(detect_encoding(data).name) == data.decode(encoding)


def test_a_detected_encoding_is_listed_with_a_sample_word(tmp_path):
    path = write_file(tmp_path, build_csv(["华东", "north"]), encoding="gbk")
    assert get_encoding_inferences(load_file(path)) == ["GBK encoding. “data.csv” is not UTF-8. Sample text: “华东”."]
    assert get_encoding_inferences(load_file(Source(str(path), encoding="gbk"))) == []


def test_utf_8_is_not_listed(tmp_path):
    assert get_encoding_inferences(load_file(write_file(tmp_path, build_csv(["华东", "north"])))) == []


def test_an_encoding_detected_after_the_first_block_is_listed(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_LINE_BYTES", 500)
    path = write_file(tmp_path, build_csv(["north"] * 400 + ["Zürich"]), encoding="cp1252")
    (inference,) = get_encoding_inferences(load_file(path))
    assert inference.startswith("Windows-1252 encoding") and "Zürich" in inference


def test_the_encoding_of_parts_and_joined_files_is_listed_once(tmp_path):
    for index in range(2):
        write_file(tmp_path, f"id,p,region\n{index},0.{index + 1},华东\n", f"job/part-{index}.csv", "gbk")
    outcomes = write_file(tmp_path, "id,y\n0,0\n1,1\n", "outcomes.csv", "utf-16")
    inputs = Inputs(Source(str(tmp_path / "job")), truth_file=Source(str(outcomes)), id="id")
    inferences = get_encoding_inferences(load_file(inputs, truth="y", scores=("p",)))
    assert [inference.partition(" ")[0] for inference in inferences] == ["GBK", "UTF-16"]


def test_the_encoding_of_json_is_listed(tmp_path):
    records = [{"y": index % 2, "p": index / 10, "region": "华东"} for index in range(4)]
    path = write_file(tmp_path, json.dumps(records, ensure_ascii=False), encoding="gbk")
    assert "华东" in get_encoding_inferences(load_file(path))[0]


@pytest.mark.parametrize("version", [114, 117])
@pytest.mark.parametrize("ascii_row_count", [0, 3000])
@pytest.mark.parametrize(("encoding", "word"), [("gbk", "华东"), ("big5", "台北"), ("cp1252", "Zürich")])
def test_old_stata_files_are_decoded(tmp_path, version, ascii_row_count, encoding, word):
    stored_words = ["north"] * ascii_row_count + [word.encode(encoding).decode("latin-1")] * 4
    frame = pd.DataFrame({"region": stored_words})
    frame.to_stata(path := tmp_path / "old.dta", version=version, write_index=False)
    columns = open_columns(path)
    assert read_labels(columns, "region")[-1] == word
    assert word in str(columns.table.get_inferences()[0])
