# SPDX-License-Identifier: GPL-2.0
"""The base of every test, and the guest's modules and kernel log."""

import os
import re
import subprocess
import time
import unittest
from pathlib import Path

from .resident import keep_programs_in_memory

TOP = Path(__file__).resolve().parents[2]
KERNEL = os.environ.get("GPU_PMU_KERNEL")
FULL = os.environ.get("GPU_PMU_FULL") == "1"
# The longest runs are in full where KASAN and kmemleak watch, and on one stock kernel.
LONGEST = FULL and KERNEL in ("debug", "6.12")
ALL_KERNELS = ("debug", "6.1", "6.12", "6.12-rt", "newest", "arm64")
# The tool links against the host's libraries, and these run on the root of any host.
TOOL_KERNELS = ("debug", "6.12", "6.12-rt")
MS = 1_000_000

# Only a hang takes this long, however slow the guest is.
PATIENCE = 120

_FAULT = re.compile(r"WARNING:|BUG:|UBSAN:|Call [Tt]race:")


def run(*command, check=True, timeout=5 * PATIENCE, **options):
    """Runs a command, and returns it with its output as text."""
    result = subprocess.run([str(word) for word in command], capture_output=True, text=True,
                            timeout=timeout, check=False, **options)
    if check and result.returncode:
        raise AssertionError(f"{command} gave {result.returncode}:\n{result.stdout}{result.stderr}")
    return result


def write(path, text):
    """Writes to a kernel file with exactly one system call."""
    descriptor = os.open(path, os.O_WRONLY)
    try:
        os.write(descriptor, str(text).encode())
    finally:
        os.close(descriptor)


def read(path):
    with open(path, "rb", buffering=0) as file:
        return file.read().decode().strip()


def read_counts(path):
    """Reads lines of NAME VALUE."""
    return {name: int(value) for name, value in map(str.split, read(path).splitlines())}


def since(now, before):
    return {name: now[name] - before[name] for name in now}


def wait_until(condition, what):
    """Returns the first true value that condition() gives."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting for {what}")
        time.sleep(0.005)
    return value


def timer_is_pending(function):
    """The kernel's list can skip a timer when an earlier one ends, so one look is not enough."""
    return any(function in read("/proc/timer_list") for _ in range(20))


def loaded_modules():
    """Returns the modules' names, newest first."""
    return [line.split()[0] for line in read("/proc/modules").splitlines()]


def modprobe(module, **parameters):
    run("modprobe", module, *(f"{name}={value}" for name, value in parameters.items()))


def rmmod(*modules):
    run("rmmod", *modules)


class KernelLog:
    """The lines that the kernel logs from now on."""

    def __init__(self):
        self._descriptor = os.open("/dev/kmsg", os.O_RDONLY | os.O_NONBLOCK)
        os.lseek(self._descriptor, 0, os.SEEK_END)
        self._lines = []

    def lines(self):
        while True:
            try:
                record = os.read(self._descriptor, 8192).decode(errors="replace")
            except BlockingIOError:
                return list(self._lines)
            except BrokenPipeError:
                record = ";(the log overflowed)"
            self._lines.append(record.split(";", 1)[1].splitlines()[0])

    def close(self):
        os.close(self._descriptor)


def quick(*kernels):
    """Has `make test` run one test on these kernels, besides its class's quick_kernels."""
    def mark(method):
        method.quick_kernels = kernels
        return method
    return mark


def needs_punctual_feeder(method):
    """On a busy host the debug kernel is too slow, so there its clock counts instructions."""
    method.debug_options = ("--icount",)
    return method


class Case(unittest.TestCase):
    """A test that runs on the host."""

    # Where `make test-all` runs the class, and where `make test` does.
    kernels = ("host",)
    quick_kernels = ()
    # Options for scripts/vm. Classes with the same ones share a boot.
    vm_options = ()
    # The seconds after which the runner stops a test. One on the host may have to fetch first.
    time_limit = 3600

    def all_quick_kernels(self):
        method = getattr(self, self._testMethodName)
        return {*self.quick_kernels, *getattr(method, "quick_kernels", ())}

    def options_on(self, kernel):
        method = getattr(self, self._testMethodName)
        return (*self.vm_options, *getattr(method, f"{kernel}_options", ()))

    def assertBetween(self, low, value, high):
        self.assertTrue(low <= value <= high, f"{value} is not between {low} and {high}")

    def assertErrno(self, code, function, *arguments, **options):
        with self.assertRaises(OSError) as caught:
            function(*arguments, **options)
        self.assertEqual(os.strerror(caught.exception.errno), os.strerror(code))


class GuestCase(Case):
    """A test in a guest. It fails if the kernel warns, and its modules are unloaded."""

    kernels = ALL_KERNELS
    time_limit = 5 * PATIENCE

    def setUp(self):
        if self.counts_instructions():
            keep_programs_in_memory()
        self.log = KernelLog()
        self.addCleanup(self._check_log)
        self.addCleanup(self._unload, set(loaded_modules()))

    def counts_instructions(self):
        return "--icount" in self.options_on(KERNEL)

    def keep(self, resource):
        """Closes the resource when the test ends, before its modules go."""
        self.addCleanup(resource.close)
        return resource

    @staticmethod
    def _unload(before):
        if added := [module for module in loaded_modules() if module not in before]:
            # The kernel frees a closed event, and lets go of its module, a little later.
            wait_until(lambda: not run("rmmod", *added, check=False).returncode
                       or not set(added) & set(loaded_modules()), f"{added} to unload")

    def _check_log(self):
        lines = self.log.lines()
        self.log.close()
        self.assertFalse(any(map(_FAULT.search, lines)), "\n".join(lines[:150]))
