# SPDX-License-Identifier: GPL-2.0
"""Energy, throttling, shader and tensor time and the links of NVIDIA's GPUs, by every route."""

import json
import re
import subprocess
import time

from harness import nvidia, perf
from harness.case import MS, quick, run, since, wait_until
from harness.nvidia import A100, GB10, NAN, NOT_SUPPORTED, TURING, UNKNOWN
from harness.nvidia_case import (CORES, ENERGY, LINKS, PCIE, RENDER, SECOND, STATUS, THROTTLED,
                                 WHOLE_GPU, PreciseCase, delay)
from harness.pmu import TIMES, wait_for_pmu
from harness.tool import NOBODY, tool

WATTS = 300
ENERGY_CALL = "nvmlDeviceGetTotalEnergyConsumption"
LOAD = {"graphics": 90, "shader": 80, "tensor": 70, "pcie_rx": 2000, "pcie_tx": 500,
        "link_rx": 30_000, "link_tx": 10_000}
# What perf counts in a second of that load, at 300 W and with a quarter of the time throttled.
RATES = {ENERGY: WATTS, THROTTLED: 0.25e9, "shader-busy": 0.8e9, "tensor-busy": 0.7e9,
         "pcie-rx-bytes": 2000 << 20, "pcie-tx-bytes": 500 << 20, "link-rx-bytes": 30_000 << 20,
         "link-tx-bytes": 10_000 << 20}
# Each route, with the traits of a GPU that takes it, and the events that it has of those above.
ROUTES = {
    "GPM": ({}, set(RATES)),
    "GPM under MIG": ({"mig": True}, set(RATES)),
    "the buffer": (A100, {ENERGY, THROTTLED, *LINKS}),
    "a buffer out of step": ({**TURING, "period_ms": 167}, {ENERGY, THROTTLED}),
    "a buffer on another clock": (GB10, {ENERGY, THROTTLED}),
    "MIG without GPM": ({**A100, "mig": True}, {ENERGY, THROTTLED, *LINKS}),
}


def perf_rows(events, shell, *options):
    """Returns perf's rows as people get them, which is scaled, each under its event's name."""
    command = perf.stat_command([f"gpu_pmu/{event}/" for event in events], *options, scale=True)
    return [row._replace(event=row.event.split("/")[1])
            for row in perf.rows(run(*command, "sh", "-ec", shell).stderr)]


def rates_over(events, seconds):
    """Returns each event's count for a second, over all PMUs, in one run of perf stat."""
    found = dict.fromkeys(events, 0)
    for row in perf_rows(events, f"sleep {seconds}", "--no-merge"):
        found[row.event] += row.count / (row.running / row.share / 1e7)
    return found


def rates(rows):
    """Yields each row of perf stat -I but the last, with its count for a second."""
    times = sorted({0, *(row.time for row in rows)})[:-1]
    for before, now in zip(times, times[1:]):
        yield from ((row, (row.count or 0) / (now - before)) for row in rows if row.time == now)


class EventsCase(PreciseCase):
    def working_gpu(self, **traits):
        gpu = self.nvidia.plug(milliwatts=1000 * WATTS, power_limited=25, **traits)
        self.unit = gpu.create(1, 3, 4) if traits.get("mig") else gpu
        self.unit.load(**LOAD)
        time.sleep(1)
        return gpu

    def routes(self):
        """Yields a fed PMU and the events of each route in turn. Its GPU is the only one."""
        self.feed()
        for name, (traits, events) in ROUTES.items():
            gpu = self.working_gpu(**traits)
            # The feeder may have looked before there was an instance, and looks again in 3 s.
            if traits.get("mig") and "tensor-busy" in events:
                wait_for_pmu(gpu.name, self.unit.id)
            pmu = wait_for_pmu(gpu.name, WHOLE_GPU if traits.get("mig") else 0)
            yield name, pmu, sorted(events)
            gpu.unbind()
            wait_until(lambda: not self.nvidia.truth()["clients"], "the feeder to let go")

    def assertRate(self, event, rate, percent=1):
        self.assertAlmostEqual(rate, RATES[event], delta=RATES[event] * percent / 100, msg=event)


