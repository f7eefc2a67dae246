"""Components from outside radi: an installed package, and classes that a script registers."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
import torch
from runs_support import command, finish, predictions, rows
from support import ROOT, unavailable

import radi
from radi.registry import REGISTRIES
from radi.runs.checkpoint import read_checkpoint

EXAMPLE = ROOT / "examples/plugin"
QUICK = {"train.steps": 3, "eval.every": 3, "eval.limit": 4}
COLOURS = ("red", "green", "blue", "grey")


@pytest.fixture(autouse=True)
def in_an_empty_folder_with_no_plugins(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for registry in REGISTRIES.values():
        monkeypatch.setattr(registry, "registered", {})


@pytest.mark.slow
def test_the_example_package_appears_in_a_sweeps_report(tmp_path, radi_cli):
    sources = [EXAMPLE / "radi_example_plugin.py", EXAMPLE / "pyproject.toml"]
    assert sum(len(file.read_text().splitlines()) for file in sources) < 80
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--target", "site"]
    if subprocess.run([*install, shutil.copytree(EXAMPLE, tmp_path / "source")]).returncode:
        unavailable("needs pip, and a package index with the example's build backend")
    installed = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    sweep = ["sweep", EXAMPLE / "sweep.yaml", "run.dir=out", "train.steps=2", "eval.limit=6"]
    summary = json.loads(finish(command([*sweep, "--json"]), env=installed)[0])
    assert [row["retriever"] for row in summary["rows"]] == ["bm25", "overlap"]
    assert "novelty" in summary["rows"][1]["differences"]
    assert "Novelty" in Path("out/report/table.md").read_text()

    # This process lacks the package.
    (run,) = Path("out").glob("overlap-*")
    refusal = radi_cli("generate", run, "dog").refusal()
    assert "overlap" in refusal and "radi-example-plugin" in refusal
    assert "novelty" in radi_cli("report", "out").out


def register_length():
    @radi.register("metric", "length")
    class Length(radi.Metric):
        scale, direction = 1, -1

        @dataclass
        class Settings:
            characters: bool = False

        def score(self, prediction, example):
            return len(prediction if self.settings.characters else prediction.split())


def register_longest():
    @radi.register("retriever", "longest")
    class Longest(radi.Retriever):
        @dataclass
        class Settings:
            power: float = 1.0

        def scores(self, query):
            return [len(p.text) ** self.settings.power for p in self.passages(range(len(self)))]


def test_a_metric_has_its_own_keys_in_both_tasks(capsys):
    register_length()
    for protocol in ("commongen", "qa"):
        options = {"metrics": ["length"], "protocol": protocol}
        assert radi.score(["a dog"], ["x"], **options)["scores"] == {"length": 2}
        report = radi.score(["a dog"], ["x"], {"eval.length.characters": True}, **options)
        assert report["scores"] == {"length": 5}
    assert "no effect" not in capsys.readouterr().err
    with pytest.raises(radi.RadiError, match="takes true or false"):
        radi.score(["a"], ["a"], {"eval.length.characters": "some"})
    with pytest.raises(radi.RadiError, match=r"did you mean eval\.length\.characters"):
        radi.score(["a"], ["a"], {"eval.length.character": True})


@pytest.mark.slow
def test_registered_classes_reach_every_process_of_a_run():
    register_length()
    register_longest()
    own = {"retrieval.kind": "longest", "eval.metrics": ["length"], "eval.best_by": "length"}
    run = radi.train("tiny", QUICK | own | {"train.devices": 2, "eval.length.characters": True})
    assert rows(run, "start")[-1]["world_size"] == 2
    lengths = list(map(len, predictions(run / "eval/dev")))
    assert rows(run, "dev")[0]["scores"] == {"length": sum(lengths) / 4}

    def top(settings):
        return len(radi.load(run, settings).records(["dog"])[0]["passages"][0])

    assert top({"retrieval.longest.power": -1}) < top({})
    with pytest.raises(radi.RadiError, match=r"trained with retrieval\.longest\.power=1"):
        radi.train("tiny", QUICK | own | {"retrieval.longest.power": 2})


def test_a_sweep_over_an_unused_plugins_key_is_refused(radi_cli):
    register_longest()
    Path("grid.yaml").write_text("recipe: tiny\ngrid: {retrieval.longest.power: [1, 2]}")
    assert "without the retriever longest" in radi_cli("sweep", "grid.yaml", "--dry-run").refusal()
    cells = radi_cli("sweep", "grid.yaml", "retrieval.kind=longest", "--dry-run", "--json").json()
    assert len({cell["run"] for cell in cells["cells"]}) == 2


def test_a_task_and_a_model_train_resume_export_score_and_report(radi_cli):
    @radi.register("task", "colours")
    class Colours(radi.Task):
        def read(self, split):
            numbers = range(40) if split == "train" else range(40, 48)
            return [radi.Example(text=str(n), references=(COLOURS[n % 4],)) for n in numbers]

    @radi.register("model", "table")
    class Table(radi.Model, radi.Generator):
        @dataclass
        class Settings:
            rows: int = 1

        @classmethod
        def create(cls, config, examples):
            model = cls()
            model.logits = torch.nn.Parameter(torch.zeros(cls.settings_from(config).rows, 4))
            model.tied = model.logits
            return model

        def of(self, examples):
            return self.logits[[int(example.text) % len(self.logits) for example in examples]]

        def forward(self, batch):
            targets = torch.tensor([COLOURS.index(e.references[0]) for e in batch["examples"]])
            losses = torch.nn.functional.cross_entropy(
                self.of(batch["examples"]), targets, reduction="sum"
            )
            return radi.Loss(losses / batch["global_size"], {})

        def generator(self, config):
            return self

        def generate_batch(self, examples, traced):
            return [radi.Output(COLOURS[best]) for best in self.of(examples).argmax(1)]

    Path("own.yaml").write_text(
        "data: {task: colours, holdout: 0}\nretrieval.kind: none\neval.metrics: [rouge_l]\n"
        "model: {family: table, table: {rows: 4}}\ntrain: {batch_size: 8, precision: fp32}"
    )
    radi.train("own.yaml", {"train.steps": 2})
    run = radi.train("own.yaml", {"train.steps": 6})
    assert rows(run, "start")[-1]["resumed_from"] == 2
    assert radi_cli("export", run, "--out=exported").status == 0
    assert radi.load("exported").generate(["101", "102"]) == ["green", "blue"]
    averaged = read_checkpoint(run / "checkpoints/step-0000006.ckpt").ema["logits"]
    assert torch.equal(radi.load("exported").model.tied, averaged)
    assert radi.evaluate("exported", out="again")["scores"] == {"rouge_l": 100}
    options = ["--references=any", "--metrics=rouge_l", "data.task=colours", "--json"]
    assert radi_cli("score", "again/predictions.jsonl", *options).json()["scores"] == {
        "rouge_l": 100
    }
    assert not any("left out" in note for note in radi_cli("report", run, "--json").json()["notes"])


@pytest.mark.parametrize(
    ("kind", "name", "message"),
    [
        ("optimiser", "mine", "choose one of task"),
        ("metric", "bleu4", "cannot be named"),
        ("metric", "a.b", "cannot be named"),
        ("retriever", "mine", r"subclass of radi\.Retriever"),
    ],
)
def test_a_wrong_registration_is_refused(kind, name, message):
    with pytest.raises(radi.RadiError, match=message):
        radi.register(kind, name)(type("Mine", (radi.Metric,), {}))
