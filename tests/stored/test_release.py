"""What each release offered and stored, as tests/release_support.py wrote it down."""

import json
import shutil
from pathlib import Path

import pytest
import release_support as release
import safetensors.torch
import torch
from runs_support import rows
from support import unavailable

from radi.errors import RadiError
from radi.retrieval.lucene import check_pyserini

RELEASES = sorted(Path(__file__).parent.glob("format-*/release"))


@pytest.fixture(params=RELEASES, ids=lambda path: path.parent.name)
def pinned(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(request.param, tmp_path / "copy"))
    monkeypatch.setenv("RADI_CACHE", str(tmp_path / "copy/cache"))
    return json.loads(Path("pinned.json").read_text())


def test_its_flags_keys_defaults_and_choices_remain(pinned):
    now = release.interface()
    assert pinned["defaults"].items() <= now["defaults"].items()
    for part in ("flags", "choices"):
        for name, offered in pinned[part].items():
            assert set(offered) <= set(now[part][name]), name


@pytest.mark.parametrize("sweep", release.SWEEPS)
def test_a_shipped_sweeps_cells_keep_their_folders(sweep, pinned, radi_cli):
    cells = radi_cli("sweep", sweep, "--dry-run", "--json").json()["cells"]
    assert set(pinned["cells"][sweep]) <= {cell["results"] for cell in cells}


@pytest.mark.parametrize("name", release.RECIPES)
def test_a_killed_run_resumes_to_the_weights_it_would_have_reached(name, pinned, radi_cli):
    result = radi_cli("train", f"{name}.yaml", f"run.dir={name}")
    assert result.status == 0, result.err
    assert rows(Path(name), "start")[-1]["resumed_from"] == 3
    expected = safetensors.torch.load_file(f"{name}.safetensors")
    torch.testing.assert_close(release.model_weights(name), expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize("family", ["genie", "pointer"])
def test_an_export_writes_the_same_sentence(family, pinned, radi_cli):
    record = radi_cli("generate", f"{family}-export", release.QUERY, "--json").json()
    assert record.items() >= pinned["sentences"][family].items()


@pytest.mark.parametrize("kind", release.KINDS)
def test_an_index_gives_the_same_hits_and_is_not_built_again(kind, pinned, radi_cli):
    if kind == "lucene":
        try:
            check_pyserini()
        except RadiError as error:
            unavailable(f"needs Pyserini and Java 21: {error}")
    hits = radi_cli("search", f"index-{kind}", release.QUERY, "--json").json()["hits"]
    assert hits == [pytest.approx(hit, abs=1e-5) for hit in pinned["hits"][kind]]
    dense = ["--encoder=dpr-finished"] * (kind in ("dpr", "hybrid"))
    again = radi_cli("index", "corpus.txt", f"--out=index-{kind}", f"--kind={kind}", *dense)
    assert again.status == 0, again.err


def test_paid_replies_and_cached_indexes_keep_their_places(pinned, radi_cli, monkeypatch):
    for variable in ("OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(variable, raising=False)
    report = radi_cli(*release.ASK_ENDPOINT, "--json").json()
    assert report["scores"] == pytest.approx(pinned["endpoint"]["scores"])
    indexes = sorted(path.name for path in Path("cache/indexes").iterdir())
    assert indexes == pinned["endpoint"]["indexes"]


def test_a_killed_evaluation_keeps_its_answers(pinned, radi_cli, monkeypatch):
    # They were written in bf16, and float32 rightly does not reuse them. Any CPU can emulate it.
    monkeypatch.setattr("radi.models.masked.loader.has_bf16", lambda device_type: True)
    result = radi_cli(*release.ANSWER)
    assert result.status == 0, result.err
    assert "Resuming: 1 of 2" in result.err
