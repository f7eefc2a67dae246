"""Tiny encoder-decoders with random weights, and tokenizers of their real kinds."""

import json

import transformers
from tokenizers import ByteLevelBPETokenizer

from radi.config.bundled import SAMPLE
from radi.data.records import Example, Passage
from radi.experiments.gpu_check.backbones import save_random

TEXT = (SAMPLE / "corpus.txt").read_text()
SENTENCES = ["A cat sleeps.", "The dog catches a frisbee in the park.", "Boys run.", "It is red."]
EXAMPLES = [
    Example(("cat", "sofa", "dog")[: 1 + n % 3], (text,), passages=passages)
    for n, text in enumerate(SENTENCES)
    for passages in [tuple(Passage("0", text) for text in SENTENCES[:n])]
]
INPUTS = ["dog frisbee catch", "cat sofa", "chef onion chop knife"]


def save_bart(folder):
    trained = ByteLevelBPETokenizer()
    special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    trained.train_from_iterator([TEXT], 900, special_tokens=special, show_progress=False)
    pieces = json.loads(trained.to_str())["model"]
    sizes = {"layers": 2, "attention_heads": 2, "ffn_dim": 48}
    sizes = {f"{side}_{name}": v for side in ("encoder", "decoder") for name, v in sizes.items()}
    config = transformers.BartConfig(
        vocab_size=len(pieces["vocab"]), d_model=32, init_std=0.2, **sizes
    )
    tokenizer = transformers.BartTokenizer(pieces["vocab"], list(map(tuple, pieces["merges"])))
    return save_random(folder, transformers.BartForConditionalGeneration, config, tokenizer)
