import json
import statistics

import pytest

import radi
from radi.cli.tables import print_report
from radi.config.evaluation import QA_METRICS
from radi.config.recipes import load_config, with_overrides
from radi.config.schema import Config
from radi.data.records import Output
from radi.errors import RadiError
from radi.evaluation.evaluator import evaluate
from radi.models.baselines import describe_baseline
from radi.pipeline import Pipeline
from radi.tasks.base import task_of

SYSTEM = {"name": "last word"}


def configured(*overrides):
    usual = ["data.task=qa", "data.path=sample", "retrieval.top_k=2", "masked.batch_size=2"]
    return with_overrides(Config(), [*usual, "retrieval.chunk_characters=60", *overrides])


def retrieved(config, split):
    task = task_of(config)
    return task.search(split, (), ()).attach(task.read(split)[: config.eval.limit]).examples


def evaluate_answers(generator, config, out, system):
    pipeline = Pipeline(describe_baseline("copy", config.data.task), config)
    pipeline.stored.family = "last-word"  # Which, unlike `copy`, may read any key.
    pipeline.generator, pipeline.identity = generator, system
    return evaluate(pipeline, out)


class LastWord(radi.Generator):
    """Answers with the last word of the top passage, and is interrupted after `stop` answers."""

    batch_size = 2

    def __init__(self, stop=None):
        self.asked, self._stop = [], stop

    def generate_batch(self, examples, traced):
        if len(self.asked) == self._stop:
            raise KeyboardInterrupt
        self.asked += examples
        words = [one.passages[0].text.split()[-1] if one.passages else "" for one in examples]
        return [
            Output(word, 1, True, candidates=[word, "else"], generated_tokens=8) for word in words
        ]


def interrupted(out, config, stop=4):
    with pytest.raises(KeyboardInterrupt):
        evaluate_answers(LastWord(stop), config, out, SYSTEM)
    assert not (out / "metrics.json").exists()


def test_each_split_searches_its_own_documents_whatever_the_limit():
    whole, first = (retrieved(configured(*s), "dev") for s in ([], ["eval.limit=2"]))
    assert first == whole[:2]
    assert "1902" in first[0].passages[0].text
    passages = [passage for question in whole for passage in question.passages]
    assert {passage.source for passage in passages} == {"dev.json"}
    assert max(len(passage.text) for passage in passages) <= 60


def test_a_passage_that_equals_the_answer_is_kept_and_no_answer_becomes_one(tmp_path):
    rows = [
        {"question": "Which mill?", "answer": "The red mill", "context": "The red mill"},
        {"question": "Which barn?", "answer": "The old barn", "context": "A field"},
    ]
    (file := tmp_path / "own.json").write_text(json.dumps(rows))
    mill, barn = retrieved(configured(f"data.train_path={file}"), "train")
    assert ([passage.text for passage in mill.passages], barn.passages) == (["The red mill"], ())


def test_without_retrieval_a_question_never_sees_its_own_context():
    questions = retrieved(configured("retrieval.kind=none"), "dev")
    assert [question.passages for question in questions] == [()] * 12


def test_questions_without_documents_ask_for_a_corpus(tmp_path):
    (file := tmp_path / "nq.jsonl").write_text('{"question": "Which mill?", "answer": ["red"]}')
    with pytest.raises(RadiError, match=r"set retrieval\.corpus"):
        retrieved(configured(f"data.path={file}"), "dev")
    with pytest.raises(RadiError, match=r"retrieval\.corpus=FOLDER"):
        radi.load("copy", {"data.task": "qa", "data.path": Config().data.path}).generate(["Which?"])


def test_gold_evidence_alone_is_marked_until_the_corpus_is_there(tmp_path):
    row = {"query": "Which mill?", "answer": "red", "evidence_list": [{"fact": "A mill is red"}]}
    (tmp_path / "MultiHopRAG.json").write_text(json.dumps([row]))
    config = configured(f"data.path={tmp_path}")
    marked = evaluate_answers(LastWord(), config, tmp_path / "out", SYSTEM)
    (tmp_path / "corpus.json").write_text(json.dumps([{"body": "A mill is blue"}]))
    plain = evaluate_answers(LastWord(), config, tmp_path / "out", SYSTEM)
    assert [one.records[0]["prediction"] for one in (marked, plain)] == ["red", "blue"]
    assert ["too easy" in str(one.report["notes"]) for one in (marked, plain)] == [True, False]


