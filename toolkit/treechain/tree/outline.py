"""Which topic hangs under which, and which holds each member, as positions in `topics()`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from treechain.tree.layout import Array

if TYPE_CHECKING:
    from treechain.tree.topic_tree import TopicTree


@dataclass(frozen=True, eq=False)
class Outline:
    topics: pd.DataFrame
    parents: Array  # for each topic; -1 for the root and the holding topic
    ids: Array  # for each member, in order of arrival
    homes: Array

    @classmethod
    def of(cls, tree: "TopicTree") -> "Outline":
        topics, members = tree.topics(), tree.members()
        keys = pd.Index(topics["key"])
        codes, used = pd.factorize(members["topic"])
        homes = keys.get_indexer(used)[codes]
        return cls(topics, keys.get_indexer(topics["parent"]), members["id"].to_numpy(), homes)

    def members(self) -> list[Array]:
        """The positions of each topic's own members, in order of arrival."""
        return groups(self.homes, len(self.topics))

    def children(self) -> list[Array]:
        """The positions of each topic's children, by key."""
        return groups(self.parents + 1, len(self.topics) + 1)[1:]


def groups(owners: Array, count: int) -> list[Array]:
    """For each owner from 0 to `count`, the positions at which it stands."""
    # numpy sorts 16-bit keys by radix.
    order = np.argsort(owners.astype(np.min_scalar_type(count)), kind="stable")
    ends = np.bincount(owners, minlength=count).cumsum().tolist()
    return [order[start:end] for start, end in zip([0, *ends], ends, strict=False)]
