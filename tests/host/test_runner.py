# SPDX-License-Identifier: GPL-2.0
"""The runner's own promises, and the rules of this tree."""

import ast
import concurrent.futures

from harness.batch import Batch
from harness.case import TOP, Case
from host import mishaps

TESTS = TOP / "tests"
FOLDERS = {"guest/core", "guest/task", "guest/drivers", "guest/tool", "host", "unit/tool"}
FIRST, SECOND, THIRD = (mishaps.Harmless(f"test_{name}") for name in ("first", "second", "third"))


class RunnerCase(Case):
    def results(self, kernel, tests, at_once=1):
        """Returns the verdict, the method's name and the remark of each result."""
        notes = []

        def note(verdict, _, text):
            name, _, remark = text.partition(" # ")
            notes.append((verdict, name.rpartition(".")[2], "" if verdict == "passed" else remark))

        batch = Batch(kernel, (), tests, note)
        with concurrent.futures.ThreadPoolExecutor(at_once) as pool:
            for future in [pool.submit(batch.run) for _ in range(at_once)]:
                future.result()
        batch.finish()
        return notes

    def assertFailAlone(self, kernel, hang, death, status):
        tests = [FIRST, mishaps.Endless(hang), SECOND, mishaps.Fatal(death), THIRD]
        self.assertEqual(self.results(kernel, tests),
                         [("passed", "test_first", ""), ("failed", hang, "stopped after 2 s"),
                          ("passed", "test_second", ""),
                          ("failed", death, f"the run ended with status {status}"),
                          ("passed", "test_third", "")])


class OnTheHost(RunnerCase):
    quick_kernels = ("host",)

    def test_a_hang_and_a_death_fail_alone(self):
        self.assertFailAlone("host", "test_child", "test_kill", -9)

    def test_two_runs_share_the_tests(self):
        notes = self.results("host", [FIRST, SECOND, mishaps.Fatal("test_failure"), THIRD], 2)
        self.assertCountEqual([note[:2] for note in notes],
                              [("passed", "test_first"), ("passed", "test_second"),
                               ("failed", "test_failure"), ("passed", "test_third")])

    def test_a_guest_that_never_boots_fails_its_tests(self):
        self.assertEqual([(verdict, remark) for verdict, _, remark in self.results("no", [FIRST])],
                         [("failed", ""), ("failed", "never ran")])


class InAGuest(RunnerCase):
    def test_a_hung_kernel_and_a_panic_fail_alone(self):
        self.assertFailAlone("6.12", "test_kernel", "test_panic", 125)

    def test_only_a_fault_of_qemu_earns_a_second_run(self):
        names = "test_stale_once", "test_stale_always", "test_real", "test_stale_after_a_warning"
        self.assertEqual(self.results("6.12", list(map(mishaps.Int3, names))),
                         [("repeated", names[0], "QEMU failed"), ("passed", names[0], ""),
                          ("repeated", names[1], "QEMU failed"),
                          ("failed", names[1], "the run ended with status 123"),
                          ("failed", names[2], "the run ended with status 125"),
                          ("failed", names[3], "the run ended with status 125")])


class Tree(Case):
    quick_kernels = ("host",)

    def test_each_test_module_is_in_a_known_folder(self):
        self.assertEqual({str(file.parent.relative_to(TESTS)) for file in TESTS.rglob("test_*.py")},
                         FOLDERS)

    def test_nothing_imports_a_test_module(self):
        for file in TESTS.rglob("*.py"):
            for node in ast.walk(ast.parse(file.read_text())):
                if isinstance(node, (ast.Import, ast.ImportFrom)):
                    self.assertNotRegex(ast.unparse(node), r"\btest_", file)
