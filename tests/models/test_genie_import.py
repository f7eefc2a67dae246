import json
import os
import shutil
from dataclasses import replace

import pytest
import torch
from safetensors.torch import load_file
from support import shared

from radi.config.model import GenieConfig, ModelConfig
from radi.config.schema import SampleConfig
from radi.data.records import Example
from radi.diffusion.rounding import row_scores
from radi.diffusion.samplers import posterior_mean, reverse_variance
from radi.errors import RadiError
from radi.store import open_model

FINE_TUNING = ModelConfig(family="genie", source_length=40, target_length=12, dropout=0.2)


@pytest.fixture
def tiny():
    return shared("genie/tiny")


@pytest.fixture
def checkpoint(tiny):
    return tiny / "model_checkpoint-120000"


@pytest.fixture
def golden(tiny):
    return load_file(tiny / "expected.safetensors")


@pytest.fixture
def run_import(radi_cli, tiny, tmp_path):
    def run(path, *flags, encoder=tiny / "encoder"):
        return radi_cli(
            "import-genie", path, "--encoder", encoder, "--out", tmp_path / "out", *flags
        )

    return run


@pytest.fixture
def model(run_import, checkpoint, tmp_path):
    assert run_import(checkpoint, "--source-length", 14, "--target-length", 12).status == 0
    return open_model(tmp_path / "out").load().requires_grad_(False)


def assert_near(actual, expected):
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=0)


def denoise(model, golden, extra_padding=0):
    ids, mask = (
        torch.nn.functional.pad(golden[key], (0, extra_padding)) for key in ("src_ids", "src_mask")
    )
    return model.denoise(golden["x_t"], golden["t"], ids, mask)


def edited(checkpoint, folder, edit):
    content = torch.load(checkpoint, weights_only=True)
    edit(content["model_dict"])
    torch.save({"model_dict": content["model_dict"]}, folder / "edited")
    return folder / "edited"


def test_the_prediction_is_genies(model, golden):
    x0 = denoise(model, golden)
    assert_near(x0, golden["x0_pred"])
    assert_near(row_scores(x0, model.words.weight, model.rounding_bias), golden["logits"])


def test_the_loss_terms_are_genies(model, golden):
    batch = {
        "source_ids": golden["src_ids"],
        "source_mask": golden["src_mask"],
        "target_ids": golden["tgt_ids"],
        "embedding_noise": golden["embedding_noise"],
        "diffusion_noise": golden["diffusion_noise"],
        "uniform": (golden["t"].double() + 0.5) / 2000,
        "global_size": 6,
    }
    terms, loss = model.loss_terms(batch, golden["t"]), model(batch)
    assert_near(terms["mse"], golden["loss_mse"])
    assert_near(terms["rounding"], golden["loss_rounding"])
    torch.testing.assert_close(terms["prior"], golden["loss_prior"], atol=0, rtol=1e-4)
    assert_near(loss.total, golden["loss"].mean())
    assert_near(loss.feedback, torch.stack([golden["t"], golden["loss"]], dim=1))


def test_the_reverse_step_is_genies(model, golden):
    levels = model.schedule.levels(2000)[::-1]
    for row, t in enumerate(golden["t"].tolist()):
        one = {key: value[row : row + 1] for key, value in golden.items()}
        batch = {"source_ids": one["src_ids"], "source_mask": one["src_mask"]}
        reverse = model.reverse(model, batch | {"collator": model.collator()}, SampleConfig())
        x0 = reverse.estimate(one["x_t"], levels[t])
        assert_near(x0, one["x0_clamped"])
        if t == 0:
            assert_near(x0, one["step_mean"])
            continue
        step = levels[t], levels[t - 1]
        assert_near(posterior_mean(one["x_t"], x0, *step), one["step_mean"])
        variance = torch.full_like(x0, reverse_variance(*step))
        assert_near(variance.log(), one["step_log_variance"])


def test_words_are_read_as_genie_reads_them(model, golden):
    batch = model.collator().sampling_batch([Example(("dog",))], 1)
    reverse = model.reverse(model, batch, SampleConfig())
    reverse.x0 = golden["x0_pred"]
    assert reverse.guess().equal(golden["logits"].argmax(-1))
    ids = [model.tokenizer.token_to_id(piece) for piece in ("dog", "[SEP]", "[PAD]", "cat", "##s")]
    assert model.collator().words(ids) == ["dog", "cats"]


