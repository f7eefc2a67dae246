"""A key that changes nothing must not pass for an ablation."""

import pytest
from support import ROOT

STORED = ROOT / "tests/stored/format-1"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def plan(radi_cli, tmp_path, text):
    (tmp_path / "grid.yaml").write_text(text)
    return radi_cli("sweep", "grid.yaml", "--dry-run")


@pytest.mark.parametrize(
    ("start", "axis"),
    [
        ("recipe: commongen-cpu", "model.genie.decoder_layers: [1, 2]"),
        ("recipe: genie-cpu", "model.genie.decoder_layers: [1, 2]"),
        ("recipe: tiny", "model.pointer.width: [32, 64]"),
        ("recipe: tiny", "at_evaluation.sample.wave: [2, 3]"),
        ("recipe: tiny", "retrieval.pooling: [cls, mean]"),
        ("recipe: tiny\nset: {train.init: start}", "model.genie.width: [32, 64]"),
        ("recipe: spread-cpu", "sample.steps: [2, 4]"),
        ("set: {evaluate: copy}", "sample.steps: [2, 4]"),
        (f"set: {{evaluate: {STORED}/genie}}", "sample.block_words: [2, 3]"),
    ],
)
def test_a_sweep_over_an_unread_key_is_refused(start, axis, radi_cli, tmp_path):
    refusal = plan(radi_cli, tmp_path, f"{start}\ngrid:\n  {axis}").refusal()
    assert f"the axis {axis.partition(':')[0]} would give equal results" in refusal


def test_an_axis_that_some_cells_read_is_kept(radi_cli, tmp_path):
    axes = "{retrieval.kind: [bm25, dpr], retrieval.pooling: [cls, mean]}"
    assert len(plan(radi_cli, tmp_path, f"recipe: tiny\ngrid: {axes}").out.splitlines()) == 3


def test_an_unread_setting_of_a_sweep_gets_a_warning(radi_cli):
    result = radi_cli("sweep", "ablation-tiny", "model.pointer.width=64", "--dry-run")
    assert result.status == 0 and "model.pointer.width has no effect" in result.err


def test_only_unread_overrides_of_a_run_get_a_warning(radi_cli):
    keys = ("model.pointer.width=64", "retrieval.pooling=cls", "model.genie.heads=4")
    result = radi_cli("train", "tiny", *keys, "--dry-run")
    warned = [line.split()[1] for line in result.err.splitlines() if "has no effect" in line]
    assert (result.status, warned) == (0, ["model.pointer.width", "retrieval.pooling"])


@pytest.mark.parametrize(("candidates", "warns"), [(1, True), (2, False)])
def test_the_penalty_needs_several_candidates(candidates, warns, radi_cli):
    keys = (f"sample.candidates={candidates}", "sample.extra_word_penalty=0.1")
    result = radi_cli("generate", STORED / "pointer/model", "dog ball", *keys)
    assert (result.status, "extra_word_penalty has no effect" in result.err) == (0, warns)


def test_an_axis_that_only_the_evaluation_reads_is_kept(radi_cli, tmp_path):
    fixed = "{sample.candidates: 1, at_evaluation.sample.candidates: 2}"
    text = f"recipe: tiny\nset: {fixed}\ngrid: {{sample.extra_word_penalty: [0, 0.1]}}"
    assert len(plan(radi_cli, tmp_path, text).out.splitlines()) == 2


@pytest.mark.parametrize(("family", "warns"), [("genie", True), ("pointer", False)])
def test_a_trained_model_warns_of_another_familys_key(family, warns, radi_cli):
    result = radi_cli("generate", STORED / family / "model", "dog ball", "sample.block_words=2")
    assert (result.status, "sample.block_words has no effect" in result.err) == (0, warns)


@pytest.mark.parametrize(
    ("recipe", "setting"),
    [
        ("spread-cpu", "train.fewest_passages=1"),
        ("dpr", "train.fewest_passages=1"),
        ("ranker", "data.caption_examples=5"),
    ],
)
def test_a_key_that_changes_the_batches_is_read(recipe, setting, radi_cli):
    assert (
        "no effect" not in radi_cli("train", recipe, setting, "data.path=sample", "--dry-run").err
    )


def test_cells_with_encoders_of_one_name_have_different_labels(radi_cli, tmp_path):
    axes = "{retrieval.kind: [dpr], retrieval.encoder: [a/dpr-ctx_encoder-1, a/dpr-ctx_encoder-2]}"
    (tmp_path / "grid.yaml").write_text(f"recipe: tiny\ngrid: {axes}")
    first, second = radi_cli("sweep", "grid.yaml", "--dry-run", "--json").json()["cells"]
    assert first["label"] != second["label"]
