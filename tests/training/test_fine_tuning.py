import csv
import json

import pytest
import torch
from runs_support import FAMILIES, losses, rows, training
from support import shared

import radi
from radi.config.bundled import SAMPLE
from radi.config.recipes import load_config


@pytest.fixture
def pairs(tmp_path):
    """Free-text pairs with columns of the user's own naming."""
    sentences = (SAMPLE / "corpus.txt").read_text().splitlines()
    (tmp_path / "pairs").mkdir()
    for split, part in (("train", sentences[:60]), ("dev", sentences[60:65])):
        with (tmp_path / "pairs" / f"{split}.csv").open("w", newline="") as file:
            table = [(f"Say this, please: {text}", text) for text in part]
            csv.writer(file).writerows([("ask", "reply"), *table])
    columns = ["data.source_column=ask", "data.target_column=reply"]
    return [f"data.path={tmp_path / 'pairs'}", *columns, "data.holdout=4"]


@pytest.mark.parametrize("retrieval", ["none", "bm25"])
@pytest.mark.parametrize("family", FAMILIES)
def test_own_pairs_train_and_generate(radi_cli, tmp_path, pairs, family, retrieval):
    settings = [*FAMILIES[family], *pairs, f"retrieval.kind={retrieval}", "--json"]
    report = radi_cli(*training(tmp_path / "run", *settings)).json()
    assert (report["count"], list(report["missing"])) == (5, ["coverage"])
    written = tmp_path / "run/eval/dev/predictions.jsonl"
    references = ["--references", tmp_path / "pairs", *pairs[1:3], "--metrics", "rouge_l", "--json"]
    scored = radi_cli("score", written, *references).json()
    assert scored["scores"]["rouge_l"] == report["scores"]["rouge_l"]
    text = "Say this, please: the dog runs."
    (record,) = radi_cli("generate", tmp_path / "run", text, "--json").json_lines()
    assert (record["concepts"], record["source"]) == ([], text)
    assert len(record["passages"]) == {"none": 0, "bm25": 2}[retrieval]


def test_a_single_file_is_trained_on_without_a_final_evaluation(radi_cli, tmp_path):
    result = radi_cli(*training(tmp_path, f"data.path={SAMPLE / 'train.jsonl'}"))
    assert (result.status, result.out) == (0, "")
    assert (tmp_path / "model/model.safetensors").exists()
    assert not (tmp_path / "eval").exists()
    assert "was trained on this file" in radi_cli("evaluate", tmp_path).refusal()


@pytest.mark.parametrize("part", ["", "model", "checkpoints/step-0000006.ckpt"])
def test_fine_tuning_starts_from_any_model(trained, radi_cli, tmp_path, part):
    settings = [*FAMILIES[trained.name], f"train.init={trained / part}", "train.learning_rate=0"]
    assert radi_cli(*training(tmp_path, *settings, "train.steps=1", "seed=5")).status == 0
    ours, theirs = (radi.load(run).model.state_dict() for run in (tmp_path, trained))
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0)


def test_an_imported_genie_checkpoint_is_fine_tuned_by_the_papers_recipe(radi_cli, tmp_path):
    tiny = shared("genie/tiny")
    source = [tiny / "model_checkpoint-120000", "--encoder", tiny / "encoder"]
    assert radi_cli("import-genie", *source, "--out", tmp_path / "genie").status == 0
    settings = [f"train.init={tmp_path / 'genie'}", f"run.dir={tmp_path / 'run'}"]
    settings += ["data.path=sample", "model.source_length=160", "train.steps=2", "eval.limit=2"]
    result = radi_cli("train", "radi4gcr", *settings, "train.batch_size=4", "eval.metrics=bleu4")
    assert result.status == 0, result.err
    assert "encoder starts from" not in result.err
    assert rows(tmp_path / "run", "start")[0]["parameters"] < 10**6


def test_pretraining_on_plain_text_learns_and_can_be_fine_tuned(radi_cli, tmp_path):
    size = load_config("tiny").model.genie
    names = ["width", "heads", "encoder_feed_forward", "encoder_layers", "decoder_layers"]
    settings = [f"model.genie.{name}={getattr(size, name)}" for name in names]
    settings += ["model.pretrained=null", "train.steps=20", "train.batch_size=4"]
    settings += ["train.warmup_steps=1", "train.learning_rate=0.01", "model.target_length=60"]
    text, run = SAMPLE / "corpus.txt", tmp_path / "pretrained"
    result = radi_cli("train", "pretrain", f"data.path={text}", f"run.dir={run}", *settings)
    assert result.status == 0, result.err
    first, last = losses(run)
    assert last < 0.8 * first
    assert radi_cli(*training(tmp_path / "tuned", f"train.init={run}")).status == 0
    origin = json.loads((tmp_path / "tuned/model/config.json").read_text())["origin"]
    assert origin["source"] == "concepts"
    assert radi.load(tmp_path / "tuned").model.tokenizer.get_vocab() == (
        radi.load(run).model.tokenizer.get_vocab()
    )
