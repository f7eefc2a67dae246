"""The real hub client against a small hub on loopback."""

import hashlib
import io
import json
import re
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import huggingface_hub
import pyarrow
import pyarrow.parquet
import pytest
from huggingface_hub import constants

from radi.data import hub
from radi.data.datasets import available_splits, load_split
from radi.data.hub import model_file, model_folder
from radi.data.records import Example
from radi.errors import RadiError

COMMIT = "a" * 40
CARD = """---
configs:
- config_name: en
  data_files: data/en_*
- config_name: de
  data_files:
  - {split: train, path: data/de_train.parquet}
  - {split: validation, path: [data/de_held_out*]}
---
"""


def parquet(*targets):
    rows = [{"concept_set_idx": 0, "concepts": ["dog", "run"], "target": text} for text in targets]
    content = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), content)
    return content.getvalue()


REPOSITORIES = {
    "lab/model": {
        "config.json": b"{}",
        "a.safetensors": b"a",
        "b.safetensors": b"b",
        "c.bin": b"c",
    },
    "allenai/common_gen": {
        "data/train-00000-of-00001.parquet": parquet("A dog runs.", "Dogs ran."),
        "data/validation-00000-of-00001.parquet": parquet("Run, dog."),
        "data/test-00000-of-00001.parquet": parquet(""),
    },
    "lab/folders": {
        "README.md": b"A card without metadata.",
        "dataset_infos.json": b"{}",
        **{f"{name}/train-00000-of-00001.parquet": parquet(name) for name in ("en", "de")},
    },
    "lab/cardless": {f"{name}/train/0.parquet": parquet(name) for name in ("en", "de")},
    "lab/carded": {
        "README.md": CARD.encode(),
        "data/en_train.parquet": parquet("en"),
        "data/de_train.parquet": parquet("de"),
        "data/de_held_out[1].parquet": parquet("de, held out"),
    },
    "lab/single": {"only/train.parquet": parquet("only")},
    "lab/preferring": {
        "README.md": CARD.replace("name: de", "name: de\n  default: true").encode(),
        **{f"data/{name}_train.parquet": parquet(name) for name in ("en", "de")},
    },
    "lab/with_corpus": {
        "README.md": b"---\nconfigs:\n- {config_name: asked, data_files: asked.json}\n"
        b"- {config_name: corpus, data_files: corpus.json}\n---\n",
        "asked.json": b"[]",
        "corpus.json": b"[]",
    },
}


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        route = re.match(
            r"(?:/api)?(?:/models|/datasets)?/(\w+/\w+)(?:/(\w+)/\w+/?([^?]*))?", unquote(self.path)
        )
        name, action, filename = route.groups() if route else (None, None, None)
        files = REPOSITORIES.get(name)
        if files is None:
            self.answer(404, b"", "RepoNotFound")
        elif action == "tree":
            tree = [
                {"type": "file", "path": n, "size": len(c), "oid": COMMIT} for n, c in files.items()
            ]
            self.answer(200, json.dumps(tree).encode())
        elif action != "resolve":
            siblings = [{"rfilename": name} for name in files]
            self.answer(200, json.dumps({"id": name, "sha": COMMIT, "siblings": siblings}).encode())
        elif filename in files:
            self.answer(200, files[filename])
        else:
            self.answer(404, b"", "EntryNotFound")

    do_HEAD = do_GET

    def answer(self, status, content, error=""):
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.send_header("ETag", hashlib.sha1(content).hexdigest())
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("X-Error-Code", error)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content)

    def log_message(self, *_):
        pass


def point_at(port, monkeypatch):
    """What HF_ENDPOINT does, which the client reads only on import."""
    endpoint = f"http://127.0.0.1:{port}"
    template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, endpoint)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "ENDPOINT", endpoint)


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        point_at(server.server_port, monkeypatch)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        yield server
        server.shutdown()


def names(folder):
    return sorted(file.name for file in folder.iterdir())


def test_commongen_downloads_once(server):
    sets = [Example(("dog", "run"), ("A dog runs.", "Dogs ran."))]
    assert load_split("allenai/common_gen", "train") == sets
    server.requests.clear()
    assert available_splits("allenai/common_gen") == ["train", "dev", "test"]
    assert load_split("allenai/common_gen", "dev")[0].references == ("Run, dog.",)
    assert load_split("allenai/common_gen", "test") == [Example(("dog", "run"))]
    assert server.requests == []


def fetched(server):
    return {path.rpartition(f"{COMMIT}/")[2] for path in server.requests if ".parquet" in path}


def target(name, split="train"):
    return load_split(name, split)[0].references[0]


