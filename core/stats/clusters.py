"""The 4 × 4 cross-products of per-cluster confusion counts, which give cluster-robust variances of rates."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from core.base.arrays import Array, BoolArray, FloatArray, Weights, compute_dot_product, compute_prefix_sums, take
from core.base.sorting import sort_indices


def _compute_gram_matrix(columns: Sequence[FloatArray]) -> FloatArray:
    return np.array([[compute_dot_product(left, right) for right in columns] for left in columns])


def _sum_preceding_in_cluster(row_weights: FloatArray, is_cluster_start: BoolArray) -> FloatArray:
    """Return the weight sum of the preceding rows in each row's cluster. Rows must be sorted by cluster."""
    prefix_sums = compute_prefix_sums(row_weights)[:-1]
    return prefix_sums - np.maximum.accumulate(np.where(is_cluster_start, prefix_sums, 0.0))


@dataclass(frozen=True)
class CumulativeCrossProducts:
    """The cross-products at every threshold, so that changing the threshold is a lookup.

    Each class has four prefix sums. They accumulate the product of a cluster's flagged weight in that class with:
    itself, the other class's flagged weight, the total positive weight, and the total negative weight.
    """

    prefix_sums: tuple[list[FloatArray], ...]
    class_products: FloatArray

    @classmethod
    def from_sorted_classes(cls, keys: Sequence[FloatArray], weights: Sequence[Weights]) -> CumulativeCrossProducts:
        """Build from the sorted `keys` and the `weights` of the positive and the negative rows, in that order."""
        positive_count = len(keys[0])
        cluster = np.concatenate([np.asarray(class_weights.cluster) for class_weights in weights])
        row_weights = np.concatenate(
            [class_weights.to_array(len(column)) for class_weights, column in zip(weights, keys, strict=True)]
        )
        order = sort_indices(np.concatenate(keys))
        order = take(order, sort_indices(take(cluster, order)))
        is_cluster_start = np.diff(take(cluster, order), prepend=-1) != 0
        class_slices = slice(0, positive_count), slice(positive_count, None)
        preceding_weights = np.empty((2, len(row_weights)))
        for index, is_in_class in enumerate((order < positive_count, order >= positive_count)):
            preceding_weights[index, order] = _sum_preceding_in_cluster(
                np.where(is_in_class, take(row_weights, order), 0.0), is_cluster_start
            )
        cluster_count = int(cluster.max(initial=0)) + 1
        cluster_totals = [
            np.bincount(cluster[class_slice], row_weights[class_slice], cluster_count) * 1.0
            for class_slice in class_slices
        ]

        def accumulate_products(index: int, class_slice: slice) -> list[FloatArray]:
            factors = [
                2 * preceding_weights[index, class_slice] + row_weights[class_slice],
                preceding_weights[1 - index, class_slice],
            ]
            factors += [take(column, cluster[class_slice]) for column in cluster_totals]
            return [compute_prefix_sums(row_weights[class_slice] * factor) for factor in factors]

        return cls(
            tuple(accumulate_products(index, class_slice) for index, class_slice in enumerate(class_slices)),
            _compute_gram_matrix(cluster_totals),
        )

    def get_products(self, tp_row_count: int, fp_row_count: int) -> FloatArray:
        """Return the cross-products of TP, FP, FN and TN when this many rows of each class are flagged."""
        tp_tp, tp_fp, tp_p, tp_n = (column[tp_row_count] for column in self.prefix_sums[0])
        fp_fp, fp_tp, fp_p, fp_n = (column[fp_row_count] for column in self.prefix_sums[1])
        flagged = np.array([[tp_tp, tp_fp + fp_tp], [tp_fp + fp_tp, fp_fp]])
        mixed = np.array([[tp_p, tp_n], [fp_p, fp_n]])
        to_cells = np.array([[1, 0, 0, 0], [0, 1, 0, 0], [-1, 0, 1, 0], [0, -1, 0, 1]])
        return np.asarray(to_cells @ np.block([[flagged, mixed], [mixed.T, self.class_products]]) @ to_cells.T)


@dataclass(frozen=True)
class ClusteredLabels:
    """The actual and predicted classes of clustered rows."""

    truth: Array
    predicted: Array
    cluster: Array
    row_weights: FloatArray
    cluster_totals: FloatArray  # The weight sum of each cluster.

    @classmethod
    def from_labels(cls, truth: Array, predicted: Array, weights: Weights) -> ClusteredLabels | None:
        """Return None if `weights` has no clusters."""
        if weights.cluster is None:
            return None
        row_weights = weights.to_array(len(truth))
        return cls(truth, predicted, weights.cluster, row_weights, np.bincount(weights.cluster, row_weights) * 1.0)

    def compute_class_products(self, class_index: int) -> FloatArray:
        """Return the one-vs-rest cross-products for `class_index`, visiting only the rows that involve it."""
        row_indices = np.flatnonzero((self.truth == class_index) | (self.predicted == class_index))
        affected_clusters, cluster = np.unique(self.cluster[row_indices], return_inverse=True)
        actual, flagged = self.truth[row_indices] == class_index, self.predicted[row_indices] == class_index
        cells = [
            np.bincount(cluster, np.where(mask, self.row_weights[row_indices], 0.0)) * 1.0
            for mask in (actual & flagged, ~actual, ~flagged)
        ]
        totals = self.cluster_totals[affected_clusters]
        products = _compute_gram_matrix([*cells, totals - sum(cells)])
        products[3, 3] += compute_dot_product(self.cluster_totals, self.cluster_totals) - compute_dot_product(
            totals, totals
        )
        return products

    def compute_overall_products(self) -> FloatArray:
        """Return the cross-products with correct rows counted as TP and incorrect rows as FN."""
        correct = np.bincount(self.cluster, np.where(self.truth == self.predicted, self.row_weights, 0.0)) * 1.0
        zeros = np.zeros(len(correct))
        return _compute_gram_matrix([correct, zeros, self.cluster_totals - correct, zeros])
