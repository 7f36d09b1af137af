# SPDX-License-Identifier: GPL-2.0
"""The stand-in for vc4, tests/models/vc4."""

from pathlib import Path

from .case import modprobe, read_counts, run, since, write
from .pmu import wait_for_pmu

COMMAND = Path("/sys/kernel/debug/model_vc4/command")
TRUTH = COMMAND.with_name("truth")
DEVICE = "vc4_v3d.0"

GROUP, ANY = "render-group-busy", "any-engine-group-busy"
GEOMETRY, FRAGMENT, LOST = "geometry-busy", "fragment-busy", "lost-samples"
# Each busy event's name in the model's truth.
TRUTHS = {GROUP: "any", ANY: "any", GEOMETRY: "bin", FRAGMENT: "render"}

# Lengths that are no number of nanoseconds.
HELD, NO_LIST = "held", "none"


def command(*words):
    write(COMMAND, " ".join(map(str, words)))


def submit(bin_length, render_length):
    command("submit", bin_length, render_length)


def truth():
    return read_counts(TRUTH)


def pmu():
    return wait_for_pmu(DEVICE, source="sched")


def set_bound(driver, bound):
    """Binds or unbinds the one device of vc4_v3d or of vc4-drm."""
    write(f"/sys/bus/platform/drivers/{driver}/{'bind' if bound else 'unbind'}", f"{driver}.0")


def load_as_vc4(module):
    """Loads a variant under the real module's name, which one build can give only once."""
    for dependency in run("modinfo", "-F", "depends", module).stdout.replace(",", " ").split():
        modprobe(dependency)
    image = Path(run("modinfo", "-n", module).stdout.strip()).read_bytes()
    name = module.encode() + b"\0"
    copy = Path("/tmp/vc4.ko")
    copy.write_bytes(image.replace(name, b"vc4".ljust(len(name), b"\0")))
    run("insmod", copy)


class Meter:
    """The busy events and lost-samples, in one group. It can start while the GPU is busy."""

    def __init__(self):
        self.pmu = pmu()
        self.group = self.pmu.group(*TRUTHS, LOST)
        self.restart()

    def restart(self):
        before, self._first, after = truth(), self.group.read(), truth()
        self.first_truths = before, after

    def read(self):
        return since(self.group.read(), self._first)

    def close(self):
        self.group.close()
