from collections import Counter
from functools import cache
from itertools import product

import numpy as np
import pytest
from graph_helpers import DAY, HEAD, events, faults

from treechain import Graph, TreechainError
from treechain.graph import Answer
from treechain.graph.paging import page_name
from treechain.graph.readers import POINTER_STRATEGIES, STRATEGIES, ChainReader
from treechain.graph.spill import SpillingClient
from treechain.graph.tools import Tools
from treechain.studies.chain_costs import (
    Assumptions,
    append_costs,
    counted_against_model,
    log_costs,
    read_costs,
)

JOBS = ("newest", "read")


def cached(transport):
    """Only the head and the last two pages change as a chain grows, so the rest is read once."""
    texts = {}

    def send(calls):
        keys = [(call.arguments["entity"], call.arguments.get("predicate")) for call in calls]
        for key, call in zip(keys, calls, strict=True):
            if key not in texts:
                (texts[key],) = transport([call])
        return [texts[key] for key in keys]

    return send, texts


@pytest.mark.parametrize(("strategy", "job"), list(product(STRATEGIES, JOBS)))
def test_the_model_counts_calls_and_rounds_exactly_for_1_to_1000_pages(strategy, job, monkeypatch):
    monkeypatch.setattr(Answer, "from_json", cache(Answer.from_json))
    graph = Graph(page_size=1, skip_pointer=strategy in POINTER_STRATEGIES)
    send, texts = cached(Tools(graph))
    reader, counted = ChainReader(send, strategy), []
    for length in range(1, 1001):
        graph.add(f"r{length}", "qualifies", "f", valid_from=DAY)
        for key in product([page_name(HEAD, p) for p in (1, length - 1, length)], [None, "next"]):
            texts.pop(key, None)
        found = getattr(reader, job)(HEAD)
        if job == "read":
            assert len(found) == length
        assert (found if job == "newest" else found[-1]).object == f"r{length}"
        counted.append((reader.cost.calls, reader.cost.rounds))
    model = read_costs(strategy, job, range(1, 1001), Assumptions())
    assert counted == list(zip(model.calls, model.rounds, strict=True))


def test_the_model_counts_bytes_within_two_percent():
    table = counted_against_model([1, 2, 7, 40])
    assert np.allclose(table["bytes"], table["model_bytes"], rtol=0.02)


@pytest.mark.parametrize(("strategy", "keeper"), list(product(STRATEGIES, ["server", "client"])))
@pytest.mark.parametrize("reads", ["during", "after"])
def test_the_model_of_a_whole_day_equals_a_day_lived(strategy, keeper, reads):
    pointer = strategy in POINTER_STRATEGIES
    by_client = pointer and keeper == "client"
    graph = Graph(page_size=3, skip_pointer="client" if by_client else pointer)
    graph.add("first", "qualifies", "f", valid_from=DAY)
    reader = ChainReader(graph, strategy, keeps_pointer=by_client)
    spent = Counter(calls=1, rounds=1, writes=2)  # that first append, less the calendar's links

    def read_once_each(times):
        for job in JOBS * times:
            getattr(reader, job)(HEAD)
            spent.update(vars(reader.cost))

    for n in range(31):
        read_once_each(reads == "during")
        reader.append(f"r{n}", "qualifies", "f", valid_from=DAY)
        spent.update(vars(reader.cost))
    read_once_each(1 if reads == "during" else 32)

    assume = Assumptions(keeper, whole_day_share=0.5, reads_per_append=2, reads=reads)
    model = log_costs(strategy, [[3] * 10 + [2]], assume)
    assert all(spent[name] == model[name] for name in ("calls", "rounds", "writes"))
    assert append_costs(strategy, 32, 10, assume).writes == spent["writes"]
    assert graph.audit().empty


@pytest.mark.parametrize(("strategy", "job"), list(product(POINTER_STRATEGIES, JOBS)))
def test_the_model_of_lost_updates_is_the_mean_over_all_of_them(strategy, job):
    length, lost, mean = 5, 0.3, np.zeros(3)
    for moved in product([True, False], repeat=length - 1):
        graph = Graph(page_size=1, skip_pointer="client")
        for n, keeps in enumerate([False, *moved]):
            ChainReader(graph, keeps_pointer=keeps).append(f"r{n}", "retracts", "f", valid_from=DAY)
        reader = ChainReader(graph, strategy)
        found = getattr(reader, job)(HEAD)
        wrong = (found if job == "newest" else found[-1]).object != f"r{length - 1}"
        chance = np.prod([1 - lost if keeps else lost for keeps in moved])
        mean += chance * np.array([reader.cost.calls, reader.cost.rounds, wrong])
    model = read_costs(strategy, job, length, Assumptions(lost_updates=lost))
    assert mean == pytest.approx([model.calls[0], model.rounds[0], model.wrong[0]])


def test_a_stale_pointer_fools_only_the_trusting_reader_and_audit_names_it(tmp_path):
    graph = Graph(tmp_path / "g.db", page_size=2, skip_pointer=True)
    graph.add_many(events(6))
    Graph(graph.path, skip_pointer=False).add_many(events(4, start=6))
    trusting, verifying = ChainReader(graph, "last_trusted"), ChainReader(graph, "last")
    assert (trusting.newest(HEAD).object, len(trusting.read(HEAD))) == ("r5", 6)
    assert (verifying.newest(HEAD).object, len(verifying.read(HEAD))) == ("r9", 10)
    assert faults(graph) == [("stale_pointer", HEAD)]
    assert graph.repair() == 1 and trusting.newest(HEAD).object == "r9"


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_readers_cope_with_empty_chains_and_ended_pages(strategy):
    graph = Graph(page_size=2, skip_pointer=True)
    reader = ChainReader(graph, strategy)
    assert reader.newest(HEAD) is None and reader.read(HEAD) == []
    graph.add_many(events(12))
    for n in (2, 3, 6, 7, 9, 10, 11):
        graph.invalidate(f"r{n}", "qualifies", f"f{n}")
    assert reader.newest(HEAD).object == "r8"
    assert [leaf.object for leaf in reader.read(HEAD)] == ["r0", "r1", "r4", "r5", "r8"]
    assert len(ChainReader(graph, strategy, status="all").read(HEAD)) == 12


@pytest.mark.parametrize(("strategy", "bounded"), list(product(STRATEGIES, [True, False])))
def test_readers_lose_no_row_to_a_client_with_a_smaller_budget(strategy, bounded):
    graph = Graph(skip_pointer=True)
    graph.add_many(events(150, hint=lambda n: "é" * 300))
    client = SpillingClient(Tools(graph, bounded=bounded), budget=8000)
    assert client.query(entity=HEAD) == () and len(client.spilled) == 1
    found = ChainReader(client, strategy).read(HEAD)
    assert [leaf.object for leaf in found] == [f"r{n}" for n in range(150)]


def test_a_row_that_the_client_can_never_take_is_an_error():
    graph = Graph()
    graph.add_many(events(1, hint=lambda n: "x" * 5000))
    with pytest.raises(TreechainError, match="cannot hold"):
        ChainReader(SpillingClient(Tools(graph), budget=2000)).read(HEAD)


def test_a_loop_is_an_error_and_a_wild_pointer_is_not_believed():
    graph = Graph(mint=False)
    graph.add(HEAD, "qualifies", "r0")
    graph.add(HEAD, "last", f"{HEAD}.7")
    assert ChainReader(graph, "last").newest(HEAD).object == "r0"
    graph.add(HEAD, "next", HEAD)
    with pytest.raises(TreechainError, match="broken"):
        ChainReader(graph).read(HEAD)
