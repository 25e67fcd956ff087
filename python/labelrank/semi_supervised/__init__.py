"""Pseudo-labeling of rows that have no ranking."""

from labelrank.semi_supervised._self_training import SelfTrainingRanker

__all__ = ["SelfTrainingRanker"]
