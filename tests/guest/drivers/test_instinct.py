# SPDX-License-Identifier: GPL-2.0
"""AMD Instinct GPUs, from the totals in gpu_metrics."""

import errno
import json
import os
import time

from harness.amd_cards import GIB, PCIE_REPLAYS, Card
from harness.card_case import DELAY, CardCase
from harness.case import MS, quick, run, since, wait_until, write
from harness.marks import lasting
from harness.pmu import attached_pmus, wait_for_pmu
from harness.rocm import SDMA_QUEUE, Rocm
from harness.sched import ANY, COMPUTE, COPY, LOST, RENDER
from harness.tool import NOBODY, Records, metric, parse_metrics, tool

ENERGY, MEMORY, THROTTLED = "energy", "memory-bytes", "throttled-time"
LINKS = LINK_RX, LINK_TX = "link-rx-bytes", "link-tx-bytes"
UNDIVIDED = {ENERGY, MEMORY, THROTTLED, *LINKS}
WHOLE_GPU, SECOND = 255, 1000 * MS


def layout():
    return sorted(int(pmu["partition"]) for pmu in attached_pmus())


class InstinctCase(CardCase):
    def setUp(self):
        super().setUp()
        self.rocm = Rocm()

    def plug(self, *arguments, **options):
        """Returns a card that draws 500 W, and that the feeder has found."""
        card = Card(self.rocm, *arguments, **options)
        card.set_rates(watts=500)
        self.feed()
        return card

    def run_program(self, card, percent, **options):
        """Loads the card, as a program does that has one queue on each partition."""
        self.rocm.start(1234, queues=card.partitions)
        card.load(percent, **options)

    def busy_events(self, card, count):
        return [f"{wait_for_pmu(card.name, number).name}/{RENDER}/" for number in range(count)]


class Versions(InstinctCase):
    def check(self, model, version, events):
        """Those of UNDIVIDED are offered, and each agrees with the truth."""
        card = self.plug(model, version)
        self.assertEqual(wait_for_pmu(card.name).events() & UNDIVIDED, events)
        self.run_program(card, 60, memory=20)
        card.set_rates(watts=500, link_rx=3 * 10**10, link_tx=7 * 10**9)
        card.throttle(ppt=40)
        rates = {ENERGY: 500, MEMORY: 0.2 * 5325e9, THROTTLED: 0.4 * SECOND, LINK_RX: 3e10,
                 LINK_TX: 7e9}
        self.assertRates(dict.fromkeys((RENDER, COMPUTE, ANY), 0.6 * SECOND)
                         | {event: rates[event] for event in events})
        self.assertEqual(self.feeder.messages(), [])

    def test_1_3(self):
        self.check("MI250", "1.3", {ENERGY})

    def test_1_3_on_the_die_without_energy(self):
        self.check("MI250 second die", "1.3", set())

    def test_1_4(self):
        self.check("MI300X", "1.4", {ENERGY, *LINKS})

    def test_1_5(self):
        self.check("MI300X", "1.5", {ENERGY, *LINKS})

    def test_1_6(self):
        self.check("MI300X", "1.6", UNDIVIDED - {MEMORY})

    def test_1_7(self):
        self.check("MI300X", "1.7", UNDIVIDED)

    def test_1_8(self):
        self.check("MI300X", "1.8", UNDIVIDED)

    def test_1_9_with_32_bits(self):
        self.check("MI300X", "1.9 narrow", UNDIVIDED)

    def test_1_9(self):
        self.check("MI300X", "1.9", UNDIVIDED)

    def test_energy_that_includes_the_cpus_is_absent(self):
        self.check("MI300A", "1.9", UNDIVIDED - {ENERGY})

    def test_any_other_table_leaves_the_sampled_load(self):
        cards = [Card(self.rocm, *words) for words in (
            ["RX 7800 XT"], ["RX 6900 XT"], ["Strix Halo"], ["MI300X", "unknown", "CPX"],
            ["MI300X", "wrong size"])]
        self.rocm.start(1234, queues=cards)
        for card in cards:
            card.load(60)
        self.feed()
        pmus = [wait_for_pmu(card.name) for card in cards]
        self.assertEqual(layout(), [0] * len(cards))
        self.assertEqual([pmu.events() & UNDIVIDED for pmu in pmus], [set()] * len(cards))
        self.assertRates({f"{pmu.name}/{RENDER}/": 0.6 * SECOND for pmu in pmus})
        self.assertEqual(self.feeder.messages(), [])


