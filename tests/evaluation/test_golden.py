"""Scores equal those that the official scripts gave."""

import json

import pytest
from scoring_support import score
from support import need_java, shared

from radi.data.records import Example

PROTOCOLS = ("commongen", "coco", "nlg-eval")
OFFICIAL_NAMES = {
    **{f"bleu{order}": f"Bleu_{order}" for order in range(1, 5)},
    "rouge_l": "ROUGE_L",
    "meteor": "METEOR",
    "cider": "CIDEr",
}


@pytest.fixture(scope="module")
def golden():
    need_java()
    return json.loads(shared("metrics/golden.json").read_text())


def assert_official(predictions, examples, protocol, raw):
    report = score(
        predictions, examples, metrics=list(OFFICIAL_NAMES), protocol=protocol, intervals=False
    )
    expected = {
        metric: raw[name] * (10 if metric == "cider" else 100)
        for metric, name in OFFICIAL_NAMES.items()
    }
    assert report["missing"] == {}
    assert report["scores"] == pytest.approx(expected, abs=1e-6, rel=0)


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("subset", ["first100", pytest.param("all", marks=pytest.mark.slow)])
def test_bart_on_dev(golden, dev, bart, subset, protocol):
    rows = slice(*golden["subsets"][subset]["indices"])
    raw = golden["subsets"][subset]["scores"]["bart"][protocol]
    assert_official(bart[rows], dev[rows], protocol, raw)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_edge_cases(golden, protocol):
    for case in golden["edge_cases"]:
        examples = [Example(references=tuple(group)) for group in case["references"]]
        assert_official(case["hypotheses"], examples, protocol, case["scores"][protocol])


def test_nlg_eval_example(golden):
    hypotheses, *references = (
        shared(f"metrics/nlg_eval_example/{name}.txt").read_text().splitlines()
        for name in ("hyp", "ref1", "ref2")
    )
    examples = [Example(references=group) for group in zip(*references, strict=True)]
    assert_official(hypotheses, examples, "nlg-eval", golden["nlg_eval_example"]["computed"])


def test_interval_of_bart(dev, bart):
    report = score(bart, dev, metrics=["bleu4"])
    assert report["intervals"]["bleu4"] == pytest.approx([26.19, 28.76], abs=0.05)
