# SPDX-License-Identifier: GPL-2.0
"""The layers that Documentation/internals.rst shows, against the source's includes."""

import collections
import graphlib
import re
from pathlib import Path

from harness.case import TOP, Case

DRIVER = TOP / "drivers/perf/gpu_pmu"
# From the bottom up. The last two see only the source API.
LAYERS = ("compat", "totals", "perf", "core", "task", "watch", "sources")
CORE = {"totals", "perf", "core"}
PRIVATE = CORE | {"task"}

TOOL = TOP / "tools/gpu-pmu"
TOOL_LAYERS = ("base", "system", "model", "drivers", "measure", "output", "commands")
TABLE = Path("drivers/table.c")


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

    def test_no_files_of_the_core_or_of_task_depend_on_each_other_in_a_circle(self):
        """By calls or by includes. A source file and its header count as one."""
        defined, used, graph = {}, {}, collections.defaultdict(set)
        for file, headers in includes().items():
            if file.parts[0] not in PRIVATE:
                continue
            own = file.with_suffix("")
            graph[own] |= {header.with_suffix("") for header in headers} - {own}
            if file.suffix == ".c":
                code = re.sub(r"(?s)/\*.*?\*/", "", (DRIVER / file).read_text())
                used[own] = set(re.findall(r"\b(?:gpu_pmu|task)_\w+", code))
                functions = re.findall(r"(?m)^(?!static)\w.*?\b((?:gpu_pmu|task)_\w+)\(", code)
                defined |= dict.fromkeys(functions, own)
        for own, names in used.items():
            graph[own] |= {defined[name] for name in names & defined.keys()} - {own}
        self.assertIn(Path("totals/totals"), graph[Path("core/partition")])
        self.assertIn(Path("task/rings"), graph[Path("task/tick")])
        # This raises an error that names the circle.
        graphlib.TopologicalSorter(graph).prepare()


class ToolLayers(Case):
    quick_kernels = ("host",)

    def setUp(self):
        self.code = {file.relative_to(TOOL): re.sub(r"(?s)/\*.*?\*/", "", file.read_text())
                     for file in TOOL.rglob("*.[ch]")}
        self.includes = {file: set(map(Path, re.findall(r'#include "(.*)"', code)))
                         for file, code in self.code.items()}

    def test_no_include_points_up(self):
        self.assertEqual({file.parts[0] for file in self.code}, set(TOOL_LAYERS))
        for file, headers in self.includes.items():
            for header in headers:
                with self.subTest(file=str(file), header=str(header)):
                    self.assertLessEqual(TOOL_LAYERS.index(header.parts[0]),
                                         TOOL_LAYERS.index(file.parts[0]))

    def test_no_files_include_each_other_in_a_circle(self):
        """A source file and its header count as one."""
        graph = collections.defaultdict(set)
        for file, headers in self.includes.items():
            own = file.with_suffix("")
            graph[own] |= {header.with_suffix("") for header in headers} - {own}
        self.assertIn(Path("model/partition"), graph[Path("measure/monitor")])
        graphlib.TopologicalSorter(graph).prepare()

    def test_only_the_table_reaches_into_a_vendors_folder(self):
        for file, headers in self.includes.items():
            for folder in {header.parent for header in headers if len(header.parts) > 2}:
                if folder.name != "drm" and file != TABLE:
                    self.assertEqual(file.parent, folder, file)

    def test_nothing_outside_drivers_names_a_driver_or_compares_a_source(self):
        names = {*re.findall(r'(?m)^\t\{ "([\w-]+)",', self.code[TABLE]),
                 *(file.parent.name for file in self.code if len(file.parts) > 2),
                 "nvml", "rocm", "kfd", "kbase", "powervr"} - {"drm"}
        self.assertLessEqual({"amdgpu", "i915", "nvidia", "intel"}, names)
        pattern = rf'(?i)(?<![a-z0-9])(?:{"|".join(names)})(?![a-z0-9])|source\.name, "'
        for file, code in self.code.items():
            if file.parts[0] != "drivers":
                self.assertEqual(re.findall(pattern, code), [], file)
