"""No command changes a file that it did not write, or a result that it would not make again."""

import json
import random
import shutil

import pytest
from runs_support import SMALL_POINTER, training
from support import shared

from radi.cli.app import run
from radi.config.bundled import SAMPLE

QUICK = ["eval.metrics=[bleu4]", "eval.protocol=nlg-eval", "eval.trace=0"]
NAMES = ["README.md", "config.json", "model.safetensors", "predictions.jsonl", "predictions.txt"]
NAMES += ["metrics.json", "trace.jsonl", "table.csv", "index.html", "index.json", "config.yaml"]
NAMES += ["log.jsonl", "sweep.json", "eval/dev/metrics.json", "model/config.json"]


def train(folder, *keys):
    return training(folder, *SMALL_POINTER, *QUICK, "train.steps=2", "eval.every=0", *keys)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lost") / "run"
    assert run(train(folder)) == 0
    return folder


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def command(request, finished, tmp_path, monkeypatch):
    """A command that writes to a given folder."""
    if request.param == "import-genie":
        genie = shared("genie/tiny")
        words = ["import-genie", genie / "model_checkpoint-120000", "--encoder", genie / "encoder"]
        return lambda out: [*words, "--out", out]
    monkeypatch.setenv("PATH", "")  # So that a sweep writes its jobs, and finds no sbatch.
    sweep = tmp_path / "sweep.yaml"
    sweep.write_text("grid: {evaluate: copy}\nset: {data.path: sample, eval.limit: 2}")
    return {
        "export": lambda out: ["export", finished, "--out", out],
        "evaluate": lambda out: ["evaluate", finished, "eval.limit=2", "--out", out],
        "report": lambda out: ["report", finished / "eval/dev", "--out", out],
        "index": lambda out: ["index", SAMPLE / "corpus.txt", "--out", out],
        "train": lambda out: train(out),
        "doctor": lambda out: ["doctor", "--gpu", "--out", out / "notes.txt"],
        "sweep": lambda out: ["sweep", sweep, f"run.dir={out}", "--slurm"],
    }[request.param]


@pytest.mark.parametrize(
    "command",
    ["export", "evaluate", "report", "index", "train", "doctor", "sweep", "import-genie"],
    indirect=True,
)
def test_a_users_files_stay_whatever_they_are_called(command, radi_cli, tmp_path):
    chance = random.Random(0)
    for turn in range(4):
        out = tmp_path / str(turn)
        for name in ["notes.txt", *chance.sample(NAMES, 5 * turn)]:
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            (out / name).write_text(chance.choice(["mine", '{"mine": 1}']))
        before = contents(out)
        assert radi_cli(*command(out)).status in (0, 2)
        assert before.items() <= contents(out).items()


@pytest.mark.parametrize("command", ["export", "evaluate", "import-genie"], indirect=True)
def test_an_edit_stays_until_overwrite_is_given(command, radi_cli, tmp_path):
    out = tmp_path / "out"
    assert [radi_cli(*command(out)).status for _ in range(2)] == [0, 0]
    (out / "notes.txt").write_text("mine")
    for path in sorted(set(out.iterdir()) - {out / "notes.txt", out / "metrics.json"}):
        path.write_bytes(edited := path.read_bytes() + b"\n")
        assert "--overwrite" in radi_cli(*command(out)).refusal()
        assert path.read_bytes() == edited
        assert radi_cli(*command(out), "--overwrite").status == 0
        assert path.read_bytes() == edited[:-1]
    assert (out / "notes.txt").read_text() == "mine"


def test_another_model_or_result_stays(finished, radi_cli, tmp_path):
    other = shutil.copytree(finished, tmp_path / "other")
    before = contents(other)
    assert (
        "--overwrite" in radi_cli("export", finished, "seed=1", "--out", other / "model").refusal()
    )
    for model in (["copy", "data.path=sample"], [finished, "eval.limit=2"]):
        assert "--overwrite" in radi_cli("evaluate", *model, "--out", other / "eval/dev").refusal()
    assert contents(other) == before


def test_training_again_keeps_earlier_results_and_the_users_files(finished, radi_cli, tmp_path):
    folder = shutil.copytree(finished, tmp_path / "run")
    (folder / "model/README.md").write_text("mine")

    def results():
        reports = {
            p.parent.name: json.loads(p.read_text()) for p in folder.glob("eval/*/metrics.json")
        }
        return {name[:10]: (r["settings"]["step"], r["count"]) for name, r in reports.items()}

    assert radi_cli(*train(folder, "eval.limit=3")).status == 0
    assert results()["dev"] == (2, 7) and sorted(results().values()) == [(2, 3), (2, 7)]
    assert radi_cli(*train(folder, "train.steps=3")).status == 0
    assert (results()["dev"], results()["dev-step-2"]) == ((3, 7), (2, 7))
    assert (folder / "model/README.md").read_text() == "mine"


@pytest.mark.parametrize("text", ['{"format_version": 1, "sco', "[]"])
def test_a_damaged_result_is_one_line_in_an_export(finished, radi_cli, tmp_path, text):
    folder = shutil.copytree(finished, tmp_path / "run")
    (folder / "eval/dev/metrics.json").write_text(text)
    assert "metrics.json" in radi_cli("export", folder, "--out", tmp_path / "model").refusal()
