import json
import os
from typing import NamedTuple

import pytest

# Tests run side by side, and several start processes of their own.
os.environ.setdefault("OMP_NUM_THREADS", "1")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch  # Only after OMP_NUM_THREADS is set.

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA device")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RADI_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


class Result(NamedTuple):
    status: int
    out: str
    err: str

    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    def json_lines(self):
        assert self.status == 0, self.err
        return [json.loads(line) for line in self.out.splitlines()]

    def refusal(self):
        """The one line of a command that met bad input."""
        assert (self.status, self.out, len(self.err.splitlines())) == (2, "", 1), self
        return self.err


@pytest.fixture
def radi_cli(capsys):
    """Run a `radi` command in this process."""
    from radi.cli.app import run

    def call(*arguments):
        capsys.readouterr()
        status = run([str(argument) for argument in arguments])
        return Result(status, *capsys.readouterr())

    return call


@pytest.fixture(scope="session", params=["genie", "pointer"])
def trained(request, tmp_path_factory):
    """A finished run of each family. Tests that change it work on a copy."""
    from runs_support import FAMILIES, training

    from radi.cli.app import run

    folder = tmp_path_factory.mktemp("runs") / request.param
    assert run(training(folder, *FAMILIES[request.param])) == 0
    return folder
