"""Slow reference implementations of the tree split criteria and of tree traversal.

`Y` holds each row's label positions, where 1 is best and NaN is unknown. A pair of labels i < j is
a win if i is ranked before j. A node's children are at the indices `left` and `left + 1`.
"""

from itertools import combinations, pairwise, permutations

import numpy as np
from scipy.optimize import brentq
from scipy.special import xlogy


def count_wins_and_losses(Y, weights):
    """Return the weighted wins and losses of each label pair. A tie counts as half of each."""
    differences = np.array([Y[:, j] - Y[:, i] for i, j in combinations(range(Y.shape[1]), 2)])
    half_ties = (differences == 0) / 2
    return ((differences > 0) + half_ties) @ weights, ((differences < 0) + half_ties) @ weights


def has_conflict(Y, weights):
    """Return whether some label pair has both wins and losses."""
    return (np.minimum(*count_wins_and_losses(Y, weights)) > 0).any()


def solve_mallows_theta(reversed_fraction, n_labels):
    """Return the Mallows theta at which `reversed_fraction` of the pairs is reversed on average."""
    orders = permutations(range(n_labels))
    distances = np.array([sum(a > b for a, b in combinations(order, 2)) for order in orders])

    def compute_residual(theta):
        mean_distance = np.average(distances, weights=np.exp(-theta * distances))
        return mean_distance / distances.max() - reversed_fraction

    return brentq(compute_residual, -1, 50)


def compute_node_score(criterion, Y, weights, prior_weight=0.5):
    """Return the weighted purity of a node's rankings under `criterion`, where higher is better."""
    wins, losses = count_wins_and_losses(Y, weights)
    totals = wins + losses
    if criterion == "pairs":
        return (xlogy(wins, wins) + xlogy(losses, losses) - xlogy(totals, totals)).sum()
    if criterion == "gini":
        return -(wins * losses / np.maximum(totals, 1e-30)).sum()
    if criterion == "mallows":
        prior = prior_weight * len(wins)
        reversed_fraction = (np.minimum(wins, losses).sum() + prior / 2) / (totals.sum() + prior)
        return weights.sum() * solve_mallows_theta(reversed_fraction, Y.shape[1])
    # For "rankings", each distinct complete ranking is a class.
    is_complete = ~np.isnan(Y).any(axis=1)
    classes = np.unique(Y[is_complete], axis=0, return_inverse=True)[1].ravel()
    class_weights = np.bincount(classes, weights[is_complete])
    total_weight = class_weights.sum()
    return xlogy(class_weights, class_weights).sum() - xlogy(total_weight, total_weight)


def compute_split_score(criterion, Y, weights, left_mask):
    """Return the sum of the two children's scores, which the best split maximizes."""
    masks = left_mask, ~left_mask
    return sum(compute_node_score(criterion, Y[mask], weights[mask]) for mask in masks)


def iter_candidate_splits(feature, Y):
    """Yield the left child's row mask for each threshold on `feature`, with NaN on either side.

    A threshold is skipped if all rows at its two adjacent values have the same ranking.
    """
    rankings, is_missing = np.nan_to_num(Y), np.isnan(feature)
    for lower, upper in pairwise(np.unique(feature)):
        is_adjacent = (feature == lower) | (feature == upper) | (is_missing & np.isnan(upper))
        if len(np.unique(rankings[is_adjacent], axis=0)) > 1:
            yield feature <= lower
            if not np.isnan(upper):
                yield (feature <= lower) | is_missing


def compute_left_mask(node, X):
    """Return the mask of the rows that `node` sends to its left child."""
    values = X[:, node["feature"]]
    return np.where(np.isnan(values), node["missing_left"], values <= node["threshold"]) == 1


def compute_node_masks(trees, tree_index, X):
    """Map each node index of one tree to the mask of the rows that reach the node."""
    root, end = [*trees.roots, len(trees.nodes)][tree_index : tree_index + 2]
    masks = {int(root): np.ones(len(X), dtype=bool)}
    for index in range(root, end):
        node = trees.nodes[index]
        if node["left"]:
            left_mask = compute_left_mask(node, X)
            masks[node["left"]] = masks[index] & left_mask
            masks[node["left"] + 1] = masks[index] & ~left_mask
    return masks


def compute_node_depths(trees):
    """Return each node's depth, which is 0 for a root. A leaf has `left == 0`."""
    depths = np.zeros(len(trees.nodes), dtype=int)
    for index in np.flatnonzero(trees.nodes["left"]):
        depths[trees.nodes["left"][index] + np.arange(2)] = depths[index] + 1
    return depths
