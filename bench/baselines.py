"""Baseline models built from LightGBM, scikit-learn, scikit-lr and PyTorch.

LightGBM and PyTorch are optional, so each is imported by the function that needs it.
"""

import subprocess
import tempfile
import warnings
from itertools import combinations
from pathlib import Path

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import scale

from labelrank.utils._threads import get_thread_count
from labelrank.utils._typing import FloatArray, IntArray


def fit_predict_lightgbm(X: FloatArray, Y: FloatArray, X_test: FloatArray) -> IntArray:
    """Fit a default LightGBM classifier per label pair, and rank `X_test` by soft voting."""
    from lightgbm import LGBMClassifier

    votes = np.zeros((len(X_test), Y.shape[1]))
    for i, j in combinations(range(Y.shape[1]), 2):
        is_ordered = (Y[:, i] < Y[:, j]) | (Y[:, i] > Y[:, j])
        wins = Y[is_ordered, i] < Y[is_ordered, j]
        if wins.any() and not wins.all():
            model = LGBMClassifier(n_jobs=get_thread_count(), verbose=-1).fit(X[is_ordered], wins)
            probability = model.booster_.predict(X_test)
        else:
            probability = wins.mean() if len(wins) else 0.5
        votes[:, i] += probability
        votes[:, j] += 1 - probability
    return np.argsort(np.argsort(-votes, axis=1, kind="stable"), axis=1) + 1


def fit_predict_extra_trees(X: FloatArray, Y: FloatArray, X_test: FloatArray) -> IntArray:
    """Fit 100 extremely randomized trees to the positions, and rank `X_test` by their output."""
    model = ExtraTreesRegressor(n_jobs=get_thread_count(), random_state=0).fit(X, Y)
    return np.argsort(np.argsort(model.predict(X_test), axis=1, kind="stable"), axis=1) + 1


def run_scikit_lr(
    python: str, task: str, *arrays: FloatArray, repeats: int = 1
) -> tuple[float, FloatArray]:
    """Run a `task` of scikit_lr_worker.py on `arrays` in the interpreter `python`.

    Return the minimum time in seconds over `repeats` runs, and the task's result.
    """
    with tempfile.TemporaryDirectory() as directory:
        np.savez(path := Path(directory, "arrays.npz"), *arrays)
        worker_path = Path(__file__).with_name("scikit_lr_worker.py")
        subprocess.run(
            [python, worker_path, task, path, str(repeats), str(get_thread_count())], check=True
        )
        seconds, result = np.load(path).values()
    return float(seconds), result


def fit_sklearn_mlp(
    X: FloatArray, Y: FloatArray, n_hidden: int, batch_size: int, epochs: int
) -> MLPRegressor:
    """Fit an `MLPRegressor` in its fastest configuration: ReLU, squared error and float32."""
    model = MLPRegressor(
        hidden_layer_sizes=(n_hidden,),
        batch_size=batch_size,
        max_iter=epochs,
        n_iter_no_change=epochs + 1,
        random_state=0,
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return model.fit(scale(X).astype(np.float32), Y.astype(np.float32))


def fit_torch_mlp(
    X: FloatArray, Y: FloatArray, n_hidden: int, batch_size: int, epochs: int
) -> None:
    """Train a one-hidden-layer ReLU network with fused AdamW and without a `DataLoader`."""
    import torch

    inputs, targets = torch.tensor(scale(X)).float(), torch.tensor(Y).float()
    model = torch.nn.Sequential(
        torch.nn.Linear(X.shape[1], n_hidden),
        torch.nn.ReLU(),
        torch.nn.Linear(n_hidden, Y.shape[1]),
    )
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    for _ in range(epochs):
        order = torch.randperm(len(X))
        for input_batch, target_batch in zip(
            inputs[order].split(batch_size), targets[order].split(batch_size), strict=True
        ):
            optimizer.zero_grad()
            torch.nn.functional.mse_loss(model(input_batch), target_batch).backward()
            optimizer.step()
