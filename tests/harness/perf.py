# SPDX-License-Identifier: GPL-2.0
"""The real perf tool."""

import collections
import itertools
import re
import shlex
import subprocess

from .case import PATIENCE, run

_serial = itertools.count()
# Loading the kernel's symbols takes seconds.
_NO_KERNEL = ("--kallsyms", "/dev/null")
_STAT_ROW = re.compile(r"^(?: *(\d+\.\d{9}),)?([\d.]+|<not counted>),\w*,([^,]+),(?:[^,]+,)??"
                       r"(\d+),([\d.]+),", re.MULTILINE)
_REPORT_ROW = re.compile(r"^ *([\d.]+)% +(?:[\d.]+% +)?(?:\[.\] )?(\S+)", re.MULTILINE)


def echo(text, path):
    """Returns a shell command that writes a line to a file."""
    return f"echo {shlex.quote(str(text))} > {shlex.quote(str(path))}"


def stat_rows(events, shell, *options):
    """Runs perf stat -x, around a shell command, and returns its rows of fields."""
    selection = [word for event in events for word in ("-e", event)]
    output = run("perf", "stat", "-x,", *options, *selection, "--", "sh", "-ec", shell).stderr
    return [line.split(",") for line in output.splitlines() if "," in line and line[0] != "#"]


def stat(events, shell, pmu="gpu_pmu"):
    """Counts events of one PMU around a shell command, and returns them by name."""
    rows = stat_rows([f"{pmu}/{event}/" for event in events], shell, "--no-scale")
    return {row[2].split("/")[1]: int(row[0]) for row in rows}


def stat_command(events, *options, scale=False):
    """Returns the words of perf stat, up to its command. With scale, it is as people type it."""
    return ["perf", "stat", "-x,", *([] if scale else ["--no-scale"]), "-e", ",".join(events),
            *map(str, options), "--"]


class Row(collections.namedtuple("Row", "time count event running share")):
    """A row of perf stat. time is None without -I, and count is None for <not counted>."""

    @property
    def marked(self):
        return self.count is None or self.share != 100


def rows(output):
    """Returns the rows that a stat_command() printed."""
    return [Row(float(time) if time else None, None if count[0] == "<" else float(count), event,
                int(running), float(share))
            for time, count, event, running, share in _STAT_ROW.findall(output)]


def counts(output):
    """Returns the counts that a stat_command() printed, in order. Each must be a number."""
    found = re.findall(r"^([^,\n]*),[^,\n]*,[^,\n]+,", output, re.MULTILINE)
    if not found or any(text.startswith("<") for text in found):
        raise AssertionError(output)
    return [float(text) if "." in text else int(text) for text in found]


def count(events, command, *options, **run_options):
    return counts(run(*stat_command(events, *options), *command, **run_options).stderr)


def record_command(event, *options):
    """Returns a new file's path, and the words of perf record up to the command."""
    path = f"/tmp/perf-{next(_serial)}.data"
    # Looking up build IDs and BPF programs would only take time.
    return path, ["perf", "record", "-B", "-N", "--no-bpf-event", "--synth=no", "-o", path,
                  *map(str, options), "-e", event, "--"]


class Session:
    """A stat_command() or record_command() that measures from now until stop()."""

    def __init__(self, command, **options):
        self.process = subprocess.Popen([*command, "cat"], text=True, bufsize=1,
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                        stderr=subprocess.PIPE, **options)
        # perf measures from before cat echoes this line until after its input ends.
        self.process.stdin.write("\n")
        if not self.process.stdout.readline():
            raise AssertionError(self.process.stderr.read())

    def stop(self):
        """Returns what perf printed."""
        output = self.process.communicate(timeout=PATIENCE)[1]
        if self.process.returncode:
            raise AssertionError(output)
        return output

    def counts(self):
        return counts(self.stop())

    def close(self):
        self.process.kill()
        with self.process:
            pass


def record(event, shell, *options):
    """Runs perf record -a around a shell command, and returns the file's path."""
    path, command = record_command(event, "-a", *options)
    run(*command, "sh", "-ec", shell)
    return path


def periods(path, event="gpu_pmu"):
    """Returns the periods of the samples whose event's name contains the given text."""
    lines = run("perf", "script", "-i", path, "-F", "period,event").stdout.splitlines()
    return [int(line.split()[0]) for line in lines if event in line]


def samples(path):
    """Returns each sample's pid, tid and period."""
    text = run("perf", "script", "-f", "-i", path, "-F", "pid,tid,period", *_NO_KERNEL).stdout
    return [tuple(map(int, line.replace("/", " ").split())) for line in text.splitlines()]


def stacks(path):
    """Returns each sample's call chain, as the names of its functions."""
    text = run("perf", "script", "-f", "-i", path, "-F", "ip,sym", "--no-inline",
               *_NO_KERNEL).stdout
    return [[line.split()[1] for line in sample.splitlines()]
            for sample in map(str.strip, text.split("\n\n")) if sample]


def report(path, key, *options):
    """Returns the first percentage in each of perf report's rows, by its symbol or other key."""
    text = run("perf", "report", "-i", path, "--stdio", "-g", "none", "--sort", key,
               *_NO_KERNEL, *options).stdout
    return {name: float(percent) for percent, name in _REPORT_ROW.findall(text)}
