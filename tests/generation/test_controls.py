"""Templates, lengths, banned words, drafts and variety, for every family that writes sentences."""

import json

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from pretrained_support import EXAMPLES, perturbed, save_bart, save_masked_lm
from runs_support import SMALL_POINTER, predictions
from support import ROOT

import radi
from radi.config.recipes import load_config
from radi.data.constraints import Constraints, read_constraints
from radi.experiments.gpu_check.backbones import save_t5
from radi.registry import MODELS
from radi.text.inflections import is_english

CONCEPTS = "dog frisbee catch"
STARTS = {
    "own": None,
    "pointer": None,
    "bert": lambda folder: save_masked_lm(folder, "bert"),
    "roberta": lambda folder: save_masked_lm(folder, "roberta"),
    "t5": save_t5,
    "bart": save_bart,
    "seq2seq-t5": save_t5,
    "seq2seq-bart": save_bart,
}
GENIES = ["own", "roberta", "t5"]


@pytest.fixture(scope="module")
def writer(tmp_path_factory):
    """Untrained models, which have no habit that could meet a constraint by chance."""
    models = {}

    def make(kind, **sample):
        keys = SMALL_POINTER if kind == "pointer" else ["model.target_length=30"]
        if STARTS[kind]:
            folder = tmp_path_factory.getbasetemp() / f"controls-{kind}"
            if not folder.exists():
                STARTS[kind](folder)
            own = [f"model.genie.pretrained={folder}", "model.genie.embedding_width=16"]
            if kind.startswith("seq2seq"):
                own = [f"model.pretrained={folder}", "model.family=seq2seq", "sample.temperature=0"]
            keys = [*keys, *own, "model.source_length=200"]
        sample = {"steps": 4, "candidates": 2} | sample
        config = load_config("tiny", [*keys, *(f"sample.{k}={v}" for k, v in sample.items())])
        if kind not in models:
            torch.manual_seed(0)
            family = MODELS[config.model.family]
            models[kind] = perturbed(family.create(config.model, EXAMPLES)).eval()
        return models[kind].generator(config)

    return make


def asking(concepts=("dog", "zebra"), **row):
    return radi.Example(concepts, constraints=read_constraints(row, concepts, "row"))


@pytest.mark.parametrize(
    ("asked", "text", "met"),
    [
        (Constraints("A boy ... park."), "a boy runs in the Park!", True),
        (Constraints("A boy ... park."), "A boy park.", False),
        (Constraints("_ _ dog ..."), "The farmer's dog, at last, sleeps.", True),
        (Constraints("_ dog ..."), "The farmer's dog sleeps.", False),
        (Constraints("... dog"), "A dog sleeps.", False),
        (Constraints(length=4), "A well-fed dog's bowl.", True),
        (Constraints(length=4), "A dog , sleeps .", False),
        (Constraints(banned=("man",)), "Two Men sleep.", False),
        (Constraints(banned=("man",)), "A woman sleeps.", True),
    ],
)
def test_what_meets_a_constraint(asked, text, met):
    assert asked.met_by(text) == met


@pytest.mark.parametrize("kind", STARTS)
@settings(derandomize=True, deadline=None, max_examples=6)
@given(st.lists(st.sampled_from(["a", "Rio", "_", "..."]), max_size=4), st.integers(-2, 3))
def test_every_candidate_fits_its_template_and_length_in_whole_words(writer, kind, parts, spare):
    length = len(parts) + 1 + spare if spare >= 0 else None
    example = asking(template=" ".join([*parts, "..."]), length=length, banned=["the"])
    (output,) = writer(kind).generate([example])
    for text in output.candidates:
        assert example.constraints.met_by(text), text
        assert length in (None, len(text.split())) and text.count("Rio") >= parts.count("Rio")
        words = set(text.lower().rstrip(".").split()) - {"rio", "zebra", "zebras"}
        if kind == "pointer":
            words.discard("frisbee")  # A word of its training sentences that the dictionary lacks.
        assert all(map(is_english, words)), text


@pytest.mark.parametrize("kind", STARTS)
def test_an_inputs_constraints_do_not_reach_its_neighbours(writer, kind):
    examples = [asking(length=5), asking(), asking(template="... cat", banned=["a"])]
    generator = writer(kind)
    alone = [generator.generate([example])[0].prediction for example in examples]
    assert [output.prediction for output in generator.generate(examples)] == alone


@pytest.mark.parametrize("kind", [*GENIES, "pointer", "seq2seq-t5"])
def test_a_banned_word_is_not_written(writer, kind):
    generator = writer(kind)
    (usual,) = generator.generate([asking(length=6)])
    word = next(w for w in usual.prediction.lower().split() if w[:3] not in ("dog", "zeb"))
    example = asking(length=6, banned=[word])
    assert not example.constraints.met_by(usual.prediction)
    assert all(map(example.constraints.met_by, generator.generate([example])[0].candidates))


@pytest.mark.parametrize("kind", GENIES)
def test_strength_runs_from_keeping_a_draft_to_ignoring_it(writer, kind):
    draft, other = "The dog sleeps in the park.", "A cat catches a frisbee."

    def written(strength, text):
        (output,) = writer(kind, strength=strength).generate([asking(("dog",), draft=text)])
        return output.prediction

    assert written(0, draft) == draft
    assert written(1, draft) == written(1, other) == written(0.5, None)
    first_latents = []
    for text in (draft, draft.replace("dog", "cat")):
        generator = writer(kind, strength=0.1, temperature=0, candidates=1)
        watched = generator.with_callback(lambda step: first_latents.append(step.x_t[0]))
        watched.generate([asking(("park",), draft=text)])
    moved = (first_latents[0] != first_latents[4]).any(-1)
    assert moved.sum() == 1


