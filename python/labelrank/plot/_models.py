"""Plots of model internals: activations, learning curves, trees and image kernels."""

from collections.abc import Iterator
from itertools import count
from numbers import Integral
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike
from scipy.stats import rankdata
from sklearn.utils.validation import check_is_fitted

from labelrank.activations import Staircase
from labelrank.ensemble._auto import AutoRanker
from labelrank.image._classifier import PreferenceNetClassifier
from labelrank.image._scan import spearman_scan
from labelrank.network._ranker import PNNRanker
from labelrank.plot._utils import (
    create_image_grid,
    escape_mathtext,
    get_or_create_axes,
    truncate_label,
)
from labelrank.tree._decision_trees import IGDTRanker, MMDTRanker
from labelrank.tree._export import ExportNode
from labelrank.utils._constraints import Interval, StrOptions, validate_params
from labelrank.utils._typing import NameArray

_MAX_LABELS_PER_LEAF = 5
_MAX_LEAF_LABEL_LENGTH = 14
_MAX_KERNELS_PER_ROW = 12


def staircase(
    n_steps: int = 4, kind: str = "pss", sharpness: float = 10.0, *, ax: Axes | None = None
) -> Axes:
    """Plot a staircase activation with unit step spacing, and its derivative.

    The derivative is divided by its maximum, which the legend shows.

    Parameters
    ----------
    n_steps : int, default=4
        Number of steps.
    kind : {"pss", "ss"}, default="pss"
        The function to plot: "pss" is `positive_smooth_staircase` and "ss" is `smooth_staircase`.
    sharpness : float, default=10.0
        Steepness of each step.
    ax : matplotlib.axes.Axes, default=None
        Axes to draw on. If None, a new figure is created.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes that contain the plot.

    Examples
    --------
    >>> from labelrank import plot
    >>> ax = plot.staircase(n_steps=3, kind="ss")
    >>> ax.get_title()
    'SS, sharpness 10'
    """
    validate_params({"kind": kind}, {"kind": StrOptions("pss", "ss")})
    activation = Staircase.positive(n_steps, 1, sharpness)
    if kind == "ss":
        activation = Staircase.symmetric(n_steps, max(n_steps - 1, 1) / 2, sharpness)
    n_points = 1000 * min(n_steps + 1, 50) + 1
    x = np.linspace(activation.first - 1, activation.first + n_steps, n_points)
    derivative = activation(x, derivative=True)
    ax = get_or_create_axes(ax)
    ax.plot(x, activation(x), label="value")
    ax.plot(
        x, derivative / derivative.max(), linewidth=1, label=f"derivative / {derivative.max():.3g}"
    )
    ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(title=f"{kind.upper()}, sharpness {sharpness:g}", xlabel="input")
    ax.legend(loc="upper left")
    return ax


def learning_curve(model: Any, *, ax: Axes | None = None) -> Axes:
    """Plot the training score of a network per epoch, and its validation score if it has one.

    Parameters
    ----------
    model : PNNRanker, PreferenceNetClassifier or AutoRanker
        Fitted model. The score is Spearman's rho for a ranker and accuracy for a classifier. For an
        `AutoRanker`, the curves are those of its "pnn" member.
    ax : matplotlib.axes.Axes, default=None
        Axes to draw on. If None, a new figure is created.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes that contain the plot.

    Raises
    ------
    ValueError
        If `model` is an `AutoRanker` whose ensemble contains no network.

    Examples
    --------
    >>> from labelrank import PNNRanker, datasets, plot
    >>> X, Y = datasets.make_label_ranking(50, n_features=3, n_labels=3, random_state=0)
    >>> model = PNNRanker.paper(max_epochs=5, random_state=0).fit(X, Y)
    >>> ax = plot.learning_curve(model)
    >>> ax.get_xlabel(), ax.get_ylabel()
    ('epoch', "Spearman's rho")
    """
    _check_fitted_model(model, PNNRanker, PreferenceNetClassifier, AutoRanker)
    if isinstance(model, AutoRanker):
        if "pnn" not in model.estimators_:
            raise ValueError(
                "model has no learning curve, because its ensemble gave the 'pnn' network no "
                f"weight. Its members are {list(model.estimators_)}."
            )
        model = model.estimators_["pnn"]
    ax = get_or_create_axes(ax)
    curves = {"training": model.history_, "validation": getattr(model, "validation_history_", None)}
    for name, curve in curves.items():
        if curve is not None:
            marker = "." if len(curve) < 30 else ""
            ax.plot(np.arange(len(curve)) + 1, curve, label=name, marker=marker)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    metric_name = "Spearman's rho" if isinstance(model, PNNRanker) else "accuracy"
    ax.set(title="Learning curve", xlabel="epoch", ylabel=metric_name)
    ax.legend(loc="lower right")
    return ax


