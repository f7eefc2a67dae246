"""What `radi report` reads, computes and warns of."""

import csv
import html
import json
import shutil
import statistics

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from report_support import (
    Sweep,
    change_metrics,
    change_settings,
    empty_run,
    stored,
    write_lines,
    write_result,
)
from support import ROOT, need_java

from radi.config.bundled import SAMPLE
from radi.metrics.bootstrap import holm

FORMATS = ("index.html", "table.md", "table.tex", "table.csv")


@pytest.fixture
def sweep(tmp_path):
    return Sweep(tmp_path / "sweep")


@pytest.fixture
def report(radi_cli):
    def call(folder, *options):
        summary = radi_cli("report", folder, "--json", *options).json()
        return summary | {"by_label": {row["label"]: row for row in summary["rows"]}}

    return call


def said_everywhere(folder, radi_cli, text):
    printed = radi_cli("report", folder).out
    files = [(folder / "report" / name).read_text("utf-8") for name in FORMATS]
    return all(text in html.unescape(one) for one in [printed, *files])


def test_scores_are_the_stored_ones_and_tests_are_those_of_compare(sweep, report, radi_cli):
    base, better = sweep.add("base", 0.6), sweep.add("better", 0.66)
    sweep.add("best", 0.9)
    rows = report(sweep.folder)["by_label"]
    files = [folder / "predictions.jsonl" for folder in (base, better)]
    options = ["--protocol", "nlg-eval", "--metrics", "bleu4,cider", "--json"]
    compared = radi_cli("compare", *files, "--references", "sample", *options).json()

    assert rows["base"]["baseline"] and not rows["base"]["differences"]
    for metric in ("bleu4", "cider"):
        assert rows["better"]["scores"][metric] == stored(better)["scores"][metric]
        assert rows["better"]["intervals"][metric] == stored(better)["intervals"][metric]
        difference = rows["better"]["differences"][metric]
        assert difference["value"] == pytest.approx(compared["differences"][metric])
        assert difference["interval"] == pytest.approx(compared["intervals"][metric])
        assert difference["p"] == compared["p_values"][metric]
        surest = rows["best"]["differences"][metric]
        assert surest["p_holm"] == 2 * surest["p"]
    assert report(sweep.folder)["by_label"] == rows


def test_only_a_real_difference_is_starred(sweep, radi_cli):
    for label, quality in {"base": 0.6, "same": 0.6, "better": 0.9}.items():
        sweep.add(label, quality)
    result = radi_cli("report", sweep.folder)
    stars = {line.split()[0]: line.count("*") for line in result.out.splitlines() if line}
    assert (stars["base"], stars["same"], stars["better"]) == (0, 0, 2)
    assert "index.html" in result.err and "index.html" not in result.out


def test_a_difference_too_small_to_show_is_not_starred(sweep, report, radi_cli):
    sweep.add("nothing", 0, metrics=["bleu4"])
    sweep.add("little", 0.05, metrics=["bleu4"])
    assert report(sweep.folder)["by_label"]["little"]["differences"]["bleu4"]["p_holm"] < 0.05
    assert "0.00*" not in radi_cli("report", sweep.folder).out


def test_a_tiny_loss_has_no_minus_sign(sweep, radi_cli):
    sweep.add("little", 0.05, metrics=["bleu4"])
    sweep.add("nothing", 0, metrics=["bleu4"])
    radi_cli("report", sweep.folder)
    table = (sweep.folder / "report/table.md").read_text()
    assert "+0.00 [" in table and "-0.00" not in table