class Partitions(InstinctCase):
    def check_one_is_loaded(self, card, count, loaded):
        self.assertEqual(layout(), [*range(count), WHOLE_GPU])
        card.load(100, partitions=[loaded])
        self.assertRates({event: SECOND * (number == loaded)
                          for number, event in enumerate(self.busy_events(card, count))}
                         | {RENDER: SECOND, ENERGY: 500})
        card.load(0)

    @quick("6.12")
    def test_cpx_has_eight_pmus_and_one_for_the_whole(self):
        card = self.plug(mode="CPX")
        before = card.truth()
        self.check_one_is_loaded(card, 8, loaded=3)
        # Each PMU's start takes one, and from then on a read serves them all.
        change = since(card.truth(), before)
        self.assertLess(change["table-reads"], 9 + change["time"] / (100 * MS) + 2)
        whole = wait_for_pmu(card.name, WHOLE_GPU).events()
        self.assertEqual(whole - {LOST, "resets", "suspended-time"}, UNDIVIDED)
        self.assertFalse(wait_for_pmu(card.name, 3).events() & UNDIVIDED)

    def test_cpx_in_1_6(self):
        self.check_one_is_loaded(self.plug(version="1.6", mode="CPX"), 8, loaded=7)

    def test_qpx_in_1_7(self):
        self.check_one_is_loaded(self.plug(version="1.7", mode="QPX"), 4, loaded=3)

    def test_six_dies_in_tpx(self):
        card = self.plug("MI300A", "1.8", mode="TPX")
        card.load(100, partitions=[1])
        self.assertRates(dict(zip(self.busy_events(card, 3), (0, SECOND, 0))))

    def test_a_new_mode_is_noticed_whether_or_not_it_is_watched(self):
        card = self.plug(version="1.8")
        card.set_mode("QPX")
        wait_until(lambda: len(layout()) == 5, "four partitions")
        self.check_one_is_loaded(card, 4, loaded=2)

        def switch():
            card.set_mode("DPX")
            time.sleep(0.3)
            self.assertEqual(layout(), [0, 1, WHOLE_GPU])

        self.assertTrue(self.perf_stat(self.busy_events(card, 1), switch)[0].marked)
        self.check_one_is_loaded(card, 2, loaded=0)

        card.set_mode("SPX")
        wait_until(lambda: layout() == [0] and COPY in wait_for_pmu(card.name).events(),
                   "one PMU with the scheduler's events")
        self.run_program(card, 30)
        self.assertRates({RENDER: 0.3 * SECOND, ENERGY: 500})

    def test_partitions_without_totals_of_their_own_share_a_marked_mean(self):
        card = self.plug(version="1.5", mode="CPX")
        self.assertEqual(layout(), [0])
        self.assertRates({RENDER: 0})
        card.load(100, partitions=[3])
        self.assertRates({RENDER: SECOND / 8, ENERGY: 500}, marked=[RENDER])
        card.load(100)
        self.assertRates({RENDER: SECOND})

    def test_dies_that_work_apart_are_marked_unless_their_union_is_known(self):
        card = self.plug()
        self.rocm.start(1234, queues=[card] * 2)
        for loads, marked in (([60] + [0] * 7, []), ([100, 30] + [0] * 6, []),
                              ([50, 40] + [0] * 6, [RENDER])):
            card.load_xccs(loads)
            self.assertRates({RENDER: loads[0] * SECOND / 100, ENERGY: 500}, marked)

    def test_equally_busy_dies_are_marked_if_they_can_be_taking_turns(self):
        """Four dies that take turns at 25 % give the same table as four that work together."""
        card = self.plug(mode="DPX")
        first, second = self.busy_events(card, 2)
        rates = dict.fromkeys((first, second), SECOND / 4)
        card.load(25)

        # Without a queue, the work is in the kernel's rings, of which each die has its own.
        process = self.rocm.start(1234, queues=[card.partitions[0]] * 3)
        process.add_queue(card.partitions[0], SDMA_QUEUE)
        self.assertRates(rates, marked=[second])

        # Each die of the first can now have a queue to itself.
        self.rocm.start(1235, queues=card.partitions)
        self.assertRates(rates, marked=[first])
        card.load(100)
        self.assertRates(dict.fromkeys(rates, SECOND))

    def test_limits_that_may_overlap_are_marked(self):
        card = self.plug()
        card.throttle(ppt=30, socket_thm=20, union=40)
        self.assertRates({THROTTLED: 0.3 * SECOND, ENERGY: 500}, marked=[THROTTLED])
        card.throttle(ppt=100, hbm_thm=20)
        self.assertRates({THROTTLED: SECOND})

    def test_traffic_below_the_highest_memory_clock_is_marked(self):
        card = Card(self.rocm)
        card.put("pp_dpm_mclk", "0: 900Mhz\n1: 1300Mhz *\n2: 1500Mhz")
        self.run_program(card, 60, memory=10)
        self.feed()
        self.assertRates({MEMORY: 532.5e9, RENDER: 0.6 * SECOND}, marked=[MEMORY])


