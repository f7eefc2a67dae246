import csv
import json
from pathlib import Path

import pytest
from support import shared


def test_copies_and_near_copies_by_file(radi_cli, tmp_path):
    sentences = ["A dog runs home.", "The old cat sits on mats.", "An owl hunts."]
    rows = [{"concepts": [text.split()[1]], "references": [text]} for text in sentences]
    data, corpus = tmp_path / "dev.jsonl", tmp_path / "corpus"
    data.write_text("\n".join(map(json.dumps, rows)))
    corpus.mkdir()
    (corpus / "a.txt").write_text("Home runs a dog\n\na DOG runs home !\nAn owl sleeps.\n")
    (corpus / "b.txt").write_text("The old cat sits on [soft] mats.\n")

    report = radi_cli("audit", "--data", data, "--corpus", corpus, "--json").json()
    assert (report["sets"], report["leaked_sets"], report["near_leaked_sets"]) == (3, 1, 2)
    counts = [(f["passages"], f["leaked_sets"], f["near_leaked_sets"]) for f in report["files"]]
    assert counts == [(3, 1, 1), (1, 0, 1)]
    matches = [(m["set"], Path(m["file"]).name, m["line"], m["exact"]) for m in report["matches"]]
    assert matches == [(0, "a.txt", 3, True), (1, "b.txt", 1, False)]
    assert "[soft]" in radi_cli("audit", "--data", data, "--corpus", corpus).out


@pytest.mark.slow
def test_the_known_leaks_of_dev(radi_cli):
    data, corpus = shared("data/commongen/parallel"), shared("data/corpus")
    report = radi_cli("audit", "--data", data, "--corpus", corpus, "--json").json()
    with shared("data/dev_reference_matches.tsv").open() as file:
        known = {tuple(row.values()) for row in csv.DictReader(file, delimiter="\t")}
    exact = [match for match in report["matches"] if match["exact"]]
    # The known ones are whole lines. Ten more sets have a reference inside a longer passage.
    assert {(str(m["set"]), Path(m["file"]).name) for m in exact} >= {row[:2] for row in known}
    assert (report["sets"], report["leaked_sets"]) == (993, 229)
