# SPDX-License-Identifier: GPL-2.0
"""What a physical H100 answered, replayed through the feeder to plain perf and gpu-pmu stat."""

import json
import time

from harness import nvidia, perf
from harness.case import MS, run
from harness.nvidia_case import BYTES, ENERGY, RENDER, PreciseCase, delay
from harness.tool import tool

EVENT = "gpu_pmu/render-group-busy/"


def tolerance(seconds):
    return max(seconds / 100, 0.01)


class ReplayCase(PreciseCase):
    time_limit = 1800

    def setUp(self):
        super().setUp()
        self.gpu = self.nvidia.plug()
        self.pmu = self.feed(self.gpu)
        self.delay = delay(self.pmu)

    def replay(self, part):
        """Returns a replay that is ready, on a GPU that has come to rest."""
        self.gpu.idle()
        time.sleep(5)
        return self.gpu.replay(part)

    def perf_stat(self, shell, *options, event=EVENT):
        return perf.rows(run("perf", "stat", "-x,", *options, "-e", event, "--", "sh", "-ec",
                             shell).stderr)

    def assertClose(self, seconds, part):
        print(f"# {part.name}: {seconds:.4f} s for a true {part.busy_seconds:.4f}")
        self.assertAlmostEqual(seconds, part.busy_seconds, delta=tolerance(part.busy_seconds))

    def assertSteady(self, rows, begin, end, percent):
        """Checks the rows that lie wholly between two of perf's times."""
        inside = [(row, row.time - before.time) for before, row in zip(rows, rows[1:])
                  if begin <= before.time and row.time <= end]
        self.assertGreater(len(inside), 3)
        self.assertEqual([row for row, _ in inside if row.marked], [])
        loads = [100 * row.count / 1e9 / seconds for row, seconds in inside]
        print(f"# {len(loads)} rows from {min(loads):.2f} to {max(loads):.2f} % for {percent}")
        for load in loads:
            self.assertAlmostEqual(load, percent, delta=10)


class Perf(ReplayCase):
    def test_each_total_is_right_once_it_has_arrived(self):
        for part in nvidia.captures().values():
            with self.subTest(part.name):
                row, = self.perf_stat(f"{self.replay(part).shell}; sleep {self.delay}")
                self.assertClose(row.count / 1e9, part)

    def test_bytes_are_right_too(self):
        part = nvidia.capture("device-copies")
        row, = self.perf_stat(f"{self.replay(part).shell}; sleep {self.delay}",
                              event="gpu_pmu/memory-bytes/")
        print(f"# {row.count} bytes for a true {part.memory_bytes}")
        self.assertAlmostEqual(row.count, part.memory_bytes, delta=part.memory_bytes / 100)

    def test_energy_pcie_shader_and_tensor_time_are_the_captured_totals(self):
        # This leaves the time around a replay out of the energy.
        self.gpu.set(milliwatts=100)
        names = {"energy": "microjoules", "pcie-rx-bytes": "pcie_rx-bytes",
                 "pcie-tx-bytes": "pcie_tx-bytes", "shader-busy": "shader-ns",
                 "tensor-busy": "tensor-ns"}
        for part in nvidia.captures().values():
            rows = self.perf_stat(f"{self.replay(part).shell}; sleep {self.delay}", "--no-scale",
                                  event=",".join(f"gpu_pmu/{name}/" for name in names))
            self.assertEqual(len(rows), len(names))
            for row, name in zip(rows, names.values()):
                with self.subTest(part.name, event=row.event):
                    count = row.count * (1e6 if name == "microjoules" else 1)
                    total = part.totals()[name]
                    print(f"# {part.name}: {row.event} {count:.0f} for a captured {total:.0f}")
                    # A replay's start moves GPM's refreshes, which shows in a few idle megabytes.
                    least = 1 << 20 if "pcie" in name else 0
                    self.assertAlmostEqual(count, total, delta=max(total / 100, least))

    def test_the_row_at_each_commands_exit_is_right_or_marked(self):
        for whole in nvidia.captures().values():
            for index in range(len(whole.commands)):
                with self.subTest(whole.name, command=index):
                    self.assertRightOrMarked(whole.work(index, 1))

    def assertRightOrMarked(self, part):
        row, = self.perf_stat(self.replay(part).shell, "--no-scale")
        seconds, true = (row.count or 0) / 1e9, part.busy_seconds
        print(f"# {part.name}: {seconds:.4f} s ({row.share} %) for a true {true:.4f}")
        # A marked row lacks no more than the end that is still on its way.
        missing = self.delay / 2 if row.marked else tolerance(true)
        self.assertBetween(true - missing, seconds, true + tolerance(true))

    def test_captured_full_load_is_steady_at_short_intervals(self):
        for name in ("matmul-at-the-power-limit", "one-2s-command-on-an-idle-gpu"):
            part = nvidia.capture(name).work()
            command, = part.commands
            for interval in ("100", "250"):
                with self.subTest(name, interval=interval):
                    rows = self.perf_stat(self.replay(part).shell, "-I", interval)
                    rising = next(row.time for row in rows if row.count and row.count > 50 * MS)
                    self.assertSteady(rows[:-1], rising + 0.2,
                                      rising + command.end - command.start - 0.5, 100)

    def test_partial_load_that_is_already_running_is_steady_too(self):
        self.gpu.load(graphics=40)
        time.sleep(1)
        for interval in ("100", "250"):
            self.assertSteady(self.perf_stat("sleep 3", "-I", interval), self.delay / 2, 3, 40)


