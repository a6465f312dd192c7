"""A real SLURM of one node, in a network namespace that has only loopback."""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
from ensemble.launching import LOOPBACK, finished, has_namespaces, kill, started, wait_for

PROGRAMS = ("slurmctld", "slurmd", "sbatch", "munged", "mungekey", "nsenter", "ip")
PATH = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"], "/usr/sbin"])
CONFIG = """\
ClusterName=hpcvp
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=16817
SlurmdPort=16818
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket={home}/munge.sock,cred_expire=5
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/spool
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
ReturnToService=2
KillWait=5
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4 RealMemory=4000
PartitionName=debug Nodes=ALL Default=YES MaxTime=INFINITE State=UP
PartitionName=other Nodes=ALL MaxTime=INFINITE State=UP
"""


class Cluster:
    def __init__(self, home, namespace_pid):
        self.inside = ["nsenter", f"--net=/proc/{namespace_pid}/ns/net"]
        self.env = {"SLURM_CONF": f"{home}/slurm.conf", "PATH": PATH}

    def run(self, *command, cwd=None, env=None):
        return finished(self.inside, *command, env=self.env | (env or {}), cwd=cwd)

    def ask(self, *command, cwd=None, env=None):
        done = self.run(*command, cwd=cwd, env=env)
        assert done.returncode == 0, done.stdout
        return done.stdout.strip()

    def jobs(self):
        return self.ask("squeue", "-h", "-o", "%i").split()

    def drain(self):
        wait_for(lambda: not self.jobs(), every=0.3)

    def states(self, job):
        return self.ask("squeue", "-h", "-r", "-t", "all", "-j", job, "-o", "%T").split()


@pytest.fixture(scope="session")
def slurm():
    if missing := [name for name in PROGRAMS if not shutil.which(name, path=PATH)]:
        pytest.skip(f"SLURM is absent (no {missing[0]}): apt-get install slurm-wlm munge iproute2")
    if os.geteuid() or not has_namespaces():
        pytest.skip("a private SLURM needs root and `unshare -n`")
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        home.chmod(0o755)
        for name in ("state", "spool"):
            (home / name).mkdir()
        (home / "slurm.conf").write_text(CONFIG.format(home=home))
        holder = stack.enter_context(started(LOOPBACK, "sh", "-c", "echo ready; exec sleep 3600", env={"PATH": PATH}))
        assert holder.stdout.readline() == "ready\n"
        cluster = Cluster(home, holder.pid)
        log = stack.enter_context((home / "daemons.log").open("w"))

        def start(*command):
            daemon = subprocess.Popen([*cluster.inside, *command], env=os.environ | cluster.env, stdout=log, stderr=log)
            stack.callback(kill, daemon)

        cluster.ask("mungekey", "-c", "-k", home / "munge.key")
        files = {"key-file": "munge.key", "socket": "munge.sock", "pid-file": "munged.pid", "seed-file": "munged.seed"}
        start("munged", "-F", "--origin=127.0.0.1", *(f"--{key}={home / name}" for key, name in files.items()))
        wait_for((home / "munge.sock").exists, seconds=30)
        start("slurmctld", "-D")
        start("slurmd", "-D", "-N", "localhost")
        wait_for(lambda: cluster.run("sinfo", "-h", "-o", "%T").stdout.strip() == "idle", seconds=60)
        yield cluster
        if jobs := cluster.jobs():
            cluster.ask("scancel", *jobs)
            cluster.drain()
