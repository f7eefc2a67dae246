import shutil
from dataclasses import replace

import pytest
import torch
from safetensors.torch import load_file
from support import hub_model

from radi.config.model import GenieConfig, ModelConfig
from radi.config.recipes import load_config
from radi.data.records import Example
from radi.errors import RadiError
from radi.models.genie.model import GenieModel

SIZES = GenieConfig(width=16, heads=2, encoder_feed_forward=24, encoder_layers=2, decoder_layers=1)
EXAMPLES = [Example(("dog", "runs")), Example(("dog",))]


def from_bert(folder, sizes=SIZES):
    return GenieModel.create(ModelConfig("genie", str(folder), genie=sizes), []).eval()


def assert_encodes_like_bert(model, name):
    from transformers import BertModel

    batch = model.collator().sampling_batch(EXAMPLES, 1)
    ids, mask = batch["source_ids"], batch["source_mask"]
    layers = BertModel.from_pretrained(name)(ids, mask, output_hidden_states=True).hidden_states
    expected = layers[model.settings.encoder_layers]
    torch.testing.assert_close(model.encoder(ids, mask), expected, atol=1e-4, rtol=0)


def test_the_encoder_is_berts_first_layers(bert_folder, capsys):
    capsys.readouterr()
    model = from_bert(bert_folder)
    [notice] = capsys.readouterr().err.splitlines()
    assert "radi import-genie" in notice
    assert "train.init" in notice
    assert_encodes_like_bert(model, bert_folder)


def test_older_weight_files_load_and_damaged_ones_are_refused(bert_folder, tmp_path):
    folder = shutil.copytree(bert_folder, tmp_path / "old", ignore=lambda *_: ["model.safetensors"])
    with pytest.raises(RadiError, match=r"has no model\.safetensors"):
        from_bert(folder)
    weights = {
        key.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): value
        for key, value in load_file(bert_folder / "model.safetensors").items()
    }
    torch.save(weights, folder / "pytorch_model.bin")
    assert_encodes_like_bert(from_bert(folder), bert_folder)
    (folder / "model.safetensors").write_bytes(b"half a download")
    with pytest.raises(RadiError, match="cut short"):
        from_bert(folder)


def test_other_sizes_than_berts_are_refused_with_the_right_ones(bert_folder):
    with pytest.raises(RadiError, match=r"set model.genie.width=16 model.genie.encoder_layers=3,"):
        from_bert(bert_folder, replace(SIZES, width=32, encoder_layers=4))


def test_the_default_size_is_genies_less_the_pooler(tmp_path):
    from transformers import BertConfig

    BertConfig().save_pretrained(tmp_path)
    (tmp_path / "vocab.txt").write_text("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\n")
    with torch.device("meta"):
        model = from_bert(tmp_path, load_config("radi4gcr").model.genie)
    assert sum(p.numel() for p in model.parameters()) == 143_983_034 - (768 * 768 + 768)


@pytest.mark.slow
def test_the_papers_recipe_starts_from_bert_base():
    config = load_config("radi4gcr").model
    name = hub_model(config.pretrained)
    assert_encodes_like_bert(GenieModel.create(config, []).eval(), name)
