import json

import pytest
from support import shared

REFERENCES = [
    {"concepts": ["dog", "run"], "references": ["a dog runs home", "the dog ran away"]},
    {"concepts": ["cat", "nap"], "references": ["a cat naps here", "two cats nap", "cats nap"]},
]
DOG, CAT = "a dog runs home", "a cat naps here"


@pytest.fixture
def run(radi_cli, tmp_path):
    """Run a command on files with the given contents."""
    references = tmp_path / "references.jsonl"
    references.write_text(json_lines(*REFERENCES))

    def call(command, *contents, options=("--json",)):
        files = [tmp_path / f"system{at}" for at in range(len(contents))]
        for file, content in zip(files, contents, strict=True):
            file.write_bytes(content.encode())
        common = ["--references", references, "--protocol", "nlg-eval", "--metrics", "rouge_l"]
        return radi_cli(command, *files, *common, *options)

    return call


def json_lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


@pytest.mark.parametrize(
    ("content", "rouge"),
    [
        (f"{DOG}\n{CAT}", 100),
        (f"\ufeff{DOG}\r\n{CAT}\r\n\r\n \r\n", 100),
        (f"\n{DOG}\n\n{CAT}\n", 100),
        (f"{DOG}\nx\n{CAT}\nx\nx\n\n", 100),
        (f"a dog\u2028runs\rhome\n{CAT}\n", 100),
        (f"\n{CAT}\n", 50),
        (f"{DOG}\n\n\n", 50),
        (json_lines({"prediction": DOG, "concepts": ["Run", "dog"]}, {"prediction": CAT}), 100),
    ],
)
def test_layouts(run, content, rouge):
    assert run("score", content).json()["scores"] == pytest.approx({"rouge_l": rouge})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a\nb\nc\n", "has 3 predictions; expected 2 (one per example) or 5 (one per reference)"),
        ("", "has 0 predictions"),
        (json_lines({"prediction": DOG}, {"prediction": None}), "line 2: expected an object"),
        (
            json_lines(*[{"prediction": DOG, "concepts": ["dog", "run"]}] * 2),
            "line 2: the concepts",
        ),
        (json_lines(*[{"prediction": DOG, "passages": [1]}] * 2), 'line 1: "passages"'),
    ],
)
def test_bad_predictions(run, content, message):
    assert message in run("score", content).refusal()


@pytest.mark.parametrize("options", [("--metrics", "blue"), ("--protocol", "blue")])
def test_unknown_names(run, options):
    assert "'blue'" in run("score", "a\nb", options=options).refusal()


def test_passages_give_the_copy_baseline(run):
    rows = [{"prediction": "x", "passages": [DOG, "x"]}, {"prediction": "x", "passages": []}]
    report = run("score", json_lines(*rows)).json()
    assert report["scores"] == {"rouge_l": 0}
    assert report["copy_baseline"]["scores"] == pytest.approx({"rouge_l": 50})


def test_the_fallback_mark_is_carried(run):
    marked = json_lines(*[{"prediction": DOG, "fallback_corpus": "sample"}] * 2)
    assert run("score", marked).json()["fallback_corpus"] == "sample"
    assert "fallback_corpus" not in run("score", "a\nb").json()
    assert "FALLBACK CORPUS" in run("score", marked, options=()).out
    assert "system1 (FALLBACK CORPUS)" in run("compare", "a\nb", marked, options=()).out


def test_the_unfiltered_mark_is_carried(run):
    marked = json_lines(*[{"prediction": DOG, "unfiltered": True}] * 2)
    assert run("score", marked).json()["unfiltered"] is True
    assert "unfiltered" not in run("score", "a\nb").json()
    report = run("compare", "a\nb", marked).json()
    first, second = report["systems"]
    assert report["unfiltered"] and second["unfiltered"] and "unfiltered" not in first
    assert "UNFILTERED" in run("score", marked, options=()).out
    assert "system1 (UNFILTERED)" in run("compare", "a\nb", marked, options=()).out


def test_a_system_does_not_differ_from_itself(run):
    report = run("compare", f"{DOG}\nx", f"{DOG}\nx").json()
    assert report["differences"] == {"rouge_l": 0}
    assert report["intervals"] == {}
    assert report["p_values"] == {"rouge_l": 1}


@pytest.mark.parametrize(
    "references", ["parallel", "official/commongen.dev.jsonl", "hf_rows/common-gen_validation.json"]
)
def test_published_outputs_with_every_layout_of_references(radi_cli, references):
    bart, references = shared("data/system_outputs/bart.dev"), shared("data/commongen") / references
    report = radi_cli("score", bart, "--references", references, "--metrics=bleu4", "--json").json()
    assert (report["data"], report["split"], report["count"]) == ("CommonGen", "dev", 993)
    assert report["scores"]["bleu4"] == pytest.approx(27.48, abs=0.005)
    assert "first" in report["selection"]


def test_the_test_split_cannot_be_scored(radi_cli):
    bart, data = shared("data/system_outputs/bart.dev"), shared("data/commongen/parallel")
    assert (
        "no references" in radi_cli("score", bart, "--references", data, "--split=test").refusal()
    )


def test_any_number_of_systems_are_compared_pair_by_pair(radi_cli, tmp_path):
    from radi.data.datasets import load_split
    from radi.metrics.bootstrap import holm

    dev, paths = load_split("sample", "dev"), [tmp_path / f"{words}.txt" for words in (3, 5, 99)]
    for path in paths:
        path.write_text("\n".join(" ".join(e.references[0].split()[: int(path.stem)]) for e in dev))
    options = ["--references", "sample", "--protocol", "nlg-eval", "--metrics", "bleu4,rouge_l"]
    report = radi_cli("compare", *paths, *options, "--json").json()
    assert [pair["systems"] for pair in report["pairs"]] == [[0, 1], [0, 2], [1, 2]]
    alone = radi_cli("compare", *paths[1:], *options, "--json").json()
    for key in ("differences", "intervals", "p_values"):
        assert report["pairs"][2][key] == alone[key]
    plain, corrected = (
        [p for pair in report["pairs"] for p in pair[key].values()]
        for key in ("p_values", "p_holm")
    )
    assert corrected == holm(plain) != plain
    assert "C - B" in radi_cli("compare", *paths, *options).out
