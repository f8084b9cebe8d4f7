import copy
import io
import json
import pickle
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tree_samples import clustered, grown

import treechain as tc
from treechain.errors import InputError

HERE = Path(__file__).parent
VECTORS = clustered(1_200)


def python(code):
    command = [sys.executable, "-c", f"from {__name__} import *\n{code}"]
    return subprocess.Popen(command, cwd=HERE, stdout=subprocess.PIPE, text=True)


def live(tree, start, stop):
    for step in range(start, stop):
        ids = range(100 * step, 100 * step + 100)
        tree.insert(ids, VECTORS[ids], texts=[f"text {i} é\ud800" for i in ids])
        tree.lock(ids[0])
        tree.remove(ids[40:])
        tree.insert(f"waiting {step}")
        if step % 3 == 2:
            tree.maintain()
    return tree


def new_tree():
    config = tc.TreeConfig(max_leaf_items=12, auto_maintain=False, rebalance_cooldown_ms=600)
    return tc.TopicTree(config, model="m")


def assert_equal(tree, other):
    assert (tree.fingerprint(), tree.config, tree.model) == (other.fingerprint(), other.config, "m")
    assert (tree.texts(), tree.event_counts()) == (other.texts(), other.event_counts())
    for table in ("topics", "members", "events"):
        pd.testing.assert_frame_equal(getattr(tree, table)(), getattr(other, table)())


def test_a_run_saved_with_jobs_pending_goes_on_in_another_process(tmp_path):
    stops = [1, 2, 4, 5, 7, 8, 10, 11]
    for stop in stops:
        tree = live(new_tree(), 0, stop)
        assert tree.topics().status.str.endswith("pending").any()
        tree.save(tmp_path / str(stop))
    code = (
        f"live(tc.TopicTree.load(path := Path({str(tmp_path)!r}, str(stop))), stop, 12).save(path)"
    )
    with python(f"for stop in {stops}: {code}") as process:
        assert process.wait() == 0
    for stop in stops:
        assert_equal(tc.TopicTree.load(tmp_path / str(stop)), live(new_tree(), 0, 12))


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda t: pickle.loads(pickle.dumps(t))])
@pytest.mark.parametrize("stop", [0, 5])
def test_a_copy_is_whole_and_independent(duplicate, stop):
    tree = live(new_tree(), 0, stop)
    before = tree.fingerprint()
    assert_equal(live(duplicate(tree), stop, 12), live(new_tree(), 0, 12))
    assert tree.fingerprint() == before


def test_a_file_of_format_version_1_opens_whole():
    assert_equal(tc.TopicTree.load(HERE / "format-1.tree"), live(new_tree(), 0, 2))


def test_a_kill_during_save_leaves_the_old_file_whole(tmp_path):
    old, path = grown(VECTORS), tmp_path / "tree"
    old.save(path)
    with python(f"grown(clustered(150_000, 256)).save({str(path)!r})") as process:
        while process.poll() is None and not any(
            file.stat().st_size for file in tmp_path.glob(".*.partial")
        ):
            time.sleep(0.001)
        process.kill()
    assert list(tmp_path.glob(".*.partial")), "the kill came too late"
    assert tc.TopicTree.load(path).fingerprint() == old.fingerprint()


def test_a_failed_save_names_the_path_and_leaves_nothing(tmp_path):
    (tmp_path / "folder").mkdir()
    with pytest.raises(OSError, match="folder"):
        grown(VECTORS).save(tmp_path / "folder")
    assert [path.name for path in tmp_path.iterdir()] == ["folder"]


def archive(**arrays):
    np.savez(buffer := io.BytesIO(), **arrays)
    return buffer.getvalue()


def test_cut_off_damaged_and_foreign_files_are_refused(tmp_path):
    path = tmp_path / "tree"
    grown(VECTORS).save(path)
    whole, arrays = path.read_bytes(), dict(np.load(path))
    flipped = bytearray(whole)
    flipped[len(whole) // 2] ^= 1
    cut_off = [whole[:length] for length in (0, 3, 100, len(whole) // 2, len(whole) - 1)]
    foreign = [b"id,text\n", pickle.dumps({}), archive(x=[1])]
    inconsistent = [
        archive(**arrays | {"member_topic": arrays["member_topic"] * 0}),
        archive(**arrays | {"topic_parent": np.arange(len(arrays["topic_parent"]))}),
    ]
    for content in (*cut_off, flipped, *foreign, *inconsistent):
        path.write_bytes(content)
        with pytest.raises(InputError, match="not a treechain tree, or is cut off or damaged"):
            tc.TopicTree.load(path)


def test_a_newer_file_is_refused(tmp_path):
    header = json.dumps({"format": "treechain-tree", "version": 2}).encode()
    (tmp_path / "tree").write_bytes(archive(header=np.frombuffer(header, np.uint8)))
    with pytest.raises(InputError, match=r"format version 2.*newer treechain"):
        tc.TopicTree.load(tmp_path / "tree")


def by_first_coordinate(vectors):
    return vectors[:, 0] > np.median(vectors[:, 0])


def test_an_own_split_rule_is_passed_again_on_loading(tmp_path):
    tree = grown(VECTORS[:600], split_rule=by_first_coordinate)
    tree.save(tmp_path / "tree")
    with pytest.raises(InputError, match="by_first_coordinate"):
        tc.TopicTree.load(tmp_path / "tree")
    tree = tc.TopicTree.load(tmp_path / "tree", split_rule=by_first_coordinate)
    tree.insert(range(600, 1_200), VECTORS[600:])
    assert tree.fingerprint() == grown(VECTORS, split_rule=by_first_coordinate).fingerprint()
