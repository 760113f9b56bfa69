"""Presentation of analysis results as charts, tables, text and pages. Computes no statistics."""
