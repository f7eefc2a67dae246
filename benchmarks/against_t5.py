"""Sentences a second of a trained model against beam search, in batches and one at a time.

    python benchmarks/against_t5.py [DATA CORPUS] [--model MODEL] [--t5 NAME ...] [--set KEY=VALUE]

Both read the same concepts and passages, at the model's `sample.precision`. T5 writes as many
tokens as radi's sentence has in T5's vocabulary, in batches of one length, with beam 4 and cached
keys. Tokenising is timed, and retrieval is not.
"""

from itertools import groupby

import torch
import workload
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer
from workload import DEVICE, report, seconds

import radi
from radi.config.recipes import parse_overrides
from radi.models.acceleration import pack_for_bf16, sampling_autocast


def beam_search(name, settings, examples, outputs):
    """A function that writes for some of the `examples`."""
    tokenizer = AutoTokenizer.from_pretrained(name)
    model = AutoModelForSeq2SeqLM.from_pretrained(name).to(DEVICE).eval()
    pack_for_bf16(model, settings)
    jobs = {
        example: (
            len(tokenizer(output.prediction).input_ids),
            " ".join([example.query, *(p.text for p in example.passages[: output.passages_read])]),
        )
        for example, output in zip(examples, outputs, strict=True)
    }

    @torch.no_grad()
    def write(chosen):
        for length, group in groupby(sorted(map(jobs.get, chosen)), lambda job: job[0]):
            batch = tokenizer([source for _, source in group], padding=True, return_tensors="pt")
            with sampling_autocast(settings, DEVICE):
                model.generate(
                    **batch.to(DEVICE), num_beams=4, min_new_tokens=length, max_new_tokens=length
                )

    return write


def write_each(write, batches):
    for batch in batches:
        write(batch)


def main():
    parser = workload.option_parser(__doc__)
    parser.add_argument("--model", default="checkpoints/commongen-genie")
    parser.add_argument("--t5", nargs="+", default=["google/flan-t5-small"])
    parser.add_argument("--set", nargs="+", default=[], metavar="KEY=VALUE")
    parser.add_argument("--examples", type=int, default=128, help="a quarter also go one at a time")
    options = parser.parse_args()
    settings = {"retrieval.corpus": options.corpus} | parse_overrides(options.set)
    single = radi.load(options.model, settings | {"sample.candidates": 1})
    default = radi.load(options.model, settings)
    single.config.data.path = options.data
    examples = workload.training_examples(single.config, options.examples)
    outputs = single.generator.generate(examples)

    ours = {one.generator.selection: one.generator.generate for one in (single, default)}
    theirs = {n: beam_search(n, single.config.sample, examples, outputs) for n in options.t5}
    writers = ours | theirs
    for write in writers.values():
        write(examples[:1])
    alone = [[example] for example in examples[: max(len(examples) // 4, 1)]]
    for mode, batches in {"in batches": [examples], "one at a time": alone}.items():
        count = sum(map(len, batches))
        rounds = [
            {name: seconds(write_each, write, batches) for name, write in writers.items()}
            for _ in range(options.rounds)
        ]
        print(f"{workload.hardware()}; {count} examples, {mode}")
        for name in writers:
            report(name, [count / times[name] for times in rounds], " sentences/s")
        for name in ours:
            for t5 in theirs:
                report(f"{name}, against {t5}", [times[t5] / times[name] for times in rounds])


if __name__ == "__main__":
    main()
