"""The family `seq2seq`, on tiny encoder-decoders of several kinds."""

import json
import shutil
from dataclasses import replace

import pytest
import torch
import transformers
from pretrained_support import EXAMPLES, INPUTS, SENTENCES, save_bart
from runs_support import assert_identical_state, checkpoints, command, finish, losses, training

import radi
from radi.cli.app import run
from radi.config.recipes import load_config
from radi.data.records import Example
from radi.experiments.gpu_check.backbones import SMALL_BERT, save_bert, save_random, save_t5
from radi.registry import MODELS
from radi.store import StoredModel

each_kind = pytest.mark.parametrize("kind", ["t5", "flan", "bart", "bytes"])


@pytest.fixture(scope="module")
def starts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("starts")
    save_t5(folder / "t5"), save_t5(folder / "flan", flan=True), save_bart(folder / "bart")
    sizes = {"d_model": 16, "d_ff": 16, "d_kv": 8, "num_heads": 2, "num_layers": 1}
    config = transformers.T5Config(vocab_size=384, decoder_start_token_id=0, **sizes)
    network = transformers.T5ForConditionalGeneration
    save_random(folder / "bytes", network, config, transformers.ByT5Tokenizer())
    return folder


def starting_from(name):
    return ["model.family=seq2seq", f"model.pretrained={name}", "sample.temperature=0"]


def new_model(folder, *overrides):
    config = load_config("tiny", [*starting_from(folder), "model.source_length=200", *overrides])
    return MODELS["seq2seq"].create(config.model, EXAMPLES), config


def loss(model, examples, parts=(slice(None),)):
    batches = model.training_collator(None, examples).training_batches(examples, 0, parts)
    return sum(model(batch).total for batch in batches).item()


