import json
import shutil
import signal
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest
import torch
import yaml
from runs_support import FAMILIES, checkpoints, losses, predictions, rows, training
from safetensors.torch import load_file
from support import hub_model, shared
from torch.nn.attention import SDPBackend, sdpa_kernel

from radi.config.bundled import SAMPLE
from radi.config.recipes import load_config
from radi.data.order import PairOrder
from radi.data.records import Example, Passage
from radi.runs.checkpoint import read_checkpoint
from radi.tasks.base import task_of
from radi.text.copies import CopyFinder


@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="needs Linux")
def test_training_keeps_the_handler_of_sigsegv_that_java_needs(radi_cli, tmp_path):
    """Here it is pytest's, which Python's `signal` knows no more of than of Lucene's JVM's."""
    assert radi_cli(*training(tmp_path / "run", "train.steps=1", "eval.limit=1")).status == 0
    caught = Path("/proc/self/status").read_text().partition("SigCgt:")[2].split()[0]
    assert int(caught, 16) >> (signal.SIGSEGV - 1) & 1


def test_a_run_folder_records_what_happened(trained):
    (start,) = rows(trained, "start")
    assert (start["world_size"], start["resumed_from"]) == (1, 0)
    assert torch.__version__.startswith(start["versions"]["torch"])
    assert all(start["fingerprints"][name] for name in ("data", "corpus"))
    steps = rows(trained, "train")
    assert [row["step"] for row in steps] == [1, 2, 3, 4, 5, 6]
    assert [row["learning_rate"] for row in steps] == pytest.approx(
        [0.0006, 0.0012, 0.0018, 0.0024, 0.003, 0.003]
    )
    assert all(row["gradient_norm"] > 0 < row["examples_per_second"] for row in steps)
    assert steps[0]["seconds_left"] > steps[-1]["seconds_left"] == 0
    assert len([name for name in steps[0] if name.startswith("loss_")]) >= 2
    holdout = rows(trained, "holdout")
    assert [(row["step"], row["count"], len(row["sentences"])) for row in holdout] == [
        (3, 7, 7),
        (6, 7, 7),
    ]
    assert set(holdout[0]["scores"]) == {"bleu4", "rouge_l", "cider", "coverage"}
    assert yaml.safe_load((trained / "config.yaml").read_text())["train"]["steps"] == 6


def test_the_best_and_the_last_checkpoints_stay_and_the_best_can_be_exported(radi_cli, tmp_path):
    settings = ["train.steps=12", "eval.every=1", "train.keep_checkpoints=1", "train.export=best"]
    # Seed and rate are such that the score peaks early.
    settings += [*FAMILIES["pointer"], "eval.best_by=rouge_l", "train.learning_rate=0.3"]
    assert radi_cli(*training(tmp_path, *settings)).status == 0
    best = max(rows(tmp_path, "holdout"), key=lambda r: (r["scores"]["rouge_l"], r["step"]))["step"]
    assert best < 12
    assert [read_checkpoint(path).step for path in checkpoints(tmp_path)] == [best, 12]
    averaged = read_checkpoint(tmp_path / "checkpoints/best.ckpt").ema
    exported = load_file(tmp_path / "model/model.safetensors")
    assert all(torch.equal(averaged[name], exported[name]) for name in averaged)
    assert json.loads((tmp_path / "eval/dev/metrics.json").read_text())["settings"]["step"] == best


def test_the_average_follows_the_weights_at_its_decay(radi_cli, tmp_path):
    settings = ["train.checkpoint_every=1", "train.ema_decay=0.25", "eval.every=0"]
    assert radi_cli(*training(tmp_path, *settings)).status == 0
    before, after = map(read_checkpoint, checkpoints(tmp_path))
    expected = {name: 0.25 * old + 0.75 * after.raw[name] for name, old in before.ema.items()}
    torch.testing.assert_close(after.ema, expected)


@pytest.mark.parametrize(
    "setting",
    ["train.micro_batch_size=3", "train.gradient_checkpointing=true", "train.workers=2"],
)
def test_ways_of_saving_memory_or_time_leave_the_run_as_it_is(trained, radi_cli, tmp_path, setting):
    assert radi_cli(*training(tmp_path, *FAMILIES[trained.name], setting)).status == 0
    assert losses(tmp_path) == pytest.approx(losses(trained), rel=1e-4)


