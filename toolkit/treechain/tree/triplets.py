"""CF triplets (n, LS, SS) in exact integers, and what follows from them."""

import numpy as np

from treechain.tree.compiling import entry_point, kernel
from treechain.tree.dots import dot
from treechain.tree.layout import Array, Tree
from treechain.tree.reference import by_reference

_LIFT = 2**16  # makes every mean positive, so that truncating it is taking its floor


@kernel
def add_member(t: Tree, topic: int, member: int, sign: int) -> None:
    """Add a vector to a triplet, or with a sign of −1 take it out."""
    t.topics[topic].count += sign
    t.topics[topic].squares += sign * t.members[member].norm
    sums, vector = t.sums[topic], t.vectors[member]
    if sign > 0:
        for i in range(len(sums)):
            sums[i] += vector[i]
    else:
        for i in range(len(sums)):
            sums[i] -= vector[i]


@kernel
def add_topic(t: Tree, topic: int, other: int, sign: int) -> None:
    """Add another topic's triplet, or with a sign of −1 take it out."""
    t.topics[topic].count += sign * t.topics[other].count
    t.topics[topic].squares += sign * t.topics[other].squares
    sums, others = t.sums[topic], t.sums[other]
    for i in range(len(sums)):
        sums[i] += sign * others[i]


@kernel
def clear(t: Tree, topic: int) -> None:
    t.topics[topic].count = 0
    t.topics[topic].squares = 0
    sums = t.sums[topic]
    for i in range(len(sums)):
        sums[i] = 0


@kernel
def recentre(t: Tree, topic: int) -> None:
    """Set the centroid to ⌊(2·LS + n) / 2n⌋.

    That equals ⌊LS/n + ½ + 1/4n⌋, whose argument is at least 1/4n from any integer. Doubles
    err by under 2⁻³⁴ here, so a multiplication gives the exact quotient for every n below 2³².
    """
    n = max(t.topics[topic].count, 1)
    inverse = 1 / n
    offset = 0.5 + inverse / 4 + _LIFT
    sums, centroid = t.sums[topic], t.centroids[topic]
    norm = np.int32(0)
    for i in range(len(sums)):
        coordinate = np.int16(np.int32(sums[i] * inverse + offset) - _LIFT)
        centroid[i], norm = coordinate, np.int32(norm + coordinate * coordinate)
    t.topics[topic].norm = norm


@kernel
def weighted_radius(t: Tree, topic: int) -> int:
    """W = SS − ⌊|LS|² / n⌋, the summed squared distance to the mean.

    |LS|² overflows int64 in large topics. With LS = n·c + r for the centroid c, the quotient is
    n|c|² + 2c·r + ⌊|r|² / n⌋, and every term of that fits.
    """
    recentre(t, topic)
    n = np.int64(max(t.topics[topic].count, 1))
    sums, centroid = t.sums[topic], t.centroids[topic]
    cross = rest = 0
    for i in range(len(sums)):
        remainder = sums[i] - n * centroid[i]
        cross += centroid[i] * remainder
        rest += remainder * remainder
    radius: int = t.topics[topic].squares - n * t.topics[topic].norm - 2 * cross - rest // n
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
