# SPDX-License-Identifier: GPL-2.0
"""What the parts of the benchmark share."""

import contextlib

from harness.case import run

# The other parts count instructions, which takes a guest with one CPU.
TWO_CPU_PARTS = ("other_cpus", "hotplug")
PARTS = {}
cleanup = contextlib.ExitStack()


def part(function):
    PARTS[function.__name__] = function


def keep(closable):
    cleanup.callback(closable.close)
    return closable


def row(name, ours, baseline="", ratio=""):
    print(f"{name:58}{ours:>12}{baseline:>12}{ratio:>10}".rstrip())


def compare(name, ours, baseline):
    row(name, ours, baseline, f"{ours / baseline:.3f} x")


def cost(operation, *descriptors):
    return int(run("bench-cost", operation, *descriptors, pass_fds=descriptors).stdout)