def test_dense_retrievers_and_files_of_hits_are_named_by_what_they_are(sweep, report, radi_cli):
    sweep.add("BM25, k=3", 0.5)
    sweep.add("DPR, k=3", 0.5, kind="dpr")
    paper = {"retrieval.encoder": "facebook/dpr-ctx_encoder-single-nq-base"}
    change_settings(sweep.add("DPR, k=4", 0.5, kind="dpr", k=4), paper)
    tuned = {"retrieval.encoder": "/home/me/runs/dpr"}
    change_settings(sweep.add("DPR, k=3, encoder=dpr", 0.6, kind="dpr", also=tuned), tuned)
    hits = {"retrieval.hits": ["/data/splade.trec"]}
    change_settings(sweep.add("file, k=3", 0.5, kind="file"), hits)
    rows = report(sweep.folder, "--baseline", "DPR, k=3")["by_label"]
    labels = ["BM25, k=3", "all-MiniLM-L6-v2, k=3", "DPR, k=4", "runs/dpr, k=3", "splade.trec, k=3"]
    assert list(rows) == labels and rows["all-MiniLM-L6-v2, k=3"]["baseline"]
    note = "used sentence-transformers/all-MiniLM-L6-v2. For: all-MiniLM-L6-v2, k=3."
    assert note in (sweep.folder / "report/table.md").read_text()


def test_few_examples_get_an_exact_test_and_no_interval(sweep, report):
    sweep.add("base", 0.3, limit=3)
    sweep.add("better", 1, limit=3)
    row = report(sweep.folder)["by_label"]["better"]
    difference = row["differences"]["cider"]
    assert (row["intervals"], difference["interval"], difference["p"]) == ({}, None, 2 / 2**3)
    assert "p=0.250" in (sweep.folder / "report/table.md").read_text()


def test_constraints_met_is_tested(sweep, report):
    for label, met in {"base": 0, "obeys": 8}.items():
        folder = sweep.add(label, 0.5, limit=8, metrics=["bleu4"])
        lines = (folder / "predictions.jsonl").read_text().splitlines()
        rows = [json.loads(line) | {"length": 2, "constraints_met": bool(met)} for line in lines]
        for row in rows:
            row["prediction"] = "Two words" if met else "Now three words"
        write_lines(folder / "predictions.jsonl", rows)
        change_metrics(folder, scores={"constraints_met": 100 * met / 8})
    difference = report(sweep.folder)["by_label"]["obeys"]["differences"]["constraints_met"]
    assert (difference["value"], difference["p"]) == (100, 2 / 2**8)


def test_a_source_pairs_up_however_it_was_composed(sweep, report):
    for strategy, source in {"random": " cafe\u0301?", "spread": "caf\u00e9?"}.items():
        file = sweep.add_answers(0.5, "nq", strategy) / "predictions.jsonl"
        first, *rows = map(json.loads, file.read_text().splitlines())
        write_lines(file, [first | {"source": source}, *rows])
    summary = report(sweep.folder, "--metrics", "f1")
    assert summary["warnings"] == [] and summary["rows"][1]["differences"]["f1"]["p"] == 1


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.floats(0.0001, 1), min_size=1, max_size=8), st.floats(0.001, 0.999))
def test_holm_rejects_what_the_step_down_procedure_does(p_values, level):
    rejected = []
    for p in sorted(p_values):
        if p * (len(p_values) - len(rejected)) > level:
            break
        rejected.append(p)
    pairs = zip(p_values, holm(p_values), strict=True)
    assert sorted(p for p, corrected in pairs if corrected <= level) == rejected


def test_seeds_become_a_mean_with_its_spread(sweep, report):
    base = stored(sweep.add("base", 0.5))["scores"]["bleu4"]
    values = [stored(sweep.add("ours", 0.8, seed=seed))["scores"]["bleu4"] for seed in (0, 1, 2)]
    row = report(sweep.folder)["by_label"]["ours"]
    assert row["seeds"] == [0, 1, 2]
    assert row["scores"]["bleu4"] == pytest.approx(statistics.mean(values))
    assert row["spread"]["bleu4"] == pytest.approx(statistics.stdev(values))
    low, high = row["differences"]["bleu4"]["interval"]
    assert (low + high) / 2 == pytest.approx(statistics.mean(values) - base, abs=0.5)


