"""`radi setup spice` and `radi doctor`, with stand-ins for the jars and their sources."""

import hashlib
import re
import zipfile

import pytest
from download_support import serving_files

from radi.metrics import corenlp
from radi.metrics.scores import warn_of_missing_metrics


@pytest.fixture
def jars(tmp_path, monkeypatch, empty_cache, programs):
    programs()
    folder = tmp_path / "jars"
    folder.mkdir()
    for name in corenlp.SHA256:
        (folder / name).write_text(name)
        monkeypatch.setitem(corenlp.SHA256, name, hashlib.sha256(name.encode()).hexdigest())
    with serving_files(tmp_path, monkeypatch) as server:
        monkeypatch.setattr(corenlp, "STANFORD_ZIP", f"{server.url}/stanford.zip")
        yield folder


def assert_installed(result):
    assert result.json() == {"folder": str(corenlp.corenlp_folder()), "works": False}
    assert "needs Java" in result.err
    files = {file.name: file.read_text() for file in corenlp.corenlp_folder().iterdir()}
    assert files == {name: name for name in corenlp.SHA256}


def test_from_a_folder_and_again_after_damage(radi_cli, jars):
    assert_installed(radi_cli("setup", "spice", "--from", jars, "--json"))
    assert_installed(radi_cli("setup", "spice", "--json"))
    corenlp.installed_jars()[0].write_text("damaged")
    assert_installed(radi_cli("setup", "spice", "--from", jars, "--json"))


def test_through_maven(radi_cli, jars, programs):
    programs(mvn=f"cp '{jars}'/*.jar .")
    assert_installed(radi_cli("setup", "spice", "--json"))


def test_from_stanfords_zip_when_maven_fails(radi_cli, jars, programs, tmp_path):
    programs(mvn="echo '[ERROR] offline'; exit 1")
    with zipfile.ZipFile(tmp_path / "stanford.zip", "w") as archive:
        for jar in jars.iterdir():
            archive.write(jar, f"full/{jar.name}")
    result = radi_cli("setup", "spice", "--json")
    assert "offline" in result.err
    assert_installed(result)


def test_a_failed_download_names_the_other_way(radi_cli, jars):
    assert "--from DIR" in radi_cli("setup", "spice").refusal()
    assert list(corenlp.corenlp_folder().iterdir()) == []


def test_a_download_that_is_no_zip_names_the_other_way(radi_cli, jars, tmp_path):
    (tmp_path / "stanford.zip").write_text("<html>Moved</html>")
    assert "--from DIR" in radi_cli("setup", "spice").refusal()


def test_wrong_or_absent_jars_are_refused(radi_cli, jars):
    models = jars / "stanford-corenlp-3.6.0-models.jar"
    models.write_text("another version")
    assert "checksum" in radi_cli("setup", "spice", "--from", jars).refusal()
    models.unlink()
    assert f"lacks {models.name}" in radi_cli("setup", "spice", "--from", jars).refusal()
    assert not corenlp.corenlp_folder().exists()


def test_what_java_and_corenlp_hold_up_is_known_before_any_work(programs, empty_cache, capsys):
    def warning(protocol):
        warn_of_missing_metrics(["bleu4", "meteor", "spice", "coverage"], protocol)
        return capsys.readouterr().err

    programs()
    assert warning("commongen").startswith("warning: meteor, spice will be missing")
    assert warning("coco").startswith("warning: bleu4, meteor, spice will be missing")
    programs(java="exit 1")
    assert re.fullmatch("warning: spice will be missing.*radi setup spice.*\n", warning("coco"))


def test_doctor_without_java(radi_cli, programs):
    programs()
    checks = {check["name"]: check for check in radi_cli("doctor", "--json").json()["checks"]}
    assert checks["bleu, rouge_l, cider, coverage"]["works"]
    assert "radi setup corpus" in checks["open corpus"]["detail"]
    assert {"extra dense", "extra endpoint", "extra lora"} <= checks.keys()
    for name in ("java", "coco protocol", "meteor", "spice"):
        assert not checks[name]["works"]
        assert "install it with" in checks[name]["detail"]


@pytest.mark.slow
@pytest.mark.usefixtures("corenlp")
def test_doctor_with_everything(radi_cli):
    lines = radi_cli("doctor").out.splitlines()
    assert {"java", "coco", "meteor", "spice"} <= {
        line.split()[1] for line in lines if line.startswith("ok")
    }
