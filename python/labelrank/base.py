"""The estimator contract: base classes that define the public methods of every ranker."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.utils import RegressorTags, check_random_state

from labelrank import _core
from labelrank.calibration._margins import convert_scores_to_margins
from labelrank.calibration._out_of_fold import (
    OutOfFoldPredictions,
    ValidationScores,
    fit_predict_validation,
    refit_out_of_fold,
)
from labelrank.calibration._pairs import PairCalibrator
from labelrank.calibration._ties import TiePredictor
from labelrank.metrics import kendall_tau
from labelrank.preprocessing._label_pairs import LabelPairEncoder, get_prediction_encoder
from labelrank.preprocessing._labels import LabelSchema
from labelrank.preprocessing._samples import LabeledSamples
from labelrank.preprocessing._schema import FeatureSchema
from labelrank.preprocessing._training import (
    TrainingSet,
    check_usable_columns,
    prepare_validation,
    validate_training_data,
)
from labelrank.rankings._orderings import list_orderings
from labelrank.rankings._validation import check_positions, check_rows
from labelrank.utils._constraints import BOOLEAN, Constraint, validate_params
from labelrank.utils._devices import ExecutionContext
from labelrank.utils._estimators import (
    check_estimator,
    check_sample_weight_support,
    clone_and_fit,
    get_split_params,
    rollback_on_error,
)
from labelrank.utils._splits import Split
from labelrank.utils._threads import get_thread_count
from labelrank.utils._typing import FloatArray, IntArray, NameArray, RandomStateLike, TableLike
from labelrank.utils._warnings import suppress_warnings

# A prediction hook, such as `_predict_scores`: maps a model's inputs and an execution context
# (thread count and device) to scores or pair probabilities.
type PredictionHook = Callable[[TableLike, ExecutionContext], FloatArray]


class PersistentEstimator(BaseEstimator):
    """An estimator that pickles the same versioned state as the model file holds.

    The serialization package imports every estimator, so importing it at module level would create
    a cycle. `__getstate__` and `__setstate__` import it when they are called.
    """

    def __getstate__(self) -> dict[str, Any]:
        from labelrank.io.serialization._state import get_pickle_state

        return get_pickle_state(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        from labelrank.io.serialization._state import set_pickle_state

        set_pickle_state(self, state)

    def __copy__(self) -> Self:
        # The default implementation would serialize and validate the whole state.
        copy: Self = type(self).__new__(type(self))
        copy.__dict__.update(vars(self))
        return copy


class BaseRanker(PersistentEstimator, ABC):
    """Base class of the estimators that predict an order over a fixed set of labels.

    A subclass implements `_fit` and `_predict_scores`, and declares `_parameter_constraints`.
    In most models, `link_` calibrates the probability that one label precedes another. If
    `allow_ties` is set, `ties_` decides which labels are predicted as tied.
    """

    labels_: NameArray
    link_: PairCalibrator = PairCalibrator()
    ties_: TiePredictor | None = None
    _schema: FeatureSchema
    _has_named_labels: bool

    # Defaults for the subclasses that do not take these parameters.
    allow_ties: bool = False
    n_jobs: int | None = None
    random_state: RandomStateLike = None

    _parameter_constraints: ClassVar[dict[str, Constraint]] = {}

    def fit(
        self,
        X: TableLike,
        y: TableLike,
        sample_weight: TableLike = None,
        groups: TableLike = None,
        time: TableLike = None,
    ) -> Self:
        """Fit the ranker to features and rankings.

        If fitting fails or is interrupted, the estimator keeps its previous state.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            Features. NaN is a missing value. A DataFrame may also hold categories and dates.
        y : array-like or DataFrame of shape (n_samples, n_labels)
            Label positions: 1 is best, equal values are tied and NaN is unknown.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative row weights. If None, each row has weight 1.
        groups : array-like of shape (n_samples,), default=None
            Rows with the same value are held out together in the model's internal validation.
            If None, an id column whose values repeat defines the groups. Rows that are detected
            as duplicates are also held out together.
        time : str, array-like of shape (n_samples,) or False, default=None
            A column name of `X`, or a date or number for each row. Internal validation then tests
            on later rows than it trains on. If None, a date column by which the rows are sorted
            is used. If False, the rows are treated as unordered.

        Returns
        -------
        self : object
            The fitted ranker.

        Examples
        --------
        >>> from labelrank import LinearRanker, datasets
        >>> X, y = datasets.load_example("iris")
        >>> LinearRanker(random_state=0).fit(X, y).labels_.tolist()
        ['setosa', 'versicolor', 'virginica']
        """
        with rollback_on_error(self):
            data = self._validate_fit_data(X, y, sample_weight, groups, time)
            self.ties_ = None
            with suppress_warnings():
                if self.allow_ties:
                    rng = check_random_state(self.random_state)
                    self.ties_ = TiePredictor.fit(*self._fit_predict_validation(data, rng), rng)
                else:
                    self._fit(data)
        return self

    def predict(self, X: TableLike) -> TableLike:
        """Predict the position of each label.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            Features. The columns of a DataFrame are matched by name.

        Returns
        -------
        positions : ndarray or DataFrame of shape (n_samples, n_labels)
            Positions, where 1 is best; a DataFrame if `y` was one in `fit`. Labels with equal
            scores share a position if the model allows ties, and are otherwise in column order.

        Examples
        --------
        >>> from labelrank import LinearRanker, datasets
        >>> X, y = datasets.load_example("iris")
        >>> LinearRanker(random_state=0).fit(X, y).predict(X[:1])
           setosa  versicolor  virginica
        0       1           2          3
        """
        positions = self._predict_positions(X)
        return self._label_schema.wrap_positions(positions, like=X)

    def predict_orderings(self, X: TableLike) -> list[list[Any]]:
        """Predict each row's label names, from best to worst.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            Features. The columns of a DataFrame are matched by name.

        Returns
        -------
        orderings : list of list
            The label names of each row. If the model allows ties, tied labels form a tuple.

        Examples
        --------
        >>> from labelrank import LinearRanker, datasets
        >>> X, y = datasets.load_example("iris")
        >>> LinearRanker(random_state=0).fit(X, y).predict_orderings(X[-1:])
        [['virginica', 'versicolor', 'setosa']]
        """
        return list_orderings(self._predict_positions(X), self.labels_)

    def decision_function(self, X: TableLike) -> FloatArray:
        """Compute a score for each label, where higher is better.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            Features. The columns of a DataFrame are matched by name.

        Returns
        -------
        scores : ndarray of shape (n_samples, n_labels)
            Scores in the order of `labels_`. `predict` sorts the labels by these scores.

        Examples
        --------
        >>> from labelrank import LinearRanker, datasets
        >>> X, y = datasets.load_example("iris")
        >>> model = LinearRanker(random_state=0).fit(X, y)
        >>> model.labels_[model.decision_function(X[:1]).argmax()]
        'setosa'
        """
        self._check_fitted()
        scores = self._predict_table(self._predict_scores, X)
        if self.ties_ is None:
            return scores
        return self.ties_.equalize_tied_scores(scores, get_thread_count(self.n_jobs))

    def predict_pairwise(self, X: TableLike) -> FloatArray:
        """Predict the probability that each label precedes each other label.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            Features. The columns of a DataFrame are matched by name.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_labels, n_labels)
            Entry `[row, i, j]` is the probability that label `i` is ranked before label `j`.
            A tie counts half for each order, and the diagonal is 0.5.

        Examples
        --------
        >>> from labelrank import ConsensusRanker
        >>> model = ConsensusRanker().fit([[0], [1], [2], [3]], [[1, 2], [1, 2], [1, 2], [2, 1]])
        >>> model.predict_pairwise([[4]]).round(1)
        array([[[0.5, 0.7],
                [0.3, 0.5]]])
        """
        self._check_fitted()
        return self._predict_table(self._predict_pairwise, X)

    def score(self, X: TableLike, y: TableLike, sample_weight: TableLike = None) -> float:
        """Compute the mean Kendall tau-b between the true and the predicted rankings.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            Features. The columns of a DataFrame are matched by name.
        y : array-like or DataFrame of shape (n_samples, n_labels)
            True positions. Each row is scored on its known labels.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative row weights. If None, each row has weight 1.

        Returns
        -------
        tau : float
            The weighted mean, from -1 (reversed) to 1 (identical).

        Examples
        --------
        >>> from labelrank import ConsensusRanker
        >>> X, y = [[0], [1], [2], [3]], [[1, 2], [1, 2], [1, 2], [2, 1]]
        >>> ConsensusRanker().fit(X, y).score(X, y)
        0.5
        """
        predicted = self._predict_positions(X)
        truth = check_positions(self._label_schema.align_columns(y), "y")
        check_rows(X, y, len(predicted), len(truth))
        return float(kendall_tau(truth, predicted, sample_weight=sample_weight))

    @property
    def n_features_in_(self) -> int:
        """Number of columns of `X` seen in `fit`."""
        return self._schema.column_count

    @property
    def feature_names_in_(self) -> NameArray:
        """Column names of `X` seen in `fit`, if it was a DataFrame."""
        if self._schema.names is None:
            raise AttributeError("feature_names_in_ is defined only after a fit on a data frame.")
        return np.fromiter(self._schema.names, object)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "labels_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        # partial_dependence requires a regressor, and positions are a numeric multi-output target.
        tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        tags.input_tags.allow_nan = tags.input_tags.categorical = True
        tags.target_tags.required = tags.target_tags.multi_output = True
        tags.target_tags.single_output = False
        return tags

    # Hooks that a subclass must implement.

    @abstractmethod
    def _fit(self, data: TrainingSet) -> None:
        """Set the fitted attributes from validated training data."""

    @abstractmethod
    def _predict_scores(self, features: FloatArray, context: ExecutionContext) -> FloatArray:
        """Return scores of shape (n_samples, n_labels), where higher is better."""

    # Hooks that a subclass may override.

    def _check_parameters(self) -> None:
        """Validate the constructor parameters. This runs before any data is read."""
        validate_params({"allow_ties": self.allow_ties}, {"allow_ties": BOOLEAN})
        validate_params(vars(self), self._parameter_constraints)

    def _check_columns(self, schema: FeatureSchema, values: FloatArray) -> None:
        """Warn or raise if the model cannot learn from some columns. `values` is `X` as floats."""
        check_usable_columns(schema, values)

    def _get_training_inputs(self, data: TrainingSet, rows: IntArray) -> TableLike:
        """Return the features of `rows` in the form that the prediction hooks take."""
        return data.features[rows]

    def _predict_table(self, predict: PredictionHook, X: TableLike) -> FloatArray:
        """Validate and convert the user's `X`, and apply the prediction hook `predict` to it."""
        context = self._get_context()
        return self._schema.predict_table(lambda features: predict(features, context), X)

    def _predict_positions(self, X: TableLike) -> IntArray:
        scores, n_threads = self.decision_function(X), get_thread_count(self.n_jobs)
        if self.ties_ is None:
            return _core.strict_positions(scores, n_threads)
        return _core.dense_positions(scores, n_threads).astype(np.int64)

    def _predict_pairwise(self, features: FloatArray, context: ExecutionContext) -> FloatArray:
        """Return pair probabilities of shape (n_samples, n_labels, n_labels)."""
        return self.link_.predict_pairwise(self._predict_scores(features, context))

    def _predict_margins(self, features: FloatArray, context: ExecutionContext) -> FloatArray:
        """Return margins of shape (n_samples, n_margins), which can be averaged across models.

        A margin is the expected outcome, from -1 to 1, of a label pair or, with more than 16
        labels, of one label against all others.
        """
        scores = self._predict_scores(features, context)
        return convert_scores_to_margins(scores, self.link_, context.n_threads)

    def _fit_out_of_fold(self, data: TrainingSet, splits: list[Split]) -> OutOfFoldPredictions:
        """Fit on `data`, and predict each split's test rows without training on them."""
        return refit_out_of_fold(self, data, splits, data.take_ranked_subset)

    def _fit_predict_validation(
        self, data: TrainingSet, rng: np.random.RandomState
    ) -> ValidationScores:
        """Fit on `data`, and return the scores of validation rows that the model selects."""
        return fit_predict_validation(self, data, rng)

    # Shared by the hooks.

    @property
    def _label_schema(self) -> LabelSchema:
        return LabelSchema(self.labels_, self._has_named_labels)

    @property
    def _label_pairs(self) -> LabelPairEncoder:
        """The encoder that defines the columns of `_predict_margins`."""
        return get_prediction_encoder(len(self.labels_))

    def _get_context(self) -> ExecutionContext:
        return ExecutionContext(get_thread_count(self.n_jobs), getattr(self, "device", "cpu"))

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def _validate_fit_data(
        self,
        X: TableLike,
        y: TableLike,
        sample_weight: TableLike,
        groups: TableLike = None,
        time: TableLike = None,
    ) -> TrainingSet:
        """Validate the parameters and the arguments of `fit`, and store the data's schemas."""
        self._check_parameters()
        data, values = validate_training_data(X, y, sample_weight, self._check_columns)
        data = prepare_validation(data, values, groups, time)
        self._set_schemas(data)
        return data

    def _set_schemas(self, data: TrainingSet) -> None:
        self._schema = data.feature_schema
        self.labels_, self._has_named_labels = data.label_schema

    def _score_training_rows(self, data: TrainingSet, rows: IntArray) -> FloatArray:
        """Return the predicted label scores for `rows` of the training set."""
        return self._predict_scores(self._get_training_inputs(data, rows), self._get_context())


