"""The Preference Neural Network (PNN) estimator."""

from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state

from labelrank import _core
from labelrank.base import BaseRanker
from labelrank.calibration._out_of_fold import OutOfFoldPredictions
from labelrank.calibration._pairs import CURVATURE_GRID, PairCalibrator
from labelrank.network._config import (
    CANDIDATE_CONFIGS,
    DEFAULT_CONFIG,
    NetworkConfig,
    resolve_config,
)
from labelrank.network._parameters import PARAMETER_CONSTRAINTS, resolve_label_count
from labelrank.network._records import Job, Network
from labelrank.network._search import NetworkEnsemble, search_ensemble, train_single_network
from labelrank.network._trainer import NO_VALIDATION_ROWS, NetworkTrainer, make_zero_moments
from labelrank.preprocessing._encoding import fit_encoding
from labelrank.preprocessing._training import TrainingSet, validate_incremental_data
from labelrank.utils._devices import ExecutionContext, find_gpu, find_prediction_gpu
from labelrank.utils._estimators import rollback_on_error
from labelrank.utils._splits import Split
from labelrank.utils._threads import get_thread_count
from labelrank.utils._typing import Auto, FloatArray, RandomStateLike, TableLike

# partial_fit cannot decay the learning rate, because the total number of epochs is unknown. It uses
# a low constant rate for new networks, and a lower one for networks that `fit` has trained.
_INCREMENTAL_LEARNING_RATE = 0.01
_FINE_TUNING_LEARNING_RATE = 0.001


