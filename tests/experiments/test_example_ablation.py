"""examples/ablation/run.sh, on the sample."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from runs_support import predictions
from support import ROOT, hub_model, unavailable

from radi.config.bundled import SAMPLE
from radi.config.retrieval import DEFAULT_ENCODER
from radi.errors import RadiError
from radi.retrieval.lucene import check_pyserini


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    try:
        java = check_pyserini()
    except RadiError as error:
        unavailable(f"needs Pyserini and Java 21: {error}")
    hub_model(DEFAULT_ENCODER)
    out, path = (
        tmp_path_factory.mktemp("example"),
        [Path(sys.executable).parent, os.environ["PATH"]],
    )
    keys = ["train.steps=20", "eval.every=10", "eval.limit=8", "eval.trace=0"]
    keys += ["eval.metrics=[bleu4]", "eval.protocol=nlg-eval"]
    done = subprocess.run(
        [ROOT / "examples/ablation/run.sh", "tiny", "sample", SAMPLE / "corpus.txt", out, *keys],
        env=os.environ | {"PATH": os.pathsep.join(map(str, path)), "JAVA_HOME": java},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return out


def test_from_pyserinis_hits_to_a_table_and_a_model(out):
    assert (out / "pyserini.trec").read_text().split()[5] == "Anserini"
    assert all(len(predictions(out / f"run/eval/dev-step-{step}")) == 8 for step in (10, 20))
    assert (out / "run/report/score-against-step.pdf").is_file()
    table = (out / "table/table.md").read_text()
    for label in ("BM25", "pyserini", "all-MiniLM-L6-v2"):
        (row, *_) = (line for line in table.splitlines() if line.startswith(f"| {label}"))
        assert row.count("|") == 5
    assert not (out / "corpus").exists()
    assert len((out / "after.txt").read_text().splitlines()) == 3
    if shutil.which("pdflatex"):
        log = (out / "table/paper.log").read_text(errors="replace")
        assert "Output written" in log and "Overfull" not in log
