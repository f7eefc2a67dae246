from dataclasses import replace

import pytest
import torch
from support import hub_model

from radi.config.model import ModelConfig, PointerConfig
from radi.data.records import Example
from radi.errors import RadiError
from radi.models.pointer.layers import block_layout
from radi.models.pointer.model import PointerModel

SIZES = PointerConfig(
    width=16, heads=2, feed_forward=24, encoder_layers=2, decoder_layers=2, pretrained_layers=True
)
EXAMPLES = [Example((), ("A dog runs.",), "a brown dog runs across the park with a ball")]


def from_bert(name, sizes=SIZES):
    return PointerModel.create(ModelConfig(pretrained=str(name), pointer=sizes), EXAMPLES).eval()


def test_both_stacks_compute_what_berts_layers_do(bert_folder):
    from transformers import BertModel

    model, states = from_bert(bert_folder), torch.randn(1, 5, 16)
    expected = BertModel.from_pretrained(bert_folder).encoder.layer[1](states)
    everywhere, layout = torch.ones(1, 5, dtype=torch.bool), block_layout(0, 5, 5, 0, states.device)
    source = model.encoder.for_decoder[1](states)
    encoded = model.encoder.layers[1](states, everywhere, everywhere)
    decoded, _ = model.denoiser.layers[1](states, layout, None, source, everywhere)
    for ours in (encoded, decoded):
        torch.testing.assert_close(ours, expected, atol=1e-3, rtol=0)


def test_a_real_encoder_starts_close_to_its_bert():
    from transformers import BertModel

    name = hub_model("sentence-transformers/all-MiniLM-L6-v2")
    model = from_bert(name, replace(SIZES, width=384, heads=12, feed_forward=1536))
    batch = model.collator().sampling_batch(EXAMPLES, 1)
    ids = torch.tensor([model.tokenizer.encode(EXAMPLES[0].text).ids])
    layers = BertModel.from_pretrained(name)(
        ids, position_ids=batch["position"], output_hidden_states=True
    ).hidden_states
    ours = model.encoder(batch, model.vectors(batch)).states
    assert torch.cosine_similarity(ours, layers[2], dim=-1).min() > 0.9


def test_all_that_starts_at_zero_learns(bert_folder):
    model = from_bert(bert_folder)
    optimiser = torch.optim.SGD(model.parameters(), lr=0.01)
    for step in range(4):
        model(
            *model.collator().training_batches(EXAMPLES * 8, step, [slice(None)])
        ).total.backward()
        optimiser.step()
    unused = [name for name, weight in model.named_parameters() if not weight.any()]
    assert [name for name in unused if "unsaid" not in name and "key" not in name] == []


def test_other_sizes_than_berts_are_refused_with_the_right_ones(bert_folder):
    with pytest.raises(RadiError, match=r"set model\.pointer\.width=16$"):
        from_bert(bert_folder, replace(SIZES, width=32))
