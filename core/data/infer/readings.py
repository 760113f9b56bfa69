"""Enumerate and score whole readings of a table: its truth, its task and its best model."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from core.base import column_keywords as keywords
from core.base import limits
from core.data.columns.association import MIN_ROWS, compute_correlation, compute_r_squared
from core.data.columns.labels import to_label_key
from core.data.columns.profile import ColumnProfile, TableProfile
from core.data.infer import identities
from core.data.infer.candidates import ModelCandidate, Relation, TruthCandidate
from core.data.infer.model_selection import ModelSelection, is_error_column, select_models
from core.data.infer.name_evidence import classify_output_name, get_subject_words, weigh_truth_name
from core.data.infer.weights import Evidence, collect_evidence, sum_weights
from core.settings.roles import Roles, TaskKind

# Pairs of columns are compared only within these shortlists, so that time is linear in the column count.
MAX_MODEL_CANDIDATES = 48
MAX_TRUTH_CANDIDATES = 12
_MAX_UNNAMED_CANDIDATES = 8  # In a wide table that names some output.
# A threshold leaves a smaller relative gap between the classes than a perfect model does.
_MAX_THRESHOLD_GAP = 0.3


@dataclass
class Reading:
    """`candidates` are sorted best first. `evidence` is about the truth column."""

    target: TruthCandidate
    is_regression: bool
    candidates: list[ModelCandidate]
    evidence: Evidence = field(default_factory=dict)

    @property
    def truth(self) -> ColumnProfile:
        return self.target.column

    @property
    def fit(self) -> Evidence:
        return self.candidates[0].fit if self.candidates else {}

    @property
    def support(self) -> float:
        """The total evidence that this column is a truth at all."""
        return sum_weights(self.evidence | self.fit | {"adjacent": 0})

    @property
    def score(self) -> float:
        """The total evidence by which readings are compared."""
        return sum_weights(self.evidence) + sum(candidate.score for candidate in self.candidates[:1])

    @cached_property
    def selection(self) -> ModelSelection:
        return select_models(self.target, self.candidates[1:], self.candidates[:1])


class ReadingSearch:
    """Builds the readings that agree with the `roles` that are already decided."""

    def __init__(self, profile: TableProfile, roles: Roles) -> None:
        self.profile, self.roles = profile, roles
        self.free_columns = []
        for column in profile.list_columns_except(roles.reserved_columns):
            profile.check_cancelled()
            if not profile.layout.is_ignored(column.name) and not _holds_confusion_cells(column):
                self.free_columns.append(column)
        outcome_names = set(profile.table.outcome_names)
        self._model_pool = [column for column in self.free_columns if column.name not in outcome_names]
        self._chosen_models = [profile[name] for name in roles.models]
        self._named_outputs = [column for column in self._model_pool if classify_output_name(profile, column)]
        self.outputs = (self._chosen_models or self._named_outputs)[:MAX_MODEL_CANDIDATES]

    @cached_property
    def model_shortlist(self) -> list[ColumnProfile]:
        """The likeliest model columns: named ones, then probabilities, then the last columns of the table."""
        if len(self._model_pool) <= MAX_MODEL_CANDIDATES:
            return self._model_pool
        named = set(self._named_outputs)

        def get_priority(column: ColumnProfile) -> tuple[bool, bool, int]:
            self.profile.check_cancelled()
            is_plain_output = column in named and not keywords.is_score(column.title)
            return column in named, is_plain_output or column.is_probability, self.profile.get_index(column)

        count = min(len(named) + _MAX_UNNAMED_CANDIDATES, MAX_MODEL_CANDIDATES) if named else MAX_MODEL_CANDIDATES
        shortlist = sorted(self._model_pool, key=get_priority)[-count:]
        return sorted(shortlist, key=self.profile.get_index)

    def _list_tasks(self, target: TruthCandidate) -> list[bool]:
        """Return the possible values of `Reading.is_regression`."""
        truth, classes, task = target.column, target.classes, self.roles.task or self.profile.layout.task
        if self.roles.positive and to_label_key(self.roles.positive) in classes and not self.roles.task:
            return [False]
        if task:
            return [task is TaskKind.REGRESSION]
        are_codes = len(classes) <= 2 and set(classes) <= {"-1", "0", "1", "2"}
        if are_codes or not truth.is_numeric:
            return [False]
        if len(classes) > (identities.MAX_FEW_CLASSES if truth.is_fractional else limits.MAX_CLASSES):
            return [True]
        return [True] if truth.is_fractional and not truth.has_repeats else [False, True]

    def list_candidates(
        self, target: TruthCandidate, is_regression: bool, columns: list[ColumnProfile]
    ) -> list[ModelCandidate]:
        """Return the candidates among `columns`, best first."""
        self.profile.check_cancelled()
        truth = target.column
        pool = columns if columns is self._chosen_models else self._model_pool
        columns = [column for column in columns if column is not truth]
        if is_regression:
            candidates = list(filter(None, map(target.build_value_candidate, columns)))
        else:
            labels = list_label_columns(target, self._named_outputs[: 2 * MAX_MODEL_CANDIDATES])
            names = [column.name for column in pool if column is not truth]
            candidates = list(target.list_class_candidates(columns, names, labels))
        subject, roles = get_subject_words(truth.name), self.roles
        configured_names = {*roles.scales, *roles.low_is_positive, *roles.high_is_positive}
        is_predicted = any(subject and subject <= get_subject_words(output.name) for output in self.outputs)
        label_models = [c for c in candidates if c.relation is Relation.LABELS and c.is_named][:3]
        for candidate in candidates:
            column, words = candidate.column, get_subject_words(candidate.column.name)
            candidate.prior |= collect_evidence(
                configured=column.name in configured_names,
                other_target=is_predicted
                and candidate.is_named
                and not subject <= words
                and (words - subject) & self._other_subject_words,
                is_error=candidate.is_named
                and candidate.relation is Relation.SCORES
                and any(is_error_column(column, truth, model) for model in label_models),
            )
        return sorted(candidates, key=lambda candidate: -round(candidate.score, 6))

    @cached_property
    def _other_subject_words(self) -> set[str]:
        """The subject words of the columns that are no outputs: "price" for "actual_price"."""
        output_names = {*self.roles.models, *(column.name for column in self._named_outputs)}
        return {word for name in self.profile.columns.keys() - output_names for word in get_subject_words(name)}

    def build_reading(self, truth: ColumnProfile, classes: Collection[str]) -> Reading:
        """Return the reading of `truth` whose task gives the best model."""
        target, columns = TruthCandidate(self.profile, truth, classes), self._chosen_models or self.model_shortlist
        tasks = self._list_tasks(target)
        readings = [Reading(target, task, self.list_candidates(target, task, columns)) for task in tasks]
        return max(readings, key=lambda reading: (bool(reading.candidates), reading.score))

    def _weigh_truth_values(self, reading: Reading) -> Evidence:
        truth, target, candidates = reading.truth, reading.target, reading.candidates
        is_binary = not reading.is_regression and len(target.known_classes) <= 2
        evidence = collect_evidence(
            usual_classes=is_binary and (truth.has_conventional_positive or truth.classes in ({"0"}, {"-1"})),
            probability_truth=truth.is_probability,
        )
        if not candidates:
            return evidence
        first, is_testable = candidates[0], len(truth.cells) >= MIN_ROWS
        gaps: list[float | None] = []
        for candidate in candidates:
            if candidate.relation is Relation.SCORES and (candidate.is_named or candidate.column.is_probability):
                gaps.append(identities.measure_separation(target.indicator, candidate.predictions))
            elif candidate.family and is_testable and np.array_equal(candidate.predictions, truth.labels):
                gaps.append(identities.measure_argmax_gap([self.profile[name] for name in candidate.column_names]))
        if is_testable and first.column.cells == truth.cells:
            gaps.append(1)
        gap = min((gap for gap in gaps if gap is not None), default=None)
        if gap is not None:
            first.fit.pop("class_skill", None)
        position = self.profile.get_index(truth)
        models = [candidate for candidate in candidates if candidate.is_named] or [first]
        # The three columns of an error identity are interchangeable, unless the model is related to the truth.
        is_related = first.is_named and ("close" in first.fit or first.fit.get("association") == 1)
        predicted_subject = {
            word for m in models if keywords.is_prediction(m.column.name) for word in get_subject_words(m.column.name)
        }
        return evidence | collect_evidence(
            separated=gap is not None,
            # A risk score follows its numeric inputs, but cannot predict values outside its own range.
            exceeds_probability="score_for_amounts" in first.prior
            and first.column.is_probability
            and not truth.is_probability,
            unexplained_output=not (first.is_named or first.column.is_probability)
            and any(c.is_named and c.column.is_probability for c in candidates),
            thresholded=gap is not None and gap < _MAX_THRESHOLD_GAP,
            explains_error=is_related and any(is_error_column(c, truth, first) for c in self.model_shortlist),
            adjacent=any(abs(self.profile.get_index(model.column) - position) == 1 for model in models),
            unpredicted_event=keywords.EVENT.matches(truth.title)
            and first.fit.get("association") == -1
            and predicted_subject - keywords.EVENT.words - keywords.GENERIC_OUTCOME.words,
        )

    def _shortlist_truths(self) -> dict[ColumnProfile, Evidence]:
        """Return the likeliest truth columns, with the evidence of their names."""
        outcome_names = self.profile.table.outcome_names
        columns = [column for column in self.free_columns if not outcome_names or column.name in outcome_names]
        evidence = {}
        for column in columns:
            self.profile.check_cancelled()
            evidence[column] = weigh_truth_name(self.profile, column, self.outputs[:MAX_TRUTH_CANDIDATES])
        columns = [column for column in columns if sum_weights(evidence[column]) > 1 or not column.is_blank]
        if len(columns) > MAX_TRUTH_CANDIDATES:
            anchors = (self.outputs or [column for column in self.model_shortlist if column.is_probability])[-3:]
            priorities = {column: sum_weights(evidence[column]) for column in columns}
            for column in columns:
                self.profile.check_cancelled()
                if priorities[column] >= 0:
                    priorities[column] += max((_estimate_fit(column, anchor) for anchor in anchors), default=0)
            best = set(sorted(columns, key=priorities.__getitem__)[-MAX_TRUTH_CANDIDATES:])
            columns = [column for column in columns if column in best]
        return {column: evidence[column] for column in columns}

    def list_readings(self) -> Iterator[Reading]:
        """Yield one reading for each likely truth. A code and its name are one truth, with the stronger name."""
        groups: list[list[Reading]] = []
        for column, name_evidence in self._shortlist_truths().items():
            reading = self.build_reading(column, column.classes)
            if "distinctive_labels" in reading.fit:
                name_evidence.pop("personal_name", None)
            # A count that a named model predicts closely is no row weight.
            if "close" in reading.fit and reading.candidates[0].is_named and keywords.COUNT.matches(column.name):
                name_evidence.pop("bookkeeping", None)
            reading.evidence = name_evidence | self._weigh_truth_values(reading)
            group = next((group for group in groups if _are_same_truth(group[0], reading)), None)
            if group is None:
                groups.append([reading])
            else:
                group.append(reading)
        for group in groups:
            best = max(group, key=lambda reading: ("shared_labels" in reading.fit, reading.score))
            best.evidence = max((reading.evidence for reading in group), key=sum_weights)
            yield best


def list_label_columns(target: TruthCandidate, outputs: list[ColumnProfile]) -> list[ColumnProfile]:
    """Return those of `outputs` that hold labels of `target`."""
    columns = (column for column in outputs if column is not target.column and not column.is_fractional)
    return [column for column in columns if identities.holds_labels(column, target.classes)]


def _holds_confusion_cells(column: ColumnProfile) -> bool:
    """Return True if `column` marks each row as TP, FP, FN or TN."""
    return (
        not column.is_numeric and len(column.classes) > 1 and all(map(keywords.CONFUSION_CELL.matches, column.classes))
    )


def _are_same_truth(first: Reading, second: Reading) -> bool:
    has_output_name = "output_name" in first.evidence or "output_name" in second.evidence
    return not has_output_name and identities.is_recoding(first.truth, second.truth)


def _estimate_fit(column: ColumnProfile, model: ColumnProfile) -> float:
    """Return a cheap estimate, from 0 to 4, of how well `model` predicts `column`."""
    if not column.is_fractional and len(column.classes) == 2 and model.is_numeric:
        return 1 + 3 * abs(compute_correlation(column.class_codes.astype(float), model.values))
    if column.is_numeric and model.is_numeric:
        return 4 * float(max(compute_r_squared(column.values, model.values), 0) ** 0.5)
    if column.is_numeric:
        return 0
    return 1 + 3 * float(np.mean(column.labels == model.labels)) if not column.is_varied else 0