@pytest.mark.parametrize("name", ["lab/folders", "lab/cardless", "lab/carded"])
def test_configurations_are_listed_first_and_only_the_named_one_downloads(server, name):
    with pytest.raises(RadiError, match=f"several configurations; .*(en, de|de, en).* {name}:"):
        load_split(name, "train")
    with pytest.raises(RadiError, match=r"no configuration fr; name one of (en, de|de, en)"):
        load_split(f"{name}:fr", "train")
    assert fetched(server) == set()
    assert (target(f"{name}:en"), len(fetched(server))) == ("en", 1)
    server.requests.clear()
    assert (available_splits(f"{name}:en"), server.requests) == (["train"], [])
    assert target(f"{name}:de") == "de"
    with pytest.raises(RadiError, match="several configurations"):
        load_split(name, "train")


def test_the_card_tells_a_files_split_and_a_command_takes_the_name(radi_cli):
    assert target("lab/carded:de", "dev") == "de, held out"
    keys = ["data.path=lab/carded:de", "retrieval.kind=none", "data.holdout=0", "eval.every=0"]
    plan = radi_cli("train", "tiny", *keys, "--dry-run", "--json").json()
    assert plan["data"].startswith("lab/carded:de"), plan["missing"]


def test_no_name_is_needed_where_there_is_no_choice():
    assert (target("lab/single"), target("lab/preferring")) == ("only", "de")
    assert {"asked.json", "corpus.json"} < set(names(hub.dataset_path("lab/with_corpus", ["*"])))


@pytest.mark.parametrize("listed", [True, False], ids=["by radi", "by another program"])
def test_a_cache_without_the_card_serves_offline(monkeypatch, listed):
    place = {"repo_id": "lab/folders", "repo_type": "dataset"}
    if listed:
        huggingface_hub.snapshot_download(**place, allow_patterns=hub.DATA_FILES)
    else:
        huggingface_hub.hf_hub_download(**place, filename="de/train-00000-of-00001.parquet")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert target("lab/folders:de") == "de"


def test_a_model_is_completed_and_then_needs_no_network(server):
    patterns = ["*.json", "*.safetensors", "optional.txt"]
    assert model_file("lab/model", "config.json").read_text() == "{}"
    folder = model_folder("lab/model", patterns)
    assert names(folder) == ["a.safetensors", "b.safetensors", "config.json"]
    server.requests.clear()
    assert model_folder("lab/model", patterns) == folder
    assert model_file("lab/model", "a.safetensors") == folder / "a.safetensors"
    assert server.requests == []


def test_a_broken_off_download_is_never_taken_for_whole(monkeypatch):
    (model_folder("lab/model", ["*.safetensors"]) / "b.safetensors").unlink()
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(RadiError, match="HF_HUB_OFFLINE"):
        model_folder("lab/model", ["*.safetensors"])
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    assert len(names(model_folder("lab/model", ["*.safetensors"]))) == 2


def test_another_programs_download_serves_offline(monkeypatch):
    huggingface_hub.hf_hub_download("lab/model", "config.json")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert names(model_folder("lab/model", ["*.json", "optional.txt"])) == ["config.json"]


def test_what_the_hub_lacks_is_named():
    with pytest.raises(RadiError, match=r"lab/none is no file or folder here.*HTTP 404"):
        load_split("lab/none", "dev")
    with pytest.raises(RadiError, match=r"none of \*\.onnx"):
        model_folder("lab/model", ["*.onnx"])
    for _ in ("asking the hub", "from the cache"):
        with pytest.raises(RadiError, match=r"lab/model.*vocab\.txt"):
            model_file("lab/model", "vocab.txt")


@pytest.mark.parametrize("listens", [False, True], ids=["refusing", "silent"])
def test_a_hub_that_does_not_answer_is_given_up(monkeypatch, listens):
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if listens:
            port.listen()
        point_at(port.getsockname()[1], monkeypatch)
        monkeypatch.setattr(hub, "SECONDS_TO_ANSWER", 0.2)
        with pytest.raises(RadiError, match="no connection"):
            model_file("lab/model", "config.json")


def test_a_local_path_never_reaches_the_hub(tmp_path, server):
    (tmp_path / "config.json").touch()
    assert model_folder(str(tmp_path), ["*"]) == tmp_path
    assert model_file(str(tmp_path), "config.json") == tmp_path / "config.json"
    with pytest.raises(RadiError, match=r"has no vocab\.txt"):
        model_file(str(tmp_path), "vocab.txt")
    with pytest.raises(RadiError, match="neither a folder nor a hub name"):
        model_folder(str(tmp_path / "none"), ["*"])
    assert server.requests == []


def test_a_pinned_commit_downloads_once_and_is_never_a_local_folder(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "lab/model").mkdir(parents=True)
    folder = model_folder("lab/model", ["*.json", "optional.txt"], COMMIT)
    assert (folder.name, names(folder)) == (COMMIT, ["config.json"])
    assert not any("/main" in path for path in server.requests)
    server.requests.clear()
    assert model_folder("lab/model", ["*.json", "optional.txt"], COMMIT) == folder
    with pytest.raises(RadiError, match="not a hub name with a commit"):
        model_folder("lab/model", ["*.json"], "../..")
    assert server.requests == []
