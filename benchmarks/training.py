"""Training at the paper's size against the reference, and against a plain matrix product.

    python benchmarks/training.py [DATA CORPUS] [--batch 16] [key=value ...]

Each round is one optimiser step of `radi4gcr`, on the same examples for both. It uses radi's own
order, collator, optimiser and average, without Lightning around them.
"""

import copy
import time

import reference
import torch
import workload
from torch.utils.flop_counter import FlopCounterMode
from workload import DEVICE, report, seconds

from radi.data.order import PairOrder
from radi.experiments.gpu_check.timing import product_rate
from radi.models.acceleration import compiled
from radi.training.hardware import resolve_hardware, tuned_for_training
from radi.training.optimiser import AveragedWeights, adamw

_HALF = {"bf16": torch.bfloat16, "fp16": torch.float16}


class Trainer:
    def __init__(self, model, config, examples):
        self.model, self.collator = model, model.training_collator(config, examples)
        self.order = PairOrder(examples, config, self.collator.padded_length)
        self.optimiser = adamw(model, config.train, fused=True)
        self.averaged = AveragedWeights(model, config.train.ema_decay, None)
        self.dtype = _HALF.get(resolve_hardware(config.train).precision, torch.float32)
        for block in model.blocks() if config.train.compile else ():
            block.forward = compiled(block.forward, dynamic=True)

    def batch(self, step):
        examples = self.order.examples_at(step)
        return workload.on_device(self.collator.training_batches(examples, step, [slice(None)])[0])

    def loss(self, batch):
        with torch.autocast(DEVICE.type, self.dtype, enabled=self.dtype != torch.float32):
            return self.model(batch).total

    def step(self, step):
        start = time.perf_counter()
        batch = self.batch(step)
        self.waited = time.perf_counter() - start
        self.loss(batch).backward()
        torch.nn.utils.get_total_norm([weight.grad for weight in self.model.parameters()])
        self.optimiser.step()
        self.optimiser.zero_grad()
        self.averaged.update(step + 1)


def operations(trainer, step):
    """Those of a step's matrix products, counted in a pass that is not timed."""
    with FlopCounterMode(display=False) as counter, torch.compiler.set_stance("force_eager"):
        trainer.loss(trainer.batch(step)).backward()
    trainer.optimiser.zero_grad()
    return counter.get_total_flops()


@torch.no_grad()
def check_loss(ours, theirs):
    fast = ours.model.eval()(ours.batch(0)).total
    theirs.model.eval()
    plain = theirs.loss(ours.order.examples_at(0), 0)
    torch.testing.assert_close(fast, plain, rtol=1e-4, atol=0)
    print(f"loss without dropout: {fast:.5f}, and the reference's {plain:.5f}")
    ours.model.train()
    theirs.model.train()


def main():
    parser = workload.option_parser(__doc__)
    parser.add_argument("--batch", type=int, default=64 if DEVICE.type == "cuda" else 16)
    parser.add_argument("overrides", nargs="*")
    options = parser.parse_intermixed_args()
    size = f"train.batch_size={options.batch}"
    config = workload.recipe("radi4gcr", options, size, *options.overrides)
    with tuned_for_training(resolve_hardware(config.train)):
        measure(config, options)


def measure(config, options):
    examples = workload.training_examples(config, 50 * options.batch)
    model = workload.new_model(config, examples)
    ours, theirs = Trainer(copy.deepcopy(model), config, examples), reference.Trainer(model)
    print(f"{workload.hardware()}; batches of {options.batch}, top {config.retrieval.top_k}")
    check_loss(ours, theirs)
    ours.step(0)
    theirs.step(ours.order.examples_at(0)[:1], 0)

    speeds, ratios, shares, waits = [], [], [], []
    for step in range(1, options.rounds + 1):
        plain = seconds(theirs.step, ours.order.examples_at(step), step)
        fast = seconds(ours.step, step)
        speeds.append(options.batch / fast)
        ratios.append(plain / fast)
        shares.append(100 * operations(ours, step) / fast / product_rate(DEVICE, ours.dtype))
        waits.append(100 * ours.waited / fast)
    report("radi", speeds, " examples/s")
    report("against the reference", ratios)
    report("of the matrix-product rate", shares, "%")
    report("making the batch, with no loader process", waits, "% of a step")


if __name__ == "__main__":
    main()
