"""Grows one tree of a sweep and measures it."""

from dataclasses import dataclass, replace
from math import fsum, sqrt
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, cpu_count, delayed

from treechain.errors import InputError
from treechain.graph.paging import Paging
from treechain.studies.agreement import agreement
from treechain.studies.plan import Plan, make_plan
from treechain.studies.publish import Sizes, linked_from, published_sizes
from treechain.studies.recall import Probe, server_view
from treechain.studies.variants import Variant
from treechain.tree.config import TreeConfig
from treechain.tree.labels import Words, find_words, keywords
from treechain.tree.layout import Array
from treechain.tree.outline import Outline
from treechain.tree.topic_tree import TopicTree

_BATCH_CELLS = 2**26
_MOST_ROUTED = 20_000


@dataclass(frozen=True, eq=False)
class Workload:
    """All that a worker needs. A member's id is its row of the corpus."""

    vectors: Array
    members: Array
    weights: Array
    labels: Array | None
    words: Words
    probes: dict[float | None, Probe]  # by max_norm, which decides what a neighbour is
    paging: Paging
    recall: float
    fingerprints: bool


def prepare(plan: Plan, vectors: Array, queries: Array | None, threads: int) -> Workload:
    """Check the vectors, and find the true neighbours and each text's words, once for all trees."""
    texts = plan.corpus["text"].tolist()
    queries = vectors[plan.held_out] if queries is None else queries

    def probe(max_norm: float | None) -> Probe:
        quick = TreeConfig(256, split_cut="balanced", rebalance=False, lloyd_iterations=1)
        tree = TopicTree(replace(quick, normalize=max_norm is None, max_norm=max_norm))
        tree.insert(np.arange(len(texts)), vectors, texts)  # all, so that an error names the row
        tree.remove(np.setdiff1d(np.arange(len(texts)), plan.members, assume_unique=True))
        try:
            return Probe.of(tree, queries, plan.k, threads)
        except InputError as error:
            raise InputError(f"queries: {error}") from None

    scales = list(dict.fromkeys(variant.config.max_norm for variant in plan.variants))
    words, *probes = Parallel(threads, backend="threading")(
        [delayed(find_words)(texts), *map(delayed(probe), scales)]
    )
    labels = _label_codes(plan.corpus)
    return Workload(
        vectors,
        plan.members,
        plan.weights,
        labels if (labels[plan.members] >= 0).any() else None,
        words,
        dict(zip(scales, probes, strict=True)),
        plan.paging,
        plan.recall,
        plan.fingerprints,
    )


def workload_of(corpus: pd.DataFrame, vectors: Array, seed: int = 0) -> Workload:
    """A corpus made ready as `tune` does by default, for the other studies of the tree."""
    return prepare(make_plan(corpus, seed=seed), vectors, None, cpu_count())


def _label_codes(corpus: pd.DataFrame) -> Array:
    """A number for each row's label, or -1 where it has none."""
    if "label" not in corpus:
        return np.full(len(corpus), -1)
    return pd.factorize(corpus["label"].mask(corpus["label"].eq("")))[0]


def shuffled(rows: Array, seed: int) -> Array:
    return np.random.RandomState([seed, 1]).permutation(rows)


