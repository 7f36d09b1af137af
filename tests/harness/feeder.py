# SPDX-License-Identifier: GPL-2.0
"""gpu-pmu feed, as a service and with --print."""

import contextlib
import json
import os
import re
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

from .case import MS, PATIENCE, read, wait_until
from .pmu import wait_for_pmu
from .tool import Running

LOST = "lost-samples"
# A Mali's feeder states half of this, and the even release of its counts takes the other half.
DELAY = 40 * MS


class Feeder(Running):
    """Returns once the feeder has told its service manager that it is ready."""

    program = ("gpu-pmu-feed",)

    def __init__(self, *arguments):
        self._log = Path(tempfile.mkdtemp()) / "log"
        address = str(self._log.with_name("socket"))
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
            manager.bind(address)
            manager.settimeout(PATIENCE)
            with open(self._log, "w") as log:
                super().__init__(*arguments, stderr=log,
                                 env={**os.environ, "NOTIFY_SOCKET": address})
            assert manager.recv(100) == b"READY=1"

    def messages(self):
        return self._log.read_text().splitlines()

    def wait_for_message(self, text):
        return wait_until(lambda: [line for line in self.messages() if text in line], text)

    def look_again(self):
        self.process.send_signal(signal.SIGHUP)

    @contextlib.contextmanager
    def held_up(self, ns, call="write", path=None):
        """Delays each such system call. Yields, after the first, a function that counts them."""
        trace = self._log.with_name("trace")
        trace.write_text("")
        with subprocess.Popen(["strace", "-qfp", str(self.process.pid), "-o", trace,
                               *(["-P", path] if path else []), "-e", f"trace={call}",
                               "-e", f"inject={call}:delay_enter={ns // 1000}"]) as strace:
            def calls():
                return trace.read_text().count("(DELAYED)")

            try:
                wait_until(calls, f"a delayed {call}")
                yield calls
            finally:
                strace.terminate()

    def _threads(self, name):
        return [read(task / name) for task in Path(f"/proc/{self.process.pid}/task").iterdir()]

    def cpu_ns(self):
        return sum(int(text.split()[0]) for text in self._threads("schedstat"))

    def wakeups(self):
        return sum(int(count) for text in self._threads("status")
                   for count in re.findall(r"ctxt_switches:\s+(\d+)", text))

    def wait_until_asleep(self):
        wait_until(lambda: all("(sleeping)" in text for text in self._threads("status")),
                   "the feeder to sleep")


class Printer(Feeder):
    """gpu-pmu feed --print. What has been read of it is in self.lines."""

    program = ("gpu-pmu", "feed")

    def __init__(self, *arguments):
        super().__init__("--print", *arguments)
        self.lines = []

    def until(self, condition):
        """Reads on until a reading meets the condition."""
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            text = self.process.stdout.readline()
            assert text, self.messages()
            self.lines.append(line := json.loads(text))
            if line["type"] == "reading" and condition(line):
                return line
        raise AssertionError(f"gave up waiting; the last line was {line}")

    def catch_up(self, device):
        """Reads on until the device's counts hold all that happened before this call."""
        now = time.monotonic()
        self.until(lambda line: line["device"] == device and line["until"] > now)

    def description(self, device):
        self.catch_up(device)
        return next(line for line in self.lines if line["device"] == device)

    def take(self, device):
        """Returns the device's counts and flags of doubt since the last call.

        The name of an event that was doubtful by itself is such a flag.
        """
        self.catch_up(device)
        counts, flags = {}, set()
        for line in self.lines:
            if line["device"] == device and line["type"] == "reading" and "taken" not in line:
                line["taken"] = True
                flags |= {name for name in ("blind", "lost", "reset") if line[name]}
                flags |= set(line["doubtful"])
                for event, count in line["counts"].items():
                    counts[event] = counts.get(event, 0) + count
        return counts, flags


def fed_pmu(device):
    """Returns a Mali's PMU once it has the feeder's events."""
    pmu = wait_for_pmu(device)
    wait_until(lambda: "memory-read-bytes" in pmu.events(), f"{device} to be fed")
    return pmu


def is_flagged(lost, seconds=0.01):
    """Whether an open lost-samples event moves in a short interval."""
    before = lost.read()
    time.sleep(seconds)
    return lost.read() != before


def wait_for_trust(lost):
    """Any stall flags an interval, so all that can be asked is that some interval is clean."""
    wait_until(lambda: not is_flagged(lost, DELAY / 1e9), "an interval without a flag")


def clean_intervals(read_lost, writes):
    """Counts the pairs of reads that lost-samples does not tell apart, over five writes."""
    goal, clean = writes() + 5, 0

    def enough():
        nonlocal clean
        clean += read_lost() == read_lost()
        return writes() >= goal

    wait_until(enough, "five writes")
    return clean
