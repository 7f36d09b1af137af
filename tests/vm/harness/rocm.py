# SPDX-License-Identifier: GPL-2.0
"""amdgpu's sensors and KFD's files, from tests/models/rocm.

Every platform device under a driver named amdgpu has the sensors while it is bound: those of the
scheduler's test driver, and amdgpu.0 of tests/models/amd_sched.

    rocm = Rocm()
    gpu = rocm.add(sched_gpu.name)              # gives it a node in KFD's topology
    process = rocm.start(1234, queues=[gpu])    # and holds it awake
    gpu.load(60)
    process.close()
"""

import itertools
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

    def __init__(self, name, gpu_id):
        self.name, self.gpu_id = name, gpu_id
        self.sysfs = Path("/sys/bus/platform/devices") / name

    def _do(self, verb, value):
        write(_DEBUGFS / "control", f"{self.name} {verb} {int(value)}")

    def load(self, percent):
        self._do("load", percent)

    def hold(self, awake=True):
        """Takes or drops one runtime PM reference."""
        self._do("hold", awake)

    def fail(self, code):
        """Has the sensors give an errno, as EPERM in a reset, until it is 0."""
        self._do("fail", code)

    def truth(self):
        """Returns busy-ns, the reads that asked the firmware, the suspended-reads among them, and
        last-read and time in CLOCK_MONOTONIC. All start again at a bind."""
        return {name.split("/")[1]: value for name, value in read_counts(_DEBUGFS / "truth").items()
                if name.startswith(f"{self.name}/")}


class Process:
    """A process that has opened /dev/kfd. It has files for every GPU, whichever it uses."""

    def __init__(self, pid, gpus):
        self._path, self._held, self._ids = f"proc/{pid}", set(), itertools.count()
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
        return number

    def remove_queue(self, number):
        _remove(f"{self._path}/queues/{number}")

    def use_memory(self, gpu, size):
        _remove(f"{self._path}/vram_{gpu.gpu_id}")
        _put(f"{self._path}/vram_{gpu.gpu_id}", f"{size}\n")

    def close(self):
        _remove(self._path)
        while self._held:
            self._held.pop().hold(False)


class Rocm:
    """Loads the model. A read of a suspended GPU's sensor wakes it, as on Linux 6.12, or without
    reads_wake gives EBUSY, as on 7.3. Any other read restarts the idle timer."""

    def __init__(self, reads_wake=True):
        modprobe("model_rocm", reads_wake=int(reads_wake))
        self.gpus = []
        _put("proc", {})
        _put("topology", {"generation_id": "1\n", "nodes": {0: _node(0, "", cpu_cores_count=2)}})

    def add(self, device):
        """Takes a device's name. Its node names it by drm_render_minor, if it has a render node.

        The real location_id and domain are a PCI address, which these devices lack.
        """
        gpu = Gpu(device, 41_000 + 1_111 * len(self.gpus))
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
