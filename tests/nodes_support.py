"""Jobs of several nodes with no launcher to clean up after them.

Their ranks are forked from one process that has done the slow imports.
"""

import json
import os
import signal
import subprocess
import sys
import traceback
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from runs_support import started
from slurm_support import free_port

HUNG = -signal.SIGALRM
_HUNG_AFTER_SECONDS = 120


class Ended(NamedTuple):
    status: int
    err: str


@contextmanager
def cluster():
    """Gives a function that runs a `radi` command on each node, after that node's own code."""
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    with started([sys.executable, __file__], stdin=subprocess.PIPE, env=environment) as parent:

        def job(arguments, *code_of_nodes):
            print(json.dumps([list(map(str, arguments)), code_of_nodes]), file=parent.stdin)
            parent.stdin.flush()
            answer = parent.stdout.readline()
            assert answer, parent.stderr.read()
            return [Ended(*node) for node in json.loads(answer)]

        yield job


def _be_node(rank, port, arguments, code, log):
    from radi.cli.app import run

    signal.alarm(_HUNG_AFTER_SECONDS)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT), 2)
    os.environ.update(NODE_RANK=str(rank), MASTER_ADDR="127.0.0.1", MASTER_PORT=str(port))
    status = 1
    try:
        exec(code, {})
        status = run(arguments)
    except SystemExit as stop:
        status = stop.code
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(status)


def _serve():
    import torch._dynamo  # noqa: F401

    import radi.training.run  # noqa: F401
    from radi.registry import MODELS

    MODELS["genie"]
    for line in sys.stdin:
        arguments, code_of_nodes = json.loads(line)
        port, nodes = free_port(), {}
        with TemporaryDirectory() as logs:
            for rank, code in enumerate(code_of_nodes):
                log = Path(logs, str(rank))
                pid = os.fork()
                if not pid:
                    _be_node(rank, port, arguments, code, log)
                nodes[pid] = log
            ended = [
                (os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), log.read_text())
                for pid, log in nodes.items()
            ]
        print(json.dumps(ended), flush=True)


if __name__ == "__main__":
    _serve()
