"""Stands in for a client that silently discards any response over its size limit."""

from collections.abc import Sequence
from typing import Any

from treechain.graph.response import Answer, Budget, Fact
from treechain.graph.tools import Call, Transport


class SpillingClient:
    """A `Transport` that, with no error, delivers nothing of a response over its budget.

    `spilled` keeps the lost responses, as a real client keeps them in files that nobody reads.
    """

    def __init__(self, transport: Transport, budget: Budget | int = Budget.limit) -> None:
        self.transport, self.budget = transport, Budget.of(budget)
        self.spilled: list[str] = []

    def __call__(self, calls: Sequence[Call]) -> list[str]:
        texts = self.transport(calls)
        self.spilled += [text for text in texts if not self.budget.fits(text)]
        return [text if self.budget.fits(text) else "" for text in texts]

    def query(self, **arguments: Any) -> tuple[Fact, ...]:
        """The rows that reach the model."""
        (text,) = self([Call("query", arguments)])
        return Answer.from_json(text).facts if text else ()
