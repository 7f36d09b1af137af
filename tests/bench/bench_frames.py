# SPDX-License-Identifier: GPL-2.0
"""What gpu-pmu stat adds to each frame of a program, in the program and in itself."""

from harness.case import modprobe, run
from harness.frames import SWAP, draw
from parts import part, row


@part
def frames():
    """The baseline is a swap with no surface, so that the difference is all the probe's."""
    modprobe("gpu_pmu_sim")
    program = draw("repeat", 20_000, *SWAP)
    alone, watched = (int(run(*wrapper, *program).stdout) for wrapper in ((), ("gpu-pmu", "stat")))
    row("a frame's probe, with stat's work on its report", watched - alone)
