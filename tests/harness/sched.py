# SPDX-License-Identifier: GPL-2.0
"""GPUs of the test driver on the DRM scheduler, tests/models/sched."""

import collections
import fcntl
import itertools
import os
import struct
import time
from pathlib import Path

from .case import (KERNEL, MS, GuestCase, loaded_modules, modprobe, read, read_counts, since,
                   wait_until, write)
from .pmu import wait_for_pmu

DEBUGFS = Path("/sys/kernel/debug/model_sched")
PLATFORM, PCI = Path("/sys/bus/platform"), Path("/sys/bus/pci")
PCI_DOMAIN = 0x200
JOB_TIMEOUT_MS = "/sys/module/gpu_pmu_sched/parameters/job_timeout_ms"
# The running jobs for which the back end has room on each GPU.
TABLE_SIZE = 4096

RENDER, COMPUTE, COPY = "render-group-busy", "compute-busy", "copy-group-busy"
MEDIA, ANY, LOST = "media-group-busy", "any-engine-group-busy", "lost-samples"
# Each busy event's name in the model's truth.
GROUPS = {RENDER: "render", COMPUTE: "compute", COPY: "copy", MEDIA: "media", ANY: "any"}

# From tests/models/sched/ioctl.h.
TIMED, HELD, NO_FENCE, ERROR = range(4)
NO_WAIT, STARTED, FINISHED = range(3)
TIMEOUT, RESUBMIT, EMERGENCY_STOP, ABANDON, STOP, RESTART = range(6)
_SUBMIT, _RELEASE, _FAULT, _DELEGATE = 0x40186440, 0x40086441, 0x40086442, 0x40186443
_ALL = 0xffffffff

Ring = collections.namedtuple("Ring", "name engine timeline", defaults=[None])


def rings(**names):
    """Makes rings from ENGINE="NAME NAME..."."""
    return [Ring(name, engine) for engine, text in names.items() for name in text.split()]


# The schedulers' names in each driver, from Linux 6.1 to 7.3. "{device}" is the device's name.
RINGS = {
    "amdgpu": rings(render="gfx gfx_0.0.0 gfx_1 gfx_low gfx_high",
                    compute="comp_1.0.0 comp_0.1.0.1", copy="sdma0 sdma1.2 page0 page1.2",
                    media="uvd uvd_0 uvd_enc0 uvd_enc_0.1 vce0 vcn_dec vcn_enc_0.0 vcn_unified_0 "
                          "vcn_dec_1 vcn_enc0 jpeg_dec jpeg_dec_1 jpeg_dec_0.1 vpe"),
    "xe": rings(render="rcs0 rcs17", compute="ccs3", copy="bcs1", media="vcs2 vecs40",
                none="gsccs5"),
    "panfrost": rings(render="pan_js fragment vertex-tiler compute-only"),
    "panthor": rings(render="panthor-queue panthor-queue-12-1-0", none="panthor-vm-bind"),
    "lima": rings(render="gp pp"),
    "v3d": rings(render="v3d_bin v3d_render", compute="v3d_csd", copy="v3d_tfu",
                 none="v3d_cache_clean v3d_cpu"),
    "adreno": rings(render="ring0 ring3", none="msm-vm-bind"),
    "etnaviv-gpu": rings(render="{device}"),
    "nouveau": rings(render="nouveau_sched"),
    "powervr": [Ring("pvr-queue", "render", "geometry"), Ring("pvr-queue", "render", "fragment"),
                Ring("pvr-queue", "compute", "compute"), Ring("pvr-queue", "copy", "transfer")],
    "amdxdna": rings(compute="amdxdna_js"),
    "rocket": rings(compute="{device}"),
    "ethosu": rings(compute="{device}"),
}
if KERNEL == "6.1":
    # Its scheduler tells of a job's hardware fence too late, and it has no powervr driver.
    RINGS["powervr"] = [ring._replace(engine="other") for ring in RINGS["powervr"]]
