"""A leaf's members, as a chain of short blocks, since one link for each is slow in a large tree.

Column 0 of a block leads to the next. Only a leaf's first block may be part full.
"""

from treechain.tree.compiling import entry_point, kernel
from treechain.tree.layout import BLOCK, NONE, Array, Tree
from treechain.tree.reference import by_reference

PER_BLOCK = BLOCK - 1


@kernel
def in_first_block(t: Tree, leaf: int) -> int:
    members: int = (t.topics[leaf].listed - 1) % PER_BLOCK + 1
    return members


@kernel
def _unlist(t: Tree, member: int) -> None:
    it = t.members[member]
    leaf, column = t.topics[it.topic], in_first_block(t, it.topic)
    block = leaf.first_block
    last = t.blocks[block, column]
    t.blocks[it.place // BLOCK, it.place % BLOCK] = last
    t.members[last].place = it.place
    leaf.listed -= 1
    leaf.compared = 0
    leaf.locked -= it.locked
    if column == 1:
        leaf.first_block = t.blocks[block, 0]
        t.blocks[block, 0], t.state.free_block = t.state.free_block, block


@kernel
def _list(t: Tree, member: int) -> None:
    it = t.members[member]
    leaf = t.topics[it.topic]
    leaf.listed += 1
    leaf.locked += it.locked
    column = in_first_block(t, it.topic)
    if column == 1:
        block = t.state.free_block
        if block == NONE:
            block = t.state.blocks_used
            t.state.blocks_used += 1
        else:
            t.state.free_block = t.blocks[block, 0]
        t.blocks[block, 0], leaf.first_block = leaf.first_block, block
    t.blocks[leaf.first_block, column] = member
    it.place = leaf.first_block * BLOCK + column


@kernel
def set_leaf(t: Tree, member: int, leaf: int) -> None:
    """Move a member that has a vector from its leaf's list, if it is on one, to another's."""
    if t.members[member].topic != NONE:
        _unlist(t, member)
    t.members[member].topic = leaf
    if leaf != NONE:
        _list(t, member)


@kernel
def read_list(t: Tree, leaf: int, out: Array) -> int:
    """Copy a leaf's members to `out`, and count them. One that has just joined comes last."""
    n: int = t.topics[leaf].listed
    block, stop, filled = t.topics[leaf].first_block, n, in_first_block(t, leaf)
    while stop > 0:
        for i in range(filled):
            out[stop - filled + i] = t.blocks[block, i + 1]
        block, stop, filled = t.blocks[block, 0], stop - filled, PER_BLOCK
    return n


@entry_point
def list_all(tree: Tree, members: Array) -> None:
    """Put members on the lists of the leaves that they name."""
    t = by_reference(tree)
    for member in members:
        _list(t, member)
