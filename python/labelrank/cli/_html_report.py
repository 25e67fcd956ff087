"""The self-contained, script-free HTML report that `labelrank evaluate --report` writes."""

import base64
import warnings
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from html import escape
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

import numpy as np

# Imported before matplotlib, because its ImportError explains how to install matplotlib.
from labelrank.plot import calibration, pair_probabilities, positions, rank_roc  # isort: skip

from matplotlib import rc_context
from matplotlib.figure import Figure

from labelrank.cli._results import EvaluationResults
from labelrank.io import Dataset
from labelrank.io._output import atomic_write
from labelrank.model_selection._cross_validation import FoldResult
from labelrank.utils._typing import FloatArray
from labelrank.utils._warnings import suppress_warnings

# The test rows of a fold are subsampled to about this many pairwise probabilities.
_PAIRS_PER_FOLD = 1_000_000

_STYLESHEET = """
:root { color-scheme: light }
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2430; max-width: 64rem; margin: 2rem auto;
       padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.6rem } h2 { font-size: 1.2rem; margin-top: 2rem }
.summary { background: #e3eefa; padding: .8rem 1rem; border-radius: .4rem; font-weight: 600 }
.summary:empty { display: none } .scroll { overflow-x: auto } small, figcaption { color: #505b6b }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; white-space: nowrap }
th, td { padding: .35rem .9rem; text-align: right; border-bottom: 1px solid #d5dae1 }
tr > :first-child { text-align: left; padding-left: 0 }
.plots { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(24rem, 100%), 1fr));
         gap: 1.5rem }
figure { margin: 0 } img { width: 100% } figcaption { font-size: .9rem }
"""


class _PlotData(NamedTuple):
    """Targets and out-of-fold predictions of a sample of rows."""

    true_positions: FloatArray  # Shape (n_rows, n_labels), as are the next two fields.
    predicted_positions: FloatArray
    scores: FloatArray
    pairwise_probabilities: FloatArray  # [row, i, j] is the probability that label i precedes j.


class HtmlReport:
    """Collects predictions during cross-validation, then writes the report to `path`."""

    def __init__(self, path: Path, title: str) -> None:
        self._path = path
        self._title = title
        self._plot_data_by_model: dict[str, list[_PlotData]] = defaultdict(list)

    def record_fold(self, dataset: Dataset, model_name: str, fold: FoldResult) -> None:
        """Store the predictions of `fold.estimator` for a random sample of the fold's test rows."""
        sample_size = _PAIRS_PER_FOLD // dataset.Y.shape[1] ** 2 + 1
        sample_indices = np.random.RandomState(0).permutation(len(fold.test_rows))[:sample_size]
        rows = fold.test_rows[sample_indices]
        X = dataset.X.iloc[rows]
        with suppress_warnings():
            scores = fold.estimator.decision_function(X)
            pairwise_probabilities = fold.estimator.predict_pairwise(X)
        # The scale of the scores differs between folds, so normalize it before they are pooled.
        scale = scores.std(axis=1).mean() or 1
        self._plot_data_by_model[model_name].append(
            _PlotData(
                true_positions=dataset.Y.iloc[rows].to_numpy(),
                predicted_positions=fold.predictions.to_numpy()[sample_indices],
                scores=scores / scale,
                pairwise_probabilities=pairwise_probabilities,
            )
        )

    def write(self, results: EvaluationResults) -> None:
        title = escape(self._title)
        best_model = results.comparison.find_best_model()
        plots = _render_plots(self._plot_data_by_model[best_model], results.dataset)
        document = f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}: labelrank</title><style>{_STYLESHEET}</style></head><body>
<h1>How well can the rankings of {title} be predicted?</h1>
<p class="summary">{escape(results.format_summary())}</p>
<div class="scroll">
{_render_table(results.build_metric_table())}
</div>
<p><small>{escape(" ".join(results.format_legend()))} Tau and rho run from -1, the reverse order,
to 1, the true one. Top-1 is how often the first predicted label is the best.</small></p>
<h2>Dataset</h2>
<p>{"<br>".join(map(escape, results.format_header()))}</p>
<h2>What {escape(best_model)} predicted for rows that it had not seen</h2>
<div class="plots">{plots}</div>
</body></html>
"""
        with atomic_write(self._path) as file:
            file.write(document.encode(errors="replace"))


def _render_table(rows: list[list[str]]) -> str:
    """Return an HTML table whose header is the first of `rows`."""
    html_rows = []
    for index, cells in enumerate(rows):
        tag = "th" if index == 0 else "td"
        html_cells = "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells)
        html_rows.append(f"<tr>{html_cells}</tr>")
    return f"<table>{''.join(html_rows)}</table>"


def _render_plots(fold_data: list[_PlotData], dataset: Dataset) -> str:
    """Return the HTML figures of the predictions, pooled over all folds."""
    data = _PlotData(*map(np.concatenate, zip(*fold_data, strict=True)))
    figures = [
        _render_figure(
            partial(positions, data.true_positions, data.predicted_positions),
            "Each column shows the predicted positions of the labels with one true position. The "
            "darker the diagonal, the better.",
        ),
        _render_figure(
            partial(calibration, data.true_positions, data.pairwise_probabilities),
            "On the dotted line, the predicted probability equals the observed frequency. Larger "
            "dots represent more label pairs.",
        ),
        _render_figure(
            partial(pair_probabilities, data.pairwise_probabilities, dataset.Y.columns),
            "Averaged over the rows. Near 50%, a pair's order changes from row to row, or is "
            "uncertain.",
        ),
        _render_figure(
            partial(rank_roc, data.true_positions, data.scores),
            "How well the scores identify the best labels. An AUC of 0.5 is random, and 1 is "
            "perfect.",
        ),
    ]
    return "".join(figures)


def _render_figure(draw_plot: Callable[..., object], caption: str) -> str:
    """Call `draw_plot(ax=...)`, and return an HTML figure that embeds the result as SVG."""
    figure = Figure((5.5, 4.4), layout="constrained")
    ax = figure.add_subplot()
    draw_plot(ax=ax)
    svg_buffer = BytesIO()
    # Text is stored as text, so that the browser can render glyphs that matplotlib's fonts lack.
    with rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure.savefig(svg_buffer, format="svg")
    data_url = f"data:image/svg+xml;base64,{base64.b64encode(svg_buffer.getvalue()).decode()}"
    image = f'<img src="{data_url}" alt="{escape(ax.get_title())}">'
    return f"<figure>{image}<figcaption>{escape(caption)}</figcaption></figure>"
