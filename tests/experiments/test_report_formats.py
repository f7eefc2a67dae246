"""Users' text stays text in each of a report's formats, and the figures show the right rows."""

import csv
import shutil
import subprocess

import pytest
from markdown_it import MarkdownIt
from report_support import AWKWARD, Sweep, change_metrics, figure_texts, stored
from support import unavailable

from radi.cli.app import run


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    sweep = Sweep(tmp_path_factory.mktemp("sweep"))
    sweep.add("k=1", 0.5, k=1, metrics=["bleu4"])
    sweep.add("k=2", 0.6, k=2, metrics=["bleu4"])
    for at, label in enumerate(AWKWARD):
        sweep.add(label, 0.7, model=f"model {at}", metrics=["bleu4"], filtered=at > 0)
    sweep.fail("[failed]", "\x1b[2J 100% of \\end{document}")
    assert run(["report", str(sweep.folder)]) == 0
    return sweep.folder / "report"


def program(*arguments, cwd=None):
    if not shutil.which(arguments[0]):
        unavailable(f"needs {arguments[0]}")
    done = subprocess.run(arguments, cwd=cwd, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]
    return done.stdout


def compiled(source, folder):
    (folder / "paper.tex").write_text(source)
    program("pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex", cwd=folder)
    log = (folder / "paper.log").read_text("latin-1")
    assert "Overfull" not in log and "Float too large" not in log
    return program("pdftotext", "-layout", folder / "paper.pdf", "-")


def test_csv_keeps_labels_and_starts_no_formula(out):
    with (out / "table.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["label"] for row in rows[2:-1]] == ["'=1+1", *AWKWARD[1:]]
    assert float(rows[1]["bleu4_low"]) < float(rows[1]["bleu4"]) < float(rows[1]["bleu4_high"])
    assert "\x1b" not in rows[-1]["notes"]


def test_markdown_renders_labels_as_they_are(out):
    tokens = MarkdownIt().enable("table").parse((out / "table.md").read_text("utf-8"))
    cells = [tokens[at + 2].children for at, token in enumerate(tokens) if token.type == "tr_open"]
    assert {child.type for cell in cells for child in cell} == {"text"}
    labels = ["".join(child.content for child in cell)[: -len(" (a)")] for cell in cells]
    assert labels[3:8] == AWKWARD


def in_a_paper(report, folder, size="10pt"):
    assert "resizebox" not in (report / "table.tex").read_text("ascii")
    shutil.copy(report / "table.tex", folder)
    start = rf"\documentclass[twocolumn,{size}]{{article}}\usepackage{{booktabs}}"
    return compiled(start + r"\begin{document}\input{table} Afterwards.\end{document}", folder)


@pytest.mark.slow
def test_latex_compiles_alone_and_inside_a_paper(out, tmp_path):
    alone = compiled((out / "table.tex").read_text("ascii"), tmp_path)
    for text in ("=1+1", "<script>alert(1)</script>", "50%", "[x] *y*", "[U+4E2D]", "[failed]"):
        assert text in alone
    inside = in_a_paper(out, tmp_path)
    assert "Afterwards." in inside and "=1+1" in inside


@pytest.mark.slow
def test_a_large_table_fits_a_two_column_paper_unscaled(tmp_path, radi_cli):
    sweep = Sweep(tmp_path / "sweep")
    metrics = ["bleu3", "bleu4", "bleu2", "rouge_l", "cider", "coverage"]
    cost = {"seconds_per_example": 12.5, "passes_per_example": 20000, "hardware": "A CPU"}
    for k in range(1, 15):
        model = f"a-model-with-a-very-long-name-that-has-no-space-in-it-{k % 2}"
        for seed in (0, 1):
            label = f"{model}, evaluated with BM25, k={k}"
            folder = sweep.add(label, k / 15, k=k, seed=seed, model=model, limit=8, metrics=metrics)
            change_metrics(folder, cost=cost, diversity={"distinct4": 50, "self_bleu4": 50})
    mean = sum(stored(sweep.folder / c.results)["scores"]["cider"] for c in sweep.cells[-2:]) / 2
    for options in ([], ["--rows=retrieval.kind", "--columns=retrieval.top_k"]):
        assert radi_cli("report", sweep.folder, *options).status == 0
        for size in ("10pt", "11pt"):
            assert f"{mean:.2f}" in in_a_paper(sweep.folder / "report", tmp_path, size)


@pytest.mark.slow
def test_any_character_compiles(tmp_path, radi_cli):
    codes = [*range(0x500), *range(0x1E00, 0x2300), 0x4E2D, 0x1F600]
    Sweep(tmp_path).fail("all", " ".join(map(chr, codes)))
    radi_cli("report", tmp_path)
    shutil.copy(tmp_path / "report/table.tex", tmp_path)
    program("pdflatex", "-halt-on-error", "-interaction=nonstopmode", "table.tex", cwd=tmp_path)


@pytest.mark.slow
def test_figures_keep_labels_carry_warnings_and_embed_their_fonts(out):
    text = " ".join(program("pdftotext", out / "score-against-k.pdf", "-").split())
    for label in (*AWKWARD[:3], "_Größe", "UNFILTERED"):
        assert label in text
    fonts = program("pdffonts", out / "score-against-k.pdf")
    assert "TrueType" in fonts and "Type 3" not in fonts


def test_a_line_joins_rows_that_differ_in_k_alone(tmp_path, radi_cli):
    sweep = Sweep(tmp_path)
    few = {"limit": 4, "metrics": ["bleu4"]}
    sweep.add("no retrieval", 0.5, kind="none", **few)
    for k in (5, 3):
        sweep.add(f"bm25 {k}", 0.5, k=k, **few)
        sweep.add(f"DPR, k={k}", 0.5, k=k, kind="dpr", **few)
        sweep.add(f"llm {k}", 0.5, k=k, model="llm:google/flan-t5-base", **few)
        sweep.add(f"wide {k}", 0.5, k=k, also={"model.width": 64}, **few)
    change_metrics(sweep.add("copy", 0.5, model="copy", **few), system={"approximate": True})
    radi_cli("report", tmp_path)
    texts = figure_texts(tmp_path / "report/score-against-k.svg")
    lines = ["BM25", "all-MiniLM-L6-v2", "flan-t5-base, BM25", "BM25, width=64"]
    assert texts[-6:] == [*lines, "copy", "no retrieval"]
    assert any("Approximate decoding" in text for text in texts)
