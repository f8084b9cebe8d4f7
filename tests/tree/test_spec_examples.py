"""The specification's worked examples, and its rules for locks and the holding topic."""

import numpy as np
import pytest
from tree_samples import clustered, grown, leaves, placement

import treechain as tc

HOLDING = "__unassigned_active__"


def blob(x, n, spread=0.02, seed=0):
    return np.random.default_rng(seed).normal([x, 0], spread, (n, 2))


def plane(**settings):
    return tc.TopicTree(tc.TreeConfig(normalize=False, max_norm=10, **settings))


def add(tree, name, vectors):
    ids = [f"{name}{i}" for i in range(len(vectors))]
    tree.insert(ids, vectors, now_ms=0)
    return ids


def counts(tree):
    return sorted(leaves(tree)["count"])


def last_kinds(tree, since):
    return tree.events().kind[since:].tolist()


def test_129_members_split_into_64_and_65():
    tree = plane()
    add(tree, "a", blob(-1, 64))
    add(tree, "b", blob(1, 64))
    assert tree.topics().key.tolist() == ["__root__"]
    add(tree, "c", blob(1, 1))
    assert counts(tree) == [64, 65]
    [split] = tree.events().itertuples()
    assert (split.kind, split.step, split.count, split.leaves) == ("split", 129, 129, 2)
    assert split.left_weighted_radius + split.right_weighted_radius < split.weighted_radius
    assert split.radius == pytest.approx(1, abs=0.01)
    assert {split.left, split.right} == set(leaves(tree).key)


def ten_beside(others):
    """Leaves of 10 and of `others` members, with the small one's job still to run."""
    tree = plane(auto_maintain=False, rebalance=False)
    small, large = add(tree, "a", blob(-1, 64)), add(tree, "b", blob(1, 128, 0.2))
    tree.maintain()
    tree.remove(small[10:] + large[others:])
    assert counts(tree) == [10, others]
    assert "merge_pending" in set(tree.topics().status)
    return tree, small[:10], large[:others]


def test_ten_members_borrow_the_22_nearest():
    tree, small, large = ten_beside(100)
    tree.maintain()
    assert counts(tree) == [32, 78]
    distances = np.linalg.norm(tree.vectors(large) - tree.vectors(small).mean(0), axis=1)
    where = placement(tree)
    borrowed = {id_ for id_ in large if where[id_] == where[small[0]]}
    assert borrowed == {large[i] for i in np.argsort(distances)[:22]}


def test_ten_members_merge_once_the_donor_is_at_its_minimum():
    tree, _, _ = ten_beside(40)
    tree.maintain()
    assert last_kinds(tree, 1) == ["borrow", "merge", "collapse"]
    assert tree.events().moved[1] == 8
    assert tree.topics()[["key", "count"]].to_numpy().tolist() == [["__root__", 50]]


def test_ten_members_stay_when_nothing_can_be_lent_and_a_merge_would_overflow():
    tree, _, large = ten_beside(125)
    tree.lock(large)
    tree.maintain()
    assert counts(tree) == [10, 125]
    assert tree.events().iloc[-1][["kind", "reason"]].tolist() == ["underfilled", "would_overflow"]
    assert "underfilled" in set(tree.topics().status)
    tree.unlock(large)
    tree.maintain()
    assert counts(tree) == [32, 103]


def test_a_leaf_with_locks_absorbs_and_is_never_consumed():
    tree, small, large = ten_beside(32)
    tree.lock(large[0])
    key = placement(tree)[large[0]]
    tree.maintain()
    assert set(placement(tree).values()) == {key}
    tree.unlock(large[0])
    assert placement(tree)[small[0]] == "__root__"


def test_siblings_of_34_126_and_118_rebalance_and_not_again_within_the_cooldown():
    tree = plane(auto_maintain=False)
    oauth, sessions = add(tree, "oauth", blob(0, 120, 0.2)), add(tree, "session", blob(2, 76, 0.2))
    add(tree, "token", blob(8, 118, 0.2))
    tree.maintain(now_ms=0)
    home = placement(tree)[sessions[0]]
    tree.remove(oauth[34:], now_ms=0)
    strays = add(tree, "stray", blob(0, 50, 0.05))
    tree.transfer(strays, home, now_ms=0)
    assert counts(tree) == [34, 118, 126]

    before = leaves(tree).set_index("key").radius
    tree.maintain(now_ms=5_000)
    assert counts(tree) == [54, 106, 118]
    assert (leaves(tree).set_index("key").radius <= before).all()
    assert all(placement(tree)[id_] == home for id_ in sessions)

    tree.transfer(strays, home, now_ms=5_100)
    tree.maintain(now_ms=5_999)
    assert counts(tree) == [34, 118, 126]
    assert tree.events().reason.iloc[-1] == "cooldown"
    tree.maintain(now_ms=6_000)
    assert counts(tree) == [54, 106, 118]


