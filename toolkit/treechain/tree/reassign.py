"""Moving stranded units to a neighbour that suits them better: after splits, and in repair."""

import numpy as np

from treechain.tree.compiling import kernel
from treechain.tree.dots import dot, dots, four
from treechain.tree.events import AS_FOUND, REASSIGN, log
from treechain.tree.heap import ROW_BITS
from treechain.tree.jobs import at_hard_limit, review
from treechain.tree.layout import (
    GROUP,
    GROUP_NORM,
    NONE,
    NORM,
    PINNED,
    SCORE,
    SIDE,
    TARGET,
    UNIT,
    Array,
    Tree,
)
from treechain.tree.routing import TO_THE_LEAVES, descend
from treechain.tree.units import ALL, gather, move, pick, size


@kernel
def _neighbourhood(t: Tree, topic: int, width: int) -> int:
    """Put up to `width` topics of the same kind, from around this one, in work[GROUP]."""
    levels = TO_THE_LEAVES
    if t.topics[topic].fanout > 0:
        levels, above = 0, t.topics[topic].parent
        while above != NONE:
            levels, above = levels + 1, t.topics[above].parent
    n = descend(t, t.centroids, topic, width, levels)
    for i in range(n):
        t.work[GROUP, i] = t.beam[0, i] & ROW_BITS
    return n


@kernel
def _gain(t: Tree, leaf: bool, column: int, source: int) -> int:
    """How much moving a unit to its target lowers the summed squares, for each member it holds.

    This is Hartigan's rule. A unit of weight w at squared distance d from a topic of n members
    saves d·n / (n − w) by leaving, and costs d·n / (n + w) to join.
    """
    rows, unit = t.vectors if leaf else t.centroids, t.work[UNIT, column]
    weight = 1 if leaf else t.topics[unit].count
    gain = 0
    for sign in (1, -1):
        topic = source if sign > 0 else t.work[TARGET, column]
        it, product = t.topics[topic], dot(t.work, rows, unit, t.centroids, topic)
        distance = t.work[NORM, column] + it.norm - 2 * product
        gain += sign * (distance * it.count // (it.count - sign * weight))
    return gain


@kernel
def _nearest_column(norms: Array, products: Array, n: int) -> int:
    least = 2**62
    for j in range(n):  # the column rides in the low bits, so the first wins a tie
        least = min(least, ((norms[j] - 2 * np.int64(products[j])) << 16) + j)
    return least & 0xFFFF


@kernel
def _choose_targets(t: Tree, topic: int, leaf: bool, width: int) -> int:
    """Gather the units, each with the nearest other topic of the group and its gain from going.

    Those that gain, and are not locked, are put on side 1.
    """
    n, group, norms = gather(t, topic, ALL), t.work[GROUP], t.work[GROUP_NORM]
    rows = t.vectors if leaf else t.centroids
    t.state.spent += n * width * rows.shape[1]
    for j in range(width):
        norms[j] = 2**31 - 1 if group[j] == topic else t.topics[group[j]].norm
    for start in range(0, n, 4):
        dots(t.work, rows, four(t.work[UNIT], start, n), t.centroids, group, width)
        for i in range(start, min(start + 4, n)):
            t.work[TARGET, i] = group[_nearest_column(norms, t.work[i - start], width)]
    for i in range(n):
        t.work[SCORE, i] = min(_gain(t, leaf, i, topic), 2**30)
        t.work[SIDE, i] = t.work[SCORE, i] > 0 and not t.work[PINNED, i]
    return n


@kernel
def _send_away(t: Tree, topic: int, width: int) -> int:
    """Move a topic's units into the group, greatest gain first, while it can spare them."""
    leaf = t.topics[topic].fanout == 0
    minimum = t.rules.min_leaf_items if leaf else t.rules.min_children
    # A leaf may be filled past its budget, since it then splits.
    capacity = t.rules.hard_limit - 1 if leaf else t.rules.max_children
    if width < 2 or size(t, topic) <= minimum or at_hard_limit(t, topic):
        return 0
    n, moved = _choose_targets(t, topic, leaf, width), 0
    while size(t, topic) > minimum:
        column = pick(t, n, leaf, 1, -1)
        if column == NONE:
            break
        t.work[SIDE, column] = 0
        target = t.work[TARGET, column]
        if size(t, target) < capacity and _gain(t, leaf, column, topic) > 0:
            move(t, leaf, t.work[UNIT, column], target)
            review(t, target, 1)
            moved += 1
    if moved > 0:
        review(t, topic, moved)
    return moved


@kernel
def reassign(t: Tree, topic: int, width: int, mutual: bool) -> None:
    """Let a topic send units to the `width` topics around it or, if mutual, let them all trade."""
    # Nested routers form no levels within which to trade.
    if t.topics[topic].parent == NONE or (t.rules.nest and t.topics[topic].fanout > 0):
        return
    width, moved = _neighbourhood(t, topic, width), 0
    for i in range(width if mutual else 1):
        moved += _send_away(t, t.work[GROUP, i] if mutual else topic, width)
    if moved > 0:
        t.state.moved += moved
        log(t, REASSIGN, AS_FOUND, topic, NONE, NONE, moved)