@pytest.mark.parametrize(
    ("change", "aspect", "is_tested"),
    [
        ({"protocol": "commongen"}, "protocol", False),
        ({"data": "other data"}, "data", False),
        ({"split": "train"}, "split", False),
        ({"unfiltered": True}, "filtering", True),
    ],
)
def test_unlike_results_are_warned_of_in_every_format(
    sweep, report, radi_cli, change, aspect, is_tested
):
    sweep.add("base", 0.6)
    change_metrics(sweep.add("odd", 0.9), **change)
    assert said_everywhere(sweep.folder, radi_cli, f"These rows differ in {aspect},")
    assert bool(report(sweep.folder)["by_label"]["odd"]["differences"]) == is_tested
    assert "**" not in (sweep.folder / "report/table.md").read_text().replace("**Warning:**", "")


def test_a_fallback_corpus_is_warned_of_in_every_format(sweep, radi_cli):
    sweep.add("base", 0.6)
    sweep.add("odd", 0.9)
    change_metrics(sweep.add("odd", 0.9, seed=1), fallback_corpus="sample")
    warning = "FALLBACK CORPUS: passages came from 'sample', so scores may be low. For: odd."
    assert said_everywhere(sweep.folder, radi_cli, warning)


def test_seeds_on_other_examples_are_not_averaged(sweep, report, tmp_path):
    lines = (SAMPLE / "dev.jsonl").read_text().splitlines(keepends=True)
    sweep.add("ours", 0.6)
    sweep.add("ours", 0.6, seed=1, limit=20)
    (tmp_path / "dev.jsonl").write_text("".join(reversed(lines)))
    shuffled = sweep.add("ours", 0.6, seed=2, data=tmp_path / "dev.jsonl")
    change_metrics(shuffled, data="the bundled model-written sample")
    summary = report(sweep.folder)
    assert [row["seeds"] for row in summary["rows"]] == [[0], [1], [2]]
    assert "differ in number of examples, the examples themselves" in summary["warnings"][0]
    assert not any(row["differences"] for row in summary["rows"])


def test_reading_fewer_passages_than_k_is_warned_of_but_not_for_copying(sweep, report, radi_cli):
    sweep.add("all", 0.6, k=10)
    sweep.add("copy", 0.5, k=10, read=1, model="copy")
    assert report(sweep.folder)["warnings"] == []
    sweep.add("cut", 0.6, k=10, read=7.5)
    assert said_everywhere(sweep.folder, radi_cli, "cut read 7.50 of 10")


def test_cells_without_scores_are_listed(sweep, report, radi_cli):
    sweep.cell("base")
    sweep.add("done", 0.6)
    sweep.cell("done", seed=1)
    sweep.fail("broken", "out of memory\n")
    (sweep.add("damaged", 0.6) / "metrics.json").write_text("{")
    summary = report(sweep.folder)
    assert [(one["label"], one["seed"], one["status"]) for one in summary["absent"]] == [
        ("base", 0, "unfinished"),
        ("done", 1, "unfinished"),
        ("broken", 0, "failed"),
        ("damaged", 0, "unreadable"),
    ]
    assert "the baseline, base, has no result" in summary["notes"][0]
    assert said_everywhere(sweep.folder, radi_cli, "broken (seed 0): out of memory")
    with (sweep.folder / "report/table.csv").open() as file:
        statuses = [row["status"] for row in csv.DictReader(file)]
    assert statuses == ["finished", "unfinished", "unfinished", "failed", "unreadable"]


def test_a_sweep_that_has_only_begun_has_a_report(sweep, radi_cli):
    sweep.cell("base", run="cell-0")
    assert said_everywhere(sweep.folder, radi_cli, "unfinished")


def test_another_baseline(sweep, report, radi_cli):
    sweep.add("base", 0.6)
    sweep.add("other", 0.9)
    rows = report(sweep.folder, "--baseline", "other")["by_label"]
    assert rows["base"]["differences"]["bleu4"]["value"] < 0 and rows["other"]["baseline"]
    assert "base; other" in radi_cli("report", sweep.folder, "--baseline", "x").refusal()


