"""Named trees: a wing's drawers, filed one at a time, and whole trees published at once."""

from collections.abc import Iterable, Mapping

from treechain.errors import InputError
from treechain.graph.chain import Chains, NewLeaf, Receipt
from treechain.graph.paging import Leaf, split_page
from treechain.graph.settings import WING_PREFIX, check_leaf_name, check_namespace, check_text
from treechain.graph.store import below
from treechain.progress import progress

TIERS = {"must": "What every session must load", "ref": "What to look up when needed"}


def drawer_path(
    drawer: str, wing: str, tier: str, namespace: str, name: str, hint: str
) -> list[tuple[str, Leaf]]:
    """The three edges from a wing's root to a drawer, each with the head that it hangs on."""
    if "." in check_text("wing", wing):
        raise InputError(f"a wing's name cannot hold a dot, as {wing!r} does")
    if not isinstance(tier, str) or tier not in TIERS:
        raise InputError(f"tier is 'must' or 'ref', not {tier!r}")
    root = f"{WING_PREFIX}{wing}.root"
    tier_node = f"{root}.{tier}"
    node = _check_head(f"{tier_node}.{check_leaf_name('namespace', namespace)}")
    return [
        (root, Leaf(tier, tier_node, TIERS[tier])),
        (tier_node, Leaf(namespace, node, "Drawers in this namespace")),
        (node, _check_leaf(Leaf(name, drawer, hint))),
    ]


def file_path(chains: Chains, path: list[tuple[str, Leaf]], now: str) -> Receipt:
    """Mint whichever edges of `path` are missing."""
    receipt, writes = Receipt(), 0
    for head, leaf in path:
        writes += chains.adopt(head, now)
        receipt = Receipt()
        if not open_leaves(chains, head, leaf.predicate, leaf.object):
            receipt = chains.append(head, [_new(leaf, now)], now)
        writes += receipt.writes
    return receipt._replace(writes=writes)


def open_leaves(chains: Chains, head: str, predicate: str, target: str) -> list[int]:
    """The ids of the open leaves with this predicate and object, on any page of the chain."""
    rows = chains.db.execute(
        """SELECT id FROM edges WHERE object = ? AND +head = ? AND +predicate = ?
        AND weight IS NOT NULL AND valid_to IS NULL""",
        (target, head, predicate),
    )
    return [row for (row,) in rows]


def mint_nodes(
    chains: Chains, namespace: str, nodes: Mapping[str, Iterable[Leaf]], now: str
) -> int:
    """Make the open leaves under `namespace` exactly these. Returns the rows written."""
    check_namespace(namespace)
    if namespace == chains.settings.namespace:
        raise InputError(f"the namespace {namespace!r} belongs to the corrections index")
    prefix = f"{namespace}."
    rows = chains.db.execute(
        """SELECT head, predicate, object, hint, id FROM edges
        WHERE (head = ? OR head >= ? AND head < ?)
        AND derived AND weight IS NOT NULL AND valid_to IS NULL""",
        (namespace, *below(prefix)),
    )
    unwanted = {row[:4]: row[4] for row in rows}
    writes = 0
    with progress(len(nodes), "Minting", "node") as bar:
        for head, leaves in nodes.items():
            if not _check_head(check_text("a node", head)).startswith(prefix):
                raise InputError(f"the node {head!r} does not start with {prefix!r}")
            wanted = dict.fromkeys(_check_leaf(Leaf(*leaf)) for leaf in leaves)
            new = [_new(leaf, now) for leaf in wanted if not unwanted.pop((head, *leaf), None)]
            if new:
                writes += chains.append(head, new, now).writes
            bar.update()
    return writes + chains.store.end(list(unwanted.values()), now)


def _new(leaf: Leaf, now: str) -> NewLeaf:
    return *leaf, now, None, None


def _check_head(node: str) -> str:
    head, page = split_page(node)
    if page > 1:
        raise InputError(f"the name {node!r} would collide with page {page} of {head!r}")
    return node


def _check_leaf(leaf: Leaf) -> Leaf:
    check_leaf_name("a leaf's name", leaf.predicate)
    check_text("a leaf's record", leaf.object)
    check_text("hint", leaf.hint, blank=True)
    return leaf
