"""Sampling at the paper's size against the reference, which does GENIE's work.

    python benchmarks/sampling.py [DATA CORPUS] [--examples 8] [--compile]

The model is `radi4gcr` before training. Rows at 2,000 steps time a few steps and scale.
"""

import copy
from dataclasses import replace

import reference
import torch
import workload
from workload import DEVICE, report, seconds

from radi.models.acceleration import accelerated
from radi.models.continuous.generator import DiffusionGenerator

REFERENCE_STEPS, OUR_STEPS, CHECKED_STEPS = 2, 10, 4


@torch.no_grad()
def ours(model, examples, settings, steps):
    batch = workload.on_device(model.collator().sampling_batch(examples, 1))
    settings = replace(settings, sampler="ancestral", steps=steps)
    return [own[0].words for own in model.sample(examples, batch, settings, range(len(examples)))]


def plain(model, examples, steps):
    return reference.write(model, examples, model.schedule.levels(steps), range(len(examples)))


def check_tokens(model, examples, settings):
    expected = plain(model, examples, CHECKED_STEPS)
    if ours(model, examples, settings, CHECKED_STEPS) != expected:
        raise SystemExit("the reference wrote other tokens")
    different = len({word for words in expected for word in words})
    print(f"the same tokens as the reference, among them {different} different words")


def main():
    parser = workload.option_parser(__doc__)
    parser.add_argument("--examples", type=int, default=64 if DEVICE.type == "cuda" else 8)
    parser.add_argument("--compile", action="store_true", default=DEVICE.type == "cuda")
    options = parser.parse_args()
    config = workload.recipe("radi4gcr", options)
    examples = workload.training_examples(config, options.examples)
    model, settings = workload.new_model(config, examples).eval(), config.sample
    # Untrained outputs are so small that all would round to one token.
    model.denoiser.down[-1].weight.data *= 10
    print(f"{workload.hardware()}; {len(examples)} examples, top {config.retrieval.top_k}")
    check_tokens(model, examples[:2], settings)

    variants = {f"default, {settings.sampler} at {settings.steps} steps": settings}
    if DEVICE.type == "cpu":
        variants["default with int8"] = replace(settings, precision="int8")
    if options.compile:
        variants["default, compiled"] = replace(settings, compile=True)
    writers = {
        label: DiffusionGenerator(accelerated(copy.deepcopy(model), own), own, seed=0)
        for label, own in variants.items()
    }
    if options.compile:
        writers["default, compiled"].generate(examples)

    all_steps = model.schedule.steps
    ratios = {label: [] for label in (f"{all_steps} steps", *writers)}
    for _ in range(options.rounds):
        theirs = seconds(plain, model, examples, REFERENCE_STEPS) / REFERENCE_STEPS * all_steps
        first, several = (seconds(ours, model, examples, settings, n) for n in (1, 1 + OUR_STEPS))
        times = [first + (several - first) / OUR_STEPS * (all_steps - 1)]
        times += [seconds(writer.generate, examples) for writer in writers.values()]
        for values, time in zip(ratios.values(), times, strict=True):
            values.append(theirs / time)
    for label, values in ratios.items():
        report(label, values)


if __name__ == "__main__":
    main()
