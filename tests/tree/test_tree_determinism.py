import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from tree_samples import clustered, grown

import treechain as tc

GOLDEN = "5ba9d0cd75167d1ec3a909438277e55773bb0780ad4c2245f8245da42c48d5da"
VECTORS = clustered(6_000, 100)


def test_the_golden_fingerprint():
    assert grown(VECTORS, rebalance=False).fingerprint() == GOLDEN


@pytest.mark.parametrize(
    "config", [tc.TreeConfig(rebalance=False), tc.TreeConfig(), tc.TreeConfig.tuned()]
)
@pytest.mark.parametrize("batch", [1, 7, 1_000])
def test_ids_and_batch_sizes_change_nothing(config, batch):
    tree, ids = tc.TopicTree(config), [f"z{-i}" for i in range(len(VECTORS))]
    for start in range(0, len(ids), batch):
        tree.insert(ids[start : start + batch], VECTORS[start : start + batch])
    assert tree.fingerprint() == grown(VECTORS, config).fingerprint()


def test_the_type_and_layout_of_the_array_change_nothing():
    for vectors in (VECTORS.astype(int), np.asfortranarray(VECTORS), VECTORS.tolist(), VECTORS * 4):
        assert grown(vectors, rebalance=False).fingerprint() == GOLDEN


def test_one_changed_vector_changes_the_fingerprint():
    vectors = VECTORS.copy()
    vectors[-1, 0] += 1
    assert grown(vectors, rebalance=False).fingerprint() != GOLDEN


def trees_and_answers():
    tuned = grown(VECTORS, tc.TreeConfig.tuned())
    tuned.repair()
    found = tuned.search(VECTORS[:200] + 300)[0].tolist()
    return f"{grown(VECTORS, rebalance=False).fingerprint()} {tuned.fingerprint()} {found}"


@pytest.mark.parametrize(
    "variables",
    [
        {"PYTHONHASHSEED": "1", "NUMBA_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"},
        {"PYTHONHASHSEED": "2", "NUMBA_NUM_THREADS": "2", "NUMBA_CPU_NAME": "generic"},
    ],
)
def test_another_process_builds_the_same_trees(variables):
    code = f"from {__name__} import *; print(trees_and_answers())"
    printed = subprocess.check_output(
        [sys.executable, "-c", code],
        env=os.environ | variables,
        cwd=Path(__file__).parent,
        text=True,
    )
    assert printed.startswith(GOLDEN)
    assert printed.strip() == trees_and_answers()
