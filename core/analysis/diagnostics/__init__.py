"""Diagnostics that explain a model's results: its input variables, its weak spots, and what changed."""
