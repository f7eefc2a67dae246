import json
import shutil
import sys
from unittest.mock import Mock

import pytest
import safetensors.torch
import torch
from runs_support import assert_identical_state, checkpoints, command, finish, losses, rows

import radi
from radi.cli.app import run
from radi.config.recipes import load_config
from radi.data.questions import load_questions, question_files
from radi.data.records import Example, Passage
from radi.masked import load_backbone
from radi.models.masked.examples import AnswerCollator, with_evidence, with_excerpt
from radi.models.masked.loader import stored_backbone
from radi.models.masked.model import MaskedModel
from radi.store import open_model
from radi.tasks.prompts import question_prompt
from radi.tasks.questions import split_questions

LORA = "masked.tuning.lora_rank=2"


def training(folder, backbone, *overrides):
    return [
        *("train", "spread-cpu", f"run.dir={folder}", f"model.pretrained={backbone}"),
        *("train.steps=4", "train.batch_size=6", "train.log_every=1", "train.checkpoint_every=2"),
        *("train.precision=fp32", "masked.precision=fp32", "train.warmup_steps=1"),
        *("train.learning_rate=0.01", "data.holdout=3", "eval.every=2", "eval.limit=3"),
        *("masked.steps=2", f"qa.drift_encoder={folder}/absent", *overrides),
    ]


def logits(name):
    backbone = load_backbone(name, "cpu")
    token_ids, attention_mask, _ = backbone.pad([[7, 8, 9, 10]])
    return backbone.read(token_ids, attention_mask, attention_mask).logits


@pytest.fixture(scope="module")
def tuned(bert, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "tuned"
    assert run(training(folder, bert)) == 0
    return folder


def test_it_learns_to_answer(bert, radi_cli, tmp_path):
    longer = ["train.steps=150", "train.batch_size=12", "train.learning_rate=0.005"]
    quiet = ["data.holdout=0", "eval.every=0", "train.checkpoint_every=150"]
    easier = ["masked.tuning.freeze_embeddings=false", "retrieval.kind=none"]
    assert radi_cli(*training(tmp_path, bert, *longer, *quiet, *easier)).status == 0
    asked = [
        Example(text=q.text, references=q.references) for q in load_questions("sample", "train")
    ]
    outputs = radi.load(tmp_path, device="cpu").generator.generate(asked)
    right = [o.prediction == q.references[0].lower() for o, q in zip(outputs, asked, strict=True)]
    assert sum(right) > len(right) / 2


def test_a_run_is_logged_evaluated_and_a_model_in_every_form(tuned, bert, radi_cli, tmp_path):
    assert [row["step"] for row in rows(tuned, "train")] == [1, 2, 3, 4]
    assert [(row["step"], row["count"]) for row in rows(tuned, "holdout")] == [(2, 3), (4, 3)]
    report = json.loads((tuned / "eval/dev/metrics.json").read_text())
    assert (report["count"], report["system"]["step"]) == (3, 4)
    assert rows(tuned, "dev")[0]["scores"]["f1"] == report["scores"]["f1"]

    exported = tmp_path / "exported"
    assert radi_cli("export", tuned, "--out", exported, "masked.strategy=entropy").status == 0
    assert open_model(exported).config.masked.strategy == "entropy"
    assert not torch.allclose(logits(tuned), logits(bert), atol=0.01)
    for name in (tuned, tuned / "model", checkpoints(tuned)[-1], exported):
        assert open_model(name).family == "masked"
        assert open_model(name).config.train.steps == 4
        assert torch.equal(logits(name), logits(tuned))
    before, after = (load_backbone(n, "cpu").network.get_input_embeddings() for n in (bert, tuned))
    assert torch.equal(before.weight, after.weight)

    assert "holds other files" in radi_cli("export", tuned, "--out", bert).refusal()
    assert "bare backbone" in radi_cli("export", bert, "--out", tmp_path / "other").refusal()
    for name in (tuned, checkpoints(tuned)[-1], exported):
        continuous = radi_cli("train", "tiny", f"run.dir={tmp_path}/run", f"train.init={name}")
        assert "is a masked model" in continuous.refusal()


def test_a_resumed_run_ends_as_an_unbroken_one(tuned, bert, radi_cli, tmp_path):
    copy = shutil.copytree(tuned, tmp_path / "run", symlinks=True)
    shutil.rmtree(copy / "model")
    checkpoints(copy)[-1].write_bytes(b"torn")
    assert radi.load(copy, device="cpu").identity["step"] == 2
    assert radi_cli(*training(copy, bert)).status == 0
    assert rows(copy, "start")[-1]["resumed_from"] == 2
    assert_identical_state(copy, tuned)
    assert "masked.gen_length=8" in radi_cli(*training(copy, bert, "masked.gen_length=4")).refusal()


def test_accumulation_and_recomputation_change_nothing(tuned, bert, radi_cli, tmp_path):
    frugal = ["train.micro_batch_size=2", "train.gradient_checkpointing=true"]
    assert radi_cli(*training(tmp_path, bert, *frugal)).status == 0
    assert losses(tmp_path) == pytest.approx(losses(tuned), rel=1e-4)


def test_lora_stores_only_adapters_resumes_and_goes_on(folder, radi_cli, tmp_path):
    pytest.importorskip("peft")
    first, copy = tmp_path / "first", tmp_path / "copy"
    short = [LORA, "retrieval.top_k=1", "train.gradient_checkpointing=true"]
    assert radi_cli(*training(first, folder, *short)).status == 0
    stored = safetensors.torch.load_file(first / "model/model.safetensors")
    assert stored and all("lora_" in name for name in stored)
    assert not torch.allclose(logits(first), logits(folder), atol=0.01)

    shutil.copytree(first, copy, symlinks=True)
    checkpoints(copy)[-1].unlink()
    assert radi_cli(*training(copy, folder, *short)).status == 0
    assert_identical_state(copy, first)

    still = [f"train.init={first}", "train.learning_rate=0", "train.steps=1"]
    without = [
        word for word in training(tmp_path / "next", folder, *still) if "pretrained=" not in word
    ]
    assert "lora_rank=2" in radi_cli(*without).refusal()
    assert radi_cli(*training(tmp_path / "next", folder, *short, *still)).status == 0
    assert torch.equal(logits(tmp_path / "next"), logits(first))


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-4), ("bf16", 0.05)])
def test_merged_adapters_answer_as_separate_ones(precision, tolerance, bert, radi_cli, tmp_path):
    pytest.importorskip("peft")
    assert radi_cli(*training(tmp_path, bert, LORA, "eval.every=0")).status == 0
    backbone = radi.load(tmp_path, {"masked.precision": precision}, device="cpu").model.backbone
    assert backbone.network.dtype == load_backbone(bert, "cpu", precision).network.dtype
    token_ids, attention_mask, _ = backbone.pad([[7, 8, 9, 10]])
    merged = backbone.read(token_ids, attention_mask, attention_mask).logits
    assert torch.allclose(merged, logits(tmp_path), atol=tolerance)
    assert not torch.allclose(merged, logits(bert), atol=tolerance)


