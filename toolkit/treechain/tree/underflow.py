"""Borrow and merge, for leaves and routers alike, and the shrinking that follows."""

from treechain.tree.compiling import inlined, kernel
from treechain.tree.events import (
    AS_FOUND,
    BORROW,
    COLLAPSE,
    DROP,
    LOCKED,
    MERGE,
    NO_SIBLING,
    ROUTER_BORROW,
    ROUTER_MERGE,
    STAY,
    WOULD_OVERFLOW,
    log,
)
from treechain.tree.jobs import dequeue, review
from treechain.tree.layout import NONE, ROOT, SIDE, UNDERFILLED, UNIT, Tree
from treechain.tree.structure import free, set_parent
from treechain.tree.triplets import add_topic, separation
from treechain.tree.units import (
    ALL,
    gather,
    link_all,
    move,
    pick,
    score_distance,
    set_locked_aside,
    size,
)


@kernel
def _nearest_siblings(t: Tree, topic: int, leaf: bool) -> tuple[int, int]:
    """The nearest sibling of the same kind, and the nearest larger one. Either may be NONE."""
    parent = t.topics[topic].parent
    nearest = larger = NONE
    to_nearest = to_larger = (2**31, 0)
    for sibling in t.children[parent, : t.topics[parent].fanout]:
        if sibling != topic and (t.topics[sibling].fanout == 0) == leaf:
            rank = separation(t, topic, sibling), t.topics[sibling].key
            if rank < to_nearest:
                nearest, to_nearest = sibling, rank
            if rank < to_larger and size(t, sibling) > size(t, topic):
                larger, to_larger = sibling, rank
    return nearest, larger


@inlined
def borrow(t: Tree, topic: int, leaf: bool, donor: int, minimum: int) -> None:
    """Take the donor's nearest unlocked units, as many as are needed and it can spare."""
    spare = size(t, donor) - max(minimum, t.topics[donor].locked)
    wanted = min(minimum - size(t, topic), spare)
    if wanted <= 0:
        return
    n = gather(t, donor, ALL)
    set_locked_aside(t, n)
    score_distance(t, n, leaf, t.centroids, topic)
    for _ in range(wanted):
        column = pick(t, n, leaf, 0, 1)
        t.work[SIDE, column] = 1
        move(t, leaf, t.work[UNIT, column], topic)
    log(t, BORROW if leaf else ROUTER_BORROW, AS_FOUND, topic, NONE, donor, wanted)
    review(t, donor, wanted)
    review(t, topic, wanted)


@inlined
def merge(t: Tree, topic: int, leaf: bool, sibling: int) -> int:
    """Consume the sibling, or join it if it holds locks. Returns AS_FOUND, or why not."""
    if sibling == NONE:
        return NO_SIBLING
    budget = t.rules.max_leaf_items if leaf else t.rules.max_children
    if size(t, topic) + size(t, sibling) > budget:
        return WOULD_OVERFLOW
    survivor, consumed = (sibling, topic) if t.topics[sibling].locked else (topic, sibling)
    if t.topics[consumed].locked:
        return LOCKED
    moved = size(t, consumed)
    link_all(t, consumed, survivor)
    add_topic(t, survivor, consumed, 1)
    t.state.leaves -= leaf
    log(t, MERGE if leaf else ROUTER_MERGE, AS_FOUND, survivor, NONE, consumed, moved)
    free(t, consumed)
    review(t, survivor, moved)
    return AS_FOUND


@kernel
def refill(t: Tree, topic: int) -> bool:
    """Borrow; if still short, merge; else stay underfilled. Did the parent lose a child?"""
    leaf = t.topics[topic].fanout == 0
    minimum = t.rules.min_leaf_items if leaf else t.rules.min_children
    nearest, donor = _nearest_siblings(t, topic, leaf)
    if donor != NONE:
        borrow(t, topic, leaf, donor, minimum)
    if size(t, topic) >= minimum:
        return False
    obstacle = merge(t, topic, leaf, nearest)
    if obstacle != AS_FOUND:
        t.topics[topic].status = UNDERFILLED
        dequeue(t, topic)
        log(t, STAY, obstacle, topic, NONE, nearest, 0)
    return obstacle == AS_FOUND


@kernel
def collapse_root(t: Tree) -> None:
    """A root with one child absorbs it, unless that would move locked members."""
    child = t.children[ROOT, 0]
    if t.topics[child].locked == 0:
        log(t, COLLAPSE, AS_FOUND, ROOT, NONE, child, size(t, child))
        set_parent(t, child, NONE)
        link_all(t, child, ROOT)
        free(t, child)
        review(t, ROOT, 0)


@kernel
def shrink(t: Tree, router: int) -> None:
    """Mend a router that has lost a child, and the routers above it in turn."""
    review(t, router, 0)
    while router != ROOT and t.topics[router].fanout < t.rules.min_children:
        parent = t.topics[router].parent
        if t.rules.nest:
            child = t.children[router, 0]
            log(t, COLLAPSE, AS_FOUND, child, NONE, router, 1)
            free(t, router)
            set_parent(t, child, parent)
        elif not refill(t, router):
            return
        router = parent
        review(t, router, 0)


@kernel
def vacate(t: Tree, leaf: int) -> int:
    """After a member has left, drop the leaf if it is empty. Returns its router then, or NONE."""
    parent: int = t.topics[leaf].parent
    if t.topics[leaf].count > 0 or parent == NONE:
        review(t, leaf, 1)
        return NONE
    t.state.leaves = max(1, t.state.leaves - 1)
    log(t, DROP, AS_FOUND, leaf, NONE, NONE, 0)
    free(t, leaf)
    return parent
