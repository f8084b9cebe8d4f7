"""Runs a sweep's trials through joblib: on local cores, or on a Dask cluster."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import product
from typing import Any, Protocol

import pandas as pd
from joblib import Parallel, delayed

from treechain.errors import MissingExtraError
from treechain.progress import progress
from treechain.studies.plan import Plan
from treechain.studies.trial import Workload, run_trial
from treechain.studies.variants import Variant

_WORTH_PROCESSES = 1_000_000  # inserts

Trials = list[tuple[Variant, int]]


class Runner(Protocol):
    def __call__(self, work: Workload, trials: Trials) -> Iterable[dict[str, Any]]:
        """Each trial's row, in order."""


@contextmanager
def open_runner(jobs: int, scheduler: str | None) -> Iterator[Runner]:
    """A cluster is reached now, so that a wrong address fails before any long work."""

    def run_locally(work: Workload, trials: Trials) -> Any:
        # Threads start at once, but take turns at Python code, which holds back many of them.
        crowded = jobs > 2 or any(variant.config.split_rule for variant, _ in trials)
        large = len(work.members) * len(trials) > _WORTH_PROCESSES
        prefer = "processes" if large and crowded else "threads"
        parallel = Parallel(min(jobs, len(trials)), prefer=prefer, return_as="generator")
        return parallel(delayed(run_trial)(work, *trial) for trial in trials)

    if scheduler is None:
        yield run_locally
        return
    try:
        from treechain.studies.cluster import connect
    except ImportError:
        raise MissingExtraError("a sweep on a cluster", "dask") from None
    with connect(scheduler) as run_on_cluster:
        yield run_on_cluster


def sweep(plan: Plan, work: Workload, runner: Runner) -> pd.DataFrame:
    """A row for each variant and order."""
    trials, rows = list(product(plan.variants, plan.seeds)), []
    with progress(len(trials), "growing trees", "tree") as bar:
        for row in runner(work, trials):
            rows.append(row)
            bar.update()
    # Logarithms differ in their last bit between CPUs, and a cluster may have several kinds.
    return pd.DataFrame(rows).round({"ami": 6})
