"""Keeps anything that identifies a person out of a saved analysis."""
