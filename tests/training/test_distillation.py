"""`train.teacher`, and the other keys that decide what a step trains on."""

import json

import pytest
from runs_support import command, finish, losses, training

from radi.config.recipes import load_config
from radi.data.order import PairOrder
from radi.data.records import Example, Passage
from radi.models.continuous.generator import DiffusionGenerator
from radi.tasks.base import task_of
from radi.text.inflections import coverage

FEW = ["data.limit=24", "eval.every=0", "eval.trace=0"]


@pytest.fixture
def seen(monkeypatch):
    """The examples of each training step."""
    steps, examples_at = [], PairOrder.examples_at

    def noting(order, step):
        steps.extend(found := examples_at(order, step))
        return found

    monkeypatch.setattr(PairOrder, "examples_at", noting)
    return steps


def test_the_targets_are_what_the_teacher_makes_of_the_same_hits(radi_cli, seen, tmp_path):
    assert radi_cli(*training(tmp_path / "run", *FEW, "train.teacher=copy")).status == 0
    assert len(seen) == 48
    assert all(example.references == (example.passages[0].text,) for example in seen)


def test_a_trained_teacher_writes_once_for_all_its_students(
    radi_cli, trained, seen, tmp_path, monkeypatch
):
    written, generate = [], DiffusionGenerator.generate_batch

    def noting(*arguments):
        written.extend(outputs := generate(*arguments))
        return outputs

    monkeypatch.setattr(DiffusionGenerator, "generate_batch", noting)
    monkeypatch.setenv("RADI_CACHE", str(tmp_path / "cache"))
    for seed in (0, 1):
        keys = [*FEW, f"train.teacher={trained}", f"seed={seed}"]
        assert radi_cli(*training(tmp_path / f"run-{seed}", *keys)).status == 0
    assert len(written) == 24 + 2 * 7  # Each student's own evaluation.
    assert {one.references[0] for one in seen} <= {one.prediction for one in written[:24]}


def test_an_output_that_is_a_dev_reference_is_no_target(radi_cli, tmp_path, monkeypatch):
    from radi.data.records import Output
    from radi.models.baselines import _Copy

    leaked = task_of(load_config("tiny")).read("dev")[0].references[0]
    monkeypatch.setattr(_Copy, "generate_batch", lambda _, some, __: [Output(leaked)] * len(some))
    monkeypatch.setenv("RADI_CACHE", str(tmp_path / "cache"))
    result = radi_cli(*training(tmp_path / "run", *FEW, "train.teacher=copy"))
    assert (result.status, "wrote no usable target" in result.err) == (2, True)


def test_an_unfiltered_teacher_marks_its_student(radi_cli, tmp_path):
    assert radi_cli(*training(tmp_path / "teacher", *FEW, "retrieval.filter=false")).status == 0
    radi_cli(*training(tmp_path / "run", *FEW, f"train.teacher={tmp_path / 'teacher'}"))
    assert json.loads((tmp_path / "run/eval/dev/metrics.json").read_text())["unfiltered"]


def test_a_wrong_teacher_is_refused_before_the_run_begins(radi_cli, tmp_path):
    result = radi_cli(*training(tmp_path / "run", f"train.teacher={tmp_path / 'none'}"))
    assert "none" in result.refusal()
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
def test_two_devices_share_the_teachers_work(radi_cli, trained, tmp_path):
    keys = [*FEW, f"train.teacher={trained}", "train.accelerator=cpu"]
    finish(command(training(tmp_path / "two", *keys, "train.devices=2")))
    assert radi_cli(*training(tmp_path / "one", *keys)).status == 0
    assert losses(tmp_path / "two") == pytest.approx(losses(tmp_path / "one"), rel=1e-3)


def test_a_limit_takes_the_same_examples_for_every_seed():
    def taken(*keys):
        task = task_of(load_config("tiny", keys))
        return [example.query for example in task.with_passages(task.training_data())[0]]

    assert taken("data.limit=5", "seed=1") == taken("data.limit=9")[:5]
    assert len(taken("data.limit=9")) == 9


def test_each_step_reads_the_top_passages_for_a_k_of_its_own():
    passages = tuple(Passage("", str(rank)) for rank in range(5))
    config = load_config("tiny", ["retrieval.top_k=5", "train.fewest_passages=2"])
    order = PairOrder([Example(("a",), ("b",), passages=passages)] * 9, config)
    steps = [{example.passages for example in order.examples_at(step)} for step in range(40)]
    assert all(len(step) == 1 for step in steps)
    assert set().union(*steps) == {passages[:k] for k in range(2, 6)}


def test_an_output_that_lacks_a_concept_can_be_left_out(radi_cli, seen, tmp_path):
    def covered(share):
        seen.clear()
        keys = [*FEW, "train.teacher=copy", f"train.teacher_coverage={share}"]
        assert radi_cli(*training(tmp_path / str(share), *keys)).status == 0
        return min(coverage(example.concepts, example.references[0]) for example in seen)

    assert covered(0) < 0.5 <= covered(0.5)
