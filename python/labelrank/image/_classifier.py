"""The Preference Net image classifier."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import softmax
from sklearn.base import ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from labelrank import _core
from labelrank.base import PersistentEstimator
from labelrank.image._arrays import SIDE_CONSTRAINT, WINDOW_CONSTRAINT, format_shape
from labelrank.image._builder import PreferenceNetBuilder, resolve_block_size
from labelrank.image._inputs import check_images, compute_quantiles, encode_classes
from labelrank.network._callbacks import make_divergence_error, track_progress
from labelrank.rankings._validation import check_weights
from labelrank.utils._constraints import (
    AUTO,
    BOOLEAN,
    Constraint,
    Interval,
    StrOptions,
    validate_params,
)
from labelrank.utils._devices import find_gpu, find_prediction_gpu
from labelrank.utils._threads import get_thread_count
from labelrank.utils._typing import Auto, FloatArray, NameArray, RandomStateLike

_MAX_BRANCHES = 16
_KERNEL_SIZE_LIST = Constraint(
    f"a list of 1 to {_MAX_BRANCHES} side lengths or (height, width) pairs",
    lambda value: (
        isinstance(value, tuple | list)
        and 0 < len(value) <= _MAX_BRANCHES
        and all(map(WINDOW_CONSTRAINT.is_satisfied_by, value))
    ),
)


class PreferenceNetClassifier(ClassifierMixin, PersistentEstimator):
    """Classify images by the rank correlation of their windows with learned kernels.

    Preference Net has one branch per kernel size. A branch scans the image: it computes Spearman's
    rho between each window and each of its kernels, which gives one feature map per kernel. It
    reduces each map to one value per pool (a rectangular region), and scores the classes with a
    network that has one hidden layer. The scores of the branches are summed. Only the ranks of an
    image's gray values are used, so a strictly increasing transform of those values does not affect
    a prediction.

    Parameters
    ----------
    kernel_sizes : int, list of int or (int, int), or "auto", default="auto"
        Kernel size of each of up to 16 branches, as a side length or a `(height, width)` pair.
        "auto" is `[3, 5]`, or `[3, 5, 8]` with 32 or more classes, clipped to the image size.
    n_kernels : int or "auto", default="auto"
        Number of kernels per branch. "auto" is 64, or 96 with 32 or more classes.
    pooling : {"mean", "max"}, default="mean"
        Output of a pool. "max" is its largest rho. "mean" is the mean of `max(rho - threshold, 0)`,
        where `threshold` is `min(1.75 / sqrt(n - 1), 0.6)` for a kernel of `n` pixels.
    pool_size : int or "auto", default="auto"
        Approximate stride between pools, in feature map pixels. "auto" gives about 6 x 6 pools, or
        4 x 4 with 32 or more classes.
    overlap : bool, default=True
        Whether pools are 1.5 times as wide as their stride, if the feature map is large enough.
    average : int or "auto", default="auto"
        Side length of the blocks in which pixel ranks are averaged before the scan. 1 disables
        downsampling. "auto" reduces large images to at most about 64 x 64 pixels.
    standardize : bool, default=True
        Whether to standardize each kernel's pooled values with running statistics.
    flip : bool, default=False
        Whether to flip training images horizontally at random, and to average the scores of an
        image and its mirror image in prediction. Unsuitable for text and digits.
    shift : int or "auto", default="auto"
        Maximum random translation of a training image along each axis, in pixels after averaging.
        "auto" is 1/20 of the shorter side, or 1/10 with 32 or more classes, and at least 1. It is
        0 if there are fewer than 5 epochs or the shorter side has fewer than 8 pixels.
    n_hidden : int or "auto", default="auto"
        Number of hidden units per branch. "auto" grows from 128 to 1024 with the number of classes.
    activation : {"pss", "ss", "sigmoid", "tanh", "relu"}, default="pss"
        Hidden activation. "pss" and "ss" are the positive and the symmetric smooth staircase,
        which are sums of shifted sigmoids.
    n_steps : int, default=4
        Number of steps of the hidden staircase activation.
    sharpness : float, default=1.5
        Steepness of the staircase steps. Larger values approach a hard staircase.
    loss : {"first_choice", "staircase"}, default="first_choice"
        "first_choice" is the softmax cross-entropy. "staircase", which `paper` uses, is the squared
        error of two-step staircase outputs, with target 1 for the true class and 2 for the others.
    optimizer : {"adamw", "sgd"}, default="adamw"
        AdamW with warm-up and linear decay, or stochastic gradient descent at a constant rate.
    learning_rate : float or "auto", default="auto"
        Learning rate of the networks. "auto" is 0.0015.
    kernel_learning_rate : float, default=0.02
        Learning rate of the kernels. With 0, the kernels keep their random initial values.
    batch_size : int or "auto", default="auto"
        Maximum number of images per optimizer step. "auto" is 128, or 32 below 2,000 images.
    max_epochs : int or "auto", default="auto"
        Number of epochs. There is no early stopping. "auto" is
        `500 / sqrt(n_images / n_classes + 20)`, rounded, and at least 2.
    weight_decay : float, default=0.3
        Weight decay of the networks. The kernels have none.
    dropout : float, default=0.1
        Probability of dropping a pooled value or a hidden unit during training.
    bias : bool, default=True
        Whether the hidden and output units have biases.
    init_range : float or "auto", default="auto"
        Initial weights are uniform in `[-init_range, init_range]`. "auto" scales the range of each
        network layer by its fan-in. With "auto" or 0, the range of the kernels is 0.5.
    straight_through : bool, default=False
        Whether backpropagation uses the mean derivative of a staircase instead of the exact one.
    device : str, default="cpu"
        "cpu", "cuda", or "cuda:N" for the GPU with index N. A fitted model predicts on the CPU if
        its GPU is not available.
    n_jobs : int, default=None
        Number of threads. None and -1 use all available cores. It does not affect the result.
    random_state : int, RandomState instance or None, default=None
        Seed of the initial weights, the order of the images, the augmentation and dropout.
    verbose : bool, default=False
        Whether to show a progress bar during training.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        Sorted class labels.
    kernels_ : list of ndarray of shape (n_kernels, kernel_height, kernel_width)
        Learned kernels of each branch, in the format that `spearman_scan` accepts.
    history_ : ndarray of shape (n_epochs,)
        Accuracy on the training batches of each epoch.
    image_shape_ : tuple of (int, int)
        Height and width of the images seen in `fit`.
    average_ : int
        Resolved value of `average`.
    mirrored_ : bool
        Value of `flip` during `fit`, which prediction uses.
    branches_ : list of Branch
        Kernels, pooling layout, standardization statistics and network of each branch.

    Examples
    --------
    >>> import numpy as np
    >>> from labelrank import PreferenceNetClassifier
    >>> ramp = np.arange(36).reshape(6, 6)
    >>> model = PreferenceNetClassifier(n_kernels=8, random_state=0)
    >>> model = model.fit([ramp, 35 - ramp], ["rising", "falling"])
    >>> model.predict([ramp**2, -ramp]).tolist()
    ['rising', 'falling']
    """

    _parameter_constraints: ClassVar[dict[str, Constraint]] = {
        "kernel_sizes": AUTO | SIDE_CONSTRAINT | _KERNEL_SIZE_LIST,
        "n_kernels": AUTO | Interval(Integral, 1, 4096),
        "pooling": StrOptions("mean", "max"),
        "pool_size": AUTO | SIDE_CONSTRAINT,
        "overlap": BOOLEAN,
        "average": AUTO | SIDE_CONSTRAINT,
        "standardize": BOOLEAN,
        "flip": BOOLEAN,
        "shift": AUTO | Interval(Integral, 0, 10_000),
        "n_hidden": AUTO | Interval(Integral, 1, 65_536),
        "activation": StrOptions("pss", "ss", "sigmoid", "tanh", "relu"),
        "n_steps": Interval(Integral, 1, 10_000),
        "sharpness": Interval(Real, 1e-3, 1e9),
        "loss": StrOptions("first_choice", "staircase"),
        "optimizer": StrOptions("adamw", "sgd"),
        "learning_rate": AUTO | Interval(Real, 1e-12, 1e30),
        "kernel_learning_rate": Interval(Real, 0, 100),
        "batch_size": AUTO | Interval(Integral, 1, 4096),
        "max_epochs": AUTO | Interval(Integral, 1, 10**9),
        "weight_decay": Interval(Real, 0, 1e6),
        "dropout": Interval(Real, 0, 0.99),
        "bias": BOOLEAN,
        "init_range": AUTO | Interval(Real, 0, 100),
        "straight_through": BOOLEAN,
        "verbose": BOOLEAN | Interval(Integral, 0, 100),
    }

    def __init__(
        self,
        kernel_sizes: int | Sequence[int | tuple[int, int]] | Auto = "auto",
        *,
        n_kernels: int | Auto = "auto",
        pooling: str = "mean",
        pool_size: int | Auto = "auto",
        overlap: bool = True,
        average: int | Auto = "auto",
        standardize: bool = True,
        flip: bool = False,
        shift: int | Auto = "auto",
        n_hidden: int | Auto = "auto",
        activation: str = "pss",
        n_steps: int = 4,
        sharpness: float = 1.5,
        loss: str = "first_choice",
        optimizer: str = "adamw",
        learning_rate: float | Auto = "auto",
        kernel_learning_rate: float = 0.02,
        batch_size: int | Auto = "auto",
        max_epochs: int | Auto = "auto",
        weight_decay: float = 0.3,
        dropout: float = 0.1,
        bias: bool = True,
        init_range: float | Auto = "auto",
        straight_through: bool = False,
        device: str = "cpu",
        n_jobs: int | None = None,
        random_state: RandomStateLike = None,
        verbose: bool = False,
    ) -> None:
        self.kernel_sizes = kernel_sizes
        self.n_kernels = n_kernels
        self.pooling = pooling
        self.pool_size = pool_size
        self.overlap = overlap
        self.average = average
        self.standardize = standardize
        self.flip = flip
        self.shift = shift
        self.n_hidden = n_hidden
        self.activation = activation
        self.n_steps = n_steps
        self.sharpness = sharpness
        self.loss = loss
        self.optimizer = optimizer
        self.learning_rate = learning_rate
        self.kernel_learning_rate = kernel_learning_rate
        self.batch_size = batch_size
        self.max_epochs = max_epochs
        self.weight_decay = weight_decay
        self.dropout = dropout
        self.bias = bias
        self.init_range = init_range
        self.straight_through = straight_through
        self.device = device
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @classmethod
    def paper(cls, **overrides: Any) -> Self:
        """Create a classifier with the configuration published by Elgharabawy, Prasad and Lin.

        The paper uses one 5 x 5 kernel for Fashion-MNIST, which is the default here, and
        `kernel_sizes=[5, 10, 20]` for CIFAR-100.

        Parameters
        ----------
        **overrides : dict
            Constructor parameters that replace those of the published configuration.

        Returns
        -------
        model : PreferenceNetClassifier
            Unfitted classifier.

        Examples
        --------
        >>> from labelrank import PreferenceNetClassifier
        >>> model = PreferenceNetClassifier.paper(kernel_sizes=[5, 10, 20])
        >>> model.kernel_sizes, model.n_kernels, model.pooling
        ([5, 10, 20], 1, 'max')
        """
        paper_params: dict[str, Any] = {
            "kernel_sizes": 5,
            "n_kernels": 1,
            "pooling": "max",
            "pool_size": 2,
            "overlap": False,
            "average": 1,
            "standardize": False,
            "shift": 0,
            "n_hidden": 256,
            "activation": "ss",
            "n_steps": 2,
            "sharpness": 100.0,
            "loss": "staircase",
            "optimizer": "sgd",
            "learning_rate": 0.005,
            "kernel_learning_rate": 0.0005,
            "batch_size": 1,
            "max_epochs": 10,
            "weight_decay": 0.0,
            "dropout": 0.0,
            "bias": False,
            "init_range": 0.05,
            "straight_through": True,
        }
        return cls(**paper_params | overrides)

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train the kernels and the networks on labeled images.

        Parameters
        ----------
        X : array-like of shape (n_images, height, width) or (n_images, height, width, n_channels)
            Images of one size, with finite pixels. RGB and RGBA are converted to grayscale.
        y : array-like of shape (n_images,)
            Class labels of any sortable type. There must be at least 2 classes.
        sample_weight : array-like of shape (n_images,), default=None
            Non-negative weights. Images with weight 0 are ignored. If None, all weights are equal.

        Returns
        -------
        self : PreferenceNetClassifier
            Fitted classifier.

        Raises
        ------
        ValueError
            If a parameter or an input is invalid, or if training diverges.
        RuntimeError
            If `device` is a GPU that is not available.

        Examples
        --------
        >>> from labelrank import PreferenceNetClassifier
        >>> X = [[[1, 2], [3, 4]], [[4, 3], [2, 1]]]
        >>> model = PreferenceNetClassifier(random_state=0).fit(X, ["rising", "falling"])
        >>> model.classes_.tolist(), model.image_shape_
        (['falling', 'rising'], (2, 2))
        """
        self._check_parameters()
        gpu_index = find_gpu(self.device)
        images = check_images(X)
        weights = check_weights(sample_weight, len(images))
        classes, class_indices = encode_classes(y, weights)
        train_indices = np.flatnonzero(weights)
        n_images = len(train_indices)

        height, width = images.shape[1:3]
        block_size = resolve_block_size(self.average, (height, width))
        downsampled_shape = height // block_size, width // block_size
        builder = PreferenceNetBuilder(self.get_params(), downsampled_shape, n_images, len(classes))
        scan_settings = builder.build_scan_settings()
        branches = builder.build_branches(check_random_state(self.random_state))
        settings = branches[0].network.settings

        n_threads = get_thread_count(self.n_jobs)
        train_data = (
            compute_quantiles(images, train_indices, block_size, n_threads),
            class_indices[train_indices],
            weights[train_indices] / weights[train_indices].mean(),
        )
        total_images = n_images * settings.n_epochs
        with track_progress(self.verbose, total_images, "training", "images") as report_progress:
            history, has_diverged = _core.train_preference_net(
                *train_data, branches, scan_settings, n_threads, report_progress, gpu_index
            )
        if has_diverged:
            raise make_divergence_error(settings)

        # Fitted attributes are set last, so that a failed fit leaves the previous model intact.
        self.classes_, self.branches_, self.history_ = classes, branches, np.array(history)
        self.image_shape_, self.average_ = (height, width), block_size
        self.mirrored_ = scan_settings.flip
        return self

    @property
    def kernels_(self) -> list[NDArray[np.float32]]:
        """Learned kernels of each branch, of shape `(n_kernels, kernel_height, kernel_width)`."""
        return [branch.kernels for branch in self.branches_]

    def predict(self, X: ArrayLike) -> NameArray:
        """Predict the class of each image.

        Parameters
        ----------
        X : array-like of shape (n_images, height, width) or (n_images, height, width, n_channels)
            Grayscale or color images with the height and width seen in `fit`.

        Returns
        -------
        y_pred : ndarray of shape (n_images,)
            Element of `classes_` with the highest score.

        Examples
        --------
        >>> from labelrank import PreferenceNetClassifier
        >>> X = [[[1, 2], [3, 4]], [[4, 3], [2, 1]]]
        >>> model = PreferenceNetClassifier(random_state=0).fit(X, ["rising", "falling"])
        >>> model.predict([[[0, 10], [20, 90]]]).tolist()
        ['rising']
        """
        class_indices = self._predict_scores(X).argmax(axis=1)
        return np.asarray(self.classes_[class_indices])

    def predict_proba(self, X: ArrayLike) -> FloatArray:
        """Estimate the class probabilities of each image as the softmax of its scores.

        With `loss="staircase"`, the scores are not trained as log-probabilities, and only the order
        of the probabilities is meaningful.

        Parameters
        ----------
        X : array-like of shape (n_images, height, width) or (n_images, height, width, n_channels)
            Grayscale or color images with the height and width seen in `fit`.

        Returns
        -------
        probabilities : ndarray of shape (n_images, n_classes)
            Probabilities in the order of `classes_`. Each row sums to 1.

        Examples
        --------
        >>> from labelrank import PreferenceNetClassifier
        >>> X = [[[1, 2], [3, 4]], [[4, 3], [2, 1]]]
        >>> model = PreferenceNetClassifier(random_state=0).fit(X, ["rising", "falling"])
        >>> model.predict_proba(X).round().tolist()
        [[0.0, 1.0], [1.0, 0.0]]
        """
        return np.asarray(softmax(self._predict_scores(X), axis=1))

    def decision_function(self, X: ArrayLike) -> FloatArray:
        """Compute the class scores of each image.

        Parameters
        ----------
        X : array-like of shape (n_images, height, width) or (n_images, height, width, n_channels)
            Grayscale or color images with the height and width seen in `fit`.

        Returns
        -------
        scores : ndarray of shape (n_images, n_classes) or (n_images,)
            Scores in the order of `classes_`; higher is more likely. With two classes, the score of
            `classes_[1]` minus that of `classes_[0]`, as in scikit-learn.

        Examples
        --------
        >>> from labelrank import PreferenceNetClassifier
        >>> X = [[[1, 2], [3, 4]], [[4, 3], [2, 1]]]
        >>> model = PreferenceNetClassifier(random_state=0).fit(X, ["rising", "falling"])
        >>> (model.decision_function(X) > 0).tolist()
        [True, False]
        """
        scores = self._predict_scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        return tags

    def _check_parameters(self) -> None:
        validate_params(self.get_params(), self._parameter_constraints)
        find_gpu(self.device)

    def _compute_quantiles(self, X: ArrayLike) -> NDArray[np.uint16]:
        """Validate `X` against the fitted model, and return its downsampled pixel quantiles."""
        check_is_fitted(self)
        images = check_images(X)
        if images.shape[1:3] != self.image_shape_:
            raise ValueError(
                f"X of shape {images.shape} contains {format_shape(images.shape[1:3])} images, "
                f"but the model was fitted on {format_shape(self.image_shape_)} images. Resize "
                "them, or pass a single image as image[None]."
            )
        n_threads = get_thread_count(self.n_jobs)
        return compute_quantiles(images, np.arange(len(images)), self.average_, n_threads)

    def _predict_scores(self, X: ArrayLike) -> FloatArray:
        """Return scores of shape `(n_images, n_classes)`, also if there are only two classes."""
        quantiles = self._compute_quantiles(X)
        device_args = get_thread_count(self.n_jobs), *find_prediction_gpu(self, self.device)
        scores = _core.predict_preference_net(self.branches_, quantiles, *device_args)
        if not self.mirrored_:
            return scores
        flipped = quantiles[:, :, ::-1]
        return (scores + _core.predict_preference_net(self.branches_, flipped, *device_args)) / 2
