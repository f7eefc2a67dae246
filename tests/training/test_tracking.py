import json
from importlib.util import find_spec

import pytest
from runs_support import rows, training
from support import unavailable


@pytest.fixture
def wandb(monkeypatch, tmp_path):
    for name in ("CONFIG", "CACHE", "DATA"):
        monkeypatch.setenv(f"WANDB_{name}_DIR", str(tmp_path / "wandb-home"))
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    try:
        import wandb
    except ImportError:
        unavailable("needs the wandb extra")
    yield wandb
    wandb.teardown()


def wandb_records(path):
    """A .wandb file is a LevelDB log of protobuf records, after a header of seven bytes."""
    from wandb.proto.wandb_internal_pb2 import Record

    data, at, pieces, block = path.read_bytes(), 7, b"", 32768
    while at < len(data):
        if block - at % block < 7:
            at += block - at % block
            continue
        length, kind = int.from_bytes(data[at + 4 : at + 6], "little"), data[at + 6]
        pieces += data[at + 7 : at + 7 + length]
        at += 7 + length
        if kind in (1, 4):  # A whole record, or the last piece of one.
            yield Record.FromString(pieces)
            pieces = b""


def test_offline_wandb_holds_metrics_and_sentences_under_one_id(
    wandb, radi_cli, tmp_path, monkeypatch
):
    key = "0123456789" * 4
    monkeypatch.setenv("WANDB_API_KEY", key)
    run = tmp_path / "run"
    assert radi_cli(*training(run, "tracking.wandb=offline", "--json")).json()["count"] == 7
    assert radi_cli(*training(run, "tracking.wandb=offline", "train.steps=9")).status == 0
    wandb.teardown()

    files = sorted(run.glob("wandb/offline-run-*/*.wandb"))
    records = [record for path in files for record in wandb_records(path)]
    assert len({record.run.run_id for record in records if record.HasField("run")}) == 1
    if "resume" in records[0].run.DESCRIPTOR.fields_by_name:  # Older releases cannot, offline.
        assert {record.run.resume for record in records if record.HasField("run")} == {True}
    history = [
        {item.key or "/".join(item.nested_key): json.loads(item.value_json) for item in items}
        for record in records
        if (items := record.history.item)
    ]
    for event, name in [("train", "loss"), ("train", "loss_mse"), ("holdout", "empty_share")]:
        logged = {
            row["step"]: row[f"{event}/{name}"] for row in history if f"{event}/{name}" in row
        }
        assert logged == {row["step"]: row[name] for row in rows(run, event)}
    cider = [row["holdout/cider"] for row in history if "holdout/cider" in row]
    assert cider == [row["scores"]["cider"] for row in rows(run, "holdout")]
    tables = [json.loads(path.read_text())["data"] for path in run.rglob("*.table.json")]
    assert [list(row.values()) for row in rows(run, "holdout")[-1]["sentences"]] in tables
    assert not any(key.encode() in path.read_bytes() for path in run.rglob("*") if path.is_file())


def test_a_failing_tracker_never_stops_training(wandb, radi_cli, tmp_path, monkeypatch):
    def broken(*arguments, **keywords):
        raise ConnectionError("secret")

    monkeypatch.setattr(wandb.Run, "log", broken)
    (tmp_path / "tensorboard").write_text("a file in the folder's way")
    result = radi_cli(*training(tmp_path, "tracking.wandb=offline", "tracking.tensorboard=true"))
    assert result.status == 0
    assert result.err.count("wandb failed") == result.err.count("tensorboard failed") == 1
    assert "secret" not in result.err
    assert len(rows(tmp_path, "train")) == 6


def test_tensorboard_shows_each_step_once_after_a_resume(radi_cli, tmp_path):
    if not find_spec("tensorboard"):
        unavailable("needs the tensorboard extra")
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    assert radi_cli(*training(tmp_path, "tracking.tensorboard=true")).status == 0
    (tmp_path / "checkpoints/step-0000006.ckpt").unlink()
    assert radi_cli(*training(tmp_path, "tracking.tensorboard=true")).status == 0
    events = EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    assert [(event.step, event.value) for event in events.Scalars("train/loss")] == [
        (row["step"], pytest.approx(row["loss"])) for row in rows(tmp_path, "train")
    ]
    assert "holdout/sentences/text_summary" in events.Tags()["tensors"]
