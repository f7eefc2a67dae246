"""Quality against variety: BLEU-4 and Self-BLEU-4 of single samples, over temperatures.

    python benchmarks/diversity.py MODEL --temperatures 0.3 0.6 1 --out curve.json [key=value ...]
    python benchmarks/diversity.py --plot picture.svg CURVE.json ...

It draws 3 samples, with as many seeds, for each of 100 holdout sets. Self-BLEU scores each sample
against the others of its set, so lower is more varied.
"""

import argparse
import json
from pathlib import Path
from statistics import fmean

from quality import scored_examples

import radi
from radi.config.recipes import parse_overrides
from radi.pipeline import open_pipeline
from radi.runs.atomic import write_json

EXAMPLES, SEEDS = 100, 3


def bleu(texts, references):
    return radi.score(texts, references, metrics=["bleu4"], protocol="coco")["scores"]["bleu4"]


def measure(options):
    model, settings = options.rest[0], parse_overrides(options.rest[1:])
    pipeline = open_pipeline(model, settings | {"sample.candidates": 1}, "evaluate")
    config = pipeline.config
    config.data.holdout = options.holdout or config.data.holdout
    examples = scored_examples(pipeline)[:EXAMPLES]
    points = []
    for temperature in options.temperatures:
        samples, config.sample.temperature = [], temperature
        for config.seed in range(SEEDS):
            outputs = pipeline.model.generator(config).generate(examples)
            samples.append([output.prediction for output in outputs])
        rest = [list(zip(*samples[:at], *samples[at + 1 :], strict=True)) for at in range(SEEDS)]
        references = [example.references for example in examples]
        points.append(
            {
                "temperature": temperature,
                "bleu4": fmean(bleu(texts, references) for texts in samples),
                "self_bleu4": fmean(map(bleu, samples, rest)),
            }
        )
        print(points[-1], flush=True)
        write_json(options.out, {"title": options.title or pipeline.model.name, "points": points})


def plot(files, picture):
    from matplotlib import pyplot

    pyplot.rcParams["svg.fonttype"] = "none"
    figure, panel = pyplot.subplots(figsize=(4.8, 3.2))
    for curve in (json.loads(Path(file).read_text()) for file in files):
        places = {one["temperature"]: (one["self_bleu4"], one["bleu4"]) for one in curve["points"]}
        panel.plot(*zip(*places.values(), strict=True), ".-", label=curve["title"])
        for temperature, place in places.items():
            panel.annotate(temperature, place, (3, -9), textcoords="offset points", size="x-small")
    panel.set(xlabel="Self-BLEU-4 (lower is more varied)", ylabel="BLEU-4")
    panel.legend(frameon=False, fontsize="small")
    figure.tight_layout()
    figure.savefig(picture, metadata={"Date": None} if picture.suffix == ".svg" else None)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rest", nargs="+", help="MODEL and settings; with --plot, curves")
    parser.add_argument("--temperatures", type=float, nargs="+", default=[0.3, 0.6, 1.0])
    parser.add_argument("--out", type=Path, default=Path("runs/diversity.json"))
    parser.add_argument("--holdout", type=int, help="its size, if another program held it out")
    parser.add_argument("--title")
    parser.add_argument("--plot", type=Path)
    options = parser.parse_intermixed_args()
    plot(options.rest, options.plot) if options.plot else measure(options)


if __name__ == "__main__":
    main()
