import shutil

import pytest
from pretrained_support import save_bart
from runs_support import SMALL_POINTER, training

from radi.config.bundled import SAMPLE


@pytest.fixture(scope="module")
def quick(tmp_path_factory):
    start = save_bart(tmp_path_factory.mktemp("bart"))
    small = [f"model.genie.pretrained={start}", "model.genie.embedding_width=16"]
    return [*small, "model.genie.frozen_layers=1", "train.steps=3", "eval.limit=5"]


@pytest.fixture(autouse=True)
def offline_in_an_empty_folder(monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.chdir(tmp_path)


def test_without_the_hub_the_demo_says_why_and_names_the_sample(radi_cli, quick):
    result = radi_cli("demo", *quick)
    assert result.status == 0
    assert result.err.startswith("Using the bundled model-written sample, not CommonGen: ")
    assert "holds only its changes to google/flan-t5-small" in result.err
    assert (result.out.count("retrieved: "), result.out.count("written: ")) == (10, 5)
    assert "the bundled model-written sample, split dev" in result.out
    assert "CommonGen" not in result.out and "The small genie model just trained" in result.out
    assert result.out.endswith('radi generate runs/demo "dog frisbee catch throw"\n')
    assert radi_cli("generate", "runs/demo", "dog frisbee catch throw").out.strip()


def test_a_demo_on_other_data_gets_a_folder_of_its_own(radi_cli, tmp_path, quick):
    shutil.copytree(SAMPLE, tmp_path / "mine")
    assert radi_cli("demo", *quick).status == 0
    for _ in range(2):
        assert "generate runs/demo-2 " in radi_cli("demo", "--data", "mine", *quick).out


def test_a_demo_of_another_family_keeps_its_folder(radi_cli, quick):
    assert radi_cli(*training("runs/demo", *SMALL_POINTER, "train.steps=1")).status == 0
    assert "generate runs/demo-2 " in radi_cli("demo", *quick).out


def test_data_that_was_asked_for_is_never_replaced_by_the_sample(radi_cli):
    assert "/no/such/data" in radi_cli("demo", "--data", "/no/such/data").refusal()
