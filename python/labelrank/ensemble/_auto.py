"""AutoRanker: a weighted ensemble of five model families that needs no tuning.

A candidate is one of the five models. The ensemble averages their margins: the expected outcome of
each label pair, from -1 (loss) to 1 (win).
"""

import math
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from sklearn.utils import check_random_state
from sklearn.utils.parallel import Parallel, delayed
from tqdm.auto import tqdm

from labelrank.base import BaseRanker
from labelrank.calibration._margins import calibrate_margins, convert_margins_to_pairwise
from labelrank.calibration._out_of_fold import OutOfFoldPredictions, ValidationScores
from labelrank.ensemble._budget import enforce_deadline, fit_progressive_subsamples
from labelrank.ensemble._forest import ForestRanker
from labelrank.ensemble._weights import fit_ensemble_weights, outperforms_baseline
from labelrank.linear._consensus import ConsensusRanker
from labelrank.linear._ridge import LinearRanker
from labelrank.neighbors._ibl import IBLRanker
from labelrank.network._ranker import PNNRanker
from labelrank.preprocessing._samples import LabeledSamples
from labelrank.preprocessing._training import TrainingSet
from labelrank.utils._constraints import BOOLEAN, Constraint, Interval, StrOptions
from labelrank.utils._devices import ExecutionContext, find_gpu
from labelrank.utils._interrupts import run_in_background
from labelrank.utils._splits import Split, get_test_rows
from labelrank.utils._typing import FloatArray, RandomStateLike

# With more rows a forest needs gigabytes of memory, so it trains on a subsample.
_MAX_FOREST_ROWS = 50_000
# With more feature values (rows times features), a neighbor search slows every prediction.
_MAX_NEIGHBOR_CELLS = 300_000
# These candidates are fast and ignore the deadline, so that any time limit yields a model.
_UNINTERRUPTED_CANDIDATES = "consensus", "linear"


@dataclass(frozen=True)
class _FittedCandidate:
    model: BaseRanker
    out_of_fold: OutOfFoldPredictions
    row_count: int
    fit_seconds: float


@dataclass(frozen=True)
class _FittedCandidates:
    by_name: dict[str, _FittedCandidate]
    validation: LabeledSamples  # the concatenated test rows, which are the same for all candidates
    fold_sizes: list[int]