def test_sources_are_padded_to_the_training_length(model):
    batch = model.collator().sampling_batch([Example(("dog", "ball"))], 1)
    assert batch["source_mask"].tolist() == [[True] * 4 + [False] * 10]


def test_fine_tuning_hides_padding_and_keeps_the_weights(model, golden):
    tuned = model.for_fine_tuning(FINE_TUNING, []).eval()
    assert (denoise(model, golden, 8) - golden["x0_pred"]).abs().max() > 0.04
    assert_near(denoise(tuned, golden, 8), denoise(tuned, golden))
    torch.testing.assert_close(tuned.state_dict(), model.state_dict(), atol=0, rtol=0)
    assert all(parameter.requires_grad for parameter in tuned.parameters())
    wanted = {"source_length": 40, "dropout": 0.2, "timestep_sampler": "loss-aware", "width": 32}
    assert tuned.describe().items() >= wanted.items()


def test_fine_tuning_refuses_what_the_weights_cannot_do(model):
    with pytest.raises(RadiError, match=r"set model\.genie\.prediction=x0"):
        model.for_fine_tuning(replace(FINE_TUNING, genie=GenieConfig(prediction="noise")), [])
    with pytest.raises(RadiError, match=r"model\.source_length=320 .* 160 or less"):
        model.for_fine_tuning(replace(FINE_TUNING, source_length=320), [])


def test_the_stored_settings_describe_the_model(run_import, checkpoint, tmp_path):
    result = run_import(checkpoint, "--json").json()
    config = open_model(tmp_path / "out").config
    assert (result["source_length"], result["target_length"]) == (160, 154)
    assert (config.model.source_length, config.model.genie.width) == (160, 32)
    assert config.retrieval.kind == "none"


def test_an_ema_file_gives_its_averaged_table(run_import, checkpoint, tmp_path, model):
    def as_ema_file(weights):
        weights["word_embedding.weight"] = weights["word_embedding.weight"] / 2
        del weights["passage_encoder.embeddings.position_ids"]

    raw_table = model.words.weight.clone()
    shutil.rmtree(tmp_path / "out")
    assert run_import(edited(checkpoint, tmp_path, as_ema_file)).status == 0
    assert torch.equal(open_model(tmp_path / "out").load().words.weight, raw_table / 2)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda w: w.clear(), "missing or misshapen"),
        (lambda w: w.pop("transformer_blocks.3.norm2.bias"), "layers.3.cross_norm.bias"),
        (lambda w: w.update({"LayerNorm.bias": torch.zeros(3)}), "missing or misshapen"),
        (lambda w: w.update({"fc.weight": torch.zeros(3)}), "'fc.weight'"),
        (lambda w: w["LayerNorm.bias"].fill_(torch.nan), "not finite"),
    ],
)
def test_foreign_weights_are_refused(run_import, checkpoint, tmp_path, edit, message):
    assert message in run_import(edited(checkpoint, tmp_path, edit)).refusal()
    assert not (tmp_path / "out").exists()


def test_files_that_are_no_checkpoint_are_refused(run_import, checkpoint, tmp_path):
    path = tmp_path / "file"
    assert "no such file" in run_import(path).refusal()
    assert "is a folder" in run_import(tmp_path).refusal()
    for content in (b"", b"<html>Sign in</html>", checkpoint.read_bytes()[:1_000_000]):
        path.write_bytes(content)
        assert "cut short" in run_import(path).refusal()
    torch.save([torch.zeros(2)], path)
    assert "has no model_dict" in run_import(path).refusal()


def test_a_file_cannot_run_code(run_import, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"model_dict": MakesAFolder()}, tmp_path / "file")
    assert "would run code" in run_import(tmp_path / "file").refusal()
    assert not (tmp_path / "ran").exists()


def test_another_encoder_or_too_long_a_source_is_refused(run_import, checkpoint, tiny, tmp_path):
    other = tmp_path / "other"
    other.mkdir()
    config = json.loads((tiny / "encoder/config.json").read_text())
    shutil.copyfile(tiny / "encoder/vocab.txt", other / "vocab.txt")
    (other / "config.json").write_text(json.dumps({**config, "hidden_size": 64}))
    assert "has width 64" in run_import(checkpoint, encoder=other).refusal()
    (other / "config.json").write_text(json.dumps(config))
    (other / "vocab.txt").write_text("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\n")
    assert "has vocabulary 5" in run_import(checkpoint, encoder=other).refusal()
    assert "give 160 or less" in run_import(checkpoint, "--source-length", 161).refusal()
