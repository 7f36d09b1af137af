# SPDX-License-Identifier: GPL-2.0
"""The driver inside a kernel source tree."""

import fcntl
import json
import os
import re
from pathlib import Path

from harness.case import TOP, Case, run
from harness.installing import MODULES, ScratchCase, build, files_under

ADD = TOP / "scripts/add-to-kernel"
DRIVER = "drivers/perf/gpu_pmu"
# The back ends select the watchers.
OPTIONS = ("GPU_PMU_KUNIT_TEST", *(name.upper() for name in sorted(MODULES - {"gpu_pmu_watch"})))


class AddToKernel(ScratchCase):
    quick_kernels = ("host",)

    def make_tree(self):
        tree = self.scratch / "linux"
        for name, text in (("kernel/events/core.c", ""), ("drivers/perf/Makefile", "# PMUs\n"),
                           ("drivers/perf/Kconfig", 'menu "PMUs"\nendmenu\n')):
            (tree / name).parent.mkdir(parents=True, exist_ok=True)
            (tree / name).write_text(text)
        return tree

    @staticmethod
    def contents(tree):
        return {name: (tree / name).read_text() for name in files_under(tree)}

    def test_a_second_run_replaces_the_first(self):
        tree = self.make_tree()
        run(ADD, tree)
        first = self.contents(tree)
        self.assertIn(f'source "{DRIVER}/Kconfig"\nendmenu', first["drivers/perf/Kconfig"])
        (tree / DRIVER / "dropped_since.c").touch()
        run(ADD, tree)
        self.assertEqual(self.contents(tree), first)

    def test_the_original_of_a_hard_linked_tree_is_left_alone(self):
        tree = self.make_tree()
        before = self.contents(tree)
        run("cp", "-al", tree, self.scratch / "copy")
        run(ADD, self.scratch / "copy")
        self.assertEqual(self.contents(tree), before)

    def test_other_directories_are_refused(self):
        self.assertRefused(run(ADD, self.scratch, check=False), "not a kernel source tree")
        self.assertRefused(run(ADD, check=False), "usage:")
        self.assertEqual(list(self.scratch.iterdir()), [])


class InTree(Case):
    """One kernel build, which the cache keeps: a later run compiles only the driver."""

    def setUp(self):
        prepare = """. "$0/lib.sh"; . "$0/kernels.sh"
            need_kernel_build_tools
            need qemu-system-x86_64:qemu-system-x86
            once "$cache/in-tree" cp -al "$(linux_source)" "$cache/in-tree/linux"
            echo "$cache/in-tree"
        """
        cache = Path(build("bash", "-ec", prepare, TOP / "scripts").stdout.strip())
        lock = open(cache / "lock", "w")
        self.addCleanup(lock.close)
        fcntl.flock(lock, fcntl.LOCK_EX)
        self.linux, self.out = cache / "linux", cache / "build"

    def in_linux(self, *command):
        result = build("nice", "-n", 5, *command, cwd=self.linux)
        self.assertNotRegex(result.stdout + result.stderr, r"(?i)gpu_pmu.*warning|warning.*gpu_pmu")
        return result

    def configure_as_modules(self):
        options = [word for option in OPTIONS for word in ("--module", option)]
        self.in_linux("scripts/config", "--file", self.out / ".config", *options)
        self.in_linux("make", f"O={self.out}", "ARCH=x86_64", "olddefconfig")

    def listed(self, name):
        return set(re.findall(rf"{DRIVER}/(?:tests/)?(\w+)\.k?o", (self.out / name).read_text()))

    def test_built_in_with_its_own_tests_and_as_modules(self):
        run(ADD, self.linux)
        for stale in (".config", "results.json"):
            (self.out / stale).unlink(missing_ok=True)

        # The kunit.py of Linux 6.12 names no accelerator, so QEMU emulates.
        self.in_linux("/usr/bin/python3", "-B", "tools/testing/kunit/kunit.py", "run",
                      "--arch=x86_64", f"--kunitconfig={DRIVER}/tests",
                      f"--kunitconfig={TOP}/tests/host/in_tree.config", f"--build_dir={self.out}",
                      f"--json={self.out}/results.json", "--timeout=1800",
                      *(f"--kconfig_add=CONFIG_{option}=y" for option in OPTIONS))
        suites = json.loads((self.out / "results.json").read_text())["sub_groups"]
        self.assertEqual({case["status"] for suite in suites if suite["name"].startswith("gpu_pmu")
                          for case in suite["test_cases"]}, {"PASS"})
        self.assertNotRegex((self.out / "test.log").read_text(), "WARNING:|BUG:")
        self.assertLessEqual(MODULES, self.listed("modules.builtin"))

        self.configure_as_modules()
        # The last vmlinux still exports the driver's symbols.
        self.in_linux("make", f"O={self.out}", "ARCH=x86_64", f"-j{os.cpu_count()}", "vmlinux",
                      "modules")
        self.assertEqual(self.listed("modules.order"), {*MODULES, "gpu_pmu_kunit"})
