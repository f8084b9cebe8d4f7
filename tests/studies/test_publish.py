import pytest
from made_up import made_up, pages_of

import treechain as tc
from treechain.errors import InputError
from treechain.studies.publish import member_rows, published_sizes
from treechain.tree.outline import Outline

CORPUS, VECTORS = made_up()


@pytest.fixture
def tree():
    tree = tc.TopicTree(tc.TreeConfig(max_leaf_items=64))
    tree.insert(CORPUS["id"], VECTORS, CORPUS["text"])
    return tree


def members_under(graph, node):
    """(id, topic, hint) of all that an agent finds by following edges from `node`."""
    found = []
    for page in pages_of(graph, node):
        assert page.size() <= graph.settings.budget.limit
        for fact in page.facts:
            if fact.predicate == "topic":
                found += members_under(graph, fact.object)
            elif fact.predicate == "member":
                found.append((fact.object, node.partition(".")[2], fact.hint))
    return sorted(found)


def members_of(tree):
    members = tree.members()
    return sorted(zip(members["id"], members["topic"], tree.texts(), strict=True))


def test_an_agent_reaches_every_member_and_no_page_spills(tree):
    graph = tc.Graph(budget=4_000)
    writes = tc.publish(tree, graph)
    chained = graph.query(predicate="next").count
    assert members_under(graph, "topics.__root__") == members_of(tree)
    assert chained > 0
    assert writes == len(tree) + len(tree.topics()) - 1 + chained
    assert graph.audit().empty


def test_publishing_again_follows_the_tree(tree):
    graph = tc.Graph()
    tc.publish(tree, graph, "notes")
    assert tc.publish(tree, graph, "notes") == 0
    tree.remove(CORPUS["id"][:700])
    tree.repair()
    tc.publish(tree, graph, "notes")
    assert members_under(graph, "notes.__root__") == members_of(tree)
    assert graph.query(predicate="member").count == len(tree)
    assert graph.audit().empty


def test_held_members_and_a_root_that_is_a_leaf_are_published():
    tree, graph = tc.TopicTree(), tc.Graph()
    assert tc.publish(tree, graph) == 0
    tree.insert([1], VECTORS[:1])
    tree.insert([2], texts=["no vector yet"])
    tc.publish(tree, graph, hint_length=2)
    found = members_under(graph, "topics.__root__")
    assert found == [("1", "__root__", ""), ("2", "__unassigned_active__", "no")]


def test_the_link_to_held_members_counts_in_the_sizes_and_ends_with_them(tree):
    graph = tc.Graph(page_size=None, budget=10**6)
    tree.insert(["held"], texts=["no vector yet"])
    tc.publish(tree, graph)
    assert members_under(graph, "topics.__root__") == members_of(tree)
    outline, paging = Outline.of(tree), graph.settings.paging
    weights = paging.weigh(member_rows(outline.ids, tree.texts(), None))
    sizes = published_sizes(outline, tree.labels().tolist(), weights, paging)
    assert sizes.unpaged.tolist() == [graph.query(f"topics.{k}").size() for k in tree.topics().key]
    tree.remove(["held"])
    tc.publish(tree, graph)
    assert graph.query("topics.__unassigned_active__", direction="incoming").count == 0


def test_one_more_member_rewrites_no_router(tree):
    graph = tc.Graph(page_size=None)
    tc.publish(tree, graph)
    tree.insert(["new"], VECTORS[:1])
    assert tc.publish(tree, graph) == 1


@pytest.mark.parametrize(
    ("ids", "text", "message"),
    [([7, "7"], "a", "two ids"), ([7, 8], "a" * 50_000, "'7' is too large.*hint_length=")],
)
def test_a_refused_tree_writes_nothing(tree, ids, text, message):
    graph = tc.Graph()
    tree.insert(ids, VECTORS[:2], [text, text])
    with pytest.raises(InputError, match=message):
        tc.publish(tree, graph)
    assert graph.query(predicate="member").count == graph.query(predicate="topic").count == 0
