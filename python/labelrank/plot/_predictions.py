"""Plots of predictions: pairwise probabilities, confusion of positions, ROC and calibration."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter
from scipy.stats import rankdata
from sklearn.metrics import auc, roc_curve

from labelrank.metrics import calibration_curve, check_metric_inputs
from labelrank.plot._utils import escape_mathtext, get_or_create_axes, truncate_label
from labelrank.rankings._validation import check_label_matrix, check_positions
from labelrank.utils._typing import BoolArray, FloatArray, TableLike

# Heat maps with more labels than these omit the cell values and the label names, respectively.
_MAX_ANNOTATED_LABELS = 12
_MAX_NAMED_LABELS = 40
_MAX_TICK_LABEL_LENGTH = 20
_MAX_POSITION_BINS = 200


def pair_probabilities(
    pairwise: FloatArray, labels: Iterable[Any] | None = None, *, ax: Axes | None = None
) -> Axes:
    """Plot a heat map of the probability that each label precedes each other label.

    The labels are sorted by decreasing sum of their win probabilities.

    Parameters
    ----------
    pairwise : array-like of shape (n_labels, n_labels) or (n_samples, n_labels, n_labels)
        Output of `predict_pairwise`, or one row of it. Multiple rows are averaged.
    labels : iterable of length n_labels, default=None
        Label names, such as the model's `labels_`. If None, the label indices are used. Names are
        shown for up to 40 labels.
    ax : matplotlib.axes.Axes, default=None
        Axes to draw on. If None, a new figure is created.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes that contain the plot.

    Examples
    --------
    >>> from labelrank import plot
    >>> ax = plot.pair_probabilities([[0.5, 0.2], [0.8, 0.5]], labels=["tea", "coffee"])
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['coffee', 'tea']
    """
    probabilities = np.asarray(pairwise, dtype=np.float64)
    if probabilities.ndim == 3:
        probabilities = probabilities.mean(axis=0)
    names = list(range(len(probabilities)) if labels is None else labels)
    n_labels = len(names)
    if probabilities.shape == 2 * (len(probabilities),) and n_labels != len(probabilities):
        raise ValueError(
            f"labels must name the {len(probabilities)} labels of pairwise, got {n_labels} names."
        )
    if probabilities.shape != (n_labels, n_labels):
        raise ValueError(
            f"pairwise must have shape ({n_labels}, {n_labels}) or (n_samples, {n_labels}, "
            f"{n_labels}), as returned by predict_pairwise, got {np.shape(pairwise)}."
        )
    order = np.argsort(-probabilities.sum(axis=1), kind="stable")
    probabilities = np.where(np.eye(n_labels), np.nan, probabilities[np.ix_(order, order)])
    ax = get_or_create_axes(ax)
    _draw_heatmap(ax, probabilities, "probability", cmap="RdBu", vmin=0, vmax=1)
    tick_labels = [
        escape_mathtext(truncate_label(names[index], _MAX_TICK_LABEL_LENGTH))
        for index in (order if n_labels <= _MAX_NAMED_LABELS else [])
    ]
    ticks = range(len(tick_labels))
    font_size = 10 if n_labels <= _MAX_ANNOTATED_LABELS else 6
    ax.set_xticks(
        ticks, tick_labels, rotation=40, ha="right", rotation_mode="anchor", size=font_size
    )
    ax.set_yticks(ticks, tick_labels, size=font_size)
    ax.set(title="Pairwise win probabilities", ylabel="winning label", xlabel="losing label")
    return ax


def positions(truth: TableLike, predicted: TableLike, *, ax: Axes | None = None) -> Axes:
    """Plot the confusion matrix of true and predicted positions.

    Each column is the distribution of the predicted positions for one true position. Positions are
    recomputed among the labels of a row that are known in both inputs, and tied labels get the
    minimum rank of their group.

    Parameters
    ----------
    truth : array-like or DataFrame of shape (n_samples, n_labels) or (n_labels,)
        True positions: 1 is best, equal values are tied and NaN is unknown.
    predicted : array-like or DataFrame of the same shape as `truth`
        Predicted positions. The columns of two data frames are matched by name.
    ax : matplotlib.axes.Axes, default=None
        Axes to draw on. If None, a new figure is created.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes that contain the plot.

    Examples
    --------
    >>> from labelrank import plot
    >>> ax = plot.positions([[1, 2, 3], [1, 2, 3]], [[1, 2, 3], [1, 3, 2]])
    >>> ax.images[0].get_array().tolist()
    [[1.0, 0.0, 0.0], [0.0, 0.5, 0.5], [0.0, 0.5, 0.5]]
    """
    true_positions, predicted_positions = check_metric_inputs(truth, predicted)
    is_compared = _find_compared_labels(true_positions + predicted_positions)
    true_ranks = _rank_selected_labels(true_positions, is_compared)
    predicted_ranks = _rank_selected_labels(predicted_positions, is_compared)
    n_labels = true_positions.shape[1]
    edges = np.linspace(0.5, n_labels + 0.5, min(n_labels, _MAX_POSITION_BINS) + 1)
    counts = np.histogram2d(predicted_ranks, true_ranks, [edges, edges])[0]
    fractions = counts / np.where(counts.any(axis=0), counts.sum(axis=0), np.nan)
    ax = get_or_create_axes(ax)
    extent = edges[0], edges[-1], edges[-1], edges[0]
    _draw_heatmap(ax, fractions, "fraction per true position", cmap="Blues", vmin=0, extent=extent)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(_MAX_ANNOTATED_LABELS + 1, integer=True))
    ax.set(title="Predicted against true positions", xlabel="true", ylabel="predicted")
    return ax


def rank_roc(
    truth: TableLike,
    scores: FloatArray,
    ranks: Iterable[int] | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Plot, for each rank k, the ROC curve of detecting the true top-k labels from their scores.

    The scores are centered within each row and then pooled over all rows. True ranks are computed
    among the known labels of a row, and tied labels get the minimum rank of their group.

    Parameters
    ----------
    truth : array-like or DataFrame of shape (n_samples, n_labels)
        True positions: 1 is best, equal values are tied and NaN is unknown. The columns must be in
        the order of the model's `labels_`.
    scores : array-like of shape (n_samples, n_labels)
        Output of `decision_function`, where higher is better.
    ranks : iterable of int, default=None
        The values of k. If None, 1 to 5. A value that includes all labels or none is skipped.
    ax : matplotlib.axes.Axes, default=None
        Axes to draw on. If None, a new figure is created.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes that contain the plot.

    Examples
    --------
    >>> from labelrank import plot
    >>> ax = plot.rank_roc([[1, 2, 3], [2, 1, 3]], scores=[[3, 2, 1], [3, 2, 1]])
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['top 1: AUC 0.75', 'top 2: AUC 1.00']
    """
    true_positions, scores = check_positions(truth, "truth"), check_label_matrix(scores, "scores")
    if true_positions.shape != scores.shape:
        raise ValueError(
            f"truth and scores must have the same shape, got {true_positions.shape} and "
            f"{scores.shape}."
        )
    # cross_val_predict returns NaN for the rows that no fold tests.
    is_scored = ~np.isnan(scores).any(axis=1, keepdims=True)
    is_compared = _find_compared_labels(true_positions) & is_scored
    true_ranks = _rank_selected_labels(true_positions, is_compared)
    centered_scores = (scores - scores.mean(axis=1, keepdims=True))[is_compared]
    ax = get_or_create_axes(ax)
    _draw_diagonal(ax)
    for k in range(1, 6) if ranks is None else ranks:
        is_top_k = true_ranks <= k
        if is_top_k.any() and not is_top_k.all():
            fpr, tpr, _ = roc_curve(is_top_k, centered_scores)
            ax.plot(fpr, tpr, label=f"top {k}: AUC {auc(fpr, tpr):.2f}")
    if len(ax.lines) > 1:
        ax.legend(loc="lower right")
    ax.set(title="ROC for each rank", xlabel="false positive rate", ylabel="true positive rate")
    return ax


