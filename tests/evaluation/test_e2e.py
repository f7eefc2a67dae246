"""The protocol `e2e`, and the challenge's files."""

import csv
import random

import pytest
from own_data_support import rows, write_table
from scoring_support import score
from support import need_java, shared

import radi
from radi.data.records import Example

# From the challenge's scripts; ../shared/data/SOURCES.md has the versions.
OFFICIAL = {
    "tgen": {"bleu4": 0.6592719, "nist": 8.5922671, "rouge_l": 0.6850226, "cider": 2.2338464},
    "slug": {"bleu4": 0.6618831, "nist": 8.5823512, "rouge_l": 0.6771736, "cider": 2.2615467},
}
# From the challenge's report, which has four places.
PUBLISHED_METEOR = {"tgen": 0.4483, "slug": 0.4454}


def unscaled(file, metrics):
    need_java()
    references = shared("data/e2e/testset_w_refs.csv.gz")
    report = radi.score(file, references, metrics=metrics, protocol="e2e")
    assert (report["count"], report["split"]) == (630, "test")
    return {name: value / report["scale"][name] for name, value in report["scores"].items()}


@pytest.mark.parametrize("system", ["tgen", pytest.param("slug", marks=pytest.mark.slow)])
def test_the_challenges_entries_get_the_official_scores_in_any_order(system, tmp_path):
    with shared(f"data/e2e/system_outputs/{system}.tsv").open(encoding="utf-8") as file:
        header, *lines = csv.reader(file, delimiter="\t")
    random.Random(0).shuffle(lines)
    shuffled = write_table(tmp_path / "out.tsv", lines, header, delimiter="\t")
    scores = unscaled(shuffled, list(OFFICIAL[system]))
    assert scores == pytest.approx(OFFICIAL[system], abs=1e-6, rel=0)


@pytest.mark.slow
@pytest.mark.parametrize("system", OFFICIAL)
def test_meteor_is_as_published(system):
    scores = unscaled(shared(f"data/e2e/system_outputs/{system}.tsv"), ["meteor"])
    assert scores["meteor"] == pytest.approx(PUBLISHED_METEOR[system], abs=1e-4)


def test_odd_texts_get_the_official_bleu_and_nist():
    cases = {
        "It costs £20-25, or 3.5 &amp; more.": [
            "It costs £20 - 25, or 3.5 & more.",
            "it costs more.",
        ],
        "": ["Nothing."],
        "A pub.": ["A pub by the river.", "A pub."],
        "The Mill's [good] food... is well-known, e.g. in 1,000 towns": [
            "The Mill's good food is well-known, e.g. in 1,000 towns!"
        ],
    }
    report = radi.score([*cases], [*cases.values()], metrics=["bleu4", "nist"], protocol="e2e")
    assert report["scores"] == pytest.approx({"bleu4": 73.06965704, "nist": 4.27727722})


@pytest.mark.parametrize(
    ("text", "errors", "named"),
    [
        ("Raja Indian is a cheap pub near The Mill. It is not kid friendly.", 0, 100),
        ("raja indian, a non family-friendly pub by the Mill, costs less than £20.", 0, 0),
        ("Raja Indian is a cheap pub near The Mill.", 1, 100),
        ("Raja Indian is an expensive, family friendly pub near The Mill.", 2, 100),
        ("Raja Indian is a cheap French pub for adults near The Mill, rated 5 out of 5.", 2, 100),
        ("", 5, 0),
    ],
)
def test_slots_that_are_missing_wrong_or_added_are_errors(text, errors, named):
    source = (
        "name[Raja Indian], eatType[pub], priceRange[cheap], familyFriendly[no], near[The Mill]"
    )
    metrics = ["slot_errors", "exact_names"]
    report = score([text], [Example(text=source)], metrics=metrics, protocol="e2e")
    assert report["scores"] == pytest.approx({"slot_errors": 20 * errors, "exact_names": named})


def test_other_data_has_no_slot_errors():
    report = score(["x"], [Example(text="Why?")], metrics=["slot_errors"], protocol="e2e")
    assert "is not an input of E2E" in report["missing"]["slot_errors"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda outputs: outputs[1:], "has no output for 1 input(s)"),
        (lambda outputs: [*outputs, ("name[X]", "x")], "line 5: the references have no input"),
        (lambda outputs: [*outputs, (outputs[0][0], "x")], "line 5: its input has another output"),
    ],
)
def test_outputs_for_other_inputs_are_refused(change, message, tmp_path, radi_cli):
    references = write_table(tmp_path / "refs.csv", rows(["Zizzi"]))
    outputs = change([*dict(rows(["Zizzi"])).items()])
    file = write_table(tmp_path / "out.tsv", outputs, ("MR", "output"), delimiter="\t")
    assert (
        message in radi_cli("score", file, "--references", references, "--protocol=e2e").refusal()
    )


def test_the_task_sentences_never_scores_outputs_against_other_sources(tmp_path, radi_cli):
    table = [*dict(rows(["Zizzi"])).items()]
    file = write_table(tmp_path / "out.tsv", table[::-1], ("MR", "output"), delimiter="\t")
    references = write_table(tmp_path / "refs.csv", table)
    arguments = ["score", file, "--references", references, "--metrics=rouge_l", "--json"]
    assert "add data.task=text" in radi_cli(*arguments).refusal()
    assert radi_cli(*arguments, "data.task=text").json()["scores"] == {"rouge_l": 100}
