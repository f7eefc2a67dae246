"""SPREAD's time against low-confidence's, with its pass over the query.

Prompt and canvas have the paper's sizes. The model is a small random one of LLaDA's build, and the
steps are few: both make SPREAD's own work a larger share than it is at full size.
"""

import argparse
import time

import numpy as np
import torch
import transformers
from workload import DEVICE, hardware, seconds

from radi.masked import Backbone, load_backbone, unmask
from radi.models.masked.vocabulary import Vocabulary

PROMPT_TOKENS, QUERY_TOKENS, CANVAS_TOKENS = 2500, 20, 512
WIDTH, LAYERS, WORDS = 64, 2, 2048


def small_backbone():
    config = transformers.LlamaConfig(
        hidden_size=WIDTH,
        intermediate_size=3 * WIDTH,
        num_hidden_layers=LAYERS,
        num_attention_heads=1,
        vocab_size=WORDS,
        is_causal=False,
    )
    network = transformers.LlamaForCausalLM(config).to(DEVICE).eval()
    return Backbone(network, Vocabulary(None, 0, 1, (1,), chat=False), "llada", 4096, {})


def cost(work, *arguments):
    """On a CPU, this process's own time, which other programs disturb less than the clock's."""
    if DEVICE.type == "cuda":
        return seconds(work, *arguments)
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", help="a backbone in place of the random one")
    parser.add_argument("--steps", type=int, default=8)
    parser.add_argument("--rounds", type=int, default=200)
    options = parser.parse_args()
    torch.manual_seed(0)
    backbone = load_backbone(options.model) if options.model else small_backbone()
    length = min(PROMPT_TOKENS, backbone.context_length - CANVAS_TOKENS)
    prompt = torch.randint(2, min(WORDS, backbone.network.config.vocab_size), (length,))

    def answer(strategy):
        settings = {"gen_length": CANVAS_TOKENS, "steps": options.steps, "temperature": 0.1}
        unmask(backbone, prompt, query_ids=prompt[-QUERY_TOKENS:], strategy=strategy, **settings)

    strategies, ratios = ["spread", "low-confidence"], []
    for strategy in strategies:
        answer(strategy)
    for _ in range(options.rounds):
        strategies.reverse()
        costs = {strategy: cost(answer, strategy) for strategy in strategies}
        ratios.append(100 * (costs["spread"] / costs["low-confidence"] - 1))
    print(f"{hardware()}; {length:,} + {CANVAS_TOKENS} tokens, {options.steps} steps")
    # Single rounds differ by far more than the effect, so their range would say nothing.
    resampled = np.random.default_rng(0).choice(ratios, (10_000, len(ratios)))
    low, high = np.quantile(np.median(resampled, axis=1), [0.025, 0.975])
    print(
        f"SPREAD's extra time over low-confidence: {np.median(ratios):.1f}% "
        f"(95% interval of the median: {low:.1f} to {high:.1f})"
    )


if __name__ == "__main__":
    main()