class Faults(InstinctCase):
    def check_wrap(self, version, mode, events):
        card = self.plug(version=version, mode=mode)
        card.load(100, memory=50, partitions=[0])
        card.wrap_soon(2)
        rates = {RENDER: SECOND, MEMORY: 5325e9 / 2}
        self.assertRates({event: rates[event] for event in events}, seconds=2.5)

    def test_the_mean_wraps(self):
        self.check_wrap("1.5", "SPX", [RENDER])

    def test_the_totals_of_dies_and_memory_wrap(self):
        self.check_wrap("1.9 narrow", "QPX", [RENDER, MEMORY])

    def test_a_total_that_steps_back_marks_its_own_event_and_gives_no_peak(self):
        card = self.plug()
        self.run_program(card, 50)

        def work():
            time.sleep(1.1)
            card.step_back("energy-uj", 10**9)
            time.sleep(1.2)

        rows = self.perf_stat([ENERGY, RENDER], work, "-I", 250)[4:-2]
        self.assertEqual({row.marked for row in rows[::2]}, {False, True}, rows)
        self.assertEqual({row.marked for row in rows[1::2]}, {False}, rows)
        self.assertLess(max(row.count for row in rows[::2]), 500 * 0.25 * 1.05)

    def test_a_frozen_table_is_marked_for_as_long_and_then_catches_up(self):
        card = self.plug()

        def freeze():
            card.freeze()
            card.load(100)
            self.assertEqual({row.marked for row in self.steady_rows([RENDER])[RENDER]}, {True})
            card.freeze(False)

        rows, truth = self.burst(card, [RENDER], freeze, lambda: card.load(0))
        self.assertAlmostEqual(rows[RENDER].count, truth["busy-ns"], delta=10 * MS)
        self.assertTrue(rows[RENDER].marked)

    def test_energy_that_stands_still_is_not_counted(self):
        card = self.plug()
        card.set_rates(watts=0)
        self.assertEqual({row.count for row in self.steady_rows([ENERGY])[ENERGY]}, {None})

    def test_a_reset_counts_once(self):
        card = self.plug()

        def reset():
            card.fail(errno.EPERM)
            time.sleep(0.5)
            card.restart_totals()
            card.fail(0)

        rows, _ = self.burst(card, ["resets", RENDER], reset, lambda: None, seconds=0.3)
        self.assertEqual((rows["resets"].count, rows[RENDER].count, rows[RENDER].marked),
                         (1, 0, True))
        self.assertEqual(self.feeder.messages(), [])

    def check_faults(self, mode):
        card = self.plug(mode=mode)
        self.run_program(card, 70, memory=20, partitions=[0])
        busy, = self.busy_events(card, 1)
        self.check_random_faults(
            {busy: 0.7, f"gpu_pmu/{ENERGY}/": 500e-9, f"gpu_pmu/{MEMORY}/": 0.2 * 5325},
            [lasting(card.freeze, lambda: card.freeze(False)),
             lasting(lambda: card.fail(errno.EBUSY), lambda: card.fail(0)),
             lambda dice: card.restart_totals(),
             lambda dice: card.step_back("xcc0-ns", dice.randint(1, 50) * SECOND),
             lambda dice: card.step_back("memory-bytes", dice.randint(1, 50) * 10**12)],
            rounds=8, calm=1.5, tolerance=0.06)

    def test_random_faults_on_a_whole_gpu(self):
        self.check_faults("SPX")

    def test_random_faults_on_a_split_gpu(self):
        self.check_faults("QPX")


