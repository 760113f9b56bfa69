"""Findings: typed conclusions about a model, read by the tabs, the reports and the JSON.

Each subject has one module with its `Finding` subclasses and its detector. `registry` lists the detectors.
"""
