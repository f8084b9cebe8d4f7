"""The kernels' shortcuts give what the long way gives."""

import dataclasses

import numba
import numpy as np
import pytest
from tree_samples import clustered, grown

import treechain as tc
from treechain.tree.layout import ROOT, empty_tree, with_dimension
from treechain.tree.reference import by_reference
from treechain.tree.roster import MAX_MEMBERS
from treechain.tree.triplets import add_member


@pytest.mark.parametrize(("budget", "tied"), [(12, False), (12, True), (48, False), (48, True)])
def test_a_deferred_leaf_finds_its_farthest_pair_as_members_come_and_go(budget, tied):
    random = np.random.default_rng(budget)
    vectors = random.choice([-2.0, -1, 1, 2], (700, 3)) if tied else clustered(700, 5)
    held = list(range(budget * 3 // 2))
    # No cut is clean enough, and with no Lloyd's iterations the pair alone decides the halves.
    settings = {"min_split_gain": 0.99, "lloyd_iterations": 0, "split_retry_items": 4}
    tree = grown(vectors[held], max_leaf_items=budget, **settings)
    retries = 0
    for id_ in range(len(held), 700):
        before = len(tree.events())
        if len(held) >= 2 * budget or (len(held) > budget + 1 and random.random() < 0.5):
            tree.remove(held.pop(random.integers(len(held))))
        else:
            tree.insert(id_, vectors[id_])
            held.append(id_)
        if len(events := tree.events()) > before:
            first_try = grown(vectors[held], dataclasses.replace(tree.config, auto_maintain=False))
            first_try.maintain()
            figures = ["count", "left_count", "left_radius", "right_radius"]
            assert events[figures].iloc[-1].equals(first_try.events()[figures].iloc[0])
            retries += 1
    assert retries > 150


@numba.njit(_nrt=False)
def add_to_root(tree, sign):
    add_member(by_reference(tree), ROOT, 0, sign)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("after", [1, 2, 3, 6, 127, 128, 4_097, 65_536, 2**24 + 1, MAX_MEMBERS])
def test_a_centroid_is_rounded_exactly_at_any_count(after, sign):
    dim, before, random = 16_384, after - sign, np.random.default_rng(after)
    tree = with_dimension(empty_tree(tc.TreeConfig()), dim)
    vector = random.choice([-(2**14), 2**14, *random.integers(-(2**14), 2**14, 6)], dim)
    # The sums without the vector put the mean after the change beside a half, where rounding errs.
    others = min(before, after)
    sums = random.integers(-(2**14) * others, 2**14 * others + 1, dim)
    if others > 1:
        final = sums + (vector if sign > 0 else 0)
        sums += after // 2 + random.integers(-1, 2, dim) - final % after
    start, end = (sums, sums + vector)[::sign]
    centroid = (2 * start + before) // (2 * max(before, 1))
    tree.vectors[0], tree.topics["count"][ROOT] = vector, before
    tree.centroids[ROOT], tree.remainders[ROOT] = centroid, start - before * centroid

    add_to_root(tree, sign)
    centroid = (2 * end + after) // (2 * after)
    assert (tree.centroids[ROOT] == centroid).all()
    assert (tree.remainders[ROOT] == end - after * centroid).all()


def test_a_half_whose_sum_overflows_int32_stays_exact():
    config = tc.TreeConfig(16_384, min_leaf_items=8_192, split_rule=lambda rows: rows[:, 0] > 0)
    tree = tc.TopicTree(config)
    for start in range(0, 136_000, 8_000):  # too few are ever unlocked for a split
        tree.insert(range(start, start + 8_000), np.tile([1, 0], (8_000, 1)))
        tree.lock(range(start, start + 8_000))
    tree.insert(range(-8_192, 0), np.tile([-1, 0], (8_192, 1)))
    tree.check()
    assert sorted(tree.topics()["count"]) == [8_192, 136_000, 144_192]
