# SPDX-License-Identifier: GPL-2.0
"""The model of Intel GPUs, through its files in debugfs."""

from pathlib import Path

from .case import read, read_counts, wait_until, write
from .perf import echo
from .pmu import wait_for_pmu

# The values of the model's settings, from tests/models/intel/model.h.
PHYSICAL, VIRTUAL_ON_HOST, VIRTUAL_IN_GUEST = range(3)
RC6_READ_ZERO, RC6_READ_LIVE, RC6_READ_WAKES = range(3)
AWAKE_READ_LIVE, AWAKE_READ_NEEDS_FORCEWAKE, AWAKE_READ_DEAD = range(3)
ZEROED, KEPT, JUNK = range(3)

# PCI classes.
VGA, OTHER_DISPLAY = 0x030000, 0x038000

DEFAULTS = {
    "class": VGA, "gmd_id": 0, "media_gmd_id": 0, "rpm_config0": 0x1c, "tiles": 1,
    "claimed_tiles": 1, "function": PHYSICAL, "in_ram": 0, "first_count": 1_000_000_000,
    "forcewake_allowed": 0, "forcewake_others": 0, "ack_lag": 1, "sleep_state": 3, "all_ones": 0,
    "awake_read": AWAKE_READ_LIVE, "rc6_read": RC6_READ_ZERO, "after_rc6": KEPT,
    "after_d3": ZEROED, "after_reset": ZEROED, "any_omits_media": 0, "domain_zero": 0,
    "dead_reads": 0,
}


def gmd_id(version):
    """Encodes a version, given times 100, with some stepping."""
    return version // 100 << 22 | version % 100 << 14 | 4


def product(device, graphics, media=None, driver="i915", **settings):
    if media:
        settings.update(gmd_id=gmd_id(graphics), media_gmd_id=gmd_id(media))
    return {"device": device, "graphics": graphics, "driver": driver, **settings}


TIGER_LAKE = product(0x9a49, 1200)
DG2 = product(0x56a0, 1255)
PONTE_VECCHIO = product(0x0bd5, 1260, tiles=2, claimed_tiles=2, **{"class": OTHER_DISPLAY})
METEOR_LAKE = product(0x7d55, 1271, 1300)
LUNAR_LAKE = product(0x64a0, 2004, 2000, "xe")
BATTLEMAGE = product(0xe20b, 2001, 1301, "xe")


class Gpu:
    """A GPU on its bus, awake and unbound until told otherwise."""

    def __init__(self, number, driver, **settings):
        self.name = f"{0x100 + number:04x}:00:02.0"
        self._files = Path(f"/sys/kernel/debug/model_intel/{number}")
        self._device = Path("/sys/bus/pci/devices") / self.name
        self._driver = Path("/sys/bus/pci/drivers") / driver
        self.set(**{**DEFAULTS, **settings})
        self.command("plug")
        write(self._device / "driver_override", driver)

    def close(self):
        self.command("unplug")

    def set(self, **settings):
        for name, value in settings.items():
            write(self._files / name, value)

    def command(self, *words):
        write(self._files / "command", " ".join(map(str, words)))

    def run(self, render=0, copy=0, media=0, tile=0, verb="run"):
        self.command(verb, tile, render, copy, media)

    def shell(self, render=0, copy=0, media=0, tile=0):
        """Returns a shell command that does what run() does."""
        return echo(f"run {tile} {render} {copy} {media}", self._files / "command")

    def truth(self, tile=0):
        return {name[2:]: value for name, value in read_counts(self._files / "truth").items()
                if name.startswith(f"{tile}/")}

    def bind(self):
        write(self._driver / "bind", self.name)

    def unbind(self):
        write(self._driver / "unbind", self.name)

    def suspend(self):
        """Lets the device suspend whenever it has no work, and waits until it has."""
        write(self._device / "power/control", "auto")
        wait_until(self.is_suspended, f"{self.name} to suspend")

    def is_suspended(self):
        return read(self._device / "power/runtime_status") == "suspended"

    def resume(self):
        write(self._device / "power/control", "on")

    def pmu(self, tile=0, source="intel"):
        return wait_for_pmu(self.name, tile, source)
