import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from radi.config.model import GenieConfig, ModelConfig
from radi.data.records import Example, Passage
from radi.models.genie.model import GenieModel

WORDS = [f"w{number}" for number in range(200)]
PASSAGES = tuple(Passage(text, text) for text in ("a dog runs", "the ball", "a red ball rolls"))
EXAMPLE = Example(("dog", "ball"), ("The dog runs.",), passages=PASSAGES)


def collator(source_length, target_length, objective="pairs"):
    sizes = GenieConfig(objective=objective, width=8, heads=1, encoder_feed_forward=8)
    config = ModelConfig(
        "genie", source_length=source_length, target_length=target_length, genie=sizes
    )
    model = GenieModel.create(config, [EXAMPLE, Example(text=" ".join(WORDS))])
    return pickle.loads(pickle.dumps(model.collator()))


@pytest.fixture(scope="module")
def pairs():
    return collator(12, 8)


@pytest.fixture(scope="module")
def paragraphs():
    return collator(100, 30, "paragraph-denoise")


def spelled(collator, rows):
    return [" ".join(map(collator.tokenizer.id_to_token, row)) for row in rows.tolist()]


def test_sources_lose_their_last_passages_and_are_padded_to_the_longest(pairs):
    batch = pairs.sampling_batch([EXAMPLE, Example(text="a dog")], 3)
    assert spelled(pairs, batch["source_ids"]) == [
        "[CLS] dog ball [SEP] a dog runs [SEP] the ball [SEP]",
        "[CLS] a dog [SEP]" + " [PAD]" * 7,
    ]
    assert batch["source_mask"].sum(dim=1).tolist() == [11, 4]
    assert (batch["passages_read"].tolist(), batch["truncated"].tolist()) == ([2, 0], [True, False])


def test_targets_are_padded_or_cut_but_always_closed(pairs):
    long = Example(("dog",), (" ".join(WORDS),))
    [batch] = pairs.training_batches([EXAMPLE, long], 0, [slice(None)])
    assert spelled(pairs, batch["target_ids"]) == [
        "[CLS] the dog runs . [SEP] [PAD] [PAD]",
        "[CLS] w0 w1 w2 w3 w4 w5 [SEP]",
    ]


def test_words_are_whole_and_end_at_the_first_separator(pairs):
    pieces = ["[CLS]", "##a", "dog", "[PAD]", "##s", "[UNK]", ".", "[SEP]", "ball", "[SEP]"]
    assert pairs.words(list(map(pairs.tokenizer.token_to_id, pieces))) == ["a", "dogs", "."]


@settings(derandomize=True, deadline=None)
@given(st.integers(4, 200), st.integers(0, 2**62))
def test_one_mask_stands_for_three_tenths_of_a_paragraph(paragraphs, length, seed):
    text = " ".join(WORDS[:length])
    [batch] = paragraphs.training_batches([Example(text=text)], seed, [slice(None)])
    [source], [target] = (spelled(paragraphs, batch[key]) for key in ("source_ids", "target_ids"))
    span = target.replace(" [PAD]", "")
    restored = source.replace("[MASK]", span)
    assert source.count("[MASK]") == 1
    assert not source.endswith("[MASK]")
    assert f" {restored} " in f" {text} "
    assert len(restored.split()) == min(length, 100)
    assert len(span.split()) == min(length, 100) * 3 // 10


def test_spans_follow_seed_and_position_not_the_split(paragraphs):
    examples = [Example(text=" ".join(WORDS))] * 4

    def spans(seed, *parts):
        batches = paragraphs.training_batches(examples, seed, parts)
        return [span for batch in batches for span in spelled(paragraphs, batch["target_ids"])]

    assert spans(1, slice(0, 4)) == spans(1, slice(0, 1), slice(1, 4))
    assert len({*spans(1, slice(0, 4)), *spans(2, slice(0, 4))}) > 6


def test_a_short_target_shortens_the_paragraph_and_not_the_span():
    short = collator(100, 6, "paragraph-denoise")
    [batch] = short.training_batches([Example(text=" ".join(WORDS))], 0, [slice(None)])
    assert batch["source_ids"].shape == (1, 23 - 6 + 1)


def test_a_denoising_model_fills_the_marked_gap_or_continues(paragraphs):
    texts = ["a [MASK] runs", "a dog", " ".join(WORDS)]
    batch = paragraphs.sampling_batch([Example(text=text) for text in texts], 1)
    sources = [row.replace(" [PAD]", "") for row in spelled(paragraphs, batch["source_ids"])]
    assert sources == ["a [MASK] runs", "a dog [MASK]", " ".join([*WORDS[-99:], "[MASK]"])]
