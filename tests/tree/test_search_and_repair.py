import numpy as np
import pytest
from sklearn.cluster import KMeans
from tree_samples import canonical, clustered, grown, leaves, placement

import treechain as tc
from treechain.errors import InputError

DATA = {
    "clustered": clustered(12_300, 40, clusters=300),
    "noise": np.random.default_rng(0).normal(size=(12_300, 64)),
    "copies": clustered(200, 8)[np.random.default_rng(0).integers(0, 200, 12_300)],
}


def scatter(tree):
    found = leaves(tree)
    return (found.radius**2 * found["count"]).sum()


@pytest.mark.parametrize("name", DATA)
@pytest.mark.parametrize(("k", "threads"), [(1, 1), (10, 2), (700, 2)])
def test_exact_search_equals_brute_force_with_ties_by_arrival(name, k, threads):
    vectors, queries = DATA[name][:3_000], DATA[name][-101:]
    ids, distances = grown(vectors).search(queries, k, exact=True, threads=threads)
    a, b = np.array(canonical(queries)), np.array(canonical(vectors))
    squared = (a**2).sum(1)[:, None] + (b**2).sum(1) - 2 * a @ b.T
    assert np.array_equal(ids, np.argsort(squared, kind="stable")[:, :k])
    assert np.array_equal(distances, np.sqrt(np.sort(squared)[:, :k]) / 2**14)


@pytest.mark.parametrize("name", DATA)
@pytest.mark.parametrize("config", [tc.TreeConfig(), tc.TreeConfig.tuned()])
def test_default_search_finds_neighbours_and_members_themselves(name, config):
    vectors, queries = DATA[name][:12_000], DATA[name][12_000:]
    tree = grown(vectors, config)
    for _ in ("as grown", "repaired"):
        tenth = tree.search(queries, exact=True)[1][:, -1:]
        assert (tree.search(queries)[1] <= tenth).mean() >= 0.95
        assert (tree.search(vectors, k=1)[1] == 0).mean() >= 0.999
        tree.repair()


def test_effort_is_the_number_of_nearest_leaves_scanned():
    tree, query = grown(DATA["noise"][:3_000]), DATA["noise"][-1]
    topics, where = tree.topics(), placement(tree)
    topics["distance"] = tree.topic_distances(query)[0]
    nearest = topics[topics.is_leaf].nsmallest(3, "distance")
    ids, _ = tree.search(query, k=nearest["count"].sum(), effort=3)
    assert {where[id_] for id_ in ids[0]} == set(nearest.key)
    assert len(set(tree.search(query, k=2_000, effort=1)[0][0])) == 2_000


@pytest.mark.parametrize("growth", ["sibling", "nest"])
def test_repair_bounds_leaves_respects_locks_and_keeps_surviving_keys(growth):
    tree = grown(DATA["clustered"], growth=growth, max_leaf_items=64, max_events=None)
    tree.lock(range(0, 12_000, 50))
    before, logged = (placement(tree), scatter(tree), set(tree.topics().key)), len(tree.events())
    assert leaves(tree)["count"].max() > 64
    assert tree.repair() > 0
    tree.check()
    assert leaves(tree)["count"].between(16, 64).all()
    assert scatter(tree) < 0.9 * before[1]
    after = placement(tree)
    assert all(after[id_] == before[0][id_] for id_ in range(0, 12_000, 50))
    split = tree.events()[logged:].query("kind in ('split', 'router_split')").topic
    assert before[2] - set(tree.topics().key) <= set(split)


def test_on_real_text_a_repaired_tree_is_tighter_than_k_means():
    vectors = tc.embed(tc.load_corpus("food", limit=10_000).text)
    tuned = grown(vectors, tc.TreeConfig.tuned())
    assert leaves(tuned)["count"].max() <= 128
    assert scatter(tuned) < scatter(grown(vectors))
    tuned.repair()
    peers = [
        KMeans(len(leaves(tuned)), init="random", n_init=1, max_iter=25, random_state=seed)
        for seed in range(3)
    ]
    assert scatter(tuned) < np.median([peer.fit(tuned.vectors()).inertia_ for peer in peers])


def test_an_own_split_rule_decides_the_cut():
    vectors = clustered(129)
    tree = grown(vectors, split_rule=lambda leaf: leaf[:, 3] > np.median(leaf[:, 3]))
    upper = tree.vectors()[:, 3] > np.median(tree.vectors()[:, 3])
    assert (tree.members().topic == tree.events().right[0]).tolist() == upper.tolist()


@pytest.mark.parametrize(("cut", "largest"), [("natural", 64), ("balanced", 16)])
def test_bounds_hold_under_a_useless_split_rule(cut, largest):
    tree = grown(
        clustered(600), max_leaf_items=16, split_cut=cut, split_rule=lambda v: [0] * len(v)
    )
    assert leaves(tree)["count"].between(4, largest).all()
    tree.check()


@pytest.mark.parametrize(
    ("rule", "error"), [(lambda leaf: [True], InputError), (lambda leaf: 1 / 0, ZeroDivisionError)]
)
def test_a_failing_split_rule_leaves_a_sound_prefix(rule, error):
    tree = tc.TopicTree(tc.TreeConfig(split_rule=rule))
    with pytest.raises(error, match="first 129 of 300"):
        tree.insert(range(300), clustered(300))
    assert len(tree) == 129
    tree.check()