class AutoRanker(BaseRanker):
    """Weighted ensemble of a network, a forest, nearest neighbors, a linear model and a consensus.

    The weights are fitted to each model's predictions for held-out rows. If the ensemble does not
    outperform the consensus (one ranking for all rows) on them, only the consensus is kept. Inside
    `joblib.parallel_config`, the models are fitted on that back end's workers.

    Parameters
    ----------
    time_limit : float, default=None
        Time limit for `fit`, in seconds. Training then uses as many rows and models as the limit
        allows, so the result depends on the machine's speed.
    allow_ties : bool, default=False
        Whether predictions may tie labels. The tie rule is fitted on held-out rows.
    device : str, default="cpu"
        Device of the network: "cpu", "cuda" or "cuda:N". While a GPU trains the network, the
        other models train on the CPU.
    n_jobs : int, default=None
        Number of threads. None and -1 use all available cores.
    random_state : int or RandomState, default=None
        Seeds the validation folds and the models.
    verbose : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    summary_ : DataFrame
        One row per model, with its `weight`, held-out `tau`, training `rows` and fit `seconds`.
    validation_score_ : float
        Held-out Kendall tau of the ensemble. If it has several models, each fold is scored with
        weights that were fitted on the other folds.
    estimators_ : dict of str to estimator
        The fitted models that have a positive weight, by name.
    weights_ : dict of str to float
        Their weights, which sum to 1.
    labels_ : ndarray of shape (n_labels,)
        Label names, or column indices if `y` was an array.
    n_features_in_ : int
        Number of columns of `X` seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Column names of `X`. Defined only if `X` was a DataFrame.

    Examples
    --------
    >>> from labelrank import AutoRanker, datasets
    >>> X, y = datasets.load_example("iris")
    >>> model = AutoRanker(random_state=0).fit(X, y)
    >>> model.predict_orderings(X[:1])
    [['setosa', 'versicolor', 'virginica']]
    >>> sorted(model.summary_.index)
    ['consensus', 'forest', 'ibl', 'linear', 'pnn']
    """

    _parameter_constraints: ClassVar[dict[str, Constraint]] = {
        "time_limit": StrOptions(None) | Interval(Real, 1e-3, 1e9),
        "verbose": BOOLEAN | Interval(Integral, 0, 100),
    }

    def __init__(
        self,
        *,
        time_limit: float | None = None,
        allow_ties: bool = False,
        device: str = "cpu",
        n_jobs: int | None = None,
        random_state: RandomStateLike = None,
        verbose: bool = False,
    ) -> None:
        self.time_limit = time_limit
        self.allow_ties = allow_ties
        self.device = device
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _check_parameters(self) -> None:
        super()._check_parameters()
        find_gpu(self.device)

    def _fit(self, data: TrainingSet) -> None:
        self._fit_predict_validation(data, check_random_state(self.random_state))

    def _fit_predict_validation(
        self, data: TrainingSet, rng: np.random.RandomState
    ) -> ValidationScores:
        if self.time_limit is None:
            candidates, _ = self._fit_candidates(data, rng=rng, deadline=math.inf)
        else:
            deadline = time.time() + self.time_limit
            fit = partial(self._fit_candidates, rng=rng, deadline=deadline)
            candidates = fit_progressive_subsamples(fit, data, deadline, rng)
        scores, validation = self._fit_ensemble(candidates, rng), candidates.validation
        return ValidationScores(scores, validation.positions, validation.weights)

    def _make_candidates(self, cell_count: int, seed: int) -> dict[str, BaseRanker]:
        """Return the unfitted models, in the order of their priority under a time limit."""
        params: dict[str, Any] = {"n_jobs": self.n_jobs, "random_state": seed}
        models = {
            "consensus": ConsensusRanker(),
            "linear": LinearRanker(**params),
            "forest": ForestRanker(**params),
            "pnn": PNNRanker(device=self.device, **params),  # the network
            # Nearest neighbors. A learned metric would also be fitted on the held-out rows, and
            # inflate this model's weight.
            "ibl": IBLRanker(metric="euclidean", pseudo_labels=None, **params),
        }
        if cell_count > _MAX_NEIGHBOR_CELLS:
            del models["ibl"]
        return models

    def _fit_candidates(
        self, data: TrainingSet, *, rng: np.random.RandomState, deadline: float
    ) -> tuple[_FittedCandidates, bool]:
        """Return the candidates that finish before `deadline`, and whether all of them did."""
        rows, splits = np.flatnonzero(data.ranked), data.split(rng)
        models = self._make_candidates(len(rows) * data.features.shape[1], rng.randint(2**31 - 1))
        if not splits:
            models, splits = {"consensus": models["consensus"]}, [Split(rows, rows)]
        inputs = dict.fromkeys(models, (data, splits))
        if "forest" in models and len(rows) > _MAX_FOREST_ROWS:
            inputs["forest"] = _subsample_training_rows(data, splits, _MAX_FOREST_ROWS, rng)
        tasks = {
            name: partial(
                _fit_candidate,
                model,
                *inputs[name],
                math.inf if name in _UNINTERRUPTED_CANDIDATES else deadline,
            )
            for name, model in models.items()
        }
        # Overlap the GPU with the CPU, unless several joblib workers already run fits concurrently.
        if self.device != "cpu" and "pnn" in tasks and effective_n_jobs(None) == 1:
            with run_in_background(tasks.pop("pnn")) as network_future:
                results = self._run_tasks(tasks) | {"pnn": network_future.result()}
        else:
            results = self._run_tasks(tasks)
        finished = {name: candidate for name in models if (candidate := results[name])}
        validation = LabeledSamples.from_training_set(data).select_rows(get_test_rows(splits))
        fold_sizes = [len(split.test) for split in splits]
        return _FittedCandidates(finished, validation, fold_sizes), len(finished) == len(models)

    def _run_tasks(
        self, tasks: Mapping[str, Callable[[], _FittedCandidate | None]]
    ) -> dict[str, _FittedCandidate | None]:
        # Some joblib back ends do not support generators, and only the progress bar needs one.
        parallel = Parallel(return_as="generator" if self.verbose else "list")
        results = parallel(delayed(task)() for task in tasks.values())
        bar = tqdm(results, total=len(tasks), unit="model", leave=False, disable=not self.verbose)
        return dict(zip(tasks, bar, strict=True))

    def _fit_ensemble(self, fitted: _FittedCandidates, rng: np.random.RandomState) -> FloatArray:
        """Set the fitted attributes, and return the ensemble's out-of-fold scores."""
        candidates, validation, encoder = fitted.by_name, fitted.validation, self._label_pairs
        predictions = {name: candidate.out_of_fold for name, candidate in candidates.items()}
        weights, margins = fit_ensemble_weights(
            [p.margins for p in predictions.values()], validation, encoder, fitted.fold_sizes
        )
        self.link_ = calibrate_margins(margins, validation, rng)
        scores = encoder.decode_scores(margins)
        if not outperforms_baseline(margins, predictions["consensus"], validation, encoder):
            weights = np.array([float(name == "consensus") for name in candidates])

        self.weights_ = {name: float(w) for name, w in zip(candidates, weights, strict=True) if w}
        self.estimators_ = {name: candidates[name].model for name in self.weights_}
        if len(self.weights_) == 1:
            scores = predictions[next(iter(self.weights_))].scores
        self.validation_score_ = validation.compute_reported_tau(scores)
        columns = {
            "weight": weights,
            "tau": [validation.compute_reported_tau(p.scores) for p in predictions.values()],
            "rows": [candidate.row_count for candidate in candidates.values()],
            "seconds": [candidate.fit_seconds for candidate in candidates.values()],
        }
        summary = pd.DataFrame(columns, pd.Index(list(candidates), name="model"))
        self.summary_ = summary.sort_values(["weight", "tau"], ascending=False)
        return scores

    def _predict_margins(self, features: FloatArray, context: ExecutionContext) -> FloatArray:
        margins = np.zeros((len(features), self._label_pairs.n_margins))
        for name, model in self.estimators_.items():
            margins += self.weights_[name] * model._predict_margins(features, context)
        return margins

    def _predict_scores(self, features: FloatArray, context: ExecutionContext) -> FloatArray:
        first_model, *other_models = self.estimators_.values()
        if not other_models:
            return first_model._predict_scores(features, context)
        return self._label_pairs.decode_scores_in_blocks(
            len(features), lambda block: self._predict_margins(features[block], context)
        )

    def _predict_pairwise(self, features: FloatArray, context: ExecutionContext) -> FloatArray:
        first_model, *other_models = self.estimators_.values()
        if not other_models:
            return first_model._predict_pairwise(features, context)
        margins = self._predict_margins(features, context)
        return convert_margins_to_pairwise(margins, self.link_, len(self.labels_))


