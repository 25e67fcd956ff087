"""One-dimensional hyperparameter search with early stopping."""

from collections.abc import Callable, Iterable


def select_best[Candidate](
    candidates: Iterable[Candidate], score_func: Callable[[Candidate], float], n_iter_no_change: int
) -> tuple[Candidate, float]:
    """Return the candidate with the highest score, and that score.

    The search stops after `n_iter_no_change` consecutive candidates score below the best one. The
    later of two equal candidates is selected, so list the more regularized ones last.
    """
    results: list[tuple[Candidate, float]] = []
    best_index = 0
    for candidate in candidates:
        results.append((candidate, score_func(candidate)))
        if results[-1][1] >= results[best_index][1] - 1e-12:
            best_index = len(results) - 1
        elif len(results) - best_index > n_iter_no_change:
            break
    return results[best_index]
