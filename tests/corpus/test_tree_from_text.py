"""From text to tree: the same fingerprint however the model is run."""

import os
import subprocess
import sys

import pytest

import treechain as tc

GOLDEN = "614c901e9caf364cdcb479ddd478cafd20e522dffae5a5bf4b4f0401ac989378"


def fingerprint(**embedding):
    corpus = tc.load_corpus("icd10", limit=200)
    tree = tc.TopicTree(tc.TreeConfig(max_leaf_items=16, rebalance=False))
    tree.insert(corpus.id, tc.embed(corpus.text, cache=False, **embedding))
    return tree.fingerprint()


@pytest.mark.parametrize("batch_size", [None, 7, 100])
def test_batch_size_does_not_change_the_tree(batch_size):
    assert fingerprint(batch_size=batch_size) == GOLDEN


def test_a_plain_cpu_on_one_thread_builds_the_same_tree():
    plain = {"ATEN_CPU_CAPABILITY": "default", "OMP_NUM_THREADS": "1"}
    printed = subprocess.check_output([sys.executable, __file__], env=os.environ | plain, text=True)
    assert printed.strip() == GOLDEN


def test_empty_texts_go_from_a_file_to_the_holding_topic(tmp_path):
    (tmp_path / "a.csv").write_text("id,text\n1,Rotate the keys\n2,\n3, \n")
    corpus = tc.read_corpus(tmp_path / "a.csv")
    tree = tc.TopicTree(tc.TreeConfig())
    tree.insert(corpus.id, tc.embed(corpus.text, cache=False), texts=corpus.text)
    members = tree.members()
    assert members.id[members.topic == "__unassigned_active__"].tolist() == ["2", "3"]


if __name__ == "__main__":
    print(fingerprint())
