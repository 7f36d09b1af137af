# SPDX-License-Identifier: GPL-2.0
"""Arm's unpatched kbase driver, as the stand-in in tests/models/kbase plays it.

    kbase = self.keep(Kbase())
    parts = [kbase.plug() for _ in range(4)]        # a G78AE with four partitions
    parts[1].run(10, 2 * MS, slot=FRAGMENT_SLOT)    # and waits for the jobs
    parts[1].truth()["memory-read-beats"]

Close every reader, and stop every program that has one, before the test's modules go.
"""

import collections
import ctypes
import dataclasses
import fcntl
import mmap
import os
import select
import struct
from pathlib import Path

from . import perf
from .case import KERNEL, MS, PATIENCE, modprobe, read_counts, wait_until, write

_DEBUGFS = Path("/sys/kernel/debug/model_kbase")
DRIVER = Path("/sys/bus/platform/drivers/mali")
# Those that have the governor which the trait devfreq needs.
DEVFREQ_KERNELS = ("debug", "6.12", "6.12-rt")

# On CSF these are the fragment, tiler and compute queues, and no tracepoint fires.
FRAGMENT_SLOT, VERTEX_SLOT, COMPUTE_SLOT = SLOTS = range(3)
BUSES = ("memory-read", "memory-write", "load-store-read", "load-store-write", "texture-read",
         "tile-write")
# The beats that a job makes on each bus in a millisecond, unless it is given others.
BEATS_PER_MS = dict(zip(BUSES, (100_003, 70_001, 50_021, 30_011, 90_007, 20_011)))
# The length of a job that runs until it is stopped.
ENDLESS = 10**7 * MS

FRONT_END, TILER, MEMORY_SYSTEM, SHADER_CORE = range(4)
ON, OFF, AVAILABLE, UNAVAILABLE, NORMAL = 1, 2, 4, 8, 16
OVERFLOW, ERROR = 1, 1 << 30


@dataclasses.dataclass
class Traits:
    """What a device poses as. By default that is one partition of a G78AE under r50p0."""

    # It decides between Job Manager and CSF, and where the counters are.
    gpu_id: int = 0x9e450000
    # 35 has no readers, to 41 a stop gives no last sample, and to 44 there are no block states.
    release: int = 50
    # The mask of the granted cores, and how many blocks samples list: 0 for just those.
    cores: int = 0b1101
    listed_cores: int = 8
    slices: int = 2
    listed_slices: int = 4
    # The external bus. A shader core's beats are always of 16 bytes.
    bus_bits: int = 128
    mhz: int = 800
    # How many clocks a sample has, from 0 to 2. The second runs at half the rate.
    clocks: int = 2
    # Whether sysfs has the rate, which must then be a multiple of 100 MHz.
    devfreq: bool = False
    # On CSF, whether idle queues count as queued and blocked for half of the others' time.
    blocked: bool = False
    # Without the GPU the first SETUP blocks, no periodic sample comes, and jobs wait.
    granted: bool = True
    # The values in a block, or 0 for the product's own number. Arm's dummy model of CSF has 69.
    block_values: int = 0


_NO_ARBITER = {"listed_cores": 0, "listed_slices": 0}
G52 = {"gpu_id": 0x72120000, "cores": 0b11, "slices": 1, **_NO_ARBITER}
G72 = {"gpu_id": 0x62210003, "cores": 0b111, "slices": 1, **_NO_ARBITER}
G610 = {"gpu_id": 0xa8670005, "cores": 0x50005, "slices": 4, **_NO_ARBITER}
G715 = {"gpu_id": 0xb8a20004, "cores": 0x77, "slices": 4, "bus_bits": 256, **_NO_ARBITER}
G725 = {"gpu_id": 0xd8300015, "cores": 0x333, "slices": 4, "bus_bits": 256, **_NO_ARBITER}
G1 = {"gpu_id": 0xe8000000, "cores": 0x333, "slices": 4, "bus_bits": 256, **_NO_ARBITER}


