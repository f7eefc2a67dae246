"""What ten times the usual data costs in reading, scoring and auditing.

    python benchmarks/scaling.py DATA CORPUS [--only audit]

Usual sizes: DATA's train split for reading, 10,000 predictions for scoring, as many references as
its dev split has for auditing, and CORPUS. Each measurement has a process of its own, and counts
CPU time and the rise of peak memory after a warm-up, so that imports do not flatter the ratio.
"""

import argparse
import csv
import json
import multiprocessing
import random
import resource
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle, islice
from pathlib import Path

import radi
from radi.config.schema import Config
from radi.data.corpus import corpus_files, read_passages
from radi.data.datasets import load_split
from radi.evaluation.audit import audit
from radi.evaluation.files import reference_set

FACTOR, LIMIT, USUAL_RUNS, PREDICTIONS = 10, 12, 3, 10_000
METRICS = ["bleu4", "rouge_l", "cider", "coverage"]
# Below these, a ratio would measure the allocator and the clock.
LEAST_MB, LEAST_SECONDS = 2.0, 0.05


def write_sets(path, sets):
    rows = ({"concepts": concepts, "references": texts} for concepts, texts in sets)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def write_size(folder, to_read, to_audit, to_score):
    folder.mkdir()
    sets = [(one.concepts, one.references) for one in to_read]
    write_sets(folder / "train.jsonl", sets)
    with (folder / "train.csv").open("w", encoding="utf-8", newline="") as file:
        rows = ((" ".join(concepts), text) for concepts, texts in sets for text in texts)
        csv.writer(file).writerows([("concepts", "target"), *rows])
    for name, examples in (("dev", to_audit), ("scored", to_score)):
        write_sets(folder / f"{name}.jsonl", ((one.concepts, one.references) for one in examples))
    guesses = (" ".join(sorted(one.references[0].split())) + "\n" for one in to_score)
    (folder / "predictions.txt").write_text("".join(guesses), "utf-8")


def prepare(work, data):
    """The references come from train, which repeats only where it has too few."""
    train = load_split(data, "train")
    usual = sum(len(one.references) for one in load_split(data, "dev"))
    random.Random(0).shuffle(train)
    write_size(work / "0", train[:5], train[:5], train[:5])
    for times in (1, FACTOR):
        drawn, wanted, sets = [], times * usual, cycle(train)
        while wanted > 0:
            drawn.append(next(sets))
            wanted -= len(drawn[-1].references)
        write_size(
            work / str(times), train * times, drawn, [*islice(cycle(train), times * PREDICTIONS)]
        )


def read_json_lines(folder, corpus):
    return len(load_split(str(folder / "train.jsonl"), "train"))


def read_csv(folder, corpus):
    return sum(len(one.references) for one in load_split(str(folder / "train.csv"), "train"))


def read_corpus(folder, corpus):
    return sum(1 for file in corpus for _ in read_passages(file))


def score(folder, corpus):
    report = radi.score(folder / "predictions.txt", folder / "scored.jsonl", metrics=METRICS)
    if report["missing"]:
        raise SystemExit(f"not scored: {report['missing']}")
    return report["count"]


def audit_corpus(folder, corpus):
    """The references and the corpus both grow."""
    return audit(reference_set(str(folder / "dev.jsonl"), None, Config(), "commongen")[1], corpus)[
        "passages"
    ]


JOBS = {
    "json_lines": (read_json_lines, "sets"),
    "csv": (read_csv, "rows"),
    "corpus": (read_corpus, "passages"),
    "score": (score, "predictions"),
    "audit": (audit_corpus, "passages"),
}


def peak_mb():
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def measure(name, work, corpus, times):
    job, files = JOBS[name][0], corpus_files([corpus]) * times
    job(work / "0", [])
    memory, start = peak_mb(), time.process_time()
    count = job(work / str(times), files)
    return count, time.process_time() - start, peak_mb() - memory


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def compare(name, work, corpus):
    """Print a line, and tell whether both ratios are within the limit."""
    runs = [in_new_process(measure, name, work, corpus, 1) for _ in range(USUAL_RUNS - 1)]
    count, seconds, memory = in_new_process(measure, name, work, corpus, FACTOR)
    runs.append(in_new_process(measure, name, work, corpus, 1))
    usual_count, usual_seconds, usual_memory = map(statistics.median, zip(*runs, strict=True))
    time_ratio = max(seconds, LEAST_SECONDS) / max(usual_seconds, LEAST_SECONDS)
    memory_ratio = max(memory, LEAST_MB) / max(usual_memory, LEAST_MB)
    print(
        f"{name}: {usual_count:,} -> {count:,} {JOBS[name][1]}; "
        f"{usual_seconds:.2f} -> {seconds:.2f} CPU s ({time_ratio:.1f}x); "
        f"{usual_memory:.0f} -> {memory:.0f} MB ({memory_ratio:.1f}x)",
        flush=True,
    )
    return max(time_ratio, memory_ratio) <= LIMIT


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data")
    parser.add_argument("corpus")
    parser.add_argument("--only", nargs="+", choices=JOBS, default=list(JOBS))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        # A child starts with its parent's peak memory, so the parent must stay small.
        in_new_process(prepare, Path(work), options.data)
        over = [name for name in options.only if not compare(name, Path(work), options.corpus)]
    if over:
        raise SystemExit(f"over {LIMIT} times the time or memory: {', '.join(over)}")


if __name__ == "__main__":
    main()
