"""What each way to read a chain costs, in closed form. docs/cost-models.md has the formulas."""

import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from itertools import product
from numbers import Real
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from treechain.checks import whole_number
from treechain.errors import InputError
from treechain.graph import Answer, Fact, Graph, Receipt
from treechain.graph.paging import NEXT, PAGE_SIZE
from treechain.graph.readers import POINTER_STRATEGIES, STRATEGIES, ChainReader, Strategy
from treechain.graph.response import envelope_size, row_size, to_json

Job = Literal["newest", "read"]
Measure = Literal["calls", "rounds", "bytes"]
MEASURES: tuple[Measure, ...] = ("calls", "rounds", "bytes")
Floats = NDArray[np.float64]

_PAGE = "corrections.2026-08-30.10"
_POINTER_ROW = row_size(Fact(_PAGE, NEXT, _PAGE, derived=True))
_ENVELOPE = envelope_size(PAGE_SIZE)
_NO_PAGE = Answer("unknown_term").size()
_NO_NEXT = Answer("known_term_no_facts").size()
_RECEIPT = len(to_json(Receipt(2, _PAGE)._asdict()))


@dataclass(frozen=True)
class Assumptions:
    """What a break-even hangs on.

    - `keeper`: the "server" moves the pointer inside the append, or the "client" does, in 2 calls.
    - `whole_day_share`: the share of reads that want every leaf. The rest want the newest.
    - `reads_per_append`, and whether those `reads` come "during" the day or "after" it.
    - `lost_updates`: the chance that a move of the pointer never happens.
    - `call_bytes`: what a call adds to its response, such as the JSON-RPC envelope.
    - `leaves_per_page`, `row_bytes`: a full page. `break_even` takes both from the event log.
    """

    keeper: Literal["server", "client"] = "server"
    whole_day_share: float = 0.2
    reads_per_append: float = 1.0
    reads: Literal["during", "after"] = "during"
    lost_updates: float = 0.0
    call_bytes: float = 250
    leaves_per_page: int = PAGE_SIZE
    row_bytes: float = 250

    def __post_init__(self) -> None:
        if self.keeper not in ("server", "client"):
            raise InputError(f"keeper is 'server' or 'client', not {self.keeper!r}")
        if self.reads not in ("during", "after"):
            raise InputError(f"reads is 'during' or 'after', not {self.reads!r}")
        whole_number("leaves_per_page", self.leaves_per_page)
        highest = dict.fromkeys(("reads_per_append", "call_bytes", "row_bytes"), 10**9)
        for name, most in (highest | {"whole_day_share": 1, "lost_updates": 1}).items():
            value = getattr(self, name)
            if not isinstance(value, Real) or not 0 <= float(value) <= most:
                raise InputError(f"{name} must be a number from 0 to {most:,}, not {value!r}")

    def table(self) -> pd.DataFrame:
        settings = [(k, v if isinstance(v, str) else f"{v:g}") for k, v in asdict(self).items()]
        return pd.DataFrame(settings, columns=["assumption", "value"])


class Costs(NamedTuple):
    """Expected costs, an entry for each chain length. `wrong` counts wrong answers."""

    calls: Floats
    rounds: Floats
    bytes: Floats
    writes: Floats
    wrong: Floats


def read_costs(
    strategy: Strategy, job: Job, pages: Any, assume: Assumptions, tail_leaves: float | None = None
) -> Costs:
    """One read of a chain of `pages` pages. Its last page has `tail_leaves`, or else is full."""
    count = np.atleast_1d(np.asarray(pages, np.int64))
    length, zero = count.astype(float), np.zeros(len(count))
    read: Any = length  # pages read whole. These first values are the walk's.
    rounds: Any = length
    small_calls: Any = zero  # calls that fetch no page
    small_bytes: Any = zero
    wrong: Any = zero

    if strategy == "walk_next" and job == "newest":
        read, rounds, small_calls = zero + 1, length + 1, length
        small_bytes = (length - 1) * (_ENVELOPE + _POINTER_ROW) + _NO_NEXT
    elif strategy == "gallop":
        hits, small_calls = _gallop_probes(count)
        small_bytes, rounds = small_calls * _NO_PAGE, hits + small_calls
        read, rounds = (hits, rounds) if job == "newest" else (length, rounds + (length > hits))
    elif strategy in POINTER_STRATEGIES:
        lost = assume.lost_updates
        jumps = 1 - lost ** (length - 1)
        lag = length - 1 if lost == 1 else lost * jumps / (1 - lost)
        small_bytes = jumps * _POINTER_ROW
        if strategy == "last":
            rounds = 1 + jumps + lag
            read = rounds if job == "newest" else length
        else:
            rounds, wrong = 1 + jumps, lost * (length > 1)
            read = rounds if job == "newest" else length - lag

    full = assume.leaves_per_page * assume.row_bytes + _POINTER_ROW
    tail = (assume.leaves_per_page if tail_leaves is None else tail_leaves) * assume.row_bytes
    calls = read + small_calls
    size = read * (_ENVELOPE + full) - (1 - wrong) * (full - tail) + small_bytes
    return Costs(calls, rounds, size + calls * assume.call_bytes, zero, wrong)


