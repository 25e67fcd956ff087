"""The linear ranker and the feature-free consensus baseline."""

__lazy_modules__ = ["labelrank.linear._consensus", "labelrank.linear._ridge"]

from labelrank.linear._consensus import ConsensusRanker
from labelrank.linear._ridge import LinearRanker

__all__ = ["ConsensusRanker", "LinearRanker"]
