"""What a sweep would run."""

from pathlib import Path

import pytest


@pytest.fixture
def plan(radi_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def dry_run(text, *overrides, encoding="utf-8"):
        Path("sweep.yaml").write_text(text, encoding)
        return radi_cli("sweep", "sweep.yaml", *overrides, "--dry-run", "--json")

    return dry_run


def column(result, name):
    return [cell[name] for cell in result.json()["cells"]]


@pytest.mark.parametrize(
    ("name", "dense"), [("ablation", "DPR"), ("ablation-cpu", "all-MiniLM-L6-v2")]
)
def test_the_shipped_ablations_train_the_papers_cells(radi_cli, tmp_path, name, dense):
    paper = ["no retrieval", *(f"{one}, k={k}" for one in ("BM25", dense) for k in (3, 5, 10, 15))]
    listed = radi_cli("sweep", name, f"run.dir={tmp_path}/new", "--dry-run", "--json").json()
    assert [cell["label"] for cell in listed["cells"] if cell["work"] == "train"] == paper
    assert not (tmp_path / "new").exists()


def test_spread_cpu_trains_one_model_for_all_its_rows(radi_cli):
    result = radi_cli("sweep", "spread-cpu", "--dry-run", "--json")
    assert column(result, "work") == ["train"] + ["evaluate"] * 5
    assert len(set(column(result, "run"))) == 1


def test_spread_long_trains_once_a_seed_and_prompts_its_greedy_baseline_once(radi_cli):
    work = column(radi_cli("sweep", "spread-long", "--dry-run", "--json"), "work")
    assert work == ["train"] * 3 + ["evaluate"] * (5 * 3 + 1)


def test_equal_cells_run_once(plan):
    grid = "grid: {retrieval.kind: [none, bm25], retrieval.top_k: [0, 2, 3]}"
    assert column(plan(f"recipe: tiny\n{grid}"), "label") == [
        *("no retrieval", "BM25, k=2", "BM25, k=3")
    ]
    grid = "grid: {retrieval.kind: [bm25, dpr], retrieval.encoder: [a, b]}"
    assert len(column(plan(f"recipe: tiny\n{grid}"), "name")) == 3


def test_seeds_share_a_label_and_copying_needs_only_one(plan):
    result = plan("recipe: tiny\nseeds: [1, 2]\ngrid: {evaluate: [null, copy]}")
    assert column(result, "label") == ["the recipe", "the recipe", "copy"]
    assert column(result, "seed") == [1, 2, 1]


def test_evaluation_settings_share_a_run(plan):
    grid = "grid: {train: {steps: [4, 8]}, sample.steps: [2, 3], at_evaluation.seed: [0, 1]}"
    result = plan(f"recipe: tiny\n{grid}")
    assert column(result, "work") == ["train", "evaluate", "evaluate", "evaluate"] * 2
    assert len(set(column(result, "run"))) == 2
    assert len(set(column(result, "results"))) == 8


def test_the_command_line_replaces_adds_or_fixes_an_axis(plan):
    text = "recipe: tiny\ngrid: {retrieval.top_k: [1, 2]}"
    assert column(plan(text, "retrieval.top_k=[3,4,5]"), "label") == ["k=3", "k=4", "k=5"]
    assert column(plan(text, "retrieval.top_k=1", "model.dropout=[0,0.1]"), "label") == [
        *("k=1, dropout=0.0", "k=1, dropout=0.1")
    ]
    assert column(plan(text, "seed=[3,4]"), "seed") == [3, 4, 3, 4]


def test_only_settings_that_change_a_result_move_its_folder(plan):
    text = "recipe: tiny\ngrid: {retrieval.top_k: [1, 2]}"
    usual = column(plan(text), "results")
    assert column(plan(text, "train.devices=2", "slurm.minutes=9"), "results") == usual
    for change in ("train.steps=7", "model.dropout=0.3", "seed=1"):
        assert set(column(plan(text, change), "results")).isdisjoint(usual)


def test_rows_whose_short_labels_collide_are_spelled_out(plan):
    result = plan("recipe: tiny\ngrid: [{train.steps: 3}, {sample.steps: 3}]")
    assert column(result, "label") == ["train.steps=3", "sample.steps=3"]


def test_a_sweep_saved_by_notepad_reads_alike(plan):
    text = "recipe: tiny\ngrid:\n  retrieval.top_k: [1, 2]\n"
    assert plan(text.replace("\n", "\r\n"), encoding="utf-16").json() == plan(text).json()


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("recipe: tiny\ngrid: {retrieval.topk: [1]}", "did you mean retrieval.top_k"),
        ("recipe: tiny\ngrid: {retrieval.top_k: [many]}", "a whole number"),
        ("recipe: tiny\ngrid: {retrieval.top_k: []}", "has no values"),
        ("recipe: tiny\ngrid: [3]", "grid holds 3"),
        ("recipe: tiny", "has no grid"),
        ("train: {steps: 3}", "no field 'train'"),
        ("grid: {seed: [1, 2]}", "nothing to run"),
        ("recipe: tiny\ngrid: {run.dir: [a, b]}", "cannot be an axis"),
        ("recipe: tiny\ngrid: {at_evaluation.train.steps: [1]}", "has no effect"),
    ],
)
def test_a_bad_sweep_is_refused_by_its_name(plan, text, told):
    message = plan(text).refusal()
    assert "sweep.yaml" in message
    assert told in message


def test_other_retrievers_leave_the_control_in_place(radi_cli):
    changed = ["retrieval.kind=[bm25,dpr]", "retrieval.top_k=3"]
    cells = radi_cli("sweep", "ablation-tiny", *changed, "--dry-run", "--json").json()["cells"]
    trained = [cell["label"] for cell in cells if cell["run"]]
    assert trained == ["no retrieval", "BM25, k=3", "all-MiniLM-L6-v2, k=3"]


def test_a_dense_retriever_is_called_by_its_encoder_and_keeps_its_folders_name(plan):
    text = "recipe: tiny\ngrid: {retrieval.kind: [bm25, dpr]}"
    result = plan(text, "retrieval.encoder=owner/e5-small")
    assert column(result, "label") == ["BM25", "e5-small"]
    assert [name.rpartition("-")[0] for name in column(result, "name")] == ["bm25", "dpr"]


def test_a_baseline_that_is_gone_is_pointed_out(radi_cli):
    result = radi_cli("sweep", "spread-cpu", "masked.strategy=[entropy,random]", "--dry-run")
    assert "no row is the sweep's baseline, so the tests are against entropy" in result.err


@pytest.mark.parametrize("key", ["retrieval.corpus", "data.path"])
def test_a_dry_run_names_a_wrong_path(plan, key):
    text = "recipe: tiny\ngrid: {retrieval.top_k: [1, 2]}"
    assert "would not start" not in plan(text).err
    result = plan(text, f"{key}=not/in/here")
    assert len(result.json()["cells"]) == 2
    assert "would not start" in result.err and "not/in/here does not exist" in result.err


@pytest.mark.parametrize("key", ["encoder", "query_encoder", "reranker"])
def test_a_dry_run_names_a_retriever_that_is_not_trained_yet(plan, key):
    names = "runs/later, ./typo, runs/here, owner/on-the-hub"
    text = f"recipe: tiny\nset: {{retrieval.kind: dpr}}\ngrid: {{retrieval.{key}: [{names}]}}"
    Path("runs/here").mkdir(parents=True)
    warned = [line for line in plan(text).err.splitlines() if "its cells will fail" in line]
    assert [line.split()[1] for line in warned] == ["./typo", "runs/later"]
