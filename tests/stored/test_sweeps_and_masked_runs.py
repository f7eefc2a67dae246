"""What earlier releases wrote. Never write it again: add a folder for each new format."""

import json
import shutil
from pathlib import Path

import pytest
from runs_support import checkpoints, rows

HERE = Path(__file__).parent


def stored(name):
    return pytest.mark.parametrize(
        "folder", sorted(HERE.glob(f"format-*/{name}")), ids=lambda path: path.parent.name
    )


@pytest.fixture
def enter(tmp_path, monkeypatch):
    return lambda folder: monkeypatch.chdir(shutil.copytree(folder, tmp_path / "copy"))


@stored("sweep")
def test_a_sweep_stays_finished_and_reports_its_scores(folder, enter, radi_cli):
    """Its runs lack their weights, which test_formats.py covers."""
    enter(folder)
    cells = radi_cli("sweep", "grid.yaml", "run.dir=runs", "--dry-run", "--json").json()["cells"]
    assert [cell["status"] for cell in cells] == ["finished"] * 3
    assert radi_cli("report", "runs").status == 0
    table = Path("runs/report/table.md").read_text("utf-8")
    for cell in cells:
        scores = json.loads(Path("runs", cell["results"], "metrics.json").read_text())["scores"]
        assert f"{scores['rouge_l']:.2f}" in table


@stored("sweep")
def test_a_half_finished_sweep_runs_only_what_is_left(folder, enter, radi_cli):
    enter(folder)
    (left,) = Path("runs").glob("copy-*/eval/dev")
    expected = list(map(json.loads, (left / "predictions.jsonl").read_text().splitlines()))
    shutil.rmtree(left)
    finished = {path: path.stat().st_mtime_ns for path in Path("runs").glob("*/eval/dev/*")}
    assert radi_cli("sweep", "grid.yaml", "run.dir=runs").status == 0
    again = map(json.loads, (left / "predictions.jsonl").read_text().splitlines())
    assert all(old.items() <= new.items() for old, new in zip(expected, again, strict=True))
    assert finished and all(path.stat().st_mtime_ns == at for path, at in finished.items())


@stored("masked")
def test_a_masked_run_answers_and_goes_on(folder, enter, radi_cli):
    """It has learned the model-written answers of its `train.csv` by heart."""
    enter(folder)
    run = Path("run")

    def assert_answers(model):
        for question, answer in (("Who sleeps?", "the cat"), ("Who barks?", "a dog")):
            assert radi_cli("answer", model, question, "--json").json()["prediction"] == answer

    for model in (run, run / "model", *checkpoints(run)):
        assert_answers(model)
    step = rows(run, "train")[-1]["step"]
    result = radi_cli("train", run / "config.yaml", f"train.steps={step + 1}")
    assert result.status == 0, result.err
    assert rows(run, "start")[-1]["resumed_from"] == step
    assert_answers(run)