class Power(InstinctCase):
    def test_a_suspended_gpu_is_not_read_and_an_idle_one_suspends(self):
        card = Card(self.rocm, "MI250", suspends=True)
        card.set_rates(watts=100)
        card.forget_in_suspend()
        self.wait_for_suspend(card)
        self.feed()
        pmu = wait_for_pmu(card.name)
        self.keep(pmu.open(RENDER))
        time.sleep(0.3)
        self.assertEqual(card.truth()["reads"], 0)

        # Only now can its table be looked at. The energy starts at 0, which means that there is
        # none, so the card must stay awake for a second look.
        card.hold()
        wait_until(lambda: ENERGY in pmu.events(), "the totals")
        card.hold(False)
        self.assertIn("energy-while-suspended", pmu["unseen"])
        self.wait_for_suspend(card)
        # A suspend between two polls shows only as totals that start again, and so as a reset.
        time.sleep(0.3)

        def begin():
            self.process = self.rocm.start(1234, queues=[card])
            time.sleep(3)
            card.load(100)

        rows, truth = self.burst(card, [RENDER, "resets"], begin, lambda: card.load(0))
        self.assertAlmostEqual(rows[RENDER].count, truth["busy-ns"], delta=10 * MS)
        self.assertEqual(rows["resets"].count, 0)
        self.assertRates({ENERGY: 100, RENDER: 0})
        self.process.close()
        self.wait_for_suspend(card)
        self.assertEqual(card.truth()["suspended-reads"], 0)

    def test_the_table_is_not_read_while_nobody_watches(self):
        card = self.plug(mode="CPX")
        before = card.truth()["reads"]
        time.sleep(5)
        self.assertEqual(card.truth()["reads"], before)


