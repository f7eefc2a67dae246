"""Sweeps for reports to read: made-up outputs of a chosen quality, scored by the real scorers."""

import json
import random
import re
import shutil
from dataclasses import replace

from scoring_support import assess, score_answers
from support import ROOT

from radi.config.bundled import SAMPLE
from radi.config.keys import flatten
from radi.data.datasets import data_name, load_split
from radi.data.records import Example, Output, Passage
from radi.experiments.manifest import Cell, Manifest, failure_note
from radi.experiments.sweep.grid import row_label as label_of

SCRIPT = "</script><script>window.ran = 1</script><img src=x onerror='window.ran = 1'>"
AWKWARD = [
    "=1+1",
    "<script>alert(1)</script>",
    r"50%_& $\frac{$ a|b #~^",
    "_Größe é λ 中",
    "[x] *y*",
]


def degraded(sentence, quality, draws):
    return " ".join(word if draws.random() < quality else "thing" for word in sentence.split())


def write_lines(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def change_metrics(folder, **changes):
    path = folder / "metrics.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def change_settings(folder, settings):
    """`settings` has dotted keys."""
    change_metrics(folder, settings=flatten(stored(folder)["settings"]) | settings)
    return folder


def stored(folder):
    return json.loads((folder / "metrics.json").read_text())


def empty_run(folder):
    folder.mkdir(parents=True)
    shutil.copy(ROOT / "tests/stored/format-1/genie/run.json", folder)
    return folder


def markdown_tables(report):
    """By title, the cells of each line by its first. The headings are under `System`."""
    tables = {}
    for line in (report / "table.md").read_text("utf-8").splitlines():
        if line.startswith("### "):
            table = tables[line.removeprefix("### ")] = {}
        elif line.startswith("| ") and not line.startswith("| :--"):
            label, *cells = (cell.strip() for cell in line.strip("|").split(" | "))
            table[label] = cells
    return tables


def figure_texts(svg):
    """Matplotlib draws a text as outlines, after a comment that holds it."""
    return re.findall("<!-- (.*?) -->", svg.read_text("utf-8"))


def write_result(
    folder, quality, *, kind="bm25", k=3, seed=0, data="sample", limit=None, read=None, **scoring
):
    """An evaluation in which a share `quality` of each first reference's words is right."""
    whole, draws = load_split(str(data), "dev"), random.Random(f"{quality} {seed}")
    corpus = (SAMPLE / "corpus.txt").read_text().splitlines()
    examples = []
    for example in whole[:limit]:
        hits = [SCRIPT] if example is whole[1] else []
        hits += random.Random(kind + example.query).sample(corpus, 15)
        hits = [] if kind == "none" else hits[:k]
        examples.append(replace(example, passages=tuple(Passage("", text) for text in hits)))
    predictions = [degraded(example.references[0], quality, draws) for example in examples]
    usual = {"filtered": True, "metrics": ["bleu4", "cider"], "protocol": "nlg-eval"}
    named = {"split": "dev", "data": data_name(str(data), whole), "selection": "one sample"}
    report = assess(predictions, [], examples, removed_hits=4, **usual | scoring, **named)
    read = len(examples[0].passages) if read is None else read
    report["source"] = {"passages_read": read, "truncated_share": float(0 < read < k)}
    retrieval = {"kind": kind, "top_k": k, "encoder": None}
    report["settings"] = {"seed": seed, "data": str(data), "retrieval": retrieval}
    _save(folder, report, examples, predictions)
    return folder


class LetterCounts:
    """A sentence encoder that needs no download."""

    name = "letter counts"

    def encode(self, texts):
        import numpy as np

        return np.array([[text.count(c) + 0.1 for c in "aeiostn"] for text in texts], dtype=float)


def write_answers(folder, quality, *, data, strategy, seed=0):
    draws = random.Random(f"{quality} {data} {seed}")
    questions = [
        Example(
            (), e.references[:1], f"{data}: what of {e.query}?", (Passage("", e.references[1]),)
        )
        for e in load_split("sample", "dev")[:30]
    ]
    answers = [degraded(question.references[0], quality, draws) for question in questions]
    answers = [text + " It is so." * (draws.random() > quality) for text in answers]
    seconds = [1 + draws.random() for _ in answers]
    outputs = [Output("", generated_tokens=9 * one, seconds=one) for one in seconds]
    report, columns = score_answers(answers, questions, LetterCounts(), outputs, data)
    report["source"] = {"passages_read": 1, "truncated_share": 0}
    retrieval = {"kind": "bm25", "top_k": 1}
    report["settings"] = {"data": data, "retrieval": retrieval, "masked": {"strategy": strategy}}
    extras = [
        {
            "source": one.text,
            "references": one.references,
            "scores": {name: column[at] for name, column in columns.items()},
        }
        for at, one in enumerate(questions)
    ]
    _save(folder, report, questions, answers, extras)


def _save(folder, report, examples, predictions, extras=None):
    rows = [
        {"concepts": e.concepts, "prediction": text, "passages": [p.text for p in e.passages]}
        | (extras[at] if extras else {})
        for at, (e, text) in enumerate(zip(examples, predictions, strict=True))
    ]
    write_lines(folder / "predictions.jsonl", rows)
    (folder / "metrics.json").write_text(json.dumps(report))


class Sweep:
    """Rewrites its manifest with each cell. The first label is the baseline."""

    def __init__(self, folder):
        self.folder, self.cells = folder, []

    def cell(self, label, settings=None, seed=0, model=None, run=None):
        name = f"cell-{len(self.cells)}"
        self.cells.append(Cell(name, label, settings or {}, seed, model, run, f"{name}/eval/dev"))
        Manifest("ablation", self.cells[0].label, self.cells).write(self.folder)
        return self.folder / self.cells[-1].results

    def add(self, label, quality, *, kind="bm25", k=3, seed=0, model=None, also=(), **options):
        settings = {"retrieval.kind": kind, "retrieval.top_k": k, **dict(also)}
        folder = self.cell(label, settings, seed, model, options.pop("run", None))
        return write_result(folder, quality, kind=kind, k=k, seed=seed, **options)

    def fail(self, label, reason):
        self.cell(label)
        note = failure_note(self.folder, self.cells[-1].name)
        note.parent.mkdir(exist_ok=True)
        note.write_text(reason)

    def add_answers(self, quality, data, strategy, model="models/dream"):
        settings = {"evaluate": model, "data.path": data, "masked.strategy": strategy}
        folder = self.cell(label_of(settings), settings, model=model)
        write_answers(folder, quality, data=data, strategy=strategy)
        return folder
