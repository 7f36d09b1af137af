# SPDX-License-Identifier: GPL-2.0
"""How stat and timeline treat the command that they run."""

import fcntl
import json
import os
import signal
import tempfile
import termios
from pathlib import Path

from harness.case import read, wait_until
from harness.tool import NOBODY, ToolCase, tool

# It names each signal, and whether a terminal or a process sent it. SIGTERM ends it.
LISTENER = """
import os, signal, sys
numbers = signal.SIGINT, signal.SIGHUP, signal.SIGTERM
signal.pthread_sigmask(signal.SIG_BLOCK, numbers)
if sys.argv[1] == "apart":
    os.setpgid(0, 0)
print("ready", flush=True)
while (info := signal.sigwaitinfo(numbers)).si_signo != signal.SIGTERM:
    print(signal.Signals(info.si_signo).name, "process" if info.si_pid else "terminal", flush=True)
"""
# What each writes at the top of its JSON.
REPORTS = {("stat", "--json"): "partitions", ("timeline",): "traceEvents"}


def is_pending(pid):
    return "ShdPnd:\t0000000000000000" not in read(f"/proc/{pid}/status")


class Signals(ToolCase):
    def listen(self, command, group):
        """Starts the tool as the leader of a session that has a terminal."""
        keyboard, terminal = os.openpty()
        self.keyboard = self.enterContext(open(keyboard, "wb", buffering=0))
        self.addCleanup(os.close, terminal)
        self.report = Path(tempfile.mkdtemp()) / "report"
        self.tool = self.start(*command, "-o", self.report, "--", "python3", "-Sc", LISTENER, group,
                               stdin=terminal, start_new_session=True,
                               preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))
        self.assertHears("ready")

    def assertHears(self, line):
        self.assertEqual(self.tool.process.stdout.readline(), f"{line}\n")

    def assertEndsWithAReport(self, command):
        result = self.tool.stop()
        self.assertEqual((result.returncode, result.stdout, result.stderr), (0, "", ""))
        self.assertIn(REPORTS[command], json.loads(self.report.read_text()))

    def test_each_ctrl_c_arrives_once_and_the_report_follows(self):
        self.load_sim()
        for command in REPORTS:
            self.listen(command, "together")
            pid = self.tool.process.pid
            for _ in range(3):
                # With the tool stopped, a second signal cannot merge with the terminal's.
                os.kill(pid, signal.SIGSTOP)
                os.waitpid(pid, os.WUNTRACED)
                self.keyboard.write(b"\x03")
                self.assertHears("SIGINT terminal")
                os.kill(pid, signal.SIGCONT)
                wait_until(lambda: not is_pending(pid), "the tool to take the signal")
            self.assertEndsWithAReport(command)

    def test_what_the_command_would_miss_is_passed_on(self):
        self.load_sim()
        for command in REPORTS:
            self.listen(command, "apart")
            self.keyboard.write(b"\x03")
            self.assertHears("SIGINT process")
            self.assertEndsWithAReport(command)

            self.listen(command, "together")
            self.tool.process.send_signal(signal.SIGINT)
            self.assertHears("SIGINT process")
            self.keyboard.close()
            self.assertHears("SIGHUP process")
            self.assertEndsWithAReport(command)


class Output(ToolCase):
    def test_nothing_runs_if_the_report_cannot_be_written(self):
        self.load_sim()
        directory = Path(tempfile.mkdtemp())
        directory.chmod(0o1777)
        ran, roots, mounted = directory / "ran", directory / "root's", directory / "mounted"
        for path in roots, mounted:
            path.write_text("old")
            path.chmod(0o666)
        self.cover(mounted, mounted)
        full = Path(self.small_disk())
        (full / "filler").write_text("x")
        reader, writer = os.pipe()
        os.close(reader)
        unread, read_only = self.enterContext(open(writer, "w")), self.enterContext(open(roots))

        for path, cause, options in (
                ("", "has no name", {}), (directory, "Is a directory", {}),
                ("/dev/full", "No space left", {}), (full / "new", "No space left", {}),
                (mounted, "mount point", {}), (roots, "cannot replace", NOBODY),
                ("-", "Broken pipe", {"stdout": unread}),
                ("-", "Bad file descriptor", {"stdout": read_only})):
            for command in "stat", "timeline":
                with self.subTest(command=command, path=path, cause=cause):
                    ran.unlink(missing_ok=True)
                    self.assertFails(self.start(command, "-o", path, "touch", ran,
                                                **options).finish(), cause)
                    self.assertCountEqual(directory.iterdir(), [roots, mounted])
        self.assertEqual((roots.read_text(), os.listdir(full)), ("old", ["filler"]))

        self.assertEqual(self.start("stat", "touch", ran, stderr=unread).finish().returncode, 1)
        self.assertFalse(ran.exists())
        self.assertFails(tool("export", "-o", "", check=False), "has no name")
        for command in ("export",), ("top", "--frame"):
            self.assertFails(self.start(*command, "-i", 86400, stdout=unread).finish(),
                             "Broken pipe")
