"""Users' text stays text in each of a report's formats, and the figures show the right rows."""

import csv
import shutil
import subprocess

import pytest
from markdown_it import MarkdownIt
from report_support import AWKWARD, Sweep
from support import unavailable

from radi.cli.app import run
from radi.experiments.report.charts import series_of
from radi.experiments.report.latex import escaped
from radi.experiments.report.report import build_report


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


def test_latex_compiles_alone_and_inside_a_paper(out, tmp_path):
    alone = compiled((out / "table.tex").read_text("ascii"), tmp_path)
    for text in ("=1+1", "<script>alert(1)</script>", "50%", "[x] *y*", "[U+4E2D]", "[failed]"):
        assert text in alone
    shutil.copy(out / "table.tex", tmp_path)
    paper = r"""\documentclass[twocolumn]{article}\usepackage{booktabs,graphicx}
        \begin{document}\input{table} Afterwards.\end{document}"""
    inside = compiled(paper, tmp_path)
    assert "Afterwards." in inside and "=1+1" in inside


def test_any_character_compiles(tmp_path):
    codes = [*range(0x500), *range(0x1E00, 0x2300), 0x4E2D, 0x1F600]
    lines = "\n\n".join(escaped(chr(code) + " x") for code in codes)
    compiled(rf"\documentclass{{article}}\begin{{document}}{lines}\end{{document}}", tmp_path)


def test_figures_keep_labels_carry_warnings_and_embed_their_fonts(out):
    text = " ".join(program("pdftotext", out / "score-against-k.pdf", "-").split())
    for label in (*AWKWARD[:3], "_Größe", "UNFILTERED"):
        assert label in text
    fonts = program("pdffonts", out / "score-against-k.pdf")
    assert "TrueType" in fonts and "Type 3" not in fonts


def test_a_line_joins_rows_that_differ_in_k_alone(tmp_path):
    sweep = Sweep(tmp_path)
    few = {"limit": 4, "metrics": ["bleu4"]}
    sweep.add("no retrieval", 0.5, kind="none", **few)
    for k in (5, 3):
        sweep.add(f"bm25 {k}", 0.5, k=k, **few)
        sweep.add(f"dpr {k}", 0.5, k=k, kind="dpr", **few)
        sweep.add(f"llm {k}", 0.5, k=k, model="llm:google/flan-t5-base", **few)
        sweep.add(f"wide {k}", 0.5, k=k, also={"model.width": 64}, **few)
    sweep.add("copy", 0.5, model="copy", **few)
    (group,) = build_report(tmp_path).groups
    assert {one.label: [row.label for row in one.rows] for one in series_of(group)} == {
        "BM25": ["bm25 3", "bm25 5"],
        "DPR": ["dpr 3", "dpr 5"],
        "flan-t5-base, BM25": ["llm 3", "llm 5"],
        "BM25, width=64": ["wide 3", "wide 5"],
        "no retrieval": ["no retrieval"],
        "copy": ["copy"],
    }
