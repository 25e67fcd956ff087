"""Tests of the plotting functions."""

import io

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal

import labelrank as lr
from data.saved_models import IMAGES, MODEL_DIRECTORY
from labelrank import plot
from labelrank.activations import positive_smooth_staircase, smooth_staircase


@pytest.fixture(autouse=True)
def render_and_close_figures():
    """Render every figure after the test, because some errors occur only at draw time."""
    pyplot.close("all")
    yield
    for number in pyplot.get_fignums():
        pyplot.figure(number).savefig(io.BytesIO(), format="svg")
    pyplot.close("all")


def load_saved_model(name):
    return lr.io.load(MODEL_DIRECTORY / "format1" / f"{name}.lrk")


@pytest.mark.parametrize(
    ("kind", "function"), [("pss", positive_smooth_staircase), ("ss", smooth_staircase)]
)
def test_staircase_plots_activation_values(kind, function):
    x, y = plot.staircase(3, kind).lines[0].get_data()
    assert_allclose(y, function(x, 3, sharpness=10))
    assert_allclose(y[[0, -1]], [0, 3], atol=1e-3)


def test_learning_curve_plots_history():
    ranker, classifier = load_saved_model("pnn"), load_saved_model("images")
    training_line, validation_line = plot.learning_curve(ranker).lines
    assert_array_equal(training_line.get_ydata(), ranker.history_)
    assert_array_equal(validation_line.get_ydata(), ranker.validation_history_)
    assert_array_equal(plot.learning_curve(classifier).lines[0].get_ydata(), classifier.history_)


def test_learning_curve_rejects_unsupported_model():
    with pytest.raises(TypeError, match=r"instance of PNNRanker.*, got ForestRanker"):
        plot.learning_curve(load_saved_model("forest"))


def test_pair_probabilities_sorts_labels_and_escapes_mathtext():
    ax = plot.pair_probabilities([[0.5, 0.2], [0.8, 0.5]], ["$5 to $10", r"$\frac$"])
    assert [label.get_text() for label in ax.get_yticklabels()] == [r"\$\frac\$", r"\$5 to \$10"]
    assert_array_equal(ax.images[0].get_array().filled(nan), [[nan, 0.8], [0.2, nan]])


def test_pair_probabilities_rejects_non_square_matrix():
    with pytest.raises(ValueError, match=r"must have shape \(3, 3\).*got \(3, 2\)"):
        plot.pair_probabilities(np.ones((3, 2)))


def test_positions_ranks_only_known_labels():
    truth = pd.DataFrame([[1, 2, 3], [nan, 1, 3], [1, nan, nan]], columns=list("abc"))
    predicted = pd.DataFrame([[3, 1, 2]] * 3, columns=list("cab"))
    fractions = plot.positions(truth, predicted).images[0].get_array()
    assert_array_equal(fractions, np.eye(3))


def test_rank_roc_reports_auc_per_rank():
    ax = plot.rank_roc([[1, 2, 3], [2, 1, 3]], scores=[[3, 2, 1], [3, 2, 1]])
    actual = [text.get_text() for text in ax.get_legend().get_texts()]
    assert actual == ["top 1: AUC 0.75", "top 2: AUC 1.00"]


def test_calibration_plots_observed_win_rate():
    line = plot.calibration([[1, 2, 3], [2, 1, 3]], np.full((2, 3, 3), 0.5)).lines[1]
    assert_allclose(line.get_xydata(), [[0.5, 5 / 6]])


@pytest.mark.parametrize("max_depth", [0, 1, 6])
def test_tree_text_matches_rules(max_depth):
    model = load_saved_model("mmdt")
    texts = [text.get_text().split("  (")[0] for text in plot.tree(model, max_depth).texts]
    rules = model.rules(max_depth)
    assert len(texts) == rules.count("if ") + rules.count("(weight")
    assert all(text in rules for text in texts)


def test_kernels_plots_weight_ranks():
    model = load_saved_model("images")
    actual = plot.kernels(model).axes[1].images[0].get_array()
    assert_array_equal(np.argsort(actual, axis=None), np.argsort(model.kernels_[0][1], axis=None))


def test_feature_maps_match_spearman_scan():
    model = load_saved_model("images")
    actual = [ax.images[0].get_array() for ax in plot.feature_maps(model, IMAGES[0]).axes[1:3]]
    assert_allclose(actual, lr.image.spearman_scan(IMAGES[:1], model.kernels_[0])[0], atol=1e-6)


def test_rank_roc_skips_rows_without_scores():
    truth, scores = [[1, 2, 3], [2, 1, 3], [3, 2, 1]], [[3, 2, 1], [3, 2, 1], [nan, nan, nan]]
    legend = plot.rank_roc(truth, scores).get_legend()
    assert [text.get_text() for text in legend.get_texts()] == [
        "top 1: AUC 0.75",
        "top 2: AUC 1.00",
    ]


def test_pair_probabilities_rejects_wrong_label_count():
    with pytest.raises(ValueError, match="labels must name the 2 labels of pairwise, got 3"):
        plot.pair_probabilities(np.full((2, 2), 0.5), ["a", "b", "c"])
