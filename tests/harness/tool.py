# SPDX-License-Identifier: GPL-2.0
"""The gpu-pmu command, and readers of its formats."""

import json
import re
import signal
import subprocess
import time

from .case import PATIENCE, run
from .sim import SimCase

# How the name in tests/models/named must appear.
HOSTILE_NAME = r"""a"b\c,d\x0ae<f>&'\x1b[31m\xff\xc2\x9b\x5cx41 %s é"""
# Values of that model's parameter "method".
OUTSTANDING, SAMPLED = 1, 2
PARANOID = "/proc/sys/kernel/perf_event_paranoid"
NOBODY = {"user": 65534, "group": 65534, "extra_groups": []}


def tool(*arguments, **options):
    return run("gpu-pmu", *arguments, **options)


def runs(*arguments, **options):
    """Returns the records of gpu-pmu stat."""
    return list(map(json.loads, tool("stat", "--json", *arguments, **options).stderr.splitlines()))


def parse_metrics(text):
    """Returns Prometheus's text format as a list of (name, labels, value)."""
    series = (re.fullmatch(r"(\w+)(?:\{(.*)\})? (\S+)", line).groups("")
              for line in text.splitlines() if not line.startswith("#"))
    return [(name, {key: re.sub(r"\\(.)", r"\1", value)
                    for key, value in re.findall(r'(\w+)="((?:[^"\\]|\\.)*)"', labels)},
             float(value)) for name, labels, value in series]


def metric(metrics, name, **labels):
    """Returns the value of the one series that has these labels, or None."""
    values = [value for found, has, value in metrics
              if found == f"gpu_pmu_{name}" and labels.items() <= has.items()]
    assert len(values) <= 1, f"{name} {labels} is ambiguous"
    return values[0] if values else None


class Running:
    """The command in the background."""

    program = ("gpu-pmu",)

    def __init__(self, *arguments, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
        self.process = subprocess.Popen([*self.program, *map(str, arguments)], **options)

    def finish(self):
        output, errors = self.process.communicate(timeout=PATIENCE)
        return subprocess.CompletedProcess(self.process.args, self.process.returncode, output,
                                           errors)

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        return self.finish()

    def close(self):
        self.process.kill()
        with self.process:
            pass


class Records(Running):
    """gpu-pmu top --json. What has been read of it is in self.rows."""

    def __init__(self, *arguments, **options):
        super().__init__("top", "--json", "--interval", 0.05, *arguments, **options)
        self.rows = []
        self.catch_up()

    def until(self, condition):
        """Reads on until a record meets the condition, and returns its partitions."""
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            line = self.process.stdout.readline()
            assert line, self.process.stderr.read()
            record = json.loads(line)
            self.rows += record["partitions"]
            if condition(record):
                return record["partitions"]
        raise AssertionError(f"gave up waiting; the last record was {record}")

    def next(self):
        return self.until(lambda record: True)

    def catch_up(self):
        """Returns the partitions of an interval that began after this call."""
        now = time.monotonic()
        self.until(lambda record: record["time"] > now)
        # A record's time is taken after its counts, so the next interval may have begun too soon.
        self.next()
        return self.next()

    def total(self, field, pmu="gpu_pmu_0"):
        """Integrates a figure, to nanoseconds if it is a percentage."""
        scale = 1e7 if field.endswith("_percent") else 1
        return scale * sum(row[field] * row["seconds"] for row in self.rows
                           if row["pmu"] == pmu and row[field] is not None)


class Failures:
    def assertFails(self, result, cause, status=1):
        self.assertRegex(result.stderr, rf"\Agpu-pmu: [^\n]*{cause}[^\n]*\n\Z")
        self.assertEqual(result.returncode, status)


class ToolCase(Failures, SimCase):
    kernels = ("6.12",)

    def start(self, *arguments, **options):
        return self.keep(Running(*arguments, **options))

    def records(self, *arguments):
        return self.keep(Records(*arguments))

    def background(self, *command, **options):
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
                                   **options)
        self.addCleanup(process.wait, PATIENCE)
        self.addCleanup(process.kill)
        return process

    def sleeper(self):
        """Returns the PID of a process that does nothing until the test ends."""
        return self.background("sleep", "infinity").pid

    def cover(self, path, replacement):
        """Mounts a file or a directory over another, until the test ends."""
        run("mount", "--bind", replacement, path)
        self.addCleanup(run, "umount", "--lazy", path)

    def small_disk(self):
        """Returns a directory with room for one page."""
        run("sh", "-ec", "mkdir -p /tmp/small; mount -t tmpfs -o size=4k small /tmp/small")
        self.addCleanup(run, "umount", "/tmp/small")
        return "/tmp/small"
