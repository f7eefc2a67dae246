import json
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest
from support import shared

from radi.data.documents import read_documents
from radi.data.questions import corpus_beside, load_questions, own_documents
from radi.errors import RadiError

Q, TEXT = "What does it grind?", "It is old. It grinds barley."
SENTENCES = ["It is old.", " It grinds barley."]
BOTH, TITLED = ("barley", "grain"), [f"Mill\n{TEXT}"]
TRIVIA = {
    "QuestionId": "x",
    "Question": Q,
    "Answer": {"Value": "barley", "Aliases": ["grain"], "NormalizedAliases": ["barley"]},
    "EntityPages": [{"Filename": "Mill.txt"}],
}
SQUAD = {"id": "x", "question": Q, "answers": [{"text": text} for text in (*BOTH, "barley")]}
LAYOUTS = {
    "SQuAD": ({"data": [{"paragraphs": [{"context": TEXT, "qas": [SQUAD]}]}]}, [TEXT]),
    "SQuAD on the hub": ({"question": Q, "context": TEXT, "answers": {"text": BOTH}}, [TEXT]),
    "NQ-open": ({"question": Q, "answer": BOTH}, []),
    "TriviaQA": ({"Data": [TRIVIA]}, []),
    "HotpotQA": ([{"question": Q, "answer": BOTH, "context": [["Mill", SENTENCES]]}], TITLED),
    "MuSiQue": (
        {"question": Q, "answer": "barley", "answer_aliases": ["grain"], "answerable": True}
        | {"paragraphs": [{"idx": 0, "title": "Mill", "paragraph_text": TEXT}]},
        TITLED,
    ),
    "MultiHop-RAG": (
        [{"query": Q, "answer": BOTH, "evidence_list": [{"title": "Mill", "fact": TEXT}]}],
        TITLED,
    ),
    "UltraDomain": ({"input": Q, "answers": BOTH, "context": TEXT, "label": "cs"}, [TEXT]),
    "FlashRAG": (
        {"question": Q, "golden_answers": BOTH}
        | {"metadata": {"context": {"title": ["Mill"], "sentences": [SENTENCES]}}},
        TITLED,
    ),
}


def write(path, *rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return str(path)


def row(question, **more):
    return {"question": question, "answer": "a", **more}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(tmp_path, layout):
    content, contexts = LAYOUTS[layout]
    (question,) = load_questions(write(tmp_path / "q.json", content), "dev")
    assert (question.text, question.references) == (Q, BOTH)
    assert [passage.text for passage in question.passages] == contexts


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("dpr.csv", f"{Q}\t\"['barley', 'grain']\"\r\n"),
        ("own.csv", f'\ufeffQuestion;Answers\r\n{Q};"[""barley"", ""grain""]"\r\n;\r\n'),
    ],
)
def test_tables(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    (question,) = load_questions(str(tmp_path / name), "dev")
    assert (question.text, question.references) == (Q, BOTH)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("['red']\tWhich?", "a list of answers"),
        ("Which?\t[\u2018red\u2019]", "list of answers is broken"),
    ],
)
def test_a_table_is_not_guessed_at(tmp_path, content, message):
    (tmp_path / "q.tsv").write_bytes(content.encode())
    with pytest.raises(RadiError, match=message):
        load_questions(str(tmp_path / "q.tsv"), "dev")


def test_parquet_as_on_the_hub(tmp_path):
    (tmp_path / "plain_text").mkdir()
    table = pyarrow.Table.from_pylist([LAYOUTS["SQuAD on the hub"][0]])
    pyarrow.parquet.write_table(table, tmp_path / "plain_text/validation-00000-of-00001.parquet")
    assert [question.references for question in load_questions(str(tmp_path), "dev")] == [BOTH]


def test_a_whole_data_set_on_one_long_line(tmp_path):
    rows = [row(str(number), context="x" * 1_000_000) for number in range(11)]
    assert len(load_questions(write(tmp_path / "q.json", {"data": rows}), "dev")) == 11


