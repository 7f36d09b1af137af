# SPDX-License-Identifier: GPL-2.0
"""gpu-pmu while the CPU that owns the events goes offline and comes back."""

import contextlib
import ctypes
import fcntl
import json
import os
import signal
import subprocess
import tempfile
from pathlib import Path

from harness.case import PATIENCE, modprobe, quick, read, wait_until, write
from harness.tool import ToolCase, tool

ONLINE = "/sys/devices/system/cpu/cpu1/online"
LOAD = 50
PIDFD_GETFD, PERF_EVENT_IOC_DISABLE = 438, 0x2401


@contextlib.contextmanager
def cycling_cpu(pause):
    flag = Path(tempfile.mkdtemp()) / "stop"
    loop = subprocess.Popen(["sh", "-ec", f"""until [ -e {flag} ]; do
        for state in 0 1; do echo $state >{ONLINE}; sleep {pause}; done; done"""])
    try:
        yield
    finally:
        flag.touch()
        assert loop.wait(PATIENCE) == 0


def stop_events(process):
    """Leaves a process's events as a CPU that goes offline does: open, with their time still."""
    process.send_signal(signal.SIGSTOP)
    wait_until(lambda: "(stopped)" in read(f"/proc/{process.pid}/status"), "it to stop")
    handle = os.pidfd_open(process.pid)
    for link in Path(f"/proc/{process.pid}/fd").iterdir():
        if "perf_event" in os.readlink(link):
            event = ctypes.CDLL(None).syscall(PIDFD_GETFD, handle, int(link.name), 0)
            fcntl.ioctl(event, PERF_EVENT_IOC_DISABLE)
            os.close(event)
    os.close(handle)
    process.send_signal(signal.SIGCONT)


class Hotplug(ToolCase):
    def setUp(self):
        super().setUp()
        self.addCleanup(write, ONLINE, 1)
        modprobe("gpu_pmu", cpu=1)
        modprobe("model_named", percent=LOAD)

    def assertRightOrFlagged(self, rows):
        """A move can fill a whole interval. A flagged figure may then be low, but never high."""
        for row in (row for row in rows if row["source"] == "named"):
            if row["lost_samples"] == 0:
                self.assertAlmostEqual(row["render_group_percent"], LOAD, delta=10, msg=row)
            else:
                self.assertLess(row["render_group_percent"] or 0, LOAD + 10, row)

    def test_no_command_dies_or_shows_a_wrong_figure(self):
        # Its many events make each start long enough for a move to fall into it.
        self.load_sim(partitions=2)
        records = self.records("--interval", 0.1)
        # With the pauses, some intervals lie between two moves.
        with cycling_cpu(pause=0.3):
            for _ in range(10):
                records.catch_up()
        with cycling_cpu(pause=0):
            for _ in range(6):
                rows = json.loads(tool("top", "--json", "-n", 1, "-i", 0.1).stdout)["partitions"]
                self.assertRightOrFlagged(rows)
            for command in (("export", "-i", 0.05), ("timeline", "-o", "-", "-d", 0.1),
                            ("top", "--frame", "-i", 0.05), ("doctor",)):
                tool(*command)

        records.catch_up()
        records.until(lambda record: all(row["lost_samples"] == 0 for row in record["partitions"]))
        self.assertTrue(any(row["lost_samples"] != 0 for row in records.rows))
        self.assertRightOrFlagged(records.rows)
        self.assertEqual(records.stop().returncode, 0)

    @quick("6.12")
    def test_dead_events_give_no_figure_and_are_opened_again(self):
        records = self.records("--interval", 0.2)
        stop_events(records.process)
        records.until(lambda record: record["partitions"][0]["render_group_percent"] is None)
        self.assertNotIn(0, [row["render_group_percent"] for row in records.rows])
        records.next()
        row, = records.next()
        self.assertEqual(row["lost_samples"], 0)
        self.assertRightOrFlagged([row])
