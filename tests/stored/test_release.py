"""What each release showed its users, and what they stored with it; see release_support.py."""

import json
import shutil
from pathlib import Path

import pytest
import release_support as release
import safetensors.torch
import torch
from runs_support import rows
from support import unavailable

from radi.config.migration import RENAMED_KEYS, RETIRED_KEYS
from radi.errors import RadiError
from radi.retrieval.lucene import check_pyserini

HERE = Path(__file__).parent
QUERY = "the cat sleeps"
RETIRED_FLAGS = {"search": ["--select"]}


@pytest.fixture
def enter(tmp_path, monkeypatch):
    """Work in a copy of a format's files. It gives what that release printed."""

    def copy(number):
        folder = shutil.copytree(HERE / f"format-{number}/release", tmp_path / "copy")
        release.add_inputs(folder)
        monkeypatch.chdir(folder)
        monkeypatch.setenv("RADI_CACHE", str(folder / "cache"))
        return json.loads(Path("pinned.json").read_text())

    return copy


@pytest.mark.parametrize("number", [1, 2])
def test_each_flag_and_key_remains_or_is_retired(number):
    then = json.loads((HERE / f"format-{number}/release/pinned.json").read_text())
    now = release.interface()
    for command, flags in then["flags"].items():
        assert set(flags) <= {*now["flags"][command], *RETIRED_FLAGS.get(command, ())}, command
    # A digest leaves defaults out, so with another default it would name another result.
    defaults = now["defaults"] | {name: key.default for name, key in RETIRED_KEYS.items()}
    for old, default in then["defaults"].items():
        name = RENAMED_KEYS.get(old, old)
        assert defaults[name] == default, name
        if name not in RETIRED_KEYS:
            assert set(then["choices"].get(old, ())) <= set(now["choices"].get(name, ())), name


@pytest.mark.parametrize(
    ("number", "name", "recipe"),
    [
        (1, "genie", "genie.yaml"),
        (1, "pointer", "pointer.yaml"),
        (1, "masked", "masked.yaml"),
        (1, "dpr", "dpr/config.yaml"),
        (2, "dpr", "dpr/config.yaml"),
    ],
)
def test_a_killed_run_resumes_to_the_weights_it_would_have_reached(
    number, name, recipe, enter, radi_cli
):
    enter(number)
    result = radi_cli("train", recipe, f"run.dir={name}")
    assert result.status == 0, result.err
    assert rows(Path(name), "start")[-1]["resumed_from"] == 3
    weights = {
        f"{file.relative_to(name)}:{key}": value
        for file in Path(name, "model").rglob("*.safetensors")
        for key, value in safetensors.torch.load_file(file).items()
    }
    expected = safetensors.torch.load_file(f"{name}.safetensors")
    torch.testing.assert_close(weights, expected, rtol=0, atol=1e-6)


def test_a_recipe_with_a_retired_key_resumes_its_run_once_it_is_mended(enter, radi_cli):
    enter(2)
    command = ["train", "dpr.yaml", "run.dir=dpr", "--dry-run", "--json"]
    refusal = radi_cli(*command).refusal()
    assert "dpr.yaml: the key retrieval.fine_tune is retired; set model.family=dpr" in refusal
    Path("dpr.yaml").write_text(Path("dpr.yaml").read_text().replace("fine_tune: true", ""))
    assert radi_cli(*command, "model.family=dpr").json()["resumes_from"] == 3


@pytest.mark.parametrize("family", ["genie", "pointer"])
def test_an_export_writes_the_same_sentence(family, enter, radi_cli):
    expected = enter(1)["sentences"][family]
    record = radi_cli("generate", f"{family}-export", QUERY, "--json").json()
    assert record.items() >= expected.items()


@pytest.mark.parametrize("kind", ["bm25", "lucene", "dpr", "hybrid"])
def test_an_index_gives_the_same_hits_and_is_not_built_again(kind, enter, radi_cli):
    expected = enter(1)["hits"][kind]
    if kind == "lucene":
        try:
            check_pyserini()
        except RadiError as error:
            unavailable(f"needs Pyserini and Java 21: {error}")
    hits = radi_cli("search", f"index-{kind}", QUERY, "--json").json()["hits"]
    assert hits == [pytest.approx(hit, abs=1e-5) for hit in expected]
    dense = ["--encoder=dpr-finished"] if kind in ("dpr", "hybrid") else []
    again = radi_cli("index", "corpus.txt", f"--out=index-{kind}", f"--kind={kind}", *dense)
    assert again.status == 0, again.err


def test_paid_replies_are_not_asked_for_again(enter, radi_cli, monkeypatch):
    """They are stored as OpenAI's. Without a key, a request that is not cached is never sent."""
    expected = enter(1)["endpoint"]["scores"]
    for variable in ("OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setattr("socket.socket.connect", lambda *_: pytest.fail("it connected"))
    keys = ["data.path=sample", "retrieval.corpus=sample", "data.holdout=16", "eval.limit=2"]
    report = radi_cli("evaluate", "endpoint:m", *keys, "eval.metrics=[bleu4]", "--json").json()
    assert report["scores"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("number", "command"),
    [
        (1, release.ANSWER),
        (2, release.ANSWER_AT_LENGTH),
        (2, [*release.WRITE, "sample.clamp=false"]),
    ],
)
def test_a_killed_evaluation_keeps_its_outputs(number, command, enter, radi_cli, monkeypatch):
    enter(number)
    journals = len([*Path().rglob("unfinished-*")])
    # The first were written in bf16, which float32 rightly does not reuse. Any CPU can emulate it.
    monkeypatch.setattr("radi.models.masked.loader.has_bf16", lambda device_type: True)
    result = radi_cli(*command)
    assert result.status == 0, result.err
    assert "Resuming: 1 of 2" in result.err
    assert len([*Path().rglob("unfinished-*")]) == journals - 1


def test_a_result_keeps_its_folder_and_other_settings_reuse_nothing(enter, radi_cli):
    enter(2)
    before = set(Path("runs").rglob("metrics.json"))
    for keys in ([], ["sample.steps=2"]):
        assert radi_cli(*release.WRITE, *keys).status == 0
    assert set(Path("runs").rglob("metrics.json")) == before
    assert "Resuming" not in radi_cli(*release.WRITE, "sample.clamp=false", "seed=1").err
    assert set(Path("runs").rglob("metrics.json")) > before


def test_a_sweep_stays_finished(enter, radi_cli):
    enter(2)
    (cell,) = radi_cli(*release.SWEEP, "--dry-run", "--json").json()["cells"]
    assert cell["status"] == "finished"