class Tool(ReplayCase):
    def test_stat_gives_the_seconds_and_the_percentage_unmarked(self):
        wholes = nvidia.captures().values()
        firsts = [whole.work(0, 1) for whole in wholes if len(whole.commands) > 1]
        for part in (*(whole.work() for whole in wholes), *firsts):
            with self.subTest(part.name, commands=len(part.commands)):
                replay, began = self.replay(part), time.monotonic()
                report = json.loads(tool("stat", "--json", "--", *replay.command).stderr)
                without_wait = time.monotonic() - began - self.delay
                row, = report["partitions"]
                self.assertClose(row["render_group_seconds"], part)
                self.assertBetween(part.seconds, report["seconds"], without_wait)
                true = 100 * part.busy_seconds / report["seconds"]
                print(f"# {row['render_group_percent']:.2f} % for a true {true:.2f}")
                self.assertAlmostEqual(row["render_group_percent"], true, delta=1)
                # The H100's energy was itself once read across a step, and some of its changes
                # look the same. Whether a replay shows that depends on the feeder's phase.
                self.assertIn((row["doubtful"], row["doubtful_events"]),
                              ((False, []), (True, [ENERGY])))


class Intervals(ReplayCase):
    def stat_around_full_load(self, meanwhile):
        session = self.keep(perf.Session(["perf", "stat", "-x,", "-e", EVENT, "--"]))
        # This is long enough for the wait at the end to leave no mark.
        time.sleep(50)
        self.gpu.add_process(1)
        self.gpu.load(2000 * MS, graphics=100)
        time.sleep(0.5)
        meanwhile()
        time.sleep(2 + self.delay)
        return perf.rows(session.stop())[0]

    def test_a_sample_that_is_a_little_late_is_right_and_unmarked(self):
        row = self.stat_around_full_load(lambda: self.gpu.block("nvmlGpmSampleGet", 30 * MS))
        self.assertFalse(row.marked)
        self.assertAlmostEqual(row.count, 2000 * MS, delta=20 * MS)

    def test_one_that_is_much_later_is_marked_if_there_was_work(self):
        row = self.stat_around_full_load(lambda: self.gpu.block("nvmlGpmSampleGet", 115 * MS))
        self.assertTrue(row.marked)
        self.assertAlmostEqual(row.count, 2000 * MS, delta=100 * MS)

    def test_it_is_not_marked_if_there_was_none(self):
        def block_after_the_work():
            time.sleep(3)
            self.gpu.block("nvmlGpmSampleGet", 115 * MS)

        row = self.stat_around_full_load(block_after_the_work)
        self.assertFalse(row.marked)
        self.assertAlmostEqual(row.count, 2000 * MS, delta=20 * MS)

    def test_an_unknown_union_marks_only_itself(self):
        self.gpu.load(graphics=30, decoder0=40)
        events = [f"gpu_pmu/{name}-group-busy/" for name in ("render", "media", "any-engine")]
        rows = self.perf_stat("sleep 3", "-I", "500", event=",".join(events))
        for event, marked, percent in zip(events, (False, False, True), (30, 40, 40)):
            for row in [row for row in rows if row.event == event and 1.2 < row.time < 2.7]:
                self.assertEqual(row.marked, marked, row)
                self.assertAlmostEqual(row.count, 5 * MS * percent, delta=5 * MS)
        self.assertGreaterEqual(len(rows), 3 * 5)

    def test_an_instance_with_several_compute_instances_is_marked_unless_idle_or_full(self):
        self.gpu.set(mig=True)
        instance = self.gpu.create(1, 2, 2)
        self.gpu.create(1, 1, 2)
        self.feeder.look_again()
        time.sleep(1)
        for percent, marked in ((0, False), (50, True), (100, False)):
            instance.load(graphics=percent)
            row = self.perf_stat("sleep 2.2", "-I", "1000", event=f"gpu_pmu_1/{EVENT[8:]}")[1]
            self.assertEqual(row.marked, marked, row)
            self.assertAlmostEqual(row.count, 10 * MS * percent, delta=10 * MS)

    def test_the_buffer_is_released_evenly_too(self):
        self.gpu.unbind()
        for period_ms in (167, 1000):
            gpu = self.nvidia.plug(**nvidia.TURING, period_ms=period_ms)
            gpu.load(graphics=60)
            time.sleep(3)
            # Within 17 s, samples 167 ms apart come at every distance from a poll.
            self.assertSteady(self.perf_stat("sleep 20", "-I", "100"), 2.5, 20, 60)
            gpu.unbind()

    def test_work_during_a_laptops_rest_makes_no_unmarked_peak(self):
        self.gpu.unbind()
        gpu = self.nvidia.plug(**nvidia.TURING)
        gpu.load()
        gpu.allow_suspend(5000)
        self.feeder.look_again()
        time.sleep(1)
        rows = self.perf_stat(f"sleep 3; {gpu.shell(10_000 * MS, graphics=60)}; sleep 13",
                              "--no-scale", "-I", "250")
        self.assertAlmostEqual(sum(row.count or 0 for row in rows), 6000 * MS, delta=60 * MS)
        self.assertEqual([row for row in rows if not row.marked and row.count > 175 * MS], [])


class Cost(ReplayCase):
    def test_a_period_takes_one_wake_up_and_one_costly_call(self):
        self.gpu.load(graphics=50, dram=50)
        self.keep(self.pmu.group(RENDER, BYTES))
        time.sleep(1.1)
        wakeups, calls = self.feeder.wakeups(), self.nvidia.calls()
        time.sleep(10)
        wakeups = self.feeder.wakeups() - wakeups
        calls = self.nvidia.calls() - calls
        percent = 100 * nvidia.cpu_seconds(calls) / 10
        print(f"# {wakeups} wake-ups in 10 s, and {percent:.3f} % of a CPU")
        self.assertEqual((calls["nvmlGpmSampleGet"], calls["nvmlGpmMetricsGet"]), (50, 50))
        self.assertLess(percent, 0.6)
        # The stand-in itself sleeps in each sample.
        self.assertAlmostEqual(wakeups, 2 * 50, delta=5)
