"""Reports of several folders, of chosen metrics, by config keys, and over a run's checkpoints."""

import shutil

import pytest
from report_support import (
    Sweep,
    change_metrics,
    change_settings,
    empty_run,
    figure_texts,
    markdown_tables,
    stored,
    write_lines,
    write_result,
)
from support import ROOT

FEW = {"limit": 5, "metrics": ["bleu4", "cider"]}
ABLATION = ["--rows", "retrieval.kind", "--columns", "retrieval.top_k", "--metrics", "cider"]


def cider(*folders):
    return [f"{stored(folder)['scores']['cider']:.2f}" for folder in folders]


def pivot(folder):
    (table,) = markdown_tables(folder / "report").values()
    return {label: [cell.strip("*") for cell in cells] for label, cells in table.items()}


def labels(summary):
    return [row["label"] for row in summary["rows"]]


def test_runs_evaluations_and_sweeps_join_under_distinct_labels(tmp_path, radi_cli):
    sweeps = [Sweep(tmp_path / name) for name in ("small", "large")]
    results = [sweep.add("BM25", 0.5 + at / 10, **FEW) for at, sweep in enumerate(sweeps)]
    runs = [empty_run(tmp_path / name / "run") for name in "ab"]
    results += [write_result(run / "eval/dev", 0.7 + at / 10, **FEW) for at, run in enumerate(runs)]
    results.append(write_result(tmp_path / "loose", 0.9, **FEW))
    folders = [*(sweep.folder for sweep in sweeps), runs[0], runs[1] / "eval/dev", results[-1]]
    summary = radi_cli("report", *folders, runs[0], results[0], "--json").json()
    assert labels(summary) == [
        *("small: BM25", "large: BM25", "a/run", "b/run", "loose", "copy the top passage")
    ]
    assert [row["scores"] for row in summary["rows"][:5]] == [stored(r)["scores"] for r in results]
    assert [bool(row["differences"]) for row in summary["rows"]] == [False, *[True] * 5]
    assert summary["files"][0].startswith(str(tmp_path / "small/report-with-large-run"))
    assert not (tmp_path / "small/report").exists()
    assert "does not exist" in radi_cli("report", runs[0], runs[1] / "eval/typo").refusal()


def test_metrics_are_the_only_columns_in_their_order(tmp_path, radi_cli):
    Sweep(tmp_path).add("base", 0.5, **FEW)
    radi_cli("report", tmp_path, "--metrics", "CIDEr,bleu4")
    assert markdown_tables(tmp_path / "report")["Results"]["System"] == ["CIDEr", "BLEU-4"]
    refusal = radi_cli("report", tmp_path, "--metrics", "bleu").refusal()
    assert "no result has 'bleu'; they have bleu4, cider" in refusal


def test_the_papers_ablation_is_one_command(tmp_path, radi_cli):
    sweep = Sweep(tmp_path)
    none = sweep.add("no retrieval", 0.3, kind="none", **FEW)
    bm25 = [sweep.add(f"BM25, k={k}", k / 11, k=k, **FEW) for k in (10, 3)]
    dense = sweep.add("DPR, k=10", 0.6, kind="dpr", k=10, **FEW)
    hits = {"retrieval.hits": ["/data/splade.trec"]}
    file = change_settings(sweep.add("file, k=3", 0.7, kind="file", **FEW), hits)
    copy = sweep.add("copy, BM25, k=10", 0.2, k=10, model="copy", **FEW)
    llm = sweep.add("flan, BM25, k=10", 0.8, k=10, model="llm:google/flan", **FEW)
    printed = radi_cli("report", tmp_path, *ABLATION).out
    assert list(pivot(tmp_path).items()) == [
        ("System", ["CIDEr k=3", "CIDEr k=10"]),
        ("no retrieval", cider(none, none)),
        ("BM25", cider(*reversed(bm25))),
        ("all-MiniLM-L6-v2", ["-", *cider(dense)]),
        ("splade.trec", [*cider(file), "-"]),
        ("copy, BM25", cider(copy, copy)),
        ("flan, BM25", ["-", *cider(llm)]),
    ]
    assert "stands in each of them" in printed and "DPR" not in printed


def test_a_key_may_be_set_in_training_and_again_at_evaluation(tmp_path, radi_cli):
    sweep, found = Sweep(tmp_path), {}
    for trained, late in [(3, 1), (3, 2), (5, 1), (5, 2)]:
        settings = {"retrieval.top_k": trained, "at_evaluation.retrieval.top_k": late}
        folder = sweep.cell(f"{trained} then {late}", settings)
        found[trained, late] = write_result(folder, (trained + 4 * late) / 14, k=late, **FEW)
    assert "add at_evaluation.retrieval.top_k" in radi_cli("report", tmp_path, *ABLATION).refusal()
    keys = ["--rows=retrieval.top_k", "--columns=at_evaluation.retrieval.top_k"]
    radi_cli("report", tmp_path, *keys, "--metrics=cider")
    assert pivot(tmp_path) == {
        "System": ["CIDEr evaluated with k=1", "CIDEr evaluated with k=2"],
        "k=3": cider(found[3, 1], found[3, 2]),
        "k=5": cider(found[5, 1], found[5, 2]),
    }


