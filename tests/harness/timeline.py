# SPDX-License-Identifier: GPL-2.0
"""What gpu-pmu timeline writes."""

import collections
import json

SVG = "{http://www.w3.org/2000/svg}"


def parse_trace(text):
    """Returns lists of (seconds, value), by process and by the name that Perfetto gives them."""
    events = json.loads(text)["traceEvents"]
    titles = {event["pid"]: event["args"]["name"] for event in events if event["ph"] == "M"}
    tracks = {title: collections.defaultdict(list) for title in titles.values()}
    for event in events:
        if event["ph"] == "C":
            (unit, value), = event["args"].items()
            track = tracks[titles[event["pid"]]][f"{event['name']} {unit}"]
            track.append((event["ts"] / 1e6, value))
    return tracks


def integral(points):
    return sum(value * (end - begin) for (begin, value), (end, _) in zip(points, points[1:]))


def gaps(tracks):
    """Returns for how many seconds there was no figure, between the first and the last."""
    flags = tracks["measured flag"]
    return flags[-1][0] - flags[0][0] - integral(flags)


def peak(points):
    return max(value for _, value in points)