def _gallop_probes(pages: NDArray[np.int64]) -> tuple[Floats, Floats]:
    """Probes that find a page, and probes that overshoot.

    Doubling takes k = ⌈log₂ P⌉ steps. Bisection then spells out P's binary digits down to its
    lowest 1: each 1 finds a page, and each 0 overshoots.
    """
    doublings = np.frexp(pages - 1)[1]
    ones = np.bitwise_count(pages).astype(int)
    trailing_zeros = np.bitwise_count((pages & -pages) - 1).astype(int)
    exact = ones == 1
    hits = np.where(exact, doublings + 1, doublings + ones - 1)
    misses = np.where(exact, 0, doublings - trailing_zeros - ones + 1)
    return hits.astype(float), misses.astype(float)


def append_costs(strategy: Strategy, appends: Any, rollovers: Any, assume: Assumptions) -> Costs:
    """`appends` corrections, of which `rollovers` open a page. Each writes an edge and a leaf."""
    appends, rollovers = np.atleast_1d(appends) * 1.0, np.atleast_1d(rollovers) * 1.0
    moves = rollovers * (1 - assume.lost_updates) * (strategy in POINTER_STRATEGIES)
    by_client = moves * (assume.keeper == "client")
    calls = appends + 2 * by_client
    size = (appends + by_client) * _RECEIPT + by_client * (_ENVELOPE + _POINTER_ROW)
    writes = 2 * appends + rollovers + moves
    return Costs(calls, calls, size + calls * assume.call_bytes, writes, 0 * calls)


def mixed_read(
    strategy: Strategy, pages: Any, assume: Assumptions, tail_leaves: float | None = None
) -> Floats:
    """The average read under the assumed mix of jobs: a row for each field of `Costs`."""
    newest = np.array(read_costs(strategy, "newest", pages, assume, tail_leaves))
    whole = np.array(read_costs(strategy, "read", pages, assume, tail_leaves))
    return newest + assume.whole_day_share * (whole - newest)


def day_costs(strategy: Strategy, max_hops: int, assume: Assumptions) -> Costs:
    """Everything spent on a day that fills 1, 2, ... `max_hops` + 1 pages: appends and reads."""
    pages, leaves = np.arange(1, max_hops + 2), assume.leaves_per_page
    if assume.reads == "during":
        reads = mixed_read(strategy, pages, assume, (leaves + 1) / 2).cumsum(axis=1)
    else:
        reads = mixed_read(strategy, pages, assume) * pages
    appends = np.array(append_costs(strategy, pages * leaves, pages - 1, assume))
    return Costs(*(appends + reads * leaves * assume.reads_per_append))


def log_costs(strategy: Strategy, fills: list[list[int]], assume: Assumptions) -> dict[str, float]:
    """Everything spent on days whose pages hold `fills` leaves."""
    events = sum(map(sum, fills))
    reads_at = np.zeros(max(map(len, fills)))
    tail_leaves = 0.0
    for fill in fills:
        if assume.reads == "during":
            reads_at[: len(fill)] += fill
            tail_leaves += sum(leaves * (leaves + 1) for leaves in fill) / 2
        else:
            reads_at[len(fill) - 1] += sum(fill)
            tail_leaves += sum(fill) * fill[-1]
    reads = mixed_read(strategy, np.arange(len(reads_at)) + 1, assume, tail_leaves / events)
    appends = append_costs(strategy, events, sum(map(len, fills)) - len(fills), assume)
    return {
        name: float(spent[0]) + assume.reads_per_append * math.fsum(each * reads_at)
        for name, spent, each in zip(Costs._fields, appends, reads, strict=True)
    }


def counted_against_model(pages: Iterable[int]) -> pd.DataFrame:
    """Run every reader on real chains of these lengths. The model's figures stand beside."""
    day, rows = "2026-08-30", []
    for length, pointer in product(pages, (False, True)):
        events = [(day, f"record-{n:09}", "qualifies", "fact") for n in range(length * PAGE_SIZE)]
        with Graph(skip_pointer=pointer) as graph:
            graph.add_many(events)
            leaf = Fact(_PAGE, "qualifies", events[0][1], derived=True)
            assume = Assumptions(call_bytes=0, row_bytes=row_size(leaf))
            for job, name in product(get_args(Job), STRATEGIES):
                if pointer == (name in POINTER_STRATEGIES):
                    reader = ChainReader(graph, name)
                    getattr(reader, job)(f"corrections.{day}")
                    model = read_costs(name, job, length, assume)
                    row = {"pages": length, "job": job, "strategy": name}
                    for measure in MEASURES:
                        row[measure] = getattr(reader.cost, measure)
                        row[f"model_{measure}"] = round(getattr(model, measure)[0])
                    rows.append(row)
    return pd.DataFrame(rows).sort_values(["pages", "job"], ignore_index=True)
