"""Results that outlive the model, data or corpus that made them."""

import json
import resource
import shutil
import signal
from contextlib import suppress

import pytest
from runs_support import training

from radi.config.bundled import SAMPLE
from radi.runs.folder import RunFolder
from radi.training.module import Training

COPYING = """
set: {data.path: sample, data.holdout: 16, retrieval.include_train: false, eval.metrics: [cider]}
grid: {evaluate: copy, retrieval.top_k: 1}
"""
TRAINING = """
recipe: tiny
set: {train.steps: 1, eval.every: 0, eval.limit: 3, eval.metrics: [rouge_l], eval.trace: 0}
grid: {sample.steps: [2, 3]}
"""
QUICK = ["eval.metrics=[rouge_l]", "eval.protocol=nlg-eval", "eval.every=0"]


@pytest.fixture
def corpus(tmp_path):
    return shutil.copy(SAMPLE / "corpus.txt", tmp_path / "corpus.txt")


def edit(file):
    file.write_text("".join(file.read_text().splitlines(keepends=True)[::2]))


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir() if "unfin" not in file.name}


@pytest.fixture
def sweep(radi_cli, tmp_path, corpus):
    def run(text, *more):
        (tmp_path / "sweep.yaml").write_text(text)
        keys = [f"run.dir={tmp_path / 'sweep'}", f"retrieval.corpus={corpus}"]
        return radi_cli("sweep", tmp_path / "sweep.yaml", *keys, "--json", *more)

    return run


def test_a_cell_runs_again_once_its_corpus_has_changed(sweep, corpus, tmp_path):
    (before,) = sweep(COPYING).json()["rows"]
    assert [cell["status"] for cell in sweep(COPYING, "--dry-run").json()["cells"]] == ["finished"]
    edit(corpus)
    assert [cell["status"] for cell in sweep(COPYING, "--dry-run").json()["cells"]] == ["outdated"]
    result = sweep(COPYING, "retrieval.top_k=[1,2]")
    (after,) = result.json()["rows"]  # Copying does not depend on k.
    assert after["scores"]["cider"] < before["scores"]["cider"]
    assert "as its corpus changed" in result.err
    (kept,) = (tmp_path / "sweep/outdated").rglob("metrics.json")
    assert json.loads(kept.read_text())["scores"] == before["scores"]


@pytest.mark.parametrize("text", [COPYING, TRAINING])
def test_a_key_that_no_cell_reads_leaves_their_folders_as_they_are(sweep, text):
    def folders(*keys):
        return [cell["results"] for cell in sweep(text, *keys, "--dry-run").json()["cells"]]

    assert folders("masked.gen_length=9", "retrieval.temperature=2") == folders()
    assert folders("data.holdout=9") != folders()


@pytest.mark.slow
def test_a_model_is_trained_again_once_its_data_has_changed(sweep, tmp_path):
    data = shutil.copytree(SAMPLE, tmp_path / "data", ignore=shutil.ignore_patterns("qa"))
    sweep(TRAINING, f"data.path={data}").json()
    assert "2 of 2 cells are finished" in sweep(TRAINING, f"data.path={data}").err
    edit(data / "train.jsonl")
    result = sweep(TRAINING, f"data.path={data}")
    assert ("0 of 2 cells are finished" in result.err, len(result.json()["rows"])) == (True, 2)
    assert len([*(tmp_path / "sweep").rglob("model.safetensors")]) == 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("key", "model", "role"),
    [
        ("train.init", "checkpoints/step-*.ckpt", "starting model"),
        ("train.teacher", "model", "teacher"),
    ],
)
def test_a_model_is_trained_again_once_what_it_learned_from_has_changed(
    sweep, radi_cli, tmp_path, key, model, role
):
    def train_it(seed):
        shutil.rmtree(tmp_path / "first", ignore_errors=True)
        radi_cli(*training(tmp_path / "first", *QUICK, "train.steps=1", f"seed={seed}"))
        return next((tmp_path / "first").glob(model))

    keys = [f"{key}={train_it(0)}", "data.limit=8", "sample.steps=2", "eval.protocol=nlg-eval"]
    sweep(TRAINING, *keys).json()
    assert "1 of 1 cells are finished" in sweep(TRAINING, *keys).err
    train_it(1)
    assert f"as its {role} changed" in sweep(TRAINING, *keys).err


def test_other_weights_under_the_same_path_get_their_own_folder(radi_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed in (0, 1):
        radi_cli(*training(f"run-{seed}", *QUICK, "train.steps=1", f"seed={seed}"))
        assert radi_cli("export", f"run-{seed}", "--out=model", "--overwrite", "seed=0").status == 0
        assert radi_cli("evaluate", "model").status == 0
    assert len([*(tmp_path / "runs/eval/model").iterdir()]) == 2


def test_an_evaluation_after_a_corpus_edit_stands_apart(radi_cli, corpus, tmp_path):
    run = tmp_path / "run"
    assert radi_cli(*training(run, *QUICK, f"retrieval.corpus={corpus}")).status == 0
    before = contents(run / "eval/dev")
    edit(corpus)
    for _ in range(2):
        assert radi_cli("evaluate", run).status == 0
    assert (contents(run / "eval/dev"), len([*(run / "eval").iterdir()])) == (before, 2)
    report = radi_cli("report", run, "--baseline=run, dev", "--json").json()
    assert any("The corpus changed" in warning for warning in report["warnings"])
    assert report["rows"][1]["differences"] == {}


def test_an_extended_run_is_unfinished_until_it_ends(radi_cli, tmp_path, monkeypatch):
    def stop(module):
        if module.step == 7:
            signal.raise_signal(signal.SIGTERM)

    def state():
        report = radi_cli("report", tmp_path, "--json").json()
        return "at step 6" in report["rows"][0]["label"], [a["status"] for a in report["absent"]]

    radi_cli(*training(tmp_path, *QUICK))
    assert state() == (False, [])
    with monkeypatch.context() as patch, suppress(SystemExit):
        patch.setattr(Training, "on_after_backward", stop)
        radi_cli(*training(tmp_path, *QUICK, "train.steps=10"))
    assert state() == (True, ["unfinished"])
    radi_cli(*training(tmp_path, *QUICK, "train.steps=10"))
    assert state() == (False, [])


def test_a_result_stays_whole_until_the_next_is(radi_cli, trained, tmp_path):
    asked = ["evaluate", trained, "--out", tmp_path, "eval.limit=1"]
    assert radi_cli(*asked).status == 0
    before, limits = contents(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    # Room for the journal and the predictions, but not for the scores.
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before["metrics.json"]) // 2, limits[1]))
    try:
        result = radi_cli(*asked, "seed=1", "--overwrite")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (result.status, "metrics.json: cannot write" in result.err) == (2, True)
    assert contents(tmp_path) == before


def test_a_run_without_a_checkpoint_is_reported_as_unfinished(radi_cli, tmp_path):
    with RunFolder(tmp_path).claimed():
        (tmp_path / "config.yaml").write_text("train: {steps: 5}")
    absent = radi_cli("report", tmp_path, "--json").json()["absent"]
    assert [one["status"] for one in absent] == ["unfinished"]