def test_slow_and_missing_metrics_say_why_they_are_untested(sweep, report):
    for label in ("base", "other"):
        folder = sweep.add(label, 0.6)
        scores = stored(folder)["scores"] | {"spice": 30.0}
        change_metrics(folder, scores=scores, missing={"meteor": "needs Java"})
    summary = report(sweep.folder)
    assert set(summary["by_label"]["other"]["differences"]) == {"bleu4", "cider"}
    assert summary["notes"] == [
        "Not tested, as scoring again is slow: SPICE; add --also-test spice.",
        "Missing METEOR: needs Java.",
    ]


@pytest.mark.slow
def test_meteor_is_tested_on_request(sweep, report):
    need_java()
    sweep.add("base", 0.5, metrics=["meteor"])
    sweep.add("other", 0.9, metrics=["meteor"])
    row = report(sweep.folder, "--also-test", "meteor")["by_label"]["other"]
    assert row["differences"]["meteor"]["p"] < 0.001


def test_data_that_moved_or_changed_is_never_used_in_silence(sweep, report, radi_cli, tmp_path):
    data, moved = tmp_path / "dev.jsonl", tmp_path / "moved.jsonl"
    shutil.copy(SAMPLE / "dev.jsonl", data)
    sweep.add("base", 0.6, data=data)
    sweep.add("other", 0.9, data=data)
    rows = [json.loads(line) for line in data.read_text().splitlines()]

    def outcome(*options):
        summary = report(sweep.folder, *options)
        shown = rows[0]["references"][1] in (sweep.folder / "report/index.html").read_text("utf-8")
        assert shown == bool(summary["by_label"]["other"]["differences"])
        return shown, " ".join(summary["notes"])

    assert outcome() == (True, "")
    data.rename(moved)
    shown, notes = outcome()
    assert not shown and "does not exist; name the data with --references" in notes
    assert outcome("--references", moved) == (True, "")
    write_lines(data, [row | {"references": row["references"][1:]} for row in rows])
    shown, notes = outcome()
    assert not shown and "do not give the stored scores" in notes
    write_lines(data, reversed(rows))
    shown, notes = outcome()
    assert not shown and "does not hold the examples that were scored" in notes
    assert "does not hold" in radi_cli("report", sweep.folder, "--references", data).refusal()


@pytest.mark.parametrize(
    ("name", "content", "note"),
    [
        ("predictions.jsonl", '{"prediction": "one"}\n', "has 1 lines for 50 examples"),
        ("predictions.jsonl", "[1]\n", 'line 1: has no "prediction"'),
        ("trace.jsonl", '{"index": 50, "steps": ["a"]}\n', "Traces left out"),
    ],
)
def test_a_damaged_side_file_costs_only_its_part(sweep, report, name, content, note):
    sweep.add("base", 0.6)
    (sweep.add("other", 0.9) / name).write_text(content)
    summary = report(sweep.folder)
    assert summary["by_label"]["other"]["scores"] and note in " ".join(summary["notes"])


def test_a_run_is_tested_against_copying(trained, report, tmp_path):
    summary = report(trained, "--out", tmp_path)
    ours, copied = summary["rows"]
    metrics = stored(trained / "eval/dev")
    assert (ours["label"], ours["scores"]) == (trained.name, metrics["scores"])
    assert copied["baseline"] and copied["scores"] == metrics["copy_baseline"]["scores"]
    assert ours["differences"]["bleu4"]["value"] < 0
    assert (tmp_path / "training.pdf").read_bytes().startswith(b"%PDF")


