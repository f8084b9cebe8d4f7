"""A whole `tune` on two cores against one, and its time by the size of the corpus."""

import argparse
import os
import statistics
import time

import numpy as np
from joblib.externals.loky import get_reusable_executor

import treechain as tc
from timing import print_markdown
from treechain.progress import QUIET_VARIABLE


def timed(corpus, vectors, jobs):
    get_reusable_executor().shutdown(wait=True)  # so that each run pays for starting its workers
    start = time.perf_counter()
    tuning = tc.tune(corpus, vectors=vectors, jobs=jobs)
    return time.perf_counter() - start, tuning


def speed_up(corpus, vectors, repeats):
    rounds = []
    for _ in range(repeats):
        (one, serial), (two, parallel) = (timed(corpus, vectors, jobs) for jobs in (1, 2))
        assert serial.runs.equals(parallel.runs)
        rounds.append((one, two, one / two))
    one, two, ratio = map(statistics.median, zip(*rounds, strict=True))
    return f"{len(corpus):,}", len(serial.runs), f"{one:.2f}", f"{two:.2f}", f"{ratio:.2f}×"


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1_000, 10_000, 100_000])
    parser.add_argument("--vectors", help="a .npy file, in place of embedding the food names")
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args(argv)
    corpus = tc.load_corpus("food", max(given.sizes))
    vectors = (
        np.load(given.vectors) if given.vectors else tc.embed(corpus["text"], precision="fast")
    )
    os.environ[QUIET_VARIABLE] = "1"
    timed(corpus[:200], vectors[:200], 1)  # loads the kernels

    print_markdown(
        ["texts", "trees", "1 core (s)", "2 cores (s)", "speed-up"],
        (speed_up(corpus[:size], vectors[:size], given.repeats) for size in given.sizes),
    )


if __name__ == "__main__":
    main()
