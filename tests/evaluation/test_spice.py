import json
import re
import shutil
import subprocess

import pytest
from scoring_support import score
from support import shared, unavailable

from radi.data.records import Example
from radi.metrics import spice


def spice_of(predictions, examples):
    report = score(predictions, examples, metrics=["spice"], protocol="nlg-eval", intervals=False)
    assert report["missing"] == {}
    return report["scores"]["spice"]


def test_without_corenlp_the_remedy_is_named(empty_cache, programs):
    programs(java="exit 1")
    report = score(["a dog"], [Example(references=("a dog",))], metrics=["spice"])
    assert "radi setup spice" in report["missing"]["spice"]


def test_nlg_eval_example(corenlp):
    """The official command gives these two sentences 0.25 and 0.4."""
    hypotheses, *references = (
        shared(f"metrics/nlg_eval_example/{name}.txt").read_text().splitlines()
        for name in ("hyp", "ref1", "ref2")
    )
    examples = [Example(references=group) for group in zip(*references, strict=True)]
    assert spice_of(hypotheses, examples) == pytest.approx(32.5)


@pytest.mark.slow
def test_equals_the_official_command(corenlp, dev, bart, tmp_path):
    pairs = list(zip(bart[:25], dev[:25], strict=True))
    rows = [
        {"image_id": at, "test": text, "refs": example.references}
        for at, (text, example) in enumerate(pairs)
    ]
    (tmp_path / "in.json").write_text(json.dumps(rows))
    command = ["java", "-Duser.language=en", "-cp", spice.class_path(), "edu.anu.spice.SpiceScorer"]
    printed = subprocess.check_output([*command, tmp_path / "in.json"], text=True)
    official = float(re.search(r"f-score:\s*(\S+)", printed)[1])
    assert spice_of(bart[:25], dev[:25]) / 100 == pytest.approx(official, abs=0.0005)


def test_any_character(corenlp):
    odd = ["", " ", "\0\x07", '"\\', "犬 😀 \ud800", "a\u2028dog ||| <b>", "( [ {", ". . ."]
    examples = [Example(references=("A dog sleeps.", text)) for text in odd]
    assert 0 <= spice_of(odd, examples) < 50
    assert spice_of(["A café.", "?"], [Example(references=("The café.",))] * 2) == 50


def test_references_are_parsed_once_and_a_damaged_cache_is_ignored(corenlp, monkeypatch):
    parsed, parse = [], spice.parse
    monkeypatch.setattr(spice, "parse", lambda texts: parsed.extend(texts) or parse(texts))
    examples = [Example(references=("A red fox jumps.", "A fox is red."))]
    first = spice_of(["A fox."], examples)
    parsed.clear()
    assert spice_of(["A red fox."], examples) > first > 0
    assert parsed == ["A red fox."]

    file = spice.parse_file(list(examples[0].references))
    file.write_text(file.read_text().replace('["fox"', '["owl"'))
    assert spice_of(["A fox."], examples) == first


@pytest.mark.slow
def test_the_shipped_class_is_built_from_its_source(corenlp, tmp_path):
    if not (shutil.which("javac") and shutil.which("javap")):
        unavailable("needs a JDK")
    shutil.copy(spice.DRIVER_FOLDER / "SpiceServer.java", tmp_path)
    options = ["-source", "8", "-target", "8", "-sourcepath", ".", "-cp", spice.class_path()]
    subprocess.run(["javac", *options, "SpiceServer.java"], cwd=tmp_path, check=True)

    def instructions(folder):
        listing = subprocess.check_output(["javap", "-p", "-c", folder / "SpiceServer.class"])
        return re.sub(rb"#\d+", b"", listing).split()

    assert instructions(spice.DRIVER_FOLDER) == instructions(tmp_path)
