import numpy as np
import pytest
from plain_tree import Member, PlainTree, centroid, weighted_radius
from tree_samples import assert_same, canonical, clustered, grown

import treechain as tc


def both(vectors, **settings):
    tree = grown(vectors, **settings)
    plain = PlainTree(tree.config)
    for id_, vector in enumerate(canonical(vectors)):
        plain.insert(id_, vector)
    return tree, plain


@pytest.mark.parametrize(
    ("budget", "n", "dim"),
    [(8, 700, 70), (16, 900, 12), (64, 1200, 8), (128, 1400, 6), (512, 1700, 4), (1024, 2300, 3)],
)
def test_the_reference_rules_build_the_same_tree(budget, n, dim):
    tree, plain = both(clustered(n, dim, seed=budget), max_leaf_items=budget)
    assert plain.kinds.count("split") >= 2
    assert_same(tree, plain)


@pytest.mark.parametrize(
    ("settings", "exercised"),
    [
        ({"growth": "nest"}, "rebalance"),
        ({"split_cut": "balanced", "max_children": 3}, "router_split"),
        ({"min_split_gain": 0.4, "split_retry_items": 5}, "forced_split"),
        ({"lloyd_iterations": 0, "min_leaf_items": 6}, "split_deferred"),
        ({"ambiguity_margin": 0.25, "max_children": 4}, "promote"),
        ({"max_children": 12, "rebalance_cooldown_ms": 0}, "router_borrow"),
    ],
)
def test_growing_and_emptying_agree_under_other_settings(settings, exercised):
    tree, plain = both(clustered(700, 6, seed=1), max_leaf_items=12, **settings)
    assert_same(tree, plain)
    for ids in np.array_split(np.random.default_rng(0).permutation(700), 5):
        tree.remove(ids)
        for id_ in ids:
            plain.remove(id_)
        assert_same(tree, plain)
    assert {exercised, "borrow", "merge", "collapse"} <= set(plain.kinds)


def test_ties_break_alike():
    corners = np.random.default_rng(0).choice([-1.0, 1.0], (900, 3))
    tree, plain = both(corners, max_leaf_items=8, max_children=4)
    assert "forced_split" in plain.kinds
    assert_same(tree, plain)


def test_triplets_stay_exact_where_the_squared_sum_overflows_int64():
    few = np.array([[1, 0.01], [1, -0.02], [1, 0.3]])
    tree = grown(np.tile(few, (100_000, 1)) + clustered(300_000, 2) / 1e6, tc.TreeConfig.tuned())
    members = [Member(0, v, 0) for v in (tree.vectors() * 2**14).astype(int).tolist()]
    assert sum(m.vector[0] for m in members) ** 2 > 2**63
    assert tree.topics().radius[0] == np.sqrt(weighted_radius(members) / 300_000) / 2**14
    assert (tree.centroids()[0] * 2**14).tolist() == centroid(members)
    tree.check()
