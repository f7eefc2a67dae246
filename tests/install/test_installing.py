"""radi in new environments, away from the checkout. These download several gigabytes."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from support import ROOT, unavailable

pytestmark = pytest.mark.slow

OLDEST_PYTHON, NEWEST_PYTHON = "3.10", "3.14"
EXTRAS = {
    "dense": "faiss",
    "dense-gpu": "faiss",
    "endpoint": "openai",
    "lora": "peft",
    "lucene": "pyserini",
    "tensorboard": "tensorboard",
    "wandb": "wandb",
}
PINNED = ("--constraint", ROOT / "constraints.txt")


def call(*command, status=0, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == status, f"{command}\n{result.stdout[-6000:]}{result.stderr[-6000:]}"
    return result


def uv():
    program = shutil.which("uv", path=Path(sys.executable).parent) or shutil.which("uv")
    return program or unavailable("needs uv")


def interpreter(version):
    command = [uv(), "python", "find", "--no-project", "--system", version]
    found = subprocess.run(command, capture_output=True, text=True)
    return found.stdout.strip() or unavailable(f"needs Python {version}")


class Environment:
    """A virtual environment, and a folder to work in."""

    def __init__(self, folder, python=sys.executable):
        self.folder, self.home, self.work = folder, folder / "venv", folder / "mes donn\u00e9es"
        self.work.mkdir()
        call(uv(), "venv", "--no-project", "--python", python, self.home)
        ours = ("PYTHON", "VIRTUAL_ENV", "PYTEST")
        self.variables = {k: v for k, v in os.environ.items() if not k.startswith(ours)} | {
            "PATH": os.pathsep.join([str(self.home / "bin"), os.defpath]),
            "PYTHONPYCACHEPREFIX": str(folder / "bytecode"),
            "RADI_CACHE": str(folder / "cache"),
        }

    def install(self, *arguments):
        call(uv(), "pip", "install", "--python", self.home, *arguments, cwd=self.work)

    def run(self, program, *arguments, status=0):
        command = (self.home / "bin" / program, *arguments)
        return call(*command, status=status, cwd=self.work, env=self.variables)

    def version(self, package):
        code = f"from importlib.metadata import version; print(version('{package}'))"
        return self.run("python", "-c", code).stdout.strip()

    @contextmanager
    def read_only(self):
        """Permissions do not stop root, so the files are also compared afterwards."""

        def state():
            return {path: path.lstat().st_mtime_ns for path in self.home.rglob("*")}

        before = state()
        # Only the folders: the files are hard links, which other environments share.
        folders = [path for path in before if path.is_dir() and not path.is_symlink()]
        for folder in folders:
            folder.chmod(0o555)
        try:
            yield
        finally:
            for folder in folders:
                folder.chmod(0o755)
        assert {path for path, _ in state().items() ^ before.items()} == set()


def assert_main_job_runs(environment):
    work = environment.work
    with environment.read_only():
        place = environment.run("python", "-c", "import radi; print(radi.__file__)").stdout
        assert Path(place.strip()).is_relative_to(environment.home)
        environment.run("radi", "train", "tiny")
        evaluation = environment.run("radi", "evaluate", "runs/tiny", "--out", "again", "--json")
        environment.run("radi", "sweep", "ablation-tiny", "run.dir=sweep")
        shutil.rmtree(work / "sweep/report")
        environment.run("radi", "report", "sweep")
    report = json.loads(evaluation.stdout)
    assert report["count"] == 50
    assert {"bleu4", "cider", "coverage"} <= report["scores"].keys()
    first, again = (work / at / "predictions.jsonl" for at in ("runs/tiny/eval/dev", "again"))
    assert first.read_text() == again.read_text()
    assert "BM25" in (work / "sweep/report/index.html").read_text("utf-8")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from the source archive, so that both are shown to be complete."""
    folder = tmp_path_factory.mktemp("dist")
    call(uv(), "build", "--out-dir", folder, ROOT)
    return next(folder.glob("radi-*.whl"))


def test_a_wheel_on_the_oldest_python(wheel, tmp_path):
    environment = Environment(tmp_path, interpreter(OLDEST_PYTHON))
    environment.install(wheel)
    assert_main_job_runs(environment)


