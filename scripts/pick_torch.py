"""For `make install`: write the constraints with the torch that fits this machine.

python scripts/pick_torch.py UV CONSTRAINTS
"""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from radi.runs import nvidia

uv, target = sys.argv[1:]
pins, cards = (Path(__file__).parent.parent / "constraints.txt").read_text(), nvidia.cards()
release = nvidia.older_torch(cards) if cards else None
if release:
    print(f"Taking torch {release}, for the {cards[0].name} and its driver.", file=sys.stderr)
    pins = re.sub(r"^torch==.*", f"torch=={release}", pins, flags=re.MULTILINE)
Path(target).write_text(pins)
# A cluster's login node has no GPU, but its jobs do.
if not cards and not shutil.which("sbatch"):
    install = [uv, "pip", "install", "--python", sys.executable, "--constraint", target]
    install += ["--torch-backend", "cpu", "torch"]
    if subprocess.run(install, capture_output=True).returncode:
        print("torch's CPU build cannot be had; taking the larger CUDA build.", file=sys.stderr)
