"""Tests that every instruction set architecture (ISA) that the CPU supports gives the same results.

The native core selects its ISA once per process, so the tests run this file as a script in a
subprocess with LABELRANK_ISA set.
"""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_digits

import labelrank as lr
from labelrank import _core
from labelrank.metrics import kendall_tau
from labelrank.rankings import from_scores

# ISAs differ in summation order and in fused multiply-adds. The rounding errors barely change a
# fitted model's scores, but training amplifies them: they can decide between nearly equal splits.
SCORE_TOLERANCE = 1e-4  # relative to the largest absolute score
MIN_REFIT_TAU = 0.97

X, Y = lr.datasets.make_label_ranking(1200, 6, 6, missing=0.1, random_state=0)
RANKER_CLASSES = lr.PNNRanker, lr.ForestRanker, lr.MMDTRanker, lr.IGDTRanker, lr.IBLRanker
IMAGES, CLASSES = load_digits().images[:400], load_digits().target[:400]
INACTIVE_ISAS = sorted(set(_core.get_supported_isas()) - {_core.get_active_isa()})

# The tests that compare the native kernels with reference implementations.
KERNEL_TEST_FILES = [
    "network/test_kernels.py",
    "tree/test_tree_builder.py",
    "image/test_scan.py",
    "image/test_preference_net_kernels.py",
]


def fit_models():
    rankers = [ranker(random_state=0).fit(X[:600], Y[:600]) for ranker in RANKER_CLASSES]
    classifier = lr.PreferenceNetClassifier(max_epochs=3, random_state=0).fit(IMAGES, CLASSES)
    return [*rankers, classifier]


def compute_scores(model):
    return model.decision_function(IMAGES if hasattr(model, "classes_") else X[600:])


def write_scores(directory):
    """Write the scores of the models saved in `directory`, and of the same models refitted."""
    loaded_models = map(lr.io.load, sorted(directory.glob("*.lrk")))
    np.savez(directory / "loaded.npz", *map(compute_scores, loaded_models))
    np.savez(directory / "refitted.npz", *map(compute_scores, fit_models()))


def read_scores(path):
    with np.load(path) as archive:
        return list(archive.values())


def run_python(isa, *arguments):
    command, environment = [sys.executable, *arguments], os.environ | {"LABELRANK_ISA": isa}
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)


@pytest.mark.parametrize("isa", INACTIVE_ISAS)
def test_scores_match_across_isas(isa, tmp_path):
    models = fit_models()
    for index, model in enumerate(models):
        lr.io.save(model, tmp_path / f"{index}.lrk")
    process = run_python(isa, __file__, tmp_path)
    assert process.stdout == f"{isa}\n", process.stderr
    for expected, loaded, refitted in zip(
        map(compute_scores, models),
        read_scores(tmp_path / "loaded.npz"),
        read_scores(tmp_path / "refitted.npz"),
        strict=True,
    ):
        assert_allclose(loaded, expected, atol=SCORE_TOLERANCE * np.abs(expected).max(), rtol=0)
        assert kendall_tau(from_scores(expected), from_scores(refitted)) >= MIN_REFIT_TAU


@pytest.mark.parametrize("isa", INACTIVE_ISAS)
def test_kernel_tests_pass_with_isa(isa):
    paths = [Path(__file__).parent / name for name in KERNEL_TEST_FILES]
    process = run_python(isa, "-m", "pytest", "-q", *paths)
    assert process.returncode == 0, process.stdout


def test_unknown_isa_is_reported():
    assert "LABELRANK_ISA=mmx" in run_python("mmx", "-m", "labelrank", "info").stderr


if __name__ == "__main__":
    write_scores(Path(sys.argv[1]))
    print(_core.get_active_isa())
