"""Reports of question answering."""

import json

import numpy as np
import pytest
from report_support import Sweep, change_metrics, markdown_tables, stored

QUALITIES = {"random": 0.4, "spread": 0.8}


def study(folder, data_sets=("nq", "trivia")):
    sweep = Sweep(folder)
    return {
        (data, strategy): sweep.add_answers(quality, data, strategy)
        for data in data_sets
        for strategy, quality in QUALITIES.items()
    }


def column(folder, metric):
    lines = (folder / "predictions.jsonl").read_text().splitlines()
    return [json.loads(line)["scores"][metric] for line in lines]


def plain(cell):
    return cell.replace("*", "").replace("\\", "")


def test_each_data_set_has_its_table_its_baseline_and_no_warning(tmp_path, radi_cli):
    folders = study(tmp_path)
    summary = radi_cli("report", tmp_path, "--json").json()
    rows = summary["rows"]
    assert [(row["table"], row["label"], row["baseline"]) for row in rows] == [
        ("nq", "dream, random", True),
        ("nq", "dream, SPREAD", False),
        ("trivia", "dream, random", True),
        ("trivia", "dream, SPREAD", False),
    ]
    assert summary["warnings"] == []
    gains = np.subtract(*(column(folders["trivia", one], "f1") for one in ("spread", "random")))
    difference = rows[3]["differences"]["f1"]
    assert difference["value"] == pytest.approx(gains.mean())
    width = 2 * 1.96 * gains.std() / len(gains) ** 0.5
    assert np.ptp(difference["interval"]) == pytest.approx(width, rel=0.05)

    for name in ("radar", "precision-recall", "copying"):
        assert (tmp_path / f"report/{name}.pdf").read_bytes().startswith(b"%PDF")
    for name in ("index.html", "table.md", "table.tex", "table.csv"):
        assert "Drift means little" in (tmp_path / "report" / name).read_text("utf-8")
    assert "several data sets" in (tmp_path / "report/table.csv").read_text()

    tables = markdown_tables(tmp_path / "report")
    across = tables["Precision and drift"]
    assert [title.split()[0] for title in across["System"]] == ["nq", "nq", "trivia", "trivia"]
    assert list(map(plain, across["dream, SPREAD"])) == [
        f"{np.mean(column(folders[data, 'spread'], metric)):.2f}"
        for data in ("nq", "trivia")
        for metric in ("precision", "drift")
    ]
    times = [tables["Time"][label][0] for label in ("dream, random", "dream, SPREAD")]
    fastest, slowest = sorted(times, key=lambda cell: float(plain(cell)))
    assert fastest.startswith("**") and not slowest.startswith("**")

    for of, other, at in (
        ("drift", "precision", 0),
        ("drift", "recall", 3),
        ("copy_rate", "recall", 1),
    ):
        pair = [np.concatenate([column(f, name) for f in folders.values()]) for name in (of, other)]
        table = tables[f"Correlation of {of.replace('_', ' ')} with other scores"]
        assert table["dream, all rows"][at] == f"{np.corrcoef(*pair)[0, 1]:+.2f}"
    assert tables["Data sets"]["nq"][0] == "30"


def test_a_mixed_data_set_warns_in_the_tables_across_all(tmp_path, radi_cli):
    change_metrics(study(tmp_path)["nq", "spread"], drift={"encoder": "another"})
    printed = radi_cli("report", tmp_path, "--metrics", "precision").out
    assert "Warning: nq: These rows differ in drift encoder" in printed
    _, *rows = markdown_tables(tmp_path / "report")["Precision and drift"].values()
    assert [cells[0].split()[-1] for cells in rows] == ["(a)", "(b)"]


def test_one_data_set_keeps_the_sweeps_labels_and_has_the_stored_correlations(tmp_path, radi_cli):
    known = stored(study(tmp_path, ["nq"])["nq", "spread"])["correlations"]
    radi_cli("report", tmp_path)
    tables = markdown_tables(tmp_path / "report")
    assert "Precision and drift" not in tables
    metrics = ("precision", "redundancy", "copy_rate", "recall")
    correlations = tables["Correlation of drift with other scores"]
    assert correlations["dream, nq, SPREAD"] == [f"{known[metric]:+.2f}" for metric in metrics]


def test_a_score_that_never_varies_has_no_correlation(tmp_path, radi_cli):
    Sweep(tmp_path).add_answers(1, "nq", "random")
    radi_cli("report", tmp_path)
    table = markdown_tables(tmp_path / "report")["Correlation of drift with other scores"]
    assert set(table["dream, nq, random"]) == {"undefined"}


def test_data_sets_can_be_the_columns_of_a_pivot(tmp_path, radi_cli):
    folders = study(tmp_path)
    radi_cli("report", tmp_path, "--rows=masked.strategy", "--columns=data.path", "--metrics=f1")
    (table,) = markdown_tables(tmp_path / "report").values()
    assert table["System"] == ["F1 nq", "F1 trivia"]
    means = [np.mean(column(folders[data, "random"], "f1")) for data in ("nq", "trivia")]
    assert table["random"] == [f"{mean:.2f}" for mean in means]
