"""Dependence between rows: serial correlation, and shocks that a period shares."""
