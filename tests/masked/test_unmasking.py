import math

import pytest
import torch
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st

from radi.config.model import STRATEGIES, MaskedConfig
from radi.errors import RadiError
from radi.masked import load_backbone, unmask
from radi.models.masked.backbone import Reading
from radi.models.masked.sampler import reveal_counts
from radi.models.masked.strategies import Proposals

PROMPTS = [[7, 8, 9, 10, 11, 12, 13], [20, 21], [30, 31, 32, 33]]
QUERIES = [[12, 13], [20, 21, 22, 23], [33]]


@pytest.fixture(scope="module")
def backbone(folder):
    return load_backbone(folder, "cpu")


@torch.no_grad()
def plain_spread(backbone, prompt, query, counts):
    """The paper's algorithm in lists, on the stock model's whole output."""

    def run(tokens):
        output = backbone.network(torch.tensor([tokens]), output_hidden_states=True)
        return output.logits[0], output.hidden_states[-1][0].tolist()

    def cosine(a, b):
        return sum(x * y for x, y in zip(a, b, strict=True)) / math.hypot(*a) / math.hypot(*b)

    shift = backbone.kind == "dream"
    centre = [sum(column) / len(query) for column in zip(*run(query)[1], strict=True)]
    canvas = prompt + [backbone.vocabulary.mask_id] * sum(counts)
    masks, history = list(range(len(prompt), len(canvas))), []
    for count in counts:
        logits, states = run(canvas)
        score = {at: 1 / (1 + math.exp(-cosine(states[at - shift], centre))) for at in masks}
        for at in sorted(masks, key=score.get, reverse=True)[:count]:
            canvas[at] = logits[at - shift].argmax().item()
            masks.remove(at)
        history.append(canvas[len(prompt) :])
    return history


def test_spread_chooses_as_a_plain_calculation_does(backbone):
    counts = [2, 2, 2, 3, 3, 4] if backbone.kind == "dream" else [3, 3, 3, 3, 2, 2]
    common = {"gen_length": 16, "steps": 6, "history": True, "query_ids": QUERIES}
    history = unmask(backbone, PROMPTS, strategy="spread", **common)
    for at, (prompt, query) in enumerate(zip(PROMPTS, QUERIES, strict=True)):
        expected = plain_spread(backbone, prompt, query, counts)
        assert history[:, at].tolist() == expected
    assert not torch.equal(history, unmask(backbone, PROMPTS, strategy="low-confidence", **common))


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("temperature", [0.0, 0.8])
def test_a_padded_batch_gives_what_single_prompts_give(backbone, strategy, temperature):
    common = {"gen_length": 8, "steps": 4, "block_length": 4, "history": True}
    common |= {"strategy": strategy, "temperature": temperature}
    alone = [
        unmask(backbone, prompt, query_ids=query, **common)
        for prompt, query in zip(PROMPTS, QUERIES, strict=True)
    ]
    together = unmask(backbone, PROMPTS, query_ids=QUERIES, **common)
    assert torch.equal(together, torch.cat(alone, dim=1))
    padded = torch.tensor([[0] * (7 - len(prompt)) + prompt for prompt in PROMPTS])
    given = unmask(backbone, padded, attention_mask=padded > 0, query_ids=QUERIES, **common)
    assert torch.equal(given, together)
    # The second block waits for the first.
    assert (together[1, :, 4:] == backbone.vocabulary.mask_id).all()


def test_the_seed_decides_random_choices(backbone):
    def history(seed):
        return unmask(backbone, PROMPTS, strategy="random", seed=seed, steps=4, history=True)

    assert torch.equal(history(1), history(1))
    assert not torch.equal(history(1), history(2))


def test_only_masks_reach_the_output_layer(backbone):
    seen = []
    head = backbone.network.get_output_embeddings()
    with head.register_forward_hook(lambda _, __, logits: seen.append(logits.shape[:-1].numel())):
        unmask(backbone, PROMPTS, gen_length=8, steps=2, block_length=4)
    assert seen == [3 * 4, 3 * 4]


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_no_answer_ends_before_the_least_length(backbone, strategy):
    ends = torch.tensor(backbone.vocabulary.end_ids)
    head = backbone.network.get_output_embeddings()
    with head.register_forward_hook(lambda _, __, logits: logits.index_fill(-1, ends, 1e3)):
        canvases = unmask(
            backbone, PROMPTS, strategy=strategy, gen_length=8, steps=4, min_length=5, temperature=1
        )
    assert torch.isin(canvases, ends).tolist() == [[False] * 5 + [True] * 3] * 3


