import gzip
import json
import re
import shutil

import pytest
import torch
from runs_support import checkpoints, command, finish, predictions, training

import radi
from radi.config.bundled import SAMPLE
from radi.text.inflections import coverage
from radi.text.words import FUNCTION_WORDS, normalised_words


def dev_concepts():
    return [
        json.loads(line)["concepts"] for line in (SAMPLE / "dev.jsonl").read_text().splitlines()
    ]


def test_a_new_process_elsewhere_repeats_the_runs_evaluation(trained, tmp_path):
    arguments = ["evaluate", trained, "sample.batch_size=1", "--out", "again", "--json"]
    report = json.loads(finish(command(arguments), cwd=tmp_path)[0])
    assert predictions(tmp_path / "again") == predictions(trained / "eval/dev")
    assert report == json.loads((tmp_path / "again/metrics.json").read_text())
    assert report["scores"] == json.loads((trained / "eval/dev/metrics.json").read_text())["scores"]
    assert (report["count"], report["data"]) == (7, "the bundled model-written sample")
    assert report["copy_baseline"]["scores"].keys() == report["scores"].keys()


def test_generate_gives_the_evaluations_sentences_by_every_route(trained, radi_cli, tmp_path):
    expected, inputs = predictions(trained / "eval/dev"), dev_concepts()[:7]
    assert all(re.fullmatch(r"[A-Z0-9][^#\[]*[.!?]", sentence) for sentence in expected)
    assert radi.load(trained).generate(inputs) == expected
    assert radi_cli("generate", trained, " ".join(inputs[3])).out == expected[3] + "\n"
    (tmp_path / "in.txt").write_text("".join(", ".join(row) + "\r\n" for row in inputs) + "\r\n")
    for model in (trained / "model", checkpoints(trained)[-1]):
        result = radi_cli("generate", model, "--input", tmp_path / "in.txt", "--json")
        records = result.json_lines()
        assert [record["prediction"] for record in records] == expected
        assert [record["concepts"] for record in records] == inputs
        assert all(len(record["passages"]) == 2 for record in records)


def test_score_agrees_with_evaluate(trained, radi_cli, tmp_path):
    report = radi_cli("evaluate", trained, "eval.limit=null", "--out", tmp_path, "--json").json()
    metrics = ",".join(report["scores"])
    references = ["--references", SAMPLE / "dev.jsonl", "--metrics", metrics, "--json"]
    scored = radi_cli("score", tmp_path / "predictions.jsonl", *references).json()
    assert (scored["count"], scored["scores"]) == (50, report["scores"])


def test_references_change_no_sentence_and_the_oracle_stands_apart(trained, radi_cli, tmp_path):
    rows = [{"concepts": row, "references": ["Quite other words."]} for row in dev_concepts()]
    (tmp_path / "other.jsonl").write_text("\n".join(map(json.dumps, rows)))
    evaluate = ["evaluate", trained, "sample.candidates=4", "--json", "--out"]
    report = radi_cli(*evaluate, tmp_path / "a", "eval.oracle=true").json()
    other = radi_cli(*evaluate, tmp_path / "b", f"data.path={tmp_path / 'other.jsonl'}").json()
    assert predictions(tmp_path / "a") == predictions(tmp_path / "b")
    assert report["selection"] == "chosen without references among 4 candidates"
    assert "oracle" in report["oracle"]["selection"]
    assert "oracle" not in other


@pytest.mark.parametrize("trained", ["pointer"], indirect=True)
def test_a_penalty_on_extra_words_chooses_fewer_of_them(trained, radi_cli, tmp_path):
    def extra_words(penalty):
        keys = ["sample.candidates=8", f"sample.extra_word_penalty={penalty}"]
        radi_cli("evaluate", trained, *keys, "--out", folder := tmp_path / str(penalty))
        return sum(
            word not in FUNCTION_WORDS and not coverage(concepts, word)
            for concepts, text in zip(dev_concepts(), predictions(folder), strict=False)
            for word in normalised_words(text)
        )

    assert extra_words(100) < extra_words(0)


def test_other_settings_leave_the_runs_own_results_alone(trained, radi_cli, tmp_path):
    run = shutil.copytree(trained, tmp_path / "run", symlinks=True)
    before = (run / "eval/dev/metrics.json").read_text()
    assert radi_cli("evaluate", run, "eval.limit=3").status == 0
    assert (run / "eval/dev/metrics.json").read_text() == before
    assert [len(predictions(folder)) for folder in sorted(run.glob("eval/*"))] == [7, 3]


