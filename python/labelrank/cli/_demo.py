"""Implementation of `labelrank demo`."""

import click

from labelrank import AutoRanker, ConsensusRanker, datasets
from labelrank.cli._results import evaluate_dataset
from labelrank.io import Dataset
from labelrank.model_selection._comparison import BASELINE_NAME
from labelrank.rankings import to_orderings


def run_demo() -> None:
    X, y = datasets.load_example("iris")
    click.echo("Ranking three species of iris by how well they fit a flower's measurements.\n")
    model = AutoRanker(random_state=0)
    models = {"auto": model, BASELINE_NAME: ConsensusRanker()}
    click.echo(evaluate_dataset(Dataset(X, y), models, n_folds=10, seed=0).format_text())

    test_index = X.index[25::50]  # One flower of each species.
    model.fit(X.drop(test_index), y.drop(test_index))
    click.echo("\nFlowers that the model has not seen:")
    predicted_orderings = model.predict_orderings(X.loc[test_index])
    true_orderings = to_orderings(y.loc[test_index])
    for predicted, true in zip(predicted_orderings, true_orderings, strict=True):
        click.echo(f"  predicted {' > '.join(predicted)}    true {' > '.join(true)}")
    click.echo("\nNext, on a table with a `ranking` column: labelrank evaluate FILE")
