# SPDX-License-Identifier: GPL-2.0
"""The stand-ins for AMD's and Intel's PCI cards, with none of the product.

The offsets here were worked out apart from the stand-ins', so that each checks the other.
"""

import errno
import struct
import time

from harness import battlemage
from harness.amd_cards import PERIOD_NS, Card
from harness.battlemage import Battlemage
from harness.case import MS, GuestCase, quick, read, read_counts, since, wait_until
from harness.firmware import PCI_KERNELS
from harness.rocm import KFD, Rocm

# Each version's size, and where energy, busy time and the first die's busy time are.
TABLES = {"1.3": (120, 24, 80, None), "1.4": (288, 24, 56, None), "1.5": (360, 88, 120, None),
          "1.6": (1664, 16, 68, 416), "1.7": (2208, 24, 76, 448), "1.8": (3872, 24, 76, 464)}
ENERGY, BUSY, MEMORY, DIE_BUSY = 7, 20, 21, 43


def number(data, offset, width):
    return int.from_bytes(data[offset:offset + width], "little")


def table(card):
    return (card.sysfs / "gpu_metrics").read_bytes()


def attributes(card):
    """Returns the width and the values of each id in a table of 1.9."""
    data, offset, found = table(card), 8, {}
    for _ in range(number(data, 4, 4)):
        word = number(data, offset, 8)
        width, first = 1 << (word >> 20 & 15) // 2, offset + 8
        offset = first + width * (word & 1023)
        found[word >> 10 & 1023] = width, [number(data, at, width)
                                           for at in range(first, offset, width)]
    assert offset == len(data) == number(data, 0, 2)
    return found


class CardCase(GuestCase):
    kernels = PCI_KERNELS

    def work(self, card, start, stop):
        """Returns what the truth gained, once the firmware has caught up."""
        before = card.truth()
        start()
        time.sleep(0.05)
        stop()
        time.sleep(0.01)
        return since(card.truth(), before)

    def wait_for(self, card, status):
        wait_until(lambda: read(card.sysfs / "power/runtime_status") == status, status)


class AmdCards(CardCase):
    def load(self, card, **options):
        return self.work(card, lambda: (card.load(60, **options), card.set_rates(watts=500)),
                         lambda: (card.load(0), card.set_rates()))

    def test_the_fixed_layouts_hold_the_truth(self):
        rocm = Rocm()
        for version, (size, energy, busy, die) in TABLES.items():
            with self.subTest(version=version):
                card = Card(rocm, "MI250" if version == "1.3" else "MI300X", version)
                first, done, last = table(card), self.load(card), table(card)
                self.assertEqual((len(last), *struct.unpack_from("HBB", last)),
                                 (size, size, 1, int(version[-1])))
                for offset, width, expected in ((energy, 8, done["energy-uj"] * 2**16 / 1e6),
                                                (busy, 4, done["busy-ns"] * 100 / PERIOD_NS),
                                                (die, 8, done["xcc0-ns"] * 100 / PERIOD_NS)):
                    if offset:
                        self.assertAlmostEqual(number(last, offset, width)
                                               - number(first, offset, width), expected, delta=1)

    @quick("6.12")
    def test_load_on_one_partition(self):
        rocm = Rocm()
        card = Card(rocm)
        card.set_mode("CPX")
        first, done = attributes(card), self.load(card, memory=30, partitions=[3])
        gained = {key: [now - before for now, before in zip(values, first[key][1])]
                  for key, (_, values) in attributes(card).items()}
        self.assertEqual([bool(count) for count in gained[DIE_BUSY]], [i == 3 for i in range(8)])
        self.assertAlmostEqual(gained[DIE_BUSY][3], done["partition3-ns"] * 100 / PERIOD_NS,
                               delta=1)
        self.assertAlmostEqual(gained[BUSY][0], gained[DIE_BUSY][3] / 8, delta=2)
        self.assertAlmostEqual(gained[MEMORY][0], gained[DIE_BUSY][3] / 2, delta=2)

        self.assertEqual(read(card.sysfs / "current_compute_partition"), "CPX")
        node = read_counts(KFD / "topology/nodes/4/properties")
        self.assertEqual(f"{node['domain']:04x}:{node['location_id'] >> 8:02x}:00.0", card.name)
        self.assertEqual((node["location_id"] & 255, node["num_xcc"]), (3, 1))
        self.assertIn("amdgpu_xcp_2", str(
            (KFD.parents[1] / f"drm/renderD{node['drm_render_minor']}").resolve()))
        process = rocm.start(1234)
        context = process.add_context()
        context.add_queue(card.partitions[3])
        context.use_memory(card.partitions[3], 4096)
        gpu_id = read(KFD / "topology/nodes/4/gpu_id")
        self.assertEqual([read(KFD / "proc/1234" / name) for name in (
            "context_1/queues/0/gpuid", f"context_1/vram_{gpu_id}", f"vram_{gpu_id}")],
            [gpu_id, "4096", "0"])
        process.close()
        card.set_mode("DPX")
        self.assertEqual(len(list((KFD / "topology/nodes").iterdir())), 3)

    def test_faults_of_the_counts(self):
        card = Card(Rocm(), version="1.9 narrow", per_xcc=False)
        self.assertEqual((len(table(card)), attributes(card)[DIE_BUSY]),
                         (1218, (8, [2**64 - 1] * 8)))
        energy = attributes(card)[ENERGY][1][0]
        card.step_back("energy-uj", 10**6)
        self.assertEqual(attributes(card)[ENERGY][1], [energy - 2**16])
        card.load(100)
        card.freeze()
        card.wrap_soon(0.01)
        time.sleep(0.02)
        self.assertAlmostEqual(attributes(card)[BUSY][1][0], 2**32 - 1000, delta=2)
        card.freeze(False)
        wait_until(lambda: attributes(card)[BUSY][1][0] < 2**31, "the wrap")
        card.fail(errno.EBUSY)
        self.assertErrno(errno.EBUSY, table, card)

    def test_other_cards_and_their_files(self):
        rocm = Rocm(reads_wake=False)
        radeon = Card(rocm, "RX 7800 XT", suspends=True)
        self.wait_for(radeon, "suspended")
        self.assertErrno(errno.EBUSY, table, radeon)
        radeon.hold()
        self.assertEqual(table(radeon)[80:88], b"\xff" * 8)
        for model, version, header in (("Strix Halo", None, (264, 3, 0)),
                                       ("MI250 second die", None, (120, 1, 3)),
                                       ("MI300A", "unknown", (3872, 1, 99)),
                                       ("MI300X", "wrong size", (3872, 1, 7))):
            card = Card(rocm, model, version)
            card.unbind()
            self.assertFalse((card.sysfs / "gpu_metrics").exists())
            card.bind()
            self.assertEqual(struct.unpack_from("HBB", table(card)), header)
            self.assertEqual({path: read(card.sysfs / path) for path in card.files},
                             {path: str(text) for path, text in card.files.items()})


