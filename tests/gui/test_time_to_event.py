"""A censored file is asked for its horizon in the window, and then has a tab of its own."""

from sklearn.metrics import roc_auc_score

from tests.command_line import get_demo_path
from tests.core.analysis.test_time_to_event import LOANS, PATIENTS, SKSURV_VALUES
from tests.gui.test_role_editing import get_open_dialog


def drop_frame(app, tmp_path, frame):
    frame.to_csv(tmp_path / "data.csv", index=False)
    app.drop_files(tmp_path / "data.csv")
    return get_open_dialog(app)


def test_horizon_is_asked_and_validated(app, tmp_path):
    dialog = drop_frame(app, tmp_path, PATIENTS)
    assert "look censored" in dialog.message.text()
    app.click_button("Evaluate", dialog)
    assert "Enter the horizon" in dialog.message.text()
    app.enter_text(dialog.horizon.field, "-1")
    assert "“-1”" in dialog.message.text()
    app.enter_text(dialog.horizon.field, "500")
    dialog = get_open_dialog(app)
    assert "500 is beyond all follow-up" in dialog.message.text()
    app.enter_text(dialog.horizon.field, "5")
    summary = app.get_summary()
    assert (summary["AUC"], summary["Harrell's C"]) == (
        f"{SKSURV_VALUES['roc_auc']:.3f}",
        f"{SKSURV_VALUES['c_index']:.3f}",
    )
    app.select_tab("Time to event")
    assert len([series for series in app.find_plot("kaplan_meier").chart.legend if series.is_patterned]) == 5


def test_outcomes_can_be_declared_complete(app, tmp_path):
    app.click_button("Use this", drop_frame(app, tmp_path, PATIENTS))
    assert app.get_summary()["AUC"] == f"{roc_auc_score(PATIENTS.event, PATIENTS.risk):.3f}"
    assert "Time to event" not in app.tab_titles


def test_triangle_leaves_immature_cells_blank(app, inferred_vocabulary, tmp_path):
    app.enter_text(drop_frame(app, tmp_path, LOANS).horizon.field, "6")
    app.select_tab("Vintage")
    table_rows = app.find_table_card("vintage_triangle").table.rows
    assert [sum(cell != "" for cell in row[2:]) for row in table_rows] == list(range(12, 0, -1))


def test_plain_file_has_no_horizon_field(app):
    app.drop_files(get_demo_path("textbook"))
    app.trigger_action("Columns…")
    assert not get_open_dialog(app).horizon.isVisible()
