from dataclasses import replace

import pytest
from support import ROOT, shared

from radi.config.recipes import parse_overrides
from radi.data.records import Example, Passage
from radi.errors import RadiError
from radi.masked import load_backbone
from radi.pipeline import open_pipeline
from radi.store import open_model

FERRY = Passage("1", "The island ferry leaves the north pier at seven.")
EXAMPLES = [
    Example(text="When does the ferry leave?", passages=(FERRY, FERRY)),
    Example(text="What colour is the lighthouse?"),
    Example(text="Where?", passages=(FERRY,)),
]


def pipeline(folder, *overrides):
    settings = parse_overrides(["masked.precision=fp32", *overrides])
    return open_pipeline(folder, settings, recipe="spread-cpu", device="cpu")


def generator(folder, *overrides):
    return pipeline(folder, *overrides).generator


def test_backbones_are_told_from_other_things(folder, tmp_path):
    found = open_model(folder)
    assert (found.family, found.bare) == ("masked", True)
    assert found.config.masked.gen_length == (8 if "bert" in folder.name else 64)
    stored = ROOT / "tests/stored/format-1/genie"
    for other in (stored, stored / "model", *stored.glob("checkpoints/*"), tmp_path):
        with pytest.raises(RadiError, match=r"cannot fill masks|has no config\.json"):
            load_backbone(other)


def test_an_answer_depends_on_neither_batch_nor_references(folder):
    together = generator(folder, "masked.temperature=1")
    outputs = together.generate(EXAMPLES)
    alone = generator(folder, "masked.temperature=1", "masked.batch_size=1")
    told = [replace(example, references=("seven",)) for example in reversed(EXAMPLES)]
    assert alone.generate(told) == outputs[::-1]
    assert generator(folder, "masked.temperature=1", "seed=1").generate(EXAMPLES) != outputs
    assert [output.passages_read for output in outputs] == [2, 0, 1]
    assert together.generate([]) == []
    assert {(one.model_calls, one.generated_tokens) for one in outputs} == {(4 + 1, 8)}


def test_a_trace_ends_in_the_answer(bert):
    for output in generator(bert).generate(EXAMPLES, traced=True):
        steps = output.steps
        assert [step.split().count("_") for step in steps] == [6, 4, 2, 0]
        assert steps[-1] == output.prediction


def test_a_long_prompt_loses_passages_and_never_the_question(bert):
    (output,) = generator(bert, "masked.context_length=32").generate(EXAMPLES[:1])
    assert (output.passages_read, output.truncated) == (1, True)
    with pytest.raises(RadiError, match="without passages"):
        generator(bert, "masked.context_length=12").generate(EXAMPLES[:1])


@pytest.mark.parametrize(
    ("name", "turn"),
    [
        ("dream", "<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n"),
        (
            "llada",
            "<|startoftext|><|start_header_id|>user<|end_header_id|>\n\nHi<|eot_id|>"
            "<|start_header_id|>assistant<|end_header_id|>\n\n",
        ),
    ],
)
def test_the_chat_template_opens_a_turn_that_its_end_token_closes(name, turn, request):
    vocabulary = load_backbone(request.getfixturevalue(name), "cpu").vocabulary
    assert vocabulary.tokenizer.decode(vocabulary.prompt("Hi")) == turn
    assert vocabulary.tokenizer.decode(vocabulary.query("Hi")) == "Hi"
    canvas = vocabulary.filled(vocabulary.answer("at 7"), 7)
    end_of_text = vocabulary.tokenizer.eos_token_id
    assert canvas[4:] == [122, end_of_text, end_of_text]
    assert vocabulary.text(canvas[:5] + vocabulary.answer("more")) == "at 7"


def test_special_tokens_in_a_passage_stay_text(folder):
    vocabulary = load_backbone(folder, "cpu").vocabulary
    special = [vocabulary.mask_id, *vocabulary.end_ids]
    spelled = vocabulary.prompt(" ".join(vocabulary.tokenizer.convert_ids_to_tokens(special)))
    plain = vocabulary.prompt("ferry")
    assert list(map(spelled.count, special)) == list(map(plain.count, special))


@pytest.mark.parametrize("setting", ["masked.threshold=0.9", "masked.prefix_cache=true"])
def test_approximate_decoding_is_labelled(llada, setting):
    assert "approximate" not in pipeline(llada).identity
    assert pipeline(llada, setting).identity["approximate"] is True


def test_a_checkpoint_without_a_tokenizer_cannot_answer():
    with pytest.raises(RadiError, match="no tokenizer files"):
        generator(shared("masked/llada-tiny"))
