import os
import subprocess
import sys

import pytest
from runs_support import command, finish

import radi


def test_help_imports_nothing_heavy():
    script = "import sys; from radi.cli.app import run; run(['--help']); print(*sys.modules)"
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert {"train", "evaluate", "generate"} <= set(printed.split())
    assert not {"torch", "numpy", "spacy", "omegaconf", "huggingface_hub"} & set(printed.split())


@pytest.mark.parametrize(
    "typed",
    [
        "train tiny train.step=3",
        "train tiny data.path=/no/such",
        "train tiny retrieval.corpus=/no/such",
        "train tiny retrieval.index=/no/such",
        "train tiny train.init=/no/such",
        "evaluate /no/such",
        "evaluate . data.path=/no/such",
        "generate /no/such dog",
        "answer /no/such Why?",
        "export /no/such --out out",
        "sweep ablation-tiny retrieval.corpus=/no/such",
    ],
)
def test_a_wrong_key_or_path_is_reported_before_torch_is_imported(typed, tmp_path):
    script = f"import sys; from radi.cli.app import run; print(run({typed.split()}), *sys.modules)"
    out, err = finish([sys.executable, "-c", script], cwd=tmp_path)
    assert out.startswith("2 ") and "torch" not in out.split()
    assert "/no/such" in err or "train.steps" in err


def test_version(radi_cli):
    assert radi_cli("--version").out == f"radi {radi.__version__}\n"


def test_a_usage_error_is_one_line(radi_cli):
    assert "radi train --help" in radi_cli("train").refusal()
    assert "commongen-cpu" in radi_cli("train", "no-such-recipe").refusal()


def test_text_that_the_locale_lacks_is_escaped(tmp_path, radi_cli):
    (tmp_path / "corpus.txt").write_text("A dog sits in a caf\u00e9.\n", "utf-8")
    assert radi_cli("index", tmp_path / "corpus.txt", "--out", tmp_path / "index").status == 0
    search = command(["search", tmp_path / "index", "dog"])
    out, _ = finish(search, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert "caf\\xe9" in out
