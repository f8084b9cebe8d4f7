"""A tree in memory: a named tuple of flat arrays, in which topics and members are row numbers.

No decision depends on a row number or on the order of a list, so a tree may be laid out anew.
"""

from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from treechain.tree.config import MAX_BEAM, TreeConfig
from treechain.tree.simd import LANES

Array = NDArray[Any]

NONE = -1
MILLION = 1_000_000  # shares are held as whole millionths

# Reserved rows of `topics`. WHOLE, LEFT and RIGHT hold the CF triplets of a split being weighed,
# and PILE that of the members changing sides in it. QUEUE closes the ring of jobs.
ROOT, HOLDING, WHOLE, LEFT, RIGHT, PILE, QUEUE, FIRST_TOPIC = range(8)
ROOT_KEY, HOLDING_KEY, NO_KEY = -1, -2, -3
RESERVED_KEYS = {ROOT_KEY: "__root__", HOLDING_KEY: "__unassigned_active__"}

SETTLED, DEFERRED, UNDERFILLED = range(3)

# Rows of `work`. Rows 0 to 3 receive dot products.
UNIT, NORM, SIDE, SCORE, PINNED, TARGET, GROUP, GROUP_NORM, WORK_ROWS = range(4, 13)

# The most topics or events that one job can add: a few at each level of the deepest tree.
JOB_ROOM = 128
EVENT_BUFFER = 1_024
BLOCK = 32
PER_BLOCK = BLOCK - 1  # members: one column leads to the next block


def _record(**fields: DTypeLike) -> np.dtype[np.void]:
    return np.dtype(list(fields.items()), align=True)


def _padded_to(size: int, record: np.dtype[np.void]) -> np.dtype[np.void]:
    """For records that are read at random, so that each spans as few cache lines as it can."""
    names = record.names or ()
    formats = [record[name] for name in names]
    return np.dtype({"names": names, "formats": formats, "itemsize": size}, align=True)


_TOPIC = _record(
    key="i8",
    squares="i8",  # SS of the CF triplet
    count="i4",  # n of the CF triplet: members with a vector, at any depth below
    norm="i4",  # squared length of the centroid
    parent="i4",
    fanout="i4",  # 0 for a leaf
    first_block="i4",
    listed="i4",  # members on a leaf's list
    locked="i4",
    # No two of the first `compared` on the list make a farther pair than the members `far_end` and
    # `other_end`, which are `diameter` apart. A retried split need only compare the rest.
    compared="i4",
    far_end="i4",
    other_end="i4",
    next_job="i4",  # NONE unless queued
    status="i1",
    live="?",
    # An ordinary insert or removal reads only the fields above, which fill one cache line.
    diameter="i4",
    changes="i4",  # since a split was last deferred
    previous_job="i4",
    bucket="i4",  # first topic whose key falls on this row: the table of live keys
    next_in_bucket="i4",  # for a freed row, the next free one
    cooldown_until="i8",
)
_MEMBER = _record(arrival="i8", topic="i4", place="i4", norm="i4", locked="?", embedded="?")
TOPIC, MEMBER = _padded_to(128, _TOPIC), _padded_to(32, _MEMBER)
EVENT = _record(
    step="i8",
    time_ms="i8",
    kind="i1",
    reason="i1",
    moved="i4",
    leaves="i4",
    count="i4",
    left_count="i4",
    right_count="i4",
    topic="i8",
    parent="i8",
    left="i8",
    right="i8",
    weighted_radius="i8",
    left_weighted_radius="i8",
    right_weighted_radius="i8",
)
RULES = _record(
    **dict.fromkeys(
        (
            *("max_leaf_items", "min_leaf_items", "hard_limit", "split_retry_items"),
            *("max_children", "min_children", "lloyd_iterations", "min_split_gain"),
            *("insert_beam", "reassign_neighbours", "rebalance_cooldown_ms", "ambiguity"),
        ),
        "i8",
    ),
    **dict.fromkeys(("balanced", "nest", "rebalance", "auto_maintain", "own_split_rule"), "?"),
)
STATE = _record(
    dim="i8",
    step="i8",  # members written so far
    now_ms="i8",
    tick="i8",  # how far each member written moves the clock
    leaves="i8",
    topics_used="i8",
    free_topic="i8",
    blocks_used="i8",
    free_block="i8",
    events_held="i8",
    cursor="i8",  # items of the current batch that are done
    spent="i8",  # coordinates multiplied since Python last had control
    moved="i8",  # units reassigned so far
    cut_ready="?",  # the user's split rule has filled in the sides
)


class Tree(NamedTuple):
    """What every kernel takes first. Vectors are `width` long: `dim`, padded with zeros."""

    rules: Any  # one RULES record
    state: Any  # one STATE record
    topics: Array  # TOPIC records
    centroids: Array  # int16 (topics, width)
    remainders: Array  # int32 (topics, width): LS of the CF triplet, less count × centroid
    children: Array  # int32 (topics, max_children + 1)
    members: Array  # MEMBER records
    blocks: Array  # int32 (blocks, BLOCK): the leaves' lists of members
    vectors: Array  # int16 (members, width): canonical vectors
    work: Array  # int32 scratch (WORK_ROWS, more than any topic holds)
    beam: Array  # int64 scratch (2, MAX_BEAM) for a descent
    events: Array  # EVENT records that Python has not collected yet


