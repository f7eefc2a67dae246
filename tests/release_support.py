"""Write down what a release offers and stores, for tests/stored/test_release.py.

    PYTHONPATH=RELEASE_CHECKOUT python tests/release_support.py tests/stored/format-N/release

It needs Java 21 and the extras. The runs and an evaluation are really killed, part of the way.
"""

import contextlib
import io
import json
import os
import shutil
import signal
import sys
from pathlib import Path
from unittest.mock import patch

import safetensors.torch
import typer.main
import yaml
from endpoint_support import serving

from radi.cli.app import app, run
from radi.config.keys import all_keys

FIRST_FORMAT = Path(__file__).resolve().parent / "stored/format-1"
KINDS = ("bm25", "lucene", "dpr", "hybrid")
SWEEPS = ("ablation", "ablation-cpu", "ablation-tiny", "spread", "spread-cpu")
QUERY = "the cat sleeps"
ASK_ENDPOINT = ["evaluate", "endpoint:m", "data.path=sample", "retrieval.corpus=sample"]
ASK_ENDPOINT += ["data.holdout=16", "eval.limit=2", "eval.metrics=[bleu4]", "--out=asked"]
ANSWER = ["evaluate", "backbone", "data.path=train.csv", "masked.batch_size=1", "--out=answers"]

_TRAIN = {"steps": 6, "batch_size": 2, "learning_rate": 1e-4, "warmup_steps": 2}
_TRAIN |= {"precision": "fp32", "checkpoint_every": 3, "log_every": 1}
_COMMON = {"data.path": "train.jsonl", "data.holdout": 0, "train": _TRAIN, "model.dropout": 0.1}
_SIZES = {"width": 8, "heads": 2, "encoder_layers": 1, "decoder_layers": 1}
_WRITER = _COMMON | {"model.source_length": 32, "model.target_length": 10, "retrieval.top_k": 1}
RECIPES = {
    "genie": _WRITER
    | {"model.family": "genie", "model.genie": _SIZES | {"encoder_feed_forward": 8}}
    | {"model.genie.embedding_width": 8, "model.genie.diffusion_steps": 20},
    "pointer": _WRITER | {"model.pointer": _SIZES | {"feed_forward": 8}},
    "masked": _COMMON
    | {"data.path": "train.csv", "data.task": "qa", "retrieval.top_k": 1, "qa.instruction": ""}
    | {"model.family": "masked", "model.pretrained": "backbone"}
    | {"masked.gen_length": 4, "masked.steps": 2},
    "dpr": _COMMON
    | {"retrieval": {"fine_tune": True, "top_k": 1, "encoder": "backbone", "pooling": "mean"}},
}


def interface():
    commands = typer.main.get_command(app).commands
    return {
        "flags": {
            name: [flag for one in command.params for flag in one.opts if flag.startswith("-")]
            for name, command in commands.items()
        },
        "defaults": {name: key.default for name, key in all_keys().items()},
        "choices": {name: list(key.choices) for name, key in all_keys().items() if key.choices},
    }


def model_weights(run_folder):
    files = sorted(Path(run_folder, "model").rglob("*.safetensors"))
    return {
        f"{file.relative_to(run_folder)}:{name}": value
        for file in files
        for name, value in safetensors.torch.load_file(file).items()
    }


def _radi(*arguments):
    with contextlib.redirect_stdout(io.StringIO()) as out:
        assert run(list(arguments)) == 0
    return json.loads(out.getvalue()) if "--json" in arguments else None


def _kill(arguments, owner, method, is_due):
    original = getattr(owner, method)

    def fatal(*given):
        original(*given)
        if is_due(*given):
            os.kill(os.getpid(), signal.SIGKILL)

    if not (child := os.fork()):
        with patch.object(owner, method, fatal):
            os._exit(run(arguments))
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL


def _write_runs():
    from radi.evaluation.journal import Journal
    from radi.training.tracking import Recorder

    sentences = {}
    for name, recipe in RECIPES.items():
        Path(f"{name}.yaml").write_text(yaml.safe_dump(recipe))
        _radi("train", f"{name}.yaml", "run.dir=whole")
        safetensors.torch.save_file(model_weights("whole"), f"{name}.safetensors")
        if name in ("genie", "pointer"):
            _radi("export", "whole", f"--out={name}-export", "sample.candidates=3")
            sentences[name] = _radi("generate", f"{name}-export", QUERY, "--json")
        shutil.move("whole", "dpr-finished") if name == "dpr" else shutil.rmtree("whole")
        training = ["train", f"{name}.yaml", f"run.dir={name}"]
        _kill(training, Recorder, "record", lambda _, event, step, row: step == 5)
    _kill(ANSWER, Journal, "add", lambda _, answers: answers)
    return sentences


def _write_indexes():
    Path("corpus.txt").write_text("A dog barks.\nThe cat sleeps here.\nHere a dog sleeps.\n")
    for kind in KINDS:
        dense = ["--encoder=dpr-finished"] * (kind in ("dpr", "hybrid"))
        _radi("index", "corpus.txt", f"--out=index-{kind}", f"--kind={kind}", *dense)
        record = Path(f"index-{kind}/index.json")
        record.write_text(record.read_text().replace(f"{Path.cwd()}/", ""))
    return {kind: _radi("search", f"index-{kind}", QUERY, "--json")["hits"] for kind in KINDS}


def _ask_endpoint():
    """Replies stored as OpenAI's: without a key, a request that is not cached is never sent."""
    import openai

    with serving() as server:
        client = openai.OpenAI(base_url=f"http://127.0.0.1:{server.server_port}/v1", api_key="k")
        with patch("radi.models.baselines.endpoint.EndpointGenerator._client", client):
            scores = _radi(*ASK_ENDPOINT, "--json")["scores"]
    shutil.rmtree("asked")
    indexes = sorted(path.name for path in Path("cache/indexes").iterdir())
    for folder in set(Path("cache").iterdir()) - {Path("cache/answers")}:
        shutil.rmtree(folder)
    return {"scores": scores, "indexes": indexes}


def main(folder):
    shutil.copytree(FIRST_FORMAT / "masked/backbone", folder / "backbone")
    for file in ("train.jsonl", "masked/train.csv"):
        shutil.copy(FIRST_FORMAT / file, folder)
    os.chdir(folder)
    os.environ["RADI_CACHE"] = "cache"
    pinned = interface()
    cells = {name: _radi("sweep", name, "--dry-run", "--json")["cells"] for name in SWEEPS}
    pinned["cells"] = {name: [cell["results"] for cell in own] for name, own in cells.items()}
    # Paths stay relative, so that the folder can be copied.
    with patch("radi.config.keys.absolute", str):
        pinned |= {"sentences": _write_runs(), "hits": _write_indexes()}
    shutil.rmtree("cache")
    pinned["endpoint"] = _ask_endpoint()
    Path("pinned.json").write_text(json.dumps(pinned, indent=1) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
