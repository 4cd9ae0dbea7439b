"""A real Slurm of one node, on loopback, whose daemons and files are all in one temporary folder."""

import getpass
import ipaddress
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from tests.support.processes import wait_until

PROGRAMS = ("munged", "slurmctld", "slurmd", "sbatch", "srun", "squeue", "scancel", "scontrol", "sinfo")
CPUS = 4
CONFIG = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthType=auth/munge
# A requeued job waits for its old credential to expire.
AuthInfo=socket={root}/munge.socket,cred_expire=10
StateSaveLocation={root}/state
SlurmdSpoolDir={root}/spool
SlurmctldPidFile={root}/slurmctld.pid
SlurmdPidFile={root}/slurmd.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
KillWait=2
ReturnToService=2
NodeName={host} NodeAddr=127.0.0.1 CPUs={cpus} State=UNKNOWN
PartitionName=main Nodes={host} Default=YES PriorityTier=1 State=UP
PartitionName=urgent Nodes={host} PriorityTier=2 PreemptMode=OFF State=UP
"""


def slurm(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


def queue():
    """The state of each job that has not ended, by number."""
    return dict(line.split() for line in slurm("squeue", "--noheader", "--array", "-o", "%i %T").splitlines())


@contextmanager
def cluster():
    """Slurm's commands reach it through SLURM_CONF, for as long as this lasts."""
    search = os.environ["PATH"] + os.pathsep + "/usr/sbin"
    programs = {name: shutil.which(name, path=search) for name in PROGRAMS}
    if missing := [name for name, found in programs.items() if not found]:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up(f"needs {missing[0]}: install Debian's slurmctld, slurmd, slurm-client and munge")
    # Slurm listens either on every address or on that of the host's name.
    if not ipaddress.ip_address(socket.gethostbyname(socket.gethostname())).is_loopback:
        pytest.skip("this host's name does not resolve to loopback, so Slurm would listen on the network")

    with ExitStack() as stack:
        # Not pytest's folder, whose path is too long for a socket.
        root = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm")))
        ports = _configure(root)
        stack.enter_context(pytest.MonkeyPatch.context()).setenv("SLURM_CONF", str(root / "slurm.conf"))

        def start(name, *options):
            log = stack.enter_context((root / f"{name}.out").open("wb"))
            daemon = subprocess.Popen([programs[name], *options], stdin=subprocess.DEVNULL, stdout=log, stderr=log)
            stack.callback(_stop, daemon)
            return daemon

        def up(condition, daemons):
            logs = "\n".join(path.read_text() for path in root.glob("*.out"))
            assert all(daemon.poll() is None for daemon in daemons), logs
            return condition()

        files = (f"--{kind}-file={root}/munge.{kind}" for kind in ("key", "pid", "seed"))
        munge = start("munged", "--foreground", "--force", f"--socket={root}/munge.socket", *files)
        wait_until(lambda: up((root / "munge.socket").exists, [munge]), seconds=30)
        daemons = [start("slurmctld", "-D")]
        wait_until(lambda: up(lambda: _addresses(ports[0]), daemons), seconds=30)
        daemons.append(start("slurmd", "-D"))
        wait_until(lambda: up(lambda: slurm("sinfo", "-h", "-p", "main", "-o", "%t") == "idle", daemons), seconds=60)
        assert [_addresses(port) for port in ports] == [{"0100007F"}] * 2, "Slurm listens beyond 127.0.0.1"
        stack.callback(cancel_everything)
        yield


def cancel_everything():
    slurm("scancel", "--me")
    wait_until(lambda: not queue(), seconds=60)


def _configure(root):
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        ports = [server.getsockname()[1] for server in (first, second)]
    for name in ("state", "spool"):
        (root / name).mkdir()
    (root / "munge.key").touch(0o600)
    (root / "munge.key").write_bytes(os.urandom(128))
    host = socket.gethostname().partition(".")[0]
    text = CONFIG.format(host=host, ports=ports, user=getpass.getuser(), root=root, cpus=CPUS)
    (root / "slurm.conf").write_text(text)
    return ports


def _addresses(port):
    """Those on which something listens at this port, as the kernel writes them."""
    rows = (line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:])
    return {row[1][:8] for row in rows if row[3] == "0A" and row[1].endswith(f":{port:04X}")}


def _stop(daemon):
    daemon.terminate()
    try:
        daemon.wait(15)
    except subprocess.TimeoutExpired:
        daemon.kill()
        daemon.wait()
