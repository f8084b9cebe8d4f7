"""Making, freeing and linking topics. No triplet changes here."""

from treechain.tree.compiling import kernel
from treechain.tree.jobs import dequeue
from treechain.tree.keys import fresh_key, register, unregister
from treechain.tree.layout import NONE, SETTLED, Tree
from treechain.tree.triplets import copy_triplet


@kernel
def create(t: Tree, like: int, origin_key: int, side: int) -> int:
    """A new topic with no parent and no units yet, but with the triplet of `like`."""
    topic: int = t.state.free_topic
    if topic == NONE:
        topic = t.state.topics_used
        t.state.topics_used += 1
    else:
        t.state.free_topic = t.topics[topic].next_in_bucket
    it = t.topics[topic]
    it.parent = it.first_block = it.next_job = NONE
    it.fanout = it.listed = it.compared = it.locked = it.changes = 0
    it.status, it.live, it.cooldown_until = SETTLED, True, 0
    copy_triplet(t, topic, like)
    register(t, topic, fresh_key(t, like, origin_key, side))
    return topic


@kernel
def free(t: Tree, topic: int) -> None:
    set_parent(t, topic, NONE)
    dequeue(t, topic)
    unregister(t, topic)
    t.topics[topic].live = False
    t.topics[topic].next_in_bucket = t.state.free_topic
    t.state.free_topic = topic


@kernel
def set_parent(t: Tree, topic: int, parent: int) -> None:
    former = t.topics[topic].parent
    if former != NONE:
        siblings = t.children[former]
        t.topics[former].fanout -= 1
        for i in range(t.topics[former].fanout):
            if siblings[i] == topic:
                siblings[i] = siblings[t.topics[former].fanout]
    t.topics[topic].parent = parent
    if parent != NONE:
        t.children[parent, t.topics[parent].fanout] = topic
        t.topics[parent].fanout += 1
