"""What the speed benchmarks share: examples with passages, a device, and timing in rounds."""

import argparse
import random
import statistics
import time

import torch

from radi.config.recipes import load_config
from radi.data.datasets import load_split
from radi.registry import MODELS
from radi.retrieval.search import PassageSearch

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def option_parser(documentation):
    parser = argparse.ArgumentParser(description=documentation.splitlines()[0])
    parser.add_argument("data", nargs="?", default="sample", help="CommonGen")
    parser.add_argument("corpus", nargs="?", default="sample")
    parser.add_argument("--rounds", type=int, default=3)
    return parser


def recipe(name, options, *overrides):
    places = [f"data.path={options.data}", f"retrieval.corpus={options.corpus}"]
    return load_config(name, [*places, "retrieval.include_train=false", *overrides])


def training_examples(config, count):
    """Random training sets, with the passages that training would give them."""
    examples = load_split(config.data.path, "train")
    chosen = random.Random(0).sample(examples, min(count, len(examples)))
    return PassageSearch(config.retrieval, [], []).attach(chosen, training=True).examples


def new_model(config, examples):
    torch.manual_seed(0)
    return MODELS[config.model.family].create(config.model, examples).to(DEVICE)


def on_device(batch):
    return {name: v.to(DEVICE) if torch.is_tensor(v) else v for name, v in batch.items()}


def hardware():
    if DEVICE.type == "cuda":
        return torch.cuda.get_device_name()
    return f"CPU, {torch.get_num_threads()} thread(s)"


def seconds(work, *arguments):
    start = _now()
    work(*arguments)
    return _now() - start


def report(label, values, unit="x"):
    """The median over the rounds, and their range."""
    low, middle, high = min(values), statistics.median(values), max(values)
    print(f"{label}: {middle:,.2f}{unit} ({low:,.2f} to {high:,.2f})", flush=True)


def _now():
    if DEVICE.type == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter()