PER_CONTEXT = ("xe", "panthor", "nouveau", "powervr")


def attached_hooks():
    """Returns the scheduler's and dma_fence's tracepoints that have a hook."""
    return {name for name, count in read_counts(DEBUGFS / "tracepoints").items() if count}


class Client:
    """An open render node. A ring is given by its number or its name."""

    def __init__(self, gpu):
        self.gpu = gpu
        self.fd = os.open(gpu.node(), os.O_RDWR)

    def submit(self, ring=0, length=0, *, kind=TIMED, count=1, wait=NO_WAIT, by_kernel=False):
        fcntl.ioctl(self.fd, _DELEGATE if by_kernel else _SUBMIT,
                    struct.pack("IIIIQ", self.gpu.index(ring), kind, count, wait, length))

    def run(self, ring=0, length=0, **options):
        """Returns when the job, of so many nanoseconds, has finished."""
        self.submit(ring, length, wait=FINISHED, **options)

    def hold(self, ring=0, count=1):
        """Returns when the jobs have started. They run until release()."""
        self.submit(ring, kind=HELD, count=count, wait=STARTED)

    def release(self, ring=_ALL, count=_ALL):
        """Finishes held jobs of any client, oldest first."""
        fcntl.ioctl(self.fd, _RELEASE, struct.pack("II", self.gpu.index(ring), count))

    def fault(self, kind, ring=0):
        fcntl.ioctl(self.fd, _FAULT, struct.pack("II", self.gpu.index(ring), kind))

    def fdinfo(self):
        lines = read(f"/proc/self/fdinfo/{self.fd}").splitlines()
        return dict(line.split(":\t") for line in lines)

    def close(self):
        if self.fd >= 0:
            os.close(self.fd)
        self.fd = -1


class Gpu:
    """Adds a GPU to the loaded model. For the options, see tests/models/sched/module.c.

    With pci=(vendor, device, class) it is a PCI device, and its name is its address."""

    _serial = itertools.count()

    def __init__(self, driver="amdgpu", *options, rings=None, pci=None):
        self.driver, self._bus, self._id = driver, PLATFORM, next(self._serial)
        self.name = f"{driver}.{self._id}"
        if pci:
            self._bus, self._id = PCI, 1 + self._id % 255
            self.name = f"{PCI_DOMAIN:04x}:{self._id:02x}:00.0"
            options += ("pci={:x}:{:x}:{:x}".format(*pci),)
        self.path = self._bus / "devices" / self.name
        self.rings = [ring._replace(name=ring.name.format(device=self.name))
                      for ring in (RINGS[driver] if rings is None else rings)]
        self.options = [*options, "per-context"] if driver in PER_CONTEXT else options
        self.add()

    def add(self):
        """Call this again only after the model was reloaded."""
        words = (":".join(filter(None, ring)) for ring in self.rings)
        write(DEBUGFS / "add", " ".join([f"{self.driver}.{self._id}", *self.options, *words]))

    def index(self, ring):
        return ring if isinstance(ring, int) else [each.name for each in self.rings].index(ring)

    def node(self):
        return f"/dev/dri/{next((self.path / 'drm').glob('renderD*')).name}"

    def pmu(self):
        return wait_for_pmu(self.name, source="sched")

    def open(self):
        return Client(self)

    def command(self, ring, length, jobs=1, pause=0):
        """Returns a shell command that runs jobs one by one, with a pause after each."""
        return f"sched-submit {self.node()} {self.index(ring)} {jobs} {length} {pause}"

    def truth(self):
        """GROUP-inner and GROUP-outer, which include running jobs, and some counts."""
        return read_counts(DEBUGFS / self.name)

    def wait_for(self, name, value):
        wait_until(lambda: self.truth()[name] == value, f"{name} to be {value} on {self.name}")

    def bind(self):
        write(self._bus / "drivers" / self.driver / "bind", self.name)

    def unbind(self):
        write(self._bus / "drivers" / self.driver / "unbind", self.name)


