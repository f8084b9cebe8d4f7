"""Descent from the root."""

from treechain.tree.compiling import entry_point, kernel
from treechain.tree.dots import dots
from treechain.tree.layout import (
    DISTANCE,
    FOUND,
    HOLDING,
    MILLION,
    OPENED,
    ROOT,
    Array,
    Tree,
)

TO_THE_LEAVES = 2**31


@kernel
def descend(t: Tree, rows: Array, row: int, beam: int, levels: int) -> int:
    """Go down so many levels, keeping the `beam` topics nearest rows[row]. A beam of 1 is greedy.

    Returns how many were found. They stand in work[FOUND], nearest first and ties by key, and
    work[DISTANCE] has their squared distances less the row's own squared length.
    """
    found, distances, opened = t.work[FOUND], t.work[DISTANCE], t.work[OPENED]
    found[0], distances[0], n = ROOT, 0, 1
    for _ in range(levels):
        routers = leaves = 0
        for i in range(n):
            if t.topics[found[i]].fanout > 0:
                opened[routers] = found[i]
                routers += 1
            else:
                found[leaves], distances[leaves] = found[i], distances[i]
                leaves += 1
        if routers == 0:
            break
        n = leaves
        for i in range(routers):
            children, fanout = t.children[opened[i]], t.topics[opened[i]].fanout
            dots(t.work, rows, (row,), t.centroids, children, fanout)
            t.state.spent += fanout * rows.shape[1]
            for j in range(fanout):
                child = t.topics[children[j]]
                distance, at = child.norm - 2 * t.work[0, j], n
                while at > 0 and (
                    distance < distances[at - 1]
                    or (distance == distances[at - 1] and child.key < t.topics[found[at - 1]].key)
                ):
                    found[at], distances[at] = found[at - 1], distances[at - 1]
                    at -= 1
                found[at], distances[at] = children[j], distance
                n = min(n + 1, beam)
    return n


@kernel
def place(t: Tree, member: int) -> int:
    """The leaf for a new member, or the holding topic if two leaves suit it about equally."""
    beam = t.rules.insert_beam
    if t.rules.ambiguity > 0 and descend(t, t.vectors, member, max(beam, 2), TO_THE_LEAVES) > 1:
        best = t.work[DISTANCE, 0] + t.members[member].norm
        if (t.work[DISTANCE, 1] - t.work[DISTANCE, 0]) * MILLION <= best * t.rules.ambiguity:
            return HOLDING
    descend(t, t.vectors, member, beam, TO_THE_LEAVES)
    leaf: int = t.work[FOUND, 0]
    return leaf


@entry_point
def route(t: Tree, rows: Array, leaves: Array) -> None:
    """Fill `leaves` with where greedy descent takes each row."""
    for row in range(len(leaves)):
        descend(t, rows, row, 1, TO_THE_LEAVES)
        leaves[row] = t.work[FOUND, 0]
