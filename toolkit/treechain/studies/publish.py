"""Writes a topic tree into a graph, and predicts the responses that its nodes would give."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from treechain.checks import whole_number
from treechain.errors import InputError
from treechain.graph.graph import Graph
from treechain.graph.paging import Leaf, Paging, RowTooLargeError
from treechain.tree.labels import find_words, keywords
from treechain.tree.layout import Array
from treechain.tree.outline import Outline, groups
from treechain.tree.topic_tree import TopicTree

NAMESPACE = "topics"
TOPIC, MEMBER = "topic", "member"


def publish(
    tree: TopicTree, graph: Graph, name: str = NAMESPACE, *, hint_length: int | None = None
) -> int:
    """Write each topic as the node `<name>.<key>`, in one transaction. Returns the rows written.

    Readers start at `<name>.__root__`. A router has a `topic` edge to each child, hinted with its
    keywords, and so has the root to the holding topic. A leaf has a `member` edge to each id,
    hinted with the text or its first `hint_length` characters. A node too large for a page chains.
    Publishing again under the same name adds what is new and ends what is gone.
    """
    if not isinstance(tree, TopicTree) or not isinstance(graph, Graph):
        raise InputError("publish takes a TopicTree and then a Graph")
    if hint_length is not None:
        whole_number("hint_length", hint_length, 0)
    outline, texts = Outline.of(tree), tree.texts()
    rows = member_rows(outline.ids.tolist(), texts, hint_length)
    if len({row.object for row in rows}) < len(rows):
        raise InputError("two ids, such as 7 and '7', would be one and the same text in the graph")
    links = topic_rows(outline, keywords(find_words(texts), outline.homes, outline.parents), name)
    nodes = {
        link.object: [links[i] for i in children.tolist()] + [rows[i] for i in members.tolist()]
        for link, children, members in zip(
            links,
            groups(linked_from(outline) + 1, len(links) + 1)[1:],
            outline.members(),
            strict=True,
        )
    }
    try:
        return graph.mint_nodes(name, nodes)
    except RowTooLargeError:
        paging = graph.settings.paging
        for row, home in zip(rows, outline.homes.tolist(), strict=True):
            if paging.weigh([row])[0] > paging.heaviest(links[home].object):
                raise InputError(
                    f"the member {row.object[:60]!r} is too large for a page at a budget of "
                    f"{paging.budget}: cut the texts with hint_length=, or raise the budget"
                ) from None
        raise


def linked_from(outline: Outline) -> Array:
    """The topic that lists each topic: its parent, the root for the holding topic, or else -1."""
    return np.append(-1, np.maximum(outline.parents[1:], 0))


def member_rows(
    ids: Sequence[object], hints: Sequence[str | None], hint_length: int | None
) -> list[Leaf]:
    return [
        Leaf(MEMBER, str(id_), (hint or "")[:hint_length])
        for id_, hint in zip(ids, hints, strict=True)
    ]


def topic_rows(outline: Outline, labels: Sequence[str], name: str = NAMESPACE) -> list[Leaf]:
    """The row that stands for each topic on its parent's page.

    It holds no count of members, or each new member would replace a row on every level above it.
    """
    keys = outline.topics["key"].tolist()
    return [Leaf(TOPIC, f"{name}.{key}", label) for key, label in zip(keys, labels, strict=True)]


class Sizes(NamedTuple):
    """For each topic: its one unpaged response, and the pages and total size of its chain.

    The last two are NaN where a single row is too large for a page, which `publish` refuses.
    """

    unpaged: Array
    pages: Array
    chained: Array


def published_sizes(outline: Outline, labels: Sequence[str], weights: Array, rule: Paging) -> Sizes:
    """What querying the published tree would return, given `rule.weigh` of each member's row."""
    links = topic_rows(outline, labels)
    owners = np.concatenate([linked_from(outline)[1:], outline.homes])
    weights = np.concatenate([np.array(rule.weigh(links))[1:], weights])
    rows = groups(owners, len(links))
    totals, heaviest = np.zeros((2, len(links)), np.int64)
    np.add.at(totals, owners, weights)
    np.maximum.at(heaviest, owners, weights)

    def chain(node: str, node_weights: list[int]) -> tuple[list[int], float]:
        try:
            pages = rule.pages(node, node_weights)
        except InputError:
            return [], np.nan
        return [page.leaves for page in pages], sum(page.size for page in pages)

    @cache
    def frame(name_length: int, count: int, bound: int) -> tuple[int, int, float]:
        """The sizes less the rows' weights; 0 pages if weights up to `bound` could move a cut."""
        node, nothing = "x" * name_length, [0] * count
        cuts, size = chain(node, nothing)
        return (
            rule.unpaged(node, nothing),
            len(cuts) * (chain(node, [bound] * count)[0] == cuts),
            size,
        )

    # Most chains are cut by their count of rows alone, so nodes of one count share the work.
    sizes: list[tuple[int, float, float]] = []
    for link, own, total, most in zip(links, rows, totals.tolist(), heaviest.tolist(), strict=True):
        unpaged, pages, chained = frame(len(link.object), len(own), 1 << most.bit_length())
        if pages:
            sizes.append((unpaged + total, pages, chained + total))
        else:
            cuts, chained = chain(link.object, weights[own].tolist())
            sizes.append((unpaged + total, len(cuts) or np.nan, chained))
    return Sizes(*map(np.array, zip(*sizes, strict=True)))
