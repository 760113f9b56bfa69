"""Detection of input variables that became missing or constant, overall or in one channel.

It needs no outcomes. A failure in one channel barely changes a variable's overall PSI, so each channel is compared with
its own reference.
"""

from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from core.analysis.diagnostics.feature_binning import get_binned_variables, get_frozen_variables
from core.analysis.diagnostics.feature_summary import (
    get_group_bin_counts,
    get_reference_variables,
    has_frozen_reference,
    list_compared_groups,
)
from core.analysis.diagnostics.leakage import detect_leaks
from core.analysis.evaluator import Evaluator
from core.analysis.grouping import Group
from core.analysis.subset import Subset
from core.base.arrays import FloatArray, take
from core.base.column_keywords import CHANNEL
from core.base.concurrency import Progress, cache_on_instance, map_items
from core.base.i18n import LazyString
from core.data.filters import Level
from core.data.variables.encoder import BinnedVariable
from core.settings.feature_snapshots import ChannelBinShare, VariableSnapshot
from core.stats.crosstab import cross_tabulate

_MAX_CHANNELS = 8
_MIN_CASES = 20
# A channel's share of a bin is stored if it exceeds the overall share by this much; otherwise the overall share is
# used.
_MIN_CHANNEL_EXCESS = 0.05
# A failure is a rise in the share of missing values or of one value bin, or a value bin newly holding nearly all
# rows.
_MIN_MISSING_RISE, _MIN_STUCK_RISE, _MIN_STUCK_SHARE, _MAX_REFERENCE_SHARE = 0.2, 0.6, 0.995, 0.85
_ALPHA = 0.01


@dataclass(frozen=True)
class FeedFailure:
    """A variable whose share of one bin rose abnormally, in all rows or in one channel."""

    variable: str
    level: Level  # The bin whose share rose.
    is_missing: bool
    channel: dict[str, Level]  # Empty for all rows.
    groups: tuple[Group, ...]  # The affected groups. The values below are for the first.
    share: float
    reference_share: float
    cases: float
    statistic: float


def _select_channels(evaluator: Evaluator) -> list[BinnedVariable]:
    """Return up to 8 discrete variables to use as channels: channel-like names first, and text before numbers."""
    variables = get_binned_variables(evaluator).variables
    candidates = [variable for variable in variables if variable.bins.categories or variable.bins.is_discrete]
    candidates.sort(
        key=lambda variable: (
            not CHANNEL.occurs_in(variable.name),
            variable.bins.categories is None,
            variable.bins.bin_count,
        )
    )
    return candidates[:_MAX_CHANNELS]


def _cross_with_channel(subset: Subset, channel: BinnedVariable, variables: list[BinnedVariable]) -> list[FloatArray]:
    """Return, for each of `variables`, a table of weight sums by channel bin (rows) and its own bin (columns)."""
    row_weights, channel_codes = (
        subset.dataset.weights[subset.row_selection].row_weights,
        take(channel.codes, subset.row_selection),
    )

    def cross_variable(variable: BinnedVariable) -> FloatArray:
        return cross_tabulate(
            (channel_codes, take(variable.codes, subset.row_selection)),
            (channel.bins.bin_count, variable.bins.bin_count),
            row_weights,
        )

    return map_items(cross_variable, variables, subset.row_count)


def _normalize_rows(weight_sums: FloatArray) -> FloatArray:
    return np.asarray(weight_sums / np.maximum(weight_sums.sum(axis=-1, keepdims=True), 1e-300))