def test_the_files_of_an_evaluation(tmp_path, capsys, radi_cli):
    writer = LastWord()
    report, records = evaluate_answers(writer, configured(), tmp_path, SYSTEM)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["metrics.json", "predictions.jsonl"]
    assert json.loads((tmp_path / "metrics.json").read_text()) == report
    predictions = tmp_path / "predictions.jsonl"
    assert list(map(json.loads, predictions.read_text().splitlines())) == records
    assert not any(example.references for example in writer.asked)
    assert [record["id"] for record in records] == [f"dev-{number}" for number in range(1, 13)]
    assert (records[0]["prediction"], records[0]["scores"]["exact_match"]) == ("1902.", 100)
    means = {name: statistics.fmean(r["scores"][name] for r in records) for name in QA_METRICS}
    assert report["scores"] == pytest.approx(means)
    speed = records[0]["scores"]
    assert speed["seconds"] * speed["tokens_per_second"] == pytest.approx(8)
    assert report["cost"].items() > {"batch_size": 2, "generated_tokens": 96}.items()
    held = [r["references"][0] in " ".join(r["passages"]) for r in records]
    assert report["source"] == pytest.approx(
        {"passages_read": 1, "truncated_share": 1, "answer_retrieved_share": sum(held) / 12}
    )
    assert "Question: QUESTION" in report["settings"]["qa"]["prompt"]

    print_report(report)
    shown = capsys.readouterr().out
    assert f"{report['scores']['f1']:.2f} [" in shown
    assert "Drift means little" in shown
    again = radi_cli("score", predictions, "--references=sample", "--protocol=qa", "--json").json()
    assert again["scores"] == {name: report["scores"][name] for name in QA_METRICS[:-2]}


def test_it_resumes_past_a_torn_line(tmp_path):
    interrupted(tmp_path, configured())
    (journal,) = tmp_path.iterdir()
    journal.write_bytes(journal.read_bytes()[:-9])
    interrupted(tmp_path, configured(), stop=2)
    writer = LastWord()
    resumed = evaluate_answers(writer, configured(), tmp_path, SYSTEM).records
    assert len(writer.asked) == 12 - 3 - 2
    whole = evaluate_answers(LastWord(), configured(), tmp_path, SYSTEM).records
    assert [r["prediction"] for r in resumed] == [r["prediction"] for r in whole]


@pytest.mark.parametrize(
    ("changes", "system"),
    [
        (["masked.strategy=entropy"], SYSTEM),
        (["seed=1"], SYSTEM),
        (["qa.instruction=Guess."], SYSTEM),
        (["llm.temperature=1"], SYSTEM),
        ([], SYSTEM | {"step": 2}),
    ],
)
def test_other_settings_reuse_no_answer(tmp_path, changes, system):
    interrupted(tmp_path, configured())
    evaluate_answers(writer := LastWord(), configured(*changes), tmp_path, system)
    assert len(writer.asked) == 12


def test_changed_documents_reuse_no_answer(tmp_path):
    (file := tmp_path / "all.txt").write_text("lighthouse windmill theatre pottery one")
    config = configured(f"retrieval.corpus={file}")
    interrupted(tmp_path / "out", config)
    file.write_text("lighthouse windmill theatre pottery two")
    records = evaluate_answers(LastWord(), config, tmp_path / "out", SYSTEM).records
    assert {record["prediction"] for record in records} == {"two"}


def test_an_evaluation_of_sentences_resumes_too_with_its_candidates(tmp_path):
    config = load_config("tiny", ["eval.limit=10", "eval.metrics=[rouge_l]", "eval.oracle=true"])
    interrupted(tmp_path, config)
    resumed = evaluate_answers(generator := LastWord(), config, tmp_path, SYSTEM)
    assert len(generator.asked) == 10 - 4
    whole = evaluate_answers(LastWord(), config, tmp_path, SYSTEM)
    assert resumed.records == whole.records
    assert resumed.report | {"cost": None} == whole.report | {"cost": None}
    assert {"oracle", "diversity"} <= resumed.report.keys()
