"""Converters to and from the position matrix that represents rankings.

`Y[i, j]` is the position of label `j` in row `i`: 1 is best, equal values are tied and NaN is
unknown. Only the relative order of the values within a row matters.
"""

from labelrank.rankings._numeric import from_long, from_positions, from_scores
from labelrank.rankings._orderings import from_orderings, to_orderings

__all__ = ["from_long", "from_orderings", "from_positions", "from_scores", "to_orderings"]
