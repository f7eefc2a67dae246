import json
import statistics

import numpy as np
import pytest
from scoring_support import score, score_answers
from support import hub_model

from radi.config.retrieval import DEFAULT_ENCODER
from radi.data.records import Example, Passage
from radi.errors import RadiError
from radi.metrics.answers import answer_scores, holds_answer
from radi.metrics.drift import drifts, sentences_of
from radi.retrieval.dense.towers import LazyEncoder

# F1 and exact match from the functions of SQuAD's evaluate-v1.1.py; ROUGE from rouge-score 0.1.2.
OFFICIAL = [
    ("The Eiffel Tower!", ["eiffel tower"], 100, 100, 80, 80),
    ("in the north-east of France", ["north east", "Northeast France"], 66.666667, 0, 50, 50),
    ("red red red boat", ["a red boat, red"], 85.714286, 0, 75, 50),
    ("Caf\u00e9 Z\u00fcrich\u2019s owner", ["the caf\u00e9 owner"], 80, 0, 50, 50),
    ("", ["nothing"], 0, 0, 0, 0),
    ("the", ["a"], 0, 100, 0, 0),
    (
        "It opened in 1,902 and closed. Then it opened.",
        ["closed and then it opened in 1902"],
        *(87.5, 0, 70.588235, 47.058824),
    ),
    ("cats sleeping", ["cat sleeps"], 0, 0, 0, 0),
]


class Compass:
    """Sentences that name a direction point in it."""

    name = "compass"

    def encode(self, texts):
        directions = {"North.": [0, 3], "East.": [2, 0], "Northeast.": [1, 1]}
        return np.array([directions[text] for text in texts])


class Absent:
    name = "absent"

    def encode(self, texts):
        raise RadiError("no such model")


@pytest.mark.parametrize("case", OFFICIAL)
def test_scores_equal_the_official_scorers(case):
    prediction, references, *expected = case
    scores = answer_scores(prediction, references)
    names = ("f1", "exact_match", "rouge1", "rouge_l")
    assert [100 * scores[name] for name in names] == pytest.approx(expected, abs=1e-6)


def test_own_metrics_by_hand():
    question = Example(references=("red boat", "one red sail"), passages=(Passage("", "Red sky"),))
    report, columns = score_answers(["The red, red old boat"], [question], None)
    names = ("precision", "recall", "copy_rate", "redundancy", "answer_length")
    assert [columns[name][0] for name in names] == [50, 100, 50, 25, 5]
    assert set(report["missing"]) == {"seconds", "tokens_per_second"}


def test_a_passage_holds_an_answer_only_as_whole_words_in_a_row():
    passages = [Passage("", "The Red Boat sank."), Passage("", "Slowly")]
    answers = ["a red boat", "boa", "red sank", "sank slowly", "the"]
    assert [one for one in answers if holds_answer(passages, [one])] == ["a red boat"]


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("Dr. Smith paid 3.5 dollars in the U.S. last year.", 1),
        ("It is red. Is it old? Yes!", 3),
        ("1. sails\n2. barley", 2),
        ("...", 0),
    ],
)
def test_sentences(text, count):
    assert len(sentences_of(text)) == count


def test_drift_and_its_correlations():
    answers = ["North. East. East.", "North. Northeast.", "North.", "East. North."]
    questions = [Example(references=("north",))] * 4
    report, columns = score_answers(answers, questions, Compass())
    assert columns["drift"] == pytest.approx([50, 100 * (1 - 0.5**0.5), 0, 100])
    expected = statistics.correlation(columns["drift"], [1 / 3, 1 / 2, 1, 1 / 2])
    assert report["correlations"]["precision"] == pytest.approx(expected)
    assert report["correlations"]["recall"] is None
    assert (report["drift"]["single_sentence_share"], report["notes"]) == (0.25, [])


def test_only_several_sentences_need_the_encoder():
    questions = [Example(references=("north",))]
    assert score_answers(["North."], questions, Absent())[1]["drift"] == [0]
    report, columns = score_answers(["North. East."], questions, Absent())
    assert "no such model" in report["missing"]["drift"]
    assert columns["recall"] == [100]


def test_drift_and_copy_rate_of_sentences_need_no_references():
    examples = [Example(("north",), passages=(Passage("", "north"),))] * 2
    metrics = ["bleu4", "drift", "copy_rate"]
    report = score(["North. East.", "North."], examples, metrics=metrics, encoder=Compass())
    assert report["scores"] == pytest.approx({"drift": 50, "copy_rate": 75})
    assert (list(report["missing"]), report["drift"]["encoder"]) == (["bleu4"], "compass")


@pytest.mark.slow
def test_a_change_of_subject_drifts_more_with_the_real_encoder():
    outputs = ["The mill grinds barley. It makes flour.", "The mill grinds barley. Jazz is loud."]
    near, far = drifts(outputs, LazyEncoder(hub_model(DEFAULT_ENCODER)))
    assert 0 < near < far


def test_score_and_compare_any_systems_answers(tmp_path, radi_cli):
    (good := tmp_path / "good.txt").write_text("1902\nRed.\nten seconds\n")
    (bad := tmp_path / "bad.json").write_text('["1902", "blue", ""]')
    options = ["--references", "sample", "--protocol", "qa", "eval.limit=3"]
    report = radi_cli("score", good, *options, "--json").json()
    assert report["scores"]["f1"] == pytest.approx((100 + 100 + 80) / 3)
    assert list(report["missing"]) == ["copy_rate"]
    assert "-60.00" in radi_cli("compare", good, bad, *options, "--metrics", "f1").out
    assert "no metric 'cider'" in radi_cli("score", good, *options, "--metrics=cider").refusal()
    (other := tmp_path / "other.jsonl").write_text(
        (json.dumps({"source": "Who?", "prediction": "x"}) + "\n") * 3
    )
    assert "same order" in radi_cli("score", other, *options).refusal()
