"""`genie` from T5, Flan-T5 and BART."""

import json
import shutil
from dataclasses import replace

import pytest
import torch
import transformers
from pretrained_support import EXAMPLES, INPUTS, on_a_hub, perturbed, save_bart
from runs_support import assert_identical_state, checkpoints, command, finish, losses, training

import radi
from radi.cli.app import run
from radi.config.recipes import load_config
from radi.config.schema import SampleConfig
from radi.data.constraints import Constraints
from radi.data.records import Example
from radi.experiments.gpu_check.backbones import save_t5
from radi.models.continuous.generator import DiffusionGenerator
from radi.registry import MODELS

each_kind = pytest.mark.parametrize("kind", ["t5", "flan", "bart"])


@pytest.fixture(scope="module")
def starts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("starts")
    save_t5(folder / "t5"), save_t5(folder / "flan", flan=True), save_bart(folder / "bart")
    return folder


def starting_from(name):
    sizes = ["embedding_width=16", "frozen_layers=1", "common_tokens=60", f"pretrained={name}"]
    return [f"model.genie.{size}" for size in sizes] + ["train.passage_dropout=0.5"]


def new_model(folder, *overrides):
    config = load_config("tiny", [*starting_from(folder), "model.dropout=0", *overrides]).model
    return MODELS["genie"].create(config, EXAMPLES)


