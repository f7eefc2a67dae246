"""Submission and the job script, with stand-ins for SLURM's commands."""

import os
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
from slurm_support import AWKWARD, executable, free_port, stand_in_python, text_of, wait_until
from support import ROOT

from radi.config.recipes import load_config
from radi.experiments.slurm import job_script
from radi.runs.folder import RunFolder

COMMANDS = {
    "sbatch": 'printf %s "$2" > submitted; env > environment; echo "Welcome"; echo "42;cluster"',
    "srun": 'while [[ $1 == --* ]]; do shift; done; exec "$@"',
    "squeue": '[[ $* != *--jobs=42* ]] || echo "$JOB_STATE"',
    "scontrol": 'echo "$*" >> requests',
}


@pytest.fixture(autouse=True)
def commands(tmp_path, monkeypatch):
    folder = tmp_path / "bin"
    for name, text in COMMANDS.items():
        executable(folder / name, f"#!/bin/bash\n{text}\n")
    monkeypatch.setenv("PATH", f"{folder}:{Path(sys.executable).parent}:{os.environ['PATH']}")
    work = tmp_path / f"{AWKWARD} ${{x}}\nwork"
    work.mkdir()
    monkeypatch.chdir(work)
    return folder


@pytest.fixture
def submit(radi_cli):
    return lambda *overrides: radi_cli("train", "tiny", *overrides, "--slurm", "--json")


def submitted():
    return Path(Path("submitted").read_text())


def directives(script):
    return [line.split(" ", 1)[1] for line in script.splitlines() if line.startswith("#SBATCH")]


@pytest.fixture
def run_job(submit, tmp_path, monkeypatch):
    """Run a submitted script. Gives its status, its output and whether it requeued."""

    def run(behaviour, send=None, state="RUNNING N/A", restarts=0, warning=180):
        monkeypatch.setattr(sys, "executable", stand_in_python(tmp_path))
        Path("behaviour").write_text(behaviour)
        submit(f"run.dir={AWKWARD}", f"slurm.warning_seconds={warning}").json()
        environment = os.environ | {
            "SLURM_JOB_ID": "42",
            "SLURM_RESTART_COUNT": str(restarts),
            "JOB_STATE": state,
        }
        job = subprocess.Popen(
            ["bash", submitted()], cwd=tmp_path, env=environment, start_new_session=True
        )
        output = Path(AWKWARD, "slurm.log")
        try:
            if send:
                wait_until(lambda: "task ready" in text_of(output), lambda: text_of(output))
                # SLURM warns the script alone, but sends SIGTERM to the tasks as well.
                (os.kill if send == signal.SIGUSR1 else os.killpg)(job.pid, send)
            status = job.wait(timeout=60)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(job.pid, signal.SIGKILL)
        return status, text_of(output), text_of(Path("requests")) == "requeue 42\n"

    return run


def test_a_warning_reaches_the_task_and_the_requeue_follows_its_save(run_job):
    status, _, requeued = run_job("train", signal.SIGUSR1, restarts=9)
    assert (status, requeued) == (128 + signal.SIGUSR1, True)
    assert RunFolder(Path(AWKWARD)).saved_steps() == [1]


@pytest.mark.parametrize(("behaviour", "expected"), [("finish", 0), ("fail", 2)])
def test_a_run_that_ends_by_itself_is_not_requeued(run_job, behaviour, expected):
    status, _, requeued = run_job(behaviour)
    assert (status, requeued) == (expected, False)


@pytest.mark.parametrize("send", [signal.SIGTERM, signal.SIGUSR1])
def test_a_cancelled_job_waits_for_the_save_and_is_not_revived(run_job, send):
    status, _, requeued = run_job("train", send, state="COMPLETING N/A")
    assert (status, requeued) == (128 + send, False)
    assert RunFolder(Path(AWKWARD)).saved_steps() == [1]


def test_a_job_in_its_grace_time_requeues_even_without_progress(run_job):
    assert run_job("idle", signal.SIGTERM, "RUNNING 2026-01-02T03:04:05", restarts=9)[2]


