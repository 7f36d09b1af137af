# SPDX-License-Identifier: GPL-2.0
"""Intel Battlemage's bytes and energy, from its telemetry."""

import errno
import time

from harness import battlemage
from harness.battlemage import Battlemage
from harness.card_case import CardCase
from harness.case import MS, loaded_modules, quick, read, since, wait_until
from harness.marks import lasting
from harness.pmu import attached_pmus, wait_for_pmu
from harness.sched import RENDER, Gpu
from harness.tool import NOBODY, runs, tool

READ, WRITE, ENERGY = "memory-read-bytes", "memory-write-bytes", "energy"
RATES = {READ: 300e9, WRITE: 120e9, "pcie-rx-bytes": 9e9, "pcie-tx-bytes": 2e9, ENERGY: 150}


def load(card):
    card.set_rates(read=RATES[READ], write=RATES[WRITE], pcie_rx=RATES["pcie-rx-bytes"],
                   pcie_tx=RATES["pcie-tx-bytes"], watts=RATES[ENERGY], display_read=2e10,
                   soc_read=1e10, soc_write=1e10)


class BattlemageCase(CardCase):
    def plug(self, *arguments):
        """Returns an idle card that the feeder has found."""
        card = Battlemage(*arguments)
        card.set_rates(watts=20)
        self.feed()
        return card

    def busy_card(self, *arguments):
        card = self.plug(*arguments)
        card.hold()
        load(card)
        return card


class Counts(BattlemageCase):
    @quick("6.12")
    def test_bytes_and_energy_join_the_schedulers_busy_time(self):
        card = self.busy_card()
        self.assertEqual([pmu["source"] for pmu in attached_pmus()], ["sched"])
        client = self.client(card.device)
        client.hold("rcs0")
        self.addCleanup(client.release)
        self.assertRates(RATES | {RENDER: 1000 * MS})

    def test_the_layout_with_swapped_halves(self):
        self.busy_card(battlemage.B580_SWAPPED)
        self.assertRates(RATES)

    def test_the_larger_chip(self):
        self.busy_card(battlemage.LARGER)
        self.assertRates(RATES)

    def test_a_card_with_fewer_channels(self):
        self.busy_card(battlemage.B580, 0b110111)
        self.assertRates(RATES)

    def test_totals_that_wrap_lose_nothing(self):
        """The low halves of the 64-bit counts carry every few seconds by themselves."""
        card = self.busy_card()
        card.set_rates(watts=RATES[ENERGY])
        card.wrap_soon(2)
        load(card)
        self.assertRates(RATES, seconds=2.5)

    def test_a_frozen_region_is_not_counted(self):
        self.busy_card().freeze()
        self.assertEqual({row.count for row in self.steady_rows([READ])[READ]}, {None})

    def test_totals_that_the_firmware_does_not_keep_are_not_counted(self):
        card = self.busy_card()
        card.set_rates(watts=20, pcie_rx=10**6)
        card.restart_totals()
        rows = self.steady_rows([READ, "pcie-rx-bytes"])
        self.assertEqual({row.count for row in rows[READ]}, {None})
        self.assertEqual({row.marked for row in rows["pcie-rx-bytes"]}, {False})

    def test_a_start_without_a_table_counts_no_earlier_work(self):
        card = self.busy_card()
        self.assertRates({READ: RATES[READ]})
        time.sleep(1)
        card.set_rates(watts=20)
        card.fail(errno.ENODATA)
        rows, _ = self.burst(card, [READ], lambda: time.sleep(0.3), lambda: card.fail(0))
        self.assertEqual((rows[READ].count, rows[READ].marked), (0, True))

    def test_random_faults(self):
        card = self.busy_card()
        self.check_random_faults(
            {f"gpu_pmu/{event}/": rate / 1e9 for event, rate in RATES.items()},
            [lasting(card.freeze, lambda: card.freeze(False)),
             lasting(lambda: card.fail(errno.EIO), lambda: card.fail(0)),
             lambda dice: card.restart_totals(),
             lambda dice: card.step_back("energy-uj", dice.randint(1, 50) * 10**8)],
            calm=2, tolerance=0.04)

    def test_stat_has_every_byte_of_a_command(self):
        card = self.plug()
        card.hold()
        before = card.truth()
        row = self.stat(lambda: load(card), lambda: card.set_rates(watts=20))
        truth = since(card.truth(), before)
        self.assertAlmostEqual(row["memory_read_bytes"] / truth["read-bytes"], 1, delta=0.001)
        # Beside so short a command, the idle power around it can put the energy in doubt.
        self.assertBetween(0.99 * RATES[ENERGY], row["energy_joules"], truth["energy-uj"] / 1e6)
        self.assertLessEqual(set(row["doubtful_events"]), {ENERGY})


