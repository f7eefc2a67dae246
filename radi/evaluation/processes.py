"""`eval.devices`: the evaluator in a process for each device, while the caller waits."""

from __future__ import annotations

import json
import os
import pickle
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch.distributed as dist

from radi.config.schema import Config
from radi.console import notice
from radi.errors import RadiError
from radi.evaluation.evaluator import evaluate
from radi.models.lookup import find_model
from radi.pipeline import Pipeline
from radi.registry import environment_for_child
from radi.runs.devices import available_devices, core_count, visible_gpus
from radi.runs.ranks import Ranks
from radi.store import StoredModel


def evaluate_on_devices(
    stored: StoredModel, config: Config, out: Path | None, overwrite: bool
) -> dict[str, Any]:
    count, gpus = len(available_devices(config.eval.devices, "eval.devices")), visible_gpus()
    notice(f"Evaluating on {count} x {'GPU' if gpus else 'CPU process'}.")
    threads = {"OMP_NUM_THREADS": str(max(core_count() // count, 1))}
    shared = threads | os.environ | environment_for_child()
    with TemporaryDirectory(prefix="radi-") as scratch, ExitStack() as stack:
        workers = []
        for rank in range(count):
            own = {"RANK": str(rank), "CUDA_VISIBLE_DEVICES": gpus[rank] if gpus else ""}
            command = [sys.executable, "-m", __name__, scratch]
            # In a session of its own, so that Ctrl-C reaches the caller alone.
            worker = subprocess.Popen(
                command, stdin=subprocess.PIPE, env=shared | own, start_new_session=True
            )
            workers.append(stack.enter_context(worker))
            stack.callback(worker.kill)
            assert worker.stdin
            worker.stdin.write(pickle.dumps((stored.name, config, out, overwrite)))
            worker.stdin.flush()
        while None in (statuses := [worker.poll() for worker in workers]) and not any(statuses):
            time.sleep(0.05)
        if any(statuses):
            raise RadiError(
                f"a process of the evaluation ended with status {max(filter(None, statuses))}; "
                "the same command resumes"
            )
        result = json.loads(Path(scratch, "result.json").read_bytes())
    if "refusal" in result:
        raise RadiError(result["refusal"])
    return result["report"]


def _work(scratch: Path) -> None:
    name, config, out, overwrite = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_end_with_the_caller, daemon=True).start()
    place = {"rank": int(os.environ["RANK"]), "world_size": config.eval.devices}
    dist.init_process_group("gloo", (scratch / "rendezvous").as_uri(), **place)
    ranks, loaded = Ranks(), list[Pipeline]()

    def load() -> object:
        asked = {"data.task": config.data.task, "eval.weights": config.eval.weights}
        loaded.append(Pipeline(find_model(name, asked), config))
        return loaded[0].identity

    try:
        identities = ranks.on_each(load)
        if any(identity != identities[0] for identity in identities):
            ranks.fail(RadiError(f"{name}: changed while it loaded; name one checkpoint"))
        result: dict[str, Any] = {"report": evaluate(loaded[0], out, ranks, overwrite).report}
    except RadiError as error:
        result = {"refusal": str(error)}
    if ranks.is_first:
        (scratch / "result.json").write_text(json.dumps(result), "ascii")


def _end_with_the_caller() -> None:
    os.read(sys.stdin.fileno(), 1)  # Returns once the caller's end of the pipe closes.
    os._exit(1)


if __name__ == "__main__":
    with suppress(SystemExit):  # A rank that leaves a refusal to the first.
        _work(Path(sys.argv[1]))
    os._exit(0)  # gloo's threads can abort an interpreter that is shutting down.
