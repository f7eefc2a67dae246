"""Sweeps that really run."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from runs_support import command, finish, rows, started, wait_until
from slurm_support import AWKWARD, executable, local_cluster, slurm
from slurm_support import wait_until as eventually

from radi.experiments.manifest import read_manifest

# Takes Python's place in a job: notes its GPUs and its times, and leaves a result.
STAND_IN = """
import json, os, sys, time
from pathlib import Path

recipe, began = Path(sys.argv[-1]), time.time()
time.sleep(0.3)
out = recipe.parent.parent / recipe.stem / "eval" / "dev"
out = Path(sys.argv[sys.argv.index("--out") + 1]) if "--out" in sys.argv else out
if "dropout: 0.5" in recipe.read_text():
    sys.exit("error: told to fail")
out.mkdir(parents=True)
if "train" in sys.argv:
    (out.parents[1] / "config.yaml").write_text(recipe.read_text())
gpus = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
(out / "metrics.json").write_text(json.dumps({"gpus": gpus, "span": [began, time.time()]}))
"""


def results(folder, name):
    texts = {
        cell.label: (folder / cell.results / name).read_text()
        for cell in read_manifest(folder).cells
        if cell.finished(folder)
    }
    if name.endswith(".jsonl"):
        return {label: list(map(json.loads, text.splitlines())) for label, text in texts.items()}
    return {label: json.loads(text) for label, text in texts.items()}


def stamps(folder):
    return {path: path.stat().st_mtime_ns for path in folder.glob("*/eval/*/metrics.json")}


@pytest.mark.slow
def test_a_killed_sweep_finishes_without_repeating_a_cell(tmp_path, radi_cli, monkeypatch):
    folder = tmp_path / "the sweep"
    monkeypatch.setenv("RADI_CACHE", str(tmp_path / "cache"))
    arguments = ["sweep", "ablation-tiny", f"run.dir={folder}", "retrieval.top_k=[1,3]", "--jobs=1"]
    with started(command(arguments)) as process:
        wait_until(lambda: stamps(folder), process)
    before = stamps(folder)
    assert len(before) < 4

    out, _ = finish(command(arguments))
    after = stamps(folder)
    assert len(after) == 4  # Copying is one cell for both k.
    assert before.items() <= after.items()
    assert [len(rows(path.parents[2], "start")) for path in before] == [1] * len(before)
    assert "BM25, k=3" in out
    assert (folder / "report" / "index.html").is_file()

    # One index of the corpus and one of the training sentences serve every cell.
    assert len(list((tmp_path / "cache" / "indexes").iterdir())) == 2
    hits = {
        label: [record["passages"] for record in records]
        for label, records in results(folder, "predictions.jsonl").items()
    }
    assert not any(hits["no retrieval"])
    assert hits["BM25, k=1"] == [found[:1] for found in hits["BM25, k=3"]] != hits["BM25, k=3"]
    assert hits["copy, BM25"] == hits["BM25, k=1"]
    reports = results(folder, "metrics.json")
    assert reports["copy, BM25"]["scores"] == reports["BM25, k=3"]["copy_baseline"]["scores"]

    assert radi_cli(*arguments).status == 0
    assert stamps(folder) == after
    decoded_anew = radi_cli(*arguments, "sample.steps=3", "--dry-run", "--json").json()["cells"]
    assert {(c["work"], c["status"]) for c in decoded_anew if c["run"]} == {("evaluate", "waiting")}


@pytest.mark.parametrize("trained", ["genie"], indirect=True)
def test_a_failed_cell_is_reported_and_the_rest_go_on(trained, tmp_path, radi_cli):
    sweep = tmp_path / "sweep.yaml"
    sweep.write_text("grid: [{retrieval.corpus: absent.txt}, {sample.steps: 2}]")
    result = radi_cli("sweep", sweep, f"evaluate={trained}", f"run.dir={tmp_path}/out")
    assert result.status == 1
    assert "absent.txt" in result.err.split("failed:")[-1]
    (report,) = results(tmp_path / "out", "metrics.json").values()
    assert (report["settings"]["sample"]["steps"], report["settings"]["step"]) == (2, 6)
    assert not list((tmp_path / "out").glob("*/checkpoints"))


def test_a_wrong_path_in_every_cell_stops_the_sweep_at_once(radi_cli, tmp_path):
    wrong = [f"run.dir={tmp_path}/out", f"retrieval.corpus={tmp_path}/absent"]
    assert "absent" in radi_cli("sweep", "ablation-tiny", *wrong).refusal()
    assert not (tmp_path / "out").exists()


@pytest.fixture
def stand_in_sweep(tmp_path, monkeypatch):
    """Three runs of one, two and one devices, of which the last fails, evaluated twice each."""
    python = executable(tmp_path / "python", f"#!{sys.executable} -S\n{STAND_IN}")
    monkeypatch.setattr(sys, "executable", str(python))
    monkeypatch.chdir(tmp_path)
    Path("sweep.yaml").write_text(
        "recipe: tiny\ngrid: [{seed: 1}, {model.dropout: 0.1, train.devices: 2}, "
        "{model.dropout: 0.5}]"
    )
    return ["sweep.yaml", "sample.steps=[2,3]", f"run.dir={tmp_path / AWKWARD}"]


def assert_all_but_the_failing_run_finished(folder):
    cells = read_manifest(folder).cells
    assert [cell.finished(folder) for cell in cells] == [True] * 4 + [False] * 2
    assert cells[4].failure(folder)
    assert "not trained" in cells[5].failure(folder)


def test_cells_get_gpus_of_their_own(stand_in_sweep, tmp_path, monkeypatch):
    from radi.experiments.sweep.cells import plan_sweep
    from radi.experiments.sweep.grid import read_grid
    from radi.experiments.sweep.local import run_sweep

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,6,7")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda gpu: (8, 0))
    run_sweep(plan_sweep(read_grid(stand_in_sweep[0], stand_in_sweep[1:])))
    assert_all_but_the_failing_run_finished(tmp_path / AWKWARD)
    jobs = list(results(tmp_path / AWKWARD, "metrics.json").values())
    assert [jobs[0]["gpus"], jobs[2]["gpus"]] == [["4"], ["6", "7"]]
    for at, one in enumerate(jobs):
        for other in jobs[:at]:
            apart = one["span"][0] > other["span"][1] or other["span"][0] > one["span"][1]
            assert apart or set(one["gpus"]).isdisjoint(other["gpus"])
    assert jobs[1]["span"][0] > jobs[0]["span"][1]


def test_slurm_gets_an_array_for_each_size_of_job(stand_in_sweep, radi_cli, tmp_path, monkeypatch):
    fakes = {
        "sbatch": 'echo "$2" >> submitted; env | grep ^SBATCH_ > seen; wc -l < submitted',
        "srun": 'while [[ $1 == --* ]]; do shift; done; exec "$@"',
        "squeue": "[[ $* != *%F* ]] || cat queue",
    }
    for name, text in fakes.items():
        executable(tmp_path / "bin" / name, f"#!/bin/bash\n{text}\n")
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    for variable in ("SBATCH_TIMELIMIT", "SBATCH_JOB_NAME", "SBATCH_QOS"):
        monkeypatch.setenv(variable, "1")
    taken = "slurm.options=[--dependency=after:7]"
    assert "--dependency" in radi_cli("sweep", *stand_in_sweep, taken, "--slurm").refusal()
    assert radi_cli("sweep", *stand_in_sweep, "--slurm", "--json").json() == {"jobs": [*"123"]}
    assert Path("seen").read_text() == "SBATCH_QOS=1\n"
    scripts = list(map(Path, Path("submitted").read_text().splitlines()))
    wanted = [["--array=0-1", "gpu:1"], ["--array=0-0", "gpu:2"], ["--dependency=afterany:1:2"]]
    for script, options, tasks in zip(scripts, wanted, (2, 1, 3), strict=True):
        assert all(option in script.read_text() for option in options)
        for task in range(tasks):
            subprocess.run(["bash", script], env=os.environ | {"SLURM_ARRAY_TASK_ID": str(task)})
    assert_all_but_the_failing_run_finished(tmp_path / AWKWARD)

    Path("queue").write_text("3\n")
    assert "job 3 is still queued" in radi_cli("sweep", *stand_in_sweep, "--slurm").refusal()


@pytest.mark.slow
def test_arrays_run_on_a_real_slurm(stand_in_sweep, radi_cli, tmp_path, monkeypatch):
    # The stand-in is not distributed, so a second process of it would find its result made.
    Path("sweep.yaml").write_text(Path("sweep.yaml").read_text().replace(", train.devices: 2", ""))
    with local_cluster(monkeypatch):
        assert len(radi_cli("sweep", *stand_in_sweep, "--slurm", "--json").json()["jobs"]) == 2
        eventually(lambda: not slurm("squeue", "--noheader"), lambda: slurm("squeue"), 180)
    assert_all_but_the_failing_run_finished(tmp_path / AWKWARD)
