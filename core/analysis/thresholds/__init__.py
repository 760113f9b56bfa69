"""Threshold selection: cutoff rules, decision policies, sliders and cumulative totals."""
