"""A key or a weight can come and go. The files of a release get keys that a later one retired."""

import json
import shutil
from pathlib import Path

import pytest
import release_support as release
import safetensors.torch
import torch

import radi
from radi.config import migration
from radi.config.migration import Retired
from radi.experiments.manifest import read_manifest

HERE = Path(__file__).parent
RESULT = Path("runs/eval/genie-export/dev/metrics.json")


@pytest.fixture(autouse=True)
def later_release(tmp_path, monkeypatch):
    folder = shutil.copytree(HERE / "format-2/release", tmp_path / "copy")
    release.add_inputs(folder)
    monkeypatch.chdir(folder)
    monkeypatch.setitem(migration.RETIRED_KEYS, "sample.gone", Retired(1, "raise sample.steps"))
    monkeypatch.setitem(migration.RENAMED_KEYS, "sample.tries", "sample.candidates")


def store(path, part, gone):
    """As a release with those two keys would have written the file."""
    content = json.loads(path.read_text())
    sample = content[part]["sample"]
    sample |= {"gone": gone, "tries": sample.pop("candidates")}
    path.write_text(json.dumps(content))


@pytest.mark.parametrize(
    ("key", "remedy"),
    [("sample.gone", "raise sample.steps"), ("sample.tries", "write sample.candidates")],
)
def test_a_key_that_is_typed_is_refused_with_what_to_do(key, remedy, radi_cli):
    assert remedy in radi_cli("generate", "genie-export", "dog", f"{key}=1").refusal()


@pytest.mark.parametrize(("gone", "warns"), [(1, False), (2, True)])
def test_a_model_opens_and_says_if_it_loses_a_setting(gone, warns, radi_cli):
    command = ["generate", "genie-export", "the cat sleeps"]
    before = radi_cli(*command).out
    store(Path("genie-export/config.json"), "config", gone)
    result = radi_cli(*command)
    assert (result.out, "sample.gone=2; raise sample.steps" in result.err) == (before, warns)
    assert radi.load("genie-export").config.sample.candidates == 3


@pytest.mark.parametrize(("gone", "is_the_same"), [(1, True), (2, False)])
def test_a_result_is_another_only_if_it_set_the_retired_key(gone, is_the_same, radi_cli):
    store(RESULT, "settings", gone)
    assert radi_cli(*release.WRITE).err.endswith(f"{RESULT.parent}\n") == is_the_same


def test_a_key_that_was_not_read_does_not_make_another_result(radi_cli):
    result = radi_cli(*release.WRITE, "sample.block_words=2", "retrieval.pooling=cls")
    assert result.err.endswith(f"{RESULT.parent}\n")


def test_a_run_resumes_whatever_keys_it_does_not_read(radi_cli):
    def plan(key):
        return radi_cli("train", "dpr/config.yaml", key, "--dry-run", "--json").json()

    assert plan("masked.gen_length=9")["resumes_from"] == 3
    assert "retrieval.temperature=None" in plan("retrieval.temperature=2")["missing"][0]


def test_a_sweeps_rows_have_todays_keys():
    path = Path("sweep/sweep.json")
    manifest = json.loads(path.read_text())
    manifest["cells"][0]["settings"] = {"sample.gone": 1, "at_evaluation.sample.tries": 2}
    path.write_text(json.dumps(manifest))
    assert read_manifest(path.parent).cells[0].settings == {"at_evaluation.sample.candidates": 2}


def test_renamed_weights_load_from_a_model_and_resume_from_a_checkpoint(monkeypatch, radi_cli):
    def renamed(by_name):
        return {f"old.{name}": value for name, value in by_name.items()}

    for family in ("genie", "dpr"):
        monkeypatch.setitem(migration.RENAMED_WEIGHTS, family, {r"old\.": ""})
    before, file = radi.load("genie-export").generate(["cat"]), "genie-export/model.safetensors"
    Path(file).write_bytes(safetensors.torch.save(renamed(safetensors.torch.load_file(file))))
    assert radi.load("genie-export").generate(["cat"]) == before

    (path,) = Path("dpr/checkpoints").iterdir()
    content = torch.load(path, weights_only=True)
    content |= {part: renamed(content[part]) for part in ("raw", "ema", "optimizer")}
    torch.save(content, path)
    assert radi_cli("train", "dpr/config.yaml").status == 0
    expected = safetensors.torch.load_file("dpr.safetensors")
    for name, value in safetensors.torch.load_file("dpr/model/passage/model.safetensors").items():
        reached = expected[f"model/passage/model.safetensors:{name}"]
        torch.testing.assert_close(value, reached, rtol=0, atol=1e-6)
