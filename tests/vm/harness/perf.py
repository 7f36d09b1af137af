# SPDX-License-Identifier: GPL-2.0
"""The real perf tool."""

import itertools
import shlex

from .case import run

_serial = itertools.count()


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
    rows = stat_rows([f"{pmu}/{event}/" for event in events], shell)
    return {row[2].split("/")[1]: int(row[0]) for row in rows}


def record(event, shell, *options):
    """Runs perf record -a around a shell command, and returns the file's path."""
    path = f"/tmp/perf-{next(_serial)}.data"
    # Looking up build IDs and BPF programs would only take time.
    run("perf", "record", "-a", "-B", "-N", "--no-bpf-event", "--synth=no", "-o", path, *options,
        "-e", event, "--", "sh", "-ec", shell)
    return path


def periods(path, event="gpu_pmu"):
    """Returns the periods of the samples whose event's name contains the given text."""
    lines = run("perf", "script", "-i", path, "-F", "period,event").stdout.splitlines()
    return [int(line.split()[0]) for line in lines if event in line]