def test_the_test_split_gets_predictions_and_no_scores(trained, radi_cli, tmp_path):
    (tmp_path / "commongen.test.src_alpha.txt").write_text("dog run park\n" * 3 + "cat sit sofa")
    settings = [f"data.path={tmp_path}", "eval.split=test", "--out", tmp_path / "out", "--json"]
    report = radi_cli("evaluate", trained, *settings).json()
    first, second = predictions(tmp_path / "out")
    assert (tmp_path / "out/predictions.txt").read_text().splitlines() == [first] * 3 + [second]
    assert report["scores"] == {}
    assert "cannot be filtered" in report["leakage"]["note"]


def test_references_in_the_corpus_are_hits_only_when_unfiltered(trained, radi_cli, tmp_path):
    reference = json.loads((SAMPLE / "dev.jsonl").read_text().splitlines()[0])["references"][0]
    (tmp_path / "corpus.txt").write_text(f"{reference.upper()}\n")
    settings = [f"retrieval.corpus={tmp_path / 'corpus.txt'}", "--json"]
    query = ["generate", trained, " ".join(dev_concepts()[0]), *settings]
    (filtered,) = radi_cli(*query).json_lines()
    (unfiltered,) = radi_cli(*query, "retrieval.filter=false").json_lines()
    assert reference.upper() not in filtered["passages"]
    assert reference.upper() in unfiltered["passages"]
    assert unfiltered["unfiltered"]
    evaluate = ["evaluate", trained, "--out", tmp_path / "out", *settings]
    assert radi_cli(*evaluate).json()["leakage"]["removed_hits"] == 1
    assert radi_cli(*evaluate, "retrieval.filter=false", "--overwrite").json()["unfiltered"]


def test_a_model_trained_unfiltered_stays_marked(radi_cli, tmp_path):
    assert "UNFILTERED" in radi_cli(*training(tmp_path, "retrieval.filter=false")).out
    assert radi_cli("evaluate", tmp_path, "retrieval.filter=true", "--json").json()["unfiltered"]


def test_raw_and_averaged_weights_are_both_within_reach(trained):
    raw = radi.load(trained, {"eval.weights": "raw"}).model.state_dict()
    averaged = radi.load(trained).model.state_dict()
    assert any(not torch.equal(raw[name], averaged[name]) for name in raw)
    with pytest.raises(radi.RadiError, match="holds only the ema weights"):
        radi.load(trained / "model", {"eval.weights": "raw"})


def test_an_export_stands_alone_as_a_folder_and_on_the_hub(
    trained, radi_cli, tmp_path, monkeypatch
):
    run = shutil.copytree(trained, tmp_path / "run", symlinks=True)
    assert radi_cli("export", run, "--out", tmp_path / "exported").status == 0
    shutil.rmtree(run)
    repository = tmp_path / "hub/models--someone--model"
    snapshot = shutil.move(tmp_path / "exported", repository / "snapshots" / ("0" * 40))
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text("0" * 40)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    for name in (snapshot, "someone/model"):
        assert radi.load(name).generate(dev_concepts()[:7]) == predictions(trained / "eval/dev")
    card = (snapshot / "README.md").read_text()
    assert "model-written sample" in card
    assert "rouge_l" in card


def test_a_compact_export_still_filters_but_does_not_pass_the_references_on(
    trained, radi_cli, tmp_path
):
    reference = json.loads((SAMPLE / "dev.jsonl").read_text().splitlines()[0])["references"][0]
    (corpus := tmp_path / "corpus.txt").write_text(f"{reference}\nA zebra grazes.\n")
    keys = [f"retrieval.corpus={corpus}", "retrieval.include_train=false"]
    assert radi_cli("export", trained, "--out", tmp_path / "small", "--compact", *keys).status == 0
    kept = json.loads(gzip.decompress((tmp_path / "small/sentences.json.gz").read_bytes()))
    assert not kept["train"] and reference not in kept["guarded"]
    small, whole = radi.load(tmp_path / "small"), radi.load(trained)
    assert small.records([f"zebra {reference}"])[0]["passages"] == ["A zebra grazes."]
    for name, weight in whole.model.state_dict().items():
        step = float(weight.abs().max()) / 127
        torch.testing.assert_close(small.model.state_dict()[name], weight, atol=step, rtol=0)
    sizes = [
        (f / "model.safetensors").stat().st_size for f in (tmp_path / "small", trained / "model")
    ]
    assert sizes[0] < 0.8 * sizes[1]
    assert str(trained.parent) not in (tmp_path / "small/config.json").read_text()
    assert "rouge_l" not in (tmp_path / "small/README.md").read_text()


