# SPDX-License-Identifier: GPL-2.0
"""The programs in examples/. tests/host/test_examples.py builds them, and runs this."""

import re
import time

from harness.case import MS, TOP, modprobe, run
from harness.sim import RENDER, SimCase

BUSY_TIME = ((TOP / "build/examples/busy-time",),
             ("/usr/bin/python3", TOP / "examples/busy_time.py"))
HISTOGRAM = (TOP / "build/examples/load-histogram",)


class Examples(SimCase):
    kernels = ()

    def histogram(self, pmu):
        """Returns the milliseconds by each line's label, and how long all of it took."""
        began = time.monotonic_ns()
        output = run(*HISTOGRAM, pmu, "sh", "-ec", "sleep 0.1;" * 6).stdout
        return ({" ".join(label.split()): int(ms)
                 for label, ms in re.findall(r"(.*\S) +(\d+) ms", output)},
                (time.monotonic_ns() - began) // MS)

    def test_busy_time(self):
        other, sim = self.load_sim(gpus=2)
        self.keep(other.load())
        for program in BUSY_TIME:
            before, began = sim.truth()[RENDER], time.monotonic_ns()
            result = run(*program, sim.name, "sh", "-c",
                         f"{sim.command(RENDER, 64 * MS, 100)}; exit 7", check=False)
            self.assertEqual(result.returncode, 7, result.stderr)
            busy, elapsed = re.fullmatch(r"busy for (\d+) of (\d+) ns\n", result.stdout).groups()
            self.assertTicks(int(busy), sim.truth()[RENDER] - before)
            self.assertBetween(100 * MS, int(elapsed), time.monotonic_ns() - began)

    def test_histogram_of_a_load_that_is_already_running(self):
        self.load_sim()
        load = self.keep(self.sim.load())
        modprobe("model_named", percent=35)
        for pmu, label in (("gpu_pmu_0", "from 90 %"), ("gpu_pmu_1", "from 30 %")):
            lines, longest = self.histogram(pmu)
            self.assertEqual(max(lines, key=lines.get), label, lines)
            # However the guest stalls, the timer ticks during the first sleep and the last.
            self.assertBetween(390, sum(lines.values()), longest)
            self.assertEqual(lines["doubtful"], 0)
        load.close()
        lines, _ = self.histogram("gpu_pmu_0")
        self.assertEqual([label for label in lines if lines[label]], ["from 0 %"])

    def test_lost_samples_are_flagged(self):
        modprobe("model_named", percent=50, blind=1)
        for program in BUSY_TIME:
            self.assertIn("doubtful", run(*program, "gpu_pmu_0", "true").stdout)
        lines, _ = self.histogram("gpu_pmu_0")
        self.assertEqual([label for label in lines if lines[label]], ["doubtful"])

    def test_a_run_within_a_late_sources_delay_is_flagged(self):
        modprobe("model_named", percent=50, delay_ns=3_600_000 * MS)
        for program in BUSY_TIME:
            self.assertIn("doubtful", run(*program, "gpu_pmu_0", "true").stdout)
        lines, _ = self.histogram("gpu_pmu_0")
        self.assertEqual([label for label in lines if lines[label]], ["doubtful"])

    def test_bad_input(self):
        self.load_sim()
        for program in (*BUSY_TIME, HISTOGRAM):
            for arguments, cause in ((("gpu_pmu_0",), "usage"),
                                     (("gpu_pmu_9", "true"), "gpu_pmu_9"),
                                     (("gpu_pmu_0", "no-such-command"), "no-such-command")):
                result = run(*program, *arguments, check=False)
                self.assertNotEqual(result.returncode, 0)
                self.assertRegex(result.stderr, rf"\A.*{cause}.*\n\Z")
