"""A user's text is neither changed nor cut in silence."""

import json
import unicodedata
from itertools import product

import pytest
from own_data_support import write_table
from runs_support import SMALL_POINTER, training
from support import ROOT, hub_model

import radi
from radi.data.records import Example, Output, Passage
from radi.errors import RadiError
from radi.experiments.gpu_check.backbones import save_t5
from radi.text.words import normalise, split_words

SENTENCES = [f"A dog number {n} runs in the park with a ball." for n in range(30)]
PLAIN = ["data.holdout=0", "retrieval.kind=none"]


class Ascii(radi.Generator):
    """Writes its input again, with a tokenizer that drops all but ASCII."""

    def written(self, text):
        return text.encode("ascii", "ignore").decode()

    def generate_batch(self, examples, traced):
        texts = (" ".join([one.query, *(p.text for p in one.passages)]) for one in examples)
        return [Output(self.written(f"{text[0].upper()}{text[1:]}s.")) for text in texts]


@pytest.mark.parametrize(
    ("example", "expected"),
    [
        (Example(("piñata", "jalapeño")), "Piñata jalapeños."),
        (Example(text="name[Zoë], price[25] pub"), "Name[Zoë], price[25] pubs."),
        (
            Example(("taco",), passages=(Passage("", "A jalapeño 卷 pie"),)),
            "Taco A jalapeño  pies.",
        ),
    ],
)
def test_what_the_tokenizer_lacks_is_copied(example, expected):
    assert Ascii().generate([example])[0].prediction == expected


@pytest.mark.parametrize(
    ("concepts", "character"),
    [(("磨坊",), "磨"), (("жук",), "ж"), (("año", "ano"), "ñ"), (("€250",), "€")],
)
def test_what_cannot_be_copied_is_refused(concepts, character):
    with pytest.raises(RadiError, match=f"lacks the '{character}' .*bart-base"):
        Ascii().generate([Example(concepts)])


def test_the_shipped_wave_writes_pinata():
    hub_model("google/flan-t5-small")
    model = radi.load(
        ROOT / "checkpoints/commongen-genie", {"retrieval.kind": "none", "sample.candidates": 2}
    )
    assert "piñata" in model.generate([["child", "hit", "piñata"]])[0]


@pytest.fixture
def check(radi_cli, tmp_path):
    def checked(pairs, *keys, recipe="tiny", option="--check"):
        data = f"data.path={write_table(tmp_path / 'train.csv', pairs)}"
        return radi_cli("train", recipe, data, f"run.dir={tmp_path / 'run'}", *PLAIN, *keys, option)

    return checked


def test_training_refuses_a_character_that_it_could_not_learn(check, tmp_path):
    save_t5(tmp_path / "t5", flan=True)
    keys = ["model.family=seq2seq", f"model.pretrained={tmp_path / 't5'}", "data.task=text"]
    pairs = [(f"dog {name}", "A dog runs.") for name in map("".join, product("abcdefgh", repeat=4))]
    assert "'狗' (U+72D7)" in check([*pairs, ("狗", "A dog.")], *keys).refusal()
    assert (
        "'ñ' (U+00F1) of the target"
        in check([*pairs[:9], ("a", "A piñata."), *pairs], *keys).refusal()
    )
    assert "'{' (U+007B) of the target" in check([*pairs, ("a", "{dog}")], *keys).refusal()
    assert check([*pairs, ("piñata", "Two piñatas.")], *keys).status == 0


@pytest.mark.parametrize(
    ("key", "value", "targets", "said"),
    [
        ("model.target_length", 20, [" ".join([text] * 3) for text in SENTENCES], "cuts 100%"),
        (
            "data.sentences_only",
            "true",
            [*SENTENCES[:3], *map(str.lower, SENTENCES[3:])],
            "drops 90%",
        ),
    ],
)
def test_only_the_users_own_choice_costs_much_of_their_data(
    check, tmp_path, key, value, targets, said
):
    pairs, recipe = list(enumerate(targets)), "tiny" if value == 20 else "commongen-cpu"
    keys = (
        [] if value == 20 else [*SMALL_POINTER, "model.pretrained=null", "data.caption_examples=0"]
    )
    (tmp_path / "mine.yaml").write_text(f"extends: {recipe}")
    for name in (recipe, tmp_path / "mine.yaml"):
        assert f"{key}={value} {said}" in check(pairs, *keys, recipe=name).refusal()
    assert check(pairs, *keys, f"{key}={value}", recipe=recipe).status == 0
    (tmp_path / "mine.yaml").write_text(f"extends: {recipe}\n{key}: {value}")
    assert check(pairs, *keys, recipe=tmp_path / "mine.yaml").status == 0


def test_a_sweeps_cell_refuses_it_too(radi_cli, tmp_path):
    for split in ("train", "dev"):
        write_table(tmp_path / f"{split}.csv", [(f"{split} {t}", t * 3) for t in SENTENCES])
    (tmp_path / "sweep.yaml").write_text("recipe: tiny\ngrid: {retrieval.kind: none}")
    keys = [f"data.path={tmp_path}", "data.holdout=0", f"run.dir={tmp_path / 'runs'}"]
    result = radi_cli("sweep", tmp_path / "sweep.yaml", *keys)
    assert result.status == 1 and "model.target_length=20 cuts 100%" in result.err


@pytest.mark.parametrize(("length", "count"), [(3, 7), (20, 0)])
def test_outputs_at_the_length_limit_are_marked_and_counted(radi_cli, tmp_path, length, count):
    keys = [*SMALL_POINTER, f"model.target_length={length}", "train.steps=1", "eval.every=0"]
    keys += ["sample.length=3", "eval.metrics=[coverage]", "data.limit=50"]
    result = radi_cli(*training(tmp_path, *keys), "--json")
    records = map(json.loads, (tmp_path / "eval/dev/predictions.jsonl").read_text().splitlines())
    assert sum(record.get("truncated", 0) for record in records) == count
    assert result.json()["truncated_outputs"] == count
    assert ("100.0% of the outputs stopped at the length limit." in result.json()["notes"]) == bool(
        count
    )
    assert "data.limit keeps at most 50" in result.err


def test_int8_scores_are_approximate(trained, tmp_path):
    for precision in ("int8", "fp32"):
        settings = {"sample.precision": precision, "eval.limit": 1, "eval.metrics": ["coverage"]}
        report = radi.evaluate(trained, settings, out=tmp_path / precision)
        assert report["system"].get("approximate", False) == (precision == "int8")


def test_combining_marks_stay_with_their_words():
    assert normalise("काम!") != normalise("कम") and normalise("ไม่") != normalise("ไม้")
    assert split_words("वह किताब पढ़ता है") == ["वह", "किताब", "पढ़ता", "है"]


def test_a_model_reads_composed_text(trained):
    decomposed = unicodedata.normalize("NFD", " A café opens. ")
    (record,) = radi.load(trained).records(["dog run"], passages=[[decomposed]])
    assert record["passages"] == ["A café opens."]
