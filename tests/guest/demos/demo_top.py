# SPDX-License-Identifier: GPL-2.0
"""Draws gpu-pmu top's terminal into the given file, while programs share the simulated GPU."""

import hashlib
import html
import itertools
import os
import re
import signal
import sys
import time
from pathlib import Path

from harness.case import modprobe, run, wait_until, write
from harness.screen import Screen
from harness.sim import DEBUGFS

COLUMNS, ROWS, CELL_WIDTH, CELL_HEIGHT, MARGIN = 80, 17, 9, 19, 12
PLAIN = "#d0d7de"
COLOURS = {"31": "#ff7b72", "32": "#56d364", "33": "#e3b341", "36": "#56d4dd", "39": PLAIN}
BLOCKS = "▁▂▃▄▅▆▇█"
CGROUPS = Path("/sys/fs/cgroup")
EVENTS = ("render-group-busy,compute-busy,copy-group-busy,media-group-busy,"
          "memory-read-bytes,memory-write-bytes")
ALICE = 4000


def program(name, uid, event, amounts, milliseconds, container=False):
    """Starts a process that asks for each amount a second in turn, for ever."""
    if pid := os.fork():
        return pid
    file = os.open(DEBUGFS / "gpu_pmu_0/run", os.O_WRONLY)
    write("/proc/self/comm", name)
    if container:
        cgroup = CGROUPS / f"docker-{hashlib.sha256(name.encode()).hexdigest()}.scope"
        cgroup.mkdir()
        write(cgroup / "cgroup.procs", 0)
    os.setuid(uid)
    for amount in itertools.cycle(amounts):
        os.write(file, f"{event} {round(amount * 1e6 * milliseconds)} {milliseconds}".encode())


def draw_word(word, column, row, colour, bold):
    x, bottom = MARGIN + column * CELL_WIDTH, MARGIN + (row + 1) * CELL_HEIGHT
    # Fonts leave gaps between blocks.
    if word[0] in BLOCKS:
        height = 2 * (BLOCKS.index(word[0]) + 1)
        return (f'<rect x="{x}" y="{bottom - 2 - height}" width="{len(word) * CELL_WIDTH}" '
                f'height="{height}" fill="{colour}"/>')
    places = " ".join(str(x + i * CELL_WIDTH) for i in range(len(word)))
    weight = ' font-weight="bold"' if bold else ""
    return f'<text x="{places}" y="{bottom - 5}" fill="{colour}"{weight}>{html.escape(word)}</text>'


def draw(text):
    """Yields the lines of a picture of text that has a terminal's colour codes."""
    size = f'width="{COLUMNS * CELL_WIDTH + 2 * MARGIN}" height="{ROWS * CELL_HEIGHT + 2 * MARGIN}"'
    yield (f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-size="15" '
           'font-family="DejaVu Sans Mono, Menlo, Consolas, monospace">')
    yield f'<rect {size} rx="6" fill="#161b22"/>'
    colour, bold = PLAIN, False
    for row, line in enumerate(text.splitlines()):
        column = 0
        for piece in re.finditer(rf"\x1b\[([\d;]*)m|([{BLOCKS}])\2*| +|[^\x1b {BLOCKS}]+", line):
            if piece[1] is not None:
                for code in piece[1].split(";"):
                    colour = PLAIN if code == "0" else COLOURS.get(code, colour)
                    bold = code == "1" or (bold and code != "0")
                continue
            if piece[0].strip():
                yield draw_word(piece[0], column, row, colour, bold)
            column += len(piece[0])
    yield "</svg>"


def main(path):
    modprobe("gpu_pmu_sim")
    modprobe("gpu_pmu_task")
    run("mount", "-t", "cgroup2", "none", CGROUPS)
    write(CGROUPS / "cgroup.subtree_control", "+pids")
    with open("/etc/passwd", "a") as users:
        print(f"alice:x:{ALICE}:{ALICE}::/:/bin/sh", file=users)

    scenes = (0.3, 0.45, 0.6, 0.85, 0.95, 0.7, 0.55, 0.62)
    pids = [program("game", ALICE, "render-group-busy", scenes, 900),
            program("game", ALICE, "memory-read-bytes", [6 * load for load in scenes], 900),
            program("game", ALICE, "memory-write-bytes", [2.5 * load for load in scenes], 900),
            program("compositor", ALICE, "render-group-busy", [0.08], 200),
            program("python3", 0, "compute-busy", (0.3, 0.3, 0.05), 700, container=True),
            program("ffmpeg", 0, "media-group-busy", (0.2, 0.25), 400, container=True)]
    screen = Screen("--interval", 0.5, "--events", EVENTS, rows=ROWS, columns=COLUMNS)
    time.sleep(14)
    brief = program("thumbnailer", ALICE, "copy-group-busy", [0.4], 50)
    time.sleep(0.2)
    os.kill(brief, signal.SIGKILL)
    os.waitpid(brief, 0)
    text = wait_until(lambda: "exited" in (text := screen.text(colours=True)) and text,
                      "a process that has exited")
    Path(path).write_text("\n".join(draw(text)) + "\n", encoding="utf-8")
    screen.close()
    for pid in pids:
        os.kill(pid, signal.SIGKILL)


if __name__ == "__main__":
    main(sys.argv[1])
