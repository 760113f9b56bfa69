"""Read numeric columns without their special values, and resolve each score's scale and direction."""

from dataclasses import dataclass

import numpy as np

from core.base.arrays import Array, BoolArray, FloatArray, Weights, find_true_indices, sum_weights
from core.base.concurrency import map_blocks
from core.base.formatting import NumberFormat, format_exact, format_number
from core.base.i18n import LazyString
from core.base.messages import InputError, Notice, SuggestedAction
from core.base.options import format_option
from core.base.sorting import compute_min_max
from core.data.build.context import LoadContext
from core.data.build.exclusion_log import MISSING_PREDICTION, MISSING_TRUTH
from core.data.columns.store import MAX_EXAMPLES
from core.data.columns.values import (
    compute_reversed_auc,
    detect_special_values,
    find_out_of_range_rows,
    is_in_percent,
    is_mostly_in_range,
    is_named_probability,
    is_predicted,
    is_within_range,
)
from core.data.dataset import Model
from core.settings.roles import ScoreScale


@dataclass(frozen=True)
class BinaryOutcomes:
    """Masks of the positive rows and of the rows with an outcome, with the row weights."""

    is_positive: BoolArray
    is_labeled: BoolArray
    weights: Weights

    def compute_overall_rate(self) -> float | None:
        return self.compute_event_rate(find_true_indices(self.is_labeled))

    def compute_event_rate(self, row_indices: Array) -> float | None:
        """Return the weighted event rate of `row_indices`, or None if none of them has an outcome."""
        labeled_indices = row_indices[self.is_labeled[row_indices]]
        event_indices = labeled_indices[self.is_positive[labeled_indices]]
        if not len(labeled_indices):
            return None
        return sum_weights(self.weights[event_indices].row_weights, len(event_indices)) / sum_weights(
            self.weights[labeled_indices].row_weights, len(labeled_indices)
        )


def _resolve_special_values(
    context: LoadContext, name: str, paired_values: FloatArray | None = None
) -> tuple[float, ...]:
    """Return the missing-value codes of column `name`, from the roles or else by detection.

    In a regression, `paired_values` is the other of truth and prediction. With saved roles, a newly detected code only
    adds a notice.
    """
    if name in context.roles.special:
        return context.roles.special[name]
    values, requested_special = context.columns.numbers[name].values, context.requested_roles.special
    codes = detect_special_values(values, are_scores=name in context.roles.scores)
    if paired_values is not None:
        codes = tuple(code for code in codes if not is_predicted(code, values, paired_values))
    if not codes:
        return ()
    formatted_codes = ", ".join(map(format_exact, codes))
    if context.roles.settled:
        text = LazyString(
            "In “{column}”, {values} looks like a code for no value, and is used as a number.",
            column=name,
            values=formatted_codes,
        )
        options = " ".join(format_option("--special", f"{name}={format_exact(code)}") for code in codes)
        context.notices.append(
            Notice(
                text,
                SuggestedAction(LazyString("Leave it out"), options, {"special": requested_special | {name: codes}}),
            )
        )
        return ()
    context.update_roles(special=context.roles.special | {name: codes})
    context.add_inference(
        LazyString("{values} in “{column}” is no value", column=name, values=formatted_codes),
        LazyString(
            "It is a customary code, and lies apart from the other values. Its {n} rows are counted apart.",
            n=f"{np.count_nonzero(np.isin(values, codes)):,}",
        ),
        SuggestedAction(
            LazyString("Use it as a number"),
            format_option("--special", f"{name}=none"),
            {"special": requested_special | {name: ()}},
        ),
    )
    return codes


def _replace_with_nan(values: FloatArray, code: float) -> tuple[FloatArray, Array]:
    """Return a copy of `values` with NaN for `code`, and the indices that were replaced."""
    result = np.empty_like(values)

    def replace_block(row_slice: slice) -> Array:
        result[row_slice] = values[row_slice]
        matched_indices: Array = np.flatnonzero(result[row_slice] == code) + row_slice.start
        result[matched_indices] = np.nan
        return matched_indices

    return result, np.concatenate(map_blocks(replace_block, len(values)))


