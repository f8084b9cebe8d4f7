"""Topic trees and append-only chains that keep an agent's memory readable in bounded responses."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from treechain.corpus.datasets import load_corpus as load_corpus
    from treechain.corpus.datasets import load_events as load_events
    from treechain.corpus.embedding import embed as embed
    from treechain.corpus.embedding import embed_with_details as embed_with_details
    from treechain.corpus.readers import read_corpus as read_corpus
    from treechain.corpus.readers import read_events as read_events
    from treechain.corpus.readers import read_vectors as read_vectors
    from treechain.errors import InputError as InputError
    from treechain.errors import TreechainError as TreechainError
    from treechain.graph import Budget as Budget
    from treechain.graph import Graph as Graph
    from treechain.graph.chain import PageFullError as PageFullError
    from treechain.graph.store import StoreError as StoreError
    from treechain.plots.icicle import icicle as icicle
    from treechain.studies.publish import publish as publish
    from treechain.studies.skip_pointer import break_even as break_even
    from treechain.studies.tune import tune as tune
    from treechain.tree.config import TreeConfig as TreeConfig
    from treechain.tree.invariants import InvariantError as InvariantError
    from treechain.tree.topic_tree import TopicTree as TopicTree

# Names load on first use, so that `import treechain` pays for none of pandas, numba or torch.
_HOMES = {
    "load_corpus": "corpus.datasets",
    "load_events": "corpus.datasets",
    "embed": "corpus.embedding",
    "embed_with_details": "corpus.embedding",
    "read_corpus": "corpus.readers",
    "read_events": "corpus.readers",
    "read_vectors": "corpus.readers",
    "TreechainError": "errors",
    "InputError": "errors",
    "PageFullError": "graph.chain",
    "StoreError": "graph.store",
    "InvariantError": "tree.invariants",
    "icicle": "plots.icicle",
    "publish": "studies.publish",
    "tune": "studies.tune",
    "Budget": "graph",
    "Graph": "graph",
    "break_even": "studies.skip_pointer",
    "TreeConfig": "tree.config",
    "TopicTree": "tree.topic_tree",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'treechain' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"treechain.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted(__all__)
