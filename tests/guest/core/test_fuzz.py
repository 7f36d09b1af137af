# SPDX-License-Identifier: GPL-2.0
"""Random events, groups and ioctls from programs/fuzz-events.c, beside steady readers."""

import concurrent.futures
import os
import random
import time

from harness import memory
from harness.case import FULL, KERNEL, PATIENCE, run, wait_until
from harness.sim import BUS_WRAP, RENDER, SimCase
from harness.watch import Watch

BUS, LOST = "memory-read-bytes", "lost-samples"
LONG = FULL and KERNEL == "debug"


class Fuzz(SimCase):
    quick_kernels = ("debug",)

    def test_nothing_disturbs_a_steady_reader(self):
        seed = os.environ.get("GPU_PMU_SEED") or random.getrandbits(32)
        seconds = 600 if LONG else 4
        print(f"# fuzzing for {seconds} s with GPU_PMU_SEED={seed}", flush=True)

        # The second GPU sleeps throughout. With few slots, some opens find none free.
        sims = self.load_sim(gpus=2, slots=3)
        watch = self.keep(Watch(self.sim, RENDER))
        bus = self.keep(self.sim.group(BUS, LOST))
        readings = []

        def read_bus():
            readings.append((time.monotonic_ns(), bus.read(), time.monotonic_ns()))

        read_bus()
        loads = [self.keep(self.sim.load(event)) for event in (RENDER, BUS)]

        with concurrent.futures.ThreadPoolExecutor(1) as pool:
            fuzzer = pool.submit(run, "fuzz-events", seed, seconds, *(sim["type"] for sim in sims),
                                 timeout=seconds + 5 * PATIENCE)
            while concurrent.futures.wait([fuzzer], timeout=0.1).not_done:
                watch.ring.count()
                read_bus()
        output = fuzzer.result().stdout
        print(f"# {', '.join(output.splitlines())}")
        for line in output.splitlines():
            self.assertGreater(int(line.split()[0]), 0, line)

        for load in loads:
            load.close()
        truth = self.sim.truth()
        self.assertTicks(watch.counter.read(), truth[RENDER])
        watch.settled()
        read_bus()
        # Only a stall as long as the bus's wrap excuses a loss, and only of its own traffic.
        stalls = [ended - began for (began, first, _), (_, last, ended)
                  in zip(readings, readings[1:]) if last[LOST] != first[LOST]]
        self.assertTrue(all(stall >= BUS_WRAP for stall in stalls), stalls)
        # The load moves a byte each nanosecond.
        self.assertBetween(truth[BUS] - sum(stalls), readings[-1][1][BUS], truth[BUS])
        self.assertEqual((watch.resets(), truth["reads-while-off"]), (0, 0))

        watch.close()
        bus.close()
        wait_until(lambda: not any(sim.truth()["slots-in-use"] for sim in sims), "free slots")
        if LONG:
            memory.assert_no_leaks()