def test_triviaqa_evidence_and_overlapping_files(tmp_path):
    for name in ("wikipedia-dev.json", "verified-wikipedia-dev.json"):
        write(tmp_path / "qa" / name, {"Data": [TRIVIA]})
    (tmp_path / "evidence/wikipedia").mkdir(parents=True)
    (tmp_path / "evidence/wikipedia/Mill.txt").write_text(TEXT)
    (question,) = load_questions(str(tmp_path), "dev")
    assert (question.id, question.passages[0].text) == ("x", TEXT)
    outside = TRIVIA | {"EntityPages": [{"Filename": "../../qa/wikipedia-dev.json"}]}
    with pytest.raises(RadiError, match="outside"):
        load_questions(write(tmp_path / "qa/other.json", {"Data": [outside]}), "dev")


def test_splits_of_a_folder(tmp_path):
    def texts(split):
        return [(one.id, one.text) for one in load_questions(str(tmp_path), split)]

    write(tmp_path / "cs.jsonl", row("one", id=0))
    write(tmp_path / "law.jsonl", row("two", id=0))
    write(tmp_path / "corpus.json", [{"body": TEXT}])
    write(tmp_path / "law_corpus.json", [{"body": TEXT}])
    assert texts("dev") == texts("train") == [("0", "one"), ("0~2", "two")]
    write(tmp_path / "dev.jsonl", row("three"))
    assert texts("dev") == [("dev.jsonl:1", "three")]
    assert len(texts("train")) == 2
    assert [file.name for file in corpus_beside(str(tmp_path), "dev")] == ["corpus.json"]
    assert len(corpus_beside(str(tmp_path / "law.jsonl"), "dev")) == 2


def test_unanswerable_questions_are_left_out_and_counted(tmp_path, capsys):
    rows = row("one"), row("two", answerable=False), {"question": "three", "is_impossible": True}
    assert len(load_questions(write(tmp_path / "q.jsonl", *rows), "dev")) == 1
    assert "left out 2" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("rows", "split", "message"),
    [
        ([row("one"), {"text": "two"}], "dev", "line 2: expected a question"),
        ([row("one"), row("two", answer="")], "dev", "line 2: the answer is empty"),
        ([row("one", answer={"a": 1})], "dev", "line 1: an answer must be"),
        ([row("one", context=[3])], "dev", "line 1: a context must be"),
        ([{"question": "one"}], "train", "no answers to train on"),
        ([], "dev", "has no questions"),
    ],
)
def test_bad_input_names_its_place(tmp_path, rows, split, message):
    with pytest.raises(RadiError, match=message):
        load_questions(write(tmp_path / "q.jsonl", *rows), split)


def test_the_bundled_sample_holds_its_answers_and_keeps_its_splits_apart():
    train, dev = (load_questions("sample", split) for split in ("train", "dev"))
    assert (len(train), len(dev)) == (36, 12)
    assert all(one.references[0] in one.passages[0].text for one in train + dev)
    assert len(own_documents(train + dev)) == len(own_documents(train)) + len(own_documents(dev))


@pytest.mark.parametrize(
    ("name", "questions", "documents"),
    [
        ("natural_questions/NQ-open.dev.jsonl", 3610, 0),
        ("triviaqa/triviaqa_sample.json", 1, 0),
        ("triviaqa/topics.dpr.trivia.dev.first500.txt", 500, 0),
        ("hotpotqa/hotpotqa_train.json", 100, 994),
        ("musique/musique_train.json.gz", 100, 1890),
        ("multihop_rag/llm-embedder_retrieval_test.json", 8, 17),
        ("multihop_rag/MultiHopRAG.sample.json", 8, 17),
        ("ultradomain/cs_questions.json", 100, 10),
        ("squadshifts/new_wiki_v1.0.json.gz", 7938, 1581),
        ("squadshifts/amazon_reviews_v1.0.json.gz", 9885, 2050),
        ("squadshifts/reddit_v1.0.json.gz", 9803, 2033),  # Two of its 2,035 paragraphs repeat.
        ("xquad/xquad.en.json", 1190, 240),
    ],
)
def test_published_samples(name, questions, documents):
    path = str(shared(f"data/qa/{name}"))
    found = load_questions(path, "dev")
    assert len(found) == len({question.id for question in found}) == questions
    assert all(question.references for question in found)
    assert len(own_documents(found)) == documents
    if name.startswith(("hotpotqa", "musique")):
        (corpus,) = corpus_beside(path, "dev")
        published = [document.text for document in read_documents(Path(corpus), "")]
        assert sorted(published) == sorted(document.text for document in own_documents(found))
