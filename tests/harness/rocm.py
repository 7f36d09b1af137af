# SPDX-License-Identifier: GPL-2.0
"""amdgpu's sensors and KFD's files, from tests/models/rocm.

Every platform device under a driver named amdgpu has the sensors while it is bound: those of the
scheduler's test driver, and amdgpu.0 of tests/models/amd_sched.

    rocm = Rocm()
    gpu = rocm.add(sched_gpu.name)              # gives it a node in KFD's topology
    process = rocm.start(1234, queues=[gpu])    # and holds it awake
    gpu.load(60)
    process.close()

Some habits of real cards are there when asked for.

    rocm = Rocm(reads_wake=False)               # a read fails unless runtime_status is "active"
    gpu.set_transitions(resume_ms=300)          # and it is "resuming" for this long
    gpu.connect_monitor()                       # power/control is "auto", but it never suspends
    gpu = rocm.add(name, queues_pin_load=True)  # idle compute queues read as a load of 100
"""

import itertools
import math
from pathlib import Path

from .case import modprobe, read_counts, write

_DEBUGFS = Path("/sys/kernel/debug/model_rocm")
KFD = Path("/sys/class/kfd/kfd")
# What the other files hold. Those in hwmon/hwmon0 ask the firmware, as gpu_busy_percent does.
SENSORS = {"hwmon/hwmon0/temp1_input": 52_000, "hwmon/hwmon0/power1_average": 87_000_000,
           "hwmon/hwmon0/freq1_input": 2_100_000_000, "mem_info_vram_total": 16 << 30,
           "mem_info_vram_used": 5 << 30}
COMPUTE_QUEUE, SDMA_QUEUE = 0, 1


def _put(path, tree):
    """Makes a directory of a dictionary, and a file of anything else."""
    if isinstance(tree, dict):
        write(_DEBUGFS / "kfd", f"mkdir {path}")
        for name, content in tree.items():
            _put(f"{path}/{name}", content)
    else:
        write(_DEBUGFS / "kfd", f"put {path} {tree}")


def _remove(path):
    write(_DEBUGFS / "kfd", f"remove {path}")


def _node(gpu_id, name, **properties):
    properties = {"cpu_cores_count": 0, "simd_count": 0, "vendor_id": 0, "device_id": 0,
                  "location_id": 0, "domain": 0, "drm_render_minor": 0, **properties}
    return {"gpu_id": f"{gpu_id}\n", "name": f"{name}\n",
            "properties": "".join(f"{key} {value}\n" for key, value in properties.items())}


class Gpu:
    """The firmware's view of a device. Jobs on its scheduler do not show here by themselves."""

    def __init__(self, name, gpu_id, queues_pin_load):
        self.name, self.gpu_id = name, gpu_id
        self._queues_pin_load, self._compute_queues = queues_pin_load, 0
        self.sysfs = Path("/sys/bus/platform/devices") / name

    def _do(self, verb, value):
        write(_DEBUGFS / "control", f"{self.name} {verb} {int(value)}")

    def _count_compute_queues(self, change):
        self._compute_queues += change
        if self._queues_pin_load:
            self._do("pin", self._compute_queues > 0)

    def load(self, percent, memory=None):
        """Sets the true load. mem_busy_percent shows memory, by default a third of it, rounded up.

        load(100, memory=0) is real work that looks just like a load that idle queues have pinned.
        """
        memory = math.ceil(percent / 3) if memory is None else memory
        # In this order no reader finds a load without its memory traffic.
        settings = [("memory", memory), ("load", percent)]
        for verb, value in settings if memory else reversed(settings):
            self._do(verb, value)

    def hold(self, awake=True):
        """Takes or drops one runtime PM reference. Taking one waits for the resume."""
        self._do("hold", awake)

    def wake(self):
        """Starts a resume and returns at once. The GPU suspends again after its idle time."""
        self._do("wake", 1)

    def set_transitions(self, resume_ms=0, suspend_ms=0):
        """Sets how long runtime_status is "resuming" and "suspending", whoever causes them.

        The call itself wakes the GPU, without that delay the first time.
        """
        self._do("resume", resume_ms)
        self._do("suspend", suspend_ms)

    def connect_monitor(self, connected=True):
        """Wakes the GPU. While a monitor is connected the driver refuses each suspend."""
        self._do("monitor", connected)

    def fail(self, code):
        """Has the sensors give an errno, as EPERM in a reset, until it is 0."""
        self._do("fail", code)

    def truth(self):
        """Returns busy-ns, the reads that asked the firmware, the suspended-reads among them, the
        refused-reads that failed because the GPU was not active, and last-read and time in
        CLOCK_MONOTONIC. These, and all settings, start again at a bind."""
        return {name.split("/")[1]: value for name, value in read_counts(_DEBUGFS / "truth").items()
                if name.startswith(f"{self.name}/")}


