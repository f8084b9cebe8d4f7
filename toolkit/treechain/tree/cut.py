"""Where to cut a topic in two, and whether to accept the cut.

The units stand in `work` with their sides. The scratch topics WHOLE, LEFT (side 0) and RIGHT
(side 1) hold their triplets.
"""

import numpy as np

from treechain.tree.compiling import kernel
from treechain.tree.dots import dots, fetch, four
from treechain.tree.events import (
    AS_FOUND,
    CUT_MOVED,
    HARD_LIMIT,
    NOT_CLEANER,
    TOO_SMALL,
)
from treechain.tree.layout import (
    HOLDING,
    LEFT,
    MILLION,
    NONE,
    NORM,
    PILE,
    PINNED,
    RIGHT,
    SCORE,
    SIDE,
    TARGET,
    UNIT,
    WHOLE,
    Array,
    Tree,
)
from treechain.tree.triplets import (
    PILE_LIMIT,
    add_topic,
    clear,
    copy_triplet,
    pile,
    weighted_radius,
)
from treechain.tree.units import (
    pick,
    score_distance,
    score_preference,
    set_locked_aside,
)

AHEAD = 12  # vectors on their way from memory while the earlier ones are compared


@kernel
def farthest_pair(t: Tree, topic: int, n: int, leaf: bool) -> tuple[int, int]:
    """The two units farthest apart. Among equal pairs, the tie-break picks each end in turn."""
    it, rows = t.topics[topic], t.vectors if leaf else t.centroids
    units, norms, reach = t.work[UNIT], t.work[NORM], t.work[SCORE]
    fresh = n - it.compared  # these come first, so that the others stream past them once
    for start in range(0, n, 4):
        stop = min(start + 4, n)
        dots(t.work, rows, four(units, start, n), rows, units, min(stop, fresh))
        for i in range(start, stop):
            fetch(rows, units[min(i + AHEAD, n - 1)])
            products, norm = t.work[i - start], norms[i]
            farthest = np.int32(it.diameter if i >= fresh and units[i] == it.far_end else 0)
            for j in range(min(i, fresh)):
                distance = np.int32(norm + norms[j] - 2 * products[j])
                reach[j] = max(reach[j], distance)
                farthest = max(farthest, distance)
            reach[i] = farthest
    column = pick(t, n, leaf, 0, -1)
    it.far_end, it.diameter = units[column], reach[column]
    score_distance(t, n, leaf, rows, it.far_end)
    it.other_end = units[pick(t, n, leaf, 0, -1)]
    # Centroids move, and locks change which held members take part, so neither is remembered.
    it.compared = n if leaf and topic != HOLDING else 0
    return it.far_end, it.other_end


@kernel
def _hand_over(t: Tree, topic: int, sign: int) -> None:
    """Move a triplet from LEFT to RIGHT or, with a sign of −1, back."""
    add_topic(t, RIGHT, topic, sign)
    add_topic(t, LEFT, topic, -sign)


@kernel
def _update_halves(t: Tree) -> None:
    _hand_over(t, PILE, 1)
    clear(t, PILE)
    t.topics[PILE].changes = 0


@kernel
def _put(t: Tree, leaf: bool, column: int, side: int) -> None:
    """Move a unit to the other side. The halves' triplets lag until `_update_halves`."""
    if leaf:
        pile(t, t.work[UNIT, column], t.work[NORM, column], 2 * side - 1)
    else:
        _hand_over(t, t.work[UNIT, column], 2 * side - 1)
    if t.topics[PILE].changes == PILE_LIMIT:  # only locks make a leaf so large
        _update_halves(t)
    t.work[SIDE, column] = side


@kernel
def _take_sides(t: Tree, n: int, leaf: bool, wishes: Array) -> bool:
    """Put the units with a positive wish on side 1 and the rest on side 0. Did any move?"""
    sides, moved = t.work[SIDE], False
    for i in range(n):
        if (wishes[i] > 0) != sides[i]:
            _put(t, leaf, i, 1 - sides[i])
            moved = True
    if moved:
        _update_halves(t)
    return moved


@kernel
def bisect(t: Tree, topic: int, n: int, leaf: bool) -> None:
    """Farthest pair, then Lloyd's iterations; or the user's own rule, whose mask is in TARGET.

    Each unit is left scored by how much nearer it is to side 1.
    """
    clear(t, RIGHT)
    copy_triplet(t, LEFT, WHOLE)
    if leaf and t.rules.own_split_rule:
        _take_sides(t, n, leaf, t.work[TARGET])
        score_preference(t, n, leaf, t.centroids, LEFT, RIGHT)
        return
    first, second = farthest_pair(t, topic, n, leaf)
    score_preference(t, n, leaf, t.vectors if leaf else t.centroids, first, second)
    for iteration in range(t.rules.lloyd_iterations + 1):
        if not _take_sides(t, n, leaf, t.work[SCORE]) or iteration == t.rules.lloyd_iterations:
            return
        score_preference(t, n, leaf, t.centroids, LEFT, RIGHT)


@kernel
def unite_locked(t: Tree, n: int) -> int:
    """Bring the locked members to the side that has most of them. Returns that side, or NONE."""
    locked = on_right = 0
    for i in range(n):
        locked += t.work[PINNED, i]
        on_right += t.work[PINNED, i] & t.work[SIDE, i]
    if locked == 0:
        return NONE
    side = 1 if 2 * on_right > locked else 0
    for i in range(n):
        if t.work[PINNED, i] and t.work[SIDE, i] != side:
            _put(t, True, i, side)
    _update_halves(t)
    return side


@kernel
def move_cut(t: Tree, n: int, leaf: bool, least: int) -> bool:
    """Bring the smaller side up to `least` units with the unlocked ones nearest the cut."""
    on_right = 0
    for i in range(n):
        on_right += t.work[SIDE, i]
    small = 1 if 2 * on_right < n else 0
    wanted = least - min(on_right, n - on_right)
    if wanted <= 0:
        return False
    set_locked_aside(t, n)
    for _ in range(wanted):
        column = pick(t, n, leaf, 1 - small, 1 - 2 * small)
        if column != NONE:
            _put(t, leaf, column, small)
    _update_halves(t)
    return True


@kernel
def _objection(t: Tree) -> int:
    """The acceptance rule: both halves are large enough, and cleaner than the whole."""
    if min(t.topics[LEFT].count, t.topics[RIGHT].count) < t.rules.min_leaf_items:
        return TOO_SMALL
    whole, share = weighted_radius(t, WHOLE), t.rules.min_split_gain
    required = whole // MILLION * share + whole % MILLION * share // MILLION
    gain = whole - weighted_radius(t, LEFT) - weighted_radius(t, RIGHT)
    return AS_FOUND if gain > required else NOT_CLEANER


@kernel
def settle_cut(t: Tree, n: int, leaf: bool, forced: bool) -> int:
    """Accept the cut, move it, or reject it as TOO_SMALL or NOT_CLEANER. Returns the reason."""
    if leaf and not t.rules.balanced:
        objection = _objection(t)
        if objection == AS_FOUND or not forced:
            return objection
        move_cut(t, n, leaf, n // 2)
        return HARD_LIMIT
    least = t.rules.min_leaf_items if leaf else max(2, n // 4)
    return CUT_MOVED if move_cut(t, n, leaf, least) else AS_FOUND
