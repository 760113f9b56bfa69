"""File → Monitor a portfolio."""

from gui.panels.portfolio import PortfolioWindow
from tests.driver import get_cell_texts
from tests.portfolios import create_portfolio, plant_stuck_input


def test_page_names_the_fault_and_a_click_opens_the_model(app, cli, tmp_path):
    analyses, data = create_portfolio(cli, tmp_path, ["auto", "card"], ["2026-01"])
    plant_stuck_input(data / "card_2026-01.csv", "2026-01")
    app.trigger_action("Monitor a portfolio…")
    window = app.window.findChild(PortfolioWindow)
    window.analyses_field.setText(str(analyses))
    window.data_field.setText(str(data))

    app.wait_after_action = False
    app.click_button("Add to the histories", window)
    app.wait_after_action = True
    app.click_button("Cancel", window)
    assert window.status_label.text().startswith("Cancelled")

    app.click_button("Add to the histories", window)
    assert [row[:2] for row in get_cell_texts(window.grid)] == [["card", "■ Red"], ["auto", "○ Green"]]
    assert window.verdict_label.text().startswith("card: In “2026-01”, “utilisation” is stuck")
    app.mock_save_dialog(tmp_path / "portfolio.pdf")
    app.click_button("Export a report…", window)
    assert (tmp_path / "portfolio.pdf").read_bytes().startswith(b"%PDF")

    app.click_cell(window.grid, 0, 1)
    assert app.session.analysis.file_name == "card_2026-01.csv"
    app.trigger_action("Monitor a portfolio…")
    assert window.isVisible()
