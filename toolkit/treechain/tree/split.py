"""Splits of leaves and routers, and promotion out of the holding topic."""

from treechain.tree.compiling import inlined, kernel
from treechain.tree.cut import AHEAD, bisect, settle_cut, unite_locked
from treechain.tree.events import (
    FORCED_SPLIT,
    HARD_LIMIT,
    LOCKED,
    NOT_CLEANER,
    PROMOTE,
    ROUTER_SPLIT,
    SPLIT,
    SPLIT_DEFERRED,
    TOO_SMALL,
    log,
)
from treechain.tree.heap import ROW_BITS
from treechain.tree.jobs import at_hard_limit, can_shed, review
from treechain.tree.keys import register, unregister
from treechain.tree.layout import (
    DEFERRED,
    HOLDING,
    LEFT,
    NONE,
    RIGHT,
    ROOT,
    SETTLED,
    SIDE,
    UNIT,
    WHOLE,
    Tree,
)
from treechain.tree.routing import TO_THE_LEAVES, descend
from treechain.tree.structure import create, free, set_parent
from treechain.tree.triplets import add_member, add_topic, clear, copy_triplet
from treechain.tree.units import gather, link, link_all, move

_PROMOTION_BEAM = 64  # looking at every leaf would make promoting a corpus quadratic


@inlined
def _weigh(t: Tree, topic: int) -> int:
    """Gather the units to be cut, with WHOLE standing in for their topic."""
    n = gather(t, topic, AHEAD)
    t.state.spent += n * n * t.vectors.shape[1]
    t.topics[WHOLE].key, t.topics[WHOLE].parent = t.topics[topic].key, t.topics[topic].parent
    if topic == HOLDING:
        clear(t, WHOLE)
        for i in range(n):
            add_member(t, WHOLE, t.work[UNIT, i], 1)
    else:
        copy_triplet(t, WHOLE, topic)
    return n


@kernel
def _defer(t: Tree, topic: int) -> None:
    t.topics[topic].status, t.topics[topic].changes = DEFERRED, 0


@kernel
def _swap_keys(t: Tree, a: int, b: int) -> None:
    key_a, key_b = t.topics[a].key, t.topics[b].key
    unregister(t, a)
    unregister(t, b)
    register(t, a, key_b)
    register(t, b, key_a)


@kernel
def split(t: Tree, topic: int) -> tuple[int, int]:
    """Split a topic or defer it. Returns the halves, or NONE twice.

    The halves of the holding topic are left without a parent, for `promote`.
    """
    leaf = t.topics[topic].fanout == 0
    if leaf and not can_shed(t, topic):
        _defer(t, topic)
        log(t, SPLIT_DEFERRED, LOCKED, topic, NONE, NONE, 0)
        return NONE, NONE
    n = _weigh(t, topic)
    bisect(t, topic, n, leaf)
    locked_side = unite_locked(t, n)
    reason = settle_cut(t, n, leaf, at_hard_limit(t, topic))
    if reason == TOO_SMALL or reason == NOT_CLEANER:  # noqa: SIM109
        _defer(t, topic)
        log(t, SPLIT_DEFERRED, reason, WHOLE, LEFT, RIGHT, 0)
        return NONE, NONE

    key = t.topics[topic].key
    halves = create(t, LEFT, key, 0), create(t, RIGHT, key, 1)
    for i in range(n):
        side = t.work[SIDE, i]
        link(t, leaf, t.work[UNIT, i], halves[locked_side if side == NONE else side])
    if locked_side != NONE and topic != ROOT:
        _swap_keys(t, topic, halves[locked_side])
    t.topics[topic].status = SETTLED

    if topic == HOLDING:
        add_topic(t, HOLDING, WHOLE, -1)
        t.state.leaves += 2 if t.topics[ROOT].count > 0 else 1
        log(t, PROMOTE, reason, WHOLE, halves[0], halves[1], n)
        return halves

    parent = topic
    if topic != ROOT and not t.rules.nest:
        parent = t.topics[topic].parent
        free(t, topic)
    t.state.leaves += leaf
    kind = ROUTER_SPLIT if not leaf else FORCED_SPLIT if reason == HARD_LIMIT else SPLIT
    log(t, kind, reason, WHOLE, halves[0], halves[1], n)
    for half in halves:
        set_parent(t, half, parent)
        review(t, half, 0)
    review(t, parent, 0)
    return halves


@kernel
def promote(t: Tree, half: int) -> None:
    """Hang a half of the holding topic beside the leaf nearest to it."""
    if t.topics[ROOT].fanout == 0 and t.topics[ROOT].count > 0:
        lowered = create(t, ROOT, t.topics[ROOT].key, 0)
        link_all(t, ROOT, lowered)
        set_parent(t, lowered, ROOT)
        t.topics[ROOT].status = SETTLED
        review(t, lowered, 0)
    descend(t, t.centroids, half, _PROMOTION_BEAM, TO_THE_LEAVES)
    neighbour = t.beam[0, 0] & ROW_BITS
    parent = ROOT if neighbour == ROOT else t.topics[neighbour].parent
    move(t, False, half, parent)
    review(t, half, 0)
    review(t, parent, 0)
