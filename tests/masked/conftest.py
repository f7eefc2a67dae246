"""Small random backbones with tokenizers, laid out as their publishers lay them out."""

import json
import re
import shutil

import pytest
import safetensors.torch
import torch
import transformers
from support import shared
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from radi.config.bundled import SAMPLE

LLADA_TEMPLATE = (
    "<|startoftext|>{% for m in messages %}<|start_header_id|>{{ m.role }}<|end_header_id|>\n\n"
    "{{ m.content | trim }}<|eot_id|>{% endfor %}"
    "{% if add_generation_prompt %}<|start_header_id|>assistant<|end_header_id|>\n\n{% endif %}"
)
DREAM_TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
# Printable ASCII, and the byte-level spellings of a space and a line break.
LETTERS = [*map(chr, range(33, 127)), "\u0120", "\u010a"]


def letters_and(special):
    names = dict(enumerate(LETTERS)) | special
    return {names.get(at, f"<unused{at}>"): at for at in range(128)}


def copy_of(fixture, folder):
    for name in ("config.json", "model.safetensors"):
        shutil.copyfile(shared(f"masked/{fixture}/{name}"), folder / name)
    return folder


def describe_tokenizer(folder, special, **fields):
    added = {at: {"content": token, "special": True} for at, token in special.items()}
    fields |= {"eos_token": "<|endoftext|>", "pad_token": "<|endoftext|>"}
    (folder / "tokenizer_config.json").write_text(
        json.dumps({"added_tokens_decoder": added, **fields})
    )


@pytest.fixture(scope="session")
def llada(tmp_path_factory):
    """In shards, and with a module that fails if anything runs it."""
    folder = copy_of("llada-tiny", tmp_path_factory.mktemp("llada"))
    weights = safetensors.torch.load((folder / "model.safetensors").read_bytes())
    (folder / "model.safetensors").unlink()
    places = {
        name: f"model-0000{at % 2 + 1}-of-00002.safetensors" for at, name in enumerate(weights)
    }
    for shard in set(places.values()):
        part = {name: weights[name] for name in weights if places[name] == shard}
        safetensors.torch.save_file(part, folder / shard, {"format": "pt"})
    index = {"metadata": {}, "weight_map": places}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))
    for module in ("configuration_llada.py", "modeling_llada.py"):
        (folder / module).write_text("raise SystemExit('remote code ran')")

    names = ("startoftext", "endoftext", "eot_id", "start_header_id", "end_header_id", "mdm_mask")
    special = {at: f"<|{name}|>" for at, name in enumerate(names, 120)}
    tokenizer = Tokenizer(models.BPE(letters_and(special), []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(list(special.values()))
    tokenizer.save(str(folder / "tokenizer.json"))
    describe_tokenizer(
        folder, special, tokenizer_class="PreTrainedTokenizerFast", chat_template=LLADA_TEMPLATE
    )
    return folder


@pytest.fixture(scope="session")
def dream(tmp_path_factory):
    folder = copy_of("dream-tiny", tmp_path_factory.mktemp("dream"))
    special = {120: "<|endoftext|>", 121: "<|im_start|>", 122: "<|im_end|>", 126: "<|mask|>"}
    (folder / "vocab.json").write_text(json.dumps(letters_and(special)))
    (folder / "merges.txt").write_text("#version: 0.2\n")
    (folder / "tokenization_dream.py").write_text("raise SystemExit('remote code ran')")
    describe_tokenizer(
        folder,
        special,
        tokenizer_class="DreamTokenizer",
        auto_map={"AutoTokenizer": ["tokenization_dream.DreamTokenizer", None]},
        chat_template=DREAM_TEMPLATE,
    )
    return folder


@pytest.fixture(scope="session")
def bert(tmp_path_factory):
    """With the words of the bundled questions."""
    folder = tmp_path_factory.mktemp("bert")
    text = " ".join(path.read_text() for path in sorted((SAMPLE / "qa").glob("*.json")))
    words = sorted(set(re.findall(r"\w+|[^\w\s]", f"passage {text.lower()}")))
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words]
    (folder / "vocab.txt").write_text("\n".join(tokens))
    config = transformers.BertConfig(
        vocab_size=len(tokens),
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=2,
        num_attention_heads=2,
        max_position_embeddings=128,
        initializer_range=0.2,
    )
    torch.manual_seed(0)
    transformers.BertForMaskedLM(config).save_pretrained(folder)
    return folder


@pytest.fixture(scope="session", params=["llada", "dream", "bert"])
def folder(request):
    return request.getfixturevalue(request.param)
