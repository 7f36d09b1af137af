# SPDX-License-Identifier: GPL-2.0
"""amdgpu's sensors and KFD's files, from tests/models/firmware and tests/models/rocm.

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

amd_cards.py has particular cards, with gpu_metrics and partitions.
"""

import itertools
import math
from pathlib import Path

from .case import modprobe, write
from .firmware import Device, Firmware

KFD = Path("/sys/class/kfd/kfd")
# What the other files hold. Those in hwmon/hwmon0 ask the firmware, as gpu_busy_percent does.
SENSORS = {"hwmon/hwmon0/temp1_input": 52_000, "hwmon/hwmon0/power1_average": 87_000_000,
           "hwmon/hwmon0/freq1_input": 2_100_000_000, "mem_info_vram_total": 16 << 30,
           "mem_info_vram_used": 5 << 30}
COMPUTE_QUEUE, SDMA_QUEUE = 0, 1
_kfd = Device("kfd")


def _node(gpu_id, name, **properties):
    properties = {"cpu_cores_count": 0, "simd_count": 0, "vendor_id": 0, "device_id": 0,
                  "location_id": 0, "domain": 0, "drm_render_minor": 0, **properties}
    return {"gpu_id": f"{gpu_id}\n", "name": f"{name}\n",
            "properties": "".join(f"{key} {value}\n" for key, value in properties.items())}


def render_minor(device):
    """Takes a device's directory. Returns 0 if it has no render node."""
    return next((int(node.name[len("renderD"):]) for node in device.glob("drm/renderD*")), 0)


class Gpu(Firmware):
    """A Radeon that has no gpu_metrics."""

    def __init__(self, name, gpu_id, queues_pin_load):
        super().__init__(name)
        self.gpu_id = gpu_id
        self._queues_pin_load, self._compute_queues = queues_pin_load, 0
        self.sysfs = Path("/sys/bus/platform/devices") / name

    def count_compute_queues(self, change):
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


class Process:
    """A process that has opened /dev/kfd. It has files for every node, whichever it uses."""

    def __init__(self, path, gpu_ids):
        self._path, self._held, self._ids = path, set(), itertools.count()
        self._gpu_ids, self._compute_queues, self._contexts = gpu_ids, {}, []
        files = {"pasid": "32769\n", "queues": {}}
        for gpu_id in gpu_ids:
            files[f"stats_{gpu_id}"] = {"evicted_ms": "0\n"}
            files[f"vram_{gpu_id}"] = files[f"sdma_{gpu_id}"] = "0\n"
        _kfd.put_tree(self._path, files)

    def add_context(self):
        """Returns a further context, as on Linux 7.3. It has queues and memory of its own."""
        self._contexts.append(Process(f"{self._path}/context_{len(self._contexts) + 1}",
                                      self._gpu_ids))
        return self._contexts[-1]

    def add_queue(self, gpu, kind=COMPUTE_QUEUE):
        """Returns its number. The GPU stays awake until the process ends, as under KFD."""
        if gpu not in self._held:
            gpu.hold()
            self._held.add(gpu)
        number = next(self._ids)
        # Unlike the others, these three have no newline.
        _kfd.put_tree(f"{self._path}/queues/{number}",
                      {"size": 1 << 20, "type": kind, "gpuid": gpu.gpu_id})
        if kind == COMPUTE_QUEUE:
            self._compute_queues[number] = gpu
            gpu.count_compute_queues(1)
        return number

    def remove_queue(self, number):
        _kfd.remove(f"{self._path}/queues/{number}")
        if number in self._compute_queues:
            self._compute_queues.pop(number).count_compute_queues(-1)

    def use_memory(self, gpu, size):
        _kfd.put_tree(f"{self._path}/vram_{gpu.gpu_id}", f"{size}\n")

    def close(self):
        _kfd.remove(self._path)
        for context in self._contexts:
            context.close()
        while self._compute_queues:
            self._compute_queues.popitem()[1].count_compute_queues(-1)
        while self._held:
            self._held.pop().hold(False)


class Rocm:
    """Loads the model. A read of a suspended GPU's sensor wakes it, as on Linux 6.12. Without
    reads_wake it is as on 7.3 and with AMD's packaged driver: a read gives EBUSY while the GPU is
    suspended or resuming, and EPERM while suspending. Any other read restarts the idle timer."""

    def __init__(self, reads_wake=True):
        modprobe("model_rocm")
        write("/sys/module/model_firmware/parameters/reads_wake", int(reads_wake))
        self.gpus = []
        self._nodes, self._generation, self._partition_devices = [], 1, itertools.count()
        _kfd.put_tree("proc", {})
        _kfd.put_tree("topology", {"generation_id": "1\n",
                                   "nodes": {0: _node(0, "", cpu_cores_count=2)}})

    def set_nodes(self, gpu, nodes):
        """Gives a GPU these nodes, each a dictionary of properties and its gpu_id.

        As in KFD, the new ones come last, and those behind the old ones are renumbered.
        """
        old = self._nodes
        self._nodes = [each for each in old if each[0] is not gpu] + [(gpu, new) for new in nodes]
        for number, (before, now) in enumerate(itertools.zip_longest(old, self._nodes), 1):
            if before is not now:
                _kfd.remove(f"topology/nodes/{number}")
                if now:
                    _kfd.put_tree(f"topology/nodes/{number}",
                                  _node(name="ip discovery", vendor_id=0x1002, **now[1]))
        self._generation += 1
        _kfd.put_tree("topology/generation_id", f"{self._generation}\n")

    def add_partition_device(self):
        """Adds the next amdgpu_xcp_N, and returns the minor of its render node."""
        number = next(self._partition_devices)
        write("/sys/kernel/debug/model_rocm/partition", number)
        return render_minor(Path(f"/sys/devices/platform/amdgpu_xcp_{number}"))

    def add(self, device, queues_pin_load=False):
        """Takes a device's name. Its node names it by drm_render_minor, if it has a render node.

        The real location_id and domain are a PCI address, which these devices lack.

        With queues_pin_load, gpu_busy_percent is 100 while any process has a compute queue there,
        as users of RDNA 3 and 4 report. mem_busy_percent and truth() still follow load().
        """
        gpu = Gpu(device, 41_000 + 1_111 * len(self.gpus), queues_pin_load)
        self.gpus.append(gpu)
        self.set_nodes(gpu, [{"gpu_id": gpu.gpu_id, "simd_count": 120, "device_id": 0x747e,
                              "drm_render_minor": render_minor(gpu.sysfs)}])
        return gpu

    def start(self, pid, queues=()):
        """Returns a process with a compute queue on each of those GPUs."""
        process = Process(f"proc/{pid}", [node["gpu_id"] for _, node in self._nodes])
        for gpu in queues:
            process.add_queue(gpu)
        return process
