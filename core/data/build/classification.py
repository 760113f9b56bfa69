"""Build the truth and the models of a classification task."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial

import numpy as np

from core.base import limits
from core.base.arrays import Array, BoolArray, FloatArray, Weights, count_codes, is_any_of
from core.base.column_keywords import tokenize
from core.base.concurrency import map_blocks
from core.base.i18n import LazyString
from core.base.messages import InputError, Notice, SuggestedAction, format_name_list
from core.base.options import format_option
from core.data.build.context import LoadContext
from core.data.build.decision_columns import apply_decision_columns
from core.data.build.exclusion_log import MISSING_PREDICTION, MISSING_TRUTH
from core.data.build.numeric_values import BinaryOutcomes, ScoreReader, read_actual_values, read_score_values
from core.data.build.summary_rows import compute_predicted_row_mask
from core.data.columns.column_buffers import LabelColumn, TooManyLabelsError
from core.data.columns.labels import BLANK_CODE, UNUSED_CODE, EncodedClasses, encode_classes
from core.data.columns.outcome_rules import blank_excluded_labels
from core.data.columns.values import is_higher_in_negatives
from core.data.dataset import Dataset, Model, OutputType
from core.data.infer.models import Plan
from core.data.infer.outcomes import build_too_many_classes_error, complete_class_pair, get_class_index, guess_positive
from core.settings.roles import ScoreScale, TaskKind

_EXCLUDED_OUTCOME_REASON = LazyString("outcome left out")


def _read_truth_labels(context: LoadContext, plan: Plan) -> LabelColumn:
    """Return the truth as labels, blank in the rows whose outcome is excluded, and log those rows."""
    truth, excluded_values = str(plan.roles.truth), plan.roles.leave_out
    if plan.number_rule:
        values = read_actual_values(context, truth)
        context.exclusion_log.exclude(
            _EXCLUDED_OUTCOME_REASON, plan.number_rule.compute_indeterminate_mask(values), truth
        )
        return plan.number_rule.to_labels(values)
    if not excluded_values:
        return context.columns.labels[truth]
    labels, is_excluded = blank_excluded_labels(context.columns.labels[truth], excluded_values)
    context.exclusion_log.exclude(_EXCLUDED_OUTCOME_REASON, is_excluded, truth)
    if context.requested_roles.leave_out is None:
        context.add_inference(
            LazyString("{values} in “{column}” is no outcome", column=truth, values=", ".join(excluded_values)),
            LazyString(
                "It is a customary mark for an unknown outcome, and no model predicts it. Its {n} rows are left out.",
                n=f"{np.count_nonzero(is_excluded):,}",
            ),
            SuggestedAction(
                LazyString("Make it a class"), "--no-leave-out", {"leave_out": (), "task": None, "positive": None}
            ),
        )
    return labels


def _find_present_classes(codes: Array, class_count: int) -> set[int]:
    """Return the indices of the classes that occur in `codes`."""
    shift = -UNUSED_CODE  # `tally` does not accept negative codes.
    return set(np.flatnonzero(count_codes(codes + shift, class_count + shift)[shift:]).tolist())


def _require_same_labels(classes: EncodedClasses, predicted_columns: list[str]) -> None:
    """Raise InputError if, with over two classes, a predicted column shares no class with the truth."""
    if len(classes.keys) <= 2:
        return
    actual, *predictions = (_find_present_classes(codes, len(classes.keys)) for codes in classes.codes)
    for name, predicted in zip(predicted_columns, predictions, strict=True):
        if actual and predicted and actual.isdisjoint(predicted):
            text = LazyString(
                "Column “{column}” holds {predicted}, but the truth holds {actual}. They must use the same labels.",
                column=name,
                predicted=format_name_list((classes.names[index] for index in sorted(predicted)), 4),
                actual=format_name_list((classes.names[index] for index in sorted(actual)), 4),
            )
            raise InputError(text, "scores")


def _encode_truth_and_predictions(context: LoadContext, plan: Plan, predicted_columns: list[str]) -> EncodedClasses:
    """Encode the truth and `predicted_columns` as shared classes, and exclude the rows that have no class."""
    exclusion_log, truth = context.exclusion_log, str(plan.roles.truth)
    labels = [_read_truth_labels(context, plan), *(context.columns.labels[name] for name in predicted_columns)]
    row_mask, has_scores = (
        compute_predicted_row_mask(context.columns, plan) & exclusion_log.is_included,
        plan.output is OutputType.SCORES,
    )
    known_keys = {key for columns_by_class in plan.class_families.values() for key in columns_by_class}
    if plan.number_rule:
        known_keys.update(plan.number_rule.class_names)
    classes = encode_classes(labels, row_mask, has_scores, known_keys, context.columns.matrix_class_order)
    if len(classes.keys) < 2:
        classes = encode_classes(labels, row_mask, has_scores, complete_class_pair(classes.keys, plan.roles.positive))
    if len(classes.keys) > limits.MAX_CLASSES:
        label_counts = {
            name: len(column.texts) for name, column in zip([truth, *predicted_columns], labels, strict=True)
        }
        largest_column = max(label_counts, key=label_counts.__getitem__)
        raise TooManyLabelsError(
            largest_column, len(classes.keys), setting="truth" if largest_column == truth else "scores"
        )
    exclusion_log.exclude_invalid_classes(truth, classes.codes[0], MISSING_TRUTH, LazyString("truth is neither class"))
    for name, codes in zip(predicted_columns, classes.codes[1:], strict=True):
        exclusion_log.exclude_invalid_classes(
            name, codes, MISSING_PREDICTION, LazyString("prediction is neither class")
        )
    _require_same_labels(classes, predicted_columns)
    return classes


def _compute_argmax_classes(probabilities: tuple[FloatArray, ...], dtype: np.dtype[np.integer]) -> Array:
    """Return each row's most probable class index, or `BLANK_CODE` if any of its probabilities is NaN."""
    class_indices = np.zeros(len(probabilities[0]), dtype)

    def fill_block(row_slice: slice) -> None:
        block = np.array([column[row_slice] for column in probabilities])
        class_indices[row_slice] = np.where(np.isnan(block.sum(axis=0)), BLANK_CODE, block.argmax(axis=0))

    map_blocks(fill_block, len(class_indices))
    return class_indices