def test_each_evaluation_of_a_run_is_a_row_named_by_its_settings(report, radi_cli, tmp_path):
    run = empty_run(tmp_path / "run")
    write_result(run / "eval/dev", 0.6)
    write_result(run / "eval/dev-1234", 0.7, kind="dpr")
    (run / "eval/test").mkdir()
    summary = report(run)
    assert list(summary["by_label"])[:2] == ["run, retrieval.kind=bm25", "run, all-MiniLM-L6-v2"]
    assert [one["label"] for one in summary["absent"]] == ["run, test"]
    assert "no row is labelled 'run'" in radi_cli("report", run, "--baseline=run").refusal()
    assert list(report(run / "eval/dev")["by_label"]) == ["dev", "copy the top passage"]


def test_a_stored_run_without_an_evaluation_shows_its_training(report, tmp_path):
    summary = report(ROOT / "tests/stored/format-1/pointer", "--out", tmp_path)
    assert summary["rows"] == [] and "no evaluation yet" in summary["warnings"][0]
    assert str(tmp_path / "training.png") in summary["files"]


def test_only_the_last_reports_files_are_replaced(sweep, report):
    sweep.add("k=3", 0.6)
    second = sweep.add("k=5", 0.7, k=5, metrics=["bleu4"])
    out = sweep.folder / "report"
    report(sweep.folder)
    assert (out / "score-against-k.pdf").exists()
    (out / "mine.txt").write_text("mine")
    shutil.rmtree(second)
    report(sweep.folder)
    assert {path.name for path in out.glob("[!.]*")} == {*FORMATS, "mine.txt"}


def test_an_edited_file_is_replaced_or_deleted_only_with_overwrite(sweep, radi_cli):
    sweep.add("k=3", 0.6, metrics=["bleu4"])
    second = sweep.add("k=5", 0.7, k=5, metrics=["bleu4"])
    radi_cli("report", sweep.folder)
    table, figure = (sweep.folder / "report" / n for n in ("table.tex", "score-against-k.svg"))
    written = table.read_text()
    table.write_text("mine")
    figure.write_text("mine")
    shutil.rmtree(second)
    refusal = radi_cli("report", sweep.folder).refusal()
    assert "table.tex: has been edited" in refusal and "--overwrite" in refusal
    assert table.read_text() == "mine"

    table.write_text(written)
    for _ in range(2):
        assert "score-against-k.svg: has been edited" in radi_cli("report", sweep.folder).err
    assert figure.read_text() == "mine" and not figure.with_suffix(".pdf").exists()
    table.write_text("mine")
    assert radi_cli("report", sweep.folder, "--overwrite").status == 0
    assert "unfinished" in table.read_text() and not figure.exists()


def test_a_listing_without_checksums_still_works(sweep, radi_cli):
    sweep.add("base", 0.6)
    out = sweep.folder / "report"
    write_lines(
        out / ".radi-report.json", [{"format_version": 1, "files": ["table.md", "old.pdf"]}]
    )
    for name in ("table.md", "old.pdf"):
        (out / name).write_text("earlier")
    assert radi_cli("report", sweep.folder).status == 0
    assert "| base |" in (out / "table.md").read_text() and not (out / "old.pdf").exists()


def test_a_users_file_of_the_same_name_stops_the_report(sweep, radi_cli):
    sweep.add("base", 0.6)
    mine = sweep.folder / "report/table.tex"
    mine.parent.mkdir()
    mine.write_text("mine")
    assert "table.tex: was not written by radi" in radi_cli("report", sweep.folder).refusal()
    assert list(mine.parent.iterdir()) == [mine] and mine.read_text() == "mine"
    assert "is a file" in radi_cli("report", sweep.folder, "--out", mine).refusal()


def test_bad_input_is_one_line(radi_cli, tmp_path):
    assert "does not exist" in radi_cli("report", tmp_path / "absent").refusal()
    assert "holds no sweep.json" in radi_cli("report", tmp_path).refusal()
    assert "no metric 'x'" in radi_cli("report", tmp_path, "--also-test", "x").refusal()
    for content, said in {"[]": "is not a report", '{"format_version": 2}': "upgrade"}.items():
        (tmp_path / "metrics.json").write_text(content)
        assert said in radi_cli("report", tmp_path).refusal()
