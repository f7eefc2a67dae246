"""LLaDA and Dream as they are published: in bf16, which only Dream's config.json says."""

import json
import shutil

import pytest
import safetensors.torch
import torch

import radi
from radi.masked import load_backbone

LLADA_8B = {
    **{"model_type": "llada", "block_type": "llama", "activation_type": "silu", "rope": True},
    **{"layer_norm_type": "rms", "rms_norm_eps": 1e-5, "rope_theta": 500000.0},
    **{"d_model": 4096, "mlp_hidden_size": 12288, "n_layers": 32, "n_heads": 32, "n_kv_heads": 32},
    **{"embedding_size": 126464, "vocab_size": 126464, "weight_tying": False},
    **{"max_sequence_length": 4096, "mask_token_id": 126336, "eos_token_id": 126081},
    "precision": "amp_bf16",
}
DREAM_7B = {
    **{"model_type": "Dream", "hidden_act": "silu", "rms_norm_eps": 1e-6, "rope_theta": 1e6},
    **{"hidden_size": 3584, "intermediate_size": 18944, "num_hidden_layers": 28},
    **{"num_attention_heads": 28, "num_key_value_heads": 4, "max_position_embeddings": 131072},
    **{"vocab_size": 152064, "tie_word_embeddings": False},
    **{"mask_token_id": 151666, "eos_token_id": 151643, "torch_dtype": "bfloat16"},
}


@pytest.fixture
def halved(llada, tmp_path):
    folder = shutil.copytree(llada, tmp_path / "halved")
    for shard in folder.glob("*.safetensors"):
        weights = safetensors.torch.load(shard.read_bytes())
        weights = {name: w.bfloat16() if w.ndim > 1 else w for name, w in weights.items()}
        safetensors.torch.save_file(weights, shard, {"format": "pt"})
    settings = json.loads((folder / "config.json").read_text())
    settings = {key: value for key, value in settings.items() if "dtype" not in key}
    (folder / "config.json").write_text(json.dumps(settings))
    return folder


def tuning(folder, backbone, *overrides):
    return [
        *("train", "spread-cpu", f"run.dir={folder}", f"model.pretrained={backbone}"),
        *(
            "train.precision=bf16",
            "data.holdout=0",
            "eval.every=0",
            "eval.metrics=[f1]",
            *overrides,
        ),
    ]


def test_the_header_tells_the_dtype_that_the_config_lacks(halved, llada):
    assert load_backbone(halved, "cpu").network.dtype == torch.bfloat16
    assert load_backbone(halved, "cpu", "fp32").network.dtype == torch.float32
    assert load_backbone(llada, "cpu").network.dtype == torch.float32


@pytest.mark.parametrize("rank", [0, 2], ids=["whole", "lora"])
def test_its_fine_tune_answers_in_bf16_too(halved, radi_cli, tmp_path, rank):
    short = ["train.steps=1", "train.warmup_steps=0", "train.batch_size=2", "eval.limit=1"]
    short += [
        "retrieval.kind=none",
        "masked.gen_length=32",
        "masked.steps=1",
        "masked.precision=auto",
    ]
    arguments = tuning(tmp_path / "run", halved, f"masked.tuning.lora_rank={rank}", *short)
    result = radi_cli(*arguments)
    assert result.status == 0, result.err
    assert radi.load(tmp_path / "run", device="cpu").identity["precision"] == "bfloat16"


@pytest.mark.parametrize(
    ("settings", "parameters"), [(LLADA_8B, 8.016e9), (DREAM_7B, 7.616e9)], ids=["llada", "dream"]
)
def test_the_estimate_for_lora_counts_two_bytes_a_weight(
    halved, radi_cli, tmp_path, settings, parameters
):
    (halved / "config.json").write_text(json.dumps(settings))
    arguments = tuning(tmp_path / "run", halved, "masked.tuning.lora_rank=16", "--json")
    weights = radi_cli(*arguments, "--check").json()["memory_gb"]["weights"]
    assert weights == pytest.approx(2 * parameters / 1e9, rel=0.02)
    in_fp32 = radi_cli(*arguments, "train.precision=fp32", "--check").json()
    assert in_fp32["memory_gb"]["weights"] == pytest.approx(4 * parameters / 1e9, rel=0.02)

    for shard in halved.glob("*.safetensors"):
        shard.unlink()  # A dry run must not ask for them, or it would download them.
    plan = radi_cli(*arguments, "--dry-run").json()
    assert (plan["parameters"], plan["missing"]) == (pytest.approx(parameters, rel=1e-3), [])