class ClassificationBuilder:
    """Encode the labels as classes, and build a multiclass dataset or a binary one for a positive class."""

    def __init__(self, context: LoadContext, plan: Plan, weights: Weights, population: BoolArray | None) -> None:
        self._context, self._plan, self._weights, self._population = context, plan, weights, population
        predicted_columns = [*plan.roles.predicted, *plan.confidence_in.values()]
        self.classes = _encode_truth_and_predictions(context, plan, predicted_columns)
        self._truth = self.classes.codes[0]
        self._predicted = dict(zip(predicted_columns, self.classes.codes[1:], strict=True))

    def build_dataset(self) -> Dataset:
        """Return the dataset, and record the resolved task and positive class in the context."""
        roles, class_names = self._plan.roles, tuple(self.classes.names)
        is_multiclass = len(class_names) > 2 or roles.task is TaskKind.MULTICLASS
        if is_multiclass and roles.positive is None:
            if roles.task is TaskKind.BINARY:
                raise build_too_many_classes_error(class_names)
            self._context.update_roles(task=TaskKind.MULTICLASS)
            return Dataset(OutputType.LABELS, self._truth, self._build_multiclass_models(), class_names)
        positive_indices = (
            [self._infer_positive_index()] if roles.positive is None else self._resolve_positive_indices()
        )
        self._context.update_roles(
            task=TaskKind.MULTICLASS if is_multiclass else TaskKind.BINARY, positive=class_names[positive_indices[0]]
        )
        binary_class_names, positive_index = class_names, positive_indices[0]
        if len(class_names) != 2:
            binary_class_names, positive_index = self._build_one_vs_rest_names(positive_indices), 1
        has_unnamed_rest = self._is_generated_name(binary_class_names[1 - positive_index])
        create_binary_dataset = partial(
            Dataset, classes=binary_class_names, positive=positive_index, has_generated_negative_name=has_unnamed_rest
        )
        if roles.scores:
            is_positive = is_any_of(self._truth, positive_indices)
            return create_binary_dataset(
                OutputType.SCORES, is_positive, self._build_score_models(is_positive, positive_indices)
            )

        def binarize_codes(codes: Array) -> Array:
            if len(class_names) == 2:
                return codes
            return np.where(codes < 0, BLANK_CODE, is_any_of(codes, positive_indices)).astype(np.int8)

        models = tuple(Model(name, binarize_codes(self._predicted[name])) for name in roles.predicted)
        return create_binary_dataset(OutputType.LABELS, binarize_codes(self._truth), models)

    def _is_generated_name(self, name: str) -> bool:
        """Return True if `name` is a generated "not …" class name that no cell of the file holds."""
        if not name.startswith("not "):
            return False
        class_names = self.classes.names
        return name not in class_names or not any(
            (codes == class_names.index(name)).any() for codes in self.classes.codes
        )

    def _build_one_vs_rest_names(self, positive_indices: list[int]) -> tuple[str, str]:
        """Return the negative and the positive class name, adding a notice if several classes are negative."""
        positive_name = ", ".join(self.classes.names[index] for index in positive_indices)
        negative_names = [other for index, other in enumerate(self.classes.names) if index not in positive_indices]
        if len(negative_names) == 1:
            return negative_names[0], positive_name
        text = LazyString(
            "“{name}” is evaluated against all other classes: {others}.",
            name=positive_name,
            others=format_name_list(negative_names, 6),
        )
        self._context.notices.append(Notice(text))
        return f"not {positive_name}", positive_name

    def _compute_class_weight_sums(self) -> FloatArray:
        is_labeled = self._context.exclusion_log.is_included & (self._truth >= 0)
        return np.bincount(
            self._truth[is_labeled], self._weights[is_labeled].row_weights, len(self.classes.keys)
        ).astype(float)

    def _resolve_positive_indices(self) -> list[int]:
        """Return the indices of the classes that the roles name as positive. Raise InputError if all are."""
        rule, roles = self._plan.number_rule, self._plan.roles
        positive_name = str(rule.positive if rule else roles.positive)
        # An additional positive class may be absent from new data.
        additional_names = [name for name in roles.also_positive if name in self.classes.names or not roles.settled]
        positive_indices = list(
            dict.fromkeys(get_class_index(self.classes, name) for name in (positive_name, *additional_names))
        )
        if len(positive_indices) == len(self.classes.keys):
            raise InputError(LazyString("At least one value of the truth must be negative."), "outcomes")
        return positive_indices

    def _infer_positive_index(self) -> int:
        """Return the index of the positive class, inferred from the class names.

        An uncertain guess is reversed if every score is clearly higher in the other class.
        """
        context, plan, roles = self._context, self._plan, self._plan.roles
        value_labels = context.profile[str(roles.truth)].value_labels
        guess = guess_positive(self.classes.keys, roles.scores, value_labels, self._compute_class_weight_sums)
        if guess.firm or not roles.scores or plan.class_pairs or plan.confidence_in or roles.low_is_positive:
            return guess.index
        is_positive = self._truth == guess.index
        for name in roles.scores:
            values, title = context.columns.numbers[name].values, context.profile[name].title
            if not is_higher_in_negatives(is_positive, values, title, context.exclusion_log.is_included, self._weights):
                return guess.index
        guessed_name, other_name = self.classes.names[guess.index], self.classes.names[1 - guess.index]
        context.add_inference(
            LazyString("“{name}” is positive", name=other_name),
            LazyString("“{column}” is clearly higher in that class.", column=roles.scores[0]),
            SuggestedAction(
                LazyString("“{name}” is positive", name=guessed_name),
                format_option("--positive", guessed_name),
                {"positive": guessed_name},
            ),
        )
        return 1 - guess.index

    def _get_probability_column(self, columns_by_class: dict[str, str], class_index: int) -> str:
        if self.classes.keys[class_index] not in columns_by_class:
            text = LazyString(
                "No probability column is named after the class “{name}”.", name=self.classes.names[class_index]
            )
            raise InputError(text, "scores")
        return columns_by_class[self.classes.keys[class_index]]

    def _build_score_models(self, is_positive: BoolArray, positive_indices: list[int]) -> tuple[Model, ...]:
        """Return one model per score of the positive class, then any decision column that is its own model.

        Probabilities of several positive classes are summed, and a pair of logits becomes their difference.
        """
        context, plan, positive_key = self._context, self._plan, self.classes.keys[positive_indices[0]]
        outcomes = BinaryOutcomes(is_positive, context.exclusion_log.is_included.copy(), self._weights)
        reader = ScoreReader(context, outcomes, self._population)

        def read_model(name: str) -> Model:
            return reader.read_model(name, name in plan.in_percent)

        if plan.class_families:
            model_groups = [
                [read_model(self._get_probability_column(columns_by_class, index)) for index in positive_indices]
                for columns_by_class in plan.class_families.values()
            ]
            return tuple(_sum_class_probabilities(class_models) for class_models in model_groups)
        negative_columns = {name for pair in plan.class_pairs for label, name in pair.items() if label != positive_key}
        context.update_roles(scores=tuple(name for name in plan.roles.scores if name not in negative_columns))
        models_by_name = {
            name: self._convert_confidence(read_model(name), positive_indices[0]) for name in context.roles.scores
        }
        for pair in plan.logit_pairs:
            (negative_model,) = (models_by_name.pop(name) for label, name in pair.items() if label != positive_key)
            models_by_name[pair[positive_key]] = replace(
                models_by_name[pair[positive_key]],
                values=models_by_name[pair[positive_key]].values - negative_model.values,
            )
        return apply_decision_columns(
            context, plan.decisions, list(models_by_name.values()), self.classes, positive_indices
        )

    def _convert_confidence(self, model: Model, positive_index: int) -> Model:
        """Convert a confidence in the predicted label to the positive-class probability. Other models pass through."""
        label_column = self._plan.confidence_in.get(model.name)
        if label_column is None:
            return model
        if not self._context.roles.settled:
            self._context.add_inference(
                LazyString("“{column}” is the confidence in “{label}”", column=model.name, label=label_column),
                LazyString("It is never below a half, so it was turned into the probability of the positive class."),
                SuggestedAction(
                    LazyString("Use only the labels"),
                    format_option("--predicted", label_column),
                    {"scores": (), "predicted": (label_column,)},
                ),
            )
        # Rounding removes the floating-point error of the subtraction, so that 1 - 0.7 ties with a literal 0.3.
        values = np.where(self._predicted[label_column] == positive_index, model.values, np.round(1 - model.values, 15))
        values[self._predicted[label_column] < 0] = np.nan
        return replace(model, values=values)

    def _read_probabilities(self, name: str) -> FloatArray:
        """Return the values of the class-probability column `name`, divided by 100 if it is in percent."""
        context = self._context
        values = read_score_values(context, name)
        if name in self._plan.in_percent and not context.roles.settled:
            context.update_roles(scales={name: ScoreScale.PERCENT} | context.roles.scales)
        return values / 100 if context.roles.scales.get(name) is ScoreScale.PERCENT else values

    def _build_multiclass_models(self) -> tuple[Model, ...]:
        """Return the multiclass models, pairing each probability set with the similarly named label column.

        A single set pairs with the first label column. An unpaired set predicts its most probable class.
        """
        probability_sets = self._plan.class_families
        models = {name: Model(name, self._predicted[name]) for name in self._plan.roles.predicted}
        for name, columns_by_class in probability_sets.items():
            columns = [self._get_probability_column(columns_by_class, index) for index in range(len(self.classes.keys))]
            probabilities = tuple(map(self._read_probabilities, columns))
            unpaired_columns = [label_column for label_column, model in models.items() if not model.probabilities]
            label_column = _find_label_column(name, probability_sets, unpaired_columns)
            if label_column is None:
                models[name] = Model(
                    name, _compute_argmax_classes(probabilities, self._truth.dtype), probabilities=probabilities
                )
            else:
                model_name = label_column if len(probability_sets) == 1 else name
                models[label_column] = replace(models[label_column], name=model_name, probabilities=probabilities)
        return tuple(models.values())


