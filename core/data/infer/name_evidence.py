"""Prior evidence from column names, for the truth and for models."""

import re
from collections.abc import Sequence

from core.base import column_keywords as keywords
from core.data.columns.prediction_intervals import parse_bound
from core.data.columns.profile import ColumnProfile, TableProfile
from core.data.infer.weights import Evidence, collect_evidence

MODEL_NAME_KEYS = frozenset({"prediction_name", "algorithm_name", "score_name"})
_ACTUAL = keywords.TRUTH | keywords.LOOSE_TRUTH
_OUTCOME = _ACTUAL | keywords.REFERENCE | keywords.TARGET | keywords.EVENT | keywords.FILLER


def get_subject_words(name: str) -> frozenset[str]:
    """Return the words that name the predicted quantity, without numbers and qualifiers such as "new"."""
    words = keywords.remove_keywords(" ".join(keywords.get_subject(name)), keywords.QUALIFIER)
    return frozenset(word for word in words if not word.isdigit())


def _is_appended_label(profile: TableProfile, column: ColumnProfile) -> bool:
    """Return True for the predicted label that PyCaret 2 and Hugging Face append, with its confidence as "score"."""
    last_names = profile.table.names[-2:]
    if len(profile.columns) < 3 or last_names not in (["Label", "Score"], ["label", "score"]):
        return False
    confidence = profile[last_names[1]]
    if column.name != last_names[0] or not confidence.is_probability or len(column.classes) < 2:
        return False
    is_distinctive = column.name == "Label" or (len(column.cells) >= 30 and not column.is_numeric)
    return is_distinctive and bool(confidence.numbers.min() >= 1 / len(column.classes))


def classify_output_name(profile: TableProfile, column: ColumnProfile) -> str | None:
    """Return the key in MODEL_NAME_KEYS that describes the name of `column`, if any."""
    title, layout = column.title, profile.layout
    if layout.is_prediction(column.name) or _is_appended_label(profile, column):
        return "prediction_name"
    if keywords.ESTIMATE.occurs_in(title) and get_subject_words(title):
        return "score_name"
    if keywords.is_prediction(title) or keywords.is_prediction(column.name):
        return "prediction_name"
    # The "p" of "pH" and "pIC50" is no probability.
    is_initial = "p" in keywords.tokenize(title) and not keywords.SCORE.occurs_in(re.sub(r"(?i)\bp", "", title))
    if is_initial and get_subject_words(title) and column.is_numeric and column.numbers.max() > 1:
        return None
    if keywords.PROBABILITY.occurs_in(title):
        return "prediction_name"
    if column.has_keyword(keywords.MODEL) or keywords.BENCHMARK.matches(title):
        return "algorithm_name"
    is_risk = keywords.RISK.occurs_in(title) and column.is_probability
    return "score_name" if is_risk or keywords.SCORE.occurs_in(title) else None


def is_named_after(model: ColumnProfile, truth: ColumnProfile) -> bool:
    """Return True for "predicted_sales" and "sales", or for "P_BAD1" and "BAD"."""
    subject = keywords.get_stem(truth.name, _ACTUAL, keywords.FILLER)
    output_words = (keywords.PREDICTION, keywords.SCORE, keywords.MODEL, keywords.FILLER)
    stems = (keywords.get_stem(model.name, keywords.PREDICTION), keywords.get_stem(model.name, *output_words))
    if model is truth or not subject or (keywords.SCORE.occurs_in(truth.name) and truth.is_probability):
        return False
    if model.name.startswith(f"P_{truth.name}") or re.fullmatch(rf"\$\w+-{re.escape(truth.name)}", model.name):
        return True
    # "bureau_score" scores an event only if "bureau" holds classes.
    is_predicted = keywords.is_prediction(model.name) or not (truth.is_numeric and truth.is_varied)
    has_subject = subject in stems or frozenset() != keywords.get_subject(truth.name) == keywords.get_subject(
        model.name
    )
    return is_predicted and has_subject and not keywords.is_prediction(truth.name)


def classify_truth_name(
    profile: TableProfile, column: ColumnProfile, outputs: Sequence[ColumnProfile] = ()
) -> str | None:
    """Return the key of the strongest way in which the name of `column` says "truth", if any."""
    title = column.title
    is_generic = not re.search(r"\D", keywords.get_stem(title, _OUTCOME))
    is_named_by_model = any(is_named_after(output, column) for output in outputs)
    if profile.layout.is_truth(column.name) or _ACTUAL.matches(title):
        return "actual_name"
    if is_generic and keywords.ANNOTATOR.occurs_in(title) and re.search(r"\d", title) and not is_named_by_model:
        return "annotator_name"
    if _ACTUAL.occurs_in(title) and (is_generic or is_named_by_model):
        return "actual_name"
    if title.casefold() == "y":
        return "y_name"
    if is_named_by_model:
        return "named_by_model"
    if keywords.TARGET.matches(title) or (is_generic and keywords.TARGET.occurs_in(title)):
        return "target_name"
    if keywords.EVENT.matches(title) or (is_generic and keywords.EVENT.occurs_in(title)):
        return "event_name"
    if keywords.TRUTH.occurs_in(title) or (is_generic and keywords.REFERENCE.occurs_in(title)):
        return "reference_name"
    has_outcome_word = keywords.EVENT.occurs_in(title) or keywords.TARGET.occurs_in(title) or title.casefold() == "flag"
    return "outcome_word" if has_outcome_word and not keywords.LAGGED.occurs_in(title) else None


