"""Saving and reopening an analysis, and recording its monitoring history."""
