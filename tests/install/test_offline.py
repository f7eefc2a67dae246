"""Once the models are cached, a network that swallows every request delays nothing."""

import json
import os
import socket
import subprocess
import sys

import pytest
from support import hub_model

pytestmark = pytest.mark.slow

IN_ONE_PROCESS = """
import json, sys
from radi.cli.app import run
sys.exit(max(map(run, json.loads(sys.argv[1]))))
"""


def run_all(commands, folder, **variables):
    folder.mkdir()
    return subprocess.run(
        [sys.executable, "-c", IN_ONE_PROCESS, json.dumps(commands)],
        cwd=folder,
        env=os.environ | {"RADI_CACHE": str(folder / "cache")} | variables,
        capture_output=True,
        text=True,
        timeout=1200,
    )


@pytest.fixture
def silent_server():
    """Connections wait in its queue and are never answered."""
    with socket.create_server(("127.0.0.1", 0), backlog=100) as server:
        server.setblocking(False)
        yield server


def only_through(server):
    address = f"http://127.0.0.1:{server.getsockname()[1]}"
    proxies = dict.fromkeys(("http_proxy", "https_proxy", "all_proxy"), address) | {"no_proxy": ""}
    upper_case = {name.upper(): value for name, value in proxies.items()}
    return proxies | upper_case | {"HF_ENDPOINT": address, "HF_HUB_OFFLINE": "0"}


def was_called(server):
    try:
        server.accept()[0].close()
    except BlockingIOError:
        return False
    return True


def test_cached_models_make_no_connection(tmp_path, silent_server):
    hub_model("sentence-transformers/all-MiniLM-L6-v2")
    reranker = hub_model("cross-encoder/ms-marco-MiniLM-L6-v2")
    masked = hub_model("distilbert/distilbert-base-uncased")
    language_model = hub_model("google/flan-t5-small")
    (tmp_path / "notes.txt").write_text("A dog catches a frisbee.\nThe cat sleeps.\n")
    corpus = f"retrieval.corpus={tmp_path / 'notes.txt'}"
    short = ("train.steps=1", "train.batch_size=4", "eval.limit=2", "eval.metrics=[bleu4]")
    short += ("sample.candidates=1", "data.holdout=8")
    commands = [
        ["index", str(tmp_path / "notes.txt"), "--kind", "dpr", "--out", "index"],
        ["search", "index", "dog", "--reranker", reranker],
        ["train", "commongen-cpu", "data.path=sample", corpus, "data.caption_examples=0", *short],
        ["answer", masked, "Who sleeps?", corpus, "--recipe", "spread-cpu"],
        ["answer", f"llm:{language_model}", "Who sleeps?", corpus, "--recipe", "spread-cpu"],
    ]
    online = run_all(commands, tmp_path / "online")
    assert online.returncode == 0, online.stderr
    offline = run_all(commands, tmp_path / "offline", **only_through(silent_server))
    assert offline.returncode == 0, offline.stderr
    assert not was_called(silent_server)


def test_what_is_not_cached_is_given_up_with_one_line(tmp_path, silent_server):
    variables = only_through(silent_server) | {"HF_HUB_CACHE": str(tmp_path / "empty")}
    audit = ["audit", "--data", "allenai/common_gen", "--corpus", "sample"]
    result = run_all([audit], tmp_path / "work", **variables)
    assert (result.returncode, len(result.stderr.splitlines())) == (2, 1)
    assert "no connection" in result.stderr
    assert was_called(silent_server)