def test_bf16_stays_close_to_fp32(trained, radi_cli, tmp_path):
    assert (
        radi_cli(*training(tmp_path, *FAMILIES[trained.name], "train.precision=bf16")).status == 0
    )
    assert losses(tmp_path) == pytest.approx(losses(trained), rel=0.05)
    assert losses(tmp_path) != losses(trained)


def test_truncation_is_counted_in_the_log(trained, radi_cli, tmp_path):
    settings = [*FAMILIES[trained.name], "retrieval.top_k=8", "model.source_length=40"]
    assert "were truncated" in radi_cli(*training(tmp_path, *settings)).err
    assert all(r["truncated_share"] > 0.5 < r["passages_read"] < 8 for r in rows(tmp_path, "train"))
    assert all(row["truncated_share"] == 0 for row in rows(trained, "train"))


def test_no_reference_leaks_into_training(tmp_path):
    dev = [json.loads(line) for line in (SAMPLE / "dev.jsonl").read_text().splitlines()]
    planted = [sentence for row in dev for sentence in row["references"]]
    (tmp_path / "captions.txt").write_text(
        "\n".join(planted) + "\n" + (SAMPLE / "corpus.txt").read_text()
    )

    def prepared(*overrides):
        captions = ["data.caption_files=captions", "data.caption_examples=500"]
        config = load_config("tiny", [f"retrieval.corpus={tmp_path}", *captions, *overrides])
        task = task_of(config)
        data = task.training_data()
        train, holdout = task.with_passages(data)
        assert len(train) > len(data.train)
        data = replace(data, train=train, holdout=holdout)
        texts = [
            text for e in data.train for text in (*e.references, *(p.text for p in e.passages))
        ]
        return data, texts

    data, texts = prepared()
    blocked_references = CopyFinder(
        [*planted, *(text for e in data.holdout for text in e.references)]
    )
    assert not any(map(blocked_references.find, texts))
    assert not any(CopyFinder(e.references).find(p.text) for e in data.train for p in e.passages)
    assert any(map(blocked_references.find, prepared("retrieval.filter=false")[1]))


@pytest.mark.parametrize("grouped", ["true", "false"])
def test_each_epoch_shows_every_reference_once_in_a_new_order(grouped):
    passages = tuple(Passage(str(at), "text") for at in range(4))
    examples = [
        Example(("a", "b"), (f"{at} one", f"{at} two words"), passages=passages) for at in range(20)
    ]
    order = PairOrder(examples, load_config("tiny", [f"train.group_by_length={grouped}"]))
    seen = [example for step in range(10) for example in order.examples_at(step)]
    first, second = ([e.references for e in epoch] for epoch in (seen[:40], seen[40:]))
    assert Counter(first) == Counter(second) == Counter(set(first))
    assert first != second
    drawn = {tuple(passage.id for passage in example.passages) for example in seen}
    assert drawn == {(a, b) for a in "0123" for b in "0123" if a < b}


def test_a_loss_that_is_not_finite_stops_the_run_with_good_checkpoints(radi_cli, tmp_path):
    settings = ["train.learning_rate=1e12", "train.checkpoint_every=1", "eval.every=0"]
    result = radi_cli(*training(tmp_path, *settings))
    assert result.status == 2
    assert f"is not finite; {checkpoints(tmp_path)[-1]} is intact" in result.err
    assert "lower train.learning_rate" in result.err and "fp32" not in result.err.splitlines()[-1]
    assert all(w.isfinite().all() for w in read_checkpoint(checkpoints(tmp_path)[-1]).raw.values())
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("data.path=/no/such/data", "/no/such/data"),
        ("retrieval.corpus=/no/such.txt", "/no/such.txt"),
        ("retrieval.corpus=BLANK", "blank.txt"),
        ("retreival.top_k=3", "did you mean retrieval.top_k?"),
        ("train.init=/no/such/model", "/no/such/model"),
        ("eval.split=test", "has no test split"),
        ("train.devices=9", "train."),
        ("train.nodes=2", "needs a launcher"),
    ],
)
def test_bad_input_gets_one_line_before_anything_is_written(radi_cli, tmp_path, setting, message):
    (tmp_path / "blank.txt").write_text("\n  \n")
    setting = setting.replace("BLANK", str(tmp_path / "blank.txt"))
    assert message in radi_cli(*training(tmp_path / "run", setting)).refusal()
    assert not (tmp_path / "run").exists()