def _read_without_special_values(
    context: LoadContext, name: str, paired_values: FloatArray | None = None, outcomes: BinaryOutcomes | None = None
) -> FloatArray:
    """Return column `name` with NaN for its special values, and log each one's rows with their event rate."""
    values = context.columns.numbers[name].values
    for code in _resolve_special_values(context, name, paired_values):
        values, row_indices = _replace_with_nan(values, code)
        reason = LazyString("special value {value} in “{column}”", value=format_exact(code), column=name)
        if outcomes and (rate := outcomes.compute_event_rate(row_indices)) is not None:
            reason = LazyString(
                "{reason} (event rate {rate})", reason=reason, rate=format_number(rate, NumberFormat.PERCENT)
            )
        if excluded_count := np.count_nonzero(~context.exclusion_log.is_included[row_indices]):
            reason = LazyString(
                "{reason}, besides {n} of its {total} rows that are counted under an earlier reason",
                reason=reason,
                n=f"{excluded_count:,}",
                total=f"{len(row_indices):,}",
            )
        context.exclusion_log.exclude(reason, row_indices, name)
    return values


def read_actual_values(context: LoadContext, name: str, predicted: FloatArray | None = None) -> FloatArray:
    """Return the numeric truth column `name`. Rows without a valid value are NaN, and are excluded."""
    context.exclusion_log.exclude_non_numeric(name, MISSING_TRUTH, LazyString("truth is not a number"))
    return _read_without_special_values(context, name, predicted)


def read_predicted_values(context: LoadContext, name: str, actual: FloatArray) -> FloatArray:
    """Return the numeric prediction column `name`. Rows without a valid value are NaN, and are excluded."""
    context.exclusion_log.exclude_non_numeric(name, MISSING_PREDICTION, LazyString("prediction is not a number"))
    return _read_without_special_values(context, name, actual)


def read_score_values(context: LoadContext, name: str, outcomes: BinaryOutcomes | None = None) -> FloatArray:
    """Return the score column `name`. Rows without a valid value are NaN, and are excluded."""
    context.exclusion_log.exclude_non_numeric(name, LazyString("missing score"), LazyString("score is not a number"))
    return _read_without_special_values(context, name, outcomes=outcomes)


