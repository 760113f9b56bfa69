"""Candidate models of one truth column, each with the evidence of its name and of its values."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property

import numpy as np

from core.base import column_keywords as keywords
from core.base.arrays import Array, FloatArray
from core.data.columns.association import MIN_ROWS, compute_correlation, compute_r_squared, compute_ranks, drop_missing
from core.data.columns.labels import convert_boolean_to_digit, sort_label_keys
from core.data.columns.prediction_intervals import parse_bound
from core.data.columns.profile import ColumnProfile, TableProfile
from core.data.infer import class_columns, identities
from core.data.infer.class_columns import Family
from core.data.infer.identities import MIN_CLASS_ROWS
from core.data.infer.name_evidence import MODEL_NAME_KEYS, weigh_model_name
from core.data.infer.outcomes import is_unknown_outcome
from core.data.infer.weights import Evidence, collect_evidence, sum_weights


class Relation(Enum):
    """How a model's values relate to the truth."""

    LABELS = auto()
    SCORES = auto()
    VALUES = auto()


@dataclass(eq=False)
class ModelCandidate:
    """One column, or a `family` with a column for each class, as a model.

    `fit` is evidence for the truth as well as for the model; `prior` is evidence for the model alone.
    `predictions` holds one label, score or value for each sampled row.
    """

    column: ColumnProfile
    relation: Relation
    predictions: Array
    fit: Evidence
    prior: Evidence
    family: Family = field(default_factory=dict)

    @property
    def score(self) -> float:
        return sum_weights(self.fit | self.prior)

    @property
    def skill(self) -> float:
        return self.fit.get("class_skill", self.fit.get("value_skill", 0))

    @property
    def is_unrelated(self) -> bool:
        """Whether there are enough rows to show that the values hardly follow the truth."""
        return self.fit.get("association", 0) < 0 or "uncorrelated" in self.fit

    @property
    def column_names(self) -> list[str]:
        return list(self.family.values()) or [self.column.name]

    @property
    def is_named(self) -> bool:
        return "configured" in self.prior or not MODEL_NAME_KEYS.isdisjoint(self.prior)


def _scale_association(z_score: float) -> float:
    """Map `z_score` linearly to -1 at 1.5 or less, and to 1 at 3 or more."""
    return float(np.clip((z_score - 2.25) / 0.75, -1, 1))


def _scale_skill(skill: float, row_count: int) -> float:
    """Return the square root of `skill`, shrunk towards 0 below MIN_ROWS rows."""
    return float(max(skill, 0) ** 0.5 * min(1, row_count / MIN_ROWS))