def test_a_folder_with_other_peoples_files_is_left_alone(radi_cli, tmp_path):
    (tmp_path / "config.yaml").write_text("mine")
    assert "is not a run folder" in radi_cli(*training(tmp_path)).refusal()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_dry_run_prints_a_recipe_and_all_that_is_missing(radi_cli, tmp_path):
    arguments = training(tmp_path / "run", "retrieval.top_k=5")
    printed = radi_cli(*arguments, "--dry-run").out
    assert yaml.safe_load(printed)["retrieval"]["top_k"] == 5
    assert "Nothing is missing" in printed
    absent = ["retrieval.corpus=/no/corpus", "data.path=/no/data", "train.init=/no/model"]
    missing = radi_cli(*arguments, *absent, "--dry-run", "--json").json()["missing"]
    assert all(s.partition("=")[2] in line for s, line in zip(absent, missing, strict=True))
    assert (
        "only the training sentences"
        in radi_cli(*arguments, "retrieval.corpus=[]", "--dry-run").out
    )
    assert not (tmp_path / "run").exists()


def test_radi4gcr_has_genies_size_and_says_that_it_starts_from_bert(radi_cli):
    hub_model("google-bert/bert-base-uncased")
    settings = ["data.path=sample", "eval.metrics=bleu4", "--dry-run", "--json"]
    result = radi_cli("train", "radi4gcr", *settings)
    pooler = 768 * 768 + 768
    assert result.json()["parameters"] == 143_983_034 - pooler
    assert "encoder starts from" in result.err


@pytest.mark.slow
@pytest.mark.parametrize("recipe", ["radi4gcr", "commongen-gpu"])
def test_the_large_recipes_train_and_generate_on_the_real_data(radi_cli, tmp_path, recipe):
    hub_model("google-bert/bert-base-uncased")
    data = [
        f"data.path={shared('data/commongen/parallel')}",
        f"retrieval.corpus={shared('data/corpus')}",
    ]
    small = ["train.steps=2", "train.batch_size=2", "eval.limit=2", "sample.steps=2"]
    assert radi_cli("train", recipe, f"run.dir={tmp_path}", *data, *small).status == 0
    top_k = load_config(recipe).retrieval.top_k
    assert [row["passages_read"] for row in rows(tmp_path, "train")] == [top_k, top_k]
    assert len(predictions(tmp_path / "eval/dev")) == 2
    shutil.rmtree(tmp_path / "checkpoints")


def test_sentences_only_trains_on_sentences_and_says_how_many(radi_cli, tmp_path):
    targets = ["A dog runs.", "zebra on a plain .", "Giraffe at dusk"]
    data = tmp_path / "train.jsonl"
    keys = [f"data.path={data}", "data.holdout=0", "data.sentences_only=true", "train.steps=1"]
    arguments = training(tmp_path / "run", *FAMILIES["pointer"], *keys)
    data.write_text(json.dumps({"concepts": ["dog"], "references": targets[1:]}))
    assert "data.sentences_only=false" in radi_cli(*arguments).refusal()
    data.write_text(json.dumps({"concepts": ["dog"], "references": targets}))
    assert "keeps 1 of the 3 references" in radi_cli(*arguments).err
    known = json.loads((tmp_path / "run/model/config.json").read_text())["model"]["words"]
    assert "runs" in known and "zebra" not in known and "giraffe" not in known


@pytest.mark.parametrize("family", FAMILIES)
def test_a_dry_run_counts_each_familys_parameters(radi_cli, tmp_path, family):
    plan = radi_cli(*training(tmp_path / "run", *FAMILIES[family]), "--dry-run", "--json").json()
    assert plan["parameters"] > 0 and not plan["missing"]


def test_training_leaves_the_choice_of_attention_kernel_as_it_was(radi_cli, tmp_path):
    with sdpa_kernel(SDPBackend.MATH):
        radi_cli(*training(tmp_path / "run", "train.precision=fp32"), "--json").json()
        assert not torch.backends.cuda.flash_sdp_enabled()