def calibration(truth: TableLike, pairwise: FloatArray, *, ax: Axes | None = None) -> Axes:
    """Plot the observed win rate of label pairs against their predicted probability.

    This is the reliability diagram of `labelrank.metrics.calibration_curve` with 10 bins. The area
    of a marker increases with the fraction of pairs in its bin.

    Parameters
    ----------
    truth : array-like or DataFrame of shape (n_samples, n_labels)
        True positions: 1 is best, equal values are tied and NaN is unknown. The columns must be in
        the order of the model's `labels_`.
    pairwise : array-like of shape (n_samples, n_labels, n_labels)
        Output of `predict_pairwise`: `pairwise[row, i, j]` is the probability that label `i`
        precedes label `j`.
    ax : matplotlib.axes.Axes, default=None
        Axes to draw on. If None, a new figure is created.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes that contain the plot.

    Examples
    --------
    >>> from labelrank import plot
    >>> truth = [[1, 2], [1, 2], [1, 2], [2, 1]]
    >>> pairwise = [[[0.5, 0.85], [0.15, 0.5]]] * 4
    >>> ax = plot.calibration(truth, pairwise)
    >>> ax.lines[-1].get_xydata().round(2)
    array([[0.85, 0.75]])
    """
    curve = calibration_curve(truth, pairwise)
    ax = get_or_create_axes(ax)
    _draw_diagonal(ax)
    ax.plot(curve["predicted"], curve["observed"], linewidth=1)
    marker_areas = 8 + 600 * curve["pairs"] / curve["pairs"].sum()
    ax.scatter(curve["predicted"], curve["observed"], marker_areas)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    ax.set(
        title="Pairwise calibration", xlabel="predicted win probability", ylabel="observed win rate"
    )
    return ax


def _find_compared_labels(values: FloatArray) -> BoolArray:
    """Return a mask of the values that are not NaN, in rows that have at least two of them."""
    is_known: BoolArray = ~np.isnan(values)
    is_known &= is_known.sum(axis=1, keepdims=True) > 1
    return is_known


def _rank_selected_labels(values: FloatArray, mask: BoolArray) -> FloatArray:
    """Rank the values in `mask` within each row, with minimum ranks for ties, as a flat array."""
    return np.asarray(rankdata(np.where(mask, values, np.inf), "min", axis=1)[mask])


def _draw_diagonal(ax: Axes) -> None:
    ax.plot([0, 1], [0, 1], color="0.7", linestyle=":")


def _draw_heatmap(
    ax: Axes, fractions: FloatArray, colorbar_label: str, **imshow_kwargs: Any
) -> None:
    """Draw a square matrix of fractions. If it is small, annotate each cell with a percentage."""
    image = ax.imshow(fractions, interpolation="nearest", **imshow_kwargs)
    ax.figure.colorbar(image, ax=ax, label=colorbar_label, format=PercentFormatter(1, 0))
    if len(fractions) > _MAX_ANNOTATED_LABELS:
        return
    first_cell_center = image.get_extent()[0] + 0.5
    for row, column in np.argwhere(np.isfinite(fractions)):
        fraction = fractions[row, column]
        brightness = np.mean(image.to_rgba(np.array(fraction))[:3])
        color = "white" if brightness < 0.5 else "black"
        x, y = first_cell_center + column, first_cell_center + row
        ax.text(x, y, f"{100 * fraction:.0f}", ha="center", va="center", color=color, size=8)
