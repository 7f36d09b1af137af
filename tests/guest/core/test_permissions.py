# SPDX-License-Identifier: GPL-2.0
"""The table and the recipes of Documentation/permissions.rst, read from that page."""

import ctypes
import errno
import functools
import os
import re
import struct

from harness.case import MS, read, run, write
from harness.manual import Page
from harness.pmu import SAMPLE_PERIOD
from harness.sim import DRIVER, RENDER, SimCase

PAGE = Page("Documentation/permissions.rst")
LEVEL = "/proc/sys/kernel/perf_event_paranoid"
NOBODY, GROUP = 65534, 4242
CAP_PERFMON = 1 << 38
PR_SET_KEEPCAPS, CAPABILITY_VERSION_3 = 8, 0x20080522
# The capabilities that each column's user has, or None for root.
USERS = {"root": None, "CAP_PERFMON": CAP_PERFMON, "plain user": 0}


def table():
    """Returns each cell, keyed by level and user."""
    rule, head, body = re.search(r"^(=+(?: =+)+)\n(.*)\n\1\n((?:.*\n)+?)\1$", PAGE.text,
                                 re.MULTILINE).groups()
    users = [head[slice(*column.span())].strip() for column in re.finditer("=+", rule)][1:]
    return {(int(level), user): cell for level, *cells in map(str.split, body.splitlines())
            for user, cell in zip(users, cells, strict=True)}


def become_nobody(capabilities):
    libc = ctypes.CDLL(None, use_errno=True)
    high, low = divmod(capabilities, 1 << 32)
    libc.prctl(PR_SET_KEEPCAPS, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    os.setgroups([])
    os.setgid(NOBODY)
    os.setuid(NOBODY)
    if libc.capset(struct.pack("Ii", CAPABILITY_VERSION_3, 0),
                   struct.pack("6I", low, low, 0, high, high, 0)):
        raise RuntimeError(f"capset: {os.strerror(ctypes.get_errno())}")


def as_user(user, function):
    """Returns the text of what function() gives or raises, in a child that is that user."""
    reader, writer = os.pipe()
    if not (child := os.fork()):
        try:
            if USERS[user] is not None:
                become_nobody(USERS[user])
            os.write(writer, str(function()).encode())
        except Exception as error:
            os.write(writer, repr(error).encode())
        finally:
            os._exit(0)
    os.close(writer)
    os.waitpid(child, 0)
    with open(reader, encoding="utf-8") as answer:
        return answer.read()


class Permissions(SimCase):
    quick_kernels = ("6.12",)

    def setUp(self):
        super().setUp()
        self.addCleanup(write, LEVEL, read(LEVEL))
        self.load_sim()

    def may_open(self):
        answers = set()
        for options in ({}, {"period": MS, "sample_type": SAMPLE_PERIOD}):
            try:
                self.sim.open(RENDER, **options).read()
                answers.add("yes")
            except OSError as error:
                answers.add("no" if error.errno == errno.EACCES else str(error))
        return " and ".join(answers)

    def test_each_cell_of_the_table(self):
        found = {}
        for level in range(-1, 4):
            write(LEVEL, level)
            found |= {(level, user): as_user(user, self.may_open) for user in USERS}
        self.assertEqual(found, table())

    def test_a_refused_open_touches_no_counter(self):
        write(DRIVER / "gpu_pmu_sim.0/power/control", "on")
        before = self.sim.truth()["register-reads"]
        for level in (1, 2):
            write(LEVEL, level)
            for exclude_kernel in (False, True):
                answer = as_user("plain user", functools.partial(
                    self.sim.open, "memory-read-bytes", exclude_kernel=exclude_kernel))
                self.assertIn("PermissionError(13", answer)
        # Taking a slot would have taken a baseline too.
        self.assertEqual(self.sim.truth()["register-reads"], before)

    def test_perf_names_the_missing_permission(self):
        write(LEVEL, 2)
        result = run("perf", "stat", "-e", f"gpu_pmu/{RENDER}/", "true", check=False, cwd="/",
                     user=NOBODY, group=NOBODY, extra_groups=[])
        self.assertIn("perf_event_paranoid", result.stderr)
        self.assertNotIn("not supported", result.stderr)

    def test_an_open_event_needs_no_privilege(self):
        write(LEVEL, 3)
        event = self.keep(self.sim.open(RENDER))
        self.sim.run(RENDER, 5 * MS, 5)
        self.assertTicks(int(as_user("plain user", event.read)), 5 * MS)

    def assertMeasures(self, script, **user):
        """The script's perf stat sees the second that it sleeps as busy."""
        self.keep(self.sim.load())
        output = run("sh", "-ec", script, cwd="/", **user).stderr
        count = int(re.search(rf"(\d+) ns +gpu_pmu/{RENDER}/", output)[1])
        self.assertBetween(1000 * MS, count, self.sim.truth()[RENDER])

    def test_the_recipe_for_people(self):
        write(LEVEL, 3)
        run("sh", "-ec", PAGE.block("echo 2") + PAGE.block("setcap"),
            env={**os.environ, "group": str(GROUP)})
        member = {"user": NOBODY, "group": NOBODY, "extra_groups": [GROUP]}
        self.assertMeasures(PAGE.block("gpu-perf stat"), **member)

        workload = PAGE.block("gpu-perf stat").replace("sleep 1", "grep CapPrm /proc/self/status")
        self.assertRegex(run("sh", "-ec", workload, cwd="/", **member).stdout, r"^CapPrm:\s0+$")
        outsider = run("sh", "-ec", PAGE.block("gpu-perf stat"), check=False, cwd="/",
                       **{**member, "extra_groups": []})
        self.assertIn("Permission denied", outsider.stderr)
        self.assertEqual(as_user("plain user", self.may_open), "no")

    def test_the_recipe_for_a_service(self):
        write(LEVEL, 3)
        self.assertMeasures(PAGE.block("echo 2") + PAGE.block("setpriv"))

        service = re.sub("perf stat.*", "cat /proc/self/status", PAGE.block("setpriv"))
        status = dict(line.split()[:2] for line in run("sh", "-ec", service).stdout.splitlines()
                      if line.startswith(("Uid", "Cap")))
        self.assertEqual(int(status.pop("Uid:")), NOBODY)
        self.assertEqual({int(value, 16) for value in status.values()}, {CAP_PERFMON})
