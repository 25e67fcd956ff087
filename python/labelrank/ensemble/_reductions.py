"""Rankers that reduce label ranking to problems for any scikit-learn classifier or regressor."""

import copy
from abc import abstractmethod
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.base import is_classifier, is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils import check_random_state
from sklearn.utils.parallel import Parallel, delayed

from labelrank import _core
from labelrank.base import BaseRanker, PredictionHook
from labelrank.calibration._pairs import calibrate_scores
from labelrank.preprocessing._encoding import fit_encoding
from labelrank.preprocessing._samples import LabeledSamples
from labelrank.preprocessing._schema import FeatureSchema
from labelrank.preprocessing._training import TrainingSet
from labelrank.utils._devices import ExecutionContext
from labelrank.utils._estimators import (
    check_estimator,
    check_sample_weight_support,
    clone_and_fit,
    get_fit_param_name,
)
from labelrank.utils._frames import get_column_names, take_rows
from labelrank.utils._typing import FloatArray, IntArray, RandomStateLike, TableLike

MAX_PAIRWISE_LABELS = 200
# With fewer rows, a held-out fold is too small, and calibration uses the training rows instead.
_MIN_ROWS_FOR_HOLDOUT = 50


class BaseReductionRanker(BaseRanker):
    """Fits clones of a base estimator on standardized features, or a Pipeline on the raw `X`."""

    estimators_: list[Any]

    @property
    @abstractmethod
    def _base_estimator(self) -> Any: ...

    def _check_columns(self, schema: FeatureSchema, values: FloatArray) -> None:
        if not isinstance(self._base_estimator, Pipeline):
            super()._check_columns(schema, values)

    def _fit_encoding(self, data: TrainingSet) -> tuple[LabeledSamples, TableLike]:
        """Set `encoding_`, and return the training rankings and the base estimator's inputs."""
        check_sample_weight_support(self._base_estimator, data.weights)
        samples, rng = LabeledSamples.from_training_set(data), check_random_state(self.random_state)
        self.encoding_ = None
        if not isinstance(self._base_estimator, Pipeline):
            self.encoding_ = fit_encoding(
                data.features, samples.rows, rng, n_threads=1, binned=False
            )
        return samples, self._get_training_inputs(data, samples.rows)

    def _fit_estimators(
        self,
        fit: Callable[..., Any],
        inputs: TableLike,
        targets: Iterable[FloatArray],
        weights: FloatArray,
    ) -> None:
        """Set `estimators_` by calling `fit` for each target, in parallel and with one seed."""
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        self.estimators_ = Parallel(self.n_jobs)(
            delayed(fit)(self._base_estimator, seed, inputs, target, weights) for target in targets
        )

    def _get_training_inputs(self, data: TrainingSet, rows: IntArray) -> TableLike:
        if self.encoding_ is None:
            return data.take_raw_rows(rows)
        return self.encoding_.transform(data.features[rows], 1)

    def _predict_table(self, predict: PredictionHook, X: TableLike) -> FloatArray:
        if (encoding := self.encoding_) is not None:
            return super()._predict_table(
                lambda features, context: predict(encoding.transform(features, 1), context), X
            )
        schema, context = self._schema, self._get_context()
        if schema.names is None:
            return predict(schema.expand(schema.convert(X)), context)
        if get_column_names(X) is None:
            X = pd.DataFrame(X, columns=schema.names)
        return predict(schema.select_columns(X), context)


