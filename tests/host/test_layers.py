# SPDX-License-Identifier: GPL-2.0
"""The layers that Documentation/internals.rst shows, against the source's includes."""

import graphlib
import re

from harness.case import TOP, Case

DRIVER = TOP / "drivers/perf/gpu_pmu"
# From the bottom up. The last two see only the source API.
LAYERS = ("compat", "totals", "perf", "core", "task", "watch", "sources")
CORE = {"totals", "perf", "core"}
PRIVATE = CORE | {"task"}


def includes():
    """Returns the files that each file includes, by their paths in the driver's folder."""
    def resolve(file, name):
        found = next(path for path in (file.parent / name, DRIVER / name) if path.exists())
        return found.resolve().relative_to(DRIVER)

    return {file.relative_to(DRIVER):
            {resolve(file, name) for name in re.findall(r'#include "(.*)"', file.read_text())
             if name != "features.h"}
            for layer in LAYERS for file in (DRIVER / layer).rglob("*.[ch]")}


class Layers(Case):
    quick_kernels = ("host",)

    def test_no_include_points_up(self):
        for file, headers in includes().items():
            for header in headers:
                own, other = file.parts[0], header.parts[0]
                with self.subTest(file=str(file), header=str(header)):
                    self.assertLessEqual(LAYERS.index(other), LAYERS.index(own))
                    self.assertFalse(other in PRIVATE and own not in PRIVATE)

    def test_no_files_of_the_core_depend_on_each_other_in_a_circle(self):
        defined, used = {}, {}
        for layer in CORE:
            for file in (DRIVER / layer).glob("*.c"):
                code = re.sub(r"(?s)/\*.*?\*/", "", file.read_text())
                used[file] = set(re.findall(r"\bgpu_pmu_\w+", code))
                defined |= dict.fromkeys(re.findall(r"(?m)^(?!static)\w.*?\b(gpu_pmu_\w+)\(", code),
                                         file)
        graph = {file: {defined[name] for name in names & defined.keys()} - {file}
                 for file, names in used.items()}
        self.assertIn(DRIVER / "totals/totals.c", graph[DRIVER / "core/partition.c"])
        # This raises an error that names the circle.
        graphlib.TopologicalSorter(graph).prepare()
