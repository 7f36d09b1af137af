# SPDX-License-Identifier: GPL-2.0
"""AMD's cards as PCI devices, with gpu_metrics, their sensors and their compute partitions.

    rocm = Rocm()
    card = Card(rocm, "MI300X", version="1.8", mode="CPX")
    process = rocm.start(1234, queues=[card.partitions[3]])
    card.load(100, memory=30, partitions=[3])
    card.truth()["partition3-ns"]

The tables' layouts are compiled from the kernel's headers by scripts/amd-tables. The header gives
no unit for the memory's total, the throttlers' totals and XGMI's "KB", so those are inferred.
"""

import collections
import functools
import itertools
import json
import math
from pathlib import Path

from . import sched
from .case import write
from .firmware import BOOT_TIME, Field, PciCard
from .rocm import render_minor

GIB = 1 << 30
# As measured on an MI300X. The firmware adds to its totals once a period.
PERIOD_NS = 1_000_215
KILOBYTE = 1024
# The share of the traffic that each XGMI link takes. One of the eight leads to no GPU.
LINK_SHARES = (0, 1, 2, 3, 4, 5, 6, 7)
THROTTLERS = ("prochot", "ppt", "socket_thm", "vr_thm", "hbm_thm")
MAX_XCCS = 8
# In a table that has the field. The driver leaves it unfilled on an APU.
PCIE_REPLAYS = 11
_VGA, _DISPLAY, _ACCELERATOR = 0x030000, 0x038000, 0x120000
_TEN_HOURS_NS = 36_000 * 10**9
_ids = itertools.count(50_000, 7)


def _channels(kind, **channels):
    """Makes hwmon's files from LABEL=(NUMBER, VALUE)."""
    return {f"hwmon/hwmon0/{kind}{number}_{name}": text
            for label, (number, value) in channels.items()
            for name, text in (("label", label), ("input", value))}


def _sensors(power, microwatts, vram, gtt=(1 << 24, 128 * GIB)):
    """Takes the name of the file for power, and the used and the total bytes of each memory."""
    return {"hwmon/hwmon0/name": "amdgpu", "hwmon/hwmon0/power1_label": "PPT",
            f"hwmon/hwmon0/power1_{power}": microwatts, "pcie_replay_count": 0,
            **_channels("freq", sclk=(1, 2_100_000_000)),
            "mem_info_vram_used": vram[0], "mem_info_vram_total": vram[1],
            "mem_info_gtt_used": gtt[0], "mem_info_gtt_total": gtt[1]}


def _errors(block, ue=0, ce=0):
    return {f"ras/{block}_err_count": f"ue: {ue}\nce: {ce}" + "\nde: 0" * (block == "umc")}


_MEMORY = {**_channels("temp", junction=(2, 47_000), mem=(3, 39_000)),
           **_channels("freq", mclk=(2, 1_300_000_000))}
_EDGE = {**_channels("temp", edge=(1, 41_000)), **_channels("in", vddgfx=(0, 850))}
_RAS = _errors("umc") | _errors("gfx") | _errors("sdma")
_MI250 = _EDGE | _MEMORY | _RAS
_RADEON = _sensors("average", 87_000_000, (5 * GIB, 16 * GIB)) | _EDGE | _MEMORY

# peak is the memory's, in GB/s, and 0 where there are no activity totals. A count of energy is
# 1 / per_joule. The power of an APU includes its CPU's.
Model = collections.namedtuple("Model", "device pci_class version xccs peak per_joule files")
MODELS = {
    "MI300X": Model(0x74a1, _ACCELERATOR, "1.9", 8, 5325, 1 << 16,
                    _sensors("input", 182_000_000, (70 * GIB, 192 * GIB)) | _MEMORY | _RAS),
    "MI300A": Model(0x74a0, _ACCELERATOR, "1.9", 6, 5325, 1 << 16,
                    _sensors("input", 182_000_000, (70 * GIB, 128 * GIB)) | _MEMORY | _RAS),
    "MI250": Model(0x740c, _DISPLAY, "1.3", 1, 1638, 1 << 16,
                   _sensors("average", 92_000_000, (5 * GIB, 64 * GIB)) | _MI250),
    "MI250 second die": Model(0x740c, _DISPLAY, "1.3", 1, 1638, 0,
                              _sensors("average", 0, (5 * GIB, 64 * GIB)) | _MI250),
    "RX 7800 XT": Model(0x747e, _VGA, "1.3", 1, 0, 0, _RADEON),
    "RX 6900 XT": Model(0x73bf, _VGA, "1.3", 1, 0, 1000, _RADEON),
    "Strix Halo": Model(0x1586, _DISPLAY, "3.0", 1, 0, 0,
                        _sensors("average", 85_000_000, (150 << 20, 512 << 20),
                                 (60 * GIB, 108 * GIB))
                        | _EDGE | _channels("in", vddnb=(1, 900))),
}
# These are a table of 1.8 that claims another minor version.
_MISNAMED = {"unknown": 99, "wrong size": 7}


