"""Sentences a second of a trained model, against beam search with the shipped genie's start.

    python benchmarks/against_t5.py [DATA CORPUS] [--model checkpoints/commongen-genie]

Both read the same concepts and passages. T5 writes as many tokens as radi's sentence has in T5's
vocabulary, in batches of one length, with beam 4 and cached keys.
Tokenising is timed, and retrieval is not.
"""

from itertools import groupby

import torch
import workload
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer
from workload import DEVICE, report, seconds

import radi

T5 = "google/flan-t5-small"


@torch.no_grad()
def write_with_t5(model, tokenizer, sources, lengths):
    for length, group in groupby(sorted(zip(lengths, sources, strict=True)), lambda pair: pair[0]):
        batch = tokenizer([source for _, source in group], padding=True, return_tensors="pt")
        model.generate(
            **batch.to(DEVICE), num_beams=4, min_new_tokens=length, max_new_tokens=length
        )


def main():
    parser = workload.option_parser(__doc__)
    parser.add_argument("--model", default="checkpoints/commongen-genie")
    parser.add_argument("--examples", type=int, default=128)
    options = parser.parse_args()
    corpus = {"retrieval.corpus": options.corpus}
    generator = radi.load(options.model, corpus | {"sample.candidates": 1})
    default = radi.load(options.model, corpus)
    generator.config.data.path = options.data
    examples = workload.training_examples(generator.config, options.examples)
    outputs = generator.generator.generate(examples)

    tokenizer = AutoTokenizer.from_pretrained(T5)
    t5 = AutoModelForSeq2SeqLM.from_pretrained(T5).to(DEVICE).eval()
    sources = [
        " ".join([example.query, *(p.text for p in example.passages[: output.passages_read])])
        for example, output in zip(examples, outputs, strict=True)
    ]
    lengths = [len(tokenizer(output.prediction).input_ids) for output in outputs]
    write_with_t5(t5, tokenizer, sources[:2], lengths[:2])
    times = [
        (
            seconds(generator.generator.generate, examples),
            seconds(default.generator.generate, examples),
            seconds(write_with_t5, t5, tokenizer, sources, lengths),
        )
        for _ in range(options.rounds)
    ]
    print(f"{workload.hardware()}; {len(examples)} examples")
    report(T5, [len(examples) / own[-1] for own in times], " sentences/s")
    for at, label in enumerate((generator.generator.selection, default.generator.selection)):
        report(label, [len(examples) / own[at] for own in times], " sentences/s")
        report(f"{label}, against T5", [own[-1] / own[at] for own in times])


if __name__ == "__main__":
    main()
