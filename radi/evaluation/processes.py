"""`eval.devices`: the evaluator in a process for each device, while the caller waits.

Not torch's `elastic_launch`: it takes over the caller's signals for good, even the SIGHUP that
`nohup` ignores, and nothing ends its workers when the caller is killed.
"""

from __future__ import annotations

import json
import os
import pickle
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch.distributed as dist

from radi.config.schema import Config
from radi.console import notice
from radi.errors import RadiError, file_errors_explained
from radi.evaluation.checkpoints import evaluate_checkpoints
from radi.evaluation.evaluator import evaluate
from radi.models.lookup import find_model
from radi.pipeline import Pipeline
from radi.registry import environment_for_child
from radi.runs.atomic import write_text
from radi.runs.devices import available_devices, core_count, visible_gpus
from radi.runs.ranks import Ranks
from radi.runs.watch import described
from radi.store import StoredModel

_ENDED = "process {rank} of the evaluation ended with {cause}; the same command resumes"


def evaluate_on_devices(
    stored: StoredModel,
    config: Config,
    out: Path | None,
    overwrite: bool,
    checkpoints: Sequence[Path] = (),
) -> Any:
    """The report, or with `checkpoints` a list of theirs."""
    count, gpus = len(available_devices(config.eval.devices, "eval.devices")), visible_gpus()
    notice(f"Evaluating on {count} x {'GPU' if gpus else 'CPU process'}.")
    threads = {"OMP_NUM_THREADS": str(max(core_count() // count, 1))}
    shared = threads | os.environ | environment_for_child()
    with TemporaryDirectory(prefix="radi-") as scratch, ExitStack() as stack:
        command, workers = [sys.executable, "-m", __name__, scratch], []
        for rank in range(count):
            own = {"RANK": str(rank), "CUDA_VISIBLE_DEVICES": gpus[rank] if gpus else ""}
            # In a session of its own, so that Ctrl-C reaches the caller alone.
            worker = subprocess.Popen(
                command, stdin=subprocess.PIPE, env=shared | own, start_new_session=True
            )
            workers.append(stack.enter_context(worker))
            stack.callback(worker.kill)
            assert worker.stdin
            worker.stdin.write(pickle.dumps((stored.name, config, out, overwrite, checkpoints)))
            worker.stdin.flush()
        _wait(workers, Path(scratch))
        return json.loads(Path(scratch, "report.json").read_bytes())


def _wait(workers: Sequence[subprocess.Popen[bytes]], scratch: Path) -> None:
    """Until all have succeeded, or one has not."""
    while True:
        failures = sorted(scratch.glob("failure-*.json"))
        statuses = [worker.poll() for worker in workers]
        # A death comes first, as the others then fail for their lost connection.
        for rank, status in enumerate(statuses):
            if status:
                raise RadiError(_ENDED.format(rank=rank, cause=f"status {status}"))
        if failures:
            failure = json.loads(failures[0].read_bytes())
            print(failure["trace"], end="", file=sys.stderr)
            raise RadiError(failure["message"])
        if None not in statuses:
            return
        time.sleep(0.05)


def _work(scratch: Path) -> None:
    name, config, out, overwrite, checkpoints = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_end_with_the_caller, daemon=True).start()
    place = {"rank": int(os.environ["RANK"]), "world_size": config.eval.devices}
    dist.init_process_group("gloo", (scratch / "rendezvous").as_uri(), **place)
    ranks = Ranks()
    ranks.meet()
    result: object
    if checkpoints:
        result = evaluate_checkpoints(checkpoints, config, out, ranks, overwrite)
    else:
        asked = {"data.task": config.data.task, "eval.weights": config.eval.weights}
        pipeline = Pipeline(find_model(name, asked), config)
        if any(identity != pipeline.identity for identity in ranks.gather(pipeline.identity)):
            raise RadiError(f"{name}: changed while it loaded; name one checkpoint")
        result = evaluate(pipeline, out, ranks, overwrite).report
    if ranks.is_first:
        (scratch / "report.json").write_text(json.dumps(result), "ascii")


def _report_failure(error: Exception, scratch: Path) -> None:
    rank, failure = os.environ["RANK"], {"message": str(error), "trace": ""}
    if not isinstance(error, RadiError):
        failure["trace"] = "".join(traceback.format_exception(error))
        failure["message"] = _ENDED.format(rank=rank, cause=described(error))
    write_text(scratch / f"failure-{rank}.json", json.dumps(failure))


def _end_with_the_caller() -> None:
    os.read(sys.stdin.fileno(), 1)  # Returns once the caller's end of the pipe closes.
    os._exit(1)


if __name__ == "__main__":
    try:
        with file_errors_explained():
            _work(Path(sys.argv[1]))
    except Exception as error:
        _report_failure(error, Path(sys.argv[1]))
        _end_with_the_caller()  # Leaving sooner would make the others fail too, and hide the cause.
    os._exit(0)  # gloo's threads can abort an interpreter that is shutting down.
