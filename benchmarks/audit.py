"""How fast `radi audit` is, and what the leak filter does to the copy baseline.

    python benchmarks/audit.py DATA CORPUS [--metrics bleu4,cider]

DATA has a train and a dev split. The baseline answers with the top BM25 passage from CORPUS and
the training sentences.
"""

import argparse
import time

from radi.cli.tables import print_report
from radi.config.retrieval import RetrievalConfig
from radi.config.schema import Config
from radi.data.corpus import corpus_files, read_passages
from radi.data.datasets import load_split
from radi.evaluation.audit import audit
from radi.evaluation.files import reference_set
from radi.metrics.base import Scoring
from radi.metrics.scores import measure, score_report
from radi.retrieval.search import PassageSearch


def timed(work):
    wall, cpu = time.perf_counter(), time.process_time()
    result = work()
    return result, time.perf_counter() - wall, time.process_time() - cpu


def time_audit(dev, corpus):
    files = corpus_files([corpus])
    _, _, reading = timed(lambda: sum(1 for file in files for _ in read_passages(file)))
    report, wall, cpu = timed(lambda: audit(dev, files))
    print(
        f"audit: {report['passages']:,} passages in {wall:.1f} s wall, {cpu:.1f} s CPU, "
        f"{cpu / reading:.1f} times the CPU time of only reading them"
    )
    print(
        "{leaked_sets} of {sets} sets have a copy, {near_leaked_sets} a near copy".format(**report)
    )


def score_copying(dev, options, filtered):
    train = [text for example in load_split(options.data, "train") for text in example.references]
    blocked_references = [text for example in dev.examples for text in example.references]
    config = RetrievalConfig(corpus=[options.corpus], filter=filtered)
    examples, removed = PassageSearch(config, train, blocked_references).attach(dev.examples)
    top = [example.passages[0].text if example.passages else "" for example in examples]
    scoring = Scoring(top, examples)
    report = score_report(
        scoring,
        measure(scoring, options.metrics.split(",")),
        data=dev.data,
        selection=f"the top passage; the filter removed {removed} of the top {config.top_k} hits",
    )
    print()
    print_report(report | {"unfiltered": not filtered})


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data")
    parser.add_argument("corpus")
    parser.add_argument("--metrics", default="bleu4,rouge_l,meteor,cider,spice,coverage")
    options = parser.parse_args()
    dev = reference_set(options.data, None, Config(), "commongen")[1]
    time_audit(dev, options.corpus)
    for filtered in (True, False):
        score_copying(dev, options, filtered)


if __name__ == "__main__":
    main()
