# SPDX-License-Identifier: GPL-2.0
"""gpu-pmu feed --panfrost, on the unchanged driver and a model of a Mali-G52's registers."""

import contextlib
import errno
import re
import time

from harness import perf, stock
from harness.case import MS, GuestCase, KernelLog, modprobe, quick, read, since, wait_until, write
from harness.feeder import DELAY, LOST, Feeder, Printer, fed_pmu, is_flagged, wait_for_trust
from harness.panfrost import DEVICE, FRAGMENT_SLOT, VERTEX_SLOT, Client, Dumper, Panfrost
from harness.pmu import BUSES, attached_pmus, wait_for_pmu
from harness.stalls import repeat_if_stalled

RENDER, READ = "render-group-busy", "memory-read-beats"
BEATS = [f"{bus}-beats" for bus in BUSES]
PRINTK = "/proc/sys/kernel/printk"


class Dumps(GuestCase):
    kernels = ("6.12", "6.12-rt", "debug")

    def start(self, allowed=True, **options):
        self.gpu = self.keep(Panfrost(**options))
        modprobe("gpu_pmu_sched")
        modprobe("gpu_pmu_feed")
        self.pmu = wait_for_pmu(DEVICE, source="sched")
        if allowed:
            self.gpu.allow_dumps()
        self.feeder = self.keep(Feeder("--panfrost"))

    def settle(self):
        """Waits out delay_ns, and any stall. One reading takes at most two dumps."""
        time.sleep(DELAY / 1e9)
        goal = self.gpu.truth()["dumps"] + 3
        wait_until(lambda: self.gpu.truth()["dumps"] >= goal, "more dumps")

    def run_jobs(self):
        """Returns what the model did."""
        before = self.gpu.truth()
        for slot, length in ((FRAGMENT_SLOT, 30 * MS), (VERTEX_SLOT, 17 * MS)):
            with contextlib.closing(Client(self.gpu, slot)) as client:
                self.assertEqual(client.submit(length).wait(), stock.DONE)
        self.settle()
        return since(self.gpu.truth(), before)

    def assertExact(self):
        events = (RENDER, "memory-read-bytes", *BEATS)
        session = self.keep(perf.Session(perf.stat_command([f"gpu_pmu/{event}/"
                                                            for event in events])))
        self.settle()
        done = self.run_jobs()
        counts = dict(zip(events, session.counts()))
        self.assertTrue(all(done[event] for event in BEATS))
        self.assertEqual({event: counts[event] for event in BEATS},
                         {event: done[event] for event in BEATS})
        self.assertEqual(counts["memory-read-bytes"], 16 * done[READ])
        self.assertGreaterEqual(counts[RENDER], done["busy-ns"])

    @contextlib.contextmanager
    def one_warning_in(self, function):
        """Keeps the log from the console, where any warning fails the run, and checks it here."""
        levels, log = read(PRINTK), self.keep(KernelLog())
        earlier = self.log.lines()
        write(PRINTK, 1)
        try:
            yield
        finally:
            write(PRINTK, levels)
        lines = earlier + log.lines()
        self.log.close()
        self.log = KernelLog()
        faults = [line for line in lines if re.search("WARNING:|BUG:|UBSAN:", line)]
        self.assertEqual([function in line for line in faults], [True], lines)
        self.assertEqual(sum("Call Trace:" in line for line in lines), 1, lines)

    @quick("6.12")
    def test_perf_readers_share_the_one_owner_beside_the_scheduler(self):
        self.start(cores=0b101101, slices=2)
        notice, = self.feeder.messages()
        self.assertRegex(notice, "keep the GPU awake.*shut out.*taints the kernel")
        self.assertEqual([(pmu.name, pmu["source"]) for pmu in attached_pmus()],
                         [(self.pmu.name, "sched")])
        other = self.keep(fed_pmu(DEVICE).open(READ))
        self.settle()
        self.assertExact()
        self.assertEqual(other.read(), self.gpu.truth()[READ])

    def test_only_a_bus_event_keeps_the_gpu_awake(self):
        self.start()
        self.gpu.wait_for_power_off()
        asleep = self.gpu.truth()
        _, lost = (self.keep(self.pmu.open(event)) for event in (RENDER, LOST))
        wait_for_trust(lost)
        self.assertEqual(self.gpu.truth(), asleep)
        with contextlib.closing(self.pmu.open(READ)):
            self.settle()
        self.gpu.wait_for_power_off()

    @quick("6.12")
    def test_it_is_not_used_unasked(self):
        self.start()
        self.feeder.stop()
        self.assertEqual(self.keep(Feeder()).messages(), [])
        self.assertNotIn(READ, self.pmu.events())

    def survive_hang(self):
        """Returns how many dumps the feeder asked for while the counters were off."""
        client = self.keep(Client(self.gpu, FRAGMENT_SLOT))
        beats, lost = (self.keep(self.pmu.open(event)) for event in (READ, LOST))
        wait_for_trust(lost)
        flags, before = lost.read(), self.gpu.truth()
        with self.one_warning_in("panfrost_mmu_as_put"):
            self.assertEqual(client.hold().wait(), -errno.ECANCELED)
            wait_until(lambda: self.gpu.truth()["counting"], "the counters to restart")
            wait_until(lambda: lost.read() != flags, "the flag")
            wait_for_trust(lost)
        done = since(self.gpu.truth(), before)
        # The stale dumps were not counted again.
        self.assertLessEqual(beats.read(), done[READ])
        self.assertExact()
        return done["stale-dumps"]

    @repeat_if_stalled(10 * MS)
    def test_a_hang_after_which_dumps_are_stale(self):
        """If the reset stalls midway, the feeder restarts before the driver would warn."""
        self.start(timeout_factor=1)
        # A reset swallows the interrupt of a dump that is under way, which then times out.
        wait_until(lambda: self.survive_hang() > 1, "a reset between two dumps")
        self.feeder.wait_for_message("restarting the counters")

    def test_a_hang_after_which_dumps_time_out(self):
        self.start(timeout_factor=1, dumps_hang=True)
        self.survive_hang()
        self.feeder.wait_for_message("cannot dump the counters")

    def test_a_full_counter_is_flagged(self):
        self.gpu = self.keep(Panfrost())
        self.gpu.allow_dumps()
        self.gpu.set_traffic({"memory-read": 2**34})
        printer = self.keep(Printer("--panfrost"))
        printer.catch_up(DEVICE)
        self.run_jobs()
        self.assertIn("lost", printer.take(DEVICE)[1])

    def test_without_unstable_ioctls_it_names_the_parameter(self):
        self.start(allowed=False)
        self.feeder.wait_for_message("until unstable_ioctls is set")
        self.assertNotIn(READ, self.pmu.events())
        self.gpu.allow_dumps()
        self.feeder.look_again()
        fed_pmu(DEVICE)
        self.assertExact()

    def test_another_owner_is_named_and_flagged_until_it_has_gone(self):
        self.start()
        with contextlib.closing(Dumper(self.gpu)) as owner:
            owner.enable()
            _, lost = (self.keep(self.pmu.open(event)) for event in (READ, LOST))
            self.feeder.wait_for_message("another program owns panfrost's counters")
            self.assertEqual([is_flagged(lost) for _ in range(5)], [True] * 5)
        wait_for_trust(lost)
        self.assertExact()
