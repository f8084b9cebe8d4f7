"""When a response spills, measured on the graph's real JSON."""

from collections.abc import Iterable
from hashlib import sha256
from itertools import product

import pandas as pd

from treechain.graph import Budget, Fact, Graph, Leaf, Paging
from treechain.graph.corrections import head_of
from treechain.graph.readers import ChainReader
from treechain.graph.response import envelope_size, response_size, row_size
from treechain.graph.spill import SpillingClient
from treechain.graph.tools import Tools

# Two answers that a real client is reported to have lost: rows and bytes.
REPORTED_SPILLS = {"entity-wide": (109, 62_952), "predicate-wide": (99, 58_862)}
_DAY = "2026-08-30"


def _drawer(number: int) -> str:
    return sha256(str(number).encode()).hexdigest()


def calibrate(facts: list[Fact], size: int) -> list[Fact]:
    """`facts` with hints padded so that the response that holds them takes `size` bytes."""
    each, extra = divmod(size - response_size(facts), len(facts))
    return [fact._replace(hint="x" * (each + (row < extra))) for row, fact in enumerate(facts)]


def reported_spills(budget: Budget | int = Budget.limit) -> pd.DataFrame:
    """Each reported spill, put to a spilling client unbounded, bounded and as a chain.

    The rows are a calibration: made up, and padded to the reported sizes.
    """
    rows = []
    for shape, (count, size) in REPORTED_SPILLS.items():
        by_entity = shape == "entity-wide"
        facts = [
            Fact("root", f"leaf-{row}", _drawer(row))
            if by_entity
            else Fact(_drawer(row), "qualifies", _drawer(-row - 1))
            for row in range(count)
        ]
        facts = calibrate(facts, size)
        with Graph(mint=False, budget=budget) as graph:
            graph.add_many([(_DAY, *fact[:3], fact.hint) for fact in facts])
            query = {"entity": "root"} if by_entity else {"predicate": "qualifies"}
            client = SpillingClient(Tools(graph, bounded=False), budget)
            for way, bound in (("unbounded", None), ("bounded", client.budget)):
                answer = graph.query(query.get("entity"), query.get("predicate"), budget=bound)
                arrived = len(client.query(**query, budget=bound and bound.limit))
                rows.append((shape, way, count, arrived, 1, answer.size(), answer.resolution))

            head = "legacy.root" if by_entity else head_of(_DAY)
            if by_entity:
                graph.mint_nodes("legacy", {head: [Leaf(*fact[1:3], fact.hint) for fact in facts]})
            graph.repair()
            reader = ChainReader(client)
            arrived, first = len(reader.read(head)), graph.query(head)
            chained = (arrived, reader.cost.calls, first.size(), first.resolution)
            rows.append((shape, "chain", count, *chained))
    columns = ["query", "way", "rows", "rows_arrived", "calls", "first_response", "resolution"]
    return pd.DataFrame(rows, columns=columns)


def response_sizes(row_bytes: Iterable[int], fan_outs: Iterable[int]) -> pd.DataFrame:
    """The bytes of one node's response, for each size of row and each fan-out."""
    rows = [
        (row, fan_out, envelope_size(fan_out) + fan_out * row)
        for row, fan_out in product(row_bytes, fan_outs)
    ]
    return pd.DataFrame(rows, columns=["row_bytes", "fan_out", "bytes"])


def safe_fan_out(row_bytes: Iterable[int], budgets: Iterable[int]) -> pd.DataFrame:
    """The most rows that one response holds, and the most that a page of a chain takes.

    A page takes fewer: it keeps room for its pointers, and for every leaf to be ended.
    """
    head = head_of(_DAY)
    bare = row_size(Fact(head, "", "", derived=True))
    rows = []
    for row, budget in product(row_bytes, budgets):
        fit = max(0, budget - envelope_size(0)) // row + 1
        while fit and envelope_size(fit) + fit * row > budget:
            fit -= 1
        on_page = Paging(None, Budget(budget)).capacity(head, row - bare)
        rows.append((row, budget, fit, on_page))
    return pd.DataFrame(rows, columns=["row_bytes", "budget", "safe_fan_out", "leaves_per_page"])
