"""Functions that read ranking data from table files, and that save and load fitted models."""

# Reading a table needs no estimator, and scikit-learn takes about a second to import.
__lazy_modules__ = ["labelrank.io.serialization._archive"]

from labelrank.io.serialization._archive import load, save
from labelrank.io.tables._dataset import Dataset
from labelrank.io.tables._read import read_dataset, read_table

__all__ = ["Dataset", "load", "read_dataset", "read_table", "save"]