class PairwiseRanker(BaseReductionRanker):
    """Ranker that fits one binary classifier per pair of labels.

    Each classifier trains on the rows in which both labels are known, and a tie counts half for
    each class. A label's score is the sum of its probabilities of winning. There may be up to 200
    labels.

    Parameters
    ----------
    classifier : estimator
        A scikit-learn classifier. It receives standardized numbers and indicator columns, with no
        missing values. A Pipeline instead receives the columns of `X` unconverted.
    allow_ties : bool, default=False
        Whether predictions may tie labels. The tie rule is fitted on held-out rows.
    n_jobs : int, default=None
        Number of classifiers to fit in parallel. As in scikit-learn, None means 1.
    random_state : int or RandomState, default=None
        Seeds the classifiers unless they have a seed.

    Attributes
    ----------
    estimators_ : list of estimator or float
        The fitted classifier of each pair, in the order of `numpy.triu_indices`. A pair in which
        one label never wins has a constant instead: the probability that its first label wins.
    labels_ : ndarray of shape (n_labels,)
        Label names, or column indices if `y` was an array.
    n_features_in_ : int
        Number of columns of `X` seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Column names of `X`. Defined only if `X` was a DataFrame.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from labelrank import PairwiseRanker, datasets
    >>> X, y = datasets.load_example("iris")
    >>> PairwiseRanker(LogisticRegression()).fit(X, y).predict_orderings(X[:1])
    [['setosa', 'versicolor', 'virginica']]
    """

    def __init__(
        self,
        classifier: Any,
        *,
        allow_ties: bool = False,
        n_jobs: int | None = None,
        random_state: RandomStateLike = None,
    ) -> None:
        self.classifier = classifier
        self.allow_ties = allow_ties
        self.n_jobs = n_jobs
        self.random_state = random_state

    @property
    def _base_estimator(self) -> Any:
        return self.classifier

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_estimator(self.classifier, "classifier", "a model, such as LogisticRegression()")
        if is_regressor(self.classifier):
            raise ValueError(
                f"classifier must be a classifier, got the regressor {self.classifier!r}. Use "
                "LabelwiseRanker for a regressor."
            )

    def _fit(self, data: TrainingSet) -> None:
        if len(self.labels_) > MAX_PAIRWISE_LABELS:
            raise ValueError(
                f"PairwiseRanker takes up to {MAX_PAIRWISE_LABELS} labels, and y has "
                f"{len(self.labels_):,}. Use LabelwiseRanker."
            )
        samples, inputs = self._fit_encoding(data)
        columns = samples.positions.T
        outcomes = (
            np.sign(columns[second] - columns[first]) for first, second in self._iter_pairs()
        )
        self._fit_estimators(_fit_pair_classifier, inputs, outcomes, samples.weights)

    def _iter_pairs(self) -> Iterable[tuple[int, int]]:
        return zip(*np.triu_indices(len(self.labels_), 1), strict=True)

    def _predict_scores(self, features: TableLike, context: ExecutionContext) -> FloatArray:
        scores = np.zeros((len(features), len(self.labels_)))
        for (first, second), model in zip(self._iter_pairs(), self.estimators_, strict=True):
            probabilities = _predict_win_probability(model, features)
            scores[:, first] += probabilities
            scores[:, second] += 1 - probabilities
        return scores

    def _predict_pairwise(self, features: TableLike, context: ExecutionContext) -> FloatArray:
        probabilities = np.full((len(features), len(self.labels_), len(self.labels_)), 0.5)
        for (first, second), model in zip(self._iter_pairs(), self.estimators_, strict=True):
            probabilities[:, first, second] = _predict_win_probability(model, features)
            probabilities[:, second, first] = 1 - probabilities[:, first, second]
        return probabilities


class LabelwiseRanker(BaseReductionRanker):
    """Ranker that fits one regressor per label to the label's position.

    Each regressor trains on the rows in which its label is known. Tied labels get their average
    position, and the positions of a partial ranking are rescaled to the range of all labels.
    `predict_pairwise` is calibrated by an additional fit that holds out a fifth of the rows.

    Parameters
    ----------
    regressor : estimator
        A scikit-learn regressor. It receives standardized numbers and indicator columns, with no
        missing values. A Pipeline instead receives the columns of `X` unconverted.
    allow_ties : bool, default=False
        Whether predictions may tie labels. The tie rule is fitted on held-out rows.
    n_jobs : int, default=None
        Number of regressors to fit in parallel. As in scikit-learn, None means 1.
    random_state : int or RandomState, default=None
        Seeds the held-out rows, and the regressors unless they have a seed.

    Attributes
    ----------
    estimators_ : list of estimator or float
        The fitted regressor of each label. A label whose position never varies has a constant
        score instead.
    labels_ : ndarray of shape (n_labels,)
        Label names, or column indices if `y` was an array.
    n_features_in_ : int
        Number of columns of `X` seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Column names of `X`. Defined only if `X` was a DataFrame.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> from labelrank import LabelwiseRanker, datasets
    >>> X, y = datasets.load_example("iris")
    >>> LabelwiseRanker(Ridge(), random_state=0).fit(X, y).predict_orderings(X[:1])
    [['setosa', 'versicolor', 'virginica']]
    """

    def __init__(
        self,
        regressor: Any,
        *,
        allow_ties: bool = False,
        n_jobs: int | None = None,
        random_state: RandomStateLike = None,
    ) -> None:
        self.regressor = regressor
        self.allow_ties = allow_ties
        self.n_jobs = n_jobs
        self.random_state = random_state

    @property
    def _base_estimator(self) -> Any:
        return self.regressor

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_estimator(self.regressor, "regressor", "a model, such as Ridge()")
        if is_classifier(self.regressor):
            raise ValueError(
                f"regressor must be a regressor, got the classifier {self.regressor!r}. Use "
                "PairwiseRanker for a classifier."
            )

    def _fit(self, data: TrainingSet) -> None:
        self._fit_regressors(data)
        rng = check_random_state(self.random_state)
        splits = data.split(rng)
        if data.ranked.sum() >= _MIN_ROWS_FOR_HOLDOUT and splits:
            calibration_model, rows = copy.copy(self), splits[0].test
            calibration_model._fit_regressors(data.take(splits[0].train))
        else:
            calibration_model, rows = self, np.flatnonzero(data.ranked)
        scores = calibration_model._score_training_rows(data, rows)
        self.link_ = calibrate_scores(scores, data.positions[rows], data.weights[rows], rng)

    def _fit_regressors(self, data: TrainingSet) -> None:
        samples, inputs = self._fit_encoding(data)
        # Ties are averaged, and partial rankings are rescaled to all labels.
        positions = _core.expected_positions(samples.positions, 1).astype(np.float64)
        # Centered and negated, so that a higher target is a better label.
        targets = ((len(self.labels_) + 1) / 2 - column for column in positions.T)
        self._fit_estimators(_fit_label_regressor, inputs, targets, samples.weights)

    def _predict_scores(self, features: TableLike, context: ExecutionContext) -> FloatArray:
        scores = np.empty((len(features), len(self.labels_)))
        # scikit-learn's estimators reject an input without rows.
        for label, model in enumerate(self.estimators_ if len(features) else []):
            is_constant = isinstance(model, float)
            scores[:, label] = model if is_constant else model.predict(features).ravel()
        return scores


