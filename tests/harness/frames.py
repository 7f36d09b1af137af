# SPDX-License-Identifier: GPL-2.0
"""A program that ends frames through Debian's libEGL. For its steps, see programs/frames-draw.c."""

import os
import subprocess
from pathlib import Path

SWAP = ("swap", "eglSwapBuffers")


def draw(*steps, library="libEGL.so.1"):
    """Returns the command's words."""
    return ["frames-draw", "load", str(library), *map(str, steps)]


def x_environment(case, **variables):
    """Runs an X server until the test ends, and returns the environment of its clients."""
    server = subprocess.Popen(["Xvfb", "-displayfd", "1", "-screen", "0", "320x240x24", "-ac",
                               "-noreset", "-nolisten", "tcp"], stdout=subprocess.PIPE, text=True)
    case.enterContext(server)
    case.addCleanup(server.terminate)
    lavapipe, = Path("/usr/share/vulkan/icd.d").glob("lvp_icd*.json")
    return {**os.environ, "DISPLAY": f":{server.stdout.readline().strip()}", "HOME": "/tmp",
            "VK_ICD_FILENAMES": str(lavapipe), **variables}


class Drawer:
    """The program in the background. It has loaded its library, and takes its steps after go()."""

    def __init__(self, *steps, wrapper=(), **choice):
        self.process = subprocess.Popen([*wrapper, *draw("pause", *steps, **choice)], bufsize=0,
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.pid = self.process.pid
        assert self.process.stdout.readline() == b"paused\n"

    def go(self):
        self.process.stdin.write(b"\n")
        return self

    def close(self):
        self.process.kill()
        with self.process:
            pass