@pytest.mark.parametrize("name", ["llada", "dream"])
def test_a_whole_fine_tune_needs_its_backbone_no_more(name, request, radi_cli, tmp_path):
    backbone = shutil.copytree(request.getfixturevalue(name), tmp_path / "backbone")
    still = ["train.learning_rate=0", "train.steps=1", "retrieval.top_k=1"]
    assert radi_cli(*training(tmp_path / "run", backbone, *still)).status == 0
    expected, prompt = logits(backbone), load_backbone(backbone, "cpu").vocabulary.prompt("Hi")
    shutil.rmtree(backbone)
    assert torch.equal(logits(tmp_path / "run"), expected)
    assert load_backbone(tmp_path / "run", "cpu").vocabulary.prompt("Hi") == prompt


@pytest.mark.slow
@pytest.mark.parametrize("strategy", ["ddp", "fsdp"])
@pytest.mark.parametrize("tuning", [(), (LORA,)])
def test_two_processes_train_as_one_does(bert, radi_cli, tmp_path, monkeypatch, strategy, tuning):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    one, two = tmp_path / "one", tmp_path / "two"
    assert radi_cli(*training(one, bert, *tuning)).status == 0
    shared_out = ["train.devices=2", f"train.strategy={strategy}", "--json"]
    out, _ = finish(command(training(two, bert, *tuning, *shared_out)))
    assert json.loads(out)["count"] == 3
    assert losses(two) == pytest.approx(losses(one), rel=1e-4)
    torch.testing.assert_close(logits(two), logits(one), atol=1e-3, rtol=0)
    assert rows(two, "holdout")[-1]["sentences"] == rows(one, "holdout")[-1]["sentences"]


@pytest.mark.parametrize("weights", ["ema", "raw"])
def test_the_holdout_is_answered_in_place(bert, radi_cli, tmp_path, monkeypatch, weights):
    load, used = Mock(wraps=stored_backbone), []
    monkeypatch.setattr("radi.models.masked.model.stored_backbone", load)

    def generator(self, config, plain=MaskedModel.generator):
        used.append((load.call_count, {k: v.clone() for k, v in self.stored_weights().items()}))
        return plain(self, config)

    monkeypatch.setattr(MaskedModel, "generator", generator)
    assert radi_cli(*training(tmp_path, bert, LORA, f"eval.weights={weights}")).status == 0
    backbones, adapters = used[1]  # The second holdout, before the final evaluation.
    assert backbones == 1
    torch.testing.assert_close(
        adapters, open_model(checkpoints(tmp_path)[-1], weights).read_weights()
    )


