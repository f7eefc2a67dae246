"""Stored files that were cut short, overwritten or made to do harm."""

import gzip
import json
import pickle
import random
import shutil
import zipfile
from pathlib import Path

import pytest
import torch
from support import ROOT

from radi.errors import RadiError
from radi.runs.checkpoint import TornCheckpointError, read_checkpoint
from radi.runs.checksums import checksums_of
from radi.store import open_model

RUN = Path(__file__).parent / "format-1/genie"
(CHECKPOINT,) = RUN.glob("checkpoints/*.ckpt")


def cuts(content):
    return [content[:size] for size in (1, 9, len(content) // 2, len(content) - 2)]


@pytest.fixture
def model(tmp_path):
    return shutil.copytree(RUN / "model", tmp_path / "model")


@pytest.mark.parametrize(
    "name", ["config.json", "tokenizer.json", "sentences.json.gz", "model.safetensors"]
)
def test_a_truncated_model_file_is_named_as_such(model, name):
    for content in [b"", *cuts((model / name).read_bytes())]:
        (model / name).write_bytes(content)
        with pytest.raises(RadiError, match=f"{name}:? is truncated"):
            open_model(model).load()


def test_a_models_sentences_cannot_fill_the_memory(model):
    (model / "sentences.json.gz").write_bytes(gzip.compress(b" " * 10_000_000) * 10)
    with pytest.raises(RadiError, match="over 200 times its size"):
        open_model(model).load()


def test_a_models_settings_cannot_read_the_environment(model):
    description = json.loads((model / "config.json").read_text())
    description["config"]["data"]["path"] = "${oc.env:PATH}"
    (model / "config.json").write_text(json.dumps(description))
    with pytest.raises(RadiError, match="not plain values"):
        open_model(model).load()


def test_a_truncated_checkpoint_is_named_as_such(tmp_path):
    for content in [b"", *cuts(CHECKPOINT.read_bytes())]:
        (tmp_path / "a.ckpt").write_bytes(content)
        with pytest.raises(TornCheckpointError, match=r"a\.ckpt: is truncated"):
            read_checkpoint(tmp_path / "a.ckpt")


def test_damage_to_a_checkpoints_pickle_is_not_mistaken_for_code(tmp_path):
    chance, whole = random.Random(0), CHECKPOINT.read_bytes()
    for trial in range(10):
        at, path = chance.randrange(200, 5000), tmp_path / f"{trial}.ckpt"
        path.write_bytes(whole[:at] + b"\xff" * 64 + whole[at + 64 :])
        with pytest.raises(TornCheckpointError):
            read_checkpoint(path)


def test_a_checkpoint_that_was_zipped_again_is_not_misread(tmp_path):
    path = tmp_path / "a.ckpt"
    with (
        zipfile.ZipFile(CHECKPOINT) as old,
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as new,
    ):
        for name in old.namelist():
            new.writestr(name, old.read(name))
    with pytest.raises(TornCheckpointError):
        read_checkpoint(path)


def test_a_plain_pickle_is_never_run(tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    (tmp_path / "a.ckpt").write_bytes(pickle.dumps(Trap()))
    with pytest.raises(RadiError, match="could run code"):
        read_checkpoint(tmp_path / "a.ckpt")
    assert not (tmp_path / "ran").exists()


def test_another_programs_checkpoint_is_refused(tmp_path):
    torch.save({"format_version": 1, "weights": torch.zeros(1)}, tmp_path / "a.ckpt")
    with pytest.raises(RadiError, match="not a radi checkpoint"):
        read_checkpoint(tmp_path / "a.ckpt")


def test_every_truncated_file_of_an_index_is_named_as_such(tmp_path, radi_cli):
    index = shutil.copytree(ROOT / "tests/retrieval/index-v1", tmp_path / "index")
    for file in filter(Path.is_file, index.rglob("*")):
        whole = file.read_bytes()
        file.write_bytes(whole[: len(whole) // 2])
        assert f"{file.name} is truncated" in radi_cli("search", index, "dog").refusal()
        file.write_bytes(whole)
    passages = index / "passages-00000.arrow"
    passages.write_bytes(passages.read_bytes()[:-100] + bytes(100))
    assert "arrow is truncated" in radi_cli("search", index, "dog").refusal()


def zero_the_second_half(file):
    whole = file.read_bytes()
    file.write_bytes(whole[: len(whole) // 2].ljust(len(whole), b"\0"))


def test_zeroed_weights_are_refused(trained, radi_cli, tmp_path):
    copy = shutil.copytree(trained, tmp_path / "run")
    zero_the_second_half(copy / "model/model.safetensors")
    assert "model.safetensors: is damaged" in radi_cli("generate", copy, "dog").refusal()


def test_a_checkpoint_with_an_overwritten_tensor_is_refused(tmp_path):
    whole, middle = CHECKPOINT.read_bytes(), CHECKPOINT.stat().st_size // 2
    (tmp_path / "a.ckpt").write_bytes(whole[:middle] + b"\1" * 512 + whole[middle + 512 :])
    with pytest.raises(TornCheckpointError):
        open_model(tmp_path / "a.ckpt")


def test_any_zeroed_file_of_an_index_is_refused(radi_cli, tmp_path):
    index = tmp_path / "index"
    assert radi_cli("index", "sample", "--out", index).status == 0
    for file in [*index.glob("passages-*"), *index.glob("postings-*/[rck]*")]:
        whole = file.read_bytes()
        zero_the_second_half(file)
        assert f"{file.name} does not have its checksum" in radi_cli("search", index, "a").refusal()
        file.write_bytes(whole)


@pytest.mark.parametrize("name", ["commongen-cpu", "commongen-genie", "commongen-radi4gcr"])
def test_a_shipped_model_has_its_checksum(name):
    folder = ROOT / "checkpoints" / name
    assert json.loads((folder / "config.json").read_text())["checksums"] == checksums_of(folder)


def test_a_truncated_result_is_named_by_an_export(trained, radi_cli, tmp_path):
    run = shutil.copytree(trained, tmp_path / "run", symlinks=True)
    (run / "eval/dev/metrics.json").write_text('{"scores": {')
    assert "metrics.json" in radi_cli("export", run, "--out", tmp_path / "out").refusal()


def test_a_missing_run_is_not_looked_for_on_the_hub(radi_cli):
    assert "runs/nope: no such run" in radi_cli("evaluate", "runs/nope").refusal()
