"""Between logging steps the host reads no tensor, and so never waits for a GPU."""

import sys

import pytest
from runs_support import finish, training

# Lightning starts further ranks by running this again.
COUNTING = """
import sys, threading, torch, torch.distributed as dist
from torch.optim.optimizer import register_optimizer_step_pre_hook
from radi.cli.app import run

counts = [0]

def count(owner, name, counted):
    plain = getattr(owner, name)
    def call(first, *arguments, **keywords):
        # With several ranks, Lightning reads a flag before each batch, and has no switch for it.
        lightnings = sys._getframe(1).f_code.co_name == "_broadcast_sigterm_tensor"
        # The thread that watches the other ranks holds up no step.
        in_the_loop = threading.current_thread() is threading.main_thread()
        counts[-1] += counted(first) and in_the_loop and not lightnings
        return plain(first, *arguments, **keywords)
    setattr(owner, name, call)

# The integers that ranks exchange on each step stay on the host.
for name in ("item", "tolist", "cpu", "numpy", "__float__", "__int__", "__bool__", "nonzero"):
    count(torch.Tensor, name, lambda tensor: tensor.dtype != torch.long or tensor.shape != (2,))
count(dist, "all_gather_object", lambda _: True)
register_optimizer_step_pre_hook(lambda *_: counts.append(0))
status = run(sys.argv[1:])
if not dist.is_initialized() or dist.get_rank() == 0:
    print(*counts[1:])
sys.exit(status)
"""


@pytest.mark.parametrize("devices", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_genie_reads_nothing_between_logging_steps(tmp_path, monkeypatch, devices):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    (script := tmp_path / "counting.py").write_text(COUNTING)
    schedule = ["train.steps=8", "train.log_every=4", "train.checkpoint_every=8", "eval.every=0"]
    settings = [f"train.devices={devices}", "train.workers=1", "train.clip=1", "eval.limit=1"]
    settings += ["model.genie.timestep_sampler=loss-aware", "train.micro_batch_size=2"]
    out, _ = finish([sys.executable, script, *training(tmp_path / "run", *schedule, *settings)])
    counts = map(int, out.splitlines()[-1].split())
    assert [step for step, count in enumerate(counts, start=1) if count] == [1, 4, 8]
