"""Bringing a decayed tree back in place."""

import numpy as np

from treechain.progress import progress
from treechain.tree import engine
from treechain.tree.config import MAX_HARD_LIMIT
from treechain.tree.store import Store

_NEIGHBOURS = 64
_CONVERGED = 1_000  # stop once a pass moves less than one member in so many


def repair(store: Store, passes: int) -> int:
    """Let leaves trade members and routers trade children until little moves. Returns the moves."""
    rules, state = store.tree.rules, store.tree.state
    state["moved"] = 0
    store.efforts.clear()
    was_balanced, rules["balanced"] = rules["balanced"], True  # no split is deferred meanwhile
    try:
        _visit(store, engine.REVIEW, MAX_HARD_LIMIT)
        with progress(passes, "repairing", "pass") as bar:
            for _ in range(passes):
                before = state["moved"]
                _visit(store, engine.REASSIGN, _NEIGHBOURS)
                bar.update()
                if (state["moved"] - before) * _CONVERGED <= len(store.roster):
                    break
    finally:
        rules["balanced"] = was_balanced
    return int(state["moved"])


def _visit(store: Store, action: int, argument: int) -> None:
    topics = store.tree.topics[store.topic_rows()]
    if action == engine.REASSIGN:
        # Under nested growth, routers form no levels within which to trade.
        trading = (topics["fanout"] == 0) | (store.config.growth == "sibling")
        topics = topics[trading & (topics["key"] >= 0)]
    store.run(action, np.ascontiguousarray(topics["key"]), argument)
