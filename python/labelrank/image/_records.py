"""Dataclasses that describe a Preference Net. The native extension reads their fields by name.

Preference Net is an image classifier that sums the scores of its branches. A branch's scan computes
Spearman's rho between each of its kernels and each window of an image.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from labelrank.image._arrays import Shape
from labelrank.network._records import Network


@dataclass(frozen=True)
class Pooling:
    """The pooling of a feature map, which holds one Spearman rho per window of an image.

    The map is partitioned into a grid of cells of nearly equal size. A pool is a square of cells.

    Attributes
    ----------
    grid : tuple of (int, int)
        Number of rows and columns of cells.
    span : int
        Side length of a pool, in cells.
    stride : int
        Distance between adjacent pools, in cells. Pools overlap if `stride < span`.
    maximum : bool
        If True, a pool outputs its largest rho. If False, it outputs the mean of
        `max(rho - threshold, 0)`.
    threshold : float
        Threshold of mean pooling. Ignored if `maximum` is True.
    """

    grid: Shape
    span: int
    stride: int
    maximum: bool
    threshold: float

    @property
    def n_pools(self) -> int:
        return math.prod((n_cells - self.span) // self.stride + 1 for n_cells in self.grid)


@dataclass(frozen=True)
class Branch:
    """The kernels of one size and the network that scores the classes from their feature maps.

    Training updates the arrays in place.

    Attributes
    ----------
    kernels : ndarray of shape (n_kernels, kernel_height, kernel_width)
        Kernel weights. The scan uses only the ranks of the weights within each kernel.
    pooling : Pooling
        Pooling of each kernel's feature map.
    centers : ndarray of shape (n_kernels,)
        Offset that is subtracted from each kernel's pooled values.
    scales : ndarray of shape (n_kernels,)
        Factor by which each kernel's centered values are multiplied.
    network : Network
        Network with one output per class. Its inputs are the constant 1, followed by the
        `(n_pools, n_kernels)` standardized values in row-major order.
    """

    kernels: NDArray[np.float32]
    pooling: Pooling
    centers: NDArray[np.float32]
    scales: NDArray[np.float32]
    network: Network


@dataclass(frozen=True)
class ScanSettings:
    """Training settings of the stages that precede the networks: augmentation, scan and pooling.

    Attributes
    ----------
    kernel_rate : float
        Learning rate of the kernels.
    kernel_batch : int
        Maximum number of images per batch from which the kernel gradients are computed.
    standardize : bool
        Whether training updates `Branch.centers` and `Branch.scales` from running statistics.
    dropout : float
        Probability of dropping a pooled value.
    flip : bool
        Whether each training image is flipped horizontally with probability 0.5.
    shift : int
        Maximum random translation of a training image along each axis, in pixels.
    """

    kernel_rate: float
    kernel_batch: int
    standardize: bool
    dropout: float
    flip: bool
    shift: int
