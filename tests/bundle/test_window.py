import json
import shutil

import pytest
from pypdf import PdfReader

from tests.desktop import wait_until
from tests.formats import write_sample_table


@pytest.fixture
def display(request, bundle):
    """The `DISPLAY` environment entry if the bundle needs an X server. Native Windows and macOS need none."""
    needs_x_server = bundle.uses_wine or not (bundle.is_windows or (bundle.directory / "Scorelens.app").exists())
    return {"DISPLAY": request.getfixturevalue("screen").display} if needs_x_server else {}


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_a_file_dropped_on_the_program_opens(bundle, display, tmp_path, suffix):
    preferences = bundle.settings_directory / "Scorelens.ini"
    with bundle.launch_window(
        shutil.copy(write_sample_table(suffix, tmp_path), bundle.working_directory / f"三月 march.{suffix}"), **display
    ):
        # A file is added to the recent files once its results are ready.
        wait_until(lambda: preferences.exists() and f"march.{suffix}" in preferences.read_text("utf-8"))
    assert not (bundle.settings_directory / "scorelens.log").exists()


def test_slider_threshold_reaches_report_and_saved_analysis(bundle, screen, tmp_path):
    analysis_path, report_path = tmp_path / "moved.scorelens", tmp_path / "moved.pdf"
    with bundle.launch_window(bundle.directory / "samples" / "credit.csv", DISPLAY=screen.display) as process:
        screen.activate_window("credit.csv")
        screen.press_keys("Next", "Next", "Left", "ctrl+Tab", "ctrl+Tab", "ctrl+e")
        screen.activate_window("Report")
        screen.press_keys("Return")
        screen.activate_window("^Save$")
        screen.enter_text(bundle.to_native_path(report_path))
        wait_until(report_path.exists)
        screen.activate_window("credit.csv")
        screen.press_keys("ctrl+s")
        screen.activate_window("Save analysis")
        screen.press_keys("Return")
        screen.activate_window("^Save$")
        screen.enter_text(bundle.to_native_path(analysis_path))
        screen.activate_window("moved.scorelens")
        screen.press_keys("alt+F4")
        assert process.wait(60) == 0
    threshold = json.loads(analysis_path.read_bytes())["analysis"]["choices"]["models"]["pd"]["cutoff"]["value"]
    assert 0 < threshold < 0.5
    assert str(threshold) in PdfReader(report_path).pages[0].extract_text()
    assert {file.name for file in bundle.settings_directory.iterdir()} == {"Scorelens.ini", "current.scorelens"}


def test_missing_library_shows_an_error_dialog(bundle, screen, tmp_path):
    if bundle.is_single_file:
        pytest.skip("A single-file bundle has no separate library to remove.")
    ignore_library = shutil.ignore_patterns("*arrow_compute*")
    bundle.directory = shutil.copytree(
        bundle.directory, tmp_path / "copy", ignore=ignore_library, copy_function=shutil.copy
    )
    with bundle.launch_window(DISPLAY=screen.display) as process:
        screen.activate_window("Scorelens")
        screen.press_keys("Escape")
        assert process.wait(60) == 1
    assert "ImportError" in (bundle.settings_directory / "scorelens.log").read_text("utf-8")
