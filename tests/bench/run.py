# SPDX-License-Identifier: GPL-2.0
"""Prints what watching costs, each figure beside its baseline from the same boot.

scripts/bench runs this where a nanosecond is one instruction, and again with two CPUs.
"""

import importlib
import os
import resource
import sys
from pathlib import Path

from harness.case import loaded_modules, run, wait_until
from harness.resident import keep_programs_in_memory
from parts import PARTS, TWO_CPU_PARTS, cleanup, row


def main(names):
    for file in sorted(Path(__file__).parent.glob("bench_*.py")):
        importlib.import_module(file.stem)
    if unknown := set(names) - set(PARTS):
        sys.exit(f"unknown part {min(unknown)}; choose from: {' '.join(PARTS)}")
    resource.setrlimit(resource.RLIMIT_NOFILE, (4096, 4096))
    two_cpus = os.cpu_count() > 1
    if not two_cpus:
        keep_programs_in_memory()
        print(f"Linux {os.uname().release}; instructions unless a row says otherwise\n")
        row("", "gpu_pmu", "baseline")

    before = loaded_modules()
    for name in names or PARTS:
        if (name in TWO_CPU_PARTS) != two_cpus:
            continue
        with cleanup:
            PARTS[name]()
        wait_until(lambda: not run("rmmod", *(module for module in loaded_modules()
                                              if module not in before), check=False).returncode,
                   "the modules to unload")


if __name__ == "__main__":
    main(sys.argv[1:])
