#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Checks 'gpu-pmu feed --print' against CUDA work of known length and size on a real NVIDIA GPU.

It needs no module, no root and no CUDA toolkit. Nothing else may use the GPU meanwhile.
CUDA_VISIBLE_DEVICES chooses among several. The status is 0 if all is right, 1 if a figure is
wrong, 2 if the check could not be made, and 77 if there is no GPU.
"""

import argparse
import collections
import contextlib
import ctypes
import json
import platform
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import cuda

BUSY, BYTES = "render-group-busy", "memory-bytes"
SHADER, TENSOR, ENERGY, THROTTLED = "shader-busy", "tensor-busy", "energy", "throttled-time"
BUSY_POINTS, BYTES_PERCENT = 1, 2
# The power that NVML gives is an average over a second, and so lags at both ends of a load.
ENERGY_PERCENT = 5
# An H100 had 8 to 9 %.
PCIE_OVERHEAD_PERCENT = 30
WRONG, UNCHECKED, NO_GPU = 1, 2, 77
PATIENCE = 60
# A command may be off by the larger of these.
COMMAND_PERCENT, COMMAND_SECONDS = 1, 0.01
COMMANDS, COMMAND_LENGTHS = 3, (0.1, 0.5)
# The GPU's clock starts to fall two seconds after its last context has ended.
REST_SECONDS = 5
CPU_GOAL_PERCENT = 1

# The least and the most of the busy time, in percent, for which each kind of unit may be busy.
ONE_THREAD = {SHADER: (0.1, 10), TENSOR: (0, 0.5)}
ALL_CORES = {SHADER: (80, 102), TENSOR: (0, 0.5)}
MATRIX_PRODUCTS = {SHADER: (80, 102), TENSOR: (5, 102)}

# Each has a name, one piece of work, the seconds from one piece to the next, and its units.
LOADS = (
    ("5 % load", lambda gpu: gpu.spin(0.0065), 0.13, {}),
    ("50 % load", lambda gpu: gpu.spin(0.015), 0.03, {}),
    ("100 % load", lambda gpu: gpu.spin(0.1), 0, ONE_THREAD),
    ("memory-bound", lambda gpu: gpu.copy(10), 0, ALL_CORES),
    ("power limit", lambda gpu: gpu.burn(10), 0, MATRIX_PRODUCTS),
)
TRANSFERS = (
    ("from the host", lambda gpu: gpu.upload(), "pcie-rx-bytes"),
    ("to the host", lambda gpu: gpu.download(), "pcie-tx-bytes"),
)

Work = collections.namedtuple("Work", "elapsed busy bytes")


class Unchecked(Exception):
    pass


class Feeder:
    """Collects what the feeder prints about one GPU, over all of its MIG instances."""

    def __init__(self, program, address):
        self.program, self.address, self.devices = program, address, set()
        self.descriptions, self._readings = [], []
        try:
            self._process = subprocess.Popen([program, "feed", "--print"], stdout=subprocess.PIPE)
        except OSError as error:
            raise Unchecked(f"cannot run {program}: {error.strerror}; see --program") from None
        self._reader = threading.Thread(target=self._collect, args=(address,))
        self._reader.start()

    def _collect(self, address):
        for line in map(json.loads, self._process.stdout):
            self.devices.add(line["device"])
            if line["device"] == address:
                (self._readings if line["type"] == "reading" else self.descriptions).append(line)

    def _is_complete(self, until):
        newest = {line["partition"]: line["until"] for line in self._readings[:]}
        return newest and min(newest.values()) >= until

    def take(self):
        """Waits until all work so far has been counted, and returns the new readings."""
        now = time.monotonic()
        while not self._is_complete(now):
            if not self._reader.is_alive() or time.monotonic() > now + PATIENCE:
                raise Unchecked("the feeder gives no readings of this GPU")
            time.sleep(0.02)
        readings = self._readings[:]
        del self._readings[:len(readings)]
        return readings

    def has(self, event):
        return any(event in line["steps"] for line in self.descriptions)

    def close(self):
        self._process.terminate()
        self._reader.join()
        self._process.stdout.close()
        self._process.wait()


class PowerMeter:
    """Asks NVML for the power 20 times a second, which checks the energy by another counter."""

    def __init__(self, address):
        self._samples, self._stopped = [], threading.Event()
        self._nvml, self._device = ctypes.CDLL("libnvidia-ml.so.1"), ctypes.c_void_p()
        if self._nvml.nvmlInit_v2() or self._nvml.nvmlDeviceGetHandleByPciBusId_v2(
                address.encode(), ctypes.byref(self._device)):
            raise Unchecked("NVML cannot open this GPU")
        self._poller = threading.Thread(target=self._poll)
        self._poller.start()

    def _poll(self):
        milliwatts = ctypes.c_uint()
        while not self._stopped.wait(0.05):
            if not self._nvml.nvmlDeviceGetPowerUsage(self._device, ctypes.byref(milliwatts)):
                self._samples.append((time.monotonic(), milliwatts.value / 1000))

    def watts(self, begin, end):
        """Returns the mean, or None if NVML gave none."""
        found = [watts for when, watts in self._samples[:] if begin <= when <= end]
        return sum(found) / len(found) if found else None

    def close(self):
        self._stopped.set()
        self._poller.join()
        self._nvml.nvmlShutdown()


def run_load(gpu, piece, period, seconds):
    began, busy, size = time.monotonic(), 0, 0
    while (now := time.monotonic()) < began + seconds:
        piece_busy, piece_size = piece(gpu)
        busy, size = busy + piece_busy, size + piece_size
        time.sleep(max(0, now + period - time.monotonic()))
    return Work(now - began, busy, size)


def total(readings, event):
    return sum(line["counts"].get(event, 0) for line in readings)


def verdict(readings, event, right):
    if any(line["blind"] or line["lost"] or line["reset"] or event in line["doubtful"]
           for line in readings):
        return "FLAGGED"
    return "ok" if right else "WRONG"


def judge_commands(busy, readings):
    """Returns a row as judge() does. The seconds are those of all the commands together."""
    ours = total(readings, BUSY) / 1e9
    tolerance = max(busy * COMMAND_PERCENT / 100, COMMANDS * COMMAND_SECONDS)
    return ("busy", f"{busy:.3f} s", f"{ours:.3f} s",
            verdict(readings, BUSY, abs(ours - busy) <= tolerance))


def judge(work, readings, has_bytes):
    """Returns a row of what, truth, measurement and verdict for each figure."""
    true, ours = (100 * busy / work.elapsed for busy in (work.busy, total(readings, BUSY) / 1e9))
    rows = [("busy", f"{true:.2f} %", f"{ours:.2f} %",
             verdict(readings, BUSY, abs(ours - true) <= BUSY_POINTS))]
    if work.bytes and has_bytes:
        size = total(readings, BYTES)
        right = 100 * abs(size - work.bytes) <= BYTES_PERCENT * work.bytes
        rows.append(("bytes", f"{work.bytes / 1e9:.1f} GB", f"{size / 1e9:.1f} GB",
                     verdict(readings, BYTES, right)))
    elif work.bytes:
        rows.append(("bytes", f"{work.bytes / 1e9:.1f} GB", "-", "absent"))
    return rows


def judge_units(work, readings, event, low, high):
    percent = 100 * total(readings, event) / 1e9 / work.busy
    return (event.removesuffix("-busy"), f"{low}-{high} %", f"{percent:.2f} %",
            verdict(readings, event, low <= percent <= high))


def judge_transfer(work, readings, event):
    size = total(readings, event)
    right = work.bytes <= size <= work.bytes * (1 + PCIE_OVERHEAD_PERCENT / 100)
    return ("PCIe", f"{work.bytes / 1e9:.1f} GB", f"{size / 1e9:.1f} GB",
            verdict(readings, event, right))


def judge_energy(meter, readings):
    """The first reading only marks the start. Marks do not count, as a peak spoils no sum."""
    first, *rest = (line for line in readings if ENERGY in line["counts"])
    begin, end = first["until"], rest[-1]["until"]
    true, ours = meter.watts(begin, end), total(rest, ENERGY) / 1e6 / (end - begin)
    if true is None:
        return "power", "-", f"{ours:.1f} W", "absent"
    right = 100 * abs(ours - true) <= ENERGY_PERCENT * true
    return "power", f"{true:.1f} W", f"{ours:.1f} W", "ok" if right else "WRONG"


def run_commands(gpu, length, rest):
    busy = 0
    for _ in range(COMMANDS):
        time.sleep(rest)
        busy += gpu.command(length)[0]
    return busy


def start_smi(*arguments, output=subprocess.DEVNULL):
    """Returns None if there is no nvidia-smi."""
    try:
        return subprocess.Popen(["nvidia-smi", *arguments], stdout=output, text=True,
                                stderr=subprocess.DEVNULL)
    except OSError:
        return None


def reaches_power_limit(gpu, address):
    """Asks nvidia-smi in the middle of more such work. Returns None if that does not tell."""
    smi = start_smi("--id", address, "--format=csv,noheader",
                    "--query-gpu=clocks_throttle_reasons.sw_power_cap", output=subprocess.PIPE)
    deadline = time.monotonic() + PATIENCE
    while smi and smi.poll() is None:
        gpu.burn(10)
        if time.monotonic() > deadline:
            smi.kill()
    return {"Active": True, "Not Active": False}.get(smi and smi.communicate()[0].strip())


def judge_throttling(work, readings, reached):
    """The time is known only roughly, and only if nvidia-smi has seen the limit."""
    seconds = total(readings, THROTTLED) / 1e9
    if not reached:
        return "held", "-", f"{seconds:.1f} s", "absent"
    return ("held", f"0-{work.elapsed:.1f} s", f"{seconds:.1f} s",
            verdict(readings, THROTTLED, 0 < seconds <= 1.1 * work.elapsed + 1))


def cpu_seconds(pid):
    clock = ctypes.c_int()
    if ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise Unchecked(f"cannot read the CPU time of process {pid}")
    return time.clock_gettime(clock.value)


def describe_cost(feeder, seconds):
    """Leaves out each program's start. nvidia-smi is asked for the nearest figures."""
    if feeder.descriptions[0]["method"] == "counter":
        arguments = ("dmon", "--gpm-metrics", "1,2,5,10,20,21")
    else:
        arguments = ("--query-gpu=utilization.gpu", "--format=csv", "-lms", "200")
    with contextlib.ExitStack() as stack:
        path = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "metrics"
        exporter = subprocess.Popen([feeder.program, "export", "--output", path],
                                    stderr=subprocess.DEVNULL)
        smi = start_smi(*arguments)
        pids = []
        for process in filter(None, (exporter, smi)):
            pids.append(stack.enter_context(process).pid)
            stack.callback(process.kill)
        time.sleep(min(seconds, REST_SECONDS))
        began, before = time.monotonic(), [cpu_seconds(pid) for pid in pids]
        time.sleep(seconds)
        scale = 100 / (time.monotonic() - began) / len(feeder.devices)
        percents = [f"{(cpu_seconds(pid) - start) * scale:.2f} %"
                    for pid, start in zip(pids, before)]
        theirs = percents[1] if smi and smi.poll() is None else "did not run"
        if exporter.poll() is not None:
            raise Unchecked("'gpu-pmu export' has failed")
    return (f"CPU time for each GPU: the exporter {percents[0]} (the goal is {CPU_GOAL_PERCENT} %)"
            f", nvidia-smi {' '.join(arguments)} {theirs}")


