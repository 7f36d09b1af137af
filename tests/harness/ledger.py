# SPDX-License-Identifier: GPL-2.0
"""Whose time it was, worked out from a record of when each job ran.

In an engine group, each instant is split equally among the queues that have a job
outstanding, and each queue gives its part to its oldest job.

A record cannot say exactly when an observer saw a job begin and end. It gives an inner
span, in which the job was certainly outstanding, and an outer one, beyond which it was not.
So each job's time is known as a least and a most.
"""

import collections
import math

# Each span is a pair of times. The pid of the kernel's own jobs is 0.
Job = collections.namedtuple("Job", "pid tid queue engine submitted inner outer")
Bounds = collections.namedtuple("Bounds", "least most")

# Whoever shares time out in whole nanoseconds may be off by so many for one job.
ROUNDING = 100


def _shares(jobs, own, others, began, ended):
    """Returns each job's time, if it ran for its span `own` and the others for `others`."""
    edges = []
    for number, job in enumerate(jobs):
        for span in (own, others):
            start, end = getattr(job, span)
            start, end = max(start, began), min(end, ended)
            if start < end:
                edges += [(start, True, span, number), (end, False, span, number)]

    shares, previous = [0] * len(jobs), began
    # For each kind of span, the numbers of the jobs that are in it, by queue.
    present = {own: {}, others: {}}
    for now, arrives, span, number in sorted(edges):
        for queue, numbers in present[own].items():
            oldest_rival = min(present[others].get(queue, [math.inf]))
            queues = len(present[others].keys() | {queue})
            for candidate in numbers:
                if candidate <= oldest_rival:
                    shares[candidate] += (now - previous) / queues
        previous = now

        queue = jobs[number].queue
        numbers = present[span].setdefault(queue, set())
        (numbers.add if arrives else numbers.remove)(number)
        if not numbers:
            del present[span][queue]
    return shares


def share_out(jobs, began=0, ended=math.inf):
    """Takes one engine group's jobs, oldest first, and returns the Bounds of each."""
    return [Bounds(max(0, int(least) - ROUNDING), int(most) + ROUNDING if most else 0)
            for least, most in zip(_shares(jobs, "inner", "outer", began, ended),
                                   _shares(jobs, "outer", "inner", began, ended))]


def total(bounds):
    bounds = list(bounds)
    return Bounds(sum(each.least for each in bounds), sum(each.most for each in bounds))
