"""From text to tree: the same fingerprint however the model is run."""

import hashlib
import os
import subprocess
import sys

import numpy as np
import pytest

import treechain as tc

# If only the tree's differs, the tree has changed and the embedding has not.
GOLDEN_VECTORS = "dad240d9927bf5fd998dadaea8609c16ab02a4f042b56eb0624c1179eade68b6"
GOLDEN_TREE = "b7387b297746f33b7f1dd2c78b6b6a39bbf4e51aad943de94f0ec24008ed719e"
GOLDEN = [GOLDEN_VECTORS, GOLDEN_TREE]


def fingerprints(**embedding):
    corpus = tc.load_corpus("icd10", limit=200)
    tree = tc.TopicTree(tc.TreeConfig(max_leaf_items=16, rebalance=False))
    vectors = tc.embed(corpus.text, cache=False, **embedding)
    tree.insert(corpus.id, vectors)
    units = vectors / np.linalg.norm(vectors.astype(float), axis=1, keepdims=True)
    canonical = np.rint(units * 2**14).astype("<i2")
    return [hashlib.sha256(canonical.tobytes()).hexdigest(), tree.fingerprint()]


@pytest.mark.parametrize("batch_size", [None, 7, 100])
def test_batch_size_does_not_change_the_tree(batch_size):
    assert fingerprints(batch_size=batch_size) == GOLDEN


def test_a_plain_cpu_on_one_thread_builds_the_same_tree():
    plain = {"ATEN_CPU_CAPABILITY": "default", "OMP_NUM_THREADS": "1"}
    printed = subprocess.check_output([sys.executable, __file__], env=os.environ | plain, text=True)
    assert printed.split() == GOLDEN


def test_empty_texts_go_from_a_file_to_the_holding_topic(tmp_path):
    (tmp_path / "a.csv").write_text("id,text\n1,Rotate the keys\n2,\n3, \n")
    corpus = tc.read_corpus(tmp_path / "a.csv")
    tree = tc.TopicTree(tc.TreeConfig())
    tree.insert(corpus.id, tc.embed(corpus.text, cache=False), texts=corpus.text)
    members = tree.members()
    assert members.id[members.topic == "__unassigned_active__"].tolist() == ["2", "3"]


if __name__ == "__main__":
    print(*fingerprints())
