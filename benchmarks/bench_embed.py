"""`embed` against sentence-transformers' default `encode`, and the speed of the readers."""

import argparse
import os
import statistics
import tempfile
from functools import partial
from pathlib import Path

import pandas as pd
from sentence_transformers import SentenceTransformer

import treechain as tc
from timing import print_markdown, seconds
from treechain.corpus.embedding import DEFAULT_MODEL
from treechain.corpus.model import has_bfloat16
from treechain.corpus.sources import open_corpus, source_name
from treechain.progress import QUIET_VARIABLE


def embedding_row(peer, texts, repeats):
    rounds = []
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as cache:
            times = {"encode": seconds(partial(peer.encode, texts))}
            for precision in ("exact", "fast"):
                tc.embed(texts[:32], precision=precision, cache=False)  # loads the model
                times[precision] = seconds(
                    partial(tc.embed, texts, precision=precision, cache=cache)
                )
            times["cached"] = seconds(partial(tc.embed, texts, cache=cache))
            rounds.append(times)
    median = statistics.median
    cells = [f"{median(len(texts) / times['encode'] for times in rounds):,.0f}"]
    for way in ("exact", "fast", "cached"):
        cells.append(f"{median(times['encode'] / times[way] for times in rounds):,.2f}×")
    return cells


def reader_rows(sizes):
    writers = {
        "csv": lambda frame, path: frame.to_csv(path, index=False),
        "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
        "parquet": lambda frame, path: frame.to_parquet(path),
        "xlsx": lambda frame, path: frame.to_excel(path, index=False),
    }
    events = tc.load_events("hpo")
    tables = {
        tc.read_corpus: tc.load_corpus("food"),
        tc.read_events: events.assign(time=events.time.dt.strftime("%Y-%m-%dT%H:%M:%SZ")),
    }
    for reader, table in tables.items():
        for extension, write in writers.items():
            cells = [f"`{reader.__name__}`, {extension}"]
            for size in sizes:
                if extension == "xlsx" and size > 100_000:  # writing it takes minutes
                    cells.append("not run")
                    continue
                frame = pd.concat([table] * (size // len(table) + 1), ignore_index=True)[:size]
                with tempfile.TemporaryDirectory() as folder:
                    path = Path(folder, f"table.{extension}")
                    write(frame.assign(id=frame.index), path)
                    cells.append(f"{seconds(partial(reader, path)):.2f} s")
            yield cells


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "corpora", nargs="*", default=["food", "icd10", "hpo"], help="names or paths"
    )
    parser.add_argument("--texts", type=int, default=1000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--readers", action="store_true", help="time the readers instead")
    options = parser.parse_args(argv)
    os.environ[QUIET_VARIABLE] = "1"
    if options.readers:
        sizes = (1_000, 100_000, 1_000_000)
        print_markdown(["reader", *(f"{size:,} rows" for size in sizes)], reader_rows(sizes))
        return
    peer = SentenceTransformer(DEFAULT_MODEL)
    peer.encode(["warm up"] * 32)
    print(f"Speed against `encode`, {options.texts:,} texts, bfloat16: {has_bfloat16()}\n")
    samples = {name: open_corpus(name, options.texts).text.tolist() for name in options.corpora}
    print_markdown(
        ["corpus", "`encode`, texts/s", "exact", "fast", "cached"],
        (
            [source_name(name), *embedding_row(peer, texts, options.repeats)]
            for name, texts in samples.items()
        ),
    )


if __name__ == "__main__":
    main()
