# SPDX-License-Identifier: GPL-2.0
"""The drivers and rings that the guests' tests play, against those drivers' own source."""

import functools
import re
from pathlib import Path

from harness.case import TOP, Case, run
from harness.sched import RINGS

HOUR = 3600
DEVICE_NAME = "{device}"

# What RINGS has from kernels after 6.12, which is checked only with the newest source.
NEWER_DRIVERS = {"amdxdna", "ethosu", "rocket"}
NEWER_NAMES = {"adreno": "msm-vm-bind", "panfrost": "fragment|vertex-tiler|compute-only",
               "panthor": "panthor-queue-.*"}

# For each expression that names a scheduler and is no string: patterns for the code, in that
# driver, whose strings it can stand for.
_XE_QUEUE = r'snprintf\(q->name, [^"]*"[^"]*"'
ORIGINS = {
    ("amdgpu", "ring->name"): [r'(?:printf|cpy)\([^,;]*ring[^,;]*(?:->|\.)name,[^";]*"[^"]*"',
                               r"sw_ring_info\[\] = \{[^;]*;"],
    ("lima", "name"): [r"= lima_sched_pipe_init\([^;]*;"],
    ("msm", "to_msm_bo(ring->bo)->name"): [r"msm_gem_object_set_name\(ring->bo,[^;]*;"],
    ("panfrost", "panfrost_engine_names[j]"): [r"panfrost_engine_names\[\] = \{[^;]*;"],
    ("panthor", "queue->name"): [r"queue->name = kasprintf\([^;]*;"],
    ("v3d", "name"): [r"= v3d_queue_sched_init\([^;]*;"],
    ("xe", "name"): [_XE_QUEUE],
    # Hardware engines are named as queues are.
    ("xe", "q->hwe->name"): [_XE_QUEUE],
}


def strings(code):
    return re.findall(r'"([^"]*)"', code)


def can_produce(name_format, name):
    parts = re.split(r"%[hl]*[du]", name_format)
    return re.fullmatch(r"\d+".join(map(re.escape, parts)), name)


class Driver:
    """The source of one driver that uses the DRM scheduler."""

    def __init__(self, directory):
        self.directory = directory
        self.files = [path.read_text(errors="replace") for path in directory.rglob("*.c")]

    def find(self, pattern, hint):
        """Searches the files that contain the hint, which saves most of the time."""
        return [found for text in self.files if hint in text for found in re.findall(pattern, text)]

    @functools.cached_property
    def bus_names(self):
        """The names of its PCI and platform drivers."""
        pattern = r"struct (?:pci|platform)_driver \w+ = \{[^;]*?\.name\s*= ([^,\n]+)"
        return {name for value in self.find(pattern, "_driver = {") for name in self.expand(value)}

    def expand(self, value):
        if value == "KBUILD_MODNAME":
            return re.findall(r"(?m)^obj-.*= *(\w+)\.o", (self.directory / "Makefile").read_text())
        return strings(value) or [
            name for path in self.directory.glob("*_drv.h")
            for name in re.findall(rf'#define {re.escape(value)}\s+"(.*)"', path.read_text())]

    @functools.cached_property
    def formats(self):
        """The printf formats of its schedulers' names."""
        hint = "drm_sched_init_args"
        values = (self.find(rf"{hint} \w+ = \{{[^;]*?\.name\s*= ([^,\n]+)", hint)
                  + self.find(r"args\.name = ([^,;]+)", hint))
        if not values:
            raise AssertionError(f"cannot tell how {self.directory} names its schedulers")
        return {name for value in set(values) for name in self.trace(value)}

    def trace(self, value):
        if value.startswith("dev_name("):
            return [DEVICE_NAME]
        if strings(value):
            return strings(value)
        # amdgpu also names rings that never get a scheduler.
        functions = [function for text in self.files for function in text.split("\n}\n")
                     if "\n\tring->no_scheduler = true;" not in function]
        found = [name for pattern in ORIGINS.get((self.directory.name, value), [])
                 for code in re.findall(pattern, "".join(functions)) for name in strings(code)]
        if not found:
            raise AssertionError(f"cannot tell what {value} stands for in {self.directory}")
        return found


@functools.cache
def drivers(*kernel):
    source = Path(run(TOP / "scripts/linux-source", *kernel, timeout=HOUR).stdout.strip())
    users = run("grep", "-rlF", "--include=*.c", "--exclude-dir=scheduler", "drm_sched_init(",
                source / "drivers/gpu/drm", source / "drivers/accel").stdout.splitlines()
    return [Driver(directory) for directory in sorted({Path(path).parent for path in users})]


class RingsCase(Case):
    maxDiff = None

    def assertAllPlayed(self, sources):
        """RINGS has each of these drivers, and a name of each form that it gives a scheduler."""
        missing = []
        for driver in sources:
            played = [ring.name for name in driver.bus_names for ring in RINGS.get(name, [])]
            missing += [f"{driver.directory.name}: {form}" for form in sorted(driver.formats)
                        if not any(can_produce(form, name) for name in played)]
        self.assertEqual(missing, [])

    def made_up(self, sources):
        """Returns the pairs of driver and ring in RINGS that none of the sources can produce."""
        return [(name, ring.name) for name, rings in RINGS.items() for ring in rings
                if not any(can_produce(form, ring.name) for driver in sources
                           if name in driver.bus_names for form in driver.formats)]


class Linux612(RingsCase):
    quick_kernels = ("host",)

    def test_every_name_in_the_source_is_played(self):
        self.assertAllPlayed(drivers())

    def test_every_name_played_is_in_the_source(self):
        self.assertEqual([(driver, ring) for driver, ring in self.made_up(drivers())
                          if driver not in NEWER_DRIVERS
                          and not re.fullmatch(NEWER_NAMES.get(driver, ""), ring)], [])

    def test_powervrs_timelines(self):
        powervr, = (driver for driver in drivers() if "powervr" in driver.bus_names)
        body, = powervr.find(r"(?s)pvr_queue_job_fence_get_timeline_name\(struct.*?\n\}", "queue")
        self.assertEqual({ring.timeline for ring in RINGS["powervr"]},
                         set(re.findall(r'case \w+:\s*return "(.*)"', body)))


class Newest(RingsCase):
    def test_every_name_in_the_source_is_played(self):
        self.assertAllPlayed(drivers("newest"))

    def test_every_name_played_is_in_this_source_or_the_older(self):
        self.assertEqual(self.made_up(drivers() + drivers("newest")), [])
