"""A question about roles offers complete readings in the Columns dialog."""

import pandas as pd
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QPushButton
from sklearn.metrics import roc_auc_score

from gui.dialogs.columns import ColumnsDialog
from tests.core.data.infer.corpus import generate_table


def test_each_reading_shows_its_auc_and_is_evaluated_by_one_click(app, tmp_path):
    frame = generate_table("default:y,pd:p,predicted_lgd:uniform", seed=0)
    with pd.ExcelWriter(path := tmp_path / "data.xlsx") as writer:
        frame.to_excel(writer, sheet_name="Results", index=False)
        pd.DataFrame({"note": ["draft"]}).to_excel(writer, sheet_name="Notes", index=False)
    app.drop_files(path)
    dialog = app.window.findChild(ColumnsDialog)
    assert "Sheet “Results”" in dialog.message.text()
    buttons = [button for button in dialog.readings.findChildren(QPushButton) if button.isVisible()]
    for button, name in ((buttons[0], "pd"), (buttons[-1], "predicted_lgd")):
        assert f"AUC about {roc_auc_score(frame['default'], frame[name]):.2f}" in button.accessibleName()
    QTest.mouseClick(buttons[1], Qt.MouseButton.LeftButton)
    app.wait_until_idle()
    assert app.session.analysis.load_result.roles.scores == ("pd", "predicted_lgd")
