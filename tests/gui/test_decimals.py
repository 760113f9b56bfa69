"""The setting of decimal places, in the window, exports and the command line."""


def test_window_follows_the_setting_and_thresholds_keep_their_digits(app):
    app.open_sample("textbook")
    app.enter_text(app.threshold_bar.field, "0.3456789")
    assert app.get_summary()["AUC"] == "0.750"
    app.trigger_action("5")
    assert (app.get_summary()["AUC"], app.threshold_bar.field.text()) == ("0.75000", "0.3456789")
    app.trigger_action("Undo: Change the decimal places")
    assert app.get_summary()["AUC"] == "0.750"


def test_saved_setting_reaches_reports_but_not_json(cli, tmp_path):
    data_path, analysis_path, report_path = tmp_path / "a.csv", tmp_path / "a.scorelens", tmp_path / "a.html"
    data_path.write_text("y,score\n1,0.9\n1,0.8\n1,0.2\n0,0.3\n0,0.1\n0,0.05\n")
    text = cli.run_text(data_path, "--decimal-places", "5", "--metrics", "roc_auc", "--save-analysis", analysis_path)
    assert "0.88889" in text
    cli.run_text(analysis_path, "--out", report_path)
    assert "0.88889" in report_path.read_text("utf-8")
    assert "0.888888888888" in cli.run_text(analysis_path, "--format", "json")
    assert "0.88889" not in cli.run_text(data_path, "--metrics", "roc_auc")
