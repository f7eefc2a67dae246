from dataclasses import replace

import pytest
import torch
from support import hub_model

from radi.config.model import ModelConfig, PointerConfig
from radi.config.schema import SampleConfig
from radi.data.records import Example, Passage
from radi.errors import RadiError
from radi.models.continuous.generator import DiffusionGenerator
from radi.models.pointer.canvases import FREE
from radi.models.pointer.model import PointerModel

SIZE = PointerConfig(width=48, feed_forward=96, decoder_layers=2)
SENTENCES = {
    "dog frisbee catch": "A dog leaps to catch a frisbee.",
    "boy ball throw": "The boy throws a red ball to his sister.",
    "cat sofa sleep": "Two cats sleep on the sofa.",
    "chef onion chop knife": "The chef's knife chops onions, then carrots.",
    "woman shirt sew": "A woman is sewing a t-shirt.",
}
EXAMPLES = [
    Example(tuple(concepts.split()), (sentence,), passages=(Passage("0", f"The {concepts}."),) * at)
    for at, (concepts, sentence) in enumerate(SENTENCES.items())
]


def new_model(**settings):
    torch.manual_seed(0)
    return PointerModel.create(ModelConfig(pointer=SIZE, **settings), EXAMPLES)


def write(model, examples, seed=0, **settings):
    return DiffusionGenerator(model, SampleConfig(**settings), seed).generate(examples)


@pytest.fixture(scope="module")
def by_heart():
    model = new_model()
    optimiser = torch.optim.Adam(model.parameters(), lr=3e-3)
    collator = model.collator()
    for step in range(300):
        optimiser.zero_grad()
        model(*collator.training_batches(EXAMPLES, step, [slice(None)])).total.backward()
        optimiser.step()
    return model.eval()


@pytest.mark.parametrize(
    "settings",
    [
        {"temperature": 0},
        {"temperature": 0, "block_words": 2},
        {"temperature": 0, "candidates": 8},
        {"sampler": "ddim", "temperature": 0.5},
        {},
    ],
    ids=["deterministic", "smaller-blocks", "selected", "ddim", "ancestral"],
)
def test_a_small_set_is_learned_by_heart_and_sampled_back(by_heart, settings):
    written = [output.prediction for output in write(by_heart, EXAMPLES, **settings)]
    assert written == list(SENTENCES.values())


@pytest.mark.parametrize("seed", [0, 1, 2, 3])
def test_the_parts_of_a_batch_add_up_to_its_loss(seed):
    model = new_model()
    (whole,) = model.collator().training_batches(EXAMPLES, seed, [slice(0, 5)])
    parts = model.collator().training_batches(EXAMPLES, seed, [slice(0, 2), slice(2, 5)])
    torch.testing.assert_close(sum(model(part).total for part in parts), model(whole).total)


@pytest.mark.parametrize(("temperature", "candidates"), [(0, 1), (1, 1), (0, 6)])
def test_a_sample_depends_on_its_seed_but_not_on_its_batch(temperature, candidates):
    model = new_model(target_length=8).eval()
    settings = {"temperature": temperature, "candidates": candidates, "steps": 4}
    together = write(model, EXAMPLES, **settings)
    assert write(model, EXAMPLES[::-1], batch_size=1, **settings) == together[::-1]
    assert (write(model, EXAMPLES, seed=1, **settings) == together) == (
        temperature == 0 and candidates == 1
    )


@pytest.mark.parametrize("seed", [0, 1, 2, 3])
def test_no_word_is_predicted_from_a_later_block(seed):
    model = new_model()
    (batch,) = model.collator().training_batches(EXAMPLES, seed, [slice(None)])
    early = 2 * batch["block"]
    batch["fixed"].fill_(FREE)
    batch["denoised"][:, early:] = batch["read"][:, early:] = False
    before = model(batch).terms
    batch["targets"][:, early:] = 1
    torch.testing.assert_close(model(batch).terms, before)
    batch["targets"][:, early - 1] = 1
    assert model(batch).terms["denoising"] != before["denoising"]


def test_a_candidates_likelihood_is_the_one_that_training_computes(by_heart):
    collator, settings = by_heart.collator(), SampleConfig(steps=3, candidates=8, temperature=3)
    batch = collator.sampling_batch(EXAMPLES[1:2], 8)
    with torch.no_grad():
        (candidates,) = by_heart.sample(EXAMPLES[1:2], batch, settings, [0])
        assert len({tuple(candidate.words) for candidate in candidates}) == len(candidates) > 2
        for words, log_likelihood, *_ in candidates:
            example = replace(EXAMPLES[1], references=(" ".join(words),))
            (taught,) = collator.training_batches([example], 0, [slice(None)])
            assert -by_heart(taught).terms["reading"] == pytest.approx(log_likelihood, abs=1e-4)


@pytest.mark.parametrize("block_words", [1, 4])
def test_a_block_size_that_was_not_trained_is_refused(by_heart, block_words):
    with pytest.raises(RadiError, match="set it between 2 and 3"):
        write(by_heart, EXAMPLES, block_words=block_words)


def test_the_order_of_concepts_does_not_matter(by_heart):
    turned = [replace(example, concepts=example.concepts[::-1]) for example in EXAMPLES]
    batches = [by_heart.collator().training_batches(e, 0, [slice(5)]) for e in (EXAMPLES, turned)]
    torch.testing.assert_close(by_heart(*batches[0]).total, by_heart(*batches[1]).total)


def test_a_word_never_seen_in_training_is_written_whole():
    concepts = tuple(f"zorb{letter}ling" for letter in "abcdefghijkl")
    (output,) = write(new_model().eval(), [Example(concepts)], candidates=8)
    words = {word.strip(".,").lower() for text in output.candidates for word in text.split()}
    copied = {word.removesuffix("'s") for word in words if "zorb" in word}
    assert copied
    assert all(word.startswith(concepts) for word in copied)


def test_every_weight_gets_a_finite_gradient_under_bf16():
    model = new_model()
    (batch,) = model.collator().training_batches(EXAMPLES, 0, [slice(None)])
    exact = model(batch).total
    with torch.autocast("cpu", torch.bfloat16):
        loss = model(batch).total
    loss.backward()
    torch.testing.assert_close(loss, exact, rtol=0.05, atol=0)
    assert all(weight.grad.isfinite().all() for weight in model.parameters())


def test_pretrained_word_vectors_are_frozen_and_place_similar_words_together():
    model = new_model(pretrained=hub_model("sentence-transformers/all-MiniLM-L6-v2"))
    dog, puppy, spoon = model.vectors(model.lexicon.tensors(["dog", "puppy", "spoon"]))
    assert dog @ puppy > 2 * abs(dog @ spoon)
    assert not list(model.vectors.parameters())


def test_without_the_hub_it_learns_its_own_vectors_and_says_so(monkeypatch, capsys, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    model = new_model(pretrained="sentence-transformers/all-MiniLM-L6-v2")
    assert "learns its own word vectors" in capsys.readouterr().err
    assert model.vectors.table.requires_grad


def test_fine_tuning_starts_from_what_was_learned(by_heart):
    config = ModelConfig(target_length=40)
    tuned = by_heart.for_fine_tuning(config, [*EXAMPLES, Example(("sun",), ("Sun shines.",))])
    written = [output.prediction for output in write(tuned.eval(), EXAMPLES, temperature=0)]
    assert written == list(SENTENCES.values())