class Tools(InstinctCase):
    def top(self, condition=lambda rows: True):
        """Returns an interval's records by partition."""
        top = self.keep(Records("--interval", 0.3))
        time.sleep(DELAY)
        top.catch_up()
        rows = top.until(lambda record: condition(record["partitions"]))
        top.close()
        return {row["partition"]: row for row in rows}

    def holders(self, row):
        return {each["pid"]: (each["memory_bytes"], each["percent"]) for each in row["processes"]}

    def test_a_plain_user_reads_the_partitions_without_a_module(self):
        card = Card(self.rocm, mode="DPX")
        card.set_rates(watts=500)
        card.load(100, partitions=[1])
        rows = self.keep(Records("--interval", 0.5, **NOBODY)).catch_up()
        self.assertEqual([row["partition"] for row in rows], [0, 1, WHOLE_GPU])
        self.assertEqual(rows[0]["render_group_percent"], 0)
        self.assertAlmostEqual(rows[1]["render_group_percent"], 100, delta=2)
        self.assertAlmostEqual(rows[2]["energy_watts"], 500, delta=10)

    def test_stat_waits_for_the_counts_of_a_program_that_has_ended(self):
        card = self.plug()
        process = self.rocm.start(1234, queues=[card])

        def end():
            card.load(0)
            process.close()

        row = self.stat(lambda: card.load(40), end)
        self.assertEqual(row["source"], "amdgpu-firmware")
        self.assertEqual(row["doubtful_events"], [])
        self.assertAlmostEqual(row["render_group_seconds"], card.truth()["busy-ns"] / SECOND,
                               delta=0.002)
        self.assertAlmostEqual(row["energy_watts"], 500, delta=25, msg=row)

    def test_doctor_compares_the_mean_of_the_partitions(self):
        card = self.plug(mode="QPX")
        self.run_program(card, 80, partitions=[0, 2])
        self.assertRegex(tool("doctor").stdout, r"firmware +load +40.0 %\n  verdict: agree")

    @quick("6.12")
    def test_each_process_is_listed_on_its_partition_with_its_memory(self):
        card = self.plug(mode="CPX")
        worker, idler, hoarder, bystander = os.getpid(), *(self.sleeper() for _ in range(3))
        self.rocm.start(worker, queues=[card.partitions[3]]).use_memory(card.partitions[3], GIB)
        process = self.rocm.start(idler)
        process.use_memory(card.partitions[5], 2 * GIB)
        context = process.add_context()
        context.add_queue(card.partitions[5])
        context.use_memory(card.partitions[5], 3 * GIB)
        self.rocm.start(hoarder).use_memory(card.partitions[3], 20 * GIB)
        self.rocm.start(bystander)
        card.load(100, partitions=[3])
        self.assertEqual({number: self.holders(row) for number, row in self.top().items()
                          if row["processes"]},
                         {3: {worker: (GIB, None), hoarder: (20 * GIB, 0)},
                          5: {idler: (5 * GIB, 0)}})

    def test_partitions_that_share_a_pmu_add_up_a_process(self):
        card = self.plug(version="1.5", mode="CPX")
        process = self.rocm.start(os.getpid())
        for partition in card.partitions[2:4]:
            process.use_memory(partition, GIB)
        self.assertEqual(self.holders(self.top()[0]), {os.getpid(): (2 * GIB, 0)})

    def test_a_process_of_one_gpu_is_not_listed_on_another(self):
        other = Card(self.rocm, mode="DPX")
        card = self.plug(mode="DPX")
        self.rocm.start(os.getpid(), queues=[other.partitions[1]])
        self.assertEqual([(row["device"], row["partition"])
                          for row in self.keep(Records()).catch_up() if row["processes"]],
                         [(other.name, 1)], f"beside {card.name}")

    def test_memory_that_both_kfd_and_fdinfo_show_counts_once(self):
        card = self.plug()
        write("/sys/module/model_sched/parameters/client_kib", 5 * GIB >> 10)
        self.client(card.device)
        process = self.rocm.start(os.getpid())
        for in_kfd, expected in ((4, 5), (6, 6)):
            process.use_memory(card, in_kfd * GIB)
            self.assertEqual(self.holders(self.top()[0]), {os.getpid(): (expected * GIB, 0)})

    def test_a_holder_of_a_suspended_gpu_is_listed_without_a_read(self):
        card = self.plug("RX 7800 XT", suspends=True)
        self.rocm.start(os.getpid()).use_memory(card, GIB)
        self.wait_for_suspend(card)
        before = card.truth()["reads"]
        self.assertEqual(self.holders(self.top()[0]), {os.getpid(): (GIB, 0)})
        self.assertEqual(card.truth()["reads"], before)

    def test_in_a_container_a_process_with_the_hosts_number_is_not_charged(self):
        card = self.plug()
        self.rocm.start(1).use_memory(card, GIB)
        text = run("unshare", "--pid", "--fork", "--mount-proc", "gpu-pmu", "top", "--json",
                   "-n", 1).stdout
        process, = json.loads(text)["partitions"][0]["processes"]
        self.assertEqual([process[key] for key in ("pid", "name", "memory_bytes")],
                         [None, None, GIB])

    def test_export_has_energy_once_and_no_partitions_of_an_earlier_mode(self):
        card = self.plug(mode="QPX")
        card.set_mode("DPX")
        wait_until(lambda: layout() == [0, 1, WHOLE_GPU], "two partitions")
        self.rocm.start(os.getpid(), queues=[card.partitions[1]])
        card.load(100, partitions=[1])
        metrics = parse_metrics(tool("export", "-i", 1).stdout)

        def partitions(name):
            return [labels["partition"] for found, labels, _ in metrics
                    if found == f"gpu_pmu_{name}"]

        self.assertEqual(partitions("info"), ["0", "1", "255"])
        self.assertEqual(partitions("energy_joules_total"), ["255"])
        busy = metric(metrics, "busy_seconds_total", partition="1", engine="any-engine-group")
        self.assertGreater(busy, 0.5)
        self.assertAlmostEqual(
            metric(metrics, "cgroup_busy_seconds_total", partition="1", cgroup="unknown"), busy)

    def test_power_is_the_gpus_own_or_labelled_or_absent(self):
        cards = [Card(self.rocm, model) for model in ("MI300A", "Strix Halo", "MI250 second die")]
        cards.append(self.plug())
        rows = {row["device"]: row for row in self.keep(Records()).catch_up()}
        self.assertEqual([(rows[card.name]["power_watts"], rows[card.name]["package_power_watts"])
                          for card in cards], [(None, 182), (None, 85), (None, None), (182, None)])

    def test_pcie_replays_are_in_each_table_from_1_4_on(self):
        for version in "1.4", "1.5", "1.6", "1.7", "1.8":
            Card(self.rocm, version=version)
        self.plug()
        self.assertEqual([row["pcie_replays"] for row in self.keep(Records()).catch_up()],
                         [PCIE_REPLAYS] * 6)

    def test_the_uuid_and_the_errors(self):
        card = self.plug(mode="DPX")
        card.set_errors("umc", ue=1, ce=5)
        card.set_errors("gfx", ue=2, ce=10)
        card.set_errors("xgmi_wafl", ue=100, ce=100)
        row = self.top()[WHOLE_GPU]
        self.assertEqual((row["uuid"], row["ecc_uncorrected_errors"], row["ecc_corrected_errors"]),
                         (f"{card.unique_id:016x}", 3, 15))
        card.put("ras/gfx_err_count", "Query currently inaccessible")
        self.assertIsNone(self.top()[WHOLE_GPU]["ecc_corrected_errors"])

    def test_counts_that_a_gpu_does_not_keep_are_absent(self):
        card = self.plug("RX 7800 XT")
        row = self.top()[0]
        self.assertEqual((row["ecc_corrected_errors"], row["pcie_replays"]), (None, None))
        card.put("pcie_replay_count", 7)
        self.assertEqual(self.top()[0]["pcie_replays"], 7)
