"""The label names seen in `fit`, used to validate later targets and to name output columns."""

from typing import NamedTuple

import numpy as np

from labelrank.rankings._validation import match_labels
from labelrank.utils._frames import make_frame
from labelrank.utils._typing import FloatArray, IntArray, NameArray, TableLike


class LabelSchema(NamedTuple):
    names: NameArray  # the column names of y, or its column indices if it was an array
    is_named: bool  # whether y was a data frame

    def align_columns(self, y: TableLike) -> TableLike:
        """Return `y` with its columns in the order of `names`. Raise if its labels differ."""
        if self.is_named:
            return match_labels(y, self.names, "y")
        if np.shape(y)[1:] != self.names.shape:
            raise ValueError(
                f"y has shape {np.shape(y)}, but the model ranks {len(self.names)} labels."
            )
        return y

    def wrap_positions(self, positions: FloatArray | IntArray, like: TableLike) -> TableLike:
        """Return a data frame with the library and index of `like` if the labels are named."""
        return make_frame(positions, self.names, like) if self.is_named else positions
