"""Does memory stay flat over a long run? Trains each family and reads its resident memory.

    python benchmarks/training_memory.py [--steps 2000] [key=value ...]

Linux only. Checkpoints and evaluations happen every tenth of the run, so their leaks show too.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

FAMILIES = {
    "genie": [],
    "pointer": ["model.family=pointer", "model.pointer.width=32", "model.pointer.feed_forward=64"],
}


def latest_step(log: Path) -> int:
    lines = log.read_text().split("\n")[:-1] if log.exists() else []
    return json.loads(lines[-1]).get("step", 0) if lines else 0


def resident_megabytes(pid: int) -> float:
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20


def watch(steps: int, overrides: list[str]) -> list[tuple[int, float]]:
    with tempfile.TemporaryDirectory() as folder:
        schedule = [f"{key}={steps // 10}" for key in ("eval.every", "train.checkpoint_every")]
        command = [sys.executable, "-m", "radi", "train", "tiny", f"run.dir={folder}", *schedule]
        process = subprocess.Popen(
            [*command, f"train.steps={steps}", *overrides], stdout=sys.stderr
        )
        readings = []
        while process.poll() is None:
            step = latest_step(Path(folder, "log.jsonl"))
            readings.append((step, resident_megabytes(process.pid)))
            time.sleep(0.2)
    if process.returncode:
        raise SystemExit(process.returncode)
    return readings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=2000)
    parser.add_argument("overrides", nargs="*")
    options = parser.parse_args()
    for family, settings in FAMILIES.items():
        readings = watch(options.steps, [*settings, *options.overrides])
        early, late = (
            statistics.median(size for step, size in readings if start < step / options.steps < end)
            for start, end in ((0.2, 0.3), (0.9, 1.0))
        )
        print(
            f"{family}: {early:.0f} MB at 20-30% of {options.steps:,} steps, "
            f"{late:.0f} MB at 90-100%; ratio {late / early:.3f}"
        )


if __name__ == "__main__":
    main()
