"""Recall@10 of the compressed dense index against exact search, on a real corpus.

    python benchmarks/retrieval_dense.py CORPUS DATA --work DIR [--shards N]

The index gets the bytes for each passage that 21 million passages would get within 8 GB.
DIR keeps the vectors. Encoding takes an hour on one core; `--shards` uses a random part.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np

from radi.config.retrieval import RetrievalConfig
from radi.data.datasets import load_split
from radi.progress import track
from radi.retrieval.corpora import file_corpus
from radi.retrieval.dense.faiss_index import VectorIndex, choose_storage, write_faiss
from radi.retrieval.dense.retriever import SHARD_PASSAGES
from radi.retrieval.dense.towers import find_towers
from radi.retrieval.selection import query_of
from radi.retrieval.store import PassageStore, write_passages
from radi.runs.atomic import atomic_file
from radi.runs.devices import local_device

FULL_SIZE = 21_000_000
TOP_K = 10


def encode_shards(store, encoder, folder, limit):
    starts = np.random.default_rng(0).permutation(range(0, len(store), SHARD_PASSAGES))[:limit]
    shards = {start: folder / f"{start:012}.npy" for start in starts}
    for start, path in track(shards.items(), "Encoding shards"):
        if not path.exists():
            passages = store.passages(range(start, min(start + SHARD_PASSAGES, len(store))))
            vectors = encoder.encode([passage.text for passage in passages])
            with atomic_file(path) as file:
                np.save(file, vectors.astype(np.float16))
    return sorted(shards.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpus")
    parser.add_argument("data", help="CommonGen; its dev concept sets are the queries")
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--shards", type=int, help=f"of {SHARD_PASSAGES} passages each")
    options = parser.parse_args()

    config = RetrievalConfig()
    encoder = find_towers(config).passage.load().to(local_device())
    write_passages(options.work, file_corpus([options.corpus]).read())
    store = PassageStore([options.work])
    shards = encode_shards(store, encoder, options.work / "shards", options.shards)
    queries = encoder.encode([query_of(example) for example in load_split(options.data, "dev")])

    dimension, exact_hits = queries.shape[1], None
    for passages in (1, FULL_SIZE):
        storage = choose_storage(passages, dimension, config.memory_gb)
        path = options.work / f"{storage.bits}-bits.faiss"
        write_faiss(shards, storage, path)
        index = VectorIndex(path)
        cpu, wall = time.process_time(), time.perf_counter()
        hits = [set(ranking.positions.tolist()) for ranking in index.search(queries, TOP_K)]
        cpu, wall = time.process_time() - cpu, time.perf_counter() - wall
        exact_hits = exact_hits or hits
        shared = sum(len(found & exact) for found, exact in zip(hits, exact_hits, strict=True))
        bytes_per_passage = path.stat().st_size / len(index)
        result = {
            "passages": len(index),
            "bits": storage.bits,
            "recall_at_10": round(shared / (TOP_K * len(queries)), 4),
            "bytes_per_passage": round(bytes_per_passage, 1),
            "gb_for_21_million": round(bytes_per_passage * FULL_SIZE / 1e9, 2),
            "queries_per_cpu_second": round(len(queries) / cpu),
            "queries_per_wall_second": round(len(queries) / wall),
        }
        print(json.dumps(result), flush=True)


if __name__ == "__main__":
    main()
