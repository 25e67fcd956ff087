"""Keeps the module paths of earlier versions importable, so that their pickles can be loaded.

A pickle refers to a class or function by its module and name. A public name that has moved
resolves to its current definition. An internal dataclass of release 0.1.0 resolves to an empty
placeholder class, whose attributes the estimator's `__setstate__` migrates.
"""

import sys
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

# Maps a legacy module, relative to `labelrank`, to the package that now exports its public names,
# and those names.
_MOVED_PUBLIC_NAMES = {
    "auto": ("labelrank", ()),  # importing auto.ranker imports its parent first
    "auto.ranker": ("labelrank", ("AutoRanker",)),
    "conformal": ("labelrank", ("ConformalRanker",)),
    "consensus": ("labelrank", ("ConsensusRanker",)),
    "ibl": ("labelrank", ("IBLRanker",)),
    "image.classifier": ("labelrank", ("PreferenceNetClassifier",)),
    # A pickled Pipeline may hold these functions in a FunctionTransformer.
    "image.scan": ("labelrank.image", ("average_pixels", "rank_windows", "spearman_scan")),
    "network.ranker": ("labelrank", ("PNNRanker",)),
    "reductions": ("labelrank", ("LabelwiseRanker", "PairwiseRanker")),
    "semi_supervised.wrapper": ("labelrank", ("SelfTrainingRanker",)),
    "tree.forest": ("labelrank", ("ForestRanker",)),
    "tree.single": ("labelrank", ("IGDTRanker", "MMDTRanker")),
}
# Maps a legacy module to the internal dataclasses that release 0.1.0 pickled from it.
_PLACEHOLDER_NAMES = {
    "base._calibration": ("Link",),
    "base._contests": ("Contests",),
    "base._encoding": ("Encoding",),
    "base._examples": ("Examples",),
    "base._features": ("Features",),
    "base._ties": ("TieRule",),
    "image.records": ("Branch", "Pooling"),
    "neighbors.index": ("NeighborIndex",),
    "neighbors.spaces": ("Space",),
    "network.records": ("Architecture", "Network", "Settings"),
    "tree.trees": ("Trees",),
}


def make_placeholder_class(name: str) -> type:
    """Return an empty class whose instances hold the attributes of a legacy dataclass."""
    return type(name, (), {"__module__": __name__})


def register_legacy_modules() -> None:
    """Add each legacy path to `sys.modules`, as a module that resolves its names on access."""
    for legacy_path in (*_MOVED_PUBLIC_NAMES, *_PLACEHOLDER_NAMES):
        module = ModuleType(f"labelrank.{legacy_path}")
        vars(module)["__getattr__"] = partial(_resolve_legacy_name, legacy_path)
        sys.modules[module.__name__] = module


def _resolve_legacy_name(legacy_path: str, name: str) -> Any:
    if name in _PLACEHOLDER_NAMES.get(legacy_path, ()):
        return make_placeholder_class(name)
    package, public_names = _MOVED_PUBLIC_NAMES.get(legacy_path, ("", ()))
    if name in public_names:
        return getattr(import_module(package), name)
    raise AttributeError(f"module 'labelrank.{legacy_path}' has no attribute {name!r}")
