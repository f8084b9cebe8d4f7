"""Every operation in any order, on small budgets, in step with the plain implementation."""

import pickle
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from plain_tree import HOLDING, ROOT, PlainTree
from tree_samples import assert_same, canonical, leaves, placement

import treechain as tc

seeds = st.integers(0, 2**16)
sizes = st.sampled_from([1, 2, 5, 12, 30])
configs = st.fixed_dictionaries(
    {
        "max_leaf_items": st.integers(3, 8),
        "min_leaf_items": st.integers(1, 2),
        "split_deferred_hard_limit": st.sampled_from([9, 14]),
        "split_retry_items": st.integers(1, 3),
        "max_children": st.integers(3, 5),
        "split_cut": st.sampled_from(["natural", "balanced"]),
        "growth": st.sampled_from(["sibling", "nest"]),
        "rebalance": st.booleans(),
        "rebalance_cooldown_ms": st.sampled_from([0, 10]),
        "ambiguity_margin": st.sampled_from([0, 0, 0.25]),
        "auto_maintain": st.booleans(),
    }
)


def coarse_vectors(n, seed):
    """So few distinct values that ties and copies are common."""
    vectors = np.random.default_rng(seed).integers(-2, 3, (n, 3))
    vectors[~vectors.any(axis=1)] = 1
    return vectors


class Machine(RuleBasedStateMachine):
    extra_settings = st.just({})

    @initialize(config=configs, data=st.data())
    def start(self, config, data):
        extra = data.draw(self.extra_settings)
        self.tree = tc.TopicTree(tc.TreeConfig(**config, **extra))
        self.plain = None if extra else PlainTree(self.tree.config)
        self.vectors, self.next_id = {}, 0
        self.locked = {}  # id: the topic that it must stay in

    def some(self, n, seed, ids=None):
        ids = list(self.vectors if ids is None else ids)
        return np.random.default_rng(seed).permutation(ids).astype(int)[:n].tolist()

    def mirror(self, method, *columns):
        for arguments in zip(*columns, strict=True) if self.plain else []:
            getattr(self.plain, method)(*arguments)

    @rule(n=sizes, seed=seeds, embedded=st.sampled_from([True, True, True, False]))
    def insert(self, n, seed, embedded):
        ids, vectors = range(self.next_id, self.next_id + n), coarse_vectors(n, seed)
        self.next_id += n
        self.tree.insert(ids, vectors if embedded else None)
        rows = canonical(vectors) if embedded else [None] * n
        self.vectors.update(zip(ids, rows, strict=True))
        self.mirror("insert", ids, rows)

    @rule(n=sizes, seed=seeds)
    def set_vectors(self, n, seed):
        ids = self.some(n, seed, [id_ for id_, vector in self.vectors.items() if vector is None])
        vectors = coarse_vectors(len(ids), seed)
        self.tree.set_vectors(ids, vectors)
        self.vectors.update(zip(ids, canonical(vectors), strict=True))
        self.mirror("set_vector", ids, canonical(vectors))

    @rule(n=sizes, seed=seeds)
    def remove(self, n, seed):
        ids = self.some(n, seed)
        self.tree.remove(ids)
        self.mirror("remove", ids)
        for id_ in ids:
            del self.vectors[id_]
            self.locked.pop(id_, None)

    @rule(n=sizes, seed=seeds, lock=st.booleans())
    def lock_or_unlock(self, n, seed, lock):
        ids = self.some(n, seed)
        (self.tree.lock if lock else self.tree.unlock)(ids)
        self.mirror("set_lock", ids, [lock] * len(ids))
        now = placement(self.tree)
        for id_ in ids:
            if lock:
                self.locked.setdefault(id_, now[id_])
            else:
                self.locked.pop(id_, None)

    @rule(n=sizes, seed=seeds)
    def transfer(self, n, seed):
        keys = [*leaves(self.tree).key, HOLDING]
        key = keys[seed % len(keys)]
        ids = self.some(n, seed, [id_ for id_, vector in self.vectors.items() if vector])
        self.tree.transfer(ids, key)
        self.mirror("transfer", [ids], [key])
        gone = key != HOLDING and key not in set(self.tree.topics().key)
        self.locked.update({id_: ROOT if gone else key for id_ in ids if id_ in self.locked})

    @rule()
    def maintain(self):
        self.tree.maintain()
        if self.plain:
            self.plain.maintain()
        assert not self.tree.topics().status.str.endswith("pending").any()

    @precondition(lambda self: self.plain is None)
    @rule()
    def repair(self):
        self.tree.repair()
        topics = leaves(self.tree).query("key != @HOLDING and status != 'held_by_locks'")
        assert (topics["count"] <= self.tree.config.max_leaf_items).all()

    @rule(to_file=st.booleans())
    def reload(self, to_file):
        if to_file:
            with tempfile.TemporaryDirectory() as folder:
                self.tree.save(Path(folder) / "tree")
                self.tree = tc.TopicTree.load(Path(folder) / "tree")
        else:
            self.tree = pickle.loads(pickle.dumps(self.tree))

    @invariant()
    def is_sound(self):
        self.tree.check()
        assert self.tree.members().id.tolist() == list(self.vectors)
        embedded = {id_: vector for id_, vector in self.vectors.items() if vector}
        assert (self.tree.vectors(list(embedded)) * 2**14).tolist() == list(embedded.values())
        in_tree = leaves(self.tree).query("key != @HOLDING")
        assert f" {len(in_tree)} leaves" in repr(self.tree)
        if self.plain:
            assert_same(self.tree, self.plain)

    @invariant()
    def locked_members_stay(self):
        now = placement(self.tree)
        assert set(self.tree.members().query("locked").id) == set(self.locked)
        # The root keeps its own key as it gains a level, so its members go down together.
        lowered = {now[id_] for id_, key in self.locked.items() if key == ROOT}
        assert len(lowered) <= 1
        for id_, key in self.locked.items():
            assert key in (now[id_], ROOT)
            self.locked[id_] = now[id_]


class TunedMachine(Machine):
    extra_settings = st.fixed_dictionaries(
        {"insert_beam": st.integers(1, 4), "reassign_neighbours": st.integers(0, 4)}
    )


@pytest.mark.parametrize("machine", [Machine, TunedMachine])
def test_any_sequence_of_operations(machine):
    quick = settings(
        max_examples=50,
        stateful_step_count=30,
        derandomize=True,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(machine, settings=quick)
