# SPDX-License-Identifier: GPL-2.0
"""Readers on two CPUs that check every count: programs/race-reads.c."""

import select
import subprocess

from .sim import TICK


class RacingReaders:
    def __init__(self, event, reads):
        self._process = subprocess.Popen(
            ["race-reads", str(event.fd), str(reads), str(TICK)], pass_fds=[event.fd], text=True,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)

    def done(self):
        """They have made their reads, or failed. Until finish(), they read on."""
        return bool(select.select([self._process.stdout], [], [], 0)[0])

    def finish(self):
        """Returns how many reads they made, if all were right."""
        output = self._process.communicate()[0]
        if self._process.returncode:
            raise AssertionError(output)
        return int(output.split()[-2])

    def close(self):
        self._process.kill()
        self._process.wait()
