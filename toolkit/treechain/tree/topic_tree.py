"""The topic tree as users call it."""

import re
import threading
from collections.abc import Callable, Iterable
from functools import wraps
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar, cast

import joblib
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from treechain.checks import whole_number
from treechain.errors import InputError
from treechain.tree import engine, invariants, routing, search, storage, tables
from treechain.tree.canonical import as_matrix, canonical_copy, chunks, convert, scale_of
from treechain.tree.config import MAX_HARD_LIMIT, SplitRule, TreeConfig
from treechain.tree.events import KINDS
from treechain.tree.fingerprint import fingerprint
from treechain.tree.layout import (
    HOLDING,
    NONE,
    RESERVED_KEYS,
    Array,
    Tree,
    with_dimension,
)
from treechain.tree.outline import Outline
from treechain.tree.repair import repair
from treechain.tree.roster import Ids, as_ids, as_texts
from treechain.tree.scan import all_dots
from treechain.tree.store import Store

_CORES = joblib.cpu_count()

Method = TypeVar("Method", bound=Callable[..., Any])


def _exclusive(method: Method) -> Method:
    """Kernels release the interpreter's lock, so threads take turns at a tree."""

    @wraps(method)
    def in_turn(self: "TopicTree", *arguments: Any, **options: Any) -> Any:
        with self._turn:
            return method(self, *arguments, **options)

    return cast(Method, in_turn)