def tree(model: Any, max_depth: int = 3, *, ax: Axes | None = None) -> Axes:
    """Plot the top levels of a decision tree, with the ranking and sample weight of each leaf.

    A subtree whose leaves all predict the same ranking is drawn as one leaf. Each leaf shows its
    first five labels.

    Parameters
    ----------
    model : MMDTRanker or IGDTRanker
        Fitted tree.
    max_depth : int, default=3
        Maximum depth to draw, from 0 to 6.
    ax : matplotlib.axes.Axes, default=None
        Axes to draw on. If None, a new figure is created.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes that contain the plot.

    Examples
    --------
    >>> from labelrank import MMDTRanker, plot
    >>> X, Y = [[0]] * 10 + [[1]] * 10, [[1, 2]] * 10 + [[2, 1]] * 10
    >>> ax = plot.tree(MMDTRanker(random_state=0).fit(X, Y))
    >>> [text.get_text() for text in ax.texts]
    ['0 > 1  (10)', 'x0 <= 0.5', '1 > 0  (10)', 'x0 > 0.5']
    """
    _check_fitted_model(model, MMDTRanker, IGDTRanker)
    validate_params({"max_depth": max_depth}, {"max_depth": Interval(Integral, 0, 6)})
    nodes: list[ExportNode] = list(model._iter_export_nodes(max_depth))
    n_leaves = sum(node.ranking is not None for node in nodes)
    depth = max(node.depth for node in nodes)
    ax = get_or_create_axes(ax, width=2.5 * depth + 4.5, height=0.42 * n_leaves + 0.6)
    _draw_subtree(ax, iter(nodes), leaf_indices=count())
    ax.set(xlim=(-0.05, depth + 1.7), ylim=(n_leaves - 0.5, -0.7))
    ax.set_axis_off()
    return ax


def kernels(model: PreferenceNetClassifier, n_kernels: int = 24) -> Figure:
    """Plot the learned kernels of a `PreferenceNetClassifier`.

    Each kernel is shown as the ranks of its weights, because the model uses only its Spearman
    correlation with each window of an image. Black is the lowest rank.

    Parameters
    ----------
    model : PreferenceNetClassifier
        Fitted classifier.
    n_kernels : int, default=24
        Maximum number of kernels to show per kernel size, from 1 to 256.

    Returns
    -------
    figure : matplotlib.figure.Figure
        A new figure with one subplot per kernel.

    Examples
    --------
    >>> import numpy as np
    >>> from labelrank import PreferenceNetClassifier, plot
    >>> images = np.random.default_rng(0).random((8, 10, 10))
    >>> model = PreferenceNetClassifier(kernel_sizes=3, n_kernels=4, max_epochs=1, random_state=0)
    >>> figure = plot.kernels(model.fit(images, [0, 1] * 4), n_kernels=2)
    >>> len(figure.axes)
    2
    """
    _check_fitted_model(model, PreferenceNetClassifier)
    validate_params({"n_kernels": n_kernels}, {"n_kernels": Interval(Integral, 1, 256)})
    # A bank is the array of all kernels of one size.
    selected_kernels = [kernel for bank in model.kernels_ for kernel in bank[:n_kernels]]
    n_columns = min(len(selected_kernels), _MAX_KERNELS_PER_ROW)
    figure, axes = create_image_grid(len(selected_kernels), n_columns, cell_size=0.7)
    for ax, kernel in zip(axes, selected_kernels, strict=True):
        ax.imshow(rankdata(kernel).reshape(kernel.shape), cmap="gray")
    figure.suptitle("Learned kernels")
    return figure