def test_a_crowded_cell_and_a_mistyped_key_are_refused(tmp_path, radi_cli):
    sweep = Sweep(tmp_path)
    plain = sweep.add("plain", 0.5, model="models/mine", **FEW)
    ranked = sweep.add("ranked", 0.8, model="models/mine", also={"retrieval.reranker": "r"}, **FEW)
    refusal = radi_cli("report", tmp_path, *ABLATION).refusal()
    assert "'plain' and 'ranked' fall in one cell" in refusal
    assert "use --rows retrieval.kind,retrieval.reranker" in refusal
    refusal = radi_cli("report", tmp_path, "--columns", "retrieval.topk").refusal()
    assert "did you mean retrieval.top_k?" in refusal and not (tmp_path / "report").exists()
    radi_cli("report", tmp_path, "--rows=retrieval.kind,retrieval.reranker", "--metrics=cider")
    table = {"System": ["CIDEr"], "BM25": cider(plain), "BM25, reranker=r": cider(ranked)}
    assert pivot(tmp_path) == table


def test_a_stored_sweep_of_a_dense_retriever_is_named_by_its_encoder(tmp_path, radi_cli):
    folder = shutil.copytree(ROOT / "tests/stored/format-1/sweep/runs", tmp_path / "runs")
    for file in (folder / "sweep.json", *folder.glob("*/eval/dev/metrics.json")):
        file.write_text(file.read_text().replace('"bm25"', '"dpr"').replace("BM25", "DPR"))
    summary = radi_cli("report", folder, "--metrics=cider", "--json").json()
    assert labels(summary)[1:] == ["all-MiniLM-L6-v2, k=1", "copy, all-MiniLM-L6-v2, k=1"]
    assert summary["rows"][1]["intervals"] == {}  # It stored [0, 0].
    assert "all-MiniLM-L6-v2, k=1" in figure_texts(folder / "report/training.svg")


@pytest.fixture
def run(tmp_path):
    """Checkpoints, of which the last repeats the model, and one lies under a digest."""
    run = empty_run(tmp_path / "run")
    steps = {"dev": 1000, "dev-step-1000": 1000, "dev-step-200": 200, "dev-0a1b2c3d": 600}
    for name, step in steps.items():
        folder = write_result(run / "eval" / name, step / 1100, **FEW)
        change_metrics(change_settings(folder, {"step": step}), system={"name": "genie"})
    return run


def test_checkpoints_are_named_ordered_and_plotted_by_step(run, radi_cli):
    other = write_result(run / "eval/dev-ffffffff", 0.5, k=5, **FEW)
    change_settings(other, {"step": 1000})
    holdout = {"event": "holdout", "scores": {"cider": 1}}
    write_lines(run / "log.jsonl", [holdout | {"step": 1}, holdout | {"step": 2, "loss": 3.5}])
    summary = radi_cli("report", run, "--json").json()
    assert labels(summary)[:4] == [
        f"run, step={step}, retrieval.top_k={k}"
        for step, k in [(200, 3), (600, 3), (1000, 3), (1000, 5)]
    ]
    assert [row["step"] for row in summary["rows"]] == [200, 600, 1000, 1000, None]
    texts = figure_texts(run / "report/score-against-step.svg")
    assert texts[-1] == "run, retrieval.top_k=3" and {"step", "CIDEr"} <= set(texts)
    assert {"Holdout loss", "Holdout CIDEr"} <= set(figure_texts(run / "report/training.svg"))


def test_a_checkpoints_folder_is_named_by_its_step_alone_and_joined(run, radi_cli):
    older, newer = run / "eval/dev-0a1b2c3d", run / "eval/dev-step-200"
    assert labels(radi_cli("report", older, "--json").json())[0] == "genie, step=600"
    joined = radi_cli("report", older, newer, "--json").json()
    assert labels(joined)[:2] == ["run, step=200", "run, step=600"]


def test_a_line_names_the_retriever_and_k_of_the_evaluation(tmp_path, radi_cli):
    sweep = Sweep(tmp_path)
    for k in (1, 3):
        late = {"at_evaluation.retrieval.kind": "dpr", "at_evaluation.retrieval.top_k": k}
        cell = sweep.cell(f"late {k}", {"retrieval.kind": "bm25", **late})
        write_result(cell, 0.5, kind="dpr", k=k, **FEW)
    radi_cli("report", tmp_path)
    legend = " ".join(figure_texts(next(tmp_path.glob("report/*k.svg"))))
    assert "BM25, evaluated with all-MiniLM-L6-v2" in legend


def test_two_encoders_of_one_name_get_a_line_each(tmp_path, radi_cli):
    sweep = Sweep(tmp_path)
    for encoder in ("a/dpr-ctx_encoder-1", "a/dpr-ctx_encoder-2"):
        own = {"retrieval.encoder": encoder}
        for k in (1, 3):
            result = sweep.add(f"{encoder} {k}", 0.5, kind="dpr", k=k, also=own, **FEW)
            change_settings(result, own)
    radi_cli("report", tmp_path)
    legend = " ".join(figure_texts(next(tmp_path.glob("report/*k.svg"))))
    assert "encoder-1" in legend and "encoder-2" in legend


def test_a_seed_heads_its_column_and_no_passages_have_no_counts(tmp_path, radi_cli):
    sweep = Sweep(tmp_path)
    sweep.add("BM25", 0.5, **FEW)
    sweep.add("none", 0.5, kind="none", **FEW)
    radi_cli("report", tmp_path)
    cells = [" ".join(table["none"]) for table in markdown_tables(tmp_path / "report").values()]
    assert cells and not any("removed" in text for text in cells)
    radi_cli("report", tmp_path, "--rows", "retrieval.kind", "--columns", "seed")
    assert "seed=0" in (tmp_path / "report/table.md").read_text()