def jobs(count=1, ns=MS, slot=VERTEX_SLOT, beats=None):
    """Returns the command for jobs of one length. Each makes the beats in {bus: beats}."""
    if beats is None:
        beats = {bus: rate * ns // MS for bus, rate in BEATS_PER_MS.items()}
    return f"run {slot} {count} {ns} " + " ".join(str(beats.get(bus, 0)) for bus in BUSES)


class Gpu:
    """One platform device, mali.N. It suspends 50 ms after its last job.

    do() takes what jobs() gives, and:

    finish SLOT     the running job ends now
    fault SLOT      it fails, and the next is evicted with no event and started again
    kill SLOT       likewise, but all the slot's jobs are then thrown away
    soft-stop SLOT  both leave the slot with one event, and are started again
    drop SLOT       likewise, but all the slot's jobs are then thrown away
    always-on       the power policy that holds a runtime PM reference, until on-demand
    reset           the jobs on the slots end, errors end, and no count is lost
    fail            samples have ERROR, stale values and no times, and their counts are lost,
                    until a power-down, a reset or the last reader's close
    jam N           the next N dumps find the ring full
    take            the arbiter takes the GPU in order: jobs are soft-stopped, counts are kept
    seize           it does so by force: jobs end, and unsampled counts vanish with no flag
    """

    def __init__(self, index, traits):
        self.name, self.traits = f"mali.{index}", traits
        self.sysfs = Path("/sys/bus/platform/devices") / self.name
        self.files = _DEBUGFS / self.name

    @property
    def node(self):
        """/dev/maliN. As in kbase, N is new at each bind, and it is the tracepoint's gpu_id."""
        return Path("/dev") / next((self.sysfs / "misc").iterdir()).name

    def do(self, *commands):
        for command in commands:
            write(self.files / "control", command)

    def truth(self):
        """Returns, with KIND as slot0, slot1, slot2, or busy for any of them:

        KIND-ns, KIND-cycles         what the hardware ran. A job takes exactly its length
        KIND-least-ns, KIND-most-ns  bounds on the time with a job on the slot, as traced
        BUS-beats                    which come evenly through a job
        jobs, powered, open-nodes, readers, waiting-setups                      at present
        power-ons, opens, contexts, setups, samples, error-samples, overflows   so far
        misuses                      samples put back without having been got
        unbinds-with-reader, calls-after-unbind   where kbase would use freed memory
        """
        return read_counts(self.files / "truth")

    def traffic(self, truth=None):
        """Returns BUS-beats and BUS-bytes for the truth, or for a difference of two."""
        truth, counts = truth or self.truth(), {}
        for bus in BUSES:
            width = self.traits.bus_bits // 8 if bus.startswith("memory") else 16
            counts[f"{bus}-beats"] = truth[f"{bus}-beats"]
            counts[f"{bus}-bytes"] = truth[f"{bus}-beats"] * width
        return counts

    def run(self, *arguments, **options):
        """Runs jobs(), and waits until no job is left."""
        self.do(jobs(*arguments, **options))
        self.wait_for("jobs", 0)

    def shell(self, *arguments, **options):
        """Returns a shell command that does what run() does."""
        return (f"{perf.echo(jobs(*arguments, **options), self.files / 'control')}; "
                f"until grep -qx 'jobs 0' {self.files}/truth; do sleep 0.01; done")

    def hold(self, slot=VERTEX_SLOT):
        """Starts a job that runs in the background until "finish SLOT"."""
        self.do(jobs(1, ENDLESS, slot))

    def wait_for(self, name, value):
        wait_until(lambda: self.truth()[name] == value, f"{name} to be {value}")

    def wait_for_more(self, name, amount):
        goal = self.truth()[name] + amount
        wait_until(lambda: self.truth()[name] >= goal, f"{name} to reach {goal}")

    def keep_awake(self, awake=True):
        write(self.sysfs / "power/control", "on" if awake else "auto")

    def give(self, **grant):
        """Has the arbiter grant the GPU, with other cores or slices if they are named."""
        self.traits = dataclasses.replace(self.traits, **grant)
        self.do(f"give {self.traits.cores} {self.traits.slices}")

    def set_clock(self, mhz):
        if self.traits.devfreq:
            write(self.sysfs / "devfreq" / self.name / "userspace/set_freq", mhz * 10**6)
        else:
            self.do(f"clock {mhz}")

    def unbind(self):
        """Drops the jobs. Open readers then give ENODEV and never become readable again."""
        write(DRIVER / "unbind", self.name)

    def bind(self):
        write(DRIVER / "bind", self.name)


class Kbase:
    """Loads the driver, with no devices yet. It can have eight."""

    def __init__(self, devfreq=False):
        if devfreq and KERNEL != "debug":
            modprobe("model_governor")
        modprobe("model_kbase")
        self.gpus = []

    def plug(self, **traits):
        gpu = Gpu(len(self.gpus), Traits(**traits))
        write(_DEBUGFS / "plug", " ".join(str(int(t)) for t in dataclasses.astuple(gpu.traits)))
        self.gpus.append(gpu)
        return gpu

    def close(self):
        """Frees any SETUP that waits for the arbiter, since no signal can."""
        for gpu in self.gpus:
            if gpu.files.exists():
                gpu.give()


Block = collections.namedtuple("Block", "type instance state values")


@dataclasses.dataclass
class Sample:
    start: int
    end: int
    sequence: int
    tag: int
    flags: int
    clocks: tuple = ()
    blocks: list = dataclasses.field(default_factory=list)

    def sum(self, block_type, counter):
        return sum(block.values[counter] for block in self.blocks if block.type == block_type)


def _ioctl(descriptor, request, layout, *fields):
    """Returns the result, and the fields as the kernel left them."""
    argument = bytearray(struct.pack(layout, *fields))
    return fcntl.ioctl(descriptor, request, argument), struct.unpack(layout, argument)


class Node:
    """An open /dev/maliN."""

    def __init__(self, gpu):
        self.fd = os.open(gpu.node, os.O_RDWR)

    def version(self, csf=False):
        return _ioctl(self.fd, 0xc0048034 if csf else 0xc0048000, "HH", 0, 0)[1]

    def properties(self):
        buffer = ctypes.create_string_buffer(_ioctl(self.fd, 0x40108003, "QII", 0, 0, 0)[0])
        _ioctl(self.fd, 0x40108003, "QII", ctypes.addressof(buffer), len(buffer), 0)
        data, found = buffer.raw, {}
        while data:
            key, log2_size = divmod(int.from_bytes(data[:4], "little"), 4)
            end = 4 + 2**log2_size
            found[key], data = int.from_bytes(data[4:end], "little"), data[end:]
        return found

    def blocks(self):
        """Returns {block type: (instances, values)}."""
        size, count, _ = _ioctl(self.fd, 0xc0108038, "IIQ", 0, 0, 0)[1]
        buffer = ctypes.create_string_buffer(size * count)
        _ioctl(self.fd, 0xc0108038, "IIQ", size, count, ctypes.addressof(buffer))
        return {block: (instances, values) for kind, block, instances, values
                in struct.iter_unpack("H6xB3xHH16x", buffer.raw[:-size]) if kind == 0}

    def close(self):
        os.close(self.fd)


class Profiler:
    """A client with a reader of its own, which is manual unless it has a period.

    counters is {block type: counter numbers}, and by default all those of the four usual types.
    """

    def __init__(self, gpu, period_ns=0, counters=None):
        node = Node(gpu)
        try:
            self._values = node.blocks()[FRONT_END][1]
            requests = [(0x1000, bool(period_ns), period_ns, 0)]
            for block, numbers in (counters or dict.fromkeys(range(4), range(128))).items():
                high, low = divmod(sum(1 << number for number in numbers), 1 << 64)
                requests.append((0x1001, block, low, high))
            buffer = ctypes.create_string_buffer(
                b"".join(struct.pack("H6xB7xQQ", *request) for request in requests) + bytes(32))
            self.fd, (self._item_size, length, _) = _ioctl(
                node.fd, 0xc0108039, "IIQ", len(requests) + 1, 32, ctypes.addressof(buffer))
        finally:
            node.close()
        self._ring = mmap.mmap(self.fd, length, prot=mmap.PROT_READ)
        self.start()

    def _command(self, code, tag):
        _ioctl(self.fd, 0x4010bf00, "HQ", code, tag)

    def start(self, tag=0):
        self._command(1, tag)

    def stop(self, tag=0):
        self._command(2, tag)

    def request(self, tag=0):
        self._command(3, tag)

    def sample(self, tag=0):
        self.request(tag)
        return self.next()

    def ready(self, seconds=0):
        return bool(select.select([self.fd], [], [], seconds)[0])

    def get(self):
        return _ioctl(self.fd, 0x8010bf01, "QQ", 0, 0)[1]

    def put(self, sequence, offset):
        _ioctl(self.fd, 0x4010bf10, "QQ", sequence, offset)

    def next(self):
        """Waits for the oldest sample in the ring, and takes it out."""
        self.ready(PATIENCE)
        sequence, offset = self.get()
        sample = self._parse(offset)
        self.put(sequence, offset)
        return sample

    def drain(self):
        """Stops the reader, and returns all the samples that are left."""
        self.stop()
        return [self.next() for _ in iter(self.ready, False)]

    def _parse(self, offset):
        sample = Sample(*struct.unpack_from("8x4QI", self._ring, offset))
        count, *cycles = struct.unpack_from("8xI4Q", self._ring, offset + self._item_size)
        sample.clocks = tuple(cycles[:count])
        for item in range(offset + 2 * self._item_size, len(self._ring), self._item_size):
            kind, *block, at = struct.unpack_from("H6xBB2xII", self._ring, item)
            if not kind:
                break
            sample.blocks.append(
                Block(*block, struct.unpack_from(f"{self._values}Q", self._ring, at)))
        return sample

    def close(self):
        if not self._ring.closed:
            self._ring.close()
            os.close(self.fd)