class TopicTree:
    """A deterministic tree of topics over vectors, with bounded leaves.

    The same vectors in the same order give the same tree on every machine, however they are
    batched. A batch is checked first, and a refused one changes nothing. Every write takes
    `now_ms`, the caller's clock; without it, time advances 1 ms for each member written.
    """

    def __init__(self, config: TreeConfig | None = None, model: str | None = None) -> None:
        if not isinstance(config, TreeConfig | None):
            raise InputError(f"config must be a TreeConfig, not {type(config).__name__}")
        self._store = Store(config or TreeConfig(), None if model is None else str(model))
        self._turn = threading.RLock()

    @property
    def config(self) -> TreeConfig:
        return self._store.config

    @property
    def model(self) -> str | None:
        """The name of the embedding model, once one has been given."""
        return self._store.model

    @property
    def dim(self) -> int | None:
        """The vectors' dimension, fixed by the first of them."""
        return self._store.dim or None

    def __len__(self) -> int:
        return len(self._store.roster)

    def __contains__(self, id_: object) -> bool:
        return id_ in self._store.roster.rows

    def __repr__(self) -> str:
        leaves = self._store.tree.state["leaves"]
        budget = self.config.max_leaf_items
        return f"<TopicTree: {len(self):,} members, {leaves:,} leaves, max_leaf_items={budget}>"

    # Writing

    @_exclusive
    def insert(
        self,
        ids: Ids,
        vectors: ArrayLike | None = None,
        texts: Iterable[str | None] | None = None,
        *,
        model: str | None = None,
        now_ms: int | None = None,
    ) -> None:
        """Add members, one for each row of `vectors` (n, dim).

        Members with no vectors, or with a blank text, go to the holding topic. Ctrl-C keeps a
        prefix of the batch, whose length is the exception's `written`.
        """
        store, listed = self._store, as_ids(ids)
        words = None if texts is None else as_texts(texts, len(listed))
        matrix = None if vectors is None else self._matrix(vectors, model, len(listed))
        rows, by_id = store.roster.propose(listed)
        tree = store.with_room_for(len(rows))
        blank = missing = np.zeros(len(rows), bool)
        if words is not None:
            blank = np.array([text is not None and not text.strip() for text in words], bool)
            missing = blank | np.array([text is None for text in words], bool)
        norms = np.full(len(rows), NONE, np.int32)
        if matrix is not None and len(rows):
            tree = self._sized(tree, matrix)
            norms = convert(matrix, self.config, tree.vectors, rows, excused=missing)

        def forget_the_rest(done: int) -> None:
            if done < len(rows):
                store.tree.members["topic"][rows[done:]] = NONE
                store.roster.release(store.roster.withdraw(listed[done:]))

        with store.writing(now_ms, tree, model):
            members, embedded = tree.members, norms >= 0
            members["norm"][rows], members["embedded"][rows] = norms, embedded
            members["topic"][rows] = np.where(embedded & ~blank, NONE, HOLDING)
            store.roster.enrol(rows, by_id, words)
            store.run(engine.INSERT, rows, settle=forget_the_rest)

    @_exclusive
    def set_vectors(
        self, ids: Ids, vectors: ArrayLike, *, model: str | None = None, now_ms: int | None = None
    ) -> None:
        """Give vectors to members that came without. They stay held until a split promotes them."""
        store, rows = self._store, self._store.roster.find(as_ids(ids))
        matrix = self._matrix(vectors, model, len(rows))
        self._refuse(rows, store.tree.members["embedded"][rows], "already has a vector")
        tree = self._sized(store.tree, matrix)
        if len(rows):
            tree.members["norm"][rows] = convert(matrix, self.config, tree.vectors, rows)
        with store.writing(now_ms, tree, model):
            store.run(engine.EMBED, rows)

    @_exclusive
    def remove(self, ids: Ids, *, now_ms: int | None = None) -> None:
        """Remove members, locked or not. A leaf left short borrows or merges."""
        store, roster = self._store, self._store.roster

        def keep_the_rest(done: int) -> None:
            roster.release(rows[:done])
            roster.reinstate(rows[done:])

        with store.writing(now_ms):
            rows = roster.withdraw(ids)
            store.run(engine.REMOVE, rows, settle=keep_the_rest)

    def lock(self, ids: Ids, *, now_ms: int | None = None) -> None:
        """Keep members in their topics: from now on only `transfer` moves them."""
        self._apply(engine.LOCK, ids, now_ms)

    def unlock(self, ids: Ids, *, now_ms: int | None = None) -> None:
        """Let the tree move these members again."""
        self._apply(engine.UNLOCK, ids, now_ms)

    @_exclusive
    def transfer(self, ids: Ids, topic_key: str, *, now_ms: int | None = None) -> None:
        """Move members to a leaf by hand. Locks are kept; lock a member to make the move last."""
        store, rows, leaf = self._store, self._store.roster.find(ids), self._leaf_row(topic_key)
        members, target = store.tree.members[rows], store.tree.topics[leaf]
        if leaf != HOLDING:
            self._refuse(rows, ~members["embedded"], "has no vector yet")
        joining = (members["embedded"] & (members["topic"] != leaf)).sum()
        if target["count"] + joining > MAX_HARD_LIMIT:  # its split would compare every pair
            raise InputError(f"a transfer may fill a leaf to at most {MAX_HARD_LIMIT:,} members")
        with store.writing(now_ms):
            store.run(engine.TRANSFER, rows, int(target["key"]))

    @_exclusive
    def maintain(self, *, now_ms: int | None = None) -> None:
        """Run the queued jobs, retry underfilled leaves, and rebalance where that is due."""
        store = self._store
        with store.writing(now_ms):
            store.run(engine.REVIEW, np.zeros(0, np.int64))
            store.run_on_topics(engine.REVIEW)

    @_exclusive
    def repair(self, *, passes: int = 15, now_ms: int | None = None) -> int:
        """Move stranded members to better leaves and split every overfull leaf, in place.

        Topics that survive keep their keys, and locked members stay. It makes at most `passes`
        passes over the tree, and returns the number of moves.
        """
        passes = whole_number("passes", passes, 1)
        with self._store.writing(now_ms):
            return repair(self._store, passes)

    # Reading

    @_exclusive
    def search(
        self,
        queries: ArrayLike,
        k: int = 10,
        *,
        effort: int | None = None,
        exact: bool = False,
        threads: int | None = None,
        model: str | None = None,
    ) -> tuple[Array, Array]:
        """The ids and Euclidean distances of each query's nearest members: two (m, min(k, n)).

        `effort` is the number of leaves to scan. By default the tree measures on its own members
        how many it takes to find 98% of true neighbours. `exact=True` scans them all.
        """
        store, k = self._store, min(whole_number("k", k, 1), self._store.embedded)
        threads = _CORES if threads is None else whole_number("threads", threads, 1)
        effort = None if effort is None else whole_number("effort", effort, 1)
        canonical, norms = canonical_copy(self._matrix(queries, model), self.config)
        if k == 0 or len(canonical) == 0:
            shape = len(canonical), k
            return store.roster.ids_at(np.zeros(shape, np.int64)), np.zeros(shape)
        if exact:
            effort = len(store.tree.topics)
        effort = effort or search.default_effort(store, k, threads)
        rows, partial = search.nearest(store, canonical, k, effort, threads)
        return store.roster.ids_at(rows), np.sqrt(partial + norms[:, None]) / scale_of(self.config)

    @_exclusive
    def route(self, vectors: ArrayLike, *, model: str | None = None) -> Array:
        """The key of the leaf that greedy descent reaches for each vector."""
        matrix = self._matrix(vectors, model)
        leaves = np.zeros(len(matrix), np.int64)
        for part in chunks(matrix):
            canonical, _ = canonical_copy(matrix[part], self.config, part.start)
            routing.route(self._store.tree, canonical, leaves[part])
        return tables.names_at(self._store.tree, leaves)

    @_exclusive
    def topics(self) -> pd.DataFrame:
        """key, parent, depth, is_leaf, count, children, radius, status, model; by depth and key.

        The holding topic comes last, and only while it has members.
        """
        return tables.topics(self._store)

    @_exclusive
    def members(self) -> pd.DataFrame:
        """id, topic, locked; in order of arrival."""
        return tables.members(self._store)

    @_exclusive
    def events(self) -> pd.DataFrame:
        """The newest `max_events` decisions, rejected ones too, with the figures behind them."""
        return tables.events(self._store)

    @_exclusive
    def event_counts(self) -> dict[str, int]:
        """How many events of each kind there have ever been, whatever `max_events` is."""
        self._store.history.collect(self._store.tree)
        return dict(zip(KINDS, self._store.history.totals.tolist(), strict=True))

    @_exclusive
    def centroids(self) -> Array:
        """One float32 row for each row of `topics()`."""
        rows = tables.listed_rows(self._store)
        return self._store.floats(self._store.tree.centroids[rows])

    @_exclusive
    def vectors(self, ids: Ids | None = None) -> Array:
        """Canonical vectors as float32, by default in the order of `members()`. NaN if none."""
        tree, rows = self._store.tree, self._rows(ids)
        vectors = self._store.floats(tree.vectors[rows])
        vectors[~tree.members["embedded"][rows]] = np.nan
        return vectors

    @_exclusive
    def texts(self, ids: Ids | None = None) -> list[str | None]:
        """Members' texts, by default in the order of `members()`."""
        return self._store.roster.texts_at(self._rows(ids))

    @_exclusive
    def topic_distances(self, vectors: ArrayLike, *, model: str | None = None) -> Array:
        """Exact squared distances to the centroids of `topics()`: (m, topics), canonical units."""
        canonical, norms = canonical_copy(self._matrix(vectors, model), self.config)
        tree, rows = self._store.tree, tables.listed_rows(self._store)
        products = all_dots(canonical, tree.centroids, rows) if self.dim else 0
        distances: Array = tree.topics["norm"][rows] - 2 * products + norms[:, None]
        return distances

    @_exclusive
    def labels(self, words: int = 3) -> "pd.Series[str]":
        """The keywords that set each topic's texts apart, by key, in the order of `topics()`."""
        from treechain.tree.labels import find_words, keywords

        count, outline = whole_number("words", words, 1), Outline.of(self)
        found = keywords(find_words(self.texts()), outline.homes, outline.parents, count)
        return pd.Series(found, pd.Index(outline.topics["key"]), name="label")

    @_exclusive
    def _repr_html_(self) -> str:
        from treechain.tree.display import as_html

        return as_html(self)

    @_exclusive
    def check(self) -> None:
        """Rescan the tree, and raise `InvariantError`, naming the rule, if one is broken."""
        invariants.check(self._store)

    @_exclusive
    def fingerprint(self) -> str:
        """A SHA-256 of the shape, the keys and each leaf's vectors; never of ids or texts."""
        return fingerprint(self._store)

    # Saving

    @_exclusive
    def save(self, path: str | PathLike[str]) -> None:
        """Write the whole tree, pending jobs included, to one file, atomically."""
        storage.save(self._store, Path(path))

    @classmethod
    def load(cls, path: str | PathLike[str], *, split_rule: SplitRule | None = None) -> "TopicTree":
        """Open a saved tree. A file holds no code, so an own `split_rule` is passed again."""
        tree = cls()
        tree._store = storage.load(Path(path), split_rule)
        return tree

    @_exclusive
    def __getstate__(self) -> tuple[storage.Snapshot, SplitRule | None]:
        return storage.snapshot(self._store), self.config.split_rule

    def __setstate__(self, state: tuple[storage.Snapshot, SplitRule | None]) -> None:
        self._store, self._turn = storage.restore(*state), threading.RLock()

    # Checking arguments

    def _matrix(self, vectors: ArrayLike, model: str | None, rows: int | None = None) -> Array:
        if model is not None and self.model not in (None, str(model)):
            raise InputError(f"this tree holds vectors of the model {self.model!r}, not {model!r}")
        matrix = as_matrix(vectors, self.dim)
        if rows is not None and len(matrix) != rows:
            raise InputError(f"there are {rows:,} ids but {len(matrix):,} rows of vectors")
        return matrix

    def _sized(self, tree: Tree, matrix: Array) -> Tree:
        return tree if self.dim or not len(matrix) else with_dimension(tree, matrix.shape[1])

    def _rows(self, ids: Ids | None) -> Array:
        store = self._store
        return store.member_rows() if ids is None else store.roster.find(ids, distinct=False)

    def _refuse(self, rows: Array, faulty: Array, fault: str) -> None:
        if faulty.any():
            row = int(faulty.argmax())
            raise InputError(f"id row {row}, {self._store.roster.ids[rows[row]]!r}, {fault}")

    def _leaf_row(self, name: str) -> int:
        topics = self._store.tree.topics
        if not isinstance(name, str):
            raise InputError(f"topic_key must be one key, as a string, not a {type(name).__name__}")
        key = {text: key for key, text in RESERVED_KEYS.items()}.get(name)
        if re.fullmatch("t_[0-9a-f]{12}", name):
            key = int(name[2:], 16)
        if key is None or not len(rows := np.flatnonzero(topics["live"] & (topics["key"] == key))):
            raise InputError(f"there is no topic {name!r}")
        if topics["fanout"][rows[0]]:
            raise InputError(f"topic {name} is a router, and only a leaf holds members")
        return int(rows[0])

    @_exclusive
    def _apply(self, action: int, ids: Ids, now_ms: int | None) -> None:
        rows = self._store.roster.find(ids)
        with self._store.writing(now_ms):
            self._store.run(action, rows)
