"""Breakdowns of a model's performance: by band, cutoff, zone, segment, fold and row."""
