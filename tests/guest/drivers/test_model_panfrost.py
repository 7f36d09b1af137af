# SPDX-License-Identifier: GPL-2.0
"""The counters and the record of jobs in the model under panfrost, with none of the product."""

import errno

from harness.case import MS, GuestCase
from harness.kbase import BEATS_PER_MS, BUSES
from harness.panfrost import FRAGMENT_SLOT, VERTEX_SLOT, Client, ClientProcess, Dumper, Panfrost
from harness.stock import DONE


def beats(blocks):
    memory, cores = blocks[2:4], blocks[4:]
    places = ((memory, [32]), (memory, [47]), (cores, [56]), (cores, [61, 63]), (cores, [58]),
              (cores, [62]))
    return {bus: sum(block[counter] for block in group for counter in counters)
            for bus, (group, counters) in zip(BUSES, places)}


class PanfrostModel(GuestCase):
    kernels = ("6.12", "6.12-rt", "debug")

    def start(self):
        self.gpu = self.keep(Panfrost(cores=0b1101, slices=2))
        self.client = self.keep(Client(self.gpu, FRAGMENT_SLOT))
        self.dumper = self.keep(Dumper(self.gpu))
        self.assertErrno(errno.ENOSYS, self.dumper.enable)
        self.gpu.allow_dumps()
        self.dumper.enable()

    def test_dumps_clear_and_counters_saturate(self):
        self.start()
        self.assertEqual(self.client.submit(7 * MS).wait(), DONE)
        blocks, truth = self.dumper.dump(), self.gpu.truth()
        self.assertEqual(beats(blocks), {bus: 7 * rate for bus, rate in BEATS_PER_MS.items()})
        self.assertEqual(beats(blocks), {bus: truth[f"{bus}-beats"] for bus in BUSES})
        self.assertEqual((blocks[0][6], blocks[0][10], blocks[0][18], any(blocks[5])),
                         (truth["busy-ns"] * 4 // 5, truth["busy-cycles"], 0, False))
        self.assertFalse(any(beats(self.dumper.dump()).values()))

        self.gpu.set_traffic({"memory-read": 2**34})
        self.assertEqual(self.client.submit(MS).wait(), DONE)
        self.assertEqual(beats(self.dumper.dump())["memory-read"], 2 * (2**32 - 1))

    def test_two_processes(self):
        gpu = self.keep(Panfrost())
        lengths = {FRAGMENT_SLOT: (3 * MS, 4 * MS), VERTEX_SLOT: (5 * MS,)}
        clients = {slot: self.keep(ClientProcess(slot)) for slot in lengths}
        for slot, client in clients.items():
            client.submit(*lengths[slot])
        for slot, client in clients.items():
            spans = client.wait()
            jobs = [job for job in gpu.hardware_jobs() if job.slot == slot]
            self.assertEqual(tuple(job.length for job in jobs), lengths[slot])
            for job, (began, ended) in zip(jobs, spans):
                self.assertBetween(began + job.length, job.start + job.length, job.end)
                self.assertLessEqual(job.end, ended)
