# SPDX-License-Identifier: GPL-2.0
"""An Intel Battlemage card under xe: a scheduler's GPU with two regions of telemetry.

    card = Battlemage()
    card.hold()                                 # or run jobs through card.device.open()
    card.set_rates(read=100 * 10**9, watts=150)
    card.truth()["read-bytes"]

A read fails with ENODATA unless the GPU is active, and otherwise restarts its idle timer of 1 s.
The offsets are those of Intel-PMT's bmg_oobmsm_aggregator.xml, which describes B580. What differs
under the other GUIDs is from Intel's compute runtime.
"""

from .case import write
from .firmware import Field, PciCard

B580, B580_SWAPPED, LARGER, LARGER_SWAPPED = 0x5e2f8211, 0x5e2f8210, 0x5e2f8311, 0x5e2f8310
REGIONS = "intel_vsec.telemetry.0/intel_pmt"
_REGION_BYTES, _PUNIT = 4096, 0x1e2f8201
_PACKAGE_ENERGY, _PCIE_RX, _PCIE_TX, _TIMESTAMP = 136, 280, 288, 368
_FIRST_CHANNEL, _SUBSYSTEM_MASK, _PUNIT_ENERGY = 376, 3688, 48
# Each channel has these, each as a count of requests of 32 bytes and one of 64.
_TRAFFIC = ("read-bytes", "write-bytes", "display-read-bytes", "soc-read-bytes", "soc-write-bytes")
# On the larger chip, the first counts of these channels have changed places.
_EXCHANGED = {13: 15, 15: 13}
_REFRESH_NS = 2_002_000


class Battlemage(PciCard):
    """mask has a bit for each two channels that exist. An unknown guid gets a B580's layout."""

    TOTALS = {"firmware-ns": 1300 * 10**9, "energy-uj": 29 * 10**9, "pcie-rx-bytes": 7 * 10**9,
              "pcie-tx-bytes": 5 * 10**9, **dict.fromkeys(_TRAFFIC, 500 * 10**9)}

    def __init__(self, guid=B580, mask=None):
        self.guid, self._larger = guid, guid in (LARGER, LARGER_SWAPPED)
        self._swapped = guid in (B580_SWAPPED, LARGER_SWAPPED)
        self.mask = (0xff if self._larger else 0x3f) if mask is None else mask
        super().__init__("xe", (0x8086, 0xe223 if self._larger else 0xe20b, 0x030000))
        self._set_idle_time()

    def _set_idle_time(self):
        write(self.sysfs / "power/autosuspend_delay_ms", 1000)

    def bind(self):
        super().bind()
        self._set_idle_time()

    def _count(self, offset, *count):
        """Returns a count of 64 bits as its two words."""
        low, high = (offset + 4, offset) if self._swapped else (offset, offset + 4)
        return [Field(low, 4, *count), Field(high, 4, *count, 32)]

    def _traffic(self):
        """No two channels have the same share, and a quarter of the bytes go in small requests."""
        channels = [channel for channel in range(16) if self.mask >> channel // 2 & 1]
        whole = sum(20 + channel for channel in channels)
        for channel in channels:
            for kind, total in enumerate(_TRAFFIC):
                for large, (size, quarters) in enumerate(((32, 1), (64, 3))):
                    index = 2 * kind + large
                    place = channel if index else _EXCHANGED.get(channel, channel)
                    yield from self._count(_FIRST_CHANNEL + 80 * place + 8 * index, total,
                                           (20 + channel) * quarters, whole * 4 * size)

    def _add_region(self, name, guid, blank, fields):
        self.put_tree(f"{REGIONS}/{name}",
                      {"guid": f"{guid:#x}\n", "size": f"{_REGION_BYTES}\n", "offset": "144\n"})
        self._put_table("region", f"{REGIONS}/{name}/telem", blank, fields)

    def _furnish(self):
        self._do("period", _REFRESH_NS)
        self._set_rates({"firmware-ns": 10**9})
        self.put_tree(REGIONS.split("/")[0], {"intel_pmt": {}})
        energy = "energy-uj", 1 << 14, 10**6
        blank = bytearray(_REGION_BYTES)
        self._add_region("telem1", _PUNIT + 0x100 * self._larger, blank,
                         [Field(_PUNIT_ENERGY, 4, *energy)])

        blank[_SUBSYSTEM_MASK] = self.mask
        # Where the words are swapped, the high word of a PCIe count lies before the usual place.
        early = 4 * self._swapped
        self._add_region("telem2", self.guid, blank, [
            Field(_PACKAGE_ENERGY, 4, *energy), Field(_TIMESTAMP, 8, "firmware-ns", 1, _REFRESH_NS),
            *self._count(_PCIE_RX - early, "pcie-rx-bytes", 1, 1),
            *self._count(_PCIE_TX - early, "pcie-tx-bytes", 1, 1), *self._traffic()])

    def set_rates(self, watts=0, **rates):
        """Takes bytes a second: read and write, which are the engines', display_read, soc_read,
        soc_write, pcie_rx and pcie_tx. Those left out are 0. The watts are the package's, and
        the card's own count stays 0, as it does on real ones."""
        self._set_rates({name: 0 for name in self.TOTALS if name.endswith("-bytes")}
                        | {f"{name.replace('_', '-')}-bytes": rate for name, rate in rates.items()}
                        | {"energy-uj": watts * 10**6})
