"""Tests of the IDX, CIFAR-100 and image directory loaders."""

import gzip
import struct

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from labelrank import datasets

IMAGES = np.random.default_rng(0).integers(256, size=(4, 6, 9), dtype=np.uint8)
IMAGE = IMAGES[0]

EXIF_ORIENTATION_TAG = 0x0112
TIFF_PHOTOMETRIC_TAG = 262


def encode_idx(array, type_code=0x08):
    header = struct.pack(f">HBB{array.ndim}I", 0, type_code, array.ndim, *array.shape)
    return header + array.tobytes()


def write_file(path, content):
    """Write bytes as they are, or an array in the image format that the suffix selects."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, bytes):
        path.write_bytes(content)
    else:
        Image.fromarray(content).save(path)
    return path


@pytest.mark.parametrize(("type_code", "dtype"), [(8, "u1"), (11, ">i2"), (12, ">i4"), (14, ">f8")])
@pytest.mark.parametrize(("name", "compress"), [("a", bytes), ("a.GZ", gzip.compress)])
def test_load_idx_returns_native_writable_array(tmp_path, type_code, dtype, name, compress):
    content = compress(encode_idx(IMAGES.astype(dtype), type_code))
    array = datasets.load_idx(write_file(tmp_path / name, content))
    assert_array_equal(array, IMAGES)
    assert array.dtype.isnative
    assert array.flags.writeable


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a", b"", "not an IDX file"),
        ("a", gzip.compress(encode_idx(IMAGES)), "must end in .gz"),
        ("a", encode_idx(IMAGES)[:-1], "declares 216 bytes of data, but it contains only 215"),
        ("a", encode_idx(IMAGES) + b"\n", "declares 216 bytes of data, but it contains more"),
        ("a", encode_idx(IMAGES)[:9], "declares 0 bytes"),
        (
            "a",
            struct.pack(">I3I", 0x803, *[2**31] * 3),
            "bytes of data, expected 1 to 17,179,869,184",
        ),
        ("a.gz", encode_idx(IMAGES), "not a valid gzip file"),
        ("a.gz", gzip.compress(encode_idx(IMAGES))[:-20], "not a valid gzip file"),
    ],
    ids=[
        "empty",
        "gzip-without-suffix",
        "truncated-data",
        "trailing-data",
        "truncated-header",
        "oversized",
        "suffix-without-gzip",
        "truncated-gzip",
    ],
)
def test_load_idx_rejects_invalid_file(tmp_path, name, content, message):
    with pytest.raises(ValueError, match=message):
        datasets.load_idx(write_file(tmp_path / name, content))


def test_load_fashion_mnist_reads_and_validates_split(tmp_path):
    labels = np.arange(4, dtype=np.uint8)
    write_file(tmp_path / "t10k-images-idx3-ubyte.gz", gzip.compress(encode_idx(IMAGES)))
    write_file(tmp_path / "t10k-labels.idx1-ubyte", encode_idx(labels))
    images, y = datasets.load_fashion_mnist(tmp_path, "test")
    assert_array_equal(images, IMAGES)
    assert_array_equal(y, labels)
    with pytest.raises(FileNotFoundError, match="train-images"):
        datasets.load_fashion_mnist(tmp_path)
    write_file(tmp_path / "t10k-labels.idx1-ubyte", encode_idx(labels[1:]))
    with pytest.raises(ValueError, match=r"got \(4, 6, 9\) and \(3,\)"):
        datasets.load_fashion_mnist(tmp_path, "test")


def test_load_cifar100_reads_and_validates_records(tmp_path):
    expected = np.random.default_rng(0).integers(256, size=(2, 32, 32, 3), dtype=np.uint8)
    planes = [b"".join(image[..., channel].tobytes() for channel in range(3)) for image in expected]
    content = bytes([19, 99]) + planes[0] + bytes([3, 7]) + planes[1]
    images, y = datasets.load_cifar100(path := write_file(tmp_path / "train.bin", content))
    assert_array_equal(images, expected)
    assert y.tolist() == [99, 7]
    assert datasets.load_cifar100(path, coarse=True)[1].tolist() == [19, 3]
    for invalid_content in (b"", content[:-1], b"\x80" + content[1:]):
        with pytest.raises(ValueError, match="CIFAR-100's binary version"):
            datasets.load_cifar100(write_file(path, invalid_content))


def test_load_image_folder_skips_hidden_and_non_image_files(tmp_path):
    write_file(tmp_path / "cat/b.PNG", IMAGES[1])
    write_file(tmp_path / "cat/a.bmp", IMAGES[0])
    write_file(tmp_path / "émeu #2/c.tif", np.stack([IMAGES[2]] * 3, -1))
    for ignored_path in (
        "cat/Thumbs.db",
        "cat/._a.png",
        "__MACOSX/cat/._a.png",
        ".git/x.png",
        "a.txt",
        "cat/features.h5",
        "cat/weather.grib",
    ):
        write_file(tmp_path / ignored_path, b"not an image")
    images, y = datasets.load_image_folder(tmp_path)
    assert_array_equal(images, IMAGES[:3])
    assert images.dtype == np.uint8
    assert y.tolist() == ["cat", "cat", "émeu #2"]


def test_load_image_folder_applies_depth_alpha_orientation_and_palette(tmp_path):
    write_file(tmp_path / "a/1-8-bit.png", IMAGE)
    write_file(tmp_path / "a/2-16-bit.png", IMAGE * np.uint16(257))
    write_file(tmp_path / "a/3-black-with-alpha.png", np.stack([0 * IMAGE, 255 - IMAGE], -1))
    exif = Image.Exif()
    exif[EXIF_ORIENTATION_TAG] = 6  # Rotate 90 degrees clockwise for display.
    Image.fromarray(np.rot90(IMAGE)).save(tmp_path / "a/4-rotated.png", exif=exif)
    palette_image = Image.fromarray(255 - IMAGE)
    palette_image.putpalette(np.repeat(np.arange(256, dtype=np.uint8)[::-1], 3).tobytes())
    palette_image.save(tmp_path / "a/5-palette.png")
    images, _ = datasets.load_image_folder(tmp_path)
    assert_array_equal(images, [IMAGE, IMAGE * np.uint16(257), IMAGE, IMAGE, IMAGE])


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_load_image_folder_inverts_white_is_zero_tiff(tmp_path, dtype):
    pixels = np.array([[0, 10], [200, np.iinfo(dtype).max]], dtype)
    (tmp_path / "a").mkdir()
    Image.fromarray(pixels).save(path := tmp_path / "a/scan.tif")
    # A TIFF directory entry is (tag, type, count, value), where type 3 is uint16.
    black_is_zero, white_is_zero = (
        struct.pack("<HHIH", TIFF_PHOTOMETRIC_TAG, 3, 1, value) for value in (1, 0)
    )
    path.write_bytes(path.read_bytes().replace(black_is_zero, white_is_zero))
    assert_array_equal(datasets.load_image_folder(tmp_path)[0], [np.iinfo(dtype).max - pixels])


def test_load_image_folder_requires_size_for_mixed_image_sizes(tmp_path):
    ramp = np.linspace(0, 250, 400).astype(np.uint8)
    write_file(tmp_path / "a/large.jpg", np.tile(ramp, (300, 1)))
    write_file(tmp_path / "b/small.png", np.tile(ramp[5::10], (40, 1)))
    with pytest.raises(ValueError, match=r"large.jpg is 300x400 and .*small.png is 40x40.*size="):
        datasets.load_image_folder(tmp_path)
    images, _ = datasets.load_image_folder(tmp_path, (5, 20))
    assert_allclose(images, np.tile(ramp[10::20], (2, 5, 1)), atol=3)
    with pytest.raises(ValueError, match="exceed the limit"):
        datasets.load_image_folder(tmp_path, 100_000)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.png", IMAGE, "one subdirectory of images per class"),
        ("train/cat/a.png", IMAGE, "a.png is nested too deeply"),
        ("cat/a.jpg", b"<html>", "a.jpg cannot be read"),
        ("cat/a.heic", b"", "a.heic cannot be read"),
    ],
)
def test_load_image_folder_rejects_invalid_layout_or_file(tmp_path, name, content, message):
    write_file(tmp_path / name, content)
    with pytest.raises(ValueError, match=message):
        datasets.load_image_folder(tmp_path)
