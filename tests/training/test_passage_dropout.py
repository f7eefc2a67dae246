from radi.config.recipes import load_config
from radi.data.order import PairOrder
from radi.data.records import Example, Passage

SENTENCES = [f"The {who} sat on a mat." for who in ("cat", "dog", "owl", "elk")]
# Each example's hits are the others' references.
EXAMPLES = [
    Example((str(at),), (own,), passages=tuple(Passage("", s) for s in SENTENCES if s != own))
    for at, own in enumerate(SENTENCES)
]


def steps(share):
    settings = [f"train.passage_dropout={share}", "train.batch_size=4", "retrieval.top_k=3"]
    order = PairOrder(EXAMPLES, load_config("tiny", settings))
    return [order.examples_at(step) for step in range(400)]


def test_its_share_of_steps_has_few_passages_or_none_and_the_rest_are_as_without_it():
    changed = [ours for ours, plain in zip(steps(0.5), steps(0), strict=True) if ours != plain]
    assert 170 < len(changed) < 230
    assert {len(example.passages) for step in changed for example in step} == {0, 1}


def test_another_examples_passage_never_gives_the_reference_away():
    examples = [example for step in steps(1) for example in step]
    assert not any(p.text in example.references for example in examples for p in example.passages)
