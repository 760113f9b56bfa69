import os

import pytest

from core.base.formatting import DEFAULT_DECIMALS, set_decimals
from core.base.i18n import set_domain, set_language
from tests.command_line import CommandLine

os.environ["QT_QPA_PLATFORM"] = "offscreen"
if os.name == "nt":
    # The offscreen platform does not know the Windows font directory.
    os.environ.setdefault("QT_QPA_FONTDIR", os.environ["SYSTEMROOT"] + "/Fonts")


@pytest.fixture(autouse=True)
def default_locale():
    """Reset the language, the vocabulary and the decimal places after each test."""
    yield
    set_language("en")
    set_domain("general")
    set_decimals(DEFAULT_DECIMALS)


@pytest.fixture
def inferred_vocabulary():
    """Request this to infer the vocabulary from the columns, as the application does."""


@pytest.fixture(autouse=True)
def general_vocabulary(request, monkeypatch):
    """Force the general vocabulary, so that metric names do not depend on the column names."""
    if "inferred_vocabulary" not in request.fixturenames:
        monkeypatch.setattr("core.analysis.pipeline.guess_domain", lambda *_: "general")


@pytest.fixture(autouse=True)
def home_directory(tmp_path_factory, monkeypatch):
    """A per-test directory for preferences and the log."""
    monkeypatch.setenv("SCORELENS_HOME", str(directory := tmp_path_factory.mktemp("home")))
    return directory


@pytest.fixture
def cli(capsys):
    return CommandLine(capsys)
