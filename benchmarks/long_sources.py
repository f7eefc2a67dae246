"""The cost of going from 10 to 100 passages, when each is encoded apart.

    python benchmarks/long_sources.py [DATA CORPUS]

`radi4gcr` before training. Memory is what a training step keeps for its backward pass, which is
the part that grows with the source.
"""

from dataclasses import replace

import torch
import workload
from workload import report, seconds

from radi.models.continuous.generator import DiffusionGenerator

FEW, MANY = 10, 100


def train(model, examples):
    """One forward and backward pass. It returns the bytes of the activations that were kept."""
    kept = {}

    def note(tensor):
        kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor

    (batch,) = model.collator().training_batches(examples, 0, [slice(None)])
    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        loss = model.train()(workload.on_device(batch)).total
    loss.backward()
    weights = {weight.untyped_storage().data_ptr() for weight in model.parameters()}
    return sum(size for address, size in kept.items() if address not in weights)


def main():
    parser = workload.option_parser(__doc__)
    parser.add_argument("--examples", type=int, default=2)
    options = parser.parse_args()
    apart = ("model.passages_apart=true", f"retrieval.top_k={MANY}")
    config = workload.recipe("radi4gcr", options, *apart)
    found = workload.training_examples(config, 20 * options.examples)
    many = sorted(found, key=lambda example: -len(example.passages))[: options.examples]
    few = [replace(example, passages=example.passages[:FEW]) for example in many]
    model = workload.new_model(config, many)
    writer = DiffusionGenerator(model, config.sample, seed=0)
    print(f"{workload.hardware()}; {len(many)} examples, {len(many[-1].passages)} passages at most")

    memory = train(model, many) / train(model, few)
    rounds = range(options.rounds)
    report(
        "training time", [seconds(train, model, many) / seconds(train, model, few) for _ in rounds]
    )
    model.eval()
    report(
        "sampling time",
        [seconds(writer.generate, many) / seconds(writer.generate, few) for _ in rounds],
    )
    print(f"training memory: {memory:.2f}x")


if __name__ == "__main__":
    main()