@functools.cache
def layouts():
    """Returns each version's blank table in hex, and each field's offset, width and count."""
    lines = Path("/run/bin/gpu_metrics.jsonl").read_text().splitlines()
    return {layout["version"]: layout for layout in map(json.loads, lines)}


class Partition:
    """A node of KFD, on which a process can have queues and memory."""

    def __init__(self, card, minor, xccs):
        self.gpu_id, self.render_minor, self.xccs = next(_ids), minor, xccs
        self.hold = card.hold

    def count_compute_queues(self, change):
        """Idle queues add no load here."""


class Card(PciCard):
    """One of MODELS. Where a partition is wanted, it stands for its first.

    version is "1.3" to "1.9", "1.9 narrow" for the 32-bit totals of Linux 7.2, "unknown" or
    "wrong size". Without per_xcc the firmware is too old to count for each compute die. Unless
    the card suspends, its power/control is "on".
    """

    TOTALS = {"firmware-ns": _TEN_HOURS_NS, "energy-uj": 5 * 10**12, "memory-bytes": 38 * 10**15,
              "link-rx-bytes": 10**13, "link-tx-bytes": 2 * 10**13,
              **dict.fromkeys(("busy-ns", *(f"xcc{xcc}-ns" for xcc in range(MAX_XCCS))),
                              _TEN_HOURS_NS // 2),
              **{f"{name}-ns": _TEN_HOURS_NS // 9 for name in ("throttled", *THROTTLERS)}}

    def __init__(self, rocm, model="MI300X", version=None, mode="SPX", per_xcc=True,
                 suspends=False):
        self.model, self._rocm, self._mode, self._per_xcc = MODELS[model], rocm, mode, per_xcc
        self.version, self._suspends = version or self.model.version, suspends
        self.unique_id = 0xc1a5_0000_0000_0000 + next(_ids)
        self.files = dict(self.model.files)
        if self.version != "3.0":
            self.files["unique_id"] = f"{self.unique_id:016x}"
        super().__init__("amdgpu", (0x1002, self.model.device, self.model.pci_class),
                         rings=sched.rings(compute="comp_0.1.0.1", copy="sdma0.0",
                                           media="vcn_unified_0") if self.model.peak else None)
        self._minors = [rocm.add_partition_device() for _ in range(7 * (self.model.xccs > 1))]
        self._start()

    def _furnish(self):
        self._loads, self._memory, self._watts = [0] * self.model.xccs, 0, 0
        self._do("period", PERIOD_NS)
        # Where the driver has 1.9, it gives a table again for 5 ms after it has fetched it.
        self._do("keep", 5_000_000 if self.version.startswith("1.9") else 0)
        self._set_rates({"firmware-ns": 10**9})
        for directory in sorted({parent for path in self.files for parent in Path(path).parents}):
            if directory.name:
                self._do("mkdir", directory)
        for path, text in list(self.files.items()):
            self.put(path, text)
        self._do("load-sensor", "gpu_busy_percent")
        if self.version != "3.0":
            self._do("memory-sensor", "mem_busy_percent")
        self._lay_out()

    def _start(self):
        write(self.sysfs / "power/control", "auto" if self._suspends else "on")
        self.set_mode(self._mode)

    def bind(self):
        super().bind()
        self._start()

    def unbind(self):
        self._rocm.set_nodes(self, [])
        super().unbind()

    def put(self, path, text):
        """Adds or changes a file. hwmon's figures ask the firmware, and the others do not."""
        self.files[path] = text
        asks = path.endswith(("_input", "_average"))
        self._do("sensor" if asks else "put", f"{path} {text}\n")

    def remove(self, path):
        self.files.pop(path, None)
        super().remove(path)

    def set_errors(self, block, ue=0, ce=0):
        """Sets the uncorrectable and correctable errors of "umc", "gfx" or "sdma"."""
        self.put(*_errors(block, ue, ce).popitem())

    @property
    def gpu_id(self):
        return self.partitions[0].gpu_id

    count_compute_queues = Partition.count_compute_queues

    def _runs(self):
        """Returns each partition's compute dies."""
        count = {"SPX": 1, "DPX": 2, "TPX": 3, "QPX": 4, "CPX": self.model.xccs}[self._mode]
        size, left_over = divmod(self.model.xccs, count)
        if left_over:
            raise ValueError(f"{self.model.xccs} compute dies do not divide into {self._mode}")
        return [range(first, first + size) for first in range(0, self.model.xccs, size)]

    def set_mode(self, mode):
        """Makes new partitions with new gpu_ids. The real driver does so only with no process."""
        self._mode, minors = mode, [render_minor(self.sysfs), *self._minors]
        self.partitions = [Partition(self, *pair) for pair in zip(minors, self._runs())]
        if self.model.xccs > 1:
            self.put("current_compute_partition", mode)
        self._lay_out()
        self._rocm.set_nodes(self, [
            {"gpu_id": partition.gpu_id, "simd_count": 152 * len(partition.xccs),
             "device_id": self.model.device, "domain": sched.PCI_DOMAIN,
             "location_id": int(self.name.split(":")[1], 16) << 8 | number,
             "drm_render_minor": partition.render_minor,
             "unique_id": self.unique_id + (number << 32), "num_xcc": len(partition.xccs)}
            for number, partition in enumerate(self.partitions)])

    def _counts(self):
        """Returns, for each field that the firmware fills, the total, mul and div of its values."""
        def percent_periods(total):
            return total, 100, PERIOD_NS

        def periods(total):
            return total, 1, PERIOD_NS

        counts = {"system_clock_counter": [(BOOT_TIME,)],
                  "energy_accumulator": [("energy-uj", self.model.per_joule, 10**6)]}
        if not self.model.peak:
            return counts

        counts |= {"firmware_timestamp": [("firmware-ns", 1, 10)],
                   "accumulation_counter": [periods("firmware-ns")],
                   "gfx_activity_acc": [percent_periods("busy-ns")],
                   "mem_activity_acc": [("memory-bytes", 100, self.model.peak * PERIOD_NS)],
                   **{f"{name}_residency_acc": [periods(f"{name}-ns")] for name in THROTTLERS}}
        for name, total in (("read", "link-rx-bytes"), ("write", "link-tx-bytes")):
            counts[f"xgmi_{name}_data_acc"] = [(total, share, sum(LINK_SHARES) * KILOBYTE)
                                               for share in LINK_SHARES]
        groups = {"": range(self.model.xccs),
                  **{f"xcp{number}.": run for number, run in enumerate(self._runs())}}
        for prefix, xccs in groups.items() if self._per_xcc else ():
            counts[f"{prefix}gfx_busy_acc"] = [percent_periods(f"xcc{xcc}-ns") for xcc in xccs]
            for name, total in (("ppt", "ppt"), ("thm", "socket_thm"), ("total", "throttled")):
                counts[f"{prefix}gfx_below_host_limit_{name}_acc"] = \
                    [periods(f"{total}-ns")] * len(xccs)
        return counts

    def _lay_out(self):
        layout = layouts()["1.8" if self.version in _MISNAMED else self.version]
        blank = bytearray.fromhex(layout["blank"])
        values = {"temperature_hotspot": 47, "temperature_mem": 39, "current_uclk": 1300,
                  "average_gfx_activity": sum(self._loads) / len(self._loads),
                  "average_umc_activity": self._memory, "mem_max_bandwidth": self.model.peak,
                  "curr_socket_power": self._watts, "average_socket_power": self._watts,
                  "num_partition": len(self._runs())}
        if self.model.device != MODELS["MI300A"].device:
            values["pcie_replay_count_acc"] = PCIE_REPLAYS
        if self.version in _MISNAMED:
            values["common_header.content_revision"] = _MISNAMED[self.version]
        for name in values.keys() & layout.keys():
            offset, width, _ = layout[name]
            blank[offset:offset + width] = round(values[name]).to_bytes(width, "little")
        self._put_table("table", "gpu_metrics", blank, [
            Field(layout[name][0] + index * layout[name][1], layout[name][1], *count)
            for name, counts in self._counts().items() if name in layout
            for index, count in enumerate(counts)])

    def load(self, percent, memory=None, partitions=None):
        """Sets the load of those partitions, or of all. See load_xccs() for memory."""
        runs = self._runs()
        chosen = {xcc for number in partitions or range(len(runs)) for xcc in runs[number]}
        self.load_xccs([percent if xcc in chosen else old for xcc, old in enumerate(self._loads)],
                       memory)

    def load_xccs(self, percents, memory=None):
        """memory is the whole GPU's percentage of its peak: by default a third of the mean load.

        The less busy dies of a partition work only while its busiest does.
        """
        mean = sum(percents) / self.model.xccs
        self._loads, self._memory = percents, math.ceil(mean / 3) if memory is None else memory
        self._set_rates({"busy-ns": mean * 10**7,
                         "memory-bytes": self._memory * self.model.peak * 10**7,
                         **{f"xcc{xcc}-ns": load * 10**7 for xcc, load in enumerate(percents)}})
        self._do("memory", round(self._memory))
        self._do("load", round(mean))
        self._lay_out()

    def set_rates(self, watts=0, link_rx=0, link_tx=0):
        """The links' are in bytes a second. hwmon's power is a file of its own; see put()."""
        self._watts = watts if self.model.per_joule else 0
        self._set_rates({"energy-uj": watts * 10**6, "link-rx-bytes": link_rx,
                         "link-tx-bytes": link_tx})
        self._lay_out()

    def throttle(self, union=None, **percents):
        """Sets how much of the time each of THROTTLERS acts, and any: by default the largest."""
        percents = dict.fromkeys(THROTTLERS, 0) | percents
        percents["throttled"] = max(percents.values()) if union is None else union
        self._set_rates({f"{name}-ns": percent * 10**7 for name, percent in percents.items()})

    def truth(self):
        """busy-ns is the mean of the dies. partitionN-ns is the total of its busiest die."""
        truth = super().truth()
        return truth | {f"partition{number}-ns": max(truth[f"xcc{xcc}-ns"] for xcc in run)
                        for number, run in enumerate(self._runs())}
