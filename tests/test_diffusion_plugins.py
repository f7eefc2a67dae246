"""Samplers, guidance, schedules and losses from outside radi, and the callback."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass

import pytest
import torch
from pretrained_support import save_masked_lm
from runs_support import command, finish, losses, training
from support import ROOT, hub_model, unavailable

import radi
from radi.experiments.gpu_check.backbones import save_t5
from radi.registry import REGISTRIES

EXAMPLE = ROOT / "examples/diffusion"
SHIPPED = {"radi4gcr": "FacebookAI/roberta-base", "genie": "google/flan-t5-small", "cpu": None}


@pytest.fixture(autouse=True)
def with_no_plugins(monkeypatch):
    for registry in REGISTRIES.values():
        monkeypatch.setattr(registry, "registered", {})


@pytest.mark.parametrize("name", SHIPPED)
def test_a_sampler_a_guidance_and_a_callback_on_a_shipped_model(name):
    @radi.register("sampler", "renoise")
    class Renoise(radi.Sampler):
        def step(self, x_t, x0, start, end, noise):
            return end.alpha * x0 + end.sigma * noise

    @radi.register("guidance", "no-dogs")
    class NoDogs(radi.Guidance):
        def adjust(self, logits, step):
            is_dog = [token.strip().lower() in ("dog", "dogs") for token in step.tokens]
            return logits.masked_fill(torch.tensor(is_dog), -torch.inf)

    if SHIPPED[name]:
        hub_model(SHIPPED[name])
    settings = {"sample.sampler": "renoise", "sample.guidance": ["no-dogs"], "sample.candidates": 2}
    generator = radi.load(ROOT / f"checkpoints/commongen-{name}", settings | {"retrieval.top_k": 0})
    steps = []
    (record,) = generator.records([["dog", "run"]], callback=steps.append)
    assert "run" in record["prediction"] and "dog" not in record["prediction"].lower().split()
    assert [step.number for step in steps[: steps[0].count]] == [*range(1, steps[0].count + 1)]
    assert all(len(step.x_t) == len(step.texts) == 2 for step in steps)
    assert steps[0].texts != steps[-1].texts


def test_the_example_sweep_compares_the_examples_with_radis_own(tmp_path):
    assert all(len(file.read_text().splitlines()) < 30 for file in EXAMPLE.glob("*.py"))
    hub_model(SHIPPED["radi4gcr"])
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--target", tmp_path / "site"]
    if subprocess.run([*install, shutil.copytree(EXAMPLE, tmp_path / "source")]).returncode:
        unavailable("needs pip, and a package index with the example's build backend")
    small = ["data.path=sample", "retrieval.corpus=sample", "eval.limit=3", "eval.trace=0"]
    sweep = ["sweep", EXAMPLE / "sweep.yaml", f"run.dir={tmp_path / 'out'}", *small, "--json"]
    installed = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    summary = json.loads(finish(command(sweep), env=installed, cwd=ROOT)[0])
    assert len(summary["rows"]) == 4
    written = {file.read_text() for file in (tmp_path / "out").rglob("predictions.jsonl")}
    assert len(written) > 2


@pytest.fixture(params=["own", "roberta", "t5"])
def network(request, tmp_path):
    if request.param == "own":
        return ["eval.every=0", "eval.limit=1", "train.steps=2"]
    start = tmp_path / "start"
    save_t5(start) if request.param == "t5" else save_masked_lm(start, "roberta")
    own = [f"model.genie.pretrained={start}", "model.genie.embedding_width=16"]
    return [*own, "eval.every=0", "eval.limit=1", "train.steps=2"]


def test_a_schedule_and_a_loss_train_with_their_settings_and_are_stored(
    network, tmp_path, radi_cli
):
    drawn = []

    @radi.register("schedule", "power")
    class Power(radi.Schedule):
        @dataclass
        class Settings:
            exponent: float = 1.0

        def alpha_squared(self, time):
            return (1 - time) ** self.settings.exponent

    @radi.register("loss", "both")
    class Both(radi.DiffusionLoss):
        @dataclass
        class Settings:
            offset: float = 0.0

        def losses(self, draw):
            drawn.append(draw)
            right = draw.logits.log_softmax(-1).gather(-1, draw.targets[..., None])[..., 0]
            error = (draw.estimate - draw.x0).square().mean(-1)
            return self.settings.offset + error - right.clamp(min=-10)

    keys = ["model.genie.schedule=power", "model.power.exponent=2"]
    keys += ["model.genie.loss=both", "model.both.offset=1000"]
    result = radi_cli(*training(tmp_path / "run", *network, *keys))
    assert result.status == 0 and "no effect" not in result.err, result.err
    assert min(losses(tmp_path / "run")) > 900 and drawn[0].x_t.shape == drawn[0].x0.shape
    assert radi.load(tmp_path / "run").model.schedule.level(999).alpha == pytest.approx(0.5)


def test_a_schedule_that_rises_is_refused(tmp_path, radi_cli):
    radi.register("schedule", "up")(type("Up", (radi.Schedule,), {"alpha_squared": lambda _, t: t}))
    result = radi_cli(*training(tmp_path, "model.genie.schedule=up"))
    assert result.status == 2 and "falls all the way" in result.err


def test_a_sweep_takes_a_plugins_name_and_keys_as_axes(trained, tmp_path, radi_cli):
    @radi.register("guidance", "sharp")
    class Sharp(radi.Guidance):
        @dataclass
        class Settings:
            factor: float = 1.0

    grid = {"evaluate": str(trained), "sample.sharp.factor": [1, 2]}
    (sweep := tmp_path / "grid.yaml").write_text(json.dumps({"grid": grid}))
    assert "without the guidance sharp" in radi_cli("sweep", sweep, "--dry-run").refusal()
    cells = radi_cli("sweep", sweep, "sample.guidance=[sharp]", "--dry-run", "--json").json()
    assert len({cell["results"] for cell in cells["cells"]}) == 2


def test_two_kinds_with_keys_in_one_section_cannot_share_a_name():
    with pytest.raises(radi.RadiError, match="cannot be named 'ddim'"):
        radi.register("guidance", "ddim")(type("Mine", (radi.Guidance,), {}))


def test_a_registered_family_does_not_become_another_through_train_init(
    trained, tmp_path, radi_cli
):
    radi.register("model", "mine")(type("Mine", (radi.Model,), {}))
    result = radi_cli(*training(tmp_path / "run", "model.family=mine", f"train.init={trained}"))
    assert "cannot become a mine" in result.err and result.status == 2
    assert not (tmp_path / "run").exists()
