"""Loaders of the binary formats of MNIST, Fashion-MNIST (both IDX) and CIFAR-100."""

import gzip
import math
import zlib
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from labelrank.utils._constraints import StrOptions, validate_params

# An IDX header is two zero bytes, a type code, the number of dimensions, and one big-endian uint32
# per dimension. This table maps the type code to a dtype.
_IDX_DTYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_MAX_IDX_BYTES = 2**34
_READ_CHUNK_BYTES = 2**20

_CIFAR_RECORD_DTYPE = np.dtype([("coarse", "u1"), ("fine", "u1"), ("pixels", "u1", (3, 32, 32))])
_CIFAR_COARSE_CLASS_COUNT = 20
_CIFAR_FINE_CLASS_COUNT = 100


def load_idx(path: str | PathLike[str]) -> NDArray[Any]:
    """Load the array in an IDX file, the format of MNIST and Fashion-MNIST.

    Parameters
    ----------
    path : str or path-like
        File to read, with at most 16 GiB of data. It is decompressed with gzip if its name ends in
        ".gz".

    Returns
    -------
    array : ndarray
        The data, with the shape and dtype that the header declares, in native byte order.

    Raises
    ------
    ValueError
        If the file is not in IDX format, or its size does not match its header.

    Examples
    --------
    >>> import struct
    >>> from pathlib import Path
    >>> from labelrank.datasets import load_idx
    >>> header = struct.pack(">HBBII", 0, 0x08, 2, 2, 3)  # uint8, 2 dimensions, shape (2, 3)
    >>> _ = Path("matrix.idx").write_bytes(header + bytes(range(6)))
    >>> load_idx("matrix.idx")
    array([[0, 1, 2],
           [3, 4, 5]], dtype=uint8)
    """
    path = Path(path)
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            magic = file.read(4)
            if len(magic) < 4 or any(magic[:2]) or magic[2] not in _IDX_DTYPES or not magic[3]:
                raise ValueError(
                    f"{path} is not an IDX file. If it is gzipped, its name must end in .gz."
                )
            dtype = np.dtype(_IDX_DTYPES[magic[2]])
            shape = [int.from_bytes(file.read(4)) for _ in range(magic[3])]
            expected_size = math.prod(shape) * dtype.itemsize
            if not 0 < expected_size <= _MAX_IDX_BYTES:
                raise ValueError(
                    f"The header of {path} declares {expected_size:,} bytes of data, expected 1 to "
                    f"{_MAX_IDX_BYTES:,}."
                )
            # Read in chunks, so that a corrupt header cannot cause a large allocation.
            data = bytearray()
            while len(data) <= expected_size and (chunk := file.read(_READ_CHUNK_BYTES)):
                data += chunk
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"{path} is not a valid gzip file: {error}") from error
    if len(data) != expected_size:
        actual_size = f"only {len(data):,}" if len(data) < expected_size else "more"
        raise ValueError(
            f"{path} is corrupt: its header declares {expected_size:,} bytes of data, but it "
            f"contains {actual_size}."
        )
    return np.frombuffer(data, dtype).reshape(shape).astype(dtype.newbyteorder("="), copy=False)


def load_fashion_mnist(
    folder: str | PathLike[str], split: str = "train"
) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """Load Fashion-MNIST or MNIST from a directory of IDX files.

    Parameters
    ----------
    folder : str or path-like
        Directory that contains the files under their original names, gzipped or not, such as
        "train-images-idx3-ubyte.gz" and "train-labels-idx1-ubyte.gz".
    split : {"train", "test"}, default="train"
        Subset to load. The names of the test files start with "t10k".

    Returns
    -------
    images : ndarray of shape (n_images, height, width)
        Grayscale images of dtype uint8.
    y : ndarray of shape (n_images,)
        Class index of each image.

    Raises
    ------
    FileNotFoundError
        If `folder` does not contain both files of the split.
    ValueError
        If a file is corrupt, or the shapes of the images and labels do not match.

    Examples
    --------
    >>> import struct
    >>> from pathlib import Path
    >>> from labelrank.datasets import load_fashion_mnist
    >>> image_data = struct.pack(">4I", 0x803, 2, 28, 28) + bytes(2 * 28 * 28)
    >>> label_data = struct.pack(">2I", 0x801, 2) + bytes([9, 4])
    >>> _ = Path("t10k-images-idx3-ubyte").write_bytes(image_data)
    >>> _ = Path("t10k-labels-idx1-ubyte").write_bytes(label_data)
    >>> images, y = load_fashion_mnist(".", split="test")
    >>> images.shape, y.tolist()
    ((2, 28, 28), [9, 4])
    """
    validate_params({"split": split}, {"split": StrOptions("train", "test")})
    prefix = "train" if split == "train" else "t10k"
    images = load_idx(_find_idx_file(Path(folder), f"{prefix}-images"))
    y = load_idx(_find_idx_file(Path(folder), f"{prefix}-labels"))
    if images.ndim != 3 or y.shape != images.shape[:1]:
        raise ValueError(
            f"{folder} must contain images of shape (n, height, width) and labels of shape (n,), "
            f"got {images.shape} and {y.shape}."
        )
    return images, y


def load_cifar100(
    path: str | PathLike[str], *, coarse: bool = False
) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """Load one file of the binary version of CIFAR-100.

    Parameters
    ----------
    path : str or path-like
        Path of "train.bin" or "test.bin".
    coarse : bool, default=False
        Whether to return the 20 superclasses instead of the 100 classes.

    Returns
    -------
    images : ndarray of shape (n_images, 32, 32, 3)
        RGB images of dtype uint8.
    y : ndarray of shape (n_images,)
        Class or superclass index of each image.

    Raises
    ------
    ValueError
        If the file is truncated or has a different format.

    Examples
    --------
    >>> from pathlib import Path
    >>> from labelrank.datasets import load_cifar100
    >>> record = bytes([19, 99]) + bytes(3 * 32 * 32)  # superclass, class, pixels
    >>> _ = Path("test.bin").write_bytes(record)
    >>> images, y = load_cifar100("test.bin")
    >>> images.shape, y.tolist()
    ((1, 32, 32, 3), [99])
    """
    data = np.frombuffer(Path(path).read_bytes(), np.uint8)
    n_records, n_trailing_bytes = divmod(len(data), _CIFAR_RECORD_DTYPE.itemsize)
    records = data[: len(data) - n_trailing_bytes].view(_CIFAR_RECORD_DTYPE)
    if (
        n_trailing_bytes
        or not n_records
        or records["coarse"].max() >= _CIFAR_COARSE_CLASS_COUNT
        or records["fine"].max() >= _CIFAR_FINE_CLASS_COUNT
    ):
        raise ValueError(
            f"{path} is not a complete train.bin or test.bin of CIFAR-100's binary version. "
            "CIFAR-10, the pickled version and unextracted archives have different formats."
        )
    images = np.ascontiguousarray(np.moveaxis(records["pixels"], 1, 3))
    return images, records["coarse" if coarse else "fine"].copy()


def _find_idx_file(directory: Path, prefix: str) -> Path:
    """Return the first file named like `{prefix}-idx3-ubyte` or `{prefix}.idx3-ubyte.gz`."""
    paths = sorted(path for path in directory.glob(f"{prefix}?idx*") if path.is_file())
    if not paths:
        raise FileNotFoundError(f"{directory} has no IDX file whose name starts with {prefix}.")
    return paths[0]
