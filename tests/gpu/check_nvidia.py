#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Checks 'gpu-pmu feed --print' against CUDA work of known length and size on a real NVIDIA GPU.

It needs no module, no root and no CUDA toolkit. Nothing else may use the GPU meanwhile.
CUDA_VISIBLE_DEVICES chooses among several. The status is 0 if all is right, 1 if a figure is
wrong, 2 if the check could not be made, and 77 if there is no GPU.
"""

import argparse
import collections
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

# Each has a name, one piece of work, and the seconds from one piece to the next.
LOADS = (
    ("5 % load", lambda gpu: gpu.spin(0.0065), 0.13),
    ("50 % load", lambda gpu: gpu.spin(0.015), 0.03),
    ("100 % load", lambda gpu: gpu.spin(0.1), 0),
    ("memory-bound", lambda gpu: gpu.copy(10), 0),
)

Work = collections.namedtuple("Work", "elapsed busy bytes")


class Unchecked(Exception):
    pass


class Feeder:
    """Collects what the feeder prints about one GPU, over all of its MIG instances."""

    def __init__(self, program, address):
        self.descriptions, self._readings = [], []
        try:
            self._process = subprocess.Popen([program, "feed", "--print"], stdout=subprocess.PIPE)
        except OSError as error:
            raise Unchecked(f"cannot run {program}: {error.strerror}; see --program") from None
        self._reader = threading.Thread(target=self._collect, args=(address,))
        self._reader.start()

    def _collect(self, address):
        for line in map(json.loads, self._process.stdout):
            if line["device"] == address:
                (self._readings if line["type"] == "reading" else self.descriptions).append(line)

    def _wait_for_reading(self, after):
        while not self._readings or self._readings[-1]["time"] < after:
            if not self._reader.is_alive() or time.monotonic() > after + PATIENCE:
                raise Unchecked("the feeder gives no readings of this GPU")
            time.sleep(0.02)

    def take(self):
        """Waits until all work so far must have been counted, and returns the new readings."""
        self._wait_for_reading(time.monotonic())
        delay = max(line["delay_ns"] for line in self.descriptions) / 1e9
        self._wait_for_reading(time.monotonic() + delay)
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


def is_flagged(readings, event):
    return any(line["blind"] or line["lost"] or line["reset"] or event not in line["counts"]
               for line in readings)


def judge(work, readings, has_bytes):
    """Returns a row of what, truth, measurement and verdict for each figure."""
    def verdict(event, right):
        return "FLAGGED" if is_flagged(readings, event) else "ok" if right else "WRONG"

    true, ours = (100 * busy / work.elapsed for busy in (work.busy, total(readings, BUSY) / 1e9))
    rows = [("busy", f"{true:.2f} %", f"{ours:.2f} %",
             verdict(BUSY, abs(ours - true) <= BUSY_POINTS))]
    if work.bytes and has_bytes:
        size = total(readings, BYTES)
        rows.append(("bytes", f"{work.bytes / 1e9:.1f} GB", f"{size / 1e9:.1f} GB",
                     verdict(BYTES, 100 * abs(size - work.bytes) <= BYTES_PERCENT * work.bytes)))
    elif work.bytes:
        rows.append(("bytes", f"{work.bytes / 1e9:.1f} GB", "-", "absent"))
    return rows


def check(gpu, feeder, seconds):
    """Prints the table, and returns the exit status."""
    # The first readings hold the work of setting CUDA up.
    feeder.take()
    began = time.monotonic()
    idle = feeder.take()
    if total(idle, BUSY) / 1e9 > (time.monotonic() - began) * BUSY_POINTS / 100:
        raise Unchecked("the GPU reads busy without our work; stop whatever else uses it")

    description = feeder.descriptions[0]
    print(f"method {description['method']}, delay_ns {description['delay_ns']}")
    print(f"{'':20}{'true':>12}{'gpu-pmu':>12}")
    status = 0
    for name, piece, period in LOADS:
        work = run_load(gpu, piece, period, seconds)
        for what, true, ours, verdict in judge(work, feeder.take(), BYTES in description["steps"]):
            print(f"{name:14}{what:6}{true:>12}{ours:>12}  {verdict}", flush=True)
            status = status if verdict in ("ok", "absent") else WRONG
    print("FAILED" if status else "passed",
          f"(busy time within {BUSY_POINTS} point, bytes within {BYTES_PERCENT} %)")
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
