"""BLEU-4 against the number of steps, and what each approximate fast path costs.

    python benchmarks/quality.py MODEL --out curve.json [--steps 2,4,8] [key=value ...]
    python benchmarks/quality.py --plot picture.svg CURVE.json ...

It scores 200 sets of the model's holdout, or of dev where it has none. Finished points in --out
are kept. bf16 is emulated where the hardware lacks it.
"""

import argparse
import json
import random
from pathlib import Path
from unittest.mock import patch

import radi
from radi.config.recipes import parse_overrides
from radi.data.splits import read_split, split_holdout
from radi.pipeline import open_pipeline
from radi.runs.atomic import write_json

EXAMPLES = 200
SAMPLERS = ("ancestral", "ddim", "dpm-solver++")


def scored_examples(generator):
    data = generator.config.data
    holdout = split_holdout(read_split(data, "train"), data.holdout)[1] or read_split(data, "dev")
    chosen = random.Random(0).sample(holdout, min(EXAMPLES, len(holdout)))
    references = (sentence for example in chosen for sentence in example.references)
    return generator.search(None, references).attach(chosen).examples


def measure(options):
    settings = parse_overrides(options.rest[1:])
    default = open_pipeline(options.rest[0], settings, "evaluate")
    examples, usual = scored_examples(default), default.config.sample
    curve = json.loads(options.out.read_text()) if options.out.exists() else {"points": {}}
    curve["default"] = f"{usual.sampler} {usual.steps} fp32"
    curve["title"] = options.title or f"{default.model.name}, {usual.candidates} candidate(s)"
    wanted = [(usual.sampler, usual.steps, precision) for precision in ("fp32", "int8", "bf16")]
    wanted += [
        (s, int(n), "fp32") for n in options.steps.split(",") for s in options.samplers.split(",")
    ]
    for sampler, steps, precision in dict.fromkeys(wanted):
        name = f"{sampler} {steps} {precision}"
        if name not in curve["points"]:
            own = {"sample.sampler": sampler, "sample.steps": steps, "sample.precision": precision}
            with patch("radi.models.acceleration.has_bf16", return_value=True):
                generator = open_pipeline(options.rest[0], settings | own, "evaluate")
                sentences = [output.prediction for output in generator.generator.generate(examples)]
            references = [example.references for example in examples]
            report = radi.score(sentences, references, metrics=["bleu4"])
            curve["points"][name] = report["scores"]["bleu4"]
            write_json(options.out, curve)
        print(f"{name}: {curve['points'][name]:.2f}", flush=True)
    best = max(value for name, value in curve["points"].items() if name.endswith("fp32"))
    print(f"the default is {best - curve['points'][curve['default']]:.2f} below the best")


def plot(files, picture):
    from matplotlib import pyplot, ticker

    pyplot.rcParams["svg.fonttype"] = "none"
    figure, panels = pyplot.subplots(1, len(files), figsize=(3.6 * len(files), 3), squeeze=False)
    for panel, file in zip(panels[0], files, strict=True):
        curve = json.loads(Path(file).read_text())
        points = [(*name.split(), value) for name, value in curve["points"].items()]
        for number, sampler in enumerate(SAMPLERS):
            own = sorted((int(n), v) for s, n, p, v in points if (s, p) == (sampler, "fp32"))
            if own:
                panel.plot(*zip(*own, strict=True), ".-", color=f"C{number}", label=sampler)
        default = int(curve["default"].split()[1]), curve["points"][curve["default"]]
        panel.plot(*default, "ko", fillstyle="none", markersize=10, label="default")
        panel.set(title=curve["title"], xscale="log", xlabel="steps", ylabel="BLEU-4")
        panel.xaxis.set_major_formatter(ticker.ScalarFormatter())
        panel.legend(frameon=False, fontsize="small")
    figure.tight_layout()
    figure.savefig(picture, metadata={"Date": None} if picture.suffix == ".svg" else None)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rest", nargs="+", help="MODEL and settings; with --plot, curves")
    parser.add_argument("--out", type=Path, default=Path("runs/curve.json"))
    parser.add_argument("--title")
    parser.add_argument("--steps", default="2,3,4,8,16,32,100,400,2000")
    parser.add_argument("--samplers", default=",".join(SAMPLERS))
    parser.add_argument("--plot", type=Path)
    options = parser.parse_intermixed_args()
    if options.plot:
        plot(options.rest, options.plot)
    else:
        measure(options)


if __name__ == "__main__":
    main()
