"""CF triplets (n, LS, SS) in exact integers, and what follows from them.

LS is held as n·c + r, where c is the centroid ⌊(2·LS + n) / 2n⌋ and −n ≤ 2r < n. The remainder r
fits int32 in any tree, so a triplet is small, and one pass updates both it and its centroid.
"""

import numpy as np

from treechain.tree.compiling import entry_point, kernel
from treechain.tree.dots import dot
from treechain.tree.layout import PILE, Array, Tree
from treechain.tree.reference import by_reference
from treechain.tree.simd import LANES

PILE_LIMIT = 2**16
_LIFT = 2**16  # makes every quotient positive, so that truncating it is taking its floor


@kernel
def _width(t: Tree) -> int:
    """Saying that this is a multiple of LANES spares each loop its code for a ragged end."""
    width: int = t.vectors.shape[1] & -LANES
    return width


@kernel
def linear_sum(t: Tree, topic: int, i: int) -> int:
    """One coordinate of LS."""
    total: int = t.topics[topic].count * t.centroids[topic, i] + t.remainders[topic, i]
    return total


@kernel
def clear(t: Tree, topic: int) -> None:
    it, centroid, remainder = t.topics[topic], t.centroids[topic], t.remainders[topic]
    it.count = it.squares = it.norm = 0
    for i in range(_width(t)):
        centroid[i] = remainder[i] = 0


@kernel
def copy_triplet(t: Tree, topic: int, source: int) -> None:
    it, other = t.topics[topic], t.topics[source]
    it.count, it.squares, it.norm = other.count, other.squares, other.norm
    for i in range(_width(t)):
        t.centroids[topic, i] = t.centroids[source, i]
        t.remainders[topic, i] = t.remainders[source, i]


@kernel
def add_member(t: Tree, topic: int, member: int, sign: int) -> None:
    """Add a vector to a triplet, or with a sign of −1 take it out.

    A float32 guesses how far each coordinate of the centroid moves. It errs by under 1/32 and aims
    1/4 low, so it is right or one short, and the remainder tells which.
    """
    it, centroid, remainder = t.topics[topic], t.centroids[topic], t.remainders[topic]
    it.count += sign
    it.squares += sign * t.members[member].norm
    n, vector, norm = it.count, t.vectors[member], np.int32(0)
    if n == 0:
        return clear(t, topic)
    inverse, offset, half = np.float32(1 / n), np.float32(_LIFT + 0.25), np.int32((n + 1) // 2)
    for i in range(_width(t)):
        excess = np.int32(remainder[i] + sign * (vector[i] - centroid[i]))
        shift = np.int32(np.float32(excess) * inverse + offset) - _LIFT
        rest = np.int32(excess - shift * n)
        short = rest >= half
        coordinate = np.int16(centroid[i] + shift + short)
        centroid[i], remainder[i] = coordinate, rest - (n if short else 0)
        norm = np.int32(norm + coordinate * coordinate)
    it.norm = norm


@kernel
def pile(t: Tree, member: int, norm: int, sign: int) -> None:
    """As `add_member` for PILE, but faster: its centroid stays 0, and its remainder is all of LS.

    That fits int32 for PILE_LIMIT members, whom `changes` counts.
    """
    t.topics[PILE].changes += 1
    t.topics[PILE].count += sign
    t.topics[PILE].squares += sign * norm
    total, vector = t.remainders[PILE], t.vectors[member]
    for i in range(_width(t)):
        total[i] += sign * vector[i]


@kernel
def add_topic(t: Tree, topic: int, other: int, sign: int) -> None:
    """Add another topic's triplet, or with a sign of −1 take it out.

    The centroid equals ⌊LS/n + ½ + 1/4n⌋, whose argument is at least 1/4n from any integer. Doubles
    err by under 2⁻³⁴ here, so a multiplication gives the exact quotient for every n below 2³².
    """
    it, centroid, remainder = t.topics[topic], t.centroids[topic], t.remainders[topic]
    others, their_remainder = t.centroids[other], t.remainders[other]
    own, their = it.count, t.topics[other].count
    n, norm = own + sign * their, np.int32(0)
    inverse = 1 / max(n, 1)
    offset = 0.5 + inverse / 4 + _LIFT
    for i in range(_width(t)):
        total = own * centroid[i] + remainder[i] + sign * (their * others[i] + their_remainder[i])
        coordinate = np.int16(np.int32(total * inverse + offset) - _LIFT)
        centroid[i], remainder[i] = coordinate, total - n * coordinate
        norm = np.int32(norm + coordinate * coordinate)
    it.count, it.norm = n, norm
    it.squares += sign * t.topics[other].squares


@kernel
def weighted_radius(t: Tree, topic: int) -> int:
    """W = SS − ⌊|LS|² / n⌋, the summed squared distance to the mean.

    |LS|² overflows int64 in large topics, but the quotient is n|c|² + 2c·r + ⌊|r|² / n⌋, and every
    term of that fits.
    """
    it, centroid, remainder = t.topics[topic], t.centroids[topic], t.remainders[topic]
    cross = rest = 0
    for i in range(_width(t)):
        cross += centroid[i] * remainder[i]
        rest += remainder[i] * remainder[i]
    radius: int = it.squares - it.count * it.norm - 2 * cross - rest // max(it.count, 1)
    return radius


@kernel
def mean_square(t: Tree, topic: int) -> int:
    """⌊W / n⌋, the square of the RMS radius."""
    n: int = t.topics[topic].count
    return weighted_radius(t, topic) // n


@kernel
def separation(t: Tree, topic: int, other: int) -> int:
    """The squared distance between two centroids."""
    norms: int = t.topics[topic].norm + t.topics[other].norm
    return norms - 2 * dot(t.work, t.centroids, topic, t.centroids, other)


@entry_point
def measure(tree: Tree, topics: Array, radii: Array) -> None:
    """Fill `radii` with the topics' weighted radii."""
    t = by_reference(tree)
    for i in range(len(topics)):
        radii[i] = weighted_radius(t, topics[i])
