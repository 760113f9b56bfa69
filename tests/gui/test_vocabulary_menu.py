import pytest
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QLabel, QMenu

from core.base.i18n import _
from gui.dialogs.columns import ColumnsDialog
from tests.driver import LEFT_BUTTON

pytestmark = pytest.mark.usefixtures("inferred_vocabulary")


def select_vocabulary(app, name):
    menu = app.window.menus.vocabulary_menu
    menu.popup(app.window.pos())
    action = next(action for action in menu.actions() if action.text() == name)
    QTest.mouseClick(menu, LEFT_BUTTON, pos=menu.actionGeometry(action).center())
    app.wait_until_idle()


def collect_tab_texts(app):
    visible_texts = set()
    for title in app.tab_titles:
        app.select_tab(title)
        for widget_type in (QLabel, QAbstractButton):
            visible_texts |= {widget.text() for widget in app.window.findChildren(widget_type) if widget.isVisible()}
        visible_texts.add(f"Tab: {title}")
        visible_texts |= {
            action.text() for menu in app.window.workbench.findChildren(QMenu) for action in menu.actions()
        }
    return visible_texts


def test_inferred_vocabulary_can_be_overridden_and_saved(app, tmp_path):
    app.open_sample("credit")
    recall = app.get_summary()["Bads caught"]
    assert app.threshold_bar.rule_label.text().startswith("Reject if pd ≥ ")
    assert [action.text() for action in app.window.menus.vocabulary_menu.actions() if action.isChecked()] == [
        "Automatic: Lending"
    ]
    select_vocabulary(app, "Clinical")
    assert app.get_summary()["Sensitivity"] == recall
    app.session.loader.save(analysis_path := tmp_path / "credit.scorelens", freeze=False)
    app.wait_until_idle()
    app.open_sample("animals")
    assert not app.window.menus.vocabulary_menu.isEnabled()
    app.drop_files(analysis_path)
    assert app.threshold_bar.rule_label.text().startswith("Test positive if pd ≥ ")
    select_vocabulary(app, "General")
    assert app.get_summary()["Recall"] == recall and app.window.isWindowModified()


def test_prompt_for_another_file_uses_general_vocabulary(app, tmp_path):
    app.open_sample("credit")
    (path := tmp_path / "plants.csv").write_text("outcome,a,b\n" + "dry,1,7\nwet,3,2\ndry,4,4\nwet,9,1\n")
    app.drop_files(path)
    dialog = app.window.findChild(ColumnsDialog)
    assert "Bad" not in {label.text() for label in dialog.findChildren(QLabel)} and _("Positive") == "Positive"
    app.click_button("Cancel", dialog)
    assert _("Positive") == app.sidebar.positive.accessibleName() == "Bad"


@pytest.mark.parametrize(("language", "clinical"), [("en", "Clinical"), ("zh", "临床")])
def test_changing_vocabulary_updates_every_label(app, language, clinical):
    app.window.set_preference("language", language)
    app.wait_until_idle()
    app.open_sample("credit")
    collect_tab_texts(app)
    select_vocabulary(app, clinical)
    updated_texts = collect_tab_texts(app)
    app.window.set_preference("language", language)  # Rebuilds every widget.
    app.wait_until_idle()
    assert collect_tab_texts(app) - updated_texts == set()
