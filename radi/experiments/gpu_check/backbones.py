"""Stand-ins for pre-trained models: their architectures and tokenizers, with random weights."""

from __future__ import annotations

import re
import string
from pathlib import Path
from typing import Any

import torch
import transformers

from radi.config.bundled import SAMPLE
from radi.data.pretrained import loading
from radi.models.continuous.tokenizer import SPECIAL_TOKENS

SMALL_BERT = {"hidden_size": 32, "num_attention_heads": 2, "intermediate_size": 64}


def save_bert(folder: Path, vocabulary: int = 0, **sizes: Any) -> Path:
    """Its tokens are the sample's words, and unused ones up to `vocabulary`."""
    characters = string.ascii_lowercase + string.digits
    pieces = [*SPECIAL_TOKENS, *map(str.lower, _words()), *characters, *string.punctuation]
    pieces = list(dict.fromkeys([*pieces, *(f"##{character}" for character in characters)]))
    pieces += [f"[unused{number}]" for number in range(vocabulary - len(pieces))]
    config = transformers.BertConfig.from_dict({"vocab_size": len(pieces), **sizes})
    tokenizer = transformers.BertTokenizer({piece: at for at, piece in enumerate(pieces)})
    return save_random(folder, transformers.BertForMaskedLM, config, tokenizer)


def save_t5(folder: Path, flan: bool = False, marks: str = ".,:") -> Path:
    pieces = [(piece, 0.0) for piece in ("<pad>", "</s>", "<unk>")]
    pieces += [(f"\u2581{word}", -5.0) for word in _words()]
    pieces += [(mark, -9.0) for mark in f"\u2581{string.ascii_letters}{marks}"]
    sizes: dict[str, Any] = {"d_model": 32, "d_ff": 48, "d_kv": 8, "num_heads": 3, "num_layers": 2}
    if flan:
        sizes |= {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}
    sizes |= {"vocab_size": len(pieces), "decoder_start_token_id": 0}
    config = transformers.T5Config(**sizes)
    tokenizer = transformers.T5Tokenizer(vocab=pieces, extra_ids=0)
    return save_random(folder, transformers.T5ForConditionalGeneration, config, tokenizer)


def save_random(folder: Path, network: Any, config: Any, tokenizer: Any) -> Path:
    torch.manual_seed(0)
    with loading(folder):
        network(config).save_pretrained(folder)
        tokenizer.save_pretrained(folder)
    return folder


def _words() -> list[str]:
    text = (SAMPLE / "corpus.txt").read_text("utf-8")
    return sorted({*re.findall("[A-Za-z]{2,}", text), "A"})
