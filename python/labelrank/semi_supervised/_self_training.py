"""A meta-estimator that makes any ranker semi-supervised."""

from typing import Any, ClassVar

from labelrank.base import MetaRanker
from labelrank.preprocessing._training import TrainingSet
from labelrank.semi_supervised._selection import PseudoLabelSelector
from labelrank.semi_supervised._transduction import Transducer
from labelrank.utils._constraints import Constraint, StrOptions
from labelrank.utils._typing import RandomStateLike


class SelfTrainingRanker(MetaRanker):
    """Meta-estimator that trains any ranker on pseudo-labels for the unlabeled rows.

    A row is unlabeled if it has fewer than two known positions in `y`.

    Parameters
    ----------
    estimator : estimator
        A ranker, or a Pipeline that ends in one. It receives the columns of `X` unconverted.
    pseudo_labels : {"auto", "propagation", "self_training"} or None, default="auto"
        How unlabeled rows get rankings: by label propagation over a nearest-neighbor graph, from
        the estimator's own predictions, or not at all (None). "auto" selects among the three by
        validation, which takes up to 35 fits.
    allow_ties : bool, default=False
        Whether predictions may tie labels. The tie rule is fitted on held-out rows.
    n_jobs : int, default=None
        Number of threads for the neighbor search. None and -1 use all available cores. It is not
        passed to `estimator`.
    random_state : int or RandomState, default=None
        Seeds the validation folds, and `estimator` unless that has a seed.

    Attributes
    ----------
    estimator_ : estimator
        The fitted clone of `estimator`.
    pseudo_labels_ : str or None
        The pseudo-labeling method that was used.
    transduction_ : ndarray or DataFrame of shape (n_samples, n_labels)
        A complete ranking for each training row. It keeps the row's known pairs, ties included,
        and otherwise follows the prediction.
    labels_ : ndarray of shape (n_labels,)
        Label names, or column indices if `y` was an array.
    n_features_in_ : int
        Number of columns of `X` seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Column names of `X`. Defined only if `X` was a DataFrame.

    Examples
    --------
    >>> import numpy as np
    >>> from labelrank import LinearRanker, SelfTrainingRanker, datasets
    >>> X, y = datasets.make_label_ranking(200, random_state=0)
    >>> y[50:] = np.nan
    >>> model = SelfTrainingRanker(LinearRanker(), pseudo_labels="propagation", random_state=0)
    >>> bool(np.isnan(model.fit(X, y).transduction_).any())
    False
    """

    _parameter_constraints: ClassVar[dict[str, Constraint]] = {
        "pseudo_labels": StrOptions("auto", "propagation", "self_training", None)
    }

    def __init__(
        self,
        estimator: Any,
        *,
        pseudo_labels: str | None = "auto",
        allow_ties: bool = False,
        n_jobs: int | None = None,
        random_state: RandomStateLike = None,
    ) -> None:
        self.estimator = estimator
        self.pseudo_labels = pseudo_labels
        self.allow_ties = allow_ties
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _fit(self, data: TrainingSet) -> None:
        selector = PseudoLabelSelector(
            self.pseudo_labels,
            self.random_state,
            self.n_jobs,
            auto_methods=("propagation", "self_training"),
        )
        selection = selector.select_samples(self, data)
        self._fit_samples(data, selection.samples)
        self.pseudo_labels_ = selection.method
        self.transduction_ = Transducer.from_training_set(self, data).complete_rankings(self)
