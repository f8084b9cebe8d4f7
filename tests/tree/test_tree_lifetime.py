"""Large runs: emptying, churn, Ctrl-C and threads."""

import signal
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from tree_samples import clustered, grown

import treechain as tc


@pytest.mark.parametrize("growth", ["sibling", "nest"])
def test_a_tree_emptied_of_100_000_members_is_sound_and_usable(growth):
    vectors = clustered(100_000)
    tree = grown(vectors, growth=growth)
    tree.remove(np.random.default_rng(0).permutation(100_000))
    tree.check()
    assert tree.topics()[["key", "count"]].to_numpy().tolist() == [["__root__", 0]]
    tree.insert(range(1_000), vectors[:1_000])
    tree.check()
    assert tree.search(vectors[7], k=1)[0].tolist() == [[7]]


def churn(tree, first, rounds):
    for start in range(first, first + 1_000 * rounds, 1_000):
        tree.remove(range(start, start + 1_000))
        tree.insert(range(start + 5_000, start + 6_000), POOL[start % 50_000 :][:1_000])


POOL = clustered(55_000)


def test_memory_stays_flat_under_churn():
    tree = grown(POOL[-5_000:], max_leaf_items=16, max_events=2_000)
    tracemalloc.start()
    churn(tree, 0, 30)
    settled = tracemalloc.get_traced_memory()[0]
    churn(tree, 30_000, 150)
    grew = tracemalloc.get_traced_memory()[0] - settled
    tracemalloc.stop()
    assert grew < 200_000  # an unbounded log alone would take megabytes
    events = tree.events()
    assert len(events) == 2_000
    assert events.attrs["dropped"] == sum(tree.event_counts().values()) - 2_000 > 30_000


def test_members_coming_and_going_at_a_boundary_do_not_split_and_merge_back_and_forth():
    tree, vectors = tc.TopicTree(tc.TreeConfig(split_cut="balanced")), clustered(129)
    tree.insert(range(129), vectors)
    for id_ in [*range(129)] * 3:
        tree.remove(id_)
        tree.insert(id_, vectors[id_])
    assert (tree.event_counts()["split"], tree.event_counts()["merge"]) == (1, 0)


def test_under_churn_no_merge_is_soon_undone():
    tree = grown(POOL[-5_000:], max_leaf_items=32, max_events=None)
    churn(tree, 0, 100)
    events = tree.events()
    merges = events[events.kind == "merge"]
    assert len(merges) > 20
    assert merges["count"].max() < 16  # so half a budget of members must come before a split
    splits = events[events.kind.isin(["split", "forced_split"])]
    undone = merges.merge(splits, on="topic")
    assert (undone.step_y - undone.step_x > 100).all()


def test_ctrl_c_keeps_a_whole_prefix():
    vectors, tree = clustered(400_000, 64), tc.TopicTree(tc.TreeConfig.tuned())
    tree.insert([], [])

    def press_once_it_is_under_way():
        while tree._store.tree.state["step"] < 5_000:
            threading.Event().wait(0.001)
        signal.raise_signal(signal.SIGINT)

    threading.Thread(target=press_once_it_is_under_way, daemon=True).start()
    with pytest.raises(KeyboardInterrupt, match="of 400,000 members were written") as caught:
        tree.insert(range(400_000), vectors)
    kept = caught.value.written
    assert 5_000 <= kept == len(tree) < 400_000
    tree.check()
    tree.insert(range(kept, kept + 1_000), vectors[kept : kept + 1_000])
    assert tree.fingerprint() == grown(vectors[: kept + 1_000], tree.config).fingerprint()
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_threads_may_share_a_tree():
    tree = tc.TopicTree()

    def work(ids):
        tree.insert(ids, POOL[ids])
        return tree.search(POOL[ids], k=1, exact=True)[0][:, 0]

    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(work, np.split(np.arange(8_000), 40)))
    assert np.concatenate(found).tolist() == list(range(8_000))
    tree.check()