def feature_maps(model: PreferenceNetClassifier, image: ArrayLike, n_kernels: int = 6) -> Figure:
    """Plot the Spearman correlation between each window of an image and each learned kernel.

    Parameters
    ----------
    model : PreferenceNetClassifier
        Fitted classifier.
    image : array-like of shape (height, width) or (height, width, 3)
        One image of the size that `model` was fitted on.
    n_kernels : int, default=6
        Maximum number of kernels to show per kernel size, from 1 to 32.

    Returns
    -------
    figure : matplotlib.figure.Figure
        A new figure with one row per kernel size. Each row shows the rank-transformed image,
        followed by one feature map per kernel.

    Examples
    --------
    >>> import numpy as np
    >>> from labelrank import PreferenceNetClassifier, plot
    >>> images = np.random.default_rng(0).random((8, 10, 10))
    >>> model = PreferenceNetClassifier(kernel_sizes=3, n_kernels=4, max_epochs=1, random_state=0)
    >>> figure = plot.feature_maps(model.fit(images, [0, 1] * 4), images[0], n_kernels=2)
    >>> len(figure.axes)  # the image, two feature maps and the color bar
    4
    """
    _check_fitted_model(model, PreferenceNetClassifier)
    validate_params({"n_kernels": n_kernels}, {"n_kernels": Interval(Integral, 1, 32)})
    quantiles = model._compute_quantiles(np.asarray(image)[None])
    kernel_banks = model.kernels_  # One (n_kernels, height, width) array per kernel size.
    n_columns = 1 + min(n_kernels, len(kernel_banks[0]))
    figure, axes = create_image_grid(len(kernel_banks) * n_columns, n_columns, cell_size=1.3)
    for row, bank in enumerate(kernel_banks):
        image_ax, *map_axes = axes[row * n_columns : (row + 1) * n_columns]
        image_ax.imshow(quantiles[0], cmap="gray")
        image_ax.set_ylabel("{} x {}".format(*bank.shape[1:]))
        correlation_maps = spearman_scan(quantiles, bank[:n_kernels])[0]
        for ax, correlations in zip(map_axes, correlation_maps, strict=True):
            heatmap = ax.imshow(correlations, cmap="RdBu_r", vmin=-1, vmax=1)
    figure.colorbar(heatmap, ax=axes, label="rho")
    figure.suptitle("Pixel ranks and feature maps")
    return figure


def _draw_subtree(ax: Axes, nodes: Iterator[ExportNode], leaf_indices: Iterator[int]) -> float:
    """Draw the next subtree of the preorder sequence `nodes`, and return the y of its root.

    The x coordinate of a node is its depth. Each leaf takes its y from `leaf_indices`.
    """
    node = next(nodes)
    if node.ranking is None:  # An internal node.
        left_y = _draw_subtree(ax, nodes, leaf_indices)
        right_y = _draw_subtree(ax, nodes, leaf_indices)
        ax.plot([node.depth] * 2, [left_y, right_y], color="0.5", linewidth=1)
        y = (left_y + right_y) / 2
    else:
        y = next(leaf_indices)
        # A subtree that is cut off at max_depth is not uniform if its leaves' rankings differ.
        suffix = "" if node.is_uniform else ", splits further"
        text = f"{_format_leaf_ranking(node.ranking)}  ({node.weight:,.0f}{suffix})"
        box_style = {"boxstyle": "round", "facecolor": "#e3eefa", "edgecolor": "none"}
        ax.text(node.depth + 0.04, y, text, va="center", size=8, bbox=box_style)
    if node.depth:
        ax.plot([node.depth - 1, node.depth], [y] * 2, color="0.5", linewidth=1)
        ax.text(node.depth - 0.97, y - 0.06, escape_mathtext(node.condition), size=8, va="bottom")
    return y


def _format_leaf_ranking(labels: NameArray) -> str:
    names = [
        truncate_label(label, _MAX_LEAF_LABEL_LENGTH) for label in labels[:_MAX_LABELS_PER_LEAF]
    ]
    if len(labels) > _MAX_LABELS_PER_LEAF:
        names.append("…")
    return escape_mathtext(" > ".join(names))


def _check_fitted_model(model: Any, *expected_types: type) -> None:
    if not isinstance(model, expected_types):
        type_names = " or ".join(expected_type.__name__ for expected_type in expected_types)
        raise TypeError(f"model must be an instance of {type_names}, got {type(model).__name__}.")
    check_is_fitted(model)
