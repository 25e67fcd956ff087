"""Pair probabilities and predicted ties, and the out-of-fold predictions they are fitted on."""
