"""Tiny encoder-decoders with random weights, and tokenizers of their real kinds."""

import json
import re
import string

import torch
import transformers
from tokenizers import ByteLevelBPETokenizer

from radi.config.bundled import SAMPLE

TEXT = (SAMPLE / "corpus.txt").read_text()


def save_t5(folder, flan=False):
    words = sorted(set(re.findall("[A-Za-z]{2,}", TEXT)) | {"A"})
    pieces = [(piece, 0.0) for piece in ("<pad>", "</s>", "<unk>")]
    pieces += [(f"\u2581{word}", -5.0) for word in words]
    pieces += [(mark, -9.0) for mark in f"\u2581{string.ascii_letters}.,:"]
    sizes = {"d_model": 32, "d_ff": 48, "d_kv": 8, "num_heads": 3, "num_layers": 2}
    kind = {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False} if flan else {}
    config = transformers.T5Config(
        vocab_size=len(pieces), decoder_start_token_id=0, **sizes, **kind
    )
    tokenizer = transformers.T5Tokenizer(vocab=pieces, extra_ids=0)
    return _save(folder, transformers.T5ForConditionalGeneration, config, tokenizer)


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
    return _save(folder, transformers.BartForConditionalGeneration, config, tokenizer)


def _save(folder, network, config, tokenizer):
    torch.manual_seed(0)
    network(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder
