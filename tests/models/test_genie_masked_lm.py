"""`genie` from BERT, RoBERTa and ModernBERT."""

import copy
import shutil
from dataclasses import replace

import pytest
import torch
import transformers
from pretrained_support import EXAMPLES, INPUTS, on_a_hub, perturbed, save_masked_lm
from runs_support import assert_identical_state, checkpoints, command, finish, losses, training

import radi
from radi.cli.app import run
from radi.config.recipes import load_config
from radi.config.schema import Config, SampleConfig
from radi.data.records import Example
from radi.models.continuous.generator import DiffusionGenerator
from radi.models.genie.masked_lm.attention import Layout
from radi.registry import MODELS
from radi.text.inflections import coverage

KINDS = ["bert", "roberta", "modernbert"]
each_kind = pytest.mark.parametrize("kind", KINDS)


@pytest.fixture(scope="module")
def starts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("starts")
    return {kind: save_masked_lm(folder / kind, kind) for kind in KINDS}


def starting_from(name):
    sizes = [
        "lora_rank=4",
        "noise_draws=2",
        "draft_share=0.25",
        "evidence_weight=0.2",
        "common_tokens=60",
        f"pretrained={name}",
    ]
    own = ["train.passage_dropout=0.5", "model.dropout=0", "model.genie.embedding_width=64"]
    return [*(f"model.genie.{size}" for size in sizes), *own]


def new_model(folder, *overrides, examples=EXAMPLES):
    torch.manual_seed(0)
    config = load_config("tiny", [*starting_from(folder), *overrides]).model
    return MODELS["genie"].create(config, examples)


def candidates(writer, examples=EXAMPLES):
    return [output.candidates for output in writer.generate(examples)]


@pytest.fixture(scope="module")
def finished(starts, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "run"
    assert run(training(folder, *starting_from(starts["roberta"]))) == 0
    return folder


@each_kind
def test_unpadded_rows_give_the_logits_of_transformers_own_attention(starts, kind):
    backbone = new_model(starts[kind]).eval().denoiser.backbone
    original = transformers.AutoModelForMaskedLM.from_pretrained(starts[kind]).eval()
    rows = [torch.randint(5, 200, (size,)) for size in (30, 2, 3, 7)]
    layout = Layout.of([[30], [2, 3, 7]])
    states, _ = backbone(backbone.vectors[torch.cat(rows)], layout.places, layout)
    expected = torch.cat([original(row[None]).logits[0] for row in rows])
    ours = states @ backbone.vectors.T + backbone.output_bias
    agree = torch.isclose(ours, expected, rtol=1e-4, atol=1e-4).all(-1)
    assert (~agree).nonzero().flatten().tolist() == [30, 31]  # A query sees its passages too.


@pytest.mark.parametrize(
    ("kind", "rank"),
    [
        ("bert", 4),
        pytest.param("roberta", 4, marks=pytest.mark.slow),
        pytest.param("modernbert", 0, marks=pytest.mark.slow),
    ],
)
def test_it_learns_punctuated_sentences_and_their_lengths(starts, kind, rank):
    targets = ["A cat sleeps, in the park.", "The dog runs."]
    examples = [Example(("cat",), (targets[0],)), Example(("dog",), (targets[1],))]
    model = new_model(starts[kind], f"model.genie.lora_rank={rank}", examples=examples)
    trained = [weight for weight in model.parameters() if weight.requires_grad]
    collator, optimiser = model.collator(), torch.optim.Adam(trained, 2e-2 if rank else 1e-2)
    decay = torch.optim.lr_scheduler.LinearLR(optimiser, 1.0, 0.0, total_iters=150)
    for step in range(150):
        optimiser.zero_grad()
        model(collator.training_batches(examples * 2, step, [slice(None)])[0]).total.backward()
        torch.nn.utils.clip_grad_norm_(trained, 1.0)
        optimiser.step()
        decay.step()
    assert all(weight.grad is not None for weight in trained)
    for sampler in ("fresh-noise", "ancestral", "ddim", "dpm-solver++"):
        settings = SampleConfig(steps=6, temperature=0, sampler=sampler)
        assert candidates(DiffusionGenerator(model.eval(), settings, 0), examples) == [
            [target] for target in targets
        ]


@pytest.mark.parametrize("apart", [False, True])
def test_the_parts_of_a_batch_add_up_to_it(starts, apart):
    model = perturbed(new_model(starts["roberta"], f"model.passages_apart={apart}"))
    for seed in range(3):
        parts = [slice(None), slice(0, 1), slice(1, None)]
        batches = model.collator().training_batches(EXAMPLES, seed, parts)
        whole, *rest = (model(batch).total for batch in batches)
        torch.testing.assert_close(whole, sum(rest))


@each_kind
def test_a_sentence_does_not_depend_on_its_batch(starts, kind):
    model = perturbed(new_model(starts[kind])).eval()
    settings = SampleConfig(4, candidates=3, sampler="fresh-noise", coverage_weight=2)
    writer = DiffusionGenerator(model, settings, seed=0)
    together = writer.generate(EXAMPLES)
    alone = [writer.generate([example])[0] for example in EXAMPLES]
    assert [replace(one, seconds=0) for one in together] == [replace(o, seconds=0) for o in alone]
    assert all(len(set(one.candidates)) > 1 for one in together)


@pytest.mark.parametrize("length", [3, 12])
def test_the_source_is_read_once_and_every_step_reads_the_whole_sentence(starts, length):
    model, sizes = new_model(starts["roberta"]).eval(), []
    model.blocks()[0].register_forward_pre_hook(lambda _, given: sizes.append(given[0].shape[1]))
    writer = DiffusionGenerator(model, SampleConfig(steps=5, length=length), seed=0)
    (output,) = writer.generate(EXAMPLES[2:3], traced=True)
    _source, *steps = sizes
    assert steps == steps[:1] * 5 and steps[0] >= length + 2  # With the full stop and the end.
    assert len(output.steps) == output.model_calls == 5


def test_the_network_reads_the_passages(starts):
    model = new_model(starts["roberta"]).eval()
    batches = [model.collator().sampling_batch([e], 1) for e in (EXAMPLES[1], EXAMPLES[1])]
    batches[1]["source_ids"][-2] += 1
    perturbed(model)
    first, second = (model.denoiser.encode(batch, model.counts).length_mean for batch in batches)
    assert first != second


def test_a_shift_of_all_keys_has_no_gradient_as_it_changes_no_attention(starts):
    model = new_model(starts["roberta"], "model.genie.lora_rank=0")
    model(model.collator().training_batches(EXAMPLES, 0, [slice(None)])[0]).total.backward()
    for block in model.blocks():
        attention = block.attention.self
        assert attention.key.bias.grad.norm() < 1e-3 * attention.query.bias.grad.norm()


def test_the_coverage_weight_brings_in_concepts(starts):
    model, example = new_model(starts["bert"]).eval(), Example(("chef", "onion"))
    model.denoiser.gates.of_concepts.bias.data[0] = -2

    def covered(weight):
        settings = SampleConfig(1, temperature=0, coverage_weight=weight)
        (output,) = DiffusionGenerator(model, settings, seed=0).generate([example])
        return coverage(example.concepts, output.prediction)

    assert covered(0) == 0 < covered(30)


@each_kind
def test_merged_adapters_and_fused_projections_write_the_same(starts, kind):
    model = perturbed(new_model(starts[kind])).eval()
    config = Config(sample=SampleConfig(steps=4, candidates=2))
    expected = candidates(DiffusionGenerator(model, config.sample, config.seed))
    assert candidates(model.generator(config)) == expected
    assert candidates(model.generator(config), EXAMPLES[:1]) == expected[:1]


def test_bf16_is_close_to_float32_in_training_and_with_packed_weights(starts):
    model = perturbed(new_model(starts["roberta"]))
    (batch,) = model.collator().training_batches(EXAMPLES, 0, [slice(None)])
    expected = model(batch).total.item()
    with torch.autocast("cpu", torch.bfloat16):
        loss = model(batch).total
    loss.backward()
    assert loss.item() == pytest.approx(expected, rel=0.03)
    assert all(w.grad.any() for w in model.blocks()[0].parameters() if w.requires_grad)
    packed = copy.deepcopy(model).eval()
    assert all(candidates(packed.generator(Config(sample=SampleConfig(2, precision="bf16")))))
    with torch.no_grad(), torch.autocast("cpu", torch.bfloat16):
        assert packed(batch).total.item() == pytest.approx(expected, rel=0.03)


def test_a_run_resumes_exactly(starts, finished, tmp_path, radi_cli):
    again = shutil.copytree(finished, tmp_path / "run", symlinks=True)
    checkpoints(again)[-1].unlink()
    assert radi_cli(*training(again, *starting_from(starts["roberta"]))).status == 0
    assert_identical_state(again, finished)


@pytest.mark.parametrize("strategy", ["ddp", pytest.param("fsdp", marks=pytest.mark.slow)])
def test_two_processes_train_as_one_does(starts, finished, tmp_path, monkeypatch, strategy):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    shared_out = ["train.devices=2", "train.micro_batch_size=3", f"train.strategy={strategy}"]
    shared_out += ["train.gradient_checkpointing=true", "eval.every=0"]
    finish(command(training(tmp_path, *starting_from(starts["roberta"]), *shared_out)))
    assert losses(tmp_path) == pytest.approx(losses(finished), rel=1e-3)


def test_the_controls_work(finished):
    (sentence,) = radi.load(finished).generate(INPUTS[:1], template="A boy ... in the park.")
    assert sentence.startswith("A boy ") and sentence.endswith(" in the park.")
    usual = radi.load(finished).generate(INPUTS)
    for key, value in {"clamp": False, "coverage_weight": 9, "sampler": "fresh-noise"}.items():
        assert radi.load(finished, {f"sample.{key}": value}).generate(INPUTS) != usual
    assert all(radi.load(finished, {"sample.precision": "int8"}, device="cpu").generate(INPUTS))


def test_a_compact_model_holds_only_its_adapters(starts, tmp_path, monkeypatch, radi_cli):
    home, commit = on_a_hub(starts["roberta"], "lab/roberta", tmp_path / "hub", monkeypatch)
    assert radi_cli(*training(tmp_path / "run", *starting_from("lab/roberta"))).status == 0
    small, whole = tmp_path / "small", tmp_path / "run/model"
    assert radi_cli("export", tmp_path / "run", "--out", small, "--compact").status == 0
    sizes = [(folder / "model.safetensors").stat().st_size for folder in (small, whole)]
    assert sizes[0] < 0.2 * sizes[1] and not (small / "tokenizer.json").exists()
    assert radi.load(small).generate(INPUTS) == radi.load(whole).generate(INPUTS)
    assert radi_cli(*training(tmp_path / "more", f"train.init={small}")).status == 0
    assert radi_cli("export", small, "--out", tmp_path / "again").status == 0

    shutil.rmtree(home)
    assert f"changes to lab/roberta at {commit}" in radi_cli("generate", small, "dog").refusal()
    assert radi_cli("generate", tmp_path / "again", "dog").status == 0


@pytest.mark.parametrize(
    ("setting", "said"),
    [
        ("model.genie.frozen_layers=3", "set it to 2 or less"),
        ("model.source_length=600", "has room for"),
        ("model.genie.prediction=noise", "set model.genie.prediction=x0"),
        ("model.genie.noise_draws=1", "set model.genie.noise_draws=2"),
        ("sample.steps=5000", "does not fit this model's schedule"),
    ],
)
def test_settings_that_it_cannot_follow_are_named(starts, tmp_path, radi_cli, setting, said):
    arguments = training(tmp_path, *starting_from(starts["bert"]), setting, "--dry-run", "--json")
    assert said in radi_cli(*arguments).json()["missing"][0]