@dataclass
class TruthCandidate:
    """A truth column with its known `classes`, which may include some that the sample lacks."""

    profile: TableProfile
    column: ColumnProfile
    classes: Collection[str]

    @cached_property
    def known_classes(self) -> list[str]:
        """The classes without labels for an unknown outcome. Of two, a usual positive class is last."""
        known = [key for key in self.classes if not is_unknown_outcome(key)]
        # An id column has thousands of classes, none of which is a word.
        known = [key for key in known if key.isdigit() or not keywords.GREY.matches(key)]
        return sorted(sort_label_keys(known if len(known) > 1 else self.classes), key=keywords.OPPOSITES.__contains__)

    @cached_property
    def indicator(self) -> FloatArray:
        """1 for the last of two known classes, 0 for the first, and otherwise NaN."""
        indicator = np.full(len(self.column.cells), np.nan)
        if len(self.known_classes) == 2:
            for index, key in enumerate(self.known_classes):
                indicator[self.column.labels == convert_boolean_to_digit(key)] = index
        return indicator

    @cached_property
    def has_distinctive_labels(self) -> bool:
        """Whether the classes are words, unlike the yes and no that any input may hold."""
        return not self.column.is_numeric and not all(map(keywords.BOOLEAN.matches, self.classes))

    def _fit_labels(self, labels: Array) -> Evidence:
        row_mask = self.column.has_class & (labels != "")
        actual, predicted = self.column.labels[row_mask], labels[row_mask]
        fit = collect_evidence(shared_labels=True, distinctive_labels=self.has_distinctive_labels)
        codes = {key: index for index, key in enumerate({*actual, *predicted})}
        counts = [np.bincount([codes[key] for key in side], minlength=1 + len(codes)) for side in (actual, predicted)]
        if len(actual) < 2 or max(map(np.max, counts)) == len(actual):
            return fit
        chance = counts[0] @ counts[1] / len(actual) ** 2
        kappa = (np.mean(actual == predicted) - chance) / (1 - chance)
        if len(actual) >= MIN_ROWS:
            fit["association"] = _scale_association(kappa * (len(actual) * max(1, 1 / max(chance, 0.01) - 1)) ** 0.5)
        return fit | {"class_skill": _scale_skill(kappa, len(actual))}

    def _fit_scores(self, scores: FloatArray, is_probability: bool) -> tuple[Evidence, Evidence]:
        """Return the fit and the prior."""
        prior = collect_evidence(probability=is_probability)
        if len(self.known_classes) > 2:
            return {"too_many_classes": min(len(self.known_classes) - 2, 2)}, prior
        indicator, scores = drop_missing(self.indicator, scores)
        correlation = compute_correlation(indicator, compute_ranks(scores))
        brier_skill = 0.0
        if is_probability:
            brier_skill = compute_r_squared(indicator if correlation > 0 else 1 - indicator, scores)
        is_testable = len(scores) >= MIN_ROWS and MIN_CLASS_ROWS <= indicator.sum() <= len(scores) - MIN_CLASS_ROWS
        fit = collect_evidence(
            association=is_testable and _scale_association(abs(correlation) * len(scores) ** 0.5),
            calibrated=is_testable and brier_skill > 0,
            class_skill=_scale_skill(max(brier_skill, correlation**2 / 4), len(scores)),
        )
        return fit, prior | collect_evidence(aligned=correlation > 0, few_rows=not is_testable)

    def _weigh_column(self, column: ColumnProfile) -> Evidence:
        prior = weigh_model_name(self.profile, column, self.column)
        # A model may be perfect on a small test set.
        is_bare_algorithm = "algorithm_name" in prior and not keywords.is_familiar(column.title)
        may_be_perfect = keywords.is_prediction(column.title) or is_bare_algorithm
        is_copy = not may_be_perfect and len(column.cells) >= MIN_ROWS and identities.is_recoding(self.column, column)
        return prior | collect_evidence(blank=column.is_blank, constant=column.is_constant, copies_truth=is_copy)

    def _are_amounts(self, column: ColumnProfile) -> bool:
        truth = self.column
        if not truth.is_numeric or not column.is_numeric or keywords.CLASS.occurs_in(truth.title):
            return False
        if truth.is_formatted_amount:
            return True
        if not identities.are_whole_amounts(truth, column):
            return False
        # A flag for exact matches shows that the numbers are codes, even if a wrong code is usually a near one.
        flags = (other for other in self.profile.columns.values() if other.has_keyword(keywords.CORRECT))
        return not any(identities.is_match_flag_of(flag, truth, column) for flag in flags)

    def build_value_candidate(self, column: ColumnProfile) -> ModelCandidate | None:
        """Return `column` as a prediction of amounts, or None if it holds text."""
        if not column.is_numeric and not column.is_blank:
            return None
        truth, is_score = self.column, keywords.is_score(column.title)
        r_squared = compute_r_squared(truth.values, column.values)
        is_on_scale = identities.has_same_scale(truth.values, column.values)
        z_score = compute_correlation(truth.values, column.values) * len(truth.numbers) ** 0.5
        fit = collect_evidence(
            uncorrelated=is_on_scale and len(truth.numbers) >= MIN_ROWS and z_score < 2,
            same_scale=is_on_scale,
            other_scale=not is_on_scale and not truth.is_blank,
            close=r_squared > 0,
            value_skill=_scale_skill(r_squared, len(truth.numbers)),
        )
        suits_classes = False
        if not truth.is_fractional or set(self.classes) == {"0", "0.5", "1"}:
            are_labels = identities.holds_labels(column, self.classes) and not self._are_amounts(column)
            are_scores = (column.is_probability and len(self.classes) <= 5) or (is_score and len(self.classes) <= 3)
            is_plain_amount = column.is_continuous and keywords.is_prediction(column.title)
            suits_classes = are_labels or are_scores or (len(self.classes) <= 2 and not is_plain_amount)
        prior = collect_evidence(
            bound_name=parse_bound(column.name),
            score_for_amounts=is_score,
            other_task=suits_classes,
            coarse=(truth.is_fractional or len(self.classes) > identities.MAX_FEW_CLASSES)
            and not column.is_fractional
            and len(column.classes) <= identities.MAX_FEW_CLASSES
            and r_squared <= 0
            and not keywords.is_model_output(column.title),
        )
        return ModelCandidate(column, Relation.VALUES, column.values, fit, self._weigh_column(column) | prior)

    def build_class_candidate(
        self, column: ColumnProfile, label_columns: Sequence[ColumnProfile]
    ) -> ModelCandidate | None:
        """Return `column` as predicted labels or as a score. A confidence may refer to one of `label_columns`."""
        prior = self._weigh_column(column)
        is_score = column.is_numeric and keywords.is_score(column.title)
        if identities.holds_labels(column, self.classes) and not (is_score and len(column.classes) > 2):
            prior.pop("constant", None)
            if self.has_distinctive_labels and column.is_attribute:
                prior.pop("descriptor_name", None)
            if MODEL_NAME_KEYS.isdisjoint(prior) and len(column.classes) <= len(self.column.classes) / 2:
                return None
            are_amounts = self.column.is_varied and self.column.is_fractional
            prior |= collect_evidence(other_task=are_amounts or self._are_amounts(column))
            return ModelCandidate(column, Relation.LABELS, column.labels, self._fit_labels(column.labels), prior)
        are_codes = column.is_count_like and not self.column.is_numeric and 2 < len(column.classes) <= len(self.classes)
        if (are_codes and not is_score) or not (column.is_numeric or column.is_blank):
            if "prediction_name" not in prior:
                return None
            return ModelCandidate(column, Relation.LABELS, column.labels, {"other_labels": 1}, prior)
        scores = column.values
        # A confidence inherits the skill of its label, so an input above 0.5 must not be read as one.
        is_output = not MODEL_NAME_KEYS.isdisjoint(prior) or keywords.CONFIDENCE.occurs_in(column.title)
        label_name = is_output and class_columns.find_confidence_label(column, label_columns, self.classes)
        if label_name:
            scores = scores / (1 if column.is_probability else 100)
            is_last_class = self.profile[label_name].labels == convert_boolean_to_digit(self.known_classes[-1])
            scores = np.where(is_last_class, scores, 1 - scores)
            # Where the file also has the probability itself, that is the model.
            prior["confidence"] = 0.05
        elif class_columns.is_ambiguous_confidence(column, label_columns):
            prior["confidence"] = 1
        fit, value_prior = self._fit_scores(scores, column.is_probability or bool(label_name))
        return ModelCandidate(column, Relation.SCORES, scores, fit, prior | value_prior)

    def _build_family_candidate(self, family: Family) -> ModelCandidate:
        columns = {key: self.profile[name] for key, name in family.items()}
        prior: Evidence = {"family": 1, "prediction_name": 1}
        if len(family) > 2 or list(family.keys() - self.known_classes):
            matrix = np.array([column.values for column in columns.values()])
            labels = np.array([convert_boolean_to_digit(key) for key in family], object)[
                np.nan_to_num(matrix, nan=-np.inf).argmax(0)
            ]
            fit = self._fit_labels(labels)
            return ModelCandidate(next(iter(columns.values())), Relation.LABELS, labels, fit, prior, family)
        negative, positive = (columns[key] for key in self.known_classes)
        scores, is_probability = positive.values, positive.is_probability
        if not class_columns.are_shares([negative, positive]):
            scores, is_probability = (1 + np.tanh((positive.values - negative.values) / 2)) / 2, True
        fit, value_prior = self._fit_scores(scores, is_probability)
        is_named_after_classes = self.has_distinctive_labels and class_columns.find_families(family.values(), family)
        fit |= collect_evidence(distinctive_labels=is_named_after_classes)
        return ModelCandidate(positive, Relation.SCORES, scores, fit, prior | value_prior, family)

    def list_class_candidates(
        self, columns: Sequence[ColumnProfile], free_names: Sequence[str], label_columns: Sequence[ColumnProfile]
    ) -> Iterator[ModelCandidate]:
        """Yield the families among `free_names`, and then each of `columns` that belongs to none."""
        families = class_columns.find_probability_families(self.profile, free_names, self.classes)
        if not families and len(self.known_classes) < len(self.classes):
            families = class_columns.find_probability_families(self.profile, free_names, self.known_classes)
        families += class_columns.find_logit_pairs(self.profile, free_names, self.known_classes)
        shares = [] if families else class_columns.find_shares(columns)
        for label_column in (*label_columns, self.column):
            families = families or class_columns.match_family_by_values(shares, label_column, self.classes)
        yield from map(self._build_family_candidate, families)
        family_names = {name for family in families for name in family.values()}
        for column in columns:
            if column.name not in family_names and (candidate := self.build_class_candidate(column, label_columns)):
                candidate.prior |= collect_evidence(class_probability=len(shares) > 2 and column in shares)
                yield candidate
