# SPDX-License-Identifier: GPL-2.0
"""A program that ends frames through Debian's libEGL. For its steps, see programs/frames-draw.c."""

import subprocess

SWAP = ("swap", "eglSwapBuffers")


def draw(*steps, library="libEGL.so.1"):
    """Returns the command's words."""
    return ["frames-draw", "load", str(library), *map(str, steps)]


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
