import pytest
from graph_helpers import DAY, HEAD, events

from treechain import Graph
from treechain.errors import InputError
from treechain.graph import Answer
from treechain.graph.readers import STRATEGIES, ChainReader
from treechain.graph.server import connect
from treechain.graph.tools import Call


@pytest.fixture(scope="module")
def graph(tmp_path_factory):
    graph = Graph(tmp_path_factory.mktemp("served") / "g.db", skip_pointer=True)
    graph.add_many(events(400, hint=lambda n: "記録🙂"))
    graph.add_many([(DAY, "hub", "p", f"o{n}") for n in range(500)])
    return graph


@pytest.fixture(scope="module")
def send(graph):
    with connect(graph.path) as transport:
        yield transport


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("job", ["newest", "read"])
def test_readers_find_and_spend_the_same_over_mcp(graph, send, strategy, job):
    local, remote = ChainReader(graph, strategy), ChainReader(send, strategy)
    assert getattr(remote, job)(HEAD) == getattr(local, job)(HEAD)
    assert remote.cost == local.cost


def test_writes_arrive(graph, send):
    ChainReader(send).append("new", "retracts", "old", valid_from="2020-01-01", hint="[1]")
    assert graph.query("corrections.2020-01-01").facts[0].hint == "[1]"
    ended = send([Call("invalidate", {"subject": "new", "predicate": "retracts", "object": "old"})])
    assert ended == ['{"writes":2}'] and graph.query("corrections.2020-01-01").count == 0


def test_the_server_is_bounded_unless_switched(graph, send):
    for text in send([Call("query", {"entity": "hub"} | b) for b in ({}, {"budget": 10**6})]):
        assert Answer.from_json(text).resolution == "truncated" and len(text.encode()) <= 40_000
    with connect(graph.path, "--unbounded") as unbounded:
        assert unbounded([Call("query", {"entity": "hub"})]) == [graph.query("hub").to_json()]


@pytest.mark.parametrize(
    ("tool", "arguments", "cause"),
    [
        ("query", {}, "needs an entity"),
        ("query", {"entity": "hub", "limt": 3}, "no argument 'limt'"),
        ("query", {"entity": "hub", "direction": "up"}, "direction"),
        ("query", {"entity": "hub", "limit": "many"}, "limit"),
        ("query", {"entity": "hub", "limit": -1}, "limit"),
        ("query", {"entity": "hub", "cursor": "x"}, "cursor"),
        ("add", {"subject": "a", "predicate": "p"}, "object"),
        ("add", {"subject": "a", "predicate": "p", "object": "b", "valid_from": "x"}, "valid_from"),
        ("add", {"subject": HEAD, "predicate": "p", "object": "b"}, "minted page"),
        ("invalidate", {"subject": "a", "predicate": "p", "object": "b"}, "no edge"),
        ("delete", {}, "delete"),
    ],
)
def test_bad_arguments_name_their_cause_and_the_server_goes_on(send, tool, arguments, cause):
    with pytest.raises(InputError, match=cause):
        send([Call(tool, arguments)])
    assert Answer.from_json(send([Call("query", {"entity": "r1"})])[0]).count == 1
