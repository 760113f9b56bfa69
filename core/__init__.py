"""Everything Scorelens computes. Nothing in this package imports Qt."""

from pathlib import Path

__version__ = "0.4.0"

RESOURCES_DIRECTORY = Path(__file__).resolve().parent.parent / "resources"
