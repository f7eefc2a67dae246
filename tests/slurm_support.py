"""A private two-node SLURM on loopback, and a stand-in for training that starts at once."""

import getpass
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from support import unavailable

AWKWARD = 'it\'s a "run" $HOME `id` 100%j #1'

# Takes Python's place in a job, and does what the file `behaviour` in the working folder says.
_TASK = """
import os, signal, sys, time
from pathlib import Path

behaviour = Path("behaviour").read_text()
checkpoints = Path(sys.argv[-1]).parent.parent / "checkpoints"
first = os.environ.get("SLURM_PROCID", "0") == "0"
stops = []
for number in (signal.SIGUSR1, signal.SIGTERM):
    signal.signal(number, lambda number, _: stops.append(number))
print("task ready, GPUs:", os.environ.get("CUDA_VISIBLE_DEVICES"), flush=True)
if behaviour == "finish" or (behaviour == "fail" and first):
    sys.exit(2 if behaviour == "fail" else 0)
while not stops or behaviour == "hang":
    time.sleep(0.05)
if first and behaviour == "train":
    time.sleep(1.5)
    checkpoints.mkdir(exist_ok=True)
    (checkpoints / f"step-{len(list(checkpoints.iterdir())) + 1:07}.ckpt").touch()
sys.exit(128 + stops[0] if first else 0)
"""

_SLURM_CONF = """
ClusterName=radi
SlurmctldHost={host}({address})
SlurmctldPort={ports[0]}
SlurmUser={user}
SlurmdUser={user}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket={home}/munge.socket,cred_expire=5
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/spool-%n
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/slurmd-%n.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1,batch_sched_delay=0
MessageTimeout=60
ReturnToService=2
GresTypes=gpu
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
NodeName=DEFAULT CPUs=8 Gres=gpu:2
# The tasks meet at the name that sorts first. SLURM refuses it on the first of these lines.
NodeName=second NodeAddr={address} Port={ports[2]}
NodeName=localhost NodeAddr={address} Port={ports[1]}
PartitionName=plain Nodes=ALL Default=YES
PartitionName=graceful Nodes=ALL GraceTime=120
PartitionName=urgent Nodes=ALL PriorityTier=2
"""


def executable(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


def stand_in_python(folder):
    return str(executable(folder / "python", f"#!{sys.executable} -S\n{_TASK}"))


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def text_of(path):
    return path.read_text() if path.exists() else ""


def wait_until(condition, explain=str, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, explain()
        time.sleep(0.2)


def slurm(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


@contextmanager
def local_cluster(patch):
    """Points SLURM's commands, through `patch`, at daemons that end with the block."""
    patch.setenv("PATH", f"{os.environ['PATH']}:/usr/sbin")
    if not all(map(shutil.which, ("munged", "slurmctld", "slurmd", "sbatch"))):
        unavailable("needs SLURM (Debian: slurm-wlm and munge)")
    host = socket.gethostname().split(".")[0]
    if not (address := socket.gethostbyname(host)).startswith("127."):
        unavailable("needs a host name on loopback, as SLURM listens at its address")
    with ExitStack() as stack:
        # Not pytest's folder, whose name is too long for a socket.
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm")))
        ports, user = [free_port() for _ in range(3)], getpass.getuser()
        (home / "slurm.conf").write_text(
            _SLURM_CONF.format(home=home, host=host, address=address, ports=ports, user=user)
        )
        # SLURM takes any device file for a GPU.
        (home / "gres.conf").write_text("Name=gpu File=/dev/null\nName=gpu File=/dev/zero\n")
        (home / "munge.key").touch(0o600)
        (home / "munge.key").write_bytes(os.urandom(128))
        patch.setenv("SLURM_CONF", str(home / "slurm.conf"))
        log = stack.enter_context((home / "daemons.log").open("a"))

        def start(*command):
            daemon = subprocess.Popen(command, stdout=log, stderr=log, cwd=home)
            stack.callback(daemon.wait)
            stack.callback(daemon.terminate)

        def logged():
            return text_of(home / "daemons.log")

        files = [f"--{name}-file={home}/munge.{name}" for name in ("key", "pid", "seed")]
        start("munged", "--foreground", "--force", f"--socket={home}/munge.socket", *files)
        wait_until((home / "munge.socket").exists, logged, 30)
        start("slurmctld", "-D")
        for node in ("localhost", "second"):
            start("slurmd", "-D", "-N", node)
        wait_until(lambda: slurm("sinfo", "-hp", "plain", "-o", "%t %D") == "idle 2", logged, 60)
        yield
