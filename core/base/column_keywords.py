"""Match column names against the keyword sets of resources/column_keywords.toml."""

import re
import tomllib
import unicodedata
from functools import lru_cache

from core import RESOURCES_DIRECTORY

_CAMEL_CASE = r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})"
_JOINED_PREFIX = r"\b(predicted(?=[a-z])|actual(?=[a-z]{3})|(?:pred|true)(?=label|class|prob|val|score))"
_JOINED_SUFFIX = r"(?<=[a-z]{4})(pred|prob|fcst|fc)(?![a-z])"


@lru_cache(maxsize=65_536)
def tokenize(name: str) -> tuple[str, ...]:
    """Split `name` into lower-case words and numbers."""
    spaced = re.sub(_CAMEL_CASE, " ", unicodedata.normalize("NFKC", name)).casefold()
    spaced = re.sub(_JOINED_SUFFIX, r" \1", re.sub(_JOINED_PREFIX, r"\1 ", spaced))
    return tuple(re.findall(r"[a-zà-ÿ]+|\d+|[^\W\d_a-zà-ÿ]+", spaced))


class KeywordSet:
    """Words in Latin letters match whole words of a name. Chinese has no spaces, so its terms match anywhere."""

    def __init__(self, words: str, terms: str = "") -> None:
        self.words = frozenset(words.split())
        self.terms = tuple(terms.split())

    def __or__(self, other: KeywordSet) -> KeywordSet:
        return KeywordSet(" ".join(self.words | other.words), " ".join(self.terms + other.terms))

    def occurs_in(self, name: str) -> bool:
        words = tokenize(name)
        joined = "".join(words)
        return not self.words.isdisjoint((*words, joined)) or any(term in joined for term in self.terms)

    def matches(self, name: str) -> bool:
        joined = "".join(tokenize(name))
        return joined in self.words or joined in self.terms

    def is_suffix_of(self, name: str) -> bool:
        last = "".join(tokenize(name)[-1:])
        return last in self.words or last.endswith(self.terms)


@lru_cache(maxsize=65_536)
def remove_keywords(name: str, *keyword_sets: KeywordSet) -> tuple[str, ...]:
    """Return the tokens of `name` that are in none of `keyword_sets`."""
    rest = [word for word in tokenize(name) if not any(word in keyword_set.words for keyword_set in keyword_sets)]
    for term in sorted((term for keyword_set in keyword_sets for term in keyword_set.terms), key=len, reverse=True):
        rest = [word.replace(term, "") for word in rest]
    return tuple(filter(None, rest))


def get_stem(name: str, *keyword_sets: KeywordSet) -> str:
    """Join the tokens of `name` that are in none of `keyword_sets`."""
    return "".join(remove_keywords(name, *keyword_sets))


KEYWORD_FILE = tomllib.loads((RESOURCES_DIRECTORY / "column_keywords.toml").read_text("utf-8"))
OPPOSITES: dict[str, str] = KEYWORD_FILE["opposites"]


def load_keywords(key: str) -> KeywordSet:
    """Return the set `keywords.<key>` of the keyword file."""
    entry = KEYWORD_FILE["keywords"][key]
    keyword_set = KeywordSet(entry["words"], entry.get("terms", ""))
    if "includes" in entry:
        return load_keywords(entry["includes"]) | keyword_set
    return keyword_set


