"""All that a tree holds, and the Python side of the engine's loop."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import numpy as np

from treechain.checks import whole_number
from treechain.errors import InputError
from treechain.progress import progress
from treechain.tree import engine
from treechain.tree.canonical import scale_of
from treechain.tree.compiling import prepare
from treechain.tree.config import MAX_TIME_MS, TreeConfig
from treechain.tree.events import History
from treechain.tree.interrupts import HeldInterrupts
from treechain.tree.layout import (
    HOLDING,
    JOB_ROOM,
    NONE,
    QUEUE,
    TARGET,
    UNIT,
    Array,
    Tree,
    empty_tree,
    with_room,
)
from treechain.tree.roster import Roster


class Store:
    """The arrays, the ids and texts, and the history of one tree."""

    def __init__(self, config: TreeConfig, model: str | None) -> None:
        self.config = config
        self.model = model
        self.tree = empty_tree(config)
        self.roster = Roster()
        self.history = History(config.max_events)
        # For each k: the step at which search was calibrated, and the share of leaves to scan.
        self.efforts: dict[int, tuple[int, float]] = {}
        self._interrupts: HeldInterrupts | None = None
        self._now_ms: int | None = None

    @property
    def dim(self) -> int:
        return int(self.tree.state["dim"])

    @property
    def embedded(self) -> int:
        """The number of members that have a vector."""
        return int(self.tree.topics["count"][: HOLDING + 1].sum())

    @property
    def waiting(self) -> int:
        """The number of members that have none yet."""
        return len(self.roster) - self.embedded

    def member_rows(self) -> Array:
        """The members, in order of arrival."""
        members = self.tree.members[: self.roster.used]
        rows = np.flatnonzero(members["topic"] != NONE)
        return rows[np.argsort(members["arrival"][rows], kind="stable")]

    def embedded_rows(self) -> Array:
        """The members that have a vector, in order of arrival."""
        rows = self.member_rows()
        embedded: Array = rows[self.tree.members["embedded"][rows]]
        return embedded

    def topic_rows(self) -> Array:
        """The live topics by key, after the root and the holding topic."""
        topics = self.tree.topics
        rows = np.flatnonzero(topics["live"])
        rows[2:] = rows[2:][np.argsort(topics["key"][rows[2:]])]
        return rows

    def leaf_rows(self) -> Array:
        """The leaves that have members with vectors, except the holding topic."""
        topics = self.tree.topics
        leaf = topics["live"] & (topics["fanout"] == 0) & (topics["count"] > 0)
        leaf[HOLDING] = False
        return np.flatnonzero(leaf)

    def job_rows(self) -> list[int]:
        """The queued topics, first in line first."""
        links, rows = self.tree.topics["next_job"], [QUEUE]
        while (row := int(links[rows[-1]])) != QUEUE:
            rows.append(row)
        return rows[1:]

    def with_room_for(self, more: int) -> Tree:
        """The arrays, long enough for more members and the topics that they will likely need."""
        members = len(self.roster) + more
        topics = 2 * members // self.config.max_leaf_items
        return with_room(self.tree, members, topics + 2 * JOB_ROOM if more > 1_000 else 0)

    def floats(self, canonical: Array) -> Array:
        """Canonical rows in the user's own scale."""
        scale = np.float32(scale_of(self.config))
        return np.divide(canonical[:, : self.dim], scale, dtype=np.float32)

    @contextmanager
    def writing(
        self, now_ms: int | None, tree: Tree | None = None, model: str | None = None
    ) -> Iterator[None]:
        """The context of every change. In it, Ctrl-C waits for a pause of the engine.

        `tree` and `model` come from a batch of vectors that has passed its checks.
        """
        if self._interrupts is not None:
            raise InputError("a split rule must not change the tree that is calling it")
        self._now_ms = None if now_ms is None else whole_number("now_ms", now_ms, 0, MAX_TIME_MS)
        prepare(engine.run, self.tree, 0, np.zeros(0, np.int64), 0)
        with HeldInterrupts() as self._interrupts:
            try:
                self.tree = tree or self.tree
                if model is not None:
                    self.model = str(model)
                yield
            finally:
                self._interrupts = None

    def run(
        self,
        action: int,
        items: Array,
        argument: int = 0,
        settle: Callable[[int], None] | None = None,
    ) -> None:
        """Apply an action to items. However that ends, `settle` is told how many were done."""
        state = self.tree.state
        state["cursor"], state["tick"] = 0, self._now_ms is None
        if self._now_ms is not None:
            state["now_ms"] = self._now_ms
        try:
            self._run(action, items, argument)
        except BaseException as error:
            if action < engine.REVIEW:
                done = int(state["cursor"])
                note = f"the first {done:,} of {len(items):,} members were written"
                error.add_note(note)
                if isinstance(error, KeyboardInterrupt):
                    error.args, vars(error)["written"] = (note,), done
            raise
        finally:
            if settle is not None:
                settle(int(state["cursor"]))

    def run_on_topics(self, action: int, argument: int = 0) -> None:
        """Apply an action to each topic that is live now, in order of key."""
        self.run(action, self.tree.topics["key"][self.topic_rows()], argument)

    def _run(self, action: int, items: Array, argument: int) -> None:
        assert self._interrupts is not None
        with ExitStack() as stack:
            bar = None
            while (need := engine.run(self.tree, action, items, argument)) != engine.DONE:
                if need == engine.NEEDS_CUT:
                    self._ask_split_rule()
                elif need == engine.NEEDS_ROOM:
                    self.history.collect(self.tree)
                    topics = int(self.tree.state["topics_used"]) + JOB_ROOM
                    self.tree = with_room(self.tree, topics=topics)
                if action != engine.TRANSFER:  # which must not stop between its moves and its jobs
                    self._interrupts.deliver()
                if action < engine.REVIEW and need == engine.PAUSED:
                    bar = bar or stack.enter_context(progress(len(items), "writing", "member"))
                    bar.update(int(self.tree.state["cursor"]) - bar.n)

    def _ask_split_rule(self) -> None:
        """Show the user's rule the leaf that is due, in the order of the tie-break."""
        tree, rule = self.tree, self.config.split_rule
        assert rule is not None
        assert self._interrupts is not None
        row = tree.topics["next_job"][QUEUE]
        n = tree.topics["count"][row] - (tree.topics["locked"][row] if row == HOLDING else 0)
        units = tree.work[UNIT, :n]
        by_arrival = np.argsort(tree.members["arrival"][units])
        order = by_arrival[lexical_order(tree.vectors[units[by_arrival]])]
        with self._interrupts.allowed():
            mask = np.asarray(rule(self.floats(tree.vectors[units[order]])))
        if mask.shape != (n,) or not np.isin(mask, (0, 1)).all():
            raise InputError(
                f"split_rule must return one True or False for each of {n} vectors, "
                f"not {mask.dtype} values of shape {mask.shape}"
            )
        tree.work[TARGET, order] = mask
        tree.state["cut_ready"] = True


def lexical_order(vectors: Array) -> Array:
    """The stable order of int16 rows by first coordinate, then second, and so on."""
    as_bytes = (vectors.view(np.uint16) ^ 0x8000).astype(">u2")
    return np.argsort(as_bytes.view(f"V{2 * vectors.shape[1]}")[:, 0], kind="stable")
