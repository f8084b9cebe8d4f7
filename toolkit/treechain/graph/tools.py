"""The three tools that a client sees, and the transport that calls them in process."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from treechain.graph.graph import Graph
from treechain.graph.query import Direction, Status
from treechain.graph.response import Budget, to_json


class Call(NamedTuple):
    tool: str
    arguments: Mapping[str, Any]


# One round: the calls may run at once, and their texts come back in the same order.
Transport = Callable[[Sequence[Call]], list[str]]


class Tools:
    """`add`, `query` and `invalidate` on a graph, answering in JSON. Also a `Transport`.

    With `bounded=False`, a query that names no bound returns everything, however large.
    """

    NAMES = ("add", "query", "invalidate")

    def __init__(self, graph: Graph, *, bounded: bool = True) -> None:
        self.graph, self.bounded = graph, bounded

    def __call__(self, calls: Sequence[Call]) -> list[str]:
        return [getattr(self, tool)(**arguments) for tool, arguments in calls]

    def add(
        self,
        subject: str,
        predicate: str,
        object: str,
        valid_from: str | None = None,
        valid_to: str | None = None,
        hint: str = "",
    ) -> str:
        """Add an edge. Times are ISO 8601. A correction is also filed in the index, by its day."""
        receipt = self.graph.add(subject, predicate, object, valid_from, valid_to, hint)
        return to_json(receipt._asdict())

    def query(
        self,
        entity: str | None = None,
        predicate: str | None = None,
        as_of: str | None = None,
        direction: Direction = "outgoing",
        status: Status = "current",
        limit: int | None = None,
        budget: int | None = None,
        cursor: str | None = None,
    ) -> str:
        """Edges of an entity, a predicate or both, oldest first.

        If the resolution is `truncated`, repeat the query with the `cursor` to get the rest.
        If an edge has the predicate `next`, the node goes on at that edge's object.
        A query covers one such page only. Filtering by `predicate`, or by the status `ended`, hides
        its `next`: ask again with the predicate `next` to learn whether more pages follow.
        """
        ceiling = self.graph.settings.budget
        bound = None if budget is None else Budget(budget, ceiling.unit)
        if self.bounded and (bound is None or bound.limit > ceiling.limit):
            bound = ceiling
        return self.graph.query(
            entity, predicate, as_of, direction, status, limit=limit, budget=bound, cursor=cursor
        ).to_json()

    def invalidate(self, subject: str, predicate: str, object: str, at: str | None = None) -> str:
        """End an edge, now or at an ISO 8601 time. Nothing is deleted."""
        return to_json({"writes": self.graph.invalidate(subject, predicate, object, at)})