def region(card):
    return (card.sysfs / battlemage.REGIONS / "telem2/telem").read_bytes()


class Battlemages(CardCase):
    def test_each_layout_holds_the_truth(self):
        def counts(card, swapped):
            data = region(card)

            def count(offset):
                words = struct.unpack_from("II", data, offset)
                return words[swapped] + (words[not swapped] << 32)
            channels = range(376, 376 + 160 * data[3688].bit_length(), 80)
            return {"energy-uj": number(data, 136, 4) * 1e6 / 2**14,
                    "pcie-rx-bytes": count(280 - 4 * swapped),
                    **{name: sum(32 * count(at + first) + 64 * count(at + first + 8)
                                 for at in channels)
                       for name, first in (("read-bytes", 0), ("write-bytes", 16))}}

        for guid in (0x5e2f8210, 0x5e2f8211, 0x5e2f8310, 0x5e2f8311):
            with self.subTest(guid=hex(guid)):
                card = Battlemage(guid)
                card.hold()
                first = counts(card, not guid & 1)
                done = self.work(card, lambda: card.set_rates(
                    read=3e11, write=1e11, display_read=1e9, pcie_rx=1e11, watts=150),
                    card.set_rates)
                for name, count in since(counts(card, not guid & 1), first).items():
                    self.assertAlmostEqual(count, done[name], delta=16 * 96, msg=name)

    def test_a_read_keeps_it_awake_but_does_not_wake_it(self):
        card = Battlemage()
        card.forget_in_suspend()
        card.hold()
        card.hold(False)
        self.wait_for(card, "suspended")
        asleep = card.truth()
        self.assertErrno(errno.ENODATA, region, card)
        self.assertEqual(card.truth()["resumes"], asleep["resumes"])

        def read_after_a_job():
            self.keep(card.device.open()).run("rcs0", MS)
            time.sleep(0.3)
            try:
                return region(card)
            except OSError:
                return None
        self.assertEqual(number(wait_until(read_after_a_job, "a read"), 280, 8), 0)
        self.wait_for(card, "suspended")
        truth = card.truth()
        self.assertGreater(truth["last-suspend"] - truth["last-read"], 900 * MS)