def get_channel_shares(evaluator: Evaluator, subset: Subset) -> dict[str, tuple[ChannelBinShare, ...]]:
    """Return, by variable, the bins whose share in some channel of `subset` exceeds their overall share."""

    def compute() -> dict[str, tuple[ChannelBinShare, ...]]:
        by_variable = defaultdict(list)
        for channel in _select_channels(evaluator):
            other_variables = [
                variable for variable in get_binned_variables(evaluator).variables if variable is not channel
            ]
            for variable, weight_sums in zip(
                other_variables, _cross_with_channel(subset, channel, other_variables), strict=True
            ):
                shares, cases = (
                    _normalize_rows(weight_sums),
                    _normalize_rows(weight_sums.sum(axis=1)) * subset.effective_size,
                )
                is_elevated = (shares > _normalize_rows(weight_sums.sum(axis=0)) + _MIN_CHANNEL_EXCESS) & (
                    cases >= _MIN_CASES
                )[:, None]
                for channel_bin, bin_index in np.argwhere(is_elevated).tolist():
                    by_variable[variable.name].append(
                        ChannelBinShare(channel.name, channel_bin, bin_index, float(shares[channel_bin, bin_index]))
                    )
        return {name: tuple(shares) for name, shares in by_variable.items()}

    return subset.get_or_compute(("usual shares", get_binned_variables(evaluator).cache_key), compute)


def _compute_likelihood_ratio(
    shares: FloatArray, reference_shares: FloatArray, cases: FloatArray, reference_cases: FloatArray
) -> FloatArray:
    """Return the likelihood-ratio statistic for the equality of two proportions, elementwise."""
    from scipy.special import rel_entr

    pooled = (shares * cases + reference_shares * reference_cases) / np.maximum(cases + reference_cases, 1e-300)
    sides = ((shares, cases), (reference_shares, reference_cases))
    pooled = np.clip(pooled, 1e-12, 1 - 1e-12)
    first, second = (n * (rel_entr(p, pooled) + rel_entr(np.maximum(1 - p, 0), 1 - pooled)) for p, n in sides)
    return np.asarray(2 * (first + second))


class _FeedInspector:
    """Compare one group's variables with those of its reference."""

    def __init__(self, evaluator: Evaluator, group: Group) -> None:
        self._evaluator, self._group, self._reference_variables = (
            evaluator,
            group,
            get_reference_variables(evaluator, group),
        )
        if has_frozen_reference(evaluator) or group.reference is None:
            self._channel_shares = {
                name: snapshot.usual_shares
                for name, snapshot in get_frozen_variables(evaluator, evaluator.model).items()
            }
        else:
            self._channel_shares = get_channel_shares(evaluator, group.reference.subset)
        # A column that is filled in after the outcome is legitimately blank in the latest months.
        leaked = detect_leaks(evaluator, group.reference.subset) if group.reference else ()
        names = self._reference_variables.keys() - leaked
        self._variables = [variable for variable in get_binned_variables(evaluator).variables if variable.name in names]

    def _find_worst_bin(
        self, variable: BinnedVariable, channel: BinnedVariable | None, weight_sums: FloatArray
    ) -> FeedFailure | None:
        """Return the anomalous cell of `weight_sums` with the largest statistic, or None if no share is anomalous."""
        reference_variable: VariableSnapshot = self._reference_variables[variable.name]
        shares, reference_shares = (
            _normalize_rows(weight_sums),
            np.tile(_normalize_rows(np.array(reference_variable.weight_sums)), (len(weight_sums), 1)),
        )
        for channel_share in self._channel_shares.get(variable.name, ()):
            if (
                channel
                and channel_share.channel == channel.name
                and 0 <= channel_share.channel_bin < len(reference_shares)
            ):
                reference_shares[channel_share.channel_bin, channel_share.bin] = channel_share.share
        is_missing = np.arange(variable.bins.bin_count) >= variable.bins.value_bin_count
        is_stuck = (shares - reference_shares >= _MIN_STUCK_RISE) | (
            (shares >= _MIN_STUCK_SHARE) & (reference_shares <= _MAX_REFERENCE_SHARE)
        )
        is_broken = np.where(is_missing, shares - reference_shares >= _MIN_MISSING_RISE, is_stuck)
        if not is_broken.any():
            return None
        channel_fractions = _normalize_rows(weight_sums.sum(axis=1))[:, None]
        cases = channel_fractions * self._group.subset.effective_size
        reference_cases = np.full_like(cases, reference_variable.cases)
        if channel:
            reference_cases *= _normalize_rows(np.array(self._reference_variables[channel.name].weight_sums))[:, None]
        is_broken &= (cases >= _MIN_CASES) & (reference_cases >= _MIN_CASES)
        statistics = np.where(
            is_broken, _compute_likelihood_ratio(shares, reference_shares, cases, reference_cases), 0.0
        )
        channel_bin, bin_index = divmod(int(statistics.argmax()), variable.bins.bin_count)
        return FeedFailure(
            variable.name,
            variable.levels[bin_index],
            bool(is_missing[bin_index]),
            {channel.name: channel.levels[channel_bin]} if channel else {},
            (),
            float(shares[channel_bin, bin_index]),
            float(reference_shares[channel_bin, bin_index]),
            float(channel_fractions[channel_bin, 0] * self._group.subset.case_count),
            float(statistics[channel_bin, bin_index]),
        )

    def find_failures(self, group_count: int) -> list[FeedFailure]:
        """Return each variable's most significant failure, corrected for testing `group_count` groups."""
        from scipy.special import chdtri

        counts = get_group_bin_counts(self._evaluator, self._group)
        channels = [
            channel for channel in _select_channels(self._evaluator) if channel.name in self._reference_variables
        ]
        candidates = [
            self._find_worst_bin(variable, None, counts[variable.name].total[None]) for variable in self._variables
        ]
        # A channel variable that has itself failed no longer identifies the same rows.
        failed_names = {item.variable for item in candidates if item and item.statistic}
        for channel in (channel for channel in channels if channel.name not in failed_names):
            other_variables = [variable for variable in self._variables if variable is not channel]
            tables = _cross_with_channel(self._group.subset, channel, other_variables)
            candidates += (
                self._find_worst_bin(variable, channel, weight_sums)
                for variable, weight_sums in zip(other_variables, tables, strict=True)
            )
        cell_count = sum(item.bins.bin_count for item in self._variables) * (
            1 + sum(channel.bins.bin_count for channel in channels)
        )
        critical_value = chdtri(1, _ALPHA / max(cell_count * group_count, 1))
        significant = sorted(
            (item for item in candidates if item and item.statistic > critical_value), key=lambda item: item.statistic
        )
        return list({item.variable: item for item in significant}.values())


