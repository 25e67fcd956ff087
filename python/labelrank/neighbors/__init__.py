"""Nearest-neighbor search, metric learning and the instance-based ranker.

This module imports nothing, to avoid a cycle: `_ibl` imports `semi_supervised`, which imports the
neighbor search from this package.
"""
