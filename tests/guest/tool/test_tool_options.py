# SPDX-License-Identifier: GPL-2.0
"""The options that people bring from perf stat."""

from harness.case import modprobe
from harness.sim import RENDER
from harness.tool import ToolCase, runs, tool

COPY = "copy-group-busy"


def counted(events, *options):
    """Returns, for each PMU in the report, whether it has the render and the copy group."""
    run, = runs("-e", events, *options, "true")
    return {row["pmu"]: (row["render_group_seconds"] is not None,
                         row["copy_group_seconds"] is not None) for row in run["partitions"]}


class AsInPerf(ToolCase):
    def test_r_repeats(self):
        self.load_sim()
        self.assertEqual(tool("stat", "-r", 3, "echo", "ran").stdout, "ran\n" * 3)

    def test_an_event_is_counted_on_the_pmu_that_it_names(self):
        self.load_sim(gpus=2)
        self.assertEqual(counted(f"gpu_pmu/{RENDER}/"),
                         {"gpu_pmu_0": (True, False), "gpu_pmu_1": (True, False)})
        self.assertEqual(counted(f"gpu_pmu_1/{RENDER}/"), {"gpu_pmu_1": (True, False)})
        self.assertEqual(counted(f"gpu_pmu_0/{RENDER}/,gpu_pmu_1/{COPY}/"),
                         {"gpu_pmu_0": (True, False), "gpu_pmu_1": (False, True)})
        self.assertEqual(counted(f"{RENDER},gpu_pmu_1/{COPY}/"),
                         {"gpu_pmu_0": (True, False), "gpu_pmu_1": (True, True)})
        self.assertEqual(counted(f"gpu_pmu/{RENDER}/", "-D", 0), {"gpu_pmu_0": (True, False)})

        for words, cause, status in (
                ([f"gpu_pmu_2/{RENDER}/"], "no PMU has the name.* 'gpu_pmu_2'", 1),
                ([f"gpu_pmu_1/{RENDER}/", "-D", 0], "fits --device and --events", 1),
                (["gpu_pmu/nope/"], "no event named 'nope'", 2),
                (["cpu/cycles/"], "takes EVENT", 2),
                ([f"gpu_pmu/{RENDER}"], "takes EVENT", 2)):
            self.assertFails(tool("stat", "-e", *words, "true", check=False), cause, status)

    def test_an_event_of_other_hardware_is_no_typo(self):
        modprobe("model_named")
        self.assertFails(tool("stat", "-e", "memory-bytes", "true", check=False),
                         "no GPU has the event memory-bytes")