class Perf(EventsCase):
    @quick("6.12")
    def test_a_command_gets_its_joules_and_tensor_time(self):
        self.feed(self.working_gpu())
        text = run("perf", "stat", "-e", "gpu_pmu/energy/,gpu_pmu/tensor-busy/", "sleep", 3).stderr
        joules, ns, seconds = (float(re.search(rf"([\d.]+) +{words}", text)[1]) for words in (
            "Joules +gpu_pmu/energy/", "ns +gpu_pmu/tensor-busy/", "seconds time elapsed"))
        self.assertRate(ENERGY, joules / seconds)
        self.assertRate("tensor-busy", ns / seconds)

    def test_a_short_run_is_right_on_each_route_whoever_was_there_first(self):
        for route, pmu, events in self.routes():
            # The first run starts the feeder's counting, and the others join it at any phase.
            for pause in (0, 0.03, 0.07, 0.11, 0.16):
                with self.subTest(route, pause=pause):
                    time.sleep(pause)
                    for event, rate in rates_over(pmu.events() & set(events), 2).items():
                        self.assertRate(event, rate)
                self.keep(pmu.open("resets"))

    def test_each_row_of_100_ms_is_right_or_marked_and_soon_unmarked(self):
        for route, _, events in self.routes():
            with self.subTest(route):
                rows = list(rates(perf_rows(events, "sleep 4", "-I", 100)))
                self.assertGreater(len(rows), 30 * len(events))
                self.assertEqual([row for row, _ in rows if row.marked and row.time > 1.5], [])
                for row, rate in rows:
                    if not row.marked:
                        self.assertRate(row.event, rate, percent=10)

    def test_a_burst_of_power_is_counted_in_full_on_each_route(self):
        for route, pmu, _ in self.routes():
            gpu = self.nvidia.gpus[-1]
            gpu.set(milliwatts=1000)
            with self.subTest(route):
                energy = self.keep(pmu.open(ENERGY))
                time.sleep(delay(pmu))
                before, truth = energy.read(), gpu.truth()
                gpu.set(milliwatts=700_000)
                time.sleep(1.23)
                gpu.set(milliwatts=1000)
                time.sleep(delay(pmu))
                self.assertAlmostEqual((energy.read() - before) /
                                       since(gpu.truth(), truth)["microjoules"], 1, delta=0.001)

    def test_a_group_member_cannot_wait_and_is_marked_until_it_counts(self):
        pmu = self.feed(self.working_gpu())
        self.keep(pmu.open(RENDER))
        command = perf.stat_command(["{gpu_pmu/tensor-busy/,gpu_pmu/energy/}"], "-I", 100)
        rows = [(row, rate) for row, rate in rates(perf.rows(run(*command, "sleep", 2).stderr))
                if ENERGY in row.event and not row.marked]
        self.assertGreater(len(rows), 10)
        for _, rate in rows:
            self.assertRate(ENERGY, rate, percent=10)


