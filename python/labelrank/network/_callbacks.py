"""The progress callback of native training, and the error for a diverged network."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm.auto import tqdm

from labelrank.network._records import Settings


@contextmanager
def track_progress(
    verbose: bool, total: int, description: str, unit: str
) -> Iterator[Callable[[int], object]]:
    """Yield a callback that takes the cumulative count of completed units, out of `total`.

    The callback updates a progress bar if `verbose` is True, and otherwise does nothing.
    """
    if not verbose:
        yield lambda completed_count: None
        return
    with tqdm(total=total, desc=description, unit=f" {unit}", unit_scale=True) as progress_bar:
        yield lambda completed_count: progress_bar.update(completed_count - progress_bar.n)
        progress_bar.update(total - progress_bar.n)


def make_divergence_error(settings: Settings) -> ValueError:
    """Return the error for a network whose weights became NaN or too large in training."""
    return ValueError(
        f"Training diverged with learning_rate={settings.learning_rate:g} and "
        f"weight_decay={settings.weight_decay:g}. Lower learning_rate."
    )
