"""Example data sets, synthetic data generators and loaders of image files.

Only `fetch_benchmark` accesses the network.
"""

from labelrank.datasets._binary import load_cifar100, load_fashion_mnist, load_idx
from labelrank.datasets._image_directory import load_image_folder
from labelrank.datasets._openml import fetch_benchmark
from labelrank.datasets._rankings import (
    drop_labels,
    from_classification,
    from_regression,
    load_example,
    make_label_ranking,
)

__all__ = [
    "drop_labels",
    "fetch_benchmark",
    "from_classification",
    "from_regression",
    "load_cifar100",
    "load_example",
    "load_fashion_mnist",
    "load_idx",
    "load_image_folder",
    "make_label_ranking",
]
