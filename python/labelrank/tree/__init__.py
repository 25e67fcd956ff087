"""Ranking decision trees."""

from labelrank.tree._decision_trees import IGDTRanker, MMDTRanker

__all__ = ["IGDTRanker", "MMDTRanker"]
