"""Random generators and Hypothesis strategies for rankings with ties and unknown labels."""

import numpy as np
from hypothesis import strategies as st
from scipy.stats import rankdata

seeds = st.integers(0, 2**32 - 1)


def sample_positions(rng, n_rows, n_labels, *, ties=True, missing=0.25):
    """Return positions of shape (n_rows, n_labels), each NaN with probability `missing`.

    Tied labels are numbered by a randomly selected method of `scipy.stats.rankdata`.
    """
    scores = rng.integers(0, n_labels if ties else 2**40, (n_rows, n_labels)).astype(float)
    scores[rng.random(scores.shape) < missing] = np.nan
    method = rng.choice(["dense", "min", "average"])
    return rankdata(scores, method, axis=1, nan_policy="omit").astype(float)


@st.composite
def position_matrices(draw, label_counts=(2, 3, 4, 7, 40, 150), matrix_count=1):
    """Draw one position matrix, or a list of `matrix_count` matrices of the same shape.

    `label_counts` lists the possible label counts. The first row has no ties and no unknown labels.
    """
    rng = np.random.default_rng(draw(seeds))
    n_rows, n_labels = draw(st.integers(1, 9)), draw(st.sampled_from(label_counts))
    ties, missing = draw(st.booleans()), draw(st.sampled_from([0, 0.3, 0.7]))
    matrices = [
        sample_positions(rng, n_rows, n_labels, ties=ties, missing=missing)
        for _ in range(matrix_count)
    ]
    for matrix in matrices:
        matrix[0] = rng.permutation(n_labels) + 1
    return matrices if matrix_count > 1 else matrices[0]
