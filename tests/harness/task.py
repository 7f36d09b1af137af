# SPDX-License-Identifier: GPL-2.0
"""Processes that use a GPU of the test driver, their true time, and the gpu_task PMUs.

    class Example(TaskCase):
        def test_it(self):
            self.start_gpu()
            game = self.process(jobs(10, 20 * MS), name="game", user=1000,
                                cgroup=self.cgroup("games/one"))
            ...                 # It exists, and has submitted nothing yet.
            game.finish()
            self.assertTime(count, pid=game.pid)
            least, most = self.gpu.time(pid=game.pid)
"""

import contextlib
import math
import os
import shlex
import subprocess
import time
from pathlib import Path

from . import ledger, perf
from .case import PATIENCE, modprobe, read, run, wait_until, write
from .pmu import Event, Pmu
from .sched import DEBUGFS, Gpu, SchedCase, rings

BUSY, RENDER, COMPUTE = "task-busy", "task-render-busy", "task-compute-busy"
COPY, MEDIA, LOST = "task-copy-busy", "task-media-busy", "task-lost-samples"
JOBS, PER_JOB = "task-jobs", 1 << 8
# The model's engines that each event counts.
ENGINES = {RENDER: {"render", "compute"}, COMPUTE: {"compute"}, COPY: {"copy"}, MEDIA: {"media"},
           BUSY: {"render", "compute", "copy", "media", "other"}}

# The rings of a TaskGpu, unless it is given others.
GFX, GFX_HIGH, COMP, SDMA, VCN = range(5)
_RINGS = rings(render="gfx gfx_high", compute="comp_1.0.0", copy="sdma0", media="vcn_dec")

CGROUPS = Path("/sys/fs/cgroup")
# With these options of perf record, samples weigh exactly as much as their jobs.
EXACT = ("-c", 1, "-P")
KERNEL_PID = 0
FOREVER = 2**62
ALICE, BOB = 1000, 1001
_PARANOID = "/proc/sys/kernel/perf_event_paranoid"


def named(*events, pmu="gpu_task"):
    """Returns the events as perf's command line takes them."""
    return [f"{pmu}/{event}/" for event in events]


def jobs(count, length, ring=GFX, pause=0):
    """Returns the steps that run jobs one by one, with a pause after each."""
    return f"repeat {count} {{ run {ring} {length} {f'sleep {pause} ' if pause else ''}}}"


def await_samples():
    """Returns a shell command that ends once the jobs that have ended have all their samples.

    The CPU that ends a job asks the buffer's CPU to write the sample, and either may be stalled.
    """
    return "; ".join(f"taskset -c {cpu} sleep 0.01" for cpu in 2 * [*range(os.cpu_count())])


def and_await_samples(*command):
    """Returns the words of a command for a recorder, which stops reading when that exits."""
    return "sh", "-ec", f"{shlex.join(map(str, command))}; {await_samples()}"


def as_user(user):
    """Returns the options that make a subprocess run as that user, or as root for None."""
    return {} if user is None else {"user": user, "group": user, "extra_groups": [], "cwd": "/"}


@contextlib.contextmanager
def acting_as(user):
    """The test's own process is that user, with no capability, during the block."""
    os.setresuid(user, user, 0)
    try:
        yield
    finally:
        os.setresuid(0, 0, 0)


class TaskPmu(Pmu):
    """The gpu_task PMU of the partition that has the given gpu_pmu."""

    def __init__(self, partition):
        super().__init__(partition.name.replace("gpu_pmu", "gpu_task"))
        wait_until((self.path / "events" / LOST).exists, f"{self.name} to appear")

    def open(self, event, pid=0, cpu=-1, config_bits=0, **options):
        """Opens an event, for the calling thread unless told otherwise."""
        return Event(int(self["type"]), self.config(event) | config_bits, pid=pid, cpu=cpu,
                     **options)


