"""Reshape confusion matrices, class counts and stacked models into ordinary tables."""