def weigh_truth_name(profile: TableProfile, column: ColumnProfile, outputs: Sequence[ColumnProfile]) -> Evidence:
    """Return the evidence that the name of `column` gives for or against it being the truth."""
    name, key = column.name, classify_truth_name(profile, column, outputs)
    output_key = classify_output_name(profile, column)
    if output_key == "prediction_name" and (keywords.is_prediction(name) or key not in ("actual_name", "y_name")):
        return {"output_name": 1}
    if key in ("actual_name", "named_by_model"):
        return {key: 1}
    is_descriptor = keywords.ERROR.is_suffix_of(name) or keywords.CORRECT.occurs_in(name) or keywords.is_decision(name)
    is_band = keywords.BAND.is_suffix_of(name) and not keywords.GRADE.is_suffix_of(name)
    is_variant = column.is_numeric and (parse_bound(name) or is_band)
    evidence = collect_evidence(
        # An exam's "score" may be the truth beside its prediction.
        output_name=output_key == "algorithm_name" or (output_key == "score_name" and 0.2),
        descriptor_word=is_descriptor or is_variant,
        personal_name=keywords.PERSONAL.occurs_in(name),
        bookkeeping=column.is_metadata,
    )
    return evidence | ({key: 1} if key else {})


def weigh_model_name(profile: TableProfile, column: ColumnProfile, truth: ColumnProfile) -> Evidence:
    """Return the evidence that the name of `column` gives for or against it being a model of `truth`."""
    name, key = column.name, classify_output_name(profile, column)
    tokens = keywords.tokenize(name)
    # A word of the truth's name or classes is the subject: "predicted_loss" predicts "loss".
    subject_tokens = {*keywords.tokenize(truth.name), *(() if truth.is_numeric else truth.classes)}
    own_words = " ".join(token for token in tokens if token not in subject_tokens)
    base_name = name[: -len(tokens[-1])].rstrip(" ._-") if tokens and keywords.AVERAGE.matches(tokens[-1]) else None
    is_descriptor = (
        (base_name in profile.columns and base_name != truth.name)
        or (column.is_attribute and keywords.ATTRIBUTE.is_suffix_of(own_words))
        or (keywords.QUALITY.occurs_in(own_words) and key != "prediction_name")
        or (keywords.CORRECT.occurs_in(own_words) and not column.is_fractional and len(column.classes) <= 2)
        or keywords.SECONDARY.occurs_in(name)
        or re.search(r"^(n|num) |\btop [2-9]\b|\b(2 nd|3 rd)\b|\bp val", " ".join(tokens))
    )
    is_truth_name = classify_truth_name(profile, column) in ("actual_name", "y_name", "annotator_name")
    # "true_prob" is the probability that generated the outcome, or that of the actual class.
    is_true_probability = (
        key == "prediction_name"
        and keywords.TRUTH.matches("".join(tokens[:1]))
        and not keywords.is_prediction(name)
        and tokens[0] not in truth.classes
    )
    return ({key: 1} if key else {}) | collect_evidence(
        true_probability=is_true_probability,
        descriptor_name=is_descriptor,
        error_name=keywords.ERROR.occurs_in(own_words),
        truth_name=is_truth_name or (keywords.TRUTH.occurs_in(name) and key != "prediction_name"),
        lagged_name=not key and keywords.LAGGED.occurs_in(name),
        bookkeeping=column.is_metadata and (not key or column.is_id),
    )


def is_sibling_name(name: str, model_name: str, truth_name: str) -> bool:
    """Return True for "score_b" beside "score_a", and for "val_tabnet" beside "val_rf"."""
    tokens, model_tokens = set(keywords.tokenize(name)), set(keywords.tokenize(model_name))
    if any(map(keywords.is_model_output, tokens & model_tokens)):
        return True
    variable_tokens = {token for token in model_tokens if token.isdigit() or keywords.ALGORITHM.matches(token)}
    frame = {token for token in model_tokens - variable_tokens if not keywords.is_model_output(token)}
    return bool(variable_tokens and frame - set(keywords.tokenize(truth_name))) and frame < tokens
