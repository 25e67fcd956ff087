"""Download of the standard label ranking benchmarks from OpenML."""

from os import PathLike

import pandas as pd
from sklearn.datasets import fetch_openml

from labelrank.rankings._validation import check_positions, format_names

# Source of the ids: reproducibility/workflow/experiments/datasets.py in scikit-lr, whose authors
# uploaded the data sets.
_OPENML_IDS = {
    # Cheng, Hühn and Hüllermeier (2009).
    "authorship": 42834,
    "bodyfat": 42837,
    "calhousing": 42839,
    "cpu-small": 42841,
    "elevators": 42845,
    "fried": 42846,
    "glass": 42847,
    "housing": 42850,
    "iris": 42851,
    "pendigits": 42856,
    "segment": 42859,
    "stock": 42862,
    "vehicle": 42863,
    "vowel": 42865,
    "wine": 42867,
    "wisconsin": 42869,
    # Hüllermeier, Fürnkranz, Cheng and Brinker (2008).
    "cold": 42840,
    "diau": 42842,
    "dtt": 42843,
    "heat": 42849,
    "spo": 42861,
}


def fetch_benchmark(
    name: str, *, data_home: str | PathLike[str] | None = None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Download a standard label ranking benchmark from OpenML, or load it from the cache.

    Parameters
    ----------
    name : str
        Name of the data set. From Cheng, Hühn and Hüllermeier (2009): "authorship", "bodyfat",
        "calhousing", "cpu-small", "elevators", "fried", "glass", "housing", "iris", "pendigits",
        "segment", "stock", "vehicle", "vowel", "wine" and "wisconsin". From Hüllermeier, Fürnkranz,
        Cheng and Brinker (2008): "cold", "diau", "dtt", "heat" and "spo".
    data_home : str or path-like, default=None
        Cache directory. If None, scikit-learn's data directory is used.

    Returns
    -------
    X : pandas.DataFrame of shape (n_samples, n_features)
        Features.
    Y : pandas.DataFrame of shape (n_samples, n_labels)
        Label positions, where 1 is best.

    Raises
    ------
    OSError
        If the data set is not cached and the download fails.

    Examples
    --------
    >>> from labelrank.datasets import fetch_benchmark
    >>> X, Y = fetch_benchmark("iris")  # doctest: +SKIP
    >>> fetch_benchmark("sushi")
    Traceback (most recent call last):
        ...
    ValueError: name must be one of 'authorship', 'bodyfat', ..., 'spo', got 'sushi'.
    """
    if name not in _OPENML_IDS:
        valid_names = format_names(_OPENML_IDS, max_count=len(_OPENML_IDS))
        raise ValueError(f"name must be one of {valid_names}, got {name!r}.")
    try:
        X, Y = fetch_openml(
            data_id=_OPENML_IDS[name], data_home=data_home, as_frame=True, return_X_y=True
        )
    except OSError as error:
        raise OSError(
            f"The data set {name!r} could not be downloaded from OpenML ({error}). Use "
            "load_example for data that does not require network access."
        ) from error
    Y = Y.astype(float)  # OpenML stores the positions as categorical columns.
    check_positions(Y, reject_ratings=True)
    return X, Y
