# SPDX-License-Identifier: GPL-2.0
"""One event, counted and sampled at once, beside the two that say whether to trust it."""

import contextlib

from .case import wait_until
from .pmu import SAMPLE_PERIOD
from .ring import Ring


class Watch:
    """Open it while the GPU is idle, so that the count and the samples start together."""

    def __init__(self, pmu, event):
        with contextlib.ExitStack() as stack:
            def keep(resource):
                return stack.enter_context(contextlib.closing(resource))

            self.resets = keep(pmu.open("resets")).read
            self.lost = keep(pmu.open("lost-samples")).read
            self.counter = keep(pmu.open(event))
            self.sampler = keep(pmu.open(event, freq=True, period=250, sample_type=SAMPLE_PERIOD))
            self.ring = keep(Ring(self.sampler))
            self.close = stack.pop_all().close

    def sampled(self):
        return sum(self.ring.samples())

    def settled(self):
        """Returns the count of an idle GPU, once the samples add up to exactly that."""
        count = self.counter.read()
        wait_until(lambda: self.sampled() >= count, f"the samples to add up to {count}")
        if self.sampled() != count:
            raise AssertionError(f"{self.sampled()} was sampled, but {count} counted")
        return count
