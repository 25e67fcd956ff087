"""Fixtures that write and read a temporary CSV file."""

import pytest

from labelrank.io import read_dataset


@pytest.fixture
def csv_path(tmp_path):
    return tmp_path / "table.csv"


@pytest.fixture
def read_csv(csv_path):
    """Return a function that writes bytes, text or a list of lines, and calls `read_dataset`."""

    def write_and_read(content, **options):
        if isinstance(content, list):
            content = "\n".join(content)
        csv_path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_dataset(csv_path, **options)

    return write_and_read
