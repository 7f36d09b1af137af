# SPDX-License-Identifier: GPL-2.0
"""The firmware in tests/models/powervr."""

from pathlib import Path
from typing import NamedTuple

from .case import read_counts, write

DEVICE = "rogue.0"
FILES = Path("/sys/kernel/debug/model_rogue", DEVICE)
US = 1000


class Step(NamedTuple):
    """Work begins or ends. Times are in microseconds; the model explains the fates."""
    at: int
    work: str
    edge: str
    job: int = 0
    fate: str = "sent"
    skew: int = 0


def job(work, start, stop, number=0, begin="sent", end="sent"):
    return [Step(start, work, "begin", number, begin), Step(stop, work, "end", number, end)]


def script(steps, rounds=1, round_us=1000, batch_us=7300):
    """Batches end in the middle of jobs, since they are no whole number of rounds."""
    return ";".join([f"play {rounds} {round_us * US} {batch_us * US}",
                     *(f"{step.at * US} {step.skew * US} {step.work} {step.edge} {step.job} "
                       f"{step.fate}" for step in sorted(steps, key=lambda step: step.at))])


def play(*arguments, **options):
    write(FILES / "control", script(*arguments, **options))


def truth():
    return read_counts(FILES / "truth")
