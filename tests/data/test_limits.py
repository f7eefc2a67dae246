"""Each stated limit refuses its input with one line, in a process with little memory and time."""

import gzip
import subprocess
import sys
from itertools import pairwise

import pytest

CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (600_000_000,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (30,) * 2)
from radi.config.recipes import load_config
from radi.data.datasets import load_split
from radi.errors import RadiError
try:
    load_config(sys.argv[1]) if sys.argv[1].endswith("yaml") else load_split(sys.argv[1], "dev")
except RadiError as error:
    print(error)
"""


def gigabyte_of(piece, start=b""):
    return gzip.compress(start) + gzip.compress(piece * (1_000_000 // len(piece))) * 1000


def aliases(template):
    lines = (template.format(at=at, all=", ".join([f"*a{at - 1}"] * 9)) for at in range(1, 30))
    return "\n".join(["a0: &a0 {x: 1}", *lines]).encode()


def references():
    keys = ["run.dir", "data.path", "data.source_column", "data.target_column", "train.init"]
    lines = (f"{key}: {f'${{{before}}}' * 300}" for before, key in pairwise(keys))
    return "\n".join(lines).encode()


CASES = {
    "line.jsonl": (lambda: gigabyte_of(b"x"), "line 1: over 10,000,000 characters"),
    "lines.txt": (lambda: gigabyte_of(b"\n", b"dog\n"), "unpacks to over 200 times"),
    "spaces.csv": (lambda: gigabyte_of(b" "), "unpacks to over 200 times"),
    "array.json": (lambda: gigabyte_of(b"[],", b"["), "unpacks to over 200 times"),
    "deep.json": (lambda: b"[" * 5_000_000, "nested over 100 deep"),
    "cell.csv": (
        lambda: b'source,target\na,"' + (b"x" * 999 + b"\n") * 11_000,
        "line 2: a cell is over 10,000,000 characters",
    ),
    "long.yaml": (lambda: gigabyte_of(b"# a comment\n"), "over 1,000,000 characters"),
    "wide.yaml": (lambda: b"seed: [" + b"1," * 400_000 + b"]", "limit of 20000"),
    "deep.yaml": (lambda: b"seed: " + b"[" * 900_000, "line 1: nested over 20 deep"),
    "aliases.yaml": (lambda: aliases("a{at}: &a{at} [{all}]"), "limit of 20000"),
    "merges.yaml": (lambda: aliases("a{at}: &a{at} {{<<: [{all}]}}"), "limit of 20000"),
    "cycle.yaml": (lambda: b"train: &a {steps: *a}", "recursive aliases"),
    "references.yaml": (references, "over 16 ${key} references"),
}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the memory cap")
@pytest.mark.parametrize("name", CASES)
def test_past_a_limit_the_refusal_needs_little_memory(tmp_path, name):
    content, message = CASES[name]
    (tmp_path / name).write_bytes(content())
    command = [sys.executable, "-c", CAPPED, tmp_path / name]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-1000:]
    (line,) = result.stdout.splitlines()
    assert name in line
    assert message in line
