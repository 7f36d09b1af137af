#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Checks 'gpu-pmu feed --print' against CUDA work of known length and size on a real NVIDIA GPU.

It needs no module, no root and no CUDA toolkit. Nothing else may use the GPU meanwhile.
CUDA_VISIBLE_DEVICES chooses among several. The status is 0 if all is right, 1 if a figure is
wrong, 2 if the check could not be made, and 77 if there is no GPU.
"""

import argparse
import collections
import ctypes
import json
import platform
import subprocess
import sys
import threading
import time
from pathlib import Path

import cuda

BUSY, BYTES = "render-group-busy", "memory-bytes"
BUSY_POINTS, BYTES_PERCENT = 1, 2
WRONG, UNCHECKED, NO_GPU = 1, 2, 77
PATIENCE = 60
# A command may be off by the larger of these.
COMMAND_PERCENT, COMMAND_SECONDS = 1, 0.01
COMMANDS, COMMAND_LENGTHS = 3, (0.1, 0.5)
# The GPU's clock starts to fall two seconds after its last context has ended.
REST_SECONDS = 5
CPU_GOAL_PERCENT = 0.6

# Each has a name, one piece of work, and the seconds from one piece to the next.
LOADS = (
    ("5 % load", lambda gpu: gpu.spin(0.0065), 0.13),
    ("50 % load", lambda gpu: gpu.spin(0.015), 0.03),
    ("100 % load", lambda gpu: gpu.spin(0.1), 0),
    ("memory-bound", lambda gpu: gpu.copy(10), 0),
    ("power limit", lambda gpu: gpu.burn(10), 0),
)

Work = collections.namedtuple("Work", "elapsed busy bytes")


class Unchecked(Exception):
    pass


class Feeder:
    """Collects what the feeder prints about one GPU, over all of its MIG instances."""

    def __init__(self, program, address):
        self.address, self.devices = address, set()
        self.descriptions, self._readings = [], []
        try:
            self._process = subprocess.Popen([program, "feed", "--print"], stdout=subprocess.PIPE)
        except OSError as error:
            raise Unchecked(f"cannot run {program}: {error.strerror}; see --program") from None
        self.pid = self._process.pid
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

    def close(self):
        self._process.terminate()
        self._reader.join()
        self._process.stdout.close()
        self._process.wait()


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


def describe_power_limit(gpu, address):
    """Asks nvidia-smi in the middle of more such work."""
    smi = start_smi("--id", address, "--format=csv,noheader",
                    "--query-gpu=clocks_throttle_reasons.sw_power_cap", output=subprocess.PIPE)
    deadline = time.monotonic() + PATIENCE
    while smi and smi.poll() is None:
        gpu.burn(10)
        if time.monotonic() > deadline:
            smi.kill()
    answers = {"Active": "was reached", "Not Active": "was NOT reached, so that row proves little"}
    answer = smi.communicate()[0].strip() if smi else ""
    return "The power limit " + answers.get(answer, "is unknown without nvidia-smi")


def cpu_seconds(pid):
    clock = ctypes.c_int()
    if ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise Unchecked(f"cannot read the CPU time of process {pid}")
    return time.clock_gettime(clock.value)


def describe_cost(feeder, seconds):
    """Leaves out each program's start. nvidia-smi is asked for the same figures."""
    if feeder.descriptions[0]["method"] == "counter":
        arguments = ("dmon", "--gpm-metrics", "1,10")
    else:
        arguments = ("--query-gpu=utilization.gpu", "--format=csv", "-lms", "200")
    smi = start_smi(*arguments)
    pids = [feeder.pid, *([smi.pid] if smi else [])]
    try:
        time.sleep(min(seconds, REST_SECONDS))
        began, before = time.monotonic(), [cpu_seconds(pid) for pid in pids]
        time.sleep(seconds)
        scale = 100 / (time.monotonic() - began) / len(feeder.devices)
        percents = [f"{(cpu_seconds(pid) - start) * scale:.2f} %"
                    for pid, start in zip(pids, before)]
        theirs = percents[1] if smi and smi.poll() is None else "did not run"
    finally:
        if smi:
            smi.kill()
            smi.wait()
    return (f"CPU time for each GPU: the feeder {percents[0]} (the goal is {CPU_GOAL_PERCENT} %), "
            f"nvidia-smi {' '.join(arguments)} {theirs}")


def measure(gpu, feeder, seconds):
    """Yields the name of each load with each of its rows."""
    for length in COMMAND_LENGTHS:
        busy = run_commands(gpu, length, min(seconds, REST_SECONDS))
        yield f"{COMMANDS} x {length} s", judge_commands(busy, feeder.take())

    gpu.start()
    feeder.take()
    for name, piece, period in LOADS:
        work = run_load(gpu, piece, period, seconds)
        for row in judge(work, feeder.take(), BYTES in feeder.descriptions[0]["steps"]):
            yield name, row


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
    for name, (what, true, ours, result) in measure(gpu, feeder, seconds):
        print(f"{name:14}{what:6}{true:>12}{ours:>12}  {result}", flush=True)
        if result not in ("ok", "absent"):
            status = WRONG
    print(describe_power_limit(gpu, feeder.address))
    print(describe_cost(feeder, seconds))
    print("FAILED" if status else "passed",
          f"(a command within {COMMAND_PERCENT} % or {COMMAND_SECONDS} s, a load within "
          f"{BUSY_POINTS} point, bytes within {BYTES_PERCENT} %)")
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
