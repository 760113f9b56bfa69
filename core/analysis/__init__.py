"""Evaluation of a dataset under an `EvaluationConfig`, with the results as typed records."""