def grow(
    variant: Variant, vectors: Array, order: Array, corpus: pd.DataFrame | None = None
) -> TopicTree:
    """A tree of these rows, in this order. Ids are rows, or with `corpus` its ids and texts."""
    # Each batch is a copy, and each may make the tree copy its arrays to grow them.
    tree, step = (
        TopicTree(variant.config),
        max(_BATCH_CELLS // vectors.shape[1], len(order) // 3 + 1),
    )
    for start in range(0, len(order), step):
        rows = order[start : start + step]
        if corpus is None:
            tree.insert(rows, vectors[rows])
        else:
            tree.insert(corpus["id"].iloc[rows], vectors[rows], corpus["text"].iloc[rows])
    if not variant.config.auto_maintain:
        tree.maintain()
    if variant.repair:
        tree.repair()
    return tree


def run_trial(work: Workload, variant: Variant, seed: int) -> dict[str, Any]:
    """One row of `Tuning.runs`."""
    tree = grow(variant, work.vectors, shuffled(work.members, seed))
    outline = Outline.of(tree)
    homes = homes_by_row(outline, len(work.vectors))
    labels = keywords(work.words, homes, outline.parents)
    sizes = published_sizes(outline, labels, work.weights[outline.ids], work.paging)
    worst = int(np.where(outline.topics["is_leaf"], sizes.unpaged, -1).argmax())
    return {
        **variant.names,
        "order": seed,
        **shape(tree, outline, work.vectors),
        **({} if work.labels is None else agreement(work.labels[outline.ids], outline.homes)),
        **_responses(outline, sizes, work.paging),
        **_readers(tree, outline, homes, sizes, work),
        "worst_leaf": outline.topics["key"].iloc[worst],
        "worst_leaf_members": int(outline.topics["count"].iloc[worst]),
        "worst_leaf_label": labels[worst],
        **({"fingerprint": tree.fingerprint()} if work.fingerprints else {}),
    }


def homes_by_row(outline: Outline, rows: int) -> Array:
    """The topic of each row of the corpus, or -1, in a tree whose ids are rows."""
    homes = np.full(rows, -1)
    homes[outline.ids] = outline.homes
    return homes


def shape(tree: TopicTree, outline: Outline, vectors: Array) -> dict[str, float]:
    """The figures of a tree whose ids are rows of `vectors`."""
    leaves, events = outline.topics[outline.topics["is_leaf"]], tree.event_counts()
    counts, budget = leaves["count"].to_numpy(), tree.config.max_leaf_items
    sample = slice(None, None, -(-len(tree) // _MOST_ROUTED))
    own_keys = outline.topics["key"].to_numpy()[outline.homes[sample]]
    return {
        "leaves": len(leaves),
        "depth": int(leaves["depth"].max()),
        "fill": len(tree) / len(leaves) / budget,
        "largest_leaf": int(counts.max()),
        "overfull_leaves": float((counts > budget).mean()),
        "deferred_splits": events["split_deferred"],
        "forced_splits": events["forced_split"],
        "radius": sqrt(fsum((counts * leaves["radius"] ** 2).tolist()) / len(tree)),
        "self_routed": float((tree.route(vectors[outline.ids[sample]]) == own_keys).mean()),
    }


def _responses(outline: Outline, sizes: Sizes, paging: Paging) -> dict[str, float]:
    leaf, unit = outline.topics["is_leaf"].to_numpy(), paging.budget.unit
    spills = sizes.unpaged > paging.budget.limit
    return {
        f"leaf_{unit}": float(sizes.unpaged[leaf].mean()),
        f"largest_leaf_{unit}": int(sizes.unpaged[leaf].max()),
        "spill_share": float(spills[outline.homes].mean()),
        "spilling_leaves": float(spills[leaf].mean()),
        "spilling_routers": int(spills[~leaf].sum()),
        "extra_calls_chained": float(sizes.pages[leaf].mean()) - 1,
    }


def _readers(
    tree: TopicTree, outline: Outline, homes: Array, sizes: Sizes, work: Workload
) -> dict[str, float]:
    probe, unit = work.probes[tree.config.max_norm], work.paging.budget.unit
    distances, leaf = tree.topic_distances(probe.queries), outline.topics["is_leaf"].to_numpy()
    costs = {
        "rows": np.bincount(
            np.append(linked_from(outline)[1:], outline.homes), minlength=len(leaf)
        ),
        "calls": np.ones(len(leaf), np.int64),
        unit: sizes.unpaged,
        "calls_chained": sizes.pages,
        f"{unit}_chained": sizes.chained,
    }
    figures = {}
    for reader, parents in (("server", server_view(leaf)), ("agent", linked_from(outline))):
        opened = probe.opened(distances, parents, homes, work.recall)
        for name, cost in costs.items():
            figures[f"{reader}_{name}"] = float(cost[opened].sum()) / len(opened)
    return figures
