"""A leaf's members, as a chain of short blocks, since one link for each is slow in a large tree.

Column 0 of a block leads to the next. Only a leaf's first block may be part full.
"""

from treechain.tree.compiling import entry_point, kernel
from treechain.tree.layout import BLOCK, NONE, PER_BLOCK, Array, Tree
from treechain.tree.reference import by_reference


@kernel
def in_first_block(t: Tree, leaf: int) -> int:
    members: int = (t.topics[leaf].listed - 1) % PER_BLOCK + 1
    return members


@kernel
def last_place(t: Tree, leaf: int) -> int:
    """Where a leaf's list ends in the blocks, laid end to end."""
    place: int = t.topics[leaf].first_block * BLOCK + in_first_block(t, leaf)
    return place


@kernel
def member_at(t: Tree, place: int) -> int:
    member: int = t.blocks[place // BLOCK, place % BLOCK]
    return member


@kernel
def _place_of(t: Tree, leaf: int, position: int) -> int:
    block: int = t.topics[leaf].first_block
    for _ in range(position // PER_BLOCK, (t.topics[leaf].listed - 1) // PER_BLOCK):
        block = t.blocks[block, 0]
    return block * BLOCK + position % PER_BLOCK + 1


@kernel
def _fill(t: Tree, gap: int, place: int) -> int:
    """Move the member at a place into a gap, and return the gap that this leaves."""
    member = member_at(t, place)
    t.blocks[gap // BLOCK, gap % BLOCK], t.members[member].place = member, gap
    return place


@kernel
def _unlist(t: Tree, member: int) -> None:
    it = t.members[member]
    leaf, column, gap = t.topics[it.topic], in_first_block(t, it.topic), it.place
    block = leaf.first_block
    pair_stands = member != leaf.far_end and member != leaf.other_end
    leaf.compared = max(leaf.compared - 1, 0) if pair_stands else 0
    if 0 < leaf.compared < leaf.listed - 1:  # the last member must not slip in among the compared
        gap = _fill(t, gap, _place_of(t, it.topic, leaf.compared))
    _fill(t, gap, last_place(t, it.topic))
    leaf.listed -= 1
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
    it.place = last_place(t, it.topic)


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
    """Copy a leaf's members to `out`, from the end of its list backwards, and count them."""
    n: int = t.topics[leaf].listed
    block, start, filled = t.topics[leaf].first_block, 0, in_first_block(t, leaf)
    while start < n:
        for i in range(filled):
            out[start + i] = t.blocks[block, filled - i]
        block, start, filled = t.blocks[block, 0], start + filled, PER_BLOCK
    return n


@entry_point
def list_all(tree: Tree, members: Array) -> None:
    """Put members on the lists of the leaves that they name."""
    t = by_reference(tree)
    for member in members:
        _list(t, member)