class Meter:
    """All of a GPU's busy events and lost-samples, in one group."""

    def __init__(self, gpu):
        self.gpu = gpu
        self.pmu = gpu.pmu()
        self.events = sorted(self.pmu.events() & set(GROUPS))
        self.group = self.pmu.group(*self.events, LOST)
        self.restart()

    def restart(self):
        """Measures from now on. Comparing with the truth needs the GPU to be idle now."""
        self.first_truth = self.gpu.truth()
        self._first = self.group.read()

    def read(self):
        return since(self.group.read(), self._first)

    def close(self):
        self.group.close()


class SchedCase(GuestCase):
    def load_sched(self):
        """Loads the model and the back end."""
        for module in ("model_sched", "gpu_pmu_sched"):
            if module not in loaded_modules():
                modprobe(module)

    def client(self, gpu):
        return self.keep(gpu.open())

    def meter(self, gpu):
        return self.keep(Meter(gpu))

    def start(self, *arguments, **options):
        """Loads the modules and adds a Gpu. Returns a client of it and a meter on it."""
        self.load_sched()
        self.gpu = Gpu(*arguments, **options)
        return self.client(self.gpu), self.meter(self.gpu)

    def assertInUnions(self, event, count, first, before, after):
        """A count, read between two truths, lies between the inner and the outer union."""
        inner, outer = f"{GROUPS[event]}-inner", f"{GROUPS[event]}-outer"
        low, high = before[inner] - first[inner], after[outer] - first[outer]
        self.assertTrue(low <= count <= high, f"{event}: {count} is not between {low} and {high}")

    def assertRight(self, meter, lost=False):
        """Every busy event agrees with the truth. Returns the counts."""
        before, counts, after = meter.gpu.truth(), meter.read(), meter.gpu.truth()
        for event in meter.events:
            self.assertInUnions(event, counts[event], meter.first_truth, before, after)
        self.assertEqual(bool(counts[LOST]), lost, f"{LOST} is {counts[LOST]}")
        return counts

    def assertIntervalRight(self, meter, seconds=0.005, lost=False, events=None):
        """The busy events agree with the truth over a while, amid work too. Returns the counts."""
        earliest, first, started = meter.gpu.truth(), meter.read(), meter.gpu.truth()
        time.sleep(seconds)
        ending, counts, latest = meter.gpu.truth(), since(meter.read(), first), meter.gpu.truth()
        for event in events or meter.events:
            self.assertBetween(since(ending, started)[f"{GROUPS[event]}-inner"], counts[event],
                               since(latest, earliest)[f"{GROUPS[event]}-outer"])
        self.assertEqual(bool(counts[LOST]), lost, f"{LOST} rose by {counts[LOST]}")
        return counts

    def assertIdle(self, meter, lost=False):
        """No time is counted, and lost-samples rises from read to read only with lost."""
        first = meter.read()
        time.sleep(0.002)
        counts = since(meter.read(), first)
        self.assertEqual(bool(counts.pop(LOST)), lost)
        self.assertFalse(any(counts.values()), counts)

    def assertRecovered(self, meter, client, ring=0):
        """Nothing counts any more, and the next job counts as it should."""
        self.assertIdle(meter)
        meter.restart()
        client.run(ring, 2 * MS)
        self.assertGreaterEqual(self.assertRight(meter)[ANY], 2 * MS)
        self.assertIdle(meter)

    def assertCountsARunningJob(self, gpu):
        """The GPU's first event opens in the middle of a job, and nothing is flagged."""
        client = self.client(gpu)
        gpu.pmu()
        client.hold()
        meter = self.meter(gpu)
        self.assertGreaterEqual(self.assertIntervalRight(meter)[ANY], 5 * MS)
        client.release()
        self.assertEqual(meter.read()[LOST], 0)
        self.assertRecovered(meter, client)
