from dataclasses import replace

import pytest
from scoring_support import assess

from radi.cli.tables import print_report
from radi.data.records import Example, Passage
from radi.metrics.outputs import output_statistics
from radi.text.inflections import repeated_content_words

EXAMPLES = [
    Example(("dog",), ("a dog runs home",), passages=(Passage("1", "A dog runs far."),)),
    Example(("cat",), ("a cat naps here",), passages=(Passage("2", "the old cat sits on mats"),)),
    Example(("owl",), ("an owl hunts mice",)),
]
PREDICTIONS = ["a dog runs far", "the old cat sits on soft mats", "an owl hunts mice"]


def assessed(examples=EXAMPLES, candidates=None, **options):
    defaults = {"filtered": True, "removed_hits": 7, "split": "dev", "data": "toy"}
    return assess(
        PREDICTIONS,
        candidates or [[prediction] for prediction in PREDICTIONS],
        examples,
        metrics=["rouge_l", "coverage"],
        protocol="nlg-eval",
        selection="one sample",
        **defaults | options,
    )


def test_copying_and_its_baseline():
    report = assessed()
    assert report["leakage"] == pytest.approx(
        {"filtered": True, "removed_hits": 7, "copy_share": 1 / 3, "near_copy_share": 2 / 3}
    )
    assert report["scores"]["coverage"] == 100
    assert report["copy_baseline"]["scores"]["coverage"] == pytest.approx(200 / 3)
    assert not {"oracle", "diversity", "unfiltered"} & set(report)


def test_the_oracle_stays_apart_from_the_scores():
    candidates = [[one, e.references[0]] for one, e in zip(PREDICTIONS, EXAMPLES, strict=True)]
    report = assessed(candidates=candidates, oracle=True)
    assert report["scores"] == assessed()["scores"]
    assert report["oracle"]["scores"]["rouge_l"] == pytest.approx(100)
    assert report["oracle"]["selection"].startswith("oracle")


def test_diversity():
    same = assessed(candidates=[["a b c d", "A b c d."]] * 3)["diversity"]
    apart = assessed(candidates=[["a b c d", "e f g h"]] * 3)["diversity"]
    assert same == pytest.approx(
        {"distinct1": 50, "distinct2": 50, "distinct4": 50, "self_bleu4": 100}
    )
    assert apart == pytest.approx(
        {"distinct1": 100, "distinct2": 100, "distinct4": 100, "self_bleu4": 0}, abs=1e-6
    )


def test_without_references_there_are_no_scores(capsys):
    report = assessed([replace(one, references=()) for one in EXAMPLES], split="test", oracle=True)
    assert report["scores"] == {}
    assert report["leakage"]["filtered"] is False
    assert not {"oracle", "copy_baseline"} & set(report)
    print_report(report)
    printed = capsys.readouterr().out
    assert "no references" in printed
    assert "cannot be filtered" in printed


@pytest.mark.parametrize("filtered", [True, False])
def test_the_table_names_its_conditions(capsys, filtered):
    print_report(assessed(filtered=filtered))
    printed = capsys.readouterr().out
    assert "toy, split dev, 3 examples, protocol nlg-eval" in printed
    assert all(part in printed for part in ("one sample", "x100", "copy the top passage", "66.67"))
    assert ("UNFILTERED" in printed) is not filtered


def test_output_statistics():
    assert output_statistics(["Dogs chase a dog.", " . ", "A cat and a rat .", "Go."]) == {
        "mean_length": 2.5,
        "empty_share": 0.25,
        "repeat_share": 0.25,
    }


@pytest.mark.parametrize(
    ("sentence", "repeats"),
    [
        ("", 0),
        ("The man, the dog, and the cat.", 0),
        ("Children watch a child.", 1),
        ("She ran, runs and is running.", 2),
    ],
)
def test_repeats_are_counted_by_lemma(sentence, repeats):
    assert repeated_content_words(sentence) == repeats
