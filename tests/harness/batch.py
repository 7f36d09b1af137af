# SPDX-License-Identifier: GPL-2.0
"""Runs tests that can share a boot, and times them from outside, where no hang reaches."""

import contextlib
import os
import queue
import signal
import subprocess
import tempfile
import threading
import time
from pathlib import Path

from .case import TOP

# The seconds in which a guest must reach its first test, which may include fetching QEMU, or end
# after its last.
BETWEEN_TESTS = 1800
# The seconds that a process gets to say its last words.
GRACE = 30
# The long runs of `make test-all` may take this many times a test's limit.
FULL_FACTOR = 6
# For fewer tests than this, one more boot costs more than it saves.
WORTH_A_BOOT = 10
# The status of scripts/vm for a guest that QEMU itself brought down.
QEMU_FAULT = 123


def family(pid):
    """Returns the process and its descendants. A new process group would cut sudo off its tty."""
    parents = {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            parents[int(path.parent.name)] = int(path.read_bytes().rpartition(b")")[2].split()[1])
    members = [pid]
    for member in members:
        members += [child for child, parent in parents.items() if parent == member]
    return members


def stop(process):
    for number in signal.SIGTERM, signal.SIGKILL:
        for pid in family(process.pid):
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.kill(pid, number)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(GRACE)
            return


def lines_of(stream):
    """Returns a queue that gets the stream's lines, and then None."""
    lines = queue.SimpleQueue()

    def copy():
        with stream:
            for line in stream:
                lines.put(line.rstrip())
        lines.put(None)

    threading.Thread(target=copy, daemon=True).start()
    return lines


class Batch:
    """The tests for one kernel and one set of options. note(verdict, kernel, text) gets results.

    Any number of guests may work on a batch. Each claims a test in a directory before it runs it.
    """

    def __init__(self, kernel, vm_options, tests, note, full=False):
        self.kernel = kernel
        self._vm_options = vm_options
        self._note = note
        self._full = full
        self._limits = {test.id(): test.time_limit * (FULL_FACTOR if full else 1) for test in tests}
        self._judged = set()
        self._repeated = set()
        self._claims = tempfile.TemporaryDirectory(prefix="gpu_pmu-claims-")

    def run(self):
        """Boots as often as it takes, unless a boot gets to no test at all."""
        while self._unclaimed() and self._boot():
            pass

    def join(self):
        """Helps a guest that has much left to do. Tests on the host share their build folders."""
        if self.kernel != "host" and len(self._unclaimed()) >= WORTH_A_BOOT:
            self.run()

    def finish(self):
        for name in self._limits:
            if name not in self._judged:
                self._judge("failed", name, "never ran")
        self._claims.cleanup()

    def _unclaimed(self):
        claimed = set(os.listdir(self._claims.name))
        return [name for name in self._limits if name not in claimed]

    def _judge(self, verdict, name, remark):
        self._judged.add(name)
        self._note(verdict, self.kernel, f"{name} # {remark}")

    def _command(self):
        command = ["env", f"GPU_PMU_FULL={int(self._full)}"]
        if "GPU_PMU_SEED" in os.environ:
            command.append(f"GPU_PMU_SEED={os.environ['GPU_PMU_SEED']}")
        command += ["/usr/bin/python3", "-B", TOP / "tests/run_cases.py", *self._unclaimed()]
        if self.kernel == "host":
            return [*command, "--claims", self._claims.name]
        timeout = sum(self._limits.values()) + 2 * BETWEEN_TESTS
        return [TOP / "scripts/vm", "--kernel", self.kernel, "--timeout", str(timeout),
                "--output", self._claims.name, *self._vm_options, "--", *command,
                "--claims", "/run/output"]

    def _boot(self):
        """Runs tests until none is left or the guest is lost. Returns whether any started."""
        process = subprocess.Popen(self._command(), stdout=subprocess.PIPE, text=True,
                                   errors="replace")
        lines = lines_of(process.stdout)
        running, any_started = None, False
        deadline = time.monotonic() + BETWEEN_TESTS
        try:
            while (line := lines.get(timeout=max(0, deadline - time.monotonic()))) is not None:
                status, _, text = line.partition(" - ")
                name, _, remark = text.partition(" # ")
                if status == "started" and name in self._limits:
                    if running:
                        self._judge("failed", running, "gave no result")
                    running, any_started, began = name, True, time.monotonic()
                    deadline = began + self._limits[name]
                elif status in ("ok", "not ok") and name == running:
                    passed = "skipped" if remark.startswith("SKIP") else "passed"
                    self._judge(passed if status == "ok" else "failed", name,
                                remark or f"{time.monotonic() - began:.1f} s")
                    running = None
                    deadline = time.monotonic() + BETWEEN_TESTS
                else:
                    print(f"        [{self.kernel}] {line}", flush=True)
            end = f"the run ended with status {process.wait()}"
        except queue.Empty:
            stop(process)
            end = f"stopped after {self._limits.get(running, BETWEEN_TESTS)} s"

        if process.returncode == QEMU_FAULT and self._repeat(running):
            return True
        if running:
            self._judge("failed", running, end)
        elif process.returncode:
            self._note("failed", self.kernel, end)
        return any_started

    def _repeat(self, name):
        """Gives up the claim on a test, but only once. With no name, the guest was between two."""
        if name in self._repeated:
            return False
        self._repeated.add(name)
        self._note("repeated", self.kernel, f"{name or 'a boot'} # QEMU failed")
        if name:
            Path(self._claims.name, name).rmdir()
        return True
