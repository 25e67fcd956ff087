"""Tests of `PreferenceNetClassifier` through its public interface."""

import pickle

import joblib
import numpy as np
import pytest
from hypothesis import given, settings
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV

from data.strategies import seeds
from labelrank import PreferenceNetClassifier
from labelrank.image import spearman_scan

CLASSES = np.array(["axis_horizontal", "axis_vertical", "diagonal_falling", "diagonal_rising"])


def make_stripe_images(n_images, shape=(16, 20), seed=0, period=6):
    """Return noisy sinusoidal stripes with random phases, labeled by their orientation."""
    rng = np.random.default_rng(seed)
    class_indices = np.arange(n_images) % len(CLASSES)
    rows, columns = np.indices(shape)
    distances = np.stack([rows, columns, rows - columns, rows + columns])[class_indices]
    phases = distances / period + rng.random((n_images, 1, 1))
    pixels = 128 + 50 * np.sin(2 * np.pi * phases) + rng.normal(0, 30, phases.shape)
    return pixels.clip(0, 255).astype(np.uint8), CLASSES[class_indices]


X, Y = make_stripe_images(200)
X_TEST, Y_TEST = make_stripe_images(100, seed=1)


def make_classifier(**params):
    """Return a seeded classifier that trains for few epochs."""
    return PreferenceNetClassifier(**{"max_epochs": 8, "random_state": 0} | params)


@pytest.fixture(scope="module")
def fitted_model():
    return make_classifier().fit(X, Y)


def test_predictions_probabilities_and_scores_are_consistent(fitted_model):
    scores = fitted_model.decision_function(X_TEST)
    probabilities = fitted_model.predict_proba(X_TEST)
    assert_array_equal(fitted_model.classes_, CLASSES)
    assert_array_equal(fitted_model.predict(X_TEST), CLASSES[scores.argmax(axis=1)])
    assert_array_equal(probabilities.argsort(axis=1), scores.argsort(axis=1))
    assert_allclose(probabilities.sum(axis=1), 1)


def test_classifier_learns_stripe_orientation(fitted_model):
    assert fitted_model.score(X_TEST, Y_TEST) > 0.97
    assert fitted_model.history_[0] < fitted_model.history_[-1]


def test_prediction_accepts_batches_of_zero_and_one_images(fitted_model):
    assert fitted_model.predict_proba(X[:0]).shape == (0, 4)
    expected = fitted_model.decision_function(X_TEST)[70:71]
    assert_allclose(fitted_model.decision_function(X_TEST[70:71]), expected, atol=1e-6)


def test_default_parameters_learn_handwritten_digits():
    digits = load_digits()
    model = PreferenceNetClassifier(random_state=0).fit(digits.images[::2], digits.target[::2])
    assert model.score(digits.images[1::2], digits.target[1::2]) > 0.96


@pytest.mark.parametrize("params", [{}, {"average": 2, "flip": True}, {"pooling": "max"}])
@settings(max_examples=3)
@given(seeds)
def test_classifier_is_invariant_to_increasing_brightness_change(params, seed):
    rng = np.random.default_rng(seed)
    model = make_classifier(max_epochs=2, **params).fit(X, Y)
    expected = model.decision_function(X_TEST)

    tone_curves = np.cumsum(rng.exponential(size=(len(X_TEST), 256)) ** 3 + 1e-6, axis=1)
    transformed = [curve[image] for curve, image in zip(tone_curves, X_TEST, strict=True)]
    assert_array_equal(model.decision_function(np.stack(transformed)), expected)
    gamma_corrected_model = clone(model).fit((X / 255) ** 0.4, Y)
    assert_array_equal(gamma_corrected_model.decision_function(X_TEST), expected)
    # A decreasing transform reverses the ranks, so it must change the scores.
    assert not np.allclose(model.decision_function(255 - X_TEST), expected)


def test_training_increases_correlation_of_kernels_with_images():
    def compute_mean_peak_rho(learning_rate):
        model = make_classifier(
            kernel_sizes=5, n_kernels=4, kernel_learning_rate=learning_rate, max_epochs=20
        )
        (kernels,) = model.fit(*make_stripe_images(400)).kernels_
        return np.abs(spearman_scan(X_TEST, kernels)).max(axis=(0, 2, 3)).mean()

    assert compute_mean_peak_rho(0.02) > compute_mean_peak_rho(0) + 0.1


def test_paper_configuration_learns_stripe_orientation():
    model = PreferenceNetClassifier.paper(kernel_sizes=[3, 5], random_state=0)
    model.fit(*make_stripe_images(1000))
    assert [kernels.shape for kernels in model.kernels_] == [(1, 3, 3), (1, 5, 5)]
    assert model.branches_[0].network.settings.output_staircase.n_steps == 2
    # Random guessing scores 0.25. The bound is loose because steep staircases amplify rounding
    # errors: accuracy ranges from 0.55 to 0.98 across seeds and compilers.
    assert model.score(X_TEST, Y_TEST) > 0.5


def test_model_depends_on_seed_but_not_on_thread_count():
    def compute_scores(**params):
        model = make_classifier(batch_size=100, max_epochs=3, flip=True, **params)
        return model.fit(X, Y).decision_function(X)

    expected = compute_scores(n_jobs=1)
    assert_array_equal(compute_scores(n_jobs=5), expected)
    assert not np.allclose(compute_scores(random_state=1), expected)


def test_flip_makes_predictions_invariant_to_mirroring():
    model = make_classifier(flip=True).fit(X, Y == "axis_vertical")
    assert_allclose(model.predict_proba(X_TEST[:, :, ::-1]), model.predict_proba(X_TEST))
    assert model.score(X_TEST, Y_TEST == "axis_vertical") > 0.97


