"""Label ranking: predict an order over a fixed set of labels from a row of features."""

# These are imported on first use, because scikit-learn takes a second to load.
__lazy_modules__ = [
    "labelrank",
    "labelrank._version",
    "labelrank.ensemble._auto",
    "labelrank.ensemble._conformal",
    "labelrank.ensemble._forest",
    "labelrank.ensemble._reductions",
    "labelrank.image._classifier",
    "labelrank.linear._consensus",
    "labelrank.linear._ridge",
    "labelrank.neighbors._ibl",
    "labelrank.network._ranker",
    "labelrank.semi_supervised._self_training",
    "labelrank.tree._decision_trees",
]

from labelrank import (
    activations,
    aggregate,
    datasets,
    image,
    io,
    metrics,
    model_selection,
    rankings,
)
from labelrank import plot as plot  # not in __all__, because matplotlib is optional
from labelrank._pickle_paths import register_legacy_modules
from labelrank._version import __version__
from labelrank.ensemble._auto import AutoRanker
from labelrank.ensemble._conformal import ConformalRanker
from labelrank.ensemble._forest import ForestRanker
from labelrank.ensemble._reductions import LabelwiseRanker, PairwiseRanker
from labelrank.image._classifier import PreferenceNetClassifier
from labelrank.linear._consensus import ConsensusRanker
from labelrank.linear._ridge import LinearRanker
from labelrank.neighbors._ibl import IBLRanker
from labelrank.network._ranker import PNNRanker
from labelrank.semi_supervised._self_training import SelfTrainingRanker
from labelrank.tree._decision_trees import IGDTRanker, MMDTRanker

__all__ = [
    "AutoRanker",
    "ConformalRanker",
    "ConsensusRanker",
    "ForestRanker",
    "IBLRanker",
    "IGDTRanker",
    "LabelwiseRanker",
    "LinearRanker",
    "MMDTRanker",
    "PNNRanker",
    "PairwiseRanker",
    "PreferenceNetClassifier",
    "SelfTrainingRanker",
    "__version__",
    "activations",
    "aggregate",
    "datasets",
    "image",
    "io",
    "metrics",
    "model_selection",
    "rankings",
]

register_legacy_modules()
