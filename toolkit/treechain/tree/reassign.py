"""Moving stranded units to a neighbour that suits them better: after splits, and in repair."""

import numpy as np

from treechain.tree.compiling import kernel
from treechain.tree.dots import dot, dots, four
from treechain.tree.events import AS_FOUND, REASSIGN, log
from treechain.tree.jobs import at_hard_limit, review
from treechain.tree.layout import (
    DISTANCE,
    FOUND,
    GROUP,
    NONE,
    NORM,
    PINNED,
    SCORE,
    SIDE,
    TARGET,
    UNIT,
    Tree,
)
from treechain.tree.routing import TO_THE_LEAVES, descend
from treechain.tree.units import gather, move, pick, size


@kernel
def neighbourhood(t: Tree, topic: int, width: int) -> int:
    """Put up to `width` topics of the same kind, from around this one, in work[GROUP]."""
    levels = TO_THE_LEAVES
    if t.topics[topic].fanout > 0:
        levels, above = 0, t.topics[topic].parent
        while above != NONE:
            levels, above = levels + 1, t.topics[above].parent
    n = descend(t, t.centroids, topic, width, levels)
    for i in range(n):
        t.work[GROUP, i] = t.work[FOUND, i]
    return n


@kernel
def _gain(t: Tree, leaf: bool, column: int, source: int) -> int:
    """How much moving a unit to its target lowers the summed squares, for each member it holds.

    This is Hartigan's rule. A unit of weight w at squared distance d from a topic of n members
    saves d·n / (n − w) by leaving, and costs d·n / (n + w) to join.
    """
    unit, target = t.work[UNIT, column], t.work[TARGET, column]
    weight = 1 if leaf else t.topics[unit].count
    gain = 0
    for topic, sign in ((source, 1), (np.int64(target), -1)):
        it, product = (
            t.topics[topic],
            dot(t.work, t.vectors if leaf else t.centroids, unit, t.centroids, topic),
        )
        distance = t.work[NORM, column] + it.norm - 2 * product
        gain += sign * (distance * it.count // (it.count - sign * weight))
    return gain


@kernel
def _choose_targets(t: Tree, topic: int, leaf: bool, n: int, width: int) -> None:
    """Give each unit the nearest other topic of the group, and put on side 1 those that gain."""
    group, norms = t.work[GROUP], t.work[DISTANCE]
    for j in range(width):
        norms[j] = 2**31 - 1 if group[j] == topic else t.topics[group[j]].norm
    for start in range(0, n, 4):
        dots(
            t.work,
            t.vectors if leaf else t.centroids,
            four(t.work[UNIT], start, n),
            t.centroids,
            group,
            width,
        )
        for i in range(start, min(start + 4, n)):
            products, least = t.work[i - start], 2**62
            for j in range(width):  # the column rides in the low bits, so the first wins a tie
                least = min(least, (np.int64(norms[j] - 2 * products[j]) << 16) + j)
            t.work[TARGET, i] = group[least & 0xFFFF]
    for i in range(n):
        if t.work[TARGET, i] != topic and not t.work[PINNED, i]:
            t.work[SCORE, i] = min(_gain(t, leaf, i, topic), 2**30)
            t.work[SIDE, i] = t.work[SCORE, i] > 0


@kernel
def reassign(t: Tree, topic: int, width: int) -> None:
    """Move a topic's unlocked units into the group, greatest gain first, while it can spare them."""
    leaf = t.topics[topic].fanout == 0
    minimum = t.rules.min_leaf_items if leaf else t.rules.min_children
    # A leaf may be filled past its budget, since it then splits.
    capacity = t.rules.hard_limit - 1 if leaf else t.rules.max_children
    if size(t, topic) <= minimum or at_hard_limit(t, topic):
        return
    n, moved = gather(t, topic), 0
    t.state.spent += n * width * t.vectors.shape[1]
    _choose_targets(t, topic, leaf, n, width)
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
    if moved:
        t.state.moved += moved
        review(t, topic, moved)


@kernel
def reassign_around(t: Tree, half: int) -> None:
    """After a split, let the leaves around one half trade members."""
    before = t.state.moved
    width = neighbourhood(t, half, t.rules.reassign_neighbours + 2)
    for i in range(width):
        reassign(t, t.work[GROUP, i], width)
    log(t, REASSIGN, AS_FOUND, half, NONE, NONE, t.state.moved - before)
