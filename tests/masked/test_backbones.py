import json
import shutil

import pytest
import safetensors.torch
import torch
import transformers
from support import hub_model, shared

from radi.errors import RadiError
from radi.masked import load_backbone, unmask


def upstream(name):
    folder = shared(f"masked/{name}-tiny")
    runs = json.loads((folder / "settings.json").read_text())["runs"]
    return folder, safetensors.torch.load_file(folder / "expected.safetensors"), runs


def changed(folder, tmp_path, **settings):
    copy = shutil.copytree(folder, tmp_path / "changed")
    config = json.loads((copy / "config.json").read_text())
    (copy / "config.json").write_text(json.dumps(config | settings))
    return copy


@pytest.mark.parametrize("name", ["llada", "dream"])
def test_logits_and_states_are_upstreams(name, request):
    original, expected, _ = upstream(name)
    canvas = expected["canvas"][None]
    every = torch.ones_like(canvas, dtype=torch.bool)
    # Dream predicts each token from the place before it.
    predicting = (torch.arange(canvas.shape[1]) - int(name == "dream")).clamp(min=0)
    for folder in (original, request.getfixturevalue(name)):
        backbone = load_backbone(folder, "cpu")
        reading = backbone.read(canvas, every, every)
        assert (reading.logits - expected["logits"][predicting]).abs().max() < 1e-4
        assert (reading.states - expected["hidden"][predicting]).abs().max() < 1e-4
        assert (backbone.states(canvas, every)[0] - expected["hidden"]).abs().max() < 1e-4


@pytest.mark.parametrize("name", ["llada", "dream"])
def test_every_history_is_upstreams(name):
    folder, expected, runs = upstream(name)
    backbone, prompt = load_backbone(folder, "cpu"), expected["prompt_ids"]
    assert len(runs) == 4
    for run, settings in runs.items():
        generated = settings.pop("generated")
        history = unmask(backbone, prompt, history=True, temperature=0.0, **settings)
        assert torch.equal(history[:, 0], expected[f"{run}.history"][:, len(prompt) :]), run
        assert unmask(backbone, prompt[None], **settings).tolist() == [generated]


@pytest.mark.parametrize("kind", ["bert", "distilbert", "roberta", "electra", "modernbert"])
def test_a_masked_language_model_gives_its_own_logits_under_padding(kind, bert, tmp_path):
    sizes = {"hidden_size": 32, "num_attention_heads": 2, "num_hidden_layers": 1, "pad_token_id": 0}
    config = transformers.AutoConfig.for_model(kind, vocab_size=400, **sizes)
    stock = transformers.AutoModelForMaskedLM.from_config(config).eval()
    stock.save_pretrained(tmp_path)
    transformers.AutoTokenizer.from_pretrained(bert).save_pretrained(tmp_path)
    backbone, rows = load_backbone(tmp_path, "cpu"), [[2, 9, 4, 3], [2, 7, 8, 4, 9, 4, 3]]
    token_ids, attention_mask, _ = backbone.pad(rows)
    alone = [stock(torch.tensor([row])).logits[0, torch.tensor(row) == 4] for row in rows]
    logits = backbone.read(token_ids, attention_mask, token_ids == 4).logits
    torch.testing.assert_close(logits, torch.cat(alone), atol=1e-4, rtol=0)
    if kind == "roberta":  # It has fewer positions than its config says.
        longest = [7] * (backbone.context_length - 2)
        assert unmask(backbone, longest, gen_length=2, steps=1).shape == (1, 2)


def test_weights_stored_in_bf16_stay_in_it(llada, tmp_path):
    folder = changed(llada, tmp_path, torch_dtype="bfloat16")
    halved = load_backbone(folder, "cpu")
    assert halved.network.dtype == torch.bfloat16
    assert unmask(halved, [1, 2, 3], gen_length=4, steps=2, temperature=0.1).shape == (1, 4)
    assert load_backbone(folder, "cpu", "fp32").network.dtype == torch.float32


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"alibi": True}, "alibi"),
        ({"block_type": None}, "block_type"),
        ({"n_layers": 3}, "lacks weights such as model.layers.2"),
        ({"n_layers": 1}, "has weights such as model.layers.1"),
        ({"d_model": 32}, "does not load"),
        ({"model_type": "gpt2"}, "cannot fill masks"),
    ],
)
def test_a_checkpoint_that_would_compute_something_else_is_refused(
    llada, tmp_path, settings, words
):
    with pytest.raises(RadiError, match=words):
        load_backbone(changed(llada, tmp_path, **settings), "cpu")


def test_incomplete_checkpoints_are_refused(llada, bert, tmp_path):
    torn = changed(llada, tmp_path)
    shard = next(torn.glob("model-00002*"))
    shard.write_bytes(shard.read_bytes()[:999])
    with pytest.raises(RadiError, match="does not load"):
        load_backbone(torn, "cpu")
    transformers.BertModel.from_pretrained(bert).save_pretrained(tmp_path / "headless")
    with pytest.raises(RadiError, match="head that predicts"):
        load_backbone(tmp_path / "headless", "cpu")


@pytest.mark.slow
def test_distilbert_fills_a_mask_from_the_hub():
    backbone = load_backbone(hub_model("distilbert/distilbert-base-uncased"), "cpu")
    token_ids, attention_mask, _ = backbone.pad(
        [backbone.vocabulary.tokenizer.encode("Salt and [MASK].")]
    )
    logits = backbone.read(
        token_ids, attention_mask, token_ids == backbone.vocabulary.mask_id
    ).logits
    assert backbone.vocabulary.text(logits.argmax(dim=1).tolist()) == "pepper"


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["llada", "dream"])
@pytest.mark.parametrize("free_bytes", [2**40, 1])
def test_gpus_follow_upstream_on_one_device_and_spread_over_all(name, free_bytes, monkeypatch):
    folder, expected, runs = upstream(name)
    monkeypatch.setattr("radi.models.masked.loader._SHARE_OF_A_GPU_FOR_WEIGHTS", free_bytes / 2**40)
    backbone = load_backbone(folder, precision="fp32")
    assert backbone.device.type == "cuda"
    for settings in runs.values():
        generated = settings.pop("generated")
        assert unmask(backbone, expected["prompt_ids"], **settings).tolist() == [generated]
    assert unmask(load_backbone(folder), [1, 2], temperature=0.1).shape == (1, 32)