@pytest.mark.parametrize("compact", [True, False])
def test_asking_for_training_sentences_is_refused_where_an_export_left_them_out(
    compact, trained, radi_cli, tmp_path
):
    keys = ["retrieval.corpus=sample", "retrieval.include_train=false", *["--compact"] * compact]
    radi_cli("export", trained, "--out", model := tmp_path / "model", *keys)
    warning = "stores no training sentences"
    assert warning not in radi_cli("generate", model, "dog").err
    result = radi_cli("generate", model, "dog", "retrieval.include_train=true")
    assert (result.status, warning in result.err) == (2 * compact, compact)


def test_an_absent_corpus_falls_back_with_a_warning_unless_it_was_asked_for(
    trained, radi_cli, tmp_path
):
    absent, model = f"retrieval.corpus={tmp_path / 'absent'}", tmp_path / "model"
    radi_cli("export", trained, "--out", model, absent)
    assert "give retrieval.corpus=PATH" in radi_cli("generate", model, "dog").refusal()
    radi_cli("export", trained, "--out", model, absent, "retrieval.fallback=sample", "--overwrite")
    result = radi_cli("generate", model, "dog", "--json")
    assert result.json()["passages"] and "retrieves from 'sample'" in result.err
    assert "absent" in radi_cli("generate", model, "dog", absent).refusal()


def test_results_with_the_fallback_corpus_say_so(trained, radi_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    radi_cli("export", trained, "--out", "m", "retrieval.corpus=open", "retrieval.fallback=sample")
    result = radi_cli("generate", "m", "dog", "--json")
    assert result.json()["fallback_corpus"] == "sample" and "radi setup corpus" in result.err

    assert "FALLBACK CORPUS" in radi_cli("evaluate", "m", "eval.limit=2", "--out", "scored").out
    for name in ("metrics.json", "predictions.jsonl"):
        assert '"fallback_corpus": "sample"' in (tmp_path / "scored" / name).read_text()

    without = radi_cli("generate", "m", "dog", "retrieval.top_k=0", "--json")
    assert "fallback_corpus" not in without.json() and "corpus" not in without.err
    (tmp_path / "open").write_text("A dog barks at night.\n")
    assert "fallback_corpus" not in radi_cli("generate", "m", "dog", "--json").json()


def test_export_never_replaces_other_files(trained, radi_cli, tmp_path):
    (tmp_path / "README.md").write_text("mine")
    assert "holds other files" in radi_cli("export", trained, "--out", tmp_path).refusal()
    assert (tmp_path / "README.md").read_text() == "mine"


def test_several_quoted_sets_are_refused(trained, radi_cli):
    quoted = radi_cli("generate", trained, "dog run", "cat sleep")
    bare = radi_cli("generate", trained, "dog", "run", "cat", "sleep")
    assert (quoted.status, bare.status) == (2, 0)
    assert "--input" in quoted.err and "--input" not in bare.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["dog run", "sample.stepz=3"], "did you mean sample.steps?"),
        (["dog run", "train.steps=3"], "train.steps has no effect"),
        (["dog run", "retrieval.corpus=/no/such"], "/no/such"),
        (["--input", "/no/such.txt"], "/no/such.txt"),
        ([" "], "is empty"),
        ([], "give either concepts"),
    ],
)
def test_bad_requests_get_one_line(trained, radi_cli, arguments, message):
    assert message in radi_cli("generate", trained, *arguments).refusal()


@pytest.mark.parametrize(
    "name", ["config.json", "tokenizer.json", "sentences.json.gz", "model.safetensors"]
)
def test_a_truncated_model_file_gets_one_line(trained, radi_cli, tmp_path, name):
    model = shutil.copytree(trained / "model", tmp_path / "model")
    (model / name).write_bytes((model / name).read_bytes()[:200])
    assert str(model) in radi_cli("generate", model, "dog run").refusal()


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_a_checkpoint_that_would_run_code_is_refused(radi_cli, tmp_path):
    torch.save({"format_version": 1, "raw": Trap(tmp_path / "ran")}, tmp_path / "bad.ckpt")
    assert "could run code" in radi_cli("generate", tmp_path / "bad.ckpt", "dog").refusal()
    assert not (tmp_path / "ran").exists()
