"""The chain readers over real MCP stdio, with latency added, beside the cost model's predictions.

The prediction is rounds × latency + calls × the cost of a call. That cost is measured apart, with
no latency added, as a line through the smallest response and a full page. An append's is
measured on its own, since it waits for the disk.

python benchmarks/bench_chain.py [--pages 6 40] [--latencies 0 5 50]
"""

import argparse
import tempfile
from itertools import count, product
from pathlib import Path
from statistics import median

import treechain as tc
from timing import print_markdown, seconds
from treechain.graph.readers import ChainReader
from treechain.graph.response import row_size
from treechain.graph.server import connect
from treechain.studies.chain_costs import Assumptions, append_costs, read_costs

CASES = [
    *product(["newest"], ["walk", "walk_next", "gallop", "last"]),
    *product(["read"], ["walk", "gallop", "last"]),
]


def milliseconds(work, *arguments, repeats):
    return 1000 * median(seconds(work, *arguments) for _ in range(repeats))


def build(path, lengths):
    """A day for each length, and a day of one page. Returns their heads and the size of a row."""
    days = {pages: f"2026-08-{at:02}" for at, pages in enumerate(dict.fromkeys([1, *lengths]), 1)}
    with tc.Graph(path, skip_pointer=True) as graph:
        for pages, day in days.items():
            graph.add_many([(day, f"{day}-{n:053}", "qualifies", "f") for n in range(35 * pages)])
        row = row_size(graph.query(f"corrections.{days[1]}").facts[0])
    return {pages: f"corrections.{day}" for pages, day in days.items()}, row


def call_cost(send, page):
    """Milliseconds for a call, and for each byte of its response."""
    reader, points = ChainReader(send), []
    for head in ("nothing", page):
        points.append((milliseconds(reader.read, head, repeats=200), reader.cost.bytes))
    (small_ms, small), (large_ms, large) = points
    per_byte = (large_ms - small_ms) / (large - small)
    return small_ms - per_byte * small, per_byte


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", nargs="+", type=int, default=[6, 40])
    parser.add_argument("--latencies", nargs="+", type=float, default=[0, 5, 50])
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args(argv)
    records, rows, worst = count(), {}, {}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "graph.db")
        heads, row_bytes = build(path, options.pages)
        assume = Assumptions(call_bytes=0, row_bytes=row_bytes)

        def append(reader):
            reader.append(f"new-{next(records)}", "qualifies", "f", valid_from="2026-09-01")

        with connect(path) as send:
            per_call, per_byte = call_cost(send, heads[1])
            per_append = milliseconds(append, ChainReader(send), repeats=100)

        for latency in options.latencies:
            with connect(path, latency_ms=latency) as send:
                runs = {
                    (job, name, pages): (
                        read_costs(name, job, pages, assume),
                        (getattr(ChainReader(send, name), job), heads[pages]),
                    )
                    for pages, (job, name) in product(options.pages, CASES)
                }
                runs["append", "any", "any"] = (
                    append_costs("last", 1, 0, assume),
                    (append, ChainReader(send)),
                )
                for case, (cost, work) in runs.items():
                    calls, rounds, size = (each[0] for each in cost[:3])
                    work_ms = (
                        per_append if case[0] == "append" else calls * per_call + size * per_byte
                    )
                    model = rounds * latency + work_ms
                    took = milliseconds(*work, repeats=options.repeats)
                    cells = rows.setdefault(case, [*case, f"{calls:.0f}", f"{rounds:.0f}"])
                    cells.append(f"{took:,.1f} / {model:,.1f}")
                    if rounds * latency >= 2 * work_ms:
                        worst[latency] = max(worst.get(latency, 0), abs(took / model - 1))

    header = ["job", "strategy", "pages", "calls", "rounds"]
    header += [f"+{latency:g} ms: measured / model, ms" for latency in options.latencies]
    errors = ["largest error where latency is two thirds of the time or more", "", "", "", ""]
    errors += [f"{worst[latency]:.0%}" if latency in worst else "" for latency in options.latencies]
    print_markdown(header, [*rows.values(), errors])
    print(f"A call costs {per_call:.2f} ms, and {1e6 * per_byte:.0f} ns for each byte.")


if __name__ == "__main__":
    main()
