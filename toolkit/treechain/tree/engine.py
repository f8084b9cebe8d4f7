"""The one loop that changes a tree: write an item, run the jobs that are due, and so on.

It returns to Python whenever it needs something, and picks up where it stopped.
"""

from treechain.tree import events
from treechain.tree.compiling import entry_point, inlined, kernel
from treechain.tree.events import AS_FOUND, log
from treechain.tree.jobs import at_hard_limit, can_shed, dequeue, load, review, underfull
from treechain.tree.keys import find
from treechain.tree.layout import (
    HOLDING,
    HOLDING_KEY,
    JOB_ROOM,
    NONE,
    QUEUE,
    ROOT,
    Array,
    Tree,
)
from treechain.tree.lookahead import fetch_homes, fetch_members, fetch_vectors
from treechain.tree.reassign import reassign
from treechain.tree.rebalance import rebalance
from treechain.tree.reference import by_reference
from treechain.tree.routing import place
from treechain.tree.split import promote, split
from treechain.tree.underflow import collapse_root, refill, shrink, vacate
from treechain.tree.units import gather, move

# What to do with each item. The first six take members; the last two take topic keys.
INSERT, EMBED, REMOVE, TRANSFER, LOCK, UNLOCK, REVIEW, REASSIGN = range(8)
DONE, PAUSED, NEEDS_ROOM, NEEDS_CUT = range(4)

_SLICE = 2**30  # coordinates to multiply between pauses: some tens of milliseconds


@kernel
def _topic_of(t: Tree, key: int) -> int:
    return find(t, key) if key >= 0 else HOLDING if key == HOLDING_KEY else ROOT


@kernel
def _trade(t: Tree, halves: tuple[int, int]) -> None:
    if t.rules.reassign_neighbours > 0:
        for half in halves:
            reassign(t, half, t.rules.reassign_neighbours + 2, True)


@inlined
def _grow(t: Tree, topic: int) -> None:
    """Split a leaf, and then each router that overflows above its halves."""
    halves = split(t, topic)
    if halves[0] == NONE:
        return
    for half in halves:
        if topic == HOLDING:
            promote(t, half)
        router = t.topics[half].parent
        while t.topics[router].fanout > t.rules.max_children:
            routers = split(t, router)
            _trade(t, routers)
            router = t.topics[routers[0]].parent
    _trade(t, halves)


@inlined
def _run_job(t: Tree, topic: int) -> int:
    """Give a queued topic what it needs now. Returns a router that lost a child, or NONE."""
    dequeue(t, topic)
    parent: int = t.topics[topic].parent
    t.state.spent += t.topics[topic].count * 64
    if t.topics[topic].fanout > 0:
        if t.rules.rebalance:
            rebalance(t, topic)
    elif load(t, topic) > t.rules.max_leaf_items:
        _grow(t, topic)
    elif underfull(t, topic) and refill(t, topic):
        return parent
    return NONE


@inlined
def _write(t: Tree, action: int, member: int, key: int) -> int:
    """Apply an action to a member. Returns a router that lost a child, or NONE."""
    it = t.members[member]
    t.state.step += 1
    t.state.now_ms += t.state.tick
    t.state.spent += 64 * t.vectors.shape[1]
    if action == LOCK or action == UNLOCK:  # noqa: SIM109
        change = int(action == LOCK) - int(it.locked)
        it.locked = action == LOCK
        if change and it.embedded:
            t.topics[it.topic].locked += change
            review(t, it.topic, 1)
        return NONE

    source, target = it.topic, NONE
    if action == INSERT:  # it.topic is NONE, or HOLDING for a member that must wait there
        it.arrival, it.locked = t.state.step, False
        source, target = NONE, place(t, member) if it.topic == NONE else HOLDING
    elif action == EMBED:
        it.embedded = True
        source, target = NONE, HOLDING
    elif action == TRANSFER:  # a target that has gone was absorbed by the root
        target = max(_topic_of(t, key), ROOT)
    if not it.embedded or source == target:
        it.topic = target
        return NONE
    it.topic = source
    move(t, True, member, target)
    if target != NONE:
        review(t, target, 1)
    if source == NONE:
        return NONE
    if action == TRANSFER:
        log(t, events.TRANSFER, AS_FOUND, target, NONE, source, 1)
    return vacate(t, source)


@inlined
def _look_ahead(t: Tree, action: int, members: Array, at: int) -> None:
    fetch_members(t, members, at)
    if action <= TRANSFER:
        fetch_vectors(t, members, at)
    if action == REMOVE:
        fetch_homes(t, members, at)


@inlined
def _visit(t: Tree, action: int, key: int, argument: int) -> None:
    topic = _topic_of(t, key)
    if topic == NONE:
        return
    if action == REVIEW:
        review(t, topic, argument)
    else:
        reassign(t, topic, argument, False)


@entry_point
def run(tree: Tree, action: int, items: Array, argument: int) -> int:
    """Work through items[state.cursor:], and return DONE or what is needed to go on.

    `argument` is the target's key for TRANSFER, the changes to count for REVIEW, and the number of
    neighbours for REASSIGN.
    """
    t = by_reference(tree)
    state = t.state
    state.spent = 0
    while True:
        if state.topics_used + JOB_ROOM > len(t.topics) or state.events_held + JOB_ROOM > len(
            t.events
        ):
            return NEEDS_ROOM
        job, more = t.topics[QUEUE].next_job, state.cursor < len(items)
        # A transfer moves all its members first, since a job could split its target.
        gathering = action == TRANSFER and more
        due = t.rules.auto_maintain or action >= REVIEW or at_hard_limit(t, job)
        if job != QUEUE and due and not gathering:
            if state.spent > _SLICE and action >= REVIEW:
                return PAUSED
            splitting = load(t, job) > t.rules.max_leaf_items and can_shed(t, job)
            if splitting and t.rules.own_split_rule and not state.cut_ready:
                gather(t, job, 0)
                return NEEDS_CUT
            state.cut_ready = False
            lost = _run_job(t, job)
        elif not more:
            return DONE
        elif state.spent > _SLICE and not gathering:
            return PAUSED
        else:
            lost = NONE
            if action >= REVIEW:
                _visit(t, action, items[state.cursor], argument)
            else:
                _look_ahead(t, action, items, state.cursor)
                lost = _write(t, action, items[state.cursor], argument)
            state.cursor += 1
        if lost != NONE:
            shrink(t, lost)
        if t.topics[ROOT].fanout == 1:
            collapse_root(t)
