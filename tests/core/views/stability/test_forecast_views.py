"""Two forecasts for two shops over eight weeks, with known errors."""

import pandas as pd

from core.views import summaries
from core.views.pages import PAGES
from tests.core.views.helpers import build_evaluator, find_table

OPTIONS = "--task regression --truth sold --score steady --score sinking --date day --period week"


def make_sales():
    """Return daily sales of 100. “steady” errs by 2, and by 6 in one week; “sinking” is 30 low from week six."""
    rows = []
    for index, day in enumerate(pd.date_range("2025-03-03", periods=56)):
        for shop, sign in (("north", 1), ("south", -1)):
            steady = 100 + sign * (6 if (index // 7, shop) == (2, "north") else 2) * (-1) ** index
            rows.append((day, shop, 100, steady, 100 + sign * (1 + index % 3) - 30 * (index >= 35)))
    return pd.DataFrame(rows, columns=["day", "shop", "sold", "steady", "sinking"])


def test_stability_leads_with_the_errors_of_every_forecast(tmp_path):
    # Repeated three times, since a week needs 30 rows to be tested.
    evaluator = build_evaluator(tmp_path, pd.concat([make_sales()] * 3), OPTIONS)
    first_sentence, *other_sentences = summaries.summarize_stability(evaluator)
    assert first_sentence.startswith("The WAPE of “steady” runs from 2.0% in “2025-W10” to 4.0% in “2025-W12”")
    # One fault is one alarm, dated by its start.
    assert [sentence for sentence in other_sentences if "sinking" in sentence] == [
        "“sinking” predicts 30.0% too low from “2025-W15” on; before, its bias was 0.0%."
    ]
    assert "PSI" not in " ".join(
        summaries.summarize_stability(build_evaluator(tmp_path, make_sales().head(28), OPTIONS))
    )
    charts = [chart.key for view_item in PAGES["stability"].charts if (chart := view_item(evaluator))]
    assert charts[:4] == ["trend", "bias_trend", "outcome_trend", "psi_trend"]


def test_one_week_of_one_shop_is_enough_for_shading(tmp_path):
    table = find_table(build_evaluator(tmp_path, make_sales(), f"{OPTIONS} --group shop --group day"), "crossed")
    assert [cell_index for cell_index, shade in table.shades.items() if not shade.is_blue] == [(0, 3)]
    assert table.shades[0, 3].intensity == 1
    assert table.notes[0].endswith("Cells of under 5 rows have no colour.")