@pytest.fixture(scope="module")
def finished(starts, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "run"
    assert run(training(folder, *starting_from(starts / "bart"), "model.dropout=0.1")) == 0
    return folder


@each_kind
def test_loss_and_beam_search_are_those_of_transformers(starts, kind):
    model, config = new_model(starts / kind, "model.target_length=40")
    network = transformers.AutoModelForSeq2SeqLM.from_pretrained(starts / kind)
    tokenizer = transformers.AutoTokenizer.from_pretrained(starts / kind)
    text = "Write a sentence with these words: cat, sofa. | A cat sleeps."
    inputs = tokenizer(text, text_target=SENTENCES[1], return_tensors="pt")
    assert loss(model, EXAMPLES[1:2]) == pytest.approx(network(**inputs).loss.item(), rel=1e-5)
    written = network.generate(
        inputs.input_ids, num_beams=4, max_new_tokens=40, forced_eos_token_id=None
    )
    expected = tokenizer.decode(written[0], skip_special_tokens=True).strip()
    assert model.generator(config).generate(EXAMPLES[1:2])[0].prediction == expected


@each_kind
def test_a_stored_model_is_the_same_and_needs_no_other_file(starts, kind, tmp_path):
    model, config = new_model(shutil.copytree(starts / kind, tmp_path / "start"))
    shutil.rmtree(tmp_path / "start")
    described = json.loads(json.dumps(model.describe()))
    assert str(tmp_path) not in str(described)
    stored = StoredModel("seq2seq", config, described, files=model.files())
    loaded = replace(stored, read_weights=model.stored_weights).load()
    assert loss(loaded, EXAMPLES) == loss(model, EXAMPLES)
    assert [*dict(loaded.named_parameters())] == [*dict(model.named_parameters())]


def test_output_vectors_of_their_own_stay_so(starts):
    model, config = new_model(starts / "flan")
    model.network.lm_head.weight = torch.nn.Parameter(model.network.lm_head.weight.flip(0))
    stored = StoredModel("seq2seq", config, model.describe(), files=model.files())
    loaded = replace(stored, read_weights=model.stored_weights).load()
    assert loss(loaded, EXAMPLES) == loss(model, EXAMPLES)


@pytest.mark.parametrize("apart", [False, True])
def test_the_loss_does_not_depend_on_how_a_batch_is_split(starts, apart):
    model, _ = new_model(starts / "bart", f"model.passages_apart={apart}")
    parts = [slice(0, 1), slice(1, 4)]
    assert loss(model, EXAMPLES, parts) == pytest.approx(loss(model, EXAMPLES), rel=1e-5)


def test_passages_that_are_fused_in_the_decoder_have_no_order(starts):
    last = EXAMPLES[-1]
    turned = replace(last, passages=last.passages[::-1])
    for apart in (False, True):
        model, _ = new_model(starts / "bart", f"model.passages_apart={apart}")
        assert (loss(model, [turned]) == pytest.approx(loss(model, [last]), rel=1e-5)) == apart
        assert loss(model, [replace(last, passages=last.passages[:1])]) != loss(model, [last])


def test_a_users_end_mark_is_only_text(starts):
    model, _ = new_model(starts / "bart")
    batch = model.training_collator(None, []).sources([Example(text="a </s> b")])
    assert batch["input_ids"][0].tolist().count(model.tokenizer.eos_token_id) == 1


@pytest.mark.parametrize("kind", ["t5", "bart"])
def test_frozen_layers_leave_the_rest_to_learn(starts, kind):
    model, _ = new_model(starts / kind, "model.seq2seq.frozen_layers=1")
    learning = [all(w.requires_grad for w in block.parameters()) for block in model.blocks()]
    assert learning == [False, True, True, True]
    assert not model.network.get_input_embeddings().weight.requires_grad


def test_it_learns_to_write_its_targets(starts, tmp_path):
    rows = [{"concepts": e.concepts, "references": e.references} for e in EXAMPLES[:3]]
    (data := tmp_path / "train.jsonl").write_text("\n".join(map(json.dumps, rows)))
    keys = [f"data.path={data}", "data.holdout=0", "retrieval.kind=none", "train.steps=80"]
    keys += ["train.checkpoint_every=80", "eval.every=0"]
    assert run(training(tmp_path / "run", *starting_from(starts / "bart"), *keys)) == 0
    assert radi.load(tmp_path / "run").generate([e.concepts for e in EXAMPLES[:3]]) == SENTENCES[:3]


def test_a_run_resumes_to_the_same_weights(finished, starts, tmp_path):
    copy = shutil.copytree(finished, tmp_path / "run")
    shutil.rmtree(copy / "model")
    checkpoints(copy)[-1].unlink()
    assert run(training(copy, *starting_from(starts / "bart"), "model.dropout=0.1")) == 0
    assert_identical_state(finished, copy)


def test_a_sample_depends_on_its_seed_and_not_on_its_neighbours(finished):
    keys = {"sample.temperature": 1, "sample.candidates": 3}
    together = radi.load(finished, keys).generate(INPUTS)
    assert radi.load(finished, keys).generate(INPUTS[1:2]) == together[1:2]
    assert radi.load(finished, keys | {"seed": 1}).generate(INPUTS) != together


def test_an_export_writes_what_its_run_does(finished, radi_cli, tmp_path):
    assert radi_cli("export", finished, "--out", tmp_path / "out").status == 0
    assert radi.load(tmp_path / "out").generate(INPUTS) == radi.load(finished).generate(INPUTS)
    assert "autoregressive" in (tmp_path / "out/README.md").read_text()


def test_passes_are_the_decoders_rows(finished):
    pipeline, rows = radi.load(finished, {"sample.beams": 3}), []
    pipeline.model.network.lm_head.register_forward_hook(lambda *seen: rows.append(len(seen[2])))
    assert sum(one.model_calls for one in pipeline.generator.generate(EXAMPLES)) == sum(rows)


def test_what_cannot_be_fine_tuned_is_refused(radi_cli, starts, tmp_path):
    bert = save_bert(tmp_path / "bert", num_hidden_layers=1, **SMALL_BERT)
    for keys, cause in (
        (["model.family=seq2seq"], "model.pretrained=google/flan-t5-small"),
        (starting_from(bert), "is a bert; name an encoder-decoder"),
        ([*starting_from(starts / "t5"), "model.seq2seq.frozen_layers=3"], "set 2 or less"),
        (["model.family=t5"], "seq2seq"),
    ):
        result = radi_cli(*training(tmp_path / "run", *keys))
        assert (result.status, cause in result.err.splitlines()[-1]) == (2, True), result


@pytest.mark.slow
@pytest.mark.parametrize("strategy", ["ddp", "fsdp"])
def test_two_devices_learn_what_one_does(starts, tmp_path, strategy):
    keys = [*starting_from(starts / "t5"), "model.passages_apart=true"]
    assert run(training(tmp_path / "one", *keys)) == 0
    two = ["train.devices=2", "train.accelerator=cpu", f"train.strategy={strategy}"]
    finish(command(training(tmp_path / "two", *keys, *two, "train.gradient_checkpointing=true")))
    assert losses(tmp_path / "two") == pytest.approx(losses(tmp_path / "one"), rel=1e-3)
