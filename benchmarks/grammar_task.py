"""Sentences from a small grammar, and a recipe with which `genie` learns them in minutes.

    python benchmarks/grammar_task.py DIR && radi train DIR/recipe.yaml

A set has four right sentences, of different lengths and word orders, so a sampler with too few
steps mixes them up. No set is in both splits.
"""

import itertools
import json
import random
import sys
from pathlib import Path

ACTORS = ["dog", "cat", "boy", "girl", "man", "woman", "chef", "farmer", "child", "monkey"]
ACTIONS = ["push", "pull", "kick", "lift", "paint", "clean", "watch", "follow"]
THINGS = ["ball", "box", "chair", "table", "bike", "cart", "basket", "barrel", "wheel", "bucket"]
PLACES = ["park", "garden", "street", "kitchen", "field", "yard", "barn", "market"]
PATTERNS = [
    "The {0} {1}ed a {2} in the {3}.",
    "A {2} was {1}ed by the {0} in the {3}.",
    "In the {3}, a {0} is {1}ing the {2}.",
    "There is a {0} in the {3} who wants to {1} a {2}.",
]
RECIPE = {
    "extends": "tiny",
    "data": {"holdout": 0},
    "retrieval": {"kind": "none"},
    "model": {
        "target_length": 20,
        "genie": {"width": 64, "heads": 4, "encoder_feed_forward": 128, "decoder_layers": 2},
    },
    "train": {"steps": 2500, "batch_size": 32, "warmup_steps": 100, "checkpoint_every": 500},
    "eval": {"every": 0},
    "sample": {"steps": 16},
}


def main():
    folder = Path(sys.argv[1]).absolute()
    (folder / "data").mkdir(parents=True, exist_ok=True)
    sets = list(itertools.product(ACTORS, ACTIONS, THINGS, PLACES))
    random.Random(0).shuffle(sets)
    for split, part in {"dev": sets[:200], "train": sets[200:]}.items():
        rows = ({"concepts": s, "references": [p.format(*s) for p in PATTERNS]} for s in part)
        (folder / f"data/{split}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    places = {"run": {"dir": str(folder / "run")}, "data": {"path": str(folder / "data")}}
    places["data"] |= RECIPE["data"]
    (folder / "recipe.yaml").write_text(json.dumps(RECIPE | places))


if __name__ == "__main__":
    main()
