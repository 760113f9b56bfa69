"""Setting the scaling of points in the window."""

import numpy as np
import pandas as pd
from PySide6.QtTest import QTest

from gui.dialogs.scaling import ScalingDialog
from tests.gui.test_role_editing import trigger_model_action


def test_scaling_adds_the_calibration_tab(app, tmp_path):
    rng = np.random.default_rng(0)
    points = rng.normal(540, 30, 2000).round()
    is_bad = rng.random(2000) < 1 / (1 + 20 * 2 ** ((points - 600) / 20))
    pd.DataFrame({"bad": is_bad.astype(int), "points": points}).to_csv(tmp_path / "loans.csv", index=False)
    app.drop_files(tmp_path / "loans.csv")
    assert "Calibration" not in app.tab_titles
    trigger_model_action(app, "points", "Points with a scaling…")
    dialog = app.window.findChild(ScalingDialog)
    app.click_button("OK", dialog)
    assert dialog.error_label.text().startswith("Enter three numbers")
    for field, text in zip(dialog.fields, ("600", "50", "20"), strict=True):
        QTest.keyClicks(field, text)
    app.click_button("OK", dialog)
    app.select_tab("Calibration")
    ratio_row = app.find_table_card("recalibration").table.rows[2]
    expected_events = (1 / (1 + 50 * 2 ** ((points - 600) / 20))).sum()
    assert np.allclose([cell.value for cell in ratio_row[1:]], [is_bad.sum() / expected_events, 1])
    trigger_model_action(app, "points", "Not a probability")
    assert "Calibration" not in app.tab_titles