@pytest.fixture(scope="module")
def finished(starts, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "run"
    assert run(training(folder, *starting_from(starts / "flan"))) == 0
    return folder


@each_kind
def test_before_training_it_predicts_what_its_start_does(starts, kind):
    model = new_model(starts / kind).eval()
    original = transformers.AutoModelForSeq2SeqLM.from_pretrained(starts / kind).eval()
    # Without "a", whose token T5 lacks.
    examples = [replace(e, passages=e.passages[:1]) for e in (EXAMPLES[0], *EXAMPLES[2:])]
    (batch,) = model.collator().training_batches(examples, 0, [slice(None)])
    known = batch["vocabulary"] < original.config.vocab_size
    source = batch["source_ids"] = batch["source_ids"].clamp(max=original.config.vocab_size - 1)
    context = model.context(batch, 1, torch.zeros(len(examples), dtype=torch.long))
    ours, _ = model.denoiser.read(batch["targets"][:, :-1], context)
    labels = batch["vocabulary"][batch["targets"]]
    theirs = original(source.clamp(min=0), source >= 0, labels=labels).logits
    expected = theirs[..., batch["vocabulary"][known]]
    torch.testing.assert_close(ours[..., known], expected, rtol=1e-4, atol=1e-4)


@each_kind
def test_it_learns_cased_and_punctuated_sentences(starts, kind):
    targets = ["A cat sleeps, in London.", "The dog catches a frisbee."]
    examples = [Example(("cat",), (targets[0],)), Example(("dog",), (targets[1],))]
    config = load_config("tiny", [*starting_from(starts / kind), "model.target_length=20"]).model
    torch.manual_seed(0)
    model = MODELS["genie"].create(config, examples)
    collator, optimiser = model.collator(), torch.optim.Adam(model.parameters(), 1e-2)
    decay = torch.optim.lr_scheduler.LinearLR(optimiser, 1.0, 0.0, total_iters=200)
    for step in range(200):
        optimiser.zero_grad()
        model(collator.training_batches(examples * 2, step, [slice(None)])[0]).total.backward()
        optimiser.step()
        decay.step()
    writer = DiffusionGenerator(model.eval(), SampleConfig(steps=24, temperature=0), seed=0)
    assert [output.prediction for output in writer.generate(examples)] == targets


@pytest.mark.parametrize("extra", ["model.genie.noise_draws=2", "model.passages_apart=true"])
def test_the_parts_of_a_batch_add_up_to_it(starts, extra):
    model = perturbed(new_model(starts / "flan", extra))
    for seed in range(6):
        parts = [slice(None), slice(0, 1), slice(1, None)]
        whole, *rest = (
            model(batch).total for batch in model.collator().training_batches(EXAMPLES, seed, parts)
        )
        torch.testing.assert_close(whole, sum(rest))


@each_kind
def test_it_trains_and_writes_in_bf16(starts, kind):
    model = new_model(starts / kind)
    (batch,) = model.collator().training_batches(EXAMPLES, 0, [slice(None)])
    with torch.autocast("cpu", torch.bfloat16):
        loss = model(batch).total
        written = model.sample(
            EXAMPLES, model.collator().sampling_batch(EXAMPLES, 1), SampleConfig(), range(4)
        )
    assert loss.item() == pytest.approx(model(batch).total.item(), rel=0.05)
    assert all(candidate.log_likelihood < 0 for (candidate,) in written)


@pytest.mark.parametrize(("steps", "wave"), [(1, 3), (4, 1), (8, 3), (40, 2), (5, 1000)])
def test_a_sentence_does_not_depend_on_its_batch_and_takes_the_steps_asked_for(starts, steps, wave):
    model = perturbed(new_model(starts / "flan")).eval()
    writer = DiffusionGenerator(model, SampleConfig(steps, candidates=3, wave=wave), seed=0)
    together = [output.candidates for output in writer.generate(EXAMPLES)]
    assert together == [writer.generate([example])[0].candidates for example in EXAMPLES]
    assert len({text for own in together for text in own}) > 1
    assert all(len(one.steps) <= steps + 1 for one in writer.generate(EXAMPLES, traced=True))


def test_a_candidates_likelihood_is_the_networks_next_token_likelihood(starts):
    model = perturbed(new_model(starts / "flan")).eval()
    collator, settings = model.collator(), SampleConfig(steps=5)
    examples = [replace(EXAMPLES[0], constraints=Constraints("The _ sleeps."))]
    batch = collator.sampling_batch(examples, 1, [[3]])
    ((candidate,),) = (reverse := model.reverse(model, batch, settings)).run(examples, [0], 0, None)
    targets, lengths = reverse.guess()[:, : reverse.lengths[0]], torch.tensor(reverse.lengths)
    logits, _ = model.denoiser.read(targets[:, :-1], model.context(batch, 1, lengths))
    expected = logits.log_softmax(-1).gather(-1, targets[..., None]).mean().item()
    assert candidate.words[::2] == ["The", "sleeps"]
    assert candidate.log_likelihood == pytest.approx(expected, abs=1e-4)


def test_a_run_resumes_exactly_and_leaves_frozen_layers_alone(starts, finished, tmp_path, radi_cli):
    again = shutil.copytree(finished, tmp_path / "run", symlinks=True)
    checkpoints(again)[-1].unlink()
    assert radi_cli(*training(again, *starting_from(starts / "flan"))).status == 0
    assert_identical_state(again, finished)
    before, after = (m.encoder.layers for m in (new_model(starts / "flan"), radi.load(again).model))
    kept = [
        a.expand.weight.equal(b.expand.weight.cpu()) for a, b in zip(before, after, strict=True)
    ]
    assert kept == [True, False]


@pytest.mark.parametrize("strategy", ["ddp", pytest.param("fsdp", marks=pytest.mark.slow)])
def test_two_processes_train_as_one_does(starts, finished, tmp_path, monkeypatch, strategy):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    shared_out = ["train.devices=2", "train.micro_batch_size=3", f"train.strategy={strategy}"]
    shared_out += ["train.gradient_checkpointing=true", "eval.every=0"]
    finish(command(training(tmp_path, *starting_from(starts / "flan"), *shared_out)))
    assert losses(tmp_path) == pytest.approx(losses(finished), rel=1e-3)


def test_the_controls_work(finished):
    (sentence,) = radi.load(finished).generate(INPUTS[:1], template="A boy ... in the park.")
    assert sentence.startswith("A boy ") and sentence.endswith(" in the park.")
    clamped, free = (radi.load(finished, {"sample.clamp": on}) for on in (True, False))
    assert radi.load(finished).generate(INPUTS) == clamped.generate(INPUTS) != free.generate(INPUTS)
    assert all(radi.load(finished, {"sample.precision": "int8"}, device="cpu").generate(INPUTS))


def test_a_compact_model_holds_its_changes_to_a_pinned_commit(
    starts, tmp_path, monkeypatch, radi_cli
):
    home, commit = on_a_hub(starts / "flan", "lab/t5", tmp_path / "hub", monkeypatch)
    assert radi_cli(*training(tmp_path / "run", *starting_from("lab/t5"))).status == 0
    small, whole = tmp_path / "small", tmp_path / "run/model"
    assert radi_cli("export", tmp_path / "run", "--out", small, "--compact").status == 0
    sizes = [(folder / "model.safetensors").stat().st_size for folder in (small, whole)]
    assert sizes[0] < 0.6 * sizes[1]
    assert json.loads((small / "config.json").read_text())["format_version"] == 2

    shutil.copytree(starts / "t5", home / "snapshots" / ("b" * 40))
    (home / "refs/main").write_text("b" * 40)
    ours, theirs = (radi.load(folder).model.state_dict() for folder in (small, whole))
    torch.testing.assert_close(ours.pop("embeddings"), theirs.pop("embeddings"), atol=0.02, rtol=0)
    torch.testing.assert_close(ours, theirs)
    assert radi_cli(*training(tmp_path / "more", f"train.init={small}")).status == 0

    shutil.rmtree(home)
    assert f"changes to lab/t5 at {commit}" in radi_cli("generate", small, "dog").refusal()
    assert radi_cli("generate", whole, "dog").status == 0


def test_a_compact_model_from_a_local_folder_needs_it_no_more(finished, tmp_path, radi_cli):
    assert radi_cli("export", finished, "--out", tmp_path / "small", "--compact").status == 0
    assert json.loads((tmp_path / "small/config.json").read_text())["format_version"] == 1
    assert "starts" not in (tmp_path / "small/config.json").read_text()
    assert all(radi.load(tmp_path / "small").generate(INPUTS))


@pytest.mark.parametrize(
    ("setting", "said"),
    [
        ("model.genie.frozen_layers=3", "set it to 2 or less"),
        ("model.genie.embedding_width=64", "set it to 32 or less"),
        ("model.genie.prediction=noise", "set model.genie.prediction=x0"),
        ("model.genie.lora_rank=4", "are for a masked language model"),
    ],
)
def test_settings_that_it_cannot_follow_are_named(starts, tmp_path, radi_cli, setting, said):
    arguments = training(tmp_path, *starting_from(starts / "t5"), setting, "--dry-run", "--json")
    assert said in radi_cli(*arguments).json()["missing"][0]


def test_a_start_of_another_kind_is_refused(tmp_path, radi_cli):
    (tmp_path / "config.json").write_text('{"model_type": "gpt2"}')
    result = radi_cli(*training(tmp_path / "run", *starting_from(tmp_path)))
    assert result.status == 2 and "is a gpt2; name a BERT" in result.err.splitlines()[-1]


def test_passes_are_the_rows_that_go_through_the_denoiser(finished):
    pipeline, rows = radi.load(finished, {"sample.candidates": 3}), []
    pipeline.model.blocks()[-1].register_forward_pre_hook(lambda _, x: rows.append(len(x[0])))
    assert sum(one.model_calls for one in pipeline.generator.generate(EXAMPLES)) == sum(rows)


def test_fine_tuning_on_a_few_examples_keeps_the_common_tokens(starts):
    model, config = new_model(starts / "t5"), load_config("tiny", starting_from("t5")).model
    tuned = model.for_fine_tuning(config, EXAMPLES[:1])
    assert ((tuned.counts > 0) == (model.counts > 0)).all()