def test_the_top_passage_can_be_the_draft(writer):
    generator = writer("roberta", draft="passage", strength=0)
    assert generator.generate(EXAMPLES[2:3])[0].prediction == EXAMPLES[2].passages[0].text


@pytest.mark.parametrize("kind", GENIES)
def test_denoise_gives_the_estimate_that_sampling_uses(writer, kind):
    seen = []

    class Noting(radi.Sampler):
        def step(self, x_t, x0, start, end, noise):
            seen.append((x_t, x0, start))
            return x_t

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(radi.registry.SAMPLERS, "registered", {})
        radi.register("sampler", "noting")(Noting)
        # Under so wide a wave, all positions have one time.
        generator = writer(kind, sampler="noting", clamp=False, candidates=1, wave=10**6)
        generator.generate(EXAMPLES[1:2])
    x_t, x0, start = seen[0]
    step = 1999 if kind == "t5" else start.step
    torch.testing.assert_close(generator._model.denoise(x_t, step, EXAMPLES[1:2]), x0)


def test_a_template_keeps_its_words_as_they_were_typed(trained, radi_cli):
    template = "A boy from Rio ... near the \u2026 lake!"
    printed = radi_cli("generate", trained, CONCEPTS, "--template", template, "sample.length=11")
    sentence = printed.out.strip()
    assert sentence.startswith("A boy from Rio ") and sentence.endswith(" lake!")
    assert len(sentence.split()) == 11
    generator = radi.load(trained, {"sample.length": 11})
    for given_as in ({"template": template}, {"template": [None, template]}):
        assert generator.generate(["cat sofa sleep rest", CONCEPTS], **given_as)[1] == sentence
    assert generator.generate([{"concepts": CONCEPTS, "template": template}]) == [sentence]


def test_a_json_lines_file_gives_each_input_its_own(trained, radi_cli, tmp_path):
    rows = [{"concepts": ["dog", "run"], "length": 4, "id": 7}, {"concepts": "cat", "banned": "a"}]
    (tmp_path / "x.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    first, second = radi_cli(
        "generate", trained, "--input", tmp_path / "x.jsonl", "--json"
    ).json_lines()
    assert (first["concepts"], len(first["prediction"].split())) == (["dog", "run"], 4)
    assert (first["id"], first["constraints_met"], second["banned"]) == ("7", True, ["a"])


def test_evaluate_honours_a_rows_constraints_and_scores_them(trained, radi_cli, tmp_path):
    lines = ["concepts,target,length,template", "dog run,A dog runs.,3,", "dog run,Dogs run.,5.0,"]
    lines += ["cat sit,A cat sits.,,... here", "cat nap,A cat naps.,,"]
    (data := tmp_path / "dev.csv").write_text("\n".join(lines))
    report = radi_cli("evaluate", trained, f"data.path={data}", "--out", tmp_path, "--json").json()
    three, five, here, _ = predictions(tmp_path)
    assert (len(three.split()), len(five.split()), here.split()[-1]) == (3, 5, "here.")
    assert report["scores"]["constraints_met"] == 100
    scored = radi.score(["a b c", "a b", "sit here", "x"], data, metrics=["constraints_met"])
    assert scored["scores"]["constraints_met"] == pytest.approx(200 / 3)


def test_several_sentences_differ_and_begin_with_the_usual_one(trained, radi_cli):
    sentences = radi_cli("generate", trained, CONCEPTS, "--count", 6).out.splitlines()
    assert len(set(sentences)) == len(sentences) == 6
    assert sentences[:1] == radi.load(trained).generate([CONCEPTS])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--template", "A dog runs."], "has no gap"),
        (["--template", "A dog ... far.", "sample.length=3"], "set it to 4 or more"),
        (["--template", "A _ runs.", "sample.length=5"], "has 3 words, not 5"),
        (["sample.length=99"], "writes at most"),
        (["--count", "0"], "--count"),
    ],
)
def test_an_impossible_request_gets_one_line(trained, radi_cli, arguments, message):
    assert message in radi_cli("generate", trained, CONCEPTS, *arguments).refusal()


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"templat": "A ..."}, 'unknown key "templat"'),
        ({"template": ["A ..."]}, "takes one text"),
        ({"length": "long"}, "takes a number of words"),
        ({"length": 0}, "takes a number of words"),
        ({"banned": ["ice cream"]}, "single words"),
        ({"banned": ["dogs"]}, "both banned and asked for"),
    ],
)
def test_a_wrong_input_is_named(trained, row, message):
    with pytest.raises(radi.RadiError, match=f"input 2: .*{message}"):
        radi.load(trained).generate(["cat", {"concepts": CONCEPTS} | row])


def test_what_a_model_cannot_follow_is_refused(writer):
    with pytest.raises(radi.RadiError, match="cannot follow an input's draft"):
        writer("pointer").generate([asking(draft="A dog.")])


@pytest.mark.parametrize("family", ["genie", "pointer"])
def test_a_model_fills_a_gap_with_what_it_has_learned(family):
    generator = radi.load(ROOT / "tests/stored/format-1" / family, {"sample.length": 6})
    written = generator.generate(["cat sleep sofa"], template="The ... the sofa.")
    assert written == ["The cat sleeps on the sofa."]
