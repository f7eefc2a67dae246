"""Retrieval quality on dev, before and after a short `radi train dpr`, beside BM25 and hybrid.

    python benchmarks/retrieval_fine_tuning.py CORPUS DATA --work DIR

To fit one CPU core, it searches a random sample of CORPUS, without the training sentences.
Copies and near copies of dev references are filtered out. A second run resumes.
"""

import argparse
import json
import random
from pathlib import Path

from radi.config.recipes import load_config, with_overrides
from radi.config.schema import Config
from radi.retrieval.corpora import file_corpus
from radi.retrieval.quality import compare_retrievers
from radi.runs.atomic import write_text
from radi.training.run import train


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpus")
    parser.add_argument("data")
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--passages", type=int, default=30_000)
    parser.add_argument("--steps", type=int, default=200)
    options = parser.parse_args()

    sample, run = options.work / "corpus.txt", options.work / "run"
    texts = [passage.text for passage in file_corpus([options.corpus]).read()]
    write_text(sample, "\n".join(random.Random(0).sample(texts, options.passages)))
    inputs = [f"data.path={options.data}", f"retrieval.corpus={sample}"]

    def report(kinds, *keys):
        config = with_overrides(Config(), [*inputs, "retrieval.include_train=false", *keys])
        print(json.dumps({"keys": keys, **compare_retrievers(config, kinds)}), flush=True)

    report(["bm25", "dpr", "hybrid"])
    budget = [f"train.steps={options.steps}", "train.batch_size=32", "train.checkpoint_every=50"]
    train(load_config("dpr", [*inputs, *budget, f"run.dir={run}"]))
    report(["dpr", "hybrid"], f"retrieval.encoder={run}")


if __name__ == "__main__":
    main()