def _find_label_column(set_name: str, set_names: Collection[str], label_columns: list[str]) -> str | None:
    """Return the one of `label_columns` that names the same model as `set_name`, one of the probability `set_names`."""
    if len(set_names) == 1:
        return next(iter(label_columns), None)
    token_sets = {name: set(tokenize(name)) for name in set_names}
    model_tokens = set.union(*token_sets.values()) - set.intersection(*token_sets.values())
    own_tokens = token_sets.pop(set_name) & model_tokens
    unique_tokens = own_tokens.difference(*token_sets.values())
    for label_column in label_columns:
        tokens = set(tokenize(label_column))
        # Beside "ensemble tta", "ensemble" has no unique token, and only its whole set of tokens identifies it.
        if (own_tokens and own_tokens == tokens & model_tokens) or (unique_tokens and unique_tokens <= tokens):
            return label_column
    return None


def _sum_class_probabilities(class_models: list[Model]) -> Model:
    """Return a model whose score is the probability of any of the classes in `class_models`."""
    if len(class_models) == 1:
        return class_models[0]
    values = np.sum([model.values for model in class_models], axis=0)
    name = " + ".join(model.name for model in class_models)
    return replace(class_models[0], name=name, values=values.clip(0, 1) if class_models[0].is_probability else values)