class TaskGpu(Gpu):
    """A GPU that any user may open, that runs a ring's jobs in turn, and keeps a ledger."""

    def __init__(self, driver="amdgpu", *options, rings=None):
        super().__init__(driver, "in-order", "ledger", *options,
                         rings=rings or (_RINGS if driver == "amdgpu" else None))
        os.chmod(self.node(), 0o666)

    def program(self, steps):
        """Returns a command's words. For the steps, see programs/task-submit.c."""
        return ["task-submit", self.node(), *steps.split()]

    def shell(self, steps):
        return shlex.join(self.program(steps))

    def jobs(self):
        """Returns every ledger.Job that has run so far, oldest first."""
        before = time.monotonic_ns()
        lines = read(DEBUGFS / "ledgers" / self.name).splitlines()
        after = time.monotonic_ns()

        def parse(pid, tid, queue, engine, *times):
            submitted, taken, started, stopped, finished = map(int, times)
            return ledger.Job(int(pid), int(tid), queue, engine, submitted,
                              (started or before, stopped or before), (taken, finished or after))
        return [parse(*line.split()) for line in lines]

    def shares(self, event=BUSY, began=0, ended=math.inf):
        """Returns each job that the event counts, with the Bounds of its time in a period."""
        group = [job for job in self.jobs() if job.engine in ENGINES[event]]
        return list(zip(group, ledger.share_out(group, began, ended)))

    def time(self, event=BUSY, pid=None, where=lambda job: True, **period):
        """Returns the Bounds of the time of all jobs, a process's, or those that are picked."""
        return ledger.total(bounds for job, bounds in self.shares(event, **period)
                            if pid in (None, job.pid) and where(job))

    def wait_for_more_runs(self, count):
        goal = self.truth()["runs"] + count
        wait_until(lambda: self.truth()["runs"] >= goal, f"{count} more jobs")

    def wait_until_idle(self):
        self.wait_for("outstanding", 0)


class Process:
    """A process with a name, a user and a cgroup. It takes its steps after go() or finish()."""

    def __init__(self, gpu, steps, name=None, user=None, cgroup=None):
        words = gpu.program(f"pause {steps}")
        if name is not None:
            words[2:2] = ["name", name]
        self._process = subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                         bufsize=0, **as_user(user))
        self.pid = self._process.pid
        self.wait_for_pause()
        if cgroup:
            self.move_to(cgroup)

    def move_to(self, cgroup):
        write(CGROUPS / cgroup / "cgroup.procs", self.pid)

    def go(self):
        """Ends a pause, and returns at once."""
        self._process.stdin.write(b"\n")
        return self

    def wait_for_pause(self):
        if not self._process.stdout.readline():
            raise AssertionError(f"{self._process.args} ended with {self._process.wait()}")

    def advance(self):
        """Ends a pause, and returns at the next."""
        self.go().wait_for_pause()
        return self

    def finish(self):
        """Ends this pause and any other, and returns when the process has exited."""
        self._process.communicate(timeout=PATIENCE)
        if self._process.returncode:
            raise AssertionError(f"{self._process.args} gave {self._process.returncode}")
        return self

    def close(self):
        self._process.kill()
        with self._process:
            pass


class TaskCase(SchedCase):
    def add_gpu(self, *arguments, **options):
        """Loads the model and the scheduler's back end, and makes self.gpu, a TaskGpu."""
        self.load_sched()
        self.gpu = TaskGpu(*arguments, **options)
        return self.gpu

    def start_gpu(self, *arguments, **options):
        """Like add_gpu(), but also loads gpu_pmu_task. The GPU's TaskPmu is self.pmu."""
        self.add_gpu(*arguments, **options)
        self.load_task(self.gpu.pmu())
        return self.gpu

    def load_task(self, partition, **parameters):
        modprobe("gpu_pmu_task", **parameters)
        self.pmu = TaskPmu(partition)

    def set_paranoid(self, level):
        self.addCleanup(write, _PARANOID, read(_PARANOID))
        write(_PARANOID, level)

    def stat(self, events, *options, **popen_options):
        """Starts perf stat on events of gpu_task. Returns a perf.Session."""
        return self.keep(perf.Session(perf.stat_command(named(*events), *options),
                                      **popen_options))

    def process(self, steps, gpu=None, **identity):
        return self.keep(Process(gpu or self.gpu, steps, **identity))

    def _mount_cgroups(self):
        run("mount", "-t", "cgroup2", "none", CGROUPS)
        self.addCleanup(run, "umount", CGROUPS)
        # perf's own controller reaches new cgroups only once some other has been enabled.
        if "pids" in read(CGROUPS / "cgroup.controllers").split():
            write(CGROUPS / "cgroup.subtree_control", "+pids")
        else:
            run("umount", CGROUPS)
            run("mount", "-t", "cgroup", "-o", "perf_event", "none", CGROUPS)

    def cgroup(self, name):
        """Makes a cgroup such as "a/b" until the test ends, and returns its name."""
        if not os.path.ismount(CGROUPS):
            self._mount_cgroups()
        path = CGROUPS / name
        if not path.exists():
            self.cgroup(os.path.dirname(name))
            path.mkdir()
            self.addCleanup(wait_until, lambda: not run("rmdir", path, check=False).returncode,
                            f"{path} to empty")
        return name

    def assertTime(self, count, event=BUSY, **selection):
        """The count lies within TaskGpu.time() of jobs that did run. Returns those Bounds."""
        bounds = self.gpu.time(event, **selection)
        self.assertGreater(bounds.most, 0, "no such job ran")
        self.assertBetween(bounds.least, count, bounds.most)
        return bounds