@pytest.mark.parametrize(("restarts", "expected"), [(1, True), (2, False)])
def test_allocations_too_short_for_a_checkpoint_do_not_go_on_for_ever(run_job, restarts, expected):
    _, output, requeued = run_job("idle", signal.SIGUSR1, restarts=restarts)
    assert requeued == expected
    assert ("raise slurm.minutes" in output) != expected


def test_a_task_that_does_not_stop_is_requeued_before_the_limit(run_job):
    _, output, requeued = run_job("hang", signal.SIGUSR1, warning=1)
    assert requeued
    assert "raise slurm.warning_seconds" in output


def test_the_script_asks_for_what_the_keys_say_and_writes_nothing(tmp_path):
    overrides = [
        f"run.dir={tmp_path}/50% run",
        *("train.nodes=3", "train.devices=2", "slurm.partition=gpu", "slurm.account=nlp"),
        *("slurm.minutes=90", "slurm.warning_seconds=45", "slurm.cpus_per_device=6"),
        'slurm.options=[--mem=64G,--comment=a "b" #c]',
    ]
    assert directives(job_script(load_config("tiny", overrides)))[1:] == [
        *("--dependency=singleton", f'--output="{tmp_path}/50%% run/slurm.log"'),
        *("--partition=gpu", "--account=nlp", "--nodes=3", "--ntasks-per-node=2"),
        *("--cpus-per-task=6", "--gres=gpu:2", "--time=90"),
        *("--signal=B:USR1@45", "--open-mode=append"),
        *("--requeue", "--mem=64G", r'--comment="a \"b\" #c"'),
    ]
    assert not (tmp_path / "50% run").exists()
    assert "--gres" not in job_script(load_config("tiny", ["slurm.gpus=false"]))


def test_the_job_runs_the_submitted_settings_in_a_folder_that_training_accepts(submit):
    overrides = [f"run.dir={AWKWARD}\n2", "train.precision=fp16", "seed=7"]
    assert submit(*overrides).json() == {"job": "42"}
    expected = load_config(
        "tiny", [*overrides, "train.devices=1", "train.nodes=1", "train.accelerator=gpu"]
    )
    assert load_config(str(submitted().with_suffix(".yaml"))) == expected
    assert submitted().read_text() == job_script(load_config("tiny", overrides))
    RunFolder(Path(expected.run.dir)).refuse_foreign_files()


def test_a_second_submission_leaves_a_running_job_its_folder_and_recipe(submit):
    submit().json()
    first = submitted()
    with RunFolder(Path("runs/tiny")).claimed():
        submit("train.steps=80").json()
    scripts = (first, submitted())
    assert [load_config(str(s.with_suffix(".yaml"))).train.steps for s in scripts] == [40, 80]
    names = {directives(script.read_text())[0] for script in scripts}
    assert len(names) == 1
    submit("run.dir=elsewhere/tiny").json()
    assert directives(submitted().read_text())[0] not in names


def test_a_changed_setting_of_an_existing_run_is_refused_by_name(submit, radi_cli):
    short = ("train.steps=1", "eval.every=0", "eval.limit=2")
    radi_cli("train", "tiny", *short, "--json").json()
    assert "seed=0, not 1" in submit("seed=1").refusal()
    assert not Path("submitted").exists()
    assert submit("train.devices=2").json() == {"job": "42"}


@pytest.mark.parametrize(
    ("overrides", "named"),
    [
        (["data.path=./typo"], "typo"),
        (["retrieval.corpus=./typo"], "typo"),
        (["train.init=./typo"], "typo"),
        (["train.nodes=3", "train.devices=3"], "train.batch_size"),
        (["train.precision=fp16", "slurm.gpus=false"], "fp16"),
        (["slurm.minutes=3"], "slurm.warning_seconds"),
        (["slurm.account=a\nb"], "slurm.account"),
        (["slurm.options=--mem 64G"], "--name=value"),
        (["slurm.options=--nodes=2"], "train.nodes"),
    ],
)
def test_a_mistake_does_not_wait_in_the_queue(submit, overrides, named):
    assert named in submit(*overrides).refusal()
    assert not list(Path().iterdir())


def test_without_sbatch_the_error_says_where_the_script_is(submit, monkeypatch):
    monkeypatch.setenv("PATH", "")
    refusal = submit().refusal()
    (script,) = Path("runs/tiny/slurm").glob("*.sh")
    assert "sbatch is not on PATH" in refusal
    assert refusal.endswith(f"{script}\n")