class Offers(EventsCase):
    def test_each_route_offers_what_it_can_count(self):
        for route, pmu, events in self.routes():
            offered = pmu.events() & set(RATES)
            if int(pmu["partition"]) == WHOLE_GPU:
                self.assertEqual(pmu.events() - STATUS, set(events) - CORES, route)
            else:
                self.assertEqual(offered, set(events), route)

    def test_what_a_gpu_lacks_is_absent(self):
        lacks = [({"energy": False}, None, {ENERGY}), ({"limit_times": False}, None, {THROTTLED}),
                 ({"nvlinks": 0}, None, LINKS), ({}, ("field-75", NOT_SUPPORTED), {THROTTLED}),
                 ({}, ("metric-5", NOT_SUPPORTED), {"tensor-busy"}),
                 ({}, ("metric-20", NAN), {"pcie-tx-bytes"})]
        for traits, fault, _ in lacks:
            gpu = self.nvidia.plug(**traits)
            if fault:
                gpu.fail(*fault)
        laptop = self.nvidia.plug(**TURING)
        laptop.load()
        laptop.allow_suspend()
        self.feed()
        self.assertEqual([set(RATES) - wait_for_pmu(gpu.name).events() for gpu in self.nvidia.gpus],
                         [*(absent for *_, absent in lacks), set(RATES)])

    def test_a_split_gpu_counts_its_energy_once_and_each_instance_its_own_cores(self):
        gpu, (large, middle, _) = self.split_gpu(milliwatts=1000 * WATTS)
        large.load(graphics=100, tensor=70, pcie_rx=1500)
        middle.load(pcie_rx=500)
        self.feed(gpu, WHOLE_GPU)
        found = rates_over([ENERGY, "tensor-busy", "pcie-rx-bytes"], 30)
        for event, rate in found.items():
            self.assertRate(event, rate)
        self.assertEqual([wait_for_pmu(gpu.name, part).events() & {ENERGY, *PCIE}
                          for part in (2, 5, 13, WHOLE_GPU)], [*[set()] * 3, {ENERGY, *PCIE}])

    def test_the_wait_for_a_first_instance_does_not_disturb_the_energy(self):
        gpu = self.nvidia.plug(mig=True, milliwatts=1000 * WATTS)
        pmu = self.feed(gpu, WHOLE_GPU)
        calls = self.nvidia.calls()
        time.sleep(10)
        self.assertEqual((self.nvidia.calls() - calls)[ENERGY_CALL], 0)
        energy = self.keep(pmu.open(ENERGY, read_format=TIMES))
        time.sleep(1)
        before = energy.times()
        time.sleep(10)
        self.assertFalse((energy.times() - before).marked)


class Faults(EventsCase):
    def setUp(self):
        super().setUp()
        self.gpu = self.working_gpu()
        self.pmu = self.feed(self.gpu)
        self.events = {name: self.keep(self.pmu.open(name, read_format=TIMES))
                       for name in (ENERGY, THROTTLED, "tensor-busy")}
        self.read()

    def read(self, seconds=1.5):
        """Returns the events that were marked since the last call, and each one's rate."""
        time.sleep(seconds)
        now = {name: event.times() for name, event in self.events.items()}
        spans = since(now, getattr(self, "last", now))
        self.last = now
        return ({name for name, span in spans.items() if span.marked},
                {name: span.count / (span.enabled or 1) * (1e3 if name == ENERGY else 1e9)
                 for name, span in spans.items()})

    def assertRecovers(self):
        self.read()
        marked, found = self.read()
        self.assertEqual(marked, set())
        for event, rate in found.items():
            self.assertRate(event, rate)

    def test_a_counter_that_restarts_marks_only_its_event_and_loses_one_period(self):
        self.gpu.restart_energy()
        marked, found = self.read(4)
        self.assertEqual(marked, {ENERGY})
        self.assertAlmostEqual(found[ENERGY], WATTS * (1 - 0.2 / 4), delta=WATTS / 100)
        self.assertRecovers()

    def test_a_failing_call_blinds_only_its_event_while_it_lasts(self):
        for name, event in ((ENERGY_CALL, ENERGY), ("field-75", THROTTLED),
                            ("metric-5", "tensor-busy")):
            self.gpu.fail(name, UNKNOWN)
            self.read()
            marked, found = self.read()
            self.assertEqual((marked, found[event]), ({event}, 0))
            self.gpu.fail(name, 0)
            for marked, found in [self.read(0.1) for _ in range(15)]:
                if event not in marked:
                    self.assertRate(event, found[event], percent=10)
            self.assertRecovers()

    def test_energy_that_stands_still_is_no_zero(self):
        self.gpu.set(milliwatts=0)
        self.read()
        self.assertEqual(self.read()[0], {ENERGY})

    def test_two_limits_are_marked_unless_one_holds_all_the_time(self):
        for power, thermal, marked in ((0, 40, False), (25, 40, True), (100, 40, False)):
            self.gpu.set(power_limited=power, thermal_limited=thermal)
            self.read()
            marks, found = self.read()
            self.assertEqual(marks, {THROTTLED} if marked else set())
            self.assertAlmostEqual(found[THROTTLED], max(power, thermal) * 1e7, delta=1e7)

    def test_a_late_read_makes_no_unmarked_peak_and_loses_nothing(self):
        for late_ms in (20, 45, 80, 115, 160):
            self.gpu.block("nvmlGpmSampleGet", late_ms * MS)
            rows = [self.read(0.1) for _ in range(30)]
            for marked, found in rows:
                if ENERGY not in marked:
                    self.assertRate(ENERGY, found[ENERGY], percent=10)
            # Until the run ends, up to one more refresh is on its way than at its start.
            self.assertRate(ENERGY, sum(found[ENERGY] for _, found in rows) / 30, percent=6)
        self.assertRecovers()


