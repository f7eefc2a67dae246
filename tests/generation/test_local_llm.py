"""Hugging Face language models as baselines, with small random weights."""

import json

import pytest
import torch
import transformers
from runs_support import predictions
from support import ROOT
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

NO_SYSTEM_TURN = (
    "{% for m in messages %}{% if m.role == 'system' %}{{ raise_exception('no') }}{% endif %}"
    "{{ m.content }}{% endfor %}"
)


@pytest.fixture(scope="module", params=["causal", "chat", "seq2seq"])
def model(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    words = Tokenizer(models.WordLevel(unk_token="<unk>"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    trainer = trainers.WordLevelTrainer(special_tokens=["</s>", "<unk>"])
    words.train([str(ROOT / "data/sample/corpus.txt")], trainer)
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words, eos_token="</s>")
    tokenizer.chat_template = NO_SYSTEM_TURN if request.param == "chat" else None
    tokenizer.save_pretrained(folder)
    torch.manual_seed(0)
    shared = {"vocab_size": len(tokenizer), "eos_token_id": 0, "tie_word_embeddings": False}
    if request.param == "seq2seq":
        size = {"d_model": 16, "d_ff": 16, "num_layers": 1, "initializer_factor": 5.0}
        config = transformers.T5Config(**size, **shared, decoder_start_token_id=0)
        transformers.T5ForConditionalGeneration(config).save_pretrained(folder)
    else:
        size = {"n_embd": 16, "n_head": 2, "n_layer": 1, "initializer_range": 0.5}
        config = transformers.GPT2Config(**size, **shared, bos_token_id=0)
        transformers.GPT2LMHeadModel(config).save_pretrained(folder)
    return folder


@pytest.fixture
def evaluate(model, radi_cli, tmp_path):
    usual = ["eval.limit=6", "eval.metrics=[bleu4]", "llm.max_new_tokens=4", "llm.precision=fp32"]
    usual.append("--overwrite")
    return lambda *overrides: radi_cli(
        "evaluate", f"llm:{model}", "--recipe=tiny", *usual, *overrides, "--out", tmp_path, "--json"
    )


@pytest.mark.parametrize("temperature", [0, 1])
def test_a_batch_writes_what_single_prompts_do(evaluate, tmp_path, temperature):
    report = evaluate(f"llm.temperature={temperature}", "llm.batch_size=6").json()
    together = predictions(tmp_path)
    evaluate(f"llm.temperature={temperature}", "llm.batch_size=1").json()
    assert predictions(tmp_path) == together
    assert len(set(together)) > 1
    assert all(len(text.split()) <= 4 for text in together)
    assert report["source"] == {"passages_read": 2, "truncated_share": 0}


def test_a_long_prompt_loses_passages_and_is_counted(evaluate, tmp_path):
    source = evaluate("retrieval.top_k=15", "llm.context=140").json()["source"]
    hits = [json.loads(line)["passages"] for line in (tmp_path / "predictions.jsonl").open()]
    assert 0 < source["passages_read"] < sum(map(len, hits)) / len(hits)
    assert source["truncated_share"] > 0
    result = evaluate("llm.context=16")
    assert (result.status, "without passages" in result.err) == (2, True)


def test_what_is_no_language_model_is_refused(radi_cli, tmp_path):
    assert "does not load" in radi_cli("evaluate", f"llm:{tmp_path}", "--recipe=tiny").refusal()
    assert "needs a passage" in radi_cli("evaluate", "copy", "retrieval.kind=none").refusal()