class ScoreReader:
    """Read score columns as models for one positive class."""

    def __init__(self, context: LoadContext, outcomes: BinaryOutcomes, population: BoolArray | None) -> None:
        self._context, self._outcomes, self._population = context, outcomes, population

    def _build_scale_action(self, name: str, label: LazyString, scale: ScoreScale) -> SuggestedAction:
        return SuggestedAction(
            label,
            format_option("--scale", f"{name}={scale}"),
            {"scales": self._context.requested_roles.scales | {name: scale}},
        )

    def _infer_scale(self, name: str, values: FloatArray, low: float, high: float, is_percent: bool) -> ScoreScale:
        """Return PROBABILITY, PERCENT or SCORE for `values`, whose range is `low` to `high`."""
        context, title = self._context, self._context.profile[name].title
        undo = self._build_scale_action(name, LazyString("Not a probability"), ScoreScale.SCORE)
        if is_within_range(low, high, 1):
            if low < 0 or high > 1:
                summary = LazyString("“{column}” is a probability", column=name)
                context.add_inference(
                    summary, LazyString("It passes 0 or 1 only by a rounding error, which is cut off."), undo
                )
            return ScoreScale.PROBABILITY
        if is_within_range(low, high, 100) and (
            is_percent or is_in_percent(title, values, self._outcomes.compute_overall_rate)
        ):
            reason = LazyString(
                "It is named as a probability, and runs from 0 to 100. Thresholds are given from 0 to 1."
            )
            context.add_inference(LazyString("“{column}” is in percent", column=name), reason, undo)
            return ScoreScale.PERCENT
        return ScoreScale.SCORE

    def _format_out_of_range_lines(self, values: FloatArray) -> str:
        row_indices = find_out_of_range_rows(values)
        lines = [
            f"{self._context.columns.locate_row(row_index)[0]} ({values[row_index]:g})"
            for row_index in row_indices[:MAX_EXAMPLES].tolist()
        ]
        return ", ".join([*lines, "…"] if len(row_indices) > MAX_EXAMPLES else lines)

    def _coerce_to_probability(self, name: str, values: FloatArray) -> FloatArray:
        """Clip rounding errors to 0–1 and exclude the few rows outside it. Raise InputError if there are many."""
        if not is_mostly_in_range(values):
            text = LazyString(
                "“{column}” is to be read as a probability, but lies outside 0 to 1 on lines {lines}.",
                column=name,
                lines=self._format_out_of_range_lines(values),
            )
            raise InputError(text, "scale")
        out_of_range_rows = find_out_of_range_rows(values)
        self._context.exclusion_log.exclude(LazyString("probability outside 0 to 1"), out_of_range_rows, name)
        values = values.clip(0, 1)
        values[out_of_range_rows] = np.nan
        return values

    def _report_invalid_probability(self, name: str, values: FloatArray) -> bool:
        """Add a notice and return True if `name` looks like a probability with a few values outside 0 to 1."""
        column = self._context.profile[name]
        if not (is_named_probability(column.title) or column.is_probability) or not is_mostly_in_range(values):
            return False
        text = LazyString(
            "“{column}” has no calibration, because it lies outside 0 to 1 on lines {lines}.",
            column=name,
            lines=self._format_out_of_range_lines(values),
        )
        self._context.notices.append(
            Notice(text, self._build_scale_action(name, LazyString("Leave those rows out"), ScoreScale.PROBABILITY))
        )
        return True

    def _detect_reversed_score(self, name: str, values: FloatArray) -> bool:
        """Return True, and record the inference, if the AUC shows that low `values` indicate the positive class."""
        context, requested_roles = self._context, self._context.requested_roles
        is_labeled = self._outcomes.is_labeled & ~np.isnan(values)
        auc = compute_reversed_auc(self._outcomes.is_positive, values, is_labeled, self._outcomes.weights)
        if auc is None:
            return False
        context.add_inference(
            LazyString("low “{column}” is positive", column=name),
            LazyString("It is no probability, and read upwards its AUC would be {auc}.", auc=str(auc)),
            SuggestedAction(
                LazyString("High is positive"),
                format_option("--high-is-positive", name),
                {"high_is_positive": (*requested_roles.high_is_positive, name)},
            ),
        )
        return True

    def _resolve_low_is_positive(self, name: str, values: FloatArray, can_reverse: bool) -> bool:
        """Return True if low scores are positive: from the roles or else, if `can_reverse`, from the AUC."""
        roles = self._context.roles
        if name in roles.high_is_positive:
            self._context.update_roles(low_is_positive=tuple(other for other in roles.low_is_positive if other != name))
            return False
        if name in roles.low_is_positive:
            return True
        if not can_reverse or not self._detect_reversed_score(name, values):
            return False
        self._context.update_roles(low_is_positive=(*roles.low_is_positive, name))
        return True

    def read_model(self, name: str, is_percent: bool) -> Model:
        """Return score column `name` as a model, with its scale and direction resolved.

        `is_percent` is True if other columns have already shown that it is in percent.
        """
        context, roles = self._context, self._context.roles
        values = read_score_values(context, name, self._outcomes)
        if self._population is not None:
            # A total row is not a score, and must not affect the scale.
            values = np.where(self._population, values, np.nan)
        if scaling := roles.scalings.get(name):
            low_is_positive = name not in roles.high_is_positive
            low_columns = [other for other in roles.low_is_positive if other != name]
            if low_is_positive:
                low_columns.append(name)
            context.update_roles(scales=roles.scales | {name: ScoreScale.SCORE}, low_is_positive=tuple(low_columns))
            return Model(name, values, low_is_positive, is_plain_score=True, scaling=scaling)
        low, high = compute_min_max(values)
        scale, can_reverse = roles.scales.get(name), not roles.settled and low >= 0
        if scale is None and roles.settled:
            scale = ScoreScale.SCORE if low < 0 or high > 1 else ScoreScale.PROBABILITY
        elif scale is None:
            scale = self._infer_scale(name, values, low, high, is_percent)
            if scale is ScoreScale.SCORE and self._report_invalid_probability(name, values):
                can_reverse = False
            context.update_roles(scales=roles.scales | {name: scale})
        if scale is ScoreScale.PERCENT:
            # Rounding removes the floating-point error of the division, so that 35.5% equals a threshold of 0.355.
            values, low, high = np.round(values / 100, 15), low / 100, high / 100
        is_plain = scale is ScoreScale.SCORE
        if not is_plain and (low < 0 or high > 1):
            values = self._coerce_to_probability(name, values)
        low_is_positive = self._resolve_low_is_positive(name, values, can_reverse and is_plain)
        return Model(name, values, low_is_positive, is_plain_score=is_plain)
