"""Encodes rankings as one outcome per label pair: win, tie, loss or unknown.

Known outcomes can be averaged across rows, so ties and missing labels need no special case. Such
an average is a margin: 1 if the pair's first label always wins, and -1 if it always loses.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from labelrank import _core
from labelrank.utils._typing import FloatArray, IntArray

# With more labels, a prediction has one margin per label (against all others), not per pair.
MAX_LABELS_WITH_PAIR_MARGINS = 16
_MAX_SAMPLED_PAIRS = 256
_ROWS_PER_BLOCK, _MARGINS_PER_BLOCK = 4096, 2_000_000


@dataclass(frozen=True)
class LabelPairEncoder:
    """Outcome column `i` compares label `first[i]` with label `second[i]`.

    With many labels, `n_labels` further columns hold each label's mean outcome against all other
    labels. Predictions then consist of those columns, and the pairs serve only for training.
    """

    n_labels: int
    first: IntArray
    second: IntArray

    @classmethod
    def from_rankings(cls, positions: FloatArray, rng: np.random.RandomState) -> Self:
        """Use all pairs or, if there are many, a sample that favors those whose outcome varies."""
        n_labels = positions.shape[1]
        if n_labels * (n_labels - 1) <= 2 * _MAX_SAMPLED_PAIRS:
            return cls(n_labels, *np.triu_indices(n_labels, 1))
        sample = positions[rng.permutation(len(positions))[:512]]
        # Candidates are random pairs, and labels that are adjacent in some row's order. The latter
        # have a known outcome even if each row ranks few labels.
        order = np.argsort(sample, axis=1)
        adjacent_count = sample.size - len(sample)
        starts = rng.choice(adjacent_count, min(2048, adjacent_count), replace=False)
        row, rank = np.divmod(starts, n_labels - 1)
        pairs = np.hstack([order[row, [rank, rank + 1]], rng.randint(n_labels, size=(2, 4096))])
        first, second = np.unique(np.sort(pairs, axis=0), axis=1)
        differences = sample[:, second] - sample[:, first]
        wins, ties, losses = np.sum([differences > 0, differences == 0, differences < 0], axis=1)
        variation = (wins * losses + ties * (wins + losses) / 4) / (wins + ties + losses + 1)
        # The smallest exponential keys are a weighted sample without replacement.
        keys = rng.exponential(size=len(variation)) / (variation + 1e-9)
        selected = np.sort(np.argsort(keys)[:_MAX_SAMPLED_PAIRS])
        return cls(n_labels, first[selected], second[selected])

    @property
    def has_pair_margins(self) -> bool:
        """Whether a prediction has one margin per pair, rather than one per label."""
        return self.n_labels <= MAX_LABELS_WITH_PAIR_MARGINS

    @property
    def n_margins(self) -> int:
        """The number of margins in a prediction."""
        return len(self.first) if self.has_pair_margins else self.n_labels

    @property
    def first_margin_column(self) -> int:
        """The index of the first outcome column that is part of a prediction."""
        return 0 if self.has_pair_margins else len(self.first)

    def encode_outcomes(self, positions: FloatArray) -> NDArray[np.int16]:
        """Return fixed-point outcomes from `-WIN` (loss) to `WIN` (win), or `UNKNOWN`."""
        outcomes = np.empty((len(positions), self.first_margin_column + self.n_margins), np.int16)
        for start in range(0, len(positions), _ROWS_PER_BLOCK):
            block = slice(start, start + _ROWS_PER_BLOCK)
            # expected_positions averages ties and rescales partial rankings to all labels.
            expected_positions = _core.expected_positions(positions[block], 1)
            values = np.sign(expected_positions[:, self.second] - expected_positions[:, self.first])
            if not self.has_pair_margins:
                values = np.hstack([values, convert_positions_to_margins(expected_positions)])
            outcomes[block] = np.where(np.isnan(values), _core.UNKNOWN, np.rint(values * _core.WIN))
        return outcomes

    def encode_margins(
        self, positions: FloatArray, weights: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return each row's true margins, and a weight per margin that is 0 if it is unknown."""
        outcomes = self.encode_outcomes(positions)[:, self.first_margin_column :]
        return outcomes / _core.WIN, (outcomes != _core.UNKNOWN) * weights[:, None]

    def decode_scores(self, margins: FloatArray) -> FloatArray:
        """Return a score per label: the sum of `tanh(4 * margin)` against each other label.

        The tanh makes each pair a soft vote. Per-label margins are used as scores unchanged.
        """
        if not self.has_pair_margins:
            return margins.astype(np.float64)
        votes = np.tanh(4 * margins.T).astype(np.float64, order="C")
        return np.ascontiguousarray((self._incidence_matrix @ votes).T)

    def decode_scores_in_blocks(
        self, row_count: int, predict_margins: Callable[[slice], FloatArray]
    ) -> FloatArray:
        """Predict and decode a block of rows at a time, since margins can outnumber scores."""
        scores = np.empty((row_count, self.n_labels))
        block_size = _MARGINS_PER_BLOCK // self.n_margins
        for start in range(0, row_count, block_size):
            block = slice(start, start + block_size)
            scores[block] = self.decode_scores(predict_margins(block))
        return scores

    def to_pairwise_matrix(self, probabilities: FloatArray) -> FloatArray:
        """Expand each pair's probability that its first label wins to (n, n_labels, n_labels)."""
        matrix = np.full((len(probabilities), self.n_labels, self.n_labels), 0.5)
        matrix[:, self.first, self.second] = probabilities
        matrix[:, self.second, self.first] = 1 - probabilities
        return matrix

    @cached_property
    def _incidence_matrix(self) -> csr_array:
        """Shape (n_labels, n_pairs), with 1 for a pair's first label and -1 for its second."""
        labels = np.arange(self.n_labels)[:, None]
        return csr_array(1.0 * (labels == self.first) - (labels == self.second))


@cache
def get_prediction_encoder(n_labels: int) -> LabelPairEncoder:
    """Return the encoder whose outcome columns are exactly the margins of a prediction."""
    paired_label_count = n_labels if n_labels <= MAX_LABELS_WITH_PAIR_MARGINS else 0
    return LabelPairEncoder(n_labels, *np.triu_indices(paired_label_count, 1))


def convert_positions_to_margins(positions: FloatArray | IntArray) -> FloatArray:
    """Return each label's mean outcome against all others: 1 if it is first, -1 if it is last."""
    n_labels = positions.shape[1]
    return np.asarray((n_labels + 1 - 2 * positions) / (n_labels - 1))
