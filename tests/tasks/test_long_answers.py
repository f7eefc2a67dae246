import json
import random

import pytest

import radi
from radi.config.recipes import with_settings
from radi.config.schema import Config
from radi.errors import RadiError
from radi.metrics.drift import sentences_of
from radi.tasks.base import task_of

MILL = "The river is slow. Ada built the mill in 1820.  It ground corn. It burned down. Few came."


def saved(tmp_path, *rows):
    file = tmp_path / "questions.jsonl"
    records = (
        {"question": f"Question {n}?", "answer": answer, "context": context}
        for n, (answer, context) in enumerate(rows)
    )
    file.write_text("\n".join(map(json.dumps, records)))
    return file


def task(file, words, **more):
    settings = {"data.task": "qa", "data.path": str(file), "qa.long_answer_words": words}
    return task_of(with_settings(Config(), settings | more, "test"))


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (7, "Ada built the mill in 1820.  It ground corn."),
        (10, "Ada built the mill in 1820.  It ground corn. It burned down."),
    ],
)
def test_the_answer_is_its_sentence_and_the_next(words, expected, tmp_path):
    unfit = [("It", MILL), ("Few", MILL), ("yes", MILL), ("Ad", MILL), ("Ada", "")]
    (question,) = task(saved(tmp_path, *unfit, ("1820", MILL)), words).read("dev")
    assert (question.text, question.references) == ("Question 5?", (expected,))


def test_every_answer_is_a_quotation_of_the_length_asked_for(tmp_path):
    rng, rows = random.Random(0), []
    for _ in range(60):
        sentences = [["Then", *["so"] * rng.randrange(9)] for _ in range(6)]
        rng.choice(sentences).append("gold")
        rows.append(
            ("gold", rng.choice([" ", "\n", "  "]).join(" ".join(s) + "." for s in sentences))
        )
    questions = task(saved(tmp_path, *rows), 12).read("dev")
    assert len(questions) > 10
    for question in questions:
        (answer,) = question.references
        first, *others = sentences_of(answer)
        assert answer in question.passages[0].text and 12 <= len(answer.split()) <= 16
        assert "gold" in first and others


def test_questions_that_are_left_out_keep_their_documents_in_the_corpus(tmp_path):
    questions = task(saved(tmp_path, ("1820", MILL), ("seven", "The ferry leaves at seven.")), 7)
    (found,) = questions.search("dev", (), ()).attach([questions.example("ferry", {})]).examples
    assert found.passages[0].text == "The ferry leaves at seven."


def test_only_training_drops_an_answer_that_runs_past_its_chunk(tmp_path):
    file = saved(tmp_path, ("1820", MILL), ("Bo", "Bo dug the well. It ran dry."))
    questions = task(file, 7, **{"retrieval.chunk_characters": 50})
    assert [len(questions.read(split)) for split in ("dev", "train")] == [2, 1]


def test_scores_say_that_the_answers_are_derived(tmp_path):
    file, settings = saved(tmp_path, ("1820", MILL)), {"qa.long_answer_words": 7}
    answers = ["Ada built the mill in 1820. It ground corn."]
    report = radi.score(answers, file, protocol="qa", metrics=["f1"], settings=settings)
    assert report["scores"]["f1"] == 100
    assert report["data"] == f"{file}, with derived answers of 7 to 9 words"


@pytest.mark.parametrize(("context", "cause"), [(MILL, "40 to 53 words"), ("", "no context")])
def test_data_without_any_is_refused(context, cause, tmp_path):
    with pytest.raises(RadiError, match=rf"questions.jsonl: .*{cause}.*qa.long_answer_words"):
        task(saved(tmp_path, ("1820", context)), 40).read("dev")
