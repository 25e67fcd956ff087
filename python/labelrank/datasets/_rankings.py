"""Label ranking data sets that are derived from other tables or generated at random."""

from numbers import Integral, Real

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import scale
from sklearn.utils import check_random_state

from labelrank.rankings._numeric import from_scores
from labelrank.rankings._validation import check_label_count, check_positions, format_names
from labelrank.utils._constraints import Interval, StrOptions, validate_params
from labelrank.utils._frames import get_column_names, get_index, to_pandas, wrap_output
from labelrank.utils._typing import FloatArray, RandomStateLike, TableLike

# Size and weight scale of the random tanh network with which make_label_ranking scores the labels.
_HIDDEN_UNIT_COUNT = 16
_WEIGHT_GAIN = 1.5


def load_example(name: str = "iris") -> tuple[pd.DataFrame, pd.DataFrame]:
    """Load a label ranking data set derived from one that is bundled with scikit-learn.

    Parameters
    ----------
    name : {"iris", "wine", "digits", "diabetes"}, default="iris"
        Source data set. "diabetes" ranks six blood serum measurements with `from_regression`. The
        others rank their classes with `from_classification`.

    Returns
    -------
    X : pandas.DataFrame of shape (n_samples, n_features)
        Features.
    Y : pandas.DataFrame of shape (n_samples, n_labels)
        Label positions, where 1 is best.

    Examples
    --------
    >>> from labelrank.datasets import load_example
    >>> X, Y = load_example("iris")
    >>> X.shape
    (150, 4)
    >>> Y.head(2)
       setosa  versicolor  virginica
    0     1.0         2.0        3.0
    1     1.0         2.0        3.0
    """
    validate_params({"name": name}, {"name": StrOptions("iris", "wine", "digits", "diabetes")})
    dataset = getattr(datasets, f"load_{name}")(as_frame=True)
    if name == "diabetes":
        return from_regression(dataset.data, n_labels=6)
    return from_classification(dataset.data, dataset.target_names.astype(str)[dataset.target])


def from_classification(X: TableLike, y: TableLike) -> tuple[TableLike, pd.DataFrame]:
    """Convert a classification data set to label ranking by ranking the classes of each row.

    A Gaussian naive Bayes model is fitted on all rows, and the classes are ranked by its predicted
    probabilities. The rankings are therefore model-labeled, not observed.

    Parameters
    ----------
    X : array-like or DataFrame of shape (n_samples, n_features)
        Numeric features.
    y : array-like of shape (n_samples,)
        Class of each row.

    Returns
    -------
    X : array-like or DataFrame of shape (n_samples, n_features)
        The input `X`, unchanged.
    Y : pandas.DataFrame of shape (n_samples, n_classes)
        Positions, with the sorted classes as columns. Equal probabilities are ranked in column
        order.

    Examples
    --------
    >>> from labelrank.datasets import from_classification
    >>> X, Y = from_classification([[0], [1], [8], [9]], ["low", "low", "high", "high"])
    >>> Y
       high  low
    0   2.0  1.0
    1   2.0  1.0
    2   1.0  2.0
    3   1.0  2.0
    """
    model = GaussianNB().fit(X, y)
    order = np.argsort(-model.predict_joint_log_proba(X), axis=1, kind="stable")
    positions = np.argsort(order, axis=1) + 1.0
    return X, pd.DataFrame(positions, index=get_index(X), columns=model.classes_)


def from_regression(X: TableLike, n_labels: int) -> tuple[TableLike, TableLike]:
    """Convert a table to label ranking by ranking its last `n_labels` columns within each row.

    Each of these columns is standardized first, and the largest value in a row gets position 1.

    Parameters
    ----------
    X : array-like or DataFrame of shape (n_samples, n_columns)
        Table whose last `n_labels` columns are numeric.
    n_labels : int
        Number of columns to rank, from 2 to `n_columns - 1`.

    Returns
    -------
    X : ndarray or pandas.DataFrame of shape (n_samples, n_columns - n_labels)
        The remaining columns, as features. A DataFrame if the input is a data frame.
    Y : ndarray or pandas.DataFrame of shape (n_samples, n_labels)
        Label positions. A DataFrame if the input is a data frame.

    Examples
    --------
    >>> from labelrank.datasets import from_regression
    >>> X, Y = from_regression([[0, 3, 100], [1, 2, 300], [2, 1, 400]], n_labels=2)
    >>> X.tolist()
    [[0], [1], [2]]
    >>> Y.tolist()
    [[1.0, 2.0], [2.0, 1.0], [2.0, 1.0]]
    """
    frame = pd.DataFrame(to_pandas(X))
    if not isinstance(n_labels, Integral) or not 2 <= n_labels < frame.shape[1]:
        raise ValueError(
            f"n_labels must be an integer >= 2 and less than the {frame.shape[1]} columns of X, "
            f"got {n_labels!r}."
        )
    features, targets = frame.iloc[:, :-n_labels], frame.iloc[:, -n_labels:]
    non_numeric_columns = targets.select_dtypes(exclude=["number", "bool"]).columns
    if len(non_numeric_columns):
        raise ValueError(
            f"The last {n_labels} columns of X must be numeric, got non-numeric "
            f"{format_names(non_numeric_columns)}."
        )
    positions = from_scores(scale(targets.astype(float)))
    if get_column_names(X) is not None:
        return features, wrap_output(targets, positions)
    return features.to_numpy(), positions


