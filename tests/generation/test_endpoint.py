"""The endpoint baseline, against a server on loopback."""

import json
import shutil

import pytest
from endpoint_support import serving
from runs_support import predictions

from radi.runs.fingerprint import fingerprint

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

    def run(*overrides):
        shutil.rmtree(out := tmp_path / "out", ignore_errors=True)  # Only the cache remembers.
        return radi_cli("evaluate", "endpoint:chatty", *usual, *overrides, "--out", out, "--json")

    return run


def test_limits_errors_and_silence_are_retried_and_a_rerun_is_free(server, evaluate, tmp_path):
    server.faults = {0: [429, 429], 1: [500, 503], 2: ["hang"], 3: ["cut in thought"]}
    server.faults |= {4: ["error in a 200"], 5: ["error in the choice"]}
    result = evaluate("llm.concurrency=3", "llm.timeout=3")
    assert result.json()["outputs"]["empty_share"] == 1 / 8
    assert "1 answer(s) of chatty are empty" in result.err
    assert list(server.tries.values()) == [3, 3, 2, 1, 2, 2, 1, 1]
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


def marked(server, folder, field):
    """The records with `field`, by the order in which their prompts came."""
    asked = [prompt.splitlines()[0].removeprefix("Concepts: ") for prompt in server.tries]
    records = map(json.loads, (folder / "predictions.jsonl").read_text().splitlines())
    return sorted(asked.index(", ".join(one["concepts"])) for one in records if one.get(field))


def test_refusals_are_counted_and_only_they_are_asked_again(server, evaluate, tmp_path):
    server.faults = {1: ["filtered prompt"], 2: ["empty"], 4: ["filtered reply"]}
    result = evaluate("llm.concurrency=1")
    assert result.json()["refusals"] == 3
    assert "chatty refused 3 prompt(s)" in result.err
    assert marked(server, tmp_path / "out", "refused") == [1, 2, 4]
    assert evaluate().json()["outputs"]["empty_share"] == 0
    assert list(server.tries.values()) == [1, 2, 2, 1, 2, 1, 1, 1]


def test_a_reply_that_lost_some_of_its_answer_is_marked_also_from_the_cache(
    server, evaluate, tmp_path
):
    server.faults = {0: ["cut after the answer"], 1: ["cut in the answer"], 2: ["cut in thought"]}
    for _ in ("from the server", "from the cache"):
        assert evaluate("llm.concurrency=1").json()["truncated_outputs"] == 2
        assert marked(server, tmp_path / "out", "truncated") == [1, 2]
    assert len(server.requests) == 8


def test_a_server_that_rejects_the_seed_is_asked_without(server, evaluate):
    server.rejects_seed = True
    for _ in ("from the server", "from the cache"):
        assert evaluate("llm.concurrency=1").json()["outputs"]["empty_share"] == 0
        assert ["seed" in request for request in server.requests] == [True] + [False] * 8


def test_what_an_earlier_release_cached_is_free_unless_it_is_empty(server, evaluate, tmp_path):
    evaluate("eval.limit=2", "llm.concurrency=1").json()
    url = f"http://127.0.0.1:{server.server_port}/v1"
    for request, reply in zip(server.requests, ["An old answer.", ""], strict=True):
        fields = ("model", "messages", "max_tokens", "temperature", "seed")
        digest = fingerprint(1, url, {name: request[name] for name in fields})
        file = tmp_path / "cache/answers" / digest[:2] / f"{digest}.json"
        file.write_text(json.dumps({"reply": reply}))
    evaluate("eval.limit=2").json()
    new, old = sorted(predictions(tmp_path / "out"))
    assert (old, new[:5], list(server.tries.values())) == ("An old answer.", "About", [1, 2])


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
    [
        ([401], "OPENAI_API_KEY"),
        (["401 in a 200"], "check $OPENAI_API_KEY"),
        ([400] * 2, "retrieval.top_k"),
        ([429] * 2, "llm.retries"),
        (["no quota"], "add credit"),
        (["page"], "llm.base_url"),
    ],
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
