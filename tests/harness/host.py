# SPDX-License-Identifier: GPL-2.0
"""What tests on the host ask of the bench: its shell functions, and a guest of their own."""

import re

from .case import TOP, run


def script(text):
    """Runs shell commands that may use the bench's functions."""
    return run("bash", "-ec", f". scripts/lib.sh; . scripts/debian.sh; {text}", cwd=TOP,
               timeout=None).stdout.strip()


def in_guest(name, tests, kernel="6.12", vm_options=(), **variables):
    """Runs a class of tests/guest in a new guest, where that many tests must pass."""
    output = run(TOP / "scripts/vm", "--kernel", kernel, *vm_options, "--", "env",
                 *(f"{variable}={value}" for variable, value in variables.items()),
                 "/usr/bin/python3", "-B", TOP / "tests/run_cases.py", f"guest.{name}",
                 timeout=None).stdout
    if re.findall(r"(?m)^(?:not )?ok", output) != ["ok"] * tests:
        raise AssertionError(output)
    return output
