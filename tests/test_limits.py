"""Tests that input above a size limit raises ValueError before its memory is allocated."""

import json
import subprocess
import sys

import pytest

# The memory that the subprocess may allocate after its setup.
MAX_ALLOCATION_BYTES = 400 * 2**20

# Maps a call to a fragment of its error message. Without the size check, each call would allocate
# gigabytes. SCRIPT defines the names that the calls use.
EXPECTED_MESSAGES = {
    "lr.PNNRanker().fit(make_view(10**5, 2), make_view(10**5, 10_001))": "limit is 10,000",
    "lr.metrics.kendall_tau(*[make_view(10**5, 10**5)] * 2)": "limit is 10,000",
    "lr.aggregate.kemeny(make_view(2, 10**5))": "limit is 10,000",
    "lr.rankings.from_orderings(orderings)": "limit is 10,000",
    "lr.rankings.from_long(long_table, id='a', label='b', value='a')": "limit is 10,000",
    "lr.io.read_table('many_labels.csv')": "limit is 10,000",
    "lr.datasets.make_label_ranking(10**5, 2, 10**5)": "limit is 10,000",
    "lr.ForestRanker().fit(make_view(10**4, 10**7), Y)": "limit is 1,000,000",
    "lr.PNNRanker(65_536, n_bins=1024).fit(X, Y)": "limit is 50,000,000",
    "lr.PNNRanker(20_000, n_networks=10_000).fit(X, Y)": "limit is 1,000,000,000",
    "lr.PNNRanker(20_000, n_networks=10_000).partial_fit(X, Y)": "limit is 1,000,000,000",
    "lr.ForestRanker(50_000).fit(X, Y)": "limit of 2,000,000,000",
    "lr.image.spearman_scan(make_view(10**5, 10**5), np.eye(3))": "limit is 268,435,456",
    "lr.image.rank_windows(make_view(10**4, 10**4), 5000)": "limit of 16,777,216",
    "lr.image.spearman_scan(make_view(10**4, 10**4), make_view(5000, 5000))": "limit of 16,777,216",
    "lr.image.match_template(make_view(10**4, 10**4), make_view(5000, 5000))": (
        "limit of 16,777,216"
    ),
    "lr.image.rank_windows(make_view(2000, 2000), 100)": "limit is 8,589,934,592",
    "lr.PreferenceNetClassifier(n_kernels=4096, n_hidden=60_000).fit(images, [0, 1])": (
        "limit is 50,000,000"
    ),
}

# Evaluates each argument under a memory limit, and prints the exceptions as JSON.
SCRIPT = f"""
import json, resource, sys
from pathlib import Path
import numpy as np, pandas as pd, labelrank as lr

def make_view(*shape):  # a broadcast array of ones, which allocates no memory
    return np.broadcast_to(np.uint8(1), shape)

X, Y = lr.datasets.make_label_ranking(50_000, 5, 3, random_state=0)
images = make_view(2, 28, 28)
orderings = [f"a{{i}}>b{{i}}" for i in range(50_000)]
long_table = pd.DataFrame({{"a": range(50_000), "b": range(50_000)}})
pd.DataFrame({{"x": X[:, 0], "ranking": orderings}}).to_csv("many_labels.csv")
# Trigger the lazy imports before the memory limit is set.
lr.rankings.from_orderings(orderings[:9])
lr.io.read_table, lr.image

# Field 5 of statm is the size of the data segment and stack, in pages.
used_bytes = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
max_bytes = used_bytes + {MAX_ALLOCATION_BYTES}
resource.setrlimit(resource.RLIMIT_DATA, (max_bytes, resource.RLIM_INFINITY))
errors = {{}}
for call in sys.argv[1:]:
    try:
        eval(call)
    except Exception as error:
        errors[call] = repr(error)
print(json.dumps(errors))
"""
UNCHECKED_CALL = "np.ones(2**27)"  # allocates 1 GiB


@pytest.fixture(scope="module")
def errors(tmp_path_factory):
    """Return a dict from each call to the repr of its exception."""
    if sys.platform != "linux":
        pytest.skip("only Linux enforces RLIMIT_DATA")
    command = [sys.executable, "-c", SCRIPT, UNCHECKED_CALL, *EXPECTED_MESSAGES]
    return json.loads(subprocess.check_output(command, cwd=tmp_path_factory.mktemp("limits")))


def test_memory_limit_is_enforced(errors):
    assert "MemoryError" in errors[UNCHECKED_CALL]


@pytest.mark.parametrize("call", EXPECTED_MESSAGES)
def test_oversized_input_is_rejected_before_allocation(errors, call):
    assert errors[call].startswith("ValueError")
    assert EXPECTED_MESSAGES[call] in errors[call]
