"""Tiny pre-trained starts with random weights, and tokenizers of their real kinds."""

import json
import shutil

import torch
import transformers
from tokenizers import ByteLevelBPETokenizer

from radi.config.bundled import SAMPLE
from radi.data.records import Example, Passage
from radi.experiments.gpu_check.backbones import SMALL_BERT, save_bert, save_random

TEXT = (SAMPLE / "corpus.txt").read_text()
SENTENCES = ["A cat sleeps.", "The dog catches a frisbee in the park.", "Boys run.", "It is red."]
EXAMPLES = [
    Example(("cat", "sofa", "dog")[: 1 + n % 3], (text,), passages=passages)
    for n, text in enumerate(SENTENCES)
    for passages in [tuple(Passage("0", text) for text in SENTENCES[:n])]
]
INPUTS = ["dog frisbee catch", "cat sofa", "chef onion chop knife"]


def byte_pairs():
    """The vocabulary and merges of a byte-level tokenizer."""
    trained = ByteLevelBPETokenizer()
    special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    trained.train_from_iterator([TEXT], 900, special_tokens=special, show_progress=False)
    pieces = json.loads(trained.to_str())["model"]
    return pieces["vocab"], list(map(tuple, pieces["merges"]))


def save_masked_lm(folder, kind):
    sizes = {"num_hidden_layers": 2, "initializer_range": 0.2, **SMALL_BERT}
    if kind == "bert":
        return save_bert(folder, **sizes)
    tokenizer = transformers.RobertaTokenizer(*byte_pairs())
    if kind == "modernbert":
        ids = {"pad": 1, "bos": 0, "cls": 0, "eos": 2, "sep": 2}
        sizes |= {"local_attention": 16, **{f"{name}_token_id": at for name, at in ids.items()}}
    config = transformers.AutoConfig.for_model(kind, vocab_size=len(tokenizer), **sizes)
    return save_random(folder, transformers.AutoModelForMaskedLM.from_config, config, tokenizer)


def perturbed(model):
    """So that the parts which start at zero have an effect."""
    torch.manual_seed(0)
    for weight in model.parameters():
        weight.data += 0.02 * torch.randn_like(weight)
    return model


def on_a_hub(model, name, cache, monkeypatch):
    """Put a model into an offline hub cache. Returns its place there, and its commit."""
    home, commit = cache / f"models--{name.replace('/', '--')}", "a" * 40
    shutil.copytree(model, home / "snapshots" / commit)
    (home / "refs").mkdir()
    (home / "refs/main").write_text(commit)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(cache))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    return home, commit


def save_bart(folder):
    vocabulary, merges = byte_pairs()
    sizes = {"layers": 2, "attention_heads": 2, "ffn_dim": 48}
    sizes = {f"{side}_{name}": v for side in ("encoder", "decoder") for name, v in sizes.items()}
    config = transformers.BartConfig(vocab_size=len(vocabulary), d_model=32, init_std=0.2, **sizes)
    tokenizer = transformers.BartTokenizer(vocabulary, merges)
    return save_random(folder, transformers.BartForConditionalGeneration, config, tokenizer)