class MetaRanker(BaseRanker):
    """Base class of the rankers that delegate to a fitted clone of their `estimator` parameter.

    The clone receives the columns of `X` unconverted, so it may be a Pipeline. It predicts with the
    `n_jobs` and `device` of `estimator`.
    """

    estimator: Any

    def _check_parameters(self) -> None:
        check_estimator(self.estimator, "estimator", "a ranker, such as PNNRanker()")
        super()._check_parameters()

    def _check_columns(self, schema: FeatureSchema, values: FloatArray) -> None:
        if isinstance(self.estimator, BaseRanker):
            self.estimator._check_columns(schema, values)

    def _fit_samples(self, data: TrainingSet, samples: LabeledSamples) -> None:
        """Set `estimator_` to a clone that is fitted on the rankings in `samples`."""
        check_sample_weight_support(self.estimator, data.weights)
        X = data.take_raw_rows(samples.rows)
        self.estimator_ = clone_and_fit(
            self.estimator,
            self.random_state,
            X,
            data.label_schema.wrap_positions(samples.positions, like=X),
            sample_weight=samples.weights,
            **get_split_params(data.splitter.take(samples.rows)),
        )

    def _get_training_inputs(self, data: TrainingSet, rows: IntArray) -> TableLike:
        return data.take_raw_rows(rows)

    def _predict_table(self, predict: PredictionHook, X: TableLike) -> FloatArray:
        return predict(X, self._get_context())

    def _predict_scores(self, features: TableLike, context: ExecutionContext) -> FloatArray:
        if hasattr(self.estimator_, "decision_function"):
            return np.asarray(self.estimator_.decision_function(features))
        return -np.asarray(self.estimator_.predict(features), dtype=np.float64)

    def _predict_pairwise(self, features: TableLike, context: ExecutionContext) -> FloatArray:
        estimator = self.estimator_
        # Pipeline and GridSearchCV do not forward predict_pairwise, so unwrap them.
        while not hasattr(estimator, "predict_pairwise"):
            if isinstance(estimator, Pipeline):
                features = estimator[:-1].transform(features) if len(estimator) > 1 else features
                estimator = estimator[-1]
            elif hasattr(estimator, "best_estimator_"):
                estimator = estimator.best_estimator_
            else:
                raise AttributeError(f"{type(estimator).__name__} has no predict_pairwise.")
        return np.asarray(estimator.predict_pairwise(features))
