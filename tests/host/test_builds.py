# SPDX-License-Identifier: GPL-2.0
"""The kernels that are only built for, and the bench's own promises."""

from harness.case import TOP, Case, run
from harness.installing import MINIMAL_MODULES, MODULES

HOUR = 3600


class Builds(Case):
    def build(self, kernel):
        run(TOP / "scripts/build", kernel, timeout=HOUR)
        return {path.stem for path in (TOP / "build" / kernel / "src/drivers").rglob("*.ko")}

    def test_32_bit_arm(self):
        self.assertEqual(self.build("armhf"), MODULES)

    def test_without_pm_and_event_tracing(self):
        self.assertEqual(self.build("minimal"), MINIMAL_MODULES)


class Vm(Case):
    def vm(self, script, *options):
        return run(TOP / "scripts/vm", *options, "--", "sh", "-c", script, check=False,
                   timeout=HOUR)

    def test_status_and_output_come_back(self):
        result = self.vm("echo \"it's out\"; echo err >&2; exit 7")
        self.assertEqual((result.returncode, result.stdout), (7, "it's out\n"))
        self.assertTrue(result.stderr.endswith("err\n"), result.stderr)

    def test_a_warning_a_panic_or_a_hang_fails(self):
        for script, options in (("echo '<4>WARNING: staged' >/dev/kmsg", ()),
                                ("echo c >/proc/sysrq-trigger", ()),
                                ("sleep 1000", ("--timeout", 5))):
            with self.subTest(script):
                self.assertEqual(self.vm(script, *options).returncode, 125)