def aligned(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Zeros that start on a cache line. Their pages cost no memory until they are written."""
    size = prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    start = -raw.__array_interface__["data"][0] % 64
    return raw[start : start + size].view(dtype).reshape(shape)


def padded(dim: int) -> int:
    return -(-dim // LANES) * LANES


def key_name(key: int) -> str | None:
    """A key as users see it. Fixed width makes the names sort as the numbers do."""
    return f"t_{key:012x}" if key >= 0 else RESERVED_KEYS.get(key)


def rules_of(config: TreeConfig) -> Any:
    derived = {
        "hard_limit": config.split_deferred_hard_limit,
        "min_children": 2 if config.growth == "nest" else max(2, config.max_children // 4),
        "min_split_gain": round(config.min_split_gain * MILLION),
        # Distances are compared squared.
        "ambiguity": round(((1 + config.ambiguity_margin) ** 2 - 1) * MILLION),
        "balanced": config.split_cut == "balanced",
        "nest": config.growth == "nest",
        "own_split_rule": config.split_rule is not None,
    }
    values = vars(config) | derived
    return np.array([tuple(values[name] for name in RULES.names or ())], RULES)[0]


def empty_tree(config: TreeConfig) -> Tree:
    """A tree that is only its root, with no dimension yet."""
    state = np.zeros(1, STATE)[0]
    state["leaves"], state["topics_used"] = 1, FIRST_TOPIC
    state["free_topic"] = state["free_block"] = NONE
    topics = np.zeros(FIRST_TOPIC, TOPIC)
    topics["key"] = NO_KEY
    for link in ("parent", "first_block", "next_job"):
        topics[link] = NONE
    topics["key"][[ROOT, HOLDING]] = ROOT_KEY, HOLDING_KEY
    topics["live"][[ROOT, HOLDING]] = True
    topics["next_job"][QUEUE] = topics["previous_job"][QUEUE] = QUEUE
    tree = Tree(
        rules=rules_of(config),
        state=state,
        topics=topics,
        centroids=np.zeros((0, 0), np.int16),
        remainders=np.zeros((0, 0), np.int32),
        children=np.zeros((0, config.max_children + 1), np.int32),
        members=np.zeros(0, MEMBER),
        blocks=np.zeros((0, BLOCK), np.int32),
        vectors=np.zeros((0, 0), np.int16),
        work=np.zeros((0, 0), np.int32),
        beam=np.zeros((2, MAX_BEAM), np.int64),
        events=np.zeros(EVENT_BUFFER, EVENT),
    )
    return with_room(tree, members=1, topics=FIRST_TOPIC + 2 * JOB_ROOM)


def with_dimension(tree: Tree, dim: int) -> Tree:
    """A tree that has held no vector yet, made ready for vectors of `dim` coordinates."""
    state = np.array([tree.state])[0]
    state["dim"] = dim
    return tree._replace(
        state=state,
        centroids=aligned((len(tree.topics), padded(dim)), np.int16),
        remainders=aligned((len(tree.topics), padded(dim)), np.int32),
        vectors=aligned((len(tree.members), padded(dim)), np.int16),
    )


def with_room(tree: Tree, members: int = 0, topics: int = 0) -> Tree:
    """The same tree, in arrays of at least so many rows."""
    if members > len(tree.members):
        rows = max(members, roomier(len(tree.members)))
        tree = tree._replace(
            members=_longer(tree.members, rows),
            vectors=_longer(tree.vectors, rows),
            work=aligned((WORK_ROWS, padded(rows + 2 * MAX_BEAM)), np.int32),
        )
    if topics > len(tree.topics):
        rows = max(topics, len(tree.topics) * 5 // 4)
        tree = tree._replace(
            topics=_longer(tree.topics, rows),
            centroids=_longer(tree.centroids, rows),
            remainders=_longer(tree.remainders, rows),
            children=_longer(tree.children, rows),
        )
        index_keys(tree.topics)
    blocks = len(tree.members) // PER_BLOCK + len(tree.topics)
    return tree._replace(blocks=_longer(tree.blocks, blocks)) if blocks > len(tree.blocks) else tree


def roomier(rows: int) -> int:
    """Small arrays double, and large ones grow by an eighth, so that little stands empty."""
    return rows + max(min(rows, 2**16), rows // 8)


def _longer(array: Array, rows: int) -> Array:
    longer = aligned((rows, *array.shape[1:]), array.dtype)
    longer[: len(array)] = array
    return longer


def index_keys(topics: Array) -> None:
    """Rebuild the table of live keys, whose buckets depend on the number of rows."""
    rows = np.flatnonzero(topics["live"] & (topics["key"] >= 0))
    rows = rows[np.argsort(topics["key"][rows] % len(topics))]
    buckets = topics["key"][rows] % len(topics)
    first = np.diff(buckets, prepend=NONE) != 0
    topics["bucket"] = NONE
    topics["bucket"][buckets[first]] = rows[first]
    topics["next_in_bucket"][rows] = np.where(np.roll(first, -1), NONE, np.roll(rows, -1))
