"""The data and models of the pickles and model files in `models/release_0_1_0`.

The directory was written by running this file with release 0.1.0. Never regenerate it: it tests
that the files of that release still load.
"""

import datetime

import joblib
import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import labelrank as lr
from data.saved_models import IMAGES, MODEL_DIRECTORY, X, Y

RELEASE_DIRECTORY = MODEL_DIRECTORY / "release_0_1_0"

_row_indices = np.arange(len(X))
X_ARRAY = np.c_[X["dose"].fillna(2), X["city"] == "Lyon", _row_indices % 7].astype(float)
Y_MANY_LABELS = np.argsort(np.sin(X_ARRAY @ np.arange(54).reshape(3, 18)), axis=1) + 1
# Release 0.1.0 converted some of these columns to numbers, treated some as categories and ignored
# the others. A loaded model must use the same column types as it did then.
X_MIXED_TYPES = X.assign(
    day=pd.date_range("2024-01-01", periods=len(X))[::-1],
    delay=pd.to_timedelta(_row_indices % 5, "h"),
    flag=_row_indices % 2 == 0,
    price=[f"${i % 4}.50" for i in _row_indices],
    code=[["1", 1, "a", "A"][i % 4] for i in _row_indices],
    clock=[datetime.time(9, i % 3) for i in _row_indices],
    note=[f"note {i}" for i in _row_indices],
).set_axis(pd.Index([f"r{i}" for i in _row_indices], name="sample"))
_X_WITH_NAN = X_ARRAY.copy()
_X_WITH_NAN[::5, 0] = np.nan

# Maps a file stem to the features of its stored predictions. They are also the training features,
# except that the "gaps" model was fitted without missing values.
PREDICTION_FEATURES = {
    "pairwise": X,
    "labelwise": X,
    "labelwise_pipeline": X_ARRAY,
    "conformal_pipeline": X_ARRAY,
    "self_training_pipeline": X,
    "grid_search": X_ARRAY,
    "auto": X,
    "pnn_stream": X,
    "ibl": X_ARRAY,
    "igdt": X,
    "forest_many_labels": X_ARRAY,
    "linear_typed": X_MIXED_TYPES,
    "mmdt_typed": X_MIXED_TYPES,
    "gaps": _X_WITH_NAN,
    "images": IMAGES,
}


def fit_released_models():
    seeded = {"random_state": 0}
    identity, groups = FunctionTransformer(), _row_indices // 2
    Y_with_ids = Y.set_axis(X_MIXED_TYPES.index)
    return {
        "pairwise": lr.PairwiseRanker(LogisticRegression(), allow_ties=True, **seeded).fit(X, Y),
        "labelwise": lr.LabelwiseRanker(Ridge(), **seeded).fit(X, Y),
        "labelwise_pipeline": lr.LabelwiseRanker(make_pipeline(Ridge()), **seeded).fit(X_ARRAY, Y),
        "conformal_pipeline": lr.ConformalRanker(
            make_pipeline(identity, lr.LinearRanker()), 0.8, **seeded
        ).fit(X_ARRAY, Y),
        "self_training_pipeline": lr.SelfTrainingRanker(
            make_pipeline(identity, lr.MMDTRanker()), pseudo_labels="propagation", **seeded
        ).fit(X, Y),
        "grid_search": GridSearchCV(lr.LinearRanker(**seeded), {"alpha": [1]}, cv=2).fit(
            X_ARRAY, Y
        ),
        "auto": lr.AutoRanker(**seeded).fit(X, Y),
        "pnn_stream": lr.PNNRanker(4, n_bins=2, **seeded).partial_fit(X, Y),
        "ibl": lr.IBLRanker(3, **seeded).fit(X_ARRAY, Y.to_numpy(), groups=groups),
        "igdt": lr.IGDTRanker(random_state=np.random.RandomState(0)).fit(X, Y),
        "forest_many_labels": lr.ForestRanker(3, max_depth=3, **seeded).fit(X_ARRAY, Y_MANY_LABELS),
        "linear_typed": lr.LinearRanker(**seeded).fit(X_MIXED_TYPES, Y_with_ids),
        "mmdt_typed": lr.MMDTRanker(**seeded).fit(X_MIXED_TYPES, Y_with_ids),
        "gaps": lr.LinearRanker(**seeded).fit(X_ARRAY, Y),
        "images": lr.PreferenceNetClassifier(
            3, n_kernels=2, n_hidden=4, max_epochs=2, **seeded
        ).fit(IMAGES, list("abc") * 4),
    }


def compute_all_outputs(name, model):
    """Return the scores and any pair probabilities of 12 rows, for the file stem `name`."""
    features = PREDICTION_FEATURES[name][:12]
    scores = model.decision_function(features)
    if not hasattr(model, "predict_pairwise"):
        return scores
    return np.c_[scores, model.predict_pairwise(features).reshape(len(scores), -1)]


if __name__ == "__main__":
    RELEASE_DIRECTORY.mkdir()
    models = fit_released_models()
    predictions = {name: compute_all_outputs(name, model) for name, model in models.items()}
    np.savez_compressed(RELEASE_DIRECTORY / "predictions.npz", **predictions)
    for name, model in (models | {"unfitted": lr.PNNRanker(7)}).items():
        joblib.dump(model, RELEASE_DIRECTORY / f"{name}.joblib")
    for name in "pnn_stream", "ibl", "forest_many_labels", "linear_typed", "mmdt_typed", "gaps":
        lr.io.save(models[name], RELEASE_DIRECTORY / f"{name}.lrk")