class PNNRanker(BaseRanker):
    """Preference Neural Network (PNN) ranker.

    The network has one hidden layer of staircase units (sums of shifted sigmoids), and outputs one
    score per label. `fit` cross-validates up to seven configurations of the parameters that are
    "auto", then trains a weighted ensemble of the best ones on all ranked rows: those with at least
    two known labels and a positive weight. A parameter that is set explicitly applies to all
    configurations.

    `n_networks=1, early_stopping=False` skips the search and trains one network for `max_epochs`
    epochs. `PNNRanker.paper()` creates the published configuration.

    Parameters
    ----------
    n_hidden : int or "auto", default="auto"
        Number of hidden units per network. "auto" is 64 or 128, or up to 256 with many labels.
    n_bins : int or "auto", default="auto"
        Number of quantile bins per feature with more than two distinct values. Each bin adds an
        input (a ramp) that rises linearly across it, which lets the network learn sharp thresholds.
        0 disables the bins. "auto" is 0 to 64, and always 0 with more than 256 such features.
    activation : {"pss", "ss", "sigmoid", "tanh", "relu"}, default="pss"
        Activation of the hidden units. The steps of the positive smooth staircase ("pss") start at
        0, and those of the smooth staircase ("ss") are symmetric about 0.
    n_steps : int or "labels", default=2
        Number of steps in the hidden staircase. "labels" is the number of labels.
    sharpness : float or "auto", default="auto"
        Steepness of the staircase steps (the constant `c` of the PNN paper). "auto" is 1 or 3.
    loss : {"auto", "pairwise", "spearman", "staircase"}, default="auto"
        Training objective. "pairwise", which "auto" selects, is a logistic loss on label pairs with
        reduced sensitivity to outliers. "spearman" maximizes the Spearman rho of soft ranks of the
        scores, and "staircase" that of a staircase function of the scores, as in the paper.
    optimizer : {"adamw", "sgd"}, default="adamw"
        "adamw" uses a warm-up followed by a linear decay of the learning rate. "sgd" uses a
        constant rate and no momentum.
    learning_rate : float or "auto", default="auto"
        Peak learning rate. In `fit`, "auto" is 0.01 or 0.03. If training diverges, `fit` raises
        `ValueError`.
    batch_size : int or "auto", default="auto"
        Maximum number of rows per optimizer step. "auto" is 64 below 400 ranked rows, 128 below
        2,000, and otherwise 256.
    max_epochs : int or "auto", default="auto"
        Maximum number of epochs. "auto" is `7000 / sqrt(n_samples + 600)`, and at least 4.
    weight_decay : float or "auto", default="auto"
        Decoupled weight decay, as in AdamW. "auto" is 0.02 to 3.
    dropout : float or "auto", default="auto"
        Dropout probability of a hidden unit, from 0 to 0.99. "auto" is 0 to 0.3.
    weight_dropout : float, default=0.0
        Dropout probability of a weight (DropConnect), from 0 to 0.99.
    n_networks : int or "auto", default="auto"
        Number of networks in the ensemble. "auto" is 2 with more than 100 labels, otherwise 4 with
        at least 5,000 ranked rows, and otherwise 8.
    early_stopping : bool or "auto", default=True
        Whether the search may select a quarter of `max_epochs`. If True or "auto", each
        configuration is validated with that many epochs, and the best two also with `max_epochs`.
        If False, all use `max_epochs`. Unlike in scikit-learn, training does not stop when the
        validation score plateaus, and the final networks train on all rows, with no validation
        fraction withheld.
    boundary : float, "labels" or None, default=None
        If None, features are standardized. Otherwise, each feature's range is scaled to
        `[-boundary, boundary]`, which the steps of the "ss" activation also span. "labels" is
        `2 * (n_labels - 1)`, so that steps are 4 apart with `n_steps="labels"`.
    bias : bool, default=True
        Whether the hidden and output units have biases.
    init_range : float or "auto", default="auto"
        Initial weights are uniform from `-init_range` to `init_range`. "auto" scales each layer's
        range by the inverse square root of its number of inputs.
    straight_through : bool, default=False
        Whether backpropagation uses a staircase's mean derivative instead of its exact derivative,
        which is close to 0 between sharp steps.
    stop_at_rho : float, default=None
        A network stops training after the first epoch whose mean Spearman rho on the training
        batches reaches this value. None disables the check.
    allow_ties : bool, default=False
        Whether predictions may tie labels. The tie rule is fitted on held-out rows.
    device : str, default="cpu"
        "cpu", "cuda" or "cuda:N". A fitted model predicts on the CPU if its GPU is unavailable.
    n_jobs : int, default=None
        Number of threads. None and -1 use all available cores. The fitted model does not depend
        on it.
    random_state : int or RandomState, default=None
        Seeds the validation folds, the initial weights, the row order and the dropout masks.
    verbose : bool, default=False
        Whether to show progress bars.

    Attributes
    ----------
    history_ : ndarray of shape (n_epochs,)
        Mean Spearman rho on the training batches in each epoch, for the first of `networks_`.
    validation_history_ : ndarray of shape (n_epochs,) or None
        Mean Spearman rho on held-out rows after each epoch of the search, for the best
        configuration. None if there was no search.
    search_results_ : DataFrame
        One row per configuration, best first, or empty if there was no search. The columns are
        `tau` (held-out Kendall tau), `part` (ensemble weight), `n_networks` (number of ensemble
        members) and the hyperparameters.
    networks_ : list
        The ensemble members, each with its architecture and weights. Those of the best
        configuration come first.
    encoding_ : object
        The scaling and quantile transforms that map features to network inputs.
    link_ : object
        The calibration that maps score differences to pair probabilities.
    labels_ : ndarray of shape (n_labels,)
        Label names, or column indices if `y` was an array.
    n_features_in_ : int
        Number of columns of `X` seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Column names of `X`. Defined only if `X` was a DataFrame.

    Examples
    --------
    >>> from labelrank import PNNRanker, datasets
    >>> X, y = datasets.load_example("iris")
    >>> model = PNNRanker(max_epochs=40, random_state=0).fit(X[::2], y[::2])
    >>> model.score(X[1::2], y[1::2]) > 0.8
    True
    >>> len(model.networks_)
    8
    """

    networks_: list[Network]
    history_: FloatArray

    _parameter_constraints = PARAMETER_CONSTRAINTS

    def __init__(
        self,
        n_hidden: int | Auto = "auto",
        *,
        n_bins: int | Auto = "auto",
        activation: str = "pss",
        n_steps: int | Literal["labels"] = 2,
        sharpness: float | Auto = "auto",
        loss: str = "auto",
        optimizer: str = "adamw",
        learning_rate: float | Auto = "auto",
        batch_size: int | Auto = "auto",
        max_epochs: int | Auto = "auto",
        weight_decay: float | Auto = "auto",
        dropout: float | Auto = "auto",
        weight_dropout: float = 0.0,
        n_networks: int | Auto = "auto",
        early_stopping: bool | Auto = True,
        boundary: float | Literal["labels"] | None = None,
        bias: bool = True,
        init_range: float | Auto = "auto",
        straight_through: bool = False,
        stop_at_rho: float | None = None,
        allow_ties: bool = False,
        device: str = "cpu",
        n_jobs: int | None = None,
        random_state: RandomStateLike = None,
        verbose: bool = False,
    ) -> None:
        self.n_hidden = n_hidden
        self.n_bins = n_bins
        self.activation = activation
        self.n_steps = n_steps
        self.sharpness = sharpness
        self.loss = loss
        self.optimizer = optimizer
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.max_epochs = max_epochs
        self.weight_decay = weight_decay
        self.dropout = dropout
        self.weight_dropout = weight_dropout
        self.n_networks = n_networks
        self.early_stopping = early_stopping
        self.boundary = boundary
        self.bias = bias
        self.init_range = init_range
        self.straight_through = straight_through
        self.stop_at_rho = stop_at_rho
        self.allow_ties = allow_ties
        self.device = device
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @classmethod
    def paper(cls, **overrides: Any) -> Self:
        """Create a ranker with the published settings of the Preference Neural Network.

        These follow Elgharabawy, Prasad and Lin: one network of 100 smooth staircase units without
        biases, trained by SGD on one row at a time. At the paper's sharpness, the exact derivative
        of a staircase is close to 0 almost everywhere, so `straight_through` is enabled.

        Parameters
        ----------
        **overrides : dict
            Parameters of `PNNRanker` that replace or add to the published settings.

        Returns
        -------
        ranker : PNNRanker
            An unfitted ranker.

        Examples
        --------
        >>> from labelrank import PNNRanker
        >>> model = PNNRanker.paper(max_epochs=20)
        >>> model.activation, model.n_hidden, model.max_epochs
        ('ss', 100, 20)
        """
        published_params: dict[str, Any] = {
            "n_hidden": 100,
            "n_bins": 0,
            "activation": "ss",
            "n_steps": "labels",
            "sharpness": 100.0,
            "loss": "staircase",
            "optimizer": "sgd",
            "learning_rate": 0.05,
            "batch_size": 1,
            "max_epochs": 100,
            "weight_decay": 0.0,
            "dropout": 0.0,
            "weight_dropout": 0.5,
            "n_networks": 1,
            "early_stopping": False,
            "boundary": "labels",
            "bias": False,
            "init_range": 0.05,
            "straight_through": True,
            "stop_at_rho": 1.0,
        }
        return cls(**published_params | overrides)

    def partial_fit(self, X: TableLike, y: TableLike, sample_weight: TableLike = None) -> Self:
        """Train for one epoch on a batch of rows, at a constant learning rate.

        On a fitted model, this continues to train all networks of the ensemble. On an unfitted one,
        it creates `n_networks` networks (1 for "auto") without a search, and this first batch
        determines the labels, the categories and the feature scaling. `learning_rate="auto"` is
        0.001 for networks that `fit` has trained, and otherwise 0.01.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            Features. NaN is a missing value. A DataFrame may also hold categories and dates.
        y : array-like or DataFrame of shape (n_samples, n_labels)
            Label positions: 1 is best, equal values are tied and NaN is unknown.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative row weights, relative to the mean weight in `fit` or in the first batch.
            If None, each row has weight 1.

        Returns
        -------
        self : object
            The updated ranker.

        Raises
        ------
        ValueError
            If training diverges, or if `allow_ties` is set and `fit` has not fitted a tie rule.
            The ranker then keeps its previous state.

        Examples
        --------
        >>> from labelrank import PNNRanker, datasets
        >>> X, y = datasets.load_example("iris")
        >>> model = PNNRanker(random_state=0)
        >>> for start in range(3):
        ...     model = model.partial_fit(X[start::3], y[start::3])
        >>> len(model.history_)
        3
        """
        if self.allow_ties and self.ties_ is None:
            raise ValueError(
                "allow_ties=True requires held-out rows to learn ties, which only fit provides. "
                "Set allow_ties=False, or call fit before partial_fit."
            )
        with rollback_on_error(self):
            if self.__sklearn_is_fitted__():
                self._check_parameters()
                data = validate_incremental_data(
                    X, y, sample_weight, self._schema, self._label_schema
                )
                trainer = self._create_trainer(data)
            else:
                data = self._validate_fit_data(X, y, sample_weight)
                trainer = self._initialize_trainer(data, keep_constant=True)
                self._set_fitted_attributes(self._create_untrained_ensemble(trainer))
            networks = [self._copy_for_partial_fit(network, trainer) for network in self.networks_]
            jobs = [
                Job(network, trainer.encoded_data, trainer.rows, NO_VALIDATION_ROWS)
                for network in networks
            ]
            results = trainer.run_jobs(jobs, "training")
            self.networks_ = networks
            self.history_ = np.append(self.history_, results[0].training_rho)
        return self

    def _check_parameters(self) -> None:
        super()._check_parameters()
        find_gpu(self.device)  # Raises if the device is invalid or unavailable.

    def _fit(self, data: TrainingSet) -> None:
        trainer = self._initialize_trainer(data, keep_constant=False)
        if self._is_search_enabled() and (splits := data.split(trainer.rng)):
            self._fit_with_search(trainer, splits)
        else:
            (config,) = self._resolve_configs(trainer, DEFAULT_CONFIG)
            self._set_fitted_attributes(train_single_network(trainer, config))

    def _fit_out_of_fold(self, data: TrainingSet, splits: list[Split]) -> OutOfFoldPredictions:
        if not self._is_search_enabled():
            return super()._fit_out_of_fold(data, splits)
        scores = self._fit_with_search(self._initialize_trainer(data, keep_constant=False), splits)
        return OutOfFoldPredictions.from_scores(scores, self.link_, get_thread_count(self.n_jobs))

    def _predict_scores(self, features: FloatArray, context: ExecutionContext) -> FloatArray:
        gpu_index, weight_cache = find_prediction_gpu(self, context.device)
        return _core.predict(
            self.encoding_, self.networks_, features, context.n_threads, gpu_index, weight_cache
        )

    def _is_search_enabled(self) -> bool:
        return self.n_networks != 1 or bool(self.early_stopping)

    def _fit_with_search(self, trainer: NetworkTrainer, splits: list[Split]) -> FloatArray:
        """Fit the ensemble, and return its out-of-fold scores for the test rows of `splits`."""
        n_networks = None if self.n_networks == "auto" else self.n_networks
        configs = self._resolve_configs(trainer, *CANDIDATE_CONFIGS)
        ensemble, out_of_fold_scores = search_ensemble(
            trainer, splits, configs, n_networks, bool(self.early_stopping)
        )
        self._set_fitted_attributes(ensemble)
        return out_of_fold_scores

    def _set_fitted_attributes(self, ensemble: NetworkEnsemble) -> None:
        self.networks_ = ensemble.networks
        self.link_ = PairCalibrator(curvature=ensemble.curvature)
        self.history_ = ensemble.history
        self.validation_history_ = ensemble.validation_history
        self.search_results_ = pd.DataFrame(ensemble.search_results)

    def _resolve_params(self) -> dict[str, Any]:
        """Return the constructor parameters, with each "labels" replaced by its numeric value."""
        return resolve_label_count(self.get_params(), len(self.labels_))

    def _resolve_configs(
        self, trainer: NetworkTrainer, *base_configs: NetworkConfig
    ) -> list[NetworkConfig]:
        """Apply the data size and the explicit parameters to `base_configs`, and deduplicate."""
        params, n_rows, n_labels = self._resolve_params(), len(trainer.rows), len(self.labels_)
        configs = dict.fromkeys(
            resolve_config(config, params, self.encoding_, n_rows, n_labels)
            for config in base_configs
        )
        n_networks = 1 if self.n_networks == "auto" else self.n_networks
        for config in configs:
            config.check_size(*trainer.dimensions, n_networks)
        return list(configs)

    def _initialize_trainer(
        self, data: TrainingSet, *, keep_constant: bool, binned: bool = True
    ) -> NetworkTrainer:
        """Fit `encoding_` and the scale of the row weights to `data`, and return a trainer for it.

        `keep_constant` retains constant features, which can vary in later calls of `partial_fit`.
        `binned=False` skips the feature quantiles, which networks with `n_bins=0` do not use.
        """
        ranked_rows = np.flatnonzero(data.ranked)
        self.encoding_ = fit_encoding(
            data.features,
            ranked_rows,
            check_random_state(self.random_state),
            get_thread_count(self.n_jobs),
            boundary=self._resolve_params()["boundary"],
            keep_constant=keep_constant,
            binned=binned,
        )
        # The sample weight that counts as 1 in the loss, also in later calls of partial_fit.
        self._unit_weight = float(data.weights[ranked_rows].mean())
        return self._create_trainer(data)

    def _create_trainer(self, data: TrainingSet) -> NetworkTrainer:
        """Return a trainer that applies the fitted `encoding_` to `data`."""
        return NetworkTrainer(
            data,
            self.encoding_,
            reference_weight=self._unit_weight,
            rng=check_random_state(self.random_state),
            n_threads=get_thread_count(self.n_jobs),
            gpu_index=find_gpu(self.device),
            verbose=bool(self.verbose),
        )

    def _create_untrained_ensemble(self, trainer: NetworkTrainer) -> NetworkEnsemble:
        """Return equally weighted, randomly initialized networks for the first `partial_fit`."""
        # discount=0 removes the outlier-resistant term of the pairwise loss, which leaves the log
        # loss. Score differences are then log-odds, and need no calibration on held-out rows.
        base_config = replace(DEFAULT_CONFIG, learning_rate=_INCREMENTAL_LEARNING_RATE, discount=0)
        (config,) = self._resolve_configs(trainer, base_config)
        n_networks = 1 if self.n_networks == "auto" else self.n_networks
        networks = [
            trainer.create_network(config, trainer.generate_seed()) for _ in range(n_networks)
        ]
        for network in networks:
            network.score_factor = 1 / n_networks
        return NetworkEnsemble(
            networks,
            curvature=CURVATURE_GRID[0],  # The log-odds are linear in the score differences.
            history=np.empty(0, dtype=np.float32),
            validation_history=None,
            search_results=[],
        )

    def _copy_for_partial_fit(self, network: Network, trainer: NetworkTrainer) -> Network:
        """Return a copy of `network` that trains for one epoch at a constant learning rate.

        Training is in place, so the copy leaves `network` intact if `partial_fit` fails.
        """
        settings = replace(network.settings, anneal=False, n_epochs=1)
        # `fit` discards the optimizer's moments, whereas `partial_fit` keeps them.
        is_trained_by_fit = network.moments is None and network.n_steps > 0
        if self.learning_rate != "auto":
            settings = replace(settings, learning_rate=self.learning_rate)
        elif is_trained_by_fit:
            settings = replace(settings, learning_rate=_FINE_TUNING_LEARNING_RATE)
        copy = replace(network, settings=settings, weights=network.weights.copy())
        if network.moments is not None:
            return replace(copy, moments=network.moments.copy())
        return replace(
            copy, moments=make_zero_moments(network), n_steps=0, seed=trainer.generate_seed()
        )