class Process:
    """A process that has opened /dev/kfd. It has files for every GPU, whichever it uses."""

    def __init__(self, pid, gpus):
        self._path, self._held, self._ids = f"proc/{pid}", set(), itertools.count()
        self._compute_queues = {}
        files = {"pasid": "32769\n", "queues": {}}
        for gpu in gpus:
            files[f"stats_{gpu.gpu_id}"] = {"evicted_ms": "0\n"}
            files[f"vram_{gpu.gpu_id}"] = files[f"sdma_{gpu.gpu_id}"] = "0\n"
        _put(self._path, files)

    def add_queue(self, gpu, kind=COMPUTE_QUEUE):
        """Returns its number. The GPU stays awake until the process ends, as under KFD."""
        if gpu not in self._held:
            gpu.hold()
            self._held.add(gpu)
        number = next(self._ids)
        # Unlike the others, these three have no newline.
        _put(f"{self._path}/queues/{number}", {"size": 1 << 20, "type": kind, "gpuid": gpu.gpu_id})
        if kind == COMPUTE_QUEUE:
            self._compute_queues[number] = gpu
            gpu._count_compute_queues(1)
        return number

    def remove_queue(self, number):
        _remove(f"{self._path}/queues/{number}")
        if number in self._compute_queues:
            self._compute_queues.pop(number)._count_compute_queues(-1)

    def use_memory(self, gpu, size):
        _remove(f"{self._path}/vram_{gpu.gpu_id}")
        _put(f"{self._path}/vram_{gpu.gpu_id}", f"{size}\n")

    def close(self):
        _remove(self._path)
        while self._compute_queues:
            self._compute_queues.popitem()[1]._count_compute_queues(-1)
        while self._held:
            self._held.pop().hold(False)


class Rocm:
    """Loads the model. A read of a suspended GPU's sensor wakes it, as on Linux 6.12. Without
    reads_wake it is as on 7.3 and with AMD's packaged driver: a read gives EBUSY while the GPU is
    suspended or resuming, and EPERM while suspending. Any other read restarts the idle timer."""

    def __init__(self, reads_wake=True):
        modprobe("model_rocm", reads_wake=int(reads_wake))
        self.gpus = []
        _put("proc", {})
        _put("topology", {"generation_id": "1\n", "nodes": {0: _node(0, "", cpu_cores_count=2)}})

    def add(self, device, queues_pin_load=False):
        """Takes a device's name. Its node names it by drm_render_minor, if it has a render node.

        The real location_id and domain are a PCI address, which these devices lack.

        With queues_pin_load, gpu_busy_percent is 100 while any process has a compute queue there,
        as users of RDNA 3 and 4 report. mem_busy_percent and truth() still follow load().
        """
        gpu = Gpu(device, 41_000 + 1_111 * len(self.gpus), queues_pin_load)
        self.gpus.append(gpu)
        minor = next((node.name[len("renderD"):] for node in gpu.sysfs.glob("drm/renderD*")), 0)
        _put(f"topology/nodes/{len(self.gpus)}",
             _node(gpu.gpu_id, "ip discovery", simd_count=120, vendor_id=0x1002, device_id=0x747e,
                   drm_render_minor=minor))
        _remove("topology/generation_id")
        _put("topology/generation_id", f"{len(self.gpus) + 1}\n")
        return gpu

    def start(self, pid, queues=()):
        """Returns a process with a compute queue on each of those GPUs."""
        process = Process(pid, self.gpus)
        for gpu in queues:
            process.add_queue(gpu)
        return process
