"""Evening out sibling leaves."""

from treechain.tree.compiling import inlined, kernel
from treechain.tree.events import (
    AS_FOUND,
    COOLDOWN,
    NOTHING_TO_MOVE,
    REBALANCE,
    REBALANCE_SKIPPED,
    log,
)
from treechain.tree.jobs import review
from treechain.tree.layout import NONE, SCORE, SIDE, UNIT, Tree
from treechain.tree.triplets import mean_square
from treechain.tree.units import ALL, gather, move, pick, score_preference, set_locked_aside


@kernel
def _extreme_leaf(t: Tree, router: int, sign: int) -> int:
    """The smallest leaf under a router or, with a sign of −1, the largest. Ties go by key."""
    best, least = NONE, (2**31, 0)
    for child in t.children[router, : t.topics[router].fanout]:
        rank = sign * t.topics[child].count, t.topics[child].key
        if t.topics[child].fanout == 0 and rank < least:
            best, least = child, rank
    return best


@kernel
def _uneven(t: Tree, large: int, small: int) -> bool:
    return bool(t.topics[large].count > 2 * t.topics[small].count)


@inlined
def _move_borderline(t: Tree, large: int, small: int) -> int:
    """Move members that are nearer the small leaf, keenest first, while neither radius grows."""
    large_limit, small_limit = mean_square(t, large), mean_square(t, small)
    n, moved = gather(t, large, ALL), 0
    set_locked_aside(t, n)
    score_preference(t, n, True, t.centroids, small, large)
    while (
        _uneven(t, large, small)
        and t.topics[large].count > t.rules.min_leaf_items
        and t.topics[small].count < t.rules.max_leaf_items
    ):
        column = pick(t, n, True, 0, 1)
        if column == NONE or t.work[SCORE, column] >= 0:
            break
        t.work[SIDE, column] = 1
        move(t, True, t.work[UNIT, column], small)
        if mean_square(t, large) > large_limit or mean_square(t, small) > small_limit:
            move(t, True, t.work[UNIT, column], large)
        else:
            moved += 1
    return moved


@kernel
def rebalance(t: Tree, router: int) -> None:
    """Even out the largest and smallest leaf, if they are uneven and the cooldown is over."""
    small, large = _extreme_leaf(t, router, 1), _extreme_leaf(t, router, -1)
    if small == NONE or not _uneven(t, large, small):
        return
    moved, reason = 0, COOLDOWN
    if t.state.now_ms >= t.topics[router].cooldown_until:
        t.topics[router].cooldown_until = t.state.now_ms + t.rules.rebalance_cooldown_ms
        moved = _move_borderline(t, large, small)
        reason = AS_FOUND if moved else NOTHING_TO_MOVE
    log(t, REBALANCE if moved else REBALANCE_SKIPPED, reason, router, small, large, moved)
    if moved:
        review(t, large, moved)
        review(t, small, moved)