TRUTH = load_keywords("truth")
LOOSE_TRUTH = load_keywords("loose_truth")
ANNOTATOR = load_keywords("annotator")
RULE = load_keywords("rule")
RULE_MODEL = load_keywords("rule_model")
RULE_HIT = load_keywords("rule_hit")
RULE_MISS = load_keywords("rule_miss")
CONFUSION_CELL = load_keywords("confusion_cell")
REFERENCE = load_keywords("reference")
FILLER = load_keywords("filler")
TARGET = load_keywords("target")
EVENT = load_keywords("event")
DELINQUENCY = load_keywords("delinquency")
OUTCOME_WINDOW = load_keywords("outcome_window")
PREDICTION = load_keywords("prediction")
DECISION = load_keywords("decision")
APPROVAL = load_keywords("approval")
PROBABILITY = load_keywords("probability")
SCORE = load_keywords("score")
PERCENT = load_keywords("percent")
ALGORITHM = load_keywords("algorithm")
MODEL = load_keywords("model")
QUALIFIER = load_keywords("qualifier")
MODEL_NAME = load_keywords("model_name")
ATTRIBUTE = load_keywords("attribute")
BAND = load_keywords("band")
ERROR = load_keywords("error")
CORRECT = load_keywords("correct")
QUALITY = load_keywords("quality")
CONFIDENCE = load_keywords("confidence")
UNKNOWN = load_keywords("unknown")
GREY = load_keywords("grey")
ID = load_keywords("id")
WEIGHT = load_keywords("weight")
COUNT = load_keywords("count")
LOOSE_COUNT = load_keywords("loose_count")
GROUP = load_keywords("group")
PERSONAL = load_keywords("personal")
YES = load_keywords("yes")
BOOLEAN = load_keywords("boolean")
POSITIVE_COUNT = load_keywords("positive_count")
NEGATIVE_COUNT = load_keywords("negative_count")
TOTAL_COUNT = load_keywords("total_count")
COUNT_FILLER = load_keywords("count_filler")
DERIVED_STATISTIC = load_keywords("derived_statistic")
RATE = load_keywords("rate")
AVERAGE = load_keywords("average")
SAMPLE = load_keywords("sample")
FOLD = load_keywords("fold")
DATE = load_keywords("date")
SCORING_DATE = load_keywords("scoring_date")
OTHER_DATE = load_keywords("other_date")
PERSON = load_keywords("person")
GRADE = load_keywords("grade")
MARGIN = load_keywords("margin")
MARGIN_OR_CLASS = load_keywords("margin_or_class")
LAGGED = load_keywords("lagged")
LOGIT = load_keywords("logit")
RISK = load_keywords("risk")
LOWER_BOUND = load_keywords("lower_bound")
UPPER_BOUND = load_keywords("upper_bound")
BOUND_FILLER = load_keywords("bound_filler")
CREDIT_EVENT = load_keywords("credit_event")
CREDIT_MODEL = load_keywords("credit_model")
LOAN = load_keywords("loan")
DISEASE = load_keywords("disease")
PATIENT = load_keywords("patient")
ADVERSE = load_keywords("adverse")
NEGATION = load_keywords("negation")
ESTIMATE = load_keywords("estimate")
CLASS = load_keywords("class")
GENERIC_OUTCOME = load_keywords("generic_outcome")
BODY = load_keywords("body")
BENCHMARK = load_keywords("benchmark")
RUN = load_keywords("run")
ROW_FLAG = load_keywords("row_flag")
AFFIRMATIVE = load_keywords("affirmative")
PROBABILITY_TRANSFORM = load_keywords("probability_transform")
SECONDARY = load_keywords("secondary")
MATRIX_ACTUAL = load_keywords("matrix_actual")
MATRIX_PREDICTED = load_keywords("matrix_predicted")
NEGATIVE_LABEL = load_keywords("negative_label")
SCORE_BAND = load_keywords("score_band")
RESIDUAL = load_keywords("residual")
OUTPUT_QUALIFIER = load_keywords("output_qualifier")
ENTITY = load_keywords("entity")
CATEGORY_CODE = load_keywords("category_code")
CHANNEL = load_keywords("channel")


@lru_cache(maxsize=65_536)
def is_prediction(name: str) -> bool:
    # I_, U_, _INTO_ and EM_ are how SAS names the predicted class; PRE_1 and PGR_1 are SPSS's, and $L- its Modeler's.
    return PREDICTION.occurs_in(name) or bool(re.match(r"[IU]_|_INTO_|EM_CLASS|(PRE|PGR)_\d+$|\$[A-Z]+-", name))


@lru_cache(maxsize=65_536)
def is_model_output(name: str) -> bool:
    return is_prediction(name) or SCORE.occurs_in(name)


def is_score(name: str) -> bool:
    """Return True for "credit_score", but not for "predicted_score", which may be an amount or a label."""
    return SCORE.occurs_in(name) and not is_prediction(name)


def is_decision(name: str) -> bool:
    return DECISION.occurs_in(name) and "tree" not in tokenize(name) and "决策树" not in name


def is_percent(name: str) -> bool:
    return "%" in unicodedata.normalize("NFKC", name) or PERCENT.occurs_in(name)


def get_subject(name: str) -> frozenset[str]:
    """Return the predicted quantity: "price" for both "actual_price" and "xgb_price_pred"."""
    return frozenset(remove_keywords(name, TRUTH, LOOSE_TRUTH, TARGET, FILLER, PREDICTION, SCORE, MODEL))


def is_id(name: str) -> bool:
    words = tokenize(name)
    if ID.matches(name) or any(term in name for term in ID.terms):
        return True
    return bool(words) and (words[0] in ("id", "unnamed", "index") or words[-1] in ID.words)


def is_familiar(name: str) -> bool:
    """Return True if `name` looks like a column name, and not like a title or a value."""
    known = (TRUTH, LOOSE_TRUTH, TARGET, EVENT, PREDICTION, SCORE, ID)
    familiar = "是否" in name or "flag" in tokenize(name) or any(keyword_set.occurs_in(name) for keyword_set in known)
    return len(tokenize(name)) <= 3 and len(name) < 30 and familiar
