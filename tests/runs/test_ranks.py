import sys

from runs_support import finish, started

SCRIPT = """
import atexit, sys, time, torch
from datetime import timedelta
import torch.distributed as dist
from radi.runs.ranks import Ranks

atexit.register(dist.destroy_process_group)  # As Lightning does, or gloo may abort the exit.
dist.init_process_group("gloo", f"file://{sys.argv[2]}", rank=int(sys.argv[1]), world_size=2)
ranks = Ranks()
print(ranks.joined(torch.arange(ranks.rank + 1)).tolist())
dist.distributed_c10d._set_pg_timeout(timedelta(seconds=0.2))
print(ranks.on_first(lambda: time.sleep(1.5) or "slow"))
print(ranks.share_out(range(5), lambda items: [(item, ranks.rank) for item in items]))
"""


def test_ranks_outwait_the_jobs_time_out_and_take_each_item_once(tmp_path):
    def rank(number):
        return [sys.executable, "-c", SCRIPT, str(number), str(tmp_path / "rendezvous")]

    with started(rank(1)) as second:
        ours, _ = finish(rank(0))
        theirs, _ = second.communicate(timeout=120)
    expected = ["[0, 0, 1]", "slow", "[(0, 0), (1, 1), (2, 0), (3, 1), (4, 0)]"]
    assert ours.splitlines()[-3:] == theirs.splitlines()[-3:] == expected


def test_nodes_whose_names_resolve_to_loopback_are_told_the_remedy(tmp_path, monkeypatch):
    monkeypatch.delenv("GLOO_SOCKET_IFNAME", raising=False)

    def rank(number):
        as_a_node = f"import socket; socket.gethostname = lambda: '127.0.1.{number + 1}'\n"
        return [sys.executable, "-c", as_a_node + SCRIPT, str(number), str(tmp_path / "rendezvous")]

    with started(rank(1)) as second, started(rank(0)) as first:
        assert "set GLOO_SOCKET_IFNAME" in first.communicate(timeout=120)[1]
        assert second.wait(timeout=120) == 0
