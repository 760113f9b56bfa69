"""The JSON report, which docs/command-line.md specifies."""