def test_a_dry_run_and_a_job_script_write_nothing(bert, radi_cli, tmp_path):
    plan = radi_cli(*training(tmp_path / "run", bert), "--dry-run", "--slurm", "--json").json()
    assert (plan["missing"], plan["missing_metrics"]) == ([], {})
    assert plan["parameters"] == load_backbone(bert, "cpu").network.num_parameters()
    assert "#SBATCH" in plan["job_script"]
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("model.pretrained=null", "name one as model.pretrained"),
        ("data.task=sentences", "only together"),
        ("model.family=pointer", "only together"),
        ("masked.block_length=3", "no multiple"),
        ("data.holdout=30", "under half"),
        (LORA, "pip install 'peft"),
    ],
)
def test_bad_settings_are_refused_at_once(bert, radi_cli, tmp_path, monkeypatch, setting, words):
    monkeypatch.setitem(sys.modules, "peft", None)
    assert words in radi_cli(*training(tmp_path / "run", bert, setting)).refusal()
    assert not (tmp_path / "run").exists()


def test_the_training_questions_are_never_the_final_split(bert, radi_cli, tmp_path):
    file = tmp_path / "questions.jsonl"
    file.write_text('{"question": "When?", "answer": "seven"}\n')
    alone = [f"data.path={file}", "data.holdout=0", "retrieval.kind=none", "train.steps=1"]
    assert "Nothing is evaluated" in radi_cli(*training(tmp_path / "run", bert, *alone)).err
    assert not (tmp_path / "run/eval").exists()


def test_the_holdout_shares_no_context_with_the_rest():
    rest, holdout = split_questions(load_questions("sample", "train"), 4)
    assert (len(rest), len(holdout)) == (30, 4)
    assert not {q.passages[0].text for q in rest} & {q.passages[0].text for q in holdout}


def test_the_loss_is_the_mean_over_masked_answer_tokens(folder):
    backbone, config = load_backbone(folder, "cpu"), load_config("spread-cpu")
    vocabulary = backbone.vocabulary
    examples = [Example(text=text, references=("two",)) for text in ("How long?", "When", "Why")]
    collator = AnswerCollator(backbone, config)
    (batch,) = collator.training_batches(examples, 1, [slice(3)])
    targets, expected = torch.tensor(vocabulary.filled(vocabulary.answer("two"), 8)), 0
    for example, padded, attention_mask in zip(
        examples, batch["token_ids"], batch["attention_mask"], strict=True
    ):
        row = padded[attention_mask]
        assert row[:-8].tolist() == vocabulary.prompt(
            question_prompt(example, config.qa.instruction)
        )
        masked = row[-8:] == vocabulary.mask_id
        assert torch.equal(row[-8:][~masked], targets[~masked])
        own = backbone.network(row[None]).logits[0].roll(backbone.shift, 0)[-8:]
        expected += torch.nn.functional.cross_entropy(own[masked], targets[masked]) / 3
    torch.testing.assert_close(MaskedModel(backbone, 0.0)(batch).total, expected)


def test_training_passages_hold_the_answer():
    context = "Seventy boats came. The ferry leaves at seven, from the north pier of the island."
    question = Example(text="When does the ferry leave?", passages=(Passage("own", context),))
    misses, config = [Passage("a", "No."), Passage("b", "Nor.")], load_config("spread-cpu")
    taught = with_evidence(question, misses, ["7", "at seven", "seven"], config)
    assert taught.references == ("seven",)
    assert {passage.text for passage in taught.passages} == {"No.", context}
    assert with_evidence(question, [], ["seven"], config).passages == ()
    assert with_evidence(question, misses, ["even"], config).passages == tuple(misses)
    (excerpt,) = with_excerpt(taught, 5).passages
    assert excerpt.text in context and "seven" in excerpt.text and len(excerpt.text.split()) <= 5


def test_a_fine_tune_is_not_scored_on_its_training_questions(bert, radi_cli, tmp_path):
    questions = shutil.copy(question_files("sample", "train")[0], tmp_path)
    assert radi_cli(*training(tmp_path / "run", bert, f"data.path={questions}")).status == 0
    assert "was trained on this file" in radi_cli("evaluate", tmp_path / "run").refusal()


def test_metrics_and_the_best_checkpoint_are_chosen_among_those_of_answers(
    bert, radi_cli, tmp_path
):
    for key in ("eval.metrics=[spice]", "eval.best_by=cider"):
        result = radi_cli(*training(tmp_path, bert, key), "--dry-run", "--json")
        assert "no metric" in result.json()["missing"][0]
    chosen = ["eval.metrics=[recall,f1]", "eval.best_by=f1", "train.export=best", "--json"]
    assert list(radi_cli(*training(tmp_path, bert, *chosen)).json()["scores"]) == ["recall", "f1"]
    best = max((row["scores"]["f1"], row["step"]) for row in rows(tmp_path, "holdout"))[1]
    assert open_model(tmp_path).origin["step"] == best
    assert "no metric 'spice'" in radi_cli("evaluate", tmp_path, "eval.metrics=[spice]").refusal()
