import json

import pytest

from radi.experiments.gpu_check import report

FIGURES = (
    *("examples_per_second", "peak_memory_gb"),
    *("share_of_product_rate", "hours_for_the_papers_run"),
)


def doctor(radi_cli, tmp_path, *options):
    result = radi_cli("doctor", "--gpu", "--out", tmp_path / "found.json", *options)
    return result, json.loads((tmp_path / "found.json").read_text())["checks"]


@pytest.mark.parametrize(
    "device",
    [pytest.param("cpu", marks=pytest.mark.slow), pytest.param("cuda", marks=pytest.mark.gpu)],
)
def test_every_check_passes(radi_cli, tmp_path, device):
    result, checks = doctor(radi_cli, tmp_path, "--device", device)
    allowed = {"ok"} if device == "cpu" else {"ok", "skipped"}
    assert [check for check in checks if check["status"] not in allowed] == []
    assert (result.status, len(result.out.splitlines())) == (0, len(checks))
    assert all(checks[-1][figure] > 0 for figure in FIGURES)
    assert checks[-1]["share_of_product_rate"] < 1


def test_a_failed_check_does_not_stop_the_others(radi_cli, tmp_path, monkeypatch):
    named = {check.name: check for check in report._checks("cpu")}
    encodes, prepares = named["the dense encoder"], named["makes random backbones"]
    monkeypatch.setattr(report, "_checks", lambda device: [encodes, prepares, encodes])
    result, checks = doctor(radi_cli, tmp_path, "--device", "cpu")
    assert (result.status, [check["status"] for check in checks]) == (1, ["failed", "ok", "ok"])
    assert "in encodes" in checks[0]["traceback"]


def test_without_a_gpu_it_says_so(radi_cli, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    assert "no GPU is visible; add --device cpu" in radi_cli("doctor", "--gpu").refusal()
