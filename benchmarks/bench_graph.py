"""What minting costs over plain SQLite, and how every graph operation scales.

python benchmarks/bench_graph.py [EVENTS] [--sizes 1000 100000 1000000]
"""

import argparse
import os
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd

import treechain as tc
from timing import print_markdown, seconds
from treechain.corpus.sources import open_events
from treechain.graph import Leaf
from treechain.graph.readers import ChainReader

DAY = "2026-08-30"
HEAD = f"corrections.{DAY}"


def one_day(count):
    return [(DAY, f"record-{n}", "qualifies", f"fact-{n}") for n in range(count)]


def load_against_executemany(log, folder, repeats):
    """The baseline inserts the very rows that add_many wrote, ready made, into the same table."""
    predicates = log["predicate"].unique()
    ours, plain = [], []
    for repeat in range(repeats):
        minted, empty = folder / f"minted-{repeat}.db", folder / f"plain-{repeat}.db"
        with tc.Graph(minted, correction_predicates=predicates) as graph:
            ours.append(seconds(lambda: graph.add_many(log)))
        tc.Graph(empty).close()
        with closing(sqlite3.connect(minted)) as db:
            rows = db.execute("SELECT * FROM edges").fetchall()
        with closing(sqlite3.connect(empty)) as db:
            db.execute("PRAGMA cache_size = -65536")
            insert = f"INSERT INTO edges VALUES ({','.join('?' * len(rows[0]))})"
            plain.append(seconds(db.executemany, insert, rows) + seconds(db.commit))
    ratio = median(a / b for a, b in zip(ours, plain, strict=True))
    what = f"`add_many` of {len(log):,} events, against `executemany` of its {len(rows):,} rows"
    return [what, f"{median(ours):.2f} s", f"{median(plain):.2f} s", f"{ratio:.2f}×"]


def add_to_long_against_short(path):
    """Both days lie in one graph. The short day is a new one each time, so it stays one page."""
    with tc.Graph(path) as graph:
        graph.add_many(one_day(1000 * 35))
        times = {"long": [], "short": []}
        for day in pd.date_range("2025-01-01", periods=30):
            graph.add(f"first-{day}", "qualifies", "fact", valid_from=day)
            for n in range(34):
                for kind, when in (("long", DAY), ("short", day.date().isoformat())):
                    edge = f"{kind}-{day}-{n}", "qualifies", "fact"
                    times[kind].append(seconds(graph.add, *edge, valid_from=when))
    long, short = (1e6 * median(times[kind]) for kind in ("long", "short"))
    what = f"`add` to a day of 1,000 pages, against one page ({'file' if path else 'memory'})"
    return [what, f"{long:.0f} µs", f"{short:.0f} µs", f"{long / short:.2f}×"]


def random_log(count):
    """Half the events fall on one day, and all correct one fact: the worst chain and hub."""
    random = np.random.default_rng(0)
    days = random.integers(0, 1000, count) * random.integers(0, 2, count)
    return pd.DataFrame(
        {
            "time": pd.Timestamp(DAY, tz="UTC") - pd.to_timedelta(days, "D"),
            "subject": [f"{n:016x}" for n in random.integers(0, 2**62, count)],
            "predicate": "qualifies",
            "object": "hub",
            "hint": "a short reason",
        }
    )


def page_through(graph):
    cursor = None
    while cursor := graph.query("hub", direction="incoming", budget=40_000, cursor=cursor).cursor:
        pass


def command(*arguments):
    run = [sys.executable, "-m", "treechain", *map(str, arguments)]
    return seconds(lambda: subprocess.run(run, check=True, capture_output=True))


def scaling(count, folder):
    """Microseconds: for each item of a bulk operation, or for one call on a graph of that size."""
    log, path = random_log(count), folder / f"scale-{count}.db"
    log.to_csv(folder / "log.csv", index=False)
    graph, unminted = tc.Graph(path), tc.Graph(mint=False)
    unminted.add_many(log)
    nodes = {
        f"t.n{start}": [Leaf("member", name) for name in log["subject"].iloc[start : start + 100]]
        for start in range(0, count, 100)
    }
    bulk = {
        "add_many": lambda: graph.add_many(log),
        "query, unbounded": lambda: graph.query("hub", direction="incoming"),
        "query, paged to the end": lambda: page_through(graph),
        "corrections(since)": lambda: graph.corrections(since="2000-01-01"),
        "ChainReader.read": lambda: ChainReader(graph).read(HEAD),
        "audit": graph.audit,
        "repair of every leaf": unminted.repair,
        "mint_nodes": lambda: graph.mint_nodes("t", nodes),
        "mint_nodes again": lambda: graph.mint_nodes("t", nodes),
        "break_even": lambda: tc.break_even(log),
    }
    times = {f"{name}, per item": seconds(work) / count for name, work in bulk.items()}
    times["treechain audit, per item"] = command("audit", path) / count
    times["treechain break-even, per item"] = command("break-even", folder / "log.csv") / count
    cursor = graph.corrections(since="2100-01-01").attrs["cursor"]
    single = {
        "add": lambda n: graph.add(f"new-{n}", "qualifies", "hub", valid_from=DAY),
        "invalidate": lambda n: graph.invalidate(f"new-{n}", "qualifies", "hub"),
        "invalidate again": lambda n: graph.invalidate(f"new-{n}", "qualifies", "hub"),
        "file": lambda n: graph.file(f"drawer-{n}", "x", "ref", "notes", f"note-{n}"),
        "query of a page": lambda n: graph.query(HEAD),
        "corrections(since), none new": lambda n: graph.corrections(since="2026-09-01"),
        "corrections(after)": lambda n: graph.corrections(after=cursor),
        "ChainReader.newest, gallop": lambda n: ChainReader(graph, "gallop").newest(HEAD),
    }
    for name, work in single.items():
        times[f"{name}, per call"] = median(seconds(work, n) for n in range(21))
    graph.close()
    return {name: 1e6 * value for name, value in times.items()}


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("events", nargs="?", default="hpo", help="every row counts as a correction")
    parser.add_argument("--sizes", nargs="*", type=int, default=[1000, 100_000, 1_000_000])
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args(argv)
    os.environ["TREECHAIN_QUIET"] = "1"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        load = load_against_executemany(open_events(options.events), folder, options.repeats)
        adds = map(add_to_long_against_short, [None, folder / "days.db"])
        print_markdown(["what", "time", "baseline", "ratio"], [load, *adds])
        table = pd.DataFrame({f"{count:,}": scaling(count, folder) for count in options.sizes})
    print_markdown(["µs", *table], table.map("{:,.1f}".format).itertuples())


if __name__ == "__main__":
    main()