def _list_inspected_groups(evaluator: Evaluator) -> list[Group]:
    """Return the compared periods, which date a failure, or the samples if there are none."""
    groups = list_compared_groups(evaluator)
    return [group for group in groups if group in evaluator.grouping.periods] or groups


@cache_on_instance
def _find_group_failures(evaluator: Evaluator, group: Group) -> list[FeedFailure]:
    reference_snapshots = get_reference_variables(evaluator, group)
    if not reference_snapshots:
        return []
    group_count = len(_list_inspected_groups(evaluator))
    failures = group.subset.get_or_compute(
        ("feeds", group_count, *reference_snapshots.values()),
        lambda: _FeedInspector(evaluator, group).find_failures(group_count),
    )
    # These are cached on the subset, so referring to the group there would create a reference cycle.
    return [replace(failure, groups=(group,)) for failure in failures]


def detect_feed_failures(evaluator: Evaluator, progress: Progress | None = None) -> list[FeedFailure]:
    """Return the feed failures, most significant first. A failure that spans several periods is reported once."""
    groups, failures = _list_inspected_groups(evaluator), []
    for index, group in enumerate(groups):
        (progress or Progress()).report(LazyString("Finding what changed"), index / len(groups))
        failures += _find_group_failures(evaluator, group)

    def get_failure_key(failure: FeedFailure) -> tuple[str, str, str]:
        return (
            failure.variable,
            failure.level.name,
            str([(column, level.name) for column, level in failure.channel.items()]),
        )

    runs = (list(run) for _key, run in groupby(sorted(failures, key=get_failure_key), get_failure_key))
    merged = [replace(run[0], groups=tuple(failure.groups[0] for failure in run)) for run in runs]
    return sorted(merged, key=lambda failure: -failure.statistic)
