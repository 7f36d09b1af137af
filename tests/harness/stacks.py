# SPDX-License-Identifier: GPL-2.0
"""Readers of what gpu-pmu record writes."""

import collections
import re
from xml.etree import ElementTree

_SVG = "{http://www.w3.org/2000/svg}"

Box = collections.namedtuple("Box", "name x y width")


def folded(text):
    """Returns the nanoseconds of each stack, which is a tuple of names."""
    return {tuple(stack.split(";")): int(ns)
            for stack, ns in (line.rsplit(" ", 1) for line in text.splitlines())}


def time_in(stacks, name):
    return sum(ns for stack, ns in stacks.items() if name in stack)


class FlameGraph:
    def __init__(self, path):
        root = ElementTree.parse(path).getroot()
        self.tags = {element.tag.removeprefix(_SVG) for element in root.iter()}
        self.captions = [text.text for text in root.findall(f"{_SVG}text")]
        self.boxes = [Box(group.find(f"{_SVG}title").text.rpartition(": ")[0],
                          *(float(group.find(f"{_SVG}rect").get(key)) for key in Box._fields[1:]))
                      for group in root.iter(f"{_SVG}g")]

    def percent(self, name):
        """Returns the width of the boxes that have this name, against that of the lowest row."""
        bottom = max(box.y for box in self.boxes)
        return (100 * sum(box.width for box in self.boxes if box.name == name)
                / sum(box.width for box in self.boxes if box.y == bottom))


def jobs_in(messages, start="wrote"):
    """Returns the jobs and the nanoseconds in the message that starts so, or None."""
    found = re.search(rf"(?m)^gpu-pmu: {start} (\d+) jobs? with ([\d.]+) s of GPU time", messages)
    return found and (int(found[1]), round(float(found[2]) * 1e9))
