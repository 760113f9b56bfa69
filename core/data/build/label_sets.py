"""Build the binary dataset of one label from columns whose cells list labels."""

import numpy as np

from core.base.arrays import Array, BoolArray, Weights, take
from core.base.i18n import LazyString
from core.data.build.context import LoadContext
from core.data.build.exclusion_log import MISSING_PREDICTION, MISSING_TRUTH
from core.data.build.numeric_values import BinaryOutcomes, ScoreReader
from core.data.columns.label_sets import find_separator, has_explicit_empty_set, parse_label_set
from core.data.columns.labels import BLANK_CODE, to_label_key
from core.data.dataset import Dataset, Model, OutputType


def _read_membership(context: LoadContext, column: str, missing_reason: LazyString) -> Array:
    """Return 1 for the rows whose cell in `column` lists the positive label, else 0, and exclude the missing ones."""
    labels, label_key = context.columns.labels[column], to_label_key(str(context.roles.positive))
    separator, is_blank_missing = find_separator(labels.texts), has_explicit_empty_set(labels.texts)

    def encode_cell(cell: str) -> int:
        label_set = parse_label_set(cell, separator)
        if label_set is None or (is_blank_missing and not cell.strip()):
            return BLANK_CODE
        return int(label_key in label_set)

    codes = take(np.array(list(map(encode_cell, labels.texts)), np.int8), labels.codes)
    context.exclusion_log.exclude(missing_reason, codes == BLANK_CODE, column)
    return codes


def build_label_dataset(context: LoadContext, weights: Weights, population: BoolArray | None) -> Dataset:
    """Return the dataset in which a row is positive if its set of labels has `context.roles.positive`."""
    roles = context.roles
    truth, output = _read_membership(context, str(roles.truth), MISSING_TRUTH), OutputType.LABELS
    if roles.scores:
        truth, output = truth == 1, OutputType.SCORES
        reader = ScoreReader(
            context, BinaryOutcomes(truth, context.exclusion_log.is_included.copy(), weights), population
        )
        models = tuple(reader.read_model(name, is_percent=False) for name in roles.scores)
    else:
        models = tuple(Model(name, _read_membership(context, name, MISSING_PREDICTION)) for name in roles.predicted)
    classes = f"not {roles.positive}", str(roles.positive)
    return Dataset(output, truth, models, classes, positive=1, has_generated_negative_name=True)