def measure(gpu, feeder, meter, seconds):
    """Yields the name of each load with each of its rows."""
    for length in COMMAND_LENGTHS:
        busy = run_commands(gpu, length, min(seconds, REST_SECONDS))
        yield f"{COMMANDS} x {length} s", judge_commands(busy, feeder.take())

    gpu.start()
    feeder.take()
    for name, piece, event in TRANSFERS:
        if feeder.has(event):
            yield name, judge_transfer(run_load(gpu, piece, 0, seconds), feeder.take(), event)

    for name, piece, period, units in LOADS:
        work, readings = run_load(gpu, piece, period, seconds), feeder.take()
        rows = judge(work, readings, feeder.has(BYTES))
        rows += [judge_units(work, readings, event, *bounds)
                 for event, bounds in units.items() if feeder.has(event)]
        if feeder.has(ENERGY):
            rows.append(judge_energy(meter, readings))
        yield from ((name, row) for row in rows)

    reached = reaches_power_limit(gpu, feeder.address)
    if feeder.has(THROTTLED):
        yield name, judge_throttling(work, readings, reached)
    print("The power limit", {True: "was reached", None: "is unknown without nvidia-smi",
                              False: "was NOT reached, so its rows prove little"}[reached])


def check(gpu, feeder, seconds):
    """Prints the table, and returns the exit status."""
    feeder.take()
    began = time.monotonic()
    time.sleep(0.5)
    idle = feeder.take()
    if total(idle, BUSY) / 1e9 > (time.monotonic() - began) * BUSY_POINTS / 100:
        raise Unchecked("the GPU reads busy without our work; stop whatever else uses it")

    description = feeder.descriptions[0]
    print(f"method {description['method']}, delay_ns {description['delay_ns']}")
    print(f"{'':20}{'true':>12}{'gpu-pmu':>12}")
    status = 0
    with contextlib.closing(PowerMeter(feeder.address)) as meter:
        for name, (what, true, ours, result) in measure(gpu, feeder, meter, seconds):
            print(f"{name:14}{what:6}{true:>12}{ours:>12}  {result}", flush=True)
            if result not in ("ok", "absent"):
                status = WRONG
    print(describe_cost(feeder, seconds))
    print("FAILED" if status else "passed",
          f"(a command within {COMMAND_PERCENT} % or {COMMAND_SECONDS} s, a load within "
          f"{BUSY_POINTS} point, bytes within {BYTES_PERCENT} %, power within "
          f"{ENERGY_PERCENT} %)")
    return status


def main():
    built = Path(__file__).resolve().parents[2] / "tools/gpu-pmu/gpu-pmu"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", default=built if built.exists() else "gpu-pmu",
                        help="the gpu-pmu to check (default: %(default)s)")
    parser.add_argument("--seconds", type=int, default=20, help="of each load (default: 20)")
    options = parser.parse_args()
    if options.seconds < 1:
        parser.error("--seconds must be at least 1")

    try:
        gpu = cuda.Gpu()
        print(f"{gpu.name} at {gpu.address}, CUDA {gpu.version}, Linux {platform.release()}")
        feeder = Feeder(options.program, gpu.address)
        try:
            return check(gpu, feeder, options.seconds)
        finally:
            feeder.close()
    except cuda.NoGpu as error:
        print(f"There is no usable NVIDIA GPU, so nothing was checked: {error}", file=sys.stderr)
        return NO_GPU
    except (cuda.CudaError, Unchecked) as error:
        print(f"The check could not be made: {error}", file=sys.stderr)
        return UNCHECKED


if __name__ == "__main__":
    sys.exit(main())
