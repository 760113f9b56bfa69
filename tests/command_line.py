"""Run `scorelens evaluate` in this process."""

import json

import pytest

from core.cli.evaluate import run_command
from core.settings.demos import DEMO_DIRECTORY


def get_demo_path(name):
    return DEMO_DIRECTORY / f"{name}.csv"


class CommandLine:
    """Run the command in-process, and assert its exit status and output streams."""

    def __init__(self, capsys, render_with_qt=None):
        self._capsys, self._render_with_qt = capsys, render_with_qt

    def run_text(self, *arguments):
        """Assert that the command succeeds with nothing on stderr, and return its stdout."""
        exit_status, captured = run_command(list(map(str, arguments)), self._render_with_qt), self._capsys.readouterr()
        assert (exit_status, captured.err) == (0, "")
        return captured.out

    def run_json(self, *arguments):
        """Run with `--format json` and return the parsed report. NaN or Infinity fails the test."""
        return json.loads(self.run_text(*arguments, "--format", "json"), parse_constant=pytest.fail)

    def run_expecting_error(self, *arguments):
        """Assert that the command exits with status 2 and one line on stderr, and return that line."""
        try:
            exit_status = run_command(list(map(str, arguments)), self._render_with_qt)
        except SystemExit as system_exit:
            exit_status = system_exit.code
        captured = self._capsys.readouterr()
        assert (exit_status, captured.out, captured.err.count("\n")) == (2, "", 1)
        return captured.err
