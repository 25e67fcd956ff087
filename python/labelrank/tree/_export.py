"""Describes a fitted tree in terms of the user's column and label names."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from labelrank import _core
from labelrank.preprocessing._schema import Feature
from labelrank.tree._trees import Trees
from labelrank.utils._typing import BoolArray, NameArray

_MAX_INDENT_LEVELS = 50


@dataclass(frozen=True)
class ExportNode:
    depth: int
    condition: str  # the test that leads from the parent to this node; empty for the root
    weight: float  # the total weight of the node's training rows
    ranking: NameArray | None  # label names, best first; None if the node's children follow
    is_uniform: bool  # whether all leaves below the node predict the same ranking


def iter_export_nodes(
    tree: Trees,
    features: list[Feature],
    has_missing_values: BoolArray,
    labels: NameArray,
    max_depth: int | None,
) -> Iterator[ExportNode]:
    """Yield the nodes in preorder, stopping at `max_depth` and at uniform subtrees."""
    # "left" is the index of a node's left child, or 0 in a leaf. The right child is at left + 1.
    nodes, left_children = tree.nodes, tree.nodes["left"].tolist()
    # The margins are mean label-pair outcomes in fixed point, with _core.WIN for 1.
    scores = tree.label_pairs.decode_scores(tree.margins / _core.WIN)
    orders = np.argsort(_core.strict_positions(scores, 1), axis=1)

    # For each node, a leaf with the ranking that all its leaves predict, or -1 if they differ.
    # Children are stored after their parents, so reverse order visits them first.
    representative_leaf = list(range(len(nodes)))
    for node in reversed(np.flatnonzero(nodes["left"]).tolist()):
        left, right = representative_leaf[left_children[node] : left_children[node] + 2]
        is_uniform = min(left, right) >= 0 and np.array_equal(orders[left], orders[right])
        representative_leaf[node] = left if is_uniform else -1

    stack = [(0, 0, "")]
    while stack:
        node, depth, condition = stack.pop()
        is_uniform, weight = representative_leaf[node] >= 0, nodes["weight"][node]
        if is_uniform or depth == max_depth:
            ranking = labels[orders[representative_leaf[node] if is_uniform else node]]
            yield ExportNode(depth, condition, weight, ranking, is_uniform)
            continue
        yield ExportNode(depth, condition, weight, None, is_uniform)
        index, child = nodes["feature"][node], left_children[node]
        conditions = _format_conditions(nodes[node], features[index], has_missing_values[index])
        stack += [(child + 1, depth + 1, conditions[1]), (child, depth + 1, conditions[0])]


def format_rules(nodes: Iterable[ExportNode]) -> str:
    """Format nodes in preorder as indented if-then rules."""
    lines = []
    for node in nodes:
        indent = "    " * min(node.depth - 1, _MAX_INDENT_LEVELS)
        line = f"{indent}if {node.condition}:" if node.depth else "always:"
        if node.ranking is not None:
            suffix = "" if node.is_uniform else ", with more splits"
            ranking = " > ".join(map(str, node.ranking))
            lines.append(f"{line} {ranking}  (weight {node.weight:,.0f}{suffix})")
        elif node.depth:
            lines.append(line)
    return "\n".join(lines)


def _format_conditions(node: Any, feature: Feature, has_missing_values: bool) -> tuple[str, str]:
    """Return the conditions that lead to the node's left and right child."""
    name, threshold = feature.name, node["threshold"]
    if feature.category is not None:
        return f"{name} is not {feature.category}", f"{name} is {feature.category}"
    if np.isinf(threshold):
        return f"{name} is not empty", f"{name} is empty"
    if feature.is_date:
        value = f"{pd.Timestamp(np.datetime64(int(threshold), 's')):%Y-%m-%d %H:%M:%S}"
    else:
        value = f"{threshold:.15g}" if abs(threshold) >= 1e5 else f"{threshold:.8g}"
    conditions = [f"{name} <= {value}", f"{name} > {value}"]
    if has_missing_values:
        conditions[1 - node["missing_left"]] += " or empty"
    return conditions[0], conditions[1]
