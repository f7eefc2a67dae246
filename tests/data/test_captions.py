from pathlib import Path

import pytest

from radi.config.bundled import SAMPLE
from radi.data.captions import caption_files, examples_from_captions
from radi.data.datasets import load_split
from radi.data.records import Example
from radi.text.copies import CopyFinder
from radi.text.inflections import coverage

CONCEPTS = ("dog", "catch", "ball", "park", "boy", "throw", "leaf", "leave", "tree", "run")
TRAIN = [Example(CONCEPTS, ("The boy throws a ball in the park.",))]


def made_from(tmp_path, *captions, blocked_references=()):
    (tmp_path / "a.txt").write_text("\n".join(captions))
    return examples_from_captions([tmp_path / "a.txt"], TRAIN, 10, CopyFinder(blocked_references))


def test_a_caption_becomes_a_target_once_with_its_lemmas(tmp_path, capsys):
    caption = "Two dogs caught the ball of another dog."
    [example] = made_from(tmp_path, caption, caption)
    assert (sorted(example.concepts), example.references) == (["ball", "catch", "dog"], (caption,))
    assert "gives 1 examples, not 10" in capsys.readouterr().err


@pytest.mark.parametrize(
    "caption",
    [
        "A dog catches a ball now .",
        "A dog catches a ball" + " very" * 11 + " well.",
        "There are some leaves on the tall tree.",
        "A boy throws a ball, dogs run and catch leaves by a park tree.",
        "the boy throws a ball in the park",
        "A small brown dog catches the ball today.",
    ],
    ids=[
        "short",
        "long",
        "two concept words",
        "too many unused",
        "in train",
        "near a blocked_references one",
    ],
)
def test_unfit_captions_are_left_out(tmp_path, caption):
    assert (
        made_from(tmp_path, caption, blocked_references=["A small brown dog catches the ball."])
        == []
    )


def test_at_most_two_concepts_stay_unused(tmp_path):
    [example] = made_from(tmp_path, "A boy throws a ball, dogs run and catch it by a tree.")
    assert len(example.concepts) == 5


def test_more_examples_extend_fewer_and_use_their_concepts():
    arguments = [SAMPLE / "corpus.txt"], load_split("sample", "train")
    examples = examples_from_captions(*arguments, 40, CopyFinder([]))
    assert len(examples) == 40
    assert examples[:10] == examples_from_captions(*arguments, 10, CopyFinder([]))
    assert all(coverage(one.concepts, one.references[0]) == 1 for one in examples)


def test_caption_files_go_by_name_with_or_without_the_ending():
    files = [Path("c/coco.txt.gz"), Path("c/snli.tsv"), Path("c/wordnet.txt")]
    assert caption_files(files, ["snli.tsv", "COCO"]) == files[:2]
    assert caption_files(files, ["cocoa"]) == []