def test_a_git_url_on_the_newest_python(tmp_path):
    if not (ROOT / ".git").exists():
        unavailable("needs a git clone")
    environment = Environment(tmp_path, interpreter(NEWEST_PYTHON))
    environment.install(f"radi @ git+{ROOT.as_uri()}")
    assert_main_job_runs(environment)
    refusal = environment.run("radi", "train", "tiny", "tracking.tensorboard=true", status=2).stderr
    environment.install(refusal.partition("pip install ")[2].strip("'\n"))
    environment.run("radi", "train", "tiny", "tracking.tensorboard=true", "run.dir=tracked")
    assert list((environment.work / "tracked/tensorboard").rglob("events.*"))


def test_the_oldest_versions_of_all_dependencies(wheel, tmp_path):
    environment = Environment(tmp_path, interpreter(OLDEST_PYTHON))
    # The oldest that have wheels, but for a pure-Python one that omegaconf 2.3 needs.
    wheels = ("--only-binary", ":all:", "--no-binary", "antlr4-python3-runtime")
    extras = (f"--extra={extra}" for extra in ("dense", "endpoint", "lora"))
    requirements = ("--requirements", ROOT / "pyproject.toml", *extras)
    environment.install("--resolution", "lowest-direct", *wheels, *requirements, wheel)
    for package in ("torch", "transformers"):
        bound = environment.version(package).removesuffix(".0")
        assert f'"{package}>={bound}"' in (ROOT / "pyproject.toml").read_text()
    assert_main_job_runs(environment)
    # These tests cover the code that is closest to the insides of torch, transformers and NumPy.
    environment.install("pytest", "hypothesis")
    tests = ("masked/test_backbones.py", "masked/test_unmasking.py", "masked/test_generator.py")
    tests += ("masked/test_fine_tuning.py", "retrieval/test_dense.py", "stored")
    tests += ("generation/test_shipped_model.py",)
    options = ("-q", "-m", "not slow and not gpu", "-p", "no:cacheprovider", "--tb=short")
    # Stored weights were reached with the pinned versions, and the wheel has no shipped model.
    options += ("-k", "not (killed_run or renamed_weights or the_demo or lucene)")
    environment.run("pytest", *options, *(ROOT / "tests" / test for test in tests))


@pytest.fixture(scope="module")
def reused(tmp_path_factory):
    return Environment(tmp_path_factory.mktemp("extras"))


@pytest.mark.parametrize("extra", EXTRAS)
def test_each_extra_installs_on_its_own(wheel, reused, extra):
    if extra == "lucene" and sys.version_info < (3, 11):
        pytest.skip("Pyserini needs Python 3.11")
    reused.install("--exact", *PINNED, f"radi[{extra}] @ {wheel.as_uri()}")
    call(uv(), "pip", "check", "--python", reused.home)
    code = f"import {EXTRAS[extra]}; from radi.errors import extras; print(*extras())"
    assert set(reused.run("python", "-c", code).stdout.split()) == {*EXTRAS, "dev"}


def test_the_gpu_check_needs_only_what_a_bare_gpu_machine_has(tmp_path):
    environment = Environment(tmp_path, interpreter("3.12"))
    environment.install("torch==2.11.0", "transformers==5.17.0", "huggingface-hub==1.33.0")
    environment.install("lightning", "peft", "typer", "pyarrow", "scipy", "matplotlib", "requests")
    script, archive = ROOT / "scripts/gpu_check.sh", tmp_path / "packages.tar.xz"
    where = {"RADI_GPU_CHECK_ARCHIVE": str(archive)}
    call(script, "pack", env=os.environ | where)
    tree = call("git", "ls-files", cwd=ROOT).stdout.splitlines()
    assert sum(path.stat().st_size for path in (archive, *map(ROOT.joinpath, tree))) < 64 * 2**20
    options = {"cwd": environment.work, "env": environment.variables | where}
    checks = json.loads(call(script, "--device", "cpu", "--json", **options).stdout)["checks"]
    assert [check["detail"] for check in checks if check["status"] != "ok"] == ["needs FAISS"]