def _fit_candidate(
    model: BaseRanker, data: TrainingSet, splits: list[Split], deadline: float
) -> _FittedCandidate | None:
    """Fit `model` with out-of-fold predictions. Return None if it reaches `deadline` first."""
    start = time.perf_counter()
    with suppress(TimeoutError), enforce_deadline(deadline):
        model._set_schemas(data)
        out_of_fold = model._fit_out_of_fold(data, splits)
        row_count = int(data.ranked.sum())
        return _FittedCandidate(model, out_of_fold, row_count, time.perf_counter() - start)
    return None


def _subsample_training_rows(
    data: TrainingSet, splits: list[Split], size: int, rng: np.random.RandomState
) -> tuple[TrainingSet, list[Split]]:
    """Return all test rows plus a sample of the others, and the splits reindexed to those rows.

    The sample brings the total to `size`, but has at least `size // 2` rows.
    """
    test_rows = get_test_rows(splits)
    other_rows = np.setdiff1d(np.flatnonzero(data.ranked), test_rows, assume_unique=True)
    other_count = max(size - len(test_rows), size // 2)
    rows = np.union1d(test_rows, rng.permutation(other_rows)[:other_count])
    return data.take(rows), [
        Split(np.flatnonzero(np.isin(rows, train)), np.searchsorted(rows, test))
        for train, test in splits
    ]
