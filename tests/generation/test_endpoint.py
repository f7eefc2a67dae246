"""The endpoint baseline, against a server on loopback."""

import json

import pytest
from endpoint_support import serving
from runs_support import predictions

KEY = "sk-test-0123456789"


@pytest.fixture
def server():
    with serving() as running:
        yield running


@pytest.fixture
def evaluate(server, radi_cli, tmp_path, monkeypatch):
    url = f"http://127.0.0.1:{server.server_port}/v1"
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("RADI_CACHE", str(tmp_path / "cache"))
    usual = ["--recipe=tiny", f"llm.base_url={url}", "eval.limit=8", "eval.metrics=[bleu4]"]
    return lambda *overrides: radi_cli(
        "evaluate", "endpoint:chatty", *usual, *overrides, "--out", tmp_path / "out", "--json"
    )


def test_limits_errors_and_silence_are_retried_and_a_rerun_is_free(server, evaluate, tmp_path):
    server.faults = {0: [429, 429], 1: [500, 503], 2: ["hang"], 3: ["empty"]}
    result = evaluate("llm.concurrency=3", "llm.timeout=3")
    assert result.json()["outputs"]["empty_share"] == 1 / 8
    assert "1 answer(s) of chatty are empty" in result.err
    assert list(server.tries.values()) == [3, 3, 2, 1, 1, 1, 1, 1]
    assert 1 < server.most_busy <= 3
    lines = (tmp_path / "out" / "predictions.jsonl").read_text().splitlines()
    for record in map(json.loads, lines):
        assert record["prediction"] in ("", f"About {', '.join(record['concepts'])}.")

    first, asked = predictions(tmp_path / "out"), len(server.requests)
    evaluate().json()
    assert (predictions(tmp_path / "out"), len(server.requests)) == (first, asked)
    assert {request["key"] for request in server.requests} == {f"Bearer {KEY}"}
    saved = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    assert not any(KEY.encode() in content for content in saved)


def test_the_prompt_has_training_examples_concepts_and_hits(server, evaluate, tmp_path):
    from radi.data.datasets import load_split

    evaluate("eval.limit=1", "llm.shots=3").json()
    system, user = (message["content"] for message in server.requests[0]["messages"])
    shown = {line.removeprefix("Sentence: ") for line in system.splitlines() if "Sentence:" in line}
    assert len(shown) == 3
    assert shown <= {text for one in load_split("sample", "train") for text in one.references}
    record = json.loads((tmp_path / "out" / "predictions.jsonl").read_text())
    first, second = record["passages"]
    assert (
        user == f"Concepts: {', '.join(record['concepts'])}\nReferences: [1] {first} [2] {second}"
    )


@pytest.mark.parametrize(
    ("faults", "remedy"),
    [([401], "OPENAI_API_KEY"), ([429] * 2, "llm.retries"), (["page"], "llm.base_url")],
)
def test_a_lasting_failure_is_one_line_and_keeps_earlier_answers(server, evaluate, faults, remedy):
    server.faults = {2: faults}
    result = evaluate("llm.concurrency=1", "llm.retries=1")
    message = result.err.splitlines()[-1]
    assert (result.status, remedy in message, KEY in result.err) == (2, True, False)
    evaluate().json()
    assert list(server.tries.values())[:2] == [1, 1]


@pytest.mark.parametrize("url", ["http://me:secret@127.0.0.1/v1", "http://127.0.0.1/v1?key=secret"])
def test_an_address_with_a_secret_is_refused_unquoted(evaluate, url):
    assert "secret" not in evaluate(f"llm.base_url={url}").refusal()
