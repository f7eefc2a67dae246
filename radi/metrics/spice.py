"""Official SPICE, run as a separate program, with parses that are paid for once."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from radi.errors import RadiError
from radi.metrics.base import Measurement, References, Sentences, mean_of
from radi.metrics.corenlp import installed_jars
from radi.metrics.java import JavaServer, bundled, java_command
from radi.progress import Progress
from radi.runs.atomic import write_text
from radi.runs.cache import cache_folder
from radi.runs.fingerprint import fingerprint

DRIVER_FOLDER = Path(__file__).parent / "jvm"
_SENTENCES_AT_ONCE = 250
_MAX_THREADS = 8
_FORMAT_VERSION = 1

_server = JavaServer("SPICE")
Parses = dict[str, list[list[str]]]


def spice(predictions: Sentences, references: References) -> Measurement:
    parses = _parses([text for group in references for text in group], known={})
    parses |= _parses(list(predictions), known=parses)
    requests = [
        {"test": parses[prediction], "refs": [one for text in group for one in parses[text]]}
        for prediction, group in zip(predictions, references, strict=True)
    ]
    return mean_of(_ask(requests))


def parse(sentences: Sentences) -> Parses:
    """The scene-graph tuples of each sentence."""
    return _ask([{"parse": list(sentences)}])[0]


def class_path() -> str:
    jars = [*installed_jars(), bundled("spice/spice-1.0.jar"), bundled("spice/lib") / "*"]
    return os.pathsep.join(map(str, [DRIVER_FOLDER, *jars]))


def _parses(sentences: list[str], known: Parses) -> Parses:
    file = parse_file(sentences)
    parses = _load_parses(file)
    wanted = [text for text in dict.fromkeys(sentences) if text not in parses]
    if not wanted:
        return parses
    parses |= {text: known[text] for text in wanted if text in known}
    wanted = [text for text in wanted if text not in known]
    with Progress("Parsing for SPICE", len(wanted)) as progress:
        for start in range(0, len(wanted), _SENTENCES_AT_ONCE):
            batch = wanted[start : start + _SENTENCES_AT_ONCE]
            parses |= parse(batch)
            progress.update(len(batch))
    _save_parses(file, parses)
    return parses


def _ask(requests: Sequence[dict[str, Any]]) -> list[Any]:
    java_command()  # Without Java, CoreNLP is not the first thing to ask for.
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    threads = min(cores or 1, _MAX_THREADS)
    arguments = ["-Xmx8G", "-cp", class_path(), "SpiceServer", str(threads)]
    return list(map(json.loads, _server.ask(arguments, list(map(json.dumps, requests)))))


def parse_file(sentences: list[str]) -> Path:
    """The file for a whole list of sentences, such as the references of a split."""
    name = fingerprint(sorted(set(sentences)))
    return cache_folder("spice-parses", f"{name}.v{_FORMAT_VERSION}.json")


def _load_parses(file: Path) -> Parses:
    """What `_save_parses` wrote. An absent or damaged file is an empty cache."""
    with suppress(OSError, ValueError, KeyError, TypeError, RecursionError):
        stored = json.loads(file.read_bytes())
        if stored["checksum"] == fingerprint(stored["parses"]):
            return dict(stored["parses"])
    return {}


def _save_parses(file: Path, parses: Parses) -> None:
    """A cache that cannot be written costs time, not the score."""
    with suppress(RadiError, OSError):
        write_text(file, json.dumps({"checksum": fingerprint(parses), "parses": parses}))
