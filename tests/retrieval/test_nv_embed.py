"""The opt-in, on a stand-in with NV-Embed's model type and `encode` method."""

import json

import pytest

CODE = """
import pathlib, torch, transformers

pathlib.Path({mark!r}).touch()

class Settings(transformers.PretrainedConfig):
    model_type = "nvembed"

class Network(transformers.PreTrainedModel):
    config_class = Settings

    def __init__(self, config):
        super().__init__(config)
        self.weight = torch.nn.Parameter(torch.zeros(1))
        self.post_init()

    def encode(self, prompts, instruction="", max_length=4096):
        assert not any(prompt.startswith("Instruct") for prompt in prompts)
        word = "feline" if instruction.startswith("Instruct") else "sofa"
        return self.weight * torch.tensor([[word in p, word not in p] for p in prompts])
"""


@pytest.fixture
def stand_in(tmp_path, monkeypatch, tiny_model):
    import torch
    import transformers.dynamic_module_utils
    from safetensors.torch import save_file

    monkeypatch.delenv("RADI_TRUST_REMOTE_CODE", raising=False)
    monkeypatch.setattr(transformers.dynamic_module_utils, "HF_MODULES_CACHE", str(tmp_path / "m"))
    (folder := tmp_path / "stand_in").mkdir()
    (folder / "network.py").write_text(CODE.format(mark=str(tmp_path / "ran")))
    classes = {"AutoConfig": "network.Settings", "AutoModel": "network.Network"}
    (folder / "config.json").write_text(json.dumps({"model_type": "nvembed", "auto_map": classes}))
    save_file({"weight": torch.tensor([5.0])}, folder / "model.safetensors")
    return folder


def test_its_code_runs_only_where_the_environment_names_it(
    stand_in, corpus, build, hits, radi_cli, tmp_path, monkeypatch
):
    options = ["--kind=dpr", f"--encoder={stand_in}"]
    for consent in ("", "1", "nvidia/NV-Embed-v2"):
        monkeypatch.setenv("RADI_TRUST_REMOTE_CODE", consent)
        refusal = radi_cli("index", corpus, "--out", tmp_path / "index", *options).refusal()
        assert "non-commercial" in refusal
    assert not (tmp_path / "ran").exists()

    monkeypatch.setenv("RADI_TRUST_REMOTE_CODE", str(stand_in))
    index = build(corpus, *options)
    (top,) = hits(index, "a feline", "--top-k=1")
    assert (top["text"], top["score"]) == ("A cat sleeps on the warm sofa.", 1)

    monkeypatch.delenv("RADI_TRUST_REMOTE_CODE")
    assert "RADI_TRUST_REMOTE_CODE" in radi_cli("search", index, "a feline").refusal()


def test_the_hub_model_is_refused_before_any_download(corpus, radi_cli, tmp_path, monkeypatch):
    monkeypatch.setenv("RADI_TRUST_REMOTE_CODE", "nvidia/NV-Embed-v2")
    options = ["--kind=dpr", "--encoder=nvidia/NV-Embed-v2"]
    refusal = radi_cli("index", corpus, "--out", tmp_path / "index", *options).refusal()
    assert "needs transformers 4" in refusal
