"""The data and models of the files in `models/format<N>`, and helpers that edit model files.

After an increase of FORMAT_VERSION, run this file once to write the new directory. Never regenerate
an existing one: it tests that files from earlier versions still load.
"""

import zipfile
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd

import labelrank as lr
from labelrank.io.serialization._state import FORMAT_VERSION

MODEL_DIRECTORY = Path(__file__).parent / "models"
DOCUMENT_NAME = "labelrank.json"
PREDICTIONS_NAME = "answers.npz"

_row_indices = np.arange(48)
X = pd.DataFrame(
    {
        "dose": np.where(_row_indices % 11 == 5, np.nan, _row_indices % 8),
        "city": ["Köln", "Lyon", "Oslo"] * 16,
    }
)
_label_scores = np.c_[
    X["dose"].fillna(2) // 2, 3 * (X["city"] == "Lyon"), 1 + (_row_indices % 7 == 0)
]
Y = lr.rankings.from_scores(pd.DataFrame(_label_scores, columns=["tea", "coffee", "juice"]))
Y.iloc[-4:] = np.nan
IMAGES = (np.arange(12 * 36).reshape(12, 6, 6) ** 2 % 251).astype(np.uint8)


def fit_example_models():
    """Return a dict from file stem to fitted model. Together they contain every savable class."""
    seeded = {"random_state": 0}
    rankers = {
        "auto": lr.AutoRanker(**seeded),
        "pnn": lr.PNNRanker(4, n_bins=2, n_networks=2, allow_ties=True, **seeded),
        "forest": lr.ForestRanker(5, **seeded),
        "ibl": lr.IBLRanker(metric="learned", **seeded),
        "mmdt": lr.MMDTRanker(**seeded),
        "igdt": lr.IGDTRanker(**seeded),
        "conformal": lr.ConformalRanker(lr.LinearRanker(), 0.8, **seeded),
        "self_training": lr.SelfTrainingRanker(lr.ConsensusRanker(), **seeded),
    }
    classifier = lr.PreferenceNetClassifier(3, n_kernels=2, n_hidden=4, max_epochs=2, **seeded)
    return {name: model.fit(X, Y) for name, model in rankers.items()} | {
        "images": classifier.fit(IMAGES, list("abc") * 4)
    }


def compute_predictions(model):
    """Return the class probabilities, or the scores and pair probabilities of 12 rows."""
    if isinstance(model, lr.PreferenceNetClassifier):
        return model.predict_proba(IMAGES)
    return np.c_[model.decision_function(X), model.predict_pairwise(X).reshape(len(X), -1)][:12]


def read_archive(path):
    """Return a dict from member name to content for the ZIP archive at `path`."""
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write_archive(path, members, **zip_options):
    with zipfile.ZipFile(path, "w", **zip_options) as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def transform_npy(content, transform):
    """Apply `transform` to the array in the .npy bytes `content`, and return the new bytes."""
    np.save(buffer := BytesIO(), transform(np.load(BytesIO(content))))
    return buffer.getvalue()


if __name__ == "__main__":
    output_directory = MODEL_DIRECTORY / f"format{FORMAT_VERSION}"
    output_directory.mkdir(parents=True)
    models = fit_example_models()
    for name, model in models.items():
        lr.io.save(model, output_directory / f"{name}.lrk")
    predictions = {name: compute_predictions(model) for name, model in models.items()}
    np.savez_compressed(output_directory / PREDICTIONS_NAME, **predictions)
