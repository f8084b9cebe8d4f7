"""Every method of the tree at 1,000, 100,000 and 1,000,000 members, and its memory."""

import argparse
import os
import pickle
import signal
import tempfile
import threading
import time
import tracemalloc
from pathlib import Path
from statistics import median

import numpy as np

import treechain as tc
from timing import print_markdown, seconds
from treechain.progress import QUIET_VARIABLE


def stretched(real, n):
    """The real vectors and, past their number, blends of nine parts of one to four of another."""
    random, vectors = np.random.default_rng(0), np.empty((n, real.shape[1]), np.float32)
    for start in range(0, n, len(real)):
        part = vectors[start : start + len(real)]
        part[:] = real[random.permutation(len(real))[: len(part)]]
        if start:
            part += 4 / 9 * real[random.permutation(len(real))[: len(part)]]
    return vectors


def fill_and_empty(ids, vectors, repeats):
    order = [ids[i] for i in np.random.default_rng(0).permutation(len(ids))]
    rounds = []
    for _ in range(repeats):
        tree = tc.TopicTree()
        rounds.append((seconds(tree.insert, ids, vectors), seconds(tree.remove, order)))
    insert, remove = (median(times) / len(ids) * 1e6 for times in zip(*rounds, strict=True))
    return {"insert, µs a member": f"{insert:.2f}", "remove, µs a member": f"{remove:.2f}"}


def memory(vectors):
    """All that a tree allocates, ids included, when it grows in a hundred batches."""
    tracemalloc.start()
    tree, step = tc.TopicTree(), len(vectors) // 100
    for start in range(0, len(vectors), step):
        tree.insert([f"id-{i}" for i in range(start, start + step)], vectors[start : start + step])
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return {"memory against the int16 vectors": f"{held / (2 * vectors.size):.2f}×"}


def ctrl_c(ids, vectors):
    """The longest wait for Ctrl-C, pressed at several moments of an insert."""
    waits = []
    for delay in (0.05, 0.3, 0.6, 1.5):
        timer = threading.Timer(delay, signal.raise_signal, [signal.SIGINT])
        tree, start = tc.TopicTree(), time.perf_counter()
        timer.start()
        try:
            tree.insert(ids, vectors)
            timer.cancel()
        except KeyboardInterrupt:
            waits.append(time.perf_counter() - start - delay)
    return {"Ctrl-C in an insert, longest wait in s": f"{max(waits):.2f}" if waits else "–"}


def methods(ids, vectors, folder):
    tree, queries, path = tc.TopicTree(), vectors[:1_000] + vectors[-1_000:] / 3, folder / "tree"
    tree.insert(ids, vectors)
    calls = {
        "tuned insert": lambda: tc.TopicTree(tc.TreeConfig.tuned()).insert(ids, vectors),
        "first search, which calibrates": lambda: tree.search(queries[0]),
        "search, 1,000 queries": lambda: tree.search(queries),
        "exact search, 1,000 queries": lambda: tree.search(queries, exact=True),
        "1,000 single searches": lambda: [tree.search(query) for query in queries],
        "1,000 single removals": lambda: [tree.remove(id_) for id_ in ids[:1_000]],
        "1,000 single inserts": lambda: list(map(tree.insert, ids[:1_000], vectors)),
        "route every member": lambda: tree.route(vectors),
        "lock and unlock every member": lambda: (tree.lock(ids), tree.unlock(ids)),
        "transfer 100": lambda: tree.transfer(ids[:100], tree.route(vectors[0])[0]),
        **{name: getattr(tree, name) for name in ("maintain", "topics", "members", "events")},
        **{name: getattr(tree, name) for name in ("check", "fingerprint")},
        "save": lambda: tree.save(path),
        "load": lambda: tc.TopicTree.load(path),
        "pickle and unpickle": lambda: pickle.loads(pickle.dumps(tree)),
        "repair": tree.repair,
    }
    return {f"{name}, s": f"{seconds(call):.3f}" for name, call in calls.items()}


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1_000, 100_000, 1_000_000])
    options = parser.parse_args(argv)
    os.environ[QUIET_VARIABLE] = "1"
    real = tc.embed(tc.load_corpus("food", limit=101_000).text, precision="fast")
    columns = []
    with tempfile.TemporaryDirectory() as folder:
        for n in [5_000, *options.sizes]:  # the first warms every kernel up
            ids, vectors = [f"id-{i}" for i in range(n)], stretched(real, n)
            columns.append(fill_and_empty(ids, vectors, 7) | memory(vectors))
            columns[-1] |= ctrl_c(ids, vectors) | methods(ids, vectors, Path(folder))
    print_markdown(
        ["", *(f"{n:,}" for n in options.sizes)],
        ([row, *(column[row] for column in columns[1:])] for row in columns[0]),
    )


if __name__ == "__main__":
    main()
