"""Cross-validation and hyperparameter search for rankers.

Rankers also work with the tools in `sklearn.model_selection`.
"""

from labelrank.model_selection._cross_validation import cross_val_predict, evaluate
from labelrank.model_selection._search import NetworkSearch, paper_grid, search_networks
from labelrank.model_selection._splits import shuffled_folds

__all__ = [
    "NetworkSearch",
    "cross_val_predict",
    "evaluate",
    "paper_grid",
    "search_networks",
    "shuffled_folds",
]
