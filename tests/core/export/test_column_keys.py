"""The keys of table columns, which the JSON publishes."""

import json

import pytest

from core.base.concurrency import Progress
from core.base.i18n import override_locale
from core.export.document import report
from core.export.json_report.serializer import render_json
from tests.core.views.helpers import analyze_frame
from tests.core.views.synthetic import UNWEIGHTED, make_portfolio


@pytest.fixture(scope="module")
def analysis(tmp_path_factory):
    frame = UNWEIGHTED.to_input_frame(make_portfolio())
    return analyze_frame(tmp_path_factory.mktemp("keys"), frame, UNWEIGHTED.build_options())


def test_json_has_one_unique_key_per_column(analysis):
    tables = {table["key"]: table for table in json.loads(render_json(analysis, Progress()))["tables"]}
    for table in tables.values():
        assert len(set(table["column_keys"])) == len(table["columns"]), table["key"]
    bands = tables["bands"]
    assert list(zip(bands["column_keys"], bands["columns"], strict=True))[:2] == [
        ("score_range", "Score range"),
        ("count", "Count"),
    ]
    assert "roc_auc" in tables["samples"]["column_keys"]


def test_keys_are_independent_of_language_and_vocabulary(analysis):
    def build_tables(language, domain):
        with override_locale(language, domain):
            tables = report.build_plain_report(analysis, Progress()).tables
        return {table.key: table for table in tables}

    english, chinese = build_tables("en", "general"), build_tables("zh", "lending")
    assert english["bands"].headings != chinese["bands"].headings
    for key in english.keys() & chinese.keys():
        assert english[key].column_keys == chinese[key].column_keys, key
