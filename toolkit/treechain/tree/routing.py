"""Descent from the root."""

from treechain.tree.compiling import entry_point, kernel
from treechain.tree.dots import dots
from treechain.tree.heap import EMPTY, ROW_BITS, offer, sort
from treechain.tree.layout import HOLDING, MILLION, ROOT, Array, Tree
from treechain.tree.reference import by_reference
from treechain.tree.simd import prefetch

TO_THE_LEAVES = 2**31


@kernel
def descend(t: Tree, rows: Array, row: int, width: int, levels: int) -> int:
    """Go down so many levels, keeping the `width` topics nearest rows[row]. Width 1 is greedy.

    Returns how many were found. They stand in beam[0], nearest first and ties by key, as heap
    entries whose squared distances leave out the row's own squared length.
    """
    found, above, keys = t.beam[0, :width], t.beam[1], t.topics["key"]
    found[0], n = ROOT, 1
    for _ in range(levels):
        routers = 0
        for i in range(n):
            above[i] = found[i]
            routers += t.topics[found[i] & ROW_BITS].fanout > 0
        if routers == 0:
            break
        for i in range(width):
            found[i] = EMPTY
        offered = 0
        for i in range(n):
            topic = above[i] & ROW_BITS
            children, fanout = t.children[topic], t.topics[topic].fanout
            if fanout == 0:
                offer(found, above[i] >> 32, topic, keys)
            for child in children[:fanout]:
                prefetch(t.topics, (child,))
                prefetch(t.centroids, (child, 0))
                prefetch(t.children, (child, 0))
            dots(t.work, rows, (row,), t.centroids, children, fanout)
            distances, least = t.work[0], 2**31
            for j in range(fanout):
                distances[j] = t.topics[children[j]].norm - 2 * distances[j]
                least = min(least, distances[j])
            for j in range(fanout):
                if width > 1 or distances[j] == least:  # spares greedy descent most branching
                    offer(found, distances[j], children[j], keys)
            offered += max(fanout, 1)
        sort(found, keys)
        n = min(offered, width)
        t.state.spent += offered * rows.shape[1]
    return n


@kernel
def place(t: Tree, member: int) -> int:
    """The leaf for a new member, or the holding topic if two leaves suit it about equally."""
    width, found = t.rules.insert_beam, t.beam[0]
    if t.rules.ambiguity > 0 and descend(t, t.vectors, member, max(width, 2), TO_THE_LEAVES) > 1:
        best, lead = (found[0] >> 32) + t.members[member].norm, (found[1] >> 32) - (found[0] >> 32)
        if lead * MILLION <= best * t.rules.ambiguity:
            return HOLDING
    descend(t, t.vectors, member, width, TO_THE_LEAVES)
    leaf: int = found[0] & ROW_BITS
    return leaf


@entry_point
def route(tree: Tree, rows: Array, leaves: Array) -> None:
    """Fill `leaves` with where greedy descent takes each row."""
    t = by_reference(tree)
    for row in range(len(leaves)):
        descend(t, rows, row, 1, TO_THE_LEAVES)
        leaves[row] = t.beam[0, 0] & ROW_BITS
