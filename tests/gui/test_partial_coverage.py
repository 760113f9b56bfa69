"""The window with two scores that cover different rows."""

import numpy as np
import pytest

from tests.core.analysis.comparison.test_partial_coverage import make_frame


@pytest.mark.parametrize("has_uncovered_month", [False, True])
def test_every_tab_opens_and_compare_names_the_common_rows(app, tmp_path, has_uncovered_month):
    frame = make_frame("scores").rename(columns={"y": "bad", "first": "pd", "second": "pd_vendor"})
    if has_uncovered_month:
        frame.loc[frame.month == "2025-03", "pd_vendor"] = np.nan
    frame.to_csv(path := tmp_path / "a.csv", index=False)
    app.drop_files(path)
    for title in app.tab_titles:
        app.select_tab(title)
    app.select_tab("Compare")
    note = f"Compared on the {len(frame.dropna()):,} rows that every model covers."
    assert note in app.find_table_card("models").table.notes
