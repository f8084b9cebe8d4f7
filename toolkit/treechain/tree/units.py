"""A topic's units: the members of a leaf, or the children of a router.

Every rule is written once over units. `gather` lays them out as columns of `work`, and the flag
`leaf` says which kind they are.
"""

from treechain.tree.compiling import kernel
from treechain.tree.dots import dot, dots, fetch
from treechain.tree.layout import (
    HOLDING,
    NONE,
    NORM,
    PINNED,
    SCORE,
    SIDE,
    UNIT,
    Array,
    Tree,
)
from treechain.tree.lists import last_place, read_list, set_leaf
from treechain.tree.lookahead import fetch_run
from treechain.tree.simd import prefetch
from treechain.tree.structure import set_parent
from treechain.tree.triplets import add_member, add_topic

ALL = 2**31


@kernel
def size(t: Tree, topic: int) -> int:
    units: int = t.topics[topic].fanout or t.topics[topic].count
    return units


@kernel
def gather(t: Tree, topic: int, ahead: int) -> int:
    """Lay out a topic's units, all on side 0, and count them. Held and locked ones stay out.

    The first `ahead` vectors start loading.
    """
    work, n = t.work, 0
    for n in range(1, t.topics[topic].fanout + 1):
        child = t.children[topic, n - 1]
        work[UNIT, n - 1], work[NORM, n - 1] = child, t.topics[child].norm
        work[PINNED, n - 1] = work[SIDE, n - 1] = 0
    members = work[UNIT, : read_list(t, topic, work[UNIT])]
    fetch_run(t, members, ahead)
    for member in members:
        it = t.members[member]
        if topic != HOLDING or not it.locked:
            work[UNIT, n], work[NORM, n] = member, it.norm
            work[PINNED, n], work[SIDE, n] = it.locked, 0
            n += 1
    return n


@kernel
def score_distance(t: Tree, n: int, leaf: bool, rows: Array, row: int) -> None:
    """Score each unit by its squared distance to rows[row]."""
    norm = dot(t.work, rows, row, rows, row)
    dots(t.work, rows, (row,), t.vectors if leaf else t.centroids, t.work[UNIT], n)
    products, norms, scores = t.work[0], t.work[NORM], t.work[SCORE]
    for i in range(n):
        scores[i] = norms[i] + norm - 2 * products[i]


@kernel
def score_preference(t: Tree, n: int, leaf: bool, rows: Array, first: int, second: int) -> None:
    """Score each unit by its squared distance to rows[first], less that to rows[second]."""
    norms = dot(t.work, rows, first, rows, first) - dot(t.work, rows, second, rows, second)
    dots(t.work, rows, (first, second), t.vectors if leaf else t.centroids, t.work[UNIT], n)
    to_first, to_second, scores = t.work[0], t.work[1], t.work[SCORE]
    for i in range(n):
        scores[i] = norms - 2 * (to_first[i] - to_second[i])


@kernel
def precedes(t: Tree, leaf: bool, a: int, b: int) -> bool:
    """The tie-break: topics by key; members by canonical vector, then by arrival."""
    if not leaf:
        return bool(t.topics[a].key < t.topics[b].key)
    if t.members[a].norm + t.members[b].norm != 2 * dot(t.work, t.vectors, a, t.vectors, b):
        for i in range(t.state.dim):
            if t.vectors[a, i] != t.vectors[b, i]:
                return bool(t.vectors[a, i] < t.vectors[b, i])
    return bool(t.members[a].arrival < t.members[b].arrival)


@kernel
def pick(t: Tree, n: int, leaf: bool, side: int, sign: int) -> int:
    """The column of the unit on `side` whose score times `sign` is least, or NONE."""
    units, sides, scores = t.work[UNIT], t.work[SIDE], t.work[SCORE]
    least, best = 2**31, NONE
    for i in range(n):
        least = min(least, sign * scores[i] if sides[i] == side else 2**31)
    for i in range(n):
        tied = (sign * scores[i] == least) & (sides[i] == side)
        if tied and (best == NONE or precedes(t, leaf, units[i], units[best])):
            best = i
    return best


@kernel
def set_locked_aside(t: Tree, n: int) -> None:
    """Put locked units on a side of their own, which nothing picks from."""
    for i in range(n):
        if t.work[PINNED, i]:
            t.work[SIDE, i] = NONE


@kernel
def link(t: Tree, leaf: bool, unit: int, topic: int) -> None:
    if leaf:
        set_leaf(t, unit, topic)
    else:
        set_parent(t, unit, topic)


@kernel
def link_all(t: Tree, source: int, target: int) -> None:
    """Hand every unit to a topic whose triplet already counts them."""
    leaf = t.topics[source].fanout == 0
    for i in range(gather(t, source, 0)):
        link(t, leaf, t.work[UNIT, i], target)


@kernel
def _parent(t: Tree, topic: int) -> int:
    return NONE if topic == NONE else t.topics[topic].parent


@kernel
def _carry(t: Tree, leaf: bool, unit: int, source: int, target: int) -> None:
    for topic, sign in ((source, -1), (target, 1)):
        if topic != NONE and leaf:
            add_member(t, topic, unit, sign)
        elif topic != NONE:
            add_topic(t, topic, unit, sign)


@kernel
def move(t: Tree, leaf: bool, unit: int, target: int) -> None:
    """Move a unit, updating the triplets above both ends. Either end may be NONE: outside."""
    source = t.members[unit].topic if leaf else t.topics[unit].parent
    if target != NONE:  # seldom in the cache, so it loads while the topics above are updated
        fetch(t.remainders, target)
        prefetch(t.blocks, (0, last_place(t, target)))
    above_source, above_target = _parent(t, source), _parent(t, target)
    while above_source != above_target:  # above the meeting point the changes cancel
        _carry(t, leaf, unit, above_source, above_target)
        above_source, above_target = _parent(t, above_source), _parent(t, above_target)
    _carry(t, leaf, unit, source, target)
    link(t, leaf, unit, target)
