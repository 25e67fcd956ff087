"""Fitted trees as numpy arrays, and the native calls that grow and evaluate them."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from labelrank import _core
from labelrank.preprocessing._label_pairs import LabelPairEncoder
from labelrank.utils._splits import Split
from labelrank.utils._typing import FloatArray, IntArray

# A row's role in one validation split. 0 means that the split does not use the row.
_TRAIN, _TEST = 1, 2


@dataclass(frozen=True)
class TreeSettings:
    """Settings of the native tree builder, which reads the fields by name."""

    # "gini" and "pairs" are the Gini impurity and the entropy of each label pair's outcome,
    # "rankings" is the entropy with each distinct ranking as a class, and "mallows" is the Mallows
    # parameter theta, which is larger the more closely a node's rankings agree.
    criterion: str
    max_depth: int = 2**31 - 1
    min_leaf_rows: int = 1
    min_split_rows: int = 2
    seed: int = 0
    random_thresholds: bool = False  # try one random threshold per feature, not all of them
    max_pairs: int = 2**31 - 1  # the number of label pairs on which a split is scored
    # For "mallows": a lookup table from the fraction of reversed pairs to theta, and the prior
    # weight per pair that smooths that fraction.
    thetas: FloatArray = field(default_factory=lambda: np.empty(0))
    prior_weight: float = 1.0


class Bags(NamedTuple):
    """The training rows of each tree: tree `t` uses a row if `in_bag_mask[t, groups[row]]`."""

    groups: NDArray[np.uint8]  # (n_samples,)
    in_bag_mask: NDArray[np.bool_]  # (n_trees, n_groups)

    @classmethod
    def from_splits(
        cls, splits: list[Split], row_count: int, trees_per_split: int
    ) -> tuple[Self, Self]:
        """Return bags for training on up to five splits, and bags for predicting their test rows.

        The former hold each split's training rows. The latter hold all rows except its test rows,
        so that exactly those are out of bag.
        """
        roles = np.zeros((len(splits), row_count), np.uint8)
        for split_roles, (train, test) in zip(roles, splits, strict=True):
            split_roles[train], split_roles[test] = _TRAIN, _TEST
        # Rows with the same role in every split form a group. There are at most 3**5 groups.
        codes = 3 ** np.arange(len(splits)) @ roles
        _, first_rows, inverse = np.unique(codes, return_index=True, return_inverse=True)
        groups = inverse.astype(np.uint8)
        group_roles = np.repeat(roles[:, first_rows], trees_per_split, axis=0)
        return cls(groups, group_roles == _TRAIN), cls(groups, group_roles != _TEST)


@dataclass(frozen=True)
class Trees:
    """One or more trees, with their nodes concatenated.

    Attributes
    ----------
    nodes : structured ndarray of shape (n_nodes,)
        A row goes to node `left` if its `feature` is at most `threshold`, or if it is NaN and
        `missing_left` is 1. Otherwise it goes to node `left + 1`. In a leaf, `left` is 0.
        `weight` is the total weight of the node's training rows.
    margins : ndarray of shape (n_nodes, n_margins)
        Each node's mean label-pair outcomes from -1 (loss) to 1 (win), in fixed point with
        `_core.WIN` for 1. With many labels, a column is one label's outcome against all others.
    roots : ndarray of shape (n_trees,)
        The index of each tree's first node.
    label_pairs : LabelPairEncoder
        The label pairs on which the trees were grown.
    """

    nodes: NDArray[Any]
    margins: NDArray[np.int16]
    roots: IntArray
    label_pairs: LabelPairEncoder

    @classmethod
    def grow(
        cls,
        features: FloatArray,
        positions: FloatArray,
        weights: FloatArray,
        label_pairs: LabelPairEncoder,
        settings: TreeSettings,
        bags: Bags,
        n_threads: int,
    ) -> Self:
        """Grow one tree per bag."""
        outcomes = label_pairs.encode_outcomes(positions)
        # Splits are scored on the first n_pairs columns; nodes store those from first_margin on.
        n_pairs, first_margin = len(label_pairs.first), label_pairs.first_margin_column
        arrays = _core.grow_trees(
            features, outcomes, weights, n_pairs, first_margin, settings, *bags, n_threads
        )
        return cls(*arrays, label_pairs)

    def take(self, start: int, stop: int) -> Self:
        """Return a copy of the trees with indices in [start, stop)."""
        first, end = np.append(self.roots, len(self.nodes))[[start, stop]]
        nodes = self.nodes[first:end].copy()
        nodes["left"] -= first * (nodes["left"] > 0)
        margins, roots = self.margins[first:end].copy(), self.roots[start:stop] - first
        return replace(self, nodes=nodes, margins=margins, roots=roots)

    def apply_shrinkage(self, shrinkage: float, out: NDArray[np.int16], n_threads: int) -> Self:
        """From the root down, average each node's margins with its parent's, of weight `shrinkage`.

        The new margins are written to `out`, which may be `self.margins`.
        """
        if shrinkage == 0:
            return self
        _core.shrink_trees(self.nodes, self.margins, self.roots, shrinkage, out, n_threads)
        return replace(self, margins=out)

    def compute_split_gains(self) -> FloatArray:
        """Return each node's weighted variance between its children's margins; 0 for a leaf."""
        gains, split_nodes = np.zeros(len(self.nodes)), np.flatnonzero(self.nodes["left"])
        for parents in np.array_split(split_nodes, self.margins.size // 1_000_000 + 1):
            left = self.nodes["left"][parents]
            left_weight, right_weight = self.nodes["weight"][left], self.nodes["weight"][left + 1]
            differences = self.margins[left].astype(np.float32) - self.margins[left + 1]
            factor = left_weight * right_weight / (left_weight + right_weight + 1e-30)
            gains[parents] = factor * np.square(differences).sum(axis=1)
        return gains

    def predict_margins(
        self, features: FloatArray, n_threads: int, bags: Bags | None = None
    ) -> FloatArray:
        """Average each row's leaf margins over all trees or, with `bags`, its out-of-bag trees."""
        arrays = self.nodes, self.margins, self.roots
        return _core.predict_margins(*arrays, features, bags, n_threads)