def test_a_refusal_by_sbatch_is_quoted_in_one_line(submit, commands):
    executable(commands / "sbatch", "#!/bin/sh\nprintf 'sbatch: error: no\\nquota' >&2; exit 1")
    assert "(no quota)" in submit().refusal()


def test_a_job_submitted_from_a_job_does_not_inherit_its_layout(submit, monkeypatch):
    for name in ("SLURM_JOB_ID", "SLURM_CPU_BIND", "SLURM_CONF"):
        monkeypatch.setenv(name, "7")
    submit().json()
    kept = [line for line in Path("environment").read_text().split() if line.startswith("SLURM_")]
    assert kept == ["SLURM_CONF=7"]


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (["paper_two_a100.sh", "a model", "sample"], {"--nodes=1", "--gres=gpu:a100:2"}),
        (["two_nodes_slurm.sh", "tiny", "seed=1"], {"--nodes=2", "--gres=gpu:2"}),
    ],
)
@pytest.mark.slow
def test_the_examples_ask_for_their_hardware(commands, command, expected):
    executable(commands / "radi", "#!/bin/sh\nprintf '%s\\n' \"$@\"")
    printed = subprocess.check_output([ROOT / "scripts" / command[0], *command[1:]], text=True)
    verb, recipe, flag, *overrides = printed.splitlines()
    assert (verb, flag) == ("train", "--slurm")
    asked = set(directives(job_script(load_config(recipe, overrides))))
    assert asked >= {"--ntasks-per-node=2", *expected}


@pytest.mark.slow
def test_the_torchrun_example_trains_on_two_nodes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    environment = os.environ | {"DEVICES": "1", "PORT": str(free_port())}
    arguments = ["127.0.0.1", "tiny", "train.steps=2", "eval.every=0", "eval.limit=3"]
    with ExitStack() as stack:
        nodes = []
        for rank in "01":
            command = [ROOT / "scripts/two_nodes_torchrun.sh", rank, *arguments]
            nodes.append(subprocess.Popen(command, env=environment))
            stack.callback(nodes[-1].terminate)
        assert [node.wait(timeout=600) for node in nodes] == [0, 0]
    assert '"world_size": 2' in Path("runs/tiny/log.jsonl").read_text()


def test_a_dry_runs_script_stands_alone_on_stdout(radi_cli):
    result = radi_cli("train", "tiny", "slurm.memory=48G", "--slurm", "--dry-run")
    assert result.out.startswith("#!/bin/bash\n") and "--mem=48G" in directives(result.out)
    assert "Nothing is missing" in result.err and not list(Path().iterdir())
    subprocess.run(["bash", "-c", result.out.partition("# Runs the tasks")[0]], check=True)
    (recipe,) = Path("runs/tiny/slurm").iterdir()
    assert load_config(str(recipe)).slurm.memory == "48G"
    assert "such as 64G" in radi_cli("train", "tiny", "slurm.memory=lots", "--slurm").refusal()


@pytest.mark.parametrize(
    ("words", "result"),
    [
        (["index", "sample", "--chunk-characters", "99"], "index.json"),
        (["evaluate", "copy", "data.path=sample", "eval.metrics=[coverage]"], "metrics.json"),
    ],
)
def test_indexing_and_evaluating_run_as_jobs(radi_cli, words, result):
    words = [*words, "--out", AWKWARD, "slurm.partition=short", "slurm.gpus=false"]
    assert "add --slurm" in radi_cli(*words).refusal()
    script = radi_cli(*words, "--slurm", "--dry-run").out
    assert script.startswith("#!/bin/bash\n") and not list(Path().iterdir())
    assert radi_cli(*words, "--slurm").out == "42\n"
    assert "--partition=short" in directives(submitted().read_text())
    assert not Path(AWKWARD).exists()
    job = {"SLURM_JOB_ID": "42", "SLURM_CPUS_PER_TASK": "1"}
    subprocess.run(["bash", submitted()], env=os.environ | job, check=True, cwd="/")
    assert Path(AWKWARD, result).is_file()
