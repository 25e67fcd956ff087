"""Rankers that are built from other estimators."""

__lazy_modules__ = [
    "labelrank.ensemble._auto",
    "labelrank.ensemble._conformal",
    "labelrank.ensemble._forest",
    "labelrank.ensemble._reductions",
]

from labelrank.ensemble._auto import AutoRanker
from labelrank.ensemble._conformal import ConformalRanker
from labelrank.ensemble._forest import ForestRanker
from labelrank.ensemble._reductions import LabelwiseRanker, PairwiseRanker

__all__ = ["AutoRanker", "ConformalRanker", "ForestRanker", "LabelwiseRanker", "PairwiseRanker"]