def test_a_threshold_reveals_more_and_saves_calls(backbone):
    common = {"strategy": "low-confidence", "gen_length": 8, "history": True}
    exact = unmask(backbone, PROMPTS, steps=4, **common)
    assert torch.equal(unmask(backbone, PROMPTS, steps=4, threshold=1.0, **common), exact)
    calls = []
    with backbone.network.register_forward_hook(lambda *_: calls.append(1)):
        eager = unmask(backbone, PROMPTS, steps=4, threshold=0.0, **common)
    assert len(calls) == 1
    assert torch.equal(eager[:1], unmask(backbone, PROMPTS, steps=1, **common))


@pytest.mark.parametrize("name", ["llada", "dream"])
def test_the_prefix_cache_is_exact_until_the_canvas_changes(name, request):
    backbone = load_backbone(request.getfixturevalue(name), "cpu")
    mask = backbone.vocabulary.mask_id
    token_ids, attention_mask, _ = backbone.pad([prompt + [mask] * 4 for prompt in PROMPTS])
    cache = transformers.DynamicCache()
    whole = backbone.read(token_ids, attention_mask, token_ids == mask, cache=cache).logits
    cache.crop(-4 - backbone.shift)
    cached = backbone.read(token_ids, attention_mask, token_ids == mask, cache=cache).logits
    torch.testing.assert_close(cached, whole, atol=1e-4, rtol=0)

    common = {"strategy": "entropy", "gen_length": 8, "block_length": 4, "steps": 4}
    widths, embeddings = [], backbone.network.get_input_embeddings()
    with embeddings.register_forward_hook(lambda _, __, out: widths.append(out.shape[1])):
        fast = unmask(backbone, PROMPTS, prefix_cache=True, history=True, **common)
    assert widths == [15, 8 + backbone.shift, 15, 4 + backbone.shift]
    assert torch.equal(fast[0], unmask(backbone, PROMPTS, history=True, **common)[0])
    assert torch.equal(fast[-1, 1:2], unmask(backbone, PROMPTS[1], prefix_cache=True, **common))


@pytest.mark.parametrize(
    ("options", "shares"),
    [
        ({"temperature": 1.0}, [0.1, 0.6, 0.3]),
        ({"temperature": 0.5}, [1 / 46, 36 / 46, 9 / 46]),
        ({"temperature": 1.0, "top_k": 2}, [0, 2 / 3, 1 / 3]),
        ({"temperature": 1.0, "top_p": 0.7}, [0, 2 / 3, 1 / 3]),
        ({"temperature": 0.5, "top_p": 0.7}, [0, 1, 0]),
    ],
)
def test_tokens_follow_the_tempered_and_cut_distribution(options, shares):
    untempered = torch.tensor([0.1, 0.6, 0.3])
    logits = untempered.log().expand(1000, 3)
    uniform = (torch.arange(1000, dtype=torch.float64) / 1000)[:, None].expand(1000, 2)
    proposals = Proposals(
        Reading(logits, logits), torch.zeros(1000), uniform, MaskedConfig(**options)
    )
    drawn = proposals.tokens.bincount(minlength=3) / 1000
    assert drawn.tolist() == pytest.approx(shares, abs=0.002)
    torch.testing.assert_close(proposals.confidence.float(), untempered[proposals.tokens])


def test_the_schedules_at_the_papers_size():
    assert reveal_counts("llada", 512, 128) == [4] * 128
    assert reveal_counts("dream", 512, 128) == [3, *[4] * 126, 5]


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.sampled_from(["llada", "dream"]), st.integers(1, 600), st.integers(1, 200))
def test_a_schedule_reveals_every_mask(kind, masks, steps):
    counts = reveal_counts(kind, masks, steps)
    assert (len(counts), sum(counts)) == (steps, masks)
    assert min(counts) >= 0


@pytest.mark.parametrize(
    ("prompt", "options", "words"),
    [
        ([7], {"gen_length": 10, "block_length": 4}, "no multiple of masked.block_length"),
        ([7], {"gen_length": 8, "block_length": 4, "steps": 3}, "no multiple of the 2 blocks"),
        ([7], {"strategy": "best"}, "one of random"),
        ([7], {"temperature": -1}, "at least 0"),
        ([7], {"prefix_cache": True}, "needs LLaDA or Dream"),
        ([7], {"gen_length": 8, "min_length": 9}, "exceeds masked.gen_length=8"),
        ([7], {"gen_length": 512}, "no room for a prompt"),
        ([7], {"query_ids": QUERIES}, "3 queries for 1 prompts"),
        ([7] * 100, {}, "96 fit"),
        ([7, 10**6], {}, "outside the vocabulary"),
        ([], {}, "is empty"),
    ],
)
def test_bad_arguments_are_refused(bert, prompt, options, words):
    with pytest.raises(RadiError, match=words):
        unmask(load_backbone(bert, "cpu"), prompt, **options)
