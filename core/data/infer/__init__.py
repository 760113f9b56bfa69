"""Infer the role of each column from a sample of the rows."""
