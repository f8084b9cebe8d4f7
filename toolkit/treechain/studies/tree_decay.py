"""How far members drift from where a reader looks for them, and what `repair` wins back."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from treechain.studies.evolution import replay
from treechain.studies.recall import Probe, server_view
from treechain.studies.trial import Workload, homes_by_row, shape
from treechain.tree.config import TreeConfig
from treechain.tree.outline import Outline
from treechain.tree.topic_tree import TopicTree

_SAMPLE = 10_000


def health(tree: TopicTree, work: Workload) -> dict[str, float]:
    """Members are `stranded` if greedy descent misses their leaf, `misplaced` if one is nearer.

    `rows_read` is what a server that ranks the leaves sends to reach the workload's recall.
    """
    outline = Outline.of(tree)
    figures, leaf = shape(tree, outline, work.vectors), outline.topics["is_leaf"].to_numpy()
    sample = slice(None, None, -(-len(tree) // _SAMPLE))
    distances = tree.topic_distances(work.vectors[outline.ids[sample]])
    own = np.take_along_axis(distances, outline.homes[sample, None], 1)[:, 0]

    probe = work.probes[tree.config.max_norm]
    probe = Probe.of(tree, probe.queries, probe.k)
    homes = homes_by_row(outline, len(work.vectors))
    opened = probe.opened(
        tree.topic_distances(probe.queries), server_view(leaf), homes, work.recall
    )
    return {
        **{name: figures[name] for name in ("leaves", "largest_leaf", "radius")},
        "stranded": 1 - figures["self_routed"],
        "misplaced": float((distances[:, leaf].min(axis=1) < own).mean()),
        "rows_read": float(outline.topics["count"].to_numpy()[opened].sum()) / len(opened),
    }


def tree_decay(
    work: Workload,
    configs: Mapping[str, TreeConfig],
    scenarios: tuple[str, ...] = ("shuffled", "churn"),
    moments: int = 10,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each tree's health over time; and at the end, before and after `repair`, with its cost."""
    timeline, repairs = [], []
    for scenario in scenarios:
        for rules, config in configs.items():
            names = {"scenario": scenario, "rules": rules}
            for arrivals, tree in replay(work, config, scenario, moments):
                before = health(tree, work)
                timeline.append({**names, "arrivals": arrivals, **before})
            keys, homes = tree.topics()["key"], tree.members()["topic"]
            tree.repair()
            cost = {
                "moved": float((tree.members()["topic"] != homes).mean()),
                "keys_kept": float(keys.isin(tree.topics()["key"]).mean()),
            }
            repairs.append({**names, "state": "decayed", **before, "moved": 0, "keys_kept": 1})
            repairs.append({**names, "state": "repaired", **health(tree, work), **cost})
    return pd.DataFrame(timeline), pd.DataFrame(repairs)