class Power(BattlemageCase):
    def test_it_is_neither_woken_nor_kept_awake(self):
        card = self.plug()
        card.forget_in_suspend()
        self.wait_for_suspend(card)
        before = card.truth()
        self.keep(wait_for_pmu(card.name).open(ENERGY))
        self.assertRates({READ: 0})
        self.assertEqual([card.truth()[name] for name in ("reads", "resumes")],
                         [before["reads"], before["resumes"]])

        def begin():
            card.hold()
            time.sleep(0.2)
            load(card)

        def end():
            card.set_rates(watts=20, read=10**6, display_read=10**9)
            card.hold(False)
            self.released_at = card.truth()["time"]

        rows, truth = self.burst(card, [WRITE], begin, end)
        self.assertAlmostEqual(rows[WRITE].count, truth["write-bytes"], delta=10**6)
        self.wait_for_suspend(card)
        # It is idle for 1.5 s before its rest, in which the timer of 1 s may run a quarter late.
        self.assertLess(card.truth()["last-suspend"] - self.released_at, 3000 * MS)
        self.assertEqual(self.feeder.messages(), [])

    def test_an_idle_gpu_that_is_held_awake_gets_no_rest(self):
        self.plug().hold()
        self.assertRates({ENERGY: 20, READ: 0}, seconds=4)

    def test_work_ends_a_rest_and_loses_nothing(self):
        card = self.plug()
        card.hold()

        def begin():
            card.hold(False)
            wait_until(lambda: (truth := card.truth())["time"] - truth["last-read"] > 300 * MS,
                       "a rest")
            card.hold()
            load(card)

        rows, truth = self.burst(card, [READ], begin, lambda: card.set_rates(watts=20))
        self.assertAlmostEqual(rows[READ].count, truth["read-bytes"], delta=10**6)
        self.assertEqual(truth["suspends"], 0)

    def test_busy_time_alone_does_not_read_the_telemetry(self):
        card = self.busy_card()
        self.assertRates({RENDER: 0})
        self.assertEqual(card.truth()["reads"], 0)


class Tools(BattlemageCase):
    def assertNotMissed(self):
        """Neither load nor stat wants a feeder."""
        self.assertNotRegex(tool("load").stdout, "feed|not fed")
        self.assertNotIn("gpu_pmu_feed", loaded_modules())
        row, = runs("--", "true")[0]["partitions"]
        self.assertEqual((row["feeder_missing"], row["doubtful"]), (False, False))

    def test_a_gpu_without_telemetry_causes_no_noise(self):
        self.load_sched()
        plain = Gpu("xe")
        self.assertNotMissed()
        self.assertNotIn("problem:", tool("doctor", "-d", 0.1).stdout)

        # Nor does it beside one that has.
        Battlemage()
        report = tool("load").stdout
        self.assertEqual(report.count("'gpu-pmu feed' is not running"), 1, report)
        self.assertIn("gpu_pmu_feed", loaded_modules())
        self.feed()
        self.assertNotIn(ENERGY, wait_for_pmu(plain.name).events())
        self.assertNotIn("problem:", tool("doctor", "-d", 0.1).stdout)
        self.assertEqual(self.feeder.messages(), [])

    def test_an_unknown_layout_is_refused_by_name(self):
        card = Battlemage(battlemage.LARGER_SWAPPED)
        self.assertNotMissed()
        refusal = "its telemetry has the unknown layout 0x5e2f8310"
        self.assertIn(refusal, tool("doctor", "-d", 0.1, check=False).stdout)
        self.feed()
        self.assertEqual(self.feeder.messages(), [f"gpu-pmu: {card.name}: {refusal}"])
        self.assertFalse(wait_for_pmu(card.name).events() & set(RATES))

    def test_a_plain_user_is_told_why(self):
        card = Battlemage()
        self.assertFails(tool("top", "--json", check=False, **NOBODY),
                         f"{card.name}: only root can read its telemetry.*needed for {card.name}")

    def test_regions_that_come_after_the_bind_are_found(self):
        card = Battlemage()
        guid = f"{battlemage.REGIONS}/telem2/guid"
        text = read(card.sysfs / guid)
        card.remove(guid)
        self.feed()
        pmu = wait_for_pmu(card.name)
        self.assertNotIn(ENERGY, pmu.events())
        card.put_tree(guid, text)
        wait_until(lambda: ENERGY in pmu.events(), "the telemetry")