def test_color_images_with_equal_channels_are_equivalent_to_grayscale(fitted_model):
    rgba_images = np.stack([X, X, X, np.zeros_like(X)], axis=-1)
    actual = make_classifier().fit(rgba_images, Y).predict_proba(X)
    assert_array_equal(actual, fitted_model.predict_proba(rgba_images[..., :3]))


def test_large_images_are_downsampled_by_default():
    model = make_classifier().fit(*make_stripe_images(80, (150, 200), period=20))
    assert model.average_ == 3
    assert model.score(*make_stripe_images(40, (150, 200), seed=1, period=20)) > 0.9


def test_zero_weight_images_and_weight_scale_have_no_effect(fitted_model):
    extra_images, _ = make_stripe_images(30, seed=2)
    wrong_labels = Y[1:31]
    sample_weight = np.r_[np.full(len(X), 7), np.zeros(30)]
    model = make_classifier().fit(np.r_[X, extra_images], np.r_[Y, wrong_labels], sample_weight)
    assert_array_equal(model.decision_function(X), fitted_model.decision_function(X))


def test_sample_weight_determines_class_priors_of_identical_images():
    model = make_classifier(max_epochs=100, dropout=0)
    model.fit(np.zeros((64, 4, 4)), [0, 1] * 32, sample_weight=[7, 3] * 32)
    assert_allclose(model.predict_proba(np.zeros((1, 4, 4))), [[0.7, 0.3]], atol=0.03)


@pytest.mark.parametrize(
    "y", [[9, -3], ["b", "a"], [True, False], [2.0, 1.0], np.array(["b", "a"], object)]
)
@pytest.mark.parametrize("shape", [(1, 2), (2, 2), (3, 40)])
def test_fit_on_two_images_supports_any_label_type(y, shape):
    ramp = np.arange(np.prod(shape)).reshape(shape)
    images = [ramp, -ramp]
    model = PreferenceNetClassifier(random_state=0).fit(images, y)
    assert_array_equal(model.predict(images), y)
    assert_array_equal(model.decision_function(images) > 0, [True, False])


def test_classifier_supports_grid_search():
    search = GridSearchCV(make_classifier(), {"n_kernels": [1, 8]}, scoring="roc_auc", cv=2)
    assert search.fit(X, Y == "axis_vertical").best_score_ > 0.95


def test_pickled_and_memory_mapped_models_give_equal_scores(fitted_model, tmp_path):
    joblib.dump(fitted_model, path := tmp_path / "model.joblib")
    for loaded in pickle.loads(pickle.dumps(fitted_model)), joblib.load(path, mmap_mode="r"):
        assert_array_equal(loaded.decision_function(X), fitted_model.decision_function(X))


def test_verbose_shows_progress_bar(capsys):
    make_classifier(max_epochs=1, verbose=True).fit(X, Y)
    assert "200/200" in capsys.readouterr().err


def test_diverging_fit_raises_and_keeps_previous_model():
    model = make_classifier().fit(X, Y)
    expected = model.decision_function(X)
    with pytest.raises(ValueError, match="diverged"):
        model.set_params(learning_rate=1e9, flip=True, average=2).fit(X, Y)
    assert_array_equal(model.decision_function(X), expected)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"kernel_sizes": [3, 17]}, "kernel_sizes defines a 17x17 .* larger than the 16x20 images"),
        ({"kernel_sizes": 9, "average": 2}, "larger than the 8x10 images.*average"),
        ({"kernel_sizes": 1}, "at least 2 pixels, got 1x1"),
        ({"kernel_sizes": []}, "kernel_sizes must be"),
        ({"average": 17}, "average defines a 17x17 window"),
        ({"shift": 16}, "shift must be less than .* got 16"),
        ({"n_kernels": 4096, "n_hidden": 4096}, "limit is 50,000,000"),
        ({"n_kernels": 4096, "kernel_sizes": 16}, "1,048,576 weights, .* limit of 1,000,000"),
        ({"device": "gpu"}, "device must be"),
    ],
)
def test_fit_rejects_invalid_parameters(params, message):
    with pytest.raises(ValueError, match=message):
        make_classifier(**params).fit(X, Y)


@pytest.mark.parametrize(
    ("images", "y", "message"),
    [
        ([X[0], X[1, 1:]], [0, 1], "items of X must have the same size"),
        (np.where(X == 9, np.nan, X), Y, r"X\[\d+, \d+, \d+\] is nan"),
        (X.reshape(200, -1), Y, r"X\.reshape"),
        (X, Y[1:], "200 images, but y has 199"),
        (X, np.ones(200), "at least 2 classes .* got 1"),
        (X[:0], [], "at least 2 classes .* got 0"),
        (X, np.linspace(0, 1, 200), "continuous"),
        (X[:3], ["a", None, "b"], r"y\[1\] is missing"),
        (X[:3], [0, 1, np.nan], r"y\[2\] is missing"),
    ],
)
def test_fit_rejects_invalid_data(images, y, message):
    with pytest.raises(ValueError, match=message):
        make_classifier().fit(images, y)


def test_predict_before_fit_raises_not_fitted_error():
    with pytest.raises(NotFittedError):
        make_classifier().predict(X)


@pytest.mark.parametrize(
    ("images", "message"),
    [
        (X.transpose(0, 2, 1), "20x16 images, but the model was fitted on 16x20"),
        (X[0], r"image\[None\]"),
        (np.stack([X[0]] * 3, axis=-1), r"image\[None\]"),
        (X * np.nan, "is nan"),
    ],
    ids=["transposed", "single_gray_image", "single_color_image", "nan"],
)
def test_predict_rejects_invalid_images(fitted_model, images, message):
    with pytest.raises(ValueError, match=message):
        fitted_model.predict(images)
