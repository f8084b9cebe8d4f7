"""The graph: edges in SQLite, responses of measured size, and the indexes that bound them."""

from treechain.graph.chain import PageFullError, Receipt
from treechain.graph.graph import Graph
from treechain.graph.paging import Leaf, Paging
from treechain.graph.response import Answer, Budget, Fact

__all__ = ["Answer", "Budget", "Fact", "Graph", "Leaf", "PageFullError", "Paging", "Receipt"]
