"""The Preference Neural Network ranker, with its hyperparameter search and training."""

from labelrank.network._ranker import PNNRanker

__all__ = ["PNNRanker"]
