"""Runs scikit-learn's estimator checks, with their data converted to rankings and images."""

import functools
import inspect

import numpy as np
from scipy.sparse import issparse
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.utils import estimator_checks

import labelrank as lr
from labelrank.base import BaseRanker

RANKERS = [
    lr.AutoRanker(random_state=0),
    lr.ConformalRanker(lr.LinearRanker(), random_state=0),
    lr.ConsensusRanker(),
    lr.ForestRanker(10, random_state=0),
    lr.IBLRanker(random_state=0),
    lr.IGDTRanker(random_state=0),
    lr.LabelwiseRanker(Ridge(), random_state=0),
    lr.LinearRanker(random_state=0),
    lr.MMDTRanker(random_state=0),
    lr.PairwiseRanker(LogisticRegression(), random_state=0),
    lr.PNNRanker(max_epochs=8, random_state=0),
    lr.SelfTrainingRanker(lr.LinearRanker(), random_state=0),
]

# These checks match the text of scikit-learn's error messages. labelrank's messages differ, so
# only the exception type is checked here, and test_estimators.py checks the text.
MESSAGE_CHECKS = {
    "check_complex_data",
    "check_estimators_empty_data_messages",
    "check_fit2d_1feature",
    "check_fit2d_1sample",
    "check_fit2d_predict1d",
    "check_n_features_in_after_fitting",
}

# These checks run because rankers have the tags of a regressor, which partial_dependence requires.
REGRESSION_CHECKS = [
    "check_regressor_multioutput",
    "check_regressors_no_decision_function",
    "check_regressors_train",
    "check_supervised_y_no_nan",
]


def get_expected_failed_checks(estimator):
    """Return a dict from the name of each check that `estimator` fails by design to the reason."""
    reasons = {"check_dtype_object": "a non-numeric value raises ValueError, not TypeError"}
    if isinstance(estimator, BaseRanker):
        reasons["check_requires_y_none"] = "the error message differs from scikit-learn's"
        reasons |= dict.fromkeys(REGRESSION_CHECKS, "y holds positions, and NaN is a valid value")
    else:
        reasons |= dict.fromkeys(
            ["check_n_features_in", "check_n_features_in_after_fitting"],
            "the classifier has image_shape_ instead of n_features_in_",
        )
    if not isinstance(estimator, lr.ConsensusRanker):
        reasons["check_sample_weight_equivalence_on_dense_data"] = (
            "repeated rows change the feature scaling, the folds and the batches"
        )
    return reasons


def convert_argument(method, parameter_name, convert):
    """Wrap `method` so that `convert` is applied to one of its arguments.

    The wrapper exposes the signature of `method` and binds the arguments to it, so the checks
    inspect and call the real parameters.
    """
    signature = inspect.signature(method)

    @functools.wraps(method)
    def wrapper(*args, **kwargs):
        bound = signature.bind(*args, **kwargs)
        bound.arguments[parameter_name] = convert(bound.arguments[parameter_name])
        return method(*bound.args, **bound.kwargs)

    return wrapper


def convert_to_rankings(y):
    """Map the k-th distinct value of a single-output `y` to [1, 2, 3], rotated left by k."""
    if y is None or np.asarray(y).shape[1:] > (1,):
        return y
    shifts = np.unique(np.asarray(y).ravel(), return_inverse=True)[1]
    return (shifts[:, None] + np.arange(3)) % 3 + 1


def convert_to_images(X):
    """Convert each row of a dense 2-D `X` to an image of shape (n_features, 10).

    The classifier uses only the order of pixels, so each value is followed by 9 fixed reference
    values, among which its rank encodes its magnitude.
    """
    if issparse(X) or (rows := np.asarray(X)).ndim != 2:
        return X
    reference_values = np.broadcast_to(np.linspace(-2, 2, 9), (*rows.shape, 9))
    return np.concatenate([rows[:, :, None], reference_values], axis=2)


def run_check(check, estimator, monkeypatch):
    if check.func.__name__ in MESSAGE_CHECKS:
        original_raises = estimator_checks.raises

        def raises_without_match(*args, match=None, **kwargs):
            return original_raises(*args, **kwargs)

        monkeypatch.setattr(estimator_checks, "raises", raises_without_match)
    check(estimator)


@estimator_checks.parametrize_with_checks(
    RANKERS, expected_failed_checks=get_expected_failed_checks
)
def test_ranker_passes_estimator_checks(estimator, check, monkeypatch):
    for owner, name in (BaseRanker, "fit"), (BaseRanker, "score"), (lr.PNNRanker, "partial_fit"):
        wrapper = convert_argument(getattr(owner, name), "y", convert_to_rankings)
        monkeypatch.setattr(owner, name, wrapper)
    run_check(check, estimator, monkeypatch)


class TabularPreferenceNet(lr.PreferenceNetClassifier):
    """Declares 2-D input, without which scikit-learn generates no checks."""

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = True
        return tags


@estimator_checks.parametrize_with_checks(
    [
        TabularPreferenceNet(
            [(1, 10)], n_kernels=32, n_hidden=32, learning_rate=0.02, random_state=0
        )
    ],
    expected_failed_checks=get_expected_failed_checks,
)
def test_image_classifier_passes_estimator_checks(estimator, check, monkeypatch):
    for name in "fit", "decision_function", "predict", "predict_proba":
        wrapper = convert_argument(getattr(TabularPreferenceNet, name), "X", convert_to_images)
        monkeypatch.setattr(TabularPreferenceNet, name, wrapper)
    run_check(check, estimator, monkeypatch)
