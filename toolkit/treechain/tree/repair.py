"""Bringing a decayed tree back in place."""

from itertools import cycle, islice

from treechain.progress import progress
from treechain.tree import engine
from treechain.tree.config import MAX_HARD_LIMIT
from treechain.tree.store import Store

# A wide pass finds the members stranded far away; the cheap ones after it settle the borders.
_NEIGHBOURS = (1_024, 48, 48)
_CONVERGED = 1_000  # stop once a wide pass moves at most one member in so many


def repair(store: Store, passes: int) -> int:
    """Let leaves trade members and routers trade children until little moves. Returns the moves."""
    rules, state = store.tree.rules, store.tree.state
    state["moved"] = 0
    store.efforts.clear()
    was_balanced, rules["balanced"] = rules["balanced"], True  # no split is deferred meanwhile
    try:
        store.run_on_topics(engine.REVIEW, MAX_HARD_LIMIT)
        with progress(passes, "repairing", "pass") as bar:
            for width in islice(cycle(_NEIGHBOURS), passes):
                before = state["moved"]
                store.run_on_topics(engine.REASSIGN, width)
                bar.update()
                settled = (state["moved"] - before) * _CONVERGED <= len(store.roster)
                if settled and width == max(_NEIGHBOURS):
                    break
    finally:
        rules["balanced"] = was_balanced
    return int(state["moved"])