def drop_labels(
    Y: TableLike, probability: float, random_state: RandomStateLike = None
) -> TableLike:
    """Make rankings incomplete by setting randomly selected positions to NaN.

    Parameters
    ----------
    Y : array-like or DataFrame of shape (n_samples, n_labels)
        Label positions: 1 is best, equal values are tied and NaN is unknown.
    probability : float
        Probability, from 0 to 1, with which each position is dropped independently.
    random_state : int, RandomState instance or None, default=None
        Seed or generator of the random numbers. Pass an int for reproducible output.

    Returns
    -------
    Y : ndarray or DataFrame of shape (n_samples, n_labels)
        A new table. The remaining labels are renumbered without gaps, which would otherwise leak
        the positions of the dropped labels.

    Examples
    --------
    >>> from labelrank.datasets import drop_labels
    >>> drop_labels([[4, 3, 2, 1]], probability=0.58, random_state=0)
    array([[nan,  2.,  1., nan]])
    """
    validate_params({"probability": probability}, {"probability": Interval(Real, 0, 1)})
    positions = check_positions(Y)
    is_dropped = check_random_state(random_state).random_sample(positions.shape) < probability
    incomplete_positions = wrap_output(Y, np.where(is_dropped, np.nan, positions))
    return from_scores(incomplete_positions, higher_is_better=False)


def make_label_ranking(
    n_samples: int = 1000,
    n_features: int = 10,
    n_labels: int = 5,
    *,
    noise: float = 0.1,
    missing: float = 0.0,
    random_state: RandomStateLike = None,
) -> tuple[TableLike, TableLike]:
    """Generate a random label ranking problem.

    The features are standard normal. A random network with one tanh layer maps them to one utility
    per label, and the labels are ranked by decreasing utility.

    Parameters
    ----------
    n_samples : int, default=1000
        Number of rows.
    n_features : int, default=10
        Number of features.
    n_labels : int, default=5
        Number of labels, from 2 to 10,000.
    noise : float, default=0.1
        Standard deviation of the Gaussian noise that is added to the utilities, whose standard
        deviation is about 1.
    missing : float, default=0.0
        Probability, from 0 to 1, that a label is unknown.
    random_state : int, RandomState instance or None, default=None
        Seed or generator of the random numbers. Pass an int for reproducible output.

    Returns
    -------
    X : ndarray of shape (n_samples, n_features)
        Features.
    Y : ndarray of shape (n_samples, n_labels)
        Label positions: 1 is best and NaN is unknown.

    Examples
    --------
    >>> from labelrank.datasets import make_label_ranking
    >>> X, Y = make_label_ranking(n_samples=100, n_features=4, n_labels=3, random_state=0)
    >>> X.shape, Y.shape
    ((100, 4), (100, 3))
    >>> sorted(Y[0].tolist())
    [1.0, 2.0, 3.0]
    """
    for name, count, minimum in [
        ("n_samples", n_samples, 1),
        ("n_features", n_features, 1),
        ("n_labels", n_labels, 2),
    ]:
        if not isinstance(count, Integral) or count < minimum:
            raise ValueError(f"{name} must be an integer >= {minimum}, got {count!r}.")
    if not noise >= 0:
        raise ValueError(f"noise must be a number >= 0, got {noise!r}.")
    validate_params({"missing": missing}, {"missing": Interval(Real, 0, 1)})
    check_label_count(n_labels)
    rng = check_random_state(random_state)
    hidden_weights = _draw_layer_weights(rng, n_features, _HIDDEN_UNIT_COUNT)
    hidden_biases = rng.standard_normal(_HIDDEN_UNIT_COUNT)
    output_weights = _draw_layer_weights(rng, _HIDDEN_UNIT_COUNT, n_labels)
    X = rng.standard_normal((n_samples, n_features))
    utilities = np.tanh(X @ hidden_weights + hidden_biases) @ output_weights
    Y = from_scores(utilities + noise * rng.standard_normal(utilities.shape))
    return X, drop_labels(Y, missing, rng) if missing else Y


def _draw_layer_weights(rng: np.random.RandomState, n_inputs: int, n_outputs: int) -> FloatArray:
    return np.asarray(rng.standard_normal((n_inputs, n_outputs)) * _WEIGHT_GAIN / np.sqrt(n_inputs))
