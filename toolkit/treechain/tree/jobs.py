"""The queue of topics that need attention, and the rules for joining it."""

from treechain.tree.compiling import kernel
from treechain.tree.layout import DEFERRED, HOLDING, NONE, QUEUE, ROOT, SETTLED, Tree


@kernel
def dequeue(t: Tree, topic: int) -> None:
    job = t.topics[topic]
    if job.next_job != NONE:
        t.topics[job.previous_job].next_job = job.next_job
        t.topics[job.next_job].previous_job = job.previous_job
        job.next_job = NONE


@kernel
def enqueue(t: Tree, topic: int, urgent: bool) -> None:
    """Queue a topic once: at the back or, if urgent, at the front."""
    if urgent:
        dequeue(t, topic)
    job = t.topics[topic]
    if job.next_job == NONE:
        job.previous_job = QUEUE if urgent else t.topics[QUEUE].previous_job
        job.next_job = t.topics[job.previous_job].next_job
        t.topics[job.previous_job].next_job = topic
        t.topics[job.next_job].previous_job = topic


@kernel
def load(t: Tree, topic: int) -> int:
    """What counts against the leaf budget. In the holding topic, only what could be promoted."""
    it = t.topics[topic]
    members: int = it.count - it.locked if topic == HOLDING else it.count
    return members if it.fanout == 0 else 0


@kernel
def can_shed(t: Tree, leaf: int) -> bool:
    """Whether enough members are unlocked to make a leaf of their own."""
    return bool(t.topics[leaf].count - t.topics[leaf].locked >= t.rules.min_leaf_items)


@kernel
def at_hard_limit(t: Tree, topic: int) -> bool:
    return load(t, topic) >= t.rules.hard_limit and can_shed(t, topic)


@kernel
def underfull(t: Tree, leaf: int) -> bool:
    return leaf != ROOT and leaf != HOLDING and t.topics[leaf].count < t.rules.min_leaf_items


@kernel
def review(t: Tree, topic: int, changes: int) -> None:
    """Queue what is due after `changes` changes to a leaf's members or a router's children."""
    it = t.topics[topic]
    if it.fanout > 0:
        due = t.rules.rebalance
    elif load(t, topic) > t.rules.max_leaf_items:
        it.changes += changes
        due = it.status != DEFERRED or it.changes >= t.rules.split_retry_items
    else:
        it.status = SETTLED
        due = underfull(t, topic)
    urgent = at_hard_limit(t, topic)
    if due or urgent:
        enqueue(t, topic, urgent)