def _fit_pair_classifier(
    classifier: Any, seed: int, inputs: TableLike, outcomes: FloatArray, weights: FloatArray
) -> Any:
    """Fit a clone to `outcomes` of 1 (win), 0 (tie), -1 (loss) or NaN, or return a constant."""
    if not (outcomes > 0).any() or not (outcomes < 0).any():
        is_known = ~np.isnan(outcomes)
        if not is_known.any():
            return 0.5
        return float(np.average((1 + outcomes[is_known]) / 2, weights=weights[is_known]))
    # A tied row appears in both classes, with half its weight in each.
    wins, losses = np.flatnonzero(outcomes >= 0), np.flatnonzero(outcomes <= 0)
    rows, classes = np.r_[wins, losses], np.repeat([1, 0], [len(wins), len(losses)])
    order = np.argsort(rows, kind="stable")
    rows, classes = rows[order], classes[order]
    is_tied = outcomes[rows] == 0
    sample_weight = _omit_uniform_weights(weights[rows] * np.where(is_tied, 0.5, 1))
    if not get_fit_param_name(classifier, "sample_weight") and is_tied.any():
        # Without sample weights, duplicating the untied rows gives the same proportions.
        rows, classes = (np.repeat(values, np.where(is_tied, 1, 2)) for values in (rows, classes))
    X = take_rows(inputs, rows)
    return clone_and_fit(classifier, seed, X, classes, sample_weight=sample_weight)


def _fit_label_regressor(
    regressor: Any, seed: int, inputs: TableLike, targets: FloatArray, weights: FloatArray
) -> Any:
    """Fit a clone to the known `targets`, or return their value if constant (0 if all NaN)."""
    rows = np.flatnonzero(~np.isnan(targets))
    if len(np.unique(targets[rows])) < 2:
        return float(targets[rows[:1]].sum())
    X, sample_weight = take_rows(inputs, rows), _omit_uniform_weights(weights[rows])
    return clone_and_fit(regressor, seed, X, targets[rows], sample_weight=sample_weight)


def _omit_uniform_weights(weights: FloatArray) -> FloatArray | None:
    return weights if np.ptp(weights) > 0 else None


def _predict_win_probability(model: Any, inputs: TableLike) -> FloatArray:
    """Return the probability that a pair's first label wins. `model` may be a constant."""
    if isinstance(model, float) or len(inputs) == 0:
        return np.full(len(inputs), model if isinstance(model, float) else 0.5)
    if hasattr(model, "predict_proba"):
        return np.asarray(model.predict_proba(inputs)[:, 1], dtype=np.float64)
    if hasattr(model, "decision_function"):
        return np.asarray(expit(model.decision_function(inputs)))
    return np.asarray(model.predict(inputs), dtype=np.float64)
