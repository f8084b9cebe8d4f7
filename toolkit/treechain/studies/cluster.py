"""A sweep on Dask workers.

joblib's own Dask backend scatters data, which is lost when the workers that hold it die. Here the
scheduler keeps the workload as a plugin and hands it to every worker, late ones included.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any
from uuid import uuid4

from distributed import Client, KilledWorker, WorkerPlugin, get_worker
from distributed.client import FutureCancelledError
from joblib import Parallel, ParallelBackendBase, delayed

from treechain.errors import InputError, TreechainError
from treechain.studies.sweep import Runner, Trials
from treechain.studies.trial import Workload, run_trial
from treechain.studies.variants import Variant

WAIT_SECONDS = 10


class _Cargo(WorkerPlugin):
    def __init__(self, work: Workload) -> None:
        self.work = work


class _Backend(ParallelBackendBase):  # type: ignore[misc]
    supports_retrieve_callback = True

    def __init__(self, client: Any) -> None:
        super().__init__(nesting_level=0)
        self.client = client

    def effective_n_jobs(self, n_jobs: int) -> int:
        return 2  # given 1, joblib would run the trials in this process

    def submit(self, func: Callable[[], Any], callback: Any = None) -> Any:
        future = self.client.submit(func, key=f"treechain-{uuid4().hex}")
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, out: Any) -> Any:
        return out.result()


def _trial_on_worker(cargo_name: str, variant: Variant, seed: int) -> dict[str, Any]:
    cargo: Any = get_worker().plugins[cargo_name]
    return run_trial(cargo.work, variant, seed)


def _run(client: Any, work: Workload, trials: Trials) -> Iterator[dict[str, Any]]:
    name = f"treechain-{uuid4().hex}"
    try:
        client.register_plugin(_Cargo(work), name=name)
        parallel = Parallel(backend=_Backend(client), pre_dispatch="all", return_as="generator")
        yield from parallel(delayed(_trial_on_worker)(name, *trial) for trial in trials)
    except ImportError as error:
        raise TreechainError(f"every machine of the cluster needs treechain: {error}") from error
    except (KilledWorker, FutureCancelledError) as error:
        raise TreechainError(f"the cluster could not finish the sweep: {error}") from error
    finally:
        if client.status == "running":
            with suppress(OSError, ValueError):
                client.unregister_worker_plugin(name)


@contextmanager
def connect(address: str) -> Iterator[Runner]:
    try:
        client: Any = Client(str(address), timeout=WAIT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address}: {error}") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=WAIT_SECONDS)
        except TimeoutError as error:
            raise InputError(f"the Dask scheduler at {address} has no workers") from error
        yield partial(_run, client)
