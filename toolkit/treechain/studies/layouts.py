"""One corpus laid out flat, as a tree, and as a tree with chains, read by a client that spills."""

from collections.abc import Iterable, Sequence

import pandas as pd

from treechain.graph import Graph
from treechain.graph.paging import PAGE_SIZE
from treechain.graph.response import measure
from treechain.graph.spill import SpillingClient
from treechain.graph.tools import Call, Tools
from treechain.studies.publish import MEMBER, NAMESPACE, member_rows, publish
from treechain.tree.topic_tree import TopicTree

ROOT = f"{NAMESPACE}.__root__"
_NO_BUDGET = 2**40


def compare_layouts(
    tree: TopicTree,
    budgets: Iterable[int],
    page_size: int | None = PAGE_SIZE,
    hint_length: int | None = None,
) -> pd.DataFrame:
    """For each layout and budget: what arrives when a client follows every edge from the root.

    The server cuts no answer. A spilled router also loses all that lies below it.
    """
    rows = []
    with (
        Graph(page_size=None, budget=_NO_BUDGET) as flat,
        Graph(page_size=None, budget=_NO_BUDGET) as unchained,
    ):
        members = member_rows(tree.members()["id"].tolist(), tree.texts(), hint_length)
        flat.mint_nodes(NAMESPACE, {ROOT: members})
        publish(tree, unchained, hint_length=hint_length)
        for budget in budgets:
            with Graph(page_size=page_size, budget=budget) as chained:
                publish(tree, chained, hint_length=hint_length)
                layouts = {"flat": flat, "tree": unchained, "tree + chain": chained}
                for layout, graph in layouts.items():
                    arrived, *costs = _crawl(graph, budget)
                    rows.append((budget, layout, arrived / max(len(tree), 1), *costs))
    columns = ["budget", "layout", "share_arrived", "calls", "spills", "largest_response"]
    return pd.DataFrame(rows, columns=columns)


def _crawl(graph: Graph, budget: int) -> tuple[int, int, int, int]:
    sizes: list[int] = []
    tools = Tools(graph, bounded=False)

    def measured(calls: Sequence[Call]) -> list[str]:
        texts = tools(calls)
        sizes.extend(map(measure, texts))
        return texts

    client, nodes, arrived = SpillingClient(measured, budget), [ROOT], 0
    while nodes:
        for fact in client.query(entity=nodes.pop()):
            if fact.predicate == MEMBER:
                arrived += 1
            else:
                nodes.append(fact.object)
    return arrived, len(sizes), len(client.spilled), max(sizes)