class Cost(EventsCase):
    def test_a_costly_counter_is_read_only_while_its_event_is_open(self):
        pmu = self.feed(self.working_gpu())
        self.keep(pmu.open("resets"))
        costly = {RENDER: {"costly-metrics"}, ENERGY: {ENERGY_CALL},
                  THROTTLED: {"field-74", "field-75"}}
        for name in (ENERGY, RENDER, THROTTLED, RENDER):
            event = pmu.open(name)
            time.sleep(1.1)
            calls = self.nvidia.calls()
            time.sleep(4)
            calls = self.nvidia.calls() - calls
            event.close()
            self.assertEqual({call: calls[call] for each in costly.values() for call in each
                              if calls[call]}, dict.fromkeys(costly[name], 20))

    def test_the_tool_reads_no_costly_counter_that_was_not_chosen(self):
        self.working_gpu()
        tool("stat", "-e", RENDER, "--", "sleep", 2, **NOBODY)
        # That one call finds out whether the GPU has the event.
        self.assertEqual(self.nvidia.calls()[ENERGY_CALL], 1)


class Stat(EventsCase):
    def test_a_short_run_is_right_on_each_route_through_perf_and_directly(self):
        for route, pmu, _ in self.routes():
            whole_gpu = pmu["gpu_device"], int(pmu["partition"])
            self.unit.idle()
            time.sleep(2)
            for user in ({}, NOBODY):
                with self.subTest(route, user=user):
                    text = tool("stat", "--json", "--", "sleep", 1, **user).stderr
                    report = json.loads(text.splitlines()[-1])
                    row, = (row for row in report["partitions"]
                            if (row["device"], row["partition"]) == whole_gpu)
                    watts = row["energy_joules"] / report["seconds"]
                    # Without GPM, readings are dated roughly, or nothing shows the GPU at rest.
                    self.assertEqual(ENERGY in row["doubtful_events"], not route.startswith("GPM"))
                    # Even then all counts are equally late, so a steady power comes out right.
                    self.assertRate(ENERGY, watts)

    def doubts_of_a_replay(self, gpu, user, pause):
        """Checks stat's figures whether or not they are marked, and returns the marked events."""
        replay = gpu.replay(nvidia.capture("matmul-at-the-power-limit").work())
        stat = self.start("stat", "--json", "--", "sh", "-c", "echo; read line; true",
                          stdin=subprocess.PIPE, **user)
        stat.process.stdout.readline()
        truth = gpu.truth()
        time.sleep(pause)
        run(*replay.command)
        truth = since(gpu.truth(), truth)
        row, = json.loads(stat.finish().stderr)["partitions"]
        self.assertEqual(row["pmu"] is None, bool(user))
        for field, name, unit in (("energy_joules", "microjoules", 1e6),
                                  ("tensor_seconds", "tensor-ns", SECOND),
                                  ("shader_seconds", "shader-ns", SECOND)):
            self.assertAlmostEqual(row[field] * unit / truth[name], 1, delta=0.01, msg=name)
        self.assertIn(row["doubtful_events"], ([], [ENERGY]))
        return row["doubtful_events"]

    def test_it_gives_a_commands_own_energy_through_perf_and_directly(self):
        gpu = self.nvidia.plug(milliwatts=70_000)
        self.feed(gpu)
        for user in ({}, NOBODY):
            # At a few phases the first rise in power is by one idle refresh, just as when a read
            # slips past a refresh. The feeder cannot tell the two apart, and marks it.
            with self.subTest(user):
                self.assertIn([], (self.doubts_of_a_replay(gpu, user, pause)
                                   for pause in (0, 0.03, 0.07, 0.11, 0.16)))
