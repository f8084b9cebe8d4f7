import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from graph_helpers import DAY, HEAD, events, leaves, pages, sql

from treechain import Budget, Graph, TreechainError

WRITER = f"""
import sys
from treechain import Graph
path, name, count = sys.argv[1:]
graph = Graph(path, page_size=5, skip_pointer=True)
for n in range(int(count)):
    graph.add(f"{{name}}-{{n}}", "qualifies", "fact", valid_from="{DAY}")
    print(f"{{name}}-{{n}}", flush=True)
"""


def writer(path, name, count):
    command = [sys.executable, "-c", WRITER, path, name, str(count)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def test_four_writers_and_killed_ones_lose_no_acknowledged_write(tmp_path):
    path, chance = tmp_path / "g.db", random.Random(0)
    steady = [writer(path, f"w{n}", 150) for n in range(4)]
    acknowledged = []
    for n in range(8):
        doomed = writer(path, f"killed{n}", 10**6)
        acknowledged.append(doomed.stdout.readline().strip())
        time.sleep(chance.random() * 0.03)
        doomed.kill()
        acknowledged += doomed.stdout.read().split("\n")[:-1]
        doomed.communicate()
    for process in steady:
        acknowledged += process.communicate()[0].split()
        assert process.returncode == 0

    graph = Graph(path)
    filed = [leaf.object for leaf in leaves(graph)]
    assert len(acknowledged) >= 608 and set(acknowledged) <= set(filed)
    assert len(filed) == len(set(filed)) == graph.query("fact", direction="incoming").count
    assert len(pages(graph)) == -(-len(filed) // 5) == graph.query(predicate="next").count + 1
    assert graph.audit().empty


def test_paging_while_another_process_writes_neither_skips_nor_repeats(tmp_path):
    graph = Graph(tmp_path / "g.db", page_size=5)
    other = writer(graph.path, "w", 10**6)
    seen, cursor, totals = [], None, set()
    try:
        for _ in range(20):
            other.stdout.readline()
        for _ in range(60):
            answer = graph.query("fact", direction="incoming", limit=3, cursor=cursor)
            seen += [fact.subject for fact in answer.facts]
            cursor = answer.cursor
            totals.add(len(seen) + answer.withheld)
            for _ in range(4):
                other.stdout.readline()
            time.sleep(0.002)
    finally:
        other.kill()
        other.communicate()
    assert seen == [f"w-{n}" for n in range(180)]
    assert len(totals) > 1, "the writer never ran between two pages"


def test_threads_can_share_a_graph():
    graph = Graph(page_size=3)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: graph.add(f"r{n}", "retracts", "f", valid_from=DAY), range(200)))
    assert len(leaves(graph)) == 200 and graph.audit().empty


def test_a_file_keeps_its_settings_and_refuses_others(tmp_path):
    path = tmp_path / "odd name?#%.db"
    with Graph(path, page_size=2, budget=Budget(9000, "runes"), skip_pointer=True) as graph:
        graph.add_many(events(3))
    with Graph(path) as again:
        assert again.settings == graph.settings
        again.add_many(events(2, start=3))
        assert again.query(HEAD, "last").facts[0].object == f"{HEAD}.3"
    assert [file.name for file in tmp_path.iterdir()] == [path.name]
    with pytest.raises(TreechainError, match="made with page_size=2, not 35"):
        Graph(path, page_size=35)
    with pytest.raises(TreechainError, match="readonly"):
        Graph(path, read_only=True).add("a", "p", "b")


def test_foreign_newer_and_cut_off_files_are_refused_untouched(tmp_path):
    text, foreign, newer, cut = (tmp_path / name for name in ("text", "foreign", "newer", "cut"))
    text.write_text("time,subject,predicate,object\n" * 50)
    sql(foreign, "CREATE TABLE notes (body)")
    for path in (newer, cut):
        with Graph(path) as graph:
            graph.add_many(events(500))
    sql(newer, "PRAGMA user_version = 2")
    cut.write_bytes(cut.read_bytes()[:20_000])
    causes = {
        text: "not a database",
        foreign: "not a treechain",
        newer: "format 2",
        cut: "malformed",
    }
    for path, cause in causes.items():
        before = path.read_bytes()
        with pytest.raises(TreechainError, match=cause):
            Graph(path)
        assert path.read_bytes() == before
    with pytest.raises(TreechainError, match="does not exist"):
        Graph(tmp_path / "nowhere" / "g.db")
