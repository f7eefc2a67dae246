"""Cost and variety, from the samplers to the report, in a sweep that reuses one model."""

import csv
import json

import pytest
from report_support import markdown_tables

import radi
from radi.cli.app import run
from radi.data.records import Example, Passage
from radi.metrics.overlap import diversity

SWEEP = """
recipe: tiny
set: {train.steps: 2, eval.every: 0, eval.limit: 6, eval.metrics: [bleu4], sample.candidates: 2}
grid:
  - retrieval.top_k: 3
    train.fewest_passages: 1
    at_evaluation.retrieval.top_k: [1, 3]
"""
FIGURES = ("seconds_per_example", "passes_per_example", "distinct4", "self_bleu4")


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    (folder / "sweep.yaml").write_text(SWEEP)
    assert run(["sweep", str(folder / "sweep.yaml"), f"run.dir={folder / 'runs'}"]) == 0
    return folder / "runs"


def test_every_format_has_cost_and_variety_and_says_what_was_trained(swept):
    with (swept / "report/table.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [(row["k"], row["work"]) for row in rows] == [("1", "evaluated"), ("3", "trained")]
    (trained,) = swept.glob("*/eval/dev/metrics.json")
    report = json.loads(trained.read_text())
    stored = report["cost"] | report["diversity"]
    assert [float(rows[1][name]) for name in FIGURES] == [stored[name] for name in FIGURES]
    assert (stored["passes_per_example"], stored["seconds_per_example"] > 0) == (2 * 8, True)
    for name in ("table.tex", "table.md", "index.html"):
        text = (swept / "report" / name).read_text()
        for shown in ("Seconds", "Passes", "Distinct-4", "Self-BLEU", "evaluated", "CPU"):
            assert shown in text
        assert f"{stored['seconds_per_example']:.3f}" in text
    assert (swept / "report/quality-against-time.pdf").is_file()


def test_a_sweep_keeps_an_edited_table_and_pivots_by_a_key_set_at_evaluation(swept, radi_cli):
    table = swept / "report/table.tex"
    written = table.read_text()
    table.write_text("mine")
    again = radi_cli("sweep", swept.parent / "sweep.yaml", f"run.dir={swept}")
    assert (again.status, table.read_text()) == (0, "mine")
    assert "table.tex: has been edited" in again.err
    table.write_text(written)

    pivot = ["--rows", "model.family", "--columns", "retrieval.top_k"]
    assert radi_cli("report", swept, *pivot, "--out", swept / "pivot").status == 0
    (cells,) = markdown_tables(swept / "pivot").values()
    assert cells["System"] == ["BLEU-4 k=1", "BLEU-4 k=3"]
    assert list(cells)[1:] == ["family=genie"]


def test_distinct_4_is_the_share_of_different_4_grams():
    assert diversity([["a b c d e", "a b c d f"]])["distinct4"] == 75


def test_passes_are_the_rows_that_go_through_the_denoiser(trained):
    pipeline, rows = radi.load(trained, {"sample.candidates": 3}), []
    examples = [Example(("dog", "run"), passages=(Passage("", "A dog."),)), Example(("cat",))]
    layer = pipeline.model.blocks()[-1]
    layer.register_forward_pre_hook(lambda _, given: rows.append(given[0].shape[:-2].numel()))
    assert sum(one.model_calls for one in pipeline.generator.generate(examples)) == sum(rows)
