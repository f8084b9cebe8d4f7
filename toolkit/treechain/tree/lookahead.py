"""Loading from memory what will be needed next. No result depends on this.

Each piece is asked for some members after the piece that holds its address. In a large tree, even a
prefetch stalls until its page has been found, so the pages of many members are sought at once.
"""

from treechain.tree.compiling import inlined, kernel
from treechain.tree.dots import fetch
from treechain.tree.layout import NONE, Array, Tree
from treechain.tree.lists import last_place, member_at
from treechain.tree.simd import prefetch

_STRIDE = 16


@kernel
def fetch_run(t: Tree, members: Array, vectors: int) -> None:
    """The records of members that are about to be read, and the vectors of the first so many."""
    for member in members:
        prefetch(t.members, (member,))
        prefetch(t.vectors, (member, 0))
    for member in members[:vectors]:
        fetch(t.vectors, member)


@inlined
def _ahead(members: Array, at: int, lead: int) -> Array:
    """Once in each stride, the stride of members that starts `lead` after this one."""
    return members[at + lead : at + lead + (_STRIDE if at % _STRIDE == 0 else 0)]


@kernel
def fetch_members(t: Tree, members: Array, at: int) -> None:
    for member in _ahead(members, at, 48):
        prefetch(t.members, (member,))


@kernel
def fetch_vectors(t: Tree, members: Array, at: int) -> None:
    for member in _ahead(members, at, 16):
        prefetch(t.vectors, (member, 0))
        prefetch(t.vectors, (member + 1, 0))  # a row may end on the next page
    if at + 2 < len(members):
        fetch(t.vectors, members[at + 2])


@kernel
def fetch_homes(t: Tree, members: Array, at: int) -> None:
    """The leaves that members are about to leave, and the siblings of one that will fall short."""
    for member in _ahead(members, at, 32):
        prefetch(t.topics, (t.members[member].topic,))
        prefetch(t.blocks, (0, t.members[member].place))
    for member in _ahead(members, at, 16):
        leaf = t.members[member].topic
        prefetch(t.blocks, (0, last_place(t, leaf)))
        prefetch(t.topics, (t.topics[leaf].parent,))
        prefetch(t.children, (t.topics[leaf].parent, 0))
        prefetch(t.centroids, (leaf, 0))
        prefetch(t.remainders, (leaf, 0))
        prefetch(t.remainders, (leaf + 1, 0))
    for member in _ahead(members, at, 4):
        leaf = t.members[member].topic
        if t.topics[leaf].listed > 0:  # the last member on the list will fill the gap
            prefetch(t.members, (member_at(t, last_place(t, leaf)),))
    if at + 1 < len(members):
        leaf = t.members[members[at + 1]].topic
        fetch(t.remainders, leaf)
        fetch(t.centroids, leaf)
        parent = t.topics[leaf].parent
        if parent != NONE and t.topics[leaf].count <= t.rules.min_leaf_items:
            for sibling in t.children[parent, : t.topics[parent].fanout]:
                prefetch(t.topics, (sibling,))
                fetch(t.centroids, sibling)
