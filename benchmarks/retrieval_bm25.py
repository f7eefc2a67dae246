"""Embedded BM25 against Pyserini: build cost, opening time, query speed and agreement.

    python benchmarks/retrieval_bm25.py CORPUS DATA --work DIR [--passages 21000000]

The large corpora are SYNTHETIC: each line joins the first half of one line of CORPUS to the second
half of another. Everything runs on one thread, and is timed by CPU time as well as by the clock.
DIR keeps the corpora, the indexes and their measured build costs, so a second run only searches.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from radi.data.datasets import load_split
from radi.retrieval.base import with_passages
from radi.retrieval.bm25 import BM25
from radi.retrieval.corpora import file_corpus
from radi.retrieval.index import MANIFEST, read_record
from radi.retrieval.lucene import java_class
from radi.runs.atomic import atomic_file, write_json

TOP_K = 10


def write_synthetic(corpus, count, path):
    if path.exists():
        return
    lines = [passage.text.split() for passage in file_corpus([corpus]).read()]
    heads = [" ".join(words[: len(words) // 2]) for words in lines]
    tails = [" ".join(words[len(words) // 2 :]) for words in lines]
    random = np.random.default_rng(0)
    with atomic_file(path) as file:
        for start in range(0, count, 100_000):
            pairs = random.integers(len(lines), size=(min(100_000, count - start), 2)).tolist()
            file.write("".join(f"{heads[a]} {tails[b]}\n" for a, b in pairs).encode())


def run_radi(*arguments):
    """The cost of a command in a process of its own."""
    started = time.perf_counter()
    command = [sys.executable, "-m", "radi", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(command)}")
    return {
        "cpu_seconds": round(usage.ru_utime + usage.ru_stime, 2),
        "wall_seconds": round(time.perf_counter() - started, 2),
        "peak_gb": round(usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9, 2),
    }


def build(corpus, kind, folder):
    record = folder.with_name(f"{folder.name}.json")
    if not record.exists():
        shutil.rmtree(folder, ignore_errors=True)  # A resumed build would look too quick.
        cost = run_radi("index", corpus, "--out", folder, "--kind", kind)
        size = sum(file.stat().st_size for file in folder.rglob("*"))
        write_json(record, {**cost, "disk_gb": round(size / 1e9, 2)})
    return json.loads(record.read_text())


def pyserini_searcher(folder):
    java_class("java.lang.String")
    # The import makes an OpenAI client, which is never called but refuses an empty key.
    os.environ.setdefault("OPENAI_API_KEY", "unused")
    from pyserini.search.lucene import LuceneSearcher

    return LuceneSearcher(str(folder / "lucene"))


def race(embedded, searcher, queries, rounds):
    """Queries a second in each side's best round. The sides take turns."""
    names = [str(number) for number in range(len(queries))]
    sides = {
        "embedded": lambda: with_passages(embedded.passages, embedded.search(queries, TOP_K)),
        "embedded_one_by_one": lambda: [
            with_passages(embedded.passages, embedded.search([query], TOP_K)) for query in queries
        ],
        "pyserini": lambda: searcher.batch_search(queries, names, k=TOP_K, threads=1),
        "pyserini_one_by_one": lambda: [searcher.search(query, k=TOP_K) for query in queries],
    }
    seconds = {side: [] for side in sides}
    for _ in range(rounds):
        for side, work in sides.items():
            cpu, wall = time.process_time(), time.perf_counter()
            work()
            seconds[side].append((time.process_time() - cpu, time.perf_counter() - wall))
    rates = {
        side: (len(queries) / np.min(times, axis=0)).round() for side, times in seconds.items()
    }
    return {
        side: {"per_cpu_second": cpu, "per_wall_second": wall}
        for side, (cpu, wall) in rates.items()
    }


def agreement(embedded, searcher, queries):
    """The share of the embedded top 10 that is in Lucene's top 10, or tied with its tenth."""
    agreed = total = 0
    for query, ranking in zip(queries, embedded.search(queries, TOP_K), strict=True):
        hits = searcher.search(query, k=200)
        tenth = hits[:TOP_K][-1].score if hits else 0
        # Anserini rounds scores to four decimals and then nudges ties apart.
        accepted = {hit.lucene_docid for hit in hits if hit.score > tenth - 2.5e-4}
        agreed += len(accepted.intersection(ranking.positions.tolist()))
        total += max(len(ranking.positions), len(hits[:TOP_K]))
    return agreed / total


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpus")
    parser.add_argument("data", help="CommonGen; its dev concept sets are the queries")
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--passages", type=int, default=21_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    work = options.work

    def report(corpus, measure, value):
        print(json.dumps({"corpus": corpus, measure: value}), flush=True)

    tenth, whole = (f"synthetic-{n}" for n in (options.passages // 10, options.passages))
    corpora = {"real": options.corpus, tenth: work / f"{tenth}.txt", whole: work / f"{whole}.txt"}
    # In another process, because the builds would inherit this one's peak memory as their own.
    with ProcessPoolExecutor(1) as worker:
        for name, count in ((tenth, options.passages // 10), (whole, options.passages)):
            worker.submit(write_synthetic, options.corpus, count, corpora[name]).result()
    costs = {name: build(path, "bm25", work / f"{name}-bm25") for name, path in corpora.items()}
    for name, cost in costs.items():
        report(name, "build_embedded", cost)
    growth = {key: round(costs[whole][key] / costs[tenth][key], 1) for key in costs[whole]}
    report(whole, "growth_from_a_tenth", growth)
    report(whole, "new_process_search", run_radi("search", work / f"{whole}-bm25", "dog catch"))
    for name in ("real", whole):
        report(name, "build_lucene", build(corpora[name], "lucene", work / f"{name}-lucene"))

    queries = [example.query for example in load_split(options.data, "dev")]
    for name in ("real", whole):
        started = time.perf_counter()
        embedded = BM25([read_record(work / f"{name}-bm25" / MANIFEST)])
        report(name, "open_wall_seconds", round(time.perf_counter() - started, 3))
        searcher = pyserini_searcher(work / f"{name}-lucene")
        if name == "real":
            report(name, "top_10_agreement", agreement(embedded, searcher, queries))
        report(name, "queries", race(embedded, searcher, queries, options.rounds))


if __name__ == "__main__":
    main()
