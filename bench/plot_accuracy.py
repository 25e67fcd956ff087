"""Plot accuracy against run time from the table in docs/benchmarks.md, and write docs/accuracy.svg.

python bench/plot_accuracy.py
"""

from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

DOCS_DIRECTORY = Path(__file__).parent.parent / "docs"
# Both dictionaries map a column title of the table to its label in the plot.
LABELRANK_MODELS = {
    "auto": "AutoRanker",
    "PNN": "PNNRanker",
    "forest": "ForestRanker",
    "IBL": "IBLRanker",
    "MMDT": "MMDTRanker",
    "linear": "LinearRanker",
}
BASELINES = {
    "LightGBM": "LightGBM on pairs",
    "extra trees": "extra trees",
    "scikit-lr neighbors": "scikit-lr neighbors",
    "scikit-lr tree": "scikit-lr tree",
}
LEFT_ANNOTATED = {"PNN", "forest", "MMDT"}


def read_table_row(prefix: str) -> list[str]:
    """Return the cells of the first table row in benchmarks.md that starts with `prefix`."""
    lines = (DOCS_DIRECTORY / "benchmarks.md").read_text("utf-8").splitlines()
    line = next(line for line in lines if line.startswith(f"| {prefix}"))
    return [cell.strip(" *") for cell in line.split("|")]


def main() -> None:
    seconds, taus = (
        dict(zip(read_table_row("set | auto"), read_table_row(row), strict=True))
        for row in ("seconds", "**mean")
    )
    figure = Figure((7.5, 3.6), layout="constrained")
    ax = figure.add_subplot(xscale="log", ylabel="mean Kendall tau")
    series = (LABELRANK_MODELS, "labelrank", "C0", "o"), (BASELINES, "baselines", "0.4", "s")
    for names, title, color, marker in series:
        points = [(float(seconds[column]), float(taus[column])) for column in names]
        ax.scatter(*zip(*points, strict=True), color=color, marker=marker, label=title)
        for (column, name), point in zip(names.items(), points, strict=True):
            x_offset, alignment = (-7, "right") if column in LEFT_ANNOTATED else (7, "left")
            text_options = {"textcoords": "offset points", "ha": alignment, "va": "center"}
            ax.annotate(name, point, (x_offset, 0), color=color, **text_options)
    ax.set_xlabel("seconds to fit and predict one fold of all 16 sets, on two cores")
    ax.set_xlim(right=4 * ax.get_xlim()[1])
    ax.xaxis.set_major_formatter("{x:g}")
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(loc="lower right")
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "labelrank"}):
        figure.savefig(DOCS_DIRECTORY / "accuracy.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
