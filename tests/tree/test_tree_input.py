import dataclasses
import re

import numpy as np
import pandas as pd
import pytest
from tree_samples import clustered, grown

import treechain as tc
from treechain.errors import InputError
from treechain.tree.invariants import InvariantError

GOOD = [1.0, 2.0, 3.0]
REFUSALS = {
    "row 1 contains NaN": lambda t: t.insert(["a", "b"], [GOOD, [1, np.nan, 0]]),
    "row 1 contains infinity": lambda t: t.insert(["a", "b"], [GOOD, [1, np.inf, 0]]),
    "row 1 is a zero vector": lambda t: t.insert(["a", "b"], [GOOD, [0, 0, 0]], ["x", "y"]),
    "row 0 is too long or too short": lambda t: t.insert("a", [1e200, 0, 0]),
    "row 1 has shape (2,)": lambda t: t.insert(["a", "b"], [GOOD, [1, 2]]),
    "row 0 has 2 dimensions": lambda t: t.insert("a", [1, 2]),
    "real numbers": lambda t: t.insert("a", [["x", "y", "z"]]),
    "must have shape": lambda t: t.insert("a", np.ones((1, 1, 3))),
    "2 ids but 1 rows": lambda t: t.insert(["a", "b"], [GOOD]),
    "1 ids but 2 texts": lambda t: t.insert("a", GOOD, texts=["x", "y"]),
    "text row 0": lambda t: t.insert("a", GOOD, texts=[7]),
    "row 1, 'a', repeats row 0": lambda t: t.insert(["a", "a"], [GOOD, GOOD]),
    "row 1, 5, is already": lambda t: t.insert(["a", 5], [GOOD, GOOD]),
    "row 0 is 1.5": lambda t: t.insert([1.5], GOOD),
    "row 0 is True": lambda t: t.remove([True]),
    "not a set": lambda t: t.insert({"a"}, GOOD),
    "model 'm', not 'other'": lambda t: t.insert("a", GOOD, model="other"),
    "model 'm', not 'n'": lambda t: t.search(GOOD, model="n"),
    "now_ms": lambda t: t.insert("a", GOOD, now_ms=1.5),
    "row 1, '5', is not in": lambda t: t.remove([5, "5"]),
    "row 1, 5, repeats": lambda t: t.remove([5, 5]),
    "row 300, 'a', is not in": lambda t: t.remove([*range(300), "a"]),
    "row 300, 7, repeats row 7": lambda t: t.remove([*range(300), 7]),
    "row 300, 299, repeats row 299": lambda t: t.remove([*range(300), np.int64(299)]),
    "row 300 is 301.0": lambda t: t.remove([*range(300), 301.0]),
    "row 300, 400, is not in": lambda t: t.lock([*range(300), 400]),
    "row 0, 5, already has a vector": lambda t: t.set_vectors(5, GOOD),
    "row 0 contains NaN": lambda t: t.set_vectors("bare", [np.nan] * 3),
    "has no vector yet": lambda t: t.transfer("bare", t.members().topic[0]),
    "no topic 't_000000000000'": lambda t: t.transfer(5, "t_000000000000"),
    "is a router": lambda t: t.transfer(5, "__root__"),
    "one key, as a string": lambda t: t.transfer(5, t.route(GOOD)),
    "through embed first": lambda t: t.search(["green tea"]),
    "take one row": lambda t: t.texts(t.search(GOOD)[0]),
    "k must be": lambda t: t.search(GOOD, k=0),
    "effort must be": lambda t: t.search(GOOD, effort=-1),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_a_refused_call_names_the_cause_and_changes_nothing(message):
    trees = [tc.TopicTree(model="m"), tc.TopicTree(model="m")]
    for tree in trees:
        tree.insert(range(400), clustered(400, 3))
        tree.insert("bare")
    with pytest.raises(InputError, match=re.escape(message)):
        REFUSALS[message](trees[0])
    for tree in trees:
        tree.insert(["a", "b", *range(400, 698)], clustered(300, 3, seed=1))
        tree.check()
    assert trees[0].fingerprint() == trees[1].fingerprint()
    pd.testing.assert_frame_equal(trees[0].events(), trees[1].events())


def test_a_refused_first_batch_fixes_neither_dimension_nor_model():
    tree = tc.TopicTree()
    with pytest.raises(InputError):
        tree.insert("a", [np.nan, 1], model="wrong")
    tree.insert([], [])
    tree.insert("a", GOOD, model="right")
    assert (tree.dim, tree.model) == (3, "right")


def test_a_transfer_past_the_largest_leaf_is_refused():
    tree = grown(clustered(70_000, 3))
    with pytest.raises(InputError, match="at most 65,536"):
        tree.transfer(range(70_000), tree.members().topic[0])


def test_an_error_far_down_a_batch_to_route_names_its_row():
    vectors = np.ones((20_000, 1_000), np.float32)
    vectors[19_999] = 0
    with pytest.raises(InputError, match="row 19999 is a zero"):
        tc.TopicTree().route(vectors)


def test_an_empty_tree_answers_every_question():
    tree = tc.TopicTree()
    tree.maintain()
    assert tree.repair() == 0
    assert tree.search([GOOD, GOOD])[0].shape == (2, 0)
    assert tree.route(GOOD).tolist() == ["__root__"]
    assert (len(tree.members()), len(tree.events()), len(tree.topics())) == (0, 0, 1)
    tree.check()


def test_ids_keep_their_type():
    tree, ids = tc.TopicTree(), ["007", 7, 2**70, np.int64(8), np.str_("x")]
    tree.insert(ids, np.eye(5))
    assert tree.members().id.tolist() == tree.search(np.eye(5), k=1)[0][:, 0].tolist() == ids
    assert "007" in tree
    assert "7" not in tree


def test_plain_euclidean_data_keeps_its_scale():
    tree = tc.TopicTree(tc.TreeConfig(normalize=False, max_norm=50))
    tree.insert(["origin", "far"], [[0, 0], [30, 40]])
    assert tree.search([0, 0])[1][0] == pytest.approx([0, 50], abs=0.01)
    assert tree.topics().radius[0] == pytest.approx(25, abs=0.01)
    with pytest.raises(InputError, match="row 0 is longer than max_norm"):
        tree.insert("beyond", [30, 41])


@pytest.mark.parametrize(
    "settings",
    [
        {"max_leaf_items": 1},
        {"max_leaf_items": 10**6},
        {"max_leaf_items": 64.0},
        {"min_leaf_items": 65},
        {"max_children": 2},
        {"split_deferred_hard_limit": 128},
        {"min_split_gain": float("nan")},
        {"growth": "up"},
        {"rebalance": "no"},
        {"normalize": False},
        {"max_norm": 1},
        {"split_rule": "median"},
    ],
)
def test_impossible_settings_are_refused_by_name(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        tc.TreeConfig(**settings)


def test_defaults_follow_the_budget_unless_given():
    assert dataclasses.replace(tc.TreeConfig(), max_leaf_items=16).min_leaf_items == 4
    copied = tc.TreeConfig(256, min_leaf_items=tc.TreeConfig().min_leaf_items)
    assert copied.min_leaf_items == 32
    assert dataclasses.replace(tc.TreeConfig(), max_leaf_items=256, min_leaf_items=32) == copied
    given = tc.TreeConfig(min_leaf_items=5)
    assert dataclasses.replace(given, max_leaf_items=16).min_leaf_items == 5


@pytest.mark.parametrize(
    ("array", "field", "invariant"),
    [
        ("topics", "squares", "equals a rescan"),
        ("topics", "norm", "triplet's mean"),
        ("topics", "fanout", "lists its children"),
        ("topics", "listed", "lists its members"),
        ("members", "place", "knows its place"),
    ],
)
def test_check_names_the_broken_invariant(array, field, invariant):
    tree = grown(clustered(400))
    row = tree._store.leaf_rows()[0]
    getattr(tree._store.tree, array)[field][row] += 1
    with pytest.raises(InvariantError, match=invariant):
        tree.check()
