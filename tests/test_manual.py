"""The manual's links, window labels and command-line options all exist."""

import re
from pathlib import Path

import polib
import pytest

from core import RESOURCES_DIRECTORY
from core.base.i18n import _, override_locale
from core.cli.monitor import run_monitor_command
from core.cli.options import parse_arguments

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# In these pages, all bold text is a label in the window.
PAGES_WITH_LABELS = [page for page in PAGES if page.name not in ("README.md", "benchmarks.md")]


def get_anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def normalize_label(label):
    """Return `label` without its mnemonic and its trailing ellipsis."""
    return re.sub(r"\(&\w\)|&|…$", "", label)


def get_window_labels(language):
    messages = [entry.msgid for entry in polib.pofile(str(RESOURCES_DIRECTORY / "translations" / "zh.po"))]
    window_labels = {"···"}
    for vocabulary in ("general", "lending", "clinical"):
        with override_locale(language, vocabulary):
            window_labels.update(normalize_label(_(message)) for message in messages)
    return window_labels


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_link_targets_exist(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / (path or page.name)
        assert target.exists()
        assert not anchor or anchor in get_anchors(target)


@pytest.mark.parametrize("language", ["en", "zh"])
def test_bold_words_are_labels_of_the_window(language):
    text = "".join(
        page.read_text("utf-8") for page in PAGES_WITH_LABELS if (".zh" in page.suffixes) == (language == "zh")
    )
    prose = re.sub(r"```.*?```", "", text, flags=re.DOTALL)
    bold = re.findall(r"\*\*(.+?)\*\*", " ".join(prose.split()))
    assert {normalize_label(step) for path in bold for step in path.split(" → ")} - get_window_labels(language) == set()


def test_documented_options_match_the_command_line(capsys):
    with pytest.raises(SystemExit):
        parse_arguments(["--help"])
    usage = capsys.readouterr().out.partition("\n\n")[0]
    with pytest.raises(SystemExit):
        run_monitor_command(["--help"], None)
    usage += capsys.readouterr().out.partition("\n\n")[0]
    option = re.compile(r"--[a-z][a-z-]+")
    documented = set(option.findall((ROOT / "docs" / "command-line.md").read_text("utf-8")))
    assert documented - {"--version"} == set(option.findall(usage))