def test_a_lopsided_split_is_deferred_retried_and_forced_at_the_hard_limit():
    tree = plane(rebalance=False)
    add(tree, "outlier", blob(9, 1))
    add(tree, "a", blob(0, 510))
    events = tree.events()
    assert events.step.tolist() == list(range(129, 512, 16))
    assert set(zip(events.kind, events.reason, strict=True)) == {("split_deferred", "too_small")}
    assert tree.topics().status.tolist() == ["split_deferred"]
    add(tree, "b", blob(0, 1))
    forced = tree.events().iloc[len(events)]
    assert (forced.kind, forced.left_count, forced.right_count) == ("forced_split", 256, 256)


@pytest.mark.parametrize(
    "config", [tc.TreeConfig(), tc.TreeConfig(growth="nest"), tc.TreeConfig.tuned()]
)
@pytest.mark.parametrize("vectors", [np.ones((2_000, 8)), np.eye(8)[[0] * 128 + [1]]])
def test_identical_vectors_stay_within_the_hard_limit(config, vectors):
    tree = grown(vectors, config)
    tree.check()
    assert leaves(tree)["count"].max() <= config.split_deferred_hard_limit
    assert leaves(tree)["count"].sum() == len(vectors)
    assert tree.topics().key.is_unique


def test_only_locks_hold_a_leaf_over_the_hard_limit():
    tree = grown(clustered(400), max_leaf_items=8)
    ids, key = range(100), leaves(tree).key.iloc[0]
    tree.lock(ids)
    tree.transfer(ids, key)
    held = tree.topics().set_index("key").loc[key]
    assert held["count"] >= 100
    assert held.status == "held_by_locks"
    tree.unlock(ids)
    assert leaves(tree)["count"].max() < 32
    tree.check()


def test_members_without_vectors_wait_and_are_promoted_by_a_split():
    tree, vectors = plane(), np.vstack([blob(-1, 64), blob(1, 70)])
    tree.insert(range(134))
    tree.lock(133)
    tree.set_vectors([133, *range(128)], vectors[[133, *range(128)]])
    assert set(placement(tree).values()) == {HOLDING}
    assert tree.search(vectors[5], k=500)[0].shape == (1, 129)
    assert tree.search(vectors[5], k=1)[0].tolist() == [[5]]
    tree.set_vectors(128, vectors[128])
    assert tree.events().kind.tolist() == ["promote"]
    assert counts(tree) == [5, 64, 65]
    assert placement(tree)[133] == HOLDING
    assert np.isnan(tree.vectors(130)).all()


def test_an_ambiguous_route_is_held():
    tree = plane(ambiguity_margin=0.1)
    add(tree, "a", np.vstack([blob(-1, 64), blob(1, 65)]))
    tree.insert(["between", "left"], [[0.01, 0], [-0.2, 0]])
    assert placement(tree)["between"] == HOLDING
    assert placement(tree)["left"] == placement(tree)["a0"]


def test_blank_texts_are_held_with_their_vector_if_it_is_usable():
    tree = tc.TopicTree()
    tree.insert(list("abcd"), [[1, 0], [0, 0], [0, 1], [1, 1]], texts=["x", "", " ", None])
    assert list(placement(tree).values()) == ["__root__", HOLDING, HOLDING, "__root__"]
    assert tree.search([0, 1], k=1)[0].tolist() == [["c"]]
    assert tree.texts() == ["x", "", " ", None]


def test_without_auto_maintain_only_the_hard_limit_splits():
    tree = grown(clustered(511), auto_maintain=False)
    assert tree.topics().status.tolist() == ["split_pending"]
    tree.insert(511, clustered(1))
    assert len(leaves(tree)) == 2
    tree.maintain()
    assert len(leaves(tree)) > 2


def test_the_root_absorbs_its_only_child_once_that_has_split_under_nested_growth():
    tree = plane(growth="nest")
    kept, gone = add(tree, "a", blob(-1, 64)), add(tree, "b", blob(1, 65))
    tree.lock(kept)
    tree.transfer(gone[:33], placement(tree)[kept[0]])
    tree.lock(gone[:33])
    tree.remove(gone[33:])
    assert tree.topics().children.tolist() == [1, 0]
    add(tree, "c", blob(5, 32))
    assert tree.topics().children.tolist() == [2, 0, 0]
