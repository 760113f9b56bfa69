"""The weight of each kind of evidence, and the thresholds at which inference decides or asks."""

type Evidence = dict[str, float]  # Strength by key of WEIGHTS, usually 1.

WEIGHTS = {
    # Name of the truth column. At most one of the first eight applies.
    "actual_name": 14,
    "y_name": 11,
    "named_by_model": 7,
    "target_name": 6,
    "event_name": 6,
    "reference_name": 5,
    "annotator_name": 2,
    "outcome_word": 1,
    "output_name": -8,
    "descriptor_word": -4,
    "personal_name": -6,
    "unpredicted_event": -9,
    # Values and position of the truth column.
    "usual_classes": 1.5,
    "probability_truth": -2,
    "exceeds_probability": -4,
    "separated": -3,
    "thresholded": -7,
    "explains_error": 5,
    "only_candidate": 2.5,
    "unconfirmed": -5,
    "unexplained_output": -2.5,
    "adjacent": 0.75,
    # Fit between the truth and a model.
    "association": 1.5,
    "class_skill": 5,
    "value_skill": 2,
    "calibrated": 1,
    "shared_labels": 1.5,
    "distinctive_labels": 2,
    "same_scale": 1.5,
    "close": 1.5,
    "uncorrelated": -1.5,
    "other_scale": -4,
    "other_labels": -2,
    "too_many_classes": -2,
    # Name of a model column. At most one of the first three applies.
    "prediction_name": 4.5,
    "algorithm_name": 4.5,
    "score_name": 3,
    "error_name": -3,
    "descriptor_name": -9,
    "bound_name": -8,
    "truth_name": -6,
    "true_probability": -8,
    "lagged_name": -4,
    "other_target": -10,
    # Values of a model column.
    "family": 5,
    "configured": 20,
    "probability": 1.5,
    "aligned": 0.1,
    "few_rows": 1.5,
    "bookkeeping": -6,
    "constant": -7,
    "blank": -8,
    "copies_truth": -8,
    "confidence": -7,
    "class_probability": -8,
    "score_for_amounts": -3,
    "other_task": -8,
    "coarse": -6,
    # A further model, relative to the models already accepted.
    "sibling_name": 2,
    "peer": 1.5,
    "as_accurate": 1.5,
    "explains_labels": 4,
    "is_limit": -10,
    "opposed": -7,
    "own_subject": -2,
    "precedes_truth": -1.5,
    "is_error": -20,
    # These add nothing, and turn a close decision into a question.
    "appended": 0,
    "unrelated": 0,
}
# Evidence that a model's values are of another kind than the truth's.
MISMATCHES = frozenset({"other_scale", "other_labels", "too_many_classes", "other_task"})

MIN_TRUTH_SUPPORT = 4.0
MIN_RIVAL_SUPPORT = 1.5
MIN_MARGIN = 2.0
MIN_FURTHER_MODEL_SCORE = 4.5
MIN_DOUBTFUL_MODEL_SCORE = 3.0


def sum_weights(evidence: Evidence) -> float:
    return sum(WEIGHTS[key] * strength for key, strength in evidence.items())


def collect_evidence(**strengths: object) -> Evidence:
    """Return the truthy `strengths` as floats. A value that is no float counts as 1."""
    return {key: value if isinstance(value, float) else 1.0 for key, value in strengths.items() if value}
