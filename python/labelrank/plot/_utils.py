"""Figure creation and text formatting for the plotting functions."""

# Importing pyplot selects a GUI backend, which is unnecessary when the caller supplies the axes.
__lazy_modules__ = ["matplotlib.pyplot"]

import math

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.figure import Figure


def get_or_create_axes(ax: Axes | None, width: float = 5.5, height: float = 4.2) -> Axes:
    """Return `ax`, or if it is None, the axes of a new figure of this size in inches."""
    return _create_figure(width, height).add_subplot() if ax is None else ax


def create_image_grid(n_cells: int, n_columns: int, cell_size: float) -> tuple[Figure, list[Axes]]:
    """Create a figure with `n_cells` tickless axes in row-major order. `cell_size` is in inches."""
    n_rows = math.ceil(n_cells / n_columns)
    figure = _create_figure(cell_size * n_columns + 1, cell_size * n_rows + 0.5)
    axes = [
        figure.add_subplot(n_rows, n_columns, i + 1, xticks=[], yticks=[]) for i in range(n_cells)
    ]
    return figure, axes


def truncate_label(label: object, max_length: int) -> str:
    """Format `label` as one line of at most `max_length` printable characters."""
    printable_text = "".join(char if char.isprintable() else " " for char in str(label))
    text = " ".join(printable_text.split())
    return text if len(text) <= max_length else f"{text[: max_length - 1]}…"


def escape_mathtext(text: str) -> str:
    """Escape dollar signs, which matplotlib would parse as mathtext delimiters."""
    return text.replace("$", r"\$")


def _create_figure(width: float, height: float) -> Figure:
    return plt.figure(figsize=(width, height), layout="constrained")
